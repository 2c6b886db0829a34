//! Routines that make rows from a row map or a seed.

use std::ops::Range;

use cinetik_core::Result;
use cinetik_ir::plan::{Kernel, Plan};
use cinetik_ir::{MapId, RowMap};
use cinetik_kernels::{Real, Scatter, Span};

use super::{Cost, Routine};
use crate::context::Context;

/// This part's share of the result, read as rows of `width`: their numbers over the whole call, and their memory.
fn own_rows<'a, T: Real>(context: &Context<'a, T>, kernel: &Kernel, width: usize) -> (Range<usize>, Span<'a, T>) {
    let per_row = kernel.writes[0].width() / width;
    let (first, own) = (context.rows.start * per_row, context.part.share(context.rows.len() * per_row, 1));
    (first + own.start..first + own.end, context.at(&kernel.writes[0]).skip(own.start * width))
}

pub struct Take {
    kernel: Kernel,
    map: MapId,
    width: usize,
    /// A guess at the sources that a row has.
    sources: f64,
}

impl Take {
    pub fn new(plan: &Plan, kernel: Kernel, map: MapId, width: usize) -> Self {
        let sources = match plan.signature.maps[map.0] {
            RowMap::Sparse { .. } | RowMap::Product(..) | RowMap::Recut { .. } | RowMap::Transposed(_) => 8.0,
            _ => 1.0,
        };
        Self { kernel, map, width, sources }
    }
}

impl<T: Real> Routine<T> for Take {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (map, (rows, out)) = (context.frame.rows.matrix(self.map), own_rows(context, &self.kernel, self.width));
        let table = context.frame.memory(&self.kernel.reads[0]).dense(map.columns(), self.width);
        context.kernels().gather(&out.dense(rows.len(), self.width), &table, map, rows.start);
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        Cost::of_passes(3.0 * self.sources, self.kernel.writes[0].width().max(2 * lanes), lanes)
    }
}

/// Writes rows back to the table that a map took them from.
pub struct Put {
    pub kernel: Kernel,
    pub map: MapId,
}

impl<T: Real> Routine<T> for Put {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (map, width) = (context.frame.rows.matrix(self.map), self.kernel.reads[0].width());
        let (own, table) = (context.part.share(context.rows.len(), 1), context.frame.memory(&self.kernel.writes[0]));
        let rows = context.at(&self.kernel.reads[0]);
        for row in own {
            let place = map.sources()[context.rows.start + row] as usize;
            table.skip(place * width).copy_from_span(rows.skip(row * width).take(width));
        }
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        Cost::of_passes(3.0, self.kernel.reads[0].width().max(2 * lanes), lanes)
    }
}

/// Steps the rows of a table that a sparse input has used. Each thread has a share of the table.
pub struct Subtract {
    pub kernel: Kernel,
    pub map: MapId,
    pub width: usize,
}

impl<T: Real> Routine<T> for Subtract {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (frame, map) = (context.frame, context.frame.rows.matrix(self.map));
        context.kernels().scatter(&Scatter {
            table: frame.memory(&self.kernel.writes[0]).dense(map.columns(), self.width),
            map,
            rows: frame.memory(&self.kernel.reads[0]).dense(map.rows(), self.width),
            factor: -frame.memory(&self.kernel.reads[1]).get(0),
            share: (context.part.index, context.part.count),
        });
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        Cost::of_passes(24.0, self.kernel.reads[0].width().max(2 * lanes), lanes)
    }
}

pub struct Dense {
    pub kernel: Kernel,
    pub map: MapId,
}

impl<T: Real> Routine<T> for Dense {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let map = context.frame.rows.matrix(self.map);
        let (rows, out) = own_rows(context, &self.kernel, map.columns());
        let out = out.dense(rows.len(), map.columns());
        context.kernels().fill(&out, T::default());
        for (i, row) in rows.enumerate() {
            map.row(row).for_each(|(column, weight)| out.set(i, column, out.get(i, column) + T::from_f64(weight)));
        }
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        Cost::of_passes(2.0, self.kernel.writes[0].width(), lanes)
    }
}

pub struct Random {
    pub kernel: Kernel,
    pub seed: usize,
}

impl<T: Real> Routine<T> for Random {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (elements, out) = own_rows(context, &self.kernel, 1);
        context.kernels().random(out.take(elements.len()), context.frame.seeds[self.seed], elements.start as u64);
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        Cost::of_passes(10.0, self.kernel.writes[0].width(), lanes)
    }
}
