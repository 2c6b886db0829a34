use cinetik_core::failed;
use cinetik_graph::execute::{Computation, Mode};
use cinetik_graph::ops::tanh;
use cinetik_graph::{UserFunction, UserOutput, UserState};

use super::*;

/// Applies a function with a known derivative to each element.
struct Map<F>(F);

fn like(value: &Value, numbers: Vec<f64>) -> Result<Value> {
    let data = Array::new(value.data().shape(), numbers)?;
    value.layout().map_or_else(|| Ok(data.clone().into()), |layout| Value::packed(data.clone(), layout.clone()))
}

impl<F: Fn(f64) -> Result<(f64, f64)> + Send + Sync + 'static> UserFunction for Map<F> {
    fn infer(&self, inputs: &[Variable]) -> Result<Vec<UserOutput>> {
        Ok(vec![inputs[0].ty().into()])
    }

    fn forward(&self, inputs: &[Value], _: bool) -> Result<(Vec<Value>, UserState)> {
        let (values, slopes): (_, Vec<f64>) = inputs[0].to_vec()?.into_iter().map(&self.0).collect::<Result<_>>()?;
        Ok((vec![like(&inputs[0], values)?], Box::new(slopes)))
    }

    fn backward(&self, state: &UserState, gradients: &[Value], _: &[bool]) -> Result<Vec<Option<Value>>> {
        let slopes = state.downcast_ref::<Vec<f64>>().unwrap();
        let products = gradients[0].to_vec::<f64>()?.iter().zip(slopes).map(|(g, slope)| g * slope).collect();
        Ok(vec![Some(like(&gradients[0], products)?)])
    }
}

fn own_tanh(x: impl Operand) -> Result<Function> {
    Function::user(Map(|x: f64| Ok((x.tanh(), 1.0 - x.tanh().powi(2)))), x.into_variable(), "own")
}

#[test]
fn it_works_like_a_primitive_outside_and_inside_loops() {
    let (x, w) = (steps("x"), Parameter::from_array("w", vec![0.5, -0.7]));
    let data = sequences(&[&[0.1], &[0.2, 0.3, 0.4], &[0.5, 0.6]]);
    let models = |squash: fn(Result<Function>) -> Result<Function>| {
        [squash(&x * &w).unwrap(), recurrence(|h| squash((h * &w)? + &x * &w))]
    };
    for (own, built_in) in models(own_tanh).iter().zip(models(tanh)) {
        assert_close(&numbers(own.eval(&[(&x, &data)])), &numbers(built_in.eval(&[(&x, &data)])), 1e-14);
        check_gradients(own, &[(&x, &data)]);
        let (ones, state) = own.forward(&[(&x, &data)], &own.outputs(), &own.outputs()).unwrap();
        let ones = like(&ones[0], vec![1.0; 12]).unwrap();
        let wrt = [Variable::from(w.clone())];
        for _ in 0..2 {
            let found = own.backward(&state, &[(&own.output().unwrap(), &ones)], &wrt).unwrap()[0].to_vec().unwrap();
            assert_close(&found, &built_in.grad(&[(&x, &data)], &wrt).unwrap()[0].to_vec().unwrap(), 1e-13);
        }
    }
}

#[test]
fn it_may_read_a_parameter_that_the_step_changes_and_its_error_changes_none() {
    let (x, w) = (items("x"), Parameter::from_array("w", 1.0));
    let (read, weight) = (w.clone(), Variable::from(w.clone()));
    let add_weight =
        move |x: f64| if x < 0.0 { Err(failed!("negative")) } else { Ok((x + read.value()?.item()?, 1.0)) };
    let y = Function::user(Map(add_weight), &x, "").unwrap().output().unwrap();
    let step = Computation::new(vec![y.clone()], Mode::Training, move |b| {
        b.assign(b.value(&weight)?, b.sum_all(b.value(&y)?));
        Ok(Vec::new())
    });
    let run = |data: &[f64]| step.bind(&[(&x, &batch(data))])?.run(&mut [], &[]);
    run(&[2.0, 3.0]).unwrap();
    assert_fails(run(&[-1.0]), "negative");
    assert_eq!(w.value().unwrap().item().unwrap(), 7.0);
}

/// Multiplies each element of its first input with its second, which is one number.
struct Scale;

impl UserFunction for Scale {
    fn infer(&self, inputs: &[Variable]) -> Result<Vec<UserOutput>> {
        Ok(vec![inputs[0].ty().with_gradient().into()])
    }

    fn forward(&self, inputs: &[Value], _: bool) -> Result<(Vec<Value>, UserState)> {
        let (all, factor) = (inputs[0].to_vec::<f64>()?, inputs[1].data().item()?);
        Ok((vec![like(&inputs[0], all.iter().map(|x| x * factor).collect())?], Box::new((all, factor))))
    }

    fn backward(&self, state: &UserState, gradients: &[Value], _: &[bool]) -> Result<Vec<Option<Value>>> {
        let ((all, factor), given) = (state.downcast_ref::<(Vec<f64>, f64)>().unwrap(), gradients[0].to_vec::<f64>()?);
        let of_factor = Array::from(given.iter().zip(all).map(|(g, x)| g * x).sum::<f64>());
        Ok(vec![Some(like(&gradients[0], given.iter().map(|g| g * factor).collect())?), Some(of_factor.into())])
    }
}

#[test]
fn in_a_loop_a_parameter_gets_the_gradients_of_all_steps() {
    let (x, w) = (steps("x"), Parameter::from_array("w", 0.5));
    let data = sequences(&[&[0.1], &[0.2, 0.3, 0.4], &[0.5, 0.6]]);
    let scaled = |h: Result<Function>| Function::user(Scale, (h, &w), "");
    check_gradients(&recurrence(|h| scaled(h + &x)), &[(&x, &data)]);
    let cut = |h| cinetik_graph::ops::stop_gradient(h) + &x;
    let gradient = |f: Function| f.grad(&[(&x, &data)], &[w.clone().into()]).unwrap()[0].to_vec().unwrap();
    assert_close(&gradient(recurrence(|h| scaled(cut(h)))), &gradient(recurrence(|h| cut(h) * &w)), 1e-14);
}

/// Declares outputs of a shape, and gives one sample with as many ones as its input says.
struct Ones(Shape);

impl UserFunction for Ones {
    fn infer(&self, inputs: &[Variable]) -> Result<Vec<UserOutput>> {
        Ok(vec![inputs[0].ty().with_shape(&self.0).into()])
    }

    fn forward(&self, inputs: &[Value], _: bool) -> Result<(Vec<Value>, UserState)> {
        let count = inputs[0].to_vec::<f64>()?[0] as usize;
        Ok((vec![Array::filled([1, count], DataType::Float64, 1.0)?.into()], Box::new(())))
    }
}

#[test]
fn its_outputs_are_checked_and_may_have_free_dimensions() {
    let x = items("x");
    let [fixed, free] = [2, Shape::FREE].map(|dim| (Function::user(Ones(dim.into()), &x, "ones") + &x).unwrap());
    assert_fails(fixed.eval(&[(&x, &batch(&[3.0]))]), "output 0 of UserFunction 'ones'");
    assert_fails(fixed.eval(&[(&x, &batch(&[2.0, 2.0]))]), "2 samples are due");
    assert_fails(fixed.grad(&[(&x, &batch(&[2.0]))], std::slice::from_ref(&x)), "no backward pass");
    assert_eq!(numbers(free.eval(&[(&x, &batch(&[3.0]))])), [4.0; 3]);
    assert_eq!(numbers(free.eval(&[(&x, &batch(&[1.0]))])), [2.0]);
}
