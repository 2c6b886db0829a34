//! Criteria that align two sequences: connectionist temporal classification (CTC) and edit distance.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, ensure};
use cinetik_cpu::map_in_parallel;
use cinetik_ir::{self as ir, HostContext, Id, Reduction, Space};

use super::geometry::unify_shapes;
use super::host::on_host;
use super::reductions::first_maximum;
use super::trellis::Trellis;
use super::{Family, OpCode};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

/// Waking another thread takes as long as aligning about this many frames.
const FRAMES_FOR_THREADS: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub enum Alignment {
    /// Takes labels and scores with a vector for each frame. A label starts at each frame whose largest element is 2.
    Ctc {
        blank: usize,
        /// How many frames after the start of the next label one may still be given.
        delay: Option<usize>,
    },
    /// Compares the positions of each step's largest element.
    EditDistance(Editing),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Editing {
    /// The penalties choose the alignment, whose edits then count one each.
    pub substitution: f64,
    pub deletion: f64,
    pub insertion: f64,
    /// Whether a run of one token counts as one.
    pub squash: bool,
    pub ignored: Vec<usize>,
}

impl Family for Alignment {
    fn code(&self) -> OpCode {
        if let Self::Ctc { .. } = self { OpCode::ForwardBackward } else { OpCode::EditDistanceError }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::ForwardBackward => Self::Ctc {
                blank: attributes.required("BlankTokenId")?,
                delay: attributes.required::<i32>("DelayConstraint")?.try_into().ok(),
            },
            OpCode::EditDistanceError => Self::EditDistance(Editing {
                substitution: attributes.required("SubstitutionPenalty")?,
                deletion: attributes.required("DeletionPenalty")?,
                insertion: attributes.required("InsertionPenalty")?,
                squash: attributes.required("SquashInputs")?,
                ignored: attributes.required("TokensToIgnore")?,
            }),
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        match self {
            Self::Ctc { blank, delay } => Dictionary::new()
                .with("BlankTokenId", *blank)
                .with("DelayConstraint", delay.and_then(|delay| i32::try_from(delay).ok()).unwrap_or(-1)),
            Self::EditDistance(editing) => Dictionary::new()
                .with("SubstitutionPenalty", editing.substitution as f32)
                .with("DeletionPenalty", editing.deletion as f32)
                .with("InsertionPenalty", editing.insertion as f32)
                .with("SquashInputs", editing.squash)
                .with("TokensToIgnore", editing.ignored.clone()),
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        ensure!(inputs.iter().all(|shape| !shape.contains(&0)), "there are no classes");
        if let (&Self::Ctc { blank, .. }, [labels, scores]) = (self, inputs) {
            unify_shapes(labels, scores)?;
            let classes = scores.total_size().unwrap_or(usize::MAX);
            ensure!(blank < classes, "the blank, {blank}, is not one of the {classes} classes");
        }
        Ok(vec![Shape::scalar()])
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        ensure!(inputs.iter().all(|input| input.axes != DynamicAxes::None), "both operands need dynamic axes");
        Ok(DynamicAxes::None)
    }

    fn aligns_rows(&self) -> bool {
        matches!(self, Self::Ctc { .. })
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], _: &[ir::Type]) -> Result<Vec<Id>> {
        let [first, second] = [0, 1].map(|index| b.reshape(inputs[index], b.ty(inputs[index]).width()));
        Ok(vec![match self.clone() {
            Self::Ctc { blank, delay } => ctc(b, first, second, blank, delay),
            Self::EditDistance(editing) => {
                let (tokens, spaces) =
                    ([first, second].map(|x| first_maximum(b, x, &[0])), [first, second].map(|x| rows_of(b, x)));
                let run = move |args: &[Vec<f64>], context: &HostContext| {
                    let [given, wanted] = [0, 1].map(|i| editing.tokens(&args[i], &sequences(context, spaces[i])));
                    ensure!(given.len() == wanted.len(), "{} sequences meet {}", given.len(), wanted.len());
                    let edits: usize =
                        map_in_parallel(given.len(), |i| editing.count(&given[i], &wanted[i])).iter().sum();
                    let length: usize = wanted.iter().map(Vec::len).sum();
                    // Scaled by the steps, by which a trainer divides, so that it reports edits per token.
                    Ok([vec![edits as f64 * args[0].len() as f64 / length.max(1) as f64]])
                };
                on_host(b, "EditDistanceError", &tokens, [ir::Type::single([])], run)[0]
            }
        }])
    }
}

/// The space of `x`, and whether it is one of sequences.
fn rows_of(b: &Lowering, x: Id) -> (Space, bool) {
    (b.space(x), b.is_sequence(b.space(x)))
}

/// The rows of each sequence. The items of a batch count as sequences of one step.
fn sequences(context: &HostContext, (space, is_sequence): (Space, bool)) -> Vec<Vec<usize>> {
    if !is_sequence {
        return (0..context.rows.count(space)).map(|row| vec![row]).collect();
    }
    let layout = context.rows.layout(space);
    let rows = |sequence| (0..).map_while(|step| layout.row(sequence, step)).collect();
    (0..layout.sequences().count()).map(rows).collect()
}

impl Editing {
    fn tokens(&self, steps: &[f64], sequences: &[Vec<usize>]) -> Vec<Vec<usize>> {
        let tokens = |rows: &Vec<usize>| {
            let mut tokens: Vec<usize> = rows.iter().map(|&row| steps[row] as usize).collect();
            tokens.dedup_by(|token, last| self.squash && token == last);
            tokens.retain(|token| !self.ignored.contains(token));
            tokens
        };
        sequences.iter().map(tokens).collect()
    }

    /// The number of edits on the cheapest way from `given` to `wanted`.
    fn count(&self, given: &[usize], wanted: &[usize]) -> usize {
        let edit = |(cost, edits): (f64, usize), penalty: f64| (cost + penalty, edits + 1);
        let mut row: Vec<_> = (0..=wanted.len()).map(|length| (length as f64 * self.insertion, length)).collect();
        for token in given {
            let mut diagonal = row[0];
            row[0] = edit(diagonal, self.deletion);
            for (j, other) in wanted.iter().enumerate() {
                let (inserted, deleted) = (edit(row[j], self.insertion), edit(row[j + 1], self.deletion));
                let cheaper = |best: (f64, usize), next: (f64, usize)| if next.0 < best.0 { next } else { best };
                let edited = cheaper(cheaper(edit(diagonal, self.substitution), inserted), deleted);
                diagonal = std::mem::replace(&mut row[j + 1], if token == other { diagonal } else { edited });
            }
        }
        row[wanted.len()].1
    }
}

fn ctc(b: &Lowering, labels: Id, scores: Id, blank: usize, delay: Option<usize>) -> Id {
    let (ty, log_shares) = (b.ty(scores), b.sub(scores, b.log_sum_exp(scores, &[0])));
    let starts = b.equal(b.reduce(Reduction::Max, labels, &[0]), 2.0);
    let (args, space, classes) = ([log_shares, first_maximum(b, labels, &[0]), starts], rows_of(b, scores), ty.width());
    let alignments = move |args: &[Vec<f64>], context: &HostContext, occupancy: bool| {
        let align = |rows: &Vec<usize>| {
            let started = rows.iter().enumerate().filter(|(_, row)| args[2][**row] != 0.0);
            let labels: Vec<_> = started.map(|(frame, &row)| (frame, args[1][row] as usize)).collect();
            let frames: Vec<_> = rows.iter().map(|row| &args[0][row * classes..][..classes]).collect();
            Trellis::new(&labels, blank, delay).align(&frames, occupancy)
        };
        let sequences = sequences(context, space);
        let (losses, shares): (Vec<f64>, Vec<_>) = match args[1].len() {
            ..FRAMES_FOR_THREADS => sequences.iter().map(align).unzip(),
            _ => map_in_parallel(sequences.len(), |i| align(&sequences[i])).into_iter().unzip(),
        };
        (losses.iter().sum::<f64>(), sequences, shares)
    };
    if !b.is_training() {
        let run = move |args: &[Vec<f64>], context: &HostContext| Ok([vec![alignments(args, context, false).0]]);
        return on_host(b, "ForwardBackward", &args, [ir::Type::single([])], run)[0];
    }
    let [loss, occupancy] = on_host(b, "ForwardBackward", &args, [ir::Type::single([]), ty], move |args, context| {
        let ((loss, sequences, shares), mut occupancy) = (alignments(args, context, true), vec![0.0; args[0].len()]);
        for (row, shares) in sequences.iter().flatten().zip(shares.iter().flat_map(|all| all.chunks(classes))) {
            occupancy[row * classes..][..classes].copy_from_slice(shares);
        }
        Ok([vec![loss], occupancy])
    });
    b.with_gradient_of(loss, b.neg(b.sum_all(b.mul(occupancy, log_shares))))
}
