//! The ops that work on each lane alone.

use smallvec::smallvec;
use spirula_dialects::arith::{ArithBuild, CmpFPredicate, CmpIPredicate};
use spirula_dialects::eval::{Cast, FloatOp, IntOp, Operation};
use spirula_dialects::math::MathBuild;
use spirula_dialects::spirv::{self, *};
use spirula_ir::prelude::*;

/// The scalars of an op's result, which have `types`. An operand with one scalar serves every lane.
pub fn raise(b: &mut Builder, op: Op, operands: &[Values], types: &[Type]) -> Option<Values> {
    let kind = b.kind(op);
    let lane = |at: usize| operands.iter().map(|operand| operand[at % operand.len()]).collect::<Values>();
    match kind {
        Bitcast::KIND | GlPackDouble2x32::KIND | GlUnpackDouble2x32::KIND => Some(regroup(b, &operands[0], types)),
        Any::KIND => Some(smallvec![operands[0].iter().copied().reduce(|all, lane| b.ori(all, lane))?]),
        All::KIND => Some(smallvec![operands[0].iter().copied().reduce(|all, lane| b.andi(all, lane))?]),
        IAddCarry::KIND
        | ISubBorrow::KIND
        | SMulExtended::KIND
        | UMulExtended::KIND
        | GlFrexpStruct::KIND
        | GlModfStruct::KIND => {
            let (first, second): (Values, Values) = (0..operands[0].len()).map(|at| pair(b, kind, &lane(at))).unzip();
            Some(first.into_iter().chain(second).collect())
        }
        Select::KIND if types.is_empty() => Some(Values::new()),
        _ if types.is_empty() || operands.is_empty() || operands.iter().any(|operand| operand.is_empty()) => None,
        _ => types.iter().enumerate().map(|(at, &ty)| scalar(b, kind, &lane(at), ty)).collect(),
    }
}

fn width(m: &Module, value: Value) -> i64 {
    m.bit_width(m.ty(value)).map_or(0, i64::from)
}

pub fn float_like(b: &mut Builder, like: Value, number: f64) -> Value {
    let ty = b.ty(like);
    b.const_float(ty, number)
}

pub fn with_float(b: &mut Builder, operation: impl Into<Operation>, x: Value, number: f64) -> Value {
    let number = float_like(b, x, number);
    b.apply(operation.into(), &[x, number])
}

fn convert(b: &mut Builder, cast: Cast, x: Value, ty: Type) -> Value {
    if b.ty(x) == ty { x } else { b.operation(cast.into(), &[x], ty) }
}

pub fn resize_float(b: &mut Builder, x: Value, ty: Type) -> Value {
    let widens = b.bit_width(ty) > b.bit_width(b.ty(x));
    convert(b, if widens { Cast::ExtF } else { Cast::TruncF }, x, ty)
}

fn bits_of(b: &mut Builder, x: Value) -> Value {
    let ty = b.bit_width(b.ty(x)).map_or(Type::I32, |width| b.int_type(width));
    convert(b, Cast::Bits, x, ty)
}

/// The bits of some scalars as scalars of another width. The first holds the lowest bits.
pub fn regroup(b: &mut Builder, scalars: &[Value], types: &[Type]) -> Values {
    let (from, to) = (width(b, scalars[0]), b.bit_width(types[0]).map_or(0, i64::from));
    let (bits, ty): (Values, _) = (scalars.iter().map(|&scalar| bits_of(b, scalar)).collect(), b.int_type(to as u32));
    let make = |(at, &result): (i64, &Type)| {
        let start = at * to;
        let pieces: Values = (start / from..(start + to + from - 1) / from)
            .map(|source| {
                let lowered = b.with_const(IntOp::ShrU, bits[source as usize], (start - source * from).max(0));
                let resized = b.resize(lowered, ty, false);
                b.with_const(IntOp::Shl, resized, (source * from - start).max(0))
            })
            .collect();
        let joined = pieces.into_iter().reduce(|low, high| b.ori(low, high)).expect("the widths add up");
        convert(b, Cast::Bits, joined, result)
    };
    (0..).zip(types).map(make).collect()
}

