//! `linalg-fuse-elementwise-ops`: computes the elements of a tensor where they are read.
//!
//! ```text
//! %t = linalg.transpose %a                     %r = linalg.generic ins(%a, %b) {
//! %e = linalg.exp %t                             maps = [(i, j) -> (j, i), (i, j) -> (i, j), ...]
//! %r = linalg.add %e, %b                         yield exp(a) + b }
//! ```
//!
//! Reshapes, transposes, broadcasts and fills become indexing maps and scalars of their readers.
//! Any other producer is fused only where each of its elements is still computed once, so never
//! into the loops of a product. Ops on constants are evaluated, and results that nothing reads are
//! dropped. Last, each reduction is [placed](schedule) between its start value and its reader.

mod producers;
mod schedule;

use rustc_hash::FxHashSet;
use spirula_dialects::linalg::{LinalgBuild, Structured};
use spirula_dialects::shapes::{self, Mixed};
use spirula_dialects::tensor::{self, TensorBuild};
use spirula_dialects::{arith, scf};
use spirula_ir::prelude::*;
use spirula_ir::rewrite::Folding;

use self::producers::Fusion;
use super::constants;
use super::generic::{Draft, Operand, Purity, is_copy, overwrites};

/// The most scalar ops that are evaluated for all the constants of a module.
const FOLDING_BUDGET: i64 = 1 << 22;

pub(super) fn fuse(m: &mut Module, root: Op, multiplies_halves: bool) -> Result<()> {
    m.find_all::<tensor::Dim>(root).into_iter().for_each(|dim| resolve_size(m, dim));
    let mut budget = FOLDING_BUDGET;
    // What has one reader goes first, as it may leave its own producers with one.
    for may_duplicate in [false, true] {
        erase_dead_ops(m, root);
        for_each_on_tensors(m, root, |b, form| {
            let op = simplify(b, &form, may_duplicate, multiplies_halves);
            let form = Structured::of(b, op).expect("a generic op is structured");
            if !is_copy(b, &form) {
                constants::fold(b, &form, &mut budget);
            }
        });
    }
    erase_dead_ops(m, root);
    for_each_on_tensors(m, root, |b, form| schedule::place_reduction(b, &form));
    erase_dead_ops(m, root);
    Ok(())
}

fn for_each_on_tensors(m: &mut Module, root: Op, mut visit: impl FnMut(&mut Builder, Structured)) {
    let ops: Vec<Op> =
        m.descendants(root).filter(|&op| m.def(op).dialect() == "linalg" && !m.regions(op).is_empty()).collect();
    for op in ops {
        let form = (!m.is_erased(op)).then(|| Structured::of(m, op)).flatten();
        if let Some(form) = form.filter(|form| form.is_on_tensors(m) && !form.outputs.is_empty()) {
            visit(&mut Builder::before(m, op), form);
        }
    }
}

/// Asks for a size where it is decided, so that the question keeps no tensor from being fused away.
fn resolve_size(m: &mut Module, op: tensor::Dim) {
    let b = &mut Builder::before(m, op);
    while b.fold(op) == Folding::InPlace {}
    if b.is_erased(op) {
        return;
    }
    let (Some(collapse), Some(dim)) =
        (b.defined_by::<tensor::CollapseShape>(op.source(b)), b.constant_int(op.index(b)))
    else {
        return;
    };
    let Some(group) = shapes::groups(b, collapse.0).get(dim as usize).cloned() else { return };
    let factors: Vec<Mixed> = group.map(|dim| b.size(collapse.src(b), dim)).collect();
    let size = factors.iter().fold(Mixed::Static(1), |size, &factor| size.times(b, factor)).value(b);
    b.replace(op, &[size]);
    for factor in factors {
        if let Mixed::Dynamic(factor) = factor {
            b.defined_by::<tensor::Dim>(factor).into_iter().for_each(|dim| resolve_size(b, dim));
        }
    }
}

/// Erases the ops on tensors that nothing needs. Other ops stay, as they have not been checked yet.
fn erase_dead_ops(m: &mut Module, root: Op) {
    let makes_tensor = |op: Op| m.results(op).any(|result| m.is_tensor(m.ty(result)));
    let is_checked = |op: Op| m.regions(op).is_empty() || m.def(op).dialect() == "linalg";
    let ops: Vec<Op> =
        m.descendants(root).filter(|&op| m.is::<tensor::Dim>(op) || makes_tensor(op) && is_checked(op)).collect();
    for op in ops.into_iter().rev() {
        if !m.is_erased(op) && m.is_dead(op) {
            m.erase(op);
        }
    }
}

