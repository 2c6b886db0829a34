use cinetik_core::DataType;

use crate::*;

fn open(text: &str) -> Result<CtfDeserializer, String> {
    let streams = [StreamInformation::dense("x", 2), StreamInformation::sparse("labels", 3).field("y")];
    CtfDeserializer::open(Folder::new().write("data.ctf", text), streams).map_err(|error| error.to_string())
}

fn read(text: &str) -> Result<Minibatch, String> {
    read_all(open(text)?)
}

#[test]
fn ids_make_sequences_and_streams_differ_in_length() {
    let minibatch = read("7 |x 1 2 |y 2:1\n7 |x 3\n|x 300 .5 |other 9\nlast |y 0:2 1:3 |x 5 6").unwrap();
    assert_eq!(sequences(&minibatch, "x"), [vec![1.0, 2.0, 3.0, 0.0, 300.0, 0.5], vec![5.0, 6.0]]);
    assert_eq!(sequences(&minibatch, "labels"), [[0.0, 0.0, 1.0], [2.0, 3.0, 0.0]]);
    assert!(minibatch["labels"].value.data().is_sparse());
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let clean = read("|x 100 0.5 |y 1:1\n|x 1 1000000 |y\n").unwrap();
    for text in [
        "\u{feff}|x 100 0.5 |y 1:1\r\n|x 1 1000000 |y\r\n",
        "|x 100 0.5 |y 1:1\r|x 1 1000000 |y",
        "\n \t\n|# title\n\t|x\t100\t0.5\t|y\t1:1 \n\n# note\n|x  1  1000000|y|# a |# b\n\n",
        "|x 1.e2 .5 |y 1:+1\n|x +1 1e+006 |y\n",
    ] {
        assert_eq!(read(text).unwrap(), clean, "{text:?}");
    }
}

#[test]
fn a_fault_names_file_line_stream_and_cause() {
    for (row, parts) in [
        ("|x 1,5 2 |y 0:1", ["stream 'x'", "'1,5' is not a number"]),
        ("|x one |y 0:1", ["stream 'x'", "'one' is not a number"]),
        ("|x nan |y 0:1", ["stream 'x'", "not a finite number"]),
        ("|x 1e60 |y 0:1", ["stream 'x'", "not a finite number"]),
        ("|x 1 2 3 |y 0:1", ["stream 'x'", "has 3 values"]),
        ("|x 0:1 |y 0:1", ["stream 'x'", "declared sparse"]),
        ("|x 1 |x 2 |y 0:1", ["stream 'x'", "twice"]),
        ("|x 1 2 |y 3:1", ["stream 'labels' (|y)", "index 3 is out of range for size 3"]),
        ("|x 1 2 |y 1", ["stream 'labels'", "expected index:value"]),
        ("|x 1 2", ["stream 'labels'", "no sample"]),
        ("x 1 2 |y 0:1", ["expected", "'x 1 2'"]),
    ] {
        let message = read(&format!("|x 1 2 |y 0:1\r\n\r\n{row}\r\n|x 1 2 |y 0:1")).unwrap_err();
        assert_mentions(message, &[&["data.ctf, line 3"], &parts[..]].concat());
    }
    assert_mentions(read("\n|# nothing\n").unwrap_err(), &["data.ctf", "no rows"]);
}

#[test]
fn malformed_sequences_are_skipped_up_to_a_limit() {
    let text = "0 |x 1 2 |y\n1 |x 3 4 |y 0:1\n1 |x 0.5 z\n2 |x 5 6\n3 |x 7 8 |y 2:1\n";
    let next = |limit| in_order(open(text).unwrap()).max_errors(limit).build().unwrap().next_minibatch(3);
    assert_eq!(sequences(&next(2).unwrap().unwrap(), "x"), [[1.0, 2.0], [7.0, 8.0], [1.0, 2.0]]);
    assert_mentions(next(1).unwrap_err(), &["line 4", "sequence 2"]);
}

#[test]
fn chunks_never_cut_a_sequence() {
    let (folder, lengths) = (Folder::new(), [1, 9, 2, 2, 7, 1, 1, 5]);
    let whole = read_all(folder.counting(&lengths)).unwrap();
    for bytes in 1..60 {
        let deserializer = folder.counting(&lengths).chunk_bytes(bytes).unwrap();
        assert!(deserializer.chunk_count() > 1);
        assert_eq!(read_all(deserializer).unwrap(), whole);
    }
}

#[test]
fn a_fault_beyond_the_first_block_has_its_line() {
    assert_mentions(read(&("|x 1 2 |y 0:1\n".repeat(50_000) + "|x ? |y")).unwrap_err(), &["line 50001"]);
}

#[test]
fn doubles_keep_their_digits() {
    let (folder, stream) = (Folder::new(), StreamInformation::dense("x", 1).data_type(DataType::Float64));
    let minibatch = read_all(CtfDeserializer::open(folder.write("a", "|x 1\n|x 0.1"), [stream]).unwrap()).unwrap();
    assert_eq!(minibatch["x"].value.to_vec::<f64>().unwrap(), [1.0, 0.1]);
}

#[test]
fn a_line_has_a_limit() {
    let folder = Folder::new();
    let path = folder.write("endless.ctf", "|a 1\n|a 1");
    // The hole reads as zeros, and takes no room on the disk.
    std::fs::File::options().write(true).open(&path).unwrap().set_len(1 << 30).unwrap();
    let opened = CtfDeserializer::open(path, [StreamInformation::dense("a", 1)]);
    assert_mentions(opened.err().unwrap(), &["endless.ctf", "over the limit of 256 MiB"]);
}
