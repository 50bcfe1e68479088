//! Shrinking a program while it stays interesting: while it still shows some fault, say.
//!
//! ```
//! let module = spirula::parse(
//!     "func.func @f(%a: i32, %b: i32) -> i32 {
//!        %sum = arith.addi %a, %b : i32
//!        %product = arith.muli %sum, %b : i32
//!        return %product : i32
//!      }",
//! )?;
//! let reduced = spirula::reduce::module(module, |m| m.to_string().contains("arith.muli"));
//! assert!(!reduced.to_string().contains("arith.addi"));
//! # Ok::<(), spirula::Error>(())
//! ```

mod edits;

use spirula_ir::{Builder, Module, Op, Traits};
use spirula_lowering::transform::{self, Inlining};

use self::edits::{EDITS, Edit};

type Pass = fn(&mut Module, Op) -> spirula_ir::Result<()>;

/// Passes that often shrink a module further than edits of single ops can.
const PASSES: &[Pass] = &[
    transform::symbol_dce,
    transform::cse,
    transform::simplify,
    transform::canonicalize,
    transform::mem2reg,
    |m, root| transform::inline(m, root, Inlining::All),
];

/// The smallest module that edits of this one lead to, by way of modules that are all valid and
/// interesting. Edits keep types but not meaning: they can bring in endless loops and undefined
/// behaviour, which `is_interesting` has to refuse.
pub fn module(module: Module, is_interesting: impl FnMut(&Module) -> bool) -> Module {
    let mut reducer = Reducer { size: size(&module), best: module, is_interesting };
    loop {
        let before = reducer.size;
        for &edit in EDITS {
            reducer.apply_where_possible(edit);
            // These two keep the rest from being tried on ops that are dead already.
            PASSES[..2].iter().for_each(|&pass| reducer.try_pass(pass));
        }
        if reducer.size == before {
            PASSES.iter().for_each(|&pass| reducer.try_pass(pass));
        }
        if reducer.size == before {
            return reducer.best;
        }
    }
}

/// The fewest lines of a text that are still interesting. The text need not parse.
pub fn lines(text: &str, mut is_interesting: impl FnMut(&str) -> bool) -> String {
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    loop {
        let (before, mut kept) = (lines.len(), vec![true; lines.len()]);
        let positions: Vec<usize> = (0..lines.len()).collect();
        bisect(&positions, &mut |dropped| {
            let stays = |at: &usize| kept[*at] && dropped.binary_search(at).is_err();
            let succeeds =
                is_interesting(&positions.iter().copied().filter(stays).map(|at| lines[at]).collect::<String>());
            dropped.iter().for_each(|&at| kept[at] &= !succeeds);
            succeeds
        });
        lines = lines.into_iter().zip(kept).filter_map(|(line, keep)| keep.then_some(line)).collect();
        if lines.len() == before {
            return lines.concat();
        }
    }
}

/// Attempts all items at once, and where that fails each half. Later items go first, as they may use
/// earlier ones.
fn bisect<T>(items: &[T], attempt: &mut impl FnMut(&[T]) -> bool) {
    if !items.is_empty() && !attempt(items) && items.len() > 1 {
        let (earlier, later) = items.split_at(items.len() / 2);
        bisect(later, attempt);
        bisect(earlier, attempt);
    }
}

/// What must shrink for an edit to count, so that the search ends: the ops but for constants, then
/// their operands and results, then the text.
fn size(m: &Module) -> [usize; 3] {
    let ops = || m.descendants(m.root()).filter(|&op| !m.has(op, Traits::CONSTANT));
    let values = ops().map(|op| m.operands(op).len() + m.results(op).len()).sum();
    [ops().count(), values, m.to_string().len()]
}

struct Reducer<F> {
    best: Module,
    size: [usize; 3],
    is_interesting: F,
}

impl<F: FnMut(&Module) -> bool> Reducer<F> {
    /// Keeps a candidate if it is smaller, valid and interesting.
    fn offer(&mut self, mut candidate: Module) -> bool {
        let size = candidate.verify().ok().map(|()| size(&candidate));
        let better = size.filter(|size| *size < self.size && (self.is_interesting)(&candidate));
        better.map(|size| (self.best, self.size) = (candidate, size)).is_some()
    }

    fn try_pass(&mut self, pass: Pass) {
        let mut candidate = self.best.clone();
        if pass(&mut candidate, self.best.root()).is_ok() {
            self.offer(candidate);
        }
    }

    /// A clone keeps the handles of its module, so one list of ops serves all candidates.
    fn apply_where_possible(&mut self, edit: Edit) {
        let ops: Vec<Op> = self.best.descendants(self.best.root()).filter(|&op| (edit.suits)(&self.best, op)).collect();
        bisect(&ops, &mut |ops| {
            let mut candidate = self.best.clone();
            let mut changed = false;
            for &op in ops.iter().rev() {
                changed |=
                    !candidate.is_erased(op) && (edit.apply)(&mut Builder::before(&mut candidate, op), op).is_some();
            }
            !changed || self.offer(candidate)
        });
    }
}
