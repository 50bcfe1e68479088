//! Work for the thread pool.

use spirula_ir::prelude::*;

ops! {
    OPS;

    /// Calls `callee(begin, end, arguments...)` on the thread pool, for disjoint parts of the range
    /// from 0 up to `count`, and waits for them. Every part but the last has at least `grain` units.
    Spread = "rt.spread" (count: INDEX, grain: INDEX, arguments[*]: ANY) attrs(callee: FlatSymbolRefAttr)
        { traits: FORWARDS,
          syntax: "$callee `(` $count `,` $grain `)` (` ` `(` $arguments^ `:` type($arguments) `)`)? attr-dict",
          verify_symbols: verify_callee }
}

fn verify_callee(m: &Module, op: Spread, symbols: &mut SymbolTables) -> Result<()> {
    let callee = symbols.lookup(m, op, &[op.callee(m)]).filter(|&callee| m.has(callee, Traits::FUNCTION));
    let fits = |ty: &FunctionType| ty.results.is_empty() && ty.inputs == m.operand_types(op);
    ensure!(
        m,
        op,
        callee.is_some_and(|callee| fits(m.signature(callee))),
        "needs a function of two indices and its arguments, with no results"
    );
    Ok(())
}
