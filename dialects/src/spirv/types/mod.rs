//! The dialect's types. Scalars and vectors are the builtin ones.

pub(super) mod constraints;
mod layout;
mod syntax;

use spirula_ir::prelude::*;

pub use self::layout::{size_in_bytes, with_layout};
use super::{Decoration, Scope, StorageClass};

/// `!spirv.ptr<pointee, StorageClass>`
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct PointerType {
    /// What it points to.
    pub pointee: Type,
    /// Where that lives.
    pub storage: StorageClass,
}

/// `!spirv.array<count x element, stride=bytes, length=@constant>`
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ArrayType {
    /// The type of each element.
    pub element: Type,
    /// How many there are; at least one.
    pub count: u32,
    /// The specialization constant that decides how many there are, if one does. `count` is then its default.
    /// MLIR 22 lacks this.
    pub length: Option<Name>,
    /// The bytes from one element to the next, or 0 for no explicit layout.
    pub stride: u32,
}

/// `!spirv.rtarray<element, stride=bytes>`: an array as long as its buffer allows.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct RuntimeArrayType {
    /// The type of each element.
    pub element: Type,
    /// The bytes from one element to the next, or 0 for no explicit layout.
    pub stride: u32,
}

/// Decorations, each with its operand if it has one.
pub type Decorations = Vec<(Decoration, Option<Attr>)>;

/// One member of a [`StructType`].
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Member {
    /// Its type.
    pub ty: Type,
    /// Its offset in bytes. Either all members have one, or none has.
    pub offset: Option<u32>,
    /// Its other decorations.
    pub decorations: Decorations,
}

/// `!spirv.struct<name, (member [offset, decorations], ...), decorations>`
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct StructType {
    /// What tells it from other structs with the same members.
    pub name: Option<Name>,
    /// The members, in order.
    pub members: Vec<Member>,
    /// The decorations of the whole struct.
    pub decorations: Decorations,
    /// Whether this is `!spirv.struct<name>`, which stands for the struct of that name around it.
    pub is_reference: bool,
}

/// `!spirv.matrix<columns x vector<rows x float>>`
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct MatrixType {
    /// The type of each column.
    pub column: Type,
    /// How many there are: 2, 3 or 4.
    pub columns: u32,
}

enum_attr! {
    /// The part that a cooperative matrix plays in `A * B + C`.
    pub enum MatrixUse: Angled("spirv.coop_matrix_use_khr") {
        A = 0 "MatrixA", B = 1 "MatrixB", Accumulator = 2 "MatrixAcc",
    }
}

/// `!spirv.coopmatrix<rows x columns x element, Scope, Use>`: a matrix spread over invocations.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct CooperativeMatrixType {
    /// The type of each element.
    pub element: Type,
    /// How many rows it has.
    pub rows: u32,
    /// How many columns it has.
    pub columns: u32,
    /// The specialization constants that decide the rows and the columns, as in `rows=@m`, where any do. The numbers
    /// are then their defaults. MLIR 22 lacks this.
    pub specialized_by: [Option<Name>; 2],
    /// The invocations that share it.
    pub scope: Scope,
    /// What it is for.
    pub usage: MatrixUse,
}

pub(super) static TYPES: &[TypeDef] = &[
    TypeDef::of::<PointerType>(),
    TypeDef::of::<ArrayType>(),
    TypeDef::of::<RuntimeArrayType>(),
    TypeDef::of::<StructType>(),
    TypeDef::of::<MatrixType>(),
    TypeDef::of::<CooperativeMatrixType>(),
];

impl Member {
    /// A member with no decoration but its offset.
    pub fn new(ty: Type, offset: Option<u32>) -> Member {
        Member { ty, offset, decorations: Vec::new() }
    }

    /// Whether the member has a decoration.
    pub fn has(&self, decoration: Decoration) -> bool {
        self.decorations.iter().any(|it| it.0 == decoration)
    }
}

impl StructType {
    /// Whether the struct as a whole has a decoration.
    pub fn has(&self, decoration: Decoration) -> bool {
        self.decorations.iter().any(|it| it.0 == decoration)
    }
}

/// A pointer type.
pub fn pointer_to(m: &mut Module, pointee: Type, storage: StorageClass) -> Type {
    m.dialect_type(PointerType { pointee, storage })
}

/// An array type; a `stride` of 0 is none.
pub fn array_of(m: &mut Module, element: Type, count: u32, stride: u32) -> Type {
    m.dialect_type(ArrayType { element, count, length: None, stride })
}

/// A run-time array type; a `stride` of 0 is none.
pub fn runtime_array_of(m: &mut Module, element: Type, stride: u32) -> Type {
    m.dialect_type(RuntimeArrayType { element, stride })
}

/// A struct type with no name and no layout.
pub fn struct_of(m: &mut Module, members: &[Type]) -> Type {
    let members = members.iter().map(|&ty| Member::new(ty, None)).collect();
    m.dialect_type(StructType { members, ..StructType::default() })
}

/// The struct type of a buffer or of push constants, from each member's type and offset.
pub fn block_of(m: &mut Module, members: &[(Type, u32)]) -> Type {
    let members = members.iter().map(|&(ty, offset)| Member::new(ty, Some(offset))).collect();
    m.dialect_type(StructType { members, decorations: vec![(Decoration::Block, None)], ..StructType::default() })
}

/// The pointer that a type is.
pub fn as_pointer(m: &Module, ty: Type) -> Option<PointerType> {
    m.type_as(ty).copied()
}

/// What a pointer type points to.
pub fn pointee(m: &Module, pointer: Type) -> Option<Type> {
    Some(as_pointer(m, pointer)?.pointee)
}

/// How many components a vector, array, struct or matrix has. `None` for any other type.
pub fn component_count(m: &Module, composite: Type) -> Option<u32> {
    (m.as_vector(composite).map(|vector| vector.lanes() as u32))
        .or_else(|| Some(m.type_as::<ArrayType>(composite)?.count))
        .or_else(|| Some(m.type_as::<StructType>(composite)?.members.len() as u32))
        .or_else(|| Some(m.type_as::<MatrixType>(composite)?.columns))
}

/// The type of a composite's component. Only a struct looks at `index`.
pub fn component_type(m: &Module, composite: Type, index: u32) -> Option<Type> {
    (m.as_vector(composite).map(|vector| vector.element))
        .or_else(|| Some(m.type_as::<StructType>(composite)?.members.get(index as usize)?.ty))
        .or_else(|| Some(m.type_as::<ArrayType>(composite)?.element))
        .or_else(|| Some(m.type_as::<RuntimeArrayType>(composite)?.element))
        .or_else(|| Some(m.type_as::<MatrixType>(composite)?.column))
        .or_else(|| Some(m.type_as::<CooperativeMatrixType>(composite)?.element))
}

/// Whether SPIR-V has this type: a bool, a number of a usual width, a short vector of those, or
/// one of the dialect's own.
pub fn is_spirv_type(m: &Module, ty: Type) -> bool {
    match m.type_data(ty) {
        TypeData::Dialect(extension) => extension.name().starts_with("spirv."),
        _ => constraints::lanes_are(m, ty, constraints::is_scalar),
    }
}
