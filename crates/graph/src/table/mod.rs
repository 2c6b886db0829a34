//! The op table: one definition of an op gives its Rust function and an entry that other languages bind.

mod argument;
mod convert;
mod operand;

pub use argument::{Argument, Kind, Param};
use cinetik_core::{Result, ensure};
pub use convert::Converts;
pub use operand::{Operand, Operands};

use crate::Function;

/// The entry of one op.
pub struct Op {
    /// Empty, or the module that holds the op, such as `sequence`.
    pub namespace: &'static str,
    #[doc(hidden)]
    pub rust_name: &'static str,
    #[doc(hidden)]
    pub doc_lines: &'static [&'static str],
    /// The required parameters, then the optional ones.
    pub parameters: &'static [OpParameter],
    #[doc(hidden)]
    pub build: fn(&mut dyn Iterator<Item = Option<Argument>>) -> Result<Function>,
}

/// One parameter of an op.
pub struct OpParameter {
    pub name: &'static str,
    pub kind: Kind,
    /// Gives the default of an optional parameter.
    pub default: Option<fn() -> Result<Argument>>,
}

impl Op {
    pub fn name(&self) -> &'static str {
        self.rust_name.trim_start_matches("r#")
    }

    pub fn doc(&self) -> String {
        self.doc_lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
    }

    /// Applies the op to arguments in the order of its parameters. Those that are `None` or left off take defaults.
    pub fn call(&self, arguments: Vec<Option<Argument>>) -> Result<Function> {
        let (most, given) = (self.parameters.len(), arguments.len());
        ensure!(given <= most, "{} takes at most {most} arguments, but {given} were given", self.name());
        (self.build)(&mut arguments.into_iter())
    }
}

/// Every op.
pub fn all() -> impl Iterator<Item = &'static Op> {
    crate::ops::TABLES.iter().copied().flatten()
}

/// The op called `name` in `namespace`.
pub fn find(namespace: &str, name: &str) -> Option<&'static Op> {
    all().find(|op| op.namespace == namespace && op.name() == name)
}

/// Defines the ops of one file, and their entries as the constant `TABLE`.
///
/// ```text
/// ops! {
///     in "sequence";                       // the namespace, if there is one
///
///     /// The doc, for every language.
///     pub fn past_value(x: Variable; initial_state: Option<Variable>, time_step: usize = 1, name: String) {
///         ...                              // a Result<Function>
///     }
/// }
/// ```
///
/// Parameters after the semicolon are optional, and default to their type's default unless they name another. Their
/// types implement [`Param`]. In Rust, `past_value(&x)` takes all defaults and `past_value::with().time_step(2).of(&x)`
/// sets some; each argument is anything that [`Converts`] to the parameter's type.
macro_rules! ops {
    (
        in $namespace:literal;
        $(
            $(#[doc = $doc:literal])*
            pub fn $name:ident(
                $($required:ident: $required_type:ty),*;
                $($option:ident: $option_type:ty $(= $default:expr)?),* $(,)?
            ) $body:block
        )*
    ) => {
        $(
            $(#[doc = $doc])*
            #[allow(clippy::too_many_arguments)]
            pub fn $name(
                $($required: impl $crate::table::Converts<$required_type>),*
            ) -> cinetik_core::Result<$crate::Function> {
                $name::with().of($($required),*)
            }

            #[doc = concat!("The options of `", stringify!($name), "`: set them between [`Self::with`] and [`Self::of`].")]
            #[allow(non_camel_case_types)]
            #[must_use]
            pub struct $name {
                $($option: cinetik_core::Result<$option_type>,)*
            }

            #[allow(clippy::too_many_arguments, clippy::wrong_self_convention)]
            impl $name {
                /// Starts from the defaults.
                pub fn with() -> Self {
                    Self { $($option: $crate::table::ops!(@default $option_type $(, $default)?),)* }
                }

                $(
                    pub fn $option(mut self, $option: impl $crate::table::Converts<$option_type>) -> Self {
                        self.$option = $option.convert();
                        self
                    }
                )*

                /// Applies the op.
                pub fn of(
                    self,
                    $($required: impl $crate::table::Converts<$required_type>),*
                ) -> cinetik_core::Result<$crate::Function> {
                    Self::build($($required.convert()?,)* $(self.$option?,)*)
                }

                fn build(
                    $($required: $required_type,)* $($option: $option_type,)*
                ) -> cinetik_core::Result<$crate::Function> $body
            }
        )*

        pub(crate) const TABLE: &[$crate::table::Op] = &[$($crate::table::Op {
            namespace: $namespace,
            rust_name: stringify!($name),
            doc_lines: &[$($doc),*],
            parameters: &[
                $($crate::table::OpParameter {
                    name: $crate::table::unraw(stringify!($required)),
                    kind: <$required_type as $crate::table::Param>::KIND,
                    default: None,
                },)*
                $($crate::table::OpParameter {
                    name: stringify!($option),
                    kind: <$option_type as $crate::table::Param>::KIND,
                    default: Some(|| $name::with().$option.map($crate::table::Param::into_argument)),
                },)*
            ],
            build: |arguments| {
                let defaults = $name::with();
                $name::build(
                    $($crate::table::take(arguments, stringify!($name), stringify!($required), None)?,)*
                    $($crate::table::take(arguments, stringify!($name), stringify!($option), Some(defaults.$option?))?,)*
                )
            },
        }),*];
    };
    (@default $type:ty) => { Ok(<$type>::default()) };
    (@default $type:ty, $default:expr) => { $crate::table::Converts::<$type>::convert($default) };
    ($(#[doc = $doc:literal])* pub fn $($rest:tt)*) => { $crate::table::ops! { in ""; $(#[doc = $doc])* pub fn $($rest)* } };
}

pub(crate) use ops;

/// The name of a parameter, which in Rust may have to be written as a raw identifier.
pub(crate) const fn unraw(name: &str) -> &str {
    if let [b'r', b'#', ..] = name.as_bytes() { name.split_at(2).1 } else { name }
}

/// The next of `arguments` as a `T`.
pub(crate) fn take<T: Param>(
    arguments: &mut dyn Iterator<Item = Option<Argument>>,
    op: &str,
    parameter: &str,
    default: Option<T>,
) -> Result<T> {
    let value = match arguments.next().flatten() {
        Some(argument) => T::from_argument(argument),
        None => default.ok_or_else(|| cinetik_core::invalid!("it is missing")),
    };
    value.map_err(|error| error.within(format_args!("{}: argument '{parameter}'", op.trim_start_matches("r#"))))
}
