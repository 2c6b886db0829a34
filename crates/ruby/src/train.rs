//! What lies behind the schedules, `Learner` and `Trainer`.

use std::path::PathBuf;
use std::sync::Arc;

use cinetik_core::{Array, Device, Dictionary};
use cinetik_distributed::Communicator;
use cinetik_graph::{Function, Parameter, Variable};
use cinetik_train::progress::{Cadence, Phase, ProgressPrinter};
use cinetik_train::{BlockMomentum, Learner, Rate, Schedule, Settings, Trainer};
use magnus::value::ReprValue;

use crate::convert::FromRuby;
use crate::define::{Modules, class, methods, wrap};
use crate::error::{Raised, Result};
use crate::function::Feed;
use crate::lock::{compute, compute_on, ruby};

wrap!(RateHolder(Rate) as "CNTK::Native::Rate");
wrap!(LearnerHolder(Learner) as "CNTK::Native::Learner");
wrap!(TrainerHolder(Arc<Trainer>) as "CNTK::Native::Trainer");

/// A Hash with Symbols as keys.
struct Keywords(magnus::Value);

impl Keywords {
    fn get<T: FromRuby>(&self, key: &str) -> Result<T> {
        let object = self.0.funcall("fetch", (ruby().to_symbol(key),))?;
        T::from_ruby(object).map_err(|raised| raised.within(format_args!("argument '{key}'")))
    }
}

impl Settings for Keywords {
    type Error = Raised;

    fn number(&self, key: &str) -> Result<f64> {
        self.get(key)
    }

    fn flag(&self, key: &str) -> Result<bool> {
        self.get(key)
    }

    fn rate(&self, key: &str) -> Result<Rate> {
        self.get(key)
    }
}

pub fn define(modules: Modules) -> Result<()> {
    let rate = class(modules.native, "Rate")?;
    methods! { self in rate;
        constant(value: f64) => Rate::per_minibatch(value),
        staged(stages: Vec<(usize, f64)>, epoch_size: Option<usize>) => Rate::per_minibatch(match epoch_size {
            None | Some(0) => Schedule::by_sweeps(stages)?,
            Some(samples) => Schedule::by_epochs(samples, stages)?,
        }),
    }
    methods! { rate;
        per_sample(this: Rate) => Rate::per_sample(this.schedule),
        as_time_constants(this: Rate) => Rate::time_constant(this.schedule),
        at(this: Rate, count: usize) => this.schedule.at(count),
        is_sweep_based(this: Rate) => this.schedule.is_sweep_based(),
    }

    let learner = class(modules.native, "Learner")?;
    methods! { self in learner;
        named(rule: String, parameters: Vec<Parameter>, mean_gradient: bool, settings: magnus::Value) => {
            Keywords(settings).learner(&rule, parameters, mean_gradient)?
        },
    }
    methods! { learner;
        parameters(this: Learner) => this.parameters().to_vec(),
        samples_seen(this: Learner) => this.seen().samples,
        learning_rate(this: Learner) => this.learning_rate(),
        reset_rate(this: Learner, rate: Rate) => this.reset_rate(rate)?,
        reset_state(this: Learner) => compute(|| {
            this.reset_state();
            Ok(())
        })?,
        update(this: Learner, gradients: Vec<Array>, count: usize, sweep_end: bool) => {
            compute(|| this.update(&gradients, count, sweep_end))?
        },
        distributed_after(this: Learner) => this.distributed_after(),
        data_parallel(this: Learner, workers: Communicator, bits: Option<usize>, after: usize) => match bits {
            Some(bits) => this.quantized_data_parallel(&workers, bits, after)?,
            None => this.data_parallel(&workers, after)?,
        },
        block_momentum(
            this: Learner, workers: Communicator, settings: (usize, Option<f64>, bool, bool, f64), after: usize,
        ) => {
            let (block_size, time_constant, nesterov, reset_momentum, learning_rate) = settings;
            let settings = BlockMomentum { block_size, time_constant, nesterov, reset_momentum, learning_rate };
            this.block_momentum(&workers, settings, after)?
        },
        checkpoint(this: Learner) => compute(|| this.checkpoint())?,
        restore(this: Learner, checkpoint: Dictionary) => compute(|| this.restore(&checkpoint))?,
    }

    let trainer = class(modules.native, "Trainer")?;
    methods! { self in trainer;
        build(
            model: Function, loss: Variable, evaluation: Option<Variable>, learners: Vec<Learner>,
            progress: Option<usize>,
        ) => {
            let builder = Trainer::builder(loss).model(&model);
            let builder = evaluation.into_iter().fold(builder, |builder, metric| builder.metric(metric));
            let builder = learners.into_iter().fold(builder, |builder, learner| builder.learner(learner));
            let printer = progress.map(|period| Arc::new(ProgressPrinter::new(Cadence::every(period))));
            let builder = printer.into_iter().fold(builder, |builder, printer| builder.progress(printer));
            Arc::new(compute(|| builder.build())?)
        },
    }
    methods! { trainer;
        arguments(this: Arc<Trainer>) => this.function().arguments(),
        step(this: Arc<Trainer>, feed: Feed, sweep_end: bool, outputs: Vec<Variable>, device: Option<Device>) => {
            let step = compute_on(device, || this.step(&feed.arguments(), sweep_end, &outputs))?;
            (step.updated, step.outputs)
        },
        test(this: Arc<Trainer>, feed: Feed, device: Option<Device>) => {
            compute_on(device, || this.test_minibatch(&feed.arguments()))?.mean_metric()
        },
        previous(this: Arc<Trainer>) => {
            let totals = this.previous_minibatch().totals()?;
            (totals.samples, totals.mean_loss(), totals.mean_metric())
        },
        synchronize(this: Arc<Trainer>) => compute(|| this.synchronize())?,
        seen(this: Arc<Trainer>) => (this.seen().samples, this.seen().sweeps),
        summarize(this: Arc<Trainer>, is_test: bool) => {
            compute(|| this.summarize(if is_test { Phase::Test } else { Phase::Training }))?
        },
        save(this: Arc<Trainer>, path: PathBuf, external_state: Dictionary) => {
            compute(|| this.save_checkpoint(path, external_state))?
        },
        restore(this: Arc<Trainer>, path: PathBuf) => compute(|| this.restore_checkpoint(path))?,
    }
    Ok(())
}
