//! Batch normalisation.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, ensure};
use cinetik_ir::{self as ir, Builder, Id};

use super::geometry::{channels_first, channels_last, unsettled};
use super::storage::assign;
use super::{Family, OpCode};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

/// Takes the operand, scale, bias, running mean, running variance and the number of samples behind those two.
#[derive(Clone, Debug, PartialEq)]
pub struct BatchNorm {
    /// Whether each channel, the first axis, has one mean and variance, rather than each element.
    pub spatial: bool,
    /// In samples. At 0 the running statistics are the last minibatch's, at -1 those of all, and at infinity frozen.
    pub normalization_time_constant: f64,
    /// In samples: how far training leans on the running statistics instead of the minibatch's.
    pub blend_time_constant: f64,
    pub epsilon: f64,
    /// Only kept for CNTK's files.
    pub use_cudnn_engine: bool,
    /// Only kept for CNTK's files too, as its learners ignore it.
    pub disable_regularization: bool,
}

impl Family for BatchNorm {
    fn code(&self) -> OpCode {
        OpCode::BatchNormalization
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        if code != OpCode::BatchNormalization {
            return Ok(None);
        }
        Ok(Some(Self {
            spatial: attributes.required("spatial")?,
            normalization_time_constant: attributes.required("normalizationTimeConstant")?,
            blend_time_constant: attributes.required("blendTimeConstant")?,
            epsilon: attributes.required("epsilon")?,
            use_cudnn_engine: attributes.optional("useCuDNNEngine")?.unwrap_or(false),
            disable_regularization: attributes.optional("disableRegularization")?.unwrap_or(false),
        }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        Dictionary::new()
            .with("spatial", self.spatial)
            .with("normalizationTimeConstant", self.normalization_time_constant)
            .with("blendTimeConstant", self.blend_time_constant)
            .with("epsilon", self.epsilon)
            .with("useCuDNNEngine", self.use_cudnn_engine)
            .with("disableRegularization", self.disable_regularization)
    }

    fn arity(&self) -> RangeInclusive<usize> {
        5..=6
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        ensure!(self.blend_time_constant >= 0.0, "the blend time constant cannot be negative");
        ensure!(self.epsilon >= 0.0, "epsilon cannot be negative");
        let x = inputs[0].clone();
        let features: Shape = x.iter().copied().take(if self.spatial { 1 } else { x.rank() }).collect();
        if unsettled(&features[..]).is_none() {
            let count = features.total_size()?;
            for shape in &mut inputs[1..5] {
                if shape.has_inferred_dimension() {
                    *shape = if shape.rank() == features.rank() { features.clone() } else { count.into() };
                }
                let fits = shape.has_free_dimension() || shape.total_size()? == count;
                ensure!(fits, "scale, bias, mean and variance must each have {count} elements, but one is {shape}");
            }
        }
        ensure!(inputs[5..].iter().all(|count| count.iter().all(|&dim| dim == 1)), "the count must be one number");
        Ok(vec![x])
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        let is_static = matches!(DynamicAxes::common(&inputs[1..]), DynamicAxes::None | DynamicAxes::Unknown);
        ensure!(is_static, "only the first operand can have dynamic axes");
        Ok(inputs[0].axes.clone())
    }

    fn mixes_data_types(&self) -> bool {
        true
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], _: &[ir::Type]) -> Result<Vec<Id>> {
        // An image stays as it lies: with channels last if it comes from a convolution, and else a line for each.
        let (shape, has_channels) = (b.shape(inputs[0]), self.spatial && b.shape(inputs[0]).rank() > 1);
        let pixels: usize = shape.iter().skip(1).product();
        let by_lines = has_channels && !b.is_permuted(inputs[0]) && pixels >= 32;
        let (x, features) = match has_channels {
            true if by_lines => (b.reshape(inputs[0], [shape[0], pixels]), [shape[0], 1].into()),
            true => (channels_last(b, inputs[0]), shape[0].into()),
            false => (inputs[0], shape.clone()),
        };
        let [scale, bias, mean, variance] = [1, 2, 3, 4].map(|index| b.reshape(inputs[index], &features));
        let y = if b.is_training() {
            self.train(b, x, [scale, bias, mean, variance], &inputs[3..])?
        } else {
            let gain = b.mul(scale, self.inverse_deviation(b, b.detach(variance)));
            b.add(b.mul(x, gain), b.sub(bias, b.mul(b.detach(mean), gain)))
        };
        Ok(vec![if has_channels && !by_lines { channels_first(b, y) } else { b.reshape(y, shape) }])
    }
}

impl BatchNorm {
    fn inverse_deviation(&self, b: &Builder, variance: Id) -> Id {
        b.div(1.0, b.sqrt(b.add(variance, self.epsilon)))
    }

