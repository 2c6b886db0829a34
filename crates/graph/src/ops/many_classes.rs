//! Losses that avoid a softmax over very many classes.

use cinetik_core::{Array, Axis, Result, Shape, ensure, invalid};

use super::losses::dot;
use super::reductions::reduced;
use super::{floor, gather, log, log_add_exp, one_hot, random_sample, random_sample_inclusion_frequency};
use super::{reshape, round, slice, softmax, times, times_transpose};
use crate::primitives::Reducer;
use crate::table::ops;
use crate::{Constant, Function, Initializer, Operand, Parameter, Variable, combine};

ops! {
    in "losses";

    /// Noise-contrastive estimation: tells the one-hot `labels` from `num_samples` classes that are drawn in proportion
    /// to the constant `noise_distribution`, once for the minibatch.
    ///
    /// The scores of the classes are `times_transpose(inputs, weights)` plus `biases`, which is one column.
    pub fn nce_loss(
        weights: Variable, biases: Variable, inputs: Variable, labels: Variable, noise_distribution: Variable;
        num_samples: usize = 32, allow_duplicates: bool = true, seed: Option<usize>, name: String
    ) {
        let noise = normalized(&noise_distribution).map_err(|error| error.within("nce_loss"))?;
        let (classes, count) = (noise.shape()[0], num_samples as f64);
        let fits = |x: &Variable, width: usize| x.shape().is_unknown() || matches!(x.shape()[..],
            [rows, columns] if [classes, Shape::INFERRED].contains(&rows) && (width != 1 || columns == 1));
        ensure!(fits(&weights, 0) && fits(&biases, 1), "nce_loss: {weights} and {biases} need a row for each of {classes} classes");
        let frequency = random_sample_inclusion_frequency::with().seed(0).of(&noise, num_samples, allow_duplicates)?;
        let frequency = frequency.eval(&[])?.data().clone();
        // Only a product with the inputs settles a width that is to be inferred.
        times_transpose(&inputs, &weights)?;
        Function::block_of("NCE", [weights, biases, inputs, labels], &name, |[weights, biases, inputs, labels]| {
            let log_prior = log(count * &noise)?;
            let prior_column = reshape(&log_prior, [classes, 1])?;
            let score = (dot(inputs, times(labels, weights))? + times(labels, biases))?;
            let label_loss = reshape(log_add_exp(&score, times(labels, &prior_column)) - &score, Shape::scalar())?;

            let drawn = seed.iter().fold(random_sample::with(), |op, &seed| op.seed(seed));
            let drawn = drawn.of(&noise, num_samples, allow_duplicates)?;
            let of_drawn = |column: Variable| reshape(times(&drawn, reshape(column, [classes, 1])), num_samples);
            let importance = of_drawn((&noise / frequency).into_variable()?)?;
            let scores = times_transpose(inputs, times(&drawn, weights))? + of_drawn(biases.clone());
            let total = |x| reduced(Reducer::Sum, x, &Axis::AllStatic);
            let noise_loss = total(importance * log_add_exp(scores, of_drawn(log_prior.output()?)))?;
            label_loss + (count * (noise_loss - total(&noise * log_prior))?)
        })
    }

    /// A softmax in two levels over `label_dim` labels in `label_classes` classes, by default the root of their number.
    ///
    /// It makes its own parameters. The outputs are the probability of the label `label_index`, those of the classes,
    /// and then for each class those of its labels.
    pub fn hierarchical_softmax_layer(input_var: Variable, label_index: Variable, label_dim: usize; label_classes: Option<usize>) {
        const MOST_CLASSES: usize = 1 << 16;
        let classes = label_classes.unwrap_or_else(|| (label_dim as f64).sqrt().ceil() as usize);
        let fits = (1..=label_dim.min(MOST_CLASSES)).contains(&classes);
        ensure!(fits, "hierarchical_softmax_layer: {label_dim} labels cannot form {classes} classes");
        let (&[width], labels) = (&input_var.shape()[..], label_dim.div_ceil(classes)) else {
            return Err(invalid!("hierarchical_softmax_layer: {input_var} must be a vector"));
        };
        let parameter = |name, shape: &[usize]| Parameter::new(name, shape, Initializer::glorot_uniform());
        let (w1, b1) = (parameter("hsoftmax_w1", &[width, classes])?, parameter("hsoftmax_b1", &[classes])?);
        let w2 = parameter("hsoftmax_w2s", &[classes, width, labels])?;
        let b2 = parameter("hsoftmax_b2s", &[classes, labels])?;
        let shares = |w: Function, b: Function| softmax(reshape(b, labels)? + times(&input_var, reshape(w, [width, labels])));

        let of_classes = softmax(b1 + times(&input_var, w1))?;
        let index = reshape(label_index, Shape::scalar())?;
        let class = floor((&index + 0.5)? / labels as f64)?;
        let of_label = dot(shares(gather(&w2, &class)?, gather(&b2, &class)?), one_hot(round(index - (&class * labels as f64)), labels))?;
        let mut outputs = vec![reshape(of_label * dot(&of_classes, one_hot(class, classes)), [1, 1])?, of_classes.clone()];
        for class in 0..classes as isize {
            let row = |x: &Variable| slice(x, 0, class, class + 1);
            outputs.push((shares(row(&w2)?, row(&b2)?)? * row(&of_classes.output()?))?);
        }
        combine(outputs, "")
    }
}

/// The weights of a constant, scaled to sum to 1.
fn normalized(weights: &Variable) -> Result<Constant> {
    let array = weights.value()?;
    let values = array.to_vec::<f64>()?;
    let is_valid = array.shape().rank() == 1 && values.iter().all(|weight| *weight > 0.0 && weight.is_finite());
    ensure!(is_valid, "the noise distribution must be a vector of numbers above 0");
    let total: f64 = values.iter().sum();
    let shares = Array::from(values.iter().map(|weight| weight / total).collect::<Vec<_>>());
    Ok(Constant::from_array("noise", shares.cast(array.data_type())?))
}
