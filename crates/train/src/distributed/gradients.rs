//! Adds up the workers' gradients in buckets, each of which sets out as soon as the backward pass has made it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use cinetik_core::{Array, DataType, Result, failed};
use cinetik_distributed::{Communicator, Pending, Summand, Summed, TableRows};
use cinetik_ir::{Builder, HostContext, HostOp, Id, RowMap, Space, Type};
use parking_lot::Mutex;

use crate::Learner;
use crate::learner::Gradient;

/// Smaller gradients are copied together until they have this many numbers. Larger ones travel alone, with no copy.
const BUCKET: usize = 1 << 16;
/// Indices leave a program as its numbers, which hold this many exactly.
const MOST_ROWS: usize = 1 << 24;

/// One learner's sums.
pub(crate) struct Exchange {
    /// By their first parameter.
    under_way: Mutex<BTreeMap<usize, (Bucket, Pending<Summed>)>>,
    /// What quantisation has held back of each parameter's gradients.
    pub(super) residuals: Mutex<Vec<Option<Array>>>,
}

/// Gradients that are added up together.
#[derive(Clone)]
struct Bucket {
    /// Among the learner's.
    parameters: Range<usize>,
    /// The width of a sparse gradient's rows, or zero.
    width: usize,
}

/// The buckets of gradients with these `widths`. Neighbours in a learner are mostly neighbours in the backward pass.
fn buckets(learner: &Learner, widths: &[usize]) -> Result<Vec<Bucket>> {
    let (mut buckets, mut room) = (Vec::<Bucket>::new(), 0);
    for (index, (parameter, &width)) in learner.parameters().iter().zip(widths).enumerate() {
        let size = if width > 0 { BUCKET } else { parameter.shape().total_size()? };
        match buckets.last_mut().filter(|_| room > 0 && size < BUCKET) {
            Some(open) => open.parameters.end += 1,
            None => {
                buckets.push(Bucket { parameters: index..index + 1, width });
                room = BUCKET;
            }
        }
        room = room.saturating_sub(size);
    }
    Ok(buckets)
}

/// A learner's end of an exchange.
#[derive(Clone)]
pub(crate) struct Outlet {
    learner: Learner,
    /// Each parameter of a trainer has a channel.
    first_channel: usize,
}

impl Exchange {
    pub(super) fn new(parameters: usize) -> Self {
        Self { under_way: Mutex::default(), residuals: vec![None; parameters].into() }
    }
}

impl Outlet {
    /// For each of a trainer's learners its outlet, if it has an exchange.
    pub fn all(learners: &[Learner]) -> impl Iterator<Item = Option<Self>> {
        learners.iter().scan(0, |channels, learner| {
            let first_channel = std::mem::replace(channels, *channels + learner.parameters().len());
            Some(learner.exchange().map(|_| Self { learner: learner.clone(), first_channel }))
        })
    }

    fn parts(&self) -> (&Exchange, &Communicator) {
        self.learner.exchange().zip(self.learner.communicator()).expect("only such a learner has an outlet")
    }

    /// Has a program send off the learner's `gradients`.
    pub fn emit(&self, b: &Builder, gradients: &[Id]) -> Result<()> {
        let rows_of = |&gradient: &Id| {
            let values = b.row_sparse(gradient)?.values;
            let (Space::Touched(space), width) = (b.space(values), b.ty(values).width()) else { return None };
            let rows = b.ty(gradient).width().checked_div(width).filter(|&rows| rows <= MOST_ROWS)?;
            let picked = b.row_map(RowMap::Touched(space));
            Some([values, b.rows_as(picked, b.iota(rows), 1, Type::new(b.space(values), []))])
        };
        let sparse: Vec<_> = gradients.iter().map(rows_of).collect();
        let widths: Vec<_> = sparse.iter().map(|it| it.map_or(0, |[values, _]| b.ty(values).width())).collect();
        for bucket in buckets(&self.learner, &widths)? {
            let args = sparse[bucket.parameters.start].as_ref().map_or(&gradients[bucket.parameters.clone()], |it| it);
            b.keep(b.host(Arc::new(Dispatch(self.clone(), bucket)), args, &[Type::single([])])[0]);
        }
        Ok(())
    }

