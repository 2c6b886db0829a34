use std::path::Path;

use cinetik_core::DataType;
use cinetik_io::{CbfDeserializer, CbfWriter};

use crate::*;

fn text(folder: &Folder) -> CtfDeserializer {
    let streams = [StreamInformation::dense("x", 2).data_type(DataType::Float64), StreamInformation::sparse("y", 3)];
    let path = folder.write("a.ctf", "0 |x 0.1 2 |y 2:1\n0 |x 3 4\n1 |x 5 6 |y\n1 |y 0:2 1:3\n2 |x 7 8 |y 1:1");
    CtfDeserializer::open(path, streams).unwrap()
}

fn convert(folder: &Folder) -> PathBuf {
    let (path, mut source) = (folder.write("a.cbf", "old"), in_order(text(folder)).max_sweeps(1).build().unwrap());
    let mut writer = CbfWriter::create(&path, source.streams().to_vec()).unwrap().chunk_bytes(60);
    assert_eq!(writer.write_all(&mut source).unwrap(), 3);
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    writer.finish().unwrap();
    path
}

fn read(path: &Path) -> Result<Minibatch, String> {
    read_all(CbfDeserializer::open(path).map_err(|error| error.to_string())?)
}

#[test]
fn converted_text_reads_the_same() {
    let folder = Folder::new();
    let binary = CbfDeserializer::open(convert(&folder)).unwrap();
    assert_eq!(binary.chunk_count(), 2);
    assert_eq!(read_all(binary).unwrap(), read_all(text(&folder)).unwrap());
}

#[test]
fn doubles_can_be_delivered_as_floats() {
    let binary = CbfDeserializer::open(convert(&Folder::new())).unwrap().data_type(DataType::Float32);
    assert_eq!(read_all(binary).unwrap()["x"].value.to_vec::<f64>().unwrap()[0], f64::from(0.1f32));
}

#[test]
fn streams_can_be_renamed() {
    let open = || CbfDeserializer::open(convert(&Folder::new())).unwrap();
    assert_eq!(read_all(open().rename("y", "labels").unwrap()).unwrap()["labels"].samples, 4);
    assert_mentions(open().rename("z", "labels").err().unwrap(), &["no stream 'z'", "\"x\", \"y\""]);
}

#[test]
fn damage_is_an_error_or_keeps_the_sequences() {
    let folder = Folder::new();
    let whole = std::fs::read(convert(&folder)).unwrap();
    for at in 0..whole.len() {
        assert_mentions(read(&folder.write("cut.cbf", &whole[..at])).unwrap_err(), &["cut.cbf"]);
        for flip in [1, 0x80] {
            let mut bytes = whole.clone();
            bytes[at] ^= flip;
            if let Ok(minibatch) = read(&folder.write("flipped.cbf", bytes)) {
                assert!(minibatch.iter().all(|(_, data)| data.sequences == 3), "byte {at}");
            }
        }
    }
}
