use std::cell::RefCell;
use std::ops::Deref;

use cinetik_compile::differentiate;
use cinetik_core::{Array, Csr, DataType, Result, Sequences, Shape};
use cinetik_ir::{Backend, Builder, Call, Extent, Id, Memo, Program, Role, Space, Type, naive};
use rand::prelude::*;

pub const BATCH: Space = Space::Given(0);
pub const STEPS: Space = Space::Given(1);

/// A program in the making.
pub struct Sketch {
    builder: Builder,
    dense: RefCell<Vec<(usize, Id)>>,
}

impl Deref for Sketch {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl Sketch {
    pub fn new(data_type: DataType) -> Self {
        Self { builder: Builder::new(data_type), dense: RefCell::default() }
    }

    /// A dense input with elements between -1 and 1: a weight, if it is single.
    pub fn dense(&self, space: Space, shape: impl Into<Shape>) -> Id {
        let index = self.program().signature.inputs.len();
        let id = self.input(Type::new(space, shape), if space == Space::Single { Role::Weight } else { Role::Data });
        self.dense.borrow_mut().push((index, id));
        id
    }

    pub fn weight(&self, shape: impl Into<Shape>) -> Id {
        self.dense(Space::Single, shape)
    }

    /// `x` times a new matrix, scaled to keep its size.
    pub fn project(&self, x: Id, outputs: usize) -> Id {
        let inputs = self.ty(x).line();
        self.matmul(x, self.mul(self.weight([inputs, outputs]), 1.0 / (inputs as f64).sqrt()))
    }

    /// The squared distance of `value` from a random target. Its terms cannot cancel, which would magnify rounding.
    pub fn loss(&self, value: Id) -> Id {
        let ty = self.ty(value);
        let difference = self.sub(value, self.div(self.random(0, ty.clone()), (ty.width() as f64).sqrt()));
        self.sum_all(self.mul(difference, difference))
    }

    /// The program that gives `value`, a loss of it, and that loss's gradient for each dense input.
    pub fn with_gradients(self, name: &str, value: Id) -> Case {
        let (inputs, targets): (Vec<usize>, Vec<Id>) = self.dense.take().into_iter().unzip();
        let loss = self.loss(value);
        let gradients = differentiate(&self, &[(loss, self.constant(1.0))], &targets);
        Case { differentiated: inputs, ..self.case(name, &[&[value, loss], &gradients[..]].concat()) }
    }

    pub fn case(self, name: &str, outputs: &[Id]) -> Case {
        let program = self.builder.finish(outputs).unwrap_or_else(|error| panic!("{name}: {error}"));
        Case { name: name.into(), program, differentiated: Vec::new() }
    }
}

pub struct Case {
    pub name: String,
    pub program: Program,
    /// The inputs whose gradients are the outputs after the value and the loss.
    differentiated: Vec<usize>,
}

/// What one call brings.
#[derive(Clone)]
pub struct Data {
    pub inputs: Vec<Array>,
    pub extents: [Extent; 2],
    pub scalars: Vec<f64>,
}

impl Data {
    pub fn run(&mut self, run: impl FnOnce(&mut Call) -> Result<Vec<Array>>) -> Result<Vec<Array>> {
        let Self { inputs, extents, scalars } = self;
        run(&mut Call { inputs, extents, maps: &[], scalars, seeds: &[7, 8], memo: &Memo::default() })
    }
}

impl Case {
    /// Random inputs for sequences of these lengths.
    pub fn data(&self, lengths: &[usize], seed: u64) -> Data {
        let (mut random, signature) = (StdRng::seed_from_u64(seed), &self.program.signature);
        let extents = [Extent::Items(lengths.len()), Extent::Steps(Sequences::new(lengths))];
        let mut draw = |input: &cinetik_ir::Input| {
            let rows = if let Space::Given(index) = input.ty.space { extents[index].rows() } else { 1 };
            let (shape, share) = (input.ty.array_shape(rows), if input.role == Role::Sparse { 0.1 } else { 1.0 });
            let element = |_| if random.random_bool(share) { random.random_range(-1.0f32..1.0) } else { 0.0 };
            let values: Vec<f32> = (0..rows * input.ty.width()).map(element).collect();
            match input.role {
                Role::Sparse => Array::sparse(shape, Csr::from_dense(input.ty.line(), &values)?),
                _ => Array::new(shape, values),
            }?
            .cast(signature.data_type)
        };
        let inputs = signature.inputs.iter().map(|input| draw(input).expect("a valid input")).collect();
        Data { inputs, extents, scalars: (0..signature.scalars).map(|i| 0.25 + i as f64 / 8.0).collect() }
    }

