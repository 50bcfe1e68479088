//! Arithmetic in C++. What may overflow is computed unsigned, and what is poison gets some value.

use spirula_dialects::arith::{self, CmpFPredicate, CmpIPredicate};
use spirula_dialects::emitc::{self, CmpPredicate, OpaqueAttr, OpaqueType, PtrDiffT};
use spirula_dialects::eval::{Cast, FloatOp, IntOp, Operation};
use spirula_ir::prelude::*;

use super::emitter::Emitter;
use super::library::{self, Callee};
use super::term::Term;

fn math(operation: Operation, operands: &[Term]) -> Option<Term> {
    let &(_, name) = library::MATH_FUNCTIONS.iter().find(|function| function.0 == operation)?;
    Some(Term::call(Callee::standard(name, &["cmath"]), None, operands, operands[0].ty))
}

impl Emitter<'_> {
    fn width(&self, ty: Type) -> u32 {
        self.bit_width(ty).unwrap_or(if ty == self.cpp.wide { 128 } else { 64 })
    }

    fn unsigned_type(&mut self, width: u32) -> Type {
        match width {
            1 => Type::I1,
            128 => OpaqueType::get(self, "unsigned __int128"),
            _ => self.intern_type(TypeData::Integer { width, signedness: Signedness::Unsigned }),
        }
    }

    /// The type in which C++ reads the bits of an integer as signed, or as unsigned.
    pub(super) fn read_as(&mut self, ty: Type, is_signed: bool) -> Type {
        match (ty == Type::INDEX, is_signed) {
            (true, true) => self.dialect_type(PtrDiffT),
            (false, false) => self.unsigned_type(self.width(ty)),
            _ => ty,
        }
    }

    pub(super) fn reading(&mut self, term: &Term, is_signed: bool) -> Term {
        let ty = self.read_as(term.ty, is_signed);
        term.clone().cast(ty)
    }

    /// An integer as one whose arithmetic wraps. Narrow ones would be promoted to `int`, which does not.
    pub(super) fn wrapping(&mut self, term: &Term) -> Term {
        if self.width(term.ty) < 32 { term.clone().cast(self.unsigned_type(32)) } else { self.reading(term, false) }
    }

    /// The C++ for an operation that gives a `ty`; `None` for one that expansion should have removed.
    pub(super) fn operation(&mut self, operation: Operation, operands: &[Term], ty: Type) -> Option<Term> {
        let term = match (operation, operands) {
            (Operation::Int(int), [x]) => self.unary_int(int, x)?,
            (Operation::Int(int), [x, y]) => self.binary_int(int, x, y)?,
            (Operation::Float(float), _) => float_operation(float, operands)?,
            (Operation::Function(_), _) => math(operation, operands)?,
            (Operation::Cast(cast), [x]) => self.conversion(cast, x, ty)?,
            (Operation::CmpI(predicate), [x, y]) => self.compare_ints(predicate, x, y),
            (Operation::CmpF(predicate), [x, y]) => compare_floats(predicate, x, y),
            (Operation::Select, [condition, yes, no]) => condition.clone().choose(yes.clone(), no.clone()),
            _ => return None,
        };
        Some(term.cast(ty))
    }

    fn unary_int(&mut self, int: IntOp, x: &Term) -> Option<Term> {
        let callee = match int {
            IntOp::Abs => {
                let (bits, zero) = (self.wrapping(x), Term::literal(x.ty, 0));
                let is_negative = self.reading(x, true).compare(CmpPredicate::Lt, zero);
                return Some(is_negative.choose(bits.clone().prefix(emitc::UnaryMinus::DEF), bits));
            }
            IntOp::LeadingZeros => library::LEADING_ZEROS,
            IntOp::CountOnes => library::COUNT_ONES,
            _ => return None,
        };
        let bits = self.reading(x, false);
        let ty = bits.ty;
        Some(Term::call(callee, None, [bits], ty))
    }

    fn binary_int(&mut self, int: IntOp, x: &Term, y: &Term) -> Option<Term> {
        use IntOp::*;
        let (width, is_signed) = (self.width(x.ty), matches!(int, DivS | RemS | ShrS | MinS | MaxS | MulHighS));
        let (left, right) = (self.reading(x, is_signed), self.reading(y, is_signed));
        // Shifting by the width or more is only poison.
        let amount = y.clone().with(emitc::BitwiseAnd::DEF, u64::from(width) - 1);
        Some(match int {
            Add => self.wrapping(x).infix(emitc::Add::DEF, self.wrapping(y)),
            Sub => self.wrapping(x).infix(emitc::Sub::DEF, self.wrapping(y)),
            Mul => self.wrapping(x).infix(emitc::Mul::DEF, self.wrapping(y)),
            DivS | DivU => left.infix(emitc::Div::DEF, right),
            RemU => left.infix(emitc::Rem::DEF, right),
            RemS => {
                // Any remainder by -1 is 0, but C++ leaves that of the least number undefined.
                let is_minus_one = right.clone().compare(CmpPredicate::Eq, Term::literal(right.ty, -1));
                left.infix(emitc::Rem::DEF, is_minus_one.choose(Term::literal(right.ty, 1), right))
            }
            And => x.clone().infix(emitc::BitwiseAnd::DEF, y.clone()),
            Or => x.clone().infix(emitc::BitwiseOr::DEF, y.clone()),
            Xor => x.clone().infix(emitc::BitwiseXor::DEF, y.clone()),
            Shl => self.wrapping(x).infix(emitc::BitwiseLeftShift::DEF, amount),
            ShrS | ShrU => left.infix(emitc::BitwiseRightShift::DEF, amount),
            MinS | MinU => left.compare(CmpPredicate::Lt, right).choose(x.clone(), y.clone()),
            MaxS | MaxU => left.compare(CmpPredicate::Gt, right).choose(x.clone(), y.clone()),
            MulHighS | MulHighU => {
                let double = self.unsigned_type(if width > 32 { 128 } else { 64 });
                let product = left.cast(double).infix(emitc::Mul::DEF, right.cast(double));
                product.with(emitc::BitwiseRightShift::DEF, width.into())
            }
            _ => return None,
        })
    }

    fn compare_ints(&mut self, predicate: CmpIPredicate, x: &Term, y: &Term) -> Term {
        use CmpIPredicate::*;
        let order = match predicate {
            Eq => return x.clone().compare(CmpPredicate::Eq, y.clone()),
            Ne => return x.clone().compare(CmpPredicate::Ne, y.clone()),
            Slt | Ult => CmpPredicate::Lt,
            Sle | Ule => CmpPredicate::Le,
            Sgt | Ugt => CmpPredicate::Gt,
            Sge | Uge => CmpPredicate::Ge,
        };
        self.reading(x, predicate.is_signed()).compare(order, self.reading(y, predicate.is_signed()))
    }

    fn conversion(&mut self, cast: Cast, x: &Term, ty: Type) -> Option<Term> {
        let through = |this: &mut Self, callee, ty| Term::call(callee, Some(this.type_attr(ty)), [x.clone()], ty);
        Some(match cast {
            Cast::Trunc | Cast::IndexS | Cast::IndexU if ty == Type::I1 => x.clone().with(emitc::BitwiseAnd::DEF, 1),
            Cast::ExtS | Cast::IndexS if x.ty == Type::I1 => x.clone().cast(ty).prefix(emitc::UnaryMinus::DEF),
            Cast::Trunc | Cast::ExtF | Cast::TruncF => x.clone(),
            Cast::ExtS | Cast::IndexS | Cast::SignedToFloat => self.reading(x, true),
            Cast::ExtU | Cast::IndexU | Cast::UnsignedToFloat => self.reading(x, false),
            Cast::FloatToSigned | Cast::FloatToUnsigned => {
                let integer = self.read_as(ty, cast == Cast::FloatToSigned);
                through(self, library::TO_INTEGER, integer)
            }
            Cast::Bits => through(self, library::BIT_CAST, ty),
            Cast::ScalingExtF | Cast::ScalingTruncF => return None,
        })
    }

    pub(super) fn constant_op(&mut self, op: Op, ty: Type) -> Result<Value> {
        let mut value = arith::Constant(op).value(self);
        let bits = self.scalar_bits(value).ok_or_else(|| self.unsupported(op))?;
        if !self.has_literal(ty, bits) {
            let text = self.exact_number(ty, bits);
            value = OpaqueAttr::get(self, &text);
        }
        Ok(emitc::Constant::build(self, value, ty).result(self))
    }

    /// Whether the usual literal for a number has exactly its bits, and needs no header.
    pub(super) fn has_literal(&self, ty: Type, bits: u128) -> bool {
        match ty {
            Type::I64 => bits != 1 << 63,
            Type::INDEX => bits < 1 << 63,
            _ => self.float_kind(ty).map_or(ty != self.cpp.wide, |kind| kind.to_f64(bits).is_finite()),
        }
    }

    /// The C++ for any number, from its bits.
    pub(super) fn exact_number(&mut self, ty: Type, bits: u128) -> String {
        let name = emitc::spell_type(self, ty).unwrap_or_default();
        if ty == self.cpp.wide {
            format!("{name}((unsigned {name}) {:#x}u << 64 | {:#x}u)", bits >> 64, bits as u64)
        } else if self.is_float(ty) {
            self.cpp.will_call(library::BIT_CAST);
            format!("{}<{name}>(uint{}_t({bits:#x}u))", library::BIT_CAST.name, self.width(ty))
        } else {
            format!("{name}({bits:#x}u)")
        }
    }
}

