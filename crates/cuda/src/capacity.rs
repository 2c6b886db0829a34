//! The sizes of the calls that one set of kernels and buffers can serve.
//!
//! Kernels read a call's true sizes from the device's memory. A capacity only sets how much memory and how many blocks
//! they get, and which tiles suit them, so one graph serves minibatches of differing lengths.

use std::sync::Arc;

use cinetik_core::Result;
use cinetik_ir::plan::Plan;
use cinetik_ir::{Call, Extent, MapId, Rows, Space};

use crate::touched::Sorting;

#[derive(Clone, Copy, Debug)]
pub struct Bound {
    /// The rows of the call that the kernels were chosen for.
    pub typical: usize,
    pub rows: usize,
    /// For a space of steps: the number of sequences, and the length of the longest.
    pub sequences: usize,
    pub steps: usize,
}

#[derive(Clone)]
pub struct Capacity {
    given: Vec<Bound>,
    touched: Vec<Bound>,
    /// The most bytes that row maps and inputs on the host take.
    pub payload: usize,
    /// The touched spaces that the device works out. Each has room for as many rows as its source has entries.
    pub sorting: Option<Arc<Sorting>>,
}

/// Rounds up to one of four sizes per doubling.
fn round(size: usize) -> usize {
    size.max(1).next_multiple_of((size.next_power_of_two() / 8).max(1))
}

impl Bound {
    fn of_rows(rows: usize) -> Self {
        Self { typical: rows, rows, sequences: 0, steps: 0 }
    }
}

impl Capacity {
    /// Binds `rows` to a call, and gives just what that needs.
    pub fn bind(plan: &Plan, sorting: Option<&Arc<Sorting>>, rows: &mut Rows, call: &Call) -> Result<Self> {
        let sorting = match sorting {
            Some(sorting) if sorting.bind(rows, call)? => Some(sorting.clone()),
            _ => plan.bind(rows, call).map(|()| None)?,
        };
        let given = call.extents.iter().enumerate().map(|(index, extent)| {
            let bound = Bound::of_rows(rows.count(Space::Given(index)));
            match extent {
                Extent::Items(_) => bound,
                Extent::Steps(all) => Bound { sequences: all.count(), steps: all.longest(), ..bound },
            }
        });
        let touched = (0..plan.signature.touched.len()).map(|index| Bound::of_rows(rows.count(Space::Touched(index))));
        let mut touched: Vec<Bound> = touched.collect();
        for sorted in sorting.iter().flat_map(|sorting| &sorting.spaces) {
            touched[sorted.space] = Bound::of_rows(rows.matrix(sorted.source).sources().len());
        }
        Ok(Self { given: given.collect(), touched, payload: 0, sorting })
    }

    /// With room for the next calls, whose sequences and sparse inputs will differ.
    pub fn with_room(mut self) -> Self {
        let grow = |size: usize| round(size + size / 6);
        for bound in &mut self.given {
            bound.rows = if bound.sequences > 0 { grow(bound.rows) } else { round(bound.rows) };
            (bound.sequences, bound.steps) = (round(bound.sequences), grow(bound.steps));
        }
        self.touched.iter_mut().for_each(|bound| bound.rows = grow(bound.rows));
        Self { payload: grow(self.payload), ..self }
    }

    pub fn bound(&self, space: Space) -> Bound {
        match space {
            Space::Single => Bound::of_rows(1),
            Space::Given(index) => self.given[index],
            Space::Touched(index) => self.touched[index],
        }
    }

    fn bounds(&self) -> impl Iterator<Item = &Bound> {
        self.given.iter().chain(&self.touched)
    }

    fn is_like(&self, other: &Self) -> bool {
        self.given.len() == other.given.len() && self.sorting.is_some() == other.sorting.is_some()
    }

    /// Whether the device makes this map.
    pub fn is_made_on_device(&self, map: MapId) -> bool {
        self.sorting.as_ref().is_some_and(|sorting| sorting.made.contains(&map))
    }

    pub fn holds(&self, call: &Self) -> bool {
        let within =
            |(own, it): (&Bound, &Bound)| it.rows <= own.rows && it.sequences <= own.sequences && it.steps <= own.steps;
        self.is_like(call) && call.payload <= self.payload && self.bounds().zip(call.bounds()).all(within)
    }

    /// Whether kernels chosen for this capacity also suit `call`, were there room for it.
    pub fn suits(&self, call: &Self) -> bool {
        let near = |a: usize, b: usize| a.max(b) <= 2 * a.min(b) + 16;
        self.is_like(call) && self.bounds().zip(call.bounds()).all(|(own, it)| near(own.typical, it.rows))
    }

    /// Makes room for what `other` has room for.
    pub fn include(&mut self, other: &Self) {
        self.payload = self.payload.max(other.payload);
        for (own, it) in self.given.iter_mut().chain(&mut self.touched).zip(other.bounds()) {
            let (rows, sequences, steps) =
                (own.rows.max(it.rows), own.sequences.max(it.sequences), own.steps.max(it.steps));
            *own = Bound { typical: it.typical, rows, sequences, steps };
        }
    }
}
