//! Tags each word of a sentence with its slot, using a bidirectional LSTM.
//!
//! ```sh
//! cargo run --release --example slot_tagger -- atis.train.ctf atis.test.ctf
//! ```

use std::path::{Path, PathBuf};
use std::time::Instant;

use cinetik::prelude::*;
use clap::Parser;

const MINIBATCH_WORDS: usize = 256;

/// The files are in CNTK's text format, with one-hot words in stream S0 and one-hot slots in S2. The default sizes are
/// those of the ATIS set.
#[derive(Parser)]
struct Options {
    train: PathBuf,
    test: PathBuf,
    /// Size of the vocabulary
    #[arg(long, default_value_t = 943)]
    words: usize,
    /// Number of tags
    #[arg(long, default_value_t = 129)]
    slots: usize,
    /// Passes over the training file
    #[arg(long, default_value_t = 4)]
    sweeps: usize,
}

fn main() -> Result<()> {
    learn(&Options::parse()).map(drop)
}

/// Returns the share of the test file's tokens that get a wrong tag.
fn learn(options: &Options) -> Result<f64> {
    let words = Variable::input("words", Type::sequence(options.words).sparse())?;
    let slots = Variable::input("slots", Type::sequence(options.slots).sparse())?;
    let embedded = Embedding::new(150).of(&words)?;
    let reading = |backwards: bool| Recurrence::new(Lstm::new(150)).go_backwards(backwards).of(&embedded);
    let scores = Dense::new(options.slots).of(ops::splice([reading(false), reading(true)]))?;

    let trainer = Trainer::builder(ops::cross_entropy_with_softmax(&scores, &slots))
        .metric(ops::classification_error(&scores, &slots))
        .learner(Learner::new(Rule::AdaGrad { normalize: false }, scores.parameters(), Rate::per_minibatch(0.05))?)
        .build()?;

    let mut training = sentences(&options.train, options, options.sweeps)?;
    let start = Instant::now();
    while let Some(minibatch) = training.next_minibatch(MINIBATCH_WORDS)? {
        trainer.train_minibatch(&[(&words, &minibatch["S0"].value), (&slots, &minibatch["S2"].value)])?;
    }
    println!("trained on {} tokens in {:.1} s", trainer.seen().samples, start.elapsed().as_secs_f64());

    let (mut test, mut errors) = (sentences(&options.test, options, 1)?, Totals::default());
    while let Some(minibatch) = test.next_minibatch(4096)? {
        errors =
            errors + trainer.test_minibatch(&[(&words, &minibatch["S0"].value), (&slots, &minibatch["S2"].value)])?;
    }
    println!("token error: {:.2}% of {}", 100.0 * errors.mean_metric(), errors.samples);
    Ok(errors.mean_metric())
}

fn sentences(path: &Path, options: &Options, sweeps: usize) -> Result<MinibatchSource> {
    let streams = [StreamInformation::sparse("S0", options.words), StreamInformation::sparse("S2", options.slots)];
    MinibatchSource::builder(CtfDeserializer::open(path, streams)?).max_sweeps(sweeps).build()
}

#[test]
fn learns_tags_that_depend_on_both_neighbours() {
    use rand::prelude::*;

    let (folder, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(0));
    let [train, test] = [("train", 800), ("test", 50)].map(|(name, sentences)| {
        let mut text = String::new();
        for sentence in 0..sentences {
            let words: Vec<usize> = (0..random.random_range(3..8)).map(|_| random.random_range(0..4)).collect();
            let is_zero = |at: usize| usize::from(words.get(at) == Some(&0));
            for (at, word) in words.iter().enumerate() {
                let slot = is_zero(at.wrapping_sub(1)) + 2 * is_zero(at + 1);
                text += &format!("{sentence} |S0 {word}:1 |S2 {slot}:1\n");
            }
        }
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    });
    assert!(learn(&Options { train, test, words: 4, slots: 4, sweeps: 4 }).unwrap() < 0.03);
}