/// Fuses an op's producers into it, and gives the op that then stands in its place.
fn simplify(b: &mut Builder, form: &Structured, may_duplicate: bool, multiplies_halves: bool) -> Op {
    let mut draft = Draft::of(b, form);
    let mut changed = drop_dead_outputs(b, &mut draft);
    for position in 0..draft.outputs.len() {
        let is_overwritten = overwrites(b, form, form.inputs.len() + draft.outputs[position].1);
        changed |= simplify_dest(b, &mut draft, position, is_overwritten);
    }
    let mut fusion = Fusion::new(draft, may_duplicate);
    changed |= fusion.absorb_all(b);
    changed |= fusion.widen_beforehand(b, multiplies_halves);
    if changed { fusion.commit(b) } else { form.op }
}

/// Drops each output that only its own computation reads, such as an arg-max beside a maximum.
fn drop_dead_outputs(b: &mut Builder, draft: &mut Draft) -> bool {
    let is_wanted = |position: usize| b.is_used(b.result(draft.op, position));
    let mut kept: Vec<bool> = (0..draft.outputs.len()).map(is_wanted).collect();
    if !kept.contains(&false) || !kept.contains(&true) {
        return false;
    }
    let yielded = Values::from(scf::yielded(b, draft.body));
    let mut needed = FxHashSet::default();
    loop {
        needed.extend(yielded.iter().zip(&kept).filter(|(_, kept)| **kept).map(|(&value, _)| value));
        for op in b.ops_before_terminator(draft.body).rev() {
            if !b.is_removable(op) || b.results(op).any(|result| needed.contains(&result)) {
                needed.extend(b.operands(op).iter().copied().chain(b.captured_values(op)));
            }
        }
        let is_read = |&(ref output, position): &(Operand, usize)| !kept[position] && needed.contains(&output.element);
        match draft.outputs.iter().position(is_read) {
            Some(position) => kept[position] = true,
            None => break,
        }
    }
    for op in b.ops_before_terminator(draft.body).rev().collect::<Vec<_>>() {
        if b.is_removable(op) && !b.results(op).any(|result| needed.contains(&result)) {
            b.erase(op);
        }
    }
    draft.outputs.retain(|&(_, position)| kept[position]);
    kept.contains(&false)
}

/// Frees a destination from the element-wise op or the constant that made it, which can then be fused
/// as an input, or dropped.
fn simplify_dest(b: &mut Builder, draft: &mut Draft, position: usize, is_overwritten: bool) -> bool {
    let output = draft.outputs[position].0.clone();
    let producer = b.defining_op(output.value).and_then(|op| Structured::of(b, op));
    let producer = producer.filter(|form| form.outputs.len() == 1 && Purity::inside(b, form.op) == Purity::Pure);
    let is_constant = b.defined_by::<arith::Constant>(output.value).is_some();
    let is_made_here = producer.as_ref().is_some_and(|form| form.is_parallel() || is_overwritten);
    if !is_constant && !is_made_here {
        return false;
    }
    let splat = producers::splat(b, output.value);
    let visits_once = draft.visits_once(b, &output);
    if !visits_once && splat.is_none() {
        return false;
    }
    // The producer's own destination may be a tile that is to be updated in place.
    let inherited = producer.filter(|form| b.has_one_use(output.value) && overwrites(b, form, form.inputs.len()));
    let mut dest = inherited.map(|form| form.outputs[0]).unwrap_or_else(|| {
        let sizes = b.sizes(output.value);
        let empty = b.empty(&sizes, b.element_type(b.ty(output.value)));
        b.tensor_cast(empty, b.ty(output.value))
    });
    if let Some(splat) = splat.filter(|_| !visits_once) {
        dest = b.fill(splat, dest);
    } else if b.is_used(output.element) {
        let element = draft.read(b, output.value, output.indices);
        b.replace_all_uses(output.element, element);
    }
    draft.outputs[position].0.value = dest;
    true
}
