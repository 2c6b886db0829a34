//! Ruby's classes and methods, from Rust's types and signatures.

use cinetik_core::{catching_panics, ensure};
use magnus::{Class, Module, RClass, RModule, Value};

use crate::convert::ToRuby;
use crate::error::Result;
use crate::lock::ruby;

#[derive(Clone, Copy)]
pub struct Modules {
    pub cntk: RModule,
    /// `CNTK::Native`, for what users do not see.
    pub native: RModule,
}

/// A class whose objects only Rust makes.
pub fn class(module: RModule, name: &str) -> Result<RClass> {
    let class = module.define_class(name, ruby().class_object())?;
    class.undef_default_alloc_func();
    Ok(class)
}

/// Runs the `body` of a method that takes `wanted` arguments.
pub fn invoke<T: ToRuby>(given: usize, wanted: usize, body: impl FnOnce() -> Result<T>) -> Result<Value> {
    ensure!(given == wanted, "wrong number of arguments (given {given}, expected {wanted})");
    catching_panics(|| Ok(body().and_then(T::to_ruby)))?
}

/// Defines methods whose arguments are `FromRuby` and whose value is `ToRuby`. Their bodies may use `?`.
///
/// `methods!(class; name(this: T, ..) => value, ..)` defines instance methods, and `methods!(self in class; ..)` those
/// of the class or module itself.
macro_rules! methods {
    (self in $owner:expr; $($name:ident($($argument:ident: $type:ty),* $(,)?) => $body:expr),+ $(,)?) => {$(
        $crate::define::methods!(
            @one magnus::Object::define_singleton_method, $owner, 0, $name($($argument: $type),*) $body
        );
    )+};
    (@one $define:path, $owner:expr, $receivers:literal, $name:ident($($argument:ident: $type:ty),*) $body:expr) => {{
        #[allow(unused_mut, unused_variables)]
        fn $name(receiver: magnus::Value, arguments: magnus::RArray) -> $crate::error::Result<magnus::Value> {
            let wanted = <[&str]>::len(&[$(stringify!($argument)),*]) - $receivers;
            $crate::define::invoke(arguments.len(), wanted, || {
                let mut given = std::iter::repeat_n(receiver, $receivers).chain(arguments);
                $(
                    let $argument = <$type as $crate::convert::FromRuby>::from_ruby(given.next().unwrap_or(receiver))
                        .map_err(|raised| raised.within(concat!("argument '", stringify!($argument), "'")))?;
                )*
                Ok($body)
            })
        }
        // With arity -1, magnus would make a slice of the null pointer that Ruby may pass for no arguments.
        $define($owner, stringify!($name), magnus::method!($name, -2))?;
    }};
    ($owner:expr; $($name:ident($($argument:ident: $type:ty),+ $(,)?) => $body:expr),+ $(,)?) => {$(
        $crate::define::methods!(@one magnus::Module::define_method, $owner, 1, $name($($argument: $type),+) $body);
    )+};
}

/// Lets objects of the Ruby class `$class` hold a `$type`, which is cheap to clone.
macro_rules! wrap {
    ($holder:ident($type:ty) as $class:tt) => {
        #[magnus::wrap(class = $class, free_immediately)]
        struct $holder($type);

        impl $crate::convert::FromRuby for $type {
            fn from_ruby(object: magnus::Value) -> $crate::error::Result<Self> {
                let holder = <&$holder as magnus::TryConvert>::try_convert(object);
                Ok(holder.map_err(|_| $crate::error::wrong_type(concat!("a ", $class), object))?.0.clone())
            }
        }

        impl $crate::convert::ToRuby for $type {
            fn to_ruby(self) -> $crate::error::Result<magnus::Value> {
                Ok($crate::lock::ruby().into_value($holder(self)))
            }
        }
    };
}

pub(crate) use {methods, wrap};
