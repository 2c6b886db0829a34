//! What the definitions of layers share.

use cinetik_core::{DataType, Result, Shape, ensure};

use crate::table::Operand;
use crate::{Contents, Function, Initializer, Parameter, Type, Variable, VariableKind, combine, ops};

/// A layer that passes for the one op `op_name`, and takes arguments of these names.
pub fn block<const N: usize>(
    op_name: &str,
    arguments: [&str; N],
    name: &str,
    build: impl FnOnce(&[Variable; N]) -> Result<Function>,
) -> Result<Function> {
    Function::block_of(op_name, arguments.map(Variable::placeholder), name, build)
}

/// A parameter. Initial values of its rank settle the dimensions that `shape` leaves to be inferred.
pub fn parameter(name: &str, shape: Shape, data_type: Option<DataType>, init: Initializer) -> Result<Variable> {
    match init {
        Initializer::Values(values) if shape.is_concrete() || values.shape().rank() == shape.rank() => {
            let data_type = data_type.unwrap_or(values.data_type());
            let values =
                if shape.is_concrete() { Initializer::Values(values).sample(&shape, data_type)? } else { values };
            let ty = Type::tensor(shape).with_data_type(data_type).with_gradient();
            Variable::leaf(VariableKind::Parameter, None, name, ty, Contents::Array(values))
        }
        recipe => Parameter::with_data_type(name, shape, data_type, recipe).map(Into::into),
    }
}

/// `rank` dimensions that the input will tell.
pub fn inferred(rank: usize) -> Shape {
    vec![Shape::INFERRED; rank].into()
}

pub fn activate(activation: &Option<Function>, x: Function) -> Result<Function> {
    match activation {
        Some(activation) => activation.apply(x),
        None => Ok(x),
    }
}

/// `x` under `name`, by which a search then finds its first output.
pub fn named(x: Function, name: &str) -> Result<Function> {
    if name.is_empty() {
        return Ok(x);
    }
    let outputs = x.outputs();
    let first = ops::alias::with().name(name).of(&outputs[0])?;
    let all = if outputs.len() == 1 { first } else { combine((first, &outputs[1..]), name)? };
    Ok(all.capturing(x.captured().to_vec()))
}

/// `x` as a function: its owner, where that has no other output.
pub fn as_function(x: impl Operand) -> Result<Function> {
    let x = x.into_variable()?;
    match x.owner().filter(|owner| owner.outputs().len() == 1) {
        Some(owner) => Ok(crate::as_composite(&owner, "")),
        None => combine(x, ""),
    }
}

/// One of `values` for each of `rank` axes, where a single one stands for all.
pub fn per_axis<T: Clone>(option: &str, values: Vec<T>, rank: usize) -> Result<Vec<T>> {
    let given = values.len();
    ensure!(given == 1 || given == rank, "{option} has {given} values, but the filter has {rank} axes");
    Ok(if given == 1 { vec![values[0].clone(); rank] } else { values })
}
