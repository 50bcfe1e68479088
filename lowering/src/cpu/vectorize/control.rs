//! Branches and loops across lanes.

use smallvec::smallvec;
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::vector::{CombiningKind, VectorBuild};
use spirula_dialects::{memref, rt};
use spirula_ir::prelude::*;

use super::Widener;
use super::speculation::all_of;
use super::values::any;
use crate::analysis::uniformity::{Control, is_repeatable};
use crate::cpu::CpuTarget;
use crate::transform::hoist_invariants;

/// An arm of no more ops than this costs less to run than to skip.
const MAX_UNSKIPPED_OPS: usize = 12;

/// Whether an arm of an `scf.if` should run even if no lane takes it.
pub(super) fn is_not_worth_skipping(m: &Module, arm: Block) -> bool {
    m.ops(arm).enumerate().all(|(count, op)| count <= MAX_UNSKIPPED_OPS && m.has(op, Traits::PURE))
}

/// Whether an `scf.while` gets a copy with no mask, for the trips that all lanes take. That pays if it
/// accesses memory, and needs a test that can run twice.
pub(super) fn has_unmasked_copy(m: &Module, target: &CpuTarget, op: Op) -> bool {
    let is_harmless = |op| !m.regions(op).is_empty() || is_repeatable(m, op) || m.has(op, Traits::TERMINATOR);
    let mut test = m.ops(m.body(op)).flat_map(|op| std::iter::once(op).chain(m.descendants(op)));
    target.has_gathers
        && test.all(|op| is_harmless(op) || m.is::<rt::Check>(op))
        && m.descendants(op).any(|op| m.is::<memref::Load>(op) || m.is::<memref::Store>(op))
}

