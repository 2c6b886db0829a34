//! Chooses a product's tiles from a model of their cost, so that the choice, and with it every bit, is repeatable.

use cinetik_ir::Space;

use super::Product;
use crate::generate::{Setting, THREADS};

/// The tiles of each operand that are in shared memory or on their way there.
pub const STAGES: usize = 3;

/// A block's part of the result, the depth that it takes per turn, and a thread's part of the block's.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub size: [usize; 2],
    pub depth: usize,
    pub part: [usize; 2],
}

const fn tile(size: [usize; 2], depth: usize, part: [usize; 2]) -> Tile {
    Tile { size, depth, part }
}

const TILES: [Tile; 15] = [
    tile([128, 128], 16, [8, 8]),
    tile([128, 64], 32, [8, 8]),
    tile([64, 64], 32, [8, 4]),
    tile([128, 32], 32, [8, 4]),
    tile([64, 32], 64, [8, 4]),
    tile([32, 64], 64, [8, 4]),
    tile([32, 32], 64, [8, 4]),
    SMALLEST_IN_MEMORY,
    tile([256, 16], 16, [4, 4]),
    tile([64, 16], 64, [4, 4]),
    tile([32, 32], 32, [4, 4]),
    tile([16, 32], 128, [4, 4]),
    tile([16, 16], 128, [4, 4]),
    tile([8, 16], 128, [4, 4]),
    tile([8, 8], 256, [4, 4]),
];
const SMALLEST_IN_MEMORY: Tile = tile([64, 64], 16, [4, 4]);

impl Tile {
    /// The groups of threads that each take a slice of the depth.
    fn groups(&self) -> usize {
        THREADS * self.part[0] * self.part[1] / (self.size[0] * self.size[1])
    }

    /// The elements of shared memory that a block takes: for the operands, and after them for the sums.
    pub fn shared(&self, product: &Product) -> usize {
        let operand = |side: usize, along_depth| side * (self.depth + if along_depth { 4 } else { 0 });
        let stage = operand(self.size[0], product.left.along_depth) + operand(self.size[1], product.right.along_depth);
        (STAGES * stage).max(self.groups() * self.size[0] * (self.size[1] + 4))
    }

    /// The nanoseconds that a multiprocessor spends on `blocks` blocks of `turns` turns. The constants are fitted to
    /// timings of 18 shapes on a Hopper GPU, which they match within 9%.
    fn time(&self, product: &Product, blocks: f64, turns: f64) -> f64 {
        let ([m, n], [a, b]) = (self.size.map(|side| side as f64), self.part.map(|side| side as f64));
        let arithmetic = m * n / 128.0 * (0.513 + 0.321 * (1.0 / a + 1.0 / b));
        let copies = 0.114 * (m / product.left.vector as f64 + n / product.right.vector as f64);
        let ending = 0.065 * m * n * (self.groups() as f64 + 2.9);
        blocks * (turns * ((arithmetic + copies) * self.depth as f64 + 58.0) + ending) + turns * 119.0
    }
}

#[derive(Clone, Copy)]
pub struct Tiling {
    pub tile: Tile,
    pub shares: usize,
}

impl Tiling {
    pub fn choose(product: &Product, space: Space, may_share: bool, setting: &Setting) -> Self {
        let (count, gpu) = (setting.bound(space).typical.max(1), &setting.target.gpu);
        let (batches, rows, depth) = (product.batches.at(count), product.rows.at(count), product.depth.at(count));
        let tiles = |tile: Tile| batches * rows.div_ceil(tile.size[0]) * product.columns.div_ceil(tile.size[1]);
        let time = |&Self { tile, shares }: &Self| {
            let (blocks, turns) =
                ((tiles(tile) * shares).div_ceil(gpu.multiprocessors), depth.div_ceil(tile.depth).div_ceil(shares));
            let adding = if shares > 1 { 2500.0 + (rows * product.columns * shares) as f64 / 700.0 } else { 0.0 };
            tile.time(product, blocks as f64, turns as f64) + adding
        };
        let size = setting.element_size();
        let fits = |tile: &Tile| tile.shared(product) * size <= gpu.shared_memory && (size == 4 || tile.part == [4, 4]);
        let sharings = |tile: Tile| {
            let filling =
                move |waves: usize| Self { tile, shares: (waves * gpu.multiprocessors / tiles(tile).max(1)).max(1) };
            (0..=if may_share { 2 } else { 0 }).map(filling)
        };
        let best = TILES.into_iter().filter(fits).flat_map(sharings).min_by(|a, b| time(a).total_cmp(&time(b)));
        best.unwrap_or(Self { tile: SMALLEST_IN_MEMORY, shares: 1 })
    }
}
