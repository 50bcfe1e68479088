//! The `scf` dialect: loops and conditionals that hold their bodies as regions.

mod branches;
mod build;
mod canonicalize;
mod forall;
mod loops;
mod parallel;
mod steps;

use spirula_ir::prelude::*;

pub use self::branches::{ExecuteRegion, If, IndexSwitch, Yield};
pub use self::build::ScfBuild;
pub use self::canonicalize::{inline_at, inline_before, inline_if_decided};
pub use self::forall::{Forall, InParallel};
pub use self::loops::{Condition, For, While};
pub use self::parallel::{Parallel, Reduce, ReduceReturn};
pub use self::steps::Steps;
use crate::interfaces::ensure_types;

/// The `scf` dialect.
pub static DIALECT: Dialect =
    Dialect { ops: &[branches::OPS, loops::OPS, parallel::OPS, forall::OPS], ..Dialect::new("scf") };

/// The operands of a block's terminator.
pub fn yielded(m: &Module, block: Block) -> &[Value] {
    m.last_op(block).map_or(&[], |end| m.operands(end))
}

/// The terminator of one of the regions of `op`, which has a single block and must end in a `T`.
fn terminator<T: OpView>(m: &Module, op: impl Into<Op>, region: Region) -> Result<T> {
    let end = m.entry_block(region).and_then(|block| m.last_op(block)).and_then(|end| m.cast(end));
    end.ok_or_else(|| m.op_error(op, format!("expects its region to end with '{}'", T::def().name)))
}

/// Checks that a region of `op` ends by yielding values of the op's result types.
fn verify_yields_results(m: &Module, op: Op, region: Region) -> Result<()> {
    let end: Yield = terminator(m, op, region)?;
    ensure_types(m, op, "yielded values", m.operands(end), "its results", &m.result_types(op))
        .map_err(|error| error.label(m.loc(end), "they are yielded here"))
}

/// Writes a blank and a region whose arguments the op has written.
fn print_body(p: &mut Printer, region: Region, with_terminator: bool) {
    p.write(" ");
    p.region(region, RegionStyle::NO_ARGUMENTS.with_terminators(with_terminator));
}

/// Adds the values of `(%argument = %value, ...)` to a group, with `types`, and returns the arguments.
fn add_assigned(
    state: &mut OpState,
    group: &'static str,
    assignments: &[(Argument, Operand)],
    types: &[Type],
) -> Result<Vec<Argument>> {
    if assignments.len() != types.len() {
        return Err(state.error(format!(
            "has {} initial values, but {} types for them",
            assignments.len(),
            types.len()
        )));
    }
    state.add_operands(group, assignments.iter().map(|&(_, value)| value));
    state.add_types(group, types.iter().copied());
    let typed = |(&(mut argument, _), &ty): (&(Argument, Operand), &Type)| {
        argument.ty = ty;
        argument
    };
    Ok(assignments.iter().zip(types).map(typed).collect())
}
