//! Makes all threads of a workgroup reach every barrier.
//!
//! Subgroup ops become barriers, and need not be reached by all threads; nor does a GPU mind a
//! barrier after some threads have returned. So a branch or loop that holds a barrier, and that
//! threads may take differently, is taken by all. Its other ops then run under a predicate.

use rustc_hash::FxHashSet;
use smallvec::smallvec;
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::gpu::{self, GpuBuild};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::ub;
use spirula_ir::prelude::*;

use super::memory::allocate_array;
use crate::analysis::uniformity::{Control, Variations};

/// The ops inside `root` that hold a barrier at any depth.
pub(super) fn barrier_holders(m: &Module, root: Op) -> FxHashSet<Op> {
    let mut holders = FxHashSet::from_iter([root]);
    for barrier in m.find_all::<gpu::Barrier>(root) {
        m.ancestors(barrier).find(|&holder| !holders.insert(holder));
    }
    holders
}

pub(super) fn converge(b: &mut Builder, body: Block) {
    let holders = barrier_holders(b, b.block_op(body).expect("the workgroup's code lies in a loop"));
    if holders.len() > 1 {
        let variations = Variations::across_threads(b, body);
        Converger { body, holders, variations, vote: None }.block(b, body, None);
    }
}

/// Which threads are really in the code that all now go through.
#[derive(Clone, Copy)]
struct Predicate {
    active: Value,
    /// The outermost op that threads take differently. What it defines is no longer uniform.
    origin: Op,
}

struct Converger {
    body: Block,
    holders: FxHashSet<Op>,
    variations: Variations,
    /// The cell in which threads say that they want a loop to go on.
    vote: Option<Value>,
}

impl Converger {
    fn block(&mut self, b: &mut Builder, block: Block, predicate: Option<Predicate>) {
        let (mut run, mut run_results) = (Vec::new(), FxHashSet::default());
        for op in b.ops(block).collect::<Vec<_>>() {
            if self.holders.contains(&op) || b.is::<gpu::Barrier>(op) || b.has(op, Traits::TERMINATOR) {
                b.go_before(op);
                if let Some(predicate) = predicate.filter(|_| !run.is_empty()) {
                    guard(b, predicate.active, &std::mem::take(&mut run));
                    run_results.clear();
                }
                if self.holders.contains(&op) {
                    self.control_flow(b, op, predicate);
                }
            } else if predicate.is_some()
                && (!b.has(op, Traits::PURE) || b.operands(op).iter().any(|it| run_results.contains(it)))
            {
                run.push(op);
                run_results.extend(b.results(op));
            }
        }
    }

    fn control_flow(&mut self, b: &mut Builder, op: Op, predicate: Option<Predicate>) {
        let is_uniform = match predicate {
            None => self.variations.control(b, op) == Control::Uniform,
            Some(Predicate { origin, .. }) => {
                let stays_uniform = |&bound: &Value| {
                    b.constant(bound).is_some()
                        || self.variations.is_uniform(bound) && !b.is_defined_inside(bound, origin)
                };
                b.is::<scf::For>(op) && b.operands(op)[..3].iter().all(stays_uniform)
            }
        };
        let active = predicate.map_or_else(|| b.const_bool(true), |predicate| predicate.active);
        let origin = |op| predicate.map_or(op, |predicate| predicate.origin);
        match b.kind(op) {
            _ if is_uniform => {
                for block in b.regions(op).iter().filter_map(|&region| b.entry_block(region)).collect::<Vec<_>>() {
                    self.block(b, block, predicate);
                }
            }
            scf::If::KIND => self.take_both_arms(b, op, Predicate { active, origin: origin(op) }),
            kind => {
                let op = if kind == scf::For::KIND { for_to_while(b, scf::For(op)) } else { op };
                self.loop_until_all_stop(b, op, Predicate { active, origin: origin(op) });
            }
        }
    }

    fn take_both_arms(&mut self, b: &mut Builder, op: Op, predicate: Predicate) {
        let (condition, yes) = (b.operand(op, 0), b.const_bool(true));
        let negated = b.xori(condition, yes);
        let mut results = [Values::new(), Values::new()];
        for (index, enters) in [condition, negated].into_iter().enumerate() {
            let Some(arm) = b.entry_block(b.region(op, index)) else { continue };
            b.go_before(op);
            let active = b.andi(predicate.active, enters);
            self.block(b, arm, Some(Predicate { active, ..predicate }));
            results[index] = scf::inline_before(b, arm, op, &[]);
        }
        b.go_before(op);
        let merged: Values = results[0]
            .iter()
            .zip(&results[1])
            .map(|(&then, &otherwise)| b.select(condition, then, otherwise))
            .collect();
        self.replace(b, op, &merged);
    }

