use std::fs;
use std::process::Command;

use cinetik_graph::ops::sequence::past_value;
use cinetik_graph::ops::{plus, times};
use cinetik_graph::{Parameter, Type, Variable};
use tempfile::TempDir;

/// A folder with `sums.model`, which gives the running sum of twice each step's total.
fn folder() -> TempDir {
    let (x, sum) = (Variable::input("x", Type::sequence(2)).unwrap(), Variable::placeholder(""));
    let doubled = times::with().name("doubled").of(x, Parameter::new("W", [2, 1], 2.0));
    let model = plus::with().name("sum").of(doubled, past_value(&sum)).unwrap();
    let folder = tempfile::tempdir().unwrap();
    cinetik_formats::save(&model.replace_placeholder(&model).unwrap(), folder.path().join("sums.model")).unwrap();
    fs::write(folder.path().join("x.csv"), "1,2\n3,4\n\n5,6\n0,0\n").unwrap();
    folder
}

fn cinetik(folder: &TempDir, line: &str) -> Result<String, String> {
    let done = Command::new(env!("CARGO_BIN_EXE_cinetik")).args(line.split(' ')).current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if done.status.success() { Ok(text(done.stdout)) } else { Err(text(done.stderr)) }
}

#[test]
fn eval_reads_each_kind_of_data() {
    let (folder, sums) = (folder(), Ok("6\n20\n\n22\n22\n\n".to_string()));
    fs::write(folder.path().join("x.ctf"), "0 |f 1 2\n0 |f 3 4\n1 |f 5 6\n1 |f 0 0\n").unwrap();
    assert_eq!(cinetik(&folder, "eval sums.model x.csv --batch 1"), sums);
    assert_eq!(cinetik(&folder, "eval sums.model x.ctf --field x=f"), sums);
    assert_eq!(cinetik(&folder, "eval sums.model x=x.csv --output doubled").unwrap(), "6\n14\n\n22\n0\n\n");
}

#[test]
fn csv_as_spreadsheets_save_it_reads_alike() {
    let folder = folder();
    let eval = |text: &str| {
        fs::write(folder.path().join("y.csv"), text).unwrap();
        cinetik(&folder, "eval sums.model y.csv")
    };
    for text in ["1;2\r3;4\r\r5;6", "1\t2\r\n3\t4\r\n\t\r\n5\t6\r\n", "\"1\",\"2\",\n3,4,\n,,\n5,6,\n"] {
        assert_eq!(eval(text).unwrap(), "6\n20\n\n22\n\n", "{text:?}");
    }
    assert!(eval("1;2\n0,5;4").unwrap_err().contains("line 2: '0,5' is no number: write decimals with a point"));
    assert!(eval("1,\n").unwrap_err().contains("line 1: '' is no number"));
}

#[test]
fn an_array_of_countless_empty_sequences_is_refused() {
    let (folder, header) = (folder(), "{'descr': '<f4', 'fortran_order': False, 'shape': (9999999999999, 0, 2)}");
    let file = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    fs::write(folder.path().join("x.npy"), file).unwrap();
    assert_eq!(cinetik(&folder, "eval sums.model x.npy").unwrap_err(), "cinetik: x.npy: it has no samples\n");
}

#[test]
fn an_array_that_eval_wrote_feeds_another_model() {
    let folder = folder();
    let negated = -Variable::input("y", Type::sequence(1)).unwrap();
    cinetik_formats::save(&negated.unwrap(), folder.path().join("minus.model")).unwrap();
    cinetik(&folder, "eval sums.model x.csv --batch 1 --to y.npy").unwrap();
    assert_eq!(cinetik(&folder, "eval minus.model y.npy").unwrap(), "-6\n-20\n\n-22\n-22\n\n");
}

#[test]
fn errors_name_the_file_and_the_line() {
    let folder = folder();
    fs::write(folder.path().join("bad.csv"), "1,2\n3,four\n").unwrap();
    assert_eq!(
        cinetik(&folder, "eval sums.model bad.csv").unwrap_err(),
        "cinetik: bad.csv: line 2: 'four' is no number\n"
    );
    assert!(cinetik(&folder, "inspect x.csv").unwrap_err().contains("x.csv: this is not"));
}

#[test]
fn a_converted_model_is_inspected_drawn_and_timed() {
    let folder = folder();
    cinetik(&folder, "convert sums.model sums.onnx").unwrap();
    cinetik(&folder, "convert sums.model w.safetensors").unwrap();
    let report = cinetik(&folder, "inspect sums.onnx --dimension Batch=3 --weights w.safetensors").unwrap();
    assert!(report.contains("(*, 3, 2)") && report.ends_with("2 parameters in 1 tensors\n"), "{report}");
    cinetik(&folder, "plot sums.model sums.svg").unwrap();
    assert!(fs::read_to_string(folder.path().join("sums.svg")).unwrap().contains(">doubled</text>"));
    let report = cinetik(&folder, "bench sums.model --runs 2").unwrap();
    assert!(report.contains("median") && report.contains("(loop)") && !report.contains(" -\n"), "{report}");
}

#[test]
fn text_data_converts_to_binary() {
    use cinetik_io::{CbfDeserializer, MinibatchSource, Shuffle, Source};
    let folder = folder();
    fs::write(folder.path().join("a.ctf"), "0 |w 2:1 |y 0.1\n0 |w 0:1\n1 |w 1:1 |y 7\n").unwrap();
    let said = cinetik(&folder, "convert a.ctf a.cbf --stream words=w:3:sparse --stream y:1 --double");
    assert_eq!(said.unwrap(), "2 sequences written\n");
    let binary = CbfDeserializer::open(folder.path().join("a.cbf")).unwrap();
    let minibatch =
        MinibatchSource::builder(binary).shuffle(Shuffle::Off).build().unwrap().next_minibatch(3).unwrap().unwrap();
    assert_eq!((minibatch["words"].samples, minibatch["y"].value.to_vec::<f64>().unwrap()), (3, vec![0.1, 7.0]));
}
