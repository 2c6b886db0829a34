//! Sums over all workers. Each number is added up in one fixed order, so all workers get the same bits.

mod exact;
mod quantized;
mod rows;

use cinetik_core::{Array, DataType, Result, with_element};

pub use rows::TableRows;

use crate::Quantization;
use crate::link::Link;

/// One worker's part of a sum, or the whole sum.
#[derive(Clone, Debug)]
pub enum Summand {
    /// Arrays of the same shapes on every worker.
    Dense(Vec<Array>),
    /// A table that is zero but for some rows.
    Rows(TableRows),
}

/// The end of a sum.
pub struct Summed {
    pub sum: Summand,
    /// What quantisation has held back of each array, or of the table. There are none without it.
    pub residuals: Vec<Array>,
}

/// With `quantization`, `residuals` has an array for each one that is summed.
pub(crate) async fn sum(
    link: Link,
    own: Summand,
    data_type: DataType,
    quantization: Option<Quantization>,
    mut residuals: Vec<Array>,
) -> Result<Summed> {
    let sum = with_element!(data_type, T => match (own, quantization) {
        (Summand::Dense(arrays), None) => Summand::Dense(exact::sum::<T>(&link, arrays).await?),
        (Summand::Dense(arrays), Some(how)) => {
            Summand::Dense(quantized::sum::<T>(&link, how, arrays, &mut residuals).await?)
        }
        (Summand::Rows(rows), how) => Summand::Rows(rows::gather::<T>(&link, rows, how.zip(residuals.first_mut())).await?),
    });
    Ok(Summed { sum, residuals })
}

/// Cuts `all` into pieces of these lengths.
fn cut<T>(mut all: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().filter_map(|length| all.split_off_mut(..length)).collect()
}

/// The sizes of `parts` nearly equal parts of `total`.
fn even_parts(total: usize, parts: usize) -> impl Iterator<Item = usize> + Clone {
    (0..parts).map(move |part| total * (part + 1) / parts - total * part / parts)
}

fn add<T: num_traits::Float>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = *sum + term);
}

/// Gives this worker's stripe to the others, and fills theirs.
async fn spread<T: bytemuck::Pod + Send + Sync>(link: &Link, mut stripes: Vec<&mut [T]>) -> Result<()> {
    let own = std::mem::take(&mut stripes[link.own]);
    link.swap(&vec![&*own; link.size()], stripes).await
}
