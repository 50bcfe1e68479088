//! Writing long lists of ops: in two halves at once, and to a sink as the text grows.

use super::Printer;
use crate::Op;

/// Below this many ops in all, a thread costs more than it saves.
const LEAST_OPS: usize = 20_000;
/// The block that is halved has at least this many ops of its own.
const LEAST_OPS_IN_BLOCK: usize = 32;
/// Enough for most ops, so that the text is seldom moved.
const BYTES_PER_OP: usize = 64;
/// A sink gets the text in parts of about this size, which stay in the cache.
pub(super) const PART_BYTES: usize = 128 << 10;

impl Printer<'_> {
    /// Makes room for the text of `ops` ops, or for one part of it.
    pub(super) fn reserve(&mut self, ops: usize) {
        self.out.reserve((BYTES_PER_OP * ops).min(self.sink.map_or(usize::MAX, |_| 2 * PART_BYTES)));
    }

    /// Writes each op on a line of its own. The first long list of a large text gets a second thread.
    #[inline]
    pub(super) fn lines(&mut self, ops: impl Iterator<Item = Op> + Clone) {
        if self.may_halve && self.names.op_count >= LEAST_OPS && ops.clone().nth(LEAST_OPS_IN_BLOCK).is_some() {
            return self.lines_in_halves(&ops.collect::<Vec<_>>());
        }
        for op in ops {
            self.op(op);
            self.write("\n");
            self.flush_if_full();
        }
    }

    #[inline]
    pub(super) fn flush_if_full(&mut self) {
        if self.out.len() >= PART_BYTES {
            self.append(&[]);
        }
    }

    /// Adds a long text. A sink gets it with all that came before.
    fn append(&mut self, text: &[u8]) {
        let Some(sink) = self.sink else { return self.out.extend_from_slice(text) };
        sink(&self.out);
        sink(text);
        self.out.clear();
    }

    #[inline(never)]
    fn lines_in_halves(&mut self, ops: &[Op]) {
        self.may_halve = false;
        let (first, second) = ops.split_at(ops.len() / 2);
        let (Printer { module, options, indent, default_dialect, .. }, names) = (&*self, self.names.clone());
        let mut other = Printer { names, indent: *indent, default_dialect, ..Printer::new(module, *options) };
        other.reserve(self.names.op_count / 2);
        let has_run = std::thread::scope(|scope| {
            let helper = std::thread::Builder::new().spawn_scoped(scope, || other.lines(second.iter().copied()));
            self.lines(first.iter().copied());
            helper.is_ok()
        });
        // Aliases are numbered in order of use, which a thread that starts in the middle cannot know.
        if has_run && other.aliases.is_unused() { self.append(&other.out) } else { self.lines(second.iter().copied()) }
    }
}
