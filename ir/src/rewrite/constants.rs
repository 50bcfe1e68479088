//! Keeping one op for each constant, at the start of its function.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::{Attr, Block, Builder, Module, Op, OpKind, Traits, Type};

impl Module {
    /// The first block that the constants of an op can stand in: the entry of the closest isolated region around it.
    pub fn constant_home(&self, op: Op) -> Block {
        let is_outermost = |&op: &Op| {
            self.parent_op(op)
                .is_none_or(|parent| self.has(parent, Traits::ISOLATED) || self.parent_op(parent).is_none())
        };
        let outermost = std::iter::once(op).chain(self.ancestors(op)).find(is_outermost);
        outermost.and_then(|op| self.entry_block(self.parent_region(op)?)).expect("the op is in a region")
    }
}

/// The constants of one region, each defined once, at the start of the entry block.
#[derive(Default)]
pub struct ConstantPool {
    home: Option<Block>,
    /// The last of the constants that lead the entry block.
    last: Option<Op>,
    known: FxHashMap<(OpKind, Option<Attr>, Type), Op>,
}

impl ConstantPool {
    /// Forgets all constants, and gathers further ones in `home`.
    pub fn restart(&mut self, home: Block) {
        (self.home, self.last) = (Some(home), None);
        // Clearing takes time by capacity, which one large function must not cost all later ones.
        if self.known.capacity() > 4 * self.known.len() + 256 {
            self.known = FxHashMap::default();
        }
        self.known.clear();
    }

    /// Replaces a constant op with an equal one that the pool has, or else adds it. Returns whether
    /// it was added. The pool's ops must not be erased before the next restart.
    ///
    /// Constants that lead the entry block stay in order, and each other goes before them all. That
    /// is MLIR's order, which users' tests spell out.
    pub fn add(&mut self, b: &mut Builder, op: Op) -> bool {
        let home = self.home.expect("the pool was started");
        let result = b.result(op, 0);
        match self.known.entry((b.kind(op), b.constant(result), b.ty(result))) {
            Entry::Occupied(known) => {
                b.replace_with(op, *known.get());
                return false;
            }
            Entry::Vacant(place) => place.insert(op),
        };
        if b.parent_block(op) == Some(home) && b.prev_op(op) == self.last {
            self.last = Some(op);
        } else {
            b.move_op(op, b.start_of(home));
            self.last.get_or_insert(op);
        }
        true
    }
}
