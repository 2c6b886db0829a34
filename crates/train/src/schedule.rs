//! Values that change as training goes on, and the units of rates.

use cinetik_core::{Dictionary, Result, ensure, invalid};

/// How much has been trained on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    pub samples: usize,
    pub minibatches: usize,
    pub sweeps: usize,
}

impl Seen {
    pub(crate) fn advance(&mut self, samples: usize, ends_sweep: bool) {
        self.samples = self.samples.saturating_add(samples);
        self.minibatches = self.minibatches.saturating_add(1);
        self.sweeps = self.sweeps.saturating_add(ends_sweep.into());
    }
}

/// A value for each point of training. The last one holds for good. A number converts into a constant schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule<T = f64> {
    /// Each value, after the count at which it ends.
    stages: Vec<(usize, T)>,
    /// Counts are of samples, or of sweeps if this is zero.
    epoch_size: usize,
}

impl<T: Copy> Schedule<T> {
    /// Each value holds for the number of sweeps that comes before it.
    pub fn by_sweeps(stages: impl IntoIterator<Item = (usize, T)>) -> Result<Self> {
        Self::of_stages(0, stages)
    }

    /// Each value holds for the number of epochs that comes before it, an epoch being `epoch_size` samples.
    pub fn by_epochs(epoch_size: usize, stages: impl IntoIterator<Item = (usize, T)>) -> Result<Self> {
        ensure!(epoch_size > 0, "the epochs of a schedule must have at least one sample");
        Self::of_stages(epoch_size, stages)
    }

    fn of_stages(epoch_size: usize, stages: impl IntoIterator<Item = (usize, T)>) -> Result<Self> {
        let (mut ends, mut end) = (Vec::new(), 0usize);
        for (epochs, value) in stages {
            ensure!(epochs > 0, "value {} of a schedule lasts for no epoch", ends.len());
            end = end.saturating_add(epochs.saturating_mul(epoch_size.max(1)));
            ends.push((end, value));
        }
        ensure!(!ends.is_empty(), "a schedule needs at least one value");
        Ok(Self { stages: ends, epoch_size })
    }

    /// Whether the schedule counts sweeps rather than samples.
    pub fn is_sweep_based(&self) -> bool {
        self.epoch_size == 0
    }

    /// The value after `count` sweeps or samples.
    pub fn at(&self, count: usize) -> T {
        let stage = self.stages.partition_point(|&(end, _)| end <= count);
        self.stages[stage.min(self.stages.len() - 1)].1
    }

    /// The value once this much has been `seen`.
    pub fn after(&self, seen: Seen) -> T {
        self.at(self.count(seen))
    }

    pub fn values(&self) -> impl Iterator<Item = T> + '_ {
        self.stages.iter().map(|&(_, value)| value)
    }

    /// The same stages with other values.
    pub fn map<U>(&self, change: impl Fn(T) -> U) -> Schedule<U> {
        let stages = self.stages.iter().map(|&(end, value)| (end, change(value))).collect();
        Schedule { stages, epoch_size: self.epoch_size }
    }

    /// The schedule that begins only once this much has been `seen`.
    pub(crate) fn starting_at(mut self, seen: Seen) -> Self {
        let start = self.count(seen);
        self.stages.iter_mut().for_each(|(end, _)| *end = end.saturating_add(start));
        self
    }

    fn count(&self, seen: Seen) -> usize {
        if self.is_sweep_based() { seen.sweeps } else { seen.samples }
    }
}

impl<T> From<T> for Schedule<T> {
    fn from(value: T) -> Self {
        Self { stages: vec![(0, value)], epoch_size: 0 }
    }
}

/// A learning rate or a momentum, with the number of samples that it is meant for.
///
/// A minibatch of another size scales a learning rate in proportion, and raises a momentum to that power.
#[derive(Clone, Debug, PartialEq)]
pub struct Rate {
    pub schedule: Schedule,
    /// Zero stands for a minibatch of whatever size.
    samples: usize,
}

impl Rate {
    /// Applies once to each minibatch, whatever its size.
    pub fn per_minibatch(schedule: impl Into<Schedule>) -> Self {
        Self::per_samples(0, schedule)
    }

