//! Writing the two halves of a long block at once.

use super::Printer;
use crate::Op;

/// Below this many ops in all, a thread costs more than it saves.
const LEAST_OPS: usize = 20_000;
/// The block that is halved has at least this many ops of its own.
const LEAST_OPS_IN_BLOCK: usize = 32;

impl Printer<'_> {
    /// Writes each op on a line of its own. The first long list of a large text gets a second thread.
    #[inline]
    pub(super) fn lines(&mut self, ops: impl Iterator<Item = Op> + Clone) {
        if self.may_halve && self.names.op_count >= LEAST_OPS && ops.clone().nth(LEAST_OPS_IN_BLOCK).is_some() {
            return self.lines_in_halves(&ops.collect::<Vec<_>>());
        }
        for op in ops {
            self.op(op);
            self.write("\n");
        }
    }

    #[inline(never)]
    fn lines_in_halves(&mut self, ops: &[Op]) {
        self.may_halve = false;
        let (first, second) = ops.split_at(ops.len() / 2);
        let Printer { module, options, indent, default_dialect, .. } = *self;
        let mut other = Printer { names: self.names.clone(), indent, default_dialect, ..Printer::new(module, options) };
        other.out.reserve(self.out.capacity() / 2);
        let has_run = std::thread::scope(|scope| {
            let helper = std::thread::Builder::new().spawn_scoped(scope, || other.lines(second.iter().copied()));
            self.lines(first.iter().copied());
            helper.is_ok()
        });
        // Aliases are numbered in order of use, which a thread that starts in the middle cannot know.
        if has_run && other.aliases.is_unused() { self.write(&other.out) } else { self.lines(second.iter().copied()) }
    }
}