/// SPIR-V leaves the result of too long a shift open, where `arith` makes it poison.
fn shift(b: &mut Builder, direction: IntOp, x: Value, amount: Value) -> Value {
    let (ty, bits) = (b.ty(x), width(b, x));
    let amount = b.resize(amount, ty, false);
    let amount = b.with_const(IntOp::And, amount, bits - 1);
    b.apply(direction.into(), &[x, amount])
}

/// `chosen` if `x` compares so with `limit`, and else `other`.
fn if_int(b: &mut Builder, (x, predicate, limit): (Value, CmpIPredicate, i64), chosen: Value, other: Value) -> Value {
    let holds = b.with_const(predicate, x, limit);
    b.select(holds, chosen, other)
}

pub fn if_less(b: &mut Builder, x: Value, limit: Value, chosen: Value, other: Value) -> Value {
    let is_less = b.cmpf(CmpFPredicate::Olt, x, limit);
    b.select(is_less, chosen, other)
}

pub fn clamp(b: &mut Builder, x: Value, low: Value, high: Value) -> Value {
    let raised = if_less(b, low, x, x, low);
    if_less(b, raised, high, raised, high)
}

/// `count` ones at the low end of a value like `like`.
fn low_ones(b: &mut Builder, like: Value, count: Value) -> Value {
    let (ones, bits) = (b.const_like(like, -1), width(b, like));
    let high = shift(b, IntOp::Shl, ones, count);
    let low = b.not(high);
    if_int(b, (count, CmpIPredicate::Uge, bits), ones, low)
}

fn extract_bits(b: &mut Builder, base: Value, offset: Value, count: Value) -> (Value, Value) {
    let (lowered, mask) = (shift(b, IntOp::ShrU, base, offset), low_ones(b, base, count));
    (b.andi(lowered, mask), mask)
}

fn reverse_bits(b: &mut Builder, x: Value) -> Value {
    let distances = std::iter::successors(Some(width(b, x) / 2), |&distance| Some(distance / 2).filter(|&it| it > 0));
    distances.fold(x, |x, distance| {
        let mask = (u64::MAX / ((1 << distance) + 1)) as i64;
        let (low, high) = (b.with_const(IntOp::And, x, mask), b.with_const(IntOp::ShrU, x, distance));
        let (raised, lowered) = (b.with_const(IntOp::Shl, low, distance), b.with_const(IntOp::And, high, mask));
        b.ori(raised, lowered)
    })
}

pub fn highest_bit(b: &mut Builder, x: Value) -> Value {
    let bits = width(b, x);
    let (last, zeros) = (b.const_like(x, bits - 1), b.ctlz(x));
    b.subi(last, zeros)
}

fn apply_in_turn(b: &mut Builder, operations: [impl Into<Operation> + Copy; 2], x: &[Value]) -> Value {
    let first = b.apply(operations[0].into(), &x[..2]);
    b.apply(operations[1].into(), &[first, x[2]])
}

fn scalar(b: &mut Builder, kind: OpKind, x: &[Value], ty: Type) -> Option<Value> {
    match spirv::operation(kind) {
        Some(Operation::Int(direction @ (IntOp::Shl | IntOp::ShrS | IntOp::ShrU))) => {
            Some(shift(b, direction, x[0], x[1]))
        }
        Some(operation) => Some(b.operation(operation, x, ty)),
        None => integer(b, kind, x, ty).or_else(|| float(b, kind, x, ty)),
    }
}