impl Widener<'_> {
    /// Widens an op with regions, and returns its results as [`Widener::carry`] would.
    pub(super) fn control_flow(&mut self, b: &mut Builder, op: Op) -> Values {
        match (self.variations.control(b, op), b.kind(op)) {
            (Control::Serial, _) => self.serially(b, op),
            (Control::Uniform, _) => self.uniform(b, op),
            (Control::Agreeing, scf::If::KIND) => self.agreeing_if(b, op),
            (Control::Agreeing, _) => self.agreeing_for(b, scf::For(op)),
            (Control::Masked, scf::If::KIND) => self.masked_if(b, op),
            (Control::Masked, scf::For::KIND) => self.masked_for(b, scf::For(op)),
            (Control::Masked, _) => {
                let mut inits = self.carry(b, &Values::from(b.operands(op)), &Values::from(b.arguments(b.body(op))));
                if self.mask.is_none() && has_unmasked_copy(b, &self.tools.target, op) {
                    inits = self.agreeing_while(b, op, &inits);
                }
                self.masked_while(b, op, &inits)
            }
        }
    }

    /// Builds an `scf.if` that gives vectors with lanes of these types.
    pub(super) fn branch(
        &mut self,
        b: &mut Builder,
        condition: Value,
        lanes: &[Type],
        then: impl FnOnce(&mut Self, &mut Builder) -> Values,
        otherwise: impl FnOnce(&mut Self, &mut Builder) -> Values,
    ) -> Op {
        let types: Types = lanes.iter().map(|&ty| self.vector_type(b, ty)).collect();
        let branch = b.create(scf::If::DEF, &[condition], &types);
        self.fill(b, b.region(branch, 0), &[], then);
        self.fill(b, b.region(branch, 1), &[], otherwise);
        branch
    }

    /// Gives a region a block that yields what `build` returns.
    fn fill(
        &mut self,
        b: &mut Builder,
        region: Region,
        arguments: &[Type],
        build: impl FnOnce(&mut Self, &mut Builder) -> Values,
    ) {
        let end = Point::End(b.append_block(region, arguments));
        b.at(end, |b| {
            let results = self.scoped(self.mask, |this| build(this, b));
            scf::Yield::build(b, &results);
        });
    }

    /// Rebuilds an op whose regions all lanes enter and leave together.
    fn uniform(&mut self, b: &mut Builder, op: Op) -> Values {
        let (operands, results) = (Values::from(b.operands(op)), b.results(op).to_values());
        let entry_arguments = Values::from(b.arguments(b.body(op)));
        let received = if b.is::<scf::While>(op) { &entry_arguments } else { &results };
        let (controlling, passed) =
            operands.split_at(if b.is::<scf::If>(op) { 1 } else { operands.len() - received.len() });
        let mut wide_operands: Values = controlling.iter().map(|&value| self.first(value)).collect();
        wide_operands.extend(self.carry(b, passed, received));
        let types = self.carried_types(b, &results);
        let copy = super::copy_with(b, op, &wide_operands);
        b.reset_results(copy, &types);
        for index in 0..b.regions(op).len() {
            let Some(block) = b.entry_block(b.region(op, index)) else { continue };
            let arguments = Values::from(b.arguments(block));
            let (types, region) = (self.carried_types(b, &arguments), b.region(copy, index));
            let wide_block = b.append_block(region, &types);
            let terminator = b.terminator(block).expect("structured blocks have terminators");
            b.at(Point::End(wide_block), |b| {
                self.scoped(self.mask, |this| {
                    this.bind(&arguments, b.arguments(wide_block));
                    let handed = this.block(b, block);
                    let is_condition = b.is::<scf::Condition>(terminator);
                    let targets = if is_condition { [&handed[..1], &results].concat() } else { received.to_vec() };
                    let wide = this.carry(b, &handed, &targets);
                    super::copy_with(b, terminator, &wide);
                });
            });
        }
        if !b.is::<scf::If>(op) {
            // A value from outside becomes a vector where it is first needed as one, which may be in here.
            hoist_invariants(b, copy);
        }
        b.results(copy).to_values()
    }

    /// Widens an arm of an `scf.if`, and returns what it yields as vectors.
    fn arm(&mut self, b: &mut Builder, op: Op, index: usize) -> Values {
        let Some(arm) = b.entry_block(b.region(op, index)) else { return Values::new() };
        let results = self.block(b, arm);
        self.vectors(b, &results)
    }

    fn agreeing_if(&mut self, b: &mut Builder, op: Op) -> Values {
        let (condition, types) = (b.operand(op, 0), b.result_types(op));
        let has_masks = self.tools.target.has_gathers && !rt::is_likely(b, op);
        let mut arms = b.regions(op).iter().filter_map(|&arm| b.entry_block(arm));
        if has_masks && (self.mask.is_some() || arms.all(|arm| is_not_worth_skipping(b, arm))) {
            return self.masked_if(b, op);
        }
        let (all_take, test) = (self.surely_all(b, condition), self.pending_test(condition));
        let taken = |this: &mut Self, b: &mut Builder| {
            this.assume(b, all_take);
            test.inspect(|&test| this.assume(b, test));
            this.arm(b, op, 0)
        };
        if rt::is_likely(b, op) {
            return self.unless_surprised(b, Some(all_take), op, taken);
        }
        let disagreeing =
            |this: &mut Self, b: &mut Builder| if has_masks { this.masked_if(b, op) } else { this.serially(b, op) };
        let not_all = |this: &mut Self, b: &mut Builder| {
            this.if_likely(b, test, &types, |this, b| this.arm(b, op, 1), disagreeing)
        };
        let branch = self.branch(b, all_take, &types, taken, not_all);
        b.results(branch).to_values()
    }

    fn masked_if(&mut self, b: &mut Builder, op: Op) -> Values {
        let condition = self.vector(b, b.operand(op, 0));
        let negated = b.not(condition);
        let [taken, not_taken] = [(0, condition), (1, negated)].map(|(index, enters)| {
            let mask = self.masked(b, enters);
            let masked_arm = |this: &mut Self, b: &mut Builder| {
                this.scoped(Some(mask), |this| {
                    if index == 0 {
                        this.learn(b, b.operand(op, 0));
                    }
                    this.arm(b, op, index)
                })
            };
            if b.entry_block(b.region(op, index)).is_none_or(|arm| is_not_worth_skipping(b, arm)) {
                return masked_arm(self, b);
            }
            let skip =
                |this: &mut Self, b: &mut Builder| b.result_types(op).iter().map(|&ty| this.zeros(b, ty)).collect();
            let any_enters = any(b, mask);
            let branch = self.branch(b, any_enters, &b.result_types(op), masked_arm, skip);
            b.results(branch).to_values()
        });
        taken.iter().zip(not_taken).map(|(&taken, not_taken)| b.select(condition, taken, not_taken)).collect()
    }

    /// Runs the iterations that all lanes have together, and what each has left by itself.
    fn agreeing_for(&mut self, b: &mut Builder, op: scf::For) -> Values {
        let (lower, upper, step) = (op.lower_bound(b), op.upper_bound(b), self.first(op.step(b)));
        let (start, ty) = (self.first(lower), b.ty(lower));
        // Seen from the first lane's counter, each lane's upper bound is shifted by its lead.
        let last_lower = self.last(b, lower);
        let (lead, last_upper) = (b.subi(last_lower, start), self.last(b, upper));
        let (first_end, last_end) = (self.first(upper), b.subi(last_upper, lead));
        let closing = self.variations.of(lower).stride() > self.variations.of(upper).stride();
        let (common_end, longest_end) = if closing { (last_end, first_end) } else { (first_end, last_end) };

        let mut tests = vec![self.pending_test(lower), self.pending_test(upper)];
        let quarter = b.const_int(ty, 1 << (b.int_width(ty).unwrap_or(64).clamp(3, 64) - 3));
        for bound in [start, first_end, step] {
            // Far from both ends of the type, none of this arithmetic can wrap around.
            let (shifted, half) = (b.addi(bound, quarter), b.addi(quarter, quarter));
            tests.push(Some(b.cmpi(CmpIPredicate::Ult, shifted, half)));
        }
        let is_regular = all_of(b, tests).expect("there are tests");
        let end = b.select(is_regular, common_end, start);

        let (body, carried) = (b.body(op), Values::from(&b.arguments(b.body(op))[1..]));
        let mut inits = self.carry(b, &op.init_args(b), &carried);
        inits.push(start);
        let mut finals = b.for_loop(start, end, step, &inits, |b, counter, arguments| {
            self.scoped(self.mask, |this| {
                this.assume(b, is_regular);
                this.bind(&[op.induction_var(b)], &[counter]);
                this.bind(&carried, arguments);
                let handed = this.block(b, body);
                let mut next = this.carry(b, &handed, &carried);
                next.push(b.addi(counter, step));
                next
            })
        });
        let stop = finals.pop().expect("the counter is carried");
        self.bind(&carried, &finals);
        let so_far = self.vectors(b, &carried);
        let none_left = b.cmpi(CmpIPredicate::Sge, stop, longest_end);
        let is_done = b.andi(is_regular, none_left);
        let finish_lanes = |this: &mut Self, b: &mut Builder| {
            this.each_lane(b, op.0, |this, b, lane| {
                let inits: Values = so_far.iter().map(|&vector| this.extract(b, lane, vector)).collect();
                let copy = this.copy_for_lane(b, lane, op.0);
                let operands = Values::from(b.operands(copy));
                let resumed = b.at(Point::Before(copy), |b| {
                    let advance = b.subi(stop, start);
                    b.addi(operands[0], advance)
                });
                b.set_operands(copy, &[&[resumed], &operands[1..3], &inits[..]].concat());
                copy
            })
        };
        self.if_likely(b, Some(is_done), &b.result_types(op), |_, _| so_far.clone(), finish_lanes)
    }

    /// Runs as long as the lane with the highest upper bound.
    fn masked_for(&mut self, b: &mut Builder, op: scf::For) -> Values {
        let (lower, step) = (self.first(op.lower_bound(b)), self.first(op.step(b)));
        let mut uppers = self.vector(b, op.upper_bound(b));
        if let Some(mask) = self.mask {
            let lowers = self.splat(b, lower);
            uppers = b.select(mask, uppers, lowers);
        }
        let (highest, inits) = (b.reduction(CombiningKind::MaxSI, uppers, None), self.vectors(b, &op.init_args(b)));
        b.for_loop(lower, highest, step, &inits, |b, counter, old| {
            let counters = self.splat(b, counter);
            let running = b.cmpi(CmpIPredicate::Slt, counters, uppers);
            self.scoped(Some(running), |this| {
                this.bind(b.arguments(b.body(op)), &[&[counter], old].concat());
                let handed = this.block(b, b.body(op));
                let new = this.vectors(b, &handed);
                new.iter().zip(old).map(|(&new, &old)| b.select(running, new, old)).collect()
            })
        })
    }

    /// Runs the trips that all lanes take, and returns what the next trip would start with.
    fn agreeing_while(&mut self, b: &mut Builder, op: Op, inits: &[Value]) -> Values {
        let (before, after) = (b.body(op), scf::While(op).after_block(b));
        let [before_arguments, after_arguments] = [before, after].map(|block| Values::from(b.arguments(block)));
        let own_types = b.types_of(inits);
        let after_types: Types = own_types.iter().copied().chain(self.carried_types(b, &after_arguments)).collect();
        let copy = b.create(scf::While::DEF, inits, &after_types);
        let region = b.region(copy, 0);
        let wide_before = b.append_block(region, &own_types);
        let mut forwarded = Values::from(b.arguments(wide_before));
        b.at(Point::End(wide_before), |b| {
            self.scoped(None, |this| {
                this.bind(&before_arguments, &forwarded);
                let handed = this.block(b, before);
                let all_go_on = this.surely_all(b, handed[0]);
                forwarded.extend(this.carry(b, &handed[1..], &after_arguments));
                scf::Condition::build(b, all_go_on, &forwarded);
            });
        });
        self.fill(b, b.region(copy, 1), &after_types, |this, b| {
            this.bind(&after_arguments, &b.arguments(b.block())[inits.len()..]);
            let handed = this.block(b, after);
            this.carry(b, &handed, &before_arguments)
        });
        b.results(copy).take(inits.len()).collect()
    }

    /// Runs until the last lane stops. A lane that has stopped computes on, and only the results
    /// that it stopped with are kept from change.
    fn masked_while(&mut self, b: &mut Builder, op: Op, own_inits: &[Value]) -> Values {
        let (before, after) = (b.body(op), scf::While(op).after_block(b));
        let [before_arguments, after_arguments] = [before, after].map(|block| Values::from(b.arguments(block)));
        let mut results: Values = b.result_types(op).iter().map(|&ty| self.zeros(b, ty)).collect();
        let used: Vec<usize> = (0..results.len()).filter(|&index| b.is_used(b.result(op, index))).collect();

        // Both blocks take the mask, then the kept results, then their own arguments.
        let yes = b.const_bool(true);
        let mut inits: Values = smallvec![self.mask.unwrap_or_else(|| self.splat(b, yes))];
        inits.extend(used.iter().map(|&index| results[index]));
        let own = inits.len();
        let mut after_types = b.types_of(&inits);
        after_types.extend(self.carried_types(b, &after_arguments));
        inits.extend_from_slice(own_inits);

        let copy = b.create(scf::While::DEF, &inits, &after_types);
        let (region, types) = (b.region(copy, 0), b.types_of(&inits));
        let wide_before = b.append_block(region, &types);
        let arguments = Values::from(b.arguments(wide_before));
        b.at(Point::End(wide_before), |b| {
            self.scoped(Some(arguments[0]), |this| {
                this.bind(&before_arguments, &arguments[own..]);
                let handed = this.block(b, before);
                let goes_on = this.vector(b, handed[0]);
                let mut forwarded: Values = smallvec![this.masked(b, goes_on)];
                for (&index, &kept) in used.iter().zip(&arguments[1..]) {
                    let current = this.vector(b, handed[1 + index]);
                    forwarded.push(b.select(arguments[0], current, kept));
                }
                forwarded.extend(this.carry(b, &handed[1..], &after_arguments));
                let any_goes_on = any(b, forwarded[0]);
                scf::Condition::build(b, any_goes_on, &forwarded);
            });
        });
        self.fill(b, b.region(copy, 1), &after_types, |this, b| {
            let arguments = Values::from(b.arguments(b.block()));
            this.mask = Some(arguments[0]);
            this.bind(&after_arguments, &arguments[own..]);
            let handed = this.block(b, after);
            arguments[..own].iter().copied().chain(this.carry(b, &handed, &before_arguments)).collect()
        });
        for (&index, kept) in used.iter().zip(b.results(copy).skip(1)) {
            results[index] = kept;
        }
        results
    }
}
