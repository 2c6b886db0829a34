//! Runs a fused kernel: one tile of elements at a time, each instruction a vector loop over the tile.
//!
//! The tile's values stay in the first-level cache, in *registers*. Views are read and written in place where they
//! are matrices, so that most loads and stores cost nothing.

use std::ops::Range;

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::{Fused, Instruction, Kernel, Step, View};
use cinetik_ir::{Reduction, Scalar, Space};
use cinetik_kernels::{Matrix, Real, Upcoming};
use smallvec::SmallVec;

use super::{Cost, Routine};
use crate::context::Context;

/// The bytes that a tile's values should take together.
const TILE_BYTES: usize = 24 << 10;

/// Up to this many elements, starting on a line costs about as much as working through it.
const SHORT_LINE: usize = 64;

/// Where an action finds or leaves a value.
enum Place {
    /// A view, and the distance between its lines.
    Matrix(View, usize),
    Register {
        wide: bool,
    },
    Const(f64),
    /// A short line that is the same for all, laid out once for a whole tile, so that loops need not stop at each line.
    Repeated(View),
}

enum Action {
    Apply(Scalar, [usize; 3]),
    Reduce(Reduction, usize),
    /// The sum of each line of a product.
    Dot([usize; 2]),
    /// From a view that is no matrix, or a transposed one.
    Fetch(Scattered),
    Put(Scattered),
}

