//! The types that the dialect's ops accept. Integers may have any signedness.

use spirula_ir::{Module, Signedness, Type, TypeConstraint};

use super::{CooperativeMatrixType, MatrixType, PointerType, StructType, is_spirv_type};

type Test = fn(&Module, Type) -> bool;

pub(in crate::spirv) fn is_int(m: &Module, ty: Type) -> bool {
    ty == Type::I32 || ty != Type::INDEX && matches!(m.int_width(ty), Some(8 | 16 | 32 | 64))
}

fn is_int32(m: &Module, ty: Type) -> bool {
    m.int_width(ty) == Some(32)
}

fn is_unsigned(m: &Module, ty: Type) -> bool {
    is_int(m, ty) && m.signedness(ty) != Some(Signedness::Signed)
}

fn is_float(_: &Module, ty: Type) -> bool {
    matches!(ty, Type::F32 | Type::F16 | Type::F64)
}

fn is_any_float(m: &Module, ty: Type) -> bool {
    is_float(m, ty) || ty == Type::BF16
}

pub(in crate::spirv) fn is_scalar(m: &Module, ty: Type) -> bool {
    is_int(m, ty) || is_any_float(m, ty) || m.int_width(ty) == Some(1)
}

/// The length of a vector that SPIR-V has, if its lanes pass a test.
fn length_of(m: &Module, ty: Type, lane: Test) -> Option<i64> {
    let vector = m.as_vector(ty).filter(|vector| vector.scalable == 0 && lane(m, vector.element))?;
    if let [length @ (2 | 3 | 4 | 8 | 16)] = vector.shape[..] { Some(length) } else { None }
}

/// Whether a scalar passes a test, or the lanes of a vector do.
pub(in crate::spirv) fn lanes_are(m: &Module, ty: Type, lane: Test) -> bool {
    lane(m, ty) || length_of(m, ty, lane).is_some()
}

fn elements_are(m: &Module, ty: Type, element: Test) -> bool {
    lanes_are(m, ty, element) || m.type_as::<CooperativeMatrixType>(ty).is_some_and(|it| element(m, it.element))
}

fn is_pointer(m: &Module, ty: Type) -> bool {
    m.type_as::<PointerType>(ty).is_some()
}

macro_rules! constraints {
    ($($name:ident = $summary:literal, $accepts:expr;)*) => {
        $(pub(in crate::spirv) const $name: TypeConstraint = TypeConstraint::new($summary, $accepts);)*
    };
}

constraints! {
    VALUE = "a SPIR-V type", is_spirv_type;
    BOOLS = "i1, or a vector of it", |m, ty| lanes_are(m, ty, |_, lane| lane == Type::I1);
    INT = "an 8/16/32/64-bit integer", is_int;
    INT32 = "a 32-bit integer", is_int32;
    UNSIGNED = "a signless or unsigned 8/16/32/64-bit integer", is_unsigned;
    INTS = "an 8/16/32/64-bit integer, or a vector of them", |m, ty| lanes_are(m, ty, is_int);
    INT16S = "i16, or a vector of it", |m, ty| lanes_are(m, ty, |m, lane| m.int_width(lane) == Some(16));
    INT32S = "a 32-bit integer, or a vector of them", |m, ty| lanes_are(m, ty, is_int32);
    I32S = "i32, or a vector of it", |m, ty| lanes_are(m, ty, |_, lane| lane == Type::I32);
    INT32_PAIR = "a vector of two 32-bit integers", |m, ty| length_of(m, ty, is_int32) == Some(2);
    INT_ELEMENTS = "an 8/16/32/64-bit integer, or a vector or cooperative matrix of them",
        |m, ty| elements_are(m, ty, is_int);
    BALLOT = "a vector of four signless or unsigned integers", |m, ty| length_of(m, ty, is_unsigned) == Some(4);
    REAL = "a 16/32/64-bit float", is_float;
    ANY_REAL = "a 16/32/64-bit float or bf16", is_any_float;
    REALS = "a 16/32/64-bit float, or a vector of them", |m, ty| lanes_are(m, ty, is_float);
    SHORT_REALS = "a 16/32-bit float, or a vector of them",
        |m, ty| lanes_are(m, ty, |_, lane| matches!(lane, Type::F16 | Type::F32));
    F32S = "f32, or a vector of it", |m, ty| lanes_are(m, ty, |_, lane| lane == Type::F32);
    F32_PAIR = "vector<2xf32>", |m, ty| length_of(m, ty, |_, lane| lane == Type::F32) == Some(2);
    F32_QUAD = "vector<4xf32>", |m, ty| length_of(m, ty, |_, lane| lane == Type::F32) == Some(4);
    DOUBLE = "f64", |_, ty| ty == Type::F64;
    REAL_VECTOR = "a vector of 16/32/64-bit floats", |m, ty| length_of(m, ty, is_float).is_some();
    ANY_REAL_VECTOR = "a vector of 16/32/64-bit floats or of bf16", |m, ty| length_of(m, ty, is_any_float).is_some();
    REAL_ELEMENTS = "a 16/32/64-bit float, or a vector or cooperative matrix of them",
        |m, ty| elements_are(m, ty, is_float);
    ANY_REAL_ELEMENTS = "a float, or a vector or cooperative matrix of them", |m, ty| elements_are(m, ty, is_any_float);
    NUMBER = "an 8/16/32/64-bit integer or a float", |m, ty| is_int(m, ty) || is_any_float(m, ty);
    LANE = "a SPIR-V scalar", is_scalar;
    LANES = "a SPIR-V scalar or vector", |m, ty| lanes_are(m, ty, is_scalar);
    SHORT_VECTOR = "a vector of 2/3/4/8/16 SPIR-V scalars", |m, ty| length_of(m, ty, is_scalar).is_some();
    LANES_OR_POINTER = "a SPIR-V scalar, vector or pointer", |m, ty| lanes_are(m, ty, is_scalar) || is_pointer(m, ty);
    POINTER = "a SPIR-V pointer", is_pointer;
    STRUCT = "a SPIR-V struct", |m, ty| m.type_as::<StructType>(ty).is_some();
    MATRIX = "a SPIR-V matrix", |m, ty| m.type_as::<MatrixType>(ty).is_some();
    COOPERATIVE_MATRIX = "a SPIR-V cooperative matrix", |m, ty| m.type_as::<CooperativeMatrixType>(ty).is_some();
    ANY_MATRIX = "a SPIR-V matrix or cooperative matrix of floats",
        |m, ty| (MATRIX.accepts)(m, ty) || (COOPERATIVE_MATRIX.accepts)(m, ty) && elements_are(m, ty, is_float);
    COMPOSITE = "a SPIR-V vector, array, struct or matrix",
        |m, ty| is_spirv_type(m, ty) && !is_scalar(m, ty) && !is_pointer(m, ty);
}
