use std::ops::Range;

use cinetik_core::Dims;
use cinetik_ir::plan::View;
use cinetik_kernels::{Matrix, Real};

use crate::context::Context;

/// A view whose lines come in runs.
pub struct Scattered {
    view: View,
    outer: Vec<(usize, usize)>,
}

impl Scattered {
    pub fn new(view: &View) -> Self {
        Self { outer: view.merged(0..view.shape.rank().saturating_sub(1)), view: view.clone() }
    }

    /// Calls `each` for the runs within `lines`, with where they lie among those lines.
    pub fn runs<T: Real>(
        &self,
        context: &Context<T>,
        lines: &Range<usize>,
        columns: &Range<usize>,
        each: impl Fn(Range<usize>, &Matrix<T>),
    ) {
        let (start, (width, step)) = (context.at(&self.view), self.view.line());
        let (length, stride) = self.outer.last().copied().unwrap_or((usize::MAX, self.view.row_stride));
        let mut line = lines.start;
        while line < lines.end {
            let (mut rest, mut offset) = (line, 0);
            for (length, stride) in self.outer.iter().rev() {
                (rest, offset) = (rest / length, offset + rest % length * stride);
            }
            let count = (length - line % length).min(lines.end - line);
            let run = start.skip(offset + rest * self.view.row_stride).matrix(Dims([count, width]), [stride, step]);
            let first = line - lines.start;
            each(first..first + count, &if width == 1 { run } else { run.columns(columns.clone()) });
            line += count;
        }
    }
}
