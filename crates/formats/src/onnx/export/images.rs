//! Convolution, pooling and batch normalisation, which ONNX applies to one batch axis and then channels.

use cinetik_core::{DataType, Result, Shape, ensure};
use cinetik_graph::primitives::{BatchNorm, Convolution, Pool, PoolingType, Slide};

use super::builder::{Name, Setting};
use super::shapes::merged;
use super::{Exporter, Operand};

type Settings = Vec<(&'static str, Setting)>;

/// The padding before and after an axis of `length`. It is negative where the windows leave items out.
fn padding(slide: &Slide, length: usize) -> Result<[i64; 2]> {
    let reach = ((slide.size - 1) * slide.dilation) as i64;
    if !Shape::is_size(length) {
        // With a longer stride, where the first window starts depends on the length.
        let automatic = (slide.stride <= 2).then_some([reach / 2, reach - reach / 2]);
        let spare = if slide.round_up { slide.stride - 1 } else { 0 };
        let sides = slide.padding.map(|[lower, upper]| [lower as i64, (upper + spare) as i64]).or(automatic);
        return sides.ok_or_else(|| {
            cinetik_core::failed!("automatic padding with a stride over 2 depends on a free dimension")
        });
    }
    let origin = slide.origin(length)? as i64;
    let end = origin + ((slide.count(length)? - 1) * slide.stride) as i64 + reach + 1;
    Ok([-origin, end - length as i64])
}

/// The attributes of windows that move over `lengths`, and how many items they leave out at each end of each axis.
fn windows(slides: &[Slide], lengths: &[usize]) -> Result<(Settings, Vec<[i64; 2]>)> {
    let pads = slides.iter().zip(lengths).map(|(slide, &length)| padding(slide, length)).collect::<Result<Vec<_>>>()?;
    let settings = vec![
        ("kernel_shape", Setting::sizes(slides.iter().map(|slide| slide.size))),
        ("strides", Setting::sizes(slides.iter().map(|slide| slide.stride))),
        ("dilations", Setting::sizes(slides.iter().map(|slide| slide.dilation))),
        ("pads", Setting::Ints([0, 1].iter().flat_map(|&side| pads.iter().map(move |pad| pad[side].max(0))).collect())),
    ];
    Ok((settings, pads.iter().map(|pad| pad.map(|width| (-width).max(0))).collect()))
}

impl Exporter {
    /// `x` with exactly one axis before its static ones.
    fn batched(&mut self, x: &Operand) -> Name {
        match x.lead {
            0 => self.b.unsqueeze(&x.name, [0]),
            1 => x.name.clone(),
            _ => {
                let parts = [self.b.ints(&[-1]), self.b.sizes(&x.name, x.static_axes())];
                let sizes = self.b.concat(&parts, 0);
                self.b.op("Reshape", &[&x.name, &sizes])
            }
        }
    }

    /// The inverse, for `y` of `shape`: it gets the dynamic axes of `x`.
    fn unbatched(&mut self, y: Name, shape: &Shape, x: &Operand) -> Operand {
        let name = match x.lead {
            0 => self.b.squeeze(&y, [0]),
            1 => y,
            _ => {
                let parts = [self.b.sizes(&x.name, 0..x.lead), self.b.sizes(&y, 1..1 + shape.rank())];
                let sizes = self.b.concat(&parts, 0);
                self.b.op("Reshape", &[&y, &sizes])
            }
        };
        x.shaped(name, shape)
    }

    /// Cuts off what ONNX's windows would not leave out by themselves.
    fn cropped(&mut self, images: Name, slides: &[Slide], unused: &[[i64; 2]]) -> Name {
        slides.iter().zip(unused).enumerate().fold(images, |images, (axis, (slide, &[before, after]))| {
            if before == 0 && after < slide.stride as i64 {
                return images;
            }
            self.b.slice(&images, 2 + axis, before, if after == 0 { i64::MAX } else { -after })
        })
    }

    pub(super) fn convolution(&mut self, op: &Convolution, inputs: &[Operand], out: &Operand) -> Result<Name> {
        let (mut x, mut shape) = (inputs[1].clone(), out.shape.clone());
        let mut kernel = self.with_rank(&inputs[0], x.shape.rank() + 1);
        let mut slides = op.slides(&kernel.shape, x.shape.rank())?.split_off(1);
        let filters = if op.transpose { x.shape[0] } else { shape[0] };
        ensure!(kernel.lead == 0 && filters == kernel.shape[0], "its window slides along the channels too");
        if slides.is_empty() {
            slides.push(Slide { size: 1, stride: 1, dilation: 1, padding: Some([0, 0]), round_up: false });
            (kernel, x) =
                (self.reshape(&kernel, &kernel.shape.append(&[1]))?, self.reshape(&x, &x.shape.append(&[1]))?);
            shape = shape.append(&[1]);
        }
        let (mut settings, unused) = windows(&slides, if op.transpose { &shape[1..] } else { &x.shape[1..] })?;
        settings.push(("group", Setting::size(op.groups)));
        let images = self.batched(&x);
        let y = if op.transpose {
            let y = self.b.node("ConvTranspose", &[&images, &kernel.name], 1, settings).remove(0);
            let side = |side: usize| [0, 0].into_iter().chain(unused.iter().map(move |widths| widths[side]));
            let pads: Vec<_> = side(0).chain(side(1)).collect();
            if pads.iter().any(|&pad| pad > 0) { self.b.listed("Pad", &y, &[&pads]) } else { y }
        } else {
            let images = self.cropped(images, &slides, &unused);
            self.b.node("Conv", &[&images, &kernel.name], 1, settings).remove(0)
        };
        let y = self.unbatched(y, &shape, &x);
        Ok(self.reshape(&y, &out.shape)?.name)
    }

    pub(super) fn pooling(&mut self, op: &Pool, inputs: &[Operand], out: &Operand) -> Result<Name> {
        let given = &inputs[inputs.len() - 1];
        let kind = if op.kind == PoolingType::Max { "Max" } else { "Average" };
        let mut slides = op.slides(&given.shape)?;
        // An image that is pooled along its first axis too has one channel.
        let has_channels =
            slides.len() > 1 && slides[0].size == 1 && slides[0].stride == 1 && out.shape[0] == given.shape[0];
        slides.drain(..usize::from(has_channels));
        let x = self.with_rank(given, slides.len() + 1);
        let images = self.batched(&x);
        if op.window.is_unknown()
            && !op.unpool
            && out.shape[1..].iter().all(|&dim| dim == 1)
            && slides.iter().all(|slide| slide.padding == Some([0, 0]))
        {
            let y = self.b.op(&format!("Global{kind}Pool"), &[&images]);
            return Ok(self.unbatched(y, &out.shape, &x).name);
        }
        let (mut settings, unused) = windows(&slides, &x.shape[1..])?;
        if op.unpool {
            ensure!(unused.iter().all(|widths| widths[0] == 0), "its windows skip the start of an axis");
            let places = self.b.node("MaxPool", &[&images], 2, settings).remove(1);
            let zeros = self.filled(&given.name, 0..given.rank(), 0.0, out)?;
            let [zeros, places, values] =
                [&zeros, &places, &inputs[0].name].map(|name| self.b.listed("Reshape", name, &[&[-1]]));
            let (flat, sizes) =
                (self.b.op("ScatterElements", &[&zeros, &places, &values]), self.b.op("Shape", &[&given.name]));
            return Ok(self.b.op("Reshape", &[&flat, &sizes]));
        }
        if op.kind == PoolingType::Average {
            settings.push(("count_include_pad", Setting::Int(op.include_pad.into())));
        }
        let images = self.cropped(images, &slides, &unused);
        let y = self.b.node(&format!("{kind}Pool"), &[&images], 1, settings).remove(0);
        let y = self.unbatched(y, &Shape::from(vec![1; usize::from(!has_channels)]).append(&out.shape), &x);
        Ok(self.reshape(&y, &out.shape)?.name)
    }

    pub(super) fn batch_norm(&mut self, op: &BatchNorm, inputs: &[Operand]) -> Result<Name> {
        let given = &inputs[0];
        let x = if op.spatial { self.with_rank(given, 1) } else { self.reshape(given, &merged(&given.shape).into())? };
        let mut names = vec![self.batched(&x)];
        for weights in &inputs[1..5] {
            let weights = self.reshape(weights, &merged(&weights.shape).into())?;
            names.push(self.converted(weights, x.data_type.max(DataType::Float32)).name);
        }
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let y = self.b.with("BatchNormalization", &names, [("epsilon", Setting::Float(op.epsilon as f32))]);
        let y = self.unbatched(y, &x.shape, &x);
        Ok(self.reshape(&y, &given.shape)?.name)
    }
}
