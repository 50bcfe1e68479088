//! `canonicalize`: the greedy driver with the canonicalizations that ops declare.
//!
//! ```text
//! y = x + 0;  z = y * (2 + 3)    =>    z = x * 5
//! ```

use spirula_ir::prelude::*;
use spirula_ir::rewrite::{Greedy, Patterns, RegionSimplification};

pub(super) const PASS: PassDef = PassDef::new("canonicalize", "Folds, and rewrites ops into their simplest forms", run)
    .with_options(&[
        ("top-down", "Whether each round starts with the first op (true) or the last"),
        ("region-simplify", "How far control flow graphs are simplified: disabled, normal (the default) or aggressive"),
        ("max-iterations", "The most rounds over one function (10); -1 for no limit"),
        ("max-num-rewrites", "The most pattern rewrites in one round"),
        ("test-convergence", "Fails unless a fixed point is reached within those limits"),
    ]);

/// Folds, removes dead ops, and rewrites ops into their simplest forms, until nothing changes.
pub fn canonicalize(m: &mut Module, root: Op) -> Result<()> {
    Greedy::default().apply(m, root, &Patterns::canonical());
    Ok(())
}

fn run(m: &mut Module, root: Op, options: &PassOptions) -> Result<()> {
    let limit = |name| Ok(options.get::<i64>(name)?.map(|limit| usize::try_from(limit).unwrap_or(usize::MAX)));
    use RegionSimplification::{Aggressive, Disabled, Normal};
    let levels = [("disabled", Disabled), ("normal", Normal), ("aggressive", Aggressive)];
    let default = Greedy::default();
    let driver = Greedy {
        top_down: options.flag("top-down", default.top_down)?,
        max_rounds: limit("max-iterations")?.unwrap_or(default.max_rounds),
        max_rewrites: limit("max-num-rewrites")?,
        regions: options.choice("region-simplify", &levels)?.unwrap_or(default.regions),
        ..default
    };
    let must_converge = options.flag("test-convergence", false)?;
    let outcome = driver.apply(m, root, &Patterns::canonical());
    ensure!(m, root, outcome.converged || !must_converge, "reached no fixed point within the limits of 'canonicalize'");
    Ok(())
}
