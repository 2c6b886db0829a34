//! Runs a fused kernel: one tile of elements at a time, each instruction a vector loop over the tile.
//!
//! The tile's values stay in the first-level cache, in *registers*. Views are read and written in place where they
//! are matrices, so that most loads and stores cost nothing.

mod actions;
mod scattered;

use std::ops::Range;

use cinetik_core::{Dims, Result};
use cinetik_ir::Scalar;
use cinetik_ir::plan::{Fused, Instruction, Kernel, Step, View};
use cinetik_kernels::{Matrix, Real, Upcoming};
use smallvec::SmallVec;

use self::actions::{Action, Place, allocate, with_multiply_adds};
use super::{Cost, Routine};
use crate::context::{Context, pieces};

/// The bytes that a tile's values should take together.
const TILE_BYTES: usize = 24 << 10;

pub struct FusedRoutine {
    places: Vec<Place>,
    /// Each with the place that it writes, or for a `Put` reads.
    actions: Vec<(Action, usize)>,
    /// The lines of one row, and their width.
    row: Dims<2>,
    tile: Dims<2>,
    /// Whether a line has to go through in one piece.
    whole_lines: bool,
}

impl FusedRoutine {
    pub fn new(fused: &Fused, kernel: &Kernel, element_bytes: usize) -> Self {
        let steps = with_multiply_adds(&fused.steps);
        let (places, actions) = allocate(&steps, kernel);
        let registers =
            places.iter().filter(|place| matches!(place, Place::Register { wide: true } | Place::Repeated(_))).count();
        let elements = (TILE_BYTES / element_bytes / (registers + 2)).clamp(512, 4096);
        let takes_line =
            |step: &Step| !step.wide && matches!(step.instruction, Instruction::Reduce(..) | Instruction::Store { .. });
        let (width, whole_lines) = (fused.width.max(1), fused.steps.iter().any(takes_line));
        let is_transposed = |view: &View| view.line().0 > 1 && view.line().1 > 4;
        let columns = match kernel.reads.iter().chain(&kernel.writes).any(is_transposed) {
            _ if whole_lines => width,
            // A transposed view needs enough lines to use the whole of each cache line.
            true if width * 8 > elements => elements / 16 / 32 * 32,
            false if width > 2 * elements => elements / 64 * 64,
            _ => width,
        };
        Self {
            places,
            actions,
            row: Dims([fused.lines, fused.width]),
            tile: Dims([(elements / columns).max(1), columns]),
            whole_lines,
        }
    }

    /// The room that a place takes in the workspace. The gap keeps registers off one another's cache sets.
    fn room(&self, place: &Place) -> usize {
        match place {
            Place::Matrix(..) => 0,
            Place::Register { wide } => self.tile.product(0..1 + usize::from(*wide)).next_multiple_of(16) + 16,
            Place::Repeated(_) => self.tile.size().next_multiple_of(16) + 16,
            Place::Const(_) => 16,
        }
    }

    /// Whether every value is an element's own, in a matrix of these dimensions, so that any block can go alone.
    pub fn is_elementwise_over(&self, dims: Dims<2>) -> bool {
        self.row == dims && !self.whole_lines
    }

