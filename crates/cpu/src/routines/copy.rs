//! Fused kernels that only move elements: permutations, slices, broadcasts and the pieces of a concatenation.
//!
//! They need no tile of registers, so each copy picks the two axes along which it runs fastest.

use cinetik_core::{Dims, Result};
use cinetik_ir::Scalar;
use cinetik_ir::plan::{Fused, Instruction, Kernel, View};
use cinetik_kernels::{Real, Span};

use super::{Cost, Routine};
use crate::context::Context;

pub struct Copies(Vec<Move>);

struct Move {
    from: Source,
    to: View,
    /// Outermost first, and at least two. The last two make a matrix.
    axes: Vec<Axis>,
}

enum Source {
    View(View),
    Const(f64),
}

#[derive(Clone, Copy)]
struct Axis {
    length: usize,
    /// Whether it takes in the rows, and so is that many times as long.
    has_rows: bool,
    to: usize,
    from: usize,
}

impl Copies {
    pub fn new(fused: &Fused, kernel: &Kernel) -> Option<Self> {
        let stores = fused.steps.iter().filter_map(|step| match step.instruction {
            Instruction::Store { write, value } => Some((&kernel.writes[write], value)),
            _ => None,
        });
        let moves = stores.map(|(to, mut value)| {
            while let Instruction::Apply(Scalar::Copy, [source, ..]) = fused.steps[value].instruction {
                value = source;
            }
            match fused.steps[value].instruction {
                Instruction::Load(read) => Move::new(Source::View(kernel.reads[read].clone()), to),
                Instruction::Const(bits) => Move::new(Source::Const(f64::from_bits(bits)), to),
                _ => None,
            }
        });
        let in_place = kernel.writes.iter().any(|to| kernel.reads.iter().any(|from| from.buffer == to.buffer));
        moves.collect::<Option<_>>().filter(|_| !in_place).map(Self)
    }
}

impl Move {
    /// `None` if the two views number their lines in different ways.
    fn new(from: Source, to: &View) -> Option<Self> {
        let mut all = vec![Axis { length: 1, has_rows: true, to: to.row_stride, from: 0 }];
        all.extend(to.shape.iter().zip(&to.strides[..]).map(|(&length, &to)| Axis {
            length,
            has_rows: false,
            to,
            from: 0,
        }));
        if let Source::View(from) = &from {
            let outer = ..to.shape.rank().saturating_sub(1);
            if from.shape.rank() != to.shape.rank() || from.shape[outer] != to.shape[outer] {
                return None;
            }
            let strides =
                from.shape.iter().zip(&from.strides[..]).map(|(&length, &it)| if length == 1 { 0 } else { it });
            all.iter_mut().zip([from.row_stride].into_iter().chain(strides)).for_each(|(axis, it)| axis.from = it);
        }
        let mut axes: Vec<Axis> = Vec::new();
        for axis in all.into_iter().filter(|axis| if axis.has_rows { to.row_stride > 0 } else { axis.length != 1 }) {
            match axes.last_mut() {
                Some(outer) if [outer.to, outer.from] == [axis.to, axis.from].map(|stride| stride * axis.length) => {
                    *outer = Axis { length: outer.length * axis.length, has_rows: outer.has_rows, ..axis };
                }
                _ => axes.push(axis),
            }
        }
        while axes.len() < 2 {
            axes.insert(0, Axis { length: 1, has_rows: false, to: 0, from: 0 });
        }
        // A transposition runs along the axis that is contiguous in the source, and that which is in the result.
        let last = axes.len() - 1;
        if let Some(contiguous) = axes.iter().position(|axis| axis.from == 1).filter(|_| axes[last].from > 1) {
            axes[contiguous..last].rotate_left(1);
        }
        Some(Self { from, to: to.clone(), axes })
    }

    fn run<T: Real>(&self, context: &Context<T>) {
        let length = |axis: &Axis| axis.length * if axis.has_rows { context.rows.len() } else { 1 };
        let [outer @ .., down, across] = &self.axes[..] else { unreachable!("a move has two axes") };
        let mut constant = [T::default()];
        let (to, from) = match &self.from {
            Source::View(view) => (context.at(&self.to), context.at(view)),
            Source::Const(value) => {
                constant[0] = T::from_f64(*value);
                (context.at(&self.to), Span::from(&mut constant[..]))
            }
        };
        // Threads take whole matrices where there are enough, and else parts of the longer side.
        let (count, dims) = (outer.iter().map(length).product(), Dims([length(down), length(across)]));
        let cut = usize::from(dims[1] > dims[0]);
        let [matrices, own] = context.part.block(Dims([count, dims[cut]]), Dims([1, 16]));
        for mut rest in matrices {
            let (mut to, mut from) = (to, from);
            for axis in outer.iter().rev() {
                let index = rest % length(axis);
                (to, from, rest) = (to.skip(index * axis.to), from.skip(index * axis.from), rest / length(axis));
            }
            let both = [to.matrix(dims, [down.to, across.to]), from.matrix(dims, [down.from, across.from])];
            let [to, from] = both.map(|all| if cut == 0 { all.rows(own.clone()) } else { all.columns(own.clone()) });
            context.kernels().copy(&to, &from);
        }
    }
}

impl<T: Real> Routine<T> for Copies {
    fn run(&self, context: &Context<T>) -> Result<()> {
        self.0.iter().for_each(|one| one.run(context));
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        let passes =
            |one: &Move| if one.axes.last().is_some_and(|axis| axis.from.max(axis.to) > 1) { 8.0 } else { 4.0 };
        self.0.iter().map(|one| Cost::of_passes(passes(one), one.to.width(), lanes)).sum()
    }
}
