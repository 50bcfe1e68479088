//! What types an operand or result accepts, and how many blocks a region may have.

use crate::{DialectType, Module, Parser, Result, Type, TypeData, TypeDef};

/// The types that an operand or result accepts.
#[derive(Clone, Copy)]
pub struct TypeConstraint {
    /// What it accepts, for messages.
    pub summary: &'static str,
    /// Whether it accepts a type.
    pub accepts: fn(&Module, Type) -> bool,
    pub(crate) only: Option<fn(&mut Module) -> Type>,
    pub(crate) stripped: Option<fn(&mut Parser) -> Result<Type>>,
}

impl TypeConstraint {
    /// The types that pass a test.
    pub const fn new(summary: &'static str, accepts: fn(&Module, Type) -> bool) -> TypeConstraint {
        TypeConstraint { summary, accepts, only: None, stripped: None }
    }

    /// Any `T`. Op syntax shows it without its name, unless the format says `qualified(...)`.
    pub const fn dialect<T: DialectType>() -> TypeConstraint {
        let any = TypeConstraint::new(T::NAME, |m, ty| m.type_as::<T>(ty).is_some());
        TypeConstraint { stripped: Some(TypeDef::of::<T>().parse), ..any }
    }

    /// Names the one type that it accepts, so that syntax and builders can leave it out.
    pub const fn only(self, make: fn(&mut Module) -> Type) -> TypeConstraint {
        TypeConstraint { only: Some(make), ..self }
    }
}

/// The lane type of a vector or tensor; any other type, a memref too, is its own.
#[inline]
pub fn lane_type(m: &Module, ty: Type) -> Type {
    if m.is_memref(ty) { ty } else { m.element_type(ty) }
}

macro_rules! constraints {
    ($($name:ident = $summary:literal, $accepts:expr $(, only $only:expr)?;)*) => {$(
        #[doc = concat!("Accepts ", $summary, ".")]
        pub const $name: TypeConstraint = TypeConstraint::new($summary, $accepts)$(.only(|_| $only))?;
    )*};
}

constraints! {
    ANY = "any type", |_, _| true;
    INDEX = "index", |_, ty| ty == Type::INDEX, only Type::INDEX;
    I1 = "i1", |_, ty| ty == Type::I1, only Type::I1;
    I32 = "i32", |_, ty| ty == Type::I32, only Type::I32;
    I64 = "i64", |_, ty| ty == Type::I64, only Type::I64;
    F32 = "f32", |_, ty| ty == Type::F32, only Type::F32;
    INTEGER = "an integer", Module::is_integer;
    SIGNLESS = "a signless integer", Module::is_signless;
    INT_OR_INDEX = "a signless integer or index", |m, ty| ty == Type::INDEX || m.is_signless(ty);
    FLOAT = "a float", Module::is_float;
    SCALAR = "an integer, index or float", Module::is_scalar;
    BOOL_LIKE = "i1, or a vector or tensor of it", |m, ty| lane_type(m, ty) == Type::I1;
    SIGNLESS_LIKE = "a signless integer, or a vector or tensor of them", |m, ty| m.is_signless(lane_type(m, ty));
    INT_LIKE = "a signless integer or index, or a vector or tensor of them",
        |m, ty| { let lane = lane_type(m, ty); lane == Type::INDEX || m.is_signless(lane) };
    FLOAT_LIKE = "a float, or a vector or tensor of them", |m, ty| m.is_float(lane_type(m, ty));
    MEMREF = "a ranked memref", |m, ty| m.as_memref(ty).is_some();
    ANY_MEMREF = "a ranked or unranked memref", Module::is_memref;
    VECTOR = "a vector of rank 1 or more", |m, ty| m.as_vector(ty).is_some_and(|vector| !vector.shape.is_empty());
    ANY_VECTOR = "a vector of any rank", |m, ty| m.as_vector(ty).is_some();
    SHAPED = "a vector, memref or tensor", |m, ty| m.element_type(ty) != ty;
    FUNCTION_VALUE = "a function type", |m, ty| matches!(m.type_data(ty), TypeData::Function(_));
}

/// How many blocks a region may have.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct RegionConstraint {
    /// The least.
    pub min_blocks: usize,
    /// The most.
    pub max_blocks: usize,
}

/// Any number of blocks.
pub const ANY_REGION: RegionConstraint = RegionConstraint { min_blocks: 0, max_blocks: usize::MAX };
/// One block or more.
pub const NON_EMPTY: RegionConstraint = RegionConstraint { min_blocks: 1, max_blocks: usize::MAX };
/// Exactly one block.
pub const SINGLE_BLOCK: RegionConstraint = RegionConstraint { min_blocks: 1, max_blocks: 1 };
/// One block or none.
pub const MAYBE_EMPTY: RegionConstraint = RegionConstraint { min_blocks: 0, max_blocks: 1 };
