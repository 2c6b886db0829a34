//! Needs no GPU, only NVRTC: set CUDA_HOME to a toolkit, or to `nvidia/cu13` of the `nvidia-cuda-nvrtc` package.

use std::collections::BTreeSet;

use cinetik_compile::compile;
use cinetik_conformance::Case;
use cinetik_core::{Array, DataType};
use cinetik_cuda::{Properties, compile_for, has_compiler};

/// The kinds of kernel that the cases need on a GPU of this compute capability.
fn kinds(version: (usize, usize), shared_memory: usize, cases: Vec<Case>) -> BTreeSet<String> {
    let gpu =
        Properties { index: 0, name: String::new(), version, multiprocessors: 132, memory: 1 << 34, shared_memory };
    let mut kinds = BTreeSet::new();
    for case in cases {
        let plan = compile(&case.program).unwrap();
        let outcome = case.data(&[3, 1, 5, 0, 3], 0).run(|call| {
            let names = compile_for(&gpu, &plan, call)?;
            kinds.extend(
                names.iter().map(|name| name.trim_end_matches(|c: char| c.is_ascii_digit() || "_x".contains(c)).into()),
            );
            Ok(Vec::<Array>::new())
        });
        outcome.unwrap_or_else(|error| panic!("{}: {error}\n{plan}", case.name));
    }
    kinds
}

fn named(data_type: DataType, names: &[&str]) -> Vec<Case> {
    let all = cinetik_conformance::cases(data_type, 0).into_iter().chain(crate::large::cases(data_type));
    let cases: Vec<Case> = all.filter(|case| names.contains(&case.name.as_str())).collect();
    assert_eq!(cases.len(), names.len());
    cases
}

#[test]
fn every_kind_of_kernel_compiles() {
    if !has_compiler() {
        return eprintln!("skipped: NVRTC is not installed");
    }
    let names = [
        "softmax of 67",
        "long lines",
        "convolution 3",
        "pooling 0: Sum",
        "pooling 0: Pick",
        "sparse labels",
        "scatter",
        "top k",
        "table of 70",
        "attention in a loop",
        "GRU of 250",
    ];
    let all = [
        "assign_rows",
        "convolution",
        "largest",
        "lines",
        "loop_backward",
        "loop_forward",
        "map",
        "packet",
        "product",
        "reduce",
        "report",
        "scatter_add",
        "touched",
    ];
    assert_eq!(Vec::from_iter(kinds((9, 0), 227 << 10, named(DataType::Float32, &names))), all);
    assert!(kinds((9, 0), 227 << 10, named(DataType::Float64, &["LSTM of 100"])).contains("loop_forward"));
    assert!(kinds((7, 5), 64 << 10, named(DataType::Float32, &["normalised cell"])).contains("loop_forward"));
}

#[test]
#[ignore = "takes minutes"]
fn every_case_compiles() {
    for data_type in [DataType::Float32, DataType::Float64] {
        let cases = cinetik_conformance::cases(data_type, 10).into_iter().chain(crate::large::cases(data_type));
        assert_eq!(kinds((9, 0), 227 << 10, cases.collect()).len(), 13);
    }
}
