//! Additive attention (Bahdanau, Cho and Bengio, 2015).

use cinetik_core::{Axis, DataType, Result, ensure};

use super::parts::named;
use super::table::layers;
use super::{Dense, Layer, PastValueWindow, Stabilizer, function, identity};
use crate::ops::{self, sequence};
use crate::{Function, Initializer, Variable};

layers! {
    /// `(encoder states, decoder state) -> context`: the mean of the encoder's states, weighted by how well each fits
    /// the decoder's in a space of `size` dimensions. A search finds the weights as `attention_weights`.
    pub struct AttentionModel(
        size: usize;
        /// Attends to only this many states, as a [`PastValueWindow`] along `axis`. By default to all of them.
        span: Option<usize>,
        /// The static axis of the window, such as -3. The context keeps it, with size 1.
        axis: Option<Axis>,
        /// The first value of the three projections.
        init: Initializer = Initializer::glorot_uniform(),
        /// Takes the window from the start of the sequence instead of its end.
        go_backwards: bool,
        /// Puts a [`Stabilizer`] before each projection and after the context, as by default.
        self_stabilization: bool = true,
        /// The type of the parameters, which the inputs must have too. `f32` by default.
        data_type: DataType,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        ensure!(span.is_some() == axis.is_some(), "AttentionModel: give both the span and its axis, or neither");
        let stabilizer = || if self_stabilization { Stabilizer::new().data_type(data_type).build() } else { identity() };
        let projection = |size: usize| {
            stabilizer().then(Dense::new(size).init(init.clone()).input_rank(1).bias(false).data_type(data_type))
        };
        let scores = function(["states", "decoder"], |[states, decoder]| {
            let keys = sequence::broadcast_as(projection(size).of(states), decoder);
            projection(1).of(ops::tanh(projection(size).of(decoder)? + keys))
        })?;
        let context = match span.zip(axis) {
            None => over_all(&scores),
            Some((span, axis)) => {
                over_window(&scores, &PastValueWindow::new(span, axis.clone()).go_backwards(go_backwards).build()?, axis)
            }
        };
        named(if self_stabilization { context.then(stabilizer()) } else { context }?, &name)
    }
}

fn over_all(scores: &Function) -> Result<Function> {
    function(["encoder_hidden_state", "decoder_hidden_state"], |[encoder, decoder]| {
        let unpacked = sequence::unpack(encoder, 0.0)?.outputs();
        let valid = sequence::broadcast_as(ops::expand_dims(&unpacked[1], -1), decoder);
        let weights = weights(ops::element_select(valid, scores.apply((&unpacked[0], decoder)), -1e30), 0.into())?;
        ops::reduce_sum::with().axis(0).keepdims(false).of(weights * sequence::broadcast_as(&unpacked[0], decoder))
    })
}

fn over_window(scores: &Function, window: &Function, axis: Axis) -> Result<Function> {
    function(["h_enc", "h_dec"], |[encoder, decoder]| {
        let window = window.apply(encoder)?.outputs();
        let at_each_step = |x: &Variable| sequence::broadcast_as(x, decoder);
        let penalty = (at_each_step(&window[1])? - 1.0)? * 50.0;
        let weights = weights(scores.apply((&window[0], decoder))? + penalty, axis.clone())?;
        ops::reduce_sum::with().axis(axis).of(at_each_step(&window[0]) * weights)
    })
}

fn weights(scores: Result<Function>, axis: Axis) -> Result<Function> {
    named(ops::softmax::with().axis(axis).of(scores)?, "attention_weights")
}
