//! Random graphs, with loops, for the combinations that nobody thought of.

use cinetik_core::DataType;
use cinetik_ir::{Id, Reduction, RowMap, Scalar, Space, Type};
use rand::prelude::*;

use crate::case::{BATCH, Case, STEPS, Sketch};

pub fn case(data_type: DataType, seed: u64) -> Case {
    let sketch = Sketch::new(data_type);
    let mut grower = Grower { b: &sketch, random: StdRng::seed_from_u64(seed), values: Vec::new() };
    grower.values.push(sketch.dense(STEPS, [grower.random.random_range(1..4), grower.random.random_range(1..24)]));
    for _ in 0..grower.random.random_range(3..14) {
        grower.grow(true);
    }
    let ends = grower.values.iter().rev().take(3).map(|&value| sketch.reshape(value, sketch.ty(value).width()));
    let value = sketch.concat(&ends.collect::<Vec<_>>(), 0);
    sketch.with_gradients(&format!("random graph {seed}"), value)
}

/// Every value is a matrix for each step.
struct Grower<'a> {
    b: &'a Sketch,
    random: StdRng,
    values: Vec<Id>,
}

impl Grower<'_> {
    /// Mostly a recent value, so that chains form.
    fn pick(&mut self) -> Id {
        let reach = if self.random.random_bool(0.7) { self.values.len().min(2) } else { self.values.len() };
        self.values[self.values.len() - 1 - self.random.random_range(0..reach)]
    }

    /// Some value, brought to the type of `like`.
    fn fitted(&mut self, value: Id, like: Id) -> Id {
        let (b, shape) = (self.b, self.b.shape(like));
        let value = if b.shape(value)[0] == shape[0] { value } else { b.slice(value, 0, 0..1) };
        let value = match b.shape(value)[1].checked_sub(shape[1]) {
            Some(spare) => {
                let start = self.random.random_range(0..=spare);
                b.slice(value, 1, start..start + shape[1])
            }
            None => b.project(value, shape[1]),
        };
        b.broadcast(value, &b.ty(like))
    }

    /// Adds a value. Ops that need whole sequences, and loops, come only `outside` a loop.
    fn grow(&mut self, outside: bool) {
        use Scalar::*;
        let (b, x) = (self.b, self.pick());
        let (shape, axis) = (b.shape(x), self.random.random_range(0..2));
        let value = match self.random.random_range(0..if outside { 15 } else { 11 }) {
            0 | 1 => b.map(*[Tanh, Sigmoid, Neg, Sin].choose(&mut self.random).unwrap_or(&Tanh), &[x]),
            2..=4 => {
                let other = match self.random.random_range(0..5) {
                    0 => b.dense(Space::Single, shape.with_dim(axis, 1)),
                    1 => b.dense(STEPS, &shape),
                    _ => {
                        let other = self.pick();
                        b.tanh(self.fitted(other, x))
                    }
                };
                b.map(*[Add, Add, Sub, Mul, Max].choose(&mut self.random).unwrap_or(&Add), &[x, other])
            }
            5 => b.project(x, self.random.random_range(1..24)),
            6 => b.sub(x, b.mul(b.reduce(Reduction::Sum, x, &[axis]), 0.5 / shape[axis] as f64)),
            7 => b.softmax(x, &[axis]),
            8 if shape[axis] < 30 => {
                let other = self.pick();
                b.concat(&[self.fitted(other, x), x], axis)
            }
            9 if axis == 0 => b.transpose(x),
            9 => b.reshape(x, [shape[1], shape[0]]),
            8 | 10 => b.slice(x, axis, self.random.random_range(0..shape[axis])..shape[axis]),
            11 => b.shift(x, self.random.random_range(-2..3i64) as isize, b.constant(axis as f64)),
            12 => {
                let owner = b.row_map(RowMap::Owner(STEPS));
                b.add(x, b.rows(owner, b.tanh(b.rows(b.transposed(owner), x, BATCH)), STEPS))
            }
            _ => self.recurrence(x),
        };
        self.values.push(value);
    }

    fn recurrence(&mut self, x: Id) -> Id {
        let (b, direction) = (self.b, if self.random.random_bool(0.5) { 1 } else { -1 });
        let states: Vec<Id> =
            (0..self.random.random_range(1..3)).map(|_| b.declare(Type::new(STEPS, b.shape(x)))).collect();
        for &state in &states {
            let boundary = if self.random.random_bool(0.5) { b.constant(0.0) } else { b.weight(b.ty(x).line()) };
            let offset = direction * self.random.random_range(1..3i64) as isize;
            self.values.push(b.add(x, b.shift(state, offset, boundary)));
        }
        for _ in 0..self.random.random_range(0..6) {
            self.grow(false);
        }
        for &state in &states {
            let value = self.pick();
            b.define(state, b.tanh(self.fitted(value, x)));
        }
        states[0]
    }
}
