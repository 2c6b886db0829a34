use cinetik_core::Value;
use cinetik_io::{Dealing, MemorySource, Worker, means_and_inverse_deviations};

use crate::*;

fn source() -> MemorySource {
    let words = Value::sequences(1, &[vec![1f32, 2.0], vec![3.0], vec![4.0, 5.0, 6.0]]).unwrap();
    MemorySource::new([("words", words), ("label", Value::one_hot(3, &[2, 0, 1]).unwrap())]).unwrap()
}

#[test]
fn minibatches_stop_at_the_end_of_a_sweep() {
    let mut source = source().max_sweeps(2);
    let all = std::iter::from_fn(|| source.next_minibatch(4).unwrap());
    let seen: Vec<_> = all.map(|m| (m["words"].samples, m["label"].value.shape().to_vec(), m.ends_sweep())).collect();
    assert_eq!(seen[..2], [(3, vec![2, 3], false), (3, vec![1, 3], true)]);
    assert_eq!(seen[..2], seen[2..]);
}

#[test]
fn workers_take_turns_and_a_checkpoint_goes_back() {
    let mut source = source();
    let start = source.checkpoint().unwrap();
    let mut share = |rank| {
        source.restore(&start).unwrap();
        sequences(&source.next_share(9, Worker::new(rank, 2).unwrap().dealt(Dealing::Turns)).unwrap().unwrap(), "words")
    };
    assert_eq!([share(0), share(1)], [vec![vec![1.0, 2.0], vec![4.0, 5.0, 6.0]], vec![vec![3.0]]]);
}

#[test]
fn moments_cover_exactly_one_sweep() {
    let mut source = MinibatchSource::builder(Folder::new().counting(&[1; 300])).build().unwrap();
    let (start, moments) = (source.checkpoint().unwrap(), means_and_inverse_deviations(&mut source, &["a"]).unwrap());
    let deviation = 10.0 * ((300.0 * 300.0 - 1.0) / 12f64).sqrt();
    assert_eq!(moments[0].mean.item().unwrap(), 1495.0);
    assert!((moments[0].inverse_deviation.item().unwrap() * deviation - 1.0).abs() < 1e-6);
    assert_eq!(source.checkpoint().unwrap(), start);
}
