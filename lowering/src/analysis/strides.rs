//! How far an access moves from one iteration of a loop to the next. It guides choices, and proves nothing.

use std::ops::Add;

use spirula_dialects::{scf, shapes};
use spirula_ir::prelude::*;

use super::accesses::ArrayRef;
use super::ranges::{Atom, Form, Linear, Ranges};

/// How many definitions are followed from a subscript.
const MAX_DEPTH: u32 = 5;

/// The distance between what an access touches in consecutive iterations.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Stride {
    Elements(i128),
    /// Rows whose length only the run can tell.
    Rows,
    Irregular,
}

impl Stride {
    pub const ZERO: Stride = Stride::Elements(0);

    /// Whether the access stays in place, or goes on to a neighbouring element.
    pub fn is_contiguous(self) -> bool {
        matches!(self, Stride::Elements(-1..=1))
    }

    /// Whether the access goes on to a neighbouring element.
    pub fn is_unit(self) -> bool {
        matches!(self, Stride::Elements(-1 | 1))
    }

    /// `None` stands for a factor that only the run can tell.
    fn times(self, factor: Option<i128>) -> Stride {
        match (self, factor) {
            (Stride::ZERO | Stride::Irregular, _) => self,
            (Stride::Elements(count), Some(factor)) => count.checked_mul(factor).map_or(Stride::Rows, Stride::Elements),
            _ => Stride::Rows,
        }
    }
}

impl Add for Stride {
    type Output = Stride;

    fn add(self, other: Stride) -> Stride {
        match (self, other) {
            (Stride::Elements(first), Stride::Elements(second)) => Stride::Elements(first.saturating_add(second)),
            (Stride::Irregular, _) | (_, Stride::Irregular) => Stride::Irregular,
            _ => Stride::Rows,
        }
    }
}

/// The stride of an access as one loop counts, while the counters of all others stand still.
pub(crate) fn stride(m: &Module, ranges: &mut Ranges, access: &ArrayRef, each: scf::For) -> Stride {
    let (Some(subscripts), Some(layout)) = (&access.subscripts, shapes::strides(m, m.ty(access.memref))) else {
        return Stride::Irregular;
    };
    let (mut growth, mut total) = (Growth { m, ranges, each }, Stride::ZERO);
    for (subscript, &elements) in subscripts.iter().zip(&layout.strides) {
        total = total + growth.of_sum(subscript, MAX_DEPTH).times((elements != DYNAMIC).then_some(elements.into()));
    }
    total.times(m.constant_int(each.step(m)).map(i128::from))
}

/// By how much integers grow when a loop's counter grows by one, if nothing wraps around.
struct Growth<'a> {
    m: &'a Module,
    ranges: &'a mut Ranges,
    each: scf::For,
}

impl Growth<'_> {
    fn of_sum(&mut self, sum: &Linear, depth: u32) -> Stride {
        let terms = sum.terms.iter().map(|&(atom, factor)| self.of_value(atom.value(), depth).times(Some(factor)));
        terms.fold(Stride::ZERO, Stride::add)
    }

    fn of_value(&mut self, value: Value, depth: u32) -> Stride {
        let m = self.m;
        if value == self.each.induction_var(m) {
            return Stride::Elements(1);
        }
        if !m.is_defined_inside(value, self.each) {
            return Stride::ZERO;
        }
        let Some(depth) = depth.checked_sub(1) else { return Stride::Irregular };
        let form = if m.ty(value) == Type::INDEX || m.ty(value) == Type::I32 || m.ty(value) == Type::I64 {
            self.ranges.form(m, Atom::Value(value))
        } else {
            Form::Opaque
        };
        match form {
            Form::Counter(_) => Stride::ZERO,
            Form::Wrapping(sum, _) => self.of_sum(&sum, depth),
            Form::Product([x, y]) => self.of_value(x, depth).times(None) + self.of_value(y, depth).times(None),
            // A clamped index mostly moves as it would without the clamp.
            Form::Extreme { operands: [x, y], .. } => self.of_value(x, depth) + self.of_value(y, depth),
            _ => {
                let op = m.defining_op(value).filter(|&op| m.regions(op).is_empty());
                let is_fixed =
                    op.is_some_and(|op| m.operands(op).iter().all(|&it| self.of_value(it, depth) == Stride::ZERO));
                if is_fixed { Stride::ZERO } else { Stride::Irregular }
            }
        }
    }
}
