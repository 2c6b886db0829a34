//! Ops on batches of images, which have their channels second.

use cinetik_core::{Array, Result, Shape, ensure, failed};
use cinetik_graph::primitives::{BatchNorm, Convolution, OpCode, Pool, PoolingType, Reducer, Sliding};
use cinetik_graph::{Constant, Function, Operation, Variable};

use super::dim::Dim;
use super::node::Node;
use super::reductions::per_channel;
use super::shapes::padded;
use super::tensor::Tensor;
use crate::onnx::tensor::INT64;

pub fn translate(node: &Node) -> Result<Option<Tensor>> {
    let of_one: fn(&Node, Tensor) -> Result<Tensor> = match node.op() {
        "AveragePool" | "MaxPool" => pool,
        "BatchNormalization" => batch_norm,
        "Conv" | "ConvTranspose" => convolve,
        "DepthToSpace" | "SpaceToDepth" => rearrange,
        "GlobalAveragePool" => |_, x| x.reduce(Reducer::Mean, &(2..x.rank()).collect::<Vec<_>>(), true),
        "GlobalMaxPool" => |_, x| x.reduce(Reducer::Max, &(2..x.rank()).collect::<Vec<_>>(), true),
        "ImageScaler" => |node, x| {
            let biases =
                x.context.constant(node.attribute("bias").map_or(vec![0.0], |bias| bias.floats.clone()).into())?;
            x.mul(node.float("scale", 1.0))?.add(&per_channel(&biases, x.rank())?)
        },
        "LRN" => normalize_locally,
        "Resize" | "Upsample" => resize,
        _ => return Ok(None),
    };
    let x = node.input(0)?;
    ensure!(x.rank() >= 2, "it needs a batch and channels");
    of_one(node, x).map(Some)
}

/// How windows move along the axes after the channels.
struct Windows {
    sizes: Vec<usize>,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    pads: Vec<[usize; 2]>,
}

impl Windows {
    /// `total` tells the padding of an axis whose padding is to be split evenly, from its reach and stride.
    fn read(node: &Node, sizes: Vec<usize>, total: impl Fn(usize, usize, usize) -> Result<usize>) -> Result<Self> {
        let rank = sizes.len();
        let (strides, dilations) = (node.sizes("strides", rank, 1)?, node.sizes("dilations", rank, 1)?);
        ensure!(
            rank > 0 && !sizes.iter().chain(&strides).chain(&dilations).any(|&size| size == 0),
            "a window or a step is empty"
        );
        let (given, mode) = (node.sizes("pads", 2 * rank, 0)?, node.text("auto_pad", "NOTSET"));
        let pad = |at: usize| {
            if !mode.starts_with("SAME") && node.attribute("output_shape").is_none() {
                return Ok([given[at], given[rank + at]]);
            }
            let total = total(at, (sizes[at] - 1).saturating_mul(dilations[at]).min(Shape::MAX_SIZE), strides[at])?;
            Ok(if mode == "SAME_UPPER" { [total / 2, total - total / 2] } else { [total - total / 2, total / 2] })
        };
        Ok(Self { pads: (0..rank).map(pad).collect::<Result<_>>()?, sizes, strides, dilations })
    }

    /// For windows that read `x`.
    fn over(node: &Node, sizes: Vec<usize>, x: &Tensor) -> Result<Self> {
        Self::read(node, sizes, |at, reach, stride| {
            let spare = if stride == 1 { 0 } else { x.dims[2 + at].fixed()?.saturating_sub(1) % stride };
            Ok(reach.saturating_sub(spare))
        })
    }

    fn sliding(&self) -> Sliding {
        let after = |channels: usize, list: &[usize]| [&[channels], list].concat();
        let side = |side: usize| after(0, &self.pads.iter().map(|pad| pad[side]).collect::<Vec<_>>());
        let plain = Sliding::new(after(1, &self.strides), vec![false; 1 + self.sizes.len()]);
        Sliding { dilation: after(1, &self.dilations), lower_pad: side(0), upper_pad: side(1), ..plain }
    }

