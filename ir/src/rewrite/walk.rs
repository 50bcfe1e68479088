//! The walk that also visits what a rewrite builds.

use crate::{Block, Builder, Module, Op, Result};

impl Builder<'_> {
    /// Offers each op inside `root` to `rewrite`, outer ones first, with the builder before it.
    ///
    /// `rewrite` says whether it changed anything. If it did, the ops that it put before the op are offered
    /// next, and then the op again if it is still there.
    pub fn rewrite_all(&mut self, root: Op, rewrite: &mut impl FnMut(&mut Builder, Op) -> Result<bool>) -> Result<()> {
        for position in 0..self.regions(root).len() {
            let mut next_block = self.entry_block(self.region(root, position));
            while let Some(block) = next_block {
                let mut cursor = Cursor::new(block);
                while let Some(op) = cursor.pending(self) {
                    self.go_before(op);
                    if !rewrite(self, op)? {
                        if !self.regions(op).is_empty() {
                            self.rewrite_all(op, rewrite)?;
                        }
                        cursor.pass(op);
                    }
                }
                next_block = self.next_block(block);
            }
        }
        Ok(())
    }
}

/// A place in a block that stays valid while the ops after it are replaced.
pub(crate) struct Cursor {
    block: Block,
    /// The last op that is done with.
    passed: Option<Op>,
}

impl Cursor {
    pub fn new(block: Block) -> Cursor {
        Cursor { block, passed: None }
    }

    /// The first op that has not been passed.
    #[inline]
    pub fn pending(&mut self, m: &Module) -> Option<Op> {
        while let Some(erased) = self.passed.filter(|&op| m.is_erased(op)) {
            self.passed = m.prev_op(erased);
        }
        self.passed.map_or_else(|| m.first_op(self.block), |op| m.next_op(op))
    }

    #[inline]
    pub fn pass(&mut self, op: Op) {
        self.passed = Some(op);
    }
}
