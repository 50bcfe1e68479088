//! Ops on numbers. The rules here take registers, so most serve scalars and vectors alike.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, Endianness, InstBuilder, MemFlagsData, Opcode, types};
use smallvec::{SmallVec, smallvec};
use spirula_dialects::arith::{self, CmpFPredicate, CmpIPredicate};
use spirula_dialects::{math, vector};
use spirula_ir::{Module, Op, OpKind, Result, Type};

use super::translator::Translator;

/// How an integer is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    /// The reading that a cast or an extended product uses.
    pub(super) fn of(kind: OpKind) -> Self {
        match kind {
            arith::ExtSI::KIND
            | arith::IndexCast::KIND
            | arith::SIToFP::KIND
            | arith::FPToSI::KIND
            | arith::MulSIExtended::KIND => Self::Signed,
            _ => Self::Unsigned,
        }
    }
}

/// The instruction for an op that Cranelift has for scalars and for every vector register.
pub(super) fn lanewise_opcode(kind: OpKind) -> Option<Opcode> {
    Some(match kind {
        arith::AddI::KIND => Opcode::Iadd,
        arith::SubI::KIND => Opcode::Isub,
        arith::MulI::KIND => Opcode::Imul,
        arith::AndI::KIND => Opcode::Band,
        arith::OrI::KIND => Opcode::Bor,
        arith::XOrI::KIND => Opcode::Bxor,
        arith::MinSI::KIND => Opcode::Smin,
        arith::MinUI::KIND => Opcode::Umin,
        arith::MaxSI::KIND => Opcode::Smax,
        arith::MaxUI::KIND => Opcode::Umax,
        arith::AddF::KIND => Opcode::Fadd,
        arith::SubF::KIND => Opcode::Fsub,
        arith::MulF::KIND => Opcode::Fmul,
        arith::DivF::KIND => Opcode::Fdiv,
        arith::NegF::KIND => Opcode::Fneg,
        arith::MinimumF::KIND => Opcode::Fmin,
        arith::MaximumF::KIND => Opcode::Fmax,
        math::AbsI::KIND => Opcode::Iabs,
        math::AbsF::KIND => Opcode::Fabs,
        math::Sqrt::KIND => Opcode::Sqrt,
        math::Floor::KIND => Opcode::Floor,
        math::Ceil::KIND => Opcode::Ceil,
        math::Trunc::KIND => Opcode::Trunc,
        math::RoundEven::KIND => Opcode::Nearest,
        math::Fma::KIND | vector::Fma::KIND => Opcode::Fma,
        _ => return None,
    })
}

/// The instruction for a shift. Cranelift shifts all lanes of a vector by one scalar.
pub(super) fn shift_opcode(kind: OpKind) -> Option<Opcode> {
    Some(match kind {
        arith::ShLI::KIND => Opcode::Ishl,
        arith::ShRSI::KIND => Opcode::Sshr,
        arith::ShRUI::KIND => Opcode::Ushr,
        _ => return None,
    })
}

fn scalar_only_opcode(kind: OpKind) -> Option<Opcode> {
    Some(match kind {
        arith::DivSI::KIND => Opcode::Sdiv,
        arith::DivUI::KIND => Opcode::Udiv,
        arith::RemSI::KIND => Opcode::Srem,
        arith::RemUI::KIND => Opcode::Urem,
        math::CopySign::KIND => Opcode::Fcopysign,
        math::CountLeadingZeros::KIND => Opcode::Clz,
        math::CountTrailingZeros::KIND => Opcode::Ctz,
        math::CtPop::KIND => Opcode::Popcnt,
        _ => return None,
    })
}

/// The `n` of a product that is `x + (x << n)`. That is one instruction, with a third of a multiplication's latency.
fn shift_and_add(m: &Module, op: Op) -> Option<i64> {
    let product = m.cast::<arith::MulI>(op).filter(|_| matches!(m.int_width(m.ty(m.result(op, 0))), Some(32 | 64)))?;
    let factor = m.constant_int(product.rhs(m))?;
    (1..=3).find(|shift| factor == 1 + (1 << shift))
}

