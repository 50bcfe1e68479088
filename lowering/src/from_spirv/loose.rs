//! Raises the SPIR-V computations that stand among other ops, as `convert-arith-to-spirv` and its kin leave them.

use rustc_hash::FxHashMap;
use spirula_dialects::spirv;
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

use super::{Subgroup, compute, layout};

/// Replaces each `spirv` op that computes numbers from numbers with `arith`, `math` and `vector` ops, unless it is in a
/// `spirv.module`. Control flow, functions and pointers stay as they are.
pub fn raise_loose_computations(m: &mut Module, root: Op) {
    let (mut loose, mut walk) = (Vec::new(), m.descendants(root));
    while let Some(op) = walk.next() {
        if m.is::<spirv::SpirvModule>(op) {
            walk.skip_regions();
        } else if m.results(op).len() == 1 && m.regions(op).is_empty() && m.def(op).dialect() == "spirv" {
            loose.push(op);
        }
    }
    // No other dialect has structs, so their users get the scalars from here.
    let mut composites = FxHashMap::default();
    loose.retain(|&op| raise(&mut Builder::before(m, op), op, &mut composites).is_some());
    for op in loose.into_iter().rev() {
        if !m.has_used_results(op) {
            m.erase(op);
        }
    }
}

/// Builds what `op` computes, and gives that to its users.
fn raise(b: &mut Builder, op: Op, composites: &mut FxHashMap<Value, Values>) -> Option<()> {
    let operands = Values::from_slice(b.operands(op));
    let scalars_of = |operand: Value| match b.as_vector(b.ty(operand)).map(|vector| vector.lanes()) {
        Some(count) => Some((0..count).map(|lane| b.extract(operand, &[lane])).collect()),
        None if b.is_scalar(b.ty(operand)) => Some(Values::from_elem(operand, 1)),
        None => composites.get(&operand).cloned(),
    };
    let operands = operands.into_iter().map(scalars_of).collect::<Option<Vec<Values>>>()?;
    let (result, ty) = (b.result(op, 0), b.ty(b.result(op, 0)));
    let types = layout::scalar_types(b, ty, Subgroup::DEFAULT).ok()?;
    let scalars = compute(b, op, &operands, &types, Subgroup::DEFAULT)?;
    if b.as_vector(ty).is_some() {
        let vector = b.from_elements(&scalars, ty);
        b.replace_all_uses(result, vector);
    } else if b.is_scalar(ty) {
        b.replace_all_uses(result, scalars[0]);
    } else {
        composites.insert(result, scalars);
    }
    Some(())
}
