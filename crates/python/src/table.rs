//! Binds the op table: each entry describes itself to Python and takes Python's arguments.

use cinetik_core::{DataType, invalid};
use cinetik_graph::table::{self, Argument, Kind, Op, OpParameter};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::axis::PyAxis;
use crate::classes::function_to_py;
use crate::convert;
use crate::error::{Result, within, wrong_type};
use crate::initializer::PyInitializer;

type Object<'py> = Bound<'py, PyAny>;

/// CNTK's way to say that no seed is given.
const AUTOMATIC_SEED: u64 = u64::MAX - 2;

/// One entry of the op table.
#[pyclass(name = "Op", module = "cntk._cinetik", frozen)]
struct PyOp(&'static Op);

impl PyOp {
    /// The position of the parameter that is `*args` in Python: the last required one, if it is a list of operands.
    fn variadic(&self) -> Option<usize> {
        let last = self.0.parameters.iter().rposition(|parameter| parameter.default.is_none())?;
        (self.0.parameters[last].kind == Kind::List(&Kind::Operand)).then_some(last)
    }

    /// The object given for each parameter.
    fn bind<'py>(&self, args: &Bound<'py, PyTuple>, kwargs: &Bound<'py, PyDict>) -> Result<Vec<Option<Object<'py>>>> {
        let (name, parameters) = (self.0.name(), self.0.parameters);
        let misuse = |what: String| PyTypeError::new_err(format!("{name}() {what}")).into();
        let mut given: Vec<_> = args.iter().map(Some).collect();
        if let Some(position) = self.variadic().filter(|&position| position <= args.len()) {
            given.truncate(position);
            given.push(Some(spread(args.get_slice(position, args.len()))?));
        }
        if given.len() > parameters.len() {
            return Err(misuse(format!("takes at most {} arguments, but {} were given", parameters.len(), args.len())));
        }
        given.resize(parameters.len(), None);
        for (key, value) in kwargs {
            let key: &str = key.extract()?;
            let position = parameters.iter().position(|parameter| parameter.name == key);
            let position = position.ok_or_else(|| misuse(format!("got an unexpected keyword argument '{key}'")))?;
            if given[position].replace(value).is_some() {
                return Err(misuse(format!("got multiple values for argument '{key}'")));
            }
        }
        match parameters.iter().zip(&given).find(|(parameter, value)| parameter.default.is_none() && value.is_none()) {
            Some((missing, _)) => Err(misuse(format!("is missing its argument '{}'", missing.name))),
            None => Ok(given),
        }
    }
}

/// `*args`, or the one list of variables that was given in their place.
fn spread(args: Bound<'_, PyTuple>) -> Result<Object<'_>> {
    let only = args.get_item(0).ok().filter(|first| args.len() == 1 && convert::is_list(first));
    let is_operands = |list: &Object<'_>| convert::one_or_many(list, |item| Ok(convert::is_symbolic(item)));
    Ok(match only {
        Some(list) if is_operands(&list)?.contains(&true) => list,
        _ => args.into_any(),
    })
}

#[pymethods]
impl PyOp {
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn doc(&self) -> String {
        self.0.doc()
    }

    /// For each parameter: its name, its type as an annotation, whether it is `*args`, and a tuple of its default.
    #[getter]
    fn parameters<'py>(&self, py: Python<'py>) -> Result<Vec<Bound<'py, PyTuple>>> {
        let describe = |(position, parameter): (usize, &OpParameter)| {
            let is_variadic = self.variadic() == Some(position);
            let default = parameter.default.map(|default| argument_to_py(py, default()?)).transpose()?;
            let annotation = annotation(if is_variadic { Kind::Operand } else { parameter.kind });
            Ok((parameter.name, annotation, is_variadic, PyTuple::new(py, default)?).into_pyobject(py)?)
        };
        self.0.parameters.iter().enumerate().map(describe).collect()
    }

    fn apply<'py>(&self, args: &Bound<'py, PyTuple>, kwargs: &Bound<'py, PyDict>) -> Result<Object<'py>> {
        let (py, given) = (args.py(), self.bind(args, kwargs)?);
        let pairs = || self.0.parameters.iter().zip(&given);
        let data_type = array_type(pairs().filter_map(|(parameter, object)| Some((parameter.kind, object.as_ref()?))))?;
        let convert = |(parameter, object): (&OpParameter, &Option<Object<'_>>)| {
            let is_automatic =
                |object: &Object<'_>| parameter.name == "seed" && object.eq(AUTOMATIC_SEED).is_ok_and(|is| is);
            let is_left_out = |object: &&Object<'_>| match parameter.kind {
                Kind::Optional(_) => is_automatic(object),
                _ => parameter.default.is_some() && (object.is_none() || is_automatic(object)),
            };
            let object = object.as_ref().filter(|object| !is_left_out(object));
            let converted = object.map(|object| argument(object, parameter.kind, data_type)).transpose();
            converted
                .map_err(|error| within(py, format_args!("{}: argument '{}'", self.0.name(), parameter.name), error))
        };
        function_to_py(py, self.0.call(pairs().map(convert).collect::<Result<_>>()?)?)
    }
}