pub(super) type Scalars = SmallVec<[ir::Value; 3]>;

impl Translator<'_> {
    pub(super) fn scalar_op(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        let inputs: Scalars = m.operands(op).iter().map(|&operand| self.scalar(operand)).collect();
        for (result, register) in m.results(op).zip(self.apply_to_scalars(op, &inputs)?) {
            self.define(result, &[register]);
        }
        Ok(())
    }

    /// What an elementwise op gives for scalars, or for one lane of its operands.
    pub(super) fn apply_to_scalars(&mut self, op: Op, inputs: &[ir::Value]) -> Result<Scalars> {
        let m = self.m;
        let kind = m.kind(op);
        if let Some(shift) = shift_and_add(m, op) {
            let shifted = self.ins().ishl_imm_u(inputs[0], shift);
            return Ok(smallvec![self.ins().iadd(inputs[0], shifted)]);
        }
        if let Some(opcode) = lanewise_opcode(kind).or_else(|| shift_opcode(kind)).or_else(|| scalar_only_opcode(kind))
        {
            return Ok(smallvec![self.instruction(opcode, inputs)]);
        }
        let (x, sign) = (inputs[0], Sign::of(kind));
        let result = match kind {
            arith::CmpI::KIND | arith::CmpF::KIND => self.compare(op, x, inputs[1]),
            arith::Select::KIND => self.select_scalar(x, inputs[1], inputs[2]),
            arith::MulSIExtended::KIND | arith::MulUIExtended::KIND => {
                return Ok(smallvec![self.ins().imul(x, inputs[1]), self.high_product(x, inputs[1], sign)]);
            }
            _ => self.cast(op, x).ok_or_else(|| self.unsupported(op))?,
        };
        Ok(smallvec![result])
    }

    fn cast(&mut self, op: Op, x: ir::Value) -> Option<ir::Value> {
        let m = self.m;
        let [from, to] = [m.operand(op, 0), m.result(op, 0)].map(|value| m.element_type(m.ty(value)));
        let (ty, sign) = (self.scalar_type(to), Sign::of(m.kind(op)));
        // A true that is read as signed is -1.
        let x = if from == Type::I1 && sign == Sign::Signed { self.ins().ineg(x) } else { x };
        let result = match m.kind(op) {
            arith::ExtSI::KIND
            | arith::ExtUI::KIND
            | arith::TruncI::KIND
            | arith::IndexCast::KIND
            | arith::IndexCastUI::KIND => self.resize_integer(x, ty, sign),
            arith::SIToFP::KIND | arith::UIToFP::KIND => self.integer_to_float(x, ty, sign),
            arith::FPToSI::KIND | arith::FPToUI::KIND => self.float_to_integer(x, ty, sign),
            arith::ExtF::KIND => self.ins().fpromote(ty, x),
            arith::TruncF::KIND => self.ins().fdemote(ty, x),
            arith::Bitcast::KIND => self.reinterpret(x, ty),
            _ => return None,
        };
        Some(if to == Type::I1 { self.ins().band_imm_u(result, 1) } else { result })
    }

    /// An instruction whose result has the type of its first operand.
    pub(super) fn instruction(&mut self, opcode: Opcode, inputs: &[ir::Value]) -> ir::Value {
        let ty = self.type_of(inputs[0]);
        // The x86 backend has no minimum or maximum of 128 bits.
        if ty == types::I128
            && let Some(condition) = first_wins(opcode)
        {
            let is_first = self.ins().icmp(condition, inputs[0], inputs[1]);
            return self.select_scalar(is_first, inputs[0], inputs[1]);
        }
        if ty == types::I8X16 && opcode == Opcode::Imul {
            return self.multiply_bytes(inputs[0], inputs[1]);
        }
        let (inst, dfg) = match *inputs {
            [x] => self.ins().Unary(opcode, ty, x),
            [x, y] => self.ins().Binary(opcode, ty, x, y),
            _ => self.ins().Ternary(opcode, ty, inputs[0], inputs[1], inputs[2]),
        };
        dfg.first_result(inst)
    }

    /// Selects 128 bits by halves, or the optimizer would make a minimum or maximum of it.
    fn select_scalar(&mut self, condition: ir::Value, x: ir::Value, y: ir::Value) -> ir::Value {
        if self.type_of(x) != types::I128 {
            return self.ins().select(condition, x, y);
        }
        let (x, y) = (self.ins().isplit(x), self.ins().isplit(y));
        let (low, high) = (self.ins().select(condition, x.0, y.0), self.ins().select(condition, x.1, y.1));
        self.ins().iconcat(low, high)
    }

    /// The x86 backend multiplies no lanes narrower than 16 bits, so the even and the odd bytes
    /// take turns.
    fn multiply_bytes(&mut self, x: ir::Value, y: ir::Value) -> ir::Value {
        let (x, y) = (self.reinterpret(x, types::I16X8), self.reinterpret(y, types::I16X8));
        let odd_bytes = self.constant(types::I16X8, 0xff00);
        let (odd_x, odd_y) = (self.ins().band(x, odd_bytes), self.ins().ushr_imm_u(y, 8));
        let (even, odd) = (self.ins().imul(x, y), self.ins().imul(odd_x, odd_y));
        let product = self.ins().bitselect(odd_bytes, odd, even);
        self.reinterpret(product, types::I8X16)
    }

    pub(super) fn binary(&mut self, opcode: Opcode, x: ir::Value, y: ir::Value) -> ir::Value {
        self.instruction(opcode, &[x, y])
    }

    /// The same bits as another type.
    pub(super) fn reinterpret(&mut self, x: ir::Value, ty: ir::Type) -> ir::Value {
        if self.type_of(x) == ty {
            return x;
        }
        self.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), x)
    }

    pub(super) fn resize_integer(&mut self, x: ir::Value, ty: ir::Type, sign: Sign) -> ir::Value {
        match (self.type_of(x).bits().cmp(&ty.bits()), sign) {
            (std::cmp::Ordering::Equal, _) => x,
            (std::cmp::Ordering::Greater, _) => self.ins().ireduce(ty, x),
            (_, Sign::Signed) => self.ins().sextend(ty, x),
            (_, Sign::Unsigned) => self.ins().uextend(ty, x),
        }
    }

    fn high_product(&mut self, x: ir::Value, y: ir::Value, sign: Sign) -> ir::Value {
        self.binary(if sign == Sign::Signed { Opcode::Smulhi } else { Opcode::Umulhi }, x, y)
    }

    fn integer_to_float(&mut self, x: ir::Value, ty: ir::Type, sign: Sign) -> ir::Value {
        let x = if self.type_of(x).bits() < 32 { self.resize_integer(x, types::I32, sign) } else { x };
        if sign == Sign::Signed { self.ins().fcvt_from_sint(ty, x) } else { self.ins().fcvt_from_uint(ty, x) }
    }

    fn float_to_integer(&mut self, x: ir::Value, ty: ir::Type, sign: Sign) -> ir::Value {
        let wide = self.saturating_conversion(x, if ty.bits() < 32 { types::I32 } else { ty }, ty.bits(), sign);
        self.resize_integer(wide, ty, sign)
    }

    /// Converts floats to integers of type `ty`, saturating at the range of `bits` bits. The plain
    /// instructions would trap outside it.
    pub(super) fn saturating_conversion(&mut self, x: ir::Value, ty: ir::Type, bits: u32, sign: Sign) -> ir::Value {
        let is_narrow = bits < ty.lane_bits();
        if sign == Sign::Unsigned {
            let converted = self.ins().fcvt_to_uint_sat(ty, x);
            let most = is_narrow.then(|| self.constant(ty, (1 << bits) - 1));
            return most.map_or(converted, |most| self.ins().umin(converted, most));
        }
        let converted = self.ins().fcvt_to_sint_sat(ty, x);
        if !is_narrow {
            return converted;
        }
        let most = (1 << (bits - 1)) - 1;
        let (most, least) = (self.constant(ty, most), self.constant(ty, !most));
        let capped = self.ins().smin(converted, most);
        self.ins().smax(capped, least)
    }

    /// What a `cmpi` or `cmpf` gives for two registers.
    pub(super) fn compare(&mut self, op: Op, x: ir::Value, y: ir::Value) -> ir::Value {
        match self.m.cast::<arith::CmpI>(op) {
            Some(compare) => {
                let condition = integer_condition(compare.predicate(self.m));
                self.ins().icmp(condition, x, y)
            }
            None => self.compare_floats(arith::CmpF(op).predicate(self.m), x, y),
        }
    }

    /// Uses only the conditions that every backend has, and "less" for "greater", which is the form
    /// in which they recognize a minimum or maximum.
    fn compare_floats(&mut self, predicate: CmpFPredicate, x: ir::Value, y: ir::Value) -> ir::Value {
        use CmpFPredicate::*;
        match predicate {
            Oeq => self.ins().fcmp(FloatCC::Equal, x, y),
            Une => self.ins().fcmp(FloatCC::NotEqual, x, y),
            Olt => self.ins().fcmp(FloatCC::LessThan, x, y),
            Ole => self.ins().fcmp(FloatCC::LessThanOrEqual, x, y),
            Ogt => self.ins().fcmp(FloatCC::LessThan, y, x),
            Oge => self.ins().fcmp(FloatCC::LessThanOrEqual, y, x),
            Ord => self.ins().fcmp(FloatCC::Ordered, x, y),
            Uno => self.ins().fcmp(FloatCC::Unordered, x, y),
            One => {
                let (less, greater) = (self.compare_floats(Olt, x, y), self.compare_floats(Ogt, x, y));
                self.ins().bor(less, greater)
            }
            AlwaysFalse => self.constant(self.type_of(x).as_truthy(), 0),
            Ueq | Ult | Ule | Ugt | Uge | AlwaysTrue => {
                let opposite = self.compare_floats(predicate.inverted(), x, y);
                if self.type_of(x).is_vector() { self.ins().bnot(opposite) } else { self.ins().bxor_imm_u(opposite, 1) }
            }
        }
    }
}

