//! The operators and casts of C++. Where it leaves a result undefined, as for a signed overflow, that is poison.

use spirula_dialects::arith::{CmpFPredicate, CmpIPredicate};
use spirula_dialects::emitc::{self, CmpPredicate, OpaqueType};
use spirula_dialects::eval::{Cast, Evaluator, Flags, FloatOp, IntOp, Number, Operation};
use spirula_ir::prelude::*;

use super::places;
use crate::devices::interpreter::datum::{Datum, Scalar};
use crate::devices::interpreter::elementwise::select_whole;
use crate::devices::interpreter::machine::Machine;
use crate::devices::interpreter::steps::Handler;

/// An arithmetic type of C++.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::devices::interpreter) struct CNumber {
    pub number: Number,
    pub is_signed: bool,
}

impl CNumber {
    pub(super) const BOOL: Self = Self { number: Number::BOOL, is_signed: false };
    pub(super) const SIZE: Self = Self { number: Number::INDEX, is_signed: false };
    const INT: Self = Self { number: Number::Int(32), is_signed: true };

    pub fn of(m: &Module, ty: Type) -> Option<Self> {
        if m.is_scalar(ty) {
            let is_unsigned = matches!(ty, Type::INDEX | Type::I1) || m.signedness(ty) == Some(Signedness::Unsigned);
            return Some(Self { number: Number::of(m, ty)?, is_signed: !is_unsigned });
        }
        match m.type_as(ty) {
            Some(&OpaqueType(spelling)) => Self::spelt(m.str(spelling)),
            None if m.type_as::<emitc::LValueType>(ty).is_some() => None,
            None => Self::spelt(&emitc::spell_type(m, ty)?),
        }
    }

    /// The type with this name, on a target of 64 bits.
    pub(super) fn spelt(name: &str) -> Option<Self> {
        let signed_name = name.strip_prefix("unsigned ").or(name.strip_prefix('u'));
        let number = match signed_name.unwrap_or(name) {
            "bool" => return Some(Self::BOOL),
            "int8_t" => Number::Int(8),
            "int16_t" | "short" => Number::Int(16),
            "int32_t" | "int" => Number::Int(32),
            "int64_t" | "long long" | "size_t" | "ssize_t" | "ptrdiff_t" => Number::Int(64),
            "__int128" => Number::Int(128),
            "float" => Number::F32,
            "double" => Number::F64,
            _ => return None,
        };
        Some(Self { number, is_signed: signed_name.is_none() && name != "size_t" })
    }

    pub(super) fn of_value(m: &Module, op: Op, value: Value) -> Result<Self> {
        let ty = m.ty(value);
        Self::of(m, ty).ok_or_else(|| m.op_error(op, format!("cannot be interpreted on {}", m.show(ty))))
    }

    pub(super) fn bytes(self) -> usize {
        self.number.width().div_ceil(8) as usize
    }

    /// Integers narrower than `int` are computed in that.
    fn promoted(self) -> Self {
        if let Number::Int(..32) = self.number { Self::INT } else { self }
    }

    /// The type that an operator converts both its operands to.
    fn common(self, other: Self) -> Self {
        let rank = |ty: &Self| (ty.number.format().is_some(), ty.number.width(), !ty.is_signed);
        std::cmp::max_by_key(self.promoted(), other.promoted(), rank)
    }
}

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        emitc::Add::KIND | emitc::Sub::KIND => |machine, op| {
            let is_pointer = |&operand: &Value| matches!(machine.get(operand), Datum::MemRef(_));
            if machine.m.operands(op).iter().any(is_pointer) {
                places::advance(machine, op)
            } else {
                binary(machine, op)
            }
        },
        emitc::Mul::KIND
        | emitc::Div::KIND
        | emitc::Rem::KIND
        | emitc::BitwiseAnd::KIND
        | emitc::BitwiseOr::KIND
        | emitc::BitwiseXor::KIND
        | emitc::BitwiseLeftShift::KIND
        | emitc::BitwiseRightShift::KIND
        | emitc::Cmp::KIND => binary,
        emitc::UnaryMinus::KIND | emitc::UnaryPlus::KIND | emitc::BitwiseNot::KIND => unary,
        emitc::LogicalAnd::KIND | emitc::LogicalOr::KIND | emitc::LogicalNot::KIND => logical,
        emitc::Conditional::KIND => select_whole,
        emitc::Cast::KIND => |machine, op| match machine.get(machine.m.operand(op, 0)) {
            Datum::MemRef(_) => places::cast(machine, op),
            _ => {
                let from = CNumber::of_value(machine.m, op, machine.m.operand(op, 0))?;
                machine.finish_as(op, machine.get(machine.m.operand(op, 0)).scalar(), from)
            }
        },
        _ => return None,
    })
}

