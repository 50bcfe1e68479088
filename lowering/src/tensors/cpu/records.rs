//! A reduction along rows that only keeps records, such as an arg-max. Few elements change anything,
//! so a vector of them is tested at once.
//!
//! ```text
//! for k in 0..n { if x[k] > best { .. } }      for k in 0..n step 32 {
//!                                                if any(x[k..k + 32] > best) { those 32 steps, in order }
//!                                              }
//! ```
//!
//! If no element of a block changes the results that the block starts with, the block changes none.
//! So this is exact, for ties and NaNs too.

use rustc_hash::FxHashSet;
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{self, FloatOp, IntOp, Operation};
use spirula_dialects::linalg;
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::shapes::Mixed;
use spirula_dialects::vector::{CombiningKind, VectorBuild};
use spirula_ir::prelude::*;

use super::{nests, widen};
use crate::tensors::kernel::{Kernel, Source};

/// The elements that are tested at once.
const BLOCK: i64 = 32;
/// In a shorter row, too many blocks hold a record.
const MIN_ROW: i64 = 8 * BLOCK;

/// How the body shows that an element changes a result.
#[derive(Clone, Copy)]
enum Change {
    /// This condition has this truth value.
    When(Value, bool),
    /// This value differs from the result so far.
    Differs(Value),
}

/// A [`Change`] for each result.
pub(super) struct Records(Vec<Change>);

impl Records {
    pub fn plan(m: &Module, kernel: &Kernel) -> Option<Records> {
        let row = kernel.reduction_loops().next_back().filter(|&row| kernel.likely_size(row) >= MIN_ROW)?;
        let is_along_row = kernel.loads().all(|(element, access)| {
            matches!(access.at.strides[row], Mixed::Static(0 | 1)) && widen::is_lane(m, element)
        });
        (is_along_row && kernel.combiners(m).is_none()).then_some(())?;
        // The test sees only the block's first counter, so it must not depend on that.
        let is_counter = |(_, source): &&(Value, Source)| matches!(source, Source::Counter(_));
        let mut counted: FxHashSet<Value> = kernel.main.bindings.iter().filter(is_counter).map(|it| it.0).collect();
        for op in m.ops_before_terminator(kernel.main.body) {
            let is_given = m.has(op, Traits::CONSTANT) || m.is::<linalg::Index>(op);
            let is_lanewise = is_given || m.has(op, Traits::PURE | Traits::ELEMENTWISE);
            (is_lanewise && m.results(op).all(|result| m.is_scalar(m.ty(result)))).then_some(())?;
            if m.operands(op).iter().any(|operand| counted.contains(operand)) {
                counted.extend(m.results(op));
            }
        }
        let (yielded, arguments) = (scf::yielded(m, kernel.main.body), m.arguments(kernel.main.body));
        let change = |(&next, &so_far): (&Value, &Value)| {
            let (change, tested) = match eval::producer(m, next)? {
                (Operation::Select, &[condition, first, second]) if first == so_far || second == so_far => {
                    (Change::When(condition, second == so_far), condition)
                }
                (operation, operands)
                    if is_extreme(operation) && operands.contains(&so_far) && widen::is_lane(m, next) =>
                {
                    (Change::Differs(next), next)
                }
                _ => return None,
            };
            (!counted.contains(&tested)).then_some(change)
        };
        yielded
            .iter()
            .zip(&arguments[arguments.len() - yielded.len()..])
            .map(change)
            .collect::<Option<_>>()
            .map(Records)
    }

    pub fn build(&self, b: &mut Builder, kernel: &Kernel) {
        let counters = nests::enter_loops(b, kernel, kernel.parallel_loops(), Parallelism::THREADS_ONLY);
        let starts: Values = kernel.start(b, &counters).into_iter().flatten().collect();
        let (outer, row) = (kernel.reduction_loops().start, kernel.loops.len() - 1);
        let results = nests::reduce(b, kernel, outer..row, &counters, &starts, &|b, counters, so_far| {
            let [zero, one, block] = [0, 1, BLOCK].map(|number| b.const_index(number));
            let at = |counter: Value| [counters, &[(row, counter)]].concat();
            let in_order = |b: &mut Builder, start: Value, end: Value, so_far: &[Value]| {
                b.for_loop(start, end, one, so_far, |b, counter, so_far| nests::step(b, kernel, &at(counter), so_far))
            };
            let size = kernel.loops[row].size.value(b);
            let whole = b.with_const(IntOp::And, size, -BLOCK);
            let so_far = b.for_loop(zero, whole, block, so_far, |b, first, so_far| {
                let (has_record, end) = (self.has_record(b, kernel, &at(first), so_far), b.addi(first, block));
                b.if_else(has_record, &b.types_of(so_far), |b| in_order(b, first, end, so_far), |_| so_far.into())
            });
            in_order(b, whole, size, &so_far)
        });
        kernel.finish(b, &counters, &results);
    }

    /// Whether any element of the block that starts at `counters` may change a result.
    fn has_record(&self, b: &mut Builder, kernel: &Kernel, counters: &[(usize, Value)], so_far: &[Value]) -> Value {
        let mut mapping = Mapping::new();
        for (value, source) in &kernel.main.bindings {
            let given = match source {
                Source::Scalar(scalar) => *scalar,
                Source::Result(position) => so_far[*position],
                Source::Counter(linear) => linear.value(b, counters),
                Source::Element(access) => {
                    let (position, element) = (access.at.value(b, counters), b.ty(*value));
                    let ty = b.vector_type(&[BLOCK], element);
                    match access.at.depends_on(kernel.loops.len() - 1) {
                        true => b.vector_load(ty, access.buffer, &[position]),
                        false => b.load(access.buffer, &[position]),
                    }
                }
            };
            mapping.insert(*value, given);
        }
        widen::copy_ops(b, kernel.main.body, BLOCK, &mut mapping);
        let changed = |(&change, &so_far): (&Change, &Value)| match change {
            Change::When(condition, truth) => {
                let condition = widen::spread(b, mapping.value(condition), BLOCK);
                if truth { condition } else { b.not(condition) }
            }
            Change::Differs(next) => {
                let width = b.bit_width(b.ty(so_far)).expect("it is a number");
                let bits = b.int_type(width);
                let ty = b.vector_type(&[BLOCK], bits);
                let [new, old] = [mapping.value(next), so_far].map(|value| {
                    let lanes = widen::spread(b, value, BLOCK);
                    b.bitcast(lanes, ty)
                });
                b.cmpi(CmpIPredicate::Ne, new, old)
            }
        };
        let changes: Values = self.0.iter().zip(so_far).map(changed).collect();
        let any = changes[1..].iter().fold(changes[0], |any, &change| b.ori(any, change));
        b.reduction(CombiningKind::Or, any, None)
    }
}

fn is_extreme(operation: Operation) -> bool {
    use {FloatOp::*, IntOp::*};
    matches!(
        operation,
        Operation::Float(Maximum | Minimum | MaxNum | MinNum) | Operation::Int(MaxS | MaxU | MinS | MinU)
    )
}
