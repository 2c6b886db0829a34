//! Learns to tell nine speakers apart by their vowels, with an LSTM.
//!
//! ```sh
//! cargo run --release --example quickstart
//! ```
//!
//! `examples/data/README.md` describes and credits the data.

use std::sync::Arc;
use std::time::Instant;

use cinetik::prelude::*;

const COEFFICIENTS: usize = 12;
const SPEAKERS: usize = 9;
const TRAINING_UTTERANCES: usize = 270;
const MINIBATCH_FRAMES: usize = 256;

fn main() -> Result<()> {
    learn(60).map(drop)
}

/// Trains for this many passes over the data, and returns the share of held-out utterances that the model gets right.
fn learn(sweeps: usize) -> Result<f64> {
    // An utterance is a sequence of 7 to 29 frames. Nothing is padded.
    let frames = Variable::input("frames", Type::sequence(COEFFICIENTS))?;
    let speaker = Variable::input("speaker", Type::batch(SPEAKERS).sparse())?;
    let scores = Recurrence::new(Lstm::new(64))
        .then(sequence::reduce_max)
        .then(Dropout::new(0.3))
        .then(Dense::new(SPEAKERS))
        .of(&frames)?;

    let rate = Rate::per_minibatch(Schedule::by_sweeps([(sweeps * 3 / 4, 0.01), (1, 0.001)])?);
    let bar = Arc::new(ProgressBar::new(sweeps * TRAINING_UTTERANCES));
    let trainer = Trainer::builder(ops::cross_entropy_with_softmax(&scores, &speaker))
        .metric(ops::classification_error(&scores, &speaker))
        .learner(Learner::new(Rule::adam(), scores.parameters(), rate)?)
        .progress(bar.clone())
        .build()?;

    let start = Instant::now();
    let mut training = utterances("train", sweeps)?;
    while let Some(minibatch) = training.next_minibatch(MINIBATCH_FRAMES)? {
        let data = [(&frames, &minibatch["frame"].value), (&speaker, &minibatch["speaker"].value)];
        trainer.step(&data, minibatch.ends_sweep(), &[])?;
    }
    let speed = trainer.seen().samples as f64 / start.elapsed().as_secs_f64();
    bar.finish();

    let (mut held_out, mut errors) = (utterances("test", 1)?, Totals::default());
    while let Some(minibatch) = held_out.next_minibatch(MINIBATCH_FRAMES)? {
        let data = [(&frames, &minibatch["frame"].value), (&speaker, &minibatch["speaker"].value)];
        errors = errors + trainer.test_minibatch(&data)?;
    }
    let accuracy = 1.0 - errors.mean_metric();
    println!("held-out accuracy: {:.1}% of {} utterances", 100.0 * accuracy, errors.samples);
    println!("training speed: {speed:.0} samples (utterances) a second");
    Ok(accuracy)
}

/// Reads `part` of the data this many times, each time in a new order.
fn utterances(part: &str, sweeps: usize) -> Result<MinibatchSource> {
    let path = format!("{}/examples/data/vowels-{part}.ctf", env!("CARGO_MANIFEST_DIR"));
    let streams = [StreamInformation::dense("frame", COEFFICIENTS), StreamInformation::sparse("speaker", SPEAKERS)];
    MinibatchSource::builder(CtfDeserializer::open(path, streams)?).max_sweeps(sweeps).build()
}

#[test]
fn tells_most_speakers_after_a_few_sweeps() {
    assert!(learn(16).unwrap() > 0.9);
}
