//! ONNX's tensors as variables, and arithmetic on them.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use cinetik_core::{Array, Axis, DataType, Result, Shape, ensure};
use cinetik_graph::ops::{alias, cast, sequence, to_batch, to_sequence, to_sequence_like, unpack_batch};
use cinetik_graph::primitives::{Elementwise, Primitive, Product, Reduce, Reducer, Shaping, Storage};
use cinetik_graph::{Constant, Function, Variable};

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

/// What the tensors of one model share.
#[derive(Default)]
pub struct Context {
    /// For each symbol, the variable and static axis that first had its size.
    sources: RefCell<Vec<(Variable, usize)>>,
    /// The size of the batch axis, of which a graph has one.
    pub batch: OnceCell<Dim>,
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

impl Context {
    /// Brings the variable's shape and `dims` to agree, from whichever knows a size.
    pub fn tensor(
        self: &Rc<Self>,
        mut variable: Variable,
        mut dims: Vec<Dim>,
        batched: bool,
        element: i32,
    ) -> Result<Tensor> {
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
            let cuts =
                others.map(|other| cinetik_graph::primitives::Cut { axis: axis(other), begin: 0, end: 1, stride: 1 });
            let line = Function::primitive(cinetik_graph::primitives::Slicing::Slice(cuts.collect()), [source], "")?
                .output()?;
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
    fn is_batch(&self, dim: &Dim) -> bool {
        let (batch, is_plain) =
            (self.batch.get_or_init(|| dim.clone()), |dim: &Dim| (dim.factor, dim.symbols.len()) == (1, 1));
        batch == dim || is_plain(batch) && is_plain(dim)
    }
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

    /// Applies `f`, which gives a sample of `dims`, to each item of the first axis of `inputs`.
    pub fn per_item(inputs: &[Self], dims: &[Dim], f: impl FnOnce(Vec<Variable>) -> Result<Function>) -> Result<Self> {
        let (first, context) = (&inputs[0], &inputs[0].context);
        let (count, whole) = (&first.dims[0], [&first.dims[..1], dims].concat());
        let group = context.batch.get().and_then(|batch| count.over(batch).map(|steps| [batch.clone(), steps]));
        let Some(group) = group.filter(|_| !context.is_batch(count)) else {
            let (variables, element) = in_one_type(&inputs.iter().map(Self::as_batch).collect::<Result<Vec<_>>>()?)?;
            return context.tensor(f(variables)?.output()?, whole, true, element);
        };
        // A multiple of the batch becomes sequences.
        let grouped = |x: &Self| x.reshape(&[&group, &x.dims[1..]].concat())?.as_batch();
        let (variables, element) = in_one_type(&inputs.iter().map(grouped).collect::<Result<Vec<_>>>()?)?;
        let steps = unpacked(f(as_sequences(&variables)?)?.output()?)?;
        let steps = context.tensor(steps, [&group, dims].concat(), true, element)?;
        steps.reshape(&[&first.dims[..1], &steps.dims[2..]].concat())
    }

    /// `tensors` in forms whose variables broadcast as they do: all batched, but for those without that axis, or none.
    pub fn aligned(tensors: &[Self]) -> Result<(Vec<Self>, bool)> {
        let dims = Dim::broadcast(tensors.iter().map(|x| &x.dims[..]));
        let is_whole = |x: &Self| x.rank() == dims.len() && (x.dims[0] != Dim::ONE || dims[0] == Dim::ONE);
        let batched = tensors.iter().any(|x| x.batched) && tensors.iter().all(|x| !x.batched || is_whole(x));
        let form = |x: &Self| match x.dims.first() {
            _ if !batched => x.unbatched(),
            Some(&ref first) if !x.batched && x.rank() == dims.len() && *first == Dim::ONE => x.reshape(&x.dims[1..]),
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

    /// NumPy's `matmul`.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        let times = |operands| {
            Function::primitive(Product::Times { output_rank: 1, infer_input_rank_to_map: -1 }, operands, "")
        };
        let (rank, other_rank) = (self.rank(), other.rank());
        ensure!(rank > 0 && other_rank > 0, "a scalar is no matrix");
        if other_rank == 1 {
            return self.matmul(&other.unsqueeze(1)?)?.squeeze(rank - 1);
        }
        if other_rank == 2 {
            let left = self.with_static(&[rank - 1])?;
            let (variables, element) = in_one_type(&[left.clone(), other.unbatched()?])?;
            return Ok(left
                .with(times(variables)?.output()?, [&self.dims[..rank - 1], &other.dims[1..]].concat())?
                .typed(element));
        }
        if rank == 1 {
            return self.unsqueeze(0)?.matmul(other)?.squeeze(other_rank - 2);
        }
        let (outer, sample) =
            (&self.dims[..rank - 2], [self.dims[rank - 2].clone(), other.dims[other_rank - 1].clone()]);
        let in_loop = [self, other].iter().any(|x| x.variable.dynamic_axes().is_sequence());
        let batch = || self.context.batch.get_or_init(|| outer[0].clone());
        if *outer == other.dims[..other_rank - 2] && outer[0] == *batch() && (rank == 3 || !in_loop) {
            if rank == 3 {
                return Self::per_item(&[self.clone(), other.clone()], &sample, times);
            }
            let group = [outer[0].clone(), Dim::product(&outer[1..])];
            let [left, right] = [self, other].map(|x| x.reshape(&[&group, &x.dims[rank - 2..]].concat())?.as_batch());
            let (variables, element) = in_one_type(&[left?, right?])?;
            let steps = unpacked(times(as_sequences(&variables)?)?.output()?)?;
            return self
                .context
                .tensor(steps, [group, sample.clone()].concat(), true, element)?
                .reshape(&[outer, &sample].concat());
        }
        let terms = self.unsqueeze(rank)?.mul(&other.unsqueeze(other_rank - 2)?)?;
        terms.reduce(Reducer::Sum, &[terms.rank() - 2], false)
    }
}

/// Turns the first static axis of each of a batch's `variables` into one sequence axis.
pub fn as_sequences(variables: &[Variable]) -> Result<Vec<Variable>> {
    let first = to_sequence(&variables[0])?.output()?;
    let others = variables[1..].iter().map(|other| to_sequence_like(other, &first)?.output());
    [Ok(first.clone())].into_iter().chain(others).collect()
}

/// The inverse, for one variable.
pub fn unpacked(steps: Variable) -> Result<Variable> {
    sequence::unpack::with().no_mask_output(true).of(steps, 0.0)?.output()
}
