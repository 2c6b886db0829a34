//! The kernels that nothing is fused with.

use cinetik_ir::plan::{Kernel, Task};
use cinetik_ir::{Op, Space};

use super::source::{Arg, Field, Launch, Source};
use super::{Setting, THREADS};
use crate::driver::Geometry;
use crate::jobs::Count;
use crate::touched::{COUNTER_BYTES, ENTRY_BYTES, SORTERS, Sorted};

fn geometry(threads: usize) -> Geometry {
    Geometry { grid: [threads.div_ceil(THREADS), 1], threads: THREADS, shared: 0 }
}

pub fn launch(kernel: &Kernel, setting: &Setting) -> Launch {
    let mut source = Source::new(setting);
    source.include(include_str!("../kernels/lookup.cuh"));
    source.guard(&kernel.writes);
    let (argument, result, rows) = (&kernel.reads[0], &kernel.writes[0], setting.bound(kernel.space).rows);
    let (x, y) = (source.start(argument), source.start(result));
    let (name, text, threads) = match kernel.task {
        Task::Primitive(Op::Scatter) => {
            source.can_fail = true;
            let ([groups, entries, width], count) = ([0, 1, 2].map(|axis| result.shape[axis]), argument.shape[1]);
            let shared = setting.buffers[result.buffer].space != kernel.space;
            let (indices, range) =
                (source.start(&kernel.reads[1]), source.range(kernel.space, Count::PerRow(1)).join(", "));
            let text = format!(
                "scatter<{groups}, {count}, {entries}, {width}, {shared}>({x}, {indices}, {y}, {range}, {});\n",
                source.fault()
            );
            ("scatter_add", text, if shared { 1 } else { rows } * groups * entries * width.next_multiple_of(32))
        }
        Task::Primitive(Op::TopK) => {
            let (length, k) = (argument.line().0, result.line().0);
            let range = source.range(kernel.space, Count::PerRow(result.width() / k)).join(", ");
            ("largest", format!("top_k<{length}, {k}>({x}, {y}, {range});\n"), rows * result.width() / k * 32)
        }
        Task::Primitive(Op::Assign { rows: Some(map), .. }) => {
            let (width, map) = (argument.width(), source.field(Field::Map(map), "Map"));
            let [_, end] = source.range(kernel.space, Count::PerRow(width));
            let text = format!(
                "const I e = I(blockIdx.x) * THREADS + threadIdx.x;\n\
                 if (e < {end}) {y}[I({map}.sources[e / {width}]) * {width} + e % {width}] = {x}[e];\n"
            );
            ("assign_rows", text, rows * width)
        }
        _ => unreachable!("{:?} is part of a map", kernel.task),
    };
    source.finish(name.into(), &text, geometry(threads))
}

/// The kernel that works out a touched space for up to `entries` entries, and keeps its maps in `buffer`.
pub fn sort(sorted: &Sorted, entries: usize, buffer: usize, setting: &Setting) -> Launch {
    let mut source = Source::new(setting);
    source.include(include_str!("../kernels/touched.cuh"));
    let args = [
        source.field(Field::Map(sorted.source), "Map"),
        source.field(Field::MapRows(sorted.source), "unsigned"),
        source.buffer(buffer),
        source.pointer(Arg::Field(Field::Rows(Space::Touched(sorted.space))), "Rows"),
        source.pointer(Arg::Field(Field::Map(sorted.picked)), "Map"),
        source.pointer(Arg::Field(Field::Map(sorted.sums)), "Map"),
    ];
    let text = format!("find_touched<{}>({});\n", entries / SORTERS, args.join(", "));
    let geometry = Geometry { grid: [1, 1], threads: SORTERS, shared: COUNTER_BYTES + entries * ENTRY_BYTES };
    Launch { writes_packet: true, ..source.finish("touched".into(), &text, geometry) }
}

/// The kernels that bring the packet in and send the report out. Their arguments are the caller's to give.
pub fn transfers(setting: &Setting) -> [Launch; 2] {
    let make = |name: &str, function: &str, types: &[&str]| {
        let mut source = Source::new(setting);
        source.include(include_str!("../kernels/transfer.cuh"));
        let args: Vec<String> = types.iter().enumerate().map(|(i, ty)| source.pointer(Arg::Buffer(i), ty)).collect();
        source.finish(name.into(), &format!("{function}({});\n", args.join(", ")), geometry(THREADS))
    };
    [make("packet", "copy_in", &["uint4"; 3]), make("report", "copy_out", &["uint4"; 4])]
}
