//! Run-time checks: added before every op that can go wrong, and removed where they cannot fail.
//!
//! A check is an `rt.check` of an ordinary condition. They are added while memrefs still have their
//! shapes, and before any folding, so that a faulty program fails the same way at every level of
//! optimization. Each op that deals with memory has a [`CheckRule`], or is refused.

mod accesses;
mod divisions;
mod layouts;
mod refusals;
mod removal;
mod rules;

use spirula_dialects::{rt, spirv};
use spirula_ir::prelude::*;

pub(crate) use self::divisions::{division_conditions, may_be_undefined_division};
pub use self::refusals::refuse_runtime_ops;
pub(crate) use self::removal::hoist_checks;
pub use self::removal::{remove_implied, remove_proven, version_loops};
pub use self::rules::CheckRule;
use crate::{expand, transform};

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[
    PassDef::new("add-checks", "Adds run-time checks of bounds, divisions and allocations", |m, root, _| add(m, root)),
    PassDef::new("remove-proven-checks", "Removes the checks that cannot fail", |m, root, options| {
        remove_proven(m, root, options.choice("index-bitwidth", &[("32", 32), ("64", 64)])?.unwrap_or(64))
    })
    .with_options(&[("index-bitwidth", "The width of index on the target (64)")]),
    PassDef::new("remove-implied-checks", "Removes the checks that cannot fail after earlier ones", |m, root, _| {
        remove_implied(m, root)
    }),
    PassDef::new(
        "version-checked-loops",
        "Tests once before a loop, and runs a copy with fewer checks",
        |m, root, _| version_loops(m, root),
    ),
];

/// Adds the checks inside `root`, and refuses what no check can make safe. `affine` must be lowered.
///
/// The checks that guard an op stand side by side, directly before it.
pub fn add(m: &mut Module, root: Op) -> Result<()> {
    expand::vector::lower_accesses(m, root)?;
    if m.may_contain(builtin::UnrealizedConversionCast::KIND) {
        transform::reconcile_casts(m, root)?;
    }
    refusals::refuse_unsafe_memrefs(m, root)?;
    let mut checked = Vec::new();
    let mut walk = m.descendants(root);
    while let Some(op) = walk.next() {
        match CheckRule::of(m, op) {
            Some(CheckRule::Checked(add_checks)) => checked.push((op, add_checks)),
            Some(CheckRule::Exempt(_)) => {}
            None if rules::needs_rule(m, op) => return Err(refusals::no_rule(m, op)),
            None if m.has(op, Traits::FUNCTION) && m.attr(op, rt::TRUSTED).is_some() => walk.skip_regions(),
            // A shader is checked once it is raised to a kernel.
            None if m.is::<spirv::SpirvModule>(op) => walk.skip_regions(),
            None => {}
        }
    }
    for (op, add_checks) in checked {
        add_checks(&mut Builder::before(m, op), op);
    }
    Ok(())
}

/// Checks that are built together, after all their conditions.
#[derive(Default)]
struct Checks(smallvec::SmallVec<[(Value, rt::Fault, Values); 4]>);

impl Checks {
    fn require(&mut self, ok: Value, fault: rt::Fault, details: &[Value]) {
        self.0.push((ok, fault, details.into()));
    }

    fn build(self, b: &mut Builder) {
        for (ok, fault, details) in self.0 {
            rt::RtBuild::check(b, ok, fault, &details);
        }
    }
}