impl Machine<'_> {
    pub(super) fn convert(&mut self, op: Op, scalar: Scalar, from: CNumber, to: CNumber) -> Result<Scalar> {
        let by_sign = |ty: CNumber, signed, unsigned| Operation::Cast(if ty.is_signed { signed } else { unsigned });
        let operation = match (from.number, to.number) {
            (same, other) if same == other => return Ok(scalar),
            (Number::Int(_), Number::BOOL) => CmpIPredicate::Ne.into(),
            (Number::Float(_), Number::BOOL) => CmpFPredicate::Une.into(),
            (Number::Int(_), Number::Int(_)) => by_sign(from, Cast::IndexS, Cast::IndexU),
            (Number::Int(_), Number::Float(_)) => by_sign(from, Cast::SignedToFloat, Cast::UnsignedToFloat),
            (Number::Float(_), Number::Int(_)) => by_sign(to, Cast::FloatToSigned, Cast::FloatToUnsigned),
            (Number::Float(_), Number::Float(_)) => Cast::TruncF.into(),
        };
        self.evaluate(op, &Evaluator::new(operation, from.number, to.number), &[scalar])
    }

    /// The operand at position `at`, as a `ty`.
    pub(super) fn operand_as(&mut self, op: Op, at: usize, ty: CNumber) -> Result<Scalar> {
        let operand = self.m.operand(op, at);
        self.convert(op, self.get(operand).scalar(), CNumber::of_value(self.m, op, operand)?, ty)
    }

    /// Gives `op` its result from `scalar`, which is a `ty`.
    pub(super) fn finish_as(&mut self, op: Op, scalar: Scalar, ty: CNumber) -> Result<()> {
        let result = self.convert(op, scalar, ty, CNumber::of_value(self.m, op, self.m.result(op, 0))?)?;
        self.finish(op, result)
    }

    /// Gives `op` the result of an operation in the type `ty`.
    fn finish_operation(&mut self, op: Op, operation: Operation, ty: CNumber, operands: &[Scalar]) -> Result<()> {
        let result = if operation.gives_bool() { CNumber::BOOL } else { ty };
        // C++ lets a shift move a one into the sign bit.
        let flags = Flags { no_signed_wrap: ty.is_signed && operation != IntOp::Shl.into(), ..Flags::default() };
        let scalar =
            self.evaluate(op, &Evaluator { flags, ..Evaluator::new(operation, ty.number, result.number) }, operands)?;
        self.finish_as(op, scalar, result)
    }
}

