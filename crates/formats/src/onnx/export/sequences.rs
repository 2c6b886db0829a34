//! Ops on dynamic axes, outside loops.

use cinetik_core::{Result, ensure};
use cinetik_graph::primitives::{OpCode, Primitive};
use cinetik_graph::{Function, Operation, Variable};

use super::builder::{Name, Setting};
use super::{Exporter, Operand, unsupported};
use crate::onnx::tensor::INT64;

/// A run of steps, with bounds as in Python.
#[derive(Clone, Copy, Default)]
struct Steps {
    begin: Option<i64>,
    end: Option<i64>,
}

impl Exporter {
    /// The primitive that computes `variable`, and its operands.
    pub(super) fn source(&self, variable: &Variable) -> Option<(Primitive, Vec<Variable>)> {
        let owner = self.inlined.resolve(variable).owner()?;
        let Operation::Primitive(op) = owner.operation() else { return None };
        Some((op, self.inlined.operands(&owner)))
    }

    /// The one number that `variable` holds at every step.
    pub(super) fn number(&self, variable: &Variable) -> Option<f64> {
        let mut variable = self.inlined.resolve(variable);
        while let Some((op, operands)) = self.source(&variable) {
            match op.code() {
                OpCode::ReconcileDynamicAxis => variable = operands[0].clone(),
                _ => return None,
            }
        }
        variable.is_constant().then(|| variable.value().and_then(|value| value.item()).ok())?
    }

    /// The steps at which `flags` is 1, if it is made of delays of constants as `sequence.slice` makes it.
    fn steps(&self, flags: &Variable, depth: usize) -> Option<Steps> {
        let ((op, operands), depth) = (self.source(flags)?, depth.checked_sub(1)?);
        match (op.code(), op) {
            (_, Primitive::Delay(delay)) => {
                let bound = Some(delay.offset as i64);
                match (self.number(&operands[0])?, self.number(&operands[1])?, delay.offset > 0) {
                    (0.0, 1.0, true) | (1.0, 0.0, false) => Some(Steps { begin: None, end: bound }),
                    (1.0, 0.0, true) | (0.0, 1.0, false) => Some(Steps { begin: bound, end: None }),
                    _ => None,
                }
            }
            (OpCode::Minus, _) if self.number(&operands[0]) == Some(1.0) => {
                let Steps { begin, end } = self.steps(&operands[1], depth)?;
                begin.xor(end).map(|_| Steps { begin: end, end: begin })
            }
            (OpCode::ElementTimes, _) => {
                let (one, other) = (self.steps(&operands[0], depth)?, self.steps(&operands[1], depth)?);
                let clash = one.begin.and(other.begin).or(one.end.and(other.end));
                clash.is_none().then_some(Steps { begin: one.begin.or(other.begin), end: one.end.or(other.end) })
            }
            _ => None,
        }
    }

    /// The run of steps that `index` of a gather picks, if it is one.
    fn gathered_steps(&self, index: &Variable) -> Option<Steps> {
        let (_, packed) = self.source(index).filter(|(op, _)| op.code() == OpCode::PackedIndex)?;
        let (_, flags) = self.source(&packed[1]).filter(|(op, _)| op.code() == OpCode::Where)?;
        self.steps(&flags[0], 4)
    }

    /// `x` for each of the dynamic axes of `like`, broadcast to the shape of `out`.
    pub(super) fn spread(&mut self, x: &Operand, like: &str, axes: std::ops::Range<usize>, out: &Operand) -> Name {
        let (x, sizes) = (self.aligned(x, out.shape.rank()), self.b.sizes(like, axes));
        let sizes = self.b.sizes_then(sizes, &out.shape.iter().map(|&dim| (dim as i64).max(1)).collect::<Vec<_>>());
        self.b.op("Expand", &[&x, &sizes])
    }

    /// What a delay by `offset` gives where its operand has no step, for one step of `like`'s batch.
    pub(super) fn boundary(&mut self, state: &Operand, offset: isize, like: &str, out: &Operand) -> Result<Name> {
        let mut state = state.clone();
        if state.lead == 2 {
            ensure!(offset.abs() == 1, "a delay by several steps cannot start from a sequence");
            let step = self.b.int(if offset > 0 { -1 } else { 0 });
            (state.name, state.lead) = (self.b.op("Gather", &[&state.name, &step]), 1);
        }
        Ok(self.spread(&state, like, 1..2, out))
    }

