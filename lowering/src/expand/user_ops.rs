//! Lets an op of a user's dialect say how it is written in other ops.

use spirula_ir::prelude::*;

/// The interface of an op that every target compiles by replacing it: `interfaces: &[&Expansion(f)]`.
///
/// The function gets a builder before the op, and must replace the op or fail. It runs before anything
/// else, so it may build any ops, and they are checked and optimized as if they had been written.
pub struct Expansion(pub fn(&mut Builder, Op) -> Result<()>);

/// Applies the [`Expansion`] of each op inside `root` that has one, and of each op that those build.
pub fn expand_user_ops(m: &mut Module, root: Op) -> Result<()> {
    let own = spirula_dialects::registry();
    let is_users = |dialect: &&&Dialect| !own.dialects().iter().any(|known| std::ptr::eq(*known, **dialect));
    let mut defs = m.registry().dialects().iter().filter(is_users).flat_map(|dialect| dialect.all_ops());
    if !defs.any(|def| m.may_contain(def.kind) && def.interface::<Expansion>().is_some()) {
        return Ok(());
    }
    // Only expansions that build each other's ops need this many.
    let mut expansions_left = m.ops_created().saturating_mul(64).saturating_add(1 << 16);
    Builder::before(m, root).rewrite_all(root, &mut |b, op| {
        let Some(Expansion(expand)) = b.def(op).interface() else { return Ok(false) };
        ensure!(b, op, expansions_left > 0, "is expanded without end");
        expansions_left -= 1;
        expand(b, op)?;
        ensure!(b, op, b.is_erased(op), "has an expansion that did not replace it");
        Ok(true)
    })?;
    // The passes that follow rely on valid IR, and so do the checks.
    m.verify_op(root)
}
