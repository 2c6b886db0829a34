//! Variables and functions from Python objects.

use cinetik_core::DataType;
use cinetik_graph::table::{Argument, Param};
use cinetik_graph::{Function, Variable};
use pyo3::intern;
use pyo3::prelude::*;

use super::{array, is_list, number, one_or_many};
use crate::error::{Result, wrong_type};
use crate::function::PyFunction;
use crate::variable::PyVariable;

/// Whether `object` is a variable or a function.
pub fn is_symbolic(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyVariable>() || object.is_instance_of::<PyFunction>()
}

pub fn function(object: &Bound<'_, PyAny>) -> Result<Function> {
    match object.cast::<PyFunction>().map_err(|_| wrong_type("a Function", object))?.get().function() {
        Some(function) => Ok(function.clone()),
        // A `UserFunction` joins the graph when it is first used.
        None => function(&object.call_method0(intern!(object.py(), "_in_graph"))?),
    }
}

/// A variable, or the only output of a function.
pub fn variable(object: &Bound<'_, PyAny>) -> Result<Variable> {
    match object.cast::<PyVariable>() {
        Ok(variable) => Ok(variable.get().0.clone()),
        Err(_) if object.is_instance_of::<PyFunction>() => Ok(function(object)?.output()?),
        Err(_) => Err(wrong_type("a Variable or a Function", object)),
    }
}

/// One variable or function or any collection of them. A function stands for all its outputs.
pub fn variables(object: &Bound<'_, PyAny>) -> Result<Vec<Variable>> {
    let each = |item: &Bound<'_, PyAny>| match item.is_instance_of::<PyFunction>() {
        true => Ok(function(item)?.outputs()),
        false => Ok(vec![variable(item)?]),
    };
    if is_symbolic(object) {
        return each(object);
    }
    let items = object.try_iter().map_err(|_| wrong_type("variables", object))?;
    Ok(items.map(|item| each(&item?)).collect::<Result<Vec<_>>>()?.concat())
}

/// The pairs of variables in a dict or a list of pairs.
pub fn variable_pairs(object: &Bound<'_, PyAny>) -> Result<Vec<(Variable, Variable)>> {
    let pairs = if is_list(object) { object.clone() } else { object.call_method0(intern!(object.py(), "items"))? };
    let pair = |pair: PyResult<Bound<'_, PyAny>>| {
        let (first, second): (Bound<'_, PyAny>, Bound<'_, PyAny>) = pair?.extract()?;
        Ok((variable(&first)?, variable(&second)?))
    };
    pairs.try_iter()?.map(pair).collect()
}

/// What an op takes as an operand. An array or list becomes a constant of `data_type`, or of its own type.
pub fn operand(object: &Bound<'_, PyAny>, data_type: Option<DataType>) -> Result<Variable> {
    if is_symbolic(object) {
        return variable(object);
    }
    let argument = match number(object) {
        Some(number) => Argument::Number(number),
        None => Argument::Array(array(object, data_type)?),
    };
    Ok(Variable::from_argument(argument)?)
}

/// One operand or a list of them, in which a function stands for all its outputs.
pub fn operands(object: &Bound<'_, PyAny>, data_type: Option<DataType>) -> Result<Vec<Variable>> {
    let each = |item: &Bound<'_, PyAny>| match is_symbolic(item) {
        true => variables(item),
        false => Ok(vec![operand(item, data_type)?]),
    };
    Ok(one_or_many(object, each)?.concat())
}
