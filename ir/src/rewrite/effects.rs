//! What an op does besides computing its results.

use crate::{Module, Op, Traits};

bitflags::bitflags! {
    /// What an op may do besides computing its results.
    #[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
    pub struct Effects: u8 {
        /// It reads memory.
        const READ = 1;
        /// It allocates memory.
        const ALLOCATE = 1 << 1;
        /// It writes or frees memory, or does anything else that a program can observe.
        const WRITE = 1 << 2;
    }
}

impl Effects {
    /// The effects of an op with these traits, leaving out those of the ops inside it.
    #[inline]
    pub fn of_traits(traits: Traits) -> Effects {
        let bounded = Traits::NO_EFFECTS | Traits::RECURSIVE_EFFECTS | Traits::READS | Traits::ALLOCATES;
        if !traits.intersects(bounded) {
            return Effects::all();
        }
        let mut effects = Effects::empty();
        effects.set(Effects::READ, traits.contains(Traits::READS));
        effects.set(Effects::ALLOCATE, traits.contains(Traits::ALLOCATES));
        effects.set(Effects::WRITE, traits.intersects(Traits::WRITES | Traits::FREES));
        effects
    }
}

/// An interface for a loop: tells whether it is known never to end. That counts as an effect, as what
/// follows the loop must not run.
pub struct Endless(pub fn(&Module, Op) -> bool);

impl Module {
    /// The effects of an op, leaving out those of the ops inside it.
    #[inline]
    pub fn own_effects(&self, op: Op) -> Effects {
        let traits = self.def(op).traits;
        let has_memref = || self.operands(op).iter().any(|&operand| self.is_memref(self.ty(operand)));
        if traits.contains(Traits::PURE_ON_TENSORS) && !has_memref() {
            Effects::empty()
        } else {
            Effects::of_traits(traits)
        }
    }

    /// Whether an op, or one that it runs, may have any of `effects`.
    #[inline]
    pub fn may_have(&self, op: impl Into<Op>, effects: Effects) -> bool {
        let op = op.into();
        let traits = self.def(op).traits;
        self.own_effects(op).intersects(effects)
            || traits.contains(Traits::RECURSIVE_EFFECTS) && self.regions_may_have(op, effects)
    }

    fn regions_may_have(&self, op: Op, effects: Effects) -> bool {
        let is_endless = || self.def(op).interface().is_some_and(|Endless(holds)| holds(self, op));
        effects.contains(Effects::WRITE) && is_endless() || self.children(op).any(|child| self.may_have(child, effects))
    }

    /// Whether nothing would miss the op if its results were unused.
    #[inline]
    pub fn is_removable(&self, op: impl Into<Op>) -> bool {
        let op = op.into();
        !self.def(op).traits.intersects(Traits::TERMINATOR | Traits::SYMBOL) && !self.may_have(op, Effects::WRITE)
    }

    /// Whether the op is removable, and its results are unused.
    #[inline]
    pub fn is_dead(&self, op: impl Into<Op>) -> bool {
        let op = op.into();
        !self.has_used_results(op) && self.is_removable(op)
    }
}
