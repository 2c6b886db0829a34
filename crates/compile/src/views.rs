//! Reshapes, permutations, slices and broadcasts as changes of strides.

use cinetik_core::Shape;
use cinetik_ir::Op;
use cinetik_ir::plan::View;

/// What a view op of result `shape` makes of `view`; `None` for a reshape that needs a copy.
pub fn apply(op: &Op, shape: &Shape, view: &View) -> Option<View> {
    let (shape, mut offset) = (shape.clone(), view.offset);
    let strides = match op {
        Op::Reshape => restride(view, &shape)?,
        Op::Permute(order) => order.iter().map(|&axis| view.strides[axis]).collect(),
        Op::Slice { axis, start } => {
            offset += start * view.strides[*axis];
            view.strides.clone()
        }
        _ => return Some(broadcast(view, shape)),
    };
    Some(View { offset, shape, strides, ..*view })
}

pub fn broadcast(view: &View, shape: Shape) -> View {
    let strides = view.shape.iter().zip(view.strides.iter()).map(|(&dim, &stride)| if dim == 1 { 0 } else { stride });
    View { shape, strides: strides.collect(), ..*view }
}

fn restride(view: &View, shape: &Shape) -> Option<Shape> {
    let mut strides = Shape::from(vec![0; shape.rank()]);
    if view.width() == 0 {
        return Some(strides);
    }
    let mut runs = view.merged(0..view.shape.rank());
    for axis in (0..shape.rank()).rev().filter(|&axis| shape[axis] != 1) {
        let (length, stride) = runs.pop().filter(|run| run.0 % shape[axis] == 0)?;
        strides[axis] = stride;
        if length > shape[axis] {
            runs.push((length / shape[axis], stride * shape[axis]));
        }
    }
    Some(strides)
}
