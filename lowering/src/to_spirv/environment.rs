//! What SPIR-V is generated for.

use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::gpu;
use spirula_dialects::spirv::{
    self, AddressingModel, Capability, ClientApi, Extension, MemoryModel, MemorySemantics, TargetEnv, Version,
};
use spirula_ir::prelude::*;

use crate::expand::{MathSupport, MemorySupport, NumberSupport, Support, VectorSupport};

/// A SPIR-V target, with the width that `index` has on it.
#[derive(Clone, Debug)]
pub struct Environment {
    target: TargetEnv,
    index_type: Type,
    has_exact_index: bool,
    is_for_device: bool,
    spares_int64: bool,
    is_opencl: bool,
}

const WIDE_INDEX: Key = Key::new("rt.wide_index");
const EXACT_INDEX: Key = Key::new("rt.exact_index");
const FOR_DEVICE: Key = Key::new("rt.for_device");
const SPARES_INT64: Key = Key::new("rt.spares_int64");

/// The optional arithmetic that Vulkan and OpenCL have in common.
const ARITHMETIC: &[Capability] = &[
    Capability::Int8,
    Capability::Int16,
    Capability::Int64,
    Capability::Int64Atomics,
    Capability::Float16,
    Capability::Float64,
    Capability::GroupNonUniformArithmetic,
    Capability::GroupNonUniformBallot,
    Capability::GroupNonUniformShuffle,
];

/// The capabilities that a kernel can do without, by exact emulation.
const EMULATED: &[Capability] = &[
    Capability::Int8,
    Capability::Int16,
    Capability::Float16,
    Capability::StorageBuffer8BitAccess,
    Capability::UniformAndStorageBuffer8BitAccess,
    Capability::StorageBuffer16BitAccess,
    Capability::UniformAndStorageBuffer16BitAccess,
    Capability::AtomicFloat32AddEXT,
];

impl Environment {
    /// The environment of a target: `index` has 64 bits on OpenCL if it has those, and else 32.
    pub fn new(target: TargetEnv) -> Self {
        let is_opencl = target.allows(Capability::Kernel);
        let index_type = if is_opencl && target.allows(Capability::Int64) { Type::I64 } else { Type::I32 };
        Self { target, index_type, has_exact_index: false, is_for_device: false, spares_int64: false, is_opencl }
    }

    fn offering(version: Version, capabilities: &[&[Capability]], extensions: &[Extension]) -> Self {
        Self::new(TargetEnv::new(version, &capabilities.concat(), extensions))
    }

    /// Vulkan with this version of SPIR-V, and the optional types and subgroup ops. A module asks
    /// only for those that it uses.
    pub fn vulkan(version: Version) -> Self {
        let shader = [Capability::Shader, Capability::StorageBuffer8BitAccess, Capability::StorageBuffer16BitAccess];
        let extensions: &[_] = if version < Version::V1_5 { &[Extension::SPV_KHR_8bit_storage] } else { &[] };
        Self::offering(version, &[&shader, ARITHMETIC], extensions)
    }

    /// WebGPU with no optional feature.
    pub fn webgpu() -> Self {
        Self::new(TargetEnv {
            client_api: ClientApi::WebGpu,
            ..TargetEnv::new(Version::V1_3, &[Capability::Shader], &[])
        })
    }

    /// OpenCL on a 64-bit device, with the optional types and subgroup ops.
    pub fn opencl() -> Self {
        Self::offering(Version::V1_3, &[&[Capability::Kernel, Capability::Addresses], ARITHMETIC], &[])
    }

    /// The target that the IR declares for `op`: among the `targets` of its `gpu.module`, or else in
    /// the closest `spirv.target_env`.
    pub fn declared(m: &Module, op: Op) -> Option<Self> {
        let module = m.cast(op).or_else(|| m.enclosing::<gpu::GpuModule>(op));
        let attached = module.and_then(|module| attached_target(m, module));
        attached.or_else(|| spirv::target_env(m, op)).cloned().map(Self::new)
    }

    /// As [`declared`](Self::declared), or else Vulkan 1.1.
    pub fn of(m: &Module, op: Op) -> Self {
        let environment = Self::declared(m, op).unwrap_or_else(|| Self::vulkan(Version::V1_3));
        let index_type = if m.attr(op, WIDE_INDEX).is_some() { Type::I64 } else { environment.index_type };
        let [has_exact_index, is_for_device, spares_int64] =
            [EXACT_INDEX, FOR_DEVICE, SPARES_INT64].map(|key| m.attr(op, key).is_some());
        Self { index_type, has_exact_index, is_for_device, spares_int64, ..environment }
    }

    /// Makes this what [`of`](Self::of) gives for `root`.
    pub fn attach(self, m: &mut Module, root: Op) {
        for (key, holds) in [
            (WIDE_INDEX, self.index_type == Type::I64),
            (EXACT_INDEX, self.has_exact_index),
            (FOR_DEVICE, self.is_for_device),
            (SPARES_INT64, self.spares_int64),
        ] {
            if holds { m.set_attr(root, key, Attr::UNIT) } else { m.remove_attr(root, key) }
        }
        m.remove_attr(root, key!("targets"));
        spirv::set_target_env(m, root, self.target);
    }

    /// This environment with a 64-bit `index`.
    #[must_use]
    pub fn with_wide_index(self) -> Self {
        Self { index_type: Type::I64, ..self }
    }

    /// This environment with an `index` that gives the results of 64 bits, as on the host. Its type stays
    /// as it is, and each value that may not fit that becomes an `i64`.
    #[must_use]
    pub fn with_exact_index(self) -> Self {
        Self { has_exact_index: true, ..self }
    }

