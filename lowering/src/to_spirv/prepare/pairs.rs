//! Holds each `i64` as two words, for a device that may have no 64-bit integers.
//!
//! ```text
//!                                    %low, %carry = the sum of the low words, and whether it wrapped
//! %c = arith.addi %a, %b : i64  =>   %high = the sum of the high words and %carry
//! ```
//!
//! It is what lets an `index` have 64 bits there too. Arguments and buffers of `i64` stay refused.

use spirula_dialects::arith::{self, ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{Cast, IntOp, Number, Operation};
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::spirv::Capability;
use spirula_dialects::{gpu, vector};
use spirula_ir::prelude::*;

use crate::expand::{self, NumberSupport, Retyper, Retyping, Rewritten, Support};
use crate::to_spirv::Environment;

/// The low word and the high word.
type Pair = [Value; 2];

pub(super) fn split_into_words(m: &mut Module, kernel: gpu::Func, environment: &Environment) -> Result<()> {
    if !may_have_i64(m)
        || kernel.parameters(m).into_iter().any(|parameter| is_wide(m, parameter))
        || !m.descendants(kernel).any(|op| m.results(op).any(|result| is_wide(m, result)))
    {
        return Ok(());
    }
    // Some ops, such as a cast to `f64`, have no form on words. A target that has `Int64` then uses it after all.
    if environment.allows(Capability::Int64) {
        let trial = Builder::before(m, kernel).clone_op(kernel, &mut Mapping::new());
        let succeeds = split(m, trial, environment).is_ok();
        m.erase(trial);
        if !succeeds {
            return Ok(());
        }
    }
    split(m, kernel.0, environment)
}

/// False if no value ever was an `i64`, or a vector of those. It looks at no op.
pub(in crate::to_spirv) fn may_have_i64(m: &Module) -> bool {
    m.all_types().any(|ty| m.element_type(ty) == Type::I64 && m.may_have_values_of(ty))
}

fn is_wide(m: &Module, value: Value) -> bool {
    m.element_type(m.ty(value)) == Type::I64
}

fn split(m: &mut Module, kernel: Op, environment: &Environment) -> Result<()> {
    let usual = environment.support();
    let support = Support { numbers: NumberSupport { lacks, ..usual.numbers }, ..usual };
    Builder::before(m, kernel).rewrite_all(kernel, &mut |b, op| match b.cast::<scf::For>(op) {
        _ if !b.operands(op).first().is_some_and(|&operand| is_wide(b, operand)) => Ok(false),
        Some(each) => {
            count_by_hand(b, each);
            Ok(true)
        }
        None if matches!(b.kind(op), arith::DivUI::KIND | arith::RemUI::KIND) && b.is_scalar(b.ty(b.result(op, 0))) => {
            let long = branch_on_size(b, op);
            expand::expand_op(&mut Builder::before(b, long), long, &support)
        }
        None => expand::expand_op(b, op, &support),
    })?;
    expand::retype(m, kernel, &Words)?;
    // WebGPU lacks the high half of a product, too.
    if environment.is_webgpu() { expand::expand_ops(m, kernel, &usual) } else { Ok(()) }
}

/// Divides with one instruction where both operands fit a word, as they nearly always do. Returns the division that
/// is left for the other case.
fn branch_on_size(b: &mut Builder, division: Op) -> Op {
    let (operands, operation) = ([0, 1].map(|at| b.operand(division, at)), Operation::of(b, division, 0));
    let either = b.ori(operands[0], operands[1]);
    let (fit, mut long) = (b.with_const(CmpIPredicate::Ult, either, 1 << 32), division);
    let in_a_word = |b: &mut Builder| {
        let words = operands.map(|operand| b.trunci(operand, Type::I32));
        let result = b.apply(operation.expect("it divides"), &words);
        Values::from_elem(b.extui(result, Type::I64), 1)
    };
    let results = b.if_else(fit, &[Type::I64], in_a_word, |b| {
        long = b.clone_op(division, &mut Mapping::new());
        b.results(long).to_values()
    });
    b.replace(division, &results);
    long
}

/// What [`Words`] leaves to the formulas of expansion.
fn lacks(operation: Operation, number: Number) -> bool {
    use IntOp::{Abs, MulHighS, MulHighU};
    let is_hard = match operation {
        Operation::Int(int) => int.divides() || matches!(int, Abs | MulHighS | MulHighU),
        _ => matches!(operation, Operation::Cast(Cast::SignedToFloat | Cast::UnsignedToFloat)),
    };
    is_hard && number.width() == 64 || (NumberSupport::SPIRV.lacks)(operation, number)
}

/// Replaces a loop with one whose counter is an ordinary carried value.
fn count_by_hand(b: &mut Builder, each: scf::For) {
    let scf::Steps { lower, upper, step } = each.steps(b);
    let below = if each.unsigned_cmp(b) { CmpIPredicate::Ult } else { CmpIPredicate::Slt };
    let inits: Values = [lower].iter().chain(&b.operands(each)[3..]).copied().collect();
    b.go_before(each);
    let test = |b: &mut Builder, carried: &[Value]| (b.cmpi(below, carried[0], upper), carried.into());
    let results = b.while_loop(&inits, test, |b, carried| {
        let (left, next) = (b.subi(upper, carried[0]), b.addi(carried[0], step));
        let has_room = b.cmpi(CmpIPredicate::Ult, step, left);
        let (next, end) = (b.select(has_room, next, upper), scf::Yield::build(b, &[]));
        let mut values = scf::inline_before(b, b.body(each), end, carried);
        b.erase(end);
        values.insert(0, next);
        values
    });
    b.replace(each, &results[1..]);
}

struct Words;

impl Retyping for Words {
    fn part_types(&self, m: &mut Module, ty: Type) -> Option<Types> {
        let is_wide = m.element_type(ty) == Type::I64 && !m.is_memref(ty);
        is_wide.then(|| Types::from_elem(m.with_element_type(ty, Type::I32), 2))
    }

    fn rewrite(&self, cx: &mut Retyper, op: Op) -> Result<Rewritten> {
        let refuse = |m: &Module| {
            m.op_error(op, "uses i64, which needs the capability Int64, and the target lacks that")
                .help("use i32, or a target with Int64")
        };
        let result = cx.results(op).next().ok_or_else(|| refuse(cx))?;
        let operands: Vec<Values> = cx.operands(op).iter().map(|&operand| cx.parts(operand)).collect();
        let (ty, pair) = (cx.part_types(cx.ty(result))[0], |at: usize| [operands[at][0], operands[at][1]]);
        let parts: Values = match Operation::of(cx, op, 0) {
            Some(Operation::Cast(cast @ (Cast::ExtS | Cast::ExtU | Cast::Trunc | Cast::IndexS | Cast::IndexU))) => {
                let is_signed = matches!(cast, Cast::ExtS | Cast::IndexS);
                let low = cx.resize(operands[0][0], ty, is_signed);
                match (operands[0].len(), is_signed) {
                    (2, _) => Values::from_elem(low, 1),
                    (_, true) => Values::from_slice(&[low, cx.with_const(IntOp::ShrS, low, 31)]),
                    (_, false) => Values::from_slice(&[low, cx.const_zero(ty)]),
                }
            }
            Some(Operation::CmpI(predicate)) => Values::from_elem(compare(cx, predicate, pair(0), pair(1)), 1),
            Some(Operation::Int(int)) if operands.len() == 2 => {
                Values::from_slice(&compute(cx, int, pair(0), pair(1)).ok_or_else(|| refuse(cx))?)
            }
            _ if cx.is::<arith::Constant>(op) => Values::from_slice(&constant(cx, op, ty).ok_or_else(|| refuse(cx))?),
            _ if only_moves(cx, op) => {
                let copies = [0, 1].map(|word| copy_for_word(cx, op, &operands, word, ty));
                for (position, other) in cx.results(op).enumerate().skip(1) {
                    let same = cx.result(copies[0], position);
                    cx.define(other, &[same]);
                }
                copies.iter().map(|&copy| cx.result(copy, 0)).collect()
            }
            _ => return Err(refuse(cx)),
        };
        cx.define(result, &parts);
        Ok(Rewritten::Replaced)
    }
}

fn only_moves(m: &Module, op: Op) -> bool {
    use vector::{Broadcast, Extract, FromElements, Insert, Shuffle};
    matches!(m.kind(op), Broadcast::KIND | Extract::KIND | FromElements::KIND | Insert::KIND | Shuffle::KIND)
        || matches!(m.kind(op), arith::Select::KIND | gpu::Shuffle::KIND | gpu::SubgroupBroadcast::KIND)
}

fn copy_for_word(b: &mut Builder, op: Op, operands: &[Values], word: usize, ty: Type) -> Op {
    let operands: Values = operands.iter().map(|parts| parts[word.min(parts.len() - 1)]).collect();
    let copy = b.clone_op(op, &mut Mapping::new());
    b.set_operands(copy, &operands);
    let result = b.result(copy, 0);
    b.set_type(result, ty);
    copy
}

fn constant(b: &mut Builder, op: Op, ty: Type) -> Option<Pair> {
    let value = arith::Constant(op).value(b);
    if let Some(bits) = b.splat_bits(value) {
        return Some([0, 32].map(|shift| b.const_bits(ty, bits >> shift)));
    }
    let (dense, lanes) = (b.densify(value, usize::MAX)?, b.element_count(ty)? as usize);
    Some([0, 32].map(|shift| {
        let words = b.dense_attr(ty, (0..lanes).map(|lane| u128::from((dense.bits(lane) >> shift) as u32)));
        arith::Constant::build(b, words).result(b)
    }))
}

fn compare(b: &mut Builder, predicate: CmpIPredicate, [low, high]: Pair, [other_low, other_high]: Pair) -> Value {
    use CmpIPredicate::*;
    let unsigned = [(Slt, Ult), (Sle, Ule), (Sgt, Ugt), (Sge, Uge)].into_iter().find(|it| it.0 == predicate);
    let by_low = b.cmpi(unsigned.map_or(predicate, |it| it.1), low, other_low);
    let (by_high, is_tie) = (b.cmpi(predicate, high, other_high), b.cmpi(Eq, high, other_high));
    b.select(is_tie, by_low, by_high)
}

fn compute(b: &mut Builder, int: IntOp, x: Pair, y: Pair) -> Option<Pair> {
    use IntOp::*;
    let wordwise = |b: &mut Builder| [0, 1].map(|word| b.apply(int.into(), &[x[word], y[word]]));
    Some(match int {
        And | Or | Xor => wordwise(b),
        Add | Sub => {
            let [low, high] = wordwise(b);
            let [lesser, greater] = if int == Add { [low, x[0]] } else { [x[0], y[0]] };
            let wraps = b.cmpi(CmpIPredicate::Ult, lesser, greater);
            let carry = b.extui(wraps, b.ty(low));
            [low, b.apply(int.into(), &[high, carry])]
        }
        Mul => {
            let (carry, first, second) =
                (b.apply(MulHighU.into(), &[x[0], y[0]]), b.muli(x[0], y[1]), b.muli(x[1], y[0]));
            let crossed = b.addi(first, second);
            [b.muli(x[0], y[0]), b.addi(crossed, carry)]
        }
        MinS | MinU | MaxS | MaxU => {
            let is_less =
                compare(b, if matches!(int, MinS | MaxS) { CmpIPredicate::Slt } else { CmpIPredicate::Ult }, x, y);
            let [if_less, otherwise] = if matches!(int, MinS | MinU) { [x, y] } else { [y, x] };
            [0, 1].map(|word| b.select(is_less, if_less[word], otherwise[word]))
        }
        Shl => {
            let [high, low] = shift(b, [Shl, Shl, ShrU], [x[1], x[0]], y[0]);
            [low, high]
        }
        ShrU | ShrS => shift(b, [ShrU, int, Shl], x, y[0]),
        _ => return None,
    })
}

/// Moves bits from the word `far` toward the word `near`, with an op for each word and one that goes the other way.
fn shift(b: &mut Builder, [of_near, of_far, back]: [IntOp; 3], [near, far]: Pair, places: Value) -> Pair {
    let within = b.with_const(IntOp::And, places, 31);
    let (near, moved) = (b.apply(of_near.into(), &[near, within]), b.apply(of_far.into(), &[far, within]));
    // Going back by `32 - within` takes two steps, as that may be the whole width.
    let (once, rest) = (b.with_const(back, far, 1), b.with_const(IntOp::Xor, within, 31));
    let crossing = b.apply(back.into(), &[once, rest]);
    let near = b.ori(near, crossing);
    let fill = if of_far == IntOp::ShrS { b.with_const(of_far, far, 31) } else { b.const_like(far, 0) };
    let whole_word = b.with_const(IntOp::And, places, 32);
    let is_long = b.with_const(CmpIPredicate::Ne, whole_word, 0);
    [b.select(is_long, moved, near), b.select(is_long, fill, moved)]
}
