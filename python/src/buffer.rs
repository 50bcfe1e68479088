//! Arrays that stay on a device between launches.

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyTuple};
use spirula::Argument;
use spirula::jit::Element;

use crate::arrays::{Array, ndarray, numpy_dtype};
use crate::errors::{OrRaise, refuse};
use crate::numbers::{Dtype, with_element};

/// A [`spirula::Buffer`] of any element type.
pub trait Memory: Send + Sync {
    fn shared(&self) -> Argument<'_>;
    fn exclusive(&mut self) -> Argument<'_>;
    fn read<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyByteArray>>;
    fn write(&mut self, array: &Array) -> spirula::Result<()>;
}

impl<T: Element> Memory for spirula::Buffer<T> {
    fn shared(&self) -> Argument<'_> {
        self.into()
    }

    fn exclusive(&mut self) -> Argument<'_> {
        self.into()
    }

    fn read<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyByteArray>> {
        let elements = py.detach(|| spirula::Buffer::read(self)).or_raise(py)?;
        // SAFETY: numbers have no padding.
        let bytes = unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(&*elements)) };
        Ok(PyByteArray::new(py, bytes))
    }

    fn write(&mut self, array: &Array) -> spirula::Result<()> {
        spirula::Buffer::write(self, array.scalars())
    }
}

/// A copy of an array in the memory of a device.
///
/// Kernels and functions take it in place of an array, and nothing is copied for them.
#[pyclass(module = "spirula")]
pub struct Buffer {
    pub memory: Box<dyn Memory>,
    pub dtype: Dtype,
    numpy_dtype: Py<PyAny>,
    shape: Vec<usize>,
}

/// An array whose elements lie in a row, with its type.
fn row_major<'py>(object: &Bound<'py, PyAny>) -> PyResult<(Array<'py>, Dtype)> {
    let array = Array::of(object)?;
    let Some(dtype) = array.dtype() else {
        return refuse(object.py(), format!("no buffer holds {}", array.describe()?));
    };
    let is_ready = array.is_row_major() && array.is_aligned(dtype.scalar.bytes() as usize);
    Ok((if is_ready { array } else { array.packed()? }, dtype))
}

#[pymethods]
impl Buffer {
    #[new]
    #[pyo3(signature = (array, device = "cpu"))]
    fn new(py: Python, array: &Bound<PyAny>, device: &str) -> PyResult<Self> {
        let ((array, dtype), device) = (row_major(array)?, crate::options::device(device).or_raise(py)?);
        let with_parts = [array.shape(), if dtype.is_complex { &[2] } else { &[] }].concat();
        let memory: Box<dyn Memory> = with_element!(dtype.scalar, T => {
            let buffer = spirula::Buffer::<T>::new(&device, array.scalars());
            Box::new(buffer.and_then(|buffer| buffer.with_shape(&with_parts)).or_raise(py)?)
        });
        Ok(Buffer { memory, dtype, numpy_dtype: numpy_dtype(&array)?.unbind(), shape: array.shape().to_vec() })
    }

    /// A copy of the elements, as a NumPy array.
    fn read<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        ndarray(self.memory.read(py)?.as_any(), &self.shape, self.numpy_dtype.bind(py))
    }

    /// Replaces the elements with those of an array of the same dtype and shape.
    fn write(&mut self, py: Python, array: &Bound<PyAny>) -> PyResult<()> {
        let (array, dtype) = row_major(array)?;
        if dtype != self.dtype || array.shape() != self.shape {
            return refuse(py, format!("{} cannot take {}", self.__repr__(), array.describe()?));
        }
        self.memory.write(&array).or_raise(py)
    }

    /// The size of each dimension.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    /// The type of the elements.
    #[getter]
    fn dtype(&self) -> &Py<PyAny> {
        &self.numpy_dtype
    }

    fn __repr__(&self) -> String {
        format!("<spirula.Buffer of {} with the shape {:?}>", self.numpy_dtype, self.shape)
    }
}