    /// Applies once to each sample.
    pub fn per_sample(schedule: impl Into<Schedule>) -> Self {
        Self::per_samples(1, schedule)
    }

    /// Applies once to this many samples, or with zero to each minibatch.
    pub fn per_samples(samples: usize, schedule: impl Into<Schedule>) -> Self {
        Self { schedule: schedule.into(), samples }
    }

    /// The momentum that decays to 1/e over this many samples.
    pub fn time_constant(samples: impl Into<Schedule>) -> Self {
        Self::per_sample(samples.into().map(|samples| (-1.0 / samples).exp()))
    }

    /// The number of samples that the rate is meant for; `None` for a minibatch of any size.
    pub fn samples(&self) -> Option<usize> {
        (self.samples > 0).then_some(self.samples)
    }

    /// As a learning rate: its share for each sample of a minibatch.
    pub(crate) fn share(&self, seen: Seen, minibatch: usize) -> f64 {
        self.schedule.after(seen) / self.samples().unwrap_or(minibatch) as f64
    }

    /// As a momentum: what remains after a minibatch.
    pub(crate) fn decay(&self, seen: Seen, minibatch: usize) -> f64 {
        let value = self.schedule.after(seen);
        self.samples().map_or(value, |samples| value.powf(minibatch as f64 / samples as f64))
    }

    /// The rate as CNTK's checkpoints hold it.
    pub(crate) fn to_dictionary(&self) -> Dictionary {
        let stages = self.schedule.stages.iter().map(|&(end, value)| (end.to_string(), value));
        Dictionary::new()
            .with("version", 2usize)
            .with("type", "TrainingParameterSchedule")
            .with("epoch_size", self.schedule.epoch_size)
            .with("ref_mb_size", self.samples)
            .with("schedule", stages.collect::<Dictionary>())
    }

    pub(crate) fn from_dictionary(stored: &Dictionary) -> Result<Self> {
        let values: &Dictionary = stored.required("schedule")?;
        let stage = |end: &String| {
            Ok((end.parse().map_err(|_| invalid!("a schedule has '{end}' for a count"))?, values.required(end)?))
        };
        let mut stages = values.keys().map(stage).collect::<Result<Vec<(usize, f64)>>>()?;
        ensure!(!stages.is_empty(), "a schedule has no values");
        stages.sort_by_key(|&(end, _)| end);
        // The first version knew two units: 0 for a sample and 1 for a minibatch.
        let samples = match stored.optional::<usize>("unit")? {
            Some(unit) => usize::from(unit == 0),
            None => stored.required("ref_mb_size")?,
        };
        Ok(Self { schedule: Schedule { stages, epoch_size: stored.required("epoch_size")? }, samples })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stages_last_their_epochs_and_the_last_for_good() {
        let schedule = Schedule::by_epochs(5, [(2, 0.1), (1, 0.2)]).unwrap();
        assert_eq!([0, 9, 10, 1000].map(|count| schedule.at(count)), [0.1, 0.1, 0.2, 0.2]);
        let seen = Seen { samples: 1000, minibatches: 10, sweeps: 1 };
        assert_eq!(Schedule::by_sweeps([(2, 32), (1, 64)]).unwrap().after(seen), 32);
        assert_eq!(schedule.starting_at(seen).at(1009), 0.1);
        assert!(Schedule::<f64>::by_sweeps([]).is_err());
    }

    #[test]
    fn units_scale_rates_and_momenta() {
        let seen = Seen::default();
        assert_eq!(Rate::per_minibatch(0.5).share(seen, 4), 0.125);
        assert_eq!(Rate::per_samples(2, 0.5).share(seen, 4), 0.25);
        assert_eq!(Rate::per_samples(2, 0.5).decay(seen, 4), 0.25);
        assert_eq!(Rate::time_constant(0.0).decay(seen, 4), 0.0);
    }

    #[test]
    fn stored_stages_are_ordered_by_number() {
        let rate = Rate::per_samples(3, Schedule::by_epochs(9, [(1, 0.1), (1, 0.2)]).unwrap());
        assert_eq!(Rate::from_dictionary(&rate.to_dictionary()).unwrap(), rate);
    }
}
