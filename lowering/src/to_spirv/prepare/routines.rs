//! Lets the math ops that expand to long formulas share one copy of each.
//!
//! A sine is some hundred instructions. Drivers inline calls, so a routine costs nothing when it runs,
//! and keeps the binary and the time to make it small.

use rustc_hash::FxHashMap;
use spirula_dialects::arith::FastMath;
use spirula_dialects::eval::Operation;
use spirula_dialects::func::FuncBuild;
use spirula_dialects::gpu;
use spirula_ir::prelude::*;

use crate::expand::MathSupport;

/// Replaces each math op that is like another with a call of a new function.
pub(super) fn share_formulas(m: &mut Module, module: gpu::GpuModule, support: &MathSupport) {
    if !m.may_contain_dialect("math") {
        return;
    }
    let (root, mut names) = (module.0, SymbolTable::new(m, module));
    let (mut positions, mut groups) = (FxHashMap::default(), Vec::<Vec<Op>>::new());
    for op in m.descendants(root).filter(|&op| needs_formula(m, op, support)) {
        let likeness = (m.kind(op), m.ty(m.result(op, 0)), FastMath::of(m, op).bits());
        let position = *positions.entry(likeness).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(op);
    }
    let start = m.start_of(m.body(root));
    let share = |ops: Vec<Op>| {
        let (first, inputs, results) = (ops[0], m.operand_types(ops[0]), m.result_types(ops[0]));
        let name = format!("{}.{}", m.op_name(first), m.show(results[0]));
        let b = &mut Builder::new(m, start, m.loc(first));
        let routine = b.function(&name, &inputs, &results, |b, arguments| {
            let copy = b.clone_op(first, &mut Mapping::new());
            b.set_operands(copy, arguments);
            b.results(copy).to_values()
        });
        names.insert(b, routine);
        for op in ops {
            b.go_before(op);
            let results = b.call(routine, &Values::from_slice(b.operands(op))).to_values();
            b.replace(op, &results);
        }
    };
    groups.into_iter().filter(|ops| ops.len() > 1).for_each(share);
}

/// Whether an op is a function of floats that the target lacks. One with a constant operand is left
/// out, as its formula may be much shorter.
fn needs_formula(m: &Module, op: Op, support: &MathSupport) -> bool {
    let Some(Operation::Function(function)) = Operation::of_kind(m.kind(op), 0) else { return false };
    let format = m.float_kind(m.ty(m.result(op, 0)));
    format.is_some_and(|format| !support.has(function, format, FastMath::of(m, op)))
        && m.operands(op).iter().all(|&operand| m.constant(operand).is_none())
}
