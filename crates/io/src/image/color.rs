use cinetik_core::{Result, ensure};

use super::picture::Picture;
use super::transform::Draws;

/// Random changes of colour. Each is drawn uniformly from minus to plus its radius, which lies between 0 and 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Color {
    /// Adds this share of the image's mean value.
    pub brightness: f64,
    /// Multiplies values by one plus this.
    pub contrast: f64,
    /// Multiplies saturation by one plus this.
    pub saturation: f64,
}

impl Color {
    pub(super) fn check(&self) -> Result<()> {
        let radii = [self.brightness, self.contrast, self.saturation];
        ensure!(
            radii.iter().all(|radius| (0.0..=1.0).contains(radius)),
            "color: the radii {radii:?} must be from 0 to 1"
        );
        Ok(())
    }

    pub(super) fn apply(&self, picture: Picture, draws: &mut Draws) -> Picture {
        let radii = [self.brightness, self.contrast, self.saturation];
        let [brightness, contrast, saturation] = radii.map(|radius| draws.within(&(-radius..=radius)) as f32);
        let has_color = picture.frame.channels == 3;
        picture.map_floats(|values| {
            if self.brightness > 0.0 || self.contrast > 0.0 {
                let mean = values.iter().map(|&value| f64::from(value)).sum::<f64>() / values.len() as f64;
                let shift = brightness * mean as f32;
                values.iter_mut().for_each(|value| *value = (*value * (1.0 + contrast) + shift).clamp(0.0, 255.0));
            }
            if self.saturation > 0.0 && has_color {
                values.as_chunks_mut().0.iter_mut().for_each(|pixel| saturate(pixel, 1.0 + saturation));
            }
        })
    }
}

/// Scales the saturation of HSV, up to 1, and keeps hue and value.
fn saturate(pixel: &mut [f32; 3], factor: f32) {
    let (high, low) = (pixel[0].max(pixel[1]).max(pixel[2]), pixel[0].min(pixel[1]).min(pixel[2]));
    if high > low && high > 0.0 {
        let factor = factor.min(high / (high - low));
        *pixel = pixel.map(|value| high - (high - value) * factor);
    }
}
