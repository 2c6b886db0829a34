use cinetik_core::{Axis, Shape};

use crate::primitives::Shaping;
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    /// The same elements under another shape, of which one dimension may be inferred.
    pub fn reshape(x: Variable, shape: Shape; name: String) {
        Function::primitive(Shaping::Reshape { shape }, [x], &name)
    }

    /// The items from `begin_index` up to `end_index` along `axis`. Negative indices count from the end.
    pub fn slice(x: Variable, axis: Axis, begin_index: isize, end_index: isize; name: String) {
        Function::primitive(Shaping::Slice { axis, begin: begin_index as i32, end: end_index as i32 }, [x], &name)
    }

    /// Joins `inputs` along `axis`.
    pub fn splice(inputs: Vec<Variable>; axis: Axis = -1, name: String) {
        Function::primitive(Shaping::Splice { axis }, inputs, &name)
    }
}
