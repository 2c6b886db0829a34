//! A model's weights by name, in safetensors files.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use cinetik_core::{Array, Error, Result, ensure, failed, invalid};
use cinetik_graph::{Function, Operation, Variable};
use safetensors::tensor::{Dtype, SafeTensors, TensorView};

use crate::atomic;
use crate::raw::{self, Encoding};
use crate::source::damaged;

/// The parameters, running statistics and named constants of `model`, from its inputs to its outputs.
///
/// A name starts with those of the blocks around it, as in `dense.W`. Repeats end in `_1`, `_2` and so on.
pub fn named(model: &Function) -> Vec<(String, Variable)> {
    let mut found = Vec::new();
    collect(model, "", &mut found);
    let (mut seen, mut names) = (HashSet::new(), crate::names::Names::default());
    found
        .into_iter()
        .filter(|(_, weight)| seen.insert(weight.clone()))
        .map(|(name, weight)| (names.unique(&name), weight))
        .collect()
}

fn collect(model: &Function, prefix: &str, found: &mut Vec<(String, Variable)>) {
    let owners = |function: &Function| function.operands().iter().filter_map(Variable::owner).collect();
    for function in crate::order::inputs_first(vec![model.root_function()], owners) {
        let mut operands = function.operands();
        if let Some(block) = function.block() {
            let name = function.name();
            collect(block.body(), &if name.is_empty() { prefix.into() } else { format!("{prefix}{name}.") }, found);
            operands.drain(..block.values().len());
        }
        let assigns = matches!(function.operation(), Operation::Primitive(op) if op.code().assigns());
        for operand in operands.into_iter().filter(|operand| operand.has_value()) {
            if operand.is_parameter() || assigns || !operand.name().is_empty() {
                let name = if operand.name().is_empty() { "weight" } else { operand.name() };
                found.push((format!("{prefix}{name}"), operand));
            }
        }
    }
}

const TYPES: [(Dtype, Encoding); 9] = [
    (Dtype::F32, Encoding::F32),
    (Dtype::F64, Encoding::F64),
    (Dtype::F16, Encoding::F16),
    (Dtype::BF16, Encoding::BF16),
    (Dtype::I8, Encoding::I8),
    (Dtype::I16, Encoding::I16),
    (Dtype::I32, Encoding::I32),
    (Dtype::I64, Encoding::I64),
    (Dtype::U8, Encoding::U8),
];

/// Saves the [`named`] weights of `model`, atomically.
pub fn save(model: &Function, path: impl AsRef<Path>) -> Result<()> {
    let weights =
        named(model).into_iter().map(|(name, weight)| Ok((name, weight.value()?))).collect::<Result<Vec<_>>>()?;
    let bytes = weights.iter().map(|(_, value)| raw::encode(value)).collect::<Result<Vec<_>>>()?;
    let views = weights.iter().zip(&bytes).map(|((name, value), bytes)| {
        let stored = TYPES.iter().find(|stored| stored.1 == value.data_type().into()).unwrap_or(&TYPES[0]);
        TensorView::new(stored.0, value.shape().to_vec(), bytes).map(|view| (name, view))
    });
    let file = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, None));
    let file = file.map_err(|error| failed!("{error}"))?;
    atomic::write(path, |out| out.write_all(&file))
}

/// The tensors of a file by name.
pub fn load(path: impl AsRef<Path>) -> Result<HashMap<String, Array>> {
    let path = path.as_ref();
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    let decode = |(name, view): (String, TensorView)| {
        let stored = TYPES.iter().find(|stored| stored.0 == view.dtype());
        let stored =
            stored.ok_or_else(|| invalid!("tensor '{name}' is of {}, which is not supported", view.dtype()))?;
        Ok((name, raw::decode(stored.1, view.shape().into(), view.data())?))
    };
    let file = SafeTensors::deserialize(&bytes).map_err(|error| invalid!("it is no whole safetensors file: {error}"));
    file.and_then(|file| file.tensors().into_iter().map(decode).collect()).map_err(damaged(path.display()))
}

/// Gives each of the [`named`] weights of `model` the tensor of its name. A failure changes nothing.
pub fn restore(model: &Function, path: impl AsRef<Path>) -> Result<()> {
    let (tensors, weights, place) = (load(&path)?, named(model), path.as_ref().display());
    for (name, weight) in &weights {
        let shape = tensors.get(name).ok_or_else(|| invalid!("{place}: it has no tensor '{name}'"))?.shape();
        ensure!(crate::v2::fits(shape, weight), "{place}: its '{name}' has shape {shape}, not {}", weight.shape());
    }
    weights.iter().try_for_each(|(name, weight)| weight.set_value(tensors[name].clone()))
}