/// When an integer minimum or maximum is its first operand.
fn first_wins(opcode: Opcode) -> Option<IntCC> {
    match opcode {
        Opcode::Smin => Some(IntCC::SignedLessThan),
        Opcode::Umin => Some(IntCC::UnsignedLessThan),
        Opcode::Smax => Some(IntCC::SignedGreaterThan),
        Opcode::Umax => Some(IntCC::UnsignedGreaterThan),
        _ => None,
    }
}

fn integer_condition(predicate: CmpIPredicate) -> IntCC {
    match predicate {
        CmpIPredicate::Eq => IntCC::Equal,
        CmpIPredicate::Ne => IntCC::NotEqual,
        CmpIPredicate::Slt => IntCC::SignedLessThan,
        CmpIPredicate::Sle => IntCC::SignedLessThanOrEqual,
        CmpIPredicate::Sgt => IntCC::SignedGreaterThan,
        CmpIPredicate::Sge => IntCC::SignedGreaterThanOrEqual,
        CmpIPredicate::Ult => IntCC::UnsignedLessThan,
        CmpIPredicate::Ule => IntCC::UnsignedLessThanOrEqual,
        CmpIPredicate::Ugt => IntCC::UnsignedGreaterThan,
        CmpIPredicate::Uge => IntCC::UnsignedGreaterThanOrEqual,
    }
}
