//! `time_saved FOLDER forward|backward SECONDS` prints the seconds that a call takes, for `benchmarks/sweep`.
//!
//! The folder holds a `model`, and as constants in `data` the rows and the lengths for each of its arguments.

use std::path::Path;
use std::time::Instant;

use cinetik_core::{Array, Result, Sequences, Value};
use cinetik_graph::Variable;

fn value(argument: &Variable, rows: &Variable, lengths: &Variable) -> Result<Value> {
    let mut rows = rows.value()?;
    if argument.is_sparse() {
        rows = Array::sparse(rows.shape(), rows.to_csr(argument.shape().total_size()?)?.into_owned())?;
    }
    let lengths: Vec<usize> = lengths.value()?.values::<f32>()?.iter().map(|&length| length as usize).collect();
    if argument.dynamic_axes().is_sequence() { Value::packed(rows, Sequences::new(lengths)) } else { Ok(rows.into()) }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, folder, pass, seconds] = &std::env::args().collect::<Vec<_>>()[..] else { panic!("three arguments") };
    let [model, data] = ["model", "data"].map(|file| cinetik_formats::load(Path::new(folder).join(file)));
    let (model, data, seconds) = (model?, data?.outputs(), seconds.parse::<f64>()?);
    let (variables, outputs) = (model.arguments(), model.outputs());
    let values = variables.iter().zip(data.chunks(2)).map(|(argument, pair)| value(argument, &pair[0], &pair[1]));
    let values = values.collect::<Result<Vec<_>>>()?;
    let arguments: Vec<_> = variables.iter().zip(&values).collect();
    let wrt: Vec<_> = model.inputs().into_iter().filter(Variable::needs_gradient).collect();
    let call = || match &pass[..] {
        "forward" => model.eval_outputs(&arguments, &outputs).map(drop),
        _ => model.grad_with_outputs(&arguments, &outputs[0], &wrt, &outputs[1..]).map(drop),
    };
    call()?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed().as_secs_f64() < seconds {
        let before = Instant::now();
        call()?;
        times.push(before.elapsed());
    }
    times.sort();
    println!("{}", times[times.len() / 2].as_secs_f64());
    Ok(())
}
