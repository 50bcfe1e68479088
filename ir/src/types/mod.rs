//! Types. They are interned, so two are equal exactly when their handles are.

mod float;
mod shaped;

use std::sync::Arc;

use smallvec::SmallVec;

pub use self::float::FloatKind;
pub use self::shaped::{DYNAMIC, Ints, MemRefType, Shape, TensorType, VectorType};
use crate::intern::{Extension, Payload};
use crate::table::handles;
use crate::{Attr, Module, Name, Parser, Printer, Result};

handles! {
    /// A type. The common ones are constants, the same in every module.
    Type;
}

/// A short list of types.
pub type Types = SmallVec<[Type; 4]>;

/// How an integer type reads its bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Signedness {
    /// `i32`: each op decides.
    Signless,
    /// `si32`
    Signed,
    /// `ui32`
    Unsigned,
}

/// A function's argument and result types.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct FunctionType {
    /// The arguments' types.
    pub inputs: Types,
    /// The results' types.
    pub results: Types,
}

/// What a [`Type`] is.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
#[allow(missing_docs, reason = "the fields are named as in the syntax")]
pub enum TypeData {
    /// `i32`, `si8`, `ui1`
    Integer { width: u32, signedness: Signedness },
    /// `index`
    Index,
    /// `f32` and the other floats
    Float(FloatKind),
    /// `none`
    None,
    /// `(i32) -> f32`
    Function(FunctionType),
    /// `vector<4xf32>`
    Vector(VectorType),
    /// `memref<?x4xf32>`
    MemRef(MemRefType),
    /// `memref<*xf32>`
    UnrankedMemRef { element: Type, space: Option<Attr> },
    /// `tensor<?x4xf32>`
    Tensor(TensorType),
    /// `tensor<*xf32>`
    UnrankedTensor { element: Type },
    /// `complex<f32>`
    Complex(Type),
    /// `tuple<i32, f32>`
    Tuple(Types),
    /// A registered dialect's type; see [`Module::type_as`].
    Dialect(Extension),
    /// A type of a dialect that is not registered, kept as text.
    Opaque { dialect: Name, body: Name },
}

/// A Rust struct that is a dialect's type. List it in the [`Dialect`](crate::Dialect) as
/// `TypeDef::of::<T>()`.
pub trait DialectType: Payload {
    /// The full name, such as `spirv.ptr`.
    const NAME: &'static str;
    /// Reads and checks what follows the name, angle brackets included.
    fn parse(p: &mut Parser) -> Result<Self>;
    /// Writes what follows the name.
    fn print(&self, p: &mut Printer);
}

const fn signless(width: u32) -> TypeData {
    TypeData::Integer { width, signedness: Signedness::Signless }
}

