//! The basic type converter: one type to one SPIR-V type.

use spirula_dialects::gpu::{AddressSpace, MmaMatrix};
use spirula_dialects::shapes;
use spirula_dialects::spirv::{
    self, Capability, CooperativeMatrixType, Enumerant, MatrixUse, MemorySemantics, Scope, StorageClass,
};
use spirula_ir::convert::{TypeConverter, Unconvertible};
use spirula_ir::prelude::*;

use super::Environment;

/// Maps one type to the SPIR-V type that stands for it in an [`Environment`].
///
/// `index` becomes an integer, and a memref a pointer to its elements. Other numbers and short
/// vectors stay as they are, if the target has them.
#[derive(Clone, Debug)]
pub struct BasicTypeConverter {
    /// What the types are for.
    pub environment: Environment,
    /// The attributes of a float op that must round by itself.
    pub(super) no_contraction: Attr,
    /// Whether each float op can state its own fast-math flags.
    pub(super) has_float_modes: bool,
    /// What an atomic orders. A prepared kernel has fences of its own where it needs any.
    pub(super) atomic_semantics: MemorySemantics,
    stand_in: fn(&mut Module, Type) -> Option<Type>,
}

impl BasicTypeConverter {
    /// A converter for the types of `m`.
    pub fn new(m: &mut Module, environment: Environment) -> Self {
        let name = m.name("no_contraction");
        let has_float_modes = environment.allows(spirv::Capability::FloatControls2) && !environment.is_opencl();
        Self {
            atomic_semantics: MemorySemantics::ACQUIRE_RELEASE | environment.shared_memory(),
            environment,
            no_contraction: m.dictionary(vec![(name, Attr::UNIT)]),
            has_float_modes,
            stand_in: |_, _| None,
        }
    }

    /// Lets the types of your own dialect be converted: each as the type that `stand_in` gives for it.
    #[must_use]
    pub fn with_stand_ins(self, stand_in: fn(&mut Module, Type) -> Option<Type>) -> Self {
        Self { stand_in, ..self }
    }

    /// The pointer that stands for a memref in `storage`.
    pub fn convert_memref(&self, m: &mut Module, ty: Type, storage: StorageClass) -> Result<Type, Unconvertible> {
        let element = m.element_type(ty);
        let element = (self.stand_in)(m, element).unwrap_or(element);
        let stride = shapes::element_bytes(m, element).ok_or_else(|| Unconvertible::new("does not hold numbers"))?;
        let is_shared_with_host = !is_internal(storage);
        if is_shared_with_host && m.element_type(element) == Type::I1 {
            return Err(Unconvertible::new("holds booleans, and those have no layout in SPIR-V").help(WHOLE_KERNELS));
        }
        let stored = self.convert_type(m, element)?;
        let count = span(m, ty).map(|count| u32::try_from(count.max(1))).transpose();
        let count = count.map_err(|_| Unconvertible::new("has too many elements"))?;
        let pointee = match count {
            _ if is_shared_with_host && self.environment.is_opencl() => stored,
            _ if is_shared_with_host => {
                let stride = shapes::element_bytes(m, stored).unwrap_or(stride) as u32;
                let array = match count {
                    Some(count) => spirv::array_of(m, stored, count, stride),
                    None => spirv::runtime_array_of(m, stored, stride),
                };
                spirv::block_of(m, &[(array, 0)])
            }
            Some(count) => spirv::array_of(m, stored, count, 0),
            None => return Err(Unconvertible::new("needs a static size in this memory space")),
        };
        Ok(spirv::pointer_to(m, pointee, storage))
    }

    fn convert_scalar(&self, m: &Module, ty: Type) -> Result<Type, Unconvertible> {
        let (capability, narrower) = match (m.int_width(ty), ty) {
            (_, Type::INDEX) if self.environment.index_type() == Type::I32 => return Ok(Type::I32),
            (_, Type::INDEX) => return self.convert_scalar(m, Type::I64),
            (Some(1 | 32), _) | (_, Type::F32) => return Ok(ty),
            (Some(8), _) => (Capability::Int8, "i32"),
            (Some(16), _) => (Capability::Int16, "i32"),
            (Some(64), _) => (Capability::Int64, "i32"),
            (_, Type::F16) => (Capability::Float16, "f32"),
            (_, Type::F64) => (Capability::Float64, "f32"),
            _ => return Err(Unconvertible::new("SPIR-V does not have")),
        };
        if self.environment.allows(capability) {
            return Ok(ty);
        }
        let name = capability.name();
        Err(Unconvertible::new(format!("needs the capability {name}, and the target lacks that"))
            .help(format!("use {narrower}, or a target with {name}")))
    }
}

