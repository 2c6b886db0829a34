//! Binds the tables of ops and layers: each entry describes itself to Ruby, and takes Ruby's arguments.

use cinetik_core::invalid;
use cinetik_graph::primitives::Primitive;
use cinetik_graph::table::{self, Argument, Kind, Op, OpParameter};
use cinetik_graph::{Function, Operation, Variable, layers};
use magnus::value::ReprValue;
use magnus::{RArray, Value};

use crate::convert::{FromRuby, as_array, each};
use crate::define::{Modules, class, methods, wrap};
use crate::error::{Result, wrong_type};

wrap!(Entry(&'static Op) as "CNTK::Native::Op");

/// What each item of such a parameter is, and whether it takes a list of them.
fn describe(kind: Kind) -> (String, bool) {
    match kind {
        Kind::Optional(kind) => describe(*kind),
        Kind::List(kind) => (describe(*kind).0, true),
        _ => (format!("{kind:?}"), false),
    }
}

/// The gem has already made variables of numbers and arrays, and functions of Procs.
fn argument(object: Value, kind: Kind) -> Result<Argument> {
    Ok(match kind {
        Kind::Optional(kind) => argument(object, *kind)?,
        Kind::List(kind) => match as_array(object) {
            Some(items) => Argument::List(each(items, |item| argument(item, *kind))?),
            None => argument(object, *kind)?,
        },
        Kind::Shape => argument(object, Kind::List(&Kind::Int))?,
        Kind::Operand => Argument::Variable(FromRuby::from_ruby(object)?),
        Kind::Bool => Argument::Bool(FromRuby::from_ruby(object)?),
        Kind::Int => Argument::Int(FromRuby::from_ruby(object)?),
        Kind::Number => Argument::Number(FromRuby::from_ruby(object)?),
        Kind::Text => Argument::Text(FromRuby::from_ruby(object)?),
        Kind::Axis => Argument::Axis(FromRuby::from_ruby(object)?),
        Kind::DataType => Argument::DataType(FromRuby::from_ruby(object)?),
        Kind::Array => Argument::Array(FromRuby::from_ruby(object)?),
        Kind::Function => Argument::Function(FromRuby::from_ruby(object)?),
        Kind::Initializer => Argument::Initializer(FromRuby::from_ruby(object)?),
    })
}

/// Applies `op` to an Array with an item for each parameter, where `nil` takes the default.
fn apply(op: &Op, given: Value) -> Result<Function> {
    let given = RArray::from_value(given).ok_or_else(|| wrong_type("an Array", given))?;
    let convert = |(parameter, index): (&OpParameter, isize)| {
        let object: Value = given.entry(index)?;
        let converted = (!object.is_nil()).then(|| argument(object, parameter.kind)).transpose();
        converted.map_err(|raised| raised.within(format_args!("{}: argument '{}'", op.name(), parameter.name)))
    };
    Ok(op.call(op.parameters.iter().zip(0..).map(convert).collect::<Result<_>>()?)?)
}

/// The convolution or pooling `like`, on `operands` and with explicit padding, which the table has no parameters for.
fn padded(like: &Function, operands: Vec<Variable>, pads: (Vec<usize>, Vec<usize>)) -> Result<Function> {
    let unpadded = || invalid!("lower_pad and upper_pad do not go with the other options of {}", like.op_name());
    let Operation::Primitive(mut op) = like.operation() else { return Err(unpadded().into()) };
    let sliding = match &mut op {
        Primitive::Convolution(convolution) => &mut convolution.sliding,
        Primitive::Pool(pool) => &mut pool.sliding,
        _ => return Err(unpadded().into()),
    };
    (sliding.lower_pad, sliding.upper_pad) = pads;
    Ok(Function::primitive(op, operands, &like.name())?)
}

pub fn define(modules: Modules) -> Result<()> {
    let op = class(modules.native, "Op")?;
    methods! { self in op;
        all() => table::all().chain(layers::all()).collect::<Vec<_>>(),
        with_pads(like: Function, operands: Vec<Variable>, lower_pad: Vec<usize>, upper_pad: Vec<usize>) => {
            padded(&like, operands, (lower_pad, upper_pad))?
        },
    }
    methods! { op;
        namespace(this: &'static Op) => this.namespace.to_owned(),
        name(this: &'static Op) => this.name().to_owned(),
        doc(this: &'static Op) => this.doc(),
        parameters(this: &'static Op) => {
            let describe = |parameter: &OpParameter| {
                let (kind, is_list) = describe(parameter.kind);
                (parameter.name.to_owned(), kind, is_list, parameter.default.is_none())
            };
            this.parameters.iter().map(describe).collect::<Vec<_>>()
        },
        call(this: &'static Op, arguments: Value) => apply(this, arguments)?,
    }
    Ok(())
}
