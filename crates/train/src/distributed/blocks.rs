//! Block momentum: blockwise model-update filtering (Chen and Huo, 2016).

use cinetik_core::{Array, Result, ensure, with_element};
use cinetik_distributed::Communicator;
use parking_lot::Mutex;

use crate::Learner;

/// How the workers' models are merged after each block.
///
/// With `d` the sum of what the block has taken off each worker's weights, and `m` the momentum, the velocity becomes
/// `m * velocity + (1 - m) * learning_rate * d`, and is taken off the weights from before the block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlockMomentum {
    /// The samples of all workers together.
    pub block_size: usize,
    /// The samples over which the velocity decays to `1/e`. By default `m` is `1 - 1 / workers` for a whole block.
    pub time_constant: Option<f64>,
    /// Whether the next block starts ahead by `m * velocity`.
    pub nesterov: bool,
    /// Whether the learner forgets its own momentum and other averages after each block.
    pub reset_momentum: bool,
    pub learning_rate: f64,
}

impl BlockMomentum {
    /// With CNTK's defaults: Nesterov's step, resetting, and a rate of 1.
    pub const fn new(block_size: usize) -> Self {
        Self { block_size, time_constant: None, nesterov: true, reset_momentum: true, learning_rate: 1.0 }
    }
}

pub(super) struct Blocks {
    pub settings: BlockMomentum,
    workers: usize,
    state: Mutex<Block>,
}

#[derive(Default)]
struct Block {
    samples: usize,
    /// The weights at its start.
    start: Vec<Array>,
    /// None before the first merge.
    velocity: Vec<Array>,
}

fn weights(learner: &Learner) -> Result<Vec<Array>> {
    learner.parameters().iter().map(|parameter| parameter.value()).collect()
}

/// `a * x + b * y`.
fn blend(a: f64, x: &Array, b: f64, y: &Array) -> Result<Array> {
    with_element!(x.data_type(), T => {
        let (xs, ys) = (x.values::<T>()?, y.values::<T>()?);
        Array::new(x.shape(), xs.iter().zip(ys.iter()).map(|(x, y)| a as T * x + b as T * y).collect::<Vec<_>>())
    })
}

impl Blocks {
    pub fn new(settings: BlockMomentum, workers: usize) -> Result<Self> {
        let BlockMomentum { block_size, time_constant, learning_rate, .. } = settings;
        ensure!(block_size >= workers, "a block of {block_size} samples is too small for {workers} workers");
        let time_constant = time_constant.unwrap_or(0.0);
        ensure!(time_constant >= 0.0, "block momentum's time constant must not be negative, but is {time_constant}");
        ensure!(learning_rate.is_finite(), "the block learning rate must be a finite number, but is {learning_rate}");
        Ok(Self { settings, workers, state: Mutex::default() })
    }

    /// Starts a block from the present weights.
    pub fn begin(&self, learner: &Learner) -> Result<()> {
        let mut block = self.state.lock();
        (block.start, block.samples) = (weights(learner)?, 0);
        Ok(())
    }

    /// Forgets the block under way, and takes up a `velocity`.
    pub fn restore(&self, velocity: Vec<Array>) {
        *self.state.lock() = Block { velocity, ..Block::default() };
    }

    pub fn velocity(&self) -> Vec<Array> {
        self.state.lock().velocity.clone()
    }

    /// Counts samples of all workers, and tells whether the block is full. Each worker's part is a whole number.
    pub fn add(&self, samples: usize) -> bool {
        let mut block = self.state.lock();
        block.samples += samples;
        block.samples / self.workers >= self.settings.block_size / self.workers
    }

    fn momentum(&self, samples: usize) -> f64 {
        let (samples, BlockMomentum { block_size, time_constant, .. }) = (samples as f64, self.settings);
        let usual = || (1.0 - 1.0 / self.workers as f64).powf(samples / block_size as f64);
        time_constant.map_or_else(usual, |time_constant| (-samples / time_constant).exp())
    }

    /// Ends the block, which leaves all workers with the same weights, and tells how many samples it had.
    pub fn merge(&self, learner: &Learner, communicator: &Communicator) -> Result<usize> {
        let block = &mut *self.state.lock();
        let samples = std::mem::take(&mut block.samples);
        if samples == 0 {
            return Ok(0);
        }
        let change = |(start, now): (&Array, Array)| blend(1.0, start, -1.0, &now);
        let changes = block.start.iter().zip(weights(learner)?).map(change).collect::<Result<Vec<_>>>()?;
        let momentum = self.momentum(samples);
        let gain = (1.0 - momentum) * self.settings.learning_rate;
        let reach = if self.settings.nesterov { 1.0 + momentum } else { 1.0 };
        let mut before = std::mem::take(&mut block.velocity).into_iter();
        let sums = communicator.aggregate(&changes)?;
        for ((parameter, start), sum) in learner.parameters().iter().zip(&mut block.start).zip(sums) {
            let velocity = match before.next() {
                Some(velocity) => blend(gain, &sum, momentum, &velocity)?,
                None => blend(gain, &sum, 0.0, &sum)?,
            };
            parameter.set_value(blend(1.0, start, -reach, &velocity)?)?;
            *start = parameter.value()?;
            block.velocity.push(velocity);
        }
        if self.settings.reset_momentum {
            learner.reset_state();
        }
        Ok(samples)
    }
}
