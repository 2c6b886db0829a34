//! Ops that work item by item. A graph has one batch size, so further items go along a sequence axis.

use cinetik_core::{Result, ensure};
use cinetik_graph::ops::{sequence, to_sequence, to_sequence_like};
use cinetik_graph::primitives::{Product, Reducer};
use cinetik_graph::{Function, Variable};

use super::dim::Dim;
use super::tensor::{Tensor, in_one_type};

impl Tensor {
    /// Applies `f`, which gives a sample of `dims`, to each item of the first axis of `inputs`.
    pub fn per_item(inputs: &[Self], dims: &[Dim], f: impl FnOnce(Vec<Variable>) -> Result<Function>) -> Result<Self> {
        let (first, context) = (&inputs[0], &inputs[0].context);
        let (count, whole) = (&first.dims[0], [&first.dims[..1], dims].concat());
        let group = context.batch.get().and_then(|batch| count.over(batch).map(|steps| [batch.clone(), steps]));
        let Some(group) = group.filter(|_| !context.is_batch(count)) else {
            let (variables, element) = in_one_type(&inputs.iter().map(Self::as_batch).collect::<Result<Vec<_>>>()?)?;
            return context.tensor(f(variables)?.output()?, whole, true, element);
        };
        // A multiple of the batch becomes sequences.
        let grouped = |x: &Self| x.reshape(&[&group, &x.dims[1..]].concat())?.as_batch();
        let (variables, element) = in_one_type(&inputs.iter().map(grouped).collect::<Result<Vec<_>>>()?)?;
        let steps = unpacked(f(as_sequences(&variables)?)?.output()?)?;
        let steps = context.tensor(steps, [&group, dims].concat(), true, element)?;
        steps.reshape(&[&first.dims[..1], &steps.dims[2..]].concat())
    }

    /// NumPy's `matmul`.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        let times = |operands| {
            Function::primitive(Product::Times { output_rank: 1, infer_input_rank_to_map: -1 }, operands, "")
        };
        let (rank, other_rank) = (self.rank(), other.rank());
        ensure!(rank > 0 && other_rank > 0, "a scalar is no matrix");
        if other_rank == 1 {
            return self.matmul(&other.unsqueeze(1)?)?.squeeze(rank - 1);
        }
        if other_rank == 2 {
            let left = self.with_static(&[rank - 1])?;
            let (variables, element) = in_one_type(&[left.clone(), other.unbatched()?])?;
            return Ok(left
                .with(times(variables)?.output()?, [&self.dims[..rank - 1], &other.dims[1..]].concat())?
                .typed(element));
        }
        if rank == 1 {
            return self.unsqueeze(0)?.matmul(other)?.squeeze(other_rank - 2);
        }
        let (outer, sample) =
            (&self.dims[..rank - 2], [self.dims[rank - 2].clone(), other.dims[other_rank - 1].clone()]);
        let in_loop = [self, other].iter().any(|x| x.variable.dynamic_axes().is_sequence());
        let batch = || self.context.batch.get_or_init(|| outer[0].clone());
        if *outer == other.dims[..other_rank - 2] && outer[0] == *batch() && (rank == 3 || !in_loop) {
            if rank == 3 {
                return Self::per_item(&[self.clone(), other.clone()], &sample, times);
            }
            let group = [outer[0].clone(), Dim::product(&outer[1..])];
            let [left, right] = [self, other].map(|x| x.reshape(&[&group, &x.dims[rank - 2..]].concat())?.as_batch());
            let (variables, element) = in_one_type(&[left?, right?])?;
            let steps = unpacked(times(as_sequences(&variables)?)?.output()?)?;
            return self
                .context
                .tensor(steps, [group, sample.clone()].concat(), true, element)?
                .reshape(&[outer, &sample].concat());
        }
        let terms = self.unsqueeze(rank)?.mul(&other.unsqueeze(other_rank - 2)?)?;
        terms.reduce(Reducer::Sum, &[terms.rank() - 2], false)
    }
}

/// Turns the first static axis of each of a batch's `variables` into one sequence axis.
pub fn as_sequences(variables: &[Variable]) -> Result<Vec<Variable>> {
    let first = to_sequence(&variables[0])?.output()?;
    let others = variables[1..].iter().map(|other| to_sequence_like(other, &first)?.output());
    [Ok(first.clone())].into_iter().chain(others).collect()
}

/// The inverse, for one variable.
pub fn unpacked(steps: Variable) -> Result<Variable> {
    sequence::unpack::with().no_mask_output(true).of(steps, 0.0)?.output()
}
