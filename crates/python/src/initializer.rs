//! What the functions of `cntk.initializer` return.

use cinetik_core::{DataType, invalid};
use cinetik_graph::{Contents, Distribution, Initializer};
use pyo3::prelude::*;

use crate::error::Result;

/// A recipe for the first value of a parameter.
#[pyclass(name = "Initializer", module = "cntk.initializer", frozen, eq)]
#[derive(PartialEq)]
pub struct PyInitializer(pub Initializer);

#[pymethods]
impl PyInitializer {
    /// Draws from the distribution of this name.
    #[staticmethod]
    fn random(distribution: &str, scale: f64, seed: Option<u64>) -> Result<Self> {
        let known = Distribution::ALL.into_iter().find(|known| format!("{known:?}") == distribution);
        let random = Initializer::from(known.ok_or_else(|| invalid!("no distribution is called {distribution}"))?);
        let random = random.scaled(scale);
        random.check()?;
        Ok(Self(seed.into_iter().fold(random, Initializer::with_seed)))
    }

    /// The kernel that upsamples by linear interpolation.
    #[staticmethod]
    fn bilinear(width: usize, height: usize) -> Self {
        Self(Initializer::Bilinear { width, height })
    }

    /// The same, told which axes are outputs and which a filter's.
    fn with_ranks(&self, output_rank: Option<isize>, filter_rank: Option<usize>) -> Self {
        Self(self.0.clone().with_ranks(output_rank, filter_rank))
    }

    fn __deepcopy__(slf: Py<Self>, _memo: &Bound<'_, PyAny>) -> Py<Self> {
        slf
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// An initializer, or the one for a number or an array.
pub fn from_py(init: &Bound<'_, PyAny>) -> Result<Initializer> {
    match crate::variable::contents(init, DataType::Float64)? {
        Contents::Initializer(initializer) => Ok(initializer),
        Contents::Array(values) => Ok(values.into()),
        Contents::None => Err(invalid!("{init} is no first value").into()),
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyInitializer>()
}
