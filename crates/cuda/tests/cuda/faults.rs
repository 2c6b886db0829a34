use cinetik_compile::compile;
use cinetik_conformance::{BATCH, Sketch};
use cinetik_core::{Array, DataType, Error};
use cinetik_cuda::{Cuda, devices};
use cinetik_ir::{Backend, Type};

#[test]
fn a_gpu_that_is_not_there_is_an_error() {
    let index = devices().map_or(0, <[_]>::len);
    let error = Cuda::new(index).err().unwrap().to_string();
    assert!(error.starts_with(&format!("there is no GPU {index}: ")), "{error}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_call_that_is_too_large_fails_and_the_next_one_works() {
    let b = Sketch::new(DataType::Float32);
    let noise = b.random(0, Type::new(BATCH, [1 << 14, 1 << 12]));
    let total = b.sum_all(b.matmul(noise, b.weight([1 << 12, 1])));
    let case = b.case("noise", &[total]);
    let executable = Cuda::new(0).unwrap().load(compile(&case.program).unwrap()).unwrap();
    let error = case.data(&[1; 4096], 0).run(|call| executable.run(call)).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
    assert!(case.data(&[1], 0).run(|call| executable.run(call)).unwrap()[0].item().unwrap().is_finite());
}

#[test]
#[ignore = "needs a GPU"]
fn an_index_out_of_range_is_named_and_nothing_is_assigned() {
    let b = Sketch::new(DataType::Float32);
    let (indices, table) = (b.dense(BATCH, [1, 1]), b.weight([1, 3, 1]));
    let found = b.gather(table, indices);
    b.assign(table, b.add(table, 1.0));
    let case = b.case("lookup", &[found]);
    let executable = Cuda::new(0).unwrap().load(compile(&case.program).unwrap()).unwrap();
    let mut data = case.data(&[1, 1], 0);
    data.inputs = vec![vec![0.0f32, 7.0].into(), vec![4.0f32, 5.0, 6.0].into()];
    for _ in 0..3 {
        assert_eq!(
            data.run(|call| executable.run(call)).unwrap_err().to_string(),
            "index 7 is out of range for size 3"
        );
    }
    data.inputs[0] = Array::from(vec![2.0f32, 0.0]);
    assert_eq!(data.run(|call| executable.run(call)).unwrap()[0].to_vec::<f32>().unwrap(), [6.0, 4.0]);
    assert_eq!(data.inputs[1].to_vec::<f32>().unwrap(), [5.0, 6.0, 7.0]);
}
