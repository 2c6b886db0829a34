//! The nodes of v1 networks.

use cinetik_core::{Array, DataType, Dictionary, Shape};
use cinetik_graph::primitives::OpCode;

pub struct Network {
    pub nodes: Vec<Node>,
    /// The criteria, metrics and outputs, which are results even if other nodes read them.
    pub results: Vec<usize>,
}

pub struct Node {
    pub name: String,
    pub data_type: DataType,
    pub op: Op,
    pub inputs: Vec<usize>,
}

pub enum Op {
    /// Only gives its name to a sequence axis.
    Axis,
    Input {
        shape: Shape,
        is_sparse: bool,
        axis: String,
        needs_gradient: bool,
    },
    Parameter {
        value: Array,
        learns: bool,
    },
    /// A mean or an inverse deviation of its input, taken before training.
    Statistic(Array),
    /// The same as a v2 primitive, but perhaps for the order of its inputs.
    Primitive(OpCode, Dictionary),
    Delay {
        code: OpCode,
        steps: usize,
        shape: Shape,
        initial: f64,
    },
    /// The kernel is a matrix in the file. `flat` layers leave their input's channels out of kernel and strides.
    Convolution {
        attributes: Dictionary,
        kernel: Shape,
        maps: usize,
        flat: bool,
    },
    BatchNormalization {
        attributes: Dictionary,
        count: usize,
        holds_inverse_deviation: bool,
    },
    /// From the innermost; an `end` of `None` is the rank.
    Reshape {
        shape: Shape,
        begin: usize,
        end: Option<usize>,
    },
    LegacyReshape {
        rows: usize,
        image: Shape,
    },
    RowRepeat(usize),
    Formula(Formula),
}

/// The nodes without fields that v2 has no primitive for.
#[derive(Clone, Copy)]
pub enum Formula {
    CrossEntropy,
    DiagTimes,
    LookupTable,
    MatrixL1Reg,
    MatrixL2Reg,
    PerDimMeanVarDeNormalization,
    PerDimMeanVarNormalization,
    SumColumnElements,
}

pub const FORMULAS: &[(&str, Formula)] = &[
    ("CrossEntropy", Formula::CrossEntropy),
    ("DiagTimes", Formula::DiagTimes),
    ("LookupTable", Formula::LookupTable),
    ("MatrixL1Reg", Formula::MatrixL1Reg),
    ("MatrixL2Reg", Formula::MatrixL2Reg),
    ("PerDimMeanVarDeNormalization", Formula::PerDimMeanVarDeNormalization),
    ("PerDimMeanVarDeNormalizationNode", Formula::PerDimMeanVarDeNormalization),
    ("PerDimMeanVarNormalization", Formula::PerDimMeanVarNormalization),
    ("PerDimMeanVarNormalizationNode", Formula::PerDimMeanVarNormalization),
    ("SumColumnElements", Formula::SumColumnElements),
];

/// The primitives without fields that have one name in both formats.
#[rustfmt::skip]
const SAME_NAMES: &[OpCode] = {
    use OpCode::*;
    &[
        Abs, Acos, Asin, Asinh, Atan, Atanh, ClassificationError, Clip, CosDistance, Cosh, CrossEntropyWithSoftmax,
        ElementTimes, Equal, Exp, Floor, GatherPacked, Greater, GreaterEqual, Hardmax, Less, LessEqual, Log, LogPlus,
        LogSoftmax, Logistic, Minus, Negate, NotEqual, PackedIndex, Pass, Plus, Pow, Reciprocal, ReconcileDynamicAxis,
        ScatterPacked, Sigmoid, Sin, Sinh, Softmax, Sqrt, StableSigmoid, StopGradient, Tan, Tanh,
    ]
};

const OTHER_NAMES: &[(&str, OpCode)] = &[
    ("Cosine", OpCode::Cos),
    ("ExponentialLinearUnit", OpCode::ELU),
    ("If", OpCode::Select),
    ("RectifiedLinear", OpCode::ReLU),
    ("SquareError", OpCode::SquaredError),
    ("SumElements", OpCode::SumAll),
    // Names from before 2017.
    ("ColumnElementTimes", OpCode::ElementTimes),
    ("ErrorPrediction", OpCode::ClassificationError),
    ("ReconcileMBLayout", OpCode::ReconcileDynamicAxis),
    ("RowElementTimes", OpCode::ElementTimes),
    ("Scale", OpCode::ElementTimes),
];

/// The names of the nodes that have no fields, with their primitives. A primitive's present name comes first.
pub fn plain_nodes() -> impl Iterator<Item = (&'static str, OpCode)> {
    SAME_NAMES.iter().map(|&code| (code.name(), code)).chain(OTHER_NAMES.iter().copied())
}

/// For each operand of the primitive, its place among the node's `count` inputs.
pub fn input_places(code: OpCode, count: usize) -> Vec<usize> {
    use OpCode::*;
    let mut places: Vec<_> = (0..count).collect();
    match (code, count) {
        (Times | TransposeTimes | OptimizedRNNStack | GatherPacked, 2) | (ScatterPacked, 3) => places.reverse(),
        (ClassificationError | CrossEntropyWithSoftmax | Logistic | SquaredError, 2..) => places.swap(0, 1),
        (Clip, 3) => places.rotate_right(1),
        _ => {}
    }
    places
}
