//! The quickstart's speaker classifier, trained by several processes with one bit for each gradient.
//!
//! ```sh
//! cargo build --release --example distributed
//! mpiexec -n 4 target/release/examples/distributed
//! ```
//!
//! It also runs alone. `examples/data/README.md` describes and credits the data.

use cinetik::distributed::mpi_communicator;
use cinetik::prelude::*;
use cinetik::train::{Data, Session};

const COEFFICIENTS: usize = 12;
const SPEAKERS: usize = 9;

fn main() -> Result<()> {
    learn(60).map(drop)
}

/// Trains for this many passes over the data, and returns the share of held-out utterances that the model gets right.
fn learn(sweeps: usize) -> Result<f64> {
    let workers = mpi_communicator()?;
    let frames = Variable::input("frames", Type::sequence(COEFFICIENTS))?;
    let speaker = Variable::input("speaker", Type::batch(SPEAKERS).sparse())?;
    let scores = Recurrence::new(Lstm::new(64)).then(sequence::reduce_max).then(Dense::new(SPEAKERS)).of(&frames)?;

    // `data_parallel` would send exact gradients, and `block_momentum` whole models now and then.
    let rate = Rate::per_minibatch(Schedule::by_sweeps([(sweeps * 3 / 4, 0.01), (1, 0.001)])?);
    let learner = Learner::new(Rule::adam(), scores.parameters(), rate)?;
    let trainer = Trainer::builder(ops::cross_entropy_with_softmax(&scores, &speaker))
        .metric(ops::classification_error(&scores, &speaker))
        .learner(learner.quantized_data_parallel(&workers, 1, 0)?)
        .build()?;

    // The session gives each worker its share of every minibatch.
    let (mut training, mut held_out) = (utterances("train", sweeps)?, utterances("test", 1)?);
    let inputs = [(&frames, "frame"), (&speaker, "speaker")];
    let session = Session::new(&trainer, Data::new(&mut training, inputs).minibatch_size(256));
    let errors = session.test(Data::new(&mut held_out, inputs).minibatch_size(1024)).run()?.unwrap_or_default();

    let accuracy = 1.0 - errors.mean_metric();
    if workers.is_main() {
        println!("{} workers; the first sent {} kB", workers.size(), workers.bytes_sent() / 1000);
        println!("held-out accuracy: {:.1}% of {} utterances", 100.0 * accuracy, errors.samples);
    }
    Ok(accuracy)
}

fn utterances(part: &str, sweeps: usize) -> Result<MinibatchSource> {
    let path = format!("{}/examples/data/vowels-{part}.ctf", env!("CARGO_MANIFEST_DIR"));
    let streams = [StreamInformation::dense("frame", COEFFICIENTS), StreamInformation::sparse("speaker", SPEAKERS)];
    MinibatchSource::builder(CtfDeserializer::open(path, streams)?).max_sweeps(sweeps).build()
}

#[test]
fn learns_without_mpi() {
    assert!(learn(20).unwrap() > 0.8);
}
