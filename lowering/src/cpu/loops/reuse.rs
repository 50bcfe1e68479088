//! Reads an element once where a block reads it again with no write in between.

use spirula_dialects::{memref, rt, scf};
use spirula_ir::prelude::*;

/// How many loads back a twin is looked for, which keeps the time linear.
const MOST_REMEMBERED: usize = 32;

/// Removes the repeated loads in the loops of `root`. The indices and checks made from them then merge too.
pub fn reuse_loads(m: &mut Module, root: Op) -> Result<()> {
    m.walk(root, |m, op| {
        if matches!(m.kind(op), scf::For::KIND | scf::While::KIND | scf::If::KIND) {
            let blocks: Vec<Block> = m.regions(op).iter().filter_map(|&region| m.entry_block(region)).collect();
            blocks.into_iter().for_each(|block| reuse_in_block(m, block));
        }
    });
    Ok(())
}

fn reuse_in_block(m: &mut Module, block: Block) {
    let mut known: Vec<Op> = Vec::new();
    for op in m.ops(block).collect::<Vec<_>>() {
        if m.is::<memref::Load>(op) {
            match known.iter().rev().take(MOST_REMEMBERED).find(|&&load| m.operands(load) == m.operands(op)) {
                Some(&twin) => m.replace(op, &[m.result(twin, 0)]),
                None => known.push(op),
            }
        } else if !(m.regions(op).is_empty() && m.has(op, Traits::NO_EFFECTS) || m.is::<rt::Check>(op)) {
            known.clear();
        }
    }
}
