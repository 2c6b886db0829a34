//! Ops that move, pick and fill elements.

use cinetik_core::{Result, Shape, ensure, failed};
use cinetik_graph::primitives::{Border, Crop, Cut, Lookup, Shaping, Slicing, Storage};

use super::builder::{Name, Setting, signed};
use super::{Exporter, Operand, unsupported};
use crate::onnx::proto::Tensor;
use crate::onnx::tensor::INT64;

/// The size of `dims` as one dimension.
pub fn merged(dims: &[usize]) -> usize {
    Shape::from(dims).total_size().unwrap_or(Shape::FREE)
}

fn free_places(shape: &Shape) -> Vec<usize> {
    (0..shape.rank()).filter(|&axis| !Shape::is_size(shape[axis])).collect()
}

impl Exporter {
    /// `x` with axes of length one before its static ones, until there are `rank`.
    pub(super) fn with_rank(&mut self, x: &Operand, rank: usize) -> Operand {
        let missing = rank.saturating_sub(x.shape.rank());
        x.shaped(self.b.unsqueeze(&x.name, x.lead..x.lead + missing), Shape::from(vec![1; missing]).append(&x.shape))
    }

    /// Of several free dimensions in `shape`, each but the last is taken to be the same one of `x`.
    pub(super) fn reshape(&mut self, x: &Operand, shape: &Shape) -> Result<Operand> {
        if x.shape == *shape {
            return Ok(x.clone());
        }
        let (old, new) = (free_places(&x.shape), free_places(shape));
        ensure!(
            new.len() <= 1 || old.len() == new.len(),
            "the free dimensions of {shape} do not follow from {}",
            x.shape
        );
        let mut sizes: Vec<_> =
            vec![0; x.lead].into_iter().chain(shape.iter().map(|&dim| (dim as i64).max(-1))).collect();
        let mut moved = Vec::new();
        for (&from, &to) in old.iter().zip(&new).take(new.len().saturating_sub(1)) {
            sizes[x.lead + to] = 0;
            moved.extend((from != to).then_some((x.lead + from, x.lead + to)));
        }
        let (mut parts, mut done) = (Vec::new(), 0);
        for (from, to) in moved {
            parts.extend([self.b.ints(&sizes[done..to]), self.b.sizes(&x.name, from..from + 1)]);
            done = to + 1;
        }
        parts.push(self.b.ints(&sizes[done..]));
        let sizes = if done == 0 { parts.remove(0) } else { self.b.concat(&parts, 0) };
        Ok(x.shaped(self.b.op("Reshape", &[&x.name, &sizes]), shape))
    }

    pub(super) fn shaping(&mut self, op: &Shaping, x: &Operand, out: &Operand) -> Result<Name> {
        Ok(match op.order(x.shape.rank())? {
            Some(order) => self.b.transpose(&x.name, (0..x.lead).chain(order.iter().map(|axis| x.lead + axis))),
            None => self.reshape(x, &out.shape)?.name,
        })
    }

    pub(super) fn slicing(&mut self, op: &Slicing, inputs: &[Operand], out: &Operand) -> Result<Name> {
        let x = &inputs[0];
        match op {
            Slicing::Slice(cuts) => {
                cuts.iter().try_fold(x.name.clone(), |name, &Cut { ref axis, begin, end, stride }| {
                    let axis = x.lead + axis.position(x.shape.rank())?;
                    let part = self.b.slice(&name, axis, begin.into(), if end == 0 { i64::MAX } else { end.into() });
                    let (start, stop) = if stride < 0 { (-1, i64::MIN) } else { (0, i64::MAX) };
                    let lists: [&[i64]; 4] = [&[start], &[stop], &[axis as i64], &[stride.into()]];
                    Ok(if stride == 1 { part } else { self.b.listed("Slice", &part, &lists) })
                })
            }
            Slicing::Splice { axis } => Ok(self.splice(inputs, axis.position(out.shape.rank()).unwrap_or(0), out)),
            Slicing::Pad { widths, border: Border::Symmetric, .. } => {
                Ok(x.static_axes().zip(widths).fold(x.name.clone(), |name, (axis, &[before, after])| {
                    let mirrored = self.b.listed("Slice", &name, &[&[-1], &[i64::MIN], &[axis as i64], &[-1]]);
                    let head = (before > 0).then(|| self.b.slice(&mirrored, axis, -(before as i64), i64::MAX));
                    let foot = (after > 0).then(|| self.b.slice(&mirrored, axis, 0, after as i64));
                    self.b.concat(&head.into_iter().chain([name]).chain(foot).collect::<Vec<_>>(), axis)
                }))
            }
            Slicing::Pad { widths, border, value } => {
                let side = |side: usize| vec![0; x.lead].into_iter().chain(widths.iter().map(move |width| width[side]));
                let (pads, value) = (self.b.ints(&signed(side(0).chain(side(1)))), self.b.number(*value, x.data_type)?);
                let mode = if *border == Border::Reflect { "reflect" } else { "constant" };
                Ok(self.b.with("Pad", &[&x.name, &pads, &value], [("mode", Setting::Text(mode))]))
            }
        }
    }

