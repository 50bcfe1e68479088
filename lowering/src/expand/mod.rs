//! Expands rich ops, once for every target, into the core that code generators map one to one.
//!
//! The core is `arith`, some of `math`, `scf.for`, `scf.if` and `scf.while`, branches and calls,
//! vectors of one dimension, flat buffers, and the ids and barriers of `gpu`. A [`Support`] says
//! how much of it a target has.
//!
//! Expansion has two stages. [`Rule`]s replace single ops by simpler ones. Then types change, each
//! time by [`retype`]: memrefs become flat, vectors are split, and numbers are emulated.

pub mod affine;
pub mod complex;
mod control;
pub mod gpu;
pub mod math;
pub mod memory;
pub mod numbers;
mod retype;
mod support;
mod user_ops;
pub mod vector;

use spirula_ir::prelude::*;

pub use self::affine::lower_affine;
pub use self::control::lower_control;
pub use self::math::MathSupport;
pub use self::memory::{MemorySupport, bind_to_c};
pub use self::numbers::NumberSupport;
pub use self::retype::{Retyper, Retyping, Rewritten, retype};
pub use self::support::Support;
pub use self::user_ops::{Expansion, expand_user_ops};
pub use self::vector::VectorSupport;

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[
    PassDef::new("lower-affine", "Replaces affine ops with those of arith, scf, memref and vector", |m, root, _| {
        lower_affine(m, root)
    }),
    PassDef::new("expand-user-ops", "Replaces each op that declares an expansion", |m, root, _| {
        expand_user_ops(m, root)
    }),
    PassDef::new("fold-memref-alias-ops", "Lets accesses go to the source of a view", |m, root, _| {
        memory::fold_aliases(m, root)
    }),
    PassDef::new(
        "convert-complex-to-standard",
        "Replaces complex arithmetic with that of the two parts",
        |m, root, _| complex::to_standard(m, root),
    ),
    PassDef::new("gpu-expand-mma", "Writes the ops on subgroup matrices as plain code", |m, root, _| {
        gpu::expand_matrices(m, root)
    }),
    PassDef::new("lower-control", "Replaces parallel loops and switches with scf.for and scf.if", |m, root, _| {
        lower_control(m, root)
    }),
];

/// Replaces an op with simpler ones, and says whether it did. The builder stands before the op.
pub type Rule = fn(&mut Builder, Op, &Support) -> Result<bool>;

/// The rules for a kind of op, in the order in which they are tried, and then `None`s.
type Rules = [Option<Rule>; 8];

fn rules(def: &OpDef) -> Rules {
    let all = [
        affine::rule(def.kind),
        complex::rule(def),
        numbers::rule(def.kind),
        math::rule(def.kind),
        gpu::rule(def.kind),
        vector::rule(def.kind),
        memory::rule(def.kind),
        control::rule(def.kind),
    ];
    let mut rules = all.into_iter().flatten();
    std::array::from_fn(|_| rules.next())
}

/// Leaves only the core inside `root`. As signatures change, it runs once on a whole module.
pub fn expand(m: &mut Module, root: Op, support: &Support) -> Result<()> {
    expand_with(m, root, support, |_| Ok(()))
}

/// As [`expand`], with a step of the target's own once buffers are flat, and before numbers are emulated.
pub(crate) fn expand_with(
    m: &mut Module,
    root: Op,
    support: &Support,
    on_flat_buffers: impl FnOnce(&mut Module) -> Result<()>,
) -> Result<()> {
    vector::lower_accesses(m, root)?;
    expand_ops(m, root, support)?;
    let expanded = m.ops_created();
    memory::flatten(m, root, support)?;
    complex::to_vectors(m, root)?;
    vector::split(m, root, &support.vectors)?;
    on_flat_buffers(m)?;
    numbers::emulate(m, root, support, expanded)
}

/// Applies the rules inside `root` until none is left to apply. No type changes.
pub fn expand_ops(m: &mut Module, root: Op, support: &Support) -> Result<()> {
    let mut known = PerKind::default();
    Builder::before(m, root).rewrite_all(root, &mut |b, op| {
        let def = b.def(op);
        apply_first(known.get(def.kind, || rules(def)), b, op, support)
    })
}

/// Applies the first rule that takes the op, and says whether one did.
pub(crate) fn expand_op(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    apply_first(rules(b.def(op)), b, op, support)
}

#[inline]
fn apply_first(rules: Rules, b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    for rule in rules.iter().map_while(|&rule| rule) {
        if rule(b, op, support)? {
            return Ok(true);
        }
    }
    Ok(false)
}
