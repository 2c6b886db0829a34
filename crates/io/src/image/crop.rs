use std::ops::RangeInclusive;

use cinetik_core::{Result, ensure};

use super::picture::Frame;
use super::transform::Draws;

/// Cuts a rectangle out of an image. Ratios are drawn uniformly from their ranges, for each image anew.
#[derive(Clone, Debug, PartialEq)]
pub struct Crop {
    pub placement: Placement,
    pub extent: Extent,
    /// Stretches the rectangle to this ratio of sides, upright or lying, and keeps its area. Not for a size in pixels.
    pub aspect_ratio: RangeInclusive<f64>,
    /// Whether half of the images are mirrored left to right.
    pub flips: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Center,
    Random,
    /// Ten samples for each image: the four corners and the centre, then the same mirrored.
    TenViews,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Extent {
    Whole,
    /// No more than the image has.
    Pixels {
        width: usize,
        height: usize,
    },
    /// A square whose side is this share of the image's shorter one.
    Side(RangeInclusive<f64>),
    /// A square of this share of the image's area.
    Area(RangeInclusive<f64>),
}

impl Crop {
    /// A crop without stretching. A random one flips too.
    pub fn new(placement: Placement, extent: Extent) -> Self {
        Self { placement, extent, aspect_ratio: 1.0..=1.0, flips: placement == Placement::Random }
    }

    pub(super) fn check(&self) -> Result<()> {
        let is_within =
            |range: &RangeInclusive<f64>, limit| *range.start() > 0.0 && !range.is_empty() && *range.end() <= limit;
        ensure!(
            is_within(&self.aspect_ratio, f64::MAX),
            "crop: the aspect ratio {:?} must be positive and rise",
            self.aspect_ratio
        );
        match &self.extent {
            Extent::Pixels { width, height } => {
                ensure!(*width > 0 && *height > 0, "crop: {width} x {height} pixels are none");
            }
            Extent::Side(ratio) | Extent::Area(ratio) => {
                ensure!(is_within(ratio, 1.0), "crop: the ratio {ratio:?} must rise from above 0 to at most 1");
            }
            Extent::Whole => {}
        }
        Ok(())
    }

    pub(super) fn apply(&self, frame: Frame, view: usize, draws: &mut Draws) -> Frame {
        // As in CNTK, ten draws that do not fit leave the whole image.
        let fits = |&(width, height): &(usize, usize)| width <= frame.width && height <= frame.height;
        let size = (0..10).map(|_| self.draw_size(frame, draws)).find(fits).unwrap_or((frame.width, frame.height));
        let (right, bottom) = (frame.width - size.0, frame.height - size.1);
        let center = (right / 2, bottom / 2);
        let (corner, mirrors) = match self.placement {
            Placement::Center => (center, self.flips && draws.coin()),
            Placement::Random => ((draws.up_to(right), draws.up_to(bottom)), self.flips && draws.coin()),
            Placement::TenViews => ([(0, 0), (right, 0), (0, bottom), (right, bottom), center][view % 5], view >= 5),
        };
        let mut cropped = frame.crop(corner, size);
        cropped.is_mirrored ^= mirrors;
        cropped
    }

    fn draw_size(&self, Frame { width, height, .. }: Frame, draws: &mut Draws) -> (usize, usize) {
        let pixels = |length: f64| (length.round() as usize).max(1);
        let square = |side| (pixels(side), pixels(side));
        let plain = match &self.extent {
            Extent::Pixels { width: across, height: down } => return (width.min(*across), height.min(*down)),
            Extent::Whole => (width, height),
            Extent::Side(ratio) => square(width.min(height) as f64 * draws.within(ratio)),
            Extent::Area(ratio) => square(((width * height) as f64 * draws.within(ratio)).sqrt()),
        };
        let (area, aspect) = ((plain.0 * plain.1) as f64, draws.within(&self.aspect_ratio));
        let (one, other) = (pixels((area * aspect).sqrt()), pixels((area / aspect).sqrt()));
        match draws.coin() {
            _ if aspect == 1.0 => plain,
            true => (one, other),
            false => (other, one),
        }
    }
}