    /// The minibatch's share in the new running statistics.
    fn update_rate(&self, b: &Builder, samples: Id, seen: Id) -> Id {
        let rate = match self.normalization_time_constant {
            0.0 => b.constant(1.0),
            ..0.0 => b.div(samples, b.add(samples, seen)),
            time => {
                // 1 - exp(-r) as 2t / (1 + t) with t = tanh(r / 2), which keeps its digits when r is small.
                let half = b.tanh(b.mul(samples, 0.5 / time));
                b.div(b.mul(half, 2.0), b.add(half, 1.0))
            }
        };
        b.select(seen, rate, 1.0)
    }

    fn train(&self, b: &Builder, x: Id, [scale, bias, old_mean, old_variance]: [Id; 4], state: &[Id]) -> Result<Id> {
        let (features, samples) = (b.ty(scale), b.row_count(b.space(x)));
        let count = b.mul(samples, (b.ty(x).width() / features.width().max(1)) as f64);
        let average = |x| b.mul(b.sum_to(x, &features), b.div(1.0, b.max(count, 1.0)));
        let mean = average(x);
        let centred = b.sub(x, mean);
        let variance = average(b.mul(centred, centred));
        let inverse = self.inverse_deviation(b, variance);

        // The oldest files hold no count, and their statistics count as settled.
        let seen = state.get(2).map_or(b.constant(1.0), |&seen| b.reshape(seen, []));
        let rate = b.select(samples, self.update_rate(b, samples, seen), 0.0);
        let mix = |share, first, second| b.add(b.mul(share, first), b.mul(b.sub(1.0, share), second));
        let unbiased = b.mul(variance, b.div(count, b.max(b.sub(count, 1.0), 1.0)));
        let (new_mean, new_variance) = (mix(rate, mean, old_mean), mix(rate, unbiased, old_variance));
        let is_frozen = self.normalization_time_constant.min(self.blend_time_constant) == f64::INFINITY;
        let counted = if is_frozen { b.select(seen, seen, samples) } else { b.add(seen, samples) };
        state.iter().zip([new_mean, new_variance, counted]).try_for_each(|(&old, new)| assign(b, old, new))?;

        if self.blend_time_constant > 0.0 {
            let blend = b.select(seen, b.div(1.0, b.add(b.div(samples, self.blend_time_constant), 1.0)), 0.0);
            let mean = mix(blend, b.detach(new_mean), mean);
            let inverse = mix(blend, self.inverse_deviation(b, b.detach(new_variance)), inverse);
            return Ok(b.add(b.mul(b.sub(x, mean), b.mul(scale, inverse)), bias));
        }
        let y = b.add(b.mul(centred, b.mul(scale, inverse)), bias);
        // Linear in x, scale and bias, and laid out so that the backward pass needs only two sums.
        let (centred, gain, inverse) = (b.detach(centred), b.detach(b.mul(scale, inverse)), b.detach(inverse));
        let slope = b.mul(inverse, b.sub(scale, b.mul(b.mul(gain, inverse), average(b.mul(x, centred)))));
        let linear = b.add(b.add(b.mul(x, gain), b.mul(centred, slope)), b.sub(bias, b.mul(gain, mean)));
        Ok(b.with_gradient_of(y, linear))
    }
}
