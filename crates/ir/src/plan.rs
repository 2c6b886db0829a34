//! What the compiler makes of a program: kernels in order, and a place for every buffer.

use cinetik_core::{Result, Shape};

use crate::{Call, MapId, Op, Reduction, Rows, Scalar, Signature, Space, Type};

/// Up to this many elements, a sum of outer products is a kernel of a [`Schedule::Rows`] stage, like any sum over rows.
pub const SMALL_SUM: usize = 1 << 16;
/// The same for a convolution's kernel. Each row brings many pixels, which makes a larger sum worth keeping.
pub const SMALL_KERNEL: usize = 4 * SMALL_SUM;

/// A compiled program. It holds for every batch size and all sequence lengths.
#[derive(Clone)]
pub struct Plan {
    pub signature: Signature,
    pub outputs: Vec<Type>,
    /// The inputs that kernels write, in rising order.
    pub assigned: Vec<usize>,
    /// The row maps that kernels use, each after its parts.
    pub maps: Vec<MapId>,
    pub buffers: Vec<Buffer>,
    /// For each buffer, the number of views through which kernels read it.
    pub readings: Vec<usize>,
    /// For each space, the elements that its [`Home::Scratch`] buffers take per row.
    pub scratch: Vec<(Space, usize)>,
    /// The elements that [`Home::Kept`] buffers take.
    pub kept: usize,
    pub stages: Vec<Stage>,
}

/// Memory for `width` elements per row of `space`, one row after another.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub space: Space,
    pub width: usize,
    pub home: Home,
    /// The first time steps in which it is all zeros, as a delay leaves it.
    pub zero_steps: usize,
    /// The first time steps of it that nothing reads, as only the opposite of a delay does.
    pub unread_steps: usize,
}

impl Buffer {
    pub fn new(space: Space, width: usize, home: Home) -> Self {
        Self { space, width, home, zero_steps: 0, unread_steps: 0 }
    }
}

/// Where a buffer lies. Offsets are multiples of [`Home::ALIGNMENT`]; buffers that are never alive together overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Input(usize),
    Output(usize),
    Literal(usize),
    /// The call's scalars.
    Scalars,
    /// In memory that lasts from call to call, written by the [`Schedule::Weights`] stage.
    Kept {
        offset: usize,
    },
    /// In its space's scratch area, `offset` times the number of rows from the start.
    Scratch {
        offset: usize,
    },
    /// Used by one stage, and for no row but the one at hand, so it needs only the rows that are in flight together:
    /// a block's, or a time step's. It starts at `offset` times their number in the stage's local area.
    Local {
        offset: usize,
    },
}

impl Home {
    /// In elements.
    pub const ALIGNMENT: usize = 16;
}

/// Kernels that run in order, under one schedule.
#[derive(Clone, Debug)]
pub struct Stage {
    pub schedule: Schedule,
    pub kernels: Vec<Kernel>,
    /// The elements that the stage's [`Home::Local`] buffers take per row.
    pub local: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// Like `Whole`, but it reads only weights, so it need not run again until one changes. Always the first stage.
    Weights,
    /// Each kernel covers all its rows before the next begins.
    Whole,
    /// Rows do not depend on one another, so any block of them may go through all the kernels alone. Results that sum
    /// over the rows are used only by later stages.
    Rows(Space),
    /// All the kernels run on one time step, then on the next. Sequences do not depend on one another. Other steps
    /// are read only through [`crate::RowMap::Shift`].
    Loop { steps: Space, forward: bool },
}

impl Schedule {
    /// The space whose rows go through the kernels a few at a time.
    pub fn rows(self) -> Option<Space> {
        match self {
            Self::Rows(space) | Self::Loop { steps: space, .. } => Some(space),
            Self::Weights | Self::Whole => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The rows that it goes through: its result's, or its arguments' if it sums over them.
    pub space: Space,
    pub task: Task,
    pub reads: Vec<View>,
    pub writes: Vec<View>,
}

#[derive(Clone, Debug)]
pub enum Task {
    Fused(Fused),
    /// An op that computes: `Reduce` (but not over a line), a product, `Rows`, `Dense`, `Random`, `Gather`, `Scatter`,
    /// `TopK`, `Conv`, `Pool`, `Host`, `SubtractRows`, or `Assign` with a map. It reads the op's arguments and writes
    /// its results.
    ///
    /// Views are dense, but for those that products read. These may have any strides, except that each operand and
    /// addend of `MatMul` and `Outer` is a [`View::matrix`].
    Primitive(Op),
}

/// Maps and reductions over lines, done in one pass: `lines` lines of `width` elements for each row.
///
/// The innermost axis of each view runs along the line, and has length `width` or one. Its other axes, which may
/// differ from view to view, number the lines. A view may be both read and written, at the same elements: then all
/// loads of an element come before its store.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fused {
    pub lines: usize,
    pub width: usize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub instruction: Instruction,
    /// Whether it gives one value per element, rather than one for the whole line.
    pub wide: bool,
}

/// Operands are the positions of earlier steps. A wide step may use one that is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// From one of the kernel's reads.
    Load(usize),
    /// The number with these `f64` bits.
    Const(u64),
    /// Operands past the function's arity repeat the first.
    Apply(Scalar, [usize; 3]),
    /// Of a wide operand.
    Reduce(Reduction, usize),
    /// To one of the kernel's writes.
    Store { write: usize, value: usize },
}

