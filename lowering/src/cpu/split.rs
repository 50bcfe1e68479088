//! Cuts large functions into pieces that call each other.
//!
//! Register allocation takes time by the product of a function's branches and its live values, and
//! the quick allocator never uses a stack slot twice. With pieces of a bounded size, compile time is
//! linear and frames are small. Pieces are also compiled side by side, and only the hot ones are optimized.

use spirula_dialects::{func, memref};
use spirula_ir::prelude::*;

use super::outline::{is_copied, outline};

/// The heaviest block that stays whole. Below about this, compile time is linear, and no usual loop is cut.
const MAX_BLOCK_WEIGHT: usize = 4000;
/// The weight of an op that becomes a branch or a call, where any other weighs 1.
const BRANCH_WEIGHT: usize = 8;

pub(super) const PASS: PassDef =
    PassDef::new("cpu-split-functions", "Cuts large functions into pieces", |m, root, options| {
        split_functions_above(m, root, options.get("max-weight")?.unwrap_or(MAX_BLOCK_WEIGHT));
        Ok(())
    })
    .with_options(&[(
        "max-weight",
        "The heaviest block that stays whole; a branch or call weighs 8, other ops 1 (4000)",
    )]);

/// Moves runs of ops out of each block that is too large, into functions that the block calls. Inner
/// blocks come first, so a loop is cut only if its own body is too large.
///
/// The code must be expanded to the core.
pub fn split_functions(m: &mut Module, root: Op) -> Result<()> {
    split_functions_above(m, root, MAX_BLOCK_WEIGHT);
    Ok(())
}

/// As [`split_functions`], for the blocks that weigh more than `heaviest`.
fn split_functions_above(m: &mut Module, root: Op, heaviest: usize) {
    // A piece must have room for a few calls, or cutting would never end.
    let heaviest = heaviest.max(4 * BRANCH_WEIGHT);
    let (mut functions, mut symbols) = (Vec::new(), SymbolTables::new());
    let mut walk = m.descendants(root);
    while let Some(op) = walk.next() {
        if m.is::<func::Func>(op) {
            functions.extend(m.descendants(op).nth(heaviest / BRANCH_WEIGHT).map(|_| op));
            walk.skip_regions();
        }
    }
    for function in functions {
        Splitter { function, heaviest, symbols: &mut symbols }.shrink(&mut Builder::before(m, function), function);
    }
}

/// How much an op, with all that it holds, adds to its function.
#[derive(Clone, Copy, Default)]
struct Load {
    weight: usize,
    /// Whether it makes a buffer that would not outlive a piece.
    has_stack_buffer: bool,
}

struct Splitter<'a> {
    function: Op,
    heaviest: usize,
    symbols: &'a mut SymbolTables,
}

impl Splitter<'_> {
    /// Cuts the blocks inside `op`, and returns what is left of it.
    fn shrink(&mut self, b: &mut Builder, op: Op) -> Load {
        let mut load = Load { weight: own_weight(b, op), has_stack_buffer: b.is::<memref::Alloca>(op) };
        for index in 0..b.regions(op).len() {
            let mut next = b.entry_block(b.region(op, index));
            while let Some(block) = next {
                let inside = self.shrink_block(b, block);
                load.weight += inside.weight;
                load.has_stack_buffer |= inside.has_stack_buffer;
                next = b.next_block(block);
            }
        }
        load
    }

    fn shrink_block(&mut self, b: &mut Builder, block: Block) -> Load {
        let ops: Vec<Op> = b.ops(block).filter(|&op| !is_copied(b, op) && !b.has(op, Traits::TERMINATOR)).collect();
        let mut loads: Vec<(Op, Load)> = ops.into_iter().map(|op| (op, self.shrink(b, op))).collect();
        let mut weight = total_weight(&loads);
        while weight > self.heaviest {
            loads = self.cut(b, loads);
            if std::mem::replace(&mut weight, total_weight(&loads)) == weight {
                break;
            }
        }
        Load { weight, has_stack_buffer: loads.iter().any(|(_, load)| load.has_stack_buffer) }
    }

    /// Replaces runs of a block's ops with calls, and returns what the block has then.
    fn cut(&mut self, b: &mut Builder, mut loads: Vec<(Op, Load)>) -> Vec<(Op, Load)> {
        loads.retain_mut(|(op, load)| {
            let moves = load.has_stack_buffer && b.is::<memref::Alloca>(*op) && b.operands(*op).is_empty();
            if load.has_stack_buffer {
                load.has_stack_buffer = self.hoist_static_buffers(b, *op);
            }
            !moves
        });
        let (mut left, mut rest) = (Vec::new(), &loads[..]);
        while !rest.is_empty() {
            let mut weight = 0;
            let fits = |(_, load): &&(Op, Load)| {
                weight += load.weight;
                !load.has_stack_buffer && weight - load.weight < self.heaviest / 2
            };
            let run = rest.split_off(..rest.iter().take_while(fits).count().max(1)).expect("it lies within");
            if total_weight(run) > BRANCH_WEIGHT && !run[0].1.has_stack_buffer {
                let ops: Vec<Op> = run.iter().map(|&(op, _)| op).collect();
                let (_, call) = outline(b, self.function, ("piece", self.symbols), &ops);
                left.push((call.0, Load { weight: BRANCH_WEIGHT, has_stack_buffer: false }));
            } else {
                left.extend(run);
            }
        }
        left
    }

    /// Moves the stack buffers of a fixed size in `op` to the start of the function, and returns
    /// whether there are others. All runs of such an op share one buffer anyway.
    fn hoist_static_buffers(&self, b: &mut Builder, op: Op) -> bool {
        let buffers = b.cast::<memref::Alloca>(op).into_iter().chain(b.find_all(op));
        let (fixed, dynamic): (Vec<_>, Vec<_>) = buffers.partition(|&buffer| b.operands(buffer).is_empty());
        fixed.into_iter().for_each(|buffer| b.move_op(buffer, b.start_of(b.body(self.function))));
        !dynamic.is_empty()
    }
}

fn total_weight(loads: &[(Op, Load)]) -> usize {
    loads.iter().map(|(_, load)| load.weight).sum()
}

/// An op with effects, other than an access, tests something or calls the runtime.
fn own_weight(m: &Module, op: Op) -> usize {
    let is_plain = m.def(op).traits.intersects(Traits::NO_EFFECTS | Traits::READS | Traits::WRITES);
    if is_plain && m.regions(op).is_empty() { 1 } else { BRANCH_WEIGHT }
}
