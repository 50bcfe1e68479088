//! What a target offers: its version, capabilities, extensions and limits.

use super::*;
use crate::spirv::{Capability, Extension, Version};

/// The attribute that gives the ops inside an op their target.
pub const TARGET_ENV: Key = Key::new("spirv.target_env");

enum_attr! {
    /// The API that consumes a module.
    pub enum ClientApi: Angled("spirv.client_api") {
        Metal = 0 "Metal", OpenCl = 1 "OpenCL", Vulkan = 2 "Vulkan", WebGpu = 3 "WebGPU", Unknown = 4 "Unknown",
    }

    /// Who made a device.
    pub enum Vendor: Angled("spirv.vendor") {
        Amd = 0 "AMD", Apple = 1 "Apple", Arm = 2 "ARM", Broadcom = 3 "Broadcom", Imagination = 4 "Imagination",
        Intel = 5 "Intel", Nvidia = 6 "NVIDIA", Qualcomm = 7 "Qualcomm", SwiftShader = 8 "SwiftShader",
        Unknown = 9 "Unknown",
    }

    /// What sort of thing a device is.
    pub enum DeviceType: Angled("spirv.device_type") {
        Cpu = 0 "CPU", DiscreteGpu = 1 "DiscreteGPU", IntegratedGpu = 2 "IntegratedGPU", Other = 3 "Other",
        Unknown = 4 "Unknown",
    }
}

/// `#spirv.vce<v1.3, [Shader], [SPV_KHR_8bit_storage]>`: what a module needs or a target has.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Vce {
    /// The version of SPIR-V.
    pub version: Version,
    /// The capabilities; those that they imply need not be listed.
    pub capabilities: Vec<Capability>,
    /// The extensions.
    pub extensions: Vec<Extension>,
}

impl DialectAttr for Vce {
    const NAME: &'static str = "spirv.vce";

    fn parse(p: &mut Parser) -> Result<Self> {
        p.within("<", ">", |p| {
            let version = Version::ALL[Version::DEF.parse_keywords(p)? as usize];
            p.expect(",")?;
            let capabilities = p.list("[", "]", Capability::parse)?;
            p.expect(",")?;
            Ok(Vce { version, capabilities, extensions: p.list("[", "]", Extension::parse)? })
        })
    }

    fn print(&self, p: &mut Printer) {
        write!(p, "<{}", self.version.keyword());
        p.list(", [", "]", &self.capabilities, |p, it| p.write(it.name()));
        p.list(", [", "]>", &self.extensions, |p, it| p.write(it.name()));
    }
}

/// A limit along each axis. MLIR keeps it as an array of integer attributes, so it remembers
/// whether they were written as `i32`.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Sizes {
    /// The limits, from x on.
    pub values: Vec<i64>,
    is_i32: bool,
}

impl From<[u32; 3]> for Sizes {
    fn from(values: [u32; 3]) -> Sizes {
        Sizes { values: values.map(i64::from).into(), is_i32: true }
    }
}

impl Sizes {
    pub(super) fn parse(p: &mut Parser) -> Result<Sizes> {
        let (loc, sizes) = (p.loc(), p.attr_of::<ArrayAttr>()?);
        let values = sizes.iter().map(|&size| p.as_int(size)).collect::<Option<_>>();
        let is_i32 = sizes.iter().all(|&size| p.attr_type(size) == Some(Type::I32));
        Ok(Sizes { values: values.ok_or_else(|| Diagnostic::error(loc, "expected an array of integers"))?, is_i32 })
    }

    pub(super) fn print(&self, p: &mut Printer) {
        p.list("[", "]", &self.values, |p, size| write!(p, "{size}{}", if self.is_i32 { " : i32" } else { "" }));
    }
}

record! {
    Default for
    /// `#spirv.resource_limits<subgroup_size = 64>`. The defaults are what every Vulkan device has.
    ResourceLimits = "spirv.resource_limits" {
        /// The bytes of workgroup memory.
        max_compute_shared_memory_size: i32 = 16384,
        /// The invocations of a workgroup.
        max_compute_workgroup_invocations: i32 = 128,
        /// The invocations of a workgroup along each axis.
        max_compute_workgroup_size: Sizes = Sizes::from([128, 128, 64]),
        /// The invocations of a subgroup, unless a kernel asks for another number.
        subgroup_size: i32 = 32,
        /// The least subgroup size that a kernel may ask for.
        min_subgroup_size: Option<i32> = None,
        /// The greatest subgroup size that a kernel may ask for.
        max_subgroup_size: Option<i32> = None,
        /// The products of cooperative matrices.
        cooperative_matrix_properties_khr: Option<Vec<CooperativeMatrixProperties>> = None,
        /// An array of those of NVIDIA's older extension.
        cooperative_matrix_properties_nv: Option<Attr> = None,
    }
}

record! {
    /// `#spirv.coop_matrix_props_khr<...>`: one product of cooperative matrices that a device has.
    CooperativeMatrixProperties = "spirv.coop_matrix_props_khr" {
        /// The rows of A and of the result.
        m_size: i32,
        /// The columns of B and of the result.
        n_size: i32,
        /// The columns of A and the rows of B.
        k_size: i32,
        /// The element type of A.
        a_type: Type,
        /// The element type of B.
        b_type: Type,
        /// The element type of the addend.
        c_type: Type,
        /// The element type of the result.
        result_type: Type,
        /// Whether the addition saturates.
        acc_sat: bool,
        /// The invocations that share the matrices.
        scope: Scope,
    }
}

