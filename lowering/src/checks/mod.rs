//! Run-time checks: added before every op that can go wrong, and removed where they cannot fail.
//!
//! A check is an `rt.check` of an ordinary condition. They are added while memrefs still have their
//! shapes, and before any folding, so that a faulty program fails the same way at every level of
//! optimization.

mod accesses;
mod divisions;
mod layouts;
mod refusals;
mod removal;

use spirula_dialects::{gpu, memref, rt, vector};
use spirula_ir::prelude::*;

pub use self::refusals::refuse_runtime_ops;
pub(crate) use self::removal::hoist_checks;
pub use self::removal::{remove_implied, remove_proven, version_loops};
use crate::expand;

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
    refusals::refuse_unsafe_memrefs(m, root)?;
    let mut checked = Vec::new();
    let mut walk = m.descendants(root);
    while let Some(op) = walk.next() {
        if let Some(add_checks) = checks_of(m, op) {
            checked.push((op, add_checks));
        } else if m.has(op, Traits::FUNCTION) && m.attr(op, rt::TRUSTED).is_some() {
            walk.skip_regions();
        }
    }
    for (op, add_checks) in checked {
        add_checks(&mut Builder::before(m, op), op);
    }
    Ok(())
}

fn checks_of(m: &Module, op: Op) -> Option<fn(&mut Builder, Op)> {
    Some(match m.kind(op) {
        memref::Load::KIND | memref::Store::KIND | memref::AtomicRmw::KIND | memref::GenericAtomicRmw::KIND => {
            accesses::check_element
        }
        rt::CompareExchange::KIND => accesses::check_exchange,
        vector::Load::KIND | vector::Store::KIND => accesses::check_vector,
        vector::MaskedLoad::KIND | vector::MaskedStore::KIND | vector::Gather::KIND | vector::Scatter::KIND => {
            accesses::check_masked
        }
        memref::Copy::KIND | gpu::Memcpy::KIND => accesses::check_copy,
        memref::Alloc::KIND | memref::Alloca::KIND | memref::Realloc::KIND | gpu::Alloc::KIND => {
            layouts::check_allocation
        }
        memref::Dim::KIND => layouts::check_dimension,
        memref::Cast::KIND => layouts::check_cast,
        memref::SubView::KIND
        | memref::ReinterpretCast::KIND
        | memref::View::KIND
        | memref::Reshape::KIND
        | memref::ExpandShape::KIND
        | memref::CollapseShape::KIND
        | vector::TypeCast::KIND => layouts::check_view,
        memref::ExtractStridedMetadata::KIND => layouts::check_base_buffer,
        _ if divisions::is_division(m, op) => divisions::check_division,
        _ => return None,
    })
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
