//! Vulkan's standard layout for storage buffers (std430).

use spirula_ir::prelude::*;

use super::{ArrayType, Decoration, MatrixType, Member, RuntimeArrayType, StructType, runtime_array_of};

/// The bytes that a type takes, and the multiple of bytes at which it starts.
#[derive(Clone, Copy)]
struct Extent {
    size: u32,
    alignment: u32,
}

impl Extent {
    fn stride(self) -> Option<u32> {
        self.size.checked_next_multiple_of(self.alignment)
    }
}

/// The type with the offsets and strides of std430, in place of any that it had. `None` if it has
/// no such layout: it holds a bool or a pointer, or takes more than 4 GiB.
pub fn with_layout(m: &mut Module, ty: Type) -> Option<Type> {
    Some(lay_out(m, ty)?.0)
}

/// The bytes that a type takes under std430; a run-time array counts as empty.
pub fn size_in_bytes(m: &mut Module, ty: Type) -> Option<u32> {
    Some(lay_out(m, ty)?.1.size)
}

fn vector_extent(m: &Module, ty: Type) -> Option<Extent> {
    let lane = m.bit_width(m.element_type(ty)).filter(|bits| bits % 8 == 0)? / 8;
    let lanes = m.as_vector(ty).map_or(1, |vector| vector.lanes() as u32);
    Some(Extent { size: lane * lanes, alignment: lane * lanes.next_power_of_two() })
}

fn lay_out(m: &mut Module, ty: Type) -> Option<(Type, Extent)> {
    if let Some(&array @ ArrayType { element, count, .. }) = m.type_as(ty) {
        let (element, extent) = lay_out(m, element)?;
        let stride = extent.stride()?;
        Some((
            m.dialect_type(ArrayType { element, stride, ..array }),
            Extent { size: stride.checked_mul(count)?, ..extent },
        ))
    } else if let Some(&RuntimeArrayType { element, .. }) = m.type_as(ty) {
        let (element, extent) = lay_out(m, element)?;
        Some((runtime_array_of(m, element, extent.stride()?), Extent { size: 0, ..extent }))
    } else if let Some(&MatrixType { column, columns }) = m.type_as(ty) {
        let extent = vector_extent(m, column)?;
        Some((ty, Extent { size: extent.stride()? * columns, ..extent }))
    } else if let Some(mut laid_out) = m.type_as::<StructType>(ty).cloned() {
        let mut whole = Extent { size: 0, alignment: 1 };
        for member in &mut laid_out.members {
            let (ty, extent) = lay_out(m, member.ty)?;
            let offset = whole.size.checked_next_multiple_of(extent.alignment)?;
            (member.ty, member.offset) = (ty, Some(offset));
            lay_out_matrices(m, member);
            whole = Extent { size: offset.checked_add(extent.size)?, alignment: whole.alignment.max(extent.alignment) };
        }
        Some((m.dialect_type(laid_out), Extent { size: whole.stride()?, ..whole }))
    } else {
        Some((ty, vector_extent(m, ty)?))
    }
}

/// The layout of a matrix is a decoration of the member that holds it, however many arrays deep.
fn lay_out_matrices(m: &mut Module, member: &mut Member) {
    let element = |m: &Module, ty| {
        (m.type_as::<ArrayType>(ty).map(|it| it.element)).or(m.type_as::<RuntimeArrayType>(ty).map(|it| it.element))
    };
    let innermost = std::iter::successors(Some(member.ty), |&ty| element(m, ty)).last();
    let column = innermost.and_then(|ty| vector_extent(m, m.type_as::<MatrixType>(ty)?.column));
    if let Some(Extent { alignment, .. }) = column {
        let layout = [(Decoration::ColMajor, None), (Decoration::MatrixStride, Some(m.int_attr(Type::I64, alignment)))];
        member
            .decorations
            .retain(|it| !matches!(it.0, Decoration::RowMajor | Decoration::ColMajor | Decoration::MatrixStride));
        member.decorations.extend(layout);
    }
}
