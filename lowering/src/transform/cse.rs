//! `cse`: merging ops that compute the same values, in one walk down the dominator tree.
//!
//! ```text
//! a = x * y;  b = x * y;  use(a, b)    =>    a = x * y;  use(a, a)
//! ```

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use spirula_dialects::{interfaces, rt, scf, vector};
use spirula_ir::dominance::DominatorTree;
use spirula_ir::prelude::*;
use spirula_ir::rewrite::{ConstantPool, Effects, Folding};

/// Replaces each op that has no effects with an equal one that dominates it. An op that reads memory
/// is replaced by an equal one in its block, if nothing between them may write.
pub fn cse(m: &mut Module, root: Op) -> Result<()> {
    Merger::new(false).run(m, root, |_, _| {});
    Ok(())
}

/// Tells apart the runs of ops in which memory stays as it is. Ops that read none have 0.
type Epoch = u32;

/// The walk that [`cse`] and [`simplify`](super::simplify) share.
pub(super) struct Merger {
    /// Whether it also folds, gathers constants, and inlines the regions that are sure to run.
    folds: bool,
    /// Whether what was read stays known past a check and inside the arms of a branch. That takes a failed
    /// check to end the program.
    pub reads_last_longer: bool,
    /// The latest op of each hash. Once it is out of scope, or memory has changed, none of that hash
    /// that came before it is of use either, so the table needs no undoing.
    seen: FxHashMap<u64, (Op, Epoch)>,
    /// The blocks that dominate the walk's place, or hold it.
    in_scope: SideTable<Block, bool>,
    last_epoch: Epoch,
    constants: ConstantPool,
    isolated: Vec<Op>,
}

impl Merger {
    pub fn new(folds: bool) -> Merger {
        let (seen, in_scope, constants, isolated) = Default::default();
        Merger { folds, reads_last_longer: false, seen, in_scope, last_epoch: 0, constants, isolated }
    }

    /// Walks the regions of `root`, then those of each isolated op inside, and calls `finish` after each.
    pub fn run(&mut self, m: &mut Module, root: Op, finish: impl Fn(&mut Module, Region)) {
        self.isolated.push(root);
        while let Some(scope) = self.isolated.pop() {
            for index in 0..if m.is_erased(scope) { 0 } else { m.regions(scope).len() } {
                let region = m.region(scope, index);
                let Some(entry) = m.entry_block(region) else { continue };
                // Clearing takes time by capacity, which one large function must not cost all later ones.
                self.seen.shrink_to(4 * self.seen.len() + 256);
                self.seen.clear();
                self.constants.restart(entry);
                self.region(m, region, None);
                finish(m, region);
            }
        }
    }

    /// `epoch` is that of the op around the region, if the region runs at most once and directly after it.
    fn region(&mut self, m: &mut Module, region: Region, epoch: Option<Epoch>) -> Effects {
        let Some(entry) = m.entry_block(region) else { return Effects::empty() };
        if m.next_block(entry).is_some() {
            return self.graph(m, region);
        }
        let effects = self.block(m, entry, epoch);
        self.in_scope[entry] = false;
        effects
    }

    #[inline(never)]
    fn graph(&mut self, m: &mut Module, region: Region) -> Effects {
        if let Some(owner) = m.region_op(region).filter(|_| self.folds) {
            Builder::before(m, owner).erase_unreachable_blocks(region);
        }
        let tree = DominatorTree::new(m, region);
        let (mut path, mut effects) = (Vec::new(), Effects::empty());
        for block in tree.preorder() {
            while let Some(done) = path.pop_if(|last| !tree.dominates(*last, block)) {
                self.in_scope[done] = false;
            }
            effects |= self.block(m, block, None);
            path.push(block);
        }
        path.into_iter().for_each(|block| self.in_scope[block] = false);
        effects
    }

    fn new_epoch(&mut self) -> Epoch {
        self.last_epoch += 1;
        self.last_epoch
    }

    fn block(&mut self, m: &mut Module, block: Block, epoch: Option<Epoch>) -> Effects {
        self.in_scope[block] = true;
        let (mut all_effects, mut epoch) = (Effects::empty(), epoch.unwrap_or_else(|| self.new_epoch()));
        let mut next = m.first_op(block);
        while let Some(op) = next {
            if self.folds {
                let previous = m.prev_op(op);
                if fold(m, op) {
                    next = previous.map_or(m.first_op(block), |previous| m.next_op(previous));
                    continue;
                }
            }
            next = m.next_op(op);
            let traits = m.def(op).traits;
            if self.folds && traits.contains(Traits::CONSTANT) {
                self.constants.add(&mut Builder::before(m, op), op);
                continue;
            }
            if !self.folds && m.is_dead(op) {
                m.erase(op);
                continue;
            }
            let mut effects = m.own_effects(op);
            if !m.regions(op).is_empty() {
                effects |= self.inside(m, op, epoch);
            }
            if effects.contains(Effects::WRITE) {
                if !(self.reads_last_longer && m.is::<rt::Check>(op)) {
                    epoch = self.new_epoch();
                }
            } else if !effects.contains(Effects::ALLOCATE) && !m.results(op).is_empty() {
                self.merge(m, op, if effects.is_empty() { 0 } else { epoch });
            }
            all_effects |= effects;
        }
        all_effects
    }

