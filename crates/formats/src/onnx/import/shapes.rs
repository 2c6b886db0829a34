//! The ops that make, pick and move elements.

use std::ops::Range;

use cinetik_core::{Array, Result, ensure, failed, invalid};
use cinetik_graph::primitives::{Border, Elementwise, Slicing};

use super::dim::{Dim, check_rank, depends_on_free};
use super::elementwise::converted;
use super::node::{Node, position};
use super::tensor::Tensor;

/// Python's `start:end` on an axis of `size`.
pub fn bounds(start: i64, end: i64, size: usize) -> Range<usize> {
    let place =
        |index: i64| if index < 0 { index.saturating_add(size as i64) } else { index }.clamp(0, size as i64) as usize;
    place(start)..place(end).max(place(start))
}

pub fn unsqueezed(node: &Node, dims: &[Dim]) -> Result<Vec<Dim>> {
    let rank = dims.len() + node.required_dims("axes", 1)?.len();
    check_rank(rank)?;
    let (axes, mut old) = (node.axes(1, rank)?.unwrap_or_default(), dims.iter().cloned());
    let dim = |at| {
        if axes.contains(&at) { Ok(Dim::ONE) } else { old.next().ok_or_else(|| invalid!("an axis is named twice")) }
    };
    (0..rank).map(dim).collect()
}

pub fn squeezed(node: &Node, dims: &[Dim]) -> Result<Vec<Dim>> {
    let axes = node.axes(1, dims.len())?;
    let stays = |at: &usize| axes.as_ref().map_or(dims[*at] != Dim::ONE, |axes| !axes.contains(at));
    Ok((0..dims.len()).filter(stays).map(|at| dims[at].clone()).collect())
}

pub fn reshaped(node: &Node, dims: &[Dim]) -> Result<Vec<Dim>> {
    let (mut new, copies) = (node.required_dims("shape", 1)?, !node.flag("allowzero", false));
    for (dim, old) in new.iter_mut().zip(dims).filter(|(dim, _)| copies && dim.factor == 0) {
        *dim = old.clone();
    }
    if let Some(open) = new.iter().position(|dim| *dim == Dim::UNKNOWN) {
        new[open] = Dim::ONE;
        new[open] = Dim::product(dims).over(&Dim::product(&new)).unwrap_or(Dim::UNKNOWN);
    }
    ensure!(new.iter().all(|dim| dim.factor > 0 || *dim == Dim::UNKNOWN), "its new shape is empty or negative");
    Ok(new)
}

pub fn translate(node: &Node) -> Result<Option<Tensor>> {
    let context = &node.importer.context;
    let of_one: fn(&Node, Tensor) -> Result<Tensor> = match node.op() {
        "Concat" => |node, x| Tensor::concat(&node.inputs()?, node.axis(0, x.rank())?),
        "Expand" => |node, x| x.expand(&node.required_dims("shape", 1)?),
        "EyeLike" => eye,
        "Flatten" => |node, x| {
            let at = bounds(node.int("axis", 1), i64::MAX, x.rank()).start;
            x.reshape(&[Dim::product(&x.dims[..at]), Dim::product(&x.dims[at..])])
        },
        "Gather" => gather,
        "OneHot" => one_hot,
        "Pad" => pad,
        "Reshape" => |node, x| x.reshape(&reshaped(node, &x.dims)?),
        "Slice" => slice,
        "Squeeze" => |node, x| x.reshape(&squeezed(node, &x.dims)?),
        "Tile" => tile,
        "Transpose" => |node, x| {
            let order = node.ints("perm", usize::MAX)?.unwrap_or_else(|| (0..x.rank() as i64).rev().collect());
            x.transpose(&order.into_iter().map(|axis| position(axis, x.rank())).collect::<Result<Vec<_>>>()?)
        },
        "Trilu" => triangle,
        "Unsqueeze" => |node, x| x.reshape(&unsqueezed(node, &x.dims)?),
        "ConstantOfShape" => {
            let value = match node.attribute("value").and_then(|value| value.tensor.as_ref()) {
                Some(value) => node.importer.tensor(&node.importer.stored(value, "", false)?)?.reshape(&[])?,
                None => context.constant(Array::from(0f32))?,
            };
            return value.expand(&node.required_dims("shape", 0)?).map(Some);
        }
        "Range" => return range(node).map(Some),
        _ => return Ok(None),
    };
    of_one(node, node.input(0)?).map(Some)
}

