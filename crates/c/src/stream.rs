//! Sequences that come in pieces.

use std::mem::MaybeUninit;

use cinetik_graph::execute::Carried;
use parking_lot::Mutex;

use crate::model::Model;
use crate::pointers::{give, required};
use crate::status::{Status, guarded};
use crate::value::Value;

/// A model with the state of its recurrences. Streams share the model's weights and compiled code.
pub struct Stream {
    model: Model,
    /// Locked through a call, so that calls take turns.
    state: Mutex<Carried>,
}

/// Makes a stream that has seen no sequence yet.
#[unsafe(no_mangle)]
pub extern "C" fn cinetik_stream_new(model: Option<&Model>, stream: Option<&mut MaybeUninit<Box<Stream>>>) -> Status {
    let new = || Ok(Box::new(Stream { model: required(model, "model")?.clone(), state: Mutex::default() }));
    guarded(|| give(stream, "stream", new))
}

/// Like `cinetik_model_evaluate`, but a sequence whose start flag is false goes on from the one at the same place in
/// this stream's last batch. A failure leaves the state as it was. Calls on one stream take turns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cinetik_stream_evaluate(
    stream: Option<&Stream>,
    inputs: *const *mut Value,
    input_count: usize,
    outputs: *mut *mut Value,
    output_count: usize,
) -> Status {
    guarded(|| {
        let Stream { model, state } = required(stream, "stream")?;
        // SAFETY: the caller vouches for both arrays.
        unsafe { model.evaluate(&state.lock(), (inputs, input_count), (outputs, output_count)) }
    })
}

/// Frees a stream, or does nothing if it is null.
#[unsafe(no_mangle)]
pub extern "C" fn cinetik_stream_free(stream: Option<Box<Stream>>) {
    drop(stream);
}
