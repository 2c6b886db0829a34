//! A loop of maps, reductions, products and shifts as one kernel, whatever the cell. See `kernels/recurrence.cuh`.

use std::collections::BTreeMap;

use cinetik_ir::plan::{Fused, Home, Kernel, Schedule, Task, View};
use cinetik_ir::{Op, RowMap, Space};

use super::fused::Body;
use super::residence::Residence;
use super::source::{Arg, Field, Launch, Source, offset, spread};
use super::{Setting, THREADS};
use crate::driver::Geometry;
use crate::jobs::Map;

/// The bytes of shared memory that are left for the reductions' own arrays.
const STATIC_SHARED: usize = 4096;

/// How a block holds its sequence's part of a buffer.
#[derive(Clone, Copy)]
enum Holding {
    /// Computed in the loop, and kept for `turns` turns.
    Ring { turns: usize },
    /// Computed before the loop. The elements from `first` to `end` are copied in one turn ahead.
    Prefetched { first: usize, end: usize },
    /// What another buffer's ring had `delay` turns ago.
    Delayed { ring: usize, delay: usize },
}

struct Loop<'a> {
    source: Source<'a>,
    kernels: &'a [Kernel],
    /// The holding of each buffer with rows that the loop reads, and its place in shared memory.
    holdings: BTreeMap<usize, (Holding, usize)>,
    /// The buffers that are needed after the loop.
    lasting: Vec<bool>,
    /// The elements of shared memory given out so far.
    shared: usize,
}

/// The kernel for a stage, if that is a loop and fits on chip.
pub fn launch(stage: usize, setting: &Setting) -> Option<Launch> {
    let Schedule::Loop { steps, forward } = setting.plan.stages[stage].schedule else { return None };
    let mut this = Loop::new(stage, setting)?;
    let products: Vec<&Kernel> =
        this.kernels.iter().filter(|it| matches!(it.task, Task::Primitive(Op::MatMul))).collect();
    let (members, residences) = this.choose_cluster(&products)?;

    let (values, mut weights) = (this.shared, String::new());
    for (index, (kernel, residence)) in products.iter().zip(&residences).enumerate() {
        let view = &kernel.reads[1];
        let ([k, n], start) = ([view.strides[0], view.strides[1]], this.source.start(view));
        let in_quads = k == 1 && (view.shape[0] | n | view.offset) % 4 == 0;
        let place = this.take(residence.shared());
        weights += &format!(
            "{} m{index};\nm{index}.load<{k}, {n}, {in_quads}>(shared + {place}, {start});\n",
            residence.cpp_type()
        );
    }
    let (prefetch, step) = (this.prefetch(), this.step());
    let Loop { mut source, shared, .. } = this;
    source.include(include_str!("../kernels/recurrence.cuh"));
    source.cluster = members;
    let [starts, lengths] =
        [Field::Starts(steps), Field::Lengths(steps)].map(|it| source.pointer(Arg::Field(it), "unsigned"));
    let text = format!(
        "extern __shared__ Quad shared_quads[];\nT* const shared = shared_quads->at;\n\
         const auto clear = [&](int i) {{ quad(shared + 4 * i) = {{}}; }};\nfor_each<{}>(clear);\n__syncthreads();\n{weights}\
         recur<{members}, {forward}>({starts}, {lengths} + 1, *{lengths}, [&] {{ for_each<{}>(clear); __syncthreads(); }},\n\
         [&](unsigned turn, I row) {{\n{prefetch}}},\n[&](unsigned turn, I row, int active) {{\n\
         const bool mine = blockIdx.x % {members} < active;\n{step}}});\n",
        shared / 4,
        values / 4,
    );
    let grid = [setting.bound(steps).sequences * members, 1];
    let geometry = Geometry { grid, threads: THREADS, shared: shared * setting.element_size() };
    Some(source.finish(format!("loop_{}", if forward { "forward" } else { "backward" }), &text, geometry))
}

/// The first element of a row that a view reads, and the end.
fn span(view: &View) -> (usize, usize) {
    let reach = view.shape.iter().zip(view.strides.iter()).map(|(length, stride)| length.saturating_sub(1) * stride);
    (view.offset, view.offset + reach.sum::<usize>() + 1)
}

