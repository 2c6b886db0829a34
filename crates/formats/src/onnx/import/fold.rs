//! Works out the nodes that compute shapes, axes and other integers that are known before a model runs.

use std::rc::Rc;

use cinetik_core::{Array, DataType, Result, Shape, ensure, invalid};

use super::Value;
use super::context::Context;
use super::dim::Dim;
use super::node::{Node, position};
use super::shapes::{bounds, reshaped, squeezed, unsqueezed};
use super::tensor::Tensor;
use crate::onnx::proto;
use crate::onnx::tensor::{BOOL, INT32, INT64};

/// Larger results are left to the graph, so that a small file cannot ask for much memory here.
const MOST_ITEMS: usize = 4096;

#[derive(Clone)]
pub struct Known {
    pub shape: Shape,
    pub items: Vec<Dim>,
    pub element: i32,
}

impl Known {
    fn list(items: Vec<Dim>, element: i32) -> Self {
        Self { shape: items.len().into(), items, element }
    }

    /// Squaring a free size over and over would double its symbols each time.
    fn is_small(&self) -> bool {
        self.items.len() <= MOST_ITEMS && self.items.iter().all(|item| item.symbols.len() <= Shape::MAX_RANK)
    }

    fn dims(&self) -> Vec<Dim> {
        self.shape.iter().copied().map(Dim::from).collect()
    }

    fn with_dims(&self, dims: &[Dim]) -> Option<Self> {
        let shape: Shape = dims.iter().map(Dim::size).collect::<Option<_>>()?;
        (shape.total_size().ok()? == self.items.len()).then(|| Self { shape, ..self.clone() })
    }

    pub fn to_tensor(&self, context: &Rc<Context>) -> Result<Tensor> {
        let Some(ints) = self.items.iter().map(|item| item.int().map(|int| int as f64)).collect::<Option<Vec<_>>>()
        else {
            let sizes =
                self.items.iter().map(|item| context.size(item)?.reshape(&[Dim::ONE])).collect::<Result<Vec<_>>>()?;
            return Ok(Tensor::concat(&sizes, 0)?.reshape(&self.dims())?.typed(self.element));
        };
        let is_exact = ints.iter().all(|&int| DataType::Float32.round(int) == int);
        let array =
            Array::new(&self.shape, ints)?.cast(if is_exact { DataType::Float32 } else { DataType::Float64 })?;
        Ok(context.constant(array)?.typed(self.element))
    }
}

/// The node's value, unless the graph has to compute it.
pub(super) fn fold(node: &Node) -> Result<Option<Value>> {
    let dims = || match node.value(0) {
        Some(Value::Known(known)) => Ok(known.dims()),
        _ => node.input(0).map(|x| x.dims),
    };
    let known = match node.op() {
        "Constant" => return constant(node).map(Some),
        "Shape" => {
            let dims = dims()?;
            let range = bounds(node.int("start", 0), node.int("end", i64::MAX), dims.len());
            Some(Known::list(dims[range].to_vec(), INT64))
        }
        "Size" => Some(Known { shape: Shape::scalar(), items: vec![Dim::product(&dims()?)], element: INT64 }),
        _ => match (0..node.count()).map(|index| node.known(index)).collect::<Option<Vec<_>>>() {
            Some(inputs) if !inputs.is_empty() => of_known(node, &inputs)?.filter(Known::is_small),
            _ => None,
        },
    };
    Ok(known.map(Value::Known))
}

fn constant(node: &Node) -> Result<Value> {
    let [attribute] = &node.proto.attributes[..] else { return Err(invalid!("it must have one value")) };
    let list = |length: usize| vec![length as i64];
    let float = |dims, floats| proto::Tensor { dims, element: 1, floats, ..Default::default() };
    let tensor = match attribute.name.as_str() {
        "value_int" => proto::Tensor::from_ints(Vec::new(), &[attribute.int.unwrap_or(0)]),
        "value_ints" => proto::Tensor::from_ints(list(attribute.ints.len()), &attribute.ints),
        "value_float" => float(Vec::new(), vec![attribute.float.unwrap_or(0.0)]),
        "value_floats" => float(list(attribute.floats.len()), attribute.floats.clone()),
        name => *attribute.tensor.clone().ok_or_else(|| invalid!("its attribute '{name}' is not supported"))?,
    };
    node.attribute(&attribute.name);
    node.importer.stored(&tensor, &node.proto.name, false)
}

