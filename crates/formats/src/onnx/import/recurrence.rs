//! Scan and the recurrent cells, which become loops along a sequence axis.

use cinetik_core::{Result, ensure, failed, invalid};
use cinetik_graph::ops::{reconcile_dynamic_axes, sequence};
use cinetik_graph::primitives::{Delay, Elementwise};
use cinetik_graph::{Function, Variable, combine};

use super::Value;
use super::batches::{as_sequences, unpacked};
use super::dim::Dim;
use super::node::{Node, position};
use super::tensor::{Steps, Tensor, in_one_type};

/// Runs `step` along the first axis of `inputs`, whose second is the batch.
///
/// `step` takes the states and then one step of each input, and gives the new states and then any outputs. The result
/// has the last states, and then each output for all steps.
fn recur(
    states: &[Tensor],
    inputs: &[Tensor],
    backwards: bool,
    step: impl FnOnce(Vec<Tensor>) -> Result<Vec<Tensor>>,
) -> Result<Vec<Tensor>> {
    let by_batch = inputs.iter().map(|x| x.move_axis(1, 0)?.as_batch()).collect::<Result<Vec<_>>>()?;
    let first = by_batch.first().ok_or_else(|| invalid!("it has no input to run along"))?;
    let sequences = match inputs[0].as_steps().filter(|_| inputs.len() == 1) {
        Some(steps) => vec![steps.variable],
        None => as_sequences(&by_batch.iter().map(|x| x.variable.clone()).collect::<Vec<_>>())?,
    };
    let (mut arguments, mut placeholders) = (Vec::new(), Vec::new());
    for state in states {
        let state = state.as_batch()?;
        let placeholder = Variable::typed_placeholder("", state.variable.ty().with_axes(sequences[0].dynamic_axes()));
        let delayed =
            Function::primitive(Delay::new(1, !backwards)?, [placeholder.clone(), state.variable.clone()], "")?;
        arguments.push(state.with(delayed.output()?, state.dims.clone())?);
        placeholders.push(placeholder);
    }
    for (x, steps) in by_batch.iter().zip(&sequences) {
        arguments.push(x.with(steps.clone(), [&x.dims[..1], &x.dims[2..]].concat())?);
    }
    let mut results = step(arguments)?.iter().map(Tensor::as_batch).collect::<Result<Vec<_>>>()?;
    ensure!(results.len() >= states.len(), "its body has fewer outputs than it has states");
    for result in results.iter_mut().filter(|result| !result.variable.dynamic_axes().is_sequence()) {
        result.variable = reconcile_dynamic_axes(&result.variable, &sequences[0])?.output()?;
    }
    let variables: Vec<_> = results.iter().map(|result| result.variable.clone()).collect();
    let (all, loops) = (combine(&variables, "")?, placeholders.into_iter().zip(variables));
    let open = all.placeholders();
    all.replace_placeholders(&loops.filter(|(placeholder, _)| open.contains(placeholder)).collect::<Vec<_>>())?;
    let finish = |(index, y): (usize, &Tensor)| {
        if index < states.len() {
            let last = if backwards { sequence::first(&y.variable) } else { sequence::last(&y.variable) };
            return y.with(last?.output()?, y.dims.clone());
        }
        let steps =
            Some(Steps { variable: y.variable.clone(), extent: [first.dims[1].clone(), first.dims[0].clone()] });
        Ok(Tensor {
            steps,
            ..y.with(unpacked(y.variable.clone())?, [&first.dims[..2], &y.dims[1..]].concat())?.move_axis(1, 0)?
        })
    };
    results.iter().enumerate().map(finish).collect()
}

