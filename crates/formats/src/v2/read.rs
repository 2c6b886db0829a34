use std::collections::HashMap;

use cinetik_core::{Array, Axis, Dictionary, DictionaryValue, Result, Shape, ensure, failed, invalid};
use cinetik_graph::primitives::{OpCode, Primitive};
use cinetik_graph::{Block, Constant, Contents, DynamicAxes, Function, Operation, Type, Variable, VariableKind};

use super::*;
use crate::UserFactory;
use crate::dictionary::data_type_of;

/// The model that `stored` describes. It shares the dictionary's arrays.
pub fn from_dictionary(stored: &Dictionary, user_functions: UserFactory) -> Result<Function> {
    ensure!(stored.optional("type").ok().flatten() == Some(COMPOSITE), "it is a CNTK dictionary, but not a model");
    let version: usize = stored.required("version")?;
    ensure!(version <= COMPOSITE_VERSION, "its format version, {version}, is newer than CNTK 2.7's");
    let mut reader = Reader {
        user_functions,
        random_states: stored.optional("state").ok().flatten(),
        variables: HashMap::new(),
        functions: HashMap::new(),
        loops: HashMap::new(),
    };
    for variable in stored.required::<Vec<&Dictionary>>("inputs")? {
        let uid: &str = variable.required("uid")?;
        let leaf = leaf(variable, uid).map_err(|error| error.within(format_args!("variable {uid}")))?;
        ensure!(reader.variables.insert(uid.into(), leaf).is_none(), "two variables have the uid {uid}");
    }
    for function in stored.required::<Vec<&Dictionary>>("primitive_functions")? {
        let uid: &str = function.required("uid")?;
        reader.add_function(function, uid).map_err(|error| error.within(format_args!("function {uid}")))?;
    }
    reader.composite(stored)
}

fn name(stored: &Dictionary) -> Result<&str> {
    Ok(stored.optional("name")?.unwrap_or_default())
}

fn leaf(stored: &Dictionary, uid: &str) -> Result<Variable> {
    use VariableKind::{Constant, Input, Parameter, Placeholder};
    let code: usize = stored.required("kind")?;
    let kind = [Input, Parameter, Constant, Placeholder].into_iter().find(|&kind| kind as usize == code);
    let kind = kind.ok_or_else(|| invalid!("{code} is not a kind of variable"))?;
    let data_type: usize = stored.required("data_type")?;
    let ty = Type {
        shape: stored.required("shape")?,
        data_type: (data_type != 0).then(|| data_type_of(data_type)).transpose()?,
        axes: DynamicAxes::from_axes(&stored.required::<Vec<Axis>>("dynamic_axis")?)?,
        is_sparse: stored.required("is_sparse")?,
        needs_gradient: stored.required("needs_gradient")?,
    };
    let contents = match stored.optional::<Array>("value")? {
        Some(value) if ty.shape.is_concrete() => Contents::Array(value.reshape(&ty.shape)?),
        Some(value) => Contents::Array(value),
        None => Contents::None,
    };
    Variable::leaf(kind, Some(uid), name(stored)?, ty, contents)
}

struct Reader<'a> {
    user_functions: UserFactory<'a>,
    /// Betas of CNTK 2.0 kept these apart from the attributes, by uid.
    random_states: Option<&'a Dictionary>,
    variables: HashMap<String, Variable>,
    functions: HashMap<&'a str, Function>,
    /// The placeholders that stand for later outputs, with those outputs.
    loops: HashMap<Variable, Variable>,
}

impl<'a> Reader<'a> {
    fn variables(&self, stored: &Dictionary, key: &str) -> Result<Vec<Variable>> {
        let find = |uid| self.variables.get(uid).cloned().ok_or_else(|| invalid!("its input {uid} is missing"));
        stored.required::<Vec<&str>>(key)?.into_iter().map(find).collect()
    }

    /// The graph whose root `stored` names, with its loops closed.
    fn composite(&self, stored: &Dictionary) -> Result<Function> {
        let uid: &str = stored.required("root")?;
        let root = self.functions.get(uid).ok_or_else(|| invalid!("the root function, {uid}, is missing"))?;
        let composite = root.restore_composite(name(stored)?, Some(stored.required("uid")?));
        let closed = |placeholder| self.loops.get(&placeholder).map(|output| (placeholder.clone(), output.clone()));
        match &composite.placeholders().into_iter().filter_map(closed).collect::<Vec<_>>()[..] {
            [] => Ok(composite),
            loops => composite.replace_placeholders(loops),
        }
    }

    fn add_function(&mut self, stored: &Dictionary, uid: &'a str) -> Result<()> {
        let inputs = self.variables(stored, "inputs")?;
        let function = if stored.required::<&str>("type")? == USER_FUNCTION {
            ensure!(stored.optional("native")? != Some(true), "it is a user function written in C++");
            (self.user_functions)(stored.required(USER_STATE)?, inputs, name(stored)?)?
        } else {
            self.primitive(stored, uid, inputs)?
        };
        for (index, output) in function.outputs().into_iter().enumerate() {
            if let Some(earlier) = self.variables.insert(output_uid(uid, index), output.clone()) {
                ensure!(earlier.is_placeholder(), "its uid is used twice");
                self.loops.insert(earlier, output);
            }
        }
        self.functions.insert(uid, function);
        Ok(())
    }

    fn primitive(&self, stored: &Dictionary, uid: &str, mut inputs: Vec<Variable>) -> Result<Function> {
        let (number, name) = (stored.required("op")?, name(stored)?);
        let code = OpCode::from_number(number).ok_or_else(|| failed!("op {number} is not one of CNTK 2.7's"))?;
        let mut attributes = stored.required::<&Dictionary>("attributes")?.clone();
        let custom = attributes.remove(CUSTOM_ATTRIBUTES);
        if let Some(DictionaryValue::Dictionary(state)) = self.random_states.and_then(|states| states.get(uid)) {
            attributes.extend(state.iter().map(|(key, value)| (key.clone(), value.clone())));
        }
        if code.swaps_operands() {
            inputs.reverse();
        }
        if code == OpCode::BatchNormalization && inputs.len() == 5 {
            // Before CNTK 2.0 beta 12 the count of samples was not kept.
            inputs.push(Constant::new("", Shape::scalar(), 0.0)?.into());
        }
        let function = match code {
            OpCode::Combine => Function::new(Operation::Combine, inputs, name, Some(uid)),
            OpCode::Block => {
                let body = self.composite(stored.required(BLOCK_BODY)?)?;
                let block =
                    Block::new(stored.required(BLOCK_OP_NAME)?, &body, self.variables(stored, BLOCK_PLACEHOLDERS)?)?;
                block.with_attributes(attributes).apply(self.variables(stored, BLOCK_ARGUMENTS)?, name, Some(uid))
            }
            _ => Function::new(
                Operation::Primitive(Primitive::from_attributes(code, &attributes)?),
                inputs,
                name,
                Some(uid),
            ),
        }?;
        if let Some(DictionaryValue::Dictionary(custom)) = custom {
            function.set_custom_attributes(custom);
        }
        Ok(function)
    }
}
