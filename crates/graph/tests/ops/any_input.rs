//! Every op of the table, called with arguments that are drawn blindly, gives a result or an error.
//!
//! `CINETIK_ROUNDS=5000 cargo test -p cinetik-graph --test ops any_input` looks further.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cinetik_core::{Array, Axis, Csr, DataType, Result, Sequences, Shape, Value};
use cinetik_graph::table::{self, Argument, Kind, Op};
use cinetik_graph::{Constant, DynamicAxes, Function, Initializer, Parameter, Type, Variable, ops};

use crate::dice::Dice;

/// Sizes are small, or too large for any memory: those between would only be slow.
const VAST: usize = 1 << 44;
const INTEGERS: [i64; 16] = [0, 1, 1, 1, 2, 2, 3, 4, -1, -1, -2, -3, -9, VAST as i64, i64::MAX, i64::MIN];
const NUMBERS: [f64; 10] = [0.0, 0.5, 1.0, 1.0, 2.0, -1.0, 1e-300, 1e15, f64::INFINITY, f64::NAN];

struct Caller {
    dice: Dice,
    /// Most operands have this type, or few calls would get past the first check.
    usual: Type,
    feed: Vec<(Variable, Value)>,
}

impl Caller {
    fn new(seed: u64) -> Self {
        let mut caller = Self { dice: Dice::new(seed), usual: Type::batch(1), feed: Vec::new() };
        caller.usual = caller.any_type();
        caller
    }

    fn any_type(&mut self) -> Type {
        let (dice, free, inferred) = (&mut self.dice, Shape::FREE, Shape::INFERRED);
        let dims = [1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 0, free, inferred];
        let shape: Shape = (0..dice.pick(&[0, 1, 1, 2, 2, 3, 3, 4, 5])).map(|_| dice.pick(&dims)).collect();
        let (batch, steps) = (DynamicAxes::Batch, DynamicAxes::default_sequence());
        let axes = [DynamicAxes::None, batch.clone(), batch, steps.clone(), steps, DynamicAxes::Sequence("t".into())];
        let data_type =
            dice.pick(&[[DataType::Float32; 12].as_slice(), &[DataType::Float64, DataType::Float16]].concat());
        let (is_sparse, needs_gradient) = (dice.below(8) == 0, dice.below(4) > 0);
        Type { shape, data_type: Some(data_type), axes: dice.pick(&axes), is_sparse, needs_gradient }
    }

    fn array(&mut self, outer: &[usize], ty: &Type) -> Result<Array> {
        let shape: Shape =
            outer.iter().chain(&ty.shape[..]).map(|&dim| if Shape::is_size(dim) { dim } else { 2 }).collect();
        let numbers = if self.dice.below(6) == 0 { &NUMBERS[..] } else { &[0.0, 1.0, 1.0] };
        let values: Vec<f64> = (0..shape.total_size()?).map(|_| self.dice.pick(numbers)).collect();
        let array = match ty.shape.last().filter(|_| ty.is_sparse && !values.is_empty()) {
            Some(_) => Array::sparse(&shape, Csr::from_dense(shape[shape.rank() - 1], &values)?)?,
            None => Array::new(shape, values)?,
        };
        array.cast(ty.data_type.unwrap_or_default())
    }

    fn operand(&mut self) -> Result<Variable> {
        let ty = match self.dice.below(6) {
            0 => self.any_type(),
            1 => self.any_type().with_axes(DynamicAxes::None),
            2 => self.usual.clone().with_shape(self.any_type().shape),
            _ => self.usual.clone(),
        };
        let value = match ty.axes {
            DynamicAxes::None if ty.shape.has_inferred_dimension() => {
                return Parameter::new("", ty.shape, Initializer::xavier()).map(Into::into);
            }
            DynamicAxes::None if ty.needs_gradient => {
                return Ok(Parameter::from_array("", self.array(&[], &ty)?).into());
            }
            DynamicAxes::None => return Ok(Constant::from_array("", self.array(&[], &ty)?).into()),
            DynamicAxes::Batch => self.array(&[2], &ty)?.into(),
            _ => {
                let lengths = self.dice.pick(&[[3, 2], [3, 2], [3, 2], [3, 2], [3, 2], [3, 2], [0, 1], [0, 0]]);
                Value::packed(self.array(&[lengths[0] + lengths[1]], &ty)?, Sequences::new(lengths))?
            }
        };
        self.feed.push((Variable::input("", ty)?, value));
        Ok(self.feed[self.feed.len() - 1].0.clone())
    }

