//! Seeded choices.

pub struct Dice {
    seed: u64,
    throws: u64,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { seed, throws: 0 }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.throws += 1;
        (cinetik_ir::random::uniform(self.seed, self.throws) * limit as f32) as usize
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}
