//! Ops that shift and scale activations.

use cinetik_core::{Array, Axis, Dictionary, Shape, ensure, invalid};

use super::composite::{composite, rank_of};
use super::{exp, log, pooling, reduce_mean, sqrt, square};
use crate::primitives::{BatchNorm, PoolingType};
use crate::table::ops;
use crate::{Constant, Function, Operand, Variable};

ops! {
    /// Brings each feature to mean `bias` and deviation `scale`: each channel if `spatial`, or else each element.
    ///
    /// Training uses the minibatch's statistics and updates `running_mean`, the variance `running_inv_std` and
    /// `running_count`, which evaluation uses. Both time constants are in samples: the first sets how fast the running
    /// statistics follow, with -1 for the mean of all, and the second how far training leans on them.
    pub fn batch_normalization(
        operand: Variable, scale: Variable, bias: Variable, running_mean: Variable, running_inv_std: Variable,
        spatial: bool;
        normalization_time_constant: f64 = 5000.0, blend_time_constant: f64, epsilon: f64 = 1e-5, use_cudnn_engine: bool,
        disable_regularization: bool, name: String, running_count: Option<Variable>
    ) {
        let op = BatchNorm {
            spatial, normalization_time_constant, blend_time_constant, epsilon, use_cudnn_engine, disable_regularization,
        };
        let count = running_count.map_or_else(|| 0.0.into_variable(), Ok)?;
        Function::primitive(op, [operand, scale, bias, running_mean, running_inv_std, count], &name)
    }

    /// Divides an image by `(bias + alpha * m) ^ beta`, where `m` is the mean square of the channels within
    /// `depth_radius`, with zeros beyond the first and last.
    pub fn local_response_normalization(
        operand: Variable, depth_radius: usize, bias: f64, alpha: f64, beta: f64; name: String
    ) {
        let attributes = Dictionary::new().with("depthRadius", depth_radius).with("bias", bias);
        composite("LocalResponseNormalization", attributes.with("alpha", alpha).with("beta", beta), [operand], &name, |[x]| {
            let window = [depth_radius.saturating_mul(2).saturating_add(1), 1, 1];
            let averaged = pooling::with().auto_padding([true, false, false]).include_pad(true);
            let energy = averaged.of(square(x), PoolingType::Average as usize, window)?;
            x * exp(-beta * log((alpha * energy)? + bias)?)
        })
    }

    /// Subtracts from each channel of a sample, or from the whole, its mean, and divides by `epsilon` plus its deviation.
    pub fn mean_variance_normalization(
        operand: Variable; epsilon: f64 = 1e-5, use_stats_across_channels: bool, do_variance_scaling: bool = true, name: String
    ) {
        ensure!(epsilon >= 0.0, "mean_variance_normalization: epsilon cannot be negative, but is {epsilon}");
        let rank = if use_stats_across_channels { Some(0) } else { rank_of(&operand) };
        let rank = rank.ok_or_else(|| invalid!("mean_variance_normalization: the rank of {operand} must be known"))?;
        let axes = if rank > 1 { (1..rank as isize).map(Axis::Static).collect() } else { vec![Axis::AllStatic] };
        let attributes = Dictionary::new()
            .with("epsilon", epsilon)
            .with("useStatsAcrossChannels", use_stats_across_channels)
            .with("doVarianceScaling", do_variance_scaling);
        composite("MeanVarianceNormalization", attributes, [operand], &name, |[x]| {
            let centred = (x - reduce_mean::with().axis(&axes[..]).of(x))?;
            if !do_variance_scaling {
                return Ok(centred);
            }
            &centred / (sqrt(reduce_mean::with().axis(axes).of(square(&centred)))? + epsilon)
        })
    }

    /// `(operand - mean) * inv_stddev`, for statistics that were gathered beforehand.
    pub fn per_dim_mean_variance_normalize(operand: Variable, mean: Variable, inv_stddev: Variable; name: String) {
        let operands = [operand, mean, inv_stddev];
        Function::block_of("PerDimMeanVarianceNormalize", operands, &name, |[x, mean, scale]| (x - mean)? * scale)
    }

    /// An image times `scalar`, plus one of `biases` for each channel.
    pub fn image_scaler(x: Variable, scalar: f64, biases: Vec<f64>; name: String) {
        let stored: Vec<f32> = biases.iter().map(|&bias| bias as f32).collect();
        let attributes = Dictionary::new().with("Scaler", scalar as f32).with("Biases", stored);
        let offsets = Array::new(Shape::from([biases.len(), 1, 1]), biases)?.cast(x.data_type().unwrap_or_default())?;
        composite("ImageScaler", attributes, [x], &name, |[x]| (x * scalar)? + Constant::from_array("", offsets))
    }
}
