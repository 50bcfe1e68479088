//! Optimizations of hot loops for the CPU, on IR that still has its shapes.
//!
//! They find the loops whose iterations are independent, which [`cpu`](crate::cpu) then spreads
//! over threads and lanes, and they give those loops bodies that suit it. None reorders the
//! arithmetic of floats. A function with no hot loop costs one walk.
//!
//! A new pass goes into [`PASSES`], and into the [pipeline](crate::pipeline::host).

mod branchless;
mod divisions;
mod edits;
mod inductions;
mod nests;
mod partition;
mod privatize;
mod reductions;
mod skip;
mod unroll;

use spirula_dialects::{func, rt, scf};
use spirula_ir::prelude::*;

pub use self::branchless::remove_data_branches;
pub use self::divisions::hoist_divisions;
pub(super) use self::edits::copy_iteration;
pub use self::inductions::replace_inductions;
pub use self::partition::partition_loops;
pub use self::privatize::privatize_buffers;
pub use self::reductions::isolate_reductions;
pub use self::skip::skip_quiet_iterations;
pub(crate) use self::unroll::MAX_PRIVATE_ELEMENTS;
pub(super) use self::unroll::unroll_by;
pub use self::unroll::{unroll_short_loops, unroll_tight_loops};
use crate::analysis::ranges::Ranges;
use crate::analysis::trips::is_hot;

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[
    PassDef::new("mark-hot-functions", "Gives rt.hot to the functions with a loop that may run long", |m, root, _| {
        mark_hot_functions(m, root)
    }),
    PassDef::new("privatize-buffers", "Moves a scratch buffer into the loop that fills it anew", |m, root, _| {
        privatize_buffers(m, root)
    }),
    nests::PASS,
    PassDef::new(
        "cpu-unconditional-stores",
        "Removes cheap branches on data, with their stores and checks",
        |m, root, _| remove_data_branches(m, root),
    ),
    PassDef::new("replace-inductions", "Computes steadily growing values from the loop's counter", |m, root, _| {
        replace_inductions(m, root)
    }),
    PassDef::new("isolate-reductions", "Lets each iteration add one term to an integer reduction", |m, root, _| {
        isolate_reductions(m, root)
    }),
    PassDef::new("skip-quiet-iterations", "Lets lanes test chunks of a search for anything of note", |m, root, _| {
        skip_quiet_iterations(m, root)
    }),
    PassDef::new("partition-loops", "Splits the edges off loops that test their counter", |m, root, _| {
        partition_loops(m, root)
    }),
    PassDef::new("unroll-short-loops", "Unrolls the short loops inside others", |m, root, _| {
        unroll_short_loops(m, root)
    }),
    PassDef::new("hoist-divisions", "Moves divisions out of the loops that do not change them", |m, root, _| {
        hoist_divisions(m, root)
    }),
    PassDef::new("cpu-unroll-tight-loops", "Unrolls long scalar loops of a few ops", |m, root, _| {
        unroll_tight_loops(m, root)
    }),
];

/// Marks the functions inside `root` with a loop that may run long. Pipelines run the loop passes on those alone.
pub fn mark_hot_functions(m: &mut Module, root: Op) -> Result<()> {
    let (mut ranges, mut hot) = (Ranges::default(), Vec::new());
    if m.may_contain(scf::For::KIND) || m.may_contain(scf::While::KIND) {
        let mut walk = m.descendants(root);
        while let Some(op) = walk.next() {
            if m.is::<func::Func>(op) {
                walk.skip_regions();
                hot.extend((m.attr(op, rt::SCHEDULED).is_none() && is_hot(m, &mut ranges, op)).then_some(op));
            }
        }
    }
    hot.into_iter().for_each(|function| rt::mark_hot(m, function));
    Ok(())
}
