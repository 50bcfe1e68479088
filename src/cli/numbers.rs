//! Numbers on the command line.

use spirula_dialects::abi::{ScalarType, ValueType};
use spirula_ir::FloatKind;
use spirula_jit::Argument;

use crate::{Error, Result};

/// Reads a number, or a vector as `A,B,C`, as the argument at `position`.
pub fn argument(position: usize, text: &str, ty: ValueType) -> Result<Argument<'static>> {
    let ValueType { scalar, lanes, .. } = ty;
    let (parsed, expected) = match lanes {
        1 => (parse_number(text, scalar), format!("a number of type {scalar}")),
        _ => (parse_vector(text, ty), format!("{lanes} numbers of type {scalar} with commas between them")),
    };
    parsed.ok_or_else(|| Error::new(format!("argument {position} must be {expected}, but is '{text}'")))
}

/// An integer may be given in the signed or the unsigned range of its type.
fn parse_number(text: &str, ty: ScalarType) -> Option<Argument<'static>> {
    let half = |kind: FloatKind| text.parse().ok().map(|value| (kind.round(value) as u16).into());
    let integer = || {
        let value =
            text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16)).ok()?;
        let bits = ty.bits(64).min(126);
        (-(1 << (bits - 1))..1 << bits).contains(&value).then_some(value)
    };
    match ty {
        ScalarType::F16 => half(FloatKind::F16),
        ScalarType::Bf16 => half(FloatKind::BF16),
        ScalarType::F32 => text.parse::<f32>().ok().map(Argument::from),
        ScalarType::F64 => text.parse::<f64>().ok().map(Argument::from),
        ScalarType::Bool => text.parse::<bool>().ok().or_else(|| Some(integer()? != 0)).map(Argument::from),
        ScalarType::Int(_) | ScalarType::Index => integer().map(|value| match ty.bytes() {
            1 => (value as i8).into(),
            2 => (value as i16).into(),
            4 => (value as i32).into(),
            8 => (value as i64).into(),
            _ => value.into(),
        }),
    }
}

fn parse_vector(text: &str, ty: ValueType) -> Option<Argument<'static>> {
    let lanes: Vec<_> = text.split(',').map(|lane| parse_number(lane.trim(), ty.scalar)).collect::<Option<_>>()?;
    (lanes.len() == ty.lanes as usize).then(|| Argument::from_lanes(lanes))?
}

/// Reads a size such as `4096`, `64M` or `1.5GiB`. The units are powers of 1024.
pub fn parse_bytes(text: &str) -> Result<usize, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.to_uppercase();
    let power = ["", "K", "M", "G", "T"]
        .iter()
        .position(|prefix| unit.strip_prefix(prefix).is_some_and(|rest| matches!(rest, "" | "B" | "IB")));
    let size = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0).zip(power);
    size.map(|(number, power)| (number * 1024f64.powi(power as i32)) as usize)
        .ok_or("expected a number of bytes, with K, M, G or T after it or not")
}
