//! From the nodes of a v1 network to a graph, as CNTK 2.7 converts them.

use std::collections::HashSet;

use cinetik_core::{Array, Axis, DataType, Dictionary, Result, Shape, ensure, invalid};
use cinetik_graph::combine;
use cinetik_graph::ops::{abs, alias, log, negate, reduce_sum, reshape, sqrt, times};
use cinetik_graph::primitives::{OpCode, Primitive};
use cinetik_graph::{Constant, Contents, DynamicAxes, Function, Operand, Operation, Type, Variable, VariableKind};

use super::nodes::{Formula, Network, Node, Op, input_places};
use super::{DEFAULT_AXIS, NAME_PREFIX, NO_SEQUENCE_AXIS, UID_PREFIX};
use crate::order::inputs_first;

/// The model's outputs are the network's results and the nodes that no other reads, in the order of their names.
pub fn build(network: &Network) -> Result<Function> {
    let nodes = &network.nodes;
    let mut readers = vec![0; nodes.len()];
    nodes.iter().flat_map(|node| &node.inputs).for_each(|&input| readers[input] += 1);
    let mut roots: Vec<_> = (0..nodes.len()).filter(|&place| readers[place] == 0).collect();
    roots.extend(&network.results);
    roots.retain(|&root| !nodes[root].inputs.is_empty() && !matches!(nodes[root].op, Op::Statistic(_)));
    roots.sort_by_key(|&root| &nodes[root].name);
    roots.dedup();

    // A delay reads a placeholder until all nodes are built, which cuts every loop.
    let delayed = |node: &Node| usize::from(matches!(node.op, Op::Delay { .. })).min(node.inputs.len());
    let starts = roots.iter().chain(nodes.iter().flat_map(|node| &node.inputs[..delayed(node)])).copied().collect();
    let order = inputs_first(starts, |&place| nodes[place].inputs[delayed(&nodes[place])..].to_vec());
    let mut builder = Builder { nodes, readers, built: vec![None; nodes.len()], delayed: Vec::new() };
    for place in order {
        let node = &nodes[place];
        let variable = builder.node(node).map_err(|error| error.within(format_args!("node '{}'", node.name)))?;
        builder.built[place] = Some(variable);
    }
    let model = combine(builder.variables(&roots)?, "")?;
    let (placeholders, places): (Vec<_>, Vec<_>) = builder.delayed.iter().cloned().unzip();
    let sources = builder.variables(&places)?;
    let whole = combine((&model, &sources), "")?;
    let open: HashSet<_> = whole.placeholders().into_iter().collect();
    whole.replace_placeholders(
        &placeholders.into_iter().zip(sources).filter(|pair| open.contains(&pair.0)).collect::<Vec<_>>(),
    )?;
    combine(builder.variables(&roots)?, "")
}

struct Builder<'a> {
    nodes: &'a [Node],
    /// How often each node is an input.
    readers: Vec<usize>,
    built: Vec<Option<Variable>>,
    /// The placeholder that each delay reads, and the node that it stands for.
    delayed: Vec<(Variable, usize)>,
}

impl Node {
    fn uid_and_name(&self) -> (&str, &str) {
        let both = self.name.strip_prefix(UID_PREFIX).and_then(|rest| rest.split_once(NAME_PREFIX));
        both.unwrap_or((&self.name, &self.name))
    }

    fn leaf(&self, kind: VariableKind, ty: Type, contents: Contents) -> Result<Variable> {
        let (uid, name) = self.uid_and_name();
        Variable::leaf(kind, Some(uid), name, ty.with_data_type(self.data_type), contents)
    }

    fn holder(&self, value: Array, learns: bool) -> Result<Variable> {
        let kind = if learns { VariableKind::Parameter } else { VariableKind::Constant };
        self.leaf(kind, Type { needs_gradient: learns, ..Type::tensor(value.shape()) }, Contents::Array(value))
    }

    fn primitive(&self, code: OpCode, attributes: &Dictionary, operands: Vec<Variable>) -> Result<Variable> {
        let ((uid, name), op) = (self.uid_and_name(), Primitive::from_attributes(code, attributes)?);
        Function::new(Operation::Primitive(op), operands, name, Some(uid))?.output()
    }
}

fn exactly<const N: usize>(inputs: Vec<Variable>) -> Result<[Variable; N]> {
    inputs.try_into().map_err(|inputs: Vec<_>| invalid!("it has {} inputs, not {N}", inputs.len()))
}

fn shaped(x: Variable, shape: Shape) -> Result<Variable> {
    if x.shape() == shape { Ok(x) } else { reshape(x, shape)?.output() }
}

