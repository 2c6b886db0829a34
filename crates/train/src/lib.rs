//! Training: learners, the trainer, checkpoints, sessions and progress reports.
//!
//! A step of training is one program: the forward pass, the backward pass and the learners' formulas.
//!
//! ```
//! use cinetik_core::Value;
//! use cinetik_graph::{Parameter, Type, Variable};
//! use cinetik_train::{Learner, Rate, Rule, Trainer};
//!
//! let (x, y) = (Variable::input("x", Type::batch([]))?, Variable::input("y", Type::batch([]))?);
//! let slope = Parameter::new("slope", [], 0.0)?;
//! let error = ((&x * &slope)? - &y)?;
//! let loss = (&error * &error)?;
//! let learner = Learner::new(Rule::Sgd, loss.parameters(), Rate::per_minibatch(0.1))?;
//! let trainer = Trainer::builder(&loss).learner(learner).build()?;
//! let (xs, ys) = (Value::batch([], &[1.0f32, 2.0])?, Value::batch([], &[3.0f32, 6.0])?);
//! for _ in 0..30 {
//!     trainer.train_minibatch(&[(&x, &xs), (&y, &ys)])?;
//! }
//! assert!((slope.value()?.item()? - 3.0).abs() < 1e-4);
//! # Ok::<(), cinetik_core::Error>(())
//! ```

mod criterion;
mod distributed;
mod evaluator;
mod learner;
pub mod profiler;
pub mod progress;
mod schedule;
mod session;
mod timing;
mod trainer;

pub use criterion::Sums;
pub use distributed::BlockMomentum;
pub use evaluator::Evaluator;
pub use learner::{Clipping, Learner, Momentum, Options, Rule, Settings, UserLearner};
pub use schedule::{Rate, Schedule, Seen};
pub use session::{Checkpoints, Data, Event, Every, Session, Validation};
pub use timing::{NodeTime, Specimen, set_node_timing, time_nodes};
pub use trainer::{Step, Trainer, TrainerBuilder};
