//! The general passes. Our own pipelines use the same ones that users name on the command line.

mod canonicalize;
mod casts;
mod components;
mod cse;
pub(crate) mod if_conversion;
mod inline;
mod licm;
mod lift;
mod mem2reg;
mod scf_to_cf;
mod simplify;
mod symbol_dce;
mod unfold;
pub(crate) mod versioning;

use spirula_dialects::arith::FastMath;
use spirula_ir::PassDef;

pub use self::canonicalize::canonicalize;
pub use self::casts::reconcile_casts;
pub use self::cse::cse;
pub use self::if_conversion::convert_branches;
pub(crate) use self::inline::inline_all;
pub use self::inline::{Inlining, inline};
pub(crate) use self::licm::hoist_invariants;
pub use self::licm::licm;
pub use self::lift::{Crossing, Cycles, lift_cf_to_scf};
pub use self::mem2reg::mem2reg;
pub use self::scf_to_cf::scf_to_cf;
pub use self::simplify::{reuse_loads, simplify};
pub use self::symbol_dce::symbol_dce;
pub use self::unfold::{parallel_to_loops, switch_to_ifs};

/// The general passes.
pub static PASSES: &[PassDef] = &[
    canonicalize::PASS,
    inline::PASS,
    PassDef::new("inline-all", "Inlines every call that is not recursive", |m, root, _| inline_all(m, root)),
    PassDef::new(
        "inline-profitable",
        "Inlines tiny callees, and small ones that are called often or once",
        |m, root, _| inline(m, root, Inlining::Profitable),
    ),
    mem2reg::PASS,
    PassDef::new("cse", "Merges ops that compute the same values", |m, root, _| cse(m, root)),
    PassDef::new("simplify", "Folds, merges equal ops and removes dead ones, in one pass", |m, root, _| {
        simplify(m, root)
    }),
    PassDef::new("reuse-loads", "As simplify, and merges equal loads across checks and into branches", |m, root, _| {
        reuse_loads(m, root)
    }),
    PassDef::new("convert-cheap-branches", "Turns cheap branches in loops into selects", |m, root, _| {
        convert_branches(m, root)
    }),
    PassDef::new("allow-fast-math", "Gives every float op the flag fastmath<fast>", |m, root, _| {
        m.walk(root, |m, op| FastMath::FAST.set(m, op));
        Ok(())
    }),
    PassDef::new("symbol-dce", "Removes the private symbols that nothing reaches", |m, root, _| symbol_dce(m, root)),
    PassDef::new("loop-invariant-code-motion", "Moves what does not change out of loops", |m, root, _| licm(m, root)),
    PassDef::new("convert-scf-to-cf", "Turns loops and conditionals into branches", |m, root, _| scf_to_cf(m, root))
        .with_options(&[("allow-pattern-rollback", "Accepted for compatibility; nothing is ever rolled back")]),
    PassDef::new("lift-cf-to-scf", "Turns branches into loops and conditionals", |m, root, _| lift_cf_to_scf(m, root)),
    PassDef::new("reconcile-unrealized-casts", "Removes conversion casts that undo each other", |m, root, _| {
        reconcile_casts(m, root)
    }),
];
