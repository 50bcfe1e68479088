//! Launching kernels and shaders.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use spirula::ErrorKind;
use spirula::backend::spirv;

use crate::arguments::with_arguments;
use crate::errors::{OrRaise, refuse};
use crate::interrupts::TOKEN;
use crate::options::{extent, options, parse, path_of};

/// The kernels of a program, loaded on a device. `kernels["name"]` is one of them.
///
/// `source` and the options are as for `Engine`. The source may also be a SPIR-V binary, as `bytes` or as the path
/// of a `.spv` file. A driver runs that unchecked, so `device="vulkan"` takes it only with `trust=True`.
/// `spec` sets its specialization constants, by name or by id. With `robust`, a read outside a buffer gives zero, and
/// such a write is dropped.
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
    #[pyo3(
        signature = (source, *, trust = false, spec = None, robust = false, **keywords),
        text_signature = "(source, *, trust=False, spec=None, robust=False, **options)"
    )]
    fn new(
        py: Python,
        source: &Bound<PyAny>,
        trust: bool,
        spec: Option<&Bound<PyDict>>,
        robust: bool,
        keywords: Option<&Bound<PyDict>>,
    ) -> PyResult<Self> {
        let options = options(py, keywords)?;
        // SAFETY: the caller vouches for the binary.
        let options = if trust { unsafe { options.trust_spirv() } } else { options };
        let options = if robust { options.robust() } else { options };
        // Python writes `True` where a shader has `true`.
        let setting =
            |(name, value): (Bound<PyAny>, Bound<PyAny>)| (name.to_string(), value.to_string().to_lowercase());
        let spec: Vec<_> = spec.into_iter().flatten().map(setting).collect();
        let kernels = match binary(source)? {
            Some((name, bytes)) => py.detach(|| {
                let mut words = spirv::to_words(&bytes)?;
                spirv::specialize_by_name(&mut words, &spec)
                    .map_err(|error| error.or_kind(ErrorKind::InvalidArgument))?;
                spirula::Kernels::from_spirv(&name, &words, &options)
            }),
            None if robust || !spec.is_empty() => return refuse(py, "`spec` and `robust` are for SPIR-V binaries"),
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
        with_arguments(
            arguments,
            kernel.signature(),
            |at| kernel.writes(at),
            |list, hears_ctrl_c| if hears_ctrl_c { kernel.cancellable(&TOKEN) } else { kernel }.launch(groups, list),
        )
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
