//! The input is the `.ckp` beside the model that the first release saved.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use cinetik::prelude::*;
use cinetik_fuzz::{file, protobuf};

static MODEL: &[u8] = include_bytes!("../../python/tests/releases/0.1.0/checkpoint");
static DATA: &[u8] = include_bytes!("../../python/tests/releases/0.1.0/data.ctf");

/// Resumes a session, and takes a step.
fn resume(trainer: &Trainer, inputs: &[Variable], path: &Path) -> Result<()> {
    let streams = [StreamInformation::sparse("words", 6), StreamInformation::dense("tags", 2)];
    let mut source = MinibatchSource::builder(CtfDeserializer::open(file("data.ctf", DATA), streams)?).build()?;
    source.restore(trainer.restore_checkpoint(path)?.required("TrainingMinibatchSource")?)?;
    if let Some(minibatch) = source.next_minibatch(8)? {
        let arguments: Vec<_> = inputs.iter().map(|input| (input, &minibatch[input.name()].value)).collect();
        trainer.train_minibatch(&arguments)?;
    }
    Ok(())
}

fn trainer() -> Result<(Trainer, Vec<Variable>)> {
    cinetik::set_max_num_cpu_threads(1);
    let stored = cinetik::formats::from_bytes(MODEL)?;
    let [model, loss] = [0, 1].map(|output| combine([&stored.outputs()[output]], ""));
    let learner = Learner::new(Rule::adam(), stored.parameters(), Rate::per_minibatch(0.1))?;
    Ok((Trainer::builder(loss).model(&model?).learner(learner).build()?, stored.arguments()))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    static TRAINER: LazyLock<(Trainer, Vec<Variable>)> = LazyLock::new(|| trainer().unwrap());
    file("checkpoint.ckp", data);
    _ = resume(&TRAINER.0, &TRAINER.1, &file("checkpoint", MODEL));
});
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    protobuf::mutate(data, size, max, seed)
});
