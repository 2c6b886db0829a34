//! Dense sums in a few bits a number, both on the way to the worker that adds up a stripe and on the way back.
//!
//! Both errors go into the residuals. So the sums so far and all workers' residuals always add up to all that was put
//! in, and any worker can take over another's residuals.

use std::ops::Range;

use cinetik_core::{Array, Result};

use super::{add, cut, even_parts, spread};
use crate::Quantization;
use crate::link::Link;
use crate::quantization::{GROUP, Real};

/// Numbers of one array that are quantised together.
struct Group {
    array: usize,
    numbers: Range<usize>,
    /// Its words among the codes of its stripe.
    code: Range<usize>,
}

/// For each worker, the groups that it adds up.
fn stripes(arrays: &[Array], how: Quantization, workers: usize) -> Vec<Vec<Group>> {
    let of_array = |(index, array): (usize, &Array)| {
        let size = array.size();
        (0..size).step_by(GROUP).map(move |start| (index, start..size.min(start + GROUP)))
    };
    let mut groups = arrays.iter().enumerate().flat_map(of_array);
    let place = |end: &mut usize, (array, numbers): (usize, Range<usize>)| {
        let start = std::mem::replace(end, *end + how.code_length(numbers.len()));
        Some(Group { array, numbers, code: start..*end })
    };
    let counts = even_parts(groups.clone().count(), workers);
    counts.map(|count| groups.by_ref().take(count).scan(0, place).collect()).collect()
}

pub(super) async fn sum<T: Real>(
    link: &Link,
    how: Quantization,
    mut arrays: Vec<Array>,
    residuals: &mut [Array],
) -> Result<Vec<Array>> {
    let stripes = stripes(&arrays, how, link.size());
    let lengths: Vec<_> = stripes.iter().map(|stripe| stripe.last().map_or(0, |last| last.code.end)).collect();
    let mut residuals = residuals.iter_mut().map(Array::values_mut::<T>).collect::<Result<Vec<_>>>()?;
    let mut words = vec![0; lengths.iter().sum()];
    let mut codes = cut(&mut words, lengths.iter().copied());

    let given = arrays.iter().map(Array::values::<T>).collect::<Result<Vec<_>>>()?;
    for (worker, (stripe, codes)) in stripes.iter().zip(&mut codes).enumerate() {
        for Group { array, numbers, code } in stripe {
            let owed = &mut residuals[*array][numbers.clone()];
            add(owed, &given[*array][numbers.clone()]);
            if worker != link.own || how.own_stripe {
                how.encode(owed, &mut codes[code.clone()]);
            }
        }
    }
    drop(given);
    let mut terms = vec![vec![0; lengths[link.own]]; link.size()];
    let messages: Vec<&[u32]> = codes.iter().map(|codes| &**codes).collect();
    link.swap(&messages, terms.iter_mut().map(Vec::as_mut_slice).collect()).await?;
    terms.remove(link.own);

    for Group { array, numbers, code } in &stripes[link.own] {
        let (owed, own_code) = (&mut residuals[*array][numbers.clone()], &mut codes[link.own][code.clone()]);
        let add_up = |sum: &mut [T], own_code: &mut [u32]| {
            terms.iter().for_each(|terms| how.add_decoded(&terms[code.clone()], sum));
            how.encode(sum, own_code);
        };
        if how.own_stripe {
            let sum = &mut [T::zero(); GROUP][..numbers.len()];
            how.add_decoded(own_code, sum);
            add_up(sum, own_code);
            add(owed, sum);
        } else {
            add_up(owed, own_code);
        }
    }
    spread(link, codes).await?;

    for array in arrays.iter_mut().filter(|array| array.is_shared() || array.data_type() != T::DATA_TYPE) {
        *array = Array::filled(array.shape(), T::DATA_TYPE, 0.0)?;
    }
    let mut sums = arrays.iter_mut().map(Array::values_mut::<T>).collect::<Result<Vec<_>>>()?;
    for (stripe, codes) in stripes.iter().zip(cut(&mut words, lengths)) {
        for Group { array, numbers, code } in stripe {
            let sum = &mut sums[*array][numbers.clone()];
            sum.fill(T::zero());
            how.add_decoded(&codes[code.clone()], sum);
        }
    }
    Ok(arrays)
}
