//! Resizing as OpenCV does it, which is what CNTK's models were trained on: a fixed number of taps, without the
//! smoothing that most libraries add when they shrink.

use std::f64::consts::PI;

use cinetik_core::{Result, ensure};

use super::picture::{Frame, Picture, Pixel, Pixels};

/// Brings an image to one size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub width: usize,
    pub height: usize,
    /// 3 for colour, 1 for gray.
    pub channels: usize,
    pub interpolation: Interpolation,
    pub fit: Fit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    Nearest,
    Linear,
    Cubic,
    Lanczos,
}

/// What happens to an image of other proportions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    /// It is stretched.
    Fill,
    /// It covers the size, and what sticks out is cut off.
    Crop,
    /// It is centred within the size, amid this value or else repeats of its edge.
    Pad(Option<f32>),
}

impl Scale {
    /// Stretches in colour, with linear interpolation.
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, channels: 3, interpolation: Interpolation::Linear, fit: Fit::Fill }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { width, height, channels, .. } = *self;
        ensure!(
            (1..=1 << 26).contains(&width.saturating_mul(height)),
            "scale: {width} x {height} is not 1 to 2^26 pixels"
        );
        ensure!(channels == 1 || channels == 3, "scale: an image has 1 or 3 channels, not {channels}");
        Ok(())
    }

    pub(super) fn apply(&self, picture: Picture) -> Picture {
        let Picture { pixels, frame } = picture.with_channels(self.channels);
        if (frame.width, frame.height) == (self.width, self.height) {
            return Picture { pixels, frame };
        }
        let pixels = match &pixels {
            Pixels::Bytes(bytes) => Pixels::Bytes(self.resize(bytes, frame)),
            Pixels::Floats(floats) => Pixels::Floats(self.resize(floats, frame)),
        };
        Picture { pixels, frame: Frame::new(self.width, self.height, self.channels) }
    }

    fn resize<T: Pixel>(&self, pixels: &[T], frame: Frame) -> Vec<T> {
        match self.interpolation {
            Interpolation::Nearest => self.convolve::<T, 1>(pixels, frame),
            Interpolation::Linear => self.convolve::<T, 2>(pixels, frame),
            Interpolation::Cubic => self.convolve::<T, 4>(pixels, frame),
            Interpolation::Lanczos => self.convolve::<T, 8>(pixels, frame),
        }
    }

    /// Each row is first blended from whole rows of the source, which vectorises, and then across.
    fn convolve<T: Pixel, const K: usize>(&self, pixels: &[T], frame: Frame) -> Vec<T> {
        let factors = [self.width as f64 / frame.width as f64, self.height as f64 / frame.height as f64];
        let [across, down] = match self.fit {
            Fit::Fill => factors,
            Fit::Crop => [factors[0].max(factors[1]); 2],
            Fit::Pad(_) => [factors[0].min(factors[1]); 2],
        };
        let mut columns = self.taps::<K>(frame.width, across, self.width);
        columns.iter_mut().flatten().for_each(|tap| tap.sources = tap.sources.map(|x| frame.column(x)));
        let filler = if let Fit::Pad(Some(value)) = self.fit { T::nearest(value) } else { T::default() };
        let mut out = vec![filler; self.width * self.height * self.channels];
        // One spare value lets a pixel of three channels be loaded and stored as a vector of four.
        let mut blended = vec![0.0; frame.width * self.channels + 1];
        let mut line_values = vec![0.0; self.width * self.channels + 1];
        for (line, tap) in
            out.chunks_exact_mut(self.width * self.channels).zip(self.taps::<K>(frame.height, down, self.height))
        {
            let Some(Tap { sources, weights }) = tap else { continue };
            blended.fill(0.0);
            for (y, weight) in sources.into_iter().zip(weights) {
                blended
                    .iter_mut()
                    .zip(frame.row(pixels, y))
                    .for_each(|(sum, &x)| *sum += weight * Into::<f32>::into(x));
            }
            match self.channels {
                1 => blend_across::<K, 1, 1>(&blended, &columns, filler.into(), &mut line_values),
                _ => blend_across::<K, 3, 4>(&blended, &columns, filler.into(), &mut line_values),
            }
            line.iter_mut().zip(&line_values).for_each(|(pixel, &value)| *pixel = T::nearest(value));
        }
        out
    }

    /// The taps of `wanted` positions, centred on a side of `length` that is resized by `factor`. Padding has none.
    fn taps<const K: usize>(&self, length: usize, factor: f64, wanted: usize) -> Vec<Option<Tap<K>>> {
        let resized = ((length as f64 * factor).round() as isize).max(1);
        let (shift, step) = ((resized - wanted as isize) / 2, 1.0 / (resized as f64 / length as f64));
        let tap = |position: isize| {
            let inside = position.clamp(0, resized - 1);
            let center = if K == 1 { inside as f64 * step } else { (inside as f64 + 0.5) * step - 0.5 };
            let first = center.floor() as isize - (K as isize - 1) / 2;
            let weights: [_; K] =
                std::array::from_fn(|i| self.interpolation.weight((center - (first + i as isize) as f64).abs()));
            let total: f64 = weights.iter().sum();
            let sources = std::array::from_fn(|i| (first + i as isize).clamp(0, length as isize - 1) as usize);
            let is_filled = inside != position && matches!(self.fit, Fit::Pad(Some(_)));
            (!is_filled).then(|| Tap { sources, weights: weights.map(|weight| (weight / total) as f32) })
        };
        (shift..shift + wanted as isize).map(tap).collect()
    }
}

/// The source positions that make one position of the result, and their weights.
struct Tap<const K: usize> {
    sources: [usize; K],
    weights: [f32; K],
}

/// Pixels have `C` channels and are worked on as `V` values. Each overwrites what the one before wrote too many.
fn blend_across<const K: usize, const C: usize, const V: usize>(
    row: &[f32],
    taps: &[Option<Tap<K>>],
    filler: f32,
    out: &mut [f32],
) {
    for (x, tap) in taps.iter().enumerate() {
        let mut sums = [if tap.is_some() { 0.0 } else { filler }; V];
        if let Some(Tap { sources, weights }) = tap {
            for i in 0..K {
                let pixel = &row[sources[i] * C..sources[i] * C + V];
                (0..V).for_each(|channel| sums[channel] += weights[i] * pixel[channel]);
            }
        }
        out[x * C..x * C + V].copy_from_slice(&sums);
    }
}

impl Interpolation {
    fn weight(self, distance: f64) -> f64 {
        const A: f64 = -0.75;
        let sinc = |x: f64| if x < 1e-9 { 1.0 } else { (PI * x).sin() / (PI * x) };
        match self {
            Self::Nearest => 1.0,
            Self::Linear => 1.0 - distance,
            Self::Cubic if distance <= 1.0 => ((A + 2.0) * distance - (A + 3.0)) * distance * distance + 1.0,
            Self::Cubic => A * (((distance - 5.0) * distance + 8.0) * distance - 4.0),
            Self::Lanczos => sinc(distance) * sinc(distance / 4.0),
        }
    }
}
