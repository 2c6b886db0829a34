//! The kernel of a map, in the shape that its core or its reductions ask for.

use cinetik_ir::plan::{Kernel, Task};
use cinetik_ir::{Op, Reduction};

use super::fused::Body;
use super::source::{Launch, Source, functor, number, offset, spread};
use super::{Setting, THREADS, elements};
use crate::driver::Geometry;
use crate::jobs::{Core, Count, Map, Operand, Product, Read, Run, STAGES, Tile};

/// A kernel's name, its statements, and its blocks and their shared bytes.
type Shape = (String, String, usize, usize);

pub fn launch(map: &Map, setting: &Setting) -> Launch {
    let mut source = Source::new(setting);
    source.guard(&map.writes);
    let loads = map.reads.iter().map(|read| load(read, map.shares, &mut source)).collect();
    let share = if map.shares > 1 { format!(" + I(blockIdx.y) * {}", map.writes[0].width()) } else { String::new() };
    let stores = map
        .writes
        .iter()
        .map(|view| vec![format!("{}[{}{share}]", source.buffer(view.buffer), offset(view, "line", "col"))]);
    let body = Body { fused: &map.fused, loads, stores: stores.collect() };
    let (name, text, blocks, shared) = match map.core() {
        Some((kernel, Core::Product(problem, tile))) => product(kernel, problem, tile, &body, &mut source),
        Some((kernel, &Core::Reduce(kind, run))) => reduce(kernel, kind, run, &body, &mut source),
        None if map.needs_teams() => by_lines(map, &body, &mut source),
        None => by_elements(map, &body, &mut source),
    };
    source.finish(name, &text, Geometry { grid: [blocks, map.shares], threads: THREADS, shared })
}

fn load(read: &Read, shares: usize, source: &mut Source) -> String {
    match read {
        Read::Memory(view) => source.element(view, "line", "col"),
        Read::Element(kernel) => elements::element(kernel, source),
        Read::Core(Kernel { reads, writes, .. }, _) => match reads.get(2) {
            Some(addend) => {
                let addend = source.flat_element(&spread(addend, &writes[0]), "e");
                format!("core + ({} || blockIdx.y == 0 ? {addend} : T(0))", shares == 1)
            }
            None => "core".into(),
        },
    }
}

fn by_elements(map: &Map, body: &Body, source: &mut Source) -> Shape {
    let (setting, width) = (source.setting, map.fused.lines * map.fused.width);
    let bound = setting.bound(map.space);
    // Each thread takes several elements only if that leaves enough threads to fill the GPU.
    let each = if bound.typical * width >= 4096 * setting.target.gpu.multiprocessors { 4 } else { 1 };
    let [first, end] = source.range(map.space, Count::PerRow(width));
    let text = format!(
        "{}tail.run<{each}>([&](int i, I& e, T&) {{\n\
         e = {first} + (I(blockIdx.x) * {each} + i) * THREADS + threadIdx.x;\nreturn e < {end};\n}});\n",
        body.tail()
    );
    (format!("map_{}x{}", map.fused.lines, map.fused.width), text, (bound.rows * width).div_ceil(each * THREADS), 0)
}

fn by_lines(map: &Map, body: &Body, source: &mut Source) -> Shape {
    let (lines, width) = (map.fused.lines, map.fused.width);
    let team = width.div_ceil(4).next_power_of_two().clamp(width.next_power_of_two().min(32), THREADS);
    let [first, end] = source.range(map.space, Count::PerRow(lines));
    let text = format!(
        "const I first = {first} + I(blockIdx.x) * {}, end = {end};\nif (first >= end) return;\n{}",
        THREADS / team,
        body.in_teams(team, "first", "end")
    );
    (format!("lines_{lines}x{width}"), text, (source.setting.bound(map.space).rows * lines).div_ceil(THREADS / team), 0)
}

fn reduce(kernel: &Kernel, kind: Reduction, run: Run, body: &Body, source: &mut Source) -> Shape {
    source.include(include_str!("../kernels/reduce.cuh"));
    let (columns, inner, x) = (run.columns(), run.inner, source.start(&kernel.reads[0]));
    let ([first, end], [_, length]) = (source.range(kernel.space, run.outer), source.range(kernel.space, run.length));
    let text = format!(
        "{}reduce<{columns}, {inner}>({first}, {end}, {length}, [&](I e) {{ return {x}[e]; }}, {}, {}, tail);\n",
        body.tail(),
        number(kind.identity()),
        functor(kind.combine())
    );
    let blocks = run.outer.at(source.setting.bound(kernel.space).rows) * inner.div_ceil(columns);
    (format!("reduce_{}x{inner}", run.length.at(1)), text, blocks, 0)
}

fn product(kernel: &Kernel, product: &Product, tile: &Tile, body: &Body, source: &mut Source) -> Shape {
    let is_convolution = matches!(kernel.task, Task::Primitive(Op::Conv { .. }));
    if is_convolution {
        source.include(include_str!("../kernels/window.cuh"));
    }
    source.include(include_str!("../kernels/product.cuh"));
    source.least_blocks = if tile.part[0] * tile.part[1] * source.setting.element_size() <= 128 { 2 } else { 1 };
    let operands: [&Operand; 2] = [&product.left, &product.right];
    let [a, b] = [0, 1].map(|i| {
        format!(
            "Tile<{}, {}, {}, {}, {}>",
            tile.size[i], tile.depth, tile.part[i], operands[i].along_depth, operands[i].vector
        )
    });
    let [left, right] = [0, 1].map(|i| {
        format!("{}, [](I b, I i, I k, I& at) {{ {} }}", source.buffer(kernel.reads[i].buffer), operands[i].find)
    });
    let [batches, rows] = [product.batches, product.rows].map(|count| source.range(kernel.space, count).join(", "));
    let ([_, depth], columns) = (source.range(kernel.space, product.depth), product.columns);
    let text = format!(
        "{}product<{a}, {b}, {STAGES}, {columns}>({{{batches}}}, {{{rows}}}, {depth},\n{left},\n{right},\n\
         [](I b, I m, I n) {{ return I({}); }}, tail);\n",
        body.tail(),
        product.place
    );
    let most = source.setting.bound(kernel.space).rows;
    let blocks =
        product.batches.at(most) * product.rows.at(most).div_ceil(tile.size[0]) * columns.div_ceil(tile.size[1]);
    let kind = if is_convolution { "convolution" } else { "product" };
    let name = format!("{kind}_{}x{columns}x{}", product.rows.at(1), product.depth.at(1));
    (name, text, blocks, tile.shared(product) * source.setting.element_size())
}
