//! The options with which every subcommand opens its model.

use std::path::PathBuf;
use std::str::FromStr;

use cinetik_core::{Result, invalid};
use cinetik_formats::Loader;
use cinetik_graph::{DynamicAxes, Function, Item, Variable, combine};

#[derive(clap::Args)]
pub struct Model {
    /// A CNTK or ONNX file
    pub model: PathBuf,
    /// Keeps only the part of the model that computes this output or layer
    #[arg(long = "output", value_name = "NAME")]
    outputs: Vec<String>,
    /// Takes the weights from another copy of the model, or from a .safetensors file
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Fixes a named dimension of an ONNX model's inputs
    #[arg(long = "dimension", value_name = "NAME=SIZE", value_parser = pair::<usize>)]
    dimensions: Vec<(String, usize)>,
}

pub fn pair<T: FromStr<Err: ToString>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("it needs a '='")?;
    Ok((name.into(), value.parse().map_err(|error: T::Err| error.to_string())?))
}

/// What the command calls a variable: its name, or else its uid.
pub fn label(variable: &Variable) -> String {
    let name = variable.owner().map_or(variable.name().into(), |owner| owner.name());
    if name.is_empty() { variable.uid() } else { name }
}

pub fn labels(variables: &[Variable]) -> String {
    variables.iter().map(label).collect::<Vec<_>>().join(", ")
}

impl Model {
    pub fn open(&self) -> Result<Function> {
        let model = Loader { dimensions: self.dimensions.clone(), ..Loader::default() }.load(&self.model)?;
        self.weights.iter().try_for_each(|weights| cinetik_formats::restore(&model, weights))?;
        // Some programs saved their models with placeholders for inputs.
        for placeholder in model.placeholders().into_iter().filter(|placeholder| placeholder.shape().is_concrete()) {
            let mut ty = placeholder.ty().with_data_type(placeholder.data_type().unwrap_or_default());
            if ty.axes == DynamicAxes::Unknown {
                ty.axes = DynamicAxes::default_sequence();
            }
            model.replace_placeholders(&[(placeholder.clone(), Variable::input(&label(&placeholder), ty)?)])?;
        }
        if self.outputs.is_empty() {
            return Ok(model);
        }
        let computed = |item| if let Item::Function(function) = item { function.outputs() } else { Vec::new() };
        let all: Vec<_> = model.search(0).into_iter().flat_map(computed).collect();
        let find = |name: &String| {
            let found = all.iter().find(|variable| label(variable) == *name || variable.uid() == *name);
            found
                .cloned()
                .ok_or_else(|| invalid!("nothing is called '{name}': the outputs are {}", labels(&model.outputs())))
        };
        combine(self.outputs.iter().map(find).collect::<Result<Vec<_>>>()?, "")
    }
}
