//! Learners by the names that CNTK's scripts give them and their arguments, for bindings.

use cinetik_core::invalid;
use cinetik_graph::Parameter;

use super::{Clipping, Learner, Momentum, Options, Rule};
use crate::Rate;

/// The arguments of a call such as `momentum_sgd(parameters, lr, momentum)` in another language.
pub trait Settings {
    type Error: From<cinetik_core::Error>;

    fn number(&self, key: &str) -> Result<f64, Self::Error>;
    fn flag(&self, key: &str) -> Result<bool, Self::Error>;
    fn rate(&self, key: &str) -> Result<Rate, Self::Error>;

    /// The learner that the function called `name` makes of these arguments.
    fn learner(&self, name: &str, parameters: Vec<Parameter>, mean_gradient: bool) -> Result<Learner, Self::Error> {
        let threshold = Some(self.number("gradient_clipping_threshold_per_sample")?).filter(|&it| it != f64::INFINITY);
        let truncates = self.flag("gradient_clipping_with_truncation")?;
        let options = Options {
            mean_gradient,
            clipping: threshold.map(if truncates { Clipping::Elements } else { Clipping::Norm }),
            l1: self.number("l1_regularization_weight")?,
            l2: self.number("l2_regularization_weight")?,
            noise: self.rate("gaussian_noise_injection_std_dev")?.schedule,
        };
        Ok(Learner::with_options(rule(name, self)?, parameters, self.rate("lr")?, options)?)
    }
}

fn rule<S: Settings + ?Sized>(name: &str, settings: &S) -> Result<Rule, S::Error> {
    let (number, flag, rate) = (|key| settings.number(key), |key| settings.flag(key), |key| settings.rate(key));
    let momentum = || Ok::<_, S::Error>(Momentum { decay: rate("momentum")?, unit_gain: flag("unit_gain")? });
    Ok(match name {
        "sgd" => Rule::Sgd,
        "momentum_sgd" => Rule::Momentum(momentum()?),
        "nesterov" => Rule::Nesterov(momentum()?),
        "adagrad" => Rule::AdaGrad { normalize: flag("need_ave_multiplier")? },
        "adadelta" => Rule::AdaDelta { rho: number("rho")?, epsilon: number("epsilon")? },
        "fsadagrad" => Rule::FsAdaGrad { momentum: momentum()?, variance: rate("variance_momentum")? },
        "adam" => Rule::Adam {
            momentum: momentum()?,
            variance: rate("variance_momentum")?,
            epsilon: number("epsilon")?,
            adamax: flag("adamax")?,
        },
        "rmsprop" => Rule::RmsProp {
            gamma: number("gamma")?,
            increase: number("inc")?,
            decrease: number("dec")?,
            max: number("max")?,
            min: number("min")?,
            normalize: flag("need_ave_multiplier")?,
        },
        _ => return Err(invalid!("there is no learner '{name}'").into()),
    })
}
