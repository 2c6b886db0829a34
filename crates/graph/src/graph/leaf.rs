//! Variables that no function computes, and the values that parameters and constants hold.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cinetik_core::{Array, DataType, Error, Result, Shape, ensure, failed, invalid};
use parking_lot::RwLock;

use super::variable::Source;
use super::{edits, uid};
use crate::{DynamicAxes, Initializer, Type, Variable, VariableKind};

/// What a variable that no function computes starts out with.
#[derive(Clone, Debug)]
pub enum Contents {
    /// Nothing, as for an input or a placeholder.
    None,
    /// A recipe, followed once the shape is settled and the value is first needed.
    Initializer(Initializer),
    Array(Array),
}

pub(crate) struct Leaf {
    pub kind: VariableKind,
    pub uid: Arc<str>,
    pub name: String,
    pub ty: RwLock<Type>,
    pub contents: RwLock<Contents>,
    /// For a placeholder of a block: the kind and uid of the variable that it stands for outside all blocks.
    pub stands_for: RwLock<Option<(VariableKind, String)>>,
    /// Whether a plan has this constant's number built in, and whether it has ever been written, which rules that out.
    built_in: AtomicBool,
    written: AtomicBool,
}

impl Leaf {
    pub fn variable(kind: VariableKind, uid: Option<&str>, name: &str, ty: Type, contents: Contents) -> Variable {
        Variable(Source::Leaf(Arc::new(Self {
            kind,
            uid: uid::make(&format!("{kind:?}"), uid),
            name: name.into(),
            ty: ty.into(),
            contents: contents.into(),
            stands_for: None.into(),
            built_in: false.into(),
            written: false.into(),
        })))
    }

    pub fn note_write(&self) {
        self.written.store(true, Ordering::SeqCst);
        if self.built_in.swap(false, Ordering::SeqCst) {
            edits::note();
        }
    }
}

impl Variable {
    /// A variable of any kind but an output. A `uid` is given only to rebuild a stored model.
    pub fn leaf(kind: VariableKind, uid: Option<&str>, name: &str, mut ty: Type, contents: Contents) -> Result<Self> {
        let place = |error: Error| error.within(format_args!("{kind:?} '{name}'"));
        ty.check_size().map_err(place)?;
        let holds_value = matches!(kind, VariableKind::Parameter | VariableKind::Constant);
        ensure!(kind != VariableKind::Output, "output '{name}' needs a function that computes it");
        ensure!(!holds_value || ty.axes == DynamicAxes::None, "{kind:?} '{name}' cannot have dynamic axes");
        ensure!(!holds_value || !ty.shape.has_free_dimension(), "{kind:?} '{name}' cannot have a free dimension");
        let contents = match (contents, holds_value) {
            (Contents::None, false) => Contents::None,
            (Contents::Initializer(initializer), true) => {
                initializer.check().map_err(place)?;
                Contents::Initializer(initializer.seeded())
            }
            (Contents::Array(array), true) => Contents::Array(fit(&mut ty, array).map_err(place)?),
            _ => return Err(invalid!("{kind:?} '{name}': parameters and constants have a value, and others do not")),
        };
        Ok(Leaf::variable(kind, uid, name, ty, contents))
    }

    /// The value of a parameter or constant. It is a snapshot, made without a copy.
    pub fn value(&self) -> Result<Array> {
        let leaf = self.holder()?;
        if let Contents::Array(array) = &*leaf.contents.read() {
            return Ok(array.clone());
        }
        if leaf.ty.read().awaits_shape() {
            return Err(failed!("{self} has no value yet, as its shape is still to be inferred from an input"));
        }
        let mut contents = leaf.contents.write();
        let array = match &*contents {
            Contents::Initializer(initializer) => {
                let data_type = *leaf.ty.write().data_type.get_or_insert_default();
                initializer.sample(&self.shape(), data_type).map_err(|error| error.within(self))?
            }
            Contents::Array(array) => array.clone(),
            Contents::None => return Err(failed!("{self} has lost its value")),
        };
        *contents = Contents::Array(array.clone());
        Ok(array)
    }

    /// Replaces the value of a parameter or constant, which settles any dimension still to be inferred.
    pub fn set_value(&self, value: impl Into<Array>) -> Result<()> {
        let leaf = self.holder()?;
        let mut contents = leaf.contents.write();
        let fitted = fit(&mut leaf.ty.write(), value.into());
        *contents = Contents::Array(fitted.map_err(|error| error.within(self))?);
        leaf.note_write();
        Ok(())
    }

