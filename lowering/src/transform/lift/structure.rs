//! Moving the blocks of a region into nested loops and conditionals.
//!
//! A block is placed once all forward edges to it have been made within one block of the output.
//! So an arm of a conditional takes the blocks that only it leads to, and a block where paths meet
//! follows the conditional. If control may then also be on its way elsewhere, the block is guarded
//! by a flag that says whether one of its edges was taken.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::arith::{self, ArithBuild, CmpIPredicate};
use spirula_dialects::cf::{self, Jump};
use spirula_dialects::{scf, ub};
use spirula_ir::dominance::reverse_postorder;
use spirula_ir::prelude::*;

use super::arrivals::{Arrival, Arrivals, Fillers, Target};
use super::loops::Loops;

/// Arms that are this deep leave their blocks to be guarded further out. A long chain of early exits
/// would otherwise nest without bound.
const MAX_ARM_DEPTH: usize = 40;
/// A switch whose cases share more targets than this becomes comparisons, as each arm would need a
/// flag for each.
const MAX_SHARED_TARGETS: usize = 8;

/// Leaves the region with one block, and returns the new loops, conditionals and negations, each after
/// those inside and before it. Values may then be used outside their scope.
pub(super) fn structure(
    b: &mut Builder,
    owner: Op,
    region: Region,
    loops: &Loops,
    exit: Option<Op>,
    fillers: &mut Fillers,
) -> Result<Vec<Op>> {
    let blocks = reverse_postorder(b, region);
    let exit = exit.map(|exit| b.clone_without_regions(exit, &mut Mapping::new()));
    let forward_edges = |block| b.incoming(block).len() - loops.by_header.get(&block).map_or(0, |it| it.back_edges);
    let mut structurer = Structurer {
        loops,
        positions: blocks.iter().copied().zip(0..).collect(),
        forward_edges: blocks.iter().copied().map(forward_edges).collect(),
        blocks,
        nest: Vec::new(),
        depth: b.ancestors(owner).count() + 1,
        created: Vec::new(),
        fillers,
    };
    let (entry, mut arrivals) = (structurer.blocks[0], Arrivals::default());
    b.point = Point::End(entry);
    structurer.leave(b, entry, &mut arrivals)?;
    structurer.place_ready(b, &mut arrivals)?;
    match exit.zip(arrivals.open.remove(&Target::Exit)) {
        Some((exit, arrival)) => {
            b.set_operands(exit, &arrival.arguments);
            b.insert(exit);
        }
        None if b.is::<scf::ExecuteRegion>(owner) => {
            let results: Values =
                b.result_types(owner).into_iter().map(|ty| structurer.fillers.poison(b, ty)).collect();
            scf::Yield::build(b, &results);
        }
        None => _ = ub::Unreachable::build(b),
    }
    Ok(structurer.created)
}

/// A loop that is being built.
struct OpenLoop {
    header: Block,
    op: scf::While,
    /// The jump that leaves the loop, once its test has ended the first region.
    exit: Option<(Target, Arrival)>,
}

struct Structurer<'a> {
    loops: &'a Loops,
    blocks: Vec<Block>,
    positions: FxHashMap<Block, usize>,
    forward_edges: Vec<usize>,
    nest: Vec<OpenLoop>,
    depth: usize,
    created: Vec<Op>,
    fillers: &'a mut Fillers,
}

/// What an arm starts with.
enum Start {
    /// A jump.
    Jump(Target, Arrival),
    /// A block that is known to be reached.
    Place(usize, Arrival),
    /// Nothing: control is on its way to a later block.
    Skip,
}

