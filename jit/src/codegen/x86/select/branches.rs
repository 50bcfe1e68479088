//! Branches, with jump threading.
//!
//! Structured code writes `a && b`, and an early exit, as an `scf.if` that gives a flag and a second op that tests it.
//! The first is built only when the second asks, and its arms then jump straight to where the flag leads.
//!
//! ```text
//! c = if a { b } else { false }    =>    unless a: jump other
//! if c { .. } else { other }             unless b: jump other
//! ```

use spirula_dialects::{arith, rt, scf};
use spirula_ir::{Block, Op, Result, Traits, Value, Values};

use super::super::machine::Label;
use super::Selector;
use super::switches::Switch;
use super::values::Lanes;

/// How many threaded branches may be open at once, since each is a level of recursion.
const MAX_THREADED: usize = 8;

/// A block to jump to.
#[derive(Clone, Copy)]
pub(super) struct Edge<'e> {
    pub target: Label,
    pub parameters: &'e [Lanes],
}

/// An `scf.if` that waits for the op which tests its result.
#[derive(Clone, Copy)]
pub(super) struct Threaded {
    /// The position of the flag among its results.
    flag: usize,
    /// How many waiting branches lead up to it, itself included.
    chain: usize,
}

impl Selector<'_> {
    /// Gives a block parameters for `values`, which will be given `sources` among others.
    pub(super) fn all_parameters(
        &mut self,
        block: Label,
        values: impl Iterator<Item = Value>,
        sources: &[Value],
    ) -> Vec<Lanes> {
        values.zip(sources).map(|(value, &source)| self.parameters(block, value, source)).collect()
    }

    pub(super) fn take(&mut self, edge: Edge, values: &[Value]) {
        let arguments = self.arguments(values, edge.parameters);
        self.b.jump(edge.target, &arguments);
    }

    pub(super) fn if_else(&mut self, op: Op) -> Result<()> {
        match self.as_threaded(op) {
            Some(threaded) => _ = self.threaded.insert(op, threaded),
            None => match Switch::at(self.m, op) {
                Some(switch) => self.switch(&switch)?,
                None => self.arms(op, &mut |_, _| Ok(true))?,
            },
        }
        Ok(())
    }

    fn as_threaded(&self, op: Op) -> Option<Threaded> {
        let m = self.m;
        let next =
            std::iter::successors(m.next_op(op), |&op| m.next_op(op)).find(|&it| !m.has(it, Traits::CONSTANT))?;
        let tested = match m.kind(next) {
            scf::If::KIND | scf::Condition::KIND => m.operand(next, 0),
            scf::Yield::KIND => m.operand(next, self.threaded.get(&m.parent_op(next)?)?.flag),
            _ => return None,
        };
        let flag = m.results(op).position(|result| result == tested)?;
        let [then, otherwise] = [m.body(op), m.entry_block(m.region(op, 1))?]
            .map(|arm| arith::constant_bits(m, scf::yielded(m, arm)[flag]));
        let chain = 1 + self.threaded_source(m.operand(op, 0)).map_or(0, |source| self.threaded[&source].chain);
        let is_only_user = m.results(op).flat_map(|result| m.users(result)).all(|user| m.contains(next, user));
        let goes_both_ways = then.is_none() || then != otherwise;
        (is_only_user && goes_both_ways && self.open_threaded + chain <= MAX_THREADED)
            .then_some(Threaded { flag, chain })
    }

    /// The waiting branch that gives a condition.
    fn threaded_source(&self, condition: Value) -> Option<Op> {
        self.m.defining_op(condition).filter(|op| self.threaded.contains_key(op))
    }

    /// Builds an `scf.if`, and goes on after it. `finish` is shown what each arm yields, and says if that gets there.
    fn arms(&mut self, op: Op, finish: &mut dyn FnMut(&mut Self, &[Value]) -> Result<bool>) -> Result<()> {
        let (m, condition) = (self.m, self.m.operand(op, 0));
        let (is_likely, join) = (rt::is_likely(m, op), self.b.new_block());
        let (then, otherwise) = (m.body(op), m.entry_block(m.region(op, 1)));
        let results = self.all_parameters(join, m.results(op), scf::yielded(m, then));
        let other = otherwise.map_or(join, |_| if is_likely { self.b.new_cold_block() } else { self.b.new_block() });
        let source = self.threaded_source(condition).filter(|_| otherwise.is_some());
        let handed: Values = source.into_iter().flat_map(|source| m.results(source)).collect();
        let received = self.all_parameters(other, handed.iter().copied(), &handed);
        let mut arm = |this: &mut Self, arm: Block| {
            let yielded = this.block(arm)?;
            if finish(this, yielded)? {
                this.take(Edge { target: join, parameters: &results }, yielded);
            }
            this.b.close_scope();
            Result::<()>::Ok(())
        };
        self.b.open_scope();
        self.leave_unless(condition, &handed, Edge { target: other, parameters: &received }, is_likely)?;
        arm(self, then)?;
        if let Some(otherwise) = otherwise {
            if is_likely {
                self.b.open_cold_region();
            }
            self.b.open_scope();
            self.b.enter(other);
            self.define_all(handed, &received);
            arm(self, otherwise)?;
            if is_likely {
                self.b.close_cold_region();
            }
        }
        self.b.enter(join);
        self.define_all(m.results(op), &results);
        Ok(())
    }

    /// Takes an edge with `handed` if the condition is false, and otherwise goes on.
    pub(super) fn leave_unless(
        &mut self,
        condition: Value,
        handed: &[Value],
        edge: Edge,
        is_likely: bool,
    ) -> Result<()> {
        let Some(source) = self.threaded_source(condition) else {
            let arguments = self.arguments(handed, edge.parameters);
            self.jump_unless(condition, edge.target, &arguments, is_likely);
            return Ok(());
        };
        let (m, Threaded { flag, .. }) = (self.m, self.threaded[&source]);
        self.open_threaded += 1;
        self.arms(source, &mut |this, yielded| {
            let in_arm = |&value: &Value| m.results(source).position(|it| it == value).map_or(value, |at| yielded[at]);
            let (handed, known): (Values, _) =
                (handed.iter().map(in_arm).collect(), arith::constant_bits(m, yielded[flag]));
            match known {
                Some(0) => this.take(edge, &handed),
                Some(_) => {}
                None => this.leave_unless(yielded[flag], &handed, edge, is_likely)?,
            }
            Ok(known != Some(0))
        })?;
        self.open_threaded -= 1;
        self.threaded.remove(&source);
        Ok(())
    }
}
