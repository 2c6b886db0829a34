//! Prints the machine's peak rate of `f32` multiply-adds, in GFLOP/s on all cores: the ceiling for any product.

use std::hint::black_box;
use std::time::Instant;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

/// Enough independent sums to hide the latency of two pipelines.
const CHAINS: usize = 12;
const ROUNDS: usize = 10_000_000;

#[inline(always)]
fn gigaflops<S: Simd>(simd: S) -> f64 {
    let [a, b] = [1.0001, 1e-9].map(|x| S::f32s::splat(simd, black_box(x)));
    let mut sums: [S::f32s; CHAINS] = std::array::from_fn(|i| S::f32s::splat(simd, black_box(i as f32)));
    let started = Instant::now();
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = a.mul_add(b, *sum);
        }
    }
    black_box(sums);
    (2 * S::f32s::LEN * CHAINS * ROUNDS) as f64 / started.elapsed().as_secs_f64() / 1e9
}

fn main() {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let all_cores = |_| {
        let one = |_| std::thread::spawn(|| dispatch!(Level::new(), simd => gigaflops(simd)));
        let threads: Vec<_> = (0..cores).map(one).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).sum::<f64>()
    };
    println!("{:.1}", (0..20).map(all_cores).fold(0.0, f64::max));
}
