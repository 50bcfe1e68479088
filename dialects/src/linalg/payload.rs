//! The bodies of named ops. They are built op by op as MLIR builds them, with nothing folded.

use spirula_ir::prelude::*;

use super::{ElementwiseKind, Index, TypeFn, Yield, element_of};
use crate::arith::{self, ArithBuild};
use crate::complex::{self, part_type};
use crate::eval::{Cast, FloatOp, Function, IntOp, Operation};

/// What a named op computes from one element of each operand.
#[derive(Clone, Copy)]
pub(super) enum Payload {
    /// The input as it is.
    Move,
    /// The input in the output's type.
    Convert,
    /// A function of the inputs.
    Apply(ElementwiseKind),
    /// The function that the op's `kind` names.
    ApplyKind,
    /// `output + a * b`, in the output's type.
    MultiplyAdd,
    /// `output + (a - zero_a) * (b - zero_b)`, in the output's type.
    QuantizedMultiplyAdd,
    /// A function of the output and the first input. The second only gives the window's shape.
    Pool(ElementwiseKind),
    /// A number between the first two inputs, from a hash of the index and the third.
    Random,
}

/// Why a body cannot be built.
type Refusal = String;

impl Payload {
    /// Builds the body for operands of these types. `attr` looks up the op's attributes.
    pub fn build(
        self,
        b: &mut Builder,
        region: Region,
        types: &[Type],
        attr: impl Fn(Key) -> Option<Attr>,
    ) -> Result<(), Refusal> {
        let kind = attr(key!("kind")).and_then(|kind| ElementwiseKind::read(b, kind));
        let payload = match self {
            Payload::ApplyKind => Payload::Apply(kind.ok_or("needs a 'kind'")?),
            other => other,
        };
        if types.len() != payload.inputs() + 1 {
            return Err(format!("needs {} inputs and 1 output, but has {} operands", payload.inputs(), types.len()));
        }
        let is_unsigned = attr(key!("cast")).and_then(|cast| TypeFn::read(b, cast)) == Some(TypeFn::CastUnsigned)
            || matches!(self, Payload::Pool(ElementwiseKind::MaxUnsigned | ElementwiseKind::MinUnsigned));
        let elements: Types = types.iter().map(|&ty| element_of(b, ty)).collect();
        b.fill_region(region, &elements, |b, elements| {
            let value = payload.compute(&mut Body { b, is_unsigned }, elements)?;
            Yield::build(b, &[value]);
            Ok(())
        })
    }

    fn inputs(self) -> usize {
        match self {
            Payload::Move | Payload::Convert | Payload::ApplyKind => 1,
            Payload::Apply(kind) => kind.arity(),
            Payload::MultiplyAdd | Payload::Pool(_) => 2,
            Payload::Random => 3,
            Payload::QuantizedMultiplyAdd => 4,
        }
    }

    fn compute(self, body: &mut Body, elements: &[Value]) -> Result<Value, Refusal> {
        use ElementwiseKind::{Add, Mul, Sub};
        let (&output, inputs) = elements.split_last().expect("the operands are counted");
        let ty = body.b.ty(output);
        match self {
            Payload::Move | Payload::ApplyKind => Ok(inputs[0]),
            Payload::Convert => Ok(body.convert(inputs[0], ty)),
            Payload::Apply(kind) => body.apply(kind, inputs),
            Payload::MultiplyAdd | Payload::QuantizedMultiplyAdd => {
                let mut factor = |side: usize| {
                    let value = body.convert(inputs[side], ty);
                    let Some(&zero) = inputs.get(2 + side) else { return Ok(value) };
                    let zero = body.convert(zero, ty);
                    body.apply(Sub, &[value, zero])
                };
                let factors = [factor(0)?, factor(1)?];
                let product = body.apply(Mul, &factors)?;
                body.apply(Add, &[output, product])
            }
            Payload::Pool(kind) => {
                let value = body.convert(inputs[0], ty);
                body.apply(kind, &[output, value])
            }
            Payload::Random => body.random(inputs[0], inputs[1], inputs[2]).map(|value| body.convert(value, ty)),
        }
    }
}

struct Body<'b, 'm> {
    b: &'b mut Builder<'m>,
    is_unsigned: bool,
}

impl Body<'_, '_> {
    /// The value in another type; itself where MLIR has no conversion, which the verifier then reports.
    fn convert(&mut self, value: Value, to: Type) -> Value {
        let (from, b) = (self.b.ty(value), &mut *self.b);
        if let Some(part) = part_type(b, to).filter(|&part| from != to && b.is_float(part)) {
            return self.complex_of(value, part, to);
        }
        let by_sign = |signed, unsigned| if self.is_unsigned { unsigned } else { signed };
        let (is_wider, is_narrower) = (b.bit_width(to) > b.bit_width(from), b.bit_width(to) < b.bit_width(from));
        let cast = match (b.is_integer(from), b.is_float(from), b.is_integer(to), b.is_float(to)) {
            (_, _, true, _) if from == Type::INDEX => Cast::IndexS,
            (true, _, true, _) if is_wider => by_sign(Cast::ExtS, Cast::ExtU),
            (true, _, true, _) if is_narrower => Cast::Trunc,
            (true, _, _, true) => by_sign(Cast::SignedToFloat, Cast::UnsignedToFloat),
            (_, true, true, _) => by_sign(Cast::FloatToSigned, Cast::FloatToUnsigned),
            (_, true, _, true) if is_wider => Cast::ExtF,
            (_, true, _, true) if is_narrower => Cast::TruncF,
            _ => return value,
        };
        Operation::from(cast).create(b, &[value], to)
    }

