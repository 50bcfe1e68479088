//! How control and values pass through the regions of an op.

use smallvec::{SmallVec, smallvec};
use spirula_ir::prelude::*;

/// How control and values pass through the regions of an op.
///
/// The values that the op or one of its terminators hands on are its last declared operand.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RegionFlow {
    /// One region runs once, and what it yields are the results. An empty region does nothing.
    Choice,
    /// One block runs any number of times. Its last arguments start as the op's operands, and go on
    /// as what it yields. Their final values are the results.
    Counted,
    /// Two blocks run in turn. The first takes the op's operands, then what the second yields. It
    /// hands its own values to the second, or out as the results.
    While,
    /// One block runs any number of times, in any order or at once.
    Parallel,
}

impl RegionFlow {
    /// The flow of an op, if it declares one.
    #[inline]
    pub fn of(m: &Module, op: Op) -> Option<RegionFlow> {
        m.def(op).interface().copied()
    }

    /// Whether a region may run more than once.
    pub fn is_loop(self) -> bool {
        self != RegionFlow::Choice
    }
}

/// Lists of values that line up, position by position: whatever one of the senders hands on becomes
/// an argument of the block, or a result of the op.
#[derive(Clone, Debug)]
pub struct Wiring {
    /// The ops that hand values on: the op with the regions, or terminators in them.
    pub senders: SmallVec<[Op; 2]>,
    /// The block whose last arguments take the values.
    pub block: Option<Block>,
    /// The op whose results take the values.
    pub results: Option<Op>,
    /// How many values each sender hands on.
    pub width: usize,
}

impl Wiring {
    /// The wirings of an op: two for [`RegionFlow::While`], in the order of its regions, and none for
    /// a parallel op or one that declares no flow.
    pub fn of(m: &Module, op: Op) -> SmallVec<[Wiring; 2]> {
        let outward = |senders, block| Wiring { senders, block, results: Some(op), width: m.results(op).len() };
        let end_of = |block| m.last_op(block).expect("the block has a terminator");
        match RegionFlow::of(m, op) {
            Some(RegionFlow::Choice) => {
                let ends = m.regions(op).iter().flat_map(|&region| m.blocks(region)).map(end_of);
                smallvec![outward(ends.filter(|&end| m.has(end, Traits::RETURN_LIKE)).collect(), None)]
            }
            Some(RegionFlow::Counted) => smallvec![outward(smallvec![op, end_of(m.body(op))], Some(m.body(op)))],
            Some(RegionFlow::While) => {
                let (first, second) = (m.body(op), m.entry_block(m.region(op, 1)).expect("the loop has two blocks"));
                let (senders, width) = (smallvec![op, end_of(second)], m.arguments(first).len());
                let inward = Wiring { senders, block: Some(first), results: None, width };
                smallvec![inward, outward(smallvec![end_of(first)], Some(second))]
            }
            Some(RegionFlow::Parallel) | None => SmallVec::new(),
        }
    }

    /// What a sender hands on.
    pub fn sent<'m>(&self, m: &'m Module, sender: Op) -> &'m [Value] {
        let operands = m.operands(sender);
        &operands[operands.len() - self.width..]
    }

    /// What each sender hands on at a position.
    pub fn inputs(&self, m: &Module, position: usize) -> impl Iterator<Item = Value> {
        self.senders.iter().map(move |&sender| self.sent(m, sender)[position])
    }

    /// The block's argument at a position.
    pub fn argument(&self, m: &Module, position: usize) -> Option<Value> {
        let arguments = m.arguments(self.block?);
        Some(arguments[arguments.len() - self.width + position])
    }

    /// The position of a value that is one of the block's arguments.
    pub fn position_of(&self, m: &Module, value: Value) -> Option<usize> {
        match m.definition(value) {
            Definition::Argument(block, index) if Some(block) == self.block => {
                (index + self.width).checked_sub(m.arguments(block).len())
            }
            _ => None,
        }
    }

    /// The argument and the result at a position.
    pub fn outputs(&self, m: &Module, position: usize) -> SmallVec<[Value; 2]> {
        self.argument(m, position).into_iter().chain(self.results.map(|op| m.result(op, position))).collect()
    }

    /// Removes the positions that are not `kept`, whose outputs nothing else may use. The op gets new
    /// results in place of all its old ones.
    pub fn retain(&mut self, b: &mut Builder, kept: &[bool]) {
        fn select(values: impl Iterator<Item = Value>, kept: &[bool]) -> Values {
            values.zip(kept).filter_map(|(value, &keep)| keep.then_some(value)).collect()
        }
        for &sender in &self.senders {
            let sent = select(self.sent(b, sender).iter().copied(), kept);
            Wiring::send(b, sender, &sent);
        }
        if let Some(block) = self.block {
            let others = b.arguments(block).len() - self.width;
            b.retain_arguments(block, |index| index < others || kept[index - others]);
        }
        if let Some(op) = self.results {
            let old = select(b.results(op), kept);
            renew_results(b, op, &old, &[]);
        }
        self.width = kept.iter().filter(|&&keep| keep).count();
    }

    /// Adds positions of these types. The caller then calls [`Wiring::send_more`] for each sender.
    /// The op gets new results in place of all its old ones.
    pub fn widen(&mut self, b: &mut Builder, types: &[Type]) {
        if let Some(block) = self.block {
            for &ty in types {
                b.add_argument(block, ty, Loc::UNKNOWN);
            }
        }
        if let Some(op) = self.results {
            renew_results(b, op, &b.results(op).to_values(), types);
        }
        self.width += types.len();
    }

    /// Has a sender hand on `values` after those that it does already.
    pub fn send_more(b: &mut Builder, sender: Op, values: &[Value]) {
        let mut sent = Values::from(b.operand_group(sender, b.def(sender).operands.len() - 1));
        sent.extend_from_slice(values);
        Wiring::send(b, sender, &sent);
    }

    fn send(b: &mut Builder, sender: Op, values: &[Value]) {
        let last = b.def(sender).operands.last().expect("a sender declares what it hands on");
        b.set_operand_group(sender, last.name, values);
        b.modified(sender);
    }
}

/// Gives an op results that stand for `kept`, followed by further ones of the types `added`.
fn renew_results(b: &mut Builder, op: Op, kept: &[Value], added: &[Type]) {
    let mut types = b.types_of(kept);
    types.extend_from_slice(added);
    b.reset_results(op, &types);
    for (&old, new) in kept.iter().zip(b.results(op)) {
        b.replace_all_uses(old, new);
    }
    b.modified(op);
}
