use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use cinetik_core::{Array, Csr, DataType, Result, Sequences, Shape, Value};
use cinetik_graph::{CloneMethod, DynamicAxes, Function, Variable, combine};

use crate::inspect::groups;
use crate::model::Model;
use crate::table::table;

#[derive(clap::Args)]
pub struct Bench {
    #[command(flatten)]
    model: Model,
    /// The samples or sequences in a call
    #[arg(long, default_value = "1")]
    batch: NonZeroUsize,
    /// The length of sequences, and of other free dimensions
    #[arg(long, default_value = "16")]
    length: NonZeroUsize,
    /// How often to call the model
    #[arg(long, default_value = "100")]
    runs: NonZeroUsize,
}

/// The calls with which each op is timed.
const RUNS_ALONE: usize = 5;

fn milliseconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e3)
}

/// The times of `runs` calls, shortest first.
fn times(model: &Function, arguments: &[(Variable, Value)], runs: usize) -> Result<Vec<Duration>> {
    let (arguments, outputs): (Vec<_>, _) =
        (arguments.iter().map(|(input, value)| (input, value)).collect(), model.outputs());
    let time = |_| {
        let start = Instant::now();
        model.eval_outputs(&arguments, &outputs).map(|_| start.elapsed())
    };
    let mut times = (0..runs).map(time).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times)
}

impl Bench {
    pub fn report(&self) -> Result<String> {
        let model = self.model.open()?;
        let arguments = model
            .arguments()
            .into_iter()
            .map(|input| self.made_up(&input).map(|value| (input, value)))
            .collect::<Result<Vec<_>>>()?;
        let (first, all) = (times(&model, &arguments, 1)?[0], times(&model, &arguments, self.runs.get())?);
        let latencies = [
            ("first, which compiles", first),
            ("fastest", all[0]),
            ("median", all[all.len() / 2]),
            ("slowest", all[all.len() - 1]),
        ];
        let mut ops: Vec<_> = per_op(&model, &arguments)?.into_iter().collect();
        ops.sort_by_key(|(_, (_, time))| std::cmp::Reverse(*time));
        let row = |(op, (count, time)): (String, (usize, Option<Duration>))| {
            [op, count.to_string(), time.map_or("-".into(), milliseconds)]
        };
        Ok(table(["Call", "ms"], latencies.map(|(call, time)| [call.into(), milliseconds(time)]))
            + &table(["Op", "Count", "ms alone"], ops.into_iter().map(row))
            + "Each op is timed in a call of its own. In the model they are fused, and take less.\n")
    }

    /// Fractions below 1, which also serve as indices.
    fn made_up(&self, input: &Variable) -> Result<Value> {
        let (batch, length, axes) = (self.batch.get(), self.length.get(), input.dynamic_axes());
        let sample: Shape = input.shape().iter().map(|&dim| if Shape::is_size(dim) { dim } else { length }).collect();
        let shape = match axes {
            DynamicAxes::Sequence(_) => Shape::from(batch.saturating_mul(length)).append(&sample),
            DynamicAxes::Batch => Shape::from(batch).append(&sample),
            _ if input.shape().first() == Some(&Shape::FREE) => sample.with_dim(0, batch),
            _ => sample,
        };
        let (size, columns) = (shape.total_size()?, shape.last().map_or(1, |&columns| columns.max(1)));
        let array = if input.is_sparse() {
            Array::sparse(
                shape,
                Csr::one_hot::<f32>(columns, (0..size / columns).map(|row| Some(row * 7919 % columns)))?,
            )?
        } else {
            let mut array = Array::filled(shape, DataType::Float32, 0.0)?;
            array.values_mut::<f32>()?.iter_mut().enumerate().for_each(|(at, x)| *x = (at % 97) as f32 / 97.0);
            array
        };
        let array = array.cast(input.data_type().unwrap_or_default())?;
        if axes.is_sequence() { Value::packed(array, Sequences::new(vec![length; batch])) } else { Ok(array.into()) }
    }
}

/// For each kind of op, how many the model has and their time. Some ops cannot run apart from those before them.
fn per_op(model: &Function, arguments: &[(Variable, Value)]) -> Result<BTreeMap<String, (usize, Option<Duration>)>> {
    let groups = groups(model);
    let computed: Vec<_> = groups.iter().flatten().flat_map(Function::outputs).collect();
    let values = combine(&computed, "")?
        .eval_outputs(&arguments.iter().map(|(input, value)| (input, value)).collect::<Vec<_>>(), &computed)?;
    let known: std::collections::HashMap<_, _> =
        computed.into_iter().zip(values).chain(arguments.iter().cloned()).collect();
    let mut ops = BTreeMap::new();
    for group in &groups {
        let (mut substitutions, mut given) = (Vec::new(), Vec::new());
        let is_outside =
            |input: &Variable| !input.has_value() && input.owner().is_none_or(|owner| !group.contains(&owner));
        for input in group.iter().flat_map(Function::operands).filter(is_outside) {
            if !substitutions.iter().any(|(old, _)| *old == input) {
                let stand_in = Variable::input("", input.ty())?;
                given.push((stand_in.clone(), known[&input].clone()));
                substitutions.push((input, stand_in));
            }
        }
        let alone = group[0].restore_composite("", None).clone_graph(CloneMethod::Share, &substitutions);
        let time = alone.and_then(|alone| times(&alone, &given, RUNS_ALONE)).ok().map(|times| times[RUNS_ALONE / 2]);
        let op = if group.len() > 1 { "(loop)".into() } else { group[0].op_name() };
        let (count, total) = ops.entry(op).or_insert((0, Some(Duration::ZERO)));
        (*count, *total) = (*count + 1, total.zip(time).map(|(total, time)| total + time));
    }
    Ok(ops)
}