pub fn split(node: &Node) -> Result<Vec<Tensor>> {
    let x = node.input(0)?;
    let (at, mut end) = (node.axis(0, x.rank())?, 0i64);
    node.attribute("num_outputs");
    let Some(sizes) = node.ints("split", 1)? else { return x.parts(at, node.proto.outputs.len()) };
    let part = |size| {
        let start = end;
        end = start.saturating_add(size);
        x.slice(at, start, end, 1)
    };
    sizes.into_iter().map(part).collect()
}

fn slice(node: &Node, mut x: Tensor) -> Result<Tensor> {
    let (starts, ends) = (node.required_dims("starts", 1)?, node.required_dims("ends", 2)?);
    let axes = node.axes(3, x.rank())?.unwrap_or_else(|| (0..starts.len().min(x.rank())).collect());
    let steps = node.ints("steps", 4)?.unwrap_or_else(|| vec![1; axes.len()]);
    ensure!([starts.len(), ends.len(), steps.len()] == [axes.len(); 3], "its lists differ in length");
    for (((at, start), end), step) in axes.into_iter().zip(starts).zip(ends).zip(steps) {
        x = match (start.int(), end.int(), step) {
            (Some(start), Some(end), _) => x.slice(at, start, end, step)?,
            (Some(0), None, 1) if end == x.dims[at] => x,
            (Some(0), None, 1) => x.gather(at, &x.context.count_to(&end)?)?,
            _ => return Err(depends_on_free()),
        };
    }
    Ok(x)
}

fn gather(node: &Node, x: Tensor) -> Result<Tensor> {
    let at = node.axis(0, x.rank())?;
    if let Some(index) = node.known(1).filter(|known| known.shape.is_scalar()).and_then(|known| known.items[0].int()) {
        return x.item(at, index);
    }
    x.gather(at, &from_start(&node.input(1)?, &x.dims[at])?)
}

/// Positions on an axis of `size` that may count from its end, counted from its start.
fn from_start(places: &Tensor, size: &Dim) -> Result<Tensor> {
    places.less(0.0)?.select(&places.add(&places.context.size(size)?)?, places)
}

fn one_hot(node: &Node, x: Tensor) -> Result<Tensor> {
    let (at, values) = (node.axis(-1, x.rank() + 1)?, node.input(2)?);
    let classes = Dim::from(node.number("depth", 1)?.unwrap_or(0.0) as i64);
    ensure!(classes.factor > 0 && values.rank() == 1, "it needs a positive depth and a pair of values");
    let places = from_start(&converted(&x, crate::onnx::tensor::INT64)?, &classes)?.unsqueeze(x.rank())?;
    let hits = places.equal(&x.context.count_to(&classes)?)?.move_axis(x.rank(), at)?;
    hits.select(&values.item(0, 1)?, &values.item(0, 0)?)
}

/// For each element of the last two axes, how far it lies to the right of the diagonal.
fn diagonals(x: &Tensor) -> Result<Tensor> {
    let [.., rows, columns] = &x.dims[..] else { return Err(invalid!("it needs a matrix")) };
    x.context.count_to(columns)?.sub(&x.context.count_to(rows)?.unsqueeze(1)?)
}

