//! Products, reductions, and the normalisations that are made of them.

use cinetik_core::{Result, ensure};
use cinetik_graph::Function;
use cinetik_graph::primitives::Elementwise::{Abs, Exp, GreaterEqual, Less, LessEqual, Log, Negate, Sqrt};
use cinetik_graph::primitives::{Elementwise, Lookup, Reducer, Shares};

use super::dim::Dim;
use super::node::{Node, position};
use super::tensor::Tensor;
use crate::onnx::tensor::INT64;

pub fn translate(node: &Node) -> Result<Option<Tensor>> {
    let of_one: fn(&Node, Tensor) -> Result<Tensor> = match node.op() {
        "ArgMax" | "ArgMin" => extreme,
        "CumSum" => running_sum,
        "Gemm" => gemm,
        "GroupNormalization" | "InstanceNormalization" => normalize_groups,
        "Hardmax" | "LogSoftmax" | "Softmax" => shares,
        "LayerNormalization" | "RMSNormalization" => normalize_layer,
        "LpNormalization" => |node, x| {
            let axes = [node.axis(-1, x.rank())?];
            match node.int("p", 2) {
                1 => x.div(&x.then(Abs)?.reduce(Reducer::Sum, &axes, true)?),
                _ => x.div(&x.mul(&x)?.reduce(Reducer::Sum, &axes, true)?.then(Sqrt)?),
            }
        },
        "MatMul" => |node, x| x.matmul(&node.input(1)?),
        "MeanVarianceNormalization" => |node, x| {
            let axes =
                node.axes(usize::MAX, x.rank())?.unwrap_or_else(|| (0..x.rank()).filter(|&at| at != 1).collect());
            standardized(&x, &axes, 1e-18)
        },
        "ReduceL1" => |node, x| reduce(node, x.then(Abs)?, Reducer::Sum),
        "ReduceL2" => |node, x| reduce(node, x.mul(&x)?, Reducer::Sum)?.then(Sqrt),
        "ReduceLogSum" => |node, x| reduce(node, x, Reducer::Sum)?.then(Log),
        "ReduceLogSumExp" => |node, x| reduce(node, x, Reducer::LogSum),
        "ReduceMax" => |node, x| reduce(node, x, Reducer::Max),
        "ReduceMean" => |node, x| reduce(node, x, Reducer::Mean),
        "ReduceMin" => |node, x| reduce(node, x, Reducer::Min),
        "ReduceProd" => |node, x| reduce(node, x, Reducer::Prod),
        "ReduceSum" => |node, x| reduce(node, x, Reducer::Sum),
        "ReduceSumSquare" => |node, x| reduce(node, x.mul(&x)?, Reducer::Sum),
        _ => return Ok(None),
    };
    of_one(node, node.input(0)?).map(Some)
}

fn reduce(node: &Node, x: Tensor, reducer: Reducer) -> Result<Tensor> {
    ensure!(x.is_float() || !matches!(reducer, Reducer::Mean | Reducer::LogSum), "it is not supported on integers");
    let otherwise = if node.flag("noop_with_empty_axes", false) { 0 } else { x.rank() };
    let axes = node.axes(1, x.rank())?.filter(|axes| !axes.is_empty()).unwrap_or_else(|| (0..otherwise).collect());
    x.reduce(reducer, &axes, node.flag("keepdims", true))
}

fn extreme(node: &Node, x: Tensor) -> Result<Tensor> {
    let (at, reducer) =
        (node.axis(0, x.rank())?, if node.op() == "ArgMax" { Reducer::Argmax } else { Reducer::Argmin });
    let find =
        |x: &Tensor| Ok::<_, cinetik_core::Error>(x.reduce(reducer, &[at], node.flag("keepdims", true))?.typed(INT64));
    if !node.flag("select_last_index", false) {
        return find(&x);
    }
    x.context.size(&x.dims[at])?.sub(1.0)?.sub(&find(&x.slice(at, -1, i64::MIN, -1)?)?)
}

pub fn top_k(node: &Node) -> Result<Vec<Tensor>> {
    let (x, k) = (node.input(0)?, Dim::product(&node.required_dims("k", 1)?).fixed()?);
    let (at, mut dims) = (node.axis(-1, x.rank())?, x.dims.clone());
    let sign = if node.flag("largest", true) { Elementwise::NoOp } else { Negate };
    node.attribute("sorted");
    let x = x.with_static(&[at])?.then(sign)?;
    let found = Function::primitive(Lookup::TopK { k, axis: x.axis(at) }, [x.variable.clone()], "")?.outputs();
    dims[at] = k.into();
    Ok(vec![x.with(found[0].clone(), dims.clone())?.then(sign)?, x.with(found[1].clone(), dims)?.typed(INT64)])
}