impl CooperativeMatrixProperties {
    /// Whether a subgroup computes it, into the type of its addend and without saturating.
    pub fn is_plain(&self) -> bool {
        self.scope == Scope::Subgroup && self.c_type == self.result_type && !self.acc_sat
    }
}

/// The bytes to which Vulkan wants each row or column of a cooperative matrix aligned, at most.
pub const MATRIX_ALIGNMENT: u32 = 16;

/// How many neighbouring elements a GPU loads or stores at once, if the first is at a multiple of that.
pub const VECTOR_ACCESS_LANES: usize = 4;

/// `#spirv.target_env<#spirv.vce<...>, api=Vulkan, AMD:DiscreteGPU:id, #spirv.resource_limits<...>>`
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct TargetEnv {
    /// The highest version, and all capabilities and extensions.
    pub vce: Vce,
    /// The API that consumes the module.
    pub client_api: ClientApi,
    /// Who made the device.
    pub vendor: Vendor,
    /// What sort it is. It is written only if the vendor is known.
    pub device_type: DeviceType,
    /// The vendor's number for it. It is written only if the sort is known.
    pub device_id: Option<u32>,
    /// The device's limits.
    pub limits: ResourceLimits,
}

fn implies(capability: Capability, wanted: Capability) -> bool {
    capability.availability().capabilities.iter().any(|&implied| implied == wanted || implies(implied, wanted))
}

impl TargetEnv {
    /// A target about which nothing else is known.
    pub fn new(version: Version, capabilities: &[Capability], extensions: &[Extension]) -> TargetEnv {
        TargetEnv {
            vce: Vce { version, capabilities: capabilities.into(), extensions: extensions.into() },
            client_api: ClientApi::Unknown,
            vendor: Vendor::Unknown,
            device_type: DeviceType::Unknown,
            device_id: None,
            limits: ResourceLimits::default(),
        }
    }

    /// The highest version of SPIR-V.
    pub fn version(&self) -> Version {
        self.vce.version
    }

    /// Whether the target lists a capability, or one that implies it.
    pub fn allows(&self, capability: Capability) -> bool {
        let listed = &self.vce.capabilities;
        listed.contains(&capability) || listed.iter().any(|&it| implies(it, capability))
    }

    /// Whether the target has cooperative matrices, and the memory model that they need.
    pub fn has_cooperative_matrices(&self) -> bool {
        self.allows(Capability::CooperativeMatrixKHR)
            && self.allows(Capability::VulkanMemoryModel)
            && self.allows_extension(Extension::SPV_KHR_cooperative_matrix)
    }

    /// Whether the target lists an extension.
    pub fn allows_extension(&self, extension: Extension) -> bool {
        self.vce.extensions.contains(&extension)
    }
}

impl Default for TargetEnv {
    /// MLIR's default: SPIR-V 1.0 with the `Shader` capability.
    fn default() -> TargetEnv {
        TargetEnv::new(Version::V1_0, &[Capability::Shader], &[])
    }
}

impl DialectAttr for TargetEnv {
    const NAME: &'static str = "spirv.target_env";

    fn parse(p: &mut Parser) -> Result<Self> {
        p.within("<", ">", |p| {
            let mut target = TargetEnv { vce: p.attr_of::<Vce>()?, ..TargetEnv::default() };
            p.expect(",")?;
            if p.eat("api") {
                p.expect("=")?;
                target.client_api = ClientApi::ALL[ClientApi::DEF.parse_keywords(p)? as usize];
                p.expect(",")?;
            }
            if p.peek_keyword().is_some() {
                target.vendor = Vendor::ALL[Vendor::DEF.parse_keywords(p)? as usize];
                if p.eat(":") {
                    target.device_type = DeviceType::ALL[DeviceType::DEF.parse_keywords(p)? as usize];
                    target.device_id = if p.eat(":") { Some(p.integer()?) } else { None };
                }
                p.expect(",")?;
            }
            target.limits = p.attr_of::<ResourceLimits>()?;
            Ok(target)
        })
    }

    fn print(&self, p: &mut Printer) {
        write!(p, "<#{}", Vce::NAME);
        self.vce.print(p);
        if self.client_api != ClientApi::Unknown {
            write!(p, ", api={}", self.client_api.keyword());
        }
        if self.vendor != Vendor::Unknown {
            write!(p, ", {}", self.vendor.keyword());
            if self.device_type != DeviceType::Unknown {
                write!(p, ":{}", self.device_type.keyword());
                self.device_id.iter().for_each(|id| write!(p, ":{id}"));
            }
        }
        write!(p, ", #{}", ResourceLimits::NAME);
        self.limits.print(p);
        p.write(">");
    }
}

/// The target of an op: the `spirv.target_env` on it, or on the closest op around it that has one.
pub fn target_env(m: &Module, op: impl Into<Op>) -> Option<&TargetEnv> {
    let op = op.into();
    std::iter::once(op).chain(m.ancestors(op)).find_map(|it| m.attr_as(m.attr(it, TARGET_ENV)?))
}

/// Gives an op, and the ops inside it, a target.
pub fn set_target_env(m: &mut Module, op: impl Into<Op>, target: TargetEnv) {
    let target = m.dialect_attr(target);
    m.set_attr(op, TARGET_ENV, target);
}