/// A view whose lines come in runs.
struct Scattered {
    view: View,
    outer: Vec<(usize, usize)>,
}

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
        let columns = if whole_lines || width <= 2 * elements { width } else { elements / 64 * 64 };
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
        let memory = self.places.iter().map(|place| {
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
        let memory: SmallVec<[Matrix<T>; 48]> = memory.collect();
        if height == lines.len() && columns.len() <= self.tile[1] {
            return self.run_tile(context, &memory, &lines, &columns);
        }
        let mut at = memory.clone();
        let pieces = |len: usize, size: usize| (0..len).step_by(size).map(move |start| start..len.min(start + size));
        for down in pieces(lines.len(), self.tile[0]) {
            for across in pieces(columns.len(), self.tile[1]) {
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

impl Scattered {
    fn new(view: &View) -> Self {
        Self { outer: view.merged(0..view.shape.rank().saturating_sub(1)), view: view.clone() }
    }

    /// Calls `each` for the runs within `lines`, with where they lie among those lines.
    fn runs<T: Real>(
        &self,
        context: &Context<T>,
        lines: &Range<usize>,
        columns: &Range<usize>,
        each: impl Fn(Range<usize>, &Matrix<T>),
    ) {
        let (start, (width, step)) = (context.at(&self.view), self.view.line());
        let (length, stride) = self.outer.last().copied().unwrap_or((usize::MAX, self.view.row_stride));
        let mut line = lines.start;
        while line < lines.end {
            let (mut rest, mut offset) = (line, 0);
            for (length, stride) in self.outer.iter().rev() {
                (rest, offset) = (rest / length, offset + rest % length * stride);
            }
            let count = (length - line % length).min(lines.end - line);
            let run = start.skip(offset + rest * self.view.row_stride).matrix(Dims([count, width]), [stride, step]);
            let first = line - lines.start;
            each(first..first + count, &if width == 1 { run } else { run.columns(columns.clone()) });
            line += count;
        }
    }
}

/// Merges each product that only a sum uses into that sum. The product's step stays, unused. The sum of a line of
/// products is written as a product that is not wide, of operands that are.
fn with_multiply_adds(steps: &[Step]) -> Vec<Step> {
    let mut uses = vec![0; steps.len()];
    steps.iter().flat_map(|step| step.instruction.operands()).for_each(|&operand| uses[operand] += 1);
    let merge = |step: &Step| {
        if let Instruction::Reduce(Reduction::Sum, product) = step.instruction
            && let instruction @ Instruction::Apply(Scalar::Mul, [a, b, _]) = steps[product].instruction
        {
            return (uses[product] == 1 && steps[a].wide && steps[b].wide).then_some(Step { instruction, wide: false });
        }
        let Instruction::Apply(Scalar::Add, terms) = step.instruction else { return None };
        (0..2).find_map(|i| match steps[terms[i]] {
            Step { instruction: Instruction::Apply(Scalar::Mul, [a, b, _]), wide }
                if wide == step.wide && uses[terms[i]] == 1 =>
            {
                Some(Step { instruction: Instruction::Apply(Scalar::MulAdd, [a, b, terms[1 - i]]), wide })
            }
            _ => None,
        })
    };
    steps.iter().map(|step| merge(step).unwrap_or(*step)).collect()
}

/// The distance between a view's lines, if vector loops can work in it.
fn in_place(view: &View, space: Space) -> Option<usize> {
    view.matrix(space).filter(|_| view.line().0 == 1 || view.line().1 <= 1)
}

/// Gives each step's value a place, and lists the actions that compute them.
fn allocate(steps: &[Step], kernel: &Kernel) -> (Vec<Place>, Vec<(Action, usize)>) {
    let (mut last_use, mut stored) = (vec![None; steps.len()], vec![None; steps.len()]);
    for (index, step) in steps.iter().enumerate().rev() {
        if let Instruction::Store { write, value } = step.instruction {
            (last_use[index], stored[value]) = (Some(index), Some(write));
        }
        if last_use[index].is_some() {
            step.instruction.operands().iter().for_each(|&operand| _ = last_use[operand].get_or_insert(index));
        }
    }
    let is_read_after = |view: &View, index: usize| {
        let loads = |step: &Step| matches!(step.instruction, Instruction::Load(read) if kernel.reads[read].buffer == view.buffer);
        steps.iter().zip(&last_use).any(|(step, last)| loads(step) && *last > Some(index))
    };

    let (mut places, mut actions, mut free) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
    let (mut place_of, mut written) = (vec![0; steps.len()], vec![false; kernel.writes.len()]);
    for (index, step) in steps.iter().enumerate().filter(|(index, _)| last_use[*index].is_some()) {
        for &operand in step.instruction.operands() {
            if let (Place::Register { wide }, true) = (&places[place_of[operand]], last_use[operand] == Some(index))
                && !free[usize::from(*wide)].contains(&place_of[operand])
            {
                free[usize::from(*wide)].push(place_of[operand]);
            }
        }
        let matrix = |view: &View| in_place(view, kernel.space).map(|stride| Place::Matrix(view.clone(), stride));
        let (place, action) = match step.instruction {
            Instruction::Const(bits) => (Some(Place::Const(f64::from_bits(bits))), None),
            Instruction::Load(read) => match matrix(&kernel.reads[read]) {
                None => (None, Some(Action::Fetch(Scattered::new(&kernel.reads[read])))),
                Some(Place::Matrix(view, 0)) if (2..=SHORT_LINE).contains(&view.line().0) => {
                    (Some(Place::Repeated(view)), None)
                }
                place => (place, None),
            },
            Instruction::Store { write, value } => {
                if !written[write] {
                    actions.push((Action::Put(Scattered::new(&kernel.writes[write])), place_of[value]));
                }
                continue;
            }
            Instruction::Apply(_, [x, y, _]) if steps[x].wide && !step.wide => {
                (None, Some(Action::Dot([place_of[x], place_of[y]])))
            }
            Instruction::Apply(function, args) => (None, Some(Action::Apply(function, args.map(|arg| place_of[arg])))),
            Instruction::Reduce(kind, x) => (None, Some(Action::Reduce(kind, place_of[x]))),
        };
        // A value that will be stored is computed right there, unless what is there now is still needed.
        let place = place.or_else(|| {
            let write = stored[index].filter(|&write| !is_read_after(&kernel.writes[write], index))?;
            matrix(&kernel.writes[write]).inspect(|_| written[write] = true)
        });
        let reused = if place.is_none() { free[usize::from(step.wide)].pop() } else { None };
        place_of[index] = reused.unwrap_or_else(|| {
            places.push(place.unwrap_or(Place::Register { wide: step.wide }));
            places.len() - 1
        });
        actions.extend(action.map(|action| (action, place_of[index])));
    }
    (places, actions)
}
