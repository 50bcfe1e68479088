//! The parameters of a kernel once its memrefs are flat.

use std::fmt;
use std::ops::Range;

use spirula_ir::{FloatKind, Module, Type};

use crate::shapes;

/// A number that a kernel can take or keep in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarType {
    /// `i1`.
    Bool,
    /// An integer of this many bits.
    Int(u32),
    /// `index`: eight bytes in memory, and as wide as the device's index elsewhere.
    Index,
    /// `f16`.
    F16,
    /// `bf16`.
    Bf16,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
}

impl ScalarType {
    /// The description of `ty`, if it is a number that kernels can take.
    pub fn of(m: &Module, ty: Type) -> Option<Self> {
        Some(match ty {
            Type::I1 => Self::Bool,
            Type::INDEX => Self::Index,
            Type::F16 => Self::F16,
            Type::BF16 => Self::Bf16,
            Type::F32 => Self::F32,
            Type::F64 => Self::F64,
            _ => Self::Int(m.int_width(ty).filter(|&bits| bits > 0)?),
        })
    }

    /// The signless type that it describes.
    pub fn to_type(self, m: &mut Module) -> Type {
        match self {
            Self::Bool | Self::Int(_) => m.int_type(self.bits(64)),
            Self::Index => Type::INDEX,
            Self::F16 => Type::F16,
            Self::Bf16 => Type::BF16,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
        }
    }

    /// Its format, if it is a float.
    pub fn float_kind(self) -> Option<FloatKind> {
        match self {
            Self::F16 => Some(FloatKind::F16),
            Self::Bf16 => Some(FloatKind::BF16),
            Self::F32 => Some(FloatKind::F32),
            Self::F64 => Some(FloatKind::F64),
            Self::Bool | Self::Int(_) | Self::Index => None,
        }
    }

    /// The bits of an integer, if it lies in the signed or the unsigned range of this type.
    pub fn bits_of_integer(self, value: i128) -> Option<u128> {
        let unused = 128 - self.bits(64);
        let bits = (value as u128) << unused >> unused;
        (bits as i128 == value || value << unused >> unused == value).then_some(bits)
    }

    /// The width in bits, where an index has `index_bits`.
    pub fn bits(self, index_bits: u32) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int(bits) => bits,
            Self::Index => index_bits,
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// The bytes that one value takes in a buffer.
    pub fn bytes(self) -> u32 {
        self.bits(64).div_ceil(8).next_power_of_two()
    }

    /// The bytes that one value takes in a [`ScalarBlock`](super::ScalarBlock): never less than a
    /// word, so that a narrow argument needs no capability.
    pub fn slot_bytes(self, index_bits: u32) -> u32 {
        self.bits(index_bits).div_ceil(8).next_power_of_two().max(4)
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("i1"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Index => f.write_str("index"),
            Self::F16 => f.write_str("f16"),
            Self::Bf16 => f.write_str("bf16"),
            Self::F32 => f.write_str("f32"),
            Self::F64 => f.write_str("f64"),
        }
    }
}

/// A scalar, or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueType {
    /// The type of each lane.
    pub scalar: ScalarType,
    /// The number of lanes: 1 for a scalar.
    pub lanes: u32,
    /// The bytes that it takes in memory, with padding: a `vector<3xf32>` takes 16.
    pub bytes: u32,
}

impl ValueType {
    /// `index`.
    pub const INDEX: Self = Self { scalar: ScalarType::Index, lanes: 1, bytes: 8 };

    /// The description of `ty`, if it is a number or a vector of numbers. A complex number has two lanes.
    /// A float of a rare format is described as the integer that holds its bits.
    pub fn of(m: &Module, ty: Type) -> Option<Self> {
        let (scalar, lanes) = match m.as_vector(ty) {
            Some(vector) if vector.scalable != 0 => return None,
            Some(vector) => (vector.element, vector.lanes().try_into().ok()?),
            None => crate::complex::part_type(m, ty).map_or((ty, 1), |part| (part, 2)),
        };
        let as_bits = || m.float_kind(scalar).map(|format| ScalarType::Int(format.width()));
        let scalar = ScalarType::of(m, scalar).or_else(as_bits)?;
        Some(Self { scalar, lanes, bytes: shapes::element_bytes(m, ty)?.try_into().ok()? })
    }
}

