//! The steps of elementwise ops on scalars.
//!
//! For each common operation and type, the [`Evaluator`] is compiled into a step of its own with both as constants.
//! Little but the one instruction is left of it, and no operation is written a second time.

use spirula_dialects::arith::{CmpFPredicate, CmpIPredicate};
use spirula_dialects::eval::{Cast, Evaluator, Flags, FloatOp, IntOp, NoValue, Number, Operation};
use spirula_ir::prelude::*;

use super::datum::Scalar;
use super::machine::Machine;
use super::steps::{Step, step};
use super::thread::Slot;

const BOOL: Number = Number::BOOL;
const I8: Number = Number::Int(8);
const I32: Number = Number::Int(32);
const I64: Number = Number::Int(64);
const F32: Number = Number::F32;
const F64: Number = Number::F64;

/// Returns the step of a site if its evaluator is in the table. A row has the number of operands, some operations,
/// and the types that each is specialized for.
macro_rules! specialize {
    ($site:ident: $($arity:literal $group:ident $family:ident [$($member:ident)*] $types:tt;)*) => {
        $($(specialize!(@one $site $arity $group $family $member $types);)*)*
    };
    (@one $site:ident $arity:literal $group:ident $family:ident $member:ident [$($input:ident => $output:ident),*]) => {
        if let Operation::$group($family::$member) = $site.evaluator.operation {
            $(if let ($input, $output) = ($site.evaluator.input, $site.evaluator.output) {
                return $site.step::<$arity>(|operands| {
                    // The masks change nothing, but let the optimizer compute in narrow registers.
                    let operands = operands.map(|bits| bits & $input.mask());
                    Evaluator::new($family::$member.into(), $input, $output).apply(operands)
                });
            })*
        }
    };
}

/// An op that has one scalar result.
struct Site {
    op: Op,
    evaluator: Evaluator,
    operands: [Slot; 3],
    result: Slot,
}

/// The step of an op with one scalar result, which `evaluator` computes.
pub(super) fn scalar_step(machine: &Machine, op: Op, evaluator: Evaluator) -> Step {
    let (m, values) = (machine.m, machine.m.operands(op));
    let operands = std::array::from_fn(|at| machine.slot(values[at.min(values.len() - 1)]));
    let site = Site { op, evaluator, operands, result: machine.slot(m.result(op, 0)) };
    if evaluator.flags == Flags::default() {
        specialize! { site:
            2 Int IntOp [Add Sub Mul DivS DivU RemS RemU Shl ShrS ShrU MinS MinU MaxS MaxU] [I32 => I32, I64 => I64];
            2 Int IntOp [And Or Xor] [BOOL => BOOL, I32 => I32, I64 => I64];
            2 CmpI CmpIPredicate [Eq Ne Slt Sle Sgt Sge Ult Ule Ugt Uge] [I32 => BOOL, I64 => BOOL];
            2 Float FloatOp [Add Sub Mul Div] [F32 => F32, F64 => F64];
            1 Float FloatOp [Sqrt] [F32 => F32, F64 => F64];
            3 Float FloatOp [Fma] [F32 => F32];
            2 CmpF CmpFPredicate [Oeq Olt Ole Ogt Oge] [F32 => BOOL, F64 => BOOL];
            1 Cast Cast [IndexS IndexU] [I32 => I64, I64 => I32, I64 => I64];
            1 Cast Cast [ExtS ExtU] [I8 => I32, I32 => I64];
            1 Cast Cast [Trunc] [I32 => I8, I64 => I32];
        }
    }
    match values.len() {
        _ if evaluator.operation == Operation::Select => {
            site.step::<3>(|operands| Evaluator::new(Operation::Select, BOOL, BOOL).apply(operands))
        }
        1 => site.step::<1>(move |operands| evaluator.apply(operands)),
        2 => site.step::<2>(move |operands| evaluator.apply(operands)),
        _ => site.step::<3>(move |operands| evaluator.apply(operands)),
    }
}

impl Site {
    /// `apply` must compute what the site's evaluator does.
    fn step<const ARITY: usize>(self, apply: impl Fn([u128; 3]) -> Result<u128, NoValue> + 'static) -> Step {
        step(move |machine| {
            let mut operands = [0; 3];
            for (bits, &slot) in operands.iter_mut().zip(&self.operands).take(ARITY) {
                let Some(defined) = machine.thread[slot].defined_bits() else { return self.run_with_poison(machine) };
                *bits = defined;
            }
            let Ok(bits) = apply(operands) else { return self.run_with_poison(machine) };
            machine.thread.set_scalar(self.result, Scalar::new(bits));
            Ok(())
        })
    }

    /// Runs the op where an operand or the result is poison, or the op is undefined.
    #[cold]
    fn run_with_poison(&self, machine: &mut Machine) -> Result<()> {
        machine.on_lanes(self.op, machine.m.result(self.op, 0), &self.evaluator)
    }
}
