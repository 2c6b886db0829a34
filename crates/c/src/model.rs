//! Models, their inputs and outputs, and evaluation.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;

use cinetik_core::{DataType, Result, ensure, invalid};
use cinetik_graph::execute::Carried;
use cinetik_graph::{DynamicAxes, Function, Variable};

use crate::pointers::{give, items, required, room};
use crate::status::{Status, guarded};
use crate::value::Value;

/// A loaded model. It never changes.
#[derive(Clone)]
pub struct Model {
    function: Function,
    inputs: Ports,
    outputs: Ports,
}

/// An input or output of a model. Its pointers are valid until the model is freed.
#[repr(C)]
pub struct VariableInfo {
    /// Its name in UTF-8, or its unique id if it has no name.
    pub name: *const c_char,
    /// The `rank` dimensions of one sample, outermost first. One that each batch may set is -1.
    pub shape: *const i64,
    pub rank: usize,
    /// Whether it has many samples or sequences, rather than one value for the whole batch.
    pub has_batch_axis: bool,
    pub has_sequence_axis: bool,
    pub is_sparse: bool,
    /// Whether the model computes it in `double`.
    pub is_double: bool,
}

/// The inputs or the outputs, with what C reads of each.
#[derive(Clone)]
struct Ports {
    kind: &'static str,
    variables: Vec<Variable>,
    names_and_shapes: Vec<(CString, Vec<i64>)>,
}

impl Ports {
    fn new(kind: &'static str, variables: Vec<Variable>) -> Self {
        let describe = |variable: &Variable| {
            let name = if variable.name().is_empty() { variable.uid() } else { variable.name().into() };
            let shape = variable.shape().to_signed().into_iter().map(|dim| dim.max(-1)).collect();
            (CString::new(name.replace('\0', "")).unwrap_or_default(), shape)
        };
        Self { kind, names_and_shapes: variables.iter().map(describe).collect(), variables }
    }

    fn info(&self, index: usize) -> Result<VariableInfo> {
        ensure!(index < self.variables.len(), "there is no {} {index} among {}", self.kind, self.variables.len());
        let (ty, (name, shape)) = (self.variables[index].ty(), &self.names_and_shapes[index]);
        Ok(VariableInfo {
            name: name.as_ptr(),
            shape: shape.as_ptr(),
            rank: shape.len(),
            has_batch_axis: ty.axes != DynamicAxes::None,
            has_sequence_axis: ty.axes.is_sequence(),
            is_sparse: ty.is_sparse,
            is_double: ty.data_type == Some(DataType::Float64),
        })
    }

    fn check_count(&self, given: usize) -> Result<()> {
        let (kind, count) = (self.kind, self.variables.len());
        ensure!(given == count, "'{kind}_count' is {given}, but the model has {count}");
        Ok(())
    }
}

impl Model {
    fn new(function: Function) -> Box<Self> {
        let (inputs, outputs) = (Ports::new("input", function.arguments()), Ports::new("output", function.outputs()));
        Box::new(Self { function, inputs, outputs })
    }

    /// Runs the model on the arguments of `cinetik_model_evaluate`, with sequences that go on from `state`.
    pub unsafe fn evaluate(
        &self,
        state: &Carried,
        (inputs, input_count): (*const *mut Value, usize),
        (outputs, output_count): (*mut *mut Value, usize),
    ) -> Result<()> {
        self.inputs.check_count(input_count)?;
        self.outputs.check_count(output_count)?;
        // SAFETY: the caller vouches for the array and its handles.
        let inputs = unsafe { items(inputs.cast::<Option<&Value>>(), input_count, "inputs")? };
        let value = |(index, (variable, input)): (usize, (&Variable, &Option<&Value>))| {
            let input = input.ok_or_else(|| invalid!("'inputs[{index}]', for {variable}, is null"))?;
            input.0.cast(variable.data_type().unwrap_or_default())
        };
        let values = self.inputs.variables.iter().zip(inputs).enumerate().map(value).collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller vouches for the array. The inputs, which may lie in the same one, have been read.
        let outputs = unsafe { room(outputs, output_count, "outputs")? };
        let arguments: Vec<_> = self.inputs.variables.iter().zip(&values).collect();
        for (output, value) in
            outputs.iter_mut().zip(self.function.eval_stream(state, &arguments, &self.outputs.variables)?)
        {
            output.write(Box::into_raw(Box::new(Value(value))));
        }
        Ok(())
    }
}

/// Loads a model in any format that Cinetik reads, from the file whose UTF-8 path is `path`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cinetik_model_load(
    path: *const c_char,
    model: Option<&mut MaybeUninit<Box<Model>>>,
) -> Status {
    guarded(|| {
        ensure!(!path.is_null(), "'path' is null");
        // SAFETY: the caller vouches that the string ends.
        let path = unsafe { CStr::from_ptr(path) }.to_str().map_err(|error| invalid!("'path' has {error}"))?;
        give(model, "model", || cinetik_formats::load(path).map(Model::new))
    })
}

/// Loads a model from the `size` bytes of its file, which may be freed afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cinetik_model_load_bytes(
    bytes: *const c_void,
    size: usize,
    model: Option<&mut MaybeUninit<Box<Model>>>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the bytes.
        let bytes = unsafe { items(bytes.cast(), size, "bytes")? };
        give(model, "model", || cinetik_formats::from_bytes(bytes).map(Model::new))
    })
}

/// Frees a model, or does nothing if it is null. Its streams and results stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn cinetik_model_free(model: Option<Box<Model>>) {
    drop(model);
}

#[unsafe(no_mangle)]
pub extern "C" fn cinetik_model_input_count(model: Option<&Model>, count: Option<&mut MaybeUninit<usize>>) -> Status {
    guarded(|| give(count, "count", || Ok(required(model, "model")?.inputs.variables.len())))
}

#[unsafe(no_mangle)]
pub extern "C" fn cinetik_model_output_count(model: Option<&Model>, count: Option<&mut MaybeUninit<usize>>) -> Status {
    guarded(|| give(count, "count", || Ok(required(model, "model")?.outputs.variables.len())))
}

/// Describes the input at `index`, counted from 0.
#[unsafe(no_mangle)]
pub extern "C" fn cinetik_model_input(
    model: Option<&Model>,
    index: usize,
    info: Option<&mut MaybeUninit<VariableInfo>>,
) -> Status {
    guarded(|| give(info, "info", || required(model, "model")?.inputs.info(index)))
}

/// Describes the output at `index`, counted from 0.
#[unsafe(no_mangle)]
pub extern "C" fn cinetik_model_output(
    model: Option<&Model>,
    index: usize,
    info: Option<&mut MaybeUninit<VariableInfo>>,
) -> Status {
    guarded(|| give(info, "info", || required(model, "model")?.outputs.info(index)))
}

/// Computes every output from a value for every input, each in the model's order. The caller frees the outputs.
///
/// Nothing is kept from call to call, so every sequence must start here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cinetik_model_evaluate(
    model: Option<&Model>,
    inputs: *const *mut Value,
    input_count: usize,
    outputs: *mut *mut Value,
    output_count: usize,
) -> Status {
    guarded(|| {
        let (model, state) = (required(model, "model")?, Carried::default());
        // SAFETY: the caller vouches for both arrays.
        unsafe { model.evaluate(&state, (inputs, input_count), (outputs, output_count)) }
    })
}
