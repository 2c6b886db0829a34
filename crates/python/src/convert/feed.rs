//! The `arguments` of `eval`, `forward`, `grad`, `train_minibatch` and their kin.

use cinetik_core::{Value, ensure, invalid};
use cinetik_graph::{DynamicAxes, Variable};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use super::lent::lent;
use super::{Slot, value, variable};
use crate::error::{Result, within};
use crate::value::PyValue;

impl Slot {
    pub fn of(variable: &Variable) -> Result<Self> {
        let ty = variable.ty();
        let dynamic_axes = match ty.axes {
            DynamicAxes::None => 0,
            DynamicAxes::Batch => 1,
            DynamicAxes::Sequence(_) => 2,
            DynamicAxes::Unknown => return Err(unknown(variable)),
        };
        let data_type = ty.data_type.filter(|_| !ty.shape.is_unknown()).ok_or_else(|| unknown(variable))?;
        Ok(Self { shape: ty.shape, data_type, dynamic_axes })
    }
}

fn unknown(variable: &Variable) -> crate::error::Raised {
    invalid!("{variable} takes no data, as its type is not known: apply the function to an input first").into()
}

/// The value of `data` for `variable`. The graph checks that it fits.
pub fn fed_value(variable: &Variable, data: &Bound<'_, PyAny>, begins: Option<&[bool]>) -> Result<Value> {
    if let (Ok(ready), None) = (data.cast::<PyValue>(), begins) {
        return ready.get().value().cloned();
    }
    let slot = Slot::of(variable)?;
    value(data, &slot, begins).map_err(|error| within(data.py(), format_args!("the data for {variable}"), error))
}

/// Each variable with its value, from any of these:
///
/// - a dict whose keys are variables or their names;
/// - the data alone, if there is one argument, or `None` if there is none;
/// - a pair of either and the sequence-start flags. An entry of the dict may be such a pair too.
///
/// `expected` gives the function's arguments. It is not called for a dict whose keys are variables.
///
/// A large NumPy array is read where it lies, so the values serve for one call alone.
pub fn feed(
    arguments: Option<&Bound<'_, PyAny>>,
    expected: impl Fn() -> Vec<Variable>,
) -> Result<Vec<(Variable, Value)>> {
    entries(arguments, expected, |variable, data, begins| {
        let may_lend = begins.is_none() && !data.is_exact_instance_of::<PyValue>();
        let in_place = may_lend.then(|| lent(data, variable.data_type()?)).flatten();
        in_place.map_or_else(|| fed_value(variable, data, begins), |array| Slot::of(variable).map(|_| array.into()))
    })
}

/// Like [`feed`], with values that later changes to the data leave alone.
pub fn feed_to_keep(
    arguments: Option<&Bound<'_, PyAny>>,
    expected: impl Fn() -> Vec<Variable>,
) -> Result<Vec<(Variable, Value)>> {
    entries(arguments, expected, fed_value)
}

fn entries(
    arguments: Option<&Bound<'_, PyAny>>,
    expected: impl Fn() -> Vec<Variable>,
    convert: impl Fn(&Variable, &Bound<'_, PyAny>, Option<&[bool]>) -> Result<Value>,
) -> Result<Vec<(Variable, Value)>> {
    let Some(arguments) = arguments.filter(|arguments| !arguments.is_none()) else { return Ok(Vec::new()) };
    let (arguments, shared_begins) = without_flags(arguments.clone());
    let entry = |variable: Variable, data| {
        let (data, own_begins) = without_flags(data);
        let is_sequence = || variable.dynamic_axes().is_sequence();
        ensure!(own_begins.is_none() || is_sequence(), "{variable} has no sequence axis, so it takes no start flags");
        let begins = own_begins.as_deref().or_else(|| shared_begins.as_deref().filter(|_| is_sequence()));
        convert(&variable, &data, begins).map(|value| (variable, value))
    };
    let mut entries = Vec::new();
    match arguments.cast::<PyDict>() {
        Ok(dict) => {
            entries.reserve_exact(dict.len());
            for (key, data) in dict {
                entries.push(entry(keyed(&key, &expected)?, data)?);
            }
        }
        Err(_) => match <[Variable; 1]>::try_from(expected()) {
            Ok([only]) => entries.push(entry(only, arguments)?),
            Err(all) => Err(invalid!("the function has {} arguments, {all:?}: give a dict of their data", all.len()))?,
        },
    }
    let has_sequences = || entries.iter().any(|(_, value)| value.layout().is_some());
    ensure!(shared_begins.is_none() || has_sequences(), "start flags were given, but no input has a sequence axis");
    Ok(entries)
}

/// What [`feed`] gives, as the graph takes it.
pub fn borrowed(fed: &[(Variable, Value)]) -> Vec<(&Variable, &Value)> {
    fed.iter().map(|(variable, value)| (variable, value)).collect()
}

fn without_flags(data: Bound<'_, PyAny>) -> (Bound<'_, PyAny>, Option<Vec<bool>>) {
    let pair = data.cast::<PyTuple>().ok().and_then(|pair| pair.extract::<(Bound<'_, PyAny>, Vec<bool>)>().ok());
    pair.map_or((data, None), |(data, flags)| (data, Some(flags)))
}

fn keyed(key: &Bound<'_, PyAny>, expected: impl Fn() -> Vec<Variable>) -> Result<Variable> {
    let Ok(name) = key.cast::<PyString>() else { return variable(key) };
    let (name, all) = (name.to_str()?, expected());
    let mut named = all.iter().filter(|argument| argument.name() == name);
    let found = named.next().ok_or_else(|| invalid!("no argument is called '{name}' among {all:?}"))?;
    ensure!(named.next().is_none(), "several arguments are called '{name}'");
    Ok(found.clone())
}
