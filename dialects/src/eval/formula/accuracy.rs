//! Holds each formula to the error bound in `docs/semantics.md`, with and without a fused multiply-add.
//!
//! The reference for f32 is `libm` in f64. For f64 it is `libm` too, so one ULP is allowed for its own error.
//! `SPIRULA_MATH_SAMPLES=1000000 cargo test --release -p spirula-dialects accuracy -- --nocapture` prints the worst
//! errors.

use spirula_ir::FloatKind;

use super::Calculator;
use crate::eval::Function::{self, *};

type Reference = fn(f64, f64) -> f64;

/// Each function, its reference, and its bound in ULPs.
const BOUNDS: [(Function, Reference, f64); 25] = [
    (Acos, |x, _| libm::acos(x), 2.0),
    (Acosh, |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }, 3.0),
    (Asin, |x, _| libm::asin(x), 3.0),
    (Asinh, |x, _| libm::asinh(x), 2.5),
    (Atan, |x, _| libm::atan(x), 2.5),
    (Atan2, libm::atan2, 3.0),
    (Atanh, |x, _| libm::atanh(x), 2.5),
    (Cbrt, |x, _| libm::cbrt(x), 1.0),
    (Cos, |x, _| libm::cos(x), 2.5),
    (Cosh, |x, _| libm::cosh(x), 2.0),
    (Erf, |x, _| libm::erf(x), 1.5),
    (Erfc, |x, _| libm::erfc(x), 5.0),
    (Exp, |x, _| libm::exp(x), 1.0),
    (Exp2, |x, _| libm::exp2(x), 1.0),
    (ExpM1, |x, _| libm::expm1(x), 2.0),
    (Log, |x, _| libm::log(x), 1.5),
    (Log10, |x, _| libm::log10(x), 1.0),
    (Log1p, |x, _| libm::log1p(x), 1.5),
    (Log2, |x, _| libm::log2(x), 2.0),
    (Pow, libm::pow, 1.0),
    (Rsqrt, |x, _| 1.0 / x.sqrt(), 1.5),
    (Sin, |x, _| libm::sin(x), 2.5),
    (Sinh, |x, _| libm::sinh(x), 2.5),
    (Tan, |x, _| libm::tan(x), 4.0),
    (Tanh, |x, _| libm::tanh(x), 3.0),
];

/// What a multiply-add that rounds twice may add to a bound.
const UNFUSED_ALLOWANCE: f64 = 1.0;

const EDGES: [f64; 16] =
    [0.0, 0.5, 1.0, 2.0, 3.0, 1e-45, 5e-324, 1e-38, 88.7, 89.3, 709.7, 710.4, 3.4e38, 1.7e308, f64::INFINITY, f64::NAN];

fn evaluate(function: Function, format: FloatKind, fuses: bool, x: f64, y: f64) -> f64 {
    format.to_f64(Calculator { fuses }.evaluate(function, format, [format.round(x), format.round(y)]))
}

/// Operands of every magnitude, with more of them where the functions change their method.
fn samples(format: FloatKind, pairs: bool, count: usize) -> impl Iterator<Item = (f64, f64)> {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut draw = move |kind: usize| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        let unit = state as i64 as f64 / i64::MAX as f64;
        match kind % 8 {
            0 => format.to_f64(u128::from(state >> (64 - format.width()))),
            1 => unit,
            2 => 1.0 + unit / 2.0,
            3 => unit * 6.0,
            4 => unit * 30.0,
            5 => unit * f64::from(format.bias()) * 1.3,
            6 => (unit * 1e5).round() * std::f64::consts::FRAC_PI_2,
            _ => (unit * 40.0).exp2(),
        }
    };
    let edges = EDGES.iter().flat_map(|&x| [x, -x]);
    let edge_pairs =
        edges.clone().flat_map(move |x| edges.clone().take(if pairs { usize::MAX } else { 1 }).map(move |y| (x, y)));
    let representable = move |x: f64| format.to_f64(format.round(x));
    edge_pairs
        .chain((0..count).map(move |at| (draw(at), draw(at / 8))))
        .map(move |(x, y)| (representable(x), representable(y)))
}

fn error_in_ulps(format: FloatKind, got: f64, exact: f64) -> f64 {
    let rounded = format.to_f64(format.round(exact));
    if got.is_nan() || rounded.is_nan() {
        return if got.is_nan() == rounded.is_nan() { 0.0 } else { f64::INFINITY };
    }
    if got.is_sign_negative() != rounded.is_sign_negative() {
        return f64::INFINITY;
    }
    let exponent = libm::ilogb(exact).clamp(1 - format.bias(), format.bias());
    let error = libm::scalbn((got - exact).abs(), format.fraction_bits() as i32 - exponent);
    if got == rounded && got.is_infinite() { 0.0 } else { error }
}

#[test]
fn functions_stay_within_their_bounds() {
    let count = std::env::var("SPIRULA_MATH_SAMPLES").map_or(500, |count| count.parse().expect("a number"));
    let mut failures = Vec::new();
    for (function, reference, bound) in BOUNDS {
        for (format, fuses) in
            [FloatKind::F32, FloatKind::F64].into_iter().flat_map(|format| [(format, true), (format, false)])
        {
            let errors = samples(format, matches!(function, Atan2 | Pow), count)
                .map(|(x, y)| (error_in_ulps(format, evaluate(function, format, fuses, x, y), reference(x, y)), x, y));
            let (worst, x, y) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are samples");
            let report = format!("{function:?} {format:?} fused={fuses}: {worst:.2} ULP at ({x:e}, {y:e})");
            println!("{report}");
            let allowance =
                if fuses { 0.0 } else { UNFUSED_ALLOWANCE } + if format == FloatKind::F64 { 1.0 } else { 0.0 };
            if worst > bound + allowance {
                failures.push(report);
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn exact_results_are_exact() {
    for format in [FloatKind::F32, FloatKind::F64] {
        let at = |function, x, y| evaluate(function, format, true, x, y);
        for n in (1..=10).map(f64::from) {
            assert_eq!(at(Log10, libm::pow(10.0, n), 0.0), n);
            assert_eq!(at(Log2, n.exp2(), 0.0), n);
            assert_eq!(at(Exp2, -n, 0.0), 1.0 / n.exp2());
            assert_eq!(at(Cbrt, -n * n * n, 0.0), -n);
            assert_eq!(at(Pow, -n, 5.0), -n * n * n * n * n);
            assert_eq!(at(Pow, n * n, 0.5), n);
        }
        assert_eq!([at(Exp, 0.0, 0.0), at(Cos, 0.0, 0.0), at(Cosh, 0.0, 0.0), at(Tanh, 50.0, 0.0)], [1.0; 4]);
    }
}