impl Instruction {
    pub fn operands(&self) -> &[usize] {
        match self {
            Self::Load(_) | Self::Const(_) => &[],
            Self::Apply(function, operands) => &operands[..function.arity()],
            Self::Reduce(_, value) | Self::Store { value, .. } => std::slice::from_ref(value),
        }
    }
}

/// Elements of a buffer: index `i` of row `r` is at `offset + r * row_stride + i · strides`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub buffer: usize,
    pub offset: usize,
    /// The buffer's width, or zero if it has a single row.
    pub row_stride: usize,
    pub shape: Shape,
    pub strides: Shape,
}

impl View {
    /// All of a buffer that holds values of type `ty`.
    pub fn dense(buffer: usize, ty: &Type) -> Self {
        let row_stride = if ty.space == Space::Single { 0 } else { ty.width() };
        let strides = (1..=ty.shape.rank()).map(|axis| ty.shape[axis..].iter().product()).collect();
        Self { buffer, offset: 0, row_stride, shape: ty.shape.clone(), strides }
    }

    /// The number of elements in one row.
    pub fn width(&self) -> usize {
        self.shape.iter().product()
    }

    /// The length and the stride of the innermost axis.
    pub fn line(&self) -> (usize, usize) {
        self.shape.last().map_or((1, 0), |&length| (length, self.strides[self.shape.rank() - 1]))
    }

    /// The (length, stride) of the axes in `axes`, without those of length one, and merged where they can be.
    pub fn merged(&self, axes: std::ops::Range<usize>) -> Vec<(usize, usize)> {
        let mut merged: Vec<(usize, usize)> = Vec::new();
        for (length, stride) in axes.map(|axis| (self.shape[axis], self.strides[axis])).filter(|dim| dim.0 != 1) {
            match merged.last_mut() {
                Some(outer) if outer.1 == length * stride => *outer = (outer.0 * length, stride),
                _ => merged.push((length, stride)),
            }
        }
        merged
    }

    /// The distance between the lines of all rows of `space`, if it is always the same.
    pub fn matrix(&self, space: Space) -> Option<usize> {
        match self.merged(0..self.shape.rank().saturating_sub(1))[..] {
            [] => Some(self.row_stride),
            [(lines, stride)] if space == Space::Single || self.row_stride == lines * stride => Some(stride),
            _ => None,
        }
    }

    /// Whether the elements of all rows of `space` follow one another.
    pub fn is_dense(&self, space: Space) -> bool {
        matches!(self.merged(0..self.shape.rank())[..], [] | [(_, 1)])
            && (space == Space::Single || self.row_stride == self.width())
    }
}

impl Plan {
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.stages.iter().flat_map(|stage| &stage.kernels)
    }

    /// The number of views through which kernels read a buffer.
    pub fn readings(&self, buffer: usize) -> usize {
        self.readings[buffer]
    }

    /// The input that a buffer is, if it is one.
    pub fn input(&self, buffer: usize) -> Option<usize> {
        if let Home::Input(index) = self.buffers[buffer].home { Some(index) } else { None }
    }

    /// Binds `rows` to a call, and checks that all that the call brings fits the kernels.
    pub fn bind(&self, rows: &mut Rows, call: &Call) -> Result<()> {
        rows.bind(&self.signature, &self.maps, call)?;
        let size = |view: &View| rows.count(self.buffers[view.buffer].space) * view.width();
        self.kernels().try_for_each(|kernel| match kernel.task {
            Task::Primitive(Op::Rows { map, width }) => {
                rows.check_map(map, width, size(&kernel.reads[0]), size(&kernel.writes[0]))
            }
            Task::Primitive(Op::Assign { rows: Some(map), .. }) => {
                rows.check_map(map, kernel.reads[0].width(), size(&kernel.writes[0]), size(&kernel.reads[0]))
            }
            Task::Primitive(Op::SubtractRows { map, width }) => {
                rows.check_map(map, width, size(&kernel.writes[0]), size(&kernel.reads[0]))
            }
            Task::Primitive(Op::Dense(map)) => {
                let (matrix, size) = (rows.matrix(map), size(&kernel.writes[0]));
                let fits = matrix.rows() * matrix.columns() == size && kernel.writes[0].width() % matrix.columns() == 0;
                cinetik_core::ensure!(fits, "a sparse matrix of {} rows does not fill {size} elements", matrix.rows());
                Ok(())
            }
            Task::Primitive(Op::Random(seed)) if seed >= call.seeds.len() => {
                Err(cinetik_core::failed!("seed {seed} was not given"))
            }
            _ => Ok(()),
        })
    }
}