macro_rules! common_types {
    ($($index:literal $name:ident $text:literal = $data:expr;)*) => {
        impl Type {
            $(#[doc = concat!("`", $text, "`")] pub const $name: Type = Type::at($index);)*
        }
        impl Module {
            pub(crate) fn intern_common_types(&mut self) {
                $(assert_eq!(self.types.intern($data), Type::$name);)*
            }
        }
    };
}

common_types! {
    0 INDEX "index" = TypeData::Index;
    1 I1 "i1" = signless(1);
    2 I8 "i8" = signless(8);
    3 I16 "i16" = signless(16);
    4 I32 "i32" = signless(32);
    5 I64 "i64" = signless(64);
    6 I128 "i128" = signless(128);
    7 F16 "f16" = TypeData::Float(FloatKind::F16);
    8 BF16 "bf16" = TypeData::Float(FloatKind::BF16);
    9 F32 "f32" = TypeData::Float(FloatKind::F32);
    10 F64 "f64" = TypeData::Float(FloatKind::F64);
    11 NONE "none" = TypeData::None;
}

impl Module {
    /// What a type is.
    #[inline]
    pub fn type_data(&self, ty: Type) -> &TypeData {
        &self.types[ty]
    }

    /// Every type that was ever made here, whether or not anything still has it.
    pub fn all_types(&self) -> impl Iterator<Item = Type> + use<> {
        self.types.handles()
    }

    /// The type that `data` describes.
    pub fn intern_type(&mut self, data: TypeData) -> Type {
        match data {
            TypeData::Dialect(extension) => unreachable!("'{}' goes through dialect_type", extension.name),
            builtin => self.types.intern(builtin),
        }
    }

    /// The signless integer type of a width.
    #[inline]
    pub fn int_type(&mut self, width: u32) -> Type {
        match width {
            1 => Type::I1,
            32 => Type::I32,
            64 => Type::I64,
            _ => self.intern_type(signless(width)),
        }
    }

    /// The float type of a kind.
    pub fn float_type(&mut self, kind: FloatKind) -> Type {
        self.intern_type(TypeData::Float(kind))
    }

    /// `(inputs) -> results`
    pub fn function_type(&mut self, inputs: &[Type], results: &[Type]) -> Type {
        self.intern_type(TypeData::Function(FunctionType { inputs: inputs.into(), results: results.into() }))
    }

    /// The type that a dialect's struct describes.
    pub fn dialect_type<T: DialectType>(&mut self, value: T) -> Type {
        let hash = Extension::hash_of(T::NAME, &value);
        let known = self.types.find(hash, |data| matches!(data, TypeData::Dialect(it) if it.get() == Some(&value)));
        known.unwrap_or_else(|| {
            let print =
                |value: &dyn std::any::Any, p: &mut Printer| value.downcast_ref().map_or((), |it| T::print(it, p));
            self.types.insert(hash, TypeData::Dialect(Extension { name: T::NAME, value: Arc::new(value), print }))
        })
    }

    /// A dialect's struct, if the type is a `T`.
    #[inline]
    pub fn type_as<T: DialectType>(&self, ty: Type) -> Option<&T> {
        if let TypeData::Dialect(extension) = self.type_data(ty) { extension.get() } else { None }
    }

    /// The signature, if the type is a function type.
    pub fn as_function(&self, ty: Type) -> Option<&FunctionType> {
        if let TypeData::Function(function) = self.type_data(ty) { Some(function) } else { None }
    }

    /// The width of an integer type of any signedness; 64 for `index`.
    #[inline]
    pub fn int_width(&self, ty: Type) -> Option<u32> {
        match self.type_data(ty) {
            TypeData::Integer { width, .. } => Some(*width),
            TypeData::Index => Some(64),
            _ => None,
        }
    }

    /// The signedness of an integer type; `None` for `index` too.
    #[inline]
    pub fn signedness(&self, ty: Type) -> Option<Signedness> {
        if let TypeData::Integer { signedness, .. } = self.type_data(ty) { Some(*signedness) } else { None }
    }

    /// The kind of a float type.
    #[inline]
    pub fn float_kind(&self, ty: Type) -> Option<FloatKind> {
        if let TypeData::Float(kind) = self.type_data(ty) { Some(*kind) } else { None }
    }

    /// The width of an integer, `index` (64) or float type.
    #[inline]
    pub fn bit_width(&self, ty: Type) -> Option<u32> {
        self.int_width(ty).or_else(|| self.float_kind(ty).map(FloatKind::width))
    }

    /// Whether the type is an integer of any signedness, and not `index`.
    #[inline]
    pub fn is_integer(&self, ty: Type) -> bool {
        self.signedness(ty).is_some()
    }

    /// Whether the type is a signless integer, and not `index`.
    #[inline]
    pub fn is_signless(&self, ty: Type) -> bool {
        self.signedness(ty) == Some(Signedness::Signless)
    }

    /// Whether the type is a float.
    #[inline]
    pub fn is_float(&self, ty: Type) -> bool {
        self.float_kind(ty).is_some()
    }

    /// Whether the type is an integer, `index` or a float.
    #[inline]
    pub fn is_scalar(&self, ty: Type) -> bool {
        matches!(self.type_data(ty), TypeData::Integer { .. } | TypeData::Index | TypeData::Float(_))
    }
}
