//! The draws of a seed outside any plan, for a parameter's first value.

use std::f32::consts::TAU;

use cinetik_ir::Scalar;
use cinetik_kernels::Span;

use crate::Cpu;

/// The draws in a block.
pub const DRAWS: usize = 256;

/// Block number `block` of the draws of `seed`, uniform in (0, 1).
pub fn uniform_draws(seed: u64, block: usize) -> [f32; DRAWS] {
    let mut draws = [0.0; DRAWS];
    Cpu::new().instructions().kernels::<f32>().random(Span::from(&mut draws[..]), seed, (block * DRAWS) as u64);
    draws
}

/// The same for standard normal draws, two from each pair of uniform ones (Box and Muller).
pub fn normal_draws(seed: u64, block: usize) -> [f32; DRAWS] {
    let (mut draws, kernels) = (uniform_draws(seed, block), Cpu::new().instructions().kernels::<f32>());
    let of = |function, mut values: [f32; DRAWS / 2]| {
        let line = Span::from(&mut values[..]).dense(1, DRAWS / 2);
        kernels.apply(function, &line, [&line; 3]);
        values
    };
    let radii = of(Scalar::Log, std::array::from_fn(|pair| draws[2 * pair])).map(|log| (-2.0 * log).sqrt());
    let angles = std::array::from_fn(|pair| TAU * draws[2 * pair + 1]);
    let (cosines, sines) = (of(Scalar::Cos, angles), of(Scalar::Sin, angles));
    for (i, pair) in draws.chunks_exact_mut(2).enumerate() {
        (pair[0], pair[1]) = (radii[i] * cosines[i], radii[i] * sines[i]);
    }
    draws
}