/// The element type for the arrays among an op's operands: that of the variables beside them. Without one, as in CNTK,
/// each keeps its own (`None`), but a lone operand becomes `float32`.
fn array_type<'a, 'py: 'a>(arguments: impl Iterator<Item = (Kind, &'a Object<'py>)>) -> Result<Option<DataType>> {
    let mut operands = Vec::new();
    for (kind, object) in arguments {
        match kind {
            Kind::Operand | Kind::Optional(Kind::Operand) => operands.push(object.clone()),
            Kind::List(Kind::Operand) => operands.extend(convert::one_or_many(object, |item| Ok(item.clone()))?),
            _ => {}
        }
    }
    let symbolic = operands.iter().filter(|operand| convert::is_symbolic(operand));
    let variables = symbolic.map(convert::variables).collect::<Result<Vec<_>>>()?.concat();
    let known = variables.iter().filter_map(|variable| variable.data_type()).max();
    Ok(known.or((operands.len() == 1).then_some(DataType::Float32)))
}

fn argument(object: &Object<'_>, kind: Kind, data_type: Option<DataType>) -> Result<Argument> {
    Ok(match kind {
        Kind::Optional(_) if object.is_none() => Argument::None,
        Kind::Optional(kind) => argument(object, *kind, data_type)?,
        Kind::Operand if object.is_none() => return Err(invalid!("None is not a variable, array or number").into()),
        Kind::Operand => Argument::Variable(convert::operand(object, data_type)?),
        Kind::Bool if convert::is_list(object) || convert::is_symbolic(object) => Err(wrong_type("a bool", object))?,
        Kind::Bool => Argument::Bool(object.is_truthy()?),
        Kind::Int => Argument::Int(convert::integer(object)?),
        Kind::Number => Argument::Number(object.extract().map_err(|_| wrong_type("a number", object))?),
        Kind::Text => Argument::Text(object.extract().map_err(|_| wrong_type("a string", object))?),
        Kind::Shape => Argument::List(convert::shape(object)?.to_signed().into_iter().map(Argument::Int).collect()),
        Kind::Axis => Argument::Axis(convert::axis(object)?),
        Kind::DataType => Argument::DataType(convert::data_type(object)?),
        Kind::Array => Argument::Array(convert::array(object, None)?),
        Kind::Function => Argument::Function(convert::function(object)?),
        Kind::Initializer => Argument::Initializer(crate::initializer::from_py(object)?),
        Kind::List(Kind::Function) => {
            Argument::List(convert::one_or_many(object, |f| argument(f, Kind::Function, None))?)
        }
        Kind::List(Kind::Operand) => {
            Argument::List(convert::operands(object, data_type)?.into_iter().map(Argument::Variable).collect())
        }
        Kind::List(kind) => match object.try_iter() {
            Ok(items) if !object.is_instance_of::<pyo3::types::PyString>() => {
                Argument::List(items.map(|item| argument(&item?, *kind, data_type)).collect::<Result<_>>()?)
            }
            _ => argument(object, *kind, data_type)?,
        },
    })
}

fn argument_to_py(py: Python<'_>, argument: Argument) -> Result<Object<'_>> {
    Ok(match argument {
        Argument::None => py.None().into_bound(py),
        Argument::Bool(flag) => flag.into_bound_py_any(py)?,
        Argument::Int(number) => number.into_bound_py_any(py)?,
        Argument::Number(number) => number.into_bound_py_any(py)?,
        Argument::Text(text) => text.into_bound_py_any(py)?,
        Argument::Axis(axis) => PyAxis(axis).into_bound_py_any(py)?,
        Argument::DataType(data_type) => convert::data_type_to_py(py, data_type)?,
        // The only operands that can be defaults are numbers.
        Argument::Variable(constant) => constant.value()?.item()?.into_bound_py_any(py)?,
        Argument::Array(array) => convert::array_to_py(py, &array)?,
        Argument::Function(function) => function_to_py(py, function)?,
        Argument::Initializer(initializer) => PyInitializer(initializer).into_bound_py_any(py)?,
        Argument::List(items) => {
            let items = items.into_iter().map(|item| argument_to_py(py, item)).collect::<Result<Vec<_>>>()?;
            PyTuple::new(py, items)?.into_any()
        }
    })
}

fn annotation(kind: Kind) -> String {
    match kind {
        Kind::Operand => "Operand".into(),
        Kind::Bool => "bool".into(),
        Kind::Int => "int".into(),
        Kind::Number => "float".into(),
        Kind::Text => "str".into(),
        Kind::Shape => "int | Sequence[int]".into(),
        Kind::Axis => "int | Axis".into(),
        Kind::DataType => "DTypeLike".into(),
        Kind::Array => "ArrayLike".into(),
        Kind::Function => "Function".into(),
        Kind::Initializer => "Initializer | ArrayLike".into(),
        Kind::List(kind) => format!("{0} | Sequence[{0}]", annotation(*kind)),
        Kind::Optional(kind) => format!("{} | None", annotation(*kind)),
    }
}

/// The entries of the op table, or of the layers' table, in `namespace`.
#[pyfunction]
fn ops_in(namespace: &str) -> Vec<PyOp> {
    table::all().chain(cinetik_graph::layers::all()).filter(|op| op.namespace == namespace).map(PyOp).collect()
}

#[pyfunction]
fn namespaces() -> std::collections::BTreeSet<&'static str> {
    table::all().map(|op| op.namespace).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(namespaces, module)?)?;
    module.add("AUTOMATIC_SEED", AUTOMATIC_SEED)?;
    module.add_function(wrap_pyfunction!(ops_in, module)?)
}
