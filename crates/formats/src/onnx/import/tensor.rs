//! ONNX's tensors as variables, and arithmetic on them.

use std::rc::Rc;

use cinetik_core::{Axis, DataType, Result, Shape, ensure};
use cinetik_graph::ops::{alias, cast, to_batch, unpack_batch};
use cinetik_graph::primitives::{Elementwise, Primitive, Reduce, Reducer, Shaping, Storage};
use cinetik_graph::{Function, Variable};

use super::context::Context;
use super::dim::Dim;
use crate::onnx::tensor::{BOOL, INT64, element_of, float_type_of};

#[derive(Clone)]
pub struct Tensor {
    pub variable: Variable,
    pub dims: Vec<Dim>,
    /// Whether the variable's dynamic axes stand for the first of `dims`, as convolutions and loops need it.
    pub batched: bool,
    /// ONNX's element type.
    pub element: i32,
    /// The same elements as sequences, if a loop made them. The next loop can then skip unpacking them.
    pub steps: Option<Steps>,
    pub context: Rc<Context>,
}

#[derive(Clone)]
pub struct Steps {
    pub variable: Variable,
    /// The length of the sequences and their number.
    pub extent: [Dim; 2],
}

pub fn axis(position: usize) -> Axis {
    Axis::Static(position as isize)
}

/// Puts `shape` in place of the static axes in `range`.
pub fn regrouped(x: Variable, range: std::ops::Range<usize>, shape: Shape) -> Result<Variable> {
    let before = |position: usize| position.checked_sub(1).map_or(Axis::NewLeading, axis);
    Function::primitive(Shaping::Reshape { shape, after: before(range.start), through: before(range.end) }, [x], "")?
        .output()
}

/// A tensor or a number.
pub trait Term {
    fn beside(self, other: &Tensor) -> Result<Tensor>;
}

impl Term for &Tensor {
    fn beside(self, _: &Tensor) -> Result<Tensor> {
        Ok(self.clone())
    }
}

impl Term for f64 {
    fn beside(self, other: &Tensor) -> Result<Tensor> {
        // Half precision would lose much of a number such as an epsilon.
        if other.variable.data_type() == Some(DataType::Float16) {
            return Ok(other.context.constant((self as f32).into())?.typed(INT64));
        }
        other.context.number(self)
    }
}

/// The variables in one element type, which is that of the first that ONNX has as floats, and ONNX's for it.
pub fn in_one_type(tensors: &[Tensor]) -> Result<(Vec<Variable>, i32)> {
    let leader = tensors.iter().find(|x| x.is_float());
    let widest = || tensors.iter().filter(|x| !x.variable.is_constant()).filter_map(|x| x.variable.data_type()).max();
    let data_type = leader.and_then(|x| x.variable.data_type()).or_else(widest);
    let variable = |x: &Tensor| match data_type {
        Some(wanted) if !x.variable.is_constant() && x.variable.data_type() != data_type => {
            cast(&x.variable, wanted)?.output()
        }
        _ => Ok(x.variable.clone()),
    };
    Ok((tensors.iter().map(variable).collect::<Result<_>>()?, leader.unwrap_or(&tensors[0]).element))
}

macro_rules! binary {
    ($($name:ident: $op:ident),+) => {$(
        pub fn $name(&self, other: impl Term) -> Result<Self> {
            Self::map(Elementwise::$op, &[self.clone(), other.beside(self)?])
        }
    )+};
}

impl Tensor {
    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn is_float(&self) -> bool {
        matches!(float_type_of(self.element), Ok(Some(_)))
    }

    pub fn typed(self, element: i32) -> Self {
        Self { element, ..self }
    }

    pub fn set_name(&mut self, name: &str) -> Result<()> {
        match self.variable.owner().filter(|owner| owner.name().is_empty()) {
            Some(owner) => owner.set_name(name),
            None => alias::with().name(name).of(&self.variable)?.output().map(|named| self.variable = named),
        }
    }

    /// Another tensor, batched if this one is.
    pub fn with(&self, variable: Variable, dims: Vec<Dim>) -> Result<Self> {
        self.context.tensor(variable, dims, self.batched, self.element)
    }

    pub fn apply(&self, op: impl Into<Primitive>, dims: Vec<Dim>) -> Result<Self> {
        self.with(Function::primitive(op, [self.variable.clone()], "")?.output()?, dims)
    }

    /// The variable's axis for the tensor's axis `position`.
    pub fn axis(&self, position: usize) -> Axis {
        axis(position - usize::from(self.batched))
    }

    pub fn unbatched(&self) -> Result<Self> {
        if !self.batched {
            return Ok(self.clone());
        }
        ensure!(
            !self.variable.dynamic_axes().is_sequence(),
            "inside a loop, the first axis must stay that of the batch"
        );
        self.context.tensor(unpack_batch(&self.variable)?.output()?, self.dims.clone(), false, self.element)
    }

