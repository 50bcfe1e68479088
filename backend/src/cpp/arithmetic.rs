//! The types that C++ gives to operators and literals by itself.
//!
//! A statement converts each result to its declared type, by assigning it. Inside an expression
//! nothing does, so a `uint8_t` product would stay an `int`, and the `int64_t` 1 would shift as an `int`.

use spirula_dialects::emitc::{self, Operator, Precedence};
use spirula_ir::prelude::*;

/// An arithmetic type. Of two that are promoted, an operator computes in the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Arithmetic {
    is_float: bool,
    bits: u32,
    is_unsigned: bool,
}

impl Arithmetic {
    const BOOL: Self = Self::integer(1, false);
    const INT: Self = Self::integer(32, false);
    const DISTANCE: Self = Self::integer(64, false);

    const fn integer(bits: u32, is_unsigned: bool) -> Self {
        Self { is_float: false, bits, is_unsigned }
    }

    fn of(m: &Module, value: Value) -> Option<Self> {
        let ty = m.ty(value);
        if ty == Type::INDEX || m.type_as::<emitc::SizeT>(ty).is_some() {
            Some(Self::integer(64, true))
        } else if m.type_as::<emitc::SignedSizeT>(ty).is_some() || m.type_as::<emitc::PtrDiffT>(ty).is_some() {
            Some(Self::DISTANCE)
        } else {
            let bits = m.bit_width(ty).filter(|_| m.is_scalar(ty))?;
            let is_unsigned = bits > 1 && m.signedness(ty) == Some(Signedness::Unsigned);
            Some(Self { is_float: m.is_float(ty), bits, is_unsigned })
        }
    }

    /// Narrow integers are computed as `int`, and narrow floats may be as `float`.
    fn promoted(self) -> Self {
        if self.bits < 32 { Self { is_float: self.is_float, ..Self::INT } } else { self }
    }
}

/// Whether the text of an op inside an expression has another type than its result, and that may show.
pub(super) fn needs_cast(m: &Module, op: Op) -> bool {
    let result = m.result(op, 0);
    let Some((declared, own)) = Arithmetic::of(m, result).zip(own_type(m, op)) else { return false };
    // An operator promotes the value again, but a callee may be overloaded or a template.
    let only_operators_see_it =
        m.users(result).all(|user| Operator::of(m, user).is_some() || m.is::<emitc::Cast>(user));
    own != declared && !(own == declared.promoted() && stays_in_range(m, op) && only_operators_see_it)
}

/// Whether the value is one of the result's type, although it is computed in a wider one.
fn stays_in_range(m: &Module, op: Op) -> bool {
    use emitc::{BitwiseAnd, BitwiseOr, BitwiseRightShift, BitwiseXor, Constant, Rem, UnaryPlus};
    let keeps_range = matches!(
        m.kind(op),
        Constant::KIND
            | BitwiseAnd::KIND
            | BitwiseOr::KIND
            | BitwiseXor::KIND
            | BitwiseRightShift::KIND
            | Rem::KIND
            | UnaryPlus::KIND
    );
    keeps_range && m.operands(op).iter().all(|&operand| m.ty(operand) == m.ty(m.result(op, 0)))
}

/// The type of an operator or a number's literal, where its operands have their declared types.
fn own_type(m: &Module, op: Op) -> Option<Arithmetic> {
    if let Some(constant) = m.cast::<emitc::Constant>(op) {
        return literal_type(m, constant.value(m));
    }
    let operand = |position| Arithmetic::of(m, m.operand(op, position)).map(Arithmetic::promoted);
    let is_pointer = |&value: &Value| m.type_as::<emitc::PointerType>(m.ty(value)).is_some();
    match Operator::of(m, op)? {
        Operator("!", _) => Some(Arithmetic::BOOL),
        Operator(_, Precedence::LogicalOr | Precedence::LogicalAnd | Precedence::Equality | Precedence::Order) => {
            Some(Arithmetic::BOOL)
        }
        Operator(_, Precedence::ThreeWay) => None,
        Operator(_, Precedence::Prefix | Precedence::Shift) => operand(0),
        _ if m.operands(op).iter().all(is_pointer) => Some(Arithmetic::DISTANCE),
        _ => Some(operand(0)?.max(operand(1)?)),
    }
}

fn literal_type(m: &Module, attr: Attr) -> Option<Arithmetic> {
    match *m.attr_data(attr) {
        AttrData::Integer { ty, .. } if m.int_width(ty) == Some(1) => Some(Arithmetic::BOOL),
        // A sign is no part of the literal.
        AttrData::Integer { ty, value } => Some(match m.wrap_int(ty, value).unsigned_abs().max(1).ilog2() {
            ..31 => Arithmetic::INT,
            31..63 => Arithmetic::integer(64, false),
            _ => Arithmetic::integer(128, false),
        }),
        // `NAN` and `INFINITY` are floats.
        AttrData::Float { ty, bits } if !m.float_kind(ty)?.to_f64(bits).is_finite() => {
            Some(Arithmetic { is_float: true, ..Arithmetic::INT })
        }
        _ => None,
    }
}
