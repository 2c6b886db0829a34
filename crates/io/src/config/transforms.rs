use cinetik_core::{Dictionary, Result, invalid};

use super::{choice, flag, pair, size_pair};
use crate::image::{Color, Crop, Extent, Fit, Interpolation, Mean, Placement, Scale, Transform};

/// `None` for a transform that has nothing to do here.
pub(super) fn transform(config: &Dictionary) -> Result<Option<Transform>> {
    let radius = |key| config.optional::<f64>(key).map(Option::unwrap_or_default);
    Ok(match config.required("type")? {
        "Crop" => Some(crop(config)?.into()),
        "Scale" => Some(scale(config)?.into()),
        "Color" => {
            let (brightness, contrast) = (radius("brightnessRadius")?, radius("contrastRadius")?);
            Some(Color { brightness, contrast, saturation: radius("saturationRadius")? }.into())
        }
        "Mean" => config
            .optional("meanFile")?
            .filter(|path: &&str| !path.is_empty())
            .map(Mean::open)
            .transpose()?
            .map(Into::into),
        // Samples always come as planes.
        "Transpose" => None,
        other => return Err(invalid!("there is no image transform of type '{other}'")),
    })
}

fn crop(config: &Dictionary) -> Result<Crop> {
    use Placement::{Center, Random, TenViews};
    let placements = [("center", Center), ("randomside", Random), ("randomarea", Random), ("multiview10", TenViews)];
    let placement = choice(config, "cropType", &placements)?.unwrap_or(Center);
    let jitters = choice(config, "jitterType", &[("none", false), ("uniratio", true)])? == Some(true);
    let ratio = |key| -> Result<_> {
        let given = pair(config, key)?.filter(|&pair| pair != (0.0, 0.0));
        Ok(given.map(|(low, high)| low..=if jitters { high } else { high.min(low) }))
    };
    let extent =
        match (size_pair(config, "cropSize")?.filter(|&size| size != (0, 0)), ratio("sideRatio")?, ratio("areaRatio")?)
        {
            (Some((width, height)), ..) => Extent::Pixels { width, height },
            (None, Some(_), Some(_)) => {
                return Err(invalid!("crop: a side ratio and an area ratio exclude each other"));
            }
            (None, side, area) => side.map(Extent::Side).or(area.map(Extent::Area)).unwrap_or(Extent::Whole),
        };
    let plain = Crop::new(placement, extent);
    Ok(Crop {
        aspect_ratio: ratio("aspectRatio")?.unwrap_or(1.0..=1.0),
        flips: flag(config, "hflip")?.unwrap_or(plain.flips),
        ..plain
    })
}

fn scale(config: &Dictionary) -> Result<Scale> {
    use Interpolation::{Cubic, Lanczos, Linear, Nearest};
    let interpolations = [("nearest", Nearest), ("linear", Linear), ("cubic", Cubic), ("lanczos", Lanczos)];
    let padding = config.optional::<f64>("padValue")?.filter(|&value| value != -1.0).map(|value| value as f32);
    let fits = [("fill", Fit::Fill), ("crop", Fit::Crop), ("pad", Fit::Pad(padding))];
    Ok(Scale {
        width: config.required("width")?,
        height: config.required("height")?,
        channels: config.required("channels")?,
        interpolation: choice(config, "interpolations", &interpolations)?.unwrap_or(Linear),
        fit: choice(config, "scaleMode", &fits)?.unwrap_or(Fit::Fill),
    })
}
