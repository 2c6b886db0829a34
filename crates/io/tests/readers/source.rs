use cinetik_core::Dictionary;
use cinetik_io::{Dealing, Worker};

use crate::*;

const LENGTHS: [usize; 5] = [3, 5, 2, 1, 4];

/// The first value of each sequence of each minibatch, until the data ends.
fn firsts(source: &mut MinibatchSource, samples: usize, worker: Worker) -> Vec<Vec<f32>> {
    let minibatches = std::iter::from_fn(|| source.next_share(samples, worker).unwrap());
    minibatches.map(|minibatch| sequences(&minibatch, "a").iter().map(|steps| steps[0]).collect()).collect()
}

#[test]
fn minibatches_cross_sweeps_and_keep_sequences_whole() {
    let mut source = in_order(Folder::new().counting(&LENGTHS)).max_sweeps(2).build().unwrap();
    let seen: Vec<_> = source.minibatches(7).map(Result::unwrap).map(|m| (m["a"].samples, m.ends_sweep())).collect();
    assert_eq!(seen, [(3, false), (7, false), (5, true), (3, false), (7, false), (5, true)]);
    let mut source = in_order(Folder::new().counting(&LENGTHS)).max_samples(16).build().unwrap();
    assert_eq!(firsts(&mut source, 100, Worker::ALONE), [[0.0, 10.0, 20.0, 30.0, 40.0, 0.0]]);
}

#[test]
fn a_sweep_ends_before_chunks_that_hold_nothing() {
    let folder = Folder::new();
    let path = folder.write("a.ctf", "|a 1\n|a 2\n|# the\n|# end\n|# of it\n");
    let data = CtfDeserializer::open(path, [StreamInformation::dense("a", 1)]);
    let mut source = in_order(data.unwrap().chunk_bytes(1).unwrap()).max_sweeps(2).build().unwrap();
    assert_eq!(source.minibatches(1).map(|m| m.unwrap().ends_sweep()).collect::<Vec<_>>(), [false, true, false, true]);
}

#[test]
fn workers_share_each_sweep_without_overlap() {
    let (folder, lengths) = (Folder::new(), LENGTHS.repeat(8));
    let shuffles = [Shuffle::Off, Shuffle::Chunks(2), Shuffle::Samples(20), Shuffle::default()];
    for (shuffle, dealing) in shuffles.into_iter().flat_map(|it| [(it, Dealing::Plenty), (it, Dealing::Turns)]) {
        let share = |rank| {
            let data = folder.counting(&lengths).chunk_bytes(50).unwrap();
            let mut source = MinibatchSource::builder(data).shuffle(shuffle).max_sweeps(1).build().unwrap();
            firsts(&mut source, 12, Worker::new(rank, 3).unwrap().dealt(dealing)).concat()
        };
        let shares = [0, 1, 2].map(share);
        let mut all = shares.concat();
        all.sort_by(f32::total_cmp);
        assert!(shares.iter().all(|share| share.len() > 5));
        assert_eq!(all, (0..40).map(|i| 10.0 * i as f32).collect::<Vec<_>>());
    }
}

#[test]
fn workers_split_the_minibatches_of_one_process_evenly() {
    let folder = Folder::new();
    let open = || MinibatchSource::builder(folder.counting(&LENGTHS.repeat(8))).max_sweeps(2).build().unwrap();
    let (mut whole, mut parts) = (open(), [(); 3].map(|()| open()));
    while let Some(minibatch) = whole.next_minibatch(20).unwrap() {
        let share = |(rank, source): (usize, &mut MinibatchSource)| {
            let share = source.next_share(20, Worker::new(rank, 3).unwrap().dealt(Dealing::Exact)).unwrap();
            assert_eq!(source.checkpoint().unwrap(), whole.checkpoint().unwrap());
            share.map_or(Vec::new(), |share| sequences(&share, "a"))
        };
        let shares: Vec<_> = parts.iter_mut().enumerate().map(share).collect();
        let loads = shares.iter().map(|share| share.concat().len());
        assert!(loads.clone().max().unwrap() - loads.min().unwrap() <= *LENGTHS.iter().max().unwrap());
        let [found, wanted] = [shares.concat(), sequences(&minibatch, "a")].map(|mut all| {
            all.sort_by(|a, b| a[0].total_cmp(&b[0]));
            all
        });
        assert_eq!(found, wanted);
    }
    // By default a minibatch that is too small for all workers grows.
    assert_eq!(open().next_share(1, Worker::new(2, 3).unwrap()).unwrap().map(|it| sequences(&it, "a").len()), Some(1));
}