impl<'a> Loop<'a> {
    fn new(stage: usize, setting: &'a Setting<'a>) -> Option<Self> {
        let (plan, buffers) = (setting.plan, &setting.buffers);
        let kernels = &plan.stages[stage].kernels[..];
        let mut lasting: Vec<bool> = buffers.iter().map(|it| matches!(it.home, Home::Output(_))).collect();
        let (mut inside, mut outside) = (vec![false; buffers.len()], vec![false; buffers.len()]);
        for (index, kernel) in
            plan.stages.iter().enumerate().flat_map(|(index, it)| it.kernels.iter().map(move |it| (index, it)))
        {
            kernel.reads.iter().for_each(|view| lasting[view.buffer] |= index != stage);
            kernel
                .writes
                .iter()
                .for_each(|view| (if index == stage { &mut inside } else { &mut outside })[view.buffer] = true);
        }

        let mut holdings = BTreeMap::new();
        for kernel in kernels {
            let delay = Self::delay(kernel, setting)?;
            for view in kernel.reads.iter().filter(|view| buffers[view.buffer].space != Space::Single) {
                let ((first, end), known) = (span(view), holdings.get(&view.buffer).copied());
                let holding = match (inside[view.buffer], known) {
                    _ if view.width() == 0 || (inside[view.buffer] && outside[view.buffer]) => return None,
                    (true, Some(Holding::Ring { turns })) => Holding::Ring { turns: turns.max(delay + 1) },
                    (true, _) => Holding::Ring { turns: delay.checked_add(1).filter(|&turns| turns < 1 << 16)? },
                    (false, _) if delay > 0 => return None,
                    (false, Some(Holding::Prefetched { first: a, end: b })) => {
                        Holding::Prefetched { first: first.min(a), end: end.max(b) }
                    }
                    (false, _) => Holding::Prefetched { first, end },
                };
                holdings.insert(view.buffer, holding);
            }
        }
        // A shift moves nothing, unless its result is shifted again.
        for kernel in kernels {
            let (delay, result) = (Self::delay(kernel, setting)?, kernel.writes[0].buffer);
            if delay > 0 && matches!(holdings.get(&result), Some(Holding::Ring { turns: 1 })) {
                holdings.insert(result, Holding::Delayed { ring: kernel.reads[0].buffer, delay });
            }
        }

        let mut this = Self { source: Source::new(setting), kernels, holdings: BTreeMap::new(), lasting, shared: 0 };
        for (buffer, mut holding) in holdings {
            let size = match &mut holding {
                Holding::Ring { turns } => *turns * buffers[buffer].width,
                Holding::Prefetched { first, end } => {
                    let vector = this.vector(buffer);
                    (*first, *end) = (*first / vector * vector, end.next_multiple_of(vector));
                    2 * (*end - *first)
                }
                Holding::Delayed { .. } => 0,
            };
            let place = this.take(size);
            this.holdings.insert(buffer, (holding, place));
        }
        Some(this)
    }

    /// How many turns back a kernel reads; `None` for one that needs a launch of its own.
    fn delay(kernel: &Kernel, setting: &Setting) -> Option<usize> {
        let assigns = kernel.writes.iter().any(|view| matches!(setting.buffers[view.buffer].home, Home::Input(_)));
        match kernel.task {
            _ if assigns => None,
            Task::Fused(_) => Some(0),
            Task::Primitive(Op::MatMul) => (kernel.reads[1].width() > 0).then_some(0),
            Task::Primitive(Op::Rows { map, width }) => match setting.plan.signature.maps[map.0] {
                RowMap::Shift { offset, .. } if offset != 0 && width == kernel.reads[0].row_stride => {
                    Some(offset.unsigned_abs())
                }
                _ => None,
            },
            Task::Primitive(_) => None,
        }
    }

    /// How many elements of a buffer's row can be copied at once.
    fn vector(&self, buffer: usize) -> usize {
        let setting = self.source.setting;
        1 << (setting.buffers[buffer].width | (16 / setting.element_size())).trailing_zeros()
    }

    fn take(&mut self, elements: usize) -> usize {
        let place = self.shared;
        self.shared += elements.next_multiple_of(4);
        place
    }

    /// The smallest cluster whose registers hold the weights, or else the smallest that holds them at all.
    fn choose_cluster(&self, products: &[&Kernel]) -> Option<(usize, Vec<Residence>)> {
        let (setting, gpu) = (self.source.setting, &self.source.setting.target.gpu);
        let sizes: Vec<[usize; 2]> =
            products.iter().map(|kernel| [0, 1].map(|axis| kernel.reads[1].shape[axis])).collect();
        // Clusters of more than eight are sure to exist only on the data-centre chips.
        let most = match gpu.version.0 {
            ..9 => 1,
            9 | 10 => 16,
            _ => 8,
        };
        let options = [1, 2, 4, 8, 16].into_iter().filter(|&members| members <= most).filter_map(|members| {
            let (residences, in_registers) = Residence::all(&sizes, members, setting.element_size());
            let shared = self.shared + residences.iter().map(Residence::shared).sum::<usize>();
            (shared * setting.element_size() + STATIC_SHARED <= gpu.shared_memory).then_some((
                !in_registers,
                members,
                residences,
            ))
        });
        options.min_by_key(|option| (option.0, option.1)).map(|(_, members, residences)| (members, residences))
    }

    /// A pointer to what a held buffer had `delay` turns ago. A ring starts as zeros, as a shift's boundary is.
    fn held(&self, buffer: usize, delay: usize) -> Option<String> {
        let (holding, place) = *self.holdings.get(&buffer)?;
        match holding {
            Holding::Ring { turns } => {
                let width = self.source.setting.buffers[buffer].width;
                Some(format!("(shared + {place} + (turn + {}) % {turns} * {width})", turns - delay))
            }
            Holding::Prefetched { first, end } => {
                Some(format!("(shared + {place} + turn % 2 * {} - {first})", end - first))
            }
            Holding::Delayed { ring, delay } => self.held(ring, delay),
        }
    }

