//! `privatize-buffers`: moves a stack buffer into a loop whose iterations each write it before they read it.
//! They then no longer depend on each other through it.
//!
//! ```text
//! w = alloca                                 for i {
//! for i {                                      w = alloca
//!   for k in 0..3 { w[k] = a[i + k] }    =>    for k in 0..3 { w[k] = a[i + k] }
//!   b[i] = w[pick(i)]                          b[i] = w[pick(i)]
//! }                                          }
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::{memref, scf};
use spirula_ir::prelude::*;

use crate::analysis::ranges::{Atom, Ranges};
use crate::analysis::trips::{constant_step, is_short};

/// How many ops are followed to show that a buffer is written first. A larger buffer would take more.
const MAX_STEPS: usize = 4096;

/// Moves each small `memref.alloca` that is only loaded from and stored to into the innermost loop that it can.
pub fn privatize_buffers(m: &mut Module, root: Op) -> Result<()> {
    let mut ranges = Ranges::default();
    for alloca in m.find_all::<memref::Alloca>(root) {
        if let Some(each) = innermost_owner(m, &mut ranges, alloca) {
            m.move_op(alloca, m.start_of(m.body(each)));
        }
    }
    Ok(())
}

fn innermost_owner(m: &Module, ranges: &mut Ranges, alloca: memref::Alloca) -> Option<scf::For> {
    let buffer = m.result(alloca, 0);
    let elements = usize::try_from(m.element_count(m.ty(buffer))?).ok().filter(|&count| count <= MAX_STEPS)?;
    let is_access = |user: Op| memref::accessed_element(m, user).is_some_and(|(accessed, _)| accessed == buffer);
    let is_plain = |user: Op| m.is::<memref::Load>(user) || m.is::<memref::Store>(user) && m.operand(user, 0) != buffer;
    m.users(buffer).all(|user| is_plain(user) && is_access(user)).then_some(())?;

    let relevant: FxHashSet<Op> = m.users(buffer).flat_map(|user| m.ancestors(user).chain([user])).collect();
    let around = m.ancestors(m.users(buffer).next()?).take_while(|&op| !m.contains(op, alloca));
    let mut owners = around.filter_map(|op| m.cast::<scf::For>(op)).filter(|&each| !is_short(m, each));
    owners.find(|&each| {
        let written = vec![false; elements];
        let mut run = DryRun { m, ranges, relevant: &relevant, counts: FxHashMap::default(), written, steps: 0 };
        m.users(buffer).all(|user| m.contains(each, user)) && run.block(m.body(each)).is_some()
    })
}

/// Follows one iteration of a loop, as far as it concerns one buffer. It fails at a load of an element that may
/// not have been written.
struct DryRun<'a> {
    m: &'a Module,
    ranges: &'a mut Ranges,
    /// The buffer's accesses, and the ops around them.
    relevant: &'a FxHashSet<Op>,
    /// The counters of the inner loops that are being followed count by count.
    counts: FxHashMap<Value, i128>,
    /// The elements that are sure to have been written.
    written: Vec<bool>,
    steps: usize,
}

impl DryRun<'_> {
    fn block(&mut self, block: Block) -> Option<()> {
        let (m, relevant) = (self.m, self.relevant);
        m.ops(block).filter(|op| relevant.contains(op)).try_for_each(|op| self.op(op))
    }

    fn op(&mut self, op: Op) -> Option<()> {
        let m = self.m;
        self.steps += 1;
        (self.steps <= MAX_STEPS).then_some(())?;
        if m.regions(op).is_empty() {
            match (self.position(op), m.is::<memref::Store>(op)) {
                (Some(position), true) => self.written[position] = true,
                (Some(position), false) => self.written[position].then_some(())?,
                (None, is_store) => (is_store || !self.written.contains(&false)).then_some(())?,
            }
        } else if let Some((each, counts)) = m.cast(op).and_then(|each| Some((each, self.known_counts(each)?))) {
            for count in counts {
                self.counts.insert(each.induction_var(m), count);
                self.block(m.body(each))?;
            }
            self.counts.remove(&each.induction_var(m));
        } else {
            // A block that may not run writes nothing for sure, but for its own later loads.
            for block in m.regions(op).iter().flat_map(|&region| m.blocks(region)) {
                let before = self.written.clone();
                self.block(block)?;
                self.written = before;
            }
        }
        Some(())
    }

    fn known_counts(&mut self, each: scf::For) -> Option<impl Iterator<Item = i128> + use<>> {
        let m = self.m;
        let (lower, upper) = (self.number(each.lower_bound(m))?, self.number(each.upper_bound(m))?);
        Some((lower..upper).step_by(constant_step(m, each)? as usize))
    }

    fn number(&mut self, value: Value) -> Option<i128> {
        (self.m.ty(value) == Type::INDEX).then_some(())?;
        let sum = self.ranges.sum(self.m, value);
        sum.terms.iter().try_fold(sum.constant, |total, &(atom, factor)| match atom {
            Atom::Value(counter) => Some(total + factor * self.counts.get(&counter)?),
            Atom::Size(..) => None,
        })
    }

    /// Which element an access touches, if that is known and in bounds.
    fn position(&mut self, access: Op) -> Option<usize> {
        let m = self.m;
        let (buffer, indices) = memref::accessed_element(m, access)?;
        let position = indices.iter().zip(m.shape(m.ty(buffer))?).try_fold(0, |row, (&index, &size)| {
            let index = self.number(index).filter(|index| (0..size.into()).contains(index))?;
            Some(row * i128::from(size) + index)
        });
        position?.try_into().ok()
    }
}
