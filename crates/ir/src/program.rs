use std::ops::Index;
use std::sync::Arc;

use cinetik_core::{Array, DataType, Dims, Shape};
use smallvec::SmallVec;

use crate::{ConvPass, HostOp, MapId, Pooling, RowMap, Scalar, Space, Window};

/// Names a node of a program, and the value that it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub usize);

/// The type of a value: one tensor of `shape` for each row of `space`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub space: Space,
    pub shape: Shape,
}

impl Type {
    pub fn new(space: Space, shape: impl Into<Shape>) -> Self {
        Self { space, shape: shape.into() }
    }

    /// The type of a value that does not depend on the minibatch's size.
    pub fn single(shape: impl Into<Shape>) -> Self {
        Self::new(Space::Single, shape)
    }

    /// The number of elements in one row.
    pub fn width(&self) -> usize {
        self.shape.iter().product()
    }

    /// The length of the innermost axis: of one *line*.
    pub fn line(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }

    /// The number of lines in one row.
    pub fn lines(&self) -> usize {
        self.shape.iter().rev().skip(1).product()
    }

    /// The shape of an array that holds `rows` rows of this type.
    pub fn array_shape(&self, rows: usize) -> Shape {
        if self.space == Space::Single { self.shape.clone() } else { Shape::from(rows).append(&self.shape) }
    }
}

/// How [`Op::Reduce`] combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Product,
    Max,
    Min,
}

impl Reduction {
    /// The function that combines two elements.
    pub fn combine(self) -> Scalar {
        match self {
            Self::Sum => Scalar::Add,
            Self::Product => Scalar::Mul,
            Self::Max => Scalar::Max,
            Self::Min => Scalar::Min,
        }
    }

    /// The result for no elements.
    pub fn identity(self) -> f64 {
        match self {
            Self::Sum => 0.0,
            Self::Product => 1.0,
            Self::Max => f64::NEG_INFINITY,
            Self::Min => f64::INFINITY,
        }
    }
}

/// Reads a reduction from shape `from` to `to` as one over the middle of (outer, reduced, inner).
pub fn reduced_run(from: &[usize], to: &[usize]) -> Dims<3> {
    let reduced = |axis: &usize| from[*axis] != to[*axis];
    let start = (0..from.len()).find(reduced).unwrap_or(0);
    let end = (0..from.len()).rfind(reduced).map_or(0, |last| last + 1);
    Dims([&from[..start], &from[start..end], &from[end..]].map(|dims| dims.iter().product()))
}

/// A primitive. Shapes below are those of one row; unless it says otherwise, an op works on each row alone, and an
/// argument in [`Space::Single`] serves every row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// One of the call's dense arrays.
    Input(usize),
    /// One of the call's scalars.
    Scalar(usize),
    /// One of the program's own arrays.
    Literal(usize),
    /// The number with these `f64` bits.
    Const(u64),
    /// Numbers uniform in (0, 1), drawn from one of the call's seeds. See [`crate::random`].
    Random(usize),
    /// The elements of a row map, which is how a sparse input enters.
    Dense(MapId),
    /// A value that was used before it was defined, which closes a loop. The only op whose argument may come later.
    Later,
    /// The first argument. The gradient goes to the second instead, or nowhere if there is none.
    Proxy,

    Reshape,
    /// Axis `i` of the result is this axis of the argument.
    Permute(SmallVec<[usize; 4]>),
    Slice {
        axis: usize,
        start: usize,
    },
    /// Repeats axes of length one, and a single row.
    Broadcast,
    Concat {
        axis: usize,
    },

    /// A function of elements. Arguments have the result's rank, and are broadcast to it.
    Map(Scalar),
    /// Reduces one run of adjacent axes to length one. If the result is single and the argument is not, it reduces
    /// the rows too, and no axis before the run is longer than one.
    Reduce(Reduction),
    /// (.., k) times a single (k, n) gives (.., n). A third argument, broadcast to the result, is added.
    MatMul,
    /// (.., k) and (.., n) give a single (k, n): the sum of outer products over all rows and lines.
    Outer,
    /// (g, m, k) times (g, k, n) gives (g, m, n).
    BatchMatMul,
    /// Reads the argument and the result as flat lists of `width` elements, and multiplies by a row map.
    Rows {
        map: MapId,
        width: usize,
    },
    /// A table (g, n, w) and indices (g, m) give (g, m, w). An index outside `0..n` is an error.
    Gather,
    /// The adjoint of `Gather`: (g, m, w) and indices (g, m) add up to (g, n, w), over the rows too if that is single.
    Scatter,
    /// The positions of the largest elements of each line, largest first; of equal ones the earliest first.
    TopK,
    /// A channels-last convolution, or one of its two adjoints.
    Conv {
        window: Box<Window>,
        groups: usize,
        pass: ConvPass,
    },
    /// A channels-last pooling, or its adjoint.
    Pool {
        window: Box<Window>,
        kind: Pooling,
    },
    /// Calls one of the program's host ops. It has no value of its own: see `Result`.
    Host(usize),
    /// One result of the `Host` node that is its argument.
    Result(usize),
    /// Overwrites an input with the argument, once all else has read it. With a map, only the rows that it picks.
    Assign {
        input: usize,
        rows: Option<MapId>,
    },
    /// Takes the transposed map, times rows of `width`, times a number, from a table in place. No program has it: the
    /// compiler makes it of an `Assign`, for back ends that work in blocks.
    SubtractRows {
        map: MapId,
        width: usize,
    },
}

