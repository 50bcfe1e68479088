//! `convert-scf-to-cf`.
//!
//! ```text
//!                                br ^test(0)
//! for i in 0..n { body }   =>    ^test(i): cond_br i < n, ^body, ^done
//!                                ^body: body;  br ^test(i + 1)
//! ```
//!
//! Outer ops go before inner ones, and later ops before earlier ones. In that order, splitting a
//! block and moving a region's blocks handle each op once.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::cf::{self, CfBuild, Jump};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::parallel_to_loops;

/// Replaces every `scf` op inside `root` with blocks and branches.
pub fn scf_to_cf(m: &mut Module, root: Op) -> Result<()> {
    let mut pending = if m.may_contain_dialect("scf") { vec![root] } else { Vec::new() };
    while let Some(op) = pending.pop() {
        if op != root && matches!(m.kind(op), scf::Parallel::KIND | scf::Forall::KIND) {
            let inner: Vec<Op> = m.children(op).filter(|&inner| !m.regions(inner).is_empty()).collect();
            match parallel_to_loops(&mut Builder::before(m, op), op)?.first() {
                Some(outermost) => pending.push(outermost.0),
                None => pending.extend(inner.into_iter().filter(|&inner| !m.is_erased(inner))),
            }
            continue;
        }
        pending.extend(m.children(op).filter(|&inner| !m.regions(inner).is_empty()));
        let lower: fn(&mut Builder, Op) = match m.kind(op) {
            _ if op == root => continue,
            scf::For::KIND => |b, op| lower_for(b, scf::For(op)),
            scf::While::KIND => |b, op| lower_while(b, scf::While(op)),
            scf::If::KIND | scf::IndexSwitch::KIND => lower_choice,
            scf::ExecuteRegion::KIND => |b, op| cf::inline_region(b, b.region(op, 0), op),
            _ => continue,
        };
        ensure_room_for_blocks(m, op)?;
        lower(&mut Builder::before(m, op), op);
    }
    Ok(())
}

fn ensure_room_for_blocks(m: &Module, op: Op) -> Result<()> {
    let Some(parent) = m.parent_op(op) else { return Ok(()) };
    if m.def(parent).regions.iter().all(|region| region.constraint.max_blocks > 1) {
        return Ok(());
    }
    let error =
        m.op_error(op, format!("cannot become branches inside '{}', which has a single block", m.op_name(parent)));
    Err(if m.def(parent).dialect() == "affine" { error.help("run lower-affine first") } else { error })
}

/// Splits the block before `op`. Leaves the builder at the end of the first part, and returns the second.
fn split(b: &mut Builder, op: impl Into<Op>) -> Block {
    let (before, after) = (b.block(), b.split_block(op.into()));
    b.point = Point::End(before);
    after
}

fn move_before(b: &mut Builder, block: Block, next: Block) {
    let region = b.block_region(next).expect("the block is in a region");
    b.move_block(block, region, Some(next));
}

/// Erases a block's terminator, leaves the builder in its place, and returns its operands.
fn reopen(b: &mut Builder, block: Block) -> Values {
    let end = b.last_op(block).expect("the block has a terminator");
    let operands = b.operands(end).into();
    b.point = Point::End(block);
    b.erase(end);
    operands
}

fn lower_for(b: &mut Builder, op: scf::For) {
    let (header, counter, steps) = (b.body(op), op.induction_var(b), op.steps(b));
    let after = split(b, op);
    move_before(b, header, after);
    let body = b.first_op(header).map(|first| b.split_block(first)).expect("the block has a terminator");
    b.br(&Jump { target: header, arguments: std::iter::once(steps.lower).chain(op.init_args(b)).collect() });

    let mut arguments = reopen(b, body);
    arguments.insert(0, b.addi(counter, steps.step));
    b.br(&Jump { target: header, arguments });

    b.point = Point::End(header);
    let predicate = if op.unsigned_cmp(b) { CmpIPredicate::Ult } else { CmpIPredicate::Slt };
    let goes_on = b.cmpi(predicate, counter, steps.upper);
    b.cond_br(goes_on, &Jump::new(body, &[]), &Jump::new(after, &[]));
    b.replace(op, &Values::from(&b.arguments(header)[1..]));
}

fn lower_while(b: &mut Builder, op: scf::While) {
    let (test, body) = (op.before_block(b), op.after_block(b));
    let is_do_while = b.ops(body).nth(1).is_none() && scf::yielded(b, body) == b.arguments(body);
    let after = split(b, op);
    move_before(b, test, after);
    b.br(&Jump::new(test, b.operands(op)));
    if !is_do_while {
        move_before(b, body, after);
        let arguments = reopen(b, body);
        b.br(&Jump { target: test, arguments });
    }
    let tested = reopen(b, test);
    b.cond_br(tested[0], &Jump::new(if is_do_while { test } else { body }, &tested[1..]), &Jump::new(after, &[]));
    b.replace(op, &tested[1..]);
}

fn lower_choice(b: &mut Builder, op: Op) {
    let (selector, types, switch) = (b.operand(op, 0), b.result_types(op), b.cast::<scf::IndexSwitch>(op));
    let after = split(b, op);
    let (start, mut join) = (b.point, after);
    // MLIR gives the results of an `scf.if` a block of their own, and users' tests count blocks.
    if switch.is_none() && !types.is_empty() {
        join = b.create_block(&[]);
        move_before(b, join, after);
        b.at(Point::End(join), |b| b.br(&Jump::new(after, &[])));
    }
    let loc = b.loc;
    let results: Values = types.iter().map(|&ty| b.add_argument(join, ty, loc)).collect();
    let mut arms: Vec<Option<Block>> = b.regions(op).iter().map(|&region| b.entry_block(region)).collect();
    if switch.is_some() {
        arms.rotate_left(1);
    }
    for &arm in arms.iter().flatten() {
        move_before(b, arm, join);
        let arguments = reopen(b, arm);
        b.br(&Jump { target: join, arguments });
    }
    b.point = start;
    let mut jumps: Vec<Jump> = arms.into_iter().map(|arm| Jump::new(arm.unwrap_or(join), &[])).collect();
    let last = jumps.pop().expect("there is an else or a default");
    if let Some(switch) = switch {
        let cases: Vec<_> = switch.cases(b).into_iter().map(|case| u128::from(case as u64)).zip(jumps).collect();
        let flag = b.index_cast(selector, Type::I64);
        b.switch(flag, &last, &cases);
    } else {
        b.cond_br(selector, &jumps[0], &last);
    }
    b.replace(op, &results);
}
