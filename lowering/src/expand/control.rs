//! Expands the richer `scf` ops into `scf.for` and `scf.if`.

use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::{Rule, Support};
use crate::transform;

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    match kind {
        scf::Parallel::KIND | scf::Forall::KIND => Some(expand_parallel),
        scf::IndexSwitch::KIND => Some(expand_switch),
        _ => None,
    }
}

/// Turns each `scf.parallel` and `scf.forall` inside `root` into a nest of `scf.for` that are marked
/// as independent, and each `scf.index_switch` into `scf.if`s.
pub fn lower_control(m: &mut Module, root: Op) -> Result<()> {
    if !m.may_contain_any(&[scf::Parallel::KIND, scf::Forall::KIND, scf::IndexSwitch::KIND]) {
        return Ok(());
    }
    let any_target = Support::cpu();
    Builder::before(m, root)
        .rewrite_all(root, &mut |b, op| rule(b.kind(op)).map_or(Ok(false), |rule| rule(b, op, &any_target)))
}

fn expand_parallel(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    transform::parallel_to_loops(b, op)?.into_iter().for_each(|each| rt::mark_independent(b, each));
    Ok(true)
}

fn expand_switch(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    transform::switch_to_ifs(b, scf::IndexSwitch(op));
    Ok(true)
}
