//! The ops that model files hold. Each file here is one family, with its attributes, inference and lowering.

mod code;
mod delays;
mod elementwise;
mod family;
mod products;
mod reductions;
mod shapes;

pub use code::OpCode;
pub use delays::Delay;
pub use elementwise::Elementwise;
pub use family::broadcast_shapes;
pub(crate) use family::{Family, families};
pub use products::Product;
pub use reductions::Reduce;
pub use shapes::Shaping;

families! {
    Delay,
    Elementwise,
    Product,
    Reduce,
    Shaping,
}
