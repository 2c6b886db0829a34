//! What the recorded cases cannot show: values at edges, state, and results where CNTK has none.

use cinetik_core::{Array, Result, Value};
use cinetik_graph::ops::*;
use cinetik_graph::primitives::{Convolution, Sliding};
use cinetik_graph::{Constant, Function, Parameter, Type, Variable};

fn tensor<const N: usize>(shape: [usize; N], values: &[f64]) -> Variable {
    Parameter::from_array("", Array::new(shape, values.to_vec()).unwrap()).into()
}

fn counting<const N: usize>(shape: [usize; N]) -> Variable {
    tensor(shape, &(1..=shape.iter().product()).map(|i: usize| i as f64).collect::<Vec<_>>())
}

fn values(function: Result<Function>) -> Vec<f64> {
    function.unwrap().eval(&[]).unwrap().to_vec().unwrap()
}

fn slopes(function: Result<Function>, x: &Variable) -> Vec<f64> {
    function.unwrap().grad(&[], std::slice::from_ref(x)).unwrap()[0].to_vec().unwrap()
}

#[test]
fn edges_have_cntks_values() {
    let x = tensor([3], &[-1.0, 0.0, 4.0]);
    assert_eq!(values(log(&x))[..2], [-85.1, -85.1]);
    assert_eq!(values(sqrt(&x)), [0.0, 0.0, 2.0]);
    assert_eq!(values(element_divide(1.0, &x)), [-1.0, 0.0, 0.25]);
    assert!(values(pow(&x, 0.5))[0].is_nan());
    assert_eq!(values(round(tensor([2], &[-2.5, 2.5]))), [-2.0, 3.0]);
    assert_eq!(slopes(reciprocal(&x), &x), [-1.0, 0.0, -0.0625]);
    assert_eq!(slopes(relu(&x), &x), [0.0, 0.0, 1.0]);
    assert_eq!(slopes(abs(&x), &x), [-1.0, 0.0, 1.0]);
    assert_eq!(slopes(leaky_relu(&x), &x), [0.01, 1.0, 1.0]);
    assert_eq!(slopes(clip(&x, 0.0, 4.0), &x), [0.0, 1.0, 1.0]);
}

#[test]
fn ties_feed_every_maximum_of_a_reduction_and_the_first_of_a_window() {
    let x = tensor([1, 3], &[1.0, 3.0, 3.0]);
    assert_eq!(slopes(reduce_max(&x), &x), [0.0, 1.0, 1.0]);
    assert_eq!(slopes(pooling(&x, 0, 3), &x), [0.0, 1.0, 0.0]);
}

#[test]
fn convolutions_dilate_pad_explicitly_and_outgrow_their_image() {
    let (digits, x) = (tensor([1, 1, 2], &[10.0, 1.0]), counting([1, 5]));
    assert_eq!(values(convolution::with().auto_padding(false).dilation(3).of(&digits, &x)), [14.0, 25.0]);
    let sliding = Sliding { lower_pad: vec![0, 1], upper_pad: vec![0, 2], ..Sliding::new(vec![1, 2], vec![false]) };
    assert_eq!(values(Function::primitive(Convolution::new(sliding), [digits, x], "")), [1.0, 23.0, 45.0, 0.0]);
    assert_eq!(values(convolution(tensor([1, 1, 5, 5], &[1.0; 25]), counting([1, 3, 3]))), [45.0; 9]);
}

#[test]
fn regions_can_be_averaged() {
    let regions = tensor([2, 4], &[0.0, 0.0, 3.0, 1.0, 9.0, 9.0, 9.0, 9.0]);
    assert_eq!(values(roipooling(counting([1, 2, 4]), regions, 1, [1, 2], 1.0)), [3.5, 5.5, 0.0, 0.0]);
}

#[test]
fn the_default_axis_of_a_matrix_is_its_last() {
    let (scores, labels) = (counting([2, 3]), tensor([2, 3], &[0.0, 0.0, 1.0, 1.0, 0.0, 0.0]));
    let named = cross_entropy_with_softmax::with().axis(1).of(&scores, &labels);
    assert_eq!(values(cross_entropy_with_softmax(&scores, &labels)), values(named));
    assert_eq!(values(classification_error(&scores, &labels)), [0.0, 1.0]);
    assert!(cross_entropy_with_softmax(&scores, tensor([2, 1], &[2.0, 0.0])).is_err());
}