pub fn scan(node: &Node) -> Result<Vec<Tensor>> {
    ensure!(node.importer.opset >= 9, "its form before opset 9 is not supported");
    let body = node.attribute("body").and_then(|body| body.graph.as_ref()).ok_or_else(|| invalid!("it has no body"))?;
    let (mut states, list) = (node.inputs()?, |name| node.attribute(name).map_or(&[][..], |list| &list.ints));
    let count = node.int("num_scan_inputs", 0) as usize;
    ensure!(count <= states.len() && body.inputs.len() == states.len(), "its inputs do not match its body's");
    let inputs = states.split_off(states.len() - count);
    let (input_axes, output_axes) = (list("scan_input_axes"), list("scan_output_axes"));
    let (input_directions, output_directions) = (list("scan_input_directions"), list("scan_output_directions"));
    let setting = |list: &[i64], index: usize| list.get(index).copied().unwrap_or(0);
    let backwards = setting(input_directions, 0) != 0;
    let turned =
        |x: Tensor, direction: i64| if (direction != 0) == backwards { Ok(x) } else { x.slice(0, -1, i64::MIN, -1) };
    let input = |(index, x): (usize, &Tensor)| {
        turned(x.move_axis(position(setting(input_axes, index), x.rank())?, 0)?, setting(input_directions, index))
    };
    let inputs = inputs.iter().enumerate().map(input).collect::<Result<Vec<_>>>()?;
    let mut results = recur(&states, &inputs, backwards, |arguments| {
        let mut inner = node.importer.inner();
        inner.initializers(body)?;
        inner
            .values
            .extend(body.inputs.iter().map(|input| input.name.clone()).zip(arguments.into_iter().map(Value::Tensor)));
        inner.run(body)
    })?;
    for (index, y) in results[states.len()..].iter_mut().enumerate() {
        *y = turned(y.clone(), setting(output_directions, index))?
            .move_axis(0, position(setting(output_axes, index), y.rank())?)?;
    }
    Ok(results)
}

/// One direction of an LSTM, GRU or RNN node. It adds its terms in the order of our layers, and so rounds as they do.
struct Cell {
    /// The matrices have a column for each unit of each gate.
    input: Tensor,
    recurrent: Tensor,
    biases: Vec<Tensor>,
    peepholes: Option<Vec<Tensor>>,
    activations: Vec<Elementwise>,
    resets_after_product: bool,
}

impl Cell {
    fn bias(&self) -> Result<Tensor> {
        self.biases[0].add(&self.biases[1])
    }

    fn rnn(&self, x: &Tensor, states: &[Tensor]) -> Result<Vec<Tensor>> {
        let sum = x.matmul(&self.input)?.add(&states[0].matmul(&self.recurrent)?)?.add(&self.bias()?)?;
        Ok(vec![sum.then(self.activations[0])?])
    }

    fn lstm(&self, x: &Tensor, states: &[Tensor]) -> Result<Vec<Tensor>> {
        let sums = self.bias()?.add(&x.matmul(&self.input)?)?.add(&states[0].matmul(&self.recurrent)?)?.parts(1, 4)?;
        let [gate, candidate, output] = [0, 1, 2].map(|at| self.activations[at]);
        let open = |at: usize, memory: &Tensor| match &self.peepholes {
            Some(peepholes) => sums[at].add(&peepholes[at].mul(memory)?)?.then(gate),
            None => sums[at].then(gate),
        };
        let memory =
            open(2, &states[1])?.mul(&states[1])?.add(&open(0, &states[1])?.mul(&sums[3].then(candidate)?)?)?;
        Ok(vec![open(1, &memory)?.mul(&memory.then(output)?)?, memory])
    }

    fn gru(&self, x: &Tensor, states: &[Tensor]) -> Result<Vec<Tensor>> {
        let (h, from_input) = (&states[0], self.biases[0].add(&x.matmul(&self.input)?)?.parts(1, 3)?);
        let (matrices, biases) = (self.recurrent.parts(1, 3)?, self.biases[1].parts(0, 3)?);
        let from_state = |at: usize, h: &Tensor| h.matmul(&matrices[at])?.add(&biases[at]);
        let [update, reset] = [0, 1].map(|at| from_input[at].add(&from_state(at, h)?)?.then(self.activations[0]));
        let (update, reset) = (update?, reset?);
        let recalled =
            if self.resets_after_product { reset.mul(&from_state(2, h)?)? } else { from_state(2, &h.mul(&reset)?)? };
        let candidate = from_input[2].add(&recalled)?.then(self.activations[1])?;
        Ok(vec![h.context.number(1.0)?.sub(&update)?.mul(&candidate)?.add(&update.mul(h)?)?])
    }
}

fn activations(node: &Node, defaults: &[Elementwise], direction: usize) -> Result<Vec<Elementwise>> {
    let Some(names) = node.attribute("activations").map(|list| &list.strings) else { return Ok(defaults.into()) };
    let named = |at: usize| match names
        .get(direction * defaults.len() + at)
        .map(|name| String::from_utf8_lossy(name))
        .as_deref()
    {
        Some("Sigmoid") => Ok(Elementwise::StableSigmoid),
        Some("Tanh") => Ok(Elementwise::Tanh),
        Some("Relu") => Ok(Elementwise::ReLU),
        name => Err(failed!("activation '{}' is not supported", name.unwrap_or_default())),
    };
    (0..defaults.len()).map(named).collect()
}