/// What an operator does to signed integers, to unsigned ones, and to floats.
fn meanings(m: &Module, op: Op) -> Option<(Operation, Operation, Option<Operation>)> {
    use {CmpFPredicate as F, CmpIPredicate as I};
    let ints = |signed: IntOp, unsigned: IntOp, float: Option<FloatOp>| {
        Some((signed.into(), unsigned.into(), float.map(Operation::from)))
    };
    let compares = |signed: I, unsigned: I, float: F| Some((signed.into(), unsigned.into(), Some(float.into())));
    match m.kind(op) {
        emitc::Add::KIND => ints(IntOp::Add, IntOp::Add, Some(FloatOp::Add)),
        emitc::Sub::KIND => ints(IntOp::Sub, IntOp::Sub, Some(FloatOp::Sub)),
        emitc::Mul::KIND => ints(IntOp::Mul, IntOp::Mul, Some(FloatOp::Mul)),
        emitc::Div::KIND => ints(IntOp::DivS, IntOp::DivU, Some(FloatOp::Div)),
        emitc::Rem::KIND => ints(IntOp::RemS, IntOp::RemU, None),
        emitc::BitwiseAnd::KIND => ints(IntOp::And, IntOp::And, None),
        emitc::BitwiseOr::KIND => ints(IntOp::Or, IntOp::Or, None),
        emitc::BitwiseXor::KIND => ints(IntOp::Xor, IntOp::Xor, None),
        emitc::BitwiseLeftShift::KIND => ints(IntOp::Shl, IntOp::Shl, None),
        emitc::BitwiseRightShift::KIND => ints(IntOp::ShrS, IntOp::ShrU, None),
        _ => match emitc::Cmp(op).predicate(m) {
            CmpPredicate::Eq => compares(I::Eq, I::Eq, F::Oeq),
            CmpPredicate::Ne => compares(I::Ne, I::Ne, F::Une),
            CmpPredicate::Lt => compares(I::Slt, I::Ult, F::Olt),
            CmpPredicate::Le => compares(I::Sle, I::Ule, F::Ole),
            CmpPredicate::Gt => compares(I::Sgt, I::Ugt, F::Ogt),
            CmpPredicate::Ge => compares(I::Sge, I::Uge, F::Oge),
            CmpPredicate::ThreeWay => None,
        },
    }
}

fn binary(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let (left, right) = (CNumber::of_value(m, op, m.operand(op, 0))?, CNumber::of_value(m, op, m.operand(op, 1))?);
    let is_shift = matches!(m.kind(op), emitc::BitwiseLeftShift::KIND | emitc::BitwiseRightShift::KIND);
    let ty = if is_shift { left.promoted() } else { left.common(right) };
    let operation = meanings(m, op).and_then(|(signed, unsigned, float)| match ty.number {
        Number::Int(_) => Some(if ty.is_signed { signed } else { unsigned }),
        Number::Float(_) => float,
    });
    let operation = operation.ok_or_else(|| m.op_error(op, "cannot be interpreted on these types"))?;
    let operands = [machine.operand_as(op, 0, ty)?, machine.operand_as(op, 1, ty)?];
    machine.finish_operation(op, operation, ty, &operands)
}

fn unary(machine: &mut Machine, op: Op) -> Result<()> {
    let ty = CNumber::of_value(machine.m, op, machine.m.operand(op, 0))?.promoted();
    let x = machine.operand_as(op, 0, ty)?;
    match (machine.m.kind(op), ty.number) {
        (emitc::UnaryPlus::KIND, _) => machine.finish_as(op, x, ty),
        (emitc::UnaryMinus::KIND, Number::Float(_)) => machine.finish_operation(op, FloatOp::Neg.into(), ty, &[x]),
        (emitc::UnaryMinus::KIND, _) => machine.finish_operation(op, IntOp::Sub.into(), ty, &[Scalar::default(), x]),
        _ => machine.finish_operation(op, IntOp::Xor.into(), ty, &[x, Scalar::new(ty.number.mask())]),
    }
}

/// The second operand counts, and may be poison, only if the first does not decide.
fn logical(machine: &mut Machine, op: Op) -> Result<()> {
    let (first, no, yes) = (machine.operand_as(op, 0, CNumber::BOOL)?, Scalar::new(false), Scalar::new(true));
    let operands = match machine.m.kind(op) {
        emitc::LogicalNot::KIND => [first, no, yes],
        emitc::LogicalAnd::KIND => [first, machine.operand_as(op, 1, CNumber::BOOL)?, no],
        _ => [first, yes, machine.operand_as(op, 1, CNumber::BOOL)?],
    };
    machine.finish_operation(op, Operation::Select, CNumber::BOOL, &operands)
}
