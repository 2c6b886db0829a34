//! Names, shapes, values and gradients are those of CNTK 2.7.

use cinetik_graph::Operation;
use cinetik_graph::primitives::Primitive;

use crate::case::{Built, check_each, numbers, sizes};

/// CNTK holds some constants in single precision, whatever the type of the graph.
const TOLERANCE: f64 = 2e-6;

#[test]
fn results_are_those_recorded_from_cntk() {
    check_each(|case| {
        let recorded = &case["recorded"];
        if recorded.is_null() {
            return Ok(None);
        }
        let (built, list) = (Built::new(case)?, |key: &str| recorded[key].as_array().unwrap());
        let op_name = built.function.root_function().op_name();
        if recorded["op_name"] != op_name {
            return Ok(Some(format!("its op name is {op_name}, not {}", recorded["op_name"])));
        }
        let shapes: Vec<_> = built.function.outputs().iter().map(|output| output.shape()).collect();
        let is_alike = |(ours, theirs): (&cinetik_core::Shape, _)| match cinetik_core::Shape::from(sizes(theirs)) {
            theirs if theirs.is_unknown() => true,
            theirs => *ours == theirs,
        };
        if !shapes.iter().zip(list("shapes")).all(is_alike) {
            return Ok(Some(format!("its shapes are {shapes:?}, not {}", recorded["shapes"])));
        }
        let pass = built.run(true)?;
        let gradients = pass.gradients.iter().map(|(_, gradient)| gradient).zip(list("gradients"));
        let mut pairs = pass.outputs.iter().zip(list("outputs")).chain(gradients).map(|(a, b)| (a, numbers(b)));
        let close = |(a, b): (&f64, &f64)| (a - b).abs() <= TOLERANCE * (1.0 + b.abs());
        let wrong = pairs.find(|(ours, theirs)| ours.len() != theirs.len() || !ours.iter().zip(theirs).all(close));
        Ok(wrong.map(|(ours, theirs)| format!("{ours:?} should be {theirs:?}")))
    });
}

#[test]
fn attributes_describe_their_primitive() {
    check_each(|case| {
        let root = Built::new(case)?.function.root_function();
        let Operation::Primitive(op) = root.operation() else { return Ok(None) };
        let types: Vec<_> = root.operands().iter().map(|operand| operand.ty()).collect();
        let (written, read) = (op.attributes(&types), Primitive::from_attributes(op.code(), &root.attributes())?);
        Ok((read.attributes(&types) != written).then(|| format!("{written:?} was read as {read:?}")))
    });
}
