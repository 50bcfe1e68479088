//! What of a device the generated kernels depend on.

use std::fmt;
use std::str::FromStr;

use spirula_dialects::spirv::{Capability, TargetEnv};
use spirula_ir::prelude::*;

/// What a device allows one workgroup. It prints as the options of `linalg-generate-gpu-code`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct GpuLimits {
    /// Its threads.
    pub threads: u32,
    /// Its bytes of workgroup memory.
    pub shared_bytes: u32,
    /// What multiplies matrices for its subgroups, if anything does.
    pub matrices: Option<MatrixUnit>,
}

/// A subgroup's product of `f16` matrices, which adds to one of `f32`. It is written `16x16x16/32`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct MatrixUnit {
    /// The rows and the columns of the result, and the terms of each element.
    pub shape: [u16; 3],
    /// The threads of a subgroup.
    pub lanes: u16,
}

impl GpuLimits {
    /// What every Vulkan device has.
    pub const LEAST: GpuLimits = GpuLimits { threads: 128, shared_bytes: 16 << 10, matrices: None };

    pub(in crate::tensors) const OPTIONS: &[(&str, &str)] = &[
        ("threads", "The most threads of a workgroup (128)"),
        ("shared-bytes", "Its most bytes (16384)"),
        ("matrices", "ROWSxCOLUMNSxTERMS/LANES of the product of f16 matrices that a subgroup has (none)"),
    ];

    /// The limits of a target, with the largest of its products.
    pub fn of(target: &TargetEnv) -> GpuLimits {
        let limits = &target.limits;
        let width = limits.max_compute_workgroup_size.values.first().map_or(u32::MAX, |&width| width as u32);
        let products = (limits.cooperative_matrix_properties_khr.iter().flatten())
            .filter(|it| it.is_plain() && [it.a_type, it.b_type, it.c_type] == [Type::F16, Type::F16, Type::F32]);
        let units = products.filter_map(|it| MatrixUnit::new([it.m_size, it.n_size, it.k_size, limits.subgroup_size]));
        let largest = units.max_by_key(|unit: &MatrixUnit| unit.shape.map(u64::from).iter().product::<u64>());
        GpuLimits {
            threads: width.min(limits.max_compute_workgroup_invocations as u32).max(Self::LEAST.threads),
            shared_bytes: limits.max_compute_shared_memory_size as u32,
            matrices: largest.filter(|_| target.has_cooperative_matrices() && target.allows(Capability::Float16)),
        }
    }

    pub(in crate::tensors) fn from_options(options: &PassOptions) -> Result<GpuLimits> {
        Ok(GpuLimits {
            threads: options.get("threads")?.unwrap_or(Self::LEAST.threads),
            shared_bytes: options.get("shared-bytes")?.unwrap_or(Self::LEAST.shared_bytes),
            matrices: options.get("matrices")?,
        })
    }
}

impl fmt::Display for GpuLimits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "threads={} shared-bytes={}", self.threads, self.shared_bytes)?;
        let Some(MatrixUnit { shape: [rows, columns, terms], lanes }) = self.matrices else { return Ok(()) };
        write!(f, " matrices={rows}x{columns}x{terms}/{lanes}")
    }
}

impl MatrixUnit {
    /// `None` unless each number is from 1 to 256.
    fn new(numbers: [i32; 4]) -> Option<MatrixUnit> {
        let [rows, columns, terms, lanes] = numbers.map(|number| number as u16);
        numbers.iter().all(|it| (1..=256).contains(it)).then_some(MatrixUnit { shape: [rows, columns, terms], lanes })
    }
}

impl FromStr for MatrixUnit {
    type Err = Error;

    fn from_str(text: &str) -> Result<MatrixUnit, Error> {
        let numbers: Option<Vec<i32>> = text.split(['x', '/']).map(|number| number.parse().ok()).collect();
        let unit = numbers.and_then(|numbers| MatrixUnit::new(numbers.try_into().ok()?));
        unit.ok_or_else(|| Error::new("expected four numbers up to 256, as in 16x16x16/32"))
    }
}
