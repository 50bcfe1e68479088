//! Removes buffers that are chosen at run time, as a shader has no pointer variables.
//!
//! A buffer that passes through a select, a branch or a loop becomes a pair of numbers: which
//! variable it is in, and how many bytes from the start. An access through it tests the first
//! against each variable that it can be.

use spirula_dialects::arith::{self, ArithBuild, CmpIPredicate};
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::vector::VectorBuild;
use spirula_dialects::{gpu, memref, ub};
use spirula_ir::prelude::*;

use super::accesses::unread;

/// A variable or argument, read as elements of some type.
#[derive(Clone, Copy, PartialEq)]
struct Origin {
    root: Value,
    element: Type,
    is_view: bool,
}

pub(super) fn resolve(m: &mut Module, kernel: gpu::Func, variables: &[Value]) -> Result<()> {
    // Looking at the uses of buffers is much less work than looking at every op.
    let mut buffers = m.arguments(m.body(kernel)).iter().chain(variables).filter(|&&value| m.is_memref(m.ty(value)));
    let is_handed_on = |&buffer: &Value| m.users(buffer).any(|op| is_carrier(m, op) || m.is::<memref::View>(op));
    if !m.may_contain(ub::Poison::KIND) && !buffers.any(is_handed_on) {
        return Ok(());
    }
    let carriers: Vec<Op> = m.descendants(kernel).filter(|&op| carries_buffer(m, op)).collect();
    if carriers.is_empty() {
        return Ok(());
    }
    let arguments =
        |op| m.regions(op).iter().flat_map(|&region| m.blocks(region)).flat_map(|block| m.arguments(block).to_vec());
    let defined = carriers.iter().flat_map(|&op| m.results(op).chain(arguments(op)));
    let chosen: Vec<(Value, Type)> =
        defined.map(|value| (value, m.ty(value))).filter(|&(_, ty)| m.is_memref(ty)).collect();
    let pair = m.vector_type(&[2], Type::INDEX);
    let mut accesses = Vec::new();
    for &(value, ty) in &chosen {
        m.set_type(value, pair);
        let uses = m.uses(value).filter(|&at| !is_carrier(m, m.user(at)));
        accesses.extend(uses.map(|at| (m.user(at), value, m.element_type(ty))));
    }

    let mut origins = Vec::new();
    for op in carriers {
        for position in 0..m.operands(op).len() {
            let buffer = m.operand(op, position);
            if m.is_memref(m.ty(buffer)) {
                let encoded = encode(&mut Builder::before(m, op), buffer, pair, &mut origins);
                m.set_operand(op, position, encoded);
            }
        }
    }
    for (op, pair, element) in accesses {
        ensure!(m, op, !m.has(op, Traits::NO_EFFECTS), "cannot take a buffer that is chosen at run time, on a GPU");
        let candidates: Vec<(i64, Origin)> =
            (0..).zip(origins.iter().copied()).filter(|(_, it)| it.element == element).collect();
        dispatch(&mut Builder::before(m, op), op, pair, &candidates);
    }
    Ok(())
}

fn is_carrier(m: &Module, op: Op) -> bool {
    matches!(
        m.kind(op),
        arith::Select::KIND
            | ub::Poison::KIND
            | scf::If::KIND
            | scf::For::KIND
            | scf::While::KIND
            | scf::Yield::KIND
            | scf::Condition::KIND
    )
}

fn carries_buffer(m: &Module, op: Op) -> bool {
    is_carrier(m, op) && m.operands(op).iter().copied().chain(m.results(op)).any(|value| m.is_memref(m.ty(value)))
}

/// The variable or argument that a buffer is part of, and for a view, how many bytes into it.
pub(super) fn locate(b: &mut Builder, buffer: Value) -> (Value, Option<Value>) {
    let (mut root, mut shift) = (buffer, None);
    while let Some(view) = b.defined_by::<memref::View>(root) {
        let bytes = view.byte_shift(b);
        (root, shift) = (view.source(b), Some(shift.map_or(bytes, |shift| b.addi(shift, bytes))));
    }
    (root, shift)
}

fn encode(b: &mut Builder, buffer: Value, pair: Type, origins: &mut Vec<Origin>) -> Value {
    let (root, shift) = locate(b, buffer);
    let origin = Origin { root, element: b.element_type(b.ty(buffer)), is_view: shift.is_some() };
    let number = origins.iter().position(|&known| known == origin).unwrap_or_else(|| {
        origins.push(origin);
        origins.len() - 1
    });
    let parts = [b.const_index(number as i64), shift.unwrap_or_else(|| b.const_index(0))];
    b.from_elements(&parts, pair)
}

/// Replaces an access through `pair` with one for each candidate, of which at most one runs.
fn dispatch(b: &mut Builder, op: Op, pair: Value, candidates: &[(i64, Origin)]) {
    let (number, shift, types) = (b.extract(pair, &[0]), b.extract(pair, &[1]), b.result_types(op));
    let mut results: Values = types.iter().map(|&ty| unread(b, ty)).collect();
    for &(candidate, Origin { root, element, is_view }) in candidates {
        let is_meant = b.with_const(CmpIPredicate::Eq, number, candidate);
        let access = |b: &mut Builder| {
            let ty = b.memref_type(&[1], element, None, None);
            let mut mapping = Mapping::new();
            mapping.insert(pair, if is_view { memref::View::build(b, root, shift, &[], ty).result(b) } else { root });
            let copy = b.clone_op(op, &mut mapping);
            b.results(copy).to_values()
        };
        results = b.if_else(is_meant, &types, access, |_| results);
    }
    b.replace(op, &results);
}