impl Builder<'_> {
    fn variables(&self, places: &[usize]) -> Result<Vec<Variable>> {
        let cycle = |place: usize| invalid!("node '{}' is on a loop that has no delay", self.nodes[place].name);
        places.iter().map(|&place| self.built[place].clone().ok_or_else(|| cycle(place))).collect()
    }

    /// Gives a parameter or constant another value, even of another shape, for all nodes that are yet to read it.
    fn revalue(&mut self, place: usize, value: Array) -> Result<Variable> {
        let learns = self.built[place].as_ref().is_some_and(Variable::is_parameter);
        Ok(self.built[place].insert(self.nodes[place].holder(value, learns)?).clone())
    }

    /// Input `index` of `node` under `shape`. Weights that only this node reads take that shape themselves.
    fn weights(&mut self, node: &Node, index: usize, weights: Variable, shape: Shape) -> Result<Variable> {
        let place = node.inputs[index];
        if weights.has_value() && self.readers[place] == 1 {
            return self.revalue(place, weights.value()?.reshape(shape)?);
        }
        shaped(weights, shape)
    }

    fn node(&mut self, node: &Node) -> Result<Variable> {
        if let Op::Delay { code, steps, shape, initial } = &node.op {
            let (&source, state) = node.inputs.split_first().ok_or_else(|| invalid!("it has no input"))?;
            let placeholder =
                Variable::typed_placeholder("", Type::unknown().with_shape(shape).with_data_type(node.data_type));
            self.delayed.push((placeholder.clone(), source));
            let initial = self.variables(state)?.pop().map_or_else(|| initial.into_variable(), Ok)?;
            return node.primitive(*code, &Dictionary::new().with("offset", *steps), vec![placeholder, initial]);
        }
        let (mut inputs, name) = (self.variables(&node.inputs)?, node.uid_and_name().1);
        match &node.op {
            Op::Axis | Op::Delay { .. } => Err(invalid!("it has no value for other nodes to read")),
            Op::Input { shape, is_sparse, axis, needs_gradient } => {
                let axes = match axis.as_str() {
                    NO_SEQUENCE_AXIS => DynamicAxes::Batch,
                    "" | DEFAULT_AXIS => DynamicAxes::default_sequence(),
                    name => DynamicAxes::Sequence(name.into()),
                };
                let ty = Type { axes, is_sparse: *is_sparse, needs_gradient: *needs_gradient, ..Type::tensor(shape) };
                node.leaf(VariableKind::Input, ty, Contents::None)
            }
            Op::Parameter { value, learns } => node.holder(value.clone(), *learns),
            Op::Statistic(value) => node.holder(value.reshape(exactly::<1>(inputs)?[0].shape())?, false),
            Op::Primitive(code, attributes) => {
                if let (OpCode::Times, [weights, x]) = (code, &inputs[..])
                    && let Some(shape) = flattening_weights(&weights.shape(), &x.shape())
                    && attributes.required::<usize>("outputRank")? == 1
                {
                    inputs[0] = self.weights(node, 0, weights.clone(), shape)?;
                }
                let operands = input_places(*code, inputs.len()).into_iter().map(|place| inputs[place].clone());
                node.primitive(*code, attributes, operands.collect())
            }
            Op::Convolution { attributes, kernel, maps, flat } => {
                let ([weights, x], mut attributes, mut kernel) = (exactly(inputs)?, attributes.clone(), kernel.clone());
                let strides: Shape = attributes.required("strides")?;
                if let (true, &[channels, _, _], 3, 3) = (flat, &x.shape()[..], kernel.rank(), strides.rank()) {
                    kernel[0] = channels;
                    attributes.set("strides", strides.with_dim(0, channels));
                }
                let weights = self.weights(node, 0, weights, Shape::from(*maps).append(&kernel))?;
                node.primitive(OpCode::Convolution, &attributes, vec![weights, x])
            }
            Op::BatchNormalization { attributes, count, holds_inverse_deviation } => {
                ensure!(inputs.len() >= 5, "it has {} inputs, not 5 or 6", inputs.len());
                if *holds_inverse_deviation {
                    let (inverse, epsilon) = (inputs[4].value()?, attributes.required::<f64>("epsilon")?);
                    let variances: Vec<_> = inverse.values::<f64>()?.iter().map(|&x| variance(x, epsilon)).collect();
                    inputs[4] = node_constant(&inputs[4], Array::new(inverse.shape(), variances)?, node.data_type)?;
                }
                if inputs.len() == 5 {
                    inputs.push(Constant::new("", Shape::scalar(), *count as f64)?.into());
                }
                node.primitive(OpCode::BatchNormalization, attributes, inputs)
            }
            Op::Reshape { shape, begin, end } => {
                let [x] = exactly(inputs)?;
                let dims = x.shape();
                let end = end.unwrap_or(dims.rank().max(*begin));
                ensure!(*begin <= end, "its axes {begin} to {end} are no range");
                let (outer, inner) = (dims.rank().saturating_sub(end), dims.rank().saturating_sub(*begin));
                reshape::with()
                    .name(name)
                    .of(x, dims.sub_shape(..outer)?.append(shape).append(&dims[inner..]))?
                    .output()
            }
            Op::LegacyReshape { rows, image } => {
                let [x] = exactly(inputs)?;
                let size = x.shape().total_size()?;
                let shape = match image.iter().filter(|&&dim| dim == 0).count() {
                    _ if size != *rows && x.dynamic_axes() == DynamicAxes::None => [Shape::INFERRED, *rows].into(),
                    _ if size != *rows => {
                        return Err(invalid!("it turns samples of {size} numbers into steps of {rows}"));
                    }
                    0 | 1 if image.rank() == 3 => {
                        image.iter().map(|&dim| if dim == 0 { Shape::INFERRED } else { dim }).collect()
                    }
                    _ => Shape::from([1, *rows, 1]),
                };
                reshape::with().name(name).of(x, shape)?.output()
            }
            Op::RowRepeat(count) => {
                const MOST: usize = 1 << 20;
                ensure!(*count <= MOST, "it repeats its input {count} times: the limit is {MOST}");
                let [x] = exactly(inputs)?;
                let mut shape = if x.shape().is_scalar() { 1.into() } else { x.shape() };
                let ones = Constant::new("", Shape::from(*count).append(&vec![1; shape.rank()]), 1.0)?;
                shape[0] = shape[0].saturating_mul(*count);
                reshape::with().name(name).of(x * ones, shape)?.output()
            }
            Op::Formula(kind) => alias::with().name(name).of(formula(*kind, inputs)?)?.output(),
        }
    }
}

