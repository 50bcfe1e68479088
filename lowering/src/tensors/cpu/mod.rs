//! `linalg-generate-cpu-code`: gives each [`Kernel`] loops that suit a processor, in a function of its own.
//!
//! | The kernel | Becomes |
//! |---|---|
//! | Sums along the rows of its largest operand: a norm, a dot product, a matrix times a vector | [Partial sums](partial_sums) on the lanes |
//! | Any other reduction that pays: a product, a convolution, a pooling | A [register tile](tiles) over [packed](packing) panels |
//! | The rest | [Loops](nests) that are marked for threads and lanes |
//!
//! Only the first regroups a sum, and the op alone decides whether and how. The other two add each
//! element's terms in the same order. So no result depends on the processor or the threads.

mod functions;
mod nests;
mod packing;
mod partial_sums;
mod tile_plan;
mod tiles;
mod widen;

use spirula_dialects::memref::MemRefBuild;
use spirula_ir::prelude::*;

use self::functions::Outliner;
use self::packing::{Constants, Panels};
use self::partial_sums::PartialSums;
use self::tile_plan::TilePlan;
use super::kernel::{Kernel, for_each_kernel};
use crate::cpu::CpuTarget;

pub(super) fn generate_code(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    let (mut outliner, mut constants) = (Outliner::default(), Constants::default());
    for_each_kernel(m, root, |b, kernel| {
        generate(b, kernel, target, &mut outliner, &mut constants);
        Ok(())
    })?;
    constants.erase_originals(m, root);
    Ok(())
}

fn generate(
    b: &mut Builder,
    mut kernel: Kernel,
    target: &CpuTarget,
    outliner: &mut Outliner,
    constants: &mut Constants,
) {
    let is_constant: Vec<bool> = kernel.loads().map(|(_, access)| constants.can_pack(b, &kernel, access)).collect();
    if let Some(sums) = PartialSums::plan(b, &kernel, &is_constant) {
        return outliner.call(b, "reduce", |b| {
            kernel.flatten(b);
            sums.build(b, &kernel, target);
        });
    }
    let Some(plan) = TilePlan::choose(b, &kernel, &is_constant, target) else {
        return outliner.call(b, "map", |b| {
            kernel.flatten(b);
            nests::build(b, kernel);
        });
    };
    let pack = |((_, access), (&is_packed, is_constant))| {
        bool::then(is_packed, || Panels::new(b, &kernel, access, &plan, bool::then_some(is_constant, &mut *constants)))
    };
    let panels: Vec<Option<Panels>> = kernel.loads().zip(plan.is_packed.iter().zip(is_constant)).map(pack).collect();
    kernel.redirect_loads(panels.iter().map(|panels| panels.as_ref().filter(|it| it.is_constant).map(|it| it.buffer)));
    outliner.call(b, "tiles", |b| {
        kernel.flatten(b);
        tiles::build(b, &kernel, &plan, &panels);
    });
    panels.iter().flatten().filter(|panels| !panels.is_constant).for_each(|panels| b.dealloc(panels.buffer));
}
