//! Writing long lists of ops: on two threads, and to a sink as the text grows.

use std::sync::Mutex;

use super::Printer;
use super::aliases::Postponed;
use crate::Op;

/// Below this many ops in all, a thread costs more than it saves.
const MIN_OPS: usize = 10_000;
/// The block that is shared has at least this many ops of its own.
const MIN_OPS_IN_BLOCK: usize = 32;
/// The threads take ops in this many batches, so that they finish at about the same time.
const BATCHES: usize = 64;
/// Enough for most ops, so that the text is seldom moved.
const BYTES_PER_OP: usize = 64;
/// A sink gets the text in parts of about this size, which stay in the cache.
pub(super) const PART_BYTES: usize = 128 << 10;

impl Printer<'_> {
    /// Gets ready to write `root`.
    pub(super) fn plan_lines(&mut self, root: Op) {
        let ops = if root == self.module.root() { self.module.ops_created() } else { 0 };
        self.may_share = ops >= MIN_OPS && !self.options.debug_info;
        self.out.reserve((BYTES_PER_OP * ops).min(self.sink.map_or(usize::MAX, |_| 2 * PART_BYTES)));
    }

    /// Writes each op on a line of its own. The first long list of a large text gets a second thread.
    #[inline]
    pub(super) fn lines(&mut self, ops: impl Iterator<Item = Op> + Clone) {
        if self.may_share && ops.clone().nth(MIN_OPS_IN_BLOCK).is_some() {
            return self.shared_lines(&ops.collect::<Vec<_>>());
        }
        for op in ops {
            self.op(op);
            self.write("\n");
            self.flush_if_full();
        }
    }

    #[inline]
    pub(super) fn flush_if_full(&mut self) {
        if let Some(sink) = self.sink.filter(|_| self.out.len() >= PART_BYTES) {
            sink(&self.out);
            self.out.clear();
        }
    }

    /// This thread writes batches from the start, and a helper from the end, until they meet.
    #[inline(never)]
    fn shared_lines(&mut self, ops: &[Op]) {
        self.may_share = false;
        let batches = Mutex::new(ops.chunks(ops.len().div_ceil(BATCHES)));
        let remaining = || batches.lock().expect("taking a batch does not panic");
        let (names, indent, default_dialect) = (self.names.clone(), self.indent, self.default_dialect);
        let mut helper = Printer { names, indent, default_dialect, ..Printer::new(self.module, self.options) };
        let mut from_the_end = Vec::new();
        std::thread::scope(|scope| {
            // If no thread starts, this one takes every batch.
            _ = std::thread::Builder::new().spawn_scoped(scope, || {
                from_the_end.extend(std::iter::from_fn(|| remaining().next_back()).map(|ops| helper.batch(ops)));
            });
            std::iter::from_fn(|| remaining().next()).for_each(|ops| self.lines(ops.iter().copied()));
        });
        for (text, postponed) in from_the_end.into_iter().rev() {
            self.write_completed(&text, postponed);
            self.flush_if_full();
        }
    }

    /// The text of some ops, but for what only the first thread can number.
    fn batch(&mut self, ops: &[Op]) -> (Vec<u8>, Postponed) {
        let postponed = self.postponing(|p| p.lines(ops.iter().copied()));
        let text = self.out.clone();
        self.out.clear();
        (text, postponed)
    }
}
