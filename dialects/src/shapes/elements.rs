//! How an element lies in memory. It is the same on every device.

use spirula_ir::{Module, Type, TypeData};

/// The scalar type that an element consists of, and how many of them it takes, padding included.
///
/// Each row of a vector is padded to a power of two, and a memref is stored as its
/// [`parts`](super::parts). `None` for a type that cannot be stored.
pub fn element_scalars(m: &Module, element: Type) -> Option<(Type, i64)> {
    match m.type_data(element) {
        TypeData::Integer { .. } | TypeData::Index | TypeData::Float(_) => Some((element, 1)),
        TypeData::Complex(part) => Some((*part, 2)),
        TypeData::Vector(vector) if vector.scalable == 0 && m.is_scalar(vector.element) => {
            let (&row, outer) = vector.shape.split_last().unwrap_or((&1, &[]));
            let padded = i64::try_from((row as u64).checked_next_power_of_two()?).ok()?;
            Some((vector.element, outer.iter().try_fold(padded, |count, &size| count.checked_mul(size))?))
        }
        TypeData::MemRef(_) | TypeData::UnrankedMemRef { .. } => {
            Some((Type::INDEX, super::parts(m, element).len() as i64))
        }
        _ => None,
    }
}

/// The distance in bytes between neighbouring elements. A scalar takes a power of two of whole
/// bytes, so `i1` takes one, `index` eight, and `vector<3xf32>` sixteen.
pub fn element_bytes(m: &Module, element: Type) -> Option<u64> {
    let (scalar, count) = element_scalars(m, element)?;
    u64::from(m.bit_width(scalar)?.div_ceil(8)).next_power_of_two().checked_mul(count as u64)
}
