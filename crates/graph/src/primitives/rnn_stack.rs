//! Layers of recurrent cells whose weights lie in one parameter, in the order that cuDNN wants them.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, ensure, invalid};
use cinetik_ir::{self as ir, Id};

use super::{Family, OpCode};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

/// The weights hold, for each layer and direction in turn, the input's matrix and the state's, each with one row for
/// each unit of each gate. The two biases of each follow in the same order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RnnStack {
    pub cell: RnnCell,
    pub hidden_size: usize,
    pub layers: usize,
    pub bidirectional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RnnCell {
    /// Its gates are input, forget, candidate and output.
    Lstm,
    /// Its gates are reset, update and candidate. The reset gate acts after the state's matrix and bias.
    Gru,
    Tanh,
    Relu,
}

impl RnnCell {
    /// Each with its name and its number of gates.
    const ALL: [(Self, &str, usize); 4] =
        [(Self::Lstm, "lstm", 4), (Self::Gru, "gru", 3), (Self::Tanh, "rnnTanh", 1), (Self::Relu, "rnnReLU", 1)];

    pub fn from_name(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|entry| entry.1 == name).map(|entry| entry.0);
        found.ok_or_else(|| invalid!("the recurrent op is one of lstm, gru, rnnTanh and rnnReLU, not '{name}'"))
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn gates(self) -> usize {
        Self::ALL[self as usize].2
    }
}

impl RnnStack {
    /// The program grows with the layers, so a damaged file must not be able to ask for billions.
    const MOST_LAYERS: usize = 1024;

    fn directions(&self) -> usize {
        1 + usize::from(self.bidirectional)
    }

    /// The number of weights, over the hidden size, for `features` inputs.
    fn weight_rows(&self, features: usize) -> Option<usize> {
        let (hidden, directions) = (self.hidden_size, self.directions());
        let inputs = hidden.checked_mul(directions * (self.layers - 1))?.checked_add(features)?;
        let states_and_biases = hidden.checked_add(2)?.checked_mul(self.layers)?;
        inputs.checked_add(states_and_biases)?.checked_mul(self.cell.gates() * directions)
    }

    /// One direction of one layer, from the projected input and the state's matrix and bias.
    fn recur(&self, b: &Lowering, projected: Id, [matrix, bias]: [Id; 2], offset: isize) -> Id {
        let (size, zero) = (self.hidden_size, b.constant(0.0));
        let ty = ir::Type::new(b.space(projected), size);
        let gate = |all, index: usize| b.slice(all, 0, index * size..(index + 1) * size);
        let state = b.declare(ty.clone());
        let previous = b.shift(state, offset, zero);
        let recurrent = b.matmul(previous, matrix);
        let sum = || b.add(recurrent, b.add(projected, bias));
        let next = match self.cell {
            RnnCell::Tanh => b.tanh(sum()),
            RnnCell::Relu => b.max(sum(), 0.0),
            RnnCell::Lstm => {
                let (sum, memory) = (sum(), b.declare(ty));
                let kept = b.mul(b.sigmoid(gate(sum, 1)), b.shift(memory, offset, zero));
                let cell = b.add(kept, b.mul(b.sigmoid(gate(sum, 0)), b.tanh(gate(sum, 2))));
                b.define(memory, cell);
                b.mul(b.sigmoid(gate(sum, 3)), b.tanh(cell))
            }
            RnnCell::Gru => {
                let recurrent = b.add(recurrent, bias);
                let [reset, update] = [0, 1].map(|at| b.sigmoid(b.add(gate(projected, at), gate(recurrent, at))));
                let candidate = b.tanh(b.add(gate(projected, 2), b.mul(reset, gate(recurrent, 2))));
                b.add(candidate, b.mul(update, b.sub(previous, candidate)))
            }
        };
        b.define(state, next);
        next
    }
}

impl Family for RnnStack {
    fn code(&self) -> OpCode {
        OpCode::OptimizedRNNStack
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        let read = || {
            Ok(Self {
                cell: RnnCell::from_name(attributes.required("recurrentOp")?)?,
                hidden_size: attributes.required("hiddenSize")?,
                layers: attributes.required("numLayers")?,
                bidirectional: attributes.required("bidirectional")?,
            })
        };
        (code == OpCode::OptimizedRNNStack).then(read).transpose()
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        let sizes = Dictionary::new().with("hiddenSize", self.hidden_size).with("numLayers", self.layers);
        sizes.with("recurrentOp", self.cell.name()).with("bidirectional", self.bidirectional)
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let (hidden, most) = (self.hidden_size, Self::MOST_LAYERS);
        ensure!((1..=u32::MAX as usize).contains(&hidden), "the hidden size cannot be {hidden}");
        ensure!((1..=most).contains(&self.layers), "there can be 1 to {most} layers, not {}", self.layers);
        if inputs[0].is_concrete() {
            let rows = self.weight_rows(inputs[0].total_size()?).filter(|&rows| Shape::is_size(rows));
            let due = Shape::from([rows.ok_or_else(|| invalid!("it would take too many weights"))?, hidden]);
            if inputs[1].has_inferred_dimension() {
                inputs[1] = due;
            } else if inputs[1].is_concrete() {
                ensure!(inputs[1].total_size()? == due.total_size()?, "the weights must be as many as in shape {due}");
            }
        }
        Ok(vec![(hidden * self.directions()).into()])
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        let (operand, weights) = (&inputs[0].axes, &inputs[1].axes);
        ensure!(operand.is_sequence() || *operand == DynamicAxes::Unknown, "the operand must have a sequence axis");
        ensure!(matches!(weights, DynamicAxes::None | DynamicAxes::Unknown), "the weights cannot have dynamic axes");
        Ok(operand.clone())
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], _: &[ir::Type]) -> Result<Vec<Id>> {
        let (total, units) = (b.ty(inputs[1]).width(), self.cell.gates() * self.hidden_size);
        let weights = b.reshape(inputs[1], total);
        let take = |next: &mut usize, count: usize| {
            *next += count;
            b.slice(weights, 0, *next - count..*next)
        };
        let (mut matrices, mut biases) = (0, total - 2 * units * self.directions() * self.layers);
        let mut x = b.reshape(inputs[0], b.ty(inputs[0]).width());
        for _ in 0..self.layers {
            let direction = |&offset: &isize| {
                let widths = [b.ty(x).width(), self.hidden_size];
                let [input, state] = widths.map(|width| b.reshape(take(&mut matrices, units * width), [units, width]));
                let projected = b.add(b.matmul(x, b.transpose(input)), take(&mut biases, units));
                self.recur(b, projected, [b.transpose(state), take(&mut biases, units)], offset)
            };
            x = b.concat(&[1, -1][..self.directions()].iter().map(direction).collect::<Vec<_>>(), 0);
        }
        Ok(vec![x])
    }
}
