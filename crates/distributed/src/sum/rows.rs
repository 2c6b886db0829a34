//! Sums of tables that are zero but for a few rows. Every worker sends its rows to all others.

use bytemuck::{cast_slice, pod_collect_to_vec};
use cinetik_core::{Array, Result, Shape, with_element};

use super::add;
use crate::Quantization;
use crate::link::Link;
use crate::quantization::{GROUP, Real};

/// Rows this wide get levels of their own, as those of a rare word and a common one differ greatly in size.
const WIDE: usize = 32;

/// Some rows of a table. Those with the same index add up.
#[derive(Clone, Debug)]
pub struct TableRows {
    pub indices: Vec<u32>,
    /// A matrix with a row for each index.
    pub values: Array,
}

impl TableRows {
    pub fn width(&self) -> usize {
        self.values.shape().last().copied().unwrap_or(1)
    }

    /// The whole table, which has `shape`.
    pub fn to_dense(&self, shape: &Shape) -> Result<Array> {
        let (mut table, width) = (Array::filled(shape, self.values.data_type(), 0.0)?, self.width());
        with_element!(table.data_type(), T => {
            let (table, values) = (table.values_mut::<T>()?, self.values.values::<T>()?);
            for (&index, row) in self.indices.iter().zip(values.chunks(width)) {
                add(&mut table[index as usize * width..][..width], row);
            }
        });
        Ok(table)
    }
}

/// The groups of `values`, which are rows of `width`.
fn groups<T>(values: &mut [T], width: usize) -> impl Iterator<Item = &mut [T]> {
    values.chunks_mut(if width < WIDE { GROUP } else { width }).flat_map(|row| row.chunks_mut(GROUP))
}

/// A message has the number of rows, their indices, and their numbers or codes. No index may come twice in `own`.
pub(super) async fn gather<T: Real>(
    link: &Link,
    own: TableRows,
    quantization: Option<(Quantization, &mut Array)>,
) -> Result<TableRows> {
    let (width, how) = (own.width(), quantization.as_ref().map(|it| it.0));
    let mut message = [&[own.indices.len() as u32], &own.indices[..]].concat();
    match quantization {
        None => message.extend_from_slice(cast_slice(&own.values.values::<T>()?)),
        Some((how, residual)) => {
            let (mut owed, residual) = (own.values.to_vec::<T>()?, residual.values_mut::<T>()?);
            let places = || own.indices.iter().map(|&index| index as usize * width..(index as usize + 1) * width);
            owed.chunks_mut(width).zip(places()).for_each(|(row, place)| add(row, &residual[place]));
            for group in groups(&mut owed, width) {
                let start = message.len();
                message.resize(start + how.code_length(group.len()), 0);
                how.encode(group, &mut message[start..]);
            }
            owed.chunks(width).zip(places()).for_each(|(row, place)| residual[place].copy_from_slice(row));
        }
    }
    let (mut indices, mut values) = (Vec::new(), Vec::<T>::new());
    for message in link.share(&message).await? {
        let (theirs, mut words) = message[1..].split_at(message[0] as usize);
        indices.extend(theirs);
        let Some(how) = how else {
            values.append(&mut pod_collect_to_vec(words));
            continue;
        };
        let start = values.len();
        values.resize(indices.len() * width, T::zero());
        for group in groups(&mut values[start..], width) {
            let code;
            (code, words) = words.split_at(how.code_length(group.len()));
            how.add_decoded(code, group);
        }
    }
    Ok(TableRows { values: Array::new([indices.len(), width], values)?, indices })
}
