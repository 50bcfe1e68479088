//! The types of the core, and the room that their values take, whichever generator compiles them.

use spirula_dialects::{func, gpu};
use spirula_ir::{FunctionType, Key, Module, Op, Type, TypeData, VectorType};

/// Code grows with the length, so a longer vector would keep the generators busy for too long.
const MAX_LANES: i64 = 1 << 16;

/// The size of a number, of a flat buffer's address or of a function's. An `i1` is a byte.
#[inline]
pub(super) fn scalar_bytes(m: &Module, ty: Type) -> Option<usize> {
    match ty {
        // Only in a leaf, next to its conversion.
        Type::F16 => Some(2),
        Type::I32 | Type::F32 => Some(4),
        Type::INDEX | Type::I64 | Type::F64 => Some(8),
        _ => match *m.type_data(ty) {
            TypeData::Integer { width: width @ (1 | 8 | 16 | 32 | 64 | 128), .. } => Some(width.div_ceil(8) as usize),
            TypeData::MemRef(ref buffer) if buffer.shape.len() == 1 => scalar_bytes(m, buffer.element).and(Some(8)),
            TypeData::Function(_) => Some(8),
            _ => None,
        },
    }
}

/// `ty`, if it is a vector with a shape that the core has.
#[inline]
pub(super) fn core_vector(m: &Module, ty: Type) -> Option<&VectorType> {
    m.as_vector(ty).filter(|vector| vector.shape.len() <= 1 && vector.scalable == 0 && vector.lanes() <= MAX_LANES)
}

/// The size of a value as an argument or in a global, or `None` for a type outside the core.
#[inline]
pub(super) fn value_bytes(m: &Module, ty: Type) -> Option<usize> {
    let padded =
        |vector: &VectorType| Some((scalar_bytes(m, vector.element)? * vector.lanes() as usize).next_power_of_two());
    let token = || m.type_as::<gpu::AsyncToken>(ty).map(|_| 0);
    scalar_bytes(m, ty).or_else(|| padded(core_vector(m, ty)?)).or_else(token)
}

/// How many words values of these types take.
pub(super) fn word_count(m: &Module, types: &[Type]) -> usize {
    types.iter().map(|&ty| value_bytes(m, ty).unwrap_or(0).div_ceil(8)).sum()
}

/// The type that a `func.func` has now.
pub(super) fn function_type(m: &Module, function: Op) -> &FunctionType {
    m.as_function(func::Func(function).function_type(m)).expect("verified")
}

/// The `alignment` of an allocation or a global, or 0.
pub(super) fn requested_alignment(m: &Module, op: Op) -> usize {
    const ALIGNMENT: Key = Key::new("alignment");
    m.attr(op, ALIGNMENT).and_then(|alignment| m.as_int(alignment)).unwrap_or(0) as usize
}
