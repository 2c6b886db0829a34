//! Shares the weights of a loop's products out over the registers and shared memory of a cluster of blocks.

use super::THREADS;

/// The registers of a thread that may hold weights. The other 63 do the cell's arithmetic.
const REGISTERS: usize = 192;

/// The arguments of `Resident` in `kernels/recurrence.cuh`, each as [along the rows, along the columns].
pub struct Residence {
    size: [usize; 2],
    members: usize,
    by_rows: bool,
    block: [usize; 2],
    threads: [usize; 2],
    part: [usize; 2],
    held: usize,
}

impl Residence {
    fn new(size: [usize; 2], members: usize) -> Self {
        // Sharing out the longer side sends less between the blocks.
        let by_rows = size[0] > size[1];
        let shares = if by_rows { [members, 1] } else { [1, members] };
        let block = [0, 1].map(|axis| size[axis].div_ceil(shares[axis]).next_multiple_of(4));
        let arrange = |across: usize| {
            let part = [block[0].div_ceil(THREADS / across).next_multiple_of(4), block[1].div_ceil(across)];
            ([block[0].div_ceil(part[0]), across], part)
        };
        // A thread's multiplications, its reads of the operand, and the partial sums that must be added up after it.
        let cost = |(threads, part): &([usize; 2], [usize; 2])| {
            2 * part[0] * part[1] + 3 * part[0] + 8 * part[1] + 4 * threads[0]
        };
        let (threads, part) = (1..=THREADS.min(block[1])).map(arrange).min_by_key(cost).unwrap_or_else(|| arrange(1));
        Self { size, members, by_rows, block, threads, part, held: part[0] }
    }

    /// Places matrices of these sizes on `members` blocks, and says whether registers alone hold them.
    pub fn all(sizes: &[[usize; 2]], members: usize, element_size: usize) -> (Vec<Self>, bool) {
        let mut all: Vec<Self> = sizes.iter().map(|&size| Self::new(size, members)).collect();
        let mut free = REGISTERS * 4 / element_size;
        for residence in &mut all {
            residence.held = residence.part[0].min(free / residence.part[1] / 4 * 4);
            free -= residence.held * residence.part[1];
        }
        let in_registers = all.iter().all(|residence| residence.held == residence.part[0]);
        (all, in_registers)
    }

    /// The elements of shared memory that it takes.
    pub fn shared(&self) -> usize {
        let Self { members, block, threads, part, held, .. } = self;
        let (inbox, columns) = (block[0].max(threads[0] * part[0]), (threads[1] * part[1]).next_multiple_of(4));
        4 + members * (inbox + threads[0] * columns + block[1]) + (part[0] - held) * part[1] * THREADS
    }

    pub fn cpp_type(&self) -> String {
        let Self { size: [k, n], members, by_rows, block: [kb, nb], threads: [kg, ng], part: [kt, nt], held } = self;
        format!("Resident<{k}, {n}, {members}, {by_rows}, {kb}, {nb}, {kg}, {ng}, {kt}, {nt}, {held}>")
    }
}
