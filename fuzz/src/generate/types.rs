//! The types of generated values, and literals of them.

use std::fmt::{self, Display};

use spirula::ir::FloatKind;

use super::dice::Dice;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Scalar {
    Int(u32),
    Index,
    Float(FloatKind),
}

/// A scalar, or a vector of this shape.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Ty {
    pub scalar: Scalar,
    pub shape: &'static [usize],
}

pub(super) const I1: Ty = Ty::of(Scalar::Int(1));
pub(super) const I32: Ty = Ty::of(Scalar::Int(32));
pub(super) const INDEX: Ty = Ty::of(Scalar::Index);

/// The scalars that every device has, or emulates exactly.
pub(super) const PORTABLE: &[Scalar] = &[
    Scalar::Int(1),
    Scalar::Int(8),
    Scalar::Int(16),
    Scalar::Int(32),
    Scalar::Int(64),
    Scalar::Float(FloatKind::F32),
    Scalar::Float(FloatKind::F64),
];

pub(super) const UNUSUAL: &[Scalar] = &[
    Scalar::Int(3),
    Scalar::Int(13),
    Scalar::Int(24),
    Scalar::Int(47),
    Scalar::Int(128),
    Scalar::Index,
    Scalar::Float(FloatKind::F16),
    Scalar::Float(FloatKind::BF16),
];

pub(super) const VECTOR_SHAPES: &[&[usize]] = &[&[1], &[2], &[3], &[4], &[4], &[5], &[8], &[16], &[2, 3], &[4, 4]];

impl Ty {
    pub const fn of(scalar: Scalar) -> Ty {
        Ty { scalar, shape: &[] }
    }

    /// The same shape, of another scalar.
    pub fn with(self, scalar: Scalar) -> Ty {
        Ty { scalar, ..self }
    }

    pub fn element(self) -> Ty {
        Ty::of(self.scalar)
    }

    pub fn is_vector(self) -> bool {
        !self.shape.is_empty()
    }

    pub fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::Float(_))
    }

    pub fn width(self) -> u32 {
        match self.scalar {
            Scalar::Int(width) => width,
            Scalar::Index => 64,
            Scalar::Float(kind) => kind.width(),
        }
    }

    /// The literal with these bits, or with them in every lane.
    pub fn splat(self, bits: u128) -> String {
        let literal = self.scalar_literal(bits);
        if self.is_vector() { format!("dense<{literal}>") } else { literal }
    }

    /// A literal whose lanes `bits` gives in turn.
    pub fn literal(self, mut bits: impl FnMut() -> u128) -> String {
        fn nested(shape: &[usize], lane: &mut impl FnMut() -> String) -> String {
            match shape {
                [] => lane(),
                [count, inner @ ..] => format!("[{}]", list((0..*count).map(|_| nested(inner, lane)))),
            }
        }
        let lanes = nested(self.shape, &mut || self.scalar_literal(bits()));
        if self.is_vector() { format!("dense<{lanes}>") } else { lanes }
    }

    fn scalar_literal(self, bits: u128) -> String {
        let unused = 128 - self.width();
        match self.scalar {
            Scalar::Float(_) => format!("{:#x}", bits << unused >> unused),
            Scalar::Int(1) => (bits & 1).to_string(),
            _ => ((bits << unused) as i128 >> unused).to_string(),
        }
    }

    /// The bits of a number near 1 if the type is a float, and else any bits.
    pub fn ordinary_sample(self, dice: &mut Dice) -> u128 {
        match self.scalar {
            Scalar::Float(kind) => kind.round(dice.below(1 << 24) as f64 / 4_194_301.0 - 2.0),
            _ => u128::from(dice.bits()) << 64 | u128::from(dice.bits()),
        }
    }

    /// The bits of a number: often one at which some operation has a special case.
    pub fn sample(self, dice: &mut Dice) -> u128 {
        let (any, top) = (u128::from(dice.bits()) << 64 | u128::from(dice.bits()), 1u128 << (self.width() - 1));
        let Scalar::Float(kind) = self.scalar else {
            let (small, power) = (dice.below(20) as u128, 1u128 << dice.below(self.width() as usize));
            return dice.pick(&[
                0,
                1,
                u128::MAX,
                top,
                top - 1,
                power,
                power - 1,
                small,
                small.wrapping_neg(),
                any,
                any,
                any,
            ]);
        };
        let edges = [0.0, 0.5, 1.0, 1.5, 2.5, 0.499_999_97, 16_777_217.0, 2_147_483_648.0, f64::INFINITY, f64::NAN];
        let magnitude = match dice.below(8) {
            0 => return any,
            1 | 2 => dice.pick(&edges),
            3 => dice.below(100) as f64,
            _ => dice.below(1 << 24) as f64 / 131_071.0,
        };
        kind.round(magnitude) | if dice.one_in(3) { top } else { 0 }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_vector() {
            let shape: String = self.shape.iter().map(|size| format!("{size}x")).collect();
            return write!(f, "vector<{shape}{}>", self.element());
        }
        match self.scalar {
            Scalar::Int(width) => write!(f, "i{width}"),
            Scalar::Index => f.write_str("index"),
            Scalar::Float(kind) => f.write_str(kind.name()),
        }
    }
}

/// Items with commas between them.
pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