    /// Sends off gradients that are at hand.
    pub(super) fn send_all(&self, gradients: &[Array]) -> Result<()> {
        let send = |bucket: Bucket| self.send(&bucket, Summand::Dense(gradients[bucket.parameters.clone()].to_vec()));
        buckets(&self.learner, &vec![0; gradients.len()])?.into_iter().try_for_each(send)
    }

    /// Takes part without data. The others have gradients of these `widths`.
    pub(super) fn send_zeros(&self, widths: &[usize]) -> Result<()> {
        for bucket in buckets(&self.learner, widths)? {
            let zeros = match bucket.width {
                0 => Summand::Dense(bucket.parameters.clone().map(|it| self.zeros(it)).collect::<Result<_>>()?),
                width => Summand::Rows(TableRows {
                    indices: Vec::new(),
                    values: Array::filled([0, width], self.data_type(), 0.0)?,
                }),
            };
            self.send(&bucket, zeros)?;
        }
        Ok(())
    }

    fn data_type(&self) -> DataType {
        let is_double = self.learner.parameters().iter().any(|it| it.data_type() == Some(DataType::Float64));
        if is_double { DataType::Float64 } else { DataType::Float32 }
    }

    fn zeros(&self, parameter: usize) -> Result<Array> {
        Array::filled(self.learner.parameters()[parameter].shape(), self.data_type(), 0.0)
    }

    fn send(&self, bucket: &Bucket, own: Summand) -> Result<()> {
        let (exchange, communicator) = self.parts();
        let residual = |at: usize| match exchange.residuals.lock()[at].take() {
            Some(residual) if residual.data_type() == self.data_type() => Ok(residual),
            other => other.map_or_else(|| self.zeros(at), |residual| residual.cast(self.data_type())),
        };
        let quantized = bucket.parameters.clone().filter(|_| communicator.quantization().is_some());
        let (first, residuals) = (bucket.parameters.start, quantized.map(residual).collect::<Result<_>>()?);
        let pending = communicator.start_sum(self.first_channel + first, own, self.data_type(), residuals)?;
        exchange.under_way.lock().insert(first, (bucket.clone(), pending));
        Ok(())
    }

    /// For each gradient that has been sent off, the width of its rows if it is sparse, or zero.
    pub(super) fn widths(&self) -> Vec<usize> {
        let under_way = self.parts().0.under_way.lock();
        under_way.values().flat_map(|(bucket, _)| bucket.parameters.clone().map(|_| bucket.width)).collect()
    }

    /// Waits for the sums.
    pub(super) fn receive(&self) -> Result<Vec<Gradient>> {
        let (exchange, mut gradients) = (self.parts().0, Vec::new());
        let under_way = std::mem::take(&mut *exchange.under_way.lock());
        for (bucket, pending) in under_way.into_values() {
            let Summed { sum, residuals } = pending.wait()?;
            let places = &mut exchange.residuals.lock()[bucket.parameters];
            places.iter_mut().zip(residuals).for_each(|(place, residual)| *place = Some(residual));
            match sum {
                Summand::Dense(sums) => gradients.extend(sums.into_iter().map(Gradient::Dense)),
                Summand::Rows(rows) => gradients.push(Gradient::Rows(rows)),
            }
        }
        let is_whole = gradients.len() == self.learner.parameters().len();
        is_whole.then_some(gradients).ok_or_else(|| failed!("a step did not send off all of its gradients"))
    }
}

/// The op that sends off a bucket.
struct Dispatch(Outlet, Bucket);

impl HostOp for Dispatch {
    fn name(&self) -> &str {
        "all_reduce"
    }

    fn run(&self, args: &[Array], _: &HostContext) -> Result<Vec<Array>> {
        let Self(outlet, bucket) = self;
        let own = match (bucket.width, args) {
            (1.., [values, indices]) => {
                let indices = indices.values::<f64>()?.iter().map(|&index| index as u32).collect();
                Summand::Rows(TableRows { indices, values: values.clone() })
            }
            _ => Summand::Dense(args.to_vec()),
        };
        outlet.send(bucket, own).map(|()| vec![0.0f32.into()])
    }
}
