//! Functions of single elements, with broadcasting.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape};
use cinetik_ir::{self as ir, Id};

use super::{Family, OpCode, broadcast_shapes};
use crate::lower::Lowering;

macro_rules! elementwise {
    ($b:ident; $($name:ident($($arg:ident),+) = $value:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Elementwise {
            $($name,)+
        }

        impl Elementwise {
            const ALL: &[(Self, OpCode, usize)] = &[$((Self::$name, OpCode::$name, [$(stringify!($arg)),+].len())),+];

            fn build(self, $b: &Lowering, inputs: &[Id]) -> Id {
                match (self, inputs) {
                    $((Self::$name, &[$($arg),+]) => $value,)+
                    _ => unreachable!("inference has counted the operands"),
                }
            }
        }
    };
}

elementwise! { b;
    NoOp(x) = x;
    Negate(x) = b.neg(x);
    StableSigmoid(x) = b.sigmoid(x);
    Tanh(x) = b.tanh(x);
    Reciprocal(x) = b.select(x, b.div(1.0, x), 0.0);
    ReLU(x) = b.max(x, 0.0);
    Plus(x, y) = b.add(x, y);
    Minus(x, y) = b.sub(x, y);
    ElementTimes(x, y) = b.mul(x, y);
}

impl Family for Elementwise {
    fn code(&self) -> OpCode {
        Self::ALL[*self as usize].1
    }

    fn read(code: OpCode, _: &Dictionary) -> Result<Option<Self>> {
        Ok(Self::ALL.iter().find(|entry| entry.1 == code).map(|entry| entry.0))
    }

    fn arity(&self) -> RangeInclusive<usize> {
        let count = Self::ALL[*self as usize].2;
        count..=count
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        Ok(vec![broadcast_shapes(inputs)?])
    }

    fn guess_shape(&self, inputs: &mut [Shape]) -> Option<Shape> {
        let mut known: Vec<_> = inputs.iter().filter(|shape| shape.is_concrete()).cloned().collect();
        // A lone number, such as the 1 in `1 - gate`, says nothing.
        broadcast_shapes(&mut known).ok().filter(|shape| !shape.is_scalar())
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], _: &[ir::Type]) -> Result<Vec<Id>> {
        Ok(vec![self.build(b, inputs)])
    }
}
