//! What an SSA value holds while the program runs.

use std::num::NonZeroU32;
use std::rc::Rc;

use smallvec::SmallVec;
use spirula_ir::Op;

use super::views::View;

/// Names the op that made some poison, and why; see [`Machine::poison`](super::machine::Machine::poison).
pub(super) type Poison = NonZeroU32;

/// A number.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Scalar {
    /// Zero-extended. They mean nothing if the number is poison.
    pub bits: u128,
    pub poison: Option<Poison>,
}

impl Scalar {
    pub fn new(bits: impl Into<u128>) -> Self {
        Self { bits: bits.into(), poison: None }
    }

    pub fn index(value: i64) -> Self {
        Self::new(value as u64)
    }
}

#[derive(Clone)]
pub(super) enum Datum {
    /// Also stands for a token, and for poison of a type that is no number.
    Scalar(Scalar),
    /// The lanes, in row-major order.
    Vector(Rc<[Scalar]>),
    MemRef(Rc<View>),
    Function(Op),
}

/// The operands or the results of one op.
pub(super) type Data = SmallVec<[Datum; 2]>;

impl Default for Datum {
    fn default() -> Self {
        Self::Scalar(Scalar::default())
    }
}

impl From<Scalar> for Datum {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl From<View> for Datum {
    fn from(view: View) -> Self {
        Self::MemRef(Rc::new(view))
    }
}

impl Datum {
    /// The numbers in it; a scalar has one.
    #[inline]
    pub fn lanes(&self) -> &[Scalar] {
        match self {
            Self::Scalar(scalar) => std::slice::from_ref(scalar),
            Self::Vector(lanes) => lanes,
            Self::MemRef(_) | Self::Function(_) => &[],
        }
    }

    /// Its first lane.
    #[inline]
    pub fn scalar(&self) -> Scalar {
        self.lanes().first().copied().unwrap_or_default()
    }
}
