//! Files from the fuzz targets, which once crashed or exhausted memory.

const FINDINGS: &[(&str, &str)] = &[
    ("endless-repeat.dnn", "node 'y': it repeats its input 1543569410 times"),
    ("image-as-index.dnn", "an index is one number for each step, not shape (2, 3, 3)"),
];

#[test]
fn each_is_refused_with_its_cause() {
    for (file, cause) in FINDINGS {
        let error = cinetik_formats::load(format!("tests/findings/{file}")).unwrap_err().to_string();
        assert!(error.contains(file) && error.contains(cause), "{error}");
    }
}
