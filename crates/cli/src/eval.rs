use std::io::Write;
use std::path::{Path, PathBuf};

use cinetik_core::{Array, Result, Value, ensure, invalid};
use cinetik_formats::atomic;
use cinetik_graph::{DynamicAxes, Function, Variable};
use cinetik_io::{CtfDeserializer, MinibatchSource, Shuffle, Source, StreamInformation};

use crate::model::{Model, label, labels, pair};
use crate::{data, printed};

#[derive(clap::Args)]
pub struct Eval {
    #[command(flatten)]
    model: Model,
    /// One CTF file for all inputs, or a .csv or .npy file for each, as NAME=FILE if there are several
    #[arg(required = true)]
    data: Vec<String>,
    /// A .csv or .npy file for the results [default: CSV on standard output]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    /// The CTF field of an input that is called otherwise
    #[arg(long = "field", value_name = "INPUT=FIELD", value_parser = pair::<String>)]
    fields: Vec<(String, String)>,
    /// A dense input whose CTF field is sparse
    #[arg(long, value_name = "INPUT")]
    sparse: Vec<String>,
    /// Skips the first line of CSV files
    #[arg(long)]
    header: bool,
    /// The samples of a CTF file, or the sequences of another, to evaluate at once
    #[arg(long, default_value = "256")]
    batch: std::num::NonZeroUsize,
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

fn evaluate(model: &Function, values: &[Value]) -> Result<Value> {
    model.eval(&model.arguments().iter().zip(values).collect::<Vec<_>>())
}

impl Eval {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let model = self.model.open()?;
        let [output] = &model.outputs()[..] else {
            return Err(invalid!("choose an --output among {}", labels(&model.outputs())));
        };
        let Some(path) = &self.to else {
            return self.each_result(&model, |result| printed(data::write_csv(&result, out)));
        };
        let mut results = Vec::new();
        self.each_result(&model, |result| {
            results.push(result);
            Ok(())
        })?;
        if !has_extension(path, "npy") {
            return atomic::write(path, |file| results.iter().try_for_each(|result| data::write_csv(result, file)));
        }
        let array = joined(&results, output)?;
        atomic::write(path, |file| data::write_npy(&array, file))
    }

    fn each_result(&self, model: &Function, mut take: impl FnMut(Value) -> Result<()>) -> Result<()> {
        let (inputs, first) = (model.arguments(), Path::new(&self.data[0]));
        for name in self.fields.iter().map(|field| &field.0).chain(&self.sparse) {
            ensure!(
                inputs.iter().any(|input| label(input) == *name),
                "'{name}' is none of the inputs, {}",
                labels(&inputs)
            );
        }
        if self.data.len() == 1 && !has_extension(first, "csv") && !has_extension(first, "npy") {
            let streams = inputs.iter().map(|input| self.stream(input));
            let mut source = MinibatchSource::builder(CtfDeserializer::open(first, streams)?)
                .shuffle(Shuffle::Off)
                .max_sweeps(1)
                .build()?;
            while let Some(minibatch) = source.next_minibatch(self.batch.get())? {
                take(evaluate(
                    model,
                    &inputs.iter().map(|input| minibatch[&label(input)].value.clone()).collect::<Vec<_>>(),
                )?)?;
            }
            return Ok(());
        }
        let values = inputs
            .iter()
            .map(|input| data::read(self.file(input, inputs.len())?, input, self.header))
            .collect::<Result<Vec<_>>>()?;
        let is_batched = |variable: &Variable| variable.dynamic_axes() != DynamicAxes::None;
        if !inputs.iter().chain(&model.outputs()).all(is_batched) {
            return take(evaluate(model, &values)?);
        }
        let items = values.iter().map(Value::to_arrays).collect::<Result<Vec<_>>>()?;
        let counts: Vec<_> = items.iter().map(Vec::len).collect();
        ensure!(
            counts.iter().all(|&count| count == counts[0]),
            "the files hold different numbers of items: {counts:?}"
        );
        for start in (0..counts[0]).step_by(self.batch.get()) {
            let range = start..counts[0].min(start.saturating_add(self.batch.get()));
            let part = |(value, items): (&Value, &Vec<Array>)| match value.layout() {
                Some(_) => Value::from_arrays(&items[range.clone()]),
                None => value.data().items(range.clone()).map(Value::from),
            };
            take(evaluate(model, &values.iter().zip(&items).map(part).collect::<Result<Vec<_>>>()?)?)?;
        }
        Ok(())
    }

    fn file(&self, input: &Variable, count: usize) -> Result<&Path> {
        let name = label(input);
        let named = self.data.iter().find_map(|given| given.strip_prefix(&name)?.strip_prefix('='));
        let only = (count == 1 && self.data.len() == 1).then(|| self.data[0].as_str());
        named.or(only).map(Path::new).ok_or_else(|| invalid!("input {name} has no data: give it as {name}=FILE"))
    }

    fn stream(&self, input: &Variable) -> StreamInformation {
        let name = label(input);
        let field = self.fields.iter().find(|field| field.0 == name).map_or(&name, |field| &field.1);
        let form = if input.is_sparse() || self.sparse.contains(&name) {
            StreamInformation::sparse
        } else {
            StreamInformation::dense
        };
        form(name.clone(), input.shape()).field(field).data_type(input.data_type().unwrap_or_default().computed_as())
    }
}

/// The results of all minibatches as one array.
fn joined(results: &[Value], output: &Variable) -> Result<Array> {
    let lengths = || results.iter().filter_map(Value::layout).flat_map(|layout| layout.lengths());
    ensure!(lengths().min() == lengths().max(), "sequences of different lengths make no array: write a .csv file");
    let arrays = results.iter().map(Value::padded).collect::<Result<Vec<_>>>()?;
    match &arrays[..] {
        [whole] => Ok(whole.clone()),
        _ if output.dynamic_axes() == DynamicAxes::None => {
            Err(invalid!("{output} has one value for each minibatch: raise --batch"))
        }
        _ => Array::stack(&arrays.iter().map(|array| (array, 0..array.shape()[0])).collect::<Vec<_>>()),
    }
}