    fn complex_of(&mut self, value: Value, part: Type, to: Type) -> Value {
        let [real, imaginary] = match part_type(self.b, self.b.ty(value)) {
            Some(from) => [complex::Re::DEF, complex::Im::DEF]
                .map(|def| self.b.create_value(def, &[value], from))
                .map(|value| self.convert(value, part)),
            None => [self.convert(value, part), self.b.const_zero(part)],
        };
        complex::Create::build(self.b, real, imaginary, to).result(self.b)
    }

    fn apply(&mut self, kind: ElementwiseKind, operands: &[Value]) -> Result<Value, Refusal> {
        use ElementwiseKind::*;
        let b = &mut *self.b;
        let ty = b.ty(operands[usize::from(kind == Select)]);
        let on_complex = match kind {
            Add => Some(complex::Add::DEF),
            Sub => Some(complex::Sub::DEF),
            Mul => Some(complex::Mul::DEF),
            Div => Some(complex::Div::DEF),
            _ => None,
        };
        if let Some(def) = part_type(b, ty).and(on_complex) {
            return Ok(b.create_value(def, operands, ty));
        }
        let operation = match kind {
            Select => Some(Operation::Select),
            _ if b.is_float(ty) => on_floats(kind),
            _ if b.is_integer(ty) => on_integers(kind, ty == Type::I1).map(Operation::from),
            _ => None,
        };
        let operation = operation.ok_or_else(|| format!("cannot apply '{}' to '{}'", kind.keyword(), b.show(ty)))?;
        let operands = match kind {
            Reciprocal => Values::from_slice(&[b.const_float(ty, 1.0), operands[0]]),
            Square => Values::from_elem(operands[0], 2),
            _ => Values::from_slice(operands),
        };
        Ok(operation.create(b, &operands, ty))
    }

    fn integer(&mut self, number: i64, ty: Type) -> Value {
        let constant = self.b.const_int(Type::I64, number);
        self.convert(constant, ty)
    }

    /// Two steps of a linear congruential generator, scaled to lie between `least` and `greatest`.
    fn random(&mut self, least: Value, greatest: Value, seed: Value) -> Result<Value, Refusal> {
        use ElementwiseKind::{Add, Mul, Sub};
        let offset = self.integer(i32::MAX.into(), Type::F64);
        let [column, row] = [1, 0].map(|dim| {
            let index = Index::build(self.b, dim).result(self.b);
            self.convert(index, Type::I32)
        });
        let mut state = seed;
        for index in [row, column] {
            let sum = self.apply(Add, &[index, state])?;
            let multiplier = self.integer(1_103_515_245, Type::I32);
            let product = self.apply(Mul, &[sum, multiplier])?;
            let increment = self.integer(12_345, Type::I32);
            state = self.apply(Add, &[product, increment])?;
        }
        let signed = self.convert(state, Type::F64);
        let unsigned = self.apply(Add, &[offset, signed])?;
        let width = self.apply(Sub, &[greatest, least])?;
        let inverse_range = self.b.float_attr(Type::F64, 2.328_306_4e-10);
        let inverse_range = arith::Constant::build(self.b, inverse_range).result(self.b);
        let scale = self.apply(Mul, &[width, inverse_range])?;
        let scaled = self.apply(Mul, &[unsigned, scale])?;
        self.apply(Add, &[scaled, least])
    }
}

fn on_floats(kind: ElementwiseKind) -> Option<Operation> {
    use ElementwiseKind::*;
    Some(match kind {
        Exp => Function::Exp.into(),
        Log => Function::Log.into(),
        Rsqrt => Function::Rsqrt.into(),
        Tanh => Function::Tanh.into(),
        Erf => Function::Erf.into(),
        PowF => Function::Pow.into(),
        Abs => FloatOp::Abs.into(),
        Ceil => FloatOp::Ceil.into(),
        Floor => FloatOp::Floor.into(),
        NegF => FloatOp::Neg.into(),
        Round => FloatOp::Round.into(),
        Sqrt => FloatOp::Sqrt.into(),
        Add => FloatOp::Add.into(),
        Sub => FloatOp::Sub.into(),
        Mul | Square => FloatOp::Mul.into(),
        Div | Reciprocal => FloatOp::Div.into(),
        MaxSigned | MaxUnsigned => FloatOp::Maximum.into(),
        MinSigned | MinUnsigned => FloatOp::Minimum.into(),
        DivUnsigned | Select => return None,
    })
}

fn on_integers(kind: ElementwiseKind, is_bool: bool) -> Option<IntOp> {
    use ElementwiseKind::*;
    Some(match (kind, is_bool) {
        (Add, true) => IntOp::Or,
        (Mul, true) => IntOp::And,
        (Add, false) => IntOp::Add,
        (Sub, false) => IntOp::Sub,
        (Mul, false) => IntOp::Mul,
        (Div, false) => IntOp::DivS,
        (DivUnsigned, false) => IntOp::DivU,
        (MaxSigned, _) => IntOp::MaxS,
        (MinSigned, _) => IntOp::MinS,
        (MaxUnsigned, _) => IntOp::MaxU,
        (MinUnsigned, _) => IntOp::MinU,
        _ => return None,
    })
}
