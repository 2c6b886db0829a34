//! Classifies the clothes of Fashion-MNIST with a small convolutional net.
//!
//! ```sh
//! apt-get install dataset-fashion-mnist
//! cargo run --release --example fashion_mnist
//! ```
//!
//! Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research, under the MIT licence.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use cinetik::prelude::*;
use clap::Parser;
use rand::prelude::*;

const IMAGE: [usize; 3] = [1, 28, 28];
const PIXELS: usize = 28 * 28;
const CLASSES: usize = 10;
const MINIBATCH: usize = 128;
const PEAK_RATE: f64 = 0.01;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "/usr/share/datasets/fashion-mnist")]
    folder: PathBuf,
    /// Passes over the training images
    #[arg(long, default_value_t = 4)]
    sweeps: usize,
}

/// The pixels of an image, and its class.
type Sample = (Vec<u8>, u8);

fn main() -> Result<()> {
    let options = Options::parse();
    learn(load(&options.folder, "train")?, &load(&options.folder, "t10k")?, options.sweeps).map(drop)
}

fn network() -> Result<Function> {
    let features = |filters: usize| Convolution::new([3, 3], filters).pad(true).bias(false);
    let activate = |spatial: bool| BatchNormalization::new().spatial(spatial).then(ops::relu);
    // Pooling comes first, so that the normalisation and the activation see a quarter of the pixels.
    let halve = MaxPooling::new([2, 2]).strides(2).build()?;
    Sequential::new([
        features(16).then(&halve).then(activate(true)),
        features(32).then(&halve).then(activate(true)),
        features(64).then(activate(true)),
        Dense::new(128).bias(false).then(activate(false)),
    ])
    .then(Dense::new(CLASSES))
}

/// Returns the share of `test` that the trained net gets right.
fn learn(mut training: Vec<Sample>, test: &[Sample], sweeps: usize) -> Result<f64> {
    let image = Variable::input("image", Type::batch(IMAGE))?;
    let label = Variable::input("label", Type::batch(CLASSES))?;
    let scores = network().of(&image)?;

    // The rate climbs for a fifth of the run, and then falls to 0.
    let steps = sweeps * (training.len() / MINIBATCH);
    let done = (0..steps).map(|step| (step as f64 + 0.5) / steps as f64);
    let rates =
        Schedule::by_epochs(MINIBATCH, done.map(|done| (1, PEAK_RATE * f64::min(done / 0.2, (1.0 - done) / 0.8))))?;
    let bar = Arc::new(ProgressBar::new(steps * MINIBATCH));
    let trainer = Trainer::builder(ops::cross_entropy_with_softmax(&scores, &label))
        .metric(ops::classification_error(&scores, &label))
        .learner(Learner::new(Rule::adam(), scores.parameters(), Rate::per_minibatch(rates))?)
        .progress(bar.clone())
        .build()?;

    let (start, mut random) = (Instant::now(), StdRng::seed_from_u64(0));
    for _ in 0..sweeps {
        training.shuffle(&mut random);
        for minibatch in training.chunks_exact(MINIBATCH) {
            let (images, labels) = values(minibatch)?;
            trainer.train_minibatch(&[(&image, &images), (&label, &labels)])?;
        }
    }
    bar.finish();
    println!("trained on {} images in {:.1} s", trainer.seen().samples, start.elapsed().as_secs_f64());

    let mut errors = Totals::default();
    for minibatch in test.chunks(500) {
        let (images, labels) = values(minibatch)?;
        errors = errors + trainer.test_minibatch(&[(&image, &images), (&label, &labels)])?;
    }
    let accuracy = 1.0 - errors.mean_metric();
    println!("test accuracy: {:.2}% of {}", 100.0 * accuracy, errors.samples);
    Ok(accuracy)
}

/// Images between 0 and 1, and one-hot labels.
fn values(samples: &[Sample]) -> Result<(Value, Value)> {
    let pixels: Vec<_> = samples.iter().flat_map(|(pixels, _)| pixels).map(|&pixel| f32::from(pixel) / 255.0).collect();
    let classes: Vec<_> = samples.iter().map(|&(_, class)| usize::from(class)).collect();
    Ok((Value::batch(IMAGE, &pixels)?, Value::one_hot(CLASSES, &classes)?))
}

fn load(folder: &Path, part: &str) -> Result<Vec<Sample>> {
    let after_header = |name: &str, header: usize| {
        let (path, mut bytes) = (folder.join(format!("{part}-{name}-ubyte.gz")), Vec::new());
        let read = File::open(&path).and_then(|file| flate2::read::GzDecoder::new(file).read_to_end(&mut bytes));
        read.map(|length| bytes.split_off(header.min(length))).map_err(Error::io(path))
    };
    let (pixels, classes) = (after_header("images-idx3", 16)?, after_header("labels-idx1", 8)?);
    Ok(pixels.chunks(PIXELS).map(Vec::from).zip(classes).collect())
}

#[test]
fn finds_a_bright_band() {
    let mut random = StdRng::seed_from_u64(0);
    let mut sample = || {
        let class = random.random_range(0..10);
        let pixel = |at: usize| if at / 28 == 4 + 2 * usize::from(class) { 255 } else { random.random_range(0..100) };
        ((0..PIXELS).map(pixel).collect(), class)
    };
    let mut training: Vec<Sample> = (0..612).map(|_| sample()).collect();
    let test = training.split_off(512);
    assert!(learn(training, &test, 3).unwrap() > 0.9);
}
