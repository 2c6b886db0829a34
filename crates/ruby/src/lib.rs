//! `cntk/native`, the extension behind the Ruby gem.
//!
//! It converts, and nothing else. `ruby/lib/cntk` adds the names and the sugar of the earlier ruby-cntk gem.

#![cfg(feature = "extension")]

mod convert;
mod define;
mod dictionary;
mod distributed;
mod error;
mod function;
#[cfg(target_os = "linux")]
mod huge_pages;
mod io;
mod lock;
mod session;
mod settings;
mod table;
mod tensor;
mod train;
mod variable;

#[magnus::init(name = "native")]
fn init(ruby: &magnus::Ruby) -> Result<(), magnus::Error> {
    use magnus::Module;
    #[cfg(target_os = "linux")]
    huge_pages::allow_where_advised();
    let cntk = ruby.define_module("CNTK")?;
    cntk.const_set("VERSION", env!("CARGO_PKG_VERSION"))?;
    cntk.define_error("Error", ruby.exception_runtime_error())?;
    let modules = define::Modules { cntk, native: cntk.define_module("Native")? };
    let areas = [
        dictionary::define,
        distributed::define,
        function::define,
        io::define,
        session::define,
        settings::define,
        table::define,
        tensor::define,
        train::define,
        variable::define,
    ];
    areas.into_iter().try_for_each(|define| define(modules)).map_err(|raised| raised.0)
}
