//! The optimizations that need to know all that a nest of loops reads and writes.
//!
//! One [test before the nest](guard) shows that its memrefs do not overlap, and that its subscripts do not wrap
//! around. What that proves cannot be written down in the IR, so the [`STEPS`] are one pass. They share a [`Nest`],
//! ask one dependence analysis whether they are legal, and are built from the edits in [`reshape`].

mod cluster;
mod distribute;
mod forward;
mod fuse;
mod guard;
mod interchange;
mod jam;
mod nest;
mod parallel;
mod promote;
mod redundant;
mod reshape;
mod speculate;
mod tile;
mod timing;

use spirula_dialects::scf;
use spirula_ir::prelude::*;

use self::nest::Nest;
use crate::analysis::ranges::{Descend, Facts, walk_with_facts};
use crate::analysis::trips::{is_rare, is_worth_copying};
use crate::cpu::CpuTarget;

/// A transformation of a whole nest, with its name in the pass's options.
type Step = (&'static str, fn(&mut Nest));

/// The order of loops is settled while all state is in memory. Then state moves to registers, and last the
/// loops that run side by side are marked and given bodies that suit the processor.
const STEPS: &[Step] = &[
    ("interchange", interchange::interchange_loops),
    ("fuse", fuse::fuse_loops),
    ("redundant", redundant::remove_redundant_accesses),
    ("promote", promote::promote_fixed_elements),
    ("pack", tile::pack_reused_operands),
    ("tile", tile::tile_transpositions),
    ("parallel", parallel::mark_parallel_loops),
    ("speculate", speculate::speculate_accesses),
    ("forward", forward::forward_elements),
    ("distribute", distribute::distribute_recurrences),
    ("jam", jam::unroll_and_jam),
    ("cluster", cluster::cluster_stores),
    ("redundant", redundant::remove_redundant_accesses),
];

pub(super) const PASS: PassDef =
    PassDef::new("optimize-loop-nests", "Reorders loops for registers and caches, and marks the parallel ones", run)
        .with_options(&[
            CpuTarget::OPTION,
            ("only", "The steps to run, of interchange, fuse, redundant, promote, pack, tile, parallel, speculate, forward, distribute, jam and cluster"),
            ("skip", "The steps to leave out"),
            ("explain", "Notes on loops why they are not parallel, for cpu-remarks"),
        ]);

fn run(m: &mut Module, root: Op, options: &PassOptions) -> Result<()> {
    let (target, only, skipped) = (CpuTarget::from_options(options)?, options.list("only"), options.list("skip"));
    let names = || STEPS.iter().map(|&(name, _)| name);
    if let Some(unknown) = only.iter().chain(&skipped).find(|given| !names().any(|name| name == *given)) {
        let error = Diagnostic::error(Loc::UNKNOWN, format!("'optimize-loop-nests' has no step called '{unknown}'"));
        return Err(error.suggest(unknown, names()));
    }
    let is_wanted =
        |name: &str| (only.is_empty() || only.iter().any(|it| it == name)) && !skipped.iter().any(|it| it == name);
    let steps: Vec<Step> = STEPS.iter().copied().filter(|&(name, _)| is_wanted(name)).collect();
    optimize_nests(m, root, &target, &steps, options.flag("explain", false)?);
    Ok(())
}

/// Optimizes each largest hot nest inside `root` that has no effects but loads, stores and checks.
fn optimize_nests(m: &mut Module, root: Op, target: &CpuTarget, steps: &[Step], explains: bool) {
    guard::group_siblings(m, root);
    walk_with_facts(m, root, &mut Facts::default(), &mut |m, facts, op| {
        if m.regions(op).is_empty() || is_rare(m, op) {
            return Descend::No;
        }
        let hot = m.cast::<scf::For>(op).filter(|&each| is_worth_copying(m, &mut facts.ranges, each));
        let Some((scope, accesses)) = hot.and_then(|each| guard::analyse(m, facts, each)) else {
            guard::group_siblings(m, op);
            return Descend::Yes;
        };
        let mut nest = Nest::new(m, facts, target, scope, accesses);
        nest.explains = explains;
        steps.iter().for_each(|(_, step)| step(&mut nest));
        Descend::No
    });
}
