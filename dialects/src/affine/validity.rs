//! Which values may be the dimensions and the symbols of a map.
//!
//! A symbol is constant within its scope, the closest region of a function or the like. A dimension may also depend on
//! the counters of affine loops.

use smallvec::{SmallVec, smallvec};
use spirula_ir::prelude::*;

use super::{Applied, Apply, DelinearizeIndex, For, LinearizeIndex, Parallel};
use crate::shapes::Mixed;
use crate::{memref, tensor};

/// A value that depends on more values than this passes unchecked, so that verifying stays linear.
const MAX_DEPENDENCIES: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Dim,
    Symbol,
}

/// Whether `value` may be a dimension of the op `user`.
pub fn is_valid_dim(m: &Module, value: Value, user: Op) -> bool {
    is_valid(m, value, Role::Dim, scope_of(m, user))
}

/// Whether `value` may be a symbol of the op `user`.
pub fn is_valid_symbol(m: &Module, value: Value, user: Op) -> bool {
    is_valid(m, value, Role::Symbol, scope_of(m, user))
}

/// Whether the affine ops in `callee` stay valid in place of `call`, where its arguments may no longer be symbols.
pub fn may_inline(m: &Module, callee: Op, call: Op) -> bool {
    let has_rules = |op| m.def(op).dialect() == "affine" && m.operands(op).iter().any(|&it| m.ty(it) == Type::INDEX);
    !m.may_contain_dialect("affine")
        || m.parent_region(call) == scope_of(m, call)
        || !m.descendants(callee).any(has_rules)
}

/// Checks that `applied` has an operand for each input, and that each may play its part.
pub(super) fn verify_operands(m: &Module, op: Op, applied: &Applied) -> Result<()> {
    applied.verify_count(m, op)?;
    let scope = scope_of(m, op);
    for (operands, role, name) in
        [(applied.dims(), Role::Dim, "dimension id"), (applied.symbols(), Role::Symbol, "symbol")]
    {
        if let Some(&invalid) = operands.iter().find(|&&operand| !is_valid(m, operand, role, scope)) {
            let error = m.op_error(op, format!("operand cannot be used as a {name}"));
            return Err(error
                .label(m.value_loc(invalid), "it is defined here")
                .help("the ops of `scf` and `memref` take any index"));
        }
    }
    Ok(())
}

fn scope_of(m: &Module, op: Op) -> Option<Region> {
    let mut regions = std::iter::once(op).chain(m.ancestors(op)).map_while(|inner| m.parent_region(inner));
    regions.find(|&region| is_scope(m, region))
}

fn is_scope(m: &Module, region: Region) -> bool {
    m.region_op(region).is_some_and(|owner| m.has(owner, Traits::AFFINE_SCOPE))
}

/// Whether `value` is defined directly in `scope`, or in a region around it.
fn is_outside(m: &Module, value: Value, scope: Option<Region>) -> bool {
    let home = m.defining_region(value);
    std::iter::successors(scope, |&region| m.parent_region(m.region_op(region)?)).any(|region| Some(region) == home)
}

fn is_valid(m: &Module, value: Value, role: Role, scope: Option<Region>) -> bool {
    let mut needed: SmallVec<[(Value, Role); 8]> = smallvec![(value, role)];
    for checked in 0..MAX_DEPENDENCIES {
        let Some(&(value, role)) = needed.get(checked) else { break };
        let Some((values, role)) = conditions(m, value, role, scope) else { return false };
        for next in values.into_iter().map(|value| (value, role)) {
            if needed.len() < MAX_DEPENDENCIES && !needed.contains(&next) {
                needed.push(next);
            }
        }
    }
    true
}

/// The values that must be valid, and as what, for `value` to be; `None` if it never is.
fn conditions(m: &Module, value: Value, role: Role, scope: Option<Region>) -> Option<(Values, Role)> {
    let always = Some((Values::new(), role));
    if m.ty(value) != Type::INDEX {
        return None;
    } else if is_outside(m, value, scope) {
        return always;
    }
    let op = match m.definition(value) {
        Definition::Result(op, _) => op,
        Definition::Argument(block, position) => {
            let owner = m.block_op(block)?;
            let is_counter = m.is::<Parallel>(owner) || (m.is::<For>(owner) && position == 0);
            return always.filter(|_| is_counter && role == Role::Dim);
        }
    };
    match m.kind(op) {
        Apply::KIND | DelinearizeIndex::KIND | LinearizeIndex::KIND => Some((m.operands(op).into(), role)),
        memref::Dim::KIND | tensor::Dim::KIND
            if m.defining_region(m.operand(op, 0)).is_some_and(|region| is_scope(m, region)) =>
        {
            always
        }
        memref::Dim::KIND => {
            let source = std::iter::successors(Some(m.operand(op, 0)), |&it| memref::cast_source(m, it));
            let source = source.take(MAX_DEPENDENCIES).last().filter(|&it| m.defining_op(it).is_some())?;
            match memref::known_size(m, source, m.constant_int(m.operand(op, 1))?.try_into().ok()?)? {
                Mixed::Static(_) => always,
                Mixed::Dynamic(size) => Some((smallvec![size], Role::Symbol)),
            }
        }
        tensor::Dim::KIND => Some((m.operands(op).into(), Role::Symbol)),
        _ => crate::interfaces::is_speculatable(m, op).then(|| (m.operands(op).into(), Role::Symbol)),
    }
}
