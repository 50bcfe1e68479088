//! Jump tables, for the trees of `scf.if` that a switch or a chain of comparisons with one key has become.
//!
//! ```text
//! if k == 0 { a } else { if k == 1 { b } else { .. } }    =>    if k >= 8: jump last
//!                                                               jump table[k]
//! ```

use iced_x86::Code;
use rustc_hash::FxHashMap;
use spirula_dialects::arith::{self, CmpIPredicate};
use spirula_dialects::eval::{self, Cast, Operation};
use spirula_dialects::{rt, scf};
use spirula_ir::{Block, Module, Op, Result, Type, Value};

use super::super::machine::*;
use super::Selector;
use super::branches::Edge;
use super::scalars::{COMPARE, sized};

/// Fewer comparisons take less time than the load and the indirect jump.
const MIN_COMPARISONS: usize = 4;
/// The table has an entry for each key from 0 to the greatest constant, which is below this.
const MAX_ENTRIES: i64 = 256;

/// A branch on how a key compares with a small constant.
#[derive(Clone, Copy)]
struct Decision {
    branch: scf::If,
    key: Value,
    predicate: CmpIPredicate,
    constant: i64,
}

impl Decision {
    fn of(m: &Module, op: Op) -> Option<Decision> {
        let branch = m.cast::<scf::If>(op).filter(|_| !rt::is_likely(m, op))?;
        let (Operation::CmpI(predicate), &[key, constant]) = eval::producer(m, branch.condition(m))? else {
            return None;
        };
        let constant = m.constant_int(constant).filter(|it| (0..MAX_ENTRIES).contains(it) && m.ty(key) != Type::I1)?;
        Some(Decision { branch, key, predicate, constant })
    }

    /// The decision that is all there is to an arm, apart from the ops that prepare it.
    fn filling(m: &Module, arm: Block) -> Option<Decision> {
        let mut ops = m.ops_before_terminator(arm);
        let decision = Decision::of(m, ops.next_back()?)?;
        let prepares = |op| {
            m.is::<arith::Constant>(op)
                || matches!(
                    Operation::of(m, op, 0),
                    Some(Operation::CmpI(_) | Operation::Cast(Cast::ExtS | Cast::ExtU))
                )
        };
        (ops.all(prepares) && m.results(decision.branch).eq(scf::yielded(m, arm).iter().copied())).then_some(decision)
    }

    /// Each comparison of a narrow key has its own extension of it.
    fn has_key_of(self, m: &Module, other: Decision) -> bool {
        let source = |key| eval::producer(m, key).filter(|it| matches!(it.0, Operation::Cast(Cast::ExtS | Cast::ExtU)));
        let is_copy = source(self.key).is_some_and(|own| Some(own) == source(other.key));
        self.key == other.key || is_copy && m.ty(self.key) == m.ty(other.key)
    }

    fn arms(self, m: &Module) -> [Option<Block>; 2] {
        [Some(self.branch.then_block(m)), self.branch.else_block(m)]
    }
}

/// A tree of decisions on one key.
pub(super) struct Switch {
    /// Each after the one around it.
    decisions: Vec<Decision>,
    /// The decision that fills an arm.
    inner: FxHashMap<Block, Decision>,
}

impl Switch {
    pub(super) fn at(m: &Module, op: Op) -> Option<Switch> {
        let root = Decision::of(m, op)?;
        let (mut decisions, mut inner, mut next) = (vec![root], FxHashMap::default(), 0);
        while let Some(&outer) = decisions.get(next) {
            for arm in outer.arms(m).into_iter().flatten() {
                let decision = Decision::filling(m, arm).filter(|it| it.has_key_of(m, root));
                decisions.extend(decision);
                inner.extend(decision.map(|decision| (arm, decision)));
            }
            next += 1;
        }
        (decisions.len() >= MIN_COMPARISONS).then_some(Switch { decisions, inner })
    }

    /// The arm that a key leads to, unless that is an else which is not there.
    fn arm_for(&self, m: &Module, key: i64) -> Option<Block> {
        let mut decision = self.decisions[0];
        loop {
            let Decision { predicate, constant, .. } = decision;
            let order = if predicate.is_signed() { key.cmp(&constant) } else { (key as u64).cmp(&(constant as u64)) };
            let arm = decision.arms(m)[usize::from(!predicate.holds(order))]?;
            match self.inner.get(&arm) {
                Some(&inner) => decision = inner,
                None => return Some(arm),
            }
        }
    }
}

impl Selector<'_> {
    pub(super) fn switch(&mut self, switch: &Switch) -> Result<()> {
        let (m, root) = (self.m, switch.decisions[0]);
        for &Decision { branch, .. } in &switch.decisions[1..] {
            let block = m.parent_block(branch).expect("it fills an arm");
            m.ops(block).take_while(|&op| op != branch.0).try_for_each(|op| self.simple_op(op))?;
        }
        let join = self.b.new_block();
        let results = self.all_parameters(join, m.results(root.branch), scf::yielded(m, m.body(root.branch)));
        let length = switch.decisions.iter().map(|it| it.constant).max().unwrap_or(0) + 1;
        // All negative keys compare as -1 does, and all that are past the table as its length.
        let mut arms: Vec<(Block, Label)> = Vec::new();
        let label_for = |key| {
            let Some(arm) = switch.arm_for(m, key) else { return join };
            if arms.iter().all(|known| known.0 != arm) {
                arms.push((arm, self.b.new_block()));
            }
            arms.iter().find(|known| known.0 == arm).map_or(join, |known| known.1)
        };
        let labels: Vec<Label> = (-1..=length).map(label_for).collect();
        let [negative, ref table @ .., beyond] = labels[..] else { unreachable!("there are three keys at least") };

        self.b.open_scope();
        let key = self.reg(root.key);
        let compare =
            |with| Instruction::new(sized(COMPARE.immediate, key.bytes), &[Arg::In(key), Arg::imm32(with, key.bytes)]);
        if negative != beyond {
            self.b.jump_if(compare(0), Condition::LESS, negative, &[]);
        }
        self.b.jump_if(compare(length as i32), !Condition::BELOW, beyond, &[]);
        let index = self.b.pure(Code::Mov_r32_rm32, &[Arg::Out(INTEGERS, 4), key.sized(4).source()]);
        self.b.jump_by_table(index, table);
        self.b.close_scope();

        for (arm, label) in arms {
            self.b.open_scope();
            self.b.enter(label);
            let yielded = self.block(arm)?;
            self.take(Edge { target: join, parameters: &results }, yielded);
            self.b.close_scope();
        }
        self.b.enter(join);
        self.define_all(m.results(root.branch), &results);
        Ok(())
    }
}