#[test]
fn a_checkpoint_resumes_exactly_in_every_mode() {
    let folder = Folder::new();
    let modes: [fn(Builder) -> Builder; 5] = [
        |builder| builder.shuffle(Shuffle::Off),
        |builder| builder.shuffle(Shuffle::Chunks(2)),
        |builder| builder.shuffle(Shuffle::Samples(9)),
        |builder| builder.shuffle(Shuffle::Chunks(3)).frame_mode(),
        |builder| builder.truncate(2),
    ];
    for mode in modes {
        let data = || folder.counting(&LENGTHS.repeat(3)).chunk_bytes(40).unwrap();
        let open = || mode(MinibatchSource::builder(data())).seed(5).max_sweeps(2).build().unwrap();
        let (all, mut source): (Vec<_>, _) = (open().minibatches(6).map(Result::unwrap).collect(), open());
        assert_eq!(all.iter().map(|minibatch| minibatch["a"].samples).sum::<usize>(), 90);
        for done in 0..=all.len() {
            let mut resumed = open();
            resumed.restore(&source.checkpoint().unwrap()).unwrap();
            assert_eq!(resumed.minibatches(6).map(Result::unwrap).collect::<Vec<_>>(), all[done..]);
            source.next_minibatch(6).unwrap();
        }
    }
}

#[test]
fn a_position_of_cntk_is_understood_and_a_foreign_one_changes_nothing() {
    let mut source = in_order(Folder::new().counting(&LENGTHS)).build().unwrap();
    source.restore(&Dictionary::new().with("minibatchSourcePosition", 15_000_000_008usize)).unwrap();
    let foreign = source.checkpoint().unwrap().with("entry", 99usize);
    assert_mentions(source.restore(&foreign).unwrap_err(), &["other data"]);
    assert_eq!(sequences(&source.next_minibatch(2).unwrap().unwrap(), "a"), [[20.0, 21.0]]);
}

#[test]
fn truncation_keeps_each_sequence_in_its_lane() {
    let mut source = in_order(Folder::new().counting(&[4, 6, 1, 2])).truncate(2).max_sweeps(1).build().unwrap();
    let all: Vec<_> = source.minibatches(4).map(Result::unwrap).collect();
    let begins: Vec<_> = all.iter().map(|m| m["a"].value.layout().unwrap().begins().to_vec()).collect();
    assert_eq!(sequences(&all[1], "a"), [[2.0, 3.0], [12.0, 13.0]]);
    assert_eq!(sequences(&all[2], "a"), [vec![20.0], vec![14.0, 15.0]]);
    assert_eq!(begins, [vec![true, true], vec![false, false], vec![true, false], vec![true]]);
}

#[test]
fn a_lane_that_ran_dry_keeps_its_place() {
    let mut source = in_order(Folder::new().counting(&[1, 3, 1])).truncate(2).max_sweeps(1).build().unwrap();
    assert_eq!(sequences(&source.minibatches(6).last().unwrap().unwrap(), "a"), [vec![], vec![12.0]]);
}

#[test]
fn deserializers_join_by_key_or_by_place() {
    let folder = Folder::new();
    let joined = |text| {
        let other = CtfDeserializer::open(folder.write("b.ctf", text), [StreamInformation::dense("b", 1)]).unwrap();
        in_order(folder.counting(&[1, 2, 1])).join(other).max_sweeps(1).build()?.next_minibatch(9)
    };
    let by_key = joined("2 |b 7\n0 |b 5\n").unwrap().unwrap();
    assert_eq!([sequences(&by_key, "a"), sequences(&by_key, "b")], [[[0.0], [20.0]], [[5.0], [7.0]]]);
    assert_eq!(sequences(&joined("|b 1\n|b 2\n|b 3").unwrap().unwrap(), "b"), [[1.0], [2.0], [3.0]]);
    assert_mentions(joined("8 |b 1").unwrap_err(), &["'b' lack the key 0"]);
    assert_mentions(joined("0 |b 1\n1 |b 1\n0 |b 1").unwrap_err(), &["two sequences with the key 0"]);
}
