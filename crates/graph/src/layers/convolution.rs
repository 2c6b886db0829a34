//! Learned filters that slide over images or along sequences.

use cinetik_core::{DataType, Result, Shape, ensure};

use super::parts::{activate, block, parameter, per_axis};
use super::table::layers;
use super::window::{MOST_ITEMS, delayed};
use crate::ops::{self, sequence};
use crate::table::Operand;
use crate::{Function, Initializer, Variable};

layers! {
    /// `activation(W * x + b)`, with filters that span `window`. Inputs and outputs have their channels first.
    ///
    /// `filters` is the number of output channels. [`Shape::scalar`] means one, and no axis for it.
    pub struct Convolution(
        window: Shape, filters: Shape;
        /// Applied to the result. There is none by default.
        activation: Option<Function>,
        /// The first value of `W`, whose shape is `filters`, the input channels, and `window`.
        init: Initializer = Initializer::glorot_uniform(),
        /// Pads with zeros, along all axes of the window or along each, so that a stride of 1 keeps the size.
        pad: Vec<bool> = false,
        /// How far the window moves, along all its axes or along each. 1 by default.
        strides: Vec<usize> = 1,
        /// The distance between the taps of a filter, along all its axes or along each. 1 by default.
        dilation: Vec<usize> = 1,
        /// Whether all positions share their weights, as by default.
        sharing: Vec<bool> = true,
        /// Splits the channels into this many groups that do not see one another. 1 by default.
        groups: usize = 1,
        /// Whether the input has an axis of channels, as by default.
        input_channels: bool = true,
        /// Lays the first axis of the window along the sequence. With padding, the output keeps the sequence axis.
        sequential: bool,
        /// Whether there is a `b`, as there is by default.
        bias: bool = true,
        /// The first value of `b`. An array keeps its shape, and is broadcast over the output.
        init_bias: Initializer = 0.0,
        /// The type of the parameters. By default that of the input.
        data_type: Option<DataType>,
        /// The name by which a search finds the layer.
        name: String,
        /// The op that the layer passes for. `Convolution` by default.
        op_name: String = "Convolution",
    ) {
        block(&op_name, ["x"], &name, |[x]| {
            let bank = Bank { window, filters, input_channels, data_type };
            let (rank, mut moves) = (bank.window.rank(), bank.moves(pad, strides, dilation, sharing)?);
            let mut x = bank.with_channels(x, rank - usize::from(sequential))?;
            let mut margins = None;
            if sequential {
                (x, margins) = neighbours(&x, &bank.window, &mut moves)?;
            }
            let mut y = moves.convolution().groups(groups).of(bank.weights(init, false), x)?;
            if let Some((before, after)) = margins {
                y = sequence::slice(y, before, -after)?;
            }
            y = bank.biased(y, bias.then_some(init_bias), rank)?;
            if sequential {
                y = without_axis(y, rank - 1)?;
            }
            activate(&activation, bank.with_filters(y, rank - usize::from(sequential))?)
        })
    }

    /// A [`Convolution`] whose window has its first axis along the sequence. The output has a sequence axis of its own.
    pub struct SequentialConvolution(
        window: Shape, filters: Shape;
        /// Applied to the result. There is none by default.
        activation: Option<Function>,
        /// The first value of `W`, whose shape is `filters`, the input channels, and `window`.
        init: Initializer = Initializer::glorot_uniform(),
        /// Pads with zeros, along all axes of the window or along each, so that a stride of 1 keeps the size.
        pad: Vec<bool> = false,
        /// How far the window moves, along all its axes or along each. 1 by default.
        strides: Vec<usize> = 1,
        /// The distance between the taps of a filter, along all its axes or along each. 1 by default.
        dilation: Vec<usize> = 1,
        /// Whether all positions share their weights, as by default.
        sharing: Vec<bool> = true,
        /// Splits the channels into this many groups that do not see one another. 1 by default.
        groups: usize = 1,
        /// Whether the input has an axis of channels, as by default.
        input_channels: bool = true,
        /// Whether there is a `b`, as there is by default.
        bias: bool = true,
        /// The first value of `b`. An array keeps its shape, and is broadcast over the output.
        init_bias: Initializer = 0.0,
        /// The type of the parameters. By default that of the input.
        data_type: Option<DataType>,
        /// The name by which a search finds the layer.
        name: String,
        /// The op that the layer passes for. `Convolution` by default.
        op_name: String = "Convolution",
    ) {
        block(&op_name, ["x"], &name, |[x]| {
            let bank = Bank { window, filters, input_channels, data_type };
            let convolution = bank.moves(pad, strides, dilation, sharing)?.convolution().groups(groups).sequential(true);
            let rank = bank.window.rank() - 1;
            let y = convolution.of(bank.weights(init, false), bank.with_channels(x, rank))?;
            activate(&activation, bank.with_filters(bank.biased(y, bias.then_some(init_bias), rank)?, rank)?)
        })
    }

    /// The adjoint of a [`Convolution`]: each input element adds a weighted `window` to the output, so strides enlarge.
    pub struct ConvolutionTranspose(
        window: Shape, filters: Shape;
        /// Applied to the result. There is none by default.
        activation: Option<Function>,
        /// The first value of `W`, whose shape is the input channels, `filters`, and `window`.
        init: Initializer = Initializer::glorot_uniform(),
        /// Whether the convolution that this one reverses pads, along all axes of the window or along each.
        pad: Vec<bool> = false,
        /// How far the window moves, along all its axes or along each. 1 by default.
        strides: Vec<usize> = 1,
        /// The distance between the taps of a filter, along all its axes or along each. 1 by default.
        dilation: Vec<usize> = 1,
        /// Whether all positions share their weights, as by default.
        sharing: Vec<bool> = true,
        /// The size of the output without its channels, where a stride leaves a choice. By default the smallest.
        output_shape: Option<Shape>,
        /// Whether the input has an axis of channels, as by default.
        input_channels: bool = true,
        /// Whether there is a `b`, as there is by default.
        bias: bool = true,
        /// The first value of `b`. An array keeps its shape, and is broadcast over the output.
        init_bias: Initializer = 0.0,
        /// The type of the parameters. By default that of the input.
        data_type: Option<DataType>,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        block("ConvolutionTranspose", ["x"], &name, |[x]| {
            let bank = Bank { window, filters, input_channels, data_type };
            let Moves { pad, strides, dilation, sharing } = bank.moves(pad, strides, dilation, sharing)?;
            let mut transposed = ops::convolution_transpose::with()
                .auto_padding([&[false], &pad[..]].concat())
                .strides(strides)
                .dilation(dilation)
                .sharing(sharing);
            if let Some(shape) = output_shape {
                transposed = transposed.output_shape(bank.channels().append(&shape));
            }
            let rank = bank.window.rank();
            let y = transposed.of(bank.weights(init, true), bank.with_channels(x, rank))?;
            activate(&activation, bank.with_filters(bank.biased(y, bias.then_some(init_bias), rank)?, rank)?)
        })
    }
}