    /// The result's dimensions after the batch, as far as they are those of `x`.
    fn dims(&self, x: &Tensor) -> Vec<Dim> {
        let keeps = |at: usize| {
            self.strides[at] == 1
                && self.pads[at][0] + self.pads[at][1] == (self.sizes[at] - 1).saturating_mul(self.dilations[at])
        };
        let lengths = (0..self.sizes.len()).map(|at| if keeps(at) { x.dims[2 + at].clone() } else { Dim::UNKNOWN });
        [Dim::UNKNOWN].into_iter().chain(lengths).collect()
    }
}

fn convolve(node: &Node, x: Tensor) -> Result<Tensor> {
    let (kernel, transpose, rank) = (node.input(1)?.unbatched()?, node.op() == "ConvTranspose", x.rank() - 2);
    ensure!(kernel.rank() == x.rank(), "its kernel and its input differ in rank");
    let sizes = kernel.dims[2..].iter().map(Dim::fixed).collect::<Result<Vec<_>>>()?;
    node.attribute("kernel_shape");
    let groups = node.int("group", 1).max(0) as usize;
    let apply = |windows: &Windows| {
        let op = Convolution { groups, transpose, ..Convolution::new(windows.sliding()) };
        Tensor::per_item(std::slice::from_ref(&x), &windows.dims(&x), |images| {
            Function::primitive(op, [kernel.variable.clone(), images[0].clone()], "")
        })
    };
    let y = if transpose {
        let extra = node.sizes("output_padding", rank, 0)?;
        let wanted = node.attribute("output_shape").map(|shape| &shape.ints[shape.ints.len().saturating_sub(rank)..]);
        let full = |at: usize, reach: usize, stride: usize| {
            Ok::<_, cinetik_core::Error>(
                x.dims[2 + at].fixed()?.saturating_sub(1).saturating_mul(stride).saturating_add(reach + 1 + extra[at]),
            )
        };
        let mut windows =
            Windows::read(node, sizes, |at, reach, stride| match wanted.and_then(|shape| shape.get(at)) {
                Some(&length) => Ok(full(at, reach, stride)?.saturating_sub(length as usize)),
                None => Ok((reach + 1 + extra[at]).saturating_sub(stride)),
            })?;
        // The whole result is made, then cut and filled up with zeros.
        let pads = std::mem::replace(&mut windows.pads, vec![[0, 0]; rank]);
        pads.into_iter().enumerate().try_fold(apply(&windows)?, |y, (at, [before, after])| {
            let short = wanted
                .and_then(|shape| Some((*shape.get(at)? as usize).saturating_sub(y.dims[2 + at].size()?)))
                .unwrap_or(0);
            let (added, end) = (extra[at].saturating_sub(after).max(short), after.saturating_sub(extra[at]));
            let y = y.slice(2 + at, before as i64, if end == 0 { i64::MAX } else { -(end as i64) }, 1)?;
            if added > 0 { padded(&y, 2 + at, [0, added], "constant", 0.0) } else { Ok(y) }
        })?
    } else {
        apply(&Windows::over(node, sizes, &x)?)?
    };
    node.optional(2)?.map_or(Ok(y.clone()), |bias| y.add(&per_channel(&bias, y.rank())?))
}

fn pool(node: &Node, x: Tensor) -> Result<Tensor> {
    let mut windows = Windows::over(node, node.sizes("kernel_shape", x.rank() - 2, 0)?, &x)?;
    ensure!(windows.dilations.iter().all(|&dilation| dilation == 1), "dilated pooling is not supported");
    let (mut include_pad, mut x) = (node.flag("count_include_pad", false), x);
    node.attribute("storage_order");
    if node.flag("ceil_mode", false) {
        // A last window counts if it starts before the padding, and what it has beyond that is never averaged.
        for at in 0..windows.sizes.len() {
            let (length, [before, after], stride) = (x.dims[2 + at].fixed()?, windows.pads[at], windows.strides[at]);
            let room = (length + before + after).saturating_sub(windows.sizes[at]);
            let last = room.div_ceil(stride) * stride;
            let more = if last < length + before { last - room } else { 0 };
            if include_pad && before + after > 0 {
                (x, windows.pads[at]) = (padded(&x, 2 + at, [before, after], "constant", 0.0)?, [0, 0]);
            }
            windows.pads[at][1] += more;
        }
        include_pad = false;
    }
    let kind = if node.op() == "MaxPool" { PoolingType::Max } else { PoolingType::Average };
    let op = Pool { kind, window: windows.sizes[..].into(), sliding: windows.sliding(), include_pad, unpool: false };
    let dims = [&x.dims[1..2], &windows.dims(&x)[1..]].concat();
    Tensor::per_item(&[x], &dims, |images| Function::primitive(op, images, ""))
}

