//! Runs graphs.
//!
//! [`Function`](crate::Function) has `eval`, `forward`, `backward` and `grad`. Each is a [`Computation`]: a graph and
//! whatever its maker adds to the lowered program, compiled when first needed. A training step is one too:
//!
//! ```
//! use cinetik_core::Value;
//! use cinetik_graph::execute::{Computation, Mode};
//! use cinetik_graph::{Parameter, Type, Variable};
//!
//! let (x, w) = (Variable::input("x", Type::batch([]))?, Parameter::new("w", [], 1.0)?);
//! let loss = (&x * &w)?.output()?;
//! let (root, weight) = (loss.clone(), Variable::from(w.clone()));
//! let step = Computation::new(vec![loss.clone()], Mode::Training, move |b| {
//!     let gradient = b.gradients(&root, &[weight.clone()])?[0];
//!     let old = b.value(&weight)?;
//!     b.assign(old, b.sub(old, b.mul(b.scalar(), gradient)));
//!     Ok(vec![b.sum_all(b.value(&root)?)])
//! });
//! let bound = step.bind(&[(&x, &Value::batch([], &[1.0f32, 3.0])?)])?;
//! let rate = 0.5 / bound.sample_count(&loss)? as f64;
//! assert_eq!(bound.run(&mut [], &[rate])?[0].data().item()?, 4.0);
//! assert_eq!(w.value()?.item()?, 0.0);
//! # Ok::<(), cinetik_core::Error>(())
//! ```

mod call;
mod carried;
mod computation;
mod device;
mod history;
mod minibatch;
pub(crate) mod passes;
mod recent;
pub(crate) mod samples;
mod segment;
mod stages;

pub use carried::Carried;
pub use computation::{Arguments, Bound, Computation, Mode};
pub use device::{
    GpuProperties, add_cuda_directory, all_devices, allow_tf32, default_device, gpu_properties, set_cpu_instructions,
    to_device, try_set_default_device, with_device,
};
pub use passes::BackwardState;

pub use crate::lower::{Draft, Lowering};
