//! An image on its way through the transforms.

use std::io::Cursor;

use cinetik_core::{Result, Shape};
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, Limits};

use crate::Samples;

/// Rows of interleaved channels: one, or red, green and blue. Cropping and mirroring copy nothing.
pub(super) struct Picture {
    pub pixels: Pixels,
    pub frame: Frame,
}

/// Bytes until a transform needs fractions.
pub(super) enum Pixels {
    Bytes(Vec<u8>),
    Floats(Vec<f32>),
}

/// The part of a buffer that is the picture.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    pub is_mirrored: bool,
    start: usize,
    stride: usize,
}

pub(super) trait Pixel: Copy + Default + Into<f32> + Into<f64> {
    fn nearest(value: f32) -> Self;
}

impl Pixel for u8 {
    fn nearest(value: f32) -> Self {
        // Adding 2^23 leaves the rounded value in the lowest bits, and unlike a cast it vectorises.
        (value.clamp(0.0, 255.0) + 8_388_608.0).to_bits() as u8
    }
}

impl Pixel for f32 {
    fn nearest(value: f32) -> Self {
        value
    }
}

impl Frame {
    /// The whole of a buffer.
    pub fn new(width: usize, height: usize, channels: usize) -> Self {
        Self { width, height, channels, is_mirrored: false, start: 0, stride: width * channels }
    }

    pub fn crop(self, (left, top): (usize, usize), (width, height): (usize, usize)) -> Self {
        let left = if self.is_mirrored { self.width - left - width } else { left };
        Self { width, height, start: self.start + top * self.stride + left * self.channels, ..self }
    }

    /// Row `y` as it is stored, which is backwards if the picture is mirrored.
    pub fn row<T>(self, pixels: &[T], y: usize) -> &[T] {
        &pixels[self.start + y * self.stride..][..self.width * self.channels]
    }

    /// Where column `x` is stored.
    pub fn column(self, x: usize) -> usize {
        if self.is_mirrored { self.width - 1 - x } else { x }
    }

    fn pixels<T>(self, pixels: &[T]) -> impl Iterator<Item = &[T]> {
        let rows = (0..self.height).map(move |y| self.row(pixels, y));
        rows.flat_map(move |row| (0..self.width).map(move |x| &row[self.column(x) * self.channels..][..self.channels]))
    }
}

/// Maps each pixel to one of `channels` values, in a buffer without a crop or mirror.
fn remap<T: Pixel, U: Pixel>(pixels: &[T], frame: Frame, channels: usize) -> Vec<U> {
    let mut out = Vec::with_capacity(frame.width * frame.height * channels);
    frame.pixels(pixels).for_each(|pixel| match (pixel, channels) {
        (&[red, green, blue], 1) => {
            let [red, green, blue]: [f32; 3] = [red, green, blue].map(Into::into);
            out.push(U::nearest(0.299 * red + 0.587 * green + 0.114 * blue));
        }
        (&[gray], _) => out.extend(std::iter::repeat_n(U::nearest(gray.into()), channels)),
        _ => out.extend(pixel.iter().map(|&value| U::nearest(value.into()))),
    });
    out
}

impl Picture {
    pub fn decode(bytes: &[u8], is_grayscale: bool) -> Result<Self, String> {
        let image = upright_image(bytes).map_err(|error| error.to_string())?;
        let (width, height) = (image.width() as usize, image.height() as usize);
        if width == 0 || height == 0 {
            return Err("it has no pixels".into());
        }
        let (bytes, channels) = match image.color().has_color() {
            false if is_grayscale => (image.into_luma8().into_raw(), 1),
            _ => (image.into_rgb8().into_raw(), 3),
        };
        let picture = Self { pixels: Pixels::Bytes(bytes), frame: Frame::new(width, height, channels) };
        Ok(picture.with_channels(if is_grayscale { 1 } else { 3 }))
    }

    pub fn with_channels(self, channels: usize) -> Self {
        let pixels = match &self.pixels {
            _ if channels == self.frame.channels => return self,
            Pixels::Bytes(bytes) => Pixels::Bytes(remap(bytes, self.frame, channels)),
            Pixels::Floats(floats) => Pixels::Floats(remap(floats, self.frame, channels)),
        };
        Self { pixels, frame: Frame::new(self.frame.width, self.frame.height, channels) }
    }

    /// Lets `change` rewrite the picture's own values, which it gets in order, as floats.
    pub fn map_floats(self, change: impl FnOnce(&mut [f32])) -> Self {
        let Frame { width, height, channels, .. } = self.frame;
        let mut floats = match &self.pixels {
            Pixels::Bytes(bytes) => floats_of(bytes, self.frame),
            Pixels::Floats(floats) => floats_of(floats, self.frame),
        };
        change(&mut floats);
        Self { pixels: Pixels::Floats(floats), frame: Frame::new(width, height, channels) }
    }

    /// Appends the picture as a sample: planes of blue, green and red.
    pub fn write(&self, out: &mut Samples) -> Result<()> {
        out.settle_shape(&Shape::from([self.frame.channels, self.frame.height, self.frame.width]))?;
        match &self.pixels {
            Pixels::Bytes(bytes) => out.push_bytes(planes(bytes, self.frame)),
            Pixels::Floats(floats) => out.push_dense(&planes(floats, self.frame)),
        }
    }
}

/// Turned as its Exif data says.
fn upright_image(bytes: &[u8]) -> ImageResult<DynamicImage> {
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    Limits::default().reserve(decoder.total_bytes())?;
    let (orientation, mut image) = (decoder.orientation()?, DynamicImage::from_decoder(decoder)?);
    image.apply_orientation(orientation);
    Ok(image)
}

fn floats_of<T: Pixel>(pixels: &[T], frame: Frame) -> Vec<f32> {
    if frame.is_mirrored {
        return remap(pixels, frame, frame.channels);
    }
    let mut out = Vec::with_capacity(frame.width * frame.height * frame.channels);
    (0..frame.height).for_each(|y| out.extend(frame.row(pixels, y).iter().map(|&value| Into::<f32>::into(value))));
    out
}

fn planes<T: Pixel>(pixels: &[T], frame: Frame) -> Vec<T> {
    let area = frame.width * frame.height;
    let mut out = vec![T::default(); area * frame.channels];
    for (channel, plane) in out.chunks_exact_mut(area).rev().enumerate() {
        for (y, line) in plane.chunks_exact_mut(frame.width).enumerate() {
            let row = frame.row(pixels, y);
            match frame.channels {
                1 => line.copy_from_slice(row),
                _ => line.iter_mut().zip(row.as_chunks::<3>().0).for_each(|(value, pixel)| *value = pixel[channel]),
            }
            if frame.is_mirrored {
                line.reverse();
            }
        }
    }
    out
}
