//! Moves the elements of tensors.

use std::ops::Range;

use cinetik_core::{Result, Shape, ensure, invalid};
use cinetik_graph::Function;
use cinetik_graph::ops::reconcile_dynamic_axes;
use cinetik_graph::primitives::{Cut, Lookup, Shaping, Slicing};

use super::dim::{Dim, check_rank};
use super::shapes::bounds;
use super::tensor::{Steps, Tensor, axis, in_one_type, regrouped};

fn replaced(dims: &[Dim], range: Range<usize>, new: &[Dim]) -> Vec<Dim> {
    [&dims[..range.start], new, &dims[range.end..]].concat()
}

fn spliced_steps(parts: &[Tensor], at: usize) -> Option<Steps> {
    let all = parts.iter().map(Tensor::as_steps).collect::<Option<Vec<_>>>()?;
    let along_first = |steps: &Steps| reconcile_dynamic_axes(&steps.variable, &all[0].variable).ok()?.output().ok();
    let variables = all.iter().map(along_first).collect::<Option<Vec<_>>>()?;
    let variable = Function::primitive(Slicing::Splice { axis: axis(at) }, variables, "").ok()?.output().ok()?;
    Some(Steps { variable, extent: all[0].extent.clone() })
}

impl Tensor {
    pub fn reshape(&self, dims: &[Dim]) -> Result<Self> {
        check_rank(dims.len())?;
        let x = if dims.first() == self.dims.first() { self.clone() } else { self.unbatched()? };
        Ok(Self { steps: self.steps.clone(), ..x.regroup(0..x.rank(), dims)? })
    }

