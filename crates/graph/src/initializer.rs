//! Recipes for the first value of a parameter.

use cinetik_core::{Array, DataType, Element, Result, Shape, ensure, try_filled, with_element};
use cinetik_cpu::{DRAWS, map_in_parallel, normal_draws, uniform_draws};
use parking_lot::Mutex;

use crate::next_random_seed;

/// How a parameter gets its first value, once its shape is settled.
///
/// ```
/// # use cinetik_graph::{Initializer, Parameter};
/// let weights = Parameter::new("W", [300, 10], Initializer::he_normal().scaled(0.5).with_seed(7))?;
/// let bias = Parameter::new("b", 10, 0.0)?;
/// # Ok::<(), cinetik_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Initializer {
    /// This number everywhere.
    Constant(f64),
    /// These numbers. Their shape may differ from the parameter's by dimensions of 1.
    Values(Array),
    Random(Random),
    /// The kernel with which a transposed convolution upsamples each channel by bilinear interpolation.
    Bilinear {
        width: usize,
        height: usize,
    },
}

/// Independent draws from a distribution.
#[derive(Clone, Debug, PartialEq)]
pub struct Random {
    pub distribution: Distribution,
    /// The factor on every draw.
    pub scale: f64,
    /// How many axes are outputs: the last ones before the filter's or, if negative, the first ones. 1 if `None`.
    pub output_rank: Option<isize>,
    /// How many last axes are a convolution's filter, which counts towards both fan-in and fan-out. 0 if `None`.
    pub filter_rank: Option<usize>,
    /// Taken from [`next_random_seed`] if `None`.
    pub seed: Option<u64>,
}

/// A distribution with mean 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Uniform between -1 and 1.
    Uniform,
    /// Normal with variance 1.
    Normal,
    /// Normal with variance 1, less the draws beyond 2.
    TruncatedNormal,
    /// Uniform with variance `1 / fan_in`.
    Xavier,
    /// Uniform with variance `2 / (fan_in + fan_out)`.
    GlorotUniform,
    /// Normal with variance `2 / (fan_in + fan_out)`.
    GlorotNormal,
    /// Uniform with variance `2 / fan_in`.
    HeUniform,
    /// Normal with variance `2 / fan_in`.
    HeNormal,
}

impl Distribution {
    pub const ALL: [Self; 8] = [
        Self::Uniform,
        Self::Normal,
        Self::TruncatedNormal,
        Self::Xavier,
        Self::GlorotUniform,
        Self::GlorotNormal,
        Self::HeUniform,
        Self::HeNormal,
    ];
}

impl Initializer {
    /// Uniform between `-bound` and `bound`.
    pub fn uniform(bound: f64) -> Self {
        Self::from(Distribution::Uniform).scaled(bound)
    }

    /// Normal with this standard deviation.
    pub fn normal(deviation: f64) -> Self {
        Self::from(Distribution::Normal).scaled(deviation)
    }

    /// Normal with this standard deviation, less the draws beyond twice as much.
    pub fn truncated_normal(deviation: f64) -> Self {
        Self::from(Distribution::TruncatedNormal).scaled(deviation)
    }

    /// See [`Distribution::Xavier`].
    pub fn xavier() -> Self {
        Distribution::Xavier.into()
    }

    /// See [`Distribution::GlorotUniform`]. Layers use it unless told otherwise.
    pub fn glorot_uniform() -> Self {
        Distribution::GlorotUniform.into()
    }

    /// See [`Distribution::GlorotNormal`].
    pub fn glorot_normal() -> Self {
        Distribution::GlorotNormal.into()
    }

    /// See [`Distribution::HeUniform`].
    pub fn he_uniform() -> Self {
        Distribution::HeUniform.into()
    }

    /// See [`Distribution::HeNormal`].
    pub fn he_normal() -> Self {
        Distribution::HeNormal.into()
    }

    /// Multiplies random draws by `factor`.
    pub fn scaled(self, factor: f64) -> Self {
        self.map_random(|random| Random { scale: random.scale * factor, ..random })
    }

    /// Makes random draws the same in every run, whatever else the program builds.
    pub fn with_seed(self, seed: u64) -> Self {
        self.map_random(|random| Random { seed: Some(seed), ..random })
    }

    /// Sets those of [`Random::output_rank`] and [`Random::filter_rank`] that were left open.
    pub fn with_ranks(self, output_rank: Option<isize>, filter_rank: Option<usize>) -> Self {
        self.map_random(|random| Random {
            output_rank: random.output_rank.or(output_rank),
            filter_rank: random.filter_rank.or(filter_rank),
            ..random
        })
    }

