//! Learns to sort strings of digits with an encoder, attention and a decoder, and then decodes greedily.
//!
//! ```sh
//! cargo run --release --example seq2seq
//! ```

use std::time::Instant;

use cinetik::prelude::*;
use clap::Parser;
use rand::prelude::*;

const END: usize = 10;
const SYMBOLS: usize = 11;
const MINIBATCH: usize = 32;

#[derive(Parser)]
struct Options {
    /// Minibatches to train on
    #[arg(long, default_value_t = 1000)]
    steps: usize,
    /// The most digits in a string
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u8).range(2..))]
    longest: u8,
}

type Strings = Vec<Vec<usize>>;

fn main() -> Result<()> {
    learn(&Options::parse()).map(drop)
}

/// `(history, source) ->` at each step of `history`, scores for the symbol that follows.
fn translator() -> Result<Function> {
    layers::function(["history", "source"], |[history, source]| {
        let embedded = Embedding::new(16).of(source)?;
        let reading = |backwards: bool| Recurrence::new(Gru::new(32)).go_backwards(backwards).of(&embedded);
        let encoded = ops::splice([reading(false), reading(true)])?;
        let step = layers::function(["state", "x"], |[state, x]| {
            let context = AttentionModel::new(32).self_stabilization(false).of((encoded, state));
            Gru::new(64).of((state, ops::splice((x, context))))
        });
        Embedding::new(16).then(Recurrence::new(step)).then(Dense::new(SYMBOLS)).of(history)
    })
}

/// The likeliest symbol at each step, given those chosen before, up to [`END`].
fn greedy(translate: &Function, source: &Variable) -> Result<Function> {
    let symbols = UnfoldFrom::new(|history: Variable| ops::hardmax(translate.apply((history, source))))
        .until(|symbol: Variable| ops::slice(symbol, 0, END as isize, END as isize + 1))
        .length_increase(2.0)
        .of((Constant::new("start", SYMBOLS, 0.0), source));
    ops::argmax(symbols)
}

/// Returns the share of new strings that the trained model sorts without a mistake.
fn learn(options: &Options) -> Result<f64> {
    let source = Variable::input("source", Type::sequence(SYMBOLS).along("source"))?;
    let target = Variable::input("target", Type::sequence(SYMBOLS).along("target"))?;
    let translate = translator()?;
    // In training the history is the right answer, one step late. It starts with zeros.
    let scores = translate.apply((sequence::past_value(&target), &source))?;
    let learner = Learner::new(Rule::adam(), scores.parameters(), Rate::per_minibatch(0.01))?;
    let trainer =
        Trainer::builder(ops::cross_entropy_with_softmax(&scores, &target)).learner(learner.clone()).build()?;

    let (start, mut random) = (Instant::now(), StdRng::seed_from_u64(0));
    let one_hot = |strings: &Strings| Value::one_hot_sequences(SYMBOLS, strings);
    let mut loss = f64::NAN;
    for step in 0..options.steps {
        if step == options.steps * 3 / 4 {
            learner.reset_rate(Rate::per_minibatch(0.002))?;
        }
        let (strings, answers) = problems(&mut random, MINIBATCH, options.longest);
        loss = trainer.train_minibatch(&[(&source, &one_hot(&strings)?), (&target, &one_hot(&answers)?)])?.loss()?;
    }
    println!("loss {loss:.4} after {:.1} s", start.elapsed().as_secs_f64());

    let (strings, answers) = problems(&mut random, 500, options.longest);
    let outputs = greedy(&translate, &source)?.eval(&[(&source, &one_hot(&strings)?)])?.to_arrays()?;
    let symbols = |output: &Array| Ok(output.values::<f32>()?.iter().map(|&symbol| symbol as usize).collect());
    let decoded = outputs.iter().map(symbols).collect::<Result<Strings>>()?;
    for (string, symbols) in strings.iter().zip(&decoded).take(3) {
        println!("{string:?} -> {:?}", symbols.strip_suffix(&[END]).unwrap_or(symbols));
    }
    let accuracy = decoded.iter().zip(&answers).filter(|(found, right)| found == right).count() as f64 / 500.0;
    println!("sorted without a mistake: {:.1}% of {}", 100.0 * accuracy, answers.len());
    Ok(accuracy)
}

/// Strings of digits, and the same sorted and followed by [`END`].
fn problems(random: &mut StdRng, count: usize, longest: u8) -> (Strings, Strings) {
    let problem = |_| {
        let string: Vec<_> = (0..random.random_range(2..=longest)).map(|_| random.random_range(0..END)).collect();
        let mut answer = [&string[..], &[END]].concat();
        answer.sort();
        (string, answer)
    };
    (0..count).map(problem).unzip()
}

#[test]
fn sorts_short_strings() {
    assert!(learn(&Options { steps: 100, longest: 3 }).unwrap() > 0.9);
}
