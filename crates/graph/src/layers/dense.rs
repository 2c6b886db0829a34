//! Products with a matrix of weights.

use cinetik_core::{DataType, Shape, ensure};

use super::parts::{activate, block, inferred, parameter};
use super::table::layers;
use crate::ops::times;
use crate::{Constant, Function, Initializer};

layers! {
    /// `activation(x W + b)`, with outputs of this `shape`.
    pub struct Dense(
        shape: Shape;
        /// Applied to the result. There is none by default.
        activation: Option<Function>,
        /// The first value of `W`.
        init: Initializer = Initializer::glorot_uniform(),
        /// How many last axes of the input the product sums over. By default all of them.
        input_rank: Option<usize>,
        /// Instead of `input_rank`: how many first axes of the input the product leaves alone.
        map_rank: Option<usize>,
        /// Whether there is a `b`, as there is by default.
        bias: bool = true,
        /// The first value of `b`.
        init_bias: Initializer = 0.0,
        /// The type of the parameters. By default that of the input.
        data_type: Option<DataType>,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        block("Dense", ["x"], &name, |[x]| {
            ensure!(input_rank.is_none() || map_rank.is_none(), "give input_rank or map_rank, but not both");
            ensure!(input_rank.max(map_rank) <= Some(64), "input_rank and map_rank may be at most 64");
            let (input_rank, map_rank) = match (input_rank, &init) {
                (Some(rank), _) => (rank, -1),
                (None, Initializer::Values(w)) => (w.shape().rank().saturating_sub(shape.rank()), -1),
                (None, _) => (1, map_rank.unwrap_or(0) as isize),
            };
            let init = init.with_ranks(Some(shape.rank() as isize), None);
            let w = parameter("W", inferred(input_rank).append(&shape), data_type, init)?;
            let y = times::with().output_rank(shape.rank()).infer_input_rank_to_map(map_rank).of(x, w)?;
            activate(&activation, if bias { (y + parameter("b", shape, data_type, init_bias))? } else { y })
        })
    }

    /// `x E`: for a one-hot `x`, a row of the table `E`. Rows have this `shape`.
    pub struct Embedding(
        shape: Shape;
        /// The first value of `E`.
        init: Initializer = Initializer::glorot_uniform(),
        /// Makes `E` a constant, as for vectors that were trained elsewhere.
        frozen: bool,
        /// The type of `E`. By default that of the input.
        data_type: Option<DataType>,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        block("Embedding", ["x"], &name, |[x]| {
            let init = init.with_ranks(Some(shape.rank() as isize), None);
            let mut table = parameter("E", inferred(1).append(&shape), data_type, init.clone())?;
            if frozen {
                table = Constant::with_data_type("E", table.shape(), table.data_type(), init)?.into();
            }
            times::with().output_rank(shape.rank()).of(x, table)
        })
    }
}