    /// Runs the case on each back end, on several minibatches in a row.
    ///
    /// # Panics
    /// If an output or an assigned input differs from the naive interpreter's by more than rounding.
    pub fn check(&self, backends: &[&dyn Backend]) {
        let name = &self.name;

        let load = |backend: &&dyn Backend| {
            cinetik_compile::load(&self.program, *backend).unwrap_or_else(|error| panic!("{name}: {error}"))
        };
        let executables: Vec<_> = backends.iter().map(load).collect();
        let tolerance = if self.program.signature.data_type == DataType::Float32 { 1e-4 } else { 1e-11 };
        let many: Vec<usize> = (0..13).map(|i| 1 + i * 7 % 4).collect();
        let mut earlier: Vec<Data> = Vec::new();
        for (seed, lengths) in [&[3, 1, 5, 0, 3][..], &many, &[2]].into_iter().enumerate() {
            let fresh = self.data(lengths, seed as u64);
            let (mut inputs, mut reference) = (std::mem::take(&mut earlier).into_iter(), None);
            for (backend, executable) in executables.iter().enumerate() {
                // The second call goes on with the weights that the first left, of which a back end may have kept
                // something. The third has others.
                let mut own = fresh.clone();
                if let Some(before) = inputs.next().filter(|_| seed == 1) {
                    let weights = self.program.signature.inputs.iter().map(|input| input.role == Role::Weight);
                    let arrays = own.inputs.iter_mut().zip(before.inputs).zip(weights);
                    arrays.filter(|(_, is_weight)| *is_weight).for_each(|((new, old), _)| *new = old);
                }
                let (after, expected) = reference.get_or_insert_with(|| {
                    let mut after = own.clone();
                    let expected = after.run(|call| naive::run(&self.program, call));
                    (after, expected.unwrap_or_else(|error| panic!("{name}: {error}")))
                });
                let outputs = own.run(|call| executable.run(call)).unwrap_or_else(|error| panic!("{name}: {error}"));
                let pairs = outputs.iter().chain(&own.inputs).zip(expected.iter().chain(&after.inputs));
                for (i, (found, expected)) in pairs.enumerate() {
                    let (difference, plan) = (difference(found, expected), executable.plan());
                    assert!(
                        found.shape() == expected.shape() && difference < tolerance,
                        "{name}, back end {backend}, lengths {lengths:?}: array {i} is off by {difference}\n{}\n{plan}",
                        self.program
                    );
                }
                earlier.push(own);
            }
        }
    }

    /// # Panics
    /// If, in the naive interpreter, a gradient disagrees with the loss's change along a random direction.
    pub fn check_gradients(&self) {
        const STEP: f64 = 1e-6;
        let (data, directions) = (self.data(&[3, 1, 2], 1), self.data(&[3, 1, 2], 2));
        let run = |mut data: Data| data.run(|call| naive::run(&self.program, call)).expect("a valid program");
        let outputs = run(data.clone());
        for (&input, gradient) in self.differentiated.iter().zip(outputs.iter().skip(2)) {
            let (point, direction) = (numbers(&data.inputs[input]), numbers(&directions.inputs[input]));
            let loss = |step: f64| {
                let (mut moved, values) = (data.clone(), point.iter().zip(&direction).map(|(x, d)| x + step * d));
                moved.inputs[input] = Array::from(values.collect::<Vec<_>>());
                numbers(&run(moved)[1])[0]
            };
            let measured = (loss(STEP) - loss(-STEP)) / (2.0 * STEP);
            let derived: f64 = numbers(gradient).iter().zip(&direction).map(|(g, d)| g * d).sum();
            let agree = (measured - derived).abs() < 1e-6 * (1.0 + derived.abs());
            assert!(agree, "{}: input {input} has slope {measured}, not {derived}\n{}", self.name, self.program);
        }
    }
}

fn numbers(array: &Array) -> Vec<f64> {
    array.to_vec().expect("a readable array")
}

/// The largest difference, as a share of the largest element or of one. A NaN makes it infinite.
pub fn difference(found: &Array, expected: &Array) -> f64 {
    let (found, expected) = (numbers(found), numbers(expected));
    let scale = expected.iter().fold(1.0f64, |scale, x| scale.max(x.abs()));
    let gap = |(a, b): (&f64, &f64)| {
        if a == b { 0.0 } else { Some((a - b).abs()).filter(|gap| !gap.is_nan()).unwrap_or(f64::INFINITY) }
    };
    found.iter().zip(&expected).map(gap).fold(0.0, f64::max) / scale
}
