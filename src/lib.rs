//! Cinetik trains and runs neural networks. It has the model of Microsoft's CNTK, of which it is independent: you
//! describe a graph without a batch size or a sequence length, and Cinetik compiles each whole step of training.
//!
//! ```
//! use cinetik::prelude::*;
//!
//! // Does a sequence of numbers end higher than it began?
//! let x = Variable::input("x", Type::sequence(1))?;
//! let y = Variable::input("y", Type::batch(2))?;
//! let scores = Fold::new(Lstm::new(8)).then(Dense::new(2)).of(&x)?;
//!
//! let learner = Learner::new(Rule::adam(), scores.parameters(), Rate::per_minibatch(0.05))?;
//! let trainer = Trainer::builder(ops::cross_entropy_with_softmax(&scores, &y)).learner(learner).build()?;
//! let xs = Value::sequences(1, &[&[0.0f32, 0.5, 1.0][..], &[1.0, 0.0], &[0.5, 1.0], &[1.0, 0.5, 0.5, 0.0]])?;
//! let ys = Value::one_hot(2, &[1, 0, 1, 0])?;
//! for _ in 0..50 {
//!     trainer.train_minibatch(&[(&x, &xs), (&y, &ys)])?;
//! }
//!
//! let guesses = ops::argmax(&scores)?.eval(&[(&x, &xs)])?;
//! assert_eq!(guesses.to_vec::<f32>()?, [1.0, 0.0, 1.0, 0.0]);
//! # Ok::<(), Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | describe inputs and weights | [`Variable`], [`Type`], [`Parameter`], [`Constant`], [`Initializer`] |
//! | build a [`Function`] | [`ops`], the arithmetic operators, [`layers`] |
//! | pass data in and out | [`Value`] and [`Array`], which convert from and to slices and `ndarray` |
//! | read minibatches from files | [`io`] |
//! | run a model | [`Function::eval`], [`Function::grad`] |
//! | train it | [`train`] |
//! | train it on several processes or machines | [`distributed`], [`train::Learner::data_parallel`] |
//! | store it | [`save`], [`load`], [`formats`] |
//!
//! Ops take a `Result` wherever they take a variable, so a formula needs only one `?`. Bad input gives an [`Error`]
//! that names the op and what it was given. Variables, functions and trainers are `Send` and `Sync`.

pub use cinetik_core::{
    Array, Axis, Csr, DataType, Device, Dictionary, DictionaryValue, Element, Error, Mask, MaskKind, Result, Sequences,
    Shape, Value,
};
pub use cinetik_cpu::{set_threads as set_max_num_cpu_threads, threads as max_num_cpu_threads};
#[doc(inline)]
pub use cinetik_formats::{self as formats, load, save};
pub use cinetik_graph::execute::{
    Arguments, BackwardState, Carried, GpuProperties, all_devices, allow_tf32, default_device, gpu_properties,
    set_cpu_instructions, to_device, try_set_default_device, with_device,
};
pub use cinetik_graph::{
    Block, CloneMethod, Constant, Distribution, DynamicAxes, Function, Initializer, Item, Operand, Operands, Parameter,
    Random, Type, UserFunction, UserOutput, UserState, Variable, VariableKind, as_block, as_composite, combine, layers,
    ops, reset_random_seed,
};
#[doc(inline)]
pub use {cinetik_distributed as distributed, cinetik_io as io, cinetik_train as train};

/// What most programs use: `use cinetik::prelude::*`.
pub mod prelude {
    pub use crate::io::{CtfDeserializer, MinibatchSource, Shuffle, Source, StreamInformation};
    pub use crate::layers::{
        self, AttentionModel, AveragePooling, BatchNormalization, Convolution, ConvolutionTranspose, Dense, Dropout,
        Embedding, Fold, GlobalAveragePooling, GlobalMaxPooling, Gru, Layer, LayerNormalization, Lstm, MaxPooling,
        Recurrence, RecurrenceFrom, RnnStep, Sequential, UnfoldFrom,
    };
    pub use crate::ops::{self, sequence};
    pub use crate::train::progress::{ProgressBar, Totals};
    pub use crate::train::{Evaluator, Learner, Rate, Rule, Schedule, Trainer};
    pub use crate::{
        Array, Axis, Constant, DataType, Error, Function, Initializer, Parameter, Result, Shape, Type, Value, Variable,
        combine,
    };
}

/// The Rust examples of the guides run as tests.
#[cfg(doctest)]
mod guides {
    #[doc = include_str!("../docs/first-model.md")]
    struct FirstModel;
    #[doc = include_str!("../docs/sequences.md")]
    struct Sequences;
}