    fn inside(&mut self, m: &mut Module, op: Op, epoch: Epoch) -> Effects {
        if m.has(op, Traits::ISOLATED) {
            self.isolated.push(op);
            return Effects::all();
        }
        // An op under a mask does less than an equal one outside.
        if m.is::<vector::Mask>(op) {
            return Effects::all();
        }
        let (mut effects, epoch) =
            (Effects::empty(), Some(epoch).filter(|_| self.reads_last_longer && m.is::<scf::If>(op)));
        for index in 0..m.regions(op).len() {
            effects |= self.region(m, m.region(op, index), epoch);
        }
        if self.folds {
            interfaces::simplify_carried(&mut Builder::before(m, op), op);
        }
        effects
    }

    #[inline(never)]
    fn merge(&mut self, m: &mut Module, op: Op, epoch: Epoch) {
        let entry = self.seen.entry(hash(m, op, epoch)).or_insert((op, epoch));
        let (earlier, earlier_epoch) = *entry;
        if earlier == op {
            return;
        }
        let is_available = earlier_epoch == epoch && m.parent_block(earlier).is_some_and(|block| self.in_scope[block]);
        if is_available && is_equal(m, earlier, op, &mut Mapping::new()) {
            Builder::before(m, op).replace_with(op, earlier);
        } else {
            *entry = (op, epoch);
        }
    }
}

/// Returns whether the op has changed, or other ops stand in its place.
#[inline(never)]
fn fold(m: &mut Module, op: Op) -> bool {
    let b = &mut Builder::before(m, op);
    b.fold(op) != Folding::Unchanged || !b.regions(op).is_empty() && scf::inline_if_decided(b, op)
}

/// The operands of a commutative op, in an order that does not depend on how they were written.
fn unordered_pair(m: &Module, op: Op, operands: &[Value]) -> Option<[Value; 2]> {
    match *operands {
        [lhs, rhs] if m.has(op, Traits::COMMUTATIVE) => Some([lhs.min(rhs), lhs.max(rhs)]),
        _ => None,
    }
}

#[inline]
fn hash(m: &Module, op: Op, epoch: Epoch) -> u64 {
    let mut hasher = FxHasher::default();
    (m.kind(op), epoch, m.ty(m.result(op, 0)), m.discardable_attrs(op)).hash(&mut hasher);
    let (operands, pair) = (m.operands(op), unordered_pair(m, op, m.operands(op)));
    Value::hash_slice(pair.as_ref().map_or(operands, |pair| pair), &mut hasher);
    m.slots(op).iter().flatten().for_each(|attr| attr.hash(&mut hasher));
    hasher.finish()
}

/// Whether two ops compute the same, where `mapping` pairs the values defined inside the ops around them.
fn is_equal(m: &Module, a: Op, b: Op, mapping: &mut Mapping) -> bool {
    let operands = mapping.values(m.operands(a));
    let is_swapped =
        || unordered_pair(m, a, &operands).is_some_and(|pair| Some(pair) == unordered_pair(m, b, m.operands(b)));
    m.def(a) == m.def(b)
        && (*operands == *m.operands(b) || is_swapped())
        && m.slots(a) == m.slots(b)
        && m.discardable_attrs(a) == m.discardable_attrs(b)
        && m.result_types(a) == m.result_types(b)
        && m.regions(a).len() == m.regions(b).len()
        && m.regions(a).iter().zip(m.regions(b)).all(|(&a, &b)| are_regions_equal(m, a, b, mapping))
}

fn are_regions_equal(m: &Module, a: Region, b: Region, mapping: &mut Mapping) -> bool {
    let (Some(a), Some(b)) = (m.only_block(a), m.only_block(b)) else {
        return m.entry_block(a).is_none() && m.entry_block(b).is_none();
    };
    mapping.insert_all(m.arguments(a).iter().copied(), m.arguments(b).iter().copied());
    let mut others = m.ops(b);
    let mut is_next_equal = |op| {
        let Some(other) = others.next().filter(|&other| is_equal(m, op, other, mapping)) else { return false };
        mapping.insert_all(m.results(op), m.results(other));
        true
    };
    m.types_of(m.arguments(a)) == m.types_of(m.arguments(b))
        && m.ops(a).all(&mut is_next_equal)
        && others.next().is_none()
}
