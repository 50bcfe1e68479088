//! `gpu-map-parallel-loops`: says which dimension of a parallel loop runs along which axis of a launch.

use spirula_dialects::gpu::{self, LoopDimMap, Processor};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

pub(super) const MAPPING: Key = Key::new("mapping");

/// The processors of workgroups and then of threads, with how `scf.forall` spells each level.
static LEVELS: [([Processor; 3], &EnumDef); 2] = [
    ([Processor::BlockX, Processor::BlockY, Processor::BlockZ], &gpu::BLOCK_MAPPING),
    ([Processor::ThreadX, Processor::ThreadY, Processor::ThreadZ], &gpu::THREAD_MAPPING),
];

/// Which dimension of a loop gets the x axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MappingPolicy {
    /// The first.
    #[default]
    OutermostFirst,
    /// The last, which in a row-major buffer makes neighbouring threads touch neighbouring elements.
    InnermostFirst,
}

/// Maps each outermost `scf.parallel` or `scf.forall` to workgroups, and the ones directly inside it
/// to threads. Deeper loops, and dimensions beyond three, stay sequential. A loop that has a mapping
/// keeps it.
pub fn map_parallel_loops(m: &mut Module, root: Op, policy: MappingPolicy) {
    let mut loops: Vec<(Op, usize)> = outermost_loops(m, root).into_iter().map(|op| (op, 0)).collect();
    while let Some((op, level)) = loops.pop() {
        if m.attr(op, MAPPING).is_some() {
            continue;
        }
        loops.extend(m.children(op).filter(|&inner| is_parallel(m, inner)).map(|inner| (inner, level + 1)));
        let rank = rank(m, op);
        let axes = (0..rank)
            .map(|dimension| if policy == MappingPolicy::InnermostFirst { rank - 1 - dimension } else { dimension });
        let mapping: Vec<Attr> = match LEVELS.get(level) {
            Some((_, spelling)) if m.is::<scf::Forall>(op) && rank <= 3 => {
                axes.map(|axis| spelling.encode(m, axis as u32)).collect()
            }
            _ if m.is::<scf::Forall>(op) => continue,
            level => {
                let processors = axes
                    .map(|axis| level.and_then(|level| level.0.get(axis).copied()).unwrap_or(Processor::Sequential));
                let (map, bound) = (AffineMap::identity(1), AffineMap::identity(1));
                processors
                    .map(|processor| m.dialect_attr(LoopDimMap { processor, map: map.clone(), bound: bound.clone() }))
                    .collect()
            }
        };
        let mapping = m.array_attr(&mapping);
        m.set_attr(op, MAPPING, mapping);
    }
}

pub(super) fn is_parallel(m: &Module, op: Op) -> bool {
    matches!(m.kind(op), scf::Parallel::KIND | scf::Forall::KIND)
}

fn rank(m: &Module, op: Op) -> usize {
    m.arguments(m.body(op)).len() - if m.is::<scf::Forall>(op) { m.results(op).len() } else { 0 }
}

/// The parallel loops of host code that are inside no other.
pub(super) fn outermost_loops(m: &Module, root: Op) -> Vec<Op> {
    let (mut loops, mut walk) = (Vec::new(), m.descendants(root));
    while let Some(op) = walk.next() {
        loops.extend(is_parallel(m, op).then_some(op));
        if is_parallel(m, op) || matches!(m.kind(op), gpu::Launch::KIND | gpu::GpuModule::KIND) {
            walk.skip_regions();
        }
    }
    loops
}

/// The processor of each dimension of a parallel loop, if it has a mapping.
pub(super) fn processors(m: &Module, op: Op) -> Option<Vec<Processor>> {
    let processor = |&attr: &Attr| {
        let spelt = LEVELS
            .iter()
            .find_map(|(processors, spelling)| processors.get(spelling.decode(m, attr)? as usize).copied());
        m.attr_as::<LoopDimMap>(attr).map(|map| map.processor).or(spelt).unwrap_or(Processor::Sequential)
    };
    let mapping = m.as_array(m.attr(op, MAPPING)?)?;
    (mapping.len() >= rank(m, op)).then(|| mapping[..rank(m, op)].iter().map(processor).collect())
}
