//! Layers that steady or regularise training.

use cinetik_core::{DataType, Shape, ensure};

use super::parts::{block, inferred, parameter};
use super::table::layers;
use crate::{Constant, Initializer, ops};

layers! {
    /// Gives each feature mean 0 and variance 1 over the minibatch, and then a learned `scale` and `bias`.
    ///
    /// Outside training it uses the running statistics `aggregate_mean` and `aggregate_variance`.
    pub struct BatchNormalization(;
        /// Pools the statistics over all axes but the first, as for the channels of a convolution.
        spatial: bool,
        /// The first value of `scale`.
        init_scale: Initializer = 1.0,
        /// The samples after which the running statistics have forgotten all but `1 / e`. 5000 by default.
        normalization_time_constant: f64 = 5000.0,
        /// How far training mixes the running statistics into the minibatch's. By default, 0, not at all.
        blend_time_constant: f64,
        /// Added to the variance. 0.00001 by default.
        epsilon: f64 = 1e-5,
        /// Keeps L1 and L2 regularisation away from `scale` and `bias`.
        disable_regularization: bool,
        /// The type of the parameters and statistics. By default that of the input.
        data_type: Option<DataType>,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        block("BatchNormalization", ["x"], &name, |[x]| {
            let statistic = |name, rank| Constant::with_data_type(name, inferred(rank), data_type, 0.0);
            ops::batch_normalization::with()
                .normalization_time_constant(normalization_time_constant)
                .blend_time_constant(blend_time_constant)
                .epsilon(epsilon)
                .disable_regularization(disable_regularization)
                .running_count(statistic("aggregate_count", 0))
                .of(
                    x,
                    parameter("scale", inferred(1), data_type, init_scale),
                    parameter("bias", inferred(1), data_type, 0.0.into()),
                    statistic("aggregate_mean", 1),
                    statistic("aggregate_variance", 1),
                    spatial,
                )
        })
    }

    /// `(x - mean) / (deviation + epsilon) * scale + bias`, with the mean and standard deviation of each sample.
    pub struct LayerNormalization(;
        /// The first value of `scale`.
        init_scale: Initializer = 1.0,
        /// The first value of `bias`.
        init_bias: Initializer = 0.0,
        /// Added to the deviation. 0.00001 by default.
        epsilon: f64 = 1e-5,
        /// The type of the parameters. By default that of the input.
        data_type: Option<DataType>,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        block("LayerNormalization", ["x"], &name, |[x]| {
            let centred = (x - ops::reduce_mean(x))?;
            // The root has no finite slope at 0, which a constant sample would reach.
            let deviation = ops::sqrt(ops::reduce_mean(&centred * &centred)? + 1e-30)?;
            let scale = parameter("scale", inferred(1), data_type, init_scale)?;
            centred / (deviation + epsilon) * scale + parameter("bias", inferred(1), data_type, init_bias)?
        })
    }

    /// Multiplies by one learned positive number, `softplus(alpha)`, which starts at 1.
    pub struct Stabilizer(;
        /// The steepness of the softplus. 4 by default.
        steepness: f64 = 4.0,
        /// The type of `alpha`, which the input must have too. `f32` by default.
        data_type: DataType,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        block("Stabilizer", ["x"], &name, |[x]| {
            ensure!(steepness.is_finite() && steepness > 0.0, "the steepness is {steepness}, not positive");
            let neutral = 1.0 + (-(-steepness).exp()).ln_1p() / steepness;
            let alpha = parameter("alpha", Shape::scalar(), Some(data_type), neutral.into());
            ops::softplus::with().steepness(steepness).of(alpha) * x
        })
    }

    /// In training, zeroes each element with probability `rate` and scales the others up to keep the mean.
    pub struct Dropout(
        rate: f64;
        /// Makes the draws the same in every run, whatever else the program builds.
        seed: Option<usize>,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        block("Dropout", ["x"], &name, |[x]| {
            let dropout = ops::dropout::with().dropout_rate(rate);
            if let Some(seed) = seed { dropout.seed(seed).of(x) } else { dropout.of(x) }
        })
    }
}
