//! The update rules, each written once as a formula of the IR.
//!
//! Whatever is the same for every element is folded on the host into a few coefficients, which the formula reads as
//! run-time scalars. State is kept in the order and scale of CNTK's checkpoints.

use cinetik_core::{DataType, Result, ensure};
use cinetik_ir::{Builder, Id};

use crate::{Rate, Seen};

/// A running average of gradients.
#[derive(Clone, Debug, PartialEq)]
pub struct Momentum {
    pub decay: Rate,
    /// Whether a new gradient weighs `1 - decay`, so that momentum leaves the size of steps alone. Else it weighs 1.
    pub unit_gain: bool,
}

impl Momentum {
    /// Momentum in which a new gradient has weight 1, as most papers write it.
    pub fn classic(decay: Rate) -> Self {
        Self { decay, unit_gain: false }
    }
}

impl From<Rate> for Momentum {
    /// Momentum with unit gain.
    fn from(decay: Rate) -> Self {
        Self { decay, unit_gain: true }
    }
}

/// How a gradient becomes a step.
#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    Sgd,
    /// With a sparse gradient it is lazy: absent rows keep their values and their velocity.
    Momentum(Momentum),
    Nesterov(Momentum),
    /// With `normalize`, steps are divided by the mean of the multipliers that a parameter's elements get.
    AdaGrad {
        normalize: bool,
    },
    AdaDelta {
        rho: f64,
        epsilon: f64,
    },
    FsAdaGrad {
        momentum: Momentum,
        variance: Rate,
    },
    /// With `adamax`, a decaying maximum takes the place of the root mean square.
    Adam {
        momentum: Momentum,
        variance: Rate,
        epsilon: f64,
        adamax: bool,
    },
    /// Each element has a step size within `min..=max`, times `increase` while its gradient keeps its sign and else
    /// times `decrease`. For `normalize` see [`Rule::AdaGrad`].
    RmsProp {
        gamma: f64,
        increase: f64,
        decrease: f64,
        max: f64,
        min: f64,
        normalize: bool,
    },
}

/// What the host knows of one update.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub seen: Seen,
    pub samples: usize,
    /// The rule sees the summed gradient times this.
    pub scale: f64,
    /// The learning rate for that scaled gradient.
    pub rate: f64,
    /// What [`Rule::count`] gave for this update.
    pub count: f64,
    pub precision: DataType,
}

/// The run-time scalars of a formula, on the host or in a program. Each rule uses some.
#[derive(Clone, Copy, Default)]
pub(super) struct Coefficients<T> {
    pub rate: T,
    pub scale: T,
    /// The weights of the old average and of the gradient.
    pub mean: [T; 2],
    /// The weights of the old average and of the squared gradient.
    pub square: [T; 2],
    /// The rule's own.
    pub extra: T,
}

impl<T: Copy> Coefficients<T> {
    pub const COUNT: usize = 7;

    pub fn to_array(self) -> [T; 7] {
        [self.rate, self.scale, self.mean[0], self.mean[1], self.square[0], self.square[1], self.extra]
    }

    pub fn from_array([rate, scale, a, b, c, d, extra]: [T; 7]) -> Self {
        Self { rate, scale, mean: [a, b], square: [c, d], extra }
    }
}

impl Rule {
    /// Adam with the constants of its paper, for each minibatch.
    pub fn adam() -> Self {
        let (momentum, variance) = (Rate::per_minibatch(0.9).into(), Rate::per_minibatch(0.999));
        Self::Adam { momentum, variance, epsilon: 1e-8, adamax: false }
    }

    pub(super) fn momentum(&self) -> Option<&Momentum> {
        match self {
            Self::Momentum(momentum) | Self::Nesterov(momentum) => Some(momentum),
            Self::FsAdaGrad { momentum, .. } | Self::Adam { momentum, .. } => Some(momentum),
            _ => None,
        }
    }

    fn variance(&self) -> Option<&Rate> {
        if let Self::FsAdaGrad { variance, .. } | Self::Adam { variance, .. } = self { Some(variance) } else { None }
    }