    /// Replaces the value with what a program wrote, which has the right number of elements.
    pub(crate) fn store(&self, value: Array) -> Result<()> {
        self.set_value(value.reshape(self.shape())?)
    }

    /// The number that a constant holds, if that is all it holds and it has never changed. A plan may build it in.
    pub(crate) fn fixed_number(&self) -> Option<f64> {
        let leaf = self.as_leaf().filter(|_| self.is_constant() && self.shape().iter().all(|&dim| dim == 1))?;
        if leaf.written.load(Ordering::SeqCst) {
            return None;
        }
        leaf.built_in.store(true, Ordering::SeqCst);
        self.value().and_then(|value| value.item()).ok().filter(|_| !leaf.written.load(Ordering::SeqCst))
    }

    /// The value or, if it has not been needed yet, its initializer.
    pub fn contents(&self) -> Contents {
        self.as_leaf().map_or(Contents::None, |leaf| leaf.contents.read().clone())
    }

    pub(crate) fn holder(&self) -> Result<&Leaf> {
        self.as_leaf().filter(|_| self.has_value()).ok_or_else(|| invalid!("{self} is no parameter or constant"))
    }

    /// The kind and uid of this variable or, inside a block, of the one outside that it stands for.
    pub(crate) fn origin(&self) -> (VariableKind, String) {
        self.as_leaf().and_then(|leaf| leaf.stands_for.read().clone()).unwrap_or_else(|| (self.kind(), self.uid()))
    }
}

/// Makes `array` a value of type `ty`, and fills in what `ty` leaves open.
fn fit(ty: &mut Type, array: Array) -> Result<Array> {
    let given = array.shape();
    let agrees = |(&dim, &size): (&usize, &usize)| dim == size || dim == Shape::INFERRED;
    let fits = ty.shape.is_unknown() || ty.shape.rank() == given.rank() && ty.shape.iter().zip(&given[..]).all(agrees);
    ensure!(fits, "a value of shape {given} does not fit shape {}", ty.shape);
    (ty.shape, ty.is_sparse) = (given.clone(), array.is_sparse());
    array.cast(*ty.data_type.get_or_insert(array.data_type()))
}

macro_rules! holder {
    ($(#[$doc:meta])* $name:ident, needs_gradient: $needs_gradient:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub(super) Variable);

        impl $name {
            /// Holds what `initializer` gives. The graph tells the element type and any [`Shape::INFERRED`] dimension.
            pub fn new(name: &str, shape: impl Into<Shape>, initializer: impl Into<Initializer>) -> Result<Self> {
                Self::with_data_type(name, shape, None, initializer)
            }

            /// The same, with an element type.
            pub fn with_data_type(
                name: &str,
                shape: impl Into<Shape>,
                data_type: impl Into<Option<DataType>>,
                initializer: impl Into<Initializer>,
            ) -> Result<Self> {
                let ty = Type { needs_gradient: $needs_gradient, ..Type::tensor(shape).with_data_type(data_type) };
                Variable::leaf(VariableKind::$name, None, name, ty, Contents::Initializer(initializer.into())).map(Self)
            }

            /// Holds `value`.
            pub fn from_array(name: &str, value: impl Into<Array>) -> Self {
                let value = value.into();
                let ty = Type::tensor(value.shape()).with_data_type(value.data_type());
                let ty = Type { is_sparse: value.is_sparse(), needs_gradient: $needs_gradient, ..ty };
                Self(Leaf::variable(VariableKind::$name, None, name, ty, Contents::Array(value)))
            }
        }

        impl Deref for $name {
            type Target = Variable;

            fn deref(&self) -> &Variable {
                &self.0
            }
        }

        impl From<$name> for Variable {
            fn from(holder: $name) -> Self {
                holder.0
            }
        }

        impl TryFrom<Variable> for $name {
            type Error = Error;

            fn try_from(variable: Variable) -> Result<Self> {
                ensure!(variable.kind() == VariableKind::$name, "{variable} is not a {}", stringify!($name));
                Ok(Self(variable))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

holder!(
    /// A variable that holds a value which training changes.
    Parameter, needs_gradient: true
);
holder!(
    /// A variable that holds a value which training leaves alone.
    Constant, needs_gradient: false
);