/// What CNTK makes of an inverse deviation that an old model holds.
fn variance(inverse_deviation: f64, epsilon: f64) -> f64 {
    epsilon + if inverse_deviation == 0.0 { 0.0 } else { inverse_deviation.powi(-2) }
}

fn node_constant(like: &Variable, value: Array, data_type: DataType) -> Result<Variable> {
    Ok(Constant::from_array(like.name(), value.cast(data_type)?).into())
}

/// A v1 matrix may multiply a whole tensor as if that were a vector. This is the shape that says so in v2.
fn flattening_weights(weights: &Shape, x: &Shape) -> Option<Shape> {
    let &[inner, outputs] = &weights[..] else { return None };
    (x.rank() > 1 && x.last() != Some(&inner) && x.total_size().ok()? == inner).then(|| x.append(&[outputs]))
}

fn formula(kind: Formula, inputs: Vec<Variable>) -> Result<Function> {
    let total = |x: Result<Function>| reduce_sum::with().axis(Axis::All).of(x);
    match kind {
        Formula::CrossEntropy => {
            let [labels, probabilities] = exactly(inputs)?;
            negate(total(labels * log(probabilities)))
        }
        Formula::DiagTimes => {
            let [diagonal, x] = exactly(inputs)?;
            let size = diagonal.shape().total_size()?;
            let shape = if x.shape().total_size()? == size { x.shape() } else { size.into() };
            shaped(diagonal, shape)? * x
        }
        Formula::LookupTable => {
            // A sample may hold several words, one after another.
            let [table, words] = exactly(inputs)?;
            match (table.shape().first(), words.shape().total_size()?) {
                (Some(&size), all) if size != all => {
                    reshape(times(reshape(words, [Shape::INFERRED, size]), table), [Shape::INFERRED])
                }
                (_, all) => times(shaped(words, all.into())?, table),
            }
        }
        Formula::MatrixL1Reg => total(abs(&exactly::<1>(inputs)?[0])),
        Formula::MatrixL2Reg => exactly(inputs).and_then(|[x]| sqrt(total(&x * &x))),
        Formula::PerDimMeanVarNormalization | Formula::PerDimMeanVarDeNormalization => {
            let [x, mean, scale] = exactly(inputs)?;
            let (mean, scale) = (shaped(mean, x.shape())?, shaped(scale, x.shape())?);
            if matches!(kind, Formula::PerDimMeanVarNormalization) { (x - mean) * scale } else { x / scale + mean }
        }
        Formula::SumColumnElements => {
            reshape(reduce_sum::with().axis(Axis::AllStatic).of(&exactly::<1>(inputs)?[0]), [1])
        }
    }
}