fn of_known(node: &Node, inputs: &[&Known]) -> Result<Option<Known>> {
    let (x, is_list) = (inputs[0], inputs[0].shape.rank() == 1);
    Ok(match (node.op(), inputs) {
        ("Identity", _) => Some(x.clone()),
        ("Cast", _) => {
            let element = node.int("to", 0) as i32;
            [INT32, INT64].contains(&element).then(|| Known { element, ..x.clone() })
        }
        ("Unsqueeze", _) => x.with_dims(&unsqueezed(node, &x.dims())?),
        ("Squeeze", _) => x.with_dims(&squeezed(node, &x.dims())?),
        ("Reshape", _) => x.with_dims(&reshaped(node, &x.dims())?),
        ("Concat", _) if inputs.iter().all(|part| part.shape.rank() == 1) => {
            node.axis(0, 1)?;
            Some(Known::list(inputs.iter().flat_map(|part| part.items.clone()).collect(), x.element))
        }
        ("Gather", [_, places]) if is_list => {
            node.axis(0, 1)?;
            let item = |place: &Dim| Some(x.items[position(place.int()?, x.items.len()).ok()?].clone());
            let items = places.items.iter().map(item).collect::<Option<_>>();
            items.map(|items| Known { shape: places.shape.clone(), items, element: x.element })
        }
        ("Slice", _) if is_list && node.ints("steps", 4)?.is_none_or(|steps| steps == [1]) => {
            node.axes(3, 1)?;
            match (&node.required_dims("starts", 1)?[..], &node.required_dims("ends", 2)?[..]) {
                ([start], [end]) => start
                    .int()
                    .zip(end.int())
                    .map(|(start, end)| Known::list(x.items[bounds(start, end, x.items.len())].to_vec(), x.element)),
                _ => None,
            }
        }
        ("ReduceProd", [_]) if is_list => {
            node.axes(1, 1)?;
            let shape = if node.flag("keepdims", true) { 1.into() } else { Shape::scalar() };
            Some(Known { shape, items: vec![Dim::product(&x.items)], element: x.element })
        }
        ("ConstantOfShape", _) => match (node.attribute("value").and_then(|value| value.tensor.as_ref()), &x.items[..])
        {
            (Some(value), [count])
                if value.element == INT64 && count.size().is_some_and(|count| count <= MOST_ITEMS) =>
            {
                let item = Dim::from(value.to_array(None)?.item()? as i64);
                Some(Known::list(vec![item; count.fixed()?], INT64))
            }
            _ => None,
        },
        ("Neg", _) => each(inputs, x.element, |[x]| Some(x.times(&Dim::from(-1i64))))?,
        ("Add", _) => each(inputs, x.element, |[x, y]| x.plus(y))?,
        ("Sub", _) => each(inputs, x.element, |[x, y]| x.plus(&y.times(&Dim::from(-1i64))))?,
        ("Mul", _) => each(inputs, x.element, |[x, y]| Some(x.times(y)))?,
        ("Div", _) => {
            each(inputs, x.element, |[x, y]| x.over(y).or_else(|| x.int()?.checked_div(y.int()?).map(Dim::from)))?
        }
        ("Equal", _) => each(inputs, BOOL, |[x, y]| {
            // A free dimension is never negative.
            let is_settled = x == y || x.int().and(y.int()).is_some() || (x.factor < 0) != (y.factor < 0);
            is_settled.then(|| i64::from(x == y).into())
        })?,
        ("Where", [_, then, _]) => {
            each(inputs, then.element, |[flag, then, other]| Some(if flag.int()? != 0 { then } else { other }.clone()))?
        }
        _ => None,
    })
}

/// Applies `f` to each item, if the inputs that have several have one shape.
fn each<const N: usize>(
    inputs: &[&Known],
    element: i32,
    f: impl Fn([&Dim; N]) -> Option<Dim>,
) -> Result<Option<Known>> {
    ensure!(inputs.len() == N, "it has {} inputs, not {N}", inputs.len());
    let largest = inputs.iter().max_by_key(|input| (input.items.len() != 1, input.shape.rank())).unwrap_or(&inputs[0]);
    let fits = |input: &&Known| {
        input.shape == largest.shape || input.items.len() == 1 && input.shape.rank() <= largest.shape.rank()
    };
    if !inputs.iter().all(fits) || ![INT32, INT64, BOOL].contains(&element) {
        return Ok(None);
    }
    let item = |at: usize| f(std::array::from_fn(|index| &inputs[index].items[at % inputs[index].items.len()]));
    let items = (0..largest.items.len()).map(item).collect::<Option<_>>();
    Ok(items.map(|items| Known { shape: largest.shape.clone(), items, element }))
}
