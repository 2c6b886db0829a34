//! Rare ops, which run as ordinary code.

use std::sync::Arc;

use cinetik_core::{Array, Result};
use cinetik_ir::{self as ir, Builder, HostContext, HostOp, Id, Space};

struct Closure<F> {
    name: &'static str,
    results: Vec<ir::Type>,
    run: F,
}

impl<F, const N: usize> HostOp for Closure<F>
where
    F: Fn(&[Vec<f64>], &HostContext) -> Result<[Vec<f64>; N]> + Send + Sync,
{
    fn name(&self) -> &str {
        self.name
    }

    fn run(&self, args: &[Array], context: &HostContext) -> Result<Vec<Array>> {
        let numbers = args.iter().map(Array::to_vec).collect::<Result<Vec<_>>>()?;
        let results = (self.run)(&numbers, context).map_err(|error| error.within(self.name))?;
        let array = |(values, ty): (Vec<f64>, &ir::Type)| {
            let rows = values.len().checked_div(ty.width()).unwrap_or_else(|| context.rows.count(ty.space));
            Array::new(ty.array_shape(rows), values)?.cast(args[0].data_type())
        };
        results.into_iter().zip(&self.results).map(array).collect()
    }
}

/// Calls `run` with the elements of all rows of `args`, for those of `results`. No gradient flows through it.
pub(super) fn on_host<const N: usize>(
    b: &Builder,
    name: &'static str,
    args: &[Id],
    results: [ir::Type; N],
    run: impl Fn(&[Vec<f64>], &HostContext) -> Result<[Vec<f64>; N]> + Send + Sync + 'static,
) -> [Id; N] {
    let args: Vec<_> = args.iter().map(|&arg| b.detach(arg)).collect();
    let ids = b.host(Arc::new(Closure { name, results: results.to_vec(), run }), &args, &results);
    std::array::from_fn(|index| ids[index])
}

/// The number of each row of `space`.
pub(super) fn row_numbers(b: &Builder, space: Space) -> Id {
    let ty = ir::Type::new(space, []);
    let count = |args: &[Vec<f64>], _: &HostContext| Ok([(0..args[0].len()).map(|row| row as f64).collect()]);
    on_host(b, "RowNumbers", &[b.splat(0.0, &ty)], [ty], count)[0]
}

/// `x` with a row for each of `space`.
pub(super) fn in_space(b: &Builder, x: Id, space: Space) -> Id {
    b.broadcast(x, &ir::Type::new(space, b.shape(x)))
}
