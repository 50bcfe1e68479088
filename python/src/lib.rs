//! The native module of the Python package: a thin layer over the crate `spirula`.

mod arguments;
mod arrays;
mod buffer;
mod compiler;
mod engine;
mod errors;
mod interrupts;
mod kernels;
mod numbers;
mod options;
mod symbols;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::process::ExitCode;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::buffer::Buffer;
    #[pymodule_export]
    use crate::compiler::{Spirv, compile, opt};
    #[pymodule_export]
    use crate::engine::{Engine, Function};
    #[pymodule_export]
    use crate::kernels::{Kernel, Kernels};

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "Python's name for it")]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// The names of the devices that work on this machine.
    #[pyfunction]
    fn devices() -> Vec<&'static str> {
        spirula::device::names().filter(|name| crate::options::device(name).is_ok()).collect()
    }

    /// Runs the `spirula` command on these words, and returns its exit status.
    #[pyfunction]
    fn run_command(py: Python, words: Vec<OsString>) -> u8 {
        let status = py.detach(|| spirula::cli::main_with(words));
        (0..=u8::MAX).find(|&number| ExitCode::from(number) == status).unwrap_or(1)
    }
}
