//! Expansion to the core that the CPU's code generator reads.

use spirula_dialects::vector::CombiningKind;
use spirula_dialects::{arith, func, memref, rt, vector};
use spirula_ir::prelude::*;

use super::kernels::make_local_atomics_plain;
use super::target::{CpuLevel, CpuTarget};
use crate::expand::{self, Support};

const KEEP_ATOMICS: (&str, &str) = ("keep-atomics", "Leaves every atomic op whole, for cpu-expand-atomics");

pub(super) const TO_CORE: PassDef =
    PassDef::new("expand-to-core", "Expands rich ops into the core that the CPU runs", |m, root, options| {
        expand::expand(m, root, &requested_support(options)?)
    })
    .with_options(&[CpuTarget::OPTION, KEEP_ATOMICS]);

pub(super) const OPS: PassDef =
    PassDef::new("cpu-expand-ops", "As expand-to-core, but changes no type", |m, root, options| {
        expand::expand_ops(m, root, &requested_support(options)?)
    })
    .with_options(&[CpuTarget::OPTION, KEEP_ATOMICS]);

/// What the passes up to `cpu-outline-leaves` take for a target.
fn support(target: &CpuTarget) -> Support {
    let mut support = Support::cpu();
    support.numbers.converts_f16 = target.has_f16;
    support.numbers.number_extrema = true;
    support
}

fn requested_support(options: &PassOptions) -> Result<Support> {
    let mut support = support(&CpuTarget::from_options(options)?);
    support.memory.all_atomics |= options.flag(KEEP_ATOMICS.0, false)?;
    Ok(support)
}

/// Expands the atomics that `keep-atomics` left. They stay whole until lanes are settled, since those
/// on workgroup memory then need no loop.
pub fn expand_atomics(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    if !m.may_contain(memref::AtomicRmw::KIND) {
        return Ok(());
    }
    make_local_atomics_plain(m, root);
    expand::expand_ops(m, root, &support(target))
}

/// Expands `maxnumf` and `minnumf`. They stay whole until lanes are settled, since a loop may reduce with them.
pub(super) fn expand_number_extrema(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    let kinds = [arith::MaxNumF::KIND, arith::MinNumF::KIND];
    // With a constant, the formula is the shorter.
    let has_instruction = |m: &Module, op: Op| {
        let is_in_leaf = || m.enclosing::<func::Func>(op).is_some_and(|it| rt::is_leaf(m, it.0));
        target.level == CpuLevel::Avx512 && m.constant(m.operand(op, 1)).is_none() && is_in_leaf()
    };
    let is_extremum = |m: &Module, op: Op| match m.cast::<vector::Reduction>(op) {
        Some(reduction) => matches!(reduction.kind(m), CombiningKind::MaxNumF | CombiningKind::MinNumF),
        None => kinds.contains(&m.kind(op)) && !has_instruction(m, op),
    };
    if !m.may_contain_any(&kinds) {
        return Ok(());
    }
    Builder::before(m, root)
        .rewrite_all(root, &mut |b, op| Ok(is_extremum(b, op) && expand::expand_op(b, op, &Support::cpu())?))
}

/// Whether an op converts to or from `f16`, which only a leaf has an instruction for.
pub(super) fn converts_f16(m: &Module, op: Op) -> bool {
    matches!(m.kind(op), arith::ExtF::KIND | arith::TruncF::KIND)
        && [m.operand(op, 0), m.result(op, 0)].iter().any(|&value| m.element_type(m.ty(value)) == Type::F16)
}

/// Expands the ops that only a leaf has instructions for, where they are in no leaf.
pub(super) fn expand_outside_leaves(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    let has_f16 = target.has_f16 && m.all_types().any(|ty| m.element_type(ty) == Type::F16 && m.may_have_values_of(ty));
    if !has_f16 && !m.may_contain(vector::CompressStore::KIND) {
        return Ok(());
    }
    let (expanded, others) =
        (m.ops_created(), m.find_symbols::<func::Func>(root).into_iter().filter(|&it| !rt::is_leaf(m, it.0)));
    for op in others.flat_map(|it| m.descendants(it)).collect::<Vec<_>>() {
        let b = &mut Builder::before(m, op);
        if b.is::<vector::CompressStore>(op) {
            expand::vector::scalarize(b, op);
            b.erase(op);
        } else if converts_f16(b, op) {
            expand::expand_op(b, op, &Support::cpu())?;
        }
    }
    expand::numbers::emulate(m, root, &support(target), expanded)
}