fn integer(b: &mut Builder, kind: OpKind, x: &[Value], ty: Type) -> Option<Value> {
    Some(match kind {
        KhrExpect::KIND | ExtArithmeticFence::KIND => x[0],
        Not::KIND | LogicalNot::KIND => b.not(x[0]),
        SNegate::KIND => {
            let zero = b.const_zero(ty);
            b.subi(zero, x[0])
        }
        SConvert::KIND | UConvert::KIND => b.resize(x[0], ty, kind == SConvert::KIND),
        SMod::KIND => {
            let remainder = b.remsi(x[0], x[1]);
            let (signs, moved) = (b.xori(remainder, x[1]), b.addi(remainder, x[1]));
            let adjusted = if_int(b, (signs, CmpIPredicate::Slt, 0), moved, remainder);
            if_int(b, (remainder, CmpIPredicate::Eq, 0), remainder, adjusted)
        }
        GlSClamp::KIND => apply_in_turn(b, [IntOp::MaxS, IntOp::MinS], x),
        GlUClamp::KIND => apply_in_turn(b, [IntOp::MaxU, IntOp::MinU], x),
        GlSSign::KIND => {
            let limits = [x[0], b.const_int(ty, -1), b.const_int(ty, 1)];
            apply_in_turn(b, [IntOp::MaxS, IntOp::MinS], &limits)
        }
        GlFindILsb::KIND => {
            let (none, zeros) = (b.const_int(ty, -1), b.cttz(x[0]));
            if_int(b, (x[0], CmpIPredicate::Eq, 0), none, zeros)
        }
        GlFindUMsb::KIND => highest_bit(b, x[0]),
        GlFindSMsb::KIND => {
            let sign = b.with_const(IntOp::ShrS, x[0], 31);
            let differing = b.xori(x[0], sign);
            highest_bit(b, differing)
        }
        BitReverse::KIND => reverse_bits(b, x[0]),
        BitFieldUExtract::KIND => extract_bits(b, x[0], x[1], x[2]).0,
        BitFieldSExtract::KIND => {
            let (field, mask) = extract_bits(b, x[0], x[1], x[2]);
            let below = b.with_const(IntOp::ShrU, mask, 1);
            let sign = b.xori(mask, below);
            apply_in_turn(b, [IntOp::Xor, IntOp::Sub], &[field, sign, sign])
        }
        BitFieldInsert::KIND => {
            let ones = low_ones(b, x[0], x[3]);
            let (mask, field) = (shift(b, IntOp::Shl, ones, x[2]), shift(b, IntOp::Shl, x[1], x[2]));
            let others = b.not(mask);
            let kept = b.andi(x[0], others);
            apply_in_turn(b, [IntOp::And, IntOp::Or], &[field, mask, kept])
        }
        _ => return None,
    })
}

fn float(b: &mut Builder, kind: OpKind, x: &[Value], ty: Type) -> Option<Value> {
    let number = |b: &mut Builder, number| float_like(b, x[0], number);
    Some(match kind {
        FConvert::KIND => resize_float(b, x[0], ty),
        GlFMin::KIND => if_less(b, x[0], x[1], x[0], x[1]),
        GlFMax::KIND => if_less(b, x[1], x[0], x[0], x[1]),
        GlFClamp::KIND => clamp(b, x[0], x[1], x[2]),
        GlNClamp::KIND => apply_in_turn(b, [FloatOp::MaxNum, FloatOp::MinNum], x),
        GlRadians::KIND => with_float(b, FloatOp::Mul, x[0], 1f64.to_radians()),
        GlDegrees::KIND => with_float(b, FloatOp::Mul, x[0], 1f64.to_degrees()),
        GlFract::KIND => {
            let whole = b.floor(x[0]);
            b.subf(x[0], whole)
        }
        FMod::KIND => {
            let quotient = b.divf(x[0], x[1]);
            let whole = b.floor(quotient);
            let multiple = b.mulf(x[1], whole);
            b.subf(x[0], multiple)
        }
        GlFSign::KIND => {
            let [less, zero, more] = [-1.0, 0.0, 1.0].map(|it| number(b, it));
            let unless_negative = if_less(b, zero, x[0], more, x[0]);
            if_less(b, x[0], zero, less, unless_negative)
        }
        GlStep::KIND => {
            let [zero, one] = [0.0, 1.0].map(|it| number(b, it));
            if_less(b, x[1], x[0], zero, one)
        }
        GlSmoothStep::KIND => {
            let ([zero, one, three], range) = ([0.0, 1.0, 3.0].map(|it| number(b, it)), b.subf(x[1], x[0]));
            let along = apply_in_turn(b, [FloatOp::Sub, FloatOp::Div], &[x[2], x[0], range]);
            let t = clamp(b, along, zero, one);
            let (twice, square) = (b.addf(t, t), b.mulf(t, t));
            apply_in_turn(b, [FloatOp::Sub, FloatOp::Mul], &[three, twice, square])
        }
        GlFMix::KIND | ClMix::KIND => {
            let one = number(b, 1.0);
            let kept = apply_in_turn(b, [FloatOp::Sub, FloatOp::Mul], &[one, x[2], x[0]]);
            apply_in_turn(b, [FloatOp::Mul, FloatOp::Add], &[x[1], x[2], kept])
        }
        GlLdexp::KIND => scale(b, x[0], x[1]),
        QuantizeToF16::KIND => {
            let half = resize_float(b, x[0], Type::F16);
            let (rounded, [zero, least]) = (resize_float(b, half, ty), [0.0, 2f64.powi(-14)].map(|it| number(b, it)));
            let (magnitude, flushed) = (b.absf(rounded), b.copysign(zero, rounded));
            if_less(b, magnitude, least, flushed, rounded)
        }
        IntelConvertBf16ToF::KIND => {
            let short = convert(b, Cast::Bits, x[0], Type::BF16);
            resize_float(b, short, ty)
        }
        IntelConvertFToBf16::KIND => {
            let short = resize_float(b, x[0], Type::BF16);
            bits_of(b, short)
        }
        _ => return None,
    })
}

