//! Free dimensions as symbols, and the tensors that can be made of sizes alone.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use cinetik_core::{Array, Result, Shape, ensure};
use cinetik_graph::ops::unpack_batch;
use cinetik_graph::primitives::{Cut, Reducer, Slicing, Storage};
use cinetik_graph::{Constant, Function, Variable};

use super::dim::{Dim, check_rank};
use super::tensor::{Tensor, axis, regrouped};
use crate::onnx::tensor::{INT64, element_of};

/// What the tensors of one model share.
#[derive(Default)]
pub struct Context {
    /// For each symbol, the variable and static axis that first had its size.
    sources: RefCell<Vec<(Variable, usize)>>,
    /// The size of the batch axis, of which a graph has one.
    pub batch: OnceCell<Dim>,
}

impl Context {
    /// Brings the variable's shape and `dims` to agree, from whichever knows a size.
    pub fn tensor(
        self: &Rc<Self>,
        mut variable: Variable,
        mut dims: Vec<Dim>,
        batched: bool,
        element: i32,
    ) -> Result<Tensor> {
        check_rank(dims.len())?;
        let shape = variable.shape();
        ensure!(shape.rank() + usize::from(batched) == dims.len(), "a result of shape {shape} has the wrong rank");
        for (at, (dim, &size)) in dims.iter_mut().skip(batched.into()).zip(&shape[..]).enumerate() {
            if Shape::is_size(size) {
                *dim = size.into();
            } else if let Some(size) = dim.size() {
                variable = regrouped(variable, at..at + 1, size.into())?;
            } else if *dim == Dim::UNKNOWN {
                let mut sources = self.sources.borrow_mut();
                *dim = Dim { factor: 1, symbols: vec![sources.len()] };
                sources.push((variable.clone(), at));
            }
        }
        Ok(Tensor { variable, dims, batched, element, steps: None, context: self.clone() })
    }

    pub fn constant(self: &Rc<Self>, array: Array) -> Result<Tensor> {
        let (dims, element) = (array.shape().iter().copied().map(Dim::from).collect(), element_of(array.data_type()));
        self.tensor(Constant::from_array("", array).into(), dims, false, element)
    }

    /// A constant that takes the element type of what it meets.
    pub fn number(self: &Rc<Self>, number: f64) -> Result<Tensor> {
        self.tensor(Constant::new("", Shape::scalar(), number)?.into(), Vec::new(), false, INT64)
    }

    /// A vector of `length` zeros.
    pub fn zeros(self: &Rc<Self>, length: &Dim) -> Result<Tensor> {
        ensure!(length.factor > 0, "a size must be positive, not {}", length.factor);
        let fixed = Constant::new("", length.factor as usize, 0.0)?.into();
        let mut zeros = self.tensor(fixed, vec![length.factor.into()], false, INT64)?;
        for &symbol in &length.symbols {
            let (source, at) = self.sources.borrow()[symbol].clone();
            let source =
                if source.dynamic_axes().to_vec().is_empty() { source } else { unpack_batch(source)?.output()? };
            let (rank, own) = (source.shape().rank(), self.sources.borrow()[symbol].0.shape().rank());
            let others = (0..rank).filter(|&other| other != at + rank - own);
            let cuts = others.map(|other| Cut { axis: axis(other), begin: 0, end: 1, stride: 1 });
            let line = Function::primitive(Slicing::Slice(cuts.collect()), [source], "")?.output()?;
            let line =
                Function::primitive(Storage::Fill(0.0), [regrouped(line, 0..rank, [Shape::INFERRED, 1].into())?], "")?;
            let line =
                self.tensor(line.output()?, vec![Dim { factor: 1, symbols: vec![symbol] }, Dim::ONE], false, INT64)?;
            let grid = line.add(&zeros)?;
            zeros = grid.reshape(&[Dim::product(&grid.dims)])?;
        }
        Ok(zeros)
    }

    /// 0, 1, 2 and so on, below `length`.
    pub fn count_to(self: &Rc<Self>, length: &Dim) -> Result<Tensor> {
        if let Some(length) = length.size() {
            ensure!(length <= 1 << 24, "positions up to {length} cannot be told apart in float32");
            return Ok(self.constant((0..length).map(|at| at as f32).collect::<Vec<_>>().into())?.typed(INT64));
        }
        let zeros = self.zeros(length)?;
        let square = zeros.unsqueeze(1)?.add(&zeros)?;
        square.apply(Storage::Eye { sparse: false }, square.dims.clone())?.reduce(Reducer::Argmax, &[1], false)
    }

    /// `size` as a number in the graph.
    pub fn size(self: &Rc<Self>, size: &Dim) -> Result<Tensor> {
        if let Some(int) = size.int() {
            return self.number(int as f64);
        }
        let count = self.zeros(&Dim { factor: 1, ..size.clone() })?.add(1.0)?.reduce(Reducer::Sum, &[0], false)?;
        count.mul(size.factor as f64)
    }

    /// Whether `dim` can be the batch axis. Two free dimensions are taken to be one, which each run checks.
    pub fn is_batch(&self, dim: &Dim) -> bool {
        let (batch, is_plain) =
            (self.batch.get_or_init(|| dim.clone()), |dim: &Dim| (dim.factor, dim.symbols.len()) == (1, 1));
        batch == dim || is_plain(batch) && is_plain(dim)
    }
}