    fn argument(&mut self, kind: Kind) -> Result<Argument> {
        let dice = &mut self.dice;
        Ok(match kind {
            Kind::Operand => Argument::Variable(self.operand()?),
            Kind::Bool => Argument::Bool(dice.below(2) == 0),
            Kind::Axis if dice.below(4) == 0 => {
                let named = [Axis::Batch, Axis::All, Axis::AllStatic, Axis::NewLeading, Axis::Unknown];
                Argument::Axis(dice.pick(&[&named[..], &[Axis::default_sequence()]].concat()))
            }
            Kind::Int | Kind::Axis => Argument::Int(dice.pick(&INTEGERS)),
            Kind::Number | Kind::Initializer => Argument::Number(dice.pick(&NUMBERS)),
            Kind::Text => Argument::Text(dice.pick(&["", "lstm", "gru", "rnnReLU", "Max", "é\0"]).into()),
            Kind::Shape => self.argument(Kind::List(&Kind::Int))?,
            Kind::DataType => Argument::DataType(dice.pick(&[DataType::Int8, DataType::Float16, DataType::Float64])),
            Kind::Array => Argument::Array(self.array(&[], &self.usual.clone())?),
            Kind::Function => Argument::Function(ops::tanh(Variable::placeholder(""))?),
            Kind::List(&item) => {
                let count = dice.pick(&[0, 1, 1, 2, 2, 3, self.usual.shape.rank()]);
                Argument::List((0..count).map(|_| self.argument(item)).collect::<Result<_>>()?)
            }
            Kind::Optional(_) if dice.below(4) == 0 => Argument::None,
            Kind::Optional(&inner) => self.argument(inner)?,
        })
    }

    fn arguments(&mut self, op: &Op) -> Result<Vec<Option<Argument>>> {
        let one_in = op.parameters.len().div_ceil(2);
        let draw = |it: &table::OpParameter| {
            (it.default.is_none() || self.dice.below(one_in) == 0).then(|| self.argument(it.kind)).transpose()
        };
        op.parameters.iter().map(draw).collect()
    }

    fn run(&self, function: &Function) -> Result<()> {
        let (feed, outputs): (Vec<_>, _) =
            (self.feed.iter().map(|(x, value)| (x, value)).collect(), function.outputs());
        function.eval_outputs(&feed, &outputs)?;
        let varied: Vec<_> = function.inputs().into_iter().filter(Variable::needs_gradient).collect();
        if varied.is_empty() { Ok(()) } else { function.grad_with_outputs(&feed, &outputs[0], &varied, &[]).map(drop) }
    }
}

#[test]
fn blind_calls_fail_cleanly() {
    let rounds: u64 = std::env::var("CINETIK_ROUNDS").map_or(30, |rounds| rounds.parse().unwrap());
    let (mut faults, mut ran, mut tried) = (Vec::new(), 0, 0);
    for (op, round) in table::all().flat_map(|op| (0..rounds).map(move |round| (op, round))) {
        // A new op leaves the calls of the others as they were.
        let mut caller =
            Caller::new(op.name().bytes().fold(round, |seed, byte| seed.wrapping_mul(257) ^ u64::from(byte)));
        let Ok(arguments) = caller.arguments(op) else { continue };
        let call = format!("{}, round {round}: {arguments:?}", op.name());
        // This shows only if the process aborts under `--nocapture`.
        eprintln!("{call}");
        tried += 1;
        match catch_unwind(AssertUnwindSafe(|| caller.run(&op.call(arguments)?))) {
            Err(_) => faults.push(format!("{call} panics")),
            Ok(Err(error)) if error.to_string().contains("internal error") => faults.push(format!("{call}: {error}")),
            Ok(outcome) => ran += usize::from(outcome.is_ok()),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(
        (tried / 5..tried * 4 / 5).contains(&ran),
        "{ran} of {tried} calls ran, so the draws are too mild or too wild"
    );
}
