//! Ops that pass a value on, fill one, convert it or store it.

use cinetik_core::{DataType, Shape};

use crate::primitives::{Elementwise, Foreign, Storage};
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    /// `x` itself, under another name.
    pub fn alias(x: Variable; name: String) {
        Function::primitive(Elementwise::NoOp, [x], &name)
    }

    /// `input` itself, through which no gradient flows.
    pub fn stop_gradient(input: Variable; name: String) {
        Function::primitive(Elementwise::StopGradient, [input], &name)
    }

    /// `node_input` with the element type `dtype`.
    pub fn cast(node_input: Variable, dtype: DataType; name: String) {
        Function::primitive(Storage::Cast(dtype), [node_input], &name)
    }

    /// `input`, which also overwrites the parameter or constant `ref` once the pass, and any backward pass, is over.
    pub fn assign(r#ref: Variable, input: Variable; name: String) {
        Function::primitive(Storage::Assign, [r#ref, input], &name)
    }

    /// Zeros with the shape and dynamic axes of `x`.
    pub fn zeros_like(x: Variable; name: String) {
        Function::primitive(Storage::Fill(0.0), [x], &name)
    }

    /// Ones with the shape and dynamic axes of `x`.
    pub fn ones_like(x: Variable; name: String) {
        Function::primitive(Storage::Fill(1.0), [x], &name)
    }

    /// Ones on the diagonal and zeros elsewhere, shaped like `x`: a matrix, or a batch of vectors.
    pub fn eye_like(x: Variable; sparse_output: bool = true, name: String) {
        Function::primitive(Storage::Eye { sparse: sparse_output }, [x], &name)
    }

    /// Stands for the op `custom_op` of another runtime. A model that holds it can be saved, but not run.
    pub fn custom_proxy_op(
        custom_op: String, output_shape: Shape, output_data_type: DataType, operands: Vec<Variable>; name: String
    ) {
        let op = Foreign::Proxy { name: custom_op, shape: output_shape, data_type: output_data_type };
        Function::primitive(op, operands, &name)
    }
}