pub fn cells(node: &Node) -> Result<Vec<Tensor>> {
    use Elementwise::{StableSigmoid, Tanh};
    type Step = fn(&Cell, &Tensor, &[Tensor]) -> Result<Vec<Tensor>>;
    let (step, defaults, state_count): (Step, &[_], usize) = match node.op() {
        "LSTM" => (Cell::lstm, &[StableSigmoid, Tanh, Tanh], 2),
        "GRU" => (Cell::gru, &[StableSigmoid, Tanh], 1),
        _ => (Cell::rnn, &[Tanh], 1),
    };
    let directions: &[bool] = match node.text("direction", "forward") {
        "bidirectional" => &[false, true],
        "reverse" => &[true],
        _ => &[false],
    };
    // The three activations that are supported have no settings.
    ["hidden_size", "activation_alpha", "activation_beta"].into_iter().for_each(|name| _ = node.attribute(name));
    ensure!(!node.flag("input_forget", false), "a coupled input and forget gate is not supported");
    let is_batch_major = node.flag("layout", false);
    let time_major = |x: Tensor| if is_batch_major { x.move_axis(1, 0) } else { Ok(x) };
    let (x, input, recurrent) = (time_major(node.input(0)?)?, node.input(1)?, node.input(2)?);
    ensure!([&x, &input, &recurrent].iter().all(|x| x.rank() == 3), "its input and matrices must have rank 3");
    let (context, state_dims) = (&x.context, [x.dims[1].clone(), recurrent.dims[2].clone()]);
    let mut inputs = vec![x.clone()];
    if let Some(lengths) = node.optional(4)? {
        inputs.push(context.count_to(&x.dims[0])?.unsqueeze(1)?.less(&lengths)?.unsqueeze(2)?);
    }

    let mut results = vec![Vec::new(); 1 + state_count];
    for (direction, &backwards) in directions.iter().enumerate() {
        let own = |x: Tensor, rank: usize| {
            ensure!(x.rank() == rank, "one of its inputs has rank {}, not {rank}", x.rank());
            x.item(0, direction as i64)
        };
        let no_bias = || context.zeros(&input.dims[1].times(&Dim::from(2i64)));
        let cell = Cell {
            input: own(input.clone(), 3)?.transpose(&[1, 0])?,
            recurrent: own(recurrent.clone(), 3)?.transpose(&[1, 0])?,
            biases: node.optional(3)?.map_or_else(no_bias, |biases| own(biases, 2))?.parts(0, 2)?,
            peepholes: node.optional(7)?.map(|peepholes| own(peepholes, 2)?.parts(0, 3)).transpose()?,
            activations: activations(node, defaults, direction)?,
            resets_after_product: node.flag("linear_before_reset", false),
        };
        let state = |index: usize| {
            let given =
                node.optional(5 + index)?.map_or_else(|| context.number(0.0), |state| own(time_major(state)?, 3))?;
            let state = given.expand(&state_dims)?;
            Ok(Tensor { variable: in_one_type(&[x.clone(), state.clone()])?.0.remove(1), ..state }.typed(x.element))
        };
        let states = (0..state_count).map(state).collect::<Result<Vec<_>>>()?;
        let mut found = recur(&states, &inputs, backwards, |mut old| {
            let now = old.split_off(state_count);
            let new = step(&cell, &now[0], &old)?;
            // Past the end of its sequence a state stays, and the output is zero.
            let Some(is_inside) = now.get(1) else { return Ok([&new[..], &new[..1]].concat()) };
            let kept = new.iter().zip(&old).map(|(new, old)| is_inside.select(new, old));
            kept.chain([is_inside.select(&new[0], 0.0)]).collect()
        })?;
        found.rotate_right(1);
        for (index, (all, y)) in results.iter_mut().zip(found).enumerate() {
            all.push(y.unsqueeze(usize::from(index == 0))?);
        }
    }
    let join = |(index, all): (usize, &Vec<Tensor>)| {
        let at = usize::from(index == 0);
        let joined = Tensor::concat(all, at)?;
        if is_batch_major { joined.move_axis(at + 1, 0) } else { Ok(joined) }
    };
    results.iter().enumerate().map(join).collect()
}