    /// In a form in which the variable has all of `axes` as static ones.
    pub fn with_static(&self, axes: &[usize]) -> Result<Self> {
        if axes.contains(&0) { self.unbatched() } else { Ok(self.clone()) }
    }

    /// The sequences whose steps and items are the first two axes, if there are such.
    pub fn as_steps(&self) -> Option<Steps> {
        let Steps { variable, extent } = self.steps.clone().filter(|steps| self.dims.starts_with(&steps.extent))?;
        let (sample, own) = (self.dims[2..].iter().map(Dim::size).collect::<Option<Shape>>()?, variable.shape());
        Some(Steps {
            variable: if own == sample { variable } else { regrouped(variable, 0..own.rank(), sample).ok()? },
            extent,
        })
    }

    pub fn as_batch(&self) -> Result<Self> {
        if self.batched {
            return Ok(self.clone());
        }
        ensure!(
            self.dims.first().is_some_and(|dim| self.context.is_batch(dim)),
            "it needs a second batch size in one model"
        );
        self.context.tensor(to_batch(&self.variable)?.output()?, self.dims.clone(), true, self.element)
    }

    /// `tensors` in forms whose variables broadcast as they do: all batched, but for those without that axis, or none.
    pub fn aligned(tensors: &[Self]) -> Result<(Vec<Self>, bool)> {
        let dims = Dim::broadcast(tensors.iter().map(|x| &x.dims[..]));
        let is_whole = |x: &Self| x.rank() == dims.len() && (x.dims[0] != Dim::ONE || dims[0] == Dim::ONE);
        let batched = tensors.iter().any(|x| x.batched) && tensors.iter().all(|x| !x.batched || is_whole(x));
        let form = |x: &Self| match x.dims.first() {
            _ if !batched => x.unbatched(),
            Some(first) if !x.batched && x.rank() == dims.len() && *first == Dim::ONE => x.reshape(&x.dims[1..]),
            _ if x.rank() == dims.len() => x.as_batch(),
            _ => Ok(x.clone()),
        };
        Ok((tensors.iter().map(form).collect::<Result<_>>()?, batched))
    }

    pub fn map(op: Elementwise, tensors: &[Self]) -> Result<Self> {
        use Elementwise::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual, Select};
        let dims = Dim::broadcast(tensors.iter().map(|x| &x.dims[..]));
        let (forms, batched) = Self::aligned(tensors)?;
        let (variables, element) = in_one_type(&forms)?;
        let element = match op {
            Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual => BOOL,
            Select if element == BOOL => tensors.get(1).map_or(BOOL, |then| then.element),
            _ => element,
        };
        tensors[0].context.tensor(Function::primitive(op, variables, "")?.output()?, dims, batched, element)
    }

    binary!(add: Plus, sub: Minus, mul: ElementTimes, pow: Pow, equal: Equal, less: Less, greater: Greater);

    pub fn then(&self, op: Elementwise) -> Result<Self> {
        self.apply(op, self.dims.clone())
    }

    pub fn div(&self, other: impl Term) -> Result<Self> {
        let divisor = other.beside(self)?;
        let (variables, element) = in_one_type(&[self.clone(), divisor.clone()])?;
        let divisor = match variables[0].data_type().filter(|_| divisor.variable.is_constant()) {
            Some(data_type) => divisor.cast(data_type)?,
            None => Self { variable: variables[1].clone(), ..divisor },
        };
        self.mul(&divisor.typed(element).then(Elementwise::Reciprocal)?)
    }

    pub fn cast(&self, data_type: DataType) -> Result<Self> {
        let same = self.variable.data_type() == Some(data_type);
        Ok(if same { self.clone() } else { self.apply(Storage::Cast(data_type), self.dims.clone())? }
            .typed(element_of(data_type)))
    }

    /// `then` where this is not zero, and `otherwise` elsewhere.
    pub fn select(&self, then: impl Term, otherwise: impl Term) -> Result<Self> {
        Self::map(Elementwise::Select, &[self.clone().typed(BOOL), then.beside(self)?, otherwise.beside(self)?])
    }

    pub fn max(&self, other: impl Term) -> Result<Self> {
        let other = other.beside(self)?;
        self.less(&other)?.select(&other, self)
    }

    pub fn min(&self, other: impl Term) -> Result<Self> {
        let other = other.beside(self)?;
        self.greater(&other)?.select(&other, self)
    }

    pub fn reduce(&self, reducer: Reducer, axes: &[usize], keep: bool) -> Result<Self> {
        if axes.is_empty() {
            return Ok(self.clone());
        }
        let x = self.with_static(axes)?;
        let dim =
            |(at, dim): (usize, &Dim)| if axes.contains(&at) { keep.then_some(Dim::ONE) } else { Some(dim.clone()) };
        let op = Reduce { reducer, axes: axes.iter().map(|&at| x.axis(at)).collect(), keep_dimensions: keep };
        x.apply(op, x.dims.iter().enumerate().filter_map(dim).collect())
    }
}
