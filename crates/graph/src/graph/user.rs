use std::any::Any;
use std::sync::Arc;

use cinetik_core::{Dictionary, Result, Value, failed};

use crate::{Type, Variable, WeakFunction};

/// Whatever a user function's forward pass wants its backward pass to have.
pub type UserState = Box<dyn Any + Send + Sync>;

/// The declaration of one output of a user function.
#[derive(Clone, Debug)]
pub struct UserOutput {
    pub name: String,
    pub ty: Type,
}

impl From<Type> for UserOutput {
    fn from(ty: Type) -> Self {
        Self { name: String::new(), ty }
    }
}

/// An op whose forward and backward passes the user writes. [`Function::user`](crate::Function::user) applies it.
///
/// Values have the dynamic axes of their variables. Inside a loop, each call gets one step of the sequences.
pub trait UserFunction: Any + Send + Sync {
    fn op_name(&self) -> String {
        "UserFunction".into()
    }

    /// The outputs for these inputs. It is asked again as more becomes known of their types.
    fn infer(&self, inputs: &[Variable]) -> Result<Vec<UserOutput>>;

    /// One value for each output. `training` tells whether a backward pass may follow.
    fn forward(&self, inputs: &[Value], training: bool) -> Result<(Vec<Value>, UserState)>;

    /// The gradient of each input that is `wanted`, from those of the outputs. `None` stands for zeros.
    fn backward(&self, state: &UserState, gradients: &[Value], wanted: &[bool]) -> Result<Vec<Option<Value>>> {
        let _ = (state, gradients, wanted);
        Err(failed!("user function {} has no backward pass", self.op_name()))
    }

    /// What a clone of the graph uses in place of this function, given its `inputs` there. `None` shares this one.
    fn clone_for(&self, inputs: &[Variable]) -> Result<Option<Arc<dyn UserFunction>>> {
        let _ = inputs;
        Ok(None)
    }

    /// Tells a new or cloned function its place in the graph.
    fn attach(&self, function: WeakFunction) {
        let _ = function;
    }

    fn attributes(&self) -> Dictionary {
        Dictionary::new()
    }

    /// What a model file must hold to make this function again.
    fn serialize(&self) -> Result<Dictionary> {
        Ok(Dictionary::new())
    }
}
