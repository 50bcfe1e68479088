//! The types of a function or kernel as written, and how their values lie in words.

use std::fmt::{self, Display};

use smallvec::SmallVec;
use spirula_dialects::abi::{self, KernelAbi, Quantity, Role, ScalarType, ValueType};
use spirula_dialects::rt;
use spirula_dialects::shapes::{self, Part};
use spirula_ir::{DYNAMIC, Diagnostic, Ints, Module, Op, Type};

use super::layout::Layout;
use super::memref::RawMemRef;
use super::number::take_bits;

/// The types of a function's or a kernel's arguments and results. It prints as in MLIR.
#[derive(Clone)]
pub struct Signature {
    /// The type of each argument.
    pub inputs: Vec<Kind>,
    /// The type of each result.
    pub results: Vec<Kind>,
}

/// The type of one argument or result.
#[derive(Clone)]
pub enum Kind {
    /// A number or a vector.
    Value(ValueType),
    /// A buffer.
    MemRef(MemRefKind),
}

/// The type of a memref or a tensor.
#[derive(Clone)]
pub struct MemRefKind {
    pub(crate) element: ValueType,
    /// What the type fixes of the layout, and [`DYNAMIC`] for the rest. `None` if it is unranked.
    pub(super) fixed: Option<Layout>,
    /// Whether the strides follow from the sizes.
    pub(super) is_row_major: bool,
    /// Whether it stands for a tensor, which is row-major and is never written.
    pub(super) is_tensor: bool,
    /// What each of its words holds.
    pub(super) parts: Vec<Part>,
}

/// A value that a program hands to the host.
#[derive(Clone)]
pub enum HostValue {
    /// The bits of a number, zero-extended.
    Scalar(u128),
    MemRef(RawMemRef),
}

impl HostValue {
    pub(crate) fn as_memref(&self) -> Option<&RawMemRef> {
        if let Self::MemRef(memref) = self { Some(memref) } else { None }
    }

    pub(crate) fn bits(&self) -> u128 {
        if let Self::Scalar(bits) = *self { bits } else { 0 }
    }
}

impl Signature {
    /// The signature that a `func.func` had before it was lowered.
    pub(crate) fn of(m: &Module, function: Op) -> Result<Self, Diagnostic> {
        let ty = m.as_function(rt::signature(m, function)).expect("a function has a function type");
        let kind = |&ty: &Type| {
            let refusal = || {
                Diagnostic::error(
                    m.loc(function),
                    format!("a {} cannot pass between a program and its host", m.show(ty)),
                )
            };
            Kind::of(m, ty).ok_or_else(refusal)
        };
        Ok(Self {
            inputs: ty.inputs.iter().map(kind).collect::<Result<_, _>>()?,
            results: ty.results.iter().map(kind).collect::<Result<_, _>>()?,
        })
    }

    pub(crate) fn of_kernel(abi: &KernelAbi) -> Self {
        let mut inputs = Vec::new();
        for parameter in &abi.parameters {
            let part = match parameter {
                abi::Parameter::Buffer(buffer) => {
                    inputs.push(Kind::MemRef(MemRefKind::of_buffer(buffer)));
                    Part::Buffer
                }
                abi::Parameter::Scalar(scalar) => match scalar.role {
                    Role::Value => {
                        inputs.push(Kind::Value(scalar.ty));
                        continue;
                    }
                    Role::Offset => Part::Offset,
                    Role::Size(dim) => Part::Size(dim),
                    Role::Stride(dim) => Part::Stride(dim),
                },
            };
            if let Some(Kind::MemRef(memref)) = inputs.last_mut() {
                memref.parts.push(part);
            }
        }
        Self { inputs, results: Vec::new() }
    }

    pub(crate) fn decode_arguments(&self, mut words: &[u64]) -> SmallVec<[HostValue; 4]> {
        self.inputs.iter().map(|kind| kind.take(&mut words)).collect()
    }

    /// Writes results, which are all scalars.
    pub(crate) fn encode_results(&self, results: &[u128], words: &mut [u64]) {
        let halves =
            |(kind, &bits): (&Kind, &u128)| [bits as u64, (bits >> 64) as u64].into_iter().take(kind.word_count());
        let encoded = self.results.iter().zip(results).flat_map(halves);
        words.iter_mut().zip(encoded).for_each(|(word, encoded)| *word = encoded);
    }
}

impl Kind {
    fn of(m: &Module, ty: Type) -> Option<Self> {
        let is_tensor = m.is_tensor(ty);
        if !m.is_memref(ty) && !is_tensor {
            let is_flat = m.shape(ty).is_none_or(|shape| shape.len() <= 1);
            return ValueType::of(m, ty).filter(|value| is_flat && value.scalar.bits(64) <= 128).map(Self::Value);
        }
        let fixed = match m.as_memref(ty) {
            _ if is_tensor => m.shape(ty).map(|shape| Layout {
                offset: 0,
                sizes: shape.into(),
                strides: shapes::row_major_strides(shape),
            }),
            Some(memref) => {
                let shapes::Strides { offset, strides } = shapes::strides(m, ty)?;
                Some(Layout { offset, sizes: memref.shape.clone(), strides })
            }
            None => None,
        };
        let element = match *m.type_data(m.element_type(ty)) {
            spirula_ir::TypeData::Complex(part) => {
                ValueType::of(m, part).map(|part| ValueType { lanes: 2, bytes: 2 * part.bytes, ..part })?
            }
            _ => ValueType::of(m, m.element_type(ty))?,
        };
        Some(Self::MemRef(MemRefKind {
            element,
            fixed,
            is_row_major: m.is_row_major(ty) || is_tensor && m.shape(ty).is_some(),
            is_tensor,
            parts: shapes::parts(m, ty).to_vec(),
        }))
    }

