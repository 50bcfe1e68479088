//! `hoist-divisions`: moves the integer divisions whose operands never change out of their loops.
//!
//! ```text
//! for i { check(d != 0);  a[i * (n / d)] = 0 }    =>    q = n / select(d != 0, d, 1)
//!                                                       for i { check(d != 0);  a[i * q] = 0 }
//! ```
//!
//! A division may be undefined, so ordinary code motion leaves it. Subscripts that hold its result could then be
//! neither analysed nor freed of their checks.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use crate::analysis::trips::is_loop;
use crate::checks::{division_conditions, may_be_undefined_division};
use crate::transform::hoist_invariants;

/// Hoists each such division inside `root`, with a divisor that is safe whether or not the loop comes to it.
pub fn hoist_divisions(m: &mut Module, root: Op) -> Result<()> {
    let mut divisions: Vec<Op> = m.descendants(root).filter(|&op| may_be_undefined_division(m, op)).collect();
    divisions.retain(|&op| m.is_scalar(m.ty(m.result(op, 0))) && !is_speculatable(m, op));
    for op in divisions {
        let is_fixed_in = |&outer: &Op| !m.operands(op).iter().any(|&it| m.is_defined_inside(it, outer));
        let around = m.ancestors(op).take_while(|&it| is_loop(m, it) || m.is::<scf::If>(it)).take_while(is_fixed_in);
        let loops: Vec<Op> = around.filter(|&it| is_loop(m, it)).collect();
        let Some(&outermost) = loops.last() else { continue };
        m.move_op(op, Point::Before(outermost));
        let b = &mut Builder::before(m, op);
        let conditions = division_conditions(b, op).into_iter();
        let is_defined = conditions.fold(b.const_bool(true), |all, (condition, _)| b.andi(all, condition));
        let one = b.const_like(b.operand(op, 1), 1);
        let divisor = b.select(is_defined, b.operand(op, 1), one);
        b.set_operand(op, 1, divisor);
        // The next division may take what this one gives.
        loops.into_iter().for_each(|each| hoist_invariants(m, each));
    }
    Ok(())
}