    /// Fixes any seed that was left open. Called as a parameter is made, so its value does not depend on when it is read.
    pub fn seeded(self) -> Self {
        self.map_random(|random| Random { seed: Some(random.seed.unwrap_or_else(next_random_seed)), ..random })
    }

    fn map_random(self, change: impl FnOnce(Random) -> Random) -> Self {
        if let Self::Random(random) = self { Self::Random(change(random)) } else { self }
    }

    /// Fails if no shape could make this initializer valid.
    pub fn check(&self) -> Result<()> {
        if let Self::Random(Random { distribution, scale, .. }) = self {
            ensure!(scale.is_finite() && *scale > 0.0, "{distribution:?} needs a positive scale, not {scale}");
        }
        Ok(())
    }

    /// The value for a settled `shape`.
    pub fn sample(&self, shape: &Shape, data_type: DataType) -> Result<Array> {
        self.check()?;
        let values = match self {
            Self::Constant(value) => return Array::filled(shape, data_type, *value),
            Self::Values(values) => {
                let long = |shape: &Shape| shape.iter().copied().filter(|&dim| dim != 1).collect::<Shape>();
                let given = values.shape();
                ensure!(long(given) == long(shape), "initial values of shape {given} do not fit shape {shape}");
                values.reshape(shape)?
            }
            Self::Random(random) => with_element!(data_type, T => Array::new(shape, random.draw::<T>(shape)?)?),
            Self::Bilinear { width, height } => bilinear(shape, *width, *height)?,
        };
        values.cast(data_type)
    }
}

impl Random {
    fn draw<T: Element>(&self, shape: &Shape) -> Result<Vec<T>> {
        use Distribution::*;
        const BLOCKS_FOR_A_THREAD: usize = 128;

        let mut values = try_filled(shape.total_size()?, T::default())?;
        let spread = match self.distribution {
            Uniform | Normal | TruncatedNormal => 1.0,
            scaled => {
                let (fan_in, fan_out) = self.fans(shape)?;
                match scaled {
                    Xavier => 3.0 / fan_in,
                    GlorotUniform => 6.0 / (fan_in + fan_out),
                    GlorotNormal => 2.0 / (fan_in + fan_out),
                    HeUniform => 6.0 / fan_in,
                    _ => 2.0 / fan_in,
                }
            }
        };
        let (scale, seed) = (self.scale * f64::sqrt(spread), self.seed.unwrap_or_else(next_random_seed));
        let set = |(value, draw): (&mut T, f32)| *value = T::from_f64(scale * f64::from(draw));
        if self.distribution == TruncatedNormal {
            let draws = (0..).flat_map(|block| normal_draws(seed, block)).filter(|draw| draw.abs() <= 2.0);
            values.iter_mut().zip(draws).for_each(set);
            return Ok(values);
        }
        let draws = |block| match self.distribution {
            Normal | GlorotNormal | HeNormal => normal_draws(seed, block),
            _ => uniform_draws(seed, block).map(|draw| 2.0 * draw - 1.0),
        };
        let shares: Vec<_> = values.chunks_mut(BLOCKS_FOR_A_THREAD * DRAWS).map(Mutex::new).collect();
        map_in_parallel(shares.len(), |share| {
            for (slots, block) in shares[share].lock().chunks_mut(DRAWS).zip(share * BLOCKS_FOR_A_THREAD..) {
                slots.iter_mut().zip(draws(block)).for_each(set);
            }
        });
        Ok(values)
    }

    /// How many inputs feed one output, and how many outputs one input feeds.
    fn fans(&self, shape: &Shape) -> Result<(f64, f64)> {
        let (outputs, filter) =
            (self.output_rank.unwrap_or(shape.rank().min(1) as isize), self.filter_rank.unwrap_or(0));
        let fits = outputs.unsigned_abs().saturating_add(filter) <= shape.rank();
        ensure!(fits, "shape {shape} has too few axes for output rank {outputs} and filter rank {filter}");
        let (channels, window) = shape.split_at(shape.rank() - filter);
        let fan = |dims: &[usize]| dims.iter().chain(window).product::<usize>() as f64;
        Ok(if outputs < 0 {
            let (outputs, inputs) = channels.split_at(outputs.unsigned_abs());
            (fan(inputs), fan(outputs))
        } else {
            let (inputs, outputs) = channels.split_at(channels.len() - outputs as usize);
            (fan(inputs), fan(outputs))
        })
    }
}

