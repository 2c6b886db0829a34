use std::path::Path;
use std::sync::{Arc, Once};

use cinetik_core::Result;

use super::picture::{Frame, Picture};
use crate::fault::{in_file, quoted, warn};
use crate::file::{DataFile, natural};

/// Subtracts a mean image. As in CNTK, images of another size are left alone, with one warning.
#[derive(Clone, Debug)]
pub struct Mean(Arc<MeanImage>);

#[derive(Debug)]
struct MeanImage {
    path: Box<Path>,
    /// Channels, height and width.
    shape: [usize; 3],
    /// In a picture's order.
    values: Vec<f32>,
    warned: Once,
}

impl Mean {
    /// Reads OpenCV's XML: the elements `Channel`, `Row` and `Col`, and `data` with rows of blue, green, red pixels.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = DataFile::open(path)?.read_all()?;
        let (shape, values) = parse(&String::from_utf8_lossy(&bytes)).map_err(|cause| in_file(path, cause))?;
        Ok(Self(Arc::new(MeanImage { path: path.into(), shape, values, warned: Once::new() })))
    }

    pub(super) fn apply(&self, picture: Picture) -> Picture {
        let (MeanImage { path, shape, values, warned }, Frame { width, height, channels, .. }) =
            (&*self.0, picture.frame);
        let given = [channels, height, width];
        if given != *shape {
            warned.call_once(|| {
                warn(in_file(path, format_args!("a mean of shape {shape:?} is not applied to images of {given:?}")))
            });
            return picture;
        }
        picture.map_floats(|pixels| pixels.iter_mut().zip(values).for_each(|(pixel, mean)| *pixel -= mean))
    }
}

fn parse(xml: &str) -> Result<([usize; 3], Vec<f32>), String> {
    let element = |name: &str| {
        let text = xml.split_once(&format!("<{name}>")).and_then(|(_, rest)| rest.split_once(&format!("</{name}>")));
        text.map(|(text, _)| text.trim())
            .ok_or_else(|| format!("is not a mean image in OpenCV's XML: it has no <{name}>"))
    };
    let size = |name| {
        let size = natural(element(name)?).filter(|size| (1..1 << 20).contains(size));
        size.map(|size| size as usize).ok_or_else(|| format!("<{name}> is not a size"))
    };
    let shape = [size("Channel")?, size("Row")?, size("Col")?];
    let number = |word: &str| {
        word.parse()
            .ok()
            .filter(|x: &f32| x.is_finite())
            .ok_or_else(|| format!("{} is not a number", quoted(word.as_bytes())))
    };
    let mut values = element("data")?.split_whitespace().map(number).collect::<Result<Vec<_>, _>>()?;
    if values.len() != shape.iter().product() {
        return Err(format!("has {} values for a mean image of shape {shape:?}", values.len()));
    }
    values.chunks_mut(shape[0]).for_each(<[f32]>::reverse);
    Ok((shape, values))
}