    /// Makes the loop also carry whether each thread is still in it, and what it left with.
    fn loop_until_all_stop(&mut self, b: &mut Builder, op: Op, predicate: Predicate) {
        b.go_before(op);
        let (before, after, loc) = (b.body(op), scf::While(op).after_block(b), b.loc);
        let (mut types, mut inits) = (b.result_types(op), Values::from(b.operands(op)));
        let kept: Values = types.iter().map(|&ty| b.add_argument(before, ty, loc)).collect();
        inits.extend(types.iter().map(|&ty| b.create_value(ub::Poison::DEF, &[], ty)));
        inits.push(predicate.active);
        let [entered, stayed] = [before, after].map(|block| b.add_argument(block, Type::I1, loc));
        [entered, stayed].into_iter().chain(kept.iter().copied()).for_each(|value| self.variations.set_varying(value));
        self.block(b, before, Some(Predicate { active: entered, ..predicate }));
        self.block(b, after, Some(Predicate { active: stayed, ..predicate }));

        let [condition, repeat] =
            [before, after].map(|block| b.terminator(block).expect("structured blocks have terminators"));
        b.go_before(condition);
        let handed = Values::from(b.operands(condition));
        let stays = b.andi(entered, handed[0]);
        let mut operands: Values = smallvec![self.any(b, stays)];
        operands.extend(handed[1..].iter().zip(kept).map(|(&current, kept)| b.select(entered, current, kept)));
        operands.push(stays);
        b.set_operands(condition, &operands);
        b.set_operands(repeat, &[b.operands(repeat), b.arguments(after)].concat());

        b.go_before(op);
        types.push(Type::I1);
        let converged = b.create(scf::While::DEF, &inits, &types);
        for index in 0..2 {
            let (from, to) = (b.region(op, index), b.region(converged, index));
            b.move_blocks(from, to, None);
        }
        self.replace(b, op, &b.results(converged).to_values()[..types.len() - 1]);
    }

    fn replace(&mut self, b: &mut Builder, op: Op, results: &[Value]) {
        results.iter().for_each(|&result| self.variations.set_varying(result));
        b.replace(op, results);
    }

    /// Whether `condition` holds in any thread of the workgroup.
    fn any(&mut self, b: &mut Builder, condition: Value) -> Value {
        let cell = *self.vote.get_or_insert_with(|| allocate_array(b, self.body, 1, Type::I32, None));
        let (first, [no, yes]) = (b.const_index(0), [0, 1].map(|value| b.const_int(Type::I32, value)));
        b.store(no, cell, &[first]);
        b.barrier();
        b.if_then(condition, |b| b.store(yes, cell, &[first]));
        b.barrier();
        let vote = b.load(cell, &[first]);
        b.cmpi(CmpIPredicate::Ne, vote, no)
    }
}

/// Moves `ops` into an `scf.if` at the builder's place.
fn guard(b: &mut Builder, active: Value, ops: &[Op]) {
    let block = b.create_block(&[]);
    ops.iter().for_each(|&op| b.move_op(op, Point::End(block)));
    let is_outside = |m: &Module, user: Op| {
        std::iter::once(user).chain(m.ancestors(user)).all(|op| m.parent_block(op) != Some(block))
    };
    let escapes = |&result: &Value| b.users(result).any(|user| is_outside(b, user));
    let escaping: Values = ops.iter().flat_map(|&op| b.results(op)).filter(escapes).collect();
    let types = b.types_of(&escaping);
    let branch = b.create(scf::If::DEF, &[active], &types);
    for (&inner, outer) in escaping.iter().zip(b.results(branch)) {
        b.replace_uses_if(inner, outer, |m, at| is_outside(m, m.user(at)));
    }
    let [then, otherwise] = [0, 1].map(|index| b.region(branch, index));
    b.move_block(block, then, None);
    b.at(Point::End(block), |b| scf::Yield::build(b, &escaping));
    let otherwise = b.append_block(otherwise, &[]);
    b.at(Point::End(otherwise), |b| {
        let unused: Values = types.iter().map(|&ty| b.create_value(ub::Poison::DEF, &[], ty)).collect();
        scf::Yield::build(b, &unused);
    });
}

fn for_to_while(b: &mut Builder, op: scf::For) -> Op {
    let (upper, step, body) = (op.upper_bound(b), op.step(b), b.body(op));
    let below = if op.unsigned_cmp(b) { CmpIPredicate::Ult } else { CmpIPredicate::Slt };
    let inits = [&[op.lower_bound(b)], &op.init_args(b)[..]].concat();
    let results = b.while_loop(
        &inits,
        |b, carried| (b.cmpi(below, carried[0], upper), Values::from(carried)),
        |b, carried| {
            let terminator = b.terminator(body).expect("structured blocks have terminators");
            b.inline_block(body, b.point, carried);
            let handed = Values::from(b.operands(terminator));
            b.erase(terminator);
            // A step that would pass the bound stops at it, so that the counter cannot wrap around.
            let left = b.subi(upper, carried[0]);
            let advance = b.minui(step, left);
            std::iter::once(b.addi(carried[0], advance)).chain(handed).collect()
        },
    );
    b.replace(op, &results[1..]);
    b.defining_op(results[0]).expect("the loop defines its results")
}