fn float_operation(float: FloatOp, operands: &[Term]) -> Option<Term> {
    let infix = |operator| operands[0].clone().infix(operator, operands[1].clone());
    Some(match float {
        FloatOp::Add => infix(emitc::Add::DEF),
        FloatOp::Sub => infix(emitc::Sub::DEF),
        FloatOp::Mul => infix(emitc::Mul::DEF),
        FloatOp::Div => infix(emitc::Div::DEF),
        FloatOp::Neg => operands[0].clone().prefix(emitc::UnaryMinus::DEF),
        _ => math(float.into(), operands)?,
    })
}

fn compare_floats(predicate: CmpFPredicate, x: &Term, y: &Term) -> Term {
    use CmpFPredicate::*;
    let test = |order| x.clone().compare(order, y.clone());
    match predicate {
        AlwaysFalse => Term::literal(Type::I1, false),
        Oeq => test(CmpPredicate::Eq),
        Ogt => test(CmpPredicate::Gt),
        Oge => test(CmpPredicate::Ge),
        Olt => test(CmpPredicate::Lt),
        Ole => test(CmpPredicate::Le),
        Une => test(CmpPredicate::Ne),
        One => test(CmpPredicate::Lt).infix(emitc::LogicalOr::DEF, test(CmpPredicate::Gt)),
        Ord => test(CmpPredicate::Lt).infix(emitc::LogicalOr::DEF, test(CmpPredicate::Ge)),
        _ => compare_floats(predicate.inverted(), x, y).prefix(emitc::LogicalNot::DEF),
    }
}
