//! An op without its values. Large programs repeat a few such outlines, so the verifier and the
//! printer work each one out once.

use super::{Module, Op};
use crate::table::Handle;
use crate::{OpKind, Type};

/// The kind, the types and the attributes of a small op with no regions or successors.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Outline {
    kind: OpKind,
    /// A one, then 32 bits for each operand's type.
    types: u128,
    result: Option<Type>,
    attrs: u64,
}

impl Module {
    /// `None` for an op that has more than an outline holds.
    #[inline]
    pub(crate) fn outline(&self, op: Op) -> Option<Outline> {
        let (data, slots) = (&self.ops[op], self.slots(op));
        let is_small = data.operand_count <= 3 && data.result_count <= 1 && slots.len() <= 2;
        if !is_small || data.nesting.is_some() || data.discardable.is_some() {
            return None;
        }
        let types = self.operands(op).iter().fold(1, |all, &value| all << 32 | self.ty(value).index() as u128);
        let attrs = slots.iter().fold(0, |all, attr| all << 32 | attr.map_or(0, |attr| attr.index() as u64 + 1));
        Some(Outline { kind: data.def.kind, types, result: self.results(op).get(0).map(|value| self.ty(value)), attrs })
    }
}
