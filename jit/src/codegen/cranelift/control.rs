//! Branches and loops.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, Opcode};
use rustc_hash::FxHashMap;
use spirula_dialects::{arith, cf, func, rt, scf, ub};
use spirula_ir::{Block, Op, Region, Result, Type, Value};

use super::translator::Translator;
use super::values::BlockArguments;
use crate::codegen::latch::Latch;
use crate::runtime::Stop;

/// A `scf.while` whose test has at most this many ops gets a second copy of it at the bottom.
const MAX_COPIED_TEST: usize = 24;

type Edge<'a> = (ir::Block, &'a [BlockArg]);
/// Where a branch goes if its condition holds, where otherwise, and what either gets.
type Targets = (ir::Block, ir::Block, BlockArguments);

/// The blocks of a function that branches have reached so far.
#[derive(Default)]
struct Reached {
    blocks: FxHashMap<Block, ir::Block>,
    untranslated: Vec<(Block, ir::Block)>,
}

impl Translator<'_> {
    /// Translates a function's blocks. Each comes after a predecessor, and so after its dominators.
    pub(super) fn function_body(&mut self, body: Region) -> Result<()> {
        let m = self.m;
        let mut reached = Reached::default();
        let mut block = m.entry_block(body).expect("only definitions are translated");
        loop {
            let terminator = self.straight_line(block)?;
            self.leave_block(terminator, &mut reached)?;
            let Some((next, translated)) = reached.untranslated.pop() else { return Ok(()) };
            block = next;
            self.enter(translated);
            if m.incoming(block).len() > 1 {
                self.poll_cancellation(terminator);
            }
        }
    }

    fn leave_block(&mut self, op: Op, reached: &mut Reached) -> Result<()> {
        let m = self.m;
        let mut edge = |t: &mut Self, successor: usize| {
            let target = m.successors(op)[successor];
            let block = *reached.blocks.entry(target).or_insert_with(|| {
                let block = t.block_defining(m.arguments(target).iter().copied());
                reached.untranslated.push((target, block));
                block
            });
            (block, t.block_arguments(m.successor_operands(op, successor)))
        };
        match m.kind(op) {
            func::Return::KIND => {
                let results = self.carried(m.operands(op));
                self.succeed(op, &results);
            }
            cf::Br::KIND => {
                let (block, arguments) = edge(self, 0);
                self.ins().jump(block, &arguments);
            }
            cf::CondBr::KIND => {
                let (taken, other) = (edge(self, 0), edge(self, 1));
                self.branch(m.operand(op, 0), (taken.0, &taken.1), (other.0, &other.1));
            }
            cf::Switch::KIND => {
                let edges: Vec<_> = (0..m.successors(op).len()).map(|successor| edge(self, successor)).collect();
                let values = cf::Switch(op).case_values(m).and_then(|values| m.as_dense(values));
                let mut cases: Vec<_> = (values.iter())
                    .flat_map(|values| edges[1..].iter().enumerate().map(|(case, edge)| (values.bits(case), edge)))
                    .collect();
                cases.sort_by_key(|case| case.0);
                cases.dedup_by_key(|case| case.0);
                let flag = self.scalar(m.operand(op, 0));
                self.search_cases(flag, &cases, &edges[0]);
            }
            ub::Unreachable::KIND => self.stop(op, Stop::Unreachable),
            _ => return Err(self.unsupported(op)),
        }
        Ok(())
    }

    /// A binary search of sorted `cases`.
    fn search_cases(
        &mut self,
        flag: ir::Value,
        cases: &[(u128, &(ir::Block, BlockArguments))],
        default: &(ir::Block, BlockArguments),
    ) {
        match *cases {
            [] => _ = self.ins().jump(default.0, &default.1),
            [(value, (block, arguments))] => {
                let value = self.constant(self.type_of(flag), value);
                let matches = self.ins().icmp(IntCC::Equal, flag, value);
                self.ins().brif(matches, *block, arguments, default.0, &default.1);
            }
            _ => {
                let (low, high) = cases.split_at(cases.len() / 2);
                let pivot = self.constant(self.type_of(flag), high[0].0);
                let is_low = self.ins().icmp(IntCC::UnsignedLessThan, flag, pivot);
                let blocks = [self.new_block(), self.new_block()];
                self.ins().brif(is_low, blocks[0], &[], blocks[1], &[]);
                for (block, half) in blocks.into_iter().zip([low, high]) {
                    self.enter(block);
                    self.search_cases(flag, half, default);
                }
            }
        }
    }

    /// Branches on an `i1`. A negation only swaps the edges, so the comparison fuses with the jump.
    pub(super) fn branch(&mut self, condition: Value, taken: Edge, other: Edge) {
        let m = self.m;
        let negation = m.defined_by::<arith::XOrI>(condition);
        let (condition, taken, other) = match negation.filter(|not| arith::constant_bits(m, not.rhs(m)) == Some(1)) {
            Some(not) => (not.lhs(m), other, taken),
            None => (condition, taken, other),
        };
        let condition = self.scalar(condition);
        self.ins().brif(condition, taken.0, taken.1, other.0, other.1);
    }

    /// The result of an `scf.if` on which the next op branches, if nothing but that op needs its results.
    fn threaded_result(&self, op: scf::If) -> Option<usize> {
        let m = self.m;
        let next = m.next_op(op).filter(|_| m.results(op).any(|result| m.ty(result) == Type::I1))?;
        let condition = match m.kind(next) {
            scf::Condition::KIND => m.operand(next, 0),
            // A branch that may be threaded itself would start a chain of any length.
            scf::If::KIND if !m.result_types(next).contains(&Type::I1) && m.results(op).len() == 1 => {
                Some(m.operand(next, 0)).filter(|&condition| m.has_one_use(condition))?
            }
            scf::Yield::KIND => m.operand(next, self.threaded_result(m.cast(m.parent_op(op)?)?)?),
            _ => return None,
        };
        m.results(op).position(|result| result == condition)
    }

    /// Jump threading: branches on an `i1`. If an `scf.if` has just chosen that, as in `a && b`, each of its arms
    /// branches by itself, and no flag is computed. `targets` gives the two blocks and their arguments.
    fn thread(&mut self, condition: Value, targets: &mut dyn FnMut(&mut Self) -> Targets) -> Result<()> {
        let m = self.m;
        let source = m.defined_by::<scf::If>(condition).and_then(|op| Some((op, self.threaded_result(op)?)));
        let Some((op, position)) = source.filter(|&(op, position)| m.result(op, position) == condition) else {
            let (taken, other, arguments) = targets(self);
            match arith::constant_bits(m, condition) {
                Some(truth) => _ = self.ins().jump(if truth == 0 { other } else { taken }, &arguments),
                None => self.branch(condition, (taken, &arguments), (other, &arguments)),
            }
            return Ok(());
        };
        let (arms, was_cold) = ([self.new_block(), self.new_block()], self.cold);
        self.branch(op.condition(m), (arms[0], &[]), (arms[1], &[]));
        for (region, arm) in m.regions(op).iter().zip(arms) {
            self.enter(arm);
            let yielded = self.yielded(m.entry_block(*region).expect("a branch with results has both arms"))?;
            self.thread(yielded[position], &mut |t| {
                let registers = t.carried(yielded);
                t.define_all(m.results(op), &registers);
                targets(t)
            })?;
            self.cold |= rt::is_likely(m, op.0);
        }
        self.cold = was_cold;
        Ok(())
    }

    pub(super) fn if_else(&mut self, op: scf::If) -> Result<()> {
        let m = self.m;
        if self.threaded_result(op).is_some() {
            return Ok(());
        }
        let join = self.block_defining(m.results(op));
        let arms = [0, 1].map(|arm| m.entry_block(m.region(op, arm)).map(|body| (body, self.new_block())));
        let [taken, other] = arms.map(|arm| arm.map_or(join, |(_, block)| block));
        self.thread(m.operand(op, 0), &mut |_| (taken, other, BlockArguments::new()))?;
        let was_cold = self.cold;
        for (body, block) in arms.into_iter().flatten() {
            self.enter(block);
            let yielded = self.yielded(body)?;
            let results = self.block_arguments(yielded);
            self.ins().jump(join, &results);
            self.cold |= rt::is_likely(m, op.0);
        }
        self.cold = was_cold;
        self.enter(join);
        Ok(())
    }

    /// One test before the loop, and then one at the bottom of each trip.
    pub(super) fn for_loop(&mut self, op: scf::For) -> Result<()> {
        let m = self.m;
        let exit = self.block_defining(m.results(op));
        let (end, top) = self.start_for_loop(op, exit);
        self.poll_cancellation(op.0);
        let yielded = self.yielded(m.body(op))?;
        self.finish_for_loop(op, end, yielded, top, exit);
        Ok(())
    }

    /// Enters the loop's body. Returns the value that the latch compares with, and the body's block.
    #[inline(never)]
    fn start_for_loop(&mut self, op: scf::For, exit: ir::Block) -> (ir::Value, ir::Block) {
        let m = self.m;
        let (lower, upper) = (self.scalar(op.lower_bound(m)), self.scalar(op.upper_bound(m)));
        let ty = self.type_of(lower);
        let less = less(m, op);
        let end = match Latch::of(m, op) {
            Latch::Until { step } => {
                let (within_step, shortfall) = (self.constant(ty, step - 1), self.ins().isub(lower, upper));
                let overshoot = self.ins().band(shortfall, within_step);
                let end = self.ins().iadd(upper, overshoot);
                // Given a bare sum, Cranelift would move the step across the comparison, and so keep
                // the old count alive beside the next.
                let runs = self.ins().icmp(less, lower, upper);
                self.ins().select(runs, end, lower)
            }
            Latch::Below | Latch::RoomBefore => upper,
        };
        let initial = self.block_arguments(&op.init_args(m));
        let first: BlockArguments = [lower.into()].into_iter().chain(initial.iter().copied()).collect();
        self.loop_depth += 1;
        let top = self.block_defining(m.arguments(m.body(op)).iter().copied());
        if !Latch::surely_runs(m, op) {
            let runs = self.ins().icmp(less, lower, upper);
            // Invariants are hoisted to here, where a loop of no trips does not pay for them.
            let preheader = self.new_block();
            self.ins().brif(runs, preheader, &[], exit, &initial);
            self.enter(preheader);
        }
        if self.options.checked() && m.constant_int(op.step(m)).is_none_or(|step| step <= 0) {
            let (zero, step) = (self.constant(ty, 0), self.scalar(op.step(m)));
            let advances = self.ins().icmp(less, zero, step);
            self.stop_if_zero(advances, op.0, Stop::Step);
        }
        self.ins().jump(top, &first);
        self.enter(top);
        (end, top)
    }

    #[inline(never)]
    fn finish_for_loop(&mut self, op: scf::For, end: ir::Value, yielded: &[Value], top: ir::Block, exit: ir::Block) {
        let m = self.m;
        let carried = self.block_arguments(yielded);
        let (counter, step) = (self.scalar(m.arguments(m.body(op))[0]), self.scalar(op.step(m)));
        let next = self.binary(Opcode::Iadd, counter, step);
        let again = match Latch::of(m, op) {
            Latch::Below => self.ins().icmp(less(m, op), next, end),
            Latch::Until { .. } => self.ins().icmp(IntCC::NotEqual, next, end),
            Latch::RoomBefore => {
                let room = self.ins().isub(end, counter);
                self.ins().icmp(IntCC::UnsignedGreaterThan, room, step)
            }
        };
        let repeated: BlockArguments = [next.into()].into_iter().chain(carried.iter().copied()).collect();
        self.ins().brif(again, top, &repeated, exit, &carried);
        self.loop_depth -= 1;
        self.enter(exit);
    }

    pub(super) fn while_loop(&mut self, op: scf::While) -> Result<()> {
        let m = self.m;
        let [test, body] = [0, 1].map(|region| m.entry_block(m.region(op, region)).expect("verified"));
        let exit = self.block_defining(m.results(op));
        let is_short = |(position, op): (usize, Op)| position < MAX_COPIED_TEST && m.regions(op).is_empty();
        let rotated = m.ops(test).enumerate().all(is_short) && m.first_op(body) != m.last_op(body);
        let initial = self.carried(m.operands(op));
        self.loop_depth += 1;
        let body_block = self.block_defining(m.arguments(body).iter().copied());
        let header = (!rotated).then(|| self.block_defining(m.arguments(test).iter().copied()));

        match header {
            Some(header) => {
                self.jump(header, &initial);
                self.enter(header);
            }
            None => self.define_all(m.arguments(test).iter().copied(), &initial),
        }
        self.while_test(test, body_block, exit)?;
        self.enter(body_block);
        self.poll_cancellation(op.0);
        let yielded = self.yielded(body)?;
        let next = self.carried(yielded);
        match header {
            Some(header) => self.jump(header, &next),
            None => {
                self.define_all(m.arguments(test).iter().copied(), &next);
                self.while_test(test, body_block, exit)?;
            }
        }
        self.loop_depth -= 1;
        self.enter(exit);
        Ok(())
    }

    fn while_test(&mut self, test: Block, body: ir::Block, exit: ir::Block) -> Result<()> {
        let operands = self.yielded(test)?;
        self.thread(operands[0], &mut |t| (body, exit, t.block_arguments(&operands[1..])))
    }

    pub(super) fn jump(&mut self, block: ir::Block, registers: &[ir::Value]) {
        let arguments: BlockArguments = registers.iter().map(|&register| register.into()).collect();
        self.ins().jump(block, &arguments);
    }
}

/// How a loop compares its counter with its bound.
fn less(m: &spirula_ir::Module, op: scf::For) -> IntCC {
    if op.unsigned_cmp(m) { IntCC::UnsignedLessThan } else { IntCC::SignedLessThan }
}
