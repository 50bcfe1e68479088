//! The options for subgroups, and for SPIR-V shaders that run without a driver.

use std::sync::Arc;

use spirula_ir::ErrorKind;
use spirula_lowering::from_spirv::{BufferCounts, Robustness};

use super::Options;
use crate::Result;

pub(crate) type Warn = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct ShaderOptions {
    pub robustness: Robustness,
    /// Hears of the accesses that robustness has made harmless.
    pub warn: Option<Warn>,
    pub counts: BufferCounts,
}

impl Options {
    /// Gives subgroups 4, 8, 16, 32 or 64 lanes, to find code that counts on one size. The default is 32. On `vulkan`
    /// the driver chooses.
    pub fn subgroup_size(mut self, lanes: u32) -> Result<Self> {
        if !lanes.is_power_of_two() || !(4..=64).contains(&lanes) {
            return Err(
                ErrorKind::InvalidArgument.error(format!("a subgroup has 4, 8, 16, 32 or 64 lanes, not {lanes}"))
            );
        }
        self.subgroup_size = lanes;
        Ok(self)
    }

    /// Makes a shader's reads outside a buffer give zero, and drops such writes, as robust buffer access does. On
    /// `vulkan` they do what the driver makes of them.
    pub fn robust(mut self) -> Self {
        self.shaders.robustness = Robustness::Silent;
        self
    }

    /// As [`Self::robust`], and after each launch calls `warn` once for each place in the shader where that happened.
    pub fn robust_with_warnings(mut self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.shaders.robustness = Robustness::Listed;
        self.shaders.warn = Some(Arc::new(warn));
        self
    }

    /// Sets how many buffers a shader takes for each array of buffers that has no length. The default is 1.
    pub fn buffers_in_open_arrays(mut self, count: u32) -> Self {
        self.shaders.counts.in_open_arrays = count;
        self
    }

    /// Has a shader with buffer references take this many more buffers, as bytes, after its push constants. It finds
    /// the `n`-th at [`buffer_address(n)`](spirula_dialects::abi::buffer_address).
    pub fn buffers_by_address(mut self, count: u32) -> Self {
        self.shaders.counts.by_address = count;
        self
    }
}
