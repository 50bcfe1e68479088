//! The places where kernels run. Each implements the runtime's [`Device`], and has a row in [`DEVICES`].

pub(crate) mod binaries;
#[cfg(feature = "codegen")]
mod cpu;
mod interpreter;
#[cfg(feature = "codegen")]
mod spirv_cpu;
#[cfg(feature = "vulkan")]
mod vulkan;

use std::sync::Arc;

use spirula_ir::ErrorKind;

#[cfg(feature = "codegen")]
pub use self::cpu::Cpu;
pub use self::interpreter::Interpreter;
#[cfg(feature = "codegen")]
pub use self::spirv_cpu::SpirvCpu;
use crate::Result;
use crate::runtime::{Device, Options};

type Opener = fn() -> Result<Arc<dyn Device>>;

const DEVICES: &[(&str, Opener)] = &[
    #[cfg(feature = "codegen")]
    ("cpu", || Ok(Arc::new(Cpu))),
    #[cfg(feature = "vulkan")]
    ("vulkan", vulkan::open),
    #[cfg(feature = "codegen")]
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
        ErrorKind::InvalidArgument
            .error(format!("there is no device named '{name}'"))
            .help(format!("the devices are {known}"))
    };
    DEVICES.iter().find(|device| device.0 == name).ok_or_else(unknown)?.1()
        .map_err(|error| error.or_kind(ErrorKind::Unsupported))
}

impl Default for Options {
    fn default() -> Self {
        #[cfg(not(feature = "codegen"))]
        use Interpreter as Cpu;
        Self::on(Arc::new(Cpu))
    }
}

impl Options {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }
}
