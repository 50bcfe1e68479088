//! Runs consecutive iterations of a loop side by side, on the lanes of vectors.
//!
//! The body is built again, op by op. A value that [steps](crate::analysis::uniformity) evenly stays
//! one scalar, and only the others become vectors. Where a [speculation] on that fails, a processor with
//! masks and gathers uses those. Whatever has no vector form runs [lane by lane](serial) as a copy of
//! the scalar code, and so does a check that fails, which is therefore exact.

mod byte_sums;
mod carried;
mod control;
mod estimate;
mod groups;
mod interleave;
mod memory;
mod mirror;
mod narrow;
mod prepare;
mod serial;
mod speculation;
mod strips;
mod values;

use rustc_hash::FxHashMap;
use spirula_dialects::{cf, memref, rt, scf};
use spirula_ir::prelude::*;

pub use self::byte_sums::summed_bytes;
pub(super) use self::estimate::wide_time;
use self::groups::Group;
use self::memory::FlatAccess;
pub use self::prepare::prepare_lanes;
use self::serial::Scratch;
pub(super) use self::strips::PASS;
pub use self::strips::widen_loops;
use self::values::Stepped;
use super::CpuTarget;
use crate::analysis::ranges::{Interval, Ranges};
use crate::analysis::uniformity::{Variation, Variations, is_repeatable};

/// What all widened loops of a module share.
struct Tools {
    target: CpuTarget,
    scratch: Scratch,
    ranges: Ranges,
}

/// The ops of a block, but for its terminator.
fn body_ops(m: &Module, block: Block) -> Vec<Op> {
    m.ops_before_terminator(block).collect()
}

/// Builds the wide form of scalar code. Its tables are keyed by the scalar code's values.
struct Widener<'a> {
    variations: &'a Variations,
    tools: &'a mut Tools,
    stepped: FxHashMap<Value, Stepped>,
    /// Every varying value, and the stepping ones that were needed as vectors in an open region.
    vectors: FxHashMap<Value, Value>,
    /// The keys of `vectors`, in order, so that leaving a region can forget its own.
    vector_log: Vec<Value>,
    /// The low bits of integers, by their number, with a log of the same kind.
    narrow: FxHashMap<(Value, u32), Value>,
    narrow_log: Vec<(Value, u32)>,
    /// What checks have shown of integers in the active lanes.
    checked: Vec<(Value, Interval)>,
    /// Tests of speculations that are known to have passed where code is being built.
    passed: Vec<Value>,
    /// The lanes that count, if not all do. At least one does wherever effects can happen.
    mask: Option<Value>,
}

impl<'a> Widener<'a> {
    fn new(variations: &'a Variations, tools: &'a mut Tools) -> Widener<'a> {
        let (stepped, vectors, vector_log, narrow, narrow_log, checked, passed) = Default::default();
        Widener { variations, tools, stepped, vectors, vector_log, narrow, narrow_log, checked, passed, mask: None }
    }

    fn lanes(&self) -> i64 {
        self.variations.lanes()
    }

    /// Builds the contents of a region under a mask, and then forgets what holds only inside it.
    fn scoped<T>(&mut self, mask: Option<Value>, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer_mask = std::mem::replace(&mut self.mask, mask);
        let [vectors, narrow, checked, passed] =
            [self.vector_log.len(), self.narrow_log.len(), self.checked.len(), self.passed.len()];
        let built = build(self);
        self.vector_log.drain(vectors..).for_each(|value| _ = self.vectors.remove(&value));
        self.narrow_log.drain(narrow..).for_each(|key| _ = self.narrow.remove(&key));
        self.checked.truncate(checked);
        self.passed.truncate(passed);
        self.mask = outer_mask;
        built
    }

    /// Widens a block's ops, and returns what its terminator hands on, still as the scalar code's values.
    fn block(&mut self, b: &mut Builder, block: Block) -> Values {
        self.ops(b, &body_ops(b, block));
        scf::yielded(b, block).into()
    }

    fn ops(&mut self, b: &mut Builder, mut ops: &[Op]) {
        while !ops.is_empty() {
            ops = self.leading_ops(b, ops);
        }
    }

    /// Widens the first op, or the group that it starts, and returns the others.
    fn leading_ops<'o>(&mut self, b: &mut Builder, ops: &'o [Op]) -> &'o [Op] {
        b.loc = b.loc(ops[0]);
        let group = Group::starting_at(b, self.variations, ops[0]).filter(|_| self.tools.target.has_shuffles);
        match &group {
            Some(group) => self.grouped_access(b, group),
            None => self.op(b, ops[0]),
        }
        &ops[group.map_or(1, |group| group.members.len())..]
    }

    fn has_built(&self, value: Value) -> bool {
        self.vectors.contains_key(&value) || self.stepped.contains_key(&value)
    }

    fn op(&mut self, b: &mut Builder, op: Op) {
        b.loc = b.loc(op);
        let is_varying = |value| self.variations.of(value) == Variation::Varying;
        let results = match b.kind(op) {
            _ if !b.regions(op).is_empty() => self.control_flow(b, op),
            rt::Check::KIND | cf::Assert::KIND => return self.check(b, op),
            _ if is_repeatable(b, op) && !b.results(op).any(is_varying) => return self.stepping_op(b, op),
            memref::Load::KIND | memref::Store::KIND | memref::AtomicRmw::KIND => self.access(b, op),
            _ if is_lanewise(b, op) => self.lanewise(b, op),
            _ => self.serially(b, op),
        };
        self.bind(&b.results(op).to_values(), &results);
    }

    /// Widens an op that does nothing if its first operand is true.
    fn check(&mut self, b: &mut Builder, check: Op) {
        let ok = b.operand(check, 0);
        let is_exact =
            |&value: &Value| matches!(self.variations.of(value), Variation::Stepping(it) if !it.is_speculative());
        if self.mask.is_none() && self.variations.is_uniform(ok) && b.operands(check).iter().all(is_exact) {
            return self.stepping_op(b, check);
        }
        let all_pass = self.surely_all(b, ok);
        // A scalar test also fails for lanes that are not active, and for an index that wraps around on purpose.
        let has_second_test = self.tools.target.has_gathers && self.variations.of(ok) != Variation::Varying;
        let nothing = |_: &mut Self, _: &mut Builder| Values::new();
        self.if_likely(b, Some(all_pass), &[], nothing, |this, b| {
            let all_pass = has_second_test.then(|| this.all_active(b, ok));
            match all_pass {
                Some(_) => this.unless_surprised(b, all_pass, check, nothing),
                None => this.serially(b, check),
            }
        });
        self.learn(b, ok);
    }
}

/// Whether an op does to vectors what it does to scalars.
fn is_lanewise(m: &Module, op: Op) -> bool {
    m.has(op, Traits::NO_EFFECTS | Traits::ELEMENTWISE)
}

/// Copies an op that has no regions, with other operands. Its results keep their types.
pub(super) fn copy_with(b: &mut Builder, op: Op, operands: &[Value]) -> Op {
    let copy = b.create(b.def(op), operands, &b.result_types(op));
    for index in 0..b.slots(op).len() {
        let attr = b.slot(op, index);
        b.set_slot(copy, index, attr);
    }
    copy
}
