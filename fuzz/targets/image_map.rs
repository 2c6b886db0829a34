//! A byte of settings, the map, the image or archive `.../a`, and perhaps a mean image.
#![no_main]

use cinetik::Result;
use cinetik::io::image::{Crop, Extent, Mean, Placement, Scale, Transform};
use cinetik::io::{Builder, ImageDeserializer, MinibatchSource};
use cinetik_fuzz::{file, parts, reader};

fn open(settings: u8, [map, image, mean]: [&[u8]; 3]) -> Result<Builder> {
    file("a", image);
    let mut transforms: Vec<Transform> = Vec::new();
    if settings & 32 != 0 {
        transforms.push(Crop::new(Placement::Random, Extent::Pixels { width: 2, height: 2 }).into());
    }
    transforms.push(Scale::new(2, 1).into());
    if !mean.is_empty() {
        transforms.push(Mean::open(file("mean.xml", mean))?.into());
    }
    let open = if settings & 64 == 0 { ImageDeserializer::open } else { ImageDeserializer::open_base64 };
    Ok(MinibatchSource::builder(open(file("map.txt", map))?.images("x", transforms)?.labels("y", 3)?))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&settings, files)) = data.split_first() else { return };
    reader::exercise(settings, open(settings, parts(files)));
});
