//! The ops that combine lanes: products, matrices, geometric functions and packing.

use smallvec::smallvec;
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{Cast, FloatOp, IntOp};
use spirula_dialects::math::MathBuild;
use spirula_dialects::spirv::*;
use spirula_ir::prelude::*;

use super::arithmetic::{clamp, float_like, if_less, regroup, resize_float, with_float};

/// The scalars of an op's result, which have `types`.
pub fn raise(b: &mut Builder, op: Op, x: &[Values], types: &[Type]) -> Option<Values> {
    let columns = |b: &Builder, index| component_count(b, b.ty(b.operand(op, index))).unwrap_or(1) as usize;
    Some(match b.kind(op) {
        Dot::KIND => smallvec![dot(b, &x[0], &x[1])],
        MatrixTimesVector::KIND | MatrixTimesMatrix::KIND | VectorTimesMatrix::KIND => {
            product(b, &x[0], &x[1], columns(b, 0))
        }
        OuterProduct::KIND => product(b, &x[0], &x[1], 1),
        Transpose::KIND => transpose(&x[0], x[0].len() / columns(b, 0)),
        GlDeterminant::KIND => smallvec![determinant(b, &x[0])],
        GlMatrixInverse::KIND => inverse(b, &x[0]),
        GlLength::KIND => smallvec![length(b, &x[0])],
        GlDistance::KIND => {
            let apart = each(b, FloatOp::Sub, &x[0], &x[1]);
            smallvec![length(b, &apart)]
        }
        GlNormalize::KIND => {
            let length = length(b, &x[0]);
            each(b, FloatOp::Div, &x[0], &[length])
        }
        GlCross::KIND if x[0].len() == 3 => {
            let turned = |vector: &[Value], by: usize| [0, 1, 2].map(|lane| vector[(lane + by) % 3]);
            let [plus, minus] = [1, 2].map(|by| each(b, FloatOp::Mul, &turned(&x[0], by), &turned(&x[1], 3 - by)));
            each(b, FloatOp::Sub, &plus, &minus)
        }
        GlFaceForward::KIND => {
            let (facing, zero) = (dot(b, &x[2], &x[1]), b.const_zero(types[0]));
            let face = |&lane| {
                let flipped = b.negf(lane);
                if_less(b, facing, zero, lane, flipped)
            };
            x[0].iter().map(face).collect()
        }
        GlReflect::KIND => {
            let cosine = dot(b, &x[1], &x[0]);
            let twice = b.addf(cosine, cosine);
            let along = each(b, FloatOp::Mul, &x[1], &[twice]);
            each(b, FloatOp::Sub, &x[0], &along)
        }
        GlRefract::KIND => refract(b, &x[0], &x[1], x[2][0]),
        GlPackHalf2x16::KIND => {
            let halves: Values = x[0].iter().map(|&lane| resize_float(b, lane, Type::F16)).collect();
            regroup(b, &halves, types)
        }
        GlUnpackHalf2x16::KIND => {
            regroup(b, &x[0], &[Type::F16; 2]).into_iter().map(|it| resize_float(b, it, Type::F32)).collect()
        }
        GlPackSnorm4x8::KIND | GlPackSnorm2x16::KIND => pack(b, &x[0], true),
        GlPackUnorm4x8::KIND | GlPackUnorm2x16::KIND => pack(b, &x[0], false),
        GlUnpackSnorm4x8::KIND | GlUnpackSnorm2x16::KIND => unpack(b, &x[0], types.len(), true),
        GlUnpackUnorm4x8::KIND | GlUnpackUnorm2x16::KIND => unpack(b, &x[0], types.len(), false),
        SDot::KIND | SDotAccSat::KIND => smallvec![integer_dot(b, x, [true, true], types[0])],
        UDot::KIND | UDotAccSat::KIND => smallvec![integer_dot(b, x, [false, false], types[0])],
        SUDot::KIND | SUDotAccSat::KIND => smallvec![integer_dot(b, x, [true, false], types[0])],
        _ => return None,
    })
}

/// Combines the lanes of `left` with those of `right`, or with its only one.
fn each(b: &mut Builder, operation: FloatOp, left: &[Value], right: &[Value]) -> Values {
    left.iter().zip(right.iter().cycle()).map(|(&left, &right)| b.apply(operation.into(), &[left, right])).collect()
}

fn dot(b: &mut Builder, left: &[Value], right: &[Value]) -> Value {
    each(b, FloatOp::Mul, left, right).into_iter().reduce(|sum, term| b.addf(sum, term)).expect("a vector has lanes")
}

fn length(b: &mut Builder, vector: &[Value]) -> Value {
    if let &[scalar] = vector {
        return b.absf(scalar);
    }
    let square = dot(b, vector, vector);
    b.sqrt(square)
}

fn transpose(matrix: &[Value], rows: usize) -> Values {
    (0..rows).flat_map(|row| matrix[row..].iter().copied().step_by(rows)).collect()
}

/// The product of two matrices, where `left` has `inner` columns and `right` as many rows.
fn product(b: &mut Builder, left: &[Value], right: &[Value], inner: usize) -> Values {
    let rows = transpose(left, left.len() / inner);
    let pairs = right.chunks(inner).flat_map(|column| rows.chunks(inner).map(move |row| (row, column)));
    pairs.map(|(row, column)| dot(b, row, column)).collect()
}

