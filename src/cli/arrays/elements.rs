//! The elements of an array, as numbers and as text.

use spirula_ir::{FloatKind, little_endian};

use super::Array;
use super::dtype::Kind;

/// An array with more elements is shown by a few from each end.
const MAX_SHOWN: usize = 64;
const SHOWN_AT_EACH_END: usize = 3;

impl Array {
    /// How many scalars it has. A complex number is two.
    pub(super) fn scalar_count(&self) -> usize {
        self.bytes / self.header.dtype.scalar_bytes()
    }

    pub(super) fn scalar(&self, at: usize) -> &[u8] {
        let size = self.header.dtype.scalar_bytes();
        &self.memory()[at * size..][..size]
    }

    /// A scalar, unless it is a float.
    pub(super) fn integer(&self, at: usize) -> Option<i128> {
        let (dtype, bits) = (self.header.dtype, little_endian(self.scalar(at)));
        let spare = 128 - 8 * dtype.scalar_bytes();
        let value = if dtype.kind == Kind::Signed { (bits << spare) as i128 >> spare } else { bits as i128 };
        dtype.float_kind().is_none().then_some(value)
    }

    pub(super) fn number(&self, at: usize) -> f64 {
        match self.header.dtype.float_kind() {
            Some(kind) => kind.to_f64(little_endian(self.scalar(at))),
            None => self.integer(at).unwrap_or(0) as f64,
        }
    }

    /// An element as text.
    pub(super) fn show(&self, element: usize) -> String {
        let dtype = self.header.dtype;
        let float = |at| match dtype.float_kind() {
            Some(FloatKind::F64) => format!("{:?}", self.number(at)),
            _ => format!("{:?}", self.number(at) as f32),
        };
        match (dtype.kind, self.integer(element)) {
            (Kind::Complex, _) => format!("({}, {})", float(2 * element), float(2 * element + 1)),
            (Kind::Bool, value) => (value != Some(0)).to_string(),
            (_, Some(value)) => value.to_string(),
            (_, None) => float(element),
        }
    }

    /// The shape, the type and the elements, or some of them, on one line.
    pub fn summary(&self) -> String {
        let (shape, dtype) = (&self.header.shape, self.header.dtype);
        let count = self.bytes / dtype.bytes;
        let listed = |elements: std::ops::Range<usize>| Vec::from_iter(elements.map(|at| self.show(at))).join(", ");
        let elements = match count {
            0 => "[]".into(),
            1..=MAX_SHOWN => self.nested_lists(shape, 0),
            _ => format!("[{}, ..., {}]", listed(0..SHOWN_AT_EACH_END), listed(count - SHOWN_AT_EACH_END..count)),
        };
        format!("{}: {dtype}{shape:?} {elements}", self.name)
    }

    /// The part of the array that has this shape, and that comes after `before` others like it.
    fn nested_lists(&self, shape: &[usize], before: usize) -> String {
        let Some((&rows, inner)) = shape.split_first() else { return self.show(before) };
        format!("[{}]", Vec::from_iter((0..rows).map(|row| self.nested_lists(inner, before * rows + row))).join(", "))
    }
}
