//! `CNTK::Function`: its graph, its passes and its files.

use std::path::PathBuf;
use std::sync::Arc;

use cinetik_core::{Device, Dictionary, DictionaryValue, Value, invalid};
use cinetik_formats::{Format, Loader, plot, v2};
use cinetik_graph::execute::BackwardState;
use cinetik_graph::layers::taking;
use cinetik_graph::{CloneMethod, Function, Item, Variable};

use crate::convert::{Bytes, FromRuby, ToRuby};
use crate::define::{Modules, class, methods, wrap};
use crate::error::Result;
use crate::lock::{compute, compute_on};

wrap!(Holder(Function) as "CNTK::Function");
wrap!(State(Arc<BackwardState>) as "CNTK::Native::State");

/// Each variable with its data, in its own element type.
pub struct Feed(Vec<(Variable, Value)>);

impl Feed {
    pub fn arguments(&self) -> Vec<(&Variable, &Value)> {
        self.0.iter().map(|(variable, value)| (variable, value)).collect()
    }
}

impl FromRuby for Feed {
    fn from_ruby(object: magnus::Value) -> Result<Self> {
        let cast = |(variable, value): (Variable, Value)| {
            let value = value.cast(variable.data_type().unwrap_or(value.data_type()))?;
            Ok((variable, value))
        };
        Vec::from_ruby(object)?.into_iter().map(cast).collect::<Result<_>>().map(Self)
    }
}

impl ToRuby for Item {
    fn to_ruby(self) -> Result<magnus::Value> {
        match self {
            Self::Function(function) => function.to_ruby(),
            Self::Variable(variable) => variable.to_ruby(),
        }
    }
}

fn not_a_block(function: &Function) -> cinetik_core::Error {
    invalid!("{function} is not a block")
}

pub fn define(Modules { cntk, native }: Modules) -> Result<()> {
    let function = class(cntk, "Function")?;
    class(native, "State")?;
    methods! { self in native;
        combine(operands: Vec<Variable>, name: String) => cinetik_graph::combine(operands, &name)?,
        as_composite(root: Function, name: String) => cinetik_graph::as_composite(&root, &name),
        as_block(body: Function, arguments: Vec<(Variable, Variable)>, op_name: String, name: String) => {
            cinetik_graph::as_block(&body, &arguments, &op_name, &name)?
        },
        layer(arguments: Vec<Variable>, body: Function) => taking(&arguments, body)?,
        load_model(path: PathBuf) => compute(|| cinetik_formats::load(path))?,
        deserialize(dictionary: Dictionary) => {
            compute(|| v2::from_dictionary(&dictionary, Loader::default().user_functions))?
        },
    }
    methods! { self in function;
        from_bytes(bytes: Bytes) => compute(|| cinetik_formats::from_bytes(&bytes.0))?,
    }
    methods! { function;
        name(this: Function) => this.name(),
        set_name(this: Function, name: String) => this.set_name(&name)?,
        uid(this: Function) => this.uid().to_owned(),
        op_name(this: Function) => this.op_name(),
        is_composite(this: Function) => this.is_composite(),
        is_primitive(this: Function) => this.is_primitive(),
        is_block(this: Function) => this.is_block(),
        root_function(this: Function) => this.root_function(),
        block_root(this: Function) => this.block().ok_or_else(|| not_a_block(&this))?.body().root_function(),
        block_arguments_mapping(this: Function) => this.block_arguments().ok_or_else(|| not_a_block(&this))?,
        output(this: Function) => this.output()?,
        outputs(this: Function) => this.outputs(),
        inputs(this: Function) => this.inputs(),
        arguments(this: Function) => this.arguments(),
        parameters(this: Function) => this.parameters(),
        constants(this: Function) => this.constants(),
        placeholders(this: Function) => this.placeholders(),
        to_s(this: Function) => this.to_string(),
        to_dot(this: Function) => plot::dot(&this),
        to_bytes(this: Function) => Bytes(compute(|| cinetik_formats::to_bytes(&this))?),
        restore_model(this: Function, path: PathBuf) => compute(|| cinetik_formats::restore(&this, path))?,

        native_id(this: Function) => this.id(),
        native_text(this: Function) => plot::text(&this),
        native_attributes(this: Function) => this.attributes(),
        native_set_attribute(this: Function, name: String, value: DictionaryValue) => this.set_attribute(&name, value)?,
        native_signature(this: Function) => this.signature(),
        native_find(this: Function, name: String, depth: usize) => this.find_all_with_name(&name, depth),
        native_replace(this: Function, replacements: Vec<(Variable, Variable)>) => {
            drop(this.replace_placeholders(&replacements)?)
        },
        native_replace_only(this: Function, replacement: Variable) => drop(this.replace_placeholder(replacement)?),
        native_apply(this: Function, operands: Vec<Variable>, kept: Vec<Variable>) => {
            this.capturing([this.captured(), &kept].concat()).apply(operands)?
        },
        native_clone(this: Function, method: usize, replacements: Vec<(Variable, Variable)>) => {
            let known = [CloneMethod::Share, CloneMethod::Clone, CloneMethod::Freeze].get(method).copied();
            this.clone_graph(known.ok_or_else(|| invalid!("{method} is not a ParameterCloningMethod"))?, &replacements)?
        },
        native_serialize(this: Function) => compute(|| v2::to_dictionary(&this))?,
        native_save(this: Function, path: PathBuf, format: Option<String>) => {
            let format = format.map_or_else(|| Ok(Format::of(&path)), |name| name.parse())?;
            compute(|| format.save(&this, path))?
        },

        native_eval(this: Function, feed: Feed, outputs: Vec<Variable>, device: Option<Device>) => {
            compute_on(device, || this.eval_outputs(&feed.arguments(), &outputs))?
        },
        native_forward(
            this: Function, feed: Feed, wanted: Vec<Variable>, kept: Vec<Variable>, device: Option<Device>,
        ) => {
            let (values, state) = compute_on(device, || this.forward(&feed.arguments(), &wanted, &kept))?;
            (values, Arc::new(state))
        },
        native_backward(
            this: Function, state: Arc<BackwardState>, roots: Feed, variables: Vec<Variable>, device: Option<Device>,
        ) => {
            compute_on(device, || this.backward(&state, &roots.arguments(), &variables))?
        },
        native_grad(this: Function, feed: Feed, wrt: Vec<Variable>, device: Option<Device>) => {
            compute_on(device, || this.grad(&feed.arguments(), &wrt))?
        },
    }
    Ok(())
}
