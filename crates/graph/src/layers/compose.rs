//! Layers made of other layers and of plain functions.

use cinetik_core::{Result, ensure};

use super::parts::{block, named};
use super::table::layers;
use crate::graph::variable::listed;
use crate::table::Operands;
use crate::{Block, Function, Variable, combine, ops};

/// What becomes a function of placeholders: a builder of this module, a [`Function`], or an op or closure that takes
/// one [`Variable`].
pub trait Layer: Sized {
    /// Makes the layer and its parameters. Every [`Function::apply`] of the result shares them.
    fn build(self) -> Result<Function>;

    /// Makes the layer and applies it to `arguments`.
    fn of(self, arguments: impl Operands) -> Result<Function> {
        self.build()?.apply(arguments)
    }

    /// The layer that hands the outputs of this one to `next`.
    fn then(self, next: impl Layer) -> Result<Function> {
        let first = self.build()?;
        let (arguments, joined) = (first.signature(), next.of(first)?);
        taking(&arguments, joined)
    }
}

impl Layer for Function {
    fn build(self) -> Result<Function> {
        Ok(self)
    }
}

impl Layer for &Function {
    fn build(self) -> Result<Function> {
        Ok(self.clone())
    }
}

impl Layer for Result<Function> {
    fn build(self) -> Result<Function> {
        self
    }
}

impl<F: FnOnce(Variable) -> Result<Function>> Layer for F {
    fn build(self) -> Result<Function> {
        function(["x"], |[x]| self(x.clone()))
    }
}

/// The layer that `build` makes of placeholders with these names. It takes its arguments in this order, and captures
/// any other variable that `build` uses.
///
/// ```
/// # use cinetik_graph::layers::{Fold, Layer, function};
/// let running_mean = function(["mean", "x"], |[mean, x]| 0.9 * mean + (0.1 * x)?);
/// let smoothed = Fold::new(running_mean).build()?;
/// # Ok::<(), cinetik_core::Error>(())
/// ```
pub fn function<const N: usize>(
    arguments: [&str; N],
    build: impl FnOnce(&[Variable; N]) -> Result<Function>,
) -> Result<Function> {
    let arguments = arguments.map(Variable::placeholder);
    taking(&arguments, build(&arguments)?)
}

/// Makes `body`, a graph of the placeholders `arguments`, take them all and in that order.
pub fn taking(arguments: &[Variable], body: Function) -> Result<Function> {
    let (used, captured): (Vec<_>, _) = body.arguments().into_iter().partition(|used| arguments.contains(used));
    let body = body.capturing(captured);
    if used == arguments {
        return Ok(body);
    }
    ensure!(!used.is_empty(), "a layer of {} reads none of them", listed(arguments));
    // A search meets the arguments in the order of the one block through which they all pass.
    let renewed = || arguments.iter().map(|argument| Variable::placeholder(argument.name())).collect::<Vec<_>>();
    let inner = renewed();
    let tuple = Block::new("Tuple", &combine(&inner, "")?, inner)?.apply(renewed(), "", None)?;
    let passed = |used| arguments.iter().zip(tuple.outputs()).find_map(|(own, passed)| (own == used).then_some(passed));
    let ordered = body.apply(used.iter().filter_map(passed).collect::<Vec<_>>())?;
    Ok(ordered.capturing(body.captured().to_vec()))
}

/// The layer that returns its argument.
pub fn identity() -> Result<Function> {
    combine(Variable::placeholder("keep"), "")
}

layers! {
    /// Applies `layers` one after another. [`Layer::then`] joins layers of different types.
    pub struct Sequential(
        layers: Vec<Function>;
        /// The name by which a search finds the layer.
        name: String,
    ) {
        let mut layers = layers.into_iter();
        let first = layers.next().map_or_else(identity, Ok);
        named(layers.fold(first, Layer::then)?, &name)
    }

    /// Applies `activation` as a layer of its own.
    pub struct Activation(
        activation: Function;
        /// The name by which a search finds the layer.
        name: String,
    ) {
        block("Activation", ["x"], &name, |[x]| activation.apply(x))
    }

    /// Passes its argument on under `name`, by which a search finds it.
    pub struct Label(name: String;) {
        ops::alias::with().name(name).of(Variable::placeholder("x"))
    }

    /// `f(x) + x`.
    pub struct ResNetBlock(
        f: Function;
        /// The name by which a search finds the layer.
        name: String,
    ) {
        named(function(["x"], |[x]| f.apply(x) + x)?, &name)
    }

    /// Applies `functions` one after another, each to the sum of the input and of all the outputs before it.
    pub struct SequentialClique(
        functions: Vec<Function>;
        /// The name by which a search finds the layer.
        name: String,
    ) {
        let Some((last, others)) = functions.split_last() else { return named(identity()?, &name) };
        let clique = function(["x"], |[x]| {
            last.apply(others.iter().try_fold(x.clone(), |sum, f| (&sum + f.apply(&sum))?.output()))
        });
        named(clique?, &name)
    }
}
