//! `linalg-generate-cpu-code`: gives each [`Kernel`] loops that suit a processor, in a function of its own.
//!
//! | The kernel | Becomes |
//! |---|---|
//! | Sums along the rows of its largest operand: a norm, a dot product | [Partial sums](partial_sums) on the lanes |
//! | Keeps records along rows: an arg-max | A [test](records) of many elements at once |
//! | Any other reduction that pays: a product, a convolution, a pooling | A [register tile](tiles) over packed panels |
//! | The rest | [Loops](nests) that are marked for threads and lanes |
//!
//! Only the first regroups a sum, and the op alone decides whether and how. The others add each
//! element's terms in the same order. So no result depends on the processor or the threads.

mod functions;
pub(super) mod nests;
mod partial_sums;
mod records;
mod rows;
mod tiles;
mod transpose;
mod widen;

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_ir::prelude::*;

use self::functions::Outliner;
pub(super) use self::functions::fingerprint;
use self::partial_sums::PartialSums;
use self::records::Records;
use self::rows::RowLoops;
use self::tiles::{Constants, Panels, TilePlan};
use super::kernel::{Kernel, allocation_of, for_each_kernel, is_large};
use crate::cpu::CpuTarget;

/// A product with at most so many rows reads its other operand only once.
const FEW_ROWS: i64 = 4;

pub(super) fn generate_code(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    let (outliner, constants, rows) = Default::default();
    let mut generator = Generator { target, outliner, constants, rows };
    for_each_kernel(m, root, is_large, |b, kernel| {
        generator.kernel(b, kernel);
        Ok(())
    })?;
    generator.rows.finish(m, root, &mut generator.outliner);
    generator.constants.erase_originals(m, root);
    Ok(())
}

struct Generator<'a> {
    target: &'a CpuTarget,
    outliner: Outliner,
    constants: Constants,
    rows: RowLoops,
}

impl Generator<'_> {
    fn kernel(&mut self, b: &mut Builder, mut kernel: Kernel) {
        let is_constant: Vec<bool> =
            kernel.loads().map(|(_, access)| self.constants.can_pack(b, &kernel, access)).collect();
        if let Some(sums) = PartialSums::plan(b, &kernel, &is_constant) {
            if self.rows.start(b, &kernel, |b, block| sums.build(b, &block, self.target)) {
                return;
            }
            return self.outliner.call(b, "reduce", |b| {
                kernel.flatten(b);
                sums.build(b, &kernel, self.target);
            });
        }
        if let Some(records) = Records::plan(b, &kernel) {
            return self.outliner.call(b, "search", |b| {
                kernel.flatten(b);
                records.build(b, &kernel);
            });
        }
        if self.rows.join(b, &kernel) {
            return;
        }
        let plan = TilePlan::choose(b, &kernel, &is_constant, self.target);
        let packs = |plan: &&TilePlan| {
            plan.is_packed.iter().zip(&is_constant).any(|(&is_packed, &is_constant)| is_packed && !is_constant)
        };
        let rows = plan.iter().filter(packs).find_map(|plan| match plan.row_loops[..] {
            [rows] if kernel.loops[rows].size.known(b).is_none() => Some(rows),
            _ => None,
        });
        let Some(rows) = rows else { return self.in_order(b, kernel, plan, &is_constant) };
        // Only run time knows whether there are enough rows to repay the packing.
        let (size, mut skinny) = (kernel.loops[rows].size.value(b), kernel.clone());
        skinny.loops[rows].guess = FEW_ROWS;
        let (is_skinny, skinny_plan) =
            (b.with_const(CmpIPredicate::Sle, size, FEW_ROWS), TilePlan::choose(b, &skinny, &is_constant, self.target));
        let branch = b.if_then(is_skinny, |b| self.in_order(b, skinny, skinny_plan, &is_constant));
        b.fill_region(branch.else_region(b), &[], |b, _| {
            self.in_order(b, kernel, plan, &is_constant);
            scf::Yield::build(b, &[]);
        });
    }

    /// Builds code that adds each result's terms in their order: tiles if there is a plan, or else a nest.
    fn in_order(&mut self, b: &mut Builder, mut kernel: Kernel, plan: Option<TilePlan>, is_constant: &[bool]) {
        let Some(plan) = plan else {
            return self.outliner.call(b, "map", |b| {
                kernel.flatten(b);
                nests::build(b, kernel);
            });
        };
        let pack = |(position, (_, access)): (usize, _)| {
            let constants = bool::then_some(is_constant[position], &mut self.constants);
            bool::then(plan.is_packed[position], || Panels::new(b, &kernel, access, &plan, constants))
        };
        let panels: Vec<Option<Panels>> = kernel.loads().enumerate().map(pack).collect();
        // A constant that was packed must not be named again, so that it can be dropped.
        for (access, panels) in kernel.loads_mut().zip(&panels) {
            panels.iter().filter(|panels| panels.is_constant).for_each(|panels| access.buffer = panels.buffer);
        }
        self.outliner.call(b, "tiles", |b| {
            kernel.flatten(b);
            tiles::build(b, &kernel, &plan, &panels);
        });
        for panels in panels.iter().flatten().filter(|panels| !panels.is_constant) {
            b.dealloc(allocation_of(b, panels.buffer));
        }
    }
}