/// The filters of a layer. Where a method takes `rank`, that is the number of static axes after the channels.
struct Bank {
    window: Shape,
    filters: Shape,
    input_channels: bool,
    data_type: Option<DataType>,
}

/// How the filters move, along each axis of their window.
struct Moves {
    pad: Vec<bool>,
    strides: Vec<usize>,
    dilation: Vec<usize>,
    sharing: Vec<bool>,
}

impl Bank {
    fn moves(&self, pad: Vec<bool>, strides: Vec<usize>, dilation: Vec<usize>, sharing: Vec<bool>) -> Result<Moves> {
        let rank = self.window.rank();
        ensure!(rank > 0 && self.window.total_size()? > 0, "a filter cannot have shape {}", self.window);
        Ok(Moves {
            pad: per_axis("pad", pad, rank)?,
            strides: per_axis("strides", strides, rank)?,
            dilation: per_axis("dilation", dilation, rank)?,
            sharing: per_axis("sharing", sharing, rank)?,
        })
    }

    /// The shape of the output's channels, as the op gives them.
    fn channels(&self) -> Shape {
        if self.filters.is_scalar() { 1.into() } else { self.filters.clone() }
    }

    fn weights(&self, init: Initializer, transposed: bool) -> Result<Variable> {
        let (outputs, inputs) = (self.channels(), Shape::from(if self.input_channels { Shape::INFERRED } else { 1 }));
        let channels = if transposed { inputs.append(&outputs) } else { outputs.append(&inputs) };
        let init = init.with_ranks(Some(-(outputs.rank() as isize)), Some(self.window.rank()));
        parameter("W", channels.append(&self.window), self.data_type, init)
    }

    fn biased(&self, y: Function, init: Option<Initializer>, rank: usize) -> Result<Function> {
        let Some(init) = init else { return Ok(y) };
        let shape = match &init {
            Initializer::Values(values) => values.shape().clone(),
            _ => self.channels().append(&vec![1; rank]),
        };
        y + parameter("b", shape, self.data_type, init)
    }

    /// `x` with an axis of channels.
    fn with_channels(&self, x: &Variable, rank: usize) -> Result<Variable> {
        if self.input_channels { Ok(x.clone()) } else { with_axis(x, rank) }
    }

    /// `y` with the axes of `filters`, which may be none.
    fn with_filters(&self, y: Function, rank: usize) -> Result<Function> {
        if self.filters.is_scalar() { without_axis(y, rank) } else { Ok(y) }
    }
}

impl Moves {
    fn convolution(self) -> ops::convolution {
        let padding = [&[false], &self.pad[..]].concat();
        ops::convolution::with()
            .auto_padding(padding)
            .strides(self.strides)
            .dilation(self.dilation)
            .sharing(self.sharing)
    }
}

/// Lays the steps that the first axis of `window` covers along a static axis, where a plain convolution takes them in.
/// Without padding it also tells how many steps at either end of a sequence lack neighbours.
fn neighbours(x: &Variable, window: &Shape, moves: &mut Moves) -> Result<(Variable, Option<(isize, isize)>)> {
    ensure!(moves.strides[0] == 1, "a stride along the sequence needs SequentialConvolution");
    let (taps, gap) = (window[0], std::mem::replace(&mut moves.dilation[0], 1));
    ensure!((1..=MOST_ITEMS).contains(&taps.saturating_mul(gap)), "a filter covers from 1 to {MOST_ITEMS} steps");
    let (reach, rank) = (((taps - 1) * gap) as isize, window.rank() - 1);
    let (before, x) = (reach / 2, with_axis(x, rank)?);
    let steps: Vec<_> = (0..=reach).step_by(gap).map(|offset| delayed(&x, before - offset, 0.0)).collect();
    let is_padded = std::mem::replace(&mut moves.pad[0], false);
    let joined = ops::splice::with().axis(-1 - rank as i32).of(steps)?;
    Ok((joined.output()?, (!is_padded && reach > 0).then_some((before, reach - before))))
}

/// `x` with a new axis of size 1 before its last `rank` axes.
fn with_axis(x: impl Operand, rank: usize) -> Result<Variable> {
    ops::expand_dims(x, -1 - rank as i32)?.output()
}

/// The inverse of [`with_axis`].
fn without_axis(x: impl Operand, rank: usize) -> Result<Function> {
    ops::squeeze::with().axes(-1 - rank as i32).of(x)
}
