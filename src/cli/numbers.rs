//! Numbers on the command line.

use spirula_dialects::abi::{ScalarType, ValueType};
use spirula_jit::Argument;

use crate::{Error, Result};

/// Reads a number, or a vector as `A,B,C`, for the argument that messages call `label`. Gives each lane's bits.
pub fn parse_lanes(label: &str, text: &str, ty: ValueType) -> Result<Vec<u128>> {
    let ValueType { scalar, lanes, .. } = ty;
    let parsed: Option<Vec<u128>> = text.split(',').map(|lane| parse_bits(lane.trim(), scalar)).collect();
    parsed.filter(|parsed| parsed.len() == lanes as usize).ok_or_else(|| {
        let expected = match lanes {
            1 => format!("a number of type {scalar}"),
            _ => format!("{lanes} numbers of type {scalar} with commas between them"),
        };
        Error::new(format!("{label} must be {expected}, but is '{text}'"))
    })
}

/// An integer may be given in the signed or the unsigned range of its type.
fn parse_bits(text: &str, ty: ScalarType) -> Option<u128> {
    let integer = || {
        let value = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
        ty.bits_of_integer(value.ok()?)
    };
    match (ty, ty.float_kind()) {
        // Going through f64 would round twice.
        (ScalarType::F32, _) => text.parse::<f32>().ok().map(|value| value.to_bits().into()),
        (_, Some(kind)) => text.parse().ok().map(|value| kind.round(value)),
        (ScalarType::Bool, _) => text.parse::<bool>().ok().or_else(|| Some(integer()? != 0)).map(u128::from),
        _ => integer(),
    }
}

/// The number or vector whose lanes have these bits.
pub fn argument(ty: ValueType, lanes: &[u128]) -> Argument<'static> {
    let lane = |&bits: &u128| Argument::from_bits(ty.scalar, bits);
    match lanes {
        [only] => lane(only),
        _ => Argument::from_lanes(lanes.iter().map(lane)).expect("the lanes have one type"),
    }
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
