use std::panic::{AssertUnwindSafe, catch_unwind};

use cinetik_compile::compile;
use cinetik_conformance::{Case, Data, difference};
use cinetik_core::{Array, DataType, Device};
use cinetik_cpu::Cpu;
use cinetik_cuda::Cuda;
use cinetik_ir::{Backend, Executable, Role};

/// Checks the cases on several threads, which share the GPU, and names all that fail.
fn check_all(cases: &[Case], check: impl Fn(&Case) + Sync) {
    let fails = |case: &&Case| catch_unwind(AssertUnwindSafe(|| check(case))).is_err();
    let failed: Vec<&str> = std::thread::scope(|scope| {
        let part = |first| {
            scope.spawn(move || {
                cases.iter().skip(first).step_by(8).filter(fails).map(|it| &*it.name).collect::<Vec<_>>()
            })
        };
        (0..8).map(part).collect::<Vec<_>>().into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "{failed:?}");
}

fn conforms(data_type: DataType) {
    let gpu = Cuda::new(0).unwrap();
    check_all(&cinetik_conformance::cases(data_type, 40), |case| case.check(&[&gpu]));
}

#[test]
#[ignore = "needs a GPU"]
fn single_precision_matches_the_naive_interpreter() {
    conforms(DataType::Float32);
}

#[test]
#[ignore = "needs a GPU"]
fn double_precision_matches_the_naive_interpreter() {
    conforms(DataType::Float64);
}

/// Runs each minibatch twice: launch by launch or as a graph, the bits must be the same.
fn matches_the_cpu(case: &Case, gpu: Cuda, tolerance: f64) {
    let plan = compile(&case.program).unwrap();
    let [on_cpu, on_gpu] = [&Cpu::new() as &dyn Backend, &gpu].map(|backend| backend.load(plan.clone()).unwrap());
    for (seed, count) in [(0, 64), (1, 61), (2, 150)] {
        let lengths: Vec<usize> = (0..count).map(|i| (i * 7 + seed) % 6 + usize::from(i == 9) * 9).collect();
        let data = case.data(&lengths, seed as u64);
        // The outputs, and then the inputs as the call leaves them.
        let results = |executable: &dyn Executable, mut data: Data| {
            [data.run(|call| executable.run(call)).unwrap(), data.inputs].concat()
        };
        let (expected, found) = (results(&*on_cpu, data.clone()), results(&*on_gpu, data.clone()));
        for (i, (found, expected)) in
            found.iter().zip(&expected).enumerate().filter(|it| it.1.0.version() != it.1.1.version())
        {
            let difference = difference(found, expected);
            assert!(
                difference < tolerance,
                "{}, {count} sequences: array {i} is off by {difference}\n{plan}",
                case.name
            );
        }
        let inputs = data.inputs.iter().map(|input| gpu.adopt(input).unwrap()).collect();
        assert!(results(&*on_gpu, Data { inputs, ..data }) == found, "{}: a second run differs", case.name);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn large_single_precision_cases_match_the_cpu() {
    check_all(&crate::large::cases(DataType::Float32), |case| matches_the_cpu(case, Cuda::new(0).unwrap(), 1e-4));
}

#[test]
#[ignore = "needs a GPU"]
fn large_double_precision_cases_match_the_cpu() {
    check_all(&crate::large::cases(DataType::Float64), |case| matches_the_cpu(case, Cuda::new(0).unwrap(), 1e-11));
}

#[test]
#[ignore = "needs a GPU"]
fn tf32_is_used_only_by_choice() {
    let case =
        crate::large::cases(DataType::Float32).into_iter().find(|it| it.name == "product 20 x 256 x 2048").unwrap();
    let (gpu, mut data) = (Cuda::new(0).unwrap(), case.data(&[1; 64], 0));
    let mut value =
        |backend: &dyn Backend| data.run(|call| backend.load(compile(&case.program)?)?.run(call)).unwrap().remove(0);
    let expected = value(&Cpu::new());
    assert!(difference(&value(&gpu), &expected) < 1e-5);
    gpu.allow_tf32(true);
    assert!((1e-5..1e-2).contains(&difference(&value(&gpu), &expected)));
}

#[test]
#[ignore = "needs a GPU"]
fn assigned_weights_stay_on_the_device_and_leave_their_clones_alone() {
    let case = cinetik_conformance::cases(DataType::Float32, 0).into_iter().find(|it| it.name == "momentum").unwrap();
    let (gpu, mut data) = (Cuda::new(0).unwrap(), case.data(&[1; 9], 0));
    let step = gpu.load(compile(&case.program).unwrap()).unwrap();
    data.run(|call| step.run(call)).unwrap();
    let weight = case.program.signature.inputs.iter().position(|input| input.role == Role::Weight).unwrap();
    let (clone, numbers): (Array, _) = (data.inputs[weight].clone(), data.inputs[weight].to_dense().unwrap());
    data.run(|call| step.run(call)).unwrap();
    assert_eq!(data.inputs[weight].device(), Device::Gpu(0));
    assert!(clone == numbers && data.inputs[weight] != numbers && data.inputs[weight].version() != clone.version());
}
