//! Sums of multiples of values.

use std::ops::{Add, Mul, Sub};

use smallvec::SmallVec;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_dialects::memref::MemRefBuild;
use spirula_ir::prelude::*;

use super::Interval;

/// A signed integer that is not taken apart any further.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Atom {
    /// A value of at most 64 bits.
    Value(Value),
    /// The size of a memref's dimension, whether or not an op asks for it.
    Size(Value, usize),
}

impl Atom {
    /// The value that must be defined for the atom to be known.
    pub fn value(self) -> Value {
        let (Atom::Value(value) | Atom::Size(value, _)) = self;
        value
    }

    /// The atom as an index.
    pub fn build(self, b: &mut Builder) -> Value {
        match self {
            Atom::Value(value) => b.resize(value, Type::INDEX, true),
            Atom::Size(memref, dim) => b.dim(memref, dim),
        }
    }
}

/// The factor of each of two operands, if a scalar is their weighted sum modulo its width. That of a constant by which
/// the other is multiplied or shifted is zero.
pub fn operand_factors(m: &Module, value: Value) -> Option<[i64; 2]> {
    let (Operation::Int(operation), &[a, b]) = eval::producer(m, value)? else { return None };
    let is_shift = |places: &i64| (0..m.int_width(m.ty(a)).unwrap_or(0).min(32).into()).contains(places);
    match operation {
        IntOp::Add => Some([1, 1]),
        IntOp::Sub => Some([1, -1]),
        IntOp::Mul => m.constant_int(b).map(|by| [by, 0]).or_else(|| Some([0, m.constant_int(a)?])),
        IntOp::Shl => Some([1 << m.constant_int(b).filter(is_shift)?, 0]),
        _ => None,
    }
}

/// `constant + factor * atom + ...`, as a true integer. No factor is zero, and no atom comes twice.
///
/// The numbers are wide enough for the few bounded steps that an analysis takes, as long as each
/// step multiplies by at most [`Linear::MAX_FACTOR`].
#[derive(Clone, Default, Debug)]
pub struct Linear {
    /// The part that is a number.
    pub constant: i128,
    /// Each atom with its factor.
    pub terms: SmallVec<[(Atom, i128); 2]>,
}

impl Linear {
    /// A sum with a larger factor is given up on.
    pub const MAX_FACTOR: i128 = 1 << 24;

    /// The number, if there is no atom.
    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// An atom's factor; 0 if it is absent.
    pub fn factor(&self, atom: Atom) -> i128 {
        self.terms.iter().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }

    /// The sum without an atom's term.
    pub fn without(&self, atom: Atom) -> Linear {
        Linear { constant: self.constant, terms: self.terms.iter().copied().filter(|term| term.0 != atom).collect() }
    }

    /// The sum with `by` in an atom's place.
    pub fn replaced(&self, atom: Atom, by: Linear) -> Linear {
        self.without(atom) + by * self.factor(atom)
    }

    /// Whether it has one value while an op runs, as all of its atoms come from outside.
    pub fn is_fixed_in(&self, m: &Module, op: impl Into<Op> + Copy) -> bool {
        !self.terms.iter().any(|(atom, _)| m.is_defined_inside(atom.value(), op))
    }

    /// The values that it may have, if its atoms have these and are unrelated.
    pub fn interval(&self, mut of_atom: impl FnMut(Atom) -> Interval) -> Interval {
        let constant = Interval::new(self.constant, self.constant);
        self.terms.iter().fold(constant, |total, &(atom, factor)| total.plus(of_atom(atom).times(factor)))
    }

    /// Its distances from the two ends of an interval. Neither is negative if it lies within.
    pub fn margins(&self, interval: Interval) -> [Linear; 2] {
        [self.clone() - interval.low, Linear::from(interval.high) - self.clone()]
    }

    /// Computes the sum as an index, which wraps.
    pub fn build(&self, b: &mut Builder) -> Value {
        self.terms.iter().fold(b.const_index(self.constant as i64), |total, &(atom, factor)| {
            let value = atom.build(b);
            let term = b.mul_const(value, factor as i64);
            b.addi(term, total)
        })
    }

    /// Whether it is small enough to work with.
    pub fn is_within_limits(&self) -> bool {
        let is_small = |term: &(Atom, i128)| term.1.abs() <= Linear::MAX_FACTOR;
        self.terms.len() <= 8 && self.terms.iter().all(is_small) && self.constant.abs() < 1 << 96
    }
}

impl PartialEq for Linear {
    fn eq(&self, other: &Linear) -> bool {
        (self.constant, self.terms.len()) == (other.constant, other.terms.len())
            && self.terms.iter().all(|&(atom, factor)| other.factor(atom) == factor)
    }
}

impl From<Atom> for Linear {
    fn from(atom: Atom) -> Linear {
        Linear { constant: 0, terms: SmallVec::from_elem((atom, 1), 1) }
    }
}

impl From<i128> for Linear {
    fn from(constant: i128) -> Linear {
        Linear { constant, terms: SmallVec::new() }
    }
}

impl<T: Into<Linear>> Add<T> for Linear {
    type Output = Linear;
    fn add(mut self, other: T) -> Linear {
        let other = other.into();
        self.constant += other.constant;
        for (atom, factor) in other.terms {
            match self.terms.iter_mut().find(|term| term.0 == atom) {
                Some(term) => term.1 += factor,
                None => self.terms.push((atom, factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self
    }
}

impl<T: Into<Linear>> Sub<T> for Linear {
    type Output = Linear;
    fn sub(self, other: T) -> Linear {
        self.add(other.into().mul(-1))
    }
}

impl Mul<i128> for Linear {
    type Output = Linear;
    fn mul(self, by: i128) -> Linear {
        let terms = self.terms.into_iter().map(|(atom, factor)| (atom, factor * by)).filter(|term| term.1 != 0);
        Linear { constant: self.constant * by, terms: terms.collect() }
    }
}
