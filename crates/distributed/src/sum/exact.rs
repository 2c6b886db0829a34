//! Dense sums. Each worker adds up one stripe and hands it to the others, and so sends less than twice the data however
//! many workers there are.

use cinetik_core::{Array, Result};

use super::{add, cut, even_parts, spread};
use crate::link::{Link, pause};
use crate::quantization::Real;

pub(super) async fn sum<T: Real>(link: &Link, mut arrays: Vec<Array>) -> Result<Vec<Array>> {
    if let [only] = &mut arrays[..] {
        return sum_one::<T>(link, only).await.map(|()| arrays);
    }
    let mut joined = Vec::with_capacity(arrays.iter().map(Array::size).sum());
    arrays.iter().try_for_each(|array| array.values::<T>().map(|values| joined.extend_from_slice(&values)))?;
    let (mut joined, mut end) = (Array::from(joined), 0);
    sum_one::<T>(link, &mut joined).await?;
    let part = |array: &Array| {
        end += array.size();
        joined.items(end - array.size()..end)?.reshape(array.shape())
    };
    arrays.iter().map(part).collect()
}

async fn sum_one<T: Real>(link: &Link, array: &mut Array) -> Result<()> {
    let lengths = even_parts(array.size(), link.size());
    let own_length = lengths.clone().nth(link.own).unwrap_or(0);
    let room = |worker| vec![T::zero(); if worker == link.own { 0 } else { own_length }];
    let mut terms: Vec<_> = (0..link.size()).map(room).collect();
    {
        let values = array.values::<T>()?;
        let mut rest = &values[..];
        let stripes: Vec<_> = lengths.clone().filter_map(|length| rest.split_off(..length)).collect();
        link.swap(&stripes, terms.iter_mut().map(Vec::as_mut_slice).collect()).await?;
    }
    if array.is_shared() {
        // The caller is about to let go of the array, and then writing to it needs no copy.
        pause().await;
    }
    if array.data_type() != T::DATA_TYPE {
        *array = array.cast(T::DATA_TYPE)?;
    }
    let mut stripes = cut(array.values_mut::<T>()?, lengths);
    terms.into_iter().for_each(|terms| add(stripes[link.own], &terms));
    spread(link, stripes).await
}
