//! Recognises LSTM, GRU and plain recurrent cells by their formulas, however they were written.

use cinetik_core::{Array, DataType, Result, Shape, ensure, failed};
use cinetik_graph::primitives::{Cut, OpCode, Primitive, Product, Slicing};
use cinetik_graph::{Function, Variable};

use super::builder::{Name, Setting};
use super::loops::{Delayed, Loop};
use super::{Exporter, Operand};

/// A bias plus products of vectors with matrices. The matrices have a row for each element of the result, as in ONNX.
#[derive(Default)]
struct Affine {
    terms: Vec<(Variable, Vec<f32>)>,
    bias: Vec<f32>,
}

/// A cell with its gates in ONNX's order.
struct Cell<'a> {
    op: &'static str,
    /// Each with what its recurrent matrix multiplies.
    gates: Vec<(Affine, Variable)>,
    activations: Vec<&'static str>,
    /// The output, then any memory.
    states: Vec<&'a Delayed>,
}

/// The weights of one direction of an ONNX cell.
#[derive(Default)]
struct Weights {
    input: Vec<f32>,
    recurrent: Vec<f32>,
    bias: Vec<f32>,
}

const DEEPEST_SUM: usize = 8;

impl Exporter {
    /// Exports the loop as one node and returns true, if it is a cell that ONNX has.
    pub(super) fn cell(&mut self, found: &Loop) -> Result<bool> {
        let [result] = &found.results[..] else { return Ok(false) };
        let delay = found.delays.iter().find(|delay| self.plain(&delay.source) == self.plain(result));
        let fits = found.delays.iter().all(|other| Some(other.offset) == delay.map(|delay| delay.offset.signum()));
        let (Some(h), true, &[size], false) =
            (delay, fits, &result.shape()[..], result.data_type() == Some(DataType::Float64))
        else {
            return Ok(false);
        };
        let cell = match &found.delays[..] {
            [_] => self.gru(found, h).or_else(|| self.rnn(h)),
            [one, other] => self.lstm(h, if one.output == h.output { other } else { one }),
            _ => None,
        };
        let Some((cell, (x, weights))) = cell.and_then(|cell| gathered(&cell, found, size).map(|all| (cell, all)))
        else {
            return Ok(false);
        };
        let (x, out) = (self.operand(&x)?, self.typed(result));
        let mut states = Vec::new();
        for delay in &cell.states {
            let state = self.operand(&delay.state)?;
            let state = self.converted(state, out.data_type);
            let start = self.boundary(&state, delay.offset, &x.name, &out)?;
            states.push(if self.number(&delay.state) == Some(0.0) {
                Name::new()
            } else {
                self.b.unsqueeze(&start, [0])
            });
        }
        let direction = Setting::Text(if h.offset > 0 { "forward" } else { "reverse" });
        let settings = vec![("direction", direction), ("activations", Setting::Texts(cell.activations))];
        let y = self.recurrent_node(cell.op, &x, &[weights], size, &states, settings)?;
        let y = self.b.squeeze(&y, [1]);
        self.bind(result, y);
        Ok(true)
    }

    /// The result has the axes sequence, direction, batch and unit.
    fn recurrent_node(
        &mut self,
        op: &str,
        x: &Operand,
        directions: &[Weights],
        size: usize,
        states: &[Name],
        mut settings: Vec<(&str, Setting)>,
    ) -> Result<Name> {
        let (count, rows) = (directions.len(), directions[0].recurrent.len() / size);
        let mut add = |role: &str, shape: Shape, part: fn(&Weights) -> &Vec<f32>| {
            let values = Array::new(shape, directions.iter().flat_map(part).copied().collect::<Vec<_>>())?;
            self.b.weights(&format!("{}/{role}", self.b.stem), &values.cast(x.data_type)?)
        };
        let input = add("W", [count, rows, x.shape[0]].into(), |weights| &weights.input)?;
        let recurrent = add("R", [count, rows, size].into(), |weights| &weights.recurrent)?;
        let bias = add("B", [count, 2 * rows].into(), |weights| &weights.bias)?;
        let inputs: Vec<_> =
            [&x.name, &input, &recurrent, &bias, ""].into_iter().chain(states.iter().map(String::as_str)).collect();
        settings.push(("hidden_size", Setting::size(size)));
        Ok(self.b.node(op, &inputs, 1, settings).remove(0))
    }

    /// `variable` without the aliases around it.
    fn plain(&self, variable: &Variable) -> Variable {
        let inner = |variable: &Variable| {
            self.source(variable).filter(|(op, _)| op.code() == OpCode::NoOp).map(|(_, x)| x[0].clone())
        };
        let start = self.inlined.resolve(variable);
        std::iter::successors(Some(start.clone()), inner).last().unwrap_or(start)
    }

