//! Runs consecutive iterations of a loop side by side, on the lanes of vectors.
//!
//! The body is built again, op by op. A value that [steps](crate::analysis::uniformity) evenly stays one
//! scalar, and only the others become vectors. Whatever has no vector form, and whatever follows a
//! failed guess, runs [lane by lane](serial) as a copy of the scalar code; checks are exact for
//! that reason.

mod control;
mod guesses;
mod memory;
mod mirror;
mod serial;
mod strips;
mod values;

use rustc_hash::FxHashMap;
use spirula_dialects::{cf, memref, rt, scf};
use spirula_ir::prelude::*;

pub(super) use self::control::can_flatten;
pub(super) use self::memory::{Access, combines_lanes};
use self::serial::Scratch;
pub use self::strips::widen_loops;
use self::values::Stepped;
use crate::analysis::uniformity::{Variation, Variations, is_repeatable};

/// The ops of a block, but for its terminator.
fn body_ops(m: &Module, block: Block) -> Vec<Op> {
    m.ops(block).filter(|&op| !m.has(op, Traits::TERMINATOR)).collect()
}

/// Builds the wide form of scalar code. Its tables are keyed by the scalar code's values.
struct Widener<'a> {
    variations: &'a Variations,
    scratch: &'a mut Scratch,
    stepped: FxHashMap<Value, Stepped>,
    /// Every varying value, and the stepping ones that were needed as vectors in an open region.
    vectors: FxHashMap<Value, Value>,
    /// The keys of `vectors`, in order, so that leaving a region can forget its own.
    vector_log: Vec<Value>,
    /// Tests of guesses that are known to have passed where code is being built.
    passed: Vec<Value>,
    /// The lanes that count, if not all do. At least one does wherever effects can happen.
    mask: Option<Value>,
}

impl<'a> Widener<'a> {
    fn new(variations: &'a Variations, scratch: &'a mut Scratch) -> Widener<'a> {
        let (stepped, vectors) = Default::default();
        Widener { variations, scratch, stepped, vectors, vector_log: Vec::new(), passed: Vec::new(), mask: None }
    }

    fn lanes(&self) -> i64 {
        self.variations.lanes()
    }

    /// Builds the contents of a region under a mask, and then forgets what holds only inside it.
    fn scoped<T>(&mut self, mask: Option<Value>, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (std::mem::replace(&mut self.mask, mask), self.vector_log.len(), self.passed.len());
        let built = build(self);
        for value in self.vector_log.drain(outer.1..) {
            self.vectors.remove(&value);
        }
        self.passed.truncate(outer.2);
        self.mask = outer.0;
        built
    }

    /// Widens a block's ops, and returns what its terminator hands on, still as the scalar code's values.
    fn block(&mut self, b: &mut Builder, block: Block) -> Values {
        body_ops(b, block).into_iter().for_each(|op| self.op(b, op));
        scf::yielded(b, block).into()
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
        let is_exact = |&value: &Value| matches!(self.variations.of(value), Variation::Stepping(it) if !it.is_guess());
        if self.mask.is_none() && self.variations.is_uniform(ok) && b.operands(check).iter().all(is_exact) {
            return self.stepping_op(b, check);
        }
        let all_pass = self.surely_all(b, ok);
        self.unless_surprised(b, Some(all_pass), check, |_, _| Values::new());
    }
}

/// Whether an op does to vectors what it does to scalars.
pub(super) fn is_lanewise(m: &Module, op: Op) -> bool {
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
