//! The places where kernels run. Each implements the runtime's [`Device`], and has a row in [`DEVICES`].

pub(crate) mod binaries;
mod cpu;
mod interpreter;
mod spirv_cpu;
#[cfg(feature = "vulkan")]
mod vulkan;

use std::sync::Arc;

use spirula_ir::Error;

pub use self::cpu::Cpu;
pub use self::interpreter::Interpreter;
pub use self::spirv_cpu::SpirvCpu;
use crate::Result;
use crate::runtime::{Device, Options};

type Opener = fn() -> Result<Arc<dyn Device>>;

const DEVICES: &[(&str, Opener)] = &[
    ("cpu", || Ok(Arc::new(Cpu))),
    #[cfg(feature = "vulkan")]
    ("vulkan", vulkan::open),
    ("spirv-cpu", || Ok(Arc::new(SpirvCpu))),
    ("interpreter", || Ok(Arc::new(Interpreter))),
];

/// The names that [`open`] knows.
pub fn names() -> impl Iterator<Item = &'static str> {
    DEVICES.iter().map(|device| device.0)
}

/// Opens a device by its name, such as `cpu` or `vulkan`. Engines may share it.
pub fn open(name: &str) -> Result<Arc<dyn Device>> {
    let unknown = || {
        let known = names().collect::<Vec<_>>().join(", ");
        Error::new(format!("there is no device named '{name}'")).help(format!("the devices are {known}"))
    };
    DEVICES.iter().find(|device| device.0 == name).ok_or_else(unknown)?.1()
}

impl Default for Options {
    fn default() -> Self {
        Self::on(Arc::new(Cpu))
    }
}

impl Options {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }
}
