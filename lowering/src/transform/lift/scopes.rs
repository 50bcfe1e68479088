//! Handing values out of the new loops and conditionals, to the uses that their blocks dominated.
//!
//! Such a use runs only if the definition did, and on a loop's last trip if it is after the loop. So
//! the other arms of a conditional yield poison, and a loop need not carry the value.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::interfaces::Wiring;
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::arrivals::Fillers;

pub(super) fn repair(b: &mut Builder, region: Region, created: &[Op], fillers: &mut Fillers) {
    let entry = b.entry_block(region).expect("the region has a block");
    let mut repair = Repair {
        entry,
        hidden: created.iter().flat_map(|&op| b.regions(op)).filter_map(|&region| b.entry_block(region)).collect(),
        holder: b.create_block(&[]),
        exported: FxHashMap::default(),
        homes: FxHashMap::default(),
        exports: FxHashMap::default(),
    };
    repair.block(b, entry);

    // Giving an op new results replaces its old ones, so all values must be operands before that.
    let mut wirings = Vec::new();
    for (op, exports) in created.iter().filter_map(|op| Some((*op, repair.exports.remove(op)?))) {
        let wiring = Wiring::of(b, op).pop().expect("the op has results");
        for &sender in &wiring.senders {
            let own = |export: &Export| Some(export.block) == b.parent_block(sender);
            let sent: Vec<_> = exports.iter().map(|export| (own(export), export.value)).collect();
            let sent: Values =
                sent.into_iter().map(|(own, it)| if own { it } else { fillers.poison(b, b.ty(it)) }).collect();
            Wiring::send_more(b, sender, &sent);
        }
        wirings.push((wiring, exports));
    }
    for (mut wiring, exports) in wirings {
        let first = wiring.width;
        wiring.widen(b, &b.types_of(exports.iter().map(|export| export.value)));
        for (position, export) in (first..).zip(exports) {
            let stand_ins = export.argument.into_iter().chain([export.result]);
            stand_ins
                .zip(wiring.outputs(b, position))
                .for_each(|(stand_in, output)| b.replace_all_uses(stand_in, output));
        }
    }
}

/// A value that is handed out of the block that defines it.
#[derive(Clone, Copy)]
struct Export {
    value: Value,
    block: Block,
    /// What stands in for the new result.
    result: Value,
    /// What stands in for the new argument of a loop's second block.
    argument: Option<Value>,
}

struct Repair {
    entry: Block,
    /// The new blocks that do not hold the walk's place.
    hidden: FxHashSet<Block>,
    /// The block whose arguments are the stand-ins.
    holder: Block,
    exported: FxHashMap<Value, Export>,
    /// The block that each stand-in for a result will be defined in.
    homes: FxHashMap<Value, Block>,
    exports: FxHashMap<Op, Vec<Export>>,
}

impl Repair {
    fn block(&mut self, m: &mut Module, block: Block) {
        let was_hidden = self.hidden.remove(&block);
        let mut next = m.first_op(block);
        while let Some(op) = next {
            for index in 0..m.operands(op).len() {
                let visible = self.visible(m, m.operand(op, index));
                if visible != m.operand(op, index) {
                    m.set_operand(op, index, visible);
                }
            }
            for index in 0..m.regions(op).len() {
                let mut next_block = m.entry_block(m.region(op, index));
                while let Some(inner) = next_block {
                    self.block(m, inner);
                    next_block = m.next_block(inner);
                }
            }
            next = m.next_op(op);
        }
        if was_hidden {
            self.hidden.insert(block);
        }
    }

    /// What stands for a value at the walk's place.
    #[inline(never)]
    fn visible(&mut self, m: &mut Module, mut value: Value) -> Value {
        loop {
            let home = self.homes.get(&value).copied().or_else(|| m.defining_block(value));
            let Some(block) = home.filter(|home| self.hidden.contains(home)) else { return value };
            if let Some(constant) = m.defining_op(value).filter(|&op| m.has(op, Traits::CONSTANT)) {
                m.move_op(constant, m.start_of(self.entry));
                return value;
            }
            let owner = m.block_op(block).expect("the block is in an op");
            let export = self.export(m, value, block, owner);
            match m.cast::<scf::While>(owner).zip(export.argument) {
                Some((op, argument)) if !self.hidden.contains(&op.after_block(m)) => return argument,
                _ => value = export.result,
            }
        }
    }

    fn export(&mut self, m: &mut Module, value: Value, block: Block, owner: Op) -> Export {
        *self.exported.entry(value).or_insert_with(|| {
            let is_loop = m.is::<scf::While>(owner);
            let mut stand_in = || m.add_argument(self.holder, m.ty(value), Loc::UNKNOWN);
            let export = Export { value, block, result: stand_in(), argument: is_loop.then(stand_in) };
            self.homes.extend(m.parent_block(owner).map(|outside| (export.result, outside)));
            self.exports.entry(owner).or_default().push(export);
            export
        })
    }
}
