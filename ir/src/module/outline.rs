//! An op without its values. Large programs repeat a few such outlines, so the verifier and other walks
//! work each one out once.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashSet;

use super::{Module, Op, Value};
use crate::Attr;
use crate::table::Handle;

/// A table of outlines stops growing at this size, as a program with so many repeats few of them.
const MAX_OUTLINES: usize = 1 << 13;

/// The kind, the types and the attributes of a small op with no regions or successors.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Outline {
    kind: u64,
    /// Those of up to three operands and one result, as [`pair`]s.
    types: [u64; 2],
    slots: u64,
    discardable: u64,
}

impl Hash for Outline {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let rest = self.types[1].rotate_left(8) ^ self.slots.rotate_left(16) ^ self.discardable << 24;
        state.write_u64(self.kind ^ self.types[0] ^ rest);
    }
}

/// Two handles, each of which may be absent, in one word.
#[inline(always)]
fn pair<H: Handle>(low: Option<H>, high: Option<H>) -> u64 {
    let number = |handle: Option<H>| handle.map_or(0, |handle| handle.index() as u64 + 1);
    number(low) | number(high) << 32
}

impl Module {
    /// `None` for an op that has more than an outline holds.
    #[inline(always)]
    fn outline(&self, op: Op) -> Option<Outline> {
        let data = &self.ops[op];
        if data.nesting.is_some() || data.result_count > 1 {
            return None;
        }
        let ty = |value: Value| Some(self.ty(value));
        let result = self.results(op).get(0).and_then(ty);
        let types = match *self.operands(op) {
            [] => [0, pair(None, result)],
            [a] => [pair(ty(a), None), pair(None, result)],
            [a, b] => [pair(ty(a), ty(b)), pair(None, result)],
            [a, b, c] => [pair(ty(a), ty(b)), pair(ty(c), result)],
            _ => return None,
        };
        let slots = match *self.slots(op) {
            [] => 0,
            [a] => pair(a, None),
            [a, b] => pair(a, b),
            _ => return None,
        };
        Some(Outline { kind: data.def.kind.0, types, slots, discardable: pair::<Attr>(data.discardable, None) })
    }
}

/// Lets a walk skip an op if an earlier one had the same kind, types and attributes.
pub struct Lookalikes(FxHashSet<Outline>);

impl Default for Lookalikes {
    fn default() -> Self {
        Self(FxHashSet::with_capacity_and_hasher(112, Default::default()))
    }
}

impl Lookalikes {
    /// Notes an op. False only if one that was noted before differs from it in nothing but its place
    /// and which values it has.
    #[inline]
    pub fn is_new(&mut self, m: &Module, op: Op) -> bool {
        let Some(outline) = m.outline(op) else { return true };
        !self.0.contains(&outline) && self.note(outline)
    }

    #[cold]
    fn note(&mut self, outline: Outline) -> bool {
        self.0.len() == MAX_OUTLINES || self.0.insert(outline)
    }
}
