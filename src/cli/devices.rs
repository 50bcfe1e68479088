//! `spirula devices`: where kernels can run on this machine.

use std::path::Path;

use spirula_jit::device;

use super::files;
use crate::Result;

/// List the devices that --device can name, and whether each works here
#[derive(clap::Args)]
pub struct Devices {}

impl Devices {
    pub fn run(self) -> Result<()> {
        let line = |name| match device::open(name) {
            Ok(device) => format!("{name:12} {}\n", device.description()),
            Err(error) => format!("{name:12} unavailable: {}\n", error.message()),
        };
        files::write_output(Path::new("-"), device::names().map(line).collect::<String>().as_bytes())
    }
}
