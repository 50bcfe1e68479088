//! `cf` branches. A kernel has none left by now, as a shader's control flow must be structured.

use spirula_dialects::{cf, spirv};
use spirula_ir::prelude::*;

use super::{Lowering, SpirvPatterns, direct, instruction};

pub(super) fn add(patterns: &mut SpirvPatterns) {
    direct!(patterns by branch: cf::Br => Branch, cf::CondBr => BranchConditional);
}

fn branch(cx: &mut Lowering, op: Op, def: &'static OpDef) -> Result<()> {
    // The arguments of the successors have the types of these operands.
    cx.converted_operands(op)?;
    for successor in cx.successors(op).to_vec() {
        cx.convert_arguments(successor)?;
    }
    cx.remove_attr(op, key!("branch_weights"));
    instruction(cx, op, def)
}