    /// Puts `new` in place of the axes in `range`. One of our reshapes can work out only one free dimension.
    fn regroup(&self, range: Range<usize>, new: &[Dim]) -> Result<Self> {
        let old = &self.dims[range.clone()];
        let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(old, new)| old == new).count();
        let (old, new, range) =
            (&old[head..old.len() - tail], &new[head..new.len() - tail], range.start + head..range.end - tail);
        if old == new {
            return Ok(self.clone());
        }
        let free: Vec<_> = (0..new.len()).filter(|&at| new[at].int().is_none()).collect();
        let [_, .., last] = free[..] else {
            let (shape, first) =
                (new.iter().map(|dim| dim.size().unwrap_or(Shape::INFERRED)).collect(), usize::from(self.batched));
            let variable = regrouped(self.variable.clone(), range.start - first..range.end - first, shape)?;
            return self.with(variable, replaced(&self.dims, range, new));
        };
        let mut cuts = (0..=old.len()).flat_map(|at| (1..new.len()).map(move |new_at| (at, new_at)));
        if let Some((at, new_at)) = cuts.find(|&(at, new_at)| Dim::product(&old[..at]) == Dim::product(&new[..new_at]))
        {
            let middle = range.start + at;
            return self.regroup(middle..range.end, &new[new_at..])?.regroup(range.start..middle, &new[..new_at]);
        }
        // An axis is split into several free ones by picking from it at their row-major positions.
        let (context, split) = (&self.context, &new[..=last]);
        let next = |places: Self, dim: &Dim| {
            places.unsqueeze(places.rank())?.mul(&context.size(dim)?)?.add(&context.count_to(dim)?)
        };
        let places = split[1..].iter().try_fold(context.count_to(&split[0])?, next)?;
        self.regroup(range.clone(), &replaced(new, 0..last + 1, &[Dim::product(split)]))?.gather(range.start, &places)
    }

    pub fn unsqueeze(&self, at: usize) -> Result<Self> {
        self.reshape(&replaced(&self.dims, at..at, &[Dim::ONE]))
    }

    pub fn squeeze(&self, at: usize) -> Result<Self> {
        self.reshape(&replaced(&self.dims, at..at + 1, &[]))
    }

    pub fn transpose(&self, order: &[usize]) -> Result<Self> {
        let is_whole = order.len() == self.rank() && (0..order.len()).all(|at| order.contains(&at));
        ensure!(is_whole, "{order:?} is no order of {} axes", self.rank());
        if order.is_sorted() {
            return Ok(self.clone());
        }
        let x = if order[0] == 0 { self.clone() } else { self.unbatched()? };
        let op = Shaping::Transpose { order: order[x.batched.into()..].iter().map(|&at| x.axis(at)).collect() };
        x.apply(op, order.iter().map(|&at| x.dims[at].clone()).collect())
    }

    /// With the axis at `from` taken out and put in at `to`.
    pub fn move_axis(&self, from: usize, to: usize) -> Result<Self> {
        ensure!(from.max(to) < self.rank(), "it has only {} axes", self.rank());
        let mut order: Vec<_> = (0..self.rank()).filter(|&at| at != from).collect();
        order.insert(to, from);
        self.transpose(&order)
    }

    /// Python's `start:end:step` along axis `at`.
    pub fn slice(&self, at: usize, start: i64, end: i64, step: i64) -> Result<Self> {
        let (x, dim) = (self.with_static(&[at])?, &self.dims[at]);
        let cut = |begin, end, stride, size| {
            x.apply(
                Slicing::Slice(vec![Cut { axis: x.axis(at), begin, end, stride }]),
                replaced(&x.dims, at..at + 1, &[size]),
            )
        };
        if step < 0 {
            return cut(0, 0, -1, dim.clone())?.slice(at, !start, !end, step.saturating_neg());
        }
        let narrow = |index: i64| index.clamp(-i64::from(i32::MAX), i32::MAX.into()) as i32;
        let (begin, end, is_whole) = match dim.size().map(|size| (bounds(start, end, size), size)) {
            Some((range, size)) => (narrow(range.start as i64), narrow(range.end as i64), range.len() == size),
            None => (
                if narrow(start) == -i32::MAX { 0 } else { narrow(start) },
                narrow(end),
                start == 0 && narrow(end) == i32::MAX,
            ),
        };
        ensure!(end != 0 && begin != end, "its result is empty");
        if is_whole && step == 1 {
            return Ok(self.clone());
        }
        let end = if end == i32::MAX { 0 } else { end };
        let is_last_part = begin < 0 && end <= 0 && step == 1;
        cut(begin, end, narrow(step), if is_last_part { i64::from(end - begin).max(0).into() } else { Dim::UNKNOWN })
    }

    /// Item `index` of axis `at`, without that axis.
    pub fn item(&self, at: usize, index: i64) -> Result<Self> {
        self.slice(at, index, if index == -1 { i64::MAX } else { index.saturating_add(1) }, 1)?.squeeze(at)
    }

    /// `count` equal parts of axis `at`.
    pub fn parts(&self, at: usize, count: usize) -> Result<Vec<Self>> {
        let size = self.dims[at].fixed()?.div_ceil(count.max(1)) as i64;
        (0..count as i64).map(|part| self.slice(at, part * size, (part + 1) * size, 1)).collect()
    }

    pub fn concat(parts: &[Self], at: usize) -> Result<Self> {
        let first = parts.first().ok_or_else(|| invalid!("there is nothing to join"))?;
        ensure!(parts.iter().all(|part| part.rank() == first.rank()), "its inputs differ in rank");
        if parts.len() == 1 {
            return Ok(first.clone());
        }
        let steps = at.checked_sub(2).and_then(|at| spliced_steps(parts, at));
        let batched = at > 0 && parts.iter().any(|part| part.batched);
        let parts =
            parts.iter().map(if batched { Self::as_batch } else { Self::unbatched }).collect::<Result<Vec<_>>>()?;
        let length =
            parts.iter().try_fold(Dim::from(0i64), |sum, part| sum.plus(&part.dims[at])).unwrap_or(Dim::UNKNOWN);
        let (variables, element) = in_one_type(&parts)?;
        let joined = Function::primitive(Slicing::Splice { axis: parts[0].axis(at) }, variables, "")?.output()?;
        Ok(Self { steps, ..parts[0].with(joined, replaced(&first.dims, at..at + 1, &[length]))?.typed(element) })
    }

    /// The items of axis `at` at `places`, none of which is negative.
    pub fn gather(&self, at: usize, places: &Self) -> Result<Self> {
        let table = self.with_static(&[at])?;
        let (table, places) = if at == 0 {
            (table, places.clone())
        } else if places.batched {
            (table.unbatched()?, places.unbatched()?)
        } else {
            (table, places.clone())
        };
        let first = usize::from(table.batched);
        let table = table.move_axis(at, first)?;
        // Positions could lose digits in a narrower type, so the table takes theirs.
        let data_type = table.variable.data_type().max(places.variable.data_type()).unwrap_or_default();
        let operands = [table.cast(data_type)?.variable, places.cast(data_type)?.variable];
        let picked = Function::primitive(Lookup::Gather, operands, "")?.output()?;
        let dims = replaced(&table.dims, first..first + 1, &places.dims);
        let picked = self.context.tensor(picked, dims, table.batched || places.batched, self.element)?;
        let (count, rank) = (places.rank(), picked.rank());
        let order: Vec<_> =
            (0..first).chain(first + count..at + count).chain(first..first + count).chain(at + count..rank).collect();
        Ok(picked.transpose(&order)?.cast(self.variable.data_type().unwrap_or_default())?.typed(self.element))
    }

    /// Broadcast against `dims`.
    pub fn expand(&self, dims: &[Dim]) -> Result<Self> {
        let dims = Dim::broadcast([&self.dims[..], dims]);
        let mut x = self.reshape(&[&vec![Dim::ONE; dims.len() - self.rank()][..], &self.dims].concat())?;
        for (at, dim) in dims.iter().enumerate() {
            if x.dims[at] == Dim::ONE && *dim != Dim::ONE {
                let line = replaced(&vec![Dim::ONE; dims.len() - at], 0..1, std::slice::from_ref(dim));
                x = x.add(&self.context.zeros(dim)?.reshape(&line)?)?;
            }
        }
        Ok(x)
    }
}