/// The signed determinant of a square matrix without the row and the column of one element.
fn cofactor(b: &mut Builder, matrix: &[Value], element: usize) -> Value {
    let size = matrix.len().isqrt();
    let is_kept = |at: &usize| at / size != element / size && at % size != element % size;
    let minor = determinant(b, &(0..matrix.len()).filter(is_kept).map(|at| matrix[at]).collect::<Values>());
    if (element / size + element % size).is_multiple_of(2) { minor } else { b.negf(minor) }
}

fn determinant(b: &mut Builder, matrix: &[Value]) -> Value {
    if let &[only] = matrix {
        return only;
    }
    let cofactors: Values = (0..matrix.len().isqrt()).map(|row| cofactor(b, matrix, row)).collect();
    dot(b, &cofactors, matrix)
}

fn inverse(b: &mut Builder, matrix: &[Value]) -> Values {
    let size = matrix.len().isqrt();
    let cofactors: Values = (0..matrix.len()).map(|element| cofactor(b, matrix, element)).collect();
    let determinant = dot(b, &cofactors[..size], matrix);
    each(b, FloatOp::Div, &transpose(&cofactors, size), &[determinant])
}

fn refract(b: &mut Builder, incident: &[Value], normal: &[Value], eta: Value) -> Values {
    let cosine = dot(b, normal, incident);
    let ([zero, one], ty) = ([0.0, 1.0].map(|it| float_like(b, cosine, it)), b.ty(cosine));
    let eta = resize_float(b, eta, ty);
    let [cosine_squared, eta_squared] = [cosine, eta].map(|it| b.mulf(it, it));
    let sine_squared = b.subf(one, cosine_squared);
    let bent_sine_squared = b.mulf(eta_squared, sine_squared);
    let bent_cosine_squared = b.subf(one, bent_sine_squared);
    let (scaled, bent_cosine) = (b.mulf(eta, cosine), b.sqrt(bent_cosine_squared));
    let depth = b.addf(scaled, bent_cosine);
    let (onward, inward) = (each(b, FloatOp::Mul, incident, &[eta]), each(b, FloatOp::Mul, normal, &[depth]));
    let bent = each(b, FloatOp::Sub, &onward, &inward);
    bent.into_iter().map(|lane| if_less(b, bent_cosine_squared, zero, zero, lane)).collect()
}

/// The type of each of `lanes` integers in a word, and the one that stands for 1.0.
fn fixed_point(b: &mut Builder, lanes: usize, is_signed: bool) -> (Type, f64) {
    let bits = 32 / lanes as u32;
    (b.int_type(bits), f64::from((1u32 << (bits - u32::from(is_signed))) - 1))
}

fn pack(b: &mut Builder, lanes: &[Value], is_signed: bool) -> Values {
    let (ty, scale) = fixed_point(b, lanes.len(), is_signed);
    let [low, high] = [if is_signed { -1.0 } else { 0.0 }, 1.0].map(|it| b.const_float(Type::F32, it));
    let quantize = |&lane| {
        let clamped = clamp(b, lane, low, high);
        let scaled = with_float(b, FloatOp::Mul, clamped, scale);
        let rounded = b.roundeven(scaled);
        let integer = b.operation(Cast::FloatToSigned.into(), &[rounded], Type::I32);
        b.resize(integer, ty, is_signed)
    };
    let integers: Values = lanes.iter().map(quantize).collect();
    regroup(b, &integers, &[Type::I32])
}

fn unpack(b: &mut Builder, word: &[Value], lanes: usize, is_signed: bool) -> Values {
    let (ty, scale) = fixed_point(b, lanes, is_signed);
    let (integers, least) = (regroup(b, word, &vec![ty; lanes]), b.const_float(Type::F32, -1.0));
    let expand = |integer| {
        let wide = b.resize(integer, Type::I32, is_signed);
        let float = b.operation(Cast::SignedToFloat.into(), &[wide], Type::F32);
        let scaled = with_float(b, FloatOp::Div, float, scale);
        if is_signed { if_less(b, scaled, least, least, scaled) } else { scaled }
    };
    integers.into_iter().map(expand).collect()
}

fn integer_dot(b: &mut Builder, x: &[Values], is_signed: [bool; 2], ty: Type) -> Value {
    let [left, right] = [0, 1].map(|side| {
        let lanes = if x[side].len() == 1 { regroup(b, &x[side], &[Type::I8; 4]) } else { x[side].clone() };
        lanes.into_iter().map(|lane| b.resize(lane, ty, is_signed[side])).collect::<Values>()
    });
    let products: Values = left.into_iter().zip(right).map(|(left, right)| b.muli(left, right)).collect();
    let dot = products.into_iter().reduce(|sum, term| b.addi(sum, term)).expect("a vector has lanes");
    x.get(2).map_or(dot, |accumulator| add_saturating(b, dot, accumulator[0], is_signed[0]))
}

/// The sum has wrapped if it moved from `x` in the other direction than `y` points.
fn add_saturating(b: &mut Builder, x: Value, y: Value, is_signed: bool) -> Value {
    let sum = b.addi(x, y);
    let fell = b.cmpi(if is_signed { CmpIPredicate::Slt } else { CmpIPredicate::Ult }, sum, x);
    let should_fall = if is_signed { b.with_const(CmpIPredicate::Slt, y, 0) } else { b.const_bool(false) };
    let (ones, wrapped) = (b.const_like(x, -1), b.xori(fell, should_fall));
    let greatest = b.with_const(IntOp::ShrU, ones, is_signed.into());
    let least = b.not(greatest);
    let limit = b.select(should_fall, least, greatest);
    b.select(wrapped, limit, sum)
}
