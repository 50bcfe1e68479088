//! Which buffer elements can be promoted, and where their contents have to be merged.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::gpu::AddressSpace;
use spirula_dialects::interfaces::RegionFlow;
use spirula_dialects::memref::{Alloca, Load, Store};
use spirula_ir::dominance::DominatorTree;
use spirula_ir::prelude::*;

/// The promoted elements of one function. Each is known by its position in `slots`.
#[derive(Default)]
pub(super) struct Slots {
    pub allocas: Vec<Alloca>,
    /// The buffer and the type of each element.
    pub slots: Vec<(Alloca, Type)>,
    /// The slot of each load and store.
    pub accessed: FxHashMap<Op, usize>,
    /// The slots of each alloca.
    pub declared: FxHashMap<Op, std::ops::Range<usize>>,
    /// For each op with regions, the slots from outside it that are written inside.
    pub written_inside: FxHashMap<Op, Vec<usize>>,
    /// For each region with several blocks, each slot with the blocks that write it, grouped by slot.
    writing_blocks: FxHashMap<Region, Vec<(usize, Block)>>,
}

impl Slots {
    pub fn find(m: &Module, allocas: impl Iterator<Item = Alloca>, max_elements: i64) -> Slots {
        let mut found = Slots::default();
        for alloca in allocas.filter(|&alloca| !m.is_erased(alloca)) {
            let ty = m.ty(alloca.memref(m));
            let Some(count) = m.element_count(ty).filter(|&count| count <= max_elements) else { continue };
            let accesses = m.uses(alloca.memref(m)).map(|at| Some((accessed_element(m, alloca, at)?, m.user(at))));
            if is_private(m, ty)
                && let Some(accesses) = accesses.collect()
            {
                found.add(m, alloca, count as usize, accesses);
            }
        }
        found
    }

    fn add(&mut self, m: &Module, alloca: Alloca, count: usize, mut accesses: Vec<(usize, Op)>) {
        let (first, ty) = (self.slots.len(), m.element_type(m.ty(alloca.memref(m))));
        self.allocas.push(alloca);
        self.slots.resize(first + count, (alloca, ty));
        self.declared.insert(alloca.0, first..first + count);
        accesses.sort_unstable();
        for (element, access) in accesses {
            self.accessed.insert(access, first + element);
            if m.is::<Store>(access) {
                self.note_write(m, first + element, access, alloca);
            }
        }
    }

    fn note_write(&mut self, m: &Module, slot: usize, store: Op, alloca: Alloca) {
        for op in std::iter::once(store).chain(m.ancestors(store)) {
            let (Some(block), Some(region)) = (m.parent_block(op), m.parent_region(op)) else { return };
            if op != store {
                let written = self.written_inside.entry(op).or_default();
                if written.last() == Some(&slot) {
                    return;
                }
                written.push(slot);
            }
            if m.only_block(region).is_none() {
                self.writing_blocks.entry(region).or_default().push((slot, block));
            }
            if Some(region) == m.parent_region(alloca) {
                return;
            }
        }
    }

    /// For each block of `tree`, by position, the slots that reach it with several contents: those
    /// with a write in whose iterated dominance frontier it is.
    pub fn merged_at_blocks(&self, m: &Module, region: Region, tree: &DominatorTree) -> Vec<Vec<usize>> {
        let mut merged = vec![Vec::new(); tree.blocks().len()];
        let Some(writes) = self.writing_blocks.get(&region) else { return merged };
        let frontiers = dominance_frontiers(m, tree);
        let mut pending = Vec::new();
        for writes in writes.chunk_by(|a, b| a.0 == b.0) {
            let (slot, alloca) = (writes[0].0, self.slots[writes[0].0].0);
            // A slot exists only in the blocks that its alloca dominates.
            let home = m.parent_block(alloca).filter(|&home| m.block_region(home) == Some(region));
            let exists_in = |block| home.is_none_or(|home| home != block && tree.dominates(home, block));
            pending.extend(writes.iter().filter_map(|&(_, block)| tree.position(block)).collect::<FxHashSet<_>>());
            while let Some(position) = pending.pop() {
                for &join in &frontiers[position] {
                    if merged[join].last() != Some(&slot) && exists_in(tree.blocks()[join]) {
                        merged[join].push(slot);
                        pending.push(join);
                    }
                }
            }
        }
        merged
    }
}

fn dominance_frontiers(m: &Module, tree: &DominatorTree) -> Vec<Vec<usize>> {
    let mut frontiers = vec![Vec::new(); tree.blocks().len()];
    for (join, &block) in tree.blocks().iter().enumerate() {
        let dominator = tree.immediate_dominator(block);
        for source in m.predecessors(block) {
            let chain = std::iter::successors(Some(source), |&inner| tree.immediate_dominator(inner));
            for position in chain.take_while(|&inner| Some(inner) != dominator).filter_map(|inner| tree.position(inner))
            {
                if frontiers[position].last() == Some(&join) {
                    break;
                }
                frontiers[position].push(join);
            }
        }
    }
    frontiers
}

/// Whether no other thread can see a buffer of this type.
fn is_private(m: &Module, ty: Type) -> bool {
    m.memory_space(ty).is_none() || AddressSpace::of(m, ty) == AddressSpace::Private
}

/// The element that a use of a buffer reads or writes, if it can be promoted.
fn accessed_element(m: &Module, alloca: Alloca, at: Use) -> Option<usize> {
    let (access, position) = (m.user(at), m.operand_index(at));
    let is_store = m.is::<Store>(access);
    if !(is_store && position == 1 || m.is::<Load>(access)) || !is_reachable(m, alloca, access, is_store) {
        return None;
    }
    let mut indices = m.operands(access)[position + 1..].iter().zip(m.shape(m.ty(alloca.memref(m)))?);
    let element = indices.try_fold(0, |outer, (&index, &size)| {
        m.constant_int(index).filter(|index| (0..size).contains(index)).map(|index| outer * size + index)
    });
    element.map(|element| element as usize)
}

/// Whether values can be passed along all ways between a buffer's definition and an access.
fn is_reachable(m: &Module, alloca: Alloca, access: Op, is_store: bool) -> bool {
    let home = m.parent_op(alloca);
    let passes = |outer: Op| RegionFlow::of(m, outer).is_some_and(|flow| !is_store || flow != RegionFlow::Parallel);
    m.ancestors(access).take_while(|&outer| Some(outer) != home).all(passes)
        && home.is_some_and(|home| !m.has(home, Traits::GRAPH) && !m.is::<builtin::Unregistered>(home))
}
