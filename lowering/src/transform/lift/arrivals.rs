//! The jumps that have been made, to blocks that are not placed yet.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::ub;
use spirula_ir::prelude::*;

/// Where a jump goes. Blocks are known by their position in reverse postorder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) enum Target {
    /// Forwards, to a block.
    Block(usize),
    /// Back to the header of a loop that is being built.
    Repeat(usize),
    /// Out of the region.
    Exit,
}

/// Some of the edges to one target, merged.
#[derive(Clone)]
pub(super) struct Arrival {
    pub edges: usize,
    /// Whether control took one of them.
    pub taken: Value,
    /// What it passed, if it did.
    pub arguments: Values,
}

/// The jumps made so far in one block of the output. At its end, control has taken exactly one.
#[derive(Default)]
pub(super) struct Arrivals {
    pub open: BTreeMap<Target, Arrival>,
    /// The blocks whose edges are all here, so that they can be placed.
    pub ready: BTreeSet<usize>,
}

impl Arrivals {
    /// Takes out the first block that can be placed.
    pub fn take_ready(&mut self) -> Option<(usize, Arrival)> {
        let block = self.ready.pop_first()?;
        Some((block, self.open.remove(&Target::Block(block))?))
    }
}

/// The constants that stand where a path has nothing to say, at the start of the region.
pub(super) struct Fillers {
    entry: Block,
    made: FxHashMap<(Type, Option<bool>), Value>,
}

impl Fillers {
    pub fn new(entry: Block) -> Fillers {
        Fillers { entry, made: FxHashMap::default() }
    }

    pub fn bool(&mut self, b: &mut Builder, value: bool) -> Value {
        let make = || b.at(b.start_of(self.entry), |b| b.const_bool(value));
        *self.made.entry((Type::I1, Some(value))).or_insert_with(make)
    }

    pub fn poison(&mut self, b: &mut Builder, ty: Type) -> Value {
        let make = || b.at(b.start_of(self.entry), |b| ub::Poison::build(b, ty).result(b));
        *self.made.entry((ty, None)).or_insert_with(make)
    }

    /// The arrival on a path that did not go to the target of `like`.
    pub fn absent(&mut self, b: &mut Builder, like: &Arrival) -> Arrival {
        let arguments = like.arguments.iter().map(|&argument| self.poison(b, b.ty(argument))).collect();
        Arrival { edges: 0, taken: self.bool(b, false), arguments }
    }

    /// The one value among `choices` that is no filler. It will do for all of them even if it comes
    /// from inside an arm, as it is then handed out like any other value.
    pub fn only_real(&self, m: &Module, choices: &[Value]) -> Option<Value> {
        let is_filler = |value: Value| self.made.get(&(m.ty(value), None)) == Some(&value);
        let mut real = choices.iter().copied().filter(|&value| !is_filler(value));
        let first = real.next().unwrap_or(choices[0]);
        real.all(|value| value == first).then_some(first)
    }

    pub fn erase_unused(self, m: &mut Module) {
        for op in self.made.into_values().filter_map(|value| m.defining_op(value)).collect::<Vec<_>>() {
            if !m.is_erased(op) && m.is_dead(op) {
                m.erase(op);
            }
        }
    }
}