/// A constant that training can update, if `x` is stored in the file.
fn statistic(x: &Tensor) -> Result<Variable> {
    let keeps_numbers = |code| matches!(code, OpCode::Reshape | OpCode::NoOp | OpCode::Cast);
    let is_view = |owner: &Function| matches!(owner.operation(), Operation::Primitive(op) if keeps_numbers(op.code()));
    let sources = std::iter::successors(Some(x.variable.clone()), |x| x.owner().filter(is_view)?.operands().pop());
    match sources.last().filter(Variable::has_value) {
        Some(stored) => Ok(Constant::from_array(stored.name(), stored.value()?.reshape(x.variable.shape())?).into()),
        None => Ok(x.unbatched()?.variable),
    }
}

fn batch_norm(node: &Node, x: Tensor) -> Result<Tensor> {
    ensure!(!node.flag("training_mode", false), "the statistics of a batch are used only in training");
    node.attribute("momentum");
    let op = BatchNorm {
        spatial: node.flag("spatial", true),
        normalization_time_constant: 5000.0,
        blend_time_constant: 0.0,
        epsilon: node.float("epsilon", 1e-5),
        use_cudnn_engine: false,
        disable_regularization: false,
    };
    // A count of 0 would let the first minibatch replace the statistics.
    let count = Constant::new("", Shape::scalar(), op.normalization_time_constant)?.into();
    let (scale, bias) = (node.input(1)?.unbatched()?.variable, node.input(2)?.unbatched()?.variable);
    let weights = [scale, bias, statistic(&node.input(3)?)?, statistic(&node.input(4)?)?, count];
    Tensor::per_item(std::slice::from_ref(&x), &x.dims[1..], |images| {
        Function::primitive(op, [&images[..], &weights].concat(), "")
    })
}

fn normalize_locally(node: &Node, x: Tensor) -> Result<Tensor> {
    let (size, channels) = (node.int("size", 0), x.dims[1].fixed()?);
    ensure!(size > 0, "its size must be positive");
    let gaps = x.context.count_to(&channels.into()).and_then(|places| places.unsqueeze(1)?.sub(&places))?;
    let band = gaps.greater(-((size - 1) / 2) as f64 - 1.0)?.mul(&gaps.less((size / 2) as f64 + 1.0)?)?;
    let sums = x.mul(&x)?.move_axis(1, x.rank() - 1)?.matmul(&band)?.move_axis(x.rank() - 1, 1)?;
    let base = sums.mul(node.float("alpha", 1e-4) / size as f64)?.add(node.float("bias", 1.0))?;
    x.mul(&base.pow(-node.float("beta", 0.75))?)
}