fn eye(node: &Node, x: Tensor) -> Result<Tensor> {
    // Reading `x` keeps it among the model's arguments.
    let zeros = x.apply(cinetik_graph::primitives::Storage::Fill(0.0), x.dims.clone())?;
    let ones = zeros.add(&diagonals(&x)?.equal(node.int("k", 0) as f64)?)?;
    converted(&ones, node.int("dtype", x.element.into()) as i32)
}

fn triangle(node: &Node, x: Tensor) -> Result<Tensor> {
    let diagonal = node.optional(1)?.map_or_else(|| x.context.number(0.0), Ok)?;
    let test = if node.flag("upper", true) { Elementwise::GreaterEqual } else { Elementwise::LessEqual };
    Tensor::map(test, &[diagonals(&x)?, diagonal])?.select(&x, 0.0)
}

fn range(node: &Node) -> Result<Tensor> {
    let (start, step, context) = (node.input(0)?, node.input(2)?, &node.importer.context);
    let [from, by] = [("start", 0), ("delta", 2)]
        .map(|(name, index)| Ok::<_, cinetik_core::Error>(node.number(name, index)?.unwrap_or(0.0)));
    let count = match (node.known(1).and_then(|limit| limit.items.first()), from?, by?) {
        (Some(limit), 0.0, 1.0) => limit.clone(),
        (_, from, by) => Dim::from(((node.number("limit", 1)?.unwrap_or(0.0) - from) / by).ceil() as i64),
    };
    ensure!(count.factor > 0, "its result is empty");
    Ok(context.count_to(&count)?.mul(&step)?.add(&start)?.typed(start.element))
}

fn tile(node: &Node, mut x: Tensor) -> Result<Tensor> {
    let repeats = node.required_dims("repeats", 1)?;
    ensure!(repeats.len() == x.rank(), "it needs a count for each axis");
    for (at, count) in repeats.into_iter().enumerate().filter(|(_, count)| *count != Dim::ONE) {
        let (mut spread, mut joined) = (x.unsqueeze(at)?.dims, x.dims.clone());
        (joined[at], spread[at]) = (joined[at].times(&count), count);
        x = x.unsqueeze(at)?.expand(&spread)?.reshape(&joined)?;
    }
    Ok(x)
}

fn pad(node: &Node, mut x: Tensor) -> Result<Tensor> {
    let (pads, value) = (node.ints("pads", 1)?.unwrap_or_default(), node.number("value", 2)?.unwrap_or(0.0));
    let (axes, mode) =
        (node.axes(3, x.rank())?.unwrap_or_else(|| (0..x.rank()).collect()), node.text("mode", "constant"));
    ensure!(pads.len() == 2 * axes.len(), "it needs two widths for each axis");
    for (index, &at) in axes.iter().enumerate() {
        let (before, after) = (pads[index], pads[axes.len() + index]);
        x = x.slice(at, before.saturating_neg().max(0), if after < 0 { after } else { i64::MAX }, 1)?;
        if before > 0 || after > 0 {
            x = padded(&x, at, [before, after].map(|width| width.max(0) as usize), mode, value)?;
        }
    }
    Ok(x)
}

pub fn padded(x: &Tensor, at: usize, [before, after]: [usize; 2], mode: &str, value: f64) -> Result<Tensor> {
    let border = match mode {
        "constant" => Border::Constant,
        "reflect" => Border::Reflect,
        "edge" => {
            let size = x.dims[at].fixed()?;
            let places =
                x.context.count_to(&size.saturating_add(before).saturating_add(after).into())?.sub(before as f64)?;
            return x.gather(at, &places.max(0.0)?.min(size as f64 - 1.0)?);
        }
        _ => return Err(failed!("mode '{mode}' is not supported")),
    };
    let (x, mut dims) = (x.with_static(&[at])?, x.dims.clone());
    let widths = (x.batched.into()..x.rank()).map(|other| if other == at { [before, after] } else { [0, 0] }).collect();
    dims[at] = Dim::UNKNOWN;
    x.apply(Slicing::Pad { widths, border, value }, dims)
}