/// The advice for a construct that only the preparation of a whole kernel can remove.
pub(super) const WHOLE_KERNELS: &str = "convert-gpu-to-spirv rewrites this in a kernel";

impl TypeConverter for BasicTypeConverter {
    fn convert_type(&self, m: &mut Module, ty: Type) -> Result<Type, Unconvertible> {
        let ty = (self.stand_in)(m, ty).unwrap_or(ty);
        match m.type_data(ty) {
            TypeData::Integer { .. } | TypeData::Index | TypeData::Float(_) => self.convert_scalar(m, ty),
            TypeData::Vector(vector) => {
                if vector.scalable != 0 || !matches!(vector.shape[..], [2..=4]) {
                    return Err(Unconvertible::new("is not a vector of 2, 3 or 4 lanes").help(WHOLE_KERNELS));
                }
                let element = self.convert_scalar(m, vector.element)?;
                Ok(m.with_element_type(ty, element))
            }
            TypeData::MemRef(memref) => {
                let storage = storage_class(m, memref.space, self.environment.is_opencl());
                self.convert_memref(m, ty, storage.ok_or_else(|| Unconvertible::new("is in no known memory space"))?)
            }
            _ if let Some(&MmaMatrix { shape, element, operand }) = m.type_as(ty) => {
                let [Ok(rows @ 1..), Ok(columns @ 1..)] = shape.map(u32::try_from) else {
                    return Err(Unconvertible::new("has no elements, or too many"));
                };
                let (element, usage) = (self.convert_scalar(m, element)?, MatrixUse::ALL[operand as usize]);
                let (specialized_by, scope) = ([None; 2], Scope::Subgroup);
                Ok(m.dialect_type(CooperativeMatrixType { element, rows, columns, specialized_by, scope, usage }))
            }
            _ if spirv::is_spirv_type(m, ty) => Ok(ty),
            _ => Err(Unconvertible::new("SPIR-V does not have")),
        }
    }
}

/// How many elements lie between a memref's pointer and its end, if its type says.
fn span(m: &Module, ty: Type) -> Option<i64> {
    let layout = shapes::strides(m, ty)?;
    let reaches =
        m.shape(ty)?.iter().zip(&layout.strides).map(|(&size, &stride)| shapes::times(shapes::plus(size, -1), stride));
    Some(reaches.fold(shapes::plus(layout.offset, 1), shapes::plus)).filter(|&count| count != DYNAMIC)
}

/// Whether memory of this class lives and dies with a launch, so that the host never sees its layout.
pub(super) fn is_internal(storage: StorageClass) -> bool {
    matches!(storage, StorageClass::Workgroup | StorageClass::Function | StorageClass::Private)
}

/// The storage class that a memref's memory space means. Numbers follow MLIR's convention.
pub fn storage_class(m: &Module, space: Option<Attr>, is_opencl: bool) -> Option<StorageClass> {
    use StorageClass::*;
    let global = if is_opencl { CrossWorkgroup } else { StorageBuffer };
    let Some(space) = space else { return Some(global) };
    if let Some(space) = AddressSpace::read(m, space) {
        return Some(match space {
            AddressSpace::Global => global,
            AddressSpace::Workgroup => Workgroup,
            AddressSpace::Private => Function,
        });
    }
    let numbered = |number| {
        Some(match (number, is_opencl) {
            (0, _) => global,
            (1, _) => Generic,
            (3, _) => Workgroup,
            (4, false) => Uniform,
            (4, true) | (8, false) => UniformConstant,
            (5, _) => Private,
            (6, _) => Function,
            (7, false) => PushConstant,
            (7, true) | (12, false) => Image,
            (9, false) => Input,
            (10, false) => Output,
            (11, false) => PhysicalStorageBuffer,
            _ => return None,
        })
    };
    StorageClass::from_attr(m, space).or_else(|| numbered(m.as_int(space)?))
}
