//! Affine loops and conditions become those of `scf`, and keep their regions.

use spirula_dialects::arith::{ArithBuild, AtomicRmwKind, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::{affine, scf};
use spirula_ir::prelude::*;

use super::indices::{extreme, results_of};

/// Moves the regions, results and discardable attributes of `old` to `new`, and erases it.
fn hand_over(b: &mut Builder, old: Op, new: Op) {
    for position in 0..b.regions(old).len() {
        let (from, to) = (b.region(old, position), b.region(new, position));
        b.move_blocks(from, to, None);
        if let Some(end) =
            b.entry_block(to).and_then(|block| b.last_op(block)).filter(|&end| b.is::<affine::Yield>(end))
        {
            b.set_def(end, scf::Yield::DEF);
        }
    }
    let attrs = b.discardable_attrs(old);
    b.set_discardable_attrs(new, attrs);
    b.replace_with(old, new);
}

pub(super) fn counted_loop(b: &mut Builder, op: Op) -> Result<()> {
    let old = affine::For(op);
    let [lower, upper] =
        [(old.lower_bound(b), IntOp::MaxS), (old.upper_bound(b), IntOp::MinS)].map(|(bound, choice)| {
            let candidates = results_of(b, &bound);
            extreme(b, choice, &candidates)
        });
    let step = b.const_index(old.step(b));
    let new = scf::For::build(b, lower, upper, step, &old.inits(b), &b.result_types(op));
    hand_over(b, op, new.0);
    Ok(())
}

pub(super) fn branch(b: &mut Builder, op: Op) -> Result<()> {
    let old = affine::If(op);
    let values = results_of(b, &old.constraints(b));
    let mut condition = None;
    for (value, &is_equality) in values.into_iter().zip(&*old.condition(b).is_equality) {
        let holds = b.with_const(if is_equality { CmpIPredicate::Eq } else { CmpIPredicate::Sge }, value, 0);
        condition = Some(condition.map_or(holds, |earlier| b.andi(earlier, holds)));
    }
    let condition = condition.unwrap_or_else(|| b.const_bool(true));
    let new = scf::If::build(b, condition, &b.result_types(op));
    hand_over(b, op, new.0);
    Ok(())
}

pub(super) fn parallel_loop(b: &mut Builder, op: Op) -> Result<()> {
    let old = affine::Parallel(op);
    let (kinds, types) = (old.reductions(b), b.result_types(op));
    ensure!(
        b,
        op,
        types.iter().all(|&ty| b.is_signless(ty) || b.is_float(ty)),
        "can reduce only floats and signless integers"
    );
    let [mut lower, mut upper] =
        [(old.lower_bounds(b), IntOp::MaxS), (old.upper_bounds(b), IntOp::MinS)].map(|(bounds, choice)| {
            let candidates = results_of(b, &bounds.applied);
            bounds.ranges().map(|range| extreme(b, choice, &candidates[range])).collect::<Values>()
        });
    let mut steps: Values = old.steps(b).into_iter().map(|step| b.const_index(step)).collect();
    let body = b.body(op);
    if steps.is_empty() {
        // A box of no dimensions has one point, but `scf.parallel` needs a counter.
        lower.push(b.const_index(0));
        upper.push(b.const_index(1));
        steps.push(upper[0]);
        let loc = b.loc;
        b.add_argument(body, Type::INDEX, loc);
    }
    let neutral = |(kind, &ty): (&AtomicRmwKind, &Type)| b.neutral(kind.operation()?, ty);
    let inits = kinds.iter().zip(&types).map(neutral).collect::<Option<Values>>();
    let inits = inits.ok_or_else(|| b.op_error(op, "has a reduction with no neutral value"))?;
    let new = scf::Parallel::build(b, &lower, &upper, &steps, &inits, &types);

    let end = b.last_op(body).expect("the block has a terminator");
    b.go_before(end);
    let reduce = scf::Reduce::build(b, &Values::from_slice(b.operands(end)));
    for (kind, ty) in kinds.into_iter().zip(types) {
        let region = b.add_region(reduce);
        b.fill_region(region, &[ty, ty], |b, sides| {
            let combined = b.rmw(kind, sides[0], sides[1]);
            scf::ReduceReturn::build(b, combined);
        });
    }
    b.erase(end);
    hand_over(b, op, new.0);
    Ok(())
}