    /// The type of the number or vector, or of each element.
    pub fn element(&self) -> ValueType {
        let (Self::Value(element) | Self::MemRef(MemRefKind { element, .. })) = *self;
        element
    }

    /// The type, if it is that of a single number.
    pub fn scalar(&self) -> Option<ScalarType> {
        if let Self::Value(ValueType { scalar, lanes: 1, .. }) = *self { Some(scalar) } else { None }
    }

    pub(crate) fn is_unranked(&self) -> bool {
        matches!(self, Self::MemRef(MemRefKind { fixed: None, .. }))
    }

    pub(crate) fn word_count(&self) -> usize {
        match self {
            Self::Value(value) => value.bytes.div_ceil(8) as usize,
            Self::MemRef(memref) => memref.parts.len(),
        }
    }

    /// Takes a scalar or a memref off the front of `words`.
    #[inline]
    pub(crate) fn take(&self, words: &mut &[u64]) -> HostValue {
        match self {
            Self::Value(value) => HostValue::Scalar(take_bits(words, value.scalar)),
            Self::MemRef(memref) => HostValue::MemRef(memref.take(words)),
        }
    }
}

impl MemRefKind {
    /// The size of each dimension, where the type fixes it. An unranked memref has no shape.
    pub fn shape(&self) -> Option<Vec<Option<usize>>> {
        self.fixed.as_ref().map(|fixed| fixed.sizes.iter().map(|&size| size.try_into().ok()).collect())
    }

    /// Whether the elements must follow each other in row-major order.
    pub fn is_row_major(&self) -> bool {
        self.is_row_major
    }

    fn of_buffer(buffer: &abi::Buffer) -> Self {
        let fixed = |quantity: &Quantity| if let Quantity::Static(value) = *quantity { value } else { DYNAMIC };
        let sizes: Ints = buffer.sizes.iter().map(fixed).collect();
        let strides = match &buffer.strides {
            Some(strides) => strides.iter().map(fixed).collect(),
            None => Ints::from_elem(DYNAMIC, sizes.len()),
        };
        let fixed = Some(Layout { offset: fixed(&buffer.offset), sizes, strides });
        Self {
            element: buffer.element,
            fixed,
            is_row_major: buffer.strides.is_none(),
            is_tensor: false,
            parts: Vec::new(),
        }
    }

    /// Takes a memref off the front of `words`.
    pub(crate) fn take(&self, words: &mut &[u64]) -> RawMemRef {
        let words = words.split_off(..self.parts.len()).expect("they were counted");
        let open = || Ints::from_elem(0, shapes::MAX_UNRANKED_RANK);
        let mut layout = self.fixed.clone().unwrap_or_else(|| Layout { offset: 0, sizes: open(), strides: open() });
        let (mut address, mut bytes, mut rank) = (0, 0, layout.sizes.len());
        for (&part, &word) in self.parts.iter().zip(words) {
            match part {
                Part::Buffer => address = word as usize,
                Part::Length => bytes = (word as usize).saturating_mul(self.element.scalar.bytes() as usize),
                Part::Rank => rank = word as usize,
                Part::Offset => layout.offset = word as i64,
                Part::Size(dim) => layout.sizes[dim] = word as i64,
                Part::Stride(dim) => layout.strides[dim] = word as i64,
            }
        }
        layout.sizes.truncate(rank);
        layout.strides.truncate(rank);
        let layout = if self.is_row_major { Layout::row_major(layout.sizes) } else { layout };
        RawMemRef { address, bytes, element: self.element, layout }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let memref = match self {
            Self::Value(ValueType { scalar, lanes: 1, .. }) => return write!(f, "{scalar}"),
            Self::Value(ValueType { scalar, lanes, .. }) => return write!(f, "vector<{lanes}x{scalar}>"),
            Self::MemRef(memref) => memref,
        };
        let element = Self::Value(memref.element);
        let name = if memref.is_tensor { "tensor" } else { "memref" };
        let Some(layout) = &memref.fixed else { return write!(f, "{name}<*x{element}>") };
        let text = |&value: &i64| if value == DYNAMIC { "?".to_owned() } else { value.to_string() };
        write!(f, "{name}<{}{element}", layout.sizes.iter().map(|size| text(size) + "x").collect::<String>())?;
        if !memref.is_row_major {
            let strides: Vec<_> = layout.strides.iter().map(text).collect();
            write!(f, ", strided<[{}], offset: {}>", strides.join(", "), text(&layout.offset))?;
        }
        f.write_str(">")
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |kinds: &[Kind]| kinds.iter().map(Kind::to_string).collect::<Vec<_>>().join(", ");
        write!(f, "({}) -> ({})", list(&self.inputs), list(&self.results))
    }
}