    /// The two operands of `variable`, in both orders, if `code` computes it.
    fn pairs(&self, variable: &Variable, code: OpCode) -> Vec<[Variable; 2]> {
        let Some((_, operands)) = self.source(&self.plain(variable)).filter(|(op, _)| op.code() == code) else {
            return Vec::new();
        };
        [[0, 1], [1, 0]].map(|order| order.map(|at| self.plain(&operands[at]))).into()
    }

    fn activated(&self, variable: &Variable) -> Option<(&'static str, Variable)> {
        let (op, operands) = self.source(&self.plain(variable))?;
        let name = match op.code() {
            OpCode::Sigmoid | OpCode::StableSigmoid => "Sigmoid",
            OpCode::Tanh => "Tanh",
            OpCode::ReLU => "Relu",
            _ => return None,
        };
        Some((name, self.plain(&operands[0])))
    }

    fn layer(&self, variable: &Variable) -> Option<(&'static str, Affine)> {
        let (activation, sum) = self.activated(variable)?;
        Some((activation, self.affine(&sum, DEEPEST_SUM)?))
    }

    fn gate(&self, variable: &Variable) -> Option<Affine> {
        self.layer(variable).filter(|layer| layer.0 == "Sigmoid").map(|layer| layer.1)
    }

    fn affine(&self, variable: &Variable, depth: usize) -> Option<Affine> {
        let (variable, depth) = (self.plain(variable), depth.checked_sub(1)?);
        let &[size] = &variable.shape()[..] else { return None };
        if variable.has_value() {
            return Some(Affine { terms: Vec::new(), bias: variable.value().ok()?.to_vec().ok()? });
        }
        let (op, operands) = self.source(&variable)?;
        match op {
            Primitive::Product(Product::Times { output_rank: 1, .. }) if operands[0].shape().rank() == 1 => {
                let matrix =
                    operands[1].value().ok().filter(|matrix| matrix.shape().rank() == 2)?.to_vec::<f32>().ok()?;
                let rows = (0..size).flat_map(|column| matrix.iter().skip(column).step_by(size).copied());
                Some(Affine { terms: vec![(self.plain(&operands[0]), rows.collect())], bias: vec![0.0; size] })
            }
            Primitive::Slicing(Slicing::Slice(cuts)) => {
                let (&[Cut { begin: begin @ 0.., stride: 1, .. }], whole) =
                    (&cuts[..], self.affine(&operands[0], depth)?)
                else {
                    return None;
                };
                let part = |all: &[f32]| {
                    all[begin as usize * (all.len() / whole.bias.len())..][..size * (all.len() / whole.bias.len())]
                        .to_vec()
                };
                Some(Affine {
                    terms: whole.terms.iter().map(|(x, rows)| (x.clone(), part(rows))).collect(),
                    bias: part(&whole.bias),
                })
            }
            _ if op.code() == OpCode::Plus => {
                let (mut sum, other) = (self.affine(&operands[0], depth)?, self.affine(&operands[1], depth)?);
                sum.bias.iter_mut().zip(&other.bias).for_each(|(one, other)| *one += other);
                sum.terms.extend(other.terms);
                (sum.bias.len() == other.bias.len()).then_some(sum)
            }
            _ => None,
        }
    }

