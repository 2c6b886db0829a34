//! What any rule can be combined with.

use cinetik_core::{Result, ensure};

use crate::Schedule;

/// A limit on a parameter's mean gradient.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clipping {
    /// Each element is cut off at this size.
    Elements(f64),
    /// Each parameter's gradient is scaled down to this Euclidean norm.
    Norm(f64),
}

/// What happens before and after a rule's update.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// Whether the rule sees the mean of the samples' gradients, as papers have it, rather than their sum.
    ///
    /// SGD and momentum step alike either way. Rules that divide by the gradient's size do not: with the sum, Adam's
    /// steps are smaller by the size of the minibatch.
    pub mean_gradient: bool,
    /// Comes first.
    pub clipping: Option<Clipping>,
    /// This much of each parameter is added to its mean gradient.
    pub l2: f64,
    /// The standard deviation of Gaussian noise that is added to the parameters after each update.
    pub noise: Schedule,
    /// Last, parameters move towards zero by this times the minibatch's learning rate.
    pub l1: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { mean_gradient: true, clipping: None, l2: 0.0, noise: 0.0.into(), l1: 0.0 }
    }
}

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        let noises = self.noise.values().map(|deviation| ("the deviation of the noise", deviation));
        let sizes =
            [("the L1 weight", self.l1), ("the L2 weight", self.l2), ("the clipping threshold", self.threshold())];
        for (name, size) in noises.chain(sizes) {
            ensure!(size >= 0.0, "{name} must not be negative, but is {size}");
        }
        Ok(())
    }

    pub(super) fn threshold(&self) -> f64 {
        self.clipping.map_or(0.0, |(Clipping::Elements(threshold) | Clipping::Norm(threshold))| threshold)
    }

    pub(super) fn has_noise(&self) -> bool {
        self.noise.values().any(|deviation| deviation > 0.0)
    }
}
