use std::ops::RangeInclusive;

use cinetik_core::{Result, Shape};
use rand_mt::Mt64;

use super::picture::Picture;
use super::{Color, Crop, Mean, Placement, Scale};

/// One step from a decoded image towards a sample.
#[derive(Clone, Debug)]
pub enum Transform {
    Crop(Crop),
    Scale(Scale),
    Mean(Mean),
    Color(Color),
}

macro_rules! into_transform {
    ($($kind:ident),+) => {$(
        impl From<$kind> for Transform {
            fn from(transform: $kind) -> Self {
                Self::$kind(transform)
            }
        }
    )+};
}

into_transform!(Crop, Scale, Mean, Color);

impl Transform {
    pub(super) fn check(&self) -> Result<()> {
        match self {
            Self::Crop(crop) => crop.check(),
            Self::Scale(scale) => scale.check(),
            Self::Color(color) => color.check(),
            Self::Mean(_) => Ok(()),
        }
    }

    pub(super) fn shape_after(&self, shape: [usize; 3]) -> [usize; 3] {
        match self {
            Self::Crop(_) => [shape[0], Shape::FREE, Shape::FREE],
            Self::Scale(scale) => [scale.channels, scale.height, scale.width],
            Self::Mean(_) | Self::Color(_) => shape,
        }
    }

    pub(super) fn views(&self) -> usize {
        if matches!(self, Self::Crop(Crop { placement: Placement::TenViews, .. })) { 10 } else { 1 }
    }
}

/// Each kind of transform draws its own numbers, so an image and its mask get the same crop whatever else they get.
pub(super) fn apply_all(transforms: &[Transform], picture: Picture, view: usize, seed: u64) -> Picture {
    let (mut for_crops, mut for_colors) = (Draws(Mt64::new(seed)), Draws(Mt64::new(!seed)));
    transforms.iter().fold(picture, |picture, transform| match transform {
        Transform::Crop(crop) => Picture { frame: crop.apply(picture.frame, view, &mut for_crops), ..picture },
        Transform::Scale(scale) => scale.apply(picture),
        Transform::Mean(mean) => mean.apply(picture),
        Transform::Color(color) => color.apply(picture, &mut for_colors),
    })
}

/// Uniform random choices.
pub(super) struct Draws(Mt64);

impl Draws {
    pub fn within(&mut self, range: &RangeInclusive<f64>) -> f64 {
        range.start() + (range.end() - range.start()) * (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn up_to(&mut self, largest: usize) -> usize {
        (self.0.next_u64() % (largest as u64 + 1)) as usize
    }

    pub fn coin(&mut self) -> bool {
        self.up_to(1) == 1
    }
}