/// Where a buffer is bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Binding {
    /// The descriptor set.
    pub set: u32,
    /// The binding within the set.
    pub binding: u32,
}

impl Binding {
    /// Stands for the buffers that a shader reaches through addresses, which are bound nowhere.
    pub const BY_ADDRESS: Self = Self { set: u32::MAX, binding: 0 };
    /// The logarithm of the distance between the addresses of two of those.
    pub const ADDRESS_SHIFT: u32 = 40;
}

/// The address at which a shader finds the `n`-th of the buffers that it takes by address.
pub const fn buffer_address(n: u32) -> u64 {
    (n as u64 + 1) << Binding::ADDRESS_SHIFT
}

/// What a kernel may do to a buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// It may read the buffer.
    pub read: bool,
    /// It may write the buffer.
    pub write: bool,
}

impl Access {
    /// Anything.
    pub const READ_WRITE: Self = Self { read: true, write: true };
}

/// An offset, size or stride of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// The same at every launch.
    Static(i64),
    /// The value of the parameter at this position.
    Parameter(usize),
}

impl Quantity {
    /// Its value at a launch whose index parameter `p` is `index(p)`.
    pub fn value(self, index: impl Fn(usize) -> i64) -> i64 {
        match self {
            Self::Static(value) => value,
            Self::Parameter(position) => index(position),
        }
    }
}

/// The memory of a memref argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// The position of the memref among the kernel's arguments as written.
    pub argument: usize,
    /// The type of its elements.
    pub element: ValueType,
    /// How many elements lie before the first.
    pub offset: Quantity,
    /// The length of each dimension.
    pub sizes: Vec<Quantity>,
    /// The distance in elements between neighbours in each dimension, or `None` for row-major.
    pub strides: Option<Vec<Quantity>>,
    /// What the kernel does with it.
    pub access: Access,
    /// The binding that a `spirv.interface_var_abi` attribute asks for.
    pub binding: Option<Binding>,
}

impl Buffer {
    /// The bytes that the kernel may touch, counted from the buffer's pointer, at a launch whose
    /// index parameter `p` is `index(p)`. `None` if they start before the pointer or overflow.
    pub fn extent(&self, index: impl Fn(usize) -> i64) -> Option<Range<u64>> {
        let sizes = || self.sizes.iter().map(|size| size.value(&index));
        if sizes().any(|size| size <= 0) {
            return sizes().all(|size| size >= 0).then_some(0..0);
        }
        let offset = self.offset.value(&index);
        let (mut first, mut last) = (offset, offset);
        if let Some(strides) = &self.strides {
            for (size, stride) in sizes().zip(strides) {
                let reach = (size - 1).checked_mul(stride.value(&index))?;
                let end = if reach < 0 { &mut first } else { &mut last };
                *end = end.checked_add(reach)?;
            }
        } else {
            last = last.checked_add(sizes().try_fold(1, i64::checked_mul)? - 1)?;
        }
        let bytes = |elements: i64| u64::try_from(elements).ok()?.checked_mul(self.element.bytes.into());
        Some(bytes(first)?..bytes(last.checked_add(1)?)?)
    }
}

/// What a [`Scalar`] parameter stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An argument of its own.
    Value,
    /// The offset of a memref argument.
    Offset,
    /// The size of this dimension of a memref argument.
    Size(usize),
    /// The stride of this dimension of a memref argument.
    Stride(usize),
}

/// A number or vector that is passed by value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scalar {
    /// The position of the argument that it is, or is part of, in the kernel as written.
    pub argument: usize,
    /// Which part of the argument it is.
    pub role: Role,
    /// Its type.
    pub ty: ValueType,
    /// The storage buffer that a `spirv.interface_var_abi` attribute puts it in.
    pub binding: Option<Binding>,
}

/// One parameter of a kernel whose memrefs are flat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// Memory.
    Buffer(Buffer),
    /// A value.
    Scalar(Scalar),
}

impl Parameter {
    /// The position of the argument that it comes from, in the kernel as written.
    pub fn argument(&self) -> usize {
        match self {
            Self::Buffer(buffer) => buffer.argument,
            Self::Scalar(scalar) => scalar.argument,
        }
    }

    /// The binding that an attribute asks for.
    pub fn binding(&self) -> Option<Binding> {
        match self {
            Self::Buffer(buffer) => buffer.binding,
            Self::Scalar(scalar) => scalar.binding,
        }
    }
}