    /// The memory that [`FusedRoutine::run_block`] goes through in an update, but for one buffer's.
    pub fn blocks<'a, T: Real>(
        &self,
        context: &Context<'a, T>,
        [lines, columns]: [Range<usize>; 2],
        except: usize,
    ) -> SmallVec<[Upcoming<'a, T>; 8]> {
        let mut seen: SmallVec<[usize; 8]> = [except][..].into();
        let views = self.places.iter().filter_map(|place| match place {
            Place::Matrix(view, stride) if view.line().0 > 1 && !seen.contains(&view.buffer) => {
                seen.push(view.buffer);
                Some(Upcoming { matrix: block(context, view, *stride, &lines, &columns), written: true })
            }
            _ => None,
        });
        views.collect()
    }

    /// Runs on some lines and columns. With `instead`, that block of a buffer is read from elsewhere.
    pub fn run_block<T: Real>(
        &self,
        context: &Context<T>,
        [lines, columns]: [Range<usize>; 2],
        instead: Option<(usize, Matrix<T>)>,
    ) {
        if lines.is_empty() || columns.is_empty() {
            return;
        }
        let (mut free, height) = (context.workspace, self.tile[0].min(lines.len()));
        let places = self.places.iter().map(|place| {
            let own = free;
            free = free.skip(self.room(place));
            let block = |view, stride| block(context, view, stride, &lines, &columns);
            match (place, instead) {
                (Place::Matrix(view, _), Some((buffer, block))) if view.buffer == buffer => block,
                (Place::Matrix(view, stride), _) => block(view, *stride),
                (Place::Register { wide }, _) => {
                    own.dense(height, if *wide { self.tile[1].min(columns.len()) } else { 1 })
                }
                (Place::Repeated(view), _) => {
                    let repeated = own.dense(height, columns.len());
                    context.kernels().copy(&repeated, &block(view, 0).rows(0..height));
                    repeated
                }
                (Place::Const(value), _) => {
                    own.set(0, T::from_f64(*value));
                    own.matrix(Dims([height, 1]), [0, 0])
                }
            }
        });
        let mut memory = SmallVec::<[Matrix<T>; 48]>::new();
        memory.extend(places);
        if height == lines.len() && columns.len() <= self.tile[1] {
            return self.run_tile(context, &memory, &lines, &columns);
        }
        let mut at = memory.clone();
        for down in pieces(&(0..lines.len()), self.tile[0]) {
            for across in pieces(&(0..columns.len()), self.tile[1]) {
                for ((at, whole), place) in at.iter_mut().zip(&memory).zip(&self.places) {
                    *at = match place {
                        Place::Matrix(..) if whole.dims()[1] == 1 => whole.rows(down.clone()),
                        Place::Matrix(..) => whole.rows(down.clone()).columns(across.clone()),
                        _ => whole.rows(0..down.len()).columns(0..across.len().min(whole.dims()[1])),
                    };
                }
                let within = |all: &Range<usize>, part: &Range<usize>| all.start + part.start..all.start + part.end;
                self.run_tile(context, &at, &within(&lines, &down), &within(&columns, &across));
            }
        }
    }

    fn run_tile<T: Real>(&self, context: &Context<T>, at: &[Matrix<T>], lines: &Range<usize>, columns: &Range<usize>) {
        let kernels = context.kernels();
        for (action, place) in &self.actions {
            let out = &at[*place];
            match action {
                Action::Apply(function, args) => {
                    kernels.apply(*function, out, args.map(|arg| at[arg].widened(out.dims()[1])).each_ref());
                }
                Action::Reduce(kind, x) => kernels.reduce_rows(*kind, out, &at[*x]),
                Action::Dot([x, y]) => kernels.dot_rows(out, &at[*x], &at[*y]),
                Action::Fetch(view) => view.runs(context, lines, columns, |own, run| kernels.copy(&out.rows(own), run)),
                Action::Put(view) => view.runs(context, lines, columns, |own, run| kernels.copy(run, &out.rows(own))),
            }
        }
    }
}

impl<T: Real> Routine<T> for FusedRoutine {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let all = Dims([context.rows.len() * self.row[0], self.row[1]]);
        self.run_block(context, context.part.block(all, Dims([1, self.tile[1]])), None);
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        let passes = |(action, _): &(Action, usize)| match action {
            Action::Apply(Scalar::Exp | Scalar::Log | Scalar::Sigmoid | Scalar::Tanh | Scalar::Sqrt, _) => 8.0,
            _ => 2.0,
        };
        let views = self.places.iter().filter(|place| matches!(place, Place::Matrix(..))).count();
        Cost::of_passes(self.actions.iter().map(passes).sum::<f64>() + views as f64, self.row.size(), lanes)
    }

    fn workspace(&self) -> usize {
        self.places.iter().map(|place| self.room(place)).sum()
    }
}

/// Some lines and columns of a view whose lines are `stride` apart.
fn block<'a, T: Real>(
    context: &Context<'a, T>,
    view: &View,
    stride: usize,
    lines: &Range<usize>,
    columns: &Range<usize>,
) -> Matrix<'a, T> {
    let (width, step) = view.line();
    let all = context.at(view).matrix(Dims([lines.end, width]), [stride, step]).rows(lines.clone());
    if width == 1 { all } else { all.columns(columns.clone()) }
}
