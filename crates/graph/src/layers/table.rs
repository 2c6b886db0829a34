//! One definition of a layer gives its Rust builder and an entry that other languages bind.

use cinetik_core::Result;

use super::Layer;
use crate::table::Converts;
use crate::{Function, Initializer};

/// Defines the layers of one file, and their entries as the constant `TABLE`. It reads like `ops!`:
///
/// ```text
/// layers! {
///     /// The doc of the layer.
///     pub struct Dense(
///         shape: Shape;
///         /// The doc of an option.
///         bias: bool = true,
///     ) {
///         ...                              // a Result<Function> whose arguments are placeholders
///     }
/// }
/// ```
macro_rules! layers {
    ($(
        $(#[doc = $doc:literal])*
        pub struct $name:ident(
            $($required:ident: $required_type:ty),*;
            $($(#[doc = $option_doc:literal])* $option:ident: $option_type:ty $(= $default:expr)?),* $(,)?
        ) $body:block
    )*) => {
        $(
            $(#[doc = $doc])*
            #[derive(Debug)]
            #[must_use]
            pub struct $name {
                $($required: cinetik_core::Result<$required_type>,)*
                $($option: cinetik_core::Result<$option_type>,)*
            }

            #[allow(clippy::new_without_default)]
            impl $name {
                /// The layer with the default of every option.
                pub fn new($($required: impl $crate::table::Converts<$required_type>),*) -> Self {
                    Self {
                        $($required: $required.convert(),)*
                        $($option: $crate::table::ops!(@default $option_type $(, $default)?),)*
                    }
                }

                $(
                    $(#[doc = $option_doc])*
                    pub fn $option(mut self, $option: impl $crate::table::Converts<$option_type>) -> Self {
                        self.$option = $option.convert();
                        self
                    }
                )*

                #[allow(clippy::too_many_arguments)]
                fn graph(
                    $($required: $required_type,)* $($option: $option_type,)*
                ) -> cinetik_core::Result<$crate::Function> $body
            }

            impl $crate::layers::Layer for $name {
                fn build(self) -> cinetik_core::Result<$crate::Function> {
                    Self::graph($(self.$required?,)* $(self.$option?,)*)
                }
            }
        )*

        pub(super) const TABLE: &[$crate::table::Op] = &[$($crate::table::Op {
            namespace: "layers",
            rust_name: stringify!($name),
            doc_lines: &[$($doc),*],
            parameters: &[
                $($crate::table::OpParameter {
                    name: stringify!($required),
                    kind: <$required_type as $crate::table::Param>::KIND,
                    default: None,
                },)*
                $($crate::table::OpParameter {
                    name: stringify!($option),
                    kind: <$option_type as $crate::table::Param>::KIND,
                    default: Some(|| {
                        let default: cinetik_core::Result<$option_type> =
                            $crate::table::ops!(@default $option_type $(, $default)?);
                        default.map($crate::table::Param::into_argument)
                    }),
                },)*
            ],
            build: |arguments| {
                $name::graph(
                    $($crate::table::take(arguments, stringify!($name), stringify!($required), None)?,)*
                    $({
                        let default: cinetik_core::Result<$option_type> =
                            $crate::table::ops!(@default $option_type $(, $default)?);
                        $crate::table::take(arguments, stringify!($name), stringify!($option), Some(default?))?
                    },)*
                )
            },
        }),*];
    };
}

pub(super) use layers;

impl<L: Layer> Converts<Function> for L {
    fn convert(self) -> Result<Function> {
        self.build()
    }
}

impl<L: Layer, I: IntoIterator<Item = L>> Converts<Vec<Function>> for I {
    fn convert(self) -> Result<Vec<Function>> {
        self.into_iter().map(L::build).collect()
    }
}

impl<I: Into<Initializer>> Converts<Initializer> for I {
    fn convert(self) -> Result<Initializer> {
        Ok(self.into())
    }
}
