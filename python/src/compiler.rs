//! Compiling to SPIR-V, and running passes.

use pyo3::prelude::*;
use spirula::CompileOptions;
use spirula::jit::compiling;

use crate::errors::{OrRaise, refuse};
use crate::options::{extent, parse};

/// A SPIR-V binary, and what a program needs to know to launch its kernels.
#[pyclass(module = "spirula", frozen)]
pub struct Spirv(spirula::Spirv);

#[pymethods]
impl Spirv {
    /// What a `.spv` file holds.
    #[getter]
    fn binary(&self) -> Vec<u8> {
        self.0.bytes()
    }

    /// The entry points, with their bindings and push constants, as in a reflection file.
    #[getter]
    fn reflection<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("json")?.call_method1("loads", (self.0.reflection_json(),))
    }
}

/// Compiles the kernels of a program to SPIR-V.
///
/// `target` is "vulkan1.1", "vulkan1.2", "vulkan1.3", "webgpu" or "opencl"; by default the one that the program
/// declares. `kernel` picks one kernel. With `checks`, a bad access is skipped and reported in a status buffer.
#[pyfunction]
#[pyo3(signature = (source, *, target = None, kernel = None, checks = false, fast_math = false, workgroup_size = None))]
pub fn compile(
    source: &Bound<PyAny>,
    target: Option<&str>,
    kernel: Option<String>,
    checks: bool,
    fast_math: bool,
    workgroup_size: Option<&Bound<PyAny>>,
) -> PyResult<Spirv> {
    let (py, module) = (source.py(), parse(source)?);
    let target =
        target.map(str::parse).transpose().or_else(|error| refuse(py, format!("{error}")))?.unwrap_or_default();
    let workgroup_size =
        workgroup_size.map(extent).transpose()?.map(|sizes| sizes.map(|it| it.try_into().unwrap_or(u32::MAX)));
    let options = CompileOptions { target, kernel, checks, fast_math, workgroup_size, ..CompileOptions::default() };
    py.detach(|| spirula::compile_module(module, &options)).map(Spirv).or_raise(py)
}

/// Runs a pipeline of passes, such as "canonicalize,cse", and returns the program's new text.
#[pyfunction]
#[pyo3(signature = (source, pipeline = ""))]
pub fn opt(source: &Bound<PyAny>, pipeline: &str) -> PyResult<String> {
    let (py, mut m) = (source.py(), parse(source)?);
    let run = move || {
        let pipeline =
            spirula::passes().parse(pipeline).map_err(|error| error.or_kind(spirula::ErrorKind::InvalidArgument))?;
        pipeline.run(&mut m).and_then(|()| m.verify()).map_err(|error| m.report(error))?;
        Ok(m.to_string())
    };
    py.detach(|| compiling(run)).or_raise(py)
}
