//! The evaluator against Rust's own arithmetic, and against values worked out by hand.

use spirula_ir::FloatKind;

use super::{Cast, Evaluator, Flags, FloatOp, IntOp, NoValue, Number};
use crate::arith::RoundingMode;

fn bytes(op: IntOp, flags: Flags, a: i8, b: i8) -> Result<i8, NoValue> {
    let evaluator = Evaluator { flags, ..Evaluator::new(op.into(), Number::Int(8), Number::Int(8)) };
    evaluator.apply([(a as u8).into(), (b as u8).into(), 0]).map(|bits| bits as i8)
}

#[test]
fn every_pair_of_bytes_agrees_with_rust() {
    let (plain, nsw) = (Flags::default(), Flags { no_signed_wrap: true, ..Flags::default() });
    let nuw = Flags { no_unsigned_wrap: true, ..plain };
    for (a, b) in (i8::MIN..=i8::MAX).flat_map(|a| (i8::MIN..=i8::MAX).map(move |b| (a, b))) {
        let ratio = |round: fn(f32) -> f32| a.checked_div(b).map(|_| round(f32::from(a) / f32::from(b)) as i8);
        let expected = [
            (IntOp::Add, nsw, a.checked_add(b)),
            (IntOp::Sub, nuw, (a as u8).checked_sub(b as u8).map(u8::cast_signed)),
            (IntOp::Mul, nsw, a.checked_mul(b)),
            (IntOp::DivS, plain, a.checked_div(b)),
            (IntOp::FloorDivS, plain, ratio(f32::floor)),
            (IntOp::CeilDivS, plain, ratio(f32::ceil)),
            (IntOp::RemS, plain, (b != 0).then(|| a.wrapping_rem(b))),
            (IntOp::ShrS, plain, a.checked_shr((b as u8).into())),
            (IntOp::MulHighS, plain, Some(((i16::from(a) * i16::from(b)) >> 8) as i8)),
        ];
        for (op, flags, result) in expected {
            assert_eq!(bytes(op, flags, a, b).ok(), result, "{op:?} of {a} and {b}");
        }
    }
}

#[test]
fn poison_is_told_from_undefined_behaviour() {
    assert!(matches!(bytes(IntOp::Shl, Flags::default(), 1, 8), Err(NoValue::Poison(_))));
    assert!(matches!(bytes(IntOp::DivS, Flags { exact: true, ..Flags::default() }, 7, 2), Err(NoValue::Poison(_))));
    assert_eq!(bytes(IntOp::RemU, Flags::default(), 1, 0), Err(NoValue::DivisionByZero));
    assert_eq!(bytes(IntOp::DivS, Flags::default(), i8::MIN, -1), Err(NoValue::DivisionOverflow));
}

#[test]
fn each_rounding_mode_picks_its_neighbour() {
    // f16 has only even numbers above 2048, and nothing above 65504.
    let inputs = [2049.0, -2051.0, 70000.0];
    let expected = [
        (RoundingMode::ToNearestEven, [2048.0, -2052.0, f64::INFINITY]),
        (RoundingMode::ToNearestAway, [2050.0, -2052.0, f64::INFINITY]),
        (RoundingMode::TowardZero, [2048.0, -2050.0, 65504.0]),
        (RoundingMode::Upward, [2050.0, -2050.0, f64::INFINITY]),
        (RoundingMode::Downward, [2048.0, -2052.0, 65504.0]),
    ];
    for (mode, results) in expected {
        for from in [FloatKind::F32, FloatKind::F80, FloatKind::F128] {
            let flags = Flags { rounding: Some(mode), ..Flags::default() };
            let cast = Evaluator {
                flags,
                ..Evaluator::new(Cast::TruncF.into(), Number::Float(from), Number::Float(FloatKind::F16))
            };
            assert_eq!(
                inputs.map(|x| FloatKind::F16.to_f64(cast.apply([from.round(x), 0, 0]).unwrap())),
                results,
                "{mode:?}"
            );
        }
    }
}

#[test]
fn nothing_rounds_twice() {
    // Just above a tie of bf16, by a bit that f64 cannot hold.
    let cast = Evaluator::new(Cast::UnsignedToFloat.into(), Number::Int(64), Number::Float(FloatKind::BF16));
    assert_eq!(
        cast.apply([(1 << 60) + (1 << 52) + 1, 0, 0]),
        Ok(FloatKind::BF16.round(((1u64 << 60) + (1 << 53)) as f64))
    );

    // 1.5 * 174 is a tie of bf16, which a tiny addend breaks.
    let bf16 = Number::Float(FloatKind::BF16);
    let fused =
        Evaluator::new(FloatOp::Fma.into(), bf16, bf16).apply([1.5, 174.0, 1e-30].map(|x| FloatKind::BF16.round(x)));
    assert_eq!(fused, Ok(FloatKind::BF16.round(262.0)));
}

#[test]
fn wide_floats_keep_their_precision() {
    for format in [FloatKind::F80, FloatKind::F128] {
        let apply = |op: FloatOp, a, b| {
            Evaluator::new(op.into(), Number::Float(format), Number::Float(format)).apply([a, b, 0]).unwrap()
        };
        let (one, tiny) = (format.round(1.0), format.round(1.0 / (1u64 << 60) as f64));
        assert_eq!(apply(FloatOp::Sub, apply(FloatOp::Add, one, tiny), one), tiny);
    }
}
