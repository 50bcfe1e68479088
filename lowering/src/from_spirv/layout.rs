//! Where the scalars of a composite lie.

use spirula_dialects::spirv::{self, ArrayType, Decoration, MatrixType, RuntimeArrayType, StructType};
use spirula_ir::prelude::*;

use super::Subgroup;

/// The most scalars that one value may have.
const MAX_SCALARS: i64 = 1 << 17;

/// What is not supported, for a message.
pub type Lacking = &'static str;

/// How many components of a type one thread holds.
fn component_count(m: &Module, ty: Type, subgroup: Subgroup) -> Option<i64> {
    let shared = m.type_as::<spirv::CooperativeMatrixType>(ty).map(|&matrix| subgroup.slots_of(matrix));
    shared.or_else(|| spirv::component_count(m, ty).map(i64::from))
}

/// How many scalars a type has; a run-time array has none.
pub fn scalar_count(m: &Module, ty: Type, subgroup: Subgroup) -> i64 {
    if let Some(structure) = m.type_as::<StructType>(ty) {
        return structure
            .members
            .iter()
            .fold(0, |count, member| scalar_count(m, member.ty, subgroup).saturating_add(count));
    }
    match spirv::component_type(m, ty, 0) {
        Some(component) => {
            scalar_count(m, component, subgroup).saturating_mul(component_count(m, ty, subgroup).unwrap_or(0))
        }
        None => 1,
    }
}

/// The scalar types that a type is made of, with integers signless.
pub fn scalar_types(m: &mut Module, ty: Type, subgroup: Subgroup) -> Result<Types, Lacking> {
    Ok(Layout::packed(ty, subgroup).scalars(m)?.into_iter().map(|(ty, _)| ty).collect())
}

/// A type in memory. Offsets count bytes where a shader states its layout, and else scalars.
#[derive(Clone, Copy)]
pub struct Layout {
    pub ty: Type,
    pub is_explicit: bool,
    /// From one column of a matrix to the next, and from one row to the next. The struct member
    /// around a matrix decides these; 0 stands for a scalar's size.
    matrix_strides: (i64, i64),
    /// Whose lanes share a cooperative matrix.
    pub subgroup: Subgroup,
}

impl Layout {
    pub fn packed(ty: Type, subgroup: Subgroup) -> Layout {
        Layout { ty, is_explicit: false, matrix_strides: (0, 0), subgroup }
    }

    pub fn explicit(ty: Type) -> Layout {
        Layout { ty, is_explicit: true, ..Layout::packed(ty, Subgroup::DEFAULT) }
    }

    /// What a scalar of a type adds to an offset.
    pub fn unit(&self, m: &Module, scalar: Type) -> i64 {
        if self.is_explicit { m.bit_width(scalar).map_or(1, |bits| bits.div_ceil(8).into()) } else { 1 }
    }

    /// A struct's member, and its offset.
    pub fn member(&self, m: &Module, structure: &StructType, index: usize) -> Result<(Layout, i64), Lacking> {
        let member = &structure.members[index];
        if !self.is_explicit {
            let before = structure.members[..index]
                .iter()
                .fold(0, |count, it| scalar_count(m, it.ty, self.subgroup).saturating_add(count));
            return Ok((Layout::packed(member.ty, self.subgroup), before));
        }
        let stride =
            member.decorations.iter().find(|it| it.0 == Decoration::MatrixStride).and_then(|it| m.as_int(it.1?));
        let stride = stride.map_or(0, |bytes| (bytes as u32).into());
        let matrix_strides = if member.has(Decoration::RowMajor) { (0, stride) } else { (stride, 0) };
        let offset = member.offset.ok_or("buffers whose structs have no offsets")?;
        Ok((Layout { ty: member.ty, matrix_strides, ..*self }, offset.into()))
    }

    /// An element of an array, matrix or vector, and the distance to the next.
    pub fn element(&self, m: &Module) -> Result<(Layout, i64), Lacking> {
        if m.type_as::<spirv::CooperativeMatrixType>(self.ty).is_some_and(|it| it.scope != spirv::Scope::Subgroup) {
            return Err("cooperative matrices that more than a subgroup shares");
        }
        let ty = spirv::component_type(m, self.ty, 0).ok_or("pointers as data (variable pointers)")?;
        let array = (m.type_as::<ArrayType>(self.ty).map(|it| it.stride))
            .or(m.type_as::<RuntimeArrayType>(self.ty).map(|it| it.stride));
        let or_unit = |stride| if stride == 0 { self.unit(m, m.element_type(ty)) } else { stride };
        let stride = match array {
            _ if !self.is_explicit => scalar_count(m, ty, self.subgroup),
            Some(0) => return Err("buffers whose arrays have no stride"),
            Some(stride) => stride.into(),
            None if m.type_as::<MatrixType>(self.ty).is_none() => or_unit(self.matrix_strides.1),
            None if self.matrix_strides == (0, 0) => return Err("buffers whose matrices have no stride"),
            None => or_unit(self.matrix_strides.0),
        };
        Ok((Layout { ty, ..*self }, stride))
    }

    /// From its start to the end of its last scalar.
    pub fn size(&self, m: &Module) -> Result<i64, Lacking> {
        if m.is_scalar(self.ty) {
            return Ok(self.unit(m, self.ty));
        }
        let end = |(part, start): (Layout, i64)| Ok(part.size(m)?.saturating_add(start));
        match m.type_as::<StructType>(self.ty) {
            Some(structure) => (0..structure.members.len())
                .try_fold(0, |size, index| Ok(end(self.member(m, structure, index)?)?.max(size))),
            None => {
                let ((element, stride), count) = (self.element(m)?, spirv::component_count(m, self.ty).unwrap_or(1));
                end((element, stride.saturating_mul(i64::from(count) - 1)))
            }
        }
    }

    /// The signless type and the offset of each scalar.
    pub fn scalars(&self, m: &mut Module) -> Result<smallvec::SmallVec<[(Type, i64); 4]>, Lacking> {
        if scalar_count(m, self.ty, self.subgroup) > MAX_SCALARS {
            return Err("values of more than 131,072 scalars");
        }
        let mut scalars = smallvec::SmallVec::<[_; 4]>::new();
        self.collect(m, 0, &mut |scalar| scalars.push(scalar))?;
        for (ty, _) in &mut scalars {
            *ty = m.int_width(*ty).map_or(*ty, |width| m.int_type(width));
        }
        Ok(scalars)
    }

    fn collect(&self, m: &Module, offset: i64, found: &mut impl FnMut((Type, i64))) -> Result<(), Lacking> {
        if m.is_scalar(self.ty) {
            found((self.ty, offset));
        } else if let Some(structure) = m.type_as::<StructType>(self.ty) {
            for index in 0..structure.members.len() {
                let (member, within) = self.member(m, structure, index)?;
                member.collect(m, offset + within, found)?;
            }
        } else {
            let (element, stride) = self.element(m)?;
            let count = component_count(m, self.ty, self.subgroup).ok_or("run-time arrays as values")?;
            let count = if scalar_count(m, element.ty, self.subgroup) == 0 { 0 } else { count };
            (0..count).try_for_each(|index: i64| element.collect(m, offset + index * stride, found))?;
        }
        Ok(())
    }
}