impl Structurer<'_> {
    fn jump(&mut self, b: &mut Builder, Jump { target, arguments }: Jump) -> (Target, Arrival) {
        let (position, repeats) = (self.positions[&target], self.nest.iter().any(|it| it.header == target));
        let target = if repeats { Target::Repeat(position) } else { Target::Block(position) };
        (target, Arrival { edges: 1, taken: self.fillers.bool(b, true), arguments })
    }

    /// Records an arrival, in place of any earlier one for its target.
    fn record(&self, arrivals: &mut Arrivals, target: Target, arrival: Arrival) {
        if let Target::Block(position) = target
            && arrival.edges == self.forward_edges[position]
            && self.loops.parents.get(&self.blocks[position]) == self.nest.last().map(|it| &it.header)
        {
            arrivals.ready.insert(position);
        }
        arrivals.open.insert(target, arrival);
    }

    /// Places blocks at the builder until none is ready.
    fn place_ready(&mut self, b: &mut Builder, arrivals: &mut Arrivals) -> Result<()> {
        while let Some((position, arrival)) = arrivals.take_ready() {
            if arrivals.open.is_empty() {
                self.place(b, position, &arrival.arguments, arrivals)?;
                continue;
            }
            let other = if arrivals.open.len() == 1 { arrivals.take_ready() } else { None };
            let otherwise = other.map_or(Start::Skip, |(position, arrival)| Start::Place(position, arrival));
            let guard = scf::If::build(b, arrival.taken, &[]);
            self.fill_arms(b, guard.0, vec![Start::Place(position, arrival), otherwise], arrivals)?;
        }
        Ok(())
    }

    /// Places a block that is known to be reached, with its loop if it heads one.
    fn place(&mut self, b: &mut Builder, position: usize, arguments: &[Value], arrivals: &mut Arrivals) -> Result<()> {
        let block = self.blocks[position];
        if self.loops.by_header.contains_key(&block) {
            return self.place_loop(b, position, arguments, arrivals);
        }
        b.inline_block(block, b.point, arguments);
        self.leave(b, b.block(), arrivals)
    }

    fn place_loop(&mut self, b: &mut Builder, position: usize, inits: &[Value], arrivals: &mut Arrivals) -> Result<()> {
        let (header, outside) = (self.blocks[position], b.point);
        let op = scf::While::build(b, inits, &[]);
        self.descend(b, op.0)?;
        let (before, after) = (op.before(b), op.after(b));
        b.move_block(header, before, None);
        let body = b.append_block(after, &[]);
        self.nest.push(OpenLoop { header, op, exit: None });
        let mut inside = Arrivals::default();
        b.point = Point::End(header);
        self.leave(b, header, &mut inside)?;
        self.place_ready(b, &mut inside)?;

        let repeat = inside.open.remove(&Target::Repeat(position)).expect("a loop has an edge back");
        match self.nest.pop().and_then(|done| done.exit) {
            Some((target, arrival)) => _ = inside.open.insert(target, arrival),
            None => _ = scf::Condition::build(b, repeat.taken, &[]),
        }
        b.at(Point::End(body), |b| scf::Yield::build(b, &repeat.arguments));
        (b.point, self.depth) = (outside, self.depth - 1);
        self.created.push(op.0);
        inside.open.into_iter().for_each(|(target, arrival)| self.record(arrivals, target, arrival));
        Ok(())
    }

    fn descend(&mut self, m: &Module, op: Op) -> Result<()> {
        self.depth += 1;
        ensure!(
            m,
            op,
            self.depth < MAX_NESTING,
            "would nest deeper than {MAX_NESTING} once control flow is structured"
        );
        Ok(())
    }

    /// Replaces the terminator at the end of `block`, where the builder stands.
    fn leave(&mut self, b: &mut Builder, block: Block, arrivals: &mut Arrivals) -> Result<()> {
        let end = b.last_op(block).expect("the block has a terminator");
        match self.replace_terminator(b, end, arrivals) {
            Some((op, starts)) => self.fill_arms(b, op, starts, arrivals),
            None => Ok(()),
        }
    }

    /// Records the jumps of a terminator, or returns a conditional with what its arms start with.
    #[inline(never)]
    fn replace_terminator(&mut self, b: &mut Builder, end: Op, arrivals: &mut Arrivals) -> Option<(Op, Vec<Start>)> {
        b.loc = b.loc(end);
        let mut jumps: Vec<_> = Jump::all(b, end).into_iter().map(|jump| self.jump(b, jump)).collect();
        let operands = Values::from(b.operands(end));
        let keys: Option<Vec<u128>> = b.cast::<cf::Switch>(end).map(|switch| switch.case_bits(b).collect());
        let (is_unreachable, test) = (b.is::<ub::Unreachable>(end), self.loop_test(b, end));
        b.erase(end);
        let conditional = match (keys, test, jumps.len()) {
            (_, _, 0) if is_unreachable => {
                let (never, message) = (self.fillers.bool(b, false), b.name("reached 'ub.unreachable'"));
                cf::Assert::build(b, never, message);
                None
            }
            (_, _, 0) => {
                jumps
                    .push((Target::Exit, Arrival { edges: 1, taken: self.fillers.bool(b, true), arguments: operands }));
                None
            }
            (_, _, 1) => None,
            (Some(keys), ..) => self.switch(b, operands[0], &keys, &mut jumps, arrivals),
            (None, Some(leaving), _) => {
                let goes_on = if leaving == 0 { self.negate(b, operands[0]) } else { operands[0] };
                scf::Condition::build(b, goes_on, &[]);
                let innermost = self.nest.last_mut()?;
                (innermost.exit, b.point) = (Some(jumps.remove(leaving)), Point::End(innermost.op.after_block(b)));
                None
            }
            (None, None, _) => Some(scf::If::build(b, operands[0], &[]).0),
        };
        if let Some(op) = conditional {
            return Some((op, jumps.into_iter().map(|(target, arrival)| Start::Jump(target, arrival)).collect()));
        }
        jumps.into_iter().for_each(|(target, arrival)| self.record(arrivals, target, arrival));
        None
    }

    /// If every trip of the innermost loop passes this branch, and only it leaves: the successor that does.
    fn loop_test(&self, b: &Builder, end: Op) -> Option<usize> {
        let innermost = self.nest.last()?;
        let exit = self.loops.by_header[&innermost.header].only_exit?;
        (exit.branch == end && b.block() == innermost.header).then_some(exit.successor as usize)
    }

    /// Builds an `scf.index_switch` with an arm for each of `jumps`, or else records them all.
    fn switch(
        &mut self,
        b: &mut Builder,
        flag: Value,
        keys: &[u128],
        jumps: &mut Vec<(Target, Arrival)>,
        arrivals: &mut Arrivals,
    ) -> Option<Op> {
        let is_own = |target: &Target| matches!(*target, Target::Block(position) if self.forward_edges[position] == 1);
        let shared = jumps.iter().map(|jump| jump.0).filter(|target| !is_own(target) || self.depth >= MAX_ARM_DEPTH);
        let is_plain = shared.collect::<std::collections::BTreeSet<_>>().len() <= MAX_SHARED_TARGETS
            && keys.iter().collect::<FxHashSet<_>>().len() == keys.len();
        if is_plain
            && keys.len() > 1
            && let Some((key, cases)) = as_index(b, flag, keys)
        {
            let op = scf::IndexSwitch::build(b, key, cases, &[]);
            keys.iter().for_each(|_| _ = b.add_region(op));
            return Some(op.0);
        }
        let (mut is_listed, mut seen) = (self.fillers.bool(b, false), FxHashSet::default());
        for (&bits, (_, arrival)) in keys.iter().zip(&mut jumps[1..]) {
            let key = b.const_bits(b.ty(flag), bits);
            arrival.taken =
                if seen.insert(bits) { b.cmpi(CmpIPredicate::Eq, flag, key) } else { self.fillers.bool(b, false) };
            is_listed = b.ori(is_listed, arrival.taken);
        }
        jumps[0].1.taken = self.negate(b, is_listed);
        for (target, mut arrival) in jumps.drain(..) {
            if let Some(earlier) = arrivals.open.remove(&target) {
                for (argument, other) in arrival.arguments.iter_mut().zip(earlier.arguments) {
                    *argument = b.select(arrival.taken, *argument, other);
                }
                (arrival.edges, arrival.taken) = (earlier.edges + 1, b.ori(earlier.taken, arrival.taken));
            }
            self.record(arrivals, target, arrival);
        }
        None
    }

    /// Fills each region of a conditional, and adds the jumps that leave them to `arrivals`.
    fn fill_arms(&mut self, b: &mut Builder, op: Op, starts: Vec<Start>, arrivals: &mut Arrivals) -> Result<()> {
        self.descend(b, op)?;
        let (outside, mut arms) = (b.point, Vec::new());
        for (index, start) in starts.into_iter().enumerate() {
            let (region, mut inside) = (b.region(op, index), Arrivals::default());
            b.point = Point::End(b.append_block(region, &[]));
            match start {
                Start::Jump(target, arrival) => self.record(&mut inside, target, arrival),
                Start::Place(position, arrival) => self.place(b, position, &arrival.arguments, &mut inside)?,
                Start::Skip => {}
            }
            if self.depth < MAX_ARM_DEPTH {
                self.place_ready(b, &mut inside)?;
            }
            arms.push(inside);
        }
        (b.point, b.loc, self.depth) = (outside, b.loc(op), self.depth - 1);
        self.join(b, op, &arms, arrivals);
        Ok(())
    }

    /// The opposite of a condition. That of a comparison is a comparison, which later passes can read.
    fn negate(&mut self, b: &mut Builder, condition: Value) -> Value {
        let opposite = match b.defined_by::<arith::CmpI>(condition) {
            Some(test) => {
                let (predicate, lhs, rhs) = (test.predicate(b).inverted(), test.lhs(b), test.rhs(b));
                b.at(b.after(test), |b| arith::CmpI::build(b, lhs, rhs, predicate).result(b))
            }
            None => {
                let ones = self.fillers.bool(b, true);
                arith::XOrI::build(b, condition, ones).result(b)
            }
        };
        self.created.extend(b.defining_op(opposite));
        opposite
    }

    /// What stands for the one of `choices` whose arm ran, if that needs no new result. `condition`
    /// tells two arms apart.
    fn merged(&mut self, b: &mut Builder, choices: &[Value], condition: Option<Value>) -> Option<Value> {
        self.fillers.only_real(b, choices).or_else(|| {
            match (condition?, b.constant(choices[0])?, b.constant(choices[1])?) {
                (condition, Attr::TRUE, Attr::FALSE) => Some(condition),
                (condition, Attr::FALSE, Attr::TRUE) => Some(self.negate(b, condition)),
                _ => None,
            }
        })
    }

    /// Merges the arrivals of a conditional's arms, by results where they differ, and ends the arms.
    #[inline(never)]
    fn join(&mut self, b: &mut Builder, op: Op, arms: &[Arrivals], arrivals: &mut Arrivals) {
        let targets: std::collections::BTreeMap<_, _> = arms.iter().flat_map(|arm| &arm.open).collect();
        let condition = b.cast::<scf::If>(op).map(|op| op.condition(b));
        let (mut yielded, mut merged) = (vec![Values::new(); arms.len()], Vec::new());
        for (&target, like) in targets {
            let earlier = arrivals.open.remove(&target).unwrap_or_else(|| self.fillers.absent(b, like));
            let own = || arms.iter().map(|arm| arm.open.get(&target));
            // Each part is a value that exists, or the position of a new result.
            let mut parts: Vec<Result<Value, usize>> = Vec::new();
            for part in 0..=like.arguments.len() {
                let part_of =
                    |arrival: &Arrival| part.checked_sub(1).map_or(arrival.taken, |index| arrival.arguments[index]);
                let choices: Values = own().map(|own| part_of(own.unwrap_or(&earlier))).collect();
                parts.push(self.merged(b, &choices, condition).ok_or_else(|| {
                    yielded.iter_mut().zip(choices).for_each(|(values, choice)| values.push(choice));
                    yielded[0].len() - 1
                }));
            }
            merged.push((target, earlier.edges + own().flatten().map(|own| own.edges).sum::<usize>(), parts));
        }
        let types = b.types_of(&yielded[0]);
        b.reset_results(op, &types);
        for (index, values) in yielded.iter().enumerate() {
            let arm = b.entry_block(b.region(op, index)).expect("each arm has a block");
            b.at(Point::End(arm), |b| scf::Yield::build(b, values));
        }
        for (target, edges, parts) in merged {
            let mut values = parts.into_iter().map(|part| part.unwrap_or_else(|position| b.result(op, position)));
            let taken = values.next().expect("the flag comes first");
            self.record(arrivals, target, Arrival { edges, taken, arguments: values.collect() });
        }
        self.created.push(op);
    }
}

/// The flag and the keys of a switch as indices, which may have as few as 32 bits. A wider flag is
/// clamped to that range, so its keys must lie strictly inside it.
fn as_index(b: &mut Builder, mut flag: Value, keys: &[u128]) -> Option<(Value, Ints)> {
    let ty = b.ty(flag);
    let width = b.int_width(ty).filter(|&width| width <= 64)?;
    let cases: Ints = keys.iter().map(|&bits| (bits as i64) << (64 - width) >> (64 - width)).collect();
    if width > 32 {
        let ends = [i32::MIN, i32::MAX].map(i64::from);
        cases.iter().all(|&case| ends[0] < case && case < ends[1]).then_some(())?;
        let [least, greatest] = ends.map(|end| b.const_int(ty, end));
        let raised = b.maxsi(flag, least);
        flag = b.minsi(raised, greatest);
    }
    Some((b.index_cast(flag, Type::INDEX), cases))
}
