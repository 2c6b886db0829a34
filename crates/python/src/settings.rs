//! Settings of the whole process.

use pyo3::prelude::*;

/// Lets a function's name be changed once it is set.
#[pyfunction]
fn allow_renaming_functions() {
    cinetik_graph::allow_renaming_functions();
}

/// Makes `seed` the next of the seeds that initializers and random ops take in turn when given none.
#[pyfunction]
#[pyo3(signature = (seed=0))]
fn reset_random_seed(seed: u64) {
    cinetik_graph::reset_random_seed(seed);
}

/// Makes every initializer and random op that is given no seed take this one.
#[pyfunction]
fn set_fixed_random_seed(seed: u64) {
    cinetik_graph::set_fixed_random_seed(seed);
}

/// Sets the most threads that one call uses on the CPU. Zero restores the default: the cores the process may run on.
#[pyfunction]
fn set_max_num_cpu_threads(count: usize) {
    cinetik_cpu::set_threads(count);
}

/// The most threads that one call uses on the CPU.
#[pyfunction]
fn get_max_num_cpu_threads() -> usize {
    cinetik_cpu::threads()
}

/// Holds what is compiled from now on to one of the processor's instruction sets, such as `"AVX2"`.
#[pyfunction]
fn set_cpu_instructions(name: &str) -> crate::error::Result<()> {
    Ok(cinetik_graph::execute::set_cpu_instructions(name)?)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(set_max_num_cpu_threads, module)?)?;
    module.add_function(wrap_pyfunction!(set_cpu_instructions, module)?)?;
    module.add_function(wrap_pyfunction!(get_max_num_cpu_threads, module)?)?;
    module.add_function(wrap_pyfunction!(allow_renaming_functions, module)?)?;
    module.add_function(wrap_pyfunction!(reset_random_seed, module)?)?;
    module.add_function(wrap_pyfunction!(set_fixed_random_seed, module)?)
}
