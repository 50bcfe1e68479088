//! Launching kernels and shaders.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use crate::arguments::with_arguments;
use crate::errors::OrRaise;
use crate::options::{extent, options, parse, path_of};

/// The kernels of a program, loaded on a device. `kernels["name"]` is one of them.
///
/// `source` and the options are as for `Engine`. The source may also be a SPIR-V binary, as `bytes` or as the path
/// of a `.spv` file. A driver runs that unchecked, so `device="vulkan"` takes it only with `trust=True`.
#[pyclass(module = "spirula", frozen)]
pub struct Kernels(spirula::Kernels);

/// The name and the bytes of a source that is a SPIR-V binary.
fn binary(source: &Bound<PyAny>) -> PyResult<Option<(String, Vec<u8>)>> {
    Ok(match (source.cast::<PyBytes>(), path_of(source)?) {
        (Ok(bytes), _) => Some(("<bytes>".into(), bytes.as_bytes().to_vec())),
        (_, Some(path)) if path.extension() == Some("spv".as_ref()) => {
            Some((path.display().to_string(), std::fs::read(path)?))
        }
        _ => None,
    })
}

#[pymethods]
impl Kernels {
    #[new]
    #[pyo3(signature = (source, *, trust = false, **keywords), text_signature = "(source, *, trust=False, **options)")]
    fn new(py: Python, source: &Bound<PyAny>, trust: bool, keywords: Option<&Bound<PyDict>>) -> PyResult<Self> {
        let options = options(py, keywords)?;
        // SAFETY: the caller vouches for the binary.
        let options = if trust { unsafe { options.trust_spirv() } } else { options };
        let kernels = match binary(source)? {
            Some((name, bytes)) => {
                py.detach(|| spirula::Kernels::from_spirv(&name, &spirula::backend::spirv::to_words(&bytes)?, &options))
            }
            None => {
                let module = parse(source)?;
                py.detach(|| spirula::Kernels::new(module, &options))
            }
        };
        kernels.map(Kernels).or_raise(py)
    }

    fn __getitem__(this: Bound<Self>, name: String) -> PyResult<Kernel> {
        _ = this.get().0.get(&name).or_raise(this.py())?;
        Ok(Kernel { kernels: this.unbind(), name })
    }

    /// The name of each kernel.
    #[getter]
    fn names(&self) -> Vec<&str> {
        self.0.names().collect()
    }

    fn __repr__(&self) -> String {
        format!("<spirula.Kernels {}>", self.names().join(", "))
    }
}

/// One kernel or shader.
#[pyclass(module = "spirula", frozen)]
pub struct Kernel {
    kernels: Py<Kernels>,
    name: String,
}

impl Kernel {
    fn get(&self) -> spirula::jit::Kernel<'_> {
        self.kernels.get().0.get(&self.name).expect("the name was looked up before")
    }
}

#[pymethods]
impl Kernel {
    /// Runs `groups` workgroups on arrays, buffers and numbers, and waits for them.
    ///
    /// `block` is the size of a workgroup, for a kernel that does not fix it. `shared_bytes` is the size of
    /// `gpu.dynamic_shared_memory`. A shader takes its buffers by set and binding, and then its push constants.
    #[pyo3(signature = (groups, *arguments, block = None, shared_bytes = None))]
    fn launch(
        &self,
        groups: &Bound<PyAny>,
        arguments: &Bound<PyTuple>,
        block: Option<&Bound<PyAny>>,
        shared_bytes: Option<u32>,
    ) -> PyResult<()> {
        let (mut kernel, groups) = (self.get(), extent(groups)?);
        if let Some(block) = block {
            kernel = kernel.block(extent(block)?);
        }
        if let Some(bytes) = shared_bytes {
            kernel = kernel.shared_bytes(bytes);
        }
        with_arguments(arguments, kernel.signature(), |at| kernel.writes(at), |list| kernel.launch(groups, list))
    }

    /// The types of its arguments, as MLIR writes them.
    #[getter]
    fn signature(&self) -> String {
        self.get().signature().to_string()
    }

    fn __repr__(&self) -> String {
        format!("<spirula.Kernel {} {}>", self.name, self.signature())
    }
}
