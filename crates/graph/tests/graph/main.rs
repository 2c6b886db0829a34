//! The graph's structure, its execution and the sequence ops, as a user of the crate meets them.

mod execution;
mod memory;
mod sequences;
mod structure;
mod user_functions;

use cinetik_core::{Array, DataType, Result, Shape, Value};
use cinetik_graph::ops::sequence::past_value;
use cinetik_graph::{Function, Operand, Parameter, Type, Variable};

fn double(ty: Type) -> Type {
    ty.with_data_type(DataType::Float64)
}

/// An `f64` input with sequences of scalars.
fn steps(name: &str) -> Variable {
    Variable::input(name, double(Type::sequence([])).with_gradient()).unwrap()
}

/// An `f64` input with a batch of scalars.
fn items(name: &str) -> Variable {
    Variable::input(name, double(Type::batch([])).with_gradient()).unwrap()
}

fn sequences(all: &[&[f64]]) -> Value {
    Value::sequences([], all).unwrap()
}

fn batch(all: &[f64]) -> Value {
    Value::batch([], all).unwrap()
}

/// The numbers of each sequence or item.
fn lists(value: Result<Value>) -> Vec<Vec<f64>> {
    value.unwrap().to_arrays().unwrap().iter().map(|array| array.to_vec().unwrap()).collect()
}

fn numbers(value: Result<Value>) -> Vec<f64> {
    value.unwrap().to_vec().unwrap()
}

/// Numbers between -1 and 1 without a pattern that could hide a mistake.
fn varied(shape: impl Into<Shape>, phase: f64) -> Array {
    let shape = shape.into();
    let values: Vec<_> = (0..shape.total_size().unwrap()).map(|i| (phase + 1.7 * i as f64).sin()).collect();
    Array::new(shape, values).unwrap()
}

fn weights(shape: impl Into<Shape>) -> Parameter {
    Parameter::from_array("w", varied(shape, 0.3))
}

/// The loop `state = step(past_value(state))`.
fn recurrence(step: impl FnOnce(Function) -> Result<Function>) -> Function {
    let state = Variable::placeholder("state");
    let next = step(past_value(&state).unwrap()).unwrap();
    next.replace_placeholders(&[(state, (&next).into_variable().unwrap())]).unwrap()
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, expected: &str) {
    let message = result.err().map(|error| error.to_string()).expect("an error");
    assert!(message.contains(expected), "'{message}' lacks '{expected}'");
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "found {found:?}, expected {expected:?}");
}

/// Compares the gradients of `f`, for its parameters and the arguments that need one, with finite differences.
#[track_caller]
fn check_gradients(f: &Function, arguments: &[(&Variable, &Value)]) {
    let f = cinetik_graph::ops::tanh(f * 0.3).unwrap();
    let total = |arguments: &[(&Variable, &Value)]| numbers(f.eval(arguments)).iter().sum::<f64>();
    for variable in f.inputs().into_iter().filter(Variable::needs_gradient) {
        let given = arguments.iter().find(|(given, _)| **given == variable).map(|(_, value)| (*value).clone());
        let value = given.unwrap_or_else(|| variable.value().unwrap().into());
        let at = |index: usize, step: f64| {
            let mut data = value.data().clone();
            data.values_mut::<f64>().unwrap()[index] += step;
            if variable.has_value() {
                variable.set_value(data.clone()).unwrap();
            }
            let moved = value.layout().map_or(data.clone().into(), |all| Value::packed(data, all.clone()).unwrap());
            total(&[&[(&variable, &moved)], arguments].concat())
        };
        let slopes: Vec<_> = (0..value.data().size()).map(|i| (at(i, 1e-6) - at(i, -1e-6)) / 2e-6).collect();
        at(0, 0.0);
        assert_close(&f.grad(arguments, std::slice::from_ref(&variable)).unwrap()[0].to_vec().unwrap(), &slopes, 1e-7);
    }
}
