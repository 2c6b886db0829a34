//! The shared record behind a primitive, block or user function.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use cinetik_core::Dictionary;
use parking_lot::{Mutex, RwLock};

use super::ring::Ring;
use super::uid;
use super::variable::Source;
use crate::primitives::Primitive;
use crate::{Block, Type, UserFunction, Variable};

/// What a function does with its inputs.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "most are primitives, which a box would only scatter")]
pub enum Operation {
    Primitive(Primitive),
    /// Nothing: its outputs are its inputs.
    Combine,
    Block(Arc<Block>),
    User(Arc<dyn UserFunction>),
}

impl Operation {
    pub fn op_name(&self) -> String {
        match self {
            Self::Primitive(primitive) => primitive.code().name().into(),
            Self::Combine => "Combine".into(),
            Self::Block(block) => block.op_name().into(),
            Self::User(user) => user.op_name(),
        }
    }

    /// Whether a loop may be closed through input `index`.
    pub(crate) fn delays(&self, index: usize) -> bool {
        match self {
            Self::Primitive(primitive) => primitive.code().is_delay() && index == 0,
            Self::Block(block) => block.has_delay,
            _ => false,
        }
    }
}

pub(crate) struct Node {
    pub uid: Arc<str>,
    pub name: RwLock<String>,
    pub operation: RwLock<Operation>,
    pub inputs: RwLock<Vec<Variable>>,
    pub output_names: Box<[String]>,
    pub output_types: RwLock<Vec<Type>>,
    pub custom_attributes: RwLock<Dictionary>,
    /// How many calls have drawn random numbers from it.
    pub draws: AtomicU64,
    /// Whether a placeholder or an unsettled shape may lie upstream. Walks that could only change those stop here if not.
    open: AtomicBool,
    pub(super) ring: Mutex<Option<Arc<Ring>>>,
}

impl Node {
    pub fn operation(&self) -> Operation {
        self.operation.read().clone()
    }

    pub fn inputs(&self) -> Vec<Variable> {
        self.inputs.read().clone()
    }

    pub fn is_open(&self) -> bool {
        self.open.load(Ordering::Acquire)
    }

    pub fn set_open(&self, open: bool) {
        self.open.store(open, Ordering::Release);
    }

    /// The op and the function's name or uid, for a message.
    pub fn label(&self) -> String {
        let name = self.name.read().clone();
        format!("{} '{}'", self.operation().op_name(), if name.is_empty() { &self.uid } else { &name[..] })
    }
}

/// A counted reference to a node. The option is empty only while the reference is being dropped.
#[derive(Clone)]
pub(crate) struct NodeRef(Option<Arc<Node>>);

impl NodeRef {
    /// A node whose types have not been inferred.
    pub fn new(
        operation: Operation,
        inputs: Vec<Variable>,
        name: &str,
        uid: Option<&str>,
        outputs: Vec<String>,
    ) -> Self {
        let prefix = match &operation {
            Operation::Block(_) => "Block".into(),
            Operation::User(_) => "UserDefinedFunction".into(),
            other => other.op_name(),
        };
        Self(Some(Arc::new(Node {
            uid: uid::make(&prefix, uid),
            name: RwLock::new(name.into()),
            operation: operation.into(),
            inputs: inputs.into(),
            output_types: vec![Type::unknown(); outputs.len()].into(),
            output_names: outputs.into(),
            custom_attributes: RwLock::default(),
            draws: 0.into(),
            open: true.into(),
            ring: None.into(),
        })))
    }

    pub fn id(&self) -> usize {
        std::ptr::from_ref::<Node>(self).addr()
    }

    pub fn output(&self, index: usize) -> Variable {
        Variable(Source::Output(self.clone(), index))
    }

    pub fn outputs(&self) -> Vec<Variable> {
        if matches!(*self.operation.read(), Operation::Combine) {
            return self.inputs();
        }
        (0..self.output_names.len()).map(|index| self.output(index)).collect()
    }

    pub fn downgrade(&self) -> Weak<Node> {
        self.0.as_ref().map_or_else(Weak::new, Arc::downgrade)
    }

    pub fn upgrade(weak: &Weak<Node>) -> Option<Self> {
        let node = Self(Some(weak.upgrade()?));
        let ring = node.ring.lock().clone();
        ring.is_none_or(|ring| ring.is_whole()).then_some(node)
    }
}

impl Deref for NodeRef {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.0.as_ref().expect("a reference is not used after its drop")
    }
}

impl Drop for NodeRef {
    /// Frees what only this reference kept alive, with a work list so that a long chain cannot overflow the stack.
    fn drop(&mut self) {
        let (mut next, mut edges) = (self.0.take(), Vec::new());
        while let Some(node) = next.take() {
            let ring = node.ring.lock().clone();
            let last = match ring {
                Some(ring) => ring.release(node, &mut edges),
                None => Arc::into_inner(node),
            };
            if let Some(mut node) = last {
                edges.append(node.inputs.get_mut());
            }
            while next.is_none()
                && let Some(Variable(source)) = edges.pop()
            {
                if let Source::Output(mut input, _) = source {
                    next = input.0.take();
                }
            }
        }
    }
}
