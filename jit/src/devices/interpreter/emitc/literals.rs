//! Constants, and the literals that opaque text may be.

use spirula_dialects::emitc::{self, OpaqueAttr};
use spirula_dialects::eval::Number;
use spirula_ir::prelude::*;

use super::CNumber;
use crate::devices::interpreter::datum::{Datum, Scalar};
use crate::devices::interpreter::machine::Machine;
use crate::devices::interpreter::steps::{Step, step};

/// The C++ in an opaque attribute, or in the string of an `emitc.literal`.
pub(super) fn text_of(m: &Module, attr: Attr) -> Option<&str> {
    m.attr_as::<OpaqueAttr>(attr).map(|opaque| opaque.0).or_else(|| m.as_string(attr)).map(|text| m.str(text))
}

pub(super) fn constant(machine: &mut Machine, op: Op) -> Result<Step> {
    let m = machine.m;
    let (value, ty) = (m.slot(op, 0).expect("the op has a value"), m.ty(m.result(op, 0)));
    let mut function = || {
        let name = m.find_name(text_of(m, value)?)?;
        emitc::resolve::<emitc::Func>(m, op, name, &mut machine.symbols).ok()
    };
    let datum = match (function(), CNumber::of(m, ty)) {
        (Some(function), _) => Datum::Function(function.0),
        (None, Some(ty)) => numbers(machine, op, value, ty)?.pop().unwrap_or_default().into(),
        // The functions that take a string read it from this op.
        (None, None) => machine.poison(op, "this text, which cannot be interpreted").into(),
    };
    Ok(step(move |machine| machine.finish(op, datum.clone())))
}

/// The one number of an initializer, or those that it lists.
pub(super) fn numbers(machine: &Machine, op: Op, initializer: Attr, ty: CNumber) -> Result<Vec<Scalar>> {
    let m = machine.m;
    let Some(text) = text_of(m, initializer) else {
        return match m.scalar_bits(initializer) {
            Some(bits) => Ok(vec![Scalar::new(bits & ty.number.mask())]),
            None => Ok(machine.elements(op, initializer)?.collect()),
        };
    };
    let listed = between(text, "{", "}").unwrap_or(text).split(',').map(str::trim).filter(|item| !item.is_empty());
    let numbers = listed.map(|item| Some(Scalar::new(bits_of(item, ty.number)? & ty.number.mask())));
    numbers.collect::<Option<_>>().ok_or_else(|| m.op_error(op, "holds C++ that cannot be interpreted"))
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    text.strip_prefix(start)?.strip_suffix(end)
}

/// What `NAME(ARGUMENT)` is made of.
fn applied(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix(')')?.split_once('(')
}

fn bits_of(text: &str, ty: Number) -> Option<u128> {
    match (ty, applied(text)) {
        (Number::Int(_), _) => integer(text),
        (Number::Float(_), Some((callee, bits))) if callee.starts_with("spirula_bit_cast<") => integer(bits),
        (Number::Float(format), _) => Some(format.round(text.strip_suffix(['f', 'F']).unwrap_or(text).parse().ok()?)),
    }
}

/// An integer literal, alone or in one cast, or a `sizeof`.
fn integer(text: &str) -> Option<u128> {
    let Some((name, argument)) = applied(text) else { return plain_integer(text) };
    if name == "sizeof" {
        return Some(CNumber::spelt(argument)?.bytes() as u128);
    }
    let mask = CNumber::spelt(name)?.number.mask();
    match argument.strip_prefix("(unsigned __int128) ").and_then(|halves| halves.split_once(" << 64 | ")) {
        Some((high, low)) => Some(plain_integer(high)? << 64 | plain_integer(low)?),
        None => plain_integer(argument).filter(|&bits| bits <= mask),
    }
}

fn plain_integer(text: &str) -> Option<u128> {
    let digits = text.trim_start_matches('-').trim_end_matches(['u', 'U', 'l', 'L']);
    let magnitude = match (digits, digits.strip_prefix("0x")) {
        ("false" | "true", _) => (digits == "true").into(),
        (_, Some(hex)) => u128::from_str_radix(hex, 16).ok()?,
        _ => u128::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok()?,
    };
    Some(if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude })
}

/// The text of a value that is a string literal.
pub(super) fn string(m: &Module, value: Value) -> Option<String> {
    let op =
        m.defined_by::<emitc::Literal>(value).map(Op::from).or(m.defined_by::<emitc::Constant>(value).map(Op::from));
    let (mut rest, mut bytes) = (between(text_of(m, m.slot(op?, 0)?)?, "\"", "\"")?.as_bytes(), Vec::new());
    loop {
        let (byte, after) = match *rest {
            [] => return Some(String::from_utf8_lossy(&bytes).into_owned()),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ref after @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), after)
            }
            [b'\\', b'n', ref after @ ..] => (b'\n', after),
            [b'\\', b't', ref after @ ..] => (b'\t', after),
            [b'\\', byte @ (b'\\' | b'"' | b'\'' | b'?'), ref after @ ..] => (byte, after),
            [b'\\', ..] => return None,
            [byte, ref after @ ..] => (byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
}
