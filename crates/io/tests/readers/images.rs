use std::io::Write;

use cinetik_io::ImageDeserializer;
use cinetik_io::image::{Color, Crop, Extent, Fit, Interpolation, Mean, Placement, Scale, Transform};

use crate::*;

/// 4 x 3 pixels. Blue is ten times the column, green ten times the row, and red 200.
fn picture() -> Vec<u8> {
    b"P6 4 3 255\n".iter().copied().chain((0..12).flat_map(|i| [200, i / 4 * 10, i % 4 * 10])).collect()
}

fn open(folder: &Folder, map: &str, transforms: &[Transform]) -> cinetik_core::Result<ImageDeserializer> {
    folder.write("my é.ppm", picture());
    ImageDeserializer::open(folder.write("map.txt", map))?.images("x", transforms.to_vec())?.labels("y", 2)
}

fn transformed(transforms: &[Transform]) -> Vec<Vec<f32>> {
    let folder = Folder::new();
    sequences(&read_all(open(&folder, ".../my é.ppm\t1", transforms).unwrap()).unwrap(), "x")
}

fn pixels(placement: Placement, width: usize, height: usize) -> Transform {
    Crop::new(placement, Extent::Pixels { width, height }).into()
}

#[test]
fn samples_are_planes_of_blue_green_and_red() {
    assert_eq!(transformed(&[pixels(Placement::Center, 2, 1)]), [[10.0, 20.0, 10.0, 10.0, 200.0, 200.0]]);
}

#[test]
fn ten_views_are_corners_and_centre_then_mirrored() {
    let firsts: Vec<_> = transformed(&[pixels(Placement::TenViews, 2, 1)]).iter().map(|x| [x[0], x[2]]).collect();
    assert_eq!(firsts[..5], [[0.0, 0.0], [20.0, 0.0], [0.0, 20.0], [20.0, 20.0], [10.0, 10.0]]);
    assert_eq!(firsts[5..], [[10.0, 0.0], [30.0, 0.0], [10.0, 20.0], [30.0, 20.0], [20.0, 10.0]]);
}

#[test]
fn scaling_interpolates_crops_and_pads() {
    let blue = |scale: Scale| transformed(&[scale.into()])[0][..scale.width * scale.height].to_vec();
    assert_eq!(blue(Scale::new(2, 1)), [5.0, 25.0]);
    assert_eq!(blue(Scale { interpolation: Interpolation::Nearest, ..Scale::new(2, 1) }), [0.0, 20.0]);
    assert_eq!(blue(Scale { fit: Fit::Crop, ..Scale::new(2, 3) }), [10.0, 20.0].repeat(3));
    assert_eq!(
        blue(Scale { fit: Fit::Pad(Some(7.0)), ..Scale::new(6, 3) }),
        [7.0, 0.0, 10.0, 20.0, 30.0, 7.0].repeat(3)
    );
    assert_eq!(blue(Scale { fit: Fit::Pad(None), ..Scale::new(6, 3) }), [0.0, 0.0, 10.0, 20.0, 30.0, 30.0].repeat(3));
    assert_eq!(transformed(&[Scale { channels: 1, ..Scale::new(4, 3) }.into()])[0][..2], [60.0, 61.0]);
    let mirrored = transformed(&[pixels(Placement::TenViews, 4, 3), Scale::new(2, 1).into()]);
    assert_eq!(mirrored[5][..2], [25.0, 5.0]);
}

#[test]
fn a_mean_is_subtracted_in_the_order_of_opencv() {
    let xml = "<Channel>3</Channel><Row>1</Row><Col>2</Col><MeanImg><data>1 2 3\n4. 5e0 6</data></MeanImg>";
    let mean = Mean::open(Folder::new().write("mean.xml", xml)).unwrap();
    assert_eq!(transformed(&[pixels(Placement::Center, 2, 1), mean.into()]), [[9.0, 16.0, 8.0, 5.0, 197.0, 194.0]]);
}

#[test]
fn saturation_keeps_the_brightest_channel() {
    let changed = transformed(&[pixels(Placement::Center, 1, 1), Color { saturation: 0.5, ..Color::default() }.into()]);
    assert!(changed[0][0] == changed[0][1] && changed[0][0] != 10.0 && changed[0][2] == 200.0, "{changed:?}");
}

#[test]
fn random_transforms_resume_exactly_whatever_was_decoded_ahead() {
    let folder = Folder::new();
    let transforms = [pixels(Placement::Random, 2, 2), Color { contrast: 0.2, ..Color::default() }.into()];
    let source = || {
        MinibatchSource::builder(open(&folder, &".../my é.ppm\t1\n".repeat(5), &transforms).unwrap()).build().unwrap()
    };
    let all = sequences(&source().next_minibatch(12).unwrap().unwrap(), "x");
    assert_ne!(all[0], all[5]);
    let (mut first, mut second) = (source(), source());
    assert_eq!(sequences(&first.next_minibatch(3).unwrap().unwrap(), "x"), all[..3]);
    assert_eq!(sequences(&first.next_minibatch(4).unwrap().unwrap(), "x"), all[3..7]);
    second.restore(&first.checkpoint().unwrap()).unwrap();
    assert_eq!(sequences(&second.next_minibatch(5).unwrap().unwrap(), "x"), all[7..]);
}

#[test]
fn maps_as_people_save_them_and_archives_read_alike() {
    let folder = Folder::new();
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("in/a.ppm", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&picture()).unwrap();
    folder.write("all.zip", archive.finish().unwrap().into_inner());
    let read = |map| read_all(open(&folder, map, &[]).unwrap()).unwrap();
    for map in [
        "\u{feff}...\\my é.ppm\t1\r\n\r\n",
        ".../my é.ppm 1",
        "k\t\".../my é.ppm\"\t1.0\t",
        "...\\all.zip@\\in\\a.ppm\t1",
    ] {
        assert_eq!(read(map), read(".../my é.ppm\t1"), "{map:?}");
    }
}

#[test]
fn a_bad_image_or_label_is_named() {
    let folder = Folder::new();
    folder.write("cut.ppm", &picture()[..20]);
    for (row, part) in [
        (".../gone.png\t0", "gone.png"),
        (".../cut.ppm\t0", "cut.ppm"),
        (".../my é.ppm\t2", "label 2 is out of range"),
        (".../my é.ppm\tcat", "'cat'"),
        (".../my é.ppm", "no label"),
    ] {
        let opened = open(&folder, &format!(".../my é.ppm\t1\n{row}"), &[]).map_err(|error| error.to_string());
        assert_mentions(opened.and_then(read_all).unwrap_err(), &["map.txt, line 2", part]);
    }
    let images = open(&folder, ".../gone.png\t0\n.../my é.ppm\t1", &[]).unwrap();
    let minibatch = in_order(images).max_errors(1).build().unwrap().next_minibatch(1).unwrap().unwrap();
    assert_eq!(sequences(&minibatch, "y"), [[0.0, 1.0]]);
}