    pub(super) fn check(&self) -> Result<()> {
        let decays = self.momentum().map(|momentum| &momentum.decay).into_iter().chain(self.variance());
        for decay in decays.flat_map(|rate| rate.schedule.values()) {
            ensure!((0.0..=1.0).contains(&decay), "a momentum must lie between 0 and 1, but is {decay}");
        }
        if let Self::Adam { epsilon, .. } | Self::AdaDelta { epsilon, .. } = *self {
            ensure!(epsilon >= 0.0, "epsilon must not be negative, but is {epsilon}");
        }
        if let Self::AdaDelta { rho, .. } = *self {
            ensure!((0.0..=1.0).contains(&rho), "AdaDelta: rho must lie between 0 and 1, but is {rho}");
        }
        if let Self::RmsProp { gamma, increase, decrease, max, min, .. } = *self {
            ensure!(0.0 < gamma && gamma < 1.0, "RMSProp: gamma must lie between 0 and 1, but is {gamma}");
            ensure!(increase > 1.0, "RMSProp: the increase must be above 1, but is {increase}");
            ensure!(
                0.0 < decrease && decrease < 1.0,
                "RMSProp: the decrease must lie between 0 and 1, but is {decrease}"
            );
            ensure!(0.0 < min && min < max, "RMSProp: 0 < min < max must hold, but min is {min} and max is {max}");
        }
        Ok(())
    }

    /// The number of arrays that the rule keeps for each parameter.
    pub(super) fn state_count(&self) -> usize {
        match self {
            Self::Sgd => 0,
            Self::Momentum(_) | Self::Nesterov(_) | Self::AdaGrad { .. } => 1,
            Self::AdaDelta { .. } | Self::FsAdaGrad { .. } | Self::Adam { .. } => 2,
            Self::RmsProp { .. } => 3,
        }
    }

    /// Whether rows that a sparse gradient lacks are left alone.
    pub(super) fn is_lazy(&self) -> bool {
        matches!(self, Self::Sgd | Self::Momentum(_) | Self::AdaGrad { .. })
    }

    /// Whether the rule needs [`Rule::count`].
    pub(super) fn counts(&self) -> bool {
        matches!(self, Self::FsAdaGrad { .. } | Self::Adam { .. } | Self::RmsProp { .. })
    }

    /// How much the state will have taken in after one more minibatch: updates, or for FSAdaGrad samples on average.
    pub(super) fn count(&self, before: f64, seen: Seen, samples: usize) -> f64 {
        let Self::FsAdaGrad { variance, .. } = self else { return before + 1.0 };
        let decay = variance.decay(seen, samples);
        decay * before + (1.0 - decay) * samples as f64
    }

    pub(super) fn coefficients(&self, moment: Moment) -> Coefficients<f64> {
        let Moment { seen, samples, scale, rate, count, precision } = moment;
        let (decay, gain) = self.momentum().map_or((0.0, 1.0), |momentum| {
            let decay = momentum.decay.decay(seen, samples);
            (decay, if momentum.unit_gain { 1.0 - decay } else { 1.0 })
        });
        let keep = self.variance().map_or(0.0, |variance| variance.decay(seen, samples));
        // A decay this close to 1 changes when rounded, and the two weights must still add up to 1.
        let squares = |keep: f64| [keep, (1.0 - precision.round(keep)) * scale * scale];
        let plain = Coefficients { rate, scale, mean: [decay, gain * scale], square: squares(keep), extra: 0.0 };
        match *self {
            Self::Sgd => Coefficients { rate: rate * scale, ..plain },
            Self::Momentum(_) | Self::Nesterov(_) => Coefficients { extra: gain * scale * rate, ..plain },
            Self::AdaGrad { .. } => Coefficients { rate: rate * scale, ..plain },
            Self::AdaDelta { rho, .. } => Coefficients { square: squares(rho), ..plain },
            Self::FsAdaGrad { .. } => Coefficients { extra: count.sqrt(), ..plain },
            Self::Adam { adamax, .. } => {
                let variance_bias = if adamax { 1.0 } else { (1.0 - keep.powf(count)).sqrt() };
                Coefficients { rate: rate * variance_bias / (1.0 - decay.powf(count)), ..plain }
            }
            Self::RmsProp { gamma, .. } => {
                // The first gradient sets the average.
                let (keep, first) = if count > 1.0 { (gamma, 0.0) } else { (0.0, 1.0) };
                Coefficients { rate: rate * scale, square: squares(keep), extra: first, ..plain }
            }
        }
    }

