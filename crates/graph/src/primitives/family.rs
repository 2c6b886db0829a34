//! What a family of primitives defines, and what follows from that for all of them.

use std::ops::RangeInclusive;

use cinetik_core::{DataType, Dictionary, Result, Shape, ensure, failed, invalid};
use cinetik_ir::{self as ir, Id};

use super::{OpCode, Primitive};
use crate::graph::infer::Trust;
use crate::lower::Lowering;
use crate::{DynamicAxes, Type, Variable};

/// Primitives that are alike. Inputs come in the order of the op's parameters, and all attributes are row-major.
pub(crate) trait Family {
    fn code(&self) -> OpCode;

    /// The primitive that `code` and `attributes` describe, or `None` if `code` is of another family.
    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>>
    where
        Self: Sized;

    /// The inverse of `read`. The inputs' ranks, where known, let it normalise axes as CNTK does.
    fn attributes(&self, _inputs: &[Type]) -> Dictionary {
        Dictionary::new()
    }

    /// The op with what the graph around it tells beyond types, such as the value of a constant, if that is news.
    fn completed(&self, _inputs: &[Variable]) -> Result<Option<Primitive>> {
        Ok(None)
    }

    /// How many inputs it takes. No other method sees another number.
    fn arity(&self) -> RangeInclusive<usize>;

    fn output_count(&self) -> usize {
        1
    }

    /// The outputs' shapes, given inputs whose ranks are all known. It settles an input's [`Shape::INFERRED`]
    /// dimensions by writing them. Errors need not name the op or its inputs.
    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>>;

    /// The output's likely shape while some ranks are unknown, from which inference around a loop can start.
    fn guess_shape(&self, _inputs: &mut [Shape]) -> Option<Shape> {
        None
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        Ok(DynamicAxes::common(inputs))
    }

    /// Corrects outputs that are not dense, of the inputs' element type, and in need of a gradient if any input is.
    fn adjust(&self, _inputs: &[Type], _outputs: &mut [Type]) {}

    /// Whether the inputs may differ in element type.
    fn mixes_data_types(&self) -> bool {
        false
    }

    /// If the output has a new sequence axis: what precedes the first input's uid in its name.
    fn new_axis_prefix(&self) -> Option<&str> {
        None
    }

    /// Whether `lower` gets all inputs that have dynamic axes in one space of rows.
    fn aligns_rows(&self) -> bool {
        true
    }

    /// Whether `lower` needs the numbers of this input. If not it gets zeros of the same type.
    fn reads(&self, _input: usize) -> bool {
        true
    }

    /// Builds the outputs. Every shape is concrete by now. A result is broadcast to its type in `outputs`.
    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>>;
}

/// Defines [`Primitive`] with one variant for each family.
macro_rules! families {
    ($($family:ident,)+) => {
        /// An op that model files hold, with its attributes.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Primitive {
            $($family($family),)+
        }

        $(impl From<$family> for Primitive {
            fn from(op: $family) -> Self {
                Self::$family(op)
            }
        })+

        impl Primitive {
            pub(crate) fn family(&self) -> &dyn Family {
                match self {
                    $(Self::$family(op) => op,)+
                }
            }

            /// The inverse of [`Primitive::attributes`].
            pub fn from_attributes(code: OpCode, attributes: &cinetik_core::Dictionary) -> cinetik_core::Result<Self> {
                $(if let Some(op) = $family::read(code, attributes).map_err(|error| error.within(code.name()))? {
                    return Ok(op.into());
                })+
                Err(cinetik_core::failed!("primitive {} is not supported", code.name()))
            }
        }
    };
}

pub(crate) use families;

impl Primitive {
    pub fn code(&self) -> OpCode {
        self.family().code()
    }

    /// Whether it brings all its inputs that have dynamic axes to the same ones.
    pub fn aligns_rows(&self) -> bool {
        self.family().aligns_rows()
    }

    /// The attributes under CNTK's keys and in its types, for an op with these `inputs`.
    ///
    /// Shapes and static axes in it are row-major, like all others, so a file holds each reversed: `Static(i)` is its
    /// axis `-1 - i`. Everything else, the order of lists included, is exactly as in a file.
    pub fn attributes(&self, inputs: &[Type]) -> Dictionary {
        self.family().attributes(inputs)
    }

    /// The types of the outputs, as far as those of the `inputs` tell. It may settle dimensions of the inputs.
    pub(crate) fn infer(&self, inputs: &mut [Type], data_type: Option<DataType>, trust: Trust) -> Result<Vec<Type>> {
        let family = self.family();
        let (arity, given) = (family.arity(), inputs.len());
        ensure!(given >= *arity.start(), "it takes at least {} operands, not {given}", arity.start());
        ensure!(given <= *arity.end(), "it takes at most {} operands, not {given}", arity.end());
        let mut sequence_axes = inputs.iter().map(|input| &input.axes).filter(|axes| axes.is_sequence());
        if let Some(first) = sequence_axes.next().filter(|_| family.aligns_rows())
            && sequence_axes.any(|other| other != first)
        {
            return Err(failed!("the operands have different sequence axes: see reconcile_dynamic_axes"));
        }
        let axes = family.dynamic_axes(inputs)?;
        let mut shapes: Vec<_> = inputs.iter().map(|input| input.shape.clone()).collect();
        let results = if shapes.iter().any(Shape::is_unknown) {
            // Beside a placeholder that stands for a model's input, a bias says nothing of the result's shape.
            let guess = (axes != DynamicAxes::Unknown).then(|| family.guess_shape(&mut shapes)).flatten();
            vec![guess.filter(|shape| trust.accepts(shape)).unwrap_or_else(Shape::unknown); family.output_count()]
        } else {
            let results = family.shapes(&mut shapes)?;
            inputs.iter_mut().zip(shapes).for_each(|(input, shape)| input.shape = shape);
            results
        };
        let needs_gradient = inputs.iter().any(|input| input.needs_gradient);
        let output = |shape| Type { shape, data_type, axes: axes.clone(), is_sparse: false, needs_gradient };
        let mut outputs: Vec<_> = results.into_iter().map(output).collect();
        family.adjust(inputs, &mut outputs);
        outputs.iter().try_for_each(Type::check_size)?;
        Ok(outputs)
    }
}

/// The shape to which `shapes` broadcast as in NumPy. An inferred dimension is settled to that of the result.
pub fn broadcast_shapes(shapes: &mut [Shape]) -> Result<Shape> {
    let rank = shapes.iter().map(Shape::rank).max().unwrap_or(0);
    let mut result = Shape::from(vec![1; rank]);
    for (inward, size) in result.iter_mut().rev().enumerate() {
        let dims = || shapes.iter().filter_map(|shape| shape.iter().rev().nth(inward).copied());
        let mut sizes = dims().filter(|&dim| Shape::is_size(dim) && dim != 1);
        let fixed = sizes.next();
        if let (Some(one), Some(other)) = (fixed, sizes.find(|&dim| Some(dim) != fixed)) {
            let axis = -1 - inward as isize;
            return Err(invalid!("sizes {one} and {other} on axis {axis} differ, and neither is 1"));
        }
        let has = |wanted| dims().any(|dim| dim == wanted);
        *size = fixed.or([Shape::FREE, 1].into_iter().find(|&dim| has(dim))).unwrap_or(Shape::INFERRED);
    }
    for shape in shapes {
        let dims = shape.iter_mut().rev().zip(result.iter().rev());
        dims.filter(|(dim, _)| **dim == Shape::INFERRED).for_each(|(dim, size)| *dim = *size);
    }
    Ok(result)
}