    /// `h = f(..)`.
    fn rnn<'a>(&self, h: &'a Delayed) -> Option<Cell<'a>> {
        let (activation, sum) = self.layer(&h.source)?;
        Some(Cell { op: "RNN", gates: vec![(sum, h.output.clone())], activations: vec![activation], states: vec![h] })
    }

    /// `h = z * dh + (1 - z) * f(.. + (r * dh) R)`.
    fn gru<'a>(&self, found: &Loop, h: &'a Delayed) -> Option<Cell<'a>> {
        let beside_state =
            |product: &Variable| self.pairs(product, OpCode::ElementTimes).into_iter().find(|pair| pair[1] == h.output);
        self.pairs(&h.source, OpCode::Plus).into_iter().find_map(|[kept, new]| {
            let [update, _] = beside_state(&kept)?;
            let is_rest = |x: &Variable| {
                self.pairs(x, OpCode::Minus)
                    .first()
                    .is_some_and(|[one, z]| self.number(one) == Some(1.0) && *z == update)
            };
            let [_, candidate] = self.pairs(&new, OpCode::ElementTimes).into_iter().find(|pair| is_rest(&pair[0]))?;
            let (activation, candidate) = self.layer(&candidate)?;
            let reset_state = candidate.terms.iter().find(|term| found.computes(&term.0))?.0.clone();
            let [reset, _] = beside_state(&reset_state)?;
            let gates = vec![
                (self.gate(&update)?, h.output.clone()),
                (self.gate(&reset)?, h.output.clone()),
                (candidate, reset_state),
            ];
            Some(Cell { op: "GRU", gates, activations: vec!["Sigmoid", activation], states: vec![h] })
        })
    }

    /// `c = f * dc + i * g(..)` and `h = o * k(c)`.
    fn lstm<'a>(&self, h: &'a Delayed, c: &'a Delayed) -> Option<Cell<'a>> {
        let (output, last) = self.pairs(&h.source, OpCode::ElementTimes).into_iter().find_map(|[gate, value]| {
            Some((self.gate(&gate)?, self.activated(&value).filter(|(_, x)| *x == self.plain(&c.source))?.0))
        })?;
        let (forget, (input, (activation, candidate))) =
            self.pairs(&c.source, OpCode::Plus).into_iter().find_map(|[kept, new]| {
                let [forget, _] =
                    self.pairs(&kept, OpCode::ElementTimes).into_iter().find(|pair| pair[1] == c.output)?;
                let mut written = self.pairs(&new, OpCode::ElementTimes).into_iter();
                Some((
                    self.gate(&forget)?,
                    written.find_map(|[gate, value]| Some((self.gate(&gate)?, self.layer(&value)?)))?,
                ))
            })?;
        let gates = [input, output, forget, candidate].map(|gate| (gate, h.output.clone())).into();
        Some(Cell { op: "LSTM", gates, activations: vec!["Sigmoid", activation, last], states: vec![h, c] })
    }

    /// Its one parameter has cuDNN's layout: each layer's and direction's two matrices, then their two biases.
    pub(super) fn rnn_stack(&mut self, function: &Function, x: &Operand, out: &Operand) -> Result<Name> {
        let attributes = function.attributes();
        let (size, layers): (usize, usize) = (attributes.required("hiddenSize")?, attributes.required("numLayers")?);
        let count = 1 + usize::from(attributes.required::<bool>("bidirectional")?);
        // For each of ONNX's gates, its place in cuDNN's order.
        let (op, order, activations): (_, &[usize], &[_]) = match attributes.required("recurrentOp")? {
            "lstm" => ("LSTM", &[0, 3, 1, 2], &["Sigmoid", "Tanh", "Tanh"]),
            "gru" => ("GRU", &[1, 0, 2], &["Sigmoid", "Tanh"]),
            "rnnTanh" => ("RNN", &[0], &["Tanh"]),
            "rnnReLU" => ("RNN", &[0], &["Relu"]),
            other => return Err(failed!("cell '{other}' is not known")),
        };
        let all = self.inlined.operands(function)[1].value()?.to_vec::<f32>()?;
        let (mut matrices, mut biases) =
            all.split_at(all.len().saturating_sub(layers * count * 2 * order.len() * size));
        let take = |rest: &mut &[f32], width: usize| {
            let gates =
                rest.split_off(..order.len() * size * width).ok_or_else(|| failed!("it has too few weights"))?;
            Ok::<_, cinetik_core::Error>(
                order
                    .iter()
                    .flat_map(|gate| &gates[gate * size * width..][..size * width])
                    .copied()
                    .collect::<Vec<_>>(),
            )
        };
        let mut x = self.reshape(x, &super::shapes::merged(&x.shape).into())?;
        for _ in 0..layers {
            let direction = |_| {
                let (input, recurrent) = (take(&mut matrices, x.shape[0])?, take(&mut matrices, size)?);
                Ok(Weights { input, recurrent, bias: [take(&mut biases, 1)?, take(&mut biases, 1)?].concat() })
            };
            let directions = (0..count).map(direction).collect::<Result<Vec<_>>>()?;
            let direction = Setting::Text(if count == 2 { "bidirectional" } else { "forward" });
            let mut settings =
                vec![("direction", direction), ("activations", Setting::Texts(activations.repeat(count)))];
            settings.extend((op == "GRU").then_some(("linear_before_reset", Setting::Int(1))));
            let y = self.recurrent_node(op, &x, &directions, size, &[], settings)?;
            let y = x.shaped(self.b.transpose(&y, [0, 2, 1, 3]), [count, size]);
            x = self.reshape(&y, &out.shape)?;
        }
        ensure!(matrices.is_empty(), "it has too many weights");
        Ok(x.name)
    }
}

/// The one sequence that all gates of `cell` read besides its state, and their weights.
fn gathered(cell: &Cell, found: &Loop, size: usize) -> Option<(Variable, Weights)> {
    let x = cell.gates[0].0.terms.iter().find(|term| !found.computes(&term.0))?.0.clone();
    let mut weights = Weights::default();
    for (Affine { terms, bias }, state) in &cell.gates {
        let matrix = |of: &Variable| terms.iter().find(|term| term.0 == *of && terms.len() == 2).map(|term| &term.1);
        weights.input.extend(matrix(&x)?);
        weights.recurrent.extend(matrix(state).filter(|rows| rows.len() == size * size)?);
        weights.bias.extend(bias);
    }
    weights.bias.resize(2 * weights.bias.len(), 0.0);
    x.dynamic_axes().is_sequence().then_some((x, weights))
}
