//! The numbers and names by which CNTK knows its primitives.

macro_rules! codes {
    ($($name:ident = $number:literal,)+) => {
        /// Which primitive a function is. Each variant has CNTK's op name and the number in its files.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(clippy::upper_case_acronyms)]
        pub enum OpCode {
            $($name = $number,)+
        }

        impl OpCode {
            pub const ALL: &[Self] = &[$(Self::$name),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)+
                }
            }
        }
    };
}

codes! {
    Negate = 0, Sigmoid = 1, Tanh = 2, ReLU = 3, Exp = 4, Log = 5, Sqrt = 6, Floor = 7, Abs = 8, Reciprocal = 9,
    Softmax = 10, Hardmax = 11, TransposeAxes = 12, Where = 13, Slice = 14, Dropout = 15, Reshape = 16, Pooling = 17,
    SumAll = 18, Plus = 19, Minus = 20, ElementTimes = 21, Equal = 22, NotEqual = 23, Less = 24, LessEqual = 25,
    Greater = 26, GreaterEqual = 27, PackedIndex = 28, GatherPacked = 29, ScatterPacked = 30, Times = 31,
    TransposeTimes = 32, Convolution = 33, SquaredError = 34, CrossEntropyWithSoftmax = 35, ClassificationError = 36,
    PastValue = 37, FutureValue = 38, ReduceElements = 39, BatchNormalization = 40, Clip = 41, Select = 42,
    Splice = 43, Combine = 44, RandomSample = 45, RandomSampleInclusionFrequency = 46, ROIPooling = 47, Logistic = 48,
    OptimizedRNNStack = 49, ReconcileDynamicAxis = 50, LogSoftmax = 51, LogPlus = 52, CosDistance = 53, Sin = 54,
    Cos = 55, Pass = 56, Block = 57, Unpooling = 58, LambdaRank = 59, NDCG = 60, EditDistanceError = 61, NoOp = 62,
    LabelsToGraph = 63, StopGradient = 64, ELU = 65, ForwardBackward = 66, CosDistanceWithNegativeSamples = 67,
    OneHotOp = 68, Pow = 69, ToSequenceOp = 70, ToSequenceLikeOp = 71, UnpackSequenceOp = 72, Assign = 73, Gather = 74,
    StableSigmoid = 75, RandomDistribution = 76, Sinh = 77, Cosh = 78, UnpackBatchAxis = 79, ToBatchAxis = 80,
    Asin = 81, Acos = 82, Pad = 83, Crop = 84, Atanh = 85, Asinh = 86, TopK = 87, Squeeze = 88, ConstantOp = 89,
    LatticeSequenceWithSoftmax = 90, Cast = 91, EyeLikeOp = 92, CustomProxyOp = 93, StraightThrough = 94, Tan = 95,
    Atan = 96, ConvolutionSequenceShape = 97,
}

impl OpCode {
    pub fn from_number(number: usize) -> Option<Self> {
        Self::ALL.iter().copied().find(|&code| code as usize == number)
    }

    /// Whether CNTK's files and C++ API, being column-major, list the op's two operands the other way round.
    pub fn swaps_operands(self) -> bool {
        matches!(self, Self::Times | Self::TransposeTimes | Self::Gather)
    }

    /// What follows a function's name in that of its second output.
    pub(crate) fn second_output(self) -> &'static str {
        match self {
            Self::UnpackSequenceOp => "_UnpackSequenceMask",
            Self::TopK => "_TopKIndexMask",
            _ => "",
        }
    }

    pub fn is_delay(self) -> bool {
        matches!(self, Self::PastValue | Self::FutureValue)
    }

    /// Whether the op may overwrite parameters or constants among its inputs.
    pub fn assigns(self) -> bool {
        matches!(self, Self::Assign | Self::BatchNormalization)
    }
}
