use cinetik_io::{HtkDeserializer, MlfDeserializer};

use crate::*;

const LABELS: &str = "#!MLF!#\n\"*/two.rec\"\n0 2 c\n.\n\"d/one.lab\"\n0 200000 a -1.5\n200000 300000 b\n.\n";

/// Frames of one value, which is the frame's number.
fn archive(folder: &Folder) {
    let header = [5u32.to_be_bytes(), 100_000u32.to_be_bytes(), [0, 4, 0, 9]];
    folder.write(
        "all.mfc",
        header.into_iter().chain((0..5u8).map(|i| f32::from(i).to_be_bytes())).flatten().collect::<Vec<_>>(),
    );
}

fn features(folder: &Folder, name: &str, script: &str) -> cinetik_core::Result<HtkDeserializer> {
    archive(folder);
    HtkDeserializer::open(folder.write("list.scp", script), StreamInformation::dense(name, 1))
}

fn both(folder: &Folder) -> HtkDeserializer {
    features(folder, "x", "d\\one.mfc=...\\all.mfc[0,2]\r\n\r\ntwo.mfc=.../all.mfc[3,4]").unwrap()
}

fn labels(folder: &Folder, text: &str) -> cinetik_core::Result<MlfDeserializer> {
    let states = folder.write("states", "\u{feff}a\r\nb\r\n\r\nc");
    MlfDeserializer::open(&[folder.write("labels.mlf", text)], Some(&states), StreamInformation::sparse("y", 3))
}

#[test]
fn features_get_their_context_labels_and_broadcast_vector() {
    let folder = Folder::new();
    let speakers =
        features(&folder, "who", "two=.../all.mfc[1,1]\nd/one=.../all.mfc[4,4]").unwrap().broadcast().unwrap();
    let source =
        in_order(both(&folder).context(1, 0).unwrap()).join(labels(&folder, LABELS).unwrap().phone_boundaries());
    let minibatch = source.join(speakers).build().unwrap().next_minibatch(5).unwrap().unwrap();
    assert_eq!(sequences(&minibatch, "x"), [vec![0.0, 0.0, 0.0, 1.0, 1.0, 2.0], vec![3.0, 3.0, 3.0, 4.0]]);
    assert_eq!(sequences(&minibatch, "y")[0], [2.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 2.0, 0.0]);
    assert_eq!(sequences(&minibatch, "who"), [vec![4.0; 3], vec![1.0; 2]]);
}

#[test]
fn shuffled_frames_keep_their_labels() {
    let folder = Folder::new();
    let builder = MinibatchSource::builder(both(&folder)).join(labels(&folder, LABELS).unwrap());
    let minibatch = builder.frame_mode().build().unwrap().next_minibatch(20).unwrap().unwrap();
    assert_eq!(minibatch["x"].sequences, 20);
    for (frame, label) in sequences(&minibatch, "x").iter().zip(sequences(&minibatch, "y")) {
        assert_eq!(label[[0, 0, 1, 2, 2][frame[0] as usize]], 1.0);
    }
}

#[test]
fn compressed_and_little_endian_features_are_read() {
    let folder = Folder::new();
    let header = [6u32.to_le_bytes(), 100_000u32.to_le_bytes(), [2, 0, 9, 4], 2f32.to_le_bytes(), 10f32.to_le_bytes()];
    folder.write("small.mfc", [header.concat(), [(-4i16).to_le_bytes(), 6i16.to_le_bytes()].concat()].concat());
    assert_eq!(sequences(&read_all(features(&folder, "x", ".../small.mfc").unwrap()).unwrap(), "x"), [[3.0, 8.0]]);
}

#[test]
fn binary_labels_are_runs() {
    let folder = Folder::new();
    let words = [2u16, 2, u16::from_le_bytes(*b"ab"), 3, 0, 2, 1, 1, 0, 2];
    let path = folder.write(
        "labels.bin",
        b"MLF".iter().copied().chain(words.into_iter().flat_map(u16::to_le_bytes)).collect::<Vec<_>>(),
    );
    let minibatch =
        read_all(MlfDeserializer::open_binary(&[path], StreamInformation::sparse("y", 2)).unwrap()).unwrap();
    assert_eq!(sequences(&minibatch, "y"), [[0.0, 1.0, 1.0, 0.0, 1.0, 0.0]]);
}

#[test]
fn faults_name_their_line() {
    let folder = Folder::new();
    for (right, wrong, parts) in [
        ("300000 b", "300000 z", ["labels.mlf, line 7", "state 'z' is not in the list"]),
        ("0 200000", "0 100000", ["labels.mlf, line 7", "the next is frame 1"]),
        ("0 2 c", "0 c", ["labels.mlf, line 3", "expected a start, an end and a state"]),
        ("c\n.\n", "c\n", ["labels.mlf, line 4", "utterance two has no line '.'"]),
        ("b\n.\n", "b\n", ["labels.mlf, line 5", "utterance d/one has no line '.'"]),
    ] {
        let read = labels(&folder, &LABELS.replace(right, wrong)).map_err(|error| error.to_string()).and_then(read_all);
        assert_mentions(read.unwrap_err(), &parts);
    }
    let past_the_end = features(&folder, "x", "a=.../all.mfc[0,1]\nb=.../all.mfc[2,5]").unwrap();
    assert_mentions(read_all(past_the_end).unwrap_err(), &["list.scp, line 2", "all.mfc", "has 5 frames"]);
}
