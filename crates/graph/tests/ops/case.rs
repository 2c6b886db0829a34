//! Builds and runs the calls in `cntk-2.7.json`.

use std::collections::BTreeMap;

use cinetik_core::{Array, Axis, DataType, Result, Sequences, Shape, Value};
use cinetik_graph::table::{self, Argument, Op};
use cinetik_graph::{Constant, Function, Parameter, Type, Variable};
use serde_json::Value as Json;

pub fn all() -> Vec<Json> {
    serde_json::from_str(include_str!("cntk-2.7.json")).unwrap()
}

pub fn numbers(list: &Json) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

pub fn sizes(list: &Json) -> Vec<usize> {
    list.as_array().unwrap().iter().map(|size| size.as_i64().unwrap() as usize).collect()
}

pub fn op_of(call: &Json) -> &'static Op {
    let path = call["op"].as_str().unwrap();
    let (namespace, name) = path.split_once('.').unwrap_or(("", path));
    table::find(namespace, name).unwrap_or_else(|| panic!("the table has no op {path}"))
}

/// Calls `visit` on `item` and on everything in it.
pub fn walk(item: &mut Json, visit: &mut impl FnMut(&mut Json)) {
    visit(item);
    match item {
        Json::Array(items) => items.iter_mut().for_each(|item| walk(item, visit)),
        Json::Object(call) if call.contains_key("op") => {
            call["args"].as_array_mut().unwrap().iter_mut().for_each(|item| walk(item, visit));
            call["kwargs"].as_object_mut().unwrap().values_mut().for_each(|item| walk(item, visit));
        }
        _ => {}
    }
}

/// Runs `check` on each case, and fails with the complaints of all.
pub fn check_each(check: impl Fn(&Json) -> Result<Option<String>>) {
    let complain = |(index, case): (usize, &Json)| {
        let complaint = check(case).unwrap_or_else(|error| Some(error.to_string()))?;
        Some(format!("case {index}, {}: {complaint}", case["op"]))
    };
    let complaints: Vec<_> = all().iter().enumerate().filter_map(complain).collect();
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

pub struct Built {
    pub function: Function,
    /// By their numbers, each with what is fed to it.
    inputs: BTreeMap<u64, (Variable, Option<Value>)>,
}

/// The results of a pass whose loss is the first output, with element `i` weighted by `cos(1 + i)`.
pub struct Pass {
    pub outputs: Vec<Vec<f64>>,
    pub loss: f64,
    /// For each input that varies: its number and its gradient.
    pub gradients: Vec<(u64, Vec<f64>)>,
}

impl Built {
    pub fn new(case: &Json) -> Result<Self> {
        let mut inputs = BTreeMap::new();
        Ok(Self { function: apply(case, &mut inputs)?, inputs })
    }

    pub fn run(&self, with_gradients: bool) -> Result<Pass> {
        let (function, variables) = (&self.function, self.function.outputs());
        let feed: Vec<_> = self.inputs.values().filter_map(|(input, value)| Some((input, value.as_ref()?))).collect();
        let (values, state) = function.forward(&feed, &variables, &variables[..1])?;
        let outputs = values.iter().map(Value::to_vec::<f64>).collect::<Result<Vec<_>>>()?;
        let weights: Vec<f64> = (0..outputs[0].len()).map(|i| (1.0 + i as f64).cos()).collect();
        let loss = outputs[0].iter().zip(&weights).map(|(y, weight)| y * weight).sum();
        let varies =
            |(&number, (input, _)): (_, &(Variable, _))| input.needs_gradient().then(|| (number, input.clone()));
        let (numbers, varied): (Vec<u64>, Vec<_>) = self.inputs.iter().filter_map(varies).unzip();
        if !with_gradients || varied.is_empty() {
            return Ok(Pass { outputs, loss, gradients: Vec::new() });
        }
        let weights = Array::new(values[0].data().shape(), weights)?;
        let weights = match values[0].layout() {
            Some(sequences) => Value::packed(weights, sequences.clone())?,
            None => weights.into(),
        };
        let gradients = function.backward(&state, &[(&variables[0], &weights)], &varied)?;
        let gradients = gradients.iter().map(Value::to_vec::<f64>).collect::<Result<Vec<_>>>()?;
        Ok(Pass { outputs, loss, gradients: numbers.into_iter().zip(gradients).collect() })
    }
}

type Inputs = BTreeMap<u64, (Variable, Option<Value>)>;

fn apply(call: &Json, inputs: &mut Inputs) -> Result<Function> {
    let op = op_of(call);
    let given = op.parameters.iter().enumerate().map(|(i, it)| call["args"].get(i).or(call["kwargs"].get(it.name)));
    op.call(given.map(|item| item.map(|item| argument(item, inputs)).transpose()).collect::<Result<_>>()?)
}

fn argument(item: &Json, inputs: &mut Inputs) -> Result<Argument> {
    Ok(match item {
        Json::Null => Argument::None,
        Json::Bool(flag) => Argument::Bool(*flag),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| Argument::Number(number.as_f64().unwrap()), Argument::Int)
        }
        Json::String(text) => Argument::Text(text.clone()),
        Json::Array(items) => Argument::List(items.iter().map(|item| argument(item, inputs)).collect::<Result<_>>()?),
        _ if item["op"].is_string() => Argument::Variable(apply(item, inputs)?.outputs().swap_remove(0)),
        _ if item["type"] == "float64" => Argument::DataType(DataType::Float64),
        _ => match (item["axis"].as_str(), item["input"].as_u64()) {
            (Some("batch"), _) => Argument::Axis(Axis::Batch),
            (Some("all"), _) => Argument::Axis(Axis::All),
            (Some("static"), _) => Argument::Axis(Axis::AllStatic),
            (Some("leading"), _) => Argument::Axis(Axis::NewLeading),
            (_, number) => Argument::Variable(inputs.entry(number.unwrap()).or_insert(input(item)?).0.clone()),
        },
    })
}

fn input(spec: &Json) -> Result<(Variable, Option<Value>)> {
    let (shape, values, varies) =
        (Shape::from(sizes(&spec["shape"])), numbers(&spec["values"]), spec["varies"] == true);
    let fed = |ty: Type, value| {
        let ty = Type { needs_gradient: varies, ..ty.with_data_type(DataType::Float64) };
        Ok((Variable::input("", ty)?, Some(value)))
    };
    match spec["kind"].as_str().unwrap() {
        "batch" => fed(Type::batch(&shape), Value::batch(&shape, &values)?),
        "steps" => {
            let sequences = Sequences::new(sizes(&spec["lengths"]));
            let steps = Array::new(Shape::from(sequences.steps()).append(&shape), values)?;
            fed(Type::sequence(&shape), Value::packed(steps, sequences)?)
        }
        _ if varies => Ok((Parameter::from_array("", Array::new(shape, values)?).into(), None)),
        _ => Ok((Constant::from_array("", Array::new(shape, values)?).into(), None)),
    }
}
