//! The primitives of which one thread computes one element, each as an expression in that element's number `e`.

use cinetik_ir::plan::{Kernel, Task};
use cinetik_ir::{MapId, Op, RowMap, Signature, Window};

use super::source::{Field, Source, functor, number, spread};
use crate::jobs::Run;

/// Whether each row of a map takes at most one row, as it is. Then it needs no weights.
pub fn is_picking(signature: &Signature, map: MapId) -> bool {
    use RowMap::*;
    matches!(
        signature.maps[map.0],
        Shift { .. } | Pack(_) | Owner(_) | First(_) | Last(_) | Pad { .. } | Identity(_) | Touched(_)
    )
}

/// The C++ type of a window.
pub fn window_type(window: &Window) -> String {
    let Window { input, output, size, stride, dilation, origin } = window;
    let axis = |i: usize| {
        format!("Axis<{}, {}, {}, {}, {}, {}>", input[i], output[i], size[i], stride[i], dilation[i], origin[i])
    };
    format!("Window<{}>", [0, 1, 2].map(axis).join(", "))
}

pub fn element(kernel: &Kernel, source: &mut Source) -> String {
    let Task::Primitive(op) = &kernel.task else { unreachable!("an element op is a primitive") };
    let (reads, result, setting) = (&kernel.reads, &kernel.writes[0], source.setting);
    source.include(include_str!("../kernels/elements.cuh"));
    match *op {
        Op::Map(function) => {
            let args: Vec<String> = reads.iter().map(|view| source.flat_element(&spread(view, result), "e")).collect();
            format!("{function:?}({})", args.join(", "))
        }
        Op::Random(seed) => format!("uniform({}, e)", source.field(Field::Seed(seed), "u64")),
        Op::Rows { map, width } => {
            let form = if is_picking(&setting.plan.signature, map) { "picked" } else { "summed" };
            format!("{form}_element<{width}>({}, {}, e)", source.field(Field::Map(map), "Map"), source.start(&reads[0]))
        }
        Op::Dense(map) => format!(
            "dense_element<{}, {}>({}, e)",
            result.line().0,
            !is_picking(&setting.plan.signature, map),
            source.field(Field::Map(map), "Map")
        ),
        Op::Reduce(kind) => {
            let (Run { length, inner, .. }, x) = (Run::of(kernel, setting), source.start(&reads[0]));
            format!(
                "reduced_element<{}, {inner}>({x}, e, {}, {})",
                length.at(1),
                number(kind.identity()),
                functor(kind.combine())
            )
        }
        Op::Gather => {
            source.can_fail = true;
            let (table, [groups, count, width]) = (&reads[0], [0, 1, 2].map(|axis| result.shape[axis]));
            let (limit, index, start) =
                (table.shape[1], format!("{}[e / {width}]", source.start(&reads[1])), source.start(table));
            let entry = format!(
                "e / {} * {} + e / {} % {groups} * {}",
                result.width(),
                table.row_stride,
                count * width,
                limit * width
            );
            format!(
                "(in_range({index}, {limit}, {}) ? {start}[{entry} + I({index}) * {width} + e % {width}] : T(0))",
                source.fault()
            )
        }
        Op::Pool { ref window, kind } => {
            source.include(include_str!("../kernels/window.cuh"));
            let args: Vec<String> = reads.iter().map(|view| source.start(view)).collect();
            format!("Pool<{}, {}>::{kind:?}({}, e)", window_type(window), result.line().0, args.join(", "))
        }
        _ => unreachable!("{op:?} is not an element op"),
    }
}
