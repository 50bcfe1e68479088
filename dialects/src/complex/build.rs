//! Short ways to take complex numbers apart and to put them together.

use spirula_ir::prelude::*;

use super::{Create, Im, Re};

/// The two floats of a complex number.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Parts {
    /// The real part.
    pub re: Value,
    /// The imaginary part.
    pub im: Value,
}

impl Parts {
    /// What `change` makes of each part.
    pub fn map(self, mut change: impl FnMut(Value) -> Value) -> Parts {
        Parts { re: change(self.re), im: change(self.im) }
    }
}

/// Builds `complex` ops, and returns their values.
pub trait ComplexBuild {
    /// The number with these parts.
    fn complex(&mut self, parts: Parts) -> Value;
    /// The parts of a number. It builds nothing for one that was just put together.
    fn complex_parts(&mut self, number: Value) -> Parts;
}

impl ComplexBuild for Builder<'_> {
    fn complex(&mut self, Parts { re, im }: Parts) -> Value {
        let ty = TypeData::Complex(self.ty(re));
        let ty = self.intern_type(ty);
        Create::build(self, re, im, ty).result(self)
    }

    fn complex_parts(&mut self, number: Value) -> Parts {
        match self.defined_by::<Create>(number) {
            Some(create) => Parts { re: create.real(self), im: create.imaginary(self) },
            None => Parts { re: Re::build(self, number).result(self), im: Im::build(self, number).result(self) },
        }
    }
}