    /// This environment for a binary that only spirula launches, and whose ABI may so differ from the published one.
    pub(super) fn for_device(self) -> Self {
        Self { is_for_device: true, ..self.with_exact_index() }
    }

    /// This environment, holding an `i64` as two words wherever that saves asking for `Int64`.
    pub(super) fn sparing_int64(self) -> Self {
        Self { spares_int64: true, ..self }
    }

    /// This environment, emulating whatever `declared` does not allow and can be emulated.
    #[must_use]
    pub fn narrowed_to(mut self, declared: &Self) -> Self {
        if !declared.is_opencl {
            self.target.vce.capabilities.retain(|&it| !EMULATED.contains(&it) || declared.allows(it));
        }
        self
    }

    /// An environment that allows whatever one of the two does, unless just one is OpenCL.
    pub fn joined_with(mut self, other: &Self) -> Option<Self> {
        fn add<T: Copy + PartialEq>(to: &mut Vec<T>, more: &[T]) {
            let new: Vec<T> = more.iter().copied().filter(|it| !to.contains(it)).collect();
            to.extend(new);
        }
        let (ours, theirs) = (&mut self.target.vce, &other.target.vce);
        ours.version = ours.version.max(theirs.version);
        add(&mut ours.capabilities, &theirs.capabilities);
        add(&mut ours.extensions, &theirs.extensions);
        (self.is_opencl == other.is_opencl).then(|| Self::new(self.target))
    }

    /// The target's version, capabilities, extensions and limits.
    pub fn target(&self) -> &TargetEnv {
        &self.target
    }

    /// Whether the target has a capability.
    pub fn allows(&self, capability: Capability) -> bool {
        self.target.allows(capability)
    }

    /// Whether this is OpenCL's flavour of SPIR-V, and not that of shaders.
    pub fn is_opencl(&self) -> bool {
        self.is_opencl
    }

    /// Whether the binary is to be translated to WGSL.
    pub fn is_webgpu(&self) -> bool {
        self.target.client_api == ClientApi::WebGpu
    }

    /// The integer type that stands for `index`.
    pub fn index_type(&self) -> Type {
        self.index_type
    }

    /// The width that `index` has for the program.
    pub fn index_bits(&self) -> u32 {
        if self.has_exact_index { 64 } else { self.index_type_bits() }
    }

    /// The width of [`index_type`](Self::index_type), in which index arguments travel.
    pub fn index_type_bits(&self) -> u32 {
        if self.index_type == Type::I64 { 64 } else { 32 }
    }

    pub(super) fn is_for_device(&self) -> bool {
        self.is_for_device
    }

    /// Whether an index that needs 64 bits is a native `i64`, and not two words.
    pub(super) fn prefers_int64(&self) -> bool {
        self.allows(Capability::Int64) && !self.spares_int64
    }

    /// The signed width that the index arguments, buffer lengths and thread counts of a launch must fit.
    /// A device compiles again for a larger launch, so it can assume that the sum of two still fits a word.
    pub(super) fn launch_bits(&self) -> u32 {
        self.index_type_bits() - u32::from(self.is_for_device && self.widens_indices())
    }

    /// Whether `index` has more bits for the program than its type has.
    pub(super) fn widens_indices(&self) -> bool {
        self.index_bits() > self.index_type_bits()
    }

    /// All the memory that threads can share, as barriers and atomics name it.
    pub(super) fn shared_memory(&self) -> MemorySemantics {
        let buffers =
            if self.is_opencl { MemorySemantics::CROSS_WORKGROUP_MEMORY } else { MemorySemantics::UNIFORM_MEMORY };
        MemorySemantics::WORKGROUP_MEMORY | buffers
    }

    /// The addressing and memory models of a module.
    pub fn models(&self) -> (AddressingModel, MemoryModel) {
        match (self.is_opencl, self.index_type) {
            (false, _) => (AddressingModel::Logical, MemoryModel::GLSL450),
            (true, Type::I64) => (AddressingModel::Physical64, MemoryModel::OpenCL),
            (true, _) => (AddressingModel::Physical32, MemoryModel::OpenCL),
        }
    }

    /// What expansion may leave for the patterns. How an atomic is done depends on how its buffer
    /// is stored, so all of them stay.
    pub fn support(&self) -> Support {
        let mut numbers = NumberSupport {
            i8: self.allows(Capability::Int8),
            i16: self.allows(Capability::Int16),
            f16: self.allows(Capability::Float16),
            f64: self.allows(Capability::Float64),
            index_bits: self.index_bits(),
            ..NumberSupport::SPIRV
        };
        if self.is_webgpu() {
            numbers.lacks = |operation, number| {
                matches!(operation, Operation::Int(IntOp::MulHighS | IntOp::MulHighU))
                    || (NumberSupport::SPIRV.lacks)(operation, number)
            };
        }
        let memory = MemorySupport { all_atomics: true, ..MemorySupport::DEVICE };
        // naga cannot read logic on vectors of booleans.
        let vectors = if self.is_webgpu() { VectorSupport::SCALAR } else { VectorSupport::SPIRV };
        Support { numbers, math: MathSupport::SPIRV, vectors, memory }
    }
}

/// The first SPIR-V target among a module's `targets`.
pub(super) fn attached_target(m: &Module, module: gpu::GpuModule) -> Option<&TargetEnv> {
    m.as_array(m.attr(module, key!("targets"))?)?.iter().find_map(|&target| m.attr_as(target))
}