    pub(super) fn crop(&mut self, op: &Crop, x: &Operand, out: &Operand) -> Result<Name> {
        let (Some([top, left]), &[.., height, width]) = (op.offset(), &out.shape[..]) else {
            return Err(unsupported());
        };
        ensure!(Shape::is_size(height) && Shape::is_size(width), "its result has a free dimension");
        Ok(self.b.listed("Slice", &x.name, &[&signed([top, left]), &signed([top + height, left + width]), &[-2, -1]]))
    }

    fn splice(&mut self, inputs: &[Operand], axis: usize, out: &Operand) -> Name {
        let pieces: Vec<_> = inputs.iter().map(|x| self.with_rank(x, out.shape.rank())).collect();
        let mut names = Vec::new();
        for piece in &pieces {
            // ONNX does not broadcast here.
            let mut grown = piece.clone();
            for other in &pieces {
                let grows = |at: &usize| *at != axis && grown.shape[*at] == 1 && other.shape[*at] != 1;
                let axes: Vec<_> = (0..out.shape.rank()).filter(grows).collect();
                if other.lead > grown.lead || !axes.is_empty() {
                    let layer = self.b.slice(&other.name, other.lead + axis, 0, 1);
                    let sizes = self.b.op("Shape", &[&layer]);
                    (grown.name, grown.lead) =
                        (self.b.op("Expand", &[&grown.name, &sizes]), grown.lead.max(other.lead));
                    axes.into_iter().for_each(|at| grown.shape[at] = other.shape[at]);
                }
            }
            names.push(grown.name);
        }
        self.b.concat(&names, out.lead + axis)
    }

    pub(super) fn lookup(&mut self, op: &Lookup, inputs: &[Operand], out: &Operand) -> Result<Vec<Name>> {
        let x = &inputs[0];
        Ok(match op {
            Lookup::Gather => {
                let (places, lead) = (self.b.cast(&inputs[1].name, INT64), inputs[1].lead);
                if x.lead == 0 || lead == 0 {
                    return Ok(vec![self.b.with("Gather", &[&x.name, &places], [("axis", Setting::size(x.lead))])]);
                }
                ensure!(x.lead == lead, "ONNX cannot pair a sequence with a batch here: use sequence.broadcast_as");
                let places = self.b.unsqueeze(&places, [inputs[1].rank()]);
                vec![self.b.with("GatherND", &[&x.name, &places], [("batch_dims", Setting::size(lead))])]
            }
            Lookup::OneHot { classes, axis, .. } => {
                // ONNX's own op would count negative numbers from the end.
                let axis = x.lead + axis.position(out.shape.rank())?;
                let places = self.b.cast(&x.name, INT64);
                let [first, end, step] = [0, *classes as i64, 1].map(|bound| self.b.int(bound));
                let all = self.b.op("Range", &[&first, &end, &step]);
                let (places, all) = (self.b.unsqueeze(&places, [axis]), self.b.unsqueeze(&all, 1..out.rank() - axis));
                let hits = self.b.op("Equal", &[&places, &all]);
                vec![self.b.cast_to(&hits, out.data_type)]
            }
            Lookup::TopK { k, axis } => {
                let (count, axis) = (self.b.ints(&[*k as i64]), x.lead + axis.position(x.shape.rank())?);
                let found = self.b.node("TopK", &[&x.name, &count], 2, vec![("axis", Setting::size(axis))]);
                vec![found[0].clone(), self.b.cast_to(&found[1], out.data_type)]
            }
        })
    }

    pub(super) fn storage(&mut self, op: &Storage, inputs: &[Operand], out: &Operand) -> Result<Name> {
        let x = &inputs[0].name;
        Ok(match *op {
            Storage::Fill(value) => self.filled(x, 0..out.rank(), value, out)?,
            Storage::Eye { .. } => self.b.op("EyeLike", &[x]),
            Storage::Cast(data_type) => self.b.cast_to(x, data_type),
            Storage::Assign => return Err(failed!("{}: its graphs have no state", unsupported())),
        })
    }

    /// `value` in a tensor that has some `axes` of `x`, and the element type of `out`.
    pub(super) fn filled(&mut self, x: &str, axes: std::ops::Range<usize>, value: f64, out: &Operand) -> Result<Name> {
        let (sizes, value) = (self.b.sizes(x, axes), cinetik_core::Array::filled(1, out.data_type, value)?);
        Ok(self.b.with("ConstantOfShape", &[&sizes], [("value", Setting::Tensor(Tensor::from_array(&value)?))]))
    }
}
