//! `UPDATE_HEADER=1 cargo test -p cinetik-c --test header` rewrites the header.

use std::path::Path;

#[test]
fn the_header_is_what_the_source_gives() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs")).generate().unwrap();
    let (path, mut generated) = (root.join("include/cinetik.h"), Vec::new());
    bindings.write(&mut generated);
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(std::fs::read(&path).unwrap() == generated, "cinetik.h is out of date: run this test with UPDATE_HEADER=1");
}
