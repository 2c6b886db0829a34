//! Ops that draw random numbers.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use cinetik_core::{DataType, Dictionary, Result, Shape, ensure, invalid, try_filled};
use cinetik_ir::{self as ir, Id, Scalar};

use super::geometry::require;
use super::host::on_host;
use super::storage::{data_type_from_number, data_type_number};
use super::{Family, OpCode};
use crate::Type;
use crate::lower::Lowering;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distribution {
    Uniform { low: f64, high: f64 },
    Normal { mean: f64, scale: f64 },
    Gumbel { location: f64, scale: f64 },
    Bernoulli { mean: f64 },
}

impl Distribution {
    fn stored(self) -> (&'static str, Vec<f64>) {
        match self {
            Self::Uniform { low, high } => ("uniform", vec![low, high]),
            Self::Normal { mean, scale } => ("normal", vec![mean, scale]),
            Self::Gumbel { location, scale } => ("gumbel", vec![location, scale]),
            Self::Bernoulli { mean } => ("bernoulli", vec![mean]),
        }
    }

    fn restore(name: &str, numbers: &[f64]) -> Result<Self> {
        match (name, numbers) {
            ("uniform", &[low, high]) => Ok(Self::Uniform { low, high }),
            ("normal", &[mean, scale]) => Ok(Self::Normal { mean, scale }),
            ("gumbel", &[location, scale]) => Ok(Self::Gumbel { location, scale }),
            ("bernoulli", &[mean]) => Ok(Self::Bernoulli { mean }),
            _ => Err(invalid!("there is no distribution '{name}' with the parameters {numbers:?}")),
        }
    }

    fn check(self) -> Result<()> {
        let (holds, rule) = match self {
            Self::Uniform { low, high } => (low < high, "the low end must be less than the high one"),
            Self::Normal { scale, .. } | Self::Gumbel { scale, .. } => (scale >= 0.0, "the scale cannot be negative"),
            Self::Bernoulli { mean } => ((0.0..=1.0).contains(&mean), "the mean must lie between 0 and 1"),
        };
        require!(holds, "{self:?}: {rule}");
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Random {
    /// In training, zeroes each element with probability `rate` and scales the others to keep the mean.
    Dropout { rate: f64, seed: u64 },
    /// Draws a tensor of this shape and element type, or else one like the operand.
    Draw { distribution: Distribution, tensor: Option<(Shape, DataType)>, seed: u64 },
}

impl Random {
    pub fn dropout(rate: f64, seed: u64) -> Result<Self> {
        ensure!((0.0..1.0).contains(&rate), "a dropout rate must be at least 0 and less than 1, not {rate}");
        Ok(Self::Dropout { rate, seed })
    }
}

pub(super) fn read_seed(attributes: &Dictionary) -> Result<u64> {
    Ok(attributes.optional::<usize>("rngSeed")?.map_or_else(crate::next_random_seed, |seed| seed as u64))
}

pub(super) fn seed_attributes(seed: u64) -> Dictionary {
    Dictionary::new().with("rngSeed", seed as usize).with("rngOffset", 0usize)
}

impl Family for Random {
    fn code(&self) -> OpCode {
        if let Self::Dropout { .. } = self { OpCode::Dropout } else { OpCode::RandomDistribution }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            // As in CNTK, a rate that is set later is checked when it is used.
            OpCode::Dropout => {
                Self::Dropout { rate: attributes.required("dropoutRate")?, seed: read_seed(attributes)? }
            }
            OpCode::RandomDistribution => Self::Draw {
                distribution: Distribution::restore(
                    attributes.required("randomDistributionType")?,
                    &attributes.required::<Vec<f64>>("randomDistributionArgs")?,
                )?,
                tensor: match attributes.optional("newShape")? {
                    Some(shape) => Some((shape, data_type_from_number(attributes.required("newDataType")?)?)),
                    None => None,
                },
                seed: read_seed(attributes)?,
            },
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        match self {
            Self::Dropout { rate, seed } => seed_attributes(*seed).with("dropoutRate", *rate),
            Self::Draw { distribution, tensor, seed } => {
                let (name, numbers) = distribution.stored();
                let all = seed_attributes(*seed).with("randomDistributionType", name);
                tensor.iter().fold(all.with("randomDistributionArgs", numbers), |all, (shape, data_type)| {
                    all.with("newShape", shape.clone()).with("newDataType", data_type_number(*data_type))
                })
            }
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        if let Self::Draw { tensor: Some(_), .. } = self { 0..=0 } else { 1..=1 }
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let Self::Draw { distribution, tensor, .. } = self else { return Ok(inputs.to_vec()) };
        distribution.check()?;
        match tensor {
            Some((shape, _)) => shape.total_size().map(|_| vec![shape.clone()]),
            None => Ok(inputs.to_vec()),
        }
    }

    fn adjust(&self, _: &[Type], outputs: &mut [Type]) {
        if let Self::Draw { tensor: Some((_, data_type)), .. } = self {
            outputs[0].data_type = Some(*data_type);
        }
    }

    fn reads(&self, _: usize) -> bool {
        matches!(self, Self::Dropout { .. })
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let uniform = |seed| match self {
            Self::Draw { tensor: Some(_), .. } => next_of_stream(b, seed, &outputs[0]),
            _ => b.random(b.seed(seed), outputs[0].clone()),
        };
        Ok(vec![match *self {
            Self::Dropout { rate, .. } if rate == 0.0 || !b.is_training() => inputs[0],
            Self::Dropout { rate, seed } => {
                Self::dropout(rate, seed)?;
                b.mul(inputs[0], b.select(b.less(uniform(seed), rate), 0.0, 1.0 / (1.0 - rate)))
            }
            Self::Draw { distribution, seed, .. } => match distribution {
                Distribution::Uniform { low, high } => b.add(b.mul(uniform(seed), high - low), low),
                Distribution::Bernoulli { mean } => b.less(uniform(seed), mean),
                Distribution::Gumbel { location, scale } => {
                    b.sub(location, b.mul(b.log(b.neg(b.log(uniform(seed)))), scale))
                }
                Distribution::Normal { mean, scale } => {
                    // The method of Box and Muller.
                    let radius = b.sqrt(b.mul(b.log(uniform(seed)), -2.0));
                    let direction = b.map(Scalar::Cos, &[b.mul(uniform(!seed), TAU)]);
                    b.add(b.mul(b.mul(radius, direction), scale), mean)
                }
            },
        }])
    }
}

/// Uniform numbers that go on where the last call stopped, so that two draws equal one of twice the size, as in CNTK.
fn next_of_stream(b: &Lowering, seed: u64, ty: &ir::Type) -> Id {
    let (count, counter) = (ty.width(), b.draw_counter(ty.width()));
    let [numbers] = on_host(b, "RandomDistribution", &[b.constant(0.0)], [ty.clone()], move |_, call| {
        let mut numbers = try_filled(count, 0.0)?;
        let draw = |index: usize| ir::random::uniform(seed, call.seeds[counter].wrapping_add(index as u64)).into();
        numbers.iter_mut().enumerate().for_each(|(index, number)| *number = draw(index));
        Ok([numbers])
    });
    numbers
}
