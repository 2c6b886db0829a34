//! Ready-made parts of models, which own their parameters.
//!
//! A layer is a [`Function`](crate::Function) whose arguments are placeholders. Each type here is a builder for one:
//! `new` takes what is required, a method sets each option, and the methods of [`Layer`] finish it. The sizes of the
//! inputs are inferred when a layer is first applied.
//!
//! ```
//! use cinetik_graph::layers::{Dense, Embedding, Layer, Lstm, Recurrence};
//! use cinetik_graph::{Type, Variable, ops};
//!
//! let words = Variable::input("words", Type::sequence(1000).sparse())?;
//! let tags = Embedding::new(50)
//!     .then(Recurrence::new(Lstm::new(100)).go_backwards(true))
//!     .then(Dense::new(20).activation(ops::sigmoid))
//!     .of(&words)?;
//! assert_eq!(tags.output()?.shape(), [20].into());
//! # Ok::<(), cinetik_core::Error>(())
//! ```

mod attention;
mod cells;
mod compose;
mod convolution;
mod dense;
mod normalization;
mod parts;
mod pooling;
mod recurrence;
mod table;
mod window;

pub use attention::AttentionModel;
pub use cells::{Gru, Lstm, RnnStep};
pub use compose::{Activation, Label, Layer, ResNetBlock, Sequential, SequentialClique, function, identity, taking};
pub use convolution::{Convolution, ConvolutionTranspose, SequentialConvolution};
pub use dense::{Dense, Embedding};
pub use normalization::{BatchNormalization, Dropout, LayerNormalization, Stabilizer};
pub use pooling::{AveragePooling, GlobalAveragePooling, GlobalMaxPooling, MaxPooling, MaxUnpooling};
pub use recurrence::{Fold, Recurrence, RecurrenceFrom, UnfoldFrom};
pub use window::{Delay, PastValueWindow};

use crate::table::Op;

/// The entry of every layer, for other languages to bind as they do the ops.
pub fn all() -> impl Iterator<Item = &'static Op> {
    #[rustfmt::skip]
    const TABLES: &[&[Op]] = &[
        attention::TABLE,
        cells::TABLE,
        compose::TABLE,
        convolution::TABLE,
        dense::TABLE,
        normalization::TABLE,
        pooling::TABLE,
        recurrence::TABLE,
        window::TABLE,
    ];
    TABLES.iter().copied().flatten()
}