    fn load(&mut self, view: &View, line: &str, col: &str) -> String {
        let start = self.held(view.buffer, 0).unwrap_or_else(|| self.source.buffer(view.buffer));
        format!("{start}[{}]", offset(&View { row_stride: 0, ..view.clone() }, line, col))
    }

    /// The places that an element is stored to: for the loop, for after it, or both.
    fn stores(&mut self, view: &View, line: &str, col: &str) -> Vec<String> {
        let at = offset(&View { row_stride: 0, ..view.clone() }, line, col);
        let is_ring = matches!(self.holdings.get(&view.buffer), Some((Holding::Ring { .. }, _)));
        let near = self.held(view.buffer, 0).filter(|_| is_ring).map(|start| format!("{start}[{at}]"));
        let far = self.lasting[view.buffer]
            .then(|| format!("{}[row * {} + {at}]", self.source.buffer(view.buffer), view.row_stride));
        near.into_iter().chain(far).collect()
    }

    fn prefetch(&mut self) -> String {
        let mut text = String::new();
        for (buffer, (holding, _)) in self.holdings.clone() {
            let (Holding::Prefetched { first, end }, Some(to)) = (holding, self.held(buffer, 0)) else { continue };
            let (vector, from, width) =
                (self.vector(buffer), self.source.buffer(buffer), self.source.setting.buffers[buffer].width);
            text += &format!(
                "for_each<{}>([&](int i) {{ i = {first} + i * {vector}; copy_async<{vector}>({to} + i, {from} + row * {width} + i, true); }});\n",
                (end - first) / vector
            );
        }
        text
    }

    fn step(&mut self) -> String {
        let (mut text, mut products, mut unseen) = (String::new(), 0, Vec::new());
        for kernel in self.kernels {
            let delay = Self::delay(kernel, self.source.setting).unwrap_or(0);
            if delay == 0 && kernel.reads.iter().any(|view| unseen.contains(&view.buffer)) {
                text += "__syncthreads();\n";
                unseen.clear();
            }
            text += &match &kernel.task {
                Task::Fused(fused) => format!("if (mine) {{\n{}}}\n", self.fused(kernel, fused)),
                Task::Primitive(Op::MatMul) => {
                    products += 1;
                    self.product(kernel, products - 1)
                }
                Task::Primitive(_) => self.shift(kernel, delay),
            };
            let is_ring = |buffer: &usize| matches!(self.holdings.get(buffer), Some((Holding::Ring { .. }, _)));
            unseen.extend(kernel.writes.iter().map(|view| view.buffer).filter(is_ring));
        }
        text
    }

    fn shift(&mut self, kernel: &Kernel, delay: usize) -> String {
        let (width, from) = (kernel.reads[0].width(), self.held(kernel.reads[0].buffer, delay).unwrap_or_default());
        let flat = View { shape: width.into(), strides: 1.into(), ..kernel.writes[0].clone() };
        let stores: String = self.stores(&flat, "0", "i").iter().map(|to| format!("{to} = {from}[i]; ")).collect();
        format!("if (mine) for_each<{width}>([&](int i) {{ {stores}}});\n")
    }

    fn product(&mut self, kernel: &Kernel, index: usize) -> String {
        let (result, x) = (&kernel.writes[0], self.load(&kernel.reads[0], "line", "k"));
        let addend = kernel
            .reads
            .get(2)
            .map_or_else(String::new, |view| format!("y += {}; ", self.load(&spread(view, result), "line", "n")));
        let stores: String = self.stores(result, "line", "n").iter().map(|to| format!("{to} = y; ")).collect();
        format!(
            "for (I line = 0; line < {}; line++) {{\nif (line > 0) __syncthreads();\n\
             m{index}.multiply(active, [&](int k) {{ return {x}; }}, [&](int n, T y) {{ {addend}{stores}}});\n}}\n",
            result.width() / result.line().0
        )
    }

    fn fused(&mut self, kernel: &Kernel, fused: &Fused) -> String {
        let loads = kernel.reads.iter().map(|view| self.load(view, "line", "col")).collect();
        let stores = kernel.writes.iter().map(|view| self.stores(view, "line", "col")).collect();
        let (body, lines, size) = (Body { fused, loads, stores }, fused.lines, fused.lines * fused.width);
        if !Map::of(kernel, fused).needs_teams() {
            return format!(
                "{}_Pragma(\"unroll 1\") for (I base = 0; base < {size}; base += THREADS)\n\
                 tail.run<1>([&](int, I& e, T&) {{ e = base + threadIdx.x; return e < {size}; }});\n",
                body.tail()
            );
        }
        let team = fused.width.next_power_of_two().min((THREADS / lines.next_power_of_two()).max(32));
        format!(
            "_Pragma(\"unroll 1\") for (I first = 0; first < {lines}; first += {}) {{\nif (first > 0) __syncthreads();\n{}}}\n",
            THREADS / team,
            body.in_teams(team, "first", &lines.to_string())
        )
    }
}