    pub(super) fn delay(&mut self, offset: isize, inputs: &[Operand], out: &Operand) -> Result<Name> {
        ensure!(out.lead == 2, "its operand is not a sequence");
        let x = if inputs[0].shape == out.shape {
            inputs[0].name.clone()
        } else {
            self.spread(&inputs[0], &inputs[0].name, 0..2, out)
        };
        let (state, count) = (self.boundary(&inputs[1], offset, &x, out)?, offset.abs() as i64);
        let parts = [self.b.ints(&[count]), self.b.sizes(&x, 1..out.rank())];
        let sizes = self.b.concat(&parts, 0);
        let states = self.b.op("Expand", &[&state, &sizes]);
        let (parts, start, end) = if offset > 0 { ([states, x], 0, -count) } else { ([x, states], count, i64::MAX) };
        let joined = self.b.concat(&parts, 0);
        Ok(self.b.slice(&joined, 0, start, end))
    }

    fn swap_leading(&mut self, x: &str, rank: usize) -> Name {
        self.b.transpose(x, [1, 0].into_iter().chain(2..rank))
    }

    /// The index of each step, as often as `counts` says. Shorter results repeat their sequence's last index.
    fn repeated_steps(&mut self, counts: &Operand, out: &Operand) -> Name {
        let b = &mut self.b;
        let (counts, [zero, one]) = (b.listed("Reshape", &counts.name, &[&[0, 0]]), [0, 1].map(|int| b.int(int)));
        let sums = b.op("CumSum", &[&counts, &zero]);
        let ends = b.op("Ceil", &[&sums]);
        let ends = b.cast(&ends, INT64);
        let longest = if out.lead == 2 { b.reduce("ReduceMax", &ends, 0..2, false) } else { one.clone() };
        let places = b.op("Range", &[&zero, &longest, &one]);
        let (places, before_last) = (b.unsqueeze(&places, 1..3), b.slice(&ends, 0, 0, -1));
        let passed = b.op("LessOrEqual", &[&before_last, &places]);
        let passed = b.cast_to(&passed, out.data_type);
        let steps = b.reduce("ReduceSum", &passed, [1], false);
        let steps = b.unsqueeze(&steps, 2..2 + out.shape.rank());
        b.squeeze(&steps, 0..2 - out.lead)
    }

    pub(super) fn sequence_op(
        &mut self,
        code: OpCode,
        function: &Function,
        inputs: &[Operand],
        out: &Operand,
    ) -> Result<Vec<Name>> {
        let x = inputs.first().ok_or_else(unsupported)?;
        Ok(vec![match code {
            OpCode::ReconcileDynamicAxis if x.lead < out.lead => self.spread(x, &inputs[1].name, 0..out.lead, out),
            OpCode::ReconcileDynamicAxis | OpCode::ToBatchAxis | OpCode::UnpackBatchAxis => x.name.clone(),
            // The lengths after a convolution are all that of its result, so nothing will read this.
            OpCode::ConvolutionSequenceShape => x.name.clone(),
            OpCode::ToSequenceOp | OpCode::ToSequenceLikeOp => {
                let lengths = function.operands().get(1).cloned().filter(|_| code == OpCode::ToSequenceOp);
                let source = |lengths: &Variable, code| self.source(lengths).filter(|(op, _)| op.code() == code);
                let is_convolved = |lengths: Variable| {
                    source(&lengths, OpCode::StopGradient)
                        .and_then(|(_, inner)| source(&inner[0], OpCode::ConvolutionSequenceShape))
                        .is_some()
                };
                ensure!(lengths.is_none_or(is_convolved), "the sequences of a batch must have one length");
                self.swap_leading(&x.name, x.rank())
            }
            OpCode::UnpackSequenceOp => {
                let steps = self.swap_leading(&x.name, x.rank());
                return Ok(vec![steps.clone(), self.filled(&steps, 0..2, 1.0, out)?]);
            }
            OpCode::Where => self.repeated_steps(x, out),
            OpCode::PackedIndex => inputs[1].name.clone(),
            OpCode::GatherPacked => {
                let steps = match self.gathered_steps(&function.operands()[1]) {
                    Some(Steps { begin, end }) => self.b.slice(&x.name, 0, begin.unwrap_or(0), end.unwrap_or(i64::MAX)),
                    None => {
                        let places = self.b.listed(
                            "Reshape",
                            &inputs[1].name,
                            &[if out.lead == 2 { &[0, 0, 1] } else { &[1, -1, 1] }],
                        );
                        let places = self.b.cast(&places, INT64);
                        let (items, places) = (self.swap_leading(&x.name, x.rank()), self.swap_leading(&places, 3));
                        let picked = self.b.with("GatherND", &[&items, &places], [("batch_dims", Setting::Int(1))]);
                        self.swap_leading(&picked, x.rank())
                    }
                };
                self.b.squeeze(&steps, 0..2 - out.lead)
            }
            OpCode::OptimizedRNNStack => self.rnn_stack(function, x, out)?,
            _ => return Err(unsupported()),
        }])
    }
}
