use std::any::Any;

use cinetik_core::{Array, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::{Builder, Id, Rows};

/// An op that runs as ordinary code on the calling thread: a user's function, or a rare op that has no kernel.
pub trait HostOp: Send + Sync {
    fn name(&self) -> &str;

    /// Computes the results from the arguments, all shaped as [`crate::Type::array_shape`] says.
    ///
    /// Steps of sequences come in packed order: see [`crate::Layout::row`]. Inside a loop the op is called once per
    /// step, with that step's rows alone.
    fn run(&self, args: &[Array], context: &HostContext) -> Result<Vec<Array>>;

    /// Builds the gradient of each argument; `None` where it is zero or not wanted.
    fn gradient(&self, _builder: &Builder, site: &HostSite) -> Vec<Option<Id>> {
        vec![None; site.args.len()]
    }
}

/// What a host op may know of the call.
pub struct HostContext<'a> {
    pub rows: &'a Rows,
    /// The time step, inside a loop.
    pub step: Option<usize>,
    pub seeds: &'a [u64],
    pub memo: &'a Memo,
}

/// A use of a host op that is being differentiated.
pub struct HostSite<'a> {
    pub args: &'a [Id],
    /// For each argument, whether its gradient is needed.
    pub wanted: &'a [bool],
    pub results: &'a [Id],
    /// The gradient of each result; `None` where it is zero.
    pub gradients: &'a [Option<Id>],
}

/// What host ops hand from a forward pass to its backward pass, by a key of their choice and the time step.
#[derive(Default)]
pub struct Memo(Mutex<FxHashMap<MemoKey, Box<dyn Any + Send>>>);

type MemoKey = (u64, Option<usize>);

impl Memo {
    pub fn put(&self, key: u64, step: Option<usize>, state: Box<dyn Any + Send>) {
        self.0.lock().insert((key, step), state);
    }

    pub fn take(&self, key: u64, step: Option<usize>) -> Option<Box<dyn Any + Send>> {
        self.0.lock().remove(&(key, step))
    }
}