fn rearrange(node: &Node, x: Tensor) -> Result<Tensor> {
    let block = Dim::from(node.int("blocksize", 0));
    let area = block.times(&block);
    let [batch, channels, height, width] = &x.dims[..] else { return Err(failed!("it needs a tensor of rank 4")) };
    let part = |whole: &Dim, of: &Dim| {
        whole.over(of).filter(|_| block.factor > 0).ok_or_else(|| failed!("its blocks do not fit its input"))
    };
    let (split, order, joined) = if node.op() == "SpaceToDepth" {
        let (rows, columns) = (part(height, &block)?, part(width, &block)?);
        let split = [batch, channels, &rows, &block, &columns, &block].map(Dim::clone);
        (split, [0, 3, 5, 1, 2, 4], [batch.clone(), channels.times(&area), rows, columns])
    } else {
        let depth = part(channels, &area)?;
        let (split, order) = match node.text("mode", "DCR") {
            "CRD" => ([batch, &depth, &block, &block, height, width], [0, 1, 4, 2, 5, 3]),
            _ => ([batch, &block, &block, &depth, height, width], [0, 3, 4, 1, 5, 2]),
        };
        (split.map(Dim::clone), order, [batch.clone(), depth, height.times(&block), width.times(&block)])
    };
    x.reshape(&split)?.transpose(&order)?.reshape(&joined)
}

/// Nearest and linear interpolation, one axis at a time.
fn resize(node: &Node, mut x: Tensor) -> Result<Tensor> {
    let is_old = node.op() == "Upsample" || node.importer.opset < 11;
    let scales = node.numbers("scales", if is_old { 1 } else { 2 })?.filter(|scales| !scales.is_empty());
    let sizes = if is_old { None } else { node.dims("sizes", 3)? };
    // The region of interest counts only in a mode that is refused below.
    node.value(1);
    let (mode, rounding) =
        (node.text("mode", "nearest"), node.text("nearest_mode", if is_old { "floor" } else { "round_prefer_floor" }));
    let mapping = node.text("coordinate_transformation_mode", if is_old { "asymmetric" } else { "half_pixel" });
    ensure!(matches!(mode, "nearest" | "linear"), "mode '{mode}' is not supported");
    node.attribute("cubic_coeff_a");
    let counts = [scales.as_ref().map(Vec::len), sizes.as_ref().map(Vec::len)];
    ensure!(counts.iter().flatten().next() == Some(&x.rank()), "it needs a scale or a size for each axis");
    for at in 0..x.rank() {
        let (scale, size) = (scales.as_ref().map(|scales| scales[at]), sizes.as_ref().and_then(|sizes| sizes.get(at)));
        if scale == Some(1.0) || size == Some(&x.dims[at]) {
            continue;
        }
        let old = x.dims[at].fixed()? as f64;
        let new = size.map_or(Ok((old * scale.unwrap_or(0.0)) as usize), Dim::fixed)?;
        ensure!((1..=1 << 24).contains(&new), "an axis cannot be resized to {new}");
        let scale = scale.unwrap_or(new as f64 / old);
        let source = |to: usize| match (mapping, to as f64) {
            ("asymmetric", to) => Ok(to / scale),
            ("align_corners" | "pytorch_half_pixel", _) if new == 1 => Ok(0.0),
            ("align_corners", to) => Ok(to * (old - 1.0) / (new as f64 - 1.0)),
            ("half_pixel" | "pytorch_half_pixel", to) => Ok((to + 0.5) / scale - 0.5),
            _ => Err(failed!("coordinate transformation '{mapping}' is not supported")),
        };
        let places = (0..new).map(|to| Ok(source(to)?.clamp(0.0, old - 1.0))).collect::<Result<Vec<_>>>()?;
        let each = |f: &dyn Fn(f64) -> f64| {
            Ok::<_, cinetik_core::Error>(
                x.context
                    .constant(Array::from(places.iter().map(|&place| f(place) as f32).collect::<Vec<_>>()))?
                    .typed(INT64),
            )
        };
        let take = |round: &dyn Fn(f64) -> f64| x.gather(at, &each(round)?);
        x = match (mode, rounding) {
            ("linear", _) => {
                let (low, share) = (take(&f64::floor)?, per_channel(&each(&f64::fract)?, x.rank() + 1 - at)?);
                low.add(&take(&f64::ceil)?.sub(&low)?.mul(&share)?)
            }
            (_, "floor") => take(&f64::floor),
            (_, "ceil") => take(&f64::ceil),
            (_, "round_prefer_ceil") => take(&f64::round),
            _ => take(&|place| (place - 0.5).ceil().max(0.0)),
        }?;
    }
    Ok(x)
}
