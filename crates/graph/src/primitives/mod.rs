//! The ops that model files hold. Each file here is one family, with its attributes, inference and lowering.

mod alignment;
mod batch_norm;
mod code;
mod convolution;
mod convolved_lengths;
mod criteria;
mod crop;
mod delays;
mod elementwise;
mod family;
mod foreign;
mod geometry;
mod host;
mod lookups;
mod pooling;
mod products;
mod random;
mod ranking;
mod reductions;
mod regions;
mod rnn_stack;
mod sampling;
mod sequences;
mod shapes;
mod slices;
mod sliding;
mod softmax;
mod storage;
mod trellis;

pub use alignment::{Alignment, Editing};
pub use batch_norm::BatchNorm;
pub use code::OpCode;
pub use convolution::Convolution;
pub use convolved_lengths::ConvolvedLengths;
pub use criteria::Criterion;
pub use crop::Crop;
pub use delays::Delay;
pub use elementwise::Elementwise;
pub use family::broadcast_shapes;
pub(crate) use family::{Family, families};
pub use foreign::Foreign;
pub(crate) use geometry::require;
pub use lookups::Lookup;
pub use pooling::{Pool, PoolingType};
pub use products::Product;
pub use random::{Distribution, Random};
pub use ranking::Ranking;
pub use reductions::{Reduce, Reducer};
pub use regions::RegionPool;
pub use rnn_stack::{RnnCell, RnnStack};
pub use sampling::Sampling;
pub use sequences::{NewAxis, Sequencing};
pub use shapes::Shaping;
pub(crate) use slices::cuts;
pub use slices::{Border, Cut, Slicing};
pub use sliding::{Slide, Sliding};
pub use softmax::Shares;
pub use storage::Storage;

families! {
    Alignment,
    BatchNorm,
    Convolution,
    ConvolvedLengths,
    Criterion,
    Crop,
    Delay,
    Elementwise,
    Foreign,
    Lookup,
    Pool,
    Product,
    Random,
    Ranking,
    Reduce,
    RegionPool,
    RnnStack,
    Sampling,
    Sequencing,
    Shaping,
    Shares,
    Slicing,
    Storage,
}