fn running_sum(node: &Node, x: Tensor) -> Result<Tensor> {
    let at = position(node.number("axis", 1)?.unwrap_or(0.0) as i64, x.rank())?;
    let test = match (node.flag("reverse", false), node.flag("exclusive", false)) {
        (false, false) => LessEqual,
        (false, true) => Less,
        (true, false) => GreaterEqual,
        (true, true) => Elementwise::Greater,
    };
    let (places, last) = (x.context.count_to(&x.dims[at])?, x.rank() - 1);
    x.move_axis(at, last)?.matmul(&Tensor::map(test, &[places.unsqueeze(1)?, places])?)?.move_axis(last, at)
}

fn gemm(node: &Node, x: Tensor) -> Result<Tensor> {
    let turned = |x: Tensor, name| if node.flag(name, false) { x.transpose(&[1, 0]) } else { Ok(x) };
    let scaled = |x: Tensor, factor| if factor == 1.0 { Ok(x) } else { x.mul(factor) };
    let product = scaled(turned(x, "transA")?.matmul(&turned(node.input(1)?, "transB")?)?, node.float("alpha", 1.0))?;
    let beta = node.float("beta", 1.0);
    node.optional(2)?.map_or(Ok(product.clone()), |bias| product.add(&scaled(bias, beta)?))
}

/// Before opset 13 these span all axes from the given one on.
fn shares(node: &Node, x: Tensor) -> Result<Tensor> {
    let is_old = node.importer.opset < 13;
    let at = node.axis(if is_old { 1 } else { -1 }, x.rank())?;
    let lines = if is_old { x.reshape(&[&x.dims[..at], &[Dim::product(&x.dims[at..])]].concat())? } else { x.clone() };
    let (lines, last) = (lines.with_static(&[at])?, lines.rank() - 1);
    // Our own softmax spans a whole sample, or the last axis where there is no batch.
    let is_ours = at == last && (!lines.batched || last == 1);
    let own = |op| lines.apply(op, lines.dims.clone());
    let logs = || lines.sub(&lines.reduce(Reducer::LogSum, &[at], true)?);
    let y = match node.op() {
        "Softmax" if is_ours => own(Shares::Softmax),
        "LogSoftmax" if is_ours => own(Shares::LogSoftmax),
        "Softmax" => logs()?.then(Exp),
        "LogSoftmax" => logs(),
        _ => {
            let turned = lines.move_axis(at, last)?;
            turned.apply(Shares::LastAxisHardmax, turned.dims.clone())?.move_axis(last, at)
        }
    };
    y?.reshape(&x.dims)
}

fn over_root_mean_square(x: &Tensor, axes: &[usize], epsilon: f64) -> Result<Tensor> {
    x.div(&x.mul(x)?.reduce(Reducer::Mean, axes, true)?.add(epsilon)?.then(Sqrt)?)
}

fn standardized(x: &Tensor, axes: &[usize], epsilon: f64) -> Result<Tensor> {
    over_root_mean_square(&x.sub(&x.reduce(Reducer::Mean, axes, true)?)?, axes, epsilon)
}

fn normalize_layer(node: &Node, x: Tensor) -> Result<Tensor> {
    let axes: Vec<_> = (node.axis(-1, x.rank())?..x.rank()).collect();
    let normalize = if node.op() == "RMSNormalization" { over_root_mean_square } else { standardized };
    node.attribute("stash_type");
    let y = normalize(&x, &axes, node.float("epsilon", 1e-5))?.mul(&node.input(1)?)?;
    node.optional(2)?.map_or(Ok(y.clone()), |bias| y.add(&bias))
}

fn normalize_groups(node: &Node, x: Tensor) -> Result<Tensor> {
    ensure!(x.rank() >= 2, "it needs a batch and channels");
    let channels = x.dims[1].fixed()?;
    let groups = node.int("num_groups", channels as i64);
    ensure!(groups > 0 && channels.is_multiple_of(groups as usize), "{channels} channels make no {groups} groups");
    let grouped =
        x.reshape(&[&[x.dims[0].clone(), groups.into(), (channels / groups as usize).into()], &x.dims[2..]].concat())?;
    let y = standardized(&grouped, &(2..grouped.rank()).collect::<Vec<_>>(), node.float("epsilon", 1e-5))?
        .reshape(&x.dims)?;
    y.mul(&per_channel(&node.input(1)?, x.rank())?)?.add(&per_channel(&node.input(2)?, x.rank())?)
}

/// A vector with a number for each channel, shaped to broadcast over a batch of images of `rank`.
pub fn per_channel(vector: &Tensor, rank: usize) -> Result<Tensor> {
    vector.reshape(&[vec![Dim::product(&vector.dims)], vec![Dim::ONE; rank.saturating_sub(2)]].concat())
}