impl Op {
    /// Whether the result is the argument's memory, read in another way.
    pub fn is_view(&self) -> bool {
        matches!(self, Self::Reshape | Self::Permute(_) | Self::Slice { .. } | Self::Broadcast)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub args: SmallVec<[Id; 3]>,
    pub ty: Type,
}

/// How an input behaves from call to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Dense, and new in each call.
    Data,
    /// Sparse, and new in each call. It stays on the host, where it becomes row maps.
    Sparse,
    /// A parameter, constant or learner state. What follows from weights alone is kept until their versions change.
    Weight,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub ty: Type,
    pub role: Role,
}

/// What a program's nodes refer to by number, and what a call must bring. A plan has the same.
#[derive(Clone, Default)]
pub struct Signature {
    /// `Float32` or `Float64`: the type of every value.
    pub data_type: DataType,
    pub inputs: Vec<Input>,
    pub scalars: usize,
    pub literals: Vec<Array>,
    /// Each map comes after those that it is made from.
    pub maps: Vec<RowMap>,
    /// For each [`Space::Touched`], the maps whose columns make it up.
    pub touched: Vec<Vec<MapId>>,
    pub hosts: Vec<Arc<dyn HostOp>>,
}

/// A computation: nodes in an order in which only [`Op::Later`] looks ahead.
#[derive(Clone, Default)]
pub struct Program {
    pub signature: Signature,
    pub nodes: Vec<Node>,
    pub outputs: Vec<Id>,
    /// Nodes that run although nothing uses them: assignments, and host ops that ask for it.
    pub effects: Vec<Id>,
}

impl Program {
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + use<> {
        (0..self.nodes.len()).map(Id)
    }

    /// For each node, whether any of `roots` depends on it.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = Id>) -> Vec<bool> {
        self.reached_from(roots, |node| &node.args)
    }

    /// The same, following only the arguments that `edges` gives.
    pub fn reached_from(&self, roots: impl IntoIterator<Item = Id>, edges: fn(&Node) -> &[Id]) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        let mut pending: Vec<Id> = roots.into_iter().collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut needed[id.0], true) {
                pending.extend(edges(&self[id]));
            }
        }
        needed
    }

    /// For each node, the nodes that have it as an argument, once per use.
    pub fn users(&self) -> Vec<SmallVec<[Id; 2]>> {
        let mut users = vec![SmallVec::new(); self.nodes.len()];
        for id in self.ids() {
            self[id].args.iter().for_each(|arg| users[arg.0].push(id));
        }
        users
    }
}

impl Index<Id> for Program {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0]
    }
}
