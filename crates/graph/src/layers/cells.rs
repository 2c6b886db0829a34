//! The step functions of recurrences. Each takes the previous states and then the input, and returns the new states.
//!
//! They are ordinary graphs. `b + x W` reads no state, so the compiler computes it for all steps at once.

use cinetik_core::{DataType, Result, Shape, ensure};

use super::parts::{as_function, block, parameter};
use super::table::layers;
use super::{Layer, Stabilizer};
use crate::ops::{sigmoid, slice, tanh, times};
use crate::table::Operand;
use crate::{Function, Initializer, Variable, combine};

layers! {
    /// The long short-term memory cell `(h, c, x) -> (h, c)`, whose output `h` has `size` elements.
    ///
    /// The columns of `W`, `H` and `b` are the input gate, the candidate, the forget gate and the output gate.
    pub struct Lstm(
        size: usize;
        /// The size of `c`. If it is given, a matrix `P` projects the output to `size`.
        cell_size: Option<usize>,
        /// Applied to the candidate and to `c`. `tanh` by default.
        activation: Function = tanh,
        /// Lets the gates see `c`, through the vectors `Ci`, `Cf` and `Co`.
        peepholes: bool,
        /// The first value of the weights.
        init: Initializer = Initializer::glorot_uniform(),
        /// The first value of `b`.
        init_bias: Initializer = 0.0,
        /// Puts a [`Stabilizer`] before every product with a state.
        self_stabilization: bool,
        /// The type of the parameters. By default that of the input.
        data_type: Option<DataType>,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        let cell = Cell { size, cell_size, init, self_stabilization, data_type };
        block("LSTM", ["dh", "dc", "x"], &name, |[h, c, x]| {
            let given = (cell.bias(4, init_bias)? + cell.product("W", x, Shape::INFERRED, 4))?;
            let sums = (given + cell.product("H", cell.stabilized("dh", h)?, size, 4))?;
            let gate = |index, peephole, state: &Variable| match cell.part(&sums, index)? {
                sum if peepholes => sigmoid(sum + (&cell.weights(peephole, cell.width().into())? * state)),
                sum => sigmoid(sum),
            };
            let seen = cell.stabilized("dc", c)?;
            let written = gate(0, "Ci", &seen)? * activation.apply(cell.part(&sums, 1));
            let c = ((gate(2, "Cf", &seen) * c)? + written)?;
            let h = gate(3, "Co", &cell.stabilized("c", &c)?)? * activation.apply(&c);
            combine((cell.projected(h), c), "")
        })
    }

    /// The gated recurrent unit `(h, x) -> h`, whose state has `size` elements.
    ///
    /// The columns of `W` and `b` are the update gate, the reset gate and the candidate. `H` feeds the two gates. `H1`
    /// feeds the candidate, after the reset gate has been applied.
    pub struct Gru(
        size: usize;
        /// If it is given, a matrix `P` projects the new state. It must equal `size`.
        cell_size: Option<usize>,
        /// Applied to the candidate. `tanh` by default.
        activation: Function = tanh,
        /// The first value of the weights.
        init: Initializer = Initializer::glorot_uniform(),
        /// The first value of `b`.
        init_bias: Initializer = 0.0,
        /// Puts a [`Stabilizer`] before every product with a state.
        self_stabilization: bool,
        /// The type of the parameters. By default that of the input.
        data_type: Option<DataType>,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        let cell = Cell { size, cell_size, init, self_stabilization, data_type };
        block("GRU", ["dh", "x"], &name, |[h, x]| {
            ensure!(cell.width() == size, "the cell has size {}, but the state that it gates has {size}", cell.width());
            let h = cell.stabilized("dh", h)?;
            let given = (cell.bias(3, init_bias)? + cell.product("W", x, Shape::INFERRED, 3))?;
            let carried = cell.product("H", &h, size, 2)?;
            let gate = |index| sigmoid(cell.part(&given, index)? + cell.part(&carried, index));
            let (update, reset) = (gate(0)?, gate(1)?);
            let candidate = activation.apply(cell.part(&given, 2)? + cell.product("H1", &h * reset, size, 1))?;
            cell.projected(((1.0 - &update) * candidate)? + update * h)
        })
    }

    /// The plain recurrent cell `(h, x) -> activation(x W + h H + b)`, whose state has `size` elements.
    pub struct RnnStep(
        size: usize;
        /// The size of the sum. If it is given, a matrix `P` projects the output to `size`.
        cell_size: Option<usize>,
        /// Applied to the sum. `sigmoid` by default.
        activation: Function = sigmoid,
        /// The first value of the weights.
        init: Initializer = Initializer::glorot_uniform(),
        /// The first value of `b`.
        init_bias: Initializer = 0.0,
        /// Puts a [`Stabilizer`] before every product with a state.
        self_stabilization: bool,
        /// The type of the parameters. By default that of the input.
        data_type: Option<DataType>,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        let cell = Cell { size, cell_size, init, self_stabilization, data_type };
        block("RNNStep", ["dh", "x"], &name, |[h, x]| {
            // The bias comes last so that the parameters are listed in CNTK's order.
            let sum = cell.product("W", x, Shape::INFERRED, 1)? + cell.product("H", cell.stabilized("dh", h)?, size, 1);
            cell.projected(activation.apply(sum + cell.bias(1, init_bias)?))
        })
    }
}

/// The options that all cells have.
struct Cell {
    size: usize,
    cell_size: Option<usize>,
    init: Initializer,
    self_stabilization: bool,
    data_type: Option<DataType>,
}

impl Cell {
    /// The size of one gate.
    fn width(&self) -> usize {
        self.cell_size.unwrap_or(self.size)
    }

    fn columns(&self, gates: usize) -> Result<usize> {
        ensure!(self.size > 0 && self.width() > 0, "a cell needs at least one element");
        Shape::from([gates, self.width()]).total_size()
    }

    fn weights(&self, name: &str, shape: Shape) -> Result<Variable> {
        parameter(name, shape, self.data_type, self.init.clone())
    }

    fn bias(&self, gates: usize, init: Initializer) -> Result<Variable> {
        parameter("b", self.columns(gates)?.into(), self.data_type, init)
    }

    /// `x` times a new matrix that feeds this many `gates`.
    fn product(&self, name: &str, x: impl Operand, rows: usize, gates: usize) -> Result<Function> {
        times(x, self.weights(name, [rows, self.columns(gates)?].into()))
    }

    /// The columns of the gate at `index`.
    fn part(&self, sums: &Function, index: isize) -> Result<Function> {
        let width = self.width() as isize;
        slice(sums, -1, index * width, (index + 1) * width)
    }

    fn stabilized(&self, role: &str, x: impl Operand) -> Result<Variable> {
        if !self.self_stabilization {
            return x.into_variable();
        }
        let stabilizer = Stabilizer::new().data_type(self.data_type.unwrap_or_default());
        stabilizer.name(format!("{role}_stabilizer")).of(x.into_variable()?)?.output()
    }

    fn projected(&self, h: impl Operand) -> Result<Function> {
        match self.cell_size {
            Some(width) => times(self.stabilized("P", h), self.weights("P", [width, self.size].into())),
            None => as_function(h),
        }
    }
}
