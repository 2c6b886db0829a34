//! The one short message that the workers trade in every step.

use bytemuck::{cast_slice, pod_collect_to_vec};
use cinetik_core::{Result, failed};
use cinetik_distributed::Communicator;

use crate::progress::Totals;

/// What a worker has done in a step, or what all have together.
#[derive(Default)]
pub(crate) struct Report {
    /// Whether it is in a step at all, rather than waiting for the others to finish theirs.
    pub is_stepping: bool,
    pub ends_sweep: bool,
    pub totals: Totals,
    /// What must be the same for all who have samples.
    pub layout: Vec<u32>,
}

impl Report {
    /// The report of all workers, who are `doing` the same.
    pub fn with_others(&self, communicator: &Communicator, doing: &str) -> Result<Self> {
        let Totals { samples, loss, metric, .. } = self.totals;
        let flags = u64::from(self.is_stepping) | u64::from(self.ends_sweep) << 1;
        let head = [flags, samples as u64, loss.to_bits(), metric.to_bits()];
        let mut all = Self::default();
        for message in communicator.announce(doing, &[cast_slice(&head), cast_slice::<_, u8>(&self.layout)].concat())? {
            let (theirs, layout) = message.split_at(size_of_val(&head));
            let [flags, samples, loss, metric]: [u64; 4] = bytemuck::pod_read_unaligned(theirs);
            if samples > 0 {
                let layout = pod_collect_to_vec(layout);
                if all.totals.samples > 0 && all.layout != layout {
                    return Err(failed!(
                        "the workers differ in which learning rates are zero, or which gradients are sparse"
                    ));
                }
                all.layout = layout;
            }
            all.is_stepping |= flags & 1 != 0;
            all.ends_sweep |= flags & 2 != 0;
            let (loss, metric) = (f64::from_bits(loss), f64::from_bits(metric));
            all.totals = all.totals + Totals { samples: samples as usize, minibatches: 0, loss, metric };
        }
        all.totals.minibatches = usize::from(all.totals.samples > 0);
        Ok(all)
    }
}
