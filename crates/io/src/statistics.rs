use cinetik_core::{Array, Result, Shape, ensure, try_filled};

use crate::Source;

/// What normalises a stream: `(x - mean) * inverse_deviation`. Both have the shape of a sample.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    pub mean: Array,
    pub inverse_deviation: Array,
}

/// The moments of each dimension of the named streams, over the rest of the source's present sweep.
///
/// The source is put back where it was. As in CNTK, the variance is that of the population, and at least 1e-10.
pub fn means_and_inverse_deviations(source: &mut dyn Source, streams: &[&str]) -> Result<Vec<Moments>> {
    let start = source.checkpoint()?;
    let moments = measure(source, streams);
    source.restore(&start)?;
    moments
}

fn measure(source: &mut dyn Source, streams: &[&str]) -> Result<Vec<Moments>> {
    const SAMPLES: usize = 256;
    let mut sums = streams.iter().map(|name| Sums::new(&source.stream(name)?.shape)).collect::<Result<Vec<_>>>()?;
    let mut size = SAMPLES;
    loop {
        let before = source.checkpoint()?;
        let Some(minibatch) = source.next_minibatch(size)? else { break };
        // A minibatch may reach into the next sweep, so the end is approached one sequence at a time.
        if minibatch.ends_sweep() && size > 1 && !before.is_empty() {
            source.restore(&before)?;
            size = 1;
            continue;
        }
        for (name, sums) in streams.iter().zip(&mut sums) {
            sums.add(minibatch.require(name)?.value.data())?;
        }
        if minibatch.ends_sweep() {
            break;
        }
    }
    streams.iter().zip(sums).map(|(name, sums)| sums.finish(source, name)).collect()
}

/// Welford's running mean and sum of squared differences from it.
struct Sums {
    count: f64,
    means: Vec<f64>,
    squares: Vec<f64>,
}

impl Sums {
    fn new(shape: &Shape) -> Result<Self> {
        let means = try_filled(shape.total_size()?, 0.0)?;
        Ok(Self { count: 0.0, squares: means.clone(), means })
    }

    fn add(&mut self, samples: &Array) -> Result<()> {
        for sample in samples.values::<f64>()?.chunks_exact(self.means.len().max(1)) {
            self.count += 1.0;
            let weight = self.count.recip();
            for ((x, mean), square) in sample.iter().zip(&mut self.means).zip(&mut self.squares) {
                let difference = x - *mean;
                *mean += difference * weight;
                *square += difference * (x - *mean);
            }
        }
        Ok(())
    }

    fn finish(self, source: &dyn Source, name: &str) -> Result<Moments> {
        ensure!(self.count > 0.0, "stream '{name}' has no samples left to measure");
        let stream = source.stream(name)?;
        let inverse = self.squares.iter().map(|square| (square / self.count).max(1e-10).sqrt().recip()).collect();
        let array = |values: Vec<f64>| Array::new(&stream.shape, values)?.cast(stream.data_type);
        Ok(Moments { inverse_deviation: array(inverse)?, mean: array(self.means)? })
    }
}