    /// What to take off a parameter whose summed gradient is `g`. `state` is replaced by its next values. If `lazy`,
    /// both hold only the rows that the minibatch touched.
    pub(super) fn step(&self, b: &Builder, k: &Coefficients<Id>, g: Id, state: &mut [Id], lazy: bool) -> Id {
        let blend = |[keep, take]: [Id; 2], old, new| b.add(b.mul(keep, old), b.mul(take, new));
        let normalized = |multiplier: Id, normalize: bool| {
            let count = || b.mul(b.row_count(b.space(multiplier)), b.ty(multiplier).width() as f64);
            let rate = if normalize { b.mul(k.rate, b.div(count(), b.sum_all(multiplier))) } else { k.rate };
            b.mul(rate, b.mul(multiplier, g))
        };
        match (self, state) {
            (Self::Sgd, _) => b.mul(k.rate, g),
            // CNTK's lazy velocity leaves the rate out, which shows once the rate changes.
            (Self::Momentum(_), [velocity]) if lazy => {
                *velocity = blend(k.mean, *velocity, g);
                b.mul(k.rate, *velocity)
            }
            (Self::Momentum(_), [velocity]) => {
                *velocity = blend([k.mean[0], k.extra], *velocity, g);
                *velocity
            }
            (Self::Nesterov(_), [velocity]) => {
                *velocity = blend([k.mean[0], k.extra], *velocity, g);
                blend([k.mean[0], k.extra], *velocity, g)
            }
            (&Self::AdaGrad { normalize }, [squares]) => {
                *squares = b.add(*squares, b.mul(k.square[1], b.mul(g, g)));
                normalized(b.div(1.0, b.sqrt(b.add(*squares, 1e-16))), normalize)
            }
            (&Self::AdaDelta { rho, epsilon }, [squares, squared_steps]) => {
                *squares = blend(k.square, *squares, b.mul(g, g));
                let ratio = b.div(b.add(*squared_steps, epsilon), b.add(*squares, epsilon));
                let step = b.mul(b.sqrt(ratio), b.mul(k.scale, g));
                *squared_steps = b.add(b.mul(rho, *squared_steps), b.mul(1.0 - rho, b.mul(step, step)));
                b.mul(k.rate, step)
            }
            (Self::FsAdaGrad { .. }, [squares, mean]) => {
                *squares = blend(k.square, *squares, b.mul(g, g));
                let multiplier = b.select(*squares, b.min(b.div(k.extra, b.sqrt(*squares)), 10.0), 1.0);
                *mean = blend(k.mean, *mean, b.mul(multiplier, g));
                b.mul(k.rate, *mean)
            }
            (&Self::Adam { epsilon, adamax, .. }, [spread, mean]) => {
                *mean = blend(k.mean, *mean, g);
                let size = if adamax {
                    *spread = b.max(b.mul(k.square[0], *spread), b.abs(b.mul(k.scale, g)));
                    *spread
                } else {
                    *spread = blend(k.square, *spread, b.mul(g, g));
                    b.sqrt(*spread)
                };
                b.mul(k.rate, b.div(*mean, b.add(size, epsilon)))
            }
            (&Self::RmsProp { increase, decrease, max, min, normalize, .. }, [squares, sign, size]) => {
                *squares = blend(k.square, *squares, b.mul(g, g));
                // A size that grew without limit would overflow in the mean multiplier, and make every weight NaN.
                let max = max.min(1e24);
                let (old_sign, old_size) = (*sign, b.select(k.extra, 0.02, *size));
                *sign = b.sub(b.less(0.0, g), b.less(g, 0.0));
                let (larger, smaller) = (b.min(b.mul(old_size, increase), max), b.max(b.mul(old_size, decrease), min));
                *size = b.select(b.less(0.0, b.mul(old_sign, *sign)), larger, smaller);
                normalized(b.div(*size, b.sqrt(b.add(*squares, 1e-6))), normalize)
            }
            _ => unreachable!("a rule gets as many arrays as `state_count` says"),
        }
    }
}
