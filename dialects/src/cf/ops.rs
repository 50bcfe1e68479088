//! Assertions, and branches with one or two successors.

use spirula_ir::prelude::*;

use super::canonicalize::{canonicalize_assert, canonicalize_br, canonicalize_cond_br};

ops! {
    OPS;

    /// Ends the program with a message unless its operand is true.
    Assert = "cf.assert" (arg: I1) attrs(msg: StrAttr)
        { syntax: "$arg `,` $msg attr-dict", canonicalize: canonicalize_assert }

    /// Goes on in another block.
    Br = "cf.br" (dest_operands[*]: ANY) successors(dest)
        { traits: PURE | TERMINATOR, branch: Branch::TRAILING_OPERANDS,
          syntax: "$dest (`(` $dest_operands^ `:` type($dest_operands) `)`)? attr-dict",
          canonicalize: canonicalize_br }

    /// Goes on in one of two blocks.
    CondBr = "cf.cond_br" (condition: I1, true_dest_operands[*]: ANY, false_dest_operands[*]: ANY)
        optional(branch_weights: DenseI32ArrayAttr) successors(true_dest, false_dest)
        { traits: PURE | TERMINATOR, branch: Branch::TRAILING_OPERANDS,
          syntax: "$condition (`weights` `(` $branch_weights^ `)`)? `,`
                   $true_dest (`(` $true_dest_operands^ `:` type($true_dest_operands) `)`)? `,`
                   $false_dest (`(` $false_dest_operands^ `:` type($false_dest_operands) `)`)? attr-dict",
          verify: verify_weights, canonicalize: canonicalize_cond_br }
}

fn verify_weights(m: &Module, op: CondBr) -> Result<()> {
    let Some(weights) = op.branch_weights(m).filter(|weights| !weights.is_empty()) else { return Ok(()) };
    ensure!(m, op, weights.len() == 2, "expects 2 branch weights, but has {}", weights.len());
    ensure!(m, op, weights.iter().any(|&weight| weight != 0), "branch weights cannot all be zero");
    Ok(())
}
