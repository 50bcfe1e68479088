//! The ops that the greedy driver has yet to look at.

use crate::{Listener, Module, Op, SideTable, Traits};

/// A stack of distinct ops. As a listener, it takes in the ops for which an edit may have made a
/// new rewrite possible.
pub(super) struct Worklist<'l> {
    stack: Vec<Op>,
    is_queued: SideTable<Op, bool>,
    observer: &'l mut dyn Listener,
}

impl<'l> Worklist<'l> {
    /// An empty list that passes each edit on to `observer`.
    pub fn new(observer: &'l mut dyn Listener) -> Worklist<'l> {
        Worklist { stack: Vec::new(), is_queued: SideTable::new(), observer }
    }

    pub fn observer(&mut self) -> &mut dyn Listener {
        self.observer
    }

    #[inline]
    pub fn push(&mut self, op: Op) {
        if !std::mem::replace(&mut self.is_queued[op], true) {
            self.stack.push(op);
        }
    }

    /// Queues an op again, unless it is a loop or branch with so many values that looking at it once for
    /// each would take quadratic time. The next round sees that.
    #[inline]
    fn revisit(&mut self, m: &Module, op: Op) {
        const MAX_VALUES: usize = 128;
        if m.operands(op).len() + m.results(op).len() <= MAX_VALUES || m.regions(op).is_empty() {
            self.push(op);
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Op> {
        self.stack.pop().inspect(|&op| self.is_queued[op] = false)
    }

    pub fn reverse(&mut self) {
        self.stack.reverse();
    }

    pub fn clear(&mut self) {
        while self.pop().is_some() {}
    }
}

impl Listener for Worklist<'_> {
    fn inserted(&mut self, m: &Module, op: Op) {
        self.observer.inserted(m, op);
        self.push(op);
    }

    fn modified(&mut self, m: &Module, op: Op) {
        self.observer.modified(m, op);
        // Other changes reach the ops around them in the next round. Looking at a large op again for
        // each change inside it would take quadratic time.
        if m.has(op, Traits::RETURN_LIKE)
            && let Some(parent) = m.parent_op(op).filter(|&parent| !m.has(parent, Traits::ISOLATED))
        {
            self.revisit(m, parent);
        }
        self.revisit(m, op);
    }

    fn erasing(&mut self, m: &Module, op: Op) {
        self.observer.erasing(m, op);
        let operands = std::iter::once(op).chain(m.descendants(op)).flat_map(|user| m.operands(user));
        operands.filter_map(|&operand| m.defining_op(operand)).for_each(|producer| self.revisit(m, producer));
    }
}