fn format_of(m: &Module, x: Value) -> (i64, i64) {
    m.float_kind(m.ty(x)).map_or((0, 0), |kind| (kind.fraction_bits().into(), kind.bias().into()))
}

/// `x` times two to a power, in three steps, as the power may be too large for a float of its own.
fn scale(b: &mut Builder, x: Value, exponent: Value) -> Value {
    let ((fraction_bits, bias), bits) = (format_of(b, x), bits_of(b, x));
    let (float, integer) = (b.ty(x), b.ty(bits));
    let start = (x, b.resize(exponent, Type::I32, true));
    let step = |(x, left): (Value, Value), _| {
        let limits = [left, b.const_int(Type::I32, 1 - bias), b.const_int(Type::I32, bias)];
        let part = apply_in_turn(b, [IntOp::MaxS, IntOp::MinS], &limits);
        let biased = b.add_const(part, bias);
        let biased = b.resize(biased, integer, false);
        let power = b.with_const(IntOp::Shl, biased, fraction_bits);
        let power = convert(b, Cast::Bits, power, float);
        (b.mulf(x, power), b.subi(left, part))
    };
    (0..3).fold(start, step).0
}

/// The significand, from a half up to one, and the exponent. A subnormal counts as zero.
fn take_apart(b: &mut Builder, x: Value) -> (Value, Value) {
    let ((fraction_bits, bias), bits, ty) = (format_of(b, x), bits_of(b, x), b.ty(x));
    let field = b.with_const(IntOp::ShrU, bits, fraction_bits);
    let field = b.with_const(IntOp::And, field, 2 * bias + 1);
    let rest = b.with_const(IntOp::And, bits, !((2 * bias + 1) << fraction_bits));
    let significand = b.with_const(IntOp::Or, rest, (bias - 1) << fraction_bits);
    let (significand, exponent) = (convert(b, Cast::Bits, significand, ty), b.add_const(field, 1 - bias));
    let (is_zero, zero) = ((field, CmpIPredicate::Eq, 0), with_float(b, FloatOp::Mul, x, 0.0));
    let exponent = if_int(b, is_zero, field, exponent);
    (if_int(b, is_zero, zero, significand), b.resize(exponent, Type::I32, true))
}

/// One lane of an op that gives a struct of two.
fn pair(b: &mut Builder, kind: OpKind, x: &[Value]) -> (Value, Value) {
    let ty = b.ty(x[0]);
    let with_flag = |b: &mut Builder, result, less, more| {
        let flag = b.cmpi(CmpIPredicate::Ult, less, more);
        (result, b.extui(flag, ty))
    };
    match kind {
        IAddCarry::KIND => {
            let sum = b.addi(x[0], x[1]);
            with_flag(b, sum, sum, x[0])
        }
        ISubBorrow::KIND => {
            let difference = b.subi(x[0], x[1]);
            with_flag(b, difference, x[0], x[1])
        }
        SMulExtended::KIND => (b.muli(x[0], x[1]), b.apply(IntOp::MulHighS.into(), x)),
        UMulExtended::KIND => (b.muli(x[0], x[1]), b.apply(IntOp::MulHighU.into(), x)),
        GlFrexpStruct::KIND => take_apart(b, x[0]),
        _ => {
            let whole = b.trunc(x[0]);
            (b.subf(x[0], whole), whole)
        }
    }
}
