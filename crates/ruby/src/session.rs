//! Runs a `TrainingSession`, and calls its hooks.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use cinetik_core::{Device, Dictionary};
use cinetik_graph::Variable;
use cinetik_io::{Minibatch, Source, StreamInformation, Worker};
use cinetik_train::progress::Totals;
use cinetik_train::{Checkpoints, Data, Event, Every, Rate, Session, Trainer, Validation};
use magnus::Value;
use magnus::value::ReprValue;

use crate::convert::{FromRuby, ToRuby};
use crate::define::{Modules, methods};
use crate::error::Result;
use crate::io::Shared;
use crate::lock::{Callbacks, compute, compute_on};

/// A source that is locked only while it is read, so that a hook may use it.
struct Lent(Shared, Vec<StreamInformation>);

impl Lent {
    fn new(source: Shared) -> Self {
        let streams = source.lock().streams().to_vec();
        Self(source, streams)
    }

    fn feeding(&mut self, inputs: &[(Variable, String)], sizes: &Rate) -> Data<'_> {
        let data = Data::new(self, inputs.iter().map(|(variable, stream)| (variable, stream.as_str())));
        data.minibatch_size(sizes.schedule.map(|size| size as usize))
    }
}

impl Source for Lent {
    fn streams(&self) -> &[StreamInformation] {
        &self.1
    }

    fn next_share(&mut self, samples: usize, worker: Worker) -> cinetik_core::Result<Option<Minibatch>> {
        self.0.lock().next_share(samples, worker)
    }

    fn checkpoint(&self) -> cinetik_core::Result<Dictionary> {
        self.0.lock().checkpoint()
    }

    fn restore(&mut self, checkpoint: &Dictionary) -> cinetik_core::Result<()> {
        self.0.lock().restore(checkpoint)
    }

    fn is_infinite(&self) -> bool {
        self.0.lock().is_infinite()
    }
}

/// The Proc through which the session's hooks are called, by name and with an Array of arguments.
struct Hooks(Value, Callbacks);

impl Hooks {
    fn call<T: FromRuby>(&self, name: &str, arguments: impl ToRuby) -> cinetik_core::Result<T> {
        self.1.call(|| T::from_ruby(self.0.funcall("call", (name, arguments.to_ruby()?))?))
    }

    fn observe(&self, event: Event) -> cinetik_core::Result<()> {
        let (name, number) = match event {
            Event::MinibatchStart => ("on_minibatch_start", None),
            Event::MinibatchEnd => ("on_minibatch_end", None),
            Event::Summary(number) => ("on_progress", Some(number)),
            Event::ValidationStart(number) => ("on_cross_validation_start", Some(number)),
            Event::CheckpointStart(number) => ("on_checkpoint_start", Some(number)),
            Event::CheckpointEnd(number) => ("on_checkpoint_end", Some(number)),
        };
        self.call(name, Vec::from_iter(number))
    }

    fn validated(&self, number: usize, totals: Totals) -> cinetik_core::Result<ControlFlow<()>> {
        let stops =
            self.call("stop_after_validation?", (number, totals.mean_metric(), totals.samples, totals.minibatches))?;
        Ok(if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

/// How often, in samples. `None` is never.
fn every(samples: Option<usize>) -> Option<Every> {
    samples.map(Every::Samples)
}

pub fn define(modules: Modules) -> Result<()> {
    methods! { self in modules.native;
        run_session(
            trainer: Arc<Trainer>,
            inputs: Vec<(Variable, String)>,
            training: (Shared, Rate, usize, Option<usize>),
            checkpoints: Option<(PathBuf, Option<usize>, bool, bool)>,
            validation: Option<(Shared, Rate, usize)>,
            hooks: Value,
            device: Option<Device>,
        ) => {
            let (hooks, (source, sizes, max_samples, summaries)) = (Hooks(hooks, Callbacks::default()), training);
            let checkpoints = checkpoints.map(|(path, period, resume, keep_all)| {
                Checkpoints::new(path, every(period)).resume(resume).keep_all(keep_all)
            });
            let result = compute_on(device, || {
                let mut source = Lent::new(source);
                let mut held_out = validation.map(|(source, sizes, period)| (Lent::new(source), sizes, period));
                let validation = held_out.as_mut().map(|(source, sizes, period)| {
                    let validation = Validation::new(source.feeding(&inputs, sizes), Every::Samples(*period));
                    validation.then(|number, totals| hooks.validated(number, totals))
                });
                let session = Session::new(&trainer, source.feeding(&inputs, &sizes).max_samples(max_samples));
                let session = session.summaries(every(summaries)).validation(validation).checkpoints(checkpoints);
                session.observe(|event| hooks.observe(event)).run().map(drop)
            });
            hooks.1.finish(result)?
        },
        restore_session(trainer: Arc<Trainer>, source: Shared, path: PathBuf) => {
            compute(|| Checkpoints::new(path, None).restore(&trainer, &mut Lent::new(source)))?
        },
    }
    Ok(())
}
