//! What an SSA value holds while the program runs.

use std::cell::RefCell;
use std::num::NonZeroU64;
use std::rc::Rc;

use smallvec::SmallVec;
use spirula_ir::Op;

use super::views::View;

/// Names the op that made some poison, and why; see [`Machine::poison`](super::machine::Machine::poison).
pub(super) type Poison = NonZeroU64;

/// A number. It has no padding, as copying that after a narrower write stalls the processor.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(8))]
pub(super) struct Scalar {
    /// Zero-extended. They mean nothing if the number is poison, but [in a shader](super::unset).
    pub bits: u128,
    pub poison: Option<Poison>,
}

impl Scalar {
    #[inline]
    pub fn new(bits: impl Into<u128>) -> Self {
        Self { bits: bits.into(), poison: None }
    }

    #[inline]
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
    /// A struct or a tuple, or a variable of C++ that holds no number.
    Object(Rc<RefCell<Vec<Datum>>>),
}

/// The operands or the results of one op.
pub(super) type Data = SmallVec<[Datum; 4]>;

/// The lanes of a vector while they are computed.
pub(super) type Lanes = SmallVec<[Scalar; 16]>;

impl Default for Datum {
    fn default() -> Self {
        Self::Scalar(Scalar::default())
    }
}

impl From<Scalar> for Datum {
    #[inline]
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
    pub fn object(parts: impl IntoIterator<Item = Datum>) -> Self {
        Self::Object(Rc::new(RefCell::new(parts.into_iter().collect())))
    }

    /// What an object holds at `position`.
    pub fn part(&self, position: usize) -> Option<Datum> {
        if let Self::Object(parts) = self { parts.borrow().get(position).cloned() } else { None }
    }

    /// The numbers in it; a scalar has one.
    #[inline]
    pub fn lanes(&self) -> &[Scalar] {
        match self {
            Self::Scalar(scalar) => std::slice::from_ref(scalar),
            Self::Vector(lanes) => lanes,
            _ => &[],
        }
    }

    /// The number, if it is a scalar, or else zero.
    #[inline]
    pub fn scalar(&self) -> Scalar {
        if let Self::Scalar(scalar) = self { *scalar } else { Scalar::default() }
    }

    /// Its bits, if it is a scalar and not poison.
    #[inline]
    pub fn defined_bits(&self) -> Option<u128> {
        if let &Self::Scalar(Scalar { bits, poison: None }) = self { Some(bits) } else { None }
    }

    /// Its lanes, if it is a vector that shares them with no other.
    pub fn unshared_lanes(&mut self) -> Option<&mut [Scalar]> {
        if let Self::Vector(lanes) = self { Rc::get_mut(lanes) } else { None }
    }

    /// Its number, once it has dropped anything else that it held.
    #[inline]
    pub fn scalar_mut(&mut self) -> &mut Scalar {
        match self {
            Self::Scalar(scalar) => scalar,
            other => other.cleared(),
        }
    }

    #[cold]
    fn cleared(&mut self) -> &mut Scalar {
        *self = Self::default();
        self.scalar_mut()
    }
}