fn bilinear(shape: &Shape, width: usize, height: usize) -> Result<Array> {
    let channels = shape.first().copied().unwrap_or_default();
    ensure!(
        shape[..] == [channels, channels, height, width],
        "a bilinear kernel has shape (channels, channels, {height}, {width}), not {shape}"
    );
    let tent = |at: usize, size: usize| 1.0 - (at as f64 - (size - 1) as f64 / 2.0).abs() / size.div_ceil(2) as f64;
    let mut values = try_filled(shape.total_size()?, 0.0)?;
    for kernel in values.chunks_mut((height * width).max(1)).step_by(channels + 1) {
        kernel.iter_mut().enumerate().for_each(|(i, value)| *value = tent(i / width, height) * tent(i % width, width));
    }
    Array::new(shape, values)
}

impl From<f64> for Initializer {
    fn from(value: f64) -> Self {
        Self::Constant(value)
    }
}

impl From<Array> for Initializer {
    fn from(values: Array) -> Self {
        Self::Values(values)
    }
}

impl From<Distribution> for Initializer {
    fn from(distribution: Distribution) -> Self {
        Self::Random(Random { distribution, scale: 1.0, output_rank: None, filter_rank: None, seed: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(initializer: Initializer, shape: impl Into<Shape>) -> Result<Vec<f64>> {
        initializer.sample(&shape.into(), DataType::Float32)?.to_vec()
    }

    #[test]
    fn variances_and_bounds_follow_the_fans() {
        let he = |outputs, filter| Initializer::he_normal().with_ranks(Some(outputs), Some(filter));
        let (normal, flat) = (6.0, 3f64.sqrt());
        // The last column is the greatest draw, in standard deviations.
        let cases = [
            (Initializer::uniform(2.0), 4.0 / 3.0, flat),
            (Initializer::normal(2.0), 4.0, normal),
            (Initializer::truncated_normal(2.0), 4.0 * 0.7737, 2.274),
            (Initializer::xavier(), 1.0 / 8400.0, flat),
            (Initializer::glorot_uniform(), 2.0 / 8411.0, flat),
            (Initializer::glorot_normal().with_ranks(Some(-1), Some(2)), 2.0 / (2310.0 + 3080.0), normal),
            (Initializer::he_uniform().scaled(3.0), 18.0 / 8400.0, flat),
            (he(2, 0), 2.0 / 1200.0, normal),
            (he(-1, 2), 2.0 / 2310.0, normal),
            (he(1, 2), 2.0 / 3080.0, normal),
            (he(1, 1), 2.0 / 13200.0, normal),
        ];
        for (initializer, variance, reach) in cases {
            let values = drawn(initializer.clone().with_seed(1), [40, 30, 7, 11]).unwrap();
            let mean = |power| values.iter().map(|x| x.powi(power)).sum::<f64>() / values.len() as f64;
            assert!(mean(1).abs() < 0.02 * f64::sqrt(variance), "{initializer:?}");
            assert!((mean(2) / variance - 1.0).abs() < 0.02, "{initializer:?}");
            assert!(values.iter().all(|x| x.abs() <= reach * f64::sqrt(variance)), "{initializer:?}");
        }
    }

    #[test]
    fn a_seed_decides_the_draws() {
        let with_seed = |seed| drawn(Initializer::normal(1.0).with_seed(seed), 9).unwrap();
        assert_eq!(with_seed(3), with_seed(3));
        assert_ne!(with_seed(3), with_seed(4));
        assert_ne!(Initializer::xavier().seeded(), Initializer::xavier().seeded());
    }

    #[test]
    fn bilinear_kernels_keep_channels_apart() {
        let tent = [0.25, 0.5, 0.25, 0.5, 1.0, 0.5, 0.25, 0.5, 0.25];
        let kernel = |size| Initializer::Bilinear { width: size, height: size };
        assert_eq!(drawn(kernel(3), [2, 2, 3, 3]).unwrap(), [tent, [0.0; 9], [0.0; 9], tent].concat());
        assert_eq!(drawn(kernel(4), [1, 1, 4, 4]).unwrap()[4..8], [0.1875, 0.5625, 0.5625, 0.1875]);
    }

    #[test]
    fn what_does_not_fit_is_an_error() {
        let message = |initializer| drawn(initializer, [2, 3]).unwrap_err().to_string();
        assert!(message(Initializer::uniform(0.0)).contains("positive scale"));
        assert!(message(Initializer::xavier().with_ranks(Some(1), Some(2))).contains("too few axes"));
        assert!(message(Initializer::Bilinear { width: 3, height: 2 }).contains("not (2, 3)"));
        assert!(message(Array::new([3, 2], vec![0.0f32; 6]).unwrap().into()).contains("do not fit"));
    }
}