#[test]
fn gather_takes_along_any_axis_and_names_a_bad_index() {
    let along_last = gather::with().axis(2).of(counting([2, 1, 3]), tensor([2, 1], &[2.0, 0.0]));
    assert_eq!(along_last.as_ref().unwrap().output().unwrap().shape(), [2, 1, 2, 1].into());
    assert_eq!(values(along_last), [3.0, 1.0, 6.0, 4.0]);
    let message = gather(counting([3, 2]), 7.0).unwrap().eval(&[]).unwrap_err().to_string();
    assert!(message.contains('7') && message.contains('3'), "{message}");
}

#[test]
fn running_statistics_follow_the_time_constant() {
    // The time constant, the samples seen before, and then CNTK's mean, variance and count.
    let expected = [
        (10.0, 0.0, [3.0, 7.0, 3.0]),
        (10.0, 5.0, [1.518_363_5, 4.777_545, 8.0]),
        (0.0, 5.0, [3.0, 7.0, 8.0]),
        (-1.0, 5.0, [1.75, 5.125, 8.0]),
        (f64::INFINITY, 5.0, [1.0, 4.0, 8.0]),
    ];
    for (time_constant, seen, after) in expected {
        let x = Variable::input("x", Type::batch(1).with_gradient()).unwrap();
        let state = [1.0, 4.0, seen].map(|value| Constant::new("", 1, value).unwrap());
        let norm = batch_normalization::with().normalization_time_constant(time_constant).running_count(&state[2]);
        let y = norm.of(&x, Array::from(vec![2.0f32]), Array::from(vec![1.0f32]), &state[0], &state[1], false).unwrap();
        y.grad(&[(&x, &Value::batch(1, &[1.0f32, 2.0, 6.0]).unwrap())], std::slice::from_ref(&x)).unwrap();
        for (constant, wanted) in state.iter().zip(after) {
            let found = constant.value().unwrap().item().unwrap();
            assert!((found - wanted).abs() < 1e-5, "time constant {time_constant}: {found} should be {wanted}");
        }
    }
}

#[test]
fn ctc_without_room_for_its_labels_is_infinite() {
    let [labels, scores] = ["labels", "scores"].map(|name| Variable::input(name, Type::sequence(2)).unwrap());
    let loss = forward_backward(labels_to_graph(&labels), &scores, 1).unwrap();
    let twice = Value::sequences(2, &[[2.0f32, 0.0, 2.0, 0.0]]).unwrap();
    assert_eq!(loss.eval(&[(&labels, &twice), (&scores, &twice)]).unwrap().to_vec::<f32>().unwrap(), [f32::INFINITY]);
}

#[test]
fn samples_follow_their_weights() {
    let weights = tensor([4], &[1.0, 0.0, 3.0, 4.0]);
    let drawn = random_sample::with().seed(1).of(&weights, 4000, true);
    let shares = values(reduce_mean::with().axis(0).of(drawn));
    assert!(shares.iter().zip([0.125, 0.0, 0.375, 0.5]).all(|(share, due)| (share - due).abs() < 0.03), "{shares:?}");
    assert_eq!(values(reduce_sum::with().axis(0).of(random_sample(&weights, 3, false))), [1.0, 0.0, 1.0, 1.0]);
    assert!(random_sample(&weights, 4, false).unwrap().eval(&[]).is_err());
}

#[test]
fn a_batch_made_from_a_static_axis_has_a_size_of_its_own() {
    let x = Variable::input("x", Type::batch(2).with_gradient()).unwrap();
    let y = square(to_batch(reshape(unpack_batch(&x), 4))).unwrap();
    let data = Value::batch(2, &[1.0f32, 2.0, 3.0, 4.0]).unwrap();
    assert_eq!(y.eval(&[(&x, &data)]).unwrap().data(), &Array::from(vec![1.0f32, 4.0, 9.0, 16.0]));
    let gradient = y.grad(&[(&x, &data)], std::slice::from_ref(&x)).unwrap();
    assert_eq!(gradient[0].to_vec::<f32>().unwrap(), [2.0, 4.0, 6.0, 8.0]);
    assert!((y + &x).unwrap().eval(&[(&x, &data)]).is_err());
}
