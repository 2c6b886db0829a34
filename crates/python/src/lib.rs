//! `cntk._cinetik`, the extension module behind the Python package.
//!
//! Each area is one module with a `register` function. [`convert`] turns Python objects into Rust values and back,
//! and [`error::Result`] lets `?` raise the right exception for Rust's and Python's errors alike.

mod axis;
mod classes;
mod convert;
mod device;
mod dlpack;
mod error;
mod files;
mod function;
mod initializer;
mod io;
mod passes;
mod settings;
mod table;
mod train;
mod user;
mod value;
mod variable;
mod view;

use pyo3::prelude::*;

#[pymodule]
fn _cinetik(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    axis::register(module)?;
    device::register(module)?;
    files::register(module)?;
    function::register(module)?;
    io::register(module)?;
    passes::register(module)?;
    initializer::register(module)?;
    settings::register(module)?;
    table::register(module)?;
    train::register(module)?;
    user::register(module)?;
    value::register(module)?;
    variable::register(module)?;
    view::register(module)?;
    Ok(())
}
