//! Which power of two an integer is sure to be a multiple of, in the core and in the `spirv` dialect.

use rustc_hash::FxHashMap;
use spirula_dialects::eval::{Cast, IntOp, Operation};
use spirula_dialects::shapes::Mixed;
use spirula_dialects::{scf, spirv};
use spirula_ir::prelude::*;

/// No more low bits are followed than the narrowest integer of a GPU has, so no width matters.
const MAX_ZEROS: u32 = 8;
/// How many definitions are followed from a value.
const MAX_DEPTH: u32 = 64;

/// The low bits that are known to be zero, for each value that was asked about.
#[derive(Default)]
pub(crate) struct Alignments(FxHashMap<Value, u32>);

impl Alignments {
    /// The greatest power of two, up to 256, that is known to divide a number.
    pub fn of(&mut self, m: &Module, number: impl Into<Mixed>) -> u32 {
        1 << match number.into() {
            Mixed::Static(number) => number.trailing_zeros().min(MAX_ZEROS),
            Mixed::Dynamic(value) => self.zeros(m, value, MAX_DEPTH),
        }
    }

    fn zeros(&mut self, m: &Module, value: Value, depth: u32) -> u32 {
        if let Some(&zeros) = self.0.get(&value) {
            return zeros;
        }
        let Some(depth) = depth.checked_sub(1) else { return 0 };
        // A cycle that comes back here learns nothing.
        self.0.insert(value, 0);
        let zeros = match (m.constant_int(value), m.definition(value)) {
            (Some(number), _) => number.trailing_zeros(),
            (_, Definition::Result(..)) => self.of_result(m, value, depth),
            (_, Definition::Argument(block, position)) => self.of_argument(m, block, position, depth),
        };
        *self.0.entry(value).insert_entry(zeros.min(MAX_ZEROS)).get()
    }

    fn least(&mut self, m: &Module, values: &[Value], depth: u32) -> u32 {
        values.iter().map(|&value| self.zeros(m, value, depth)).min().unwrap_or(0)
    }

    fn of_result(&mut self, m: &Module, value: Value, depth: u32) -> u32 {
        use IntOp::*;
        let Some((operation, operands)) = producer(m, value) else { return 0 };
        let constant = operands.last().and_then(|&last| u32::try_from(m.constant_int(last)?).ok());
        let mut zeros = |position: usize| self.zeros(m, operands[position], depth);
        match (operation, constant) {
            (Operation::Int(Mul), _) => zeros(0) + zeros(1),
            (Operation::Int(And), _) => zeros(0).max(zeros(1)),
            (Operation::Int(Shl), places) => zeros(0) + places.filter(|&places| places < 32).unwrap_or(0),
            (Operation::Int(ShrU | ShrS), Some(places)) => zeros(0).saturating_sub(places),
            (Operation::Int(DivU | DivS), Some(by)) if by.is_power_of_two() => zeros(0).saturating_sub(by.ilog2()),
            (Operation::Int(Add | Sub | Or | Xor | RemU | RemS | MinS | MinU | MaxS | MaxU), _)
            | (Operation::Cast(Cast::ExtS | Cast::ExtU | Cast::Trunc | Cast::IndexS | Cast::IndexU), _) => {
                self.least(m, operands, depth)
            }
            (Operation::Select, _) => self.least(m, &operands[1..], depth),
            _ => 0,
        }
    }

    /// A loop's counter is as aligned as its start and its step are.
    fn of_argument(&mut self, m: &Module, block: Block, position: usize, depth: u32) -> u32 {
        let argument = m.arguments(block)[position];
        if let Some(each) = m.block_op(block).and_then(|op| m.cast::<scf::For>(op)) {
            let scf::Steps { lower, step, .. } = each.steps(m);
            return if argument == each.induction_var(m) { self.least(m, &[lower, step], depth) } else { 0 };
        }
        let start_or_step = |edge: &Edge| {
            let passed = *m.successor_operands(edge.branch, edge.successor as usize).get(position)?;
            Some(match producer(m, passed) {
                Some((Operation::Int(IntOp::Add), &[counter, step])) if counter == argument => step,
                _ => passed,
            })
        };
        let sources: Option<Values> = m.incoming(block).iter().map(start_or_step).collect();
        self.least(m, &sources.unwrap_or_default(), depth)
    }
}

fn producer(m: &Module, value: Value) -> Option<(Operation, &[Value])> {
    let Definition::Result(op, position) = m.definition(value) else { return None };
    let operation = match m.kind(op) {
        spirv::SConvert::KIND | spirv::UConvert::KIND => Cast::IndexS.into(),
        kind => spirv::operation(kind).or_else(|| Operation::of(m, op, position))?,
    };
    Some((operation, m.operands(op)))
}
