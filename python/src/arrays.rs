//! Arrays on their way in, through the buffer protocol or DLPack, and on their way out, as NumPy's.

use std::borrow::Cow;
use std::ffi::{CStr, c_int};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyMemoryView, PyTuple};
use spirula::Argument;
use spirula::dialects::abi::ScalarType;
use spirula::jit::{Element, Value};

use crate::errors::{OrRaise, refuse};
use crate::numbers::{Dtype, number, with_element};

/// A function or class of NumPy.
macro_rules! numpy {
    ($py:expr, $name:literal) => {{
        static FOUND: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        FOUND.import($py, "numpy", $name)?
    }};
}

/// The memory of an array, which stays where it is while this lives.
pub struct Array<'py> {
    pub object: Bound<'py, PyAny>,
    /// Boxed, as an exporter may point into it.
    buffer: Box<ffi::Py_buffer>,
}

impl Drop for Array<'_> {
    fn drop(&mut self) {
        // SAFETY: the buffer was filled, and `object` shows that this thread is attached.
        unsafe { ffi::PyBuffer_Release(&mut *self.buffer) }
    }
}

impl<'py> Array<'py> {
    /// It copies nothing.
    pub fn of(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let py = object.py();
        // SAFETY: the object is live.
        let exports = unsafe { ffi::PyObject_CheckBuffer(object.as_ptr()) } != 0;
        let object = match exports || !object.hasattr("__dlpack__")? {
            true => object.clone(),
            false => numpy!(py, "from_dlpack").call1((object,))?,
        };
        let mut buffer = Box::new(ffi::Py_buffer::new());
        // SAFETY: both are live. These flags ask for a format, a shape and strides.
        match unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut *buffer, ffi::PyBUF_RECORDS_RO) } {
            // `ctypes` leaves the strides out, and a `memoryview` fills them in.
            0 if buffer.strides.is_null() && buffer.ndim > 0 => {
                let array = Array { object, buffer };
                Array::of(PyMemoryView::from(&array.object)?.as_any())
            }
            0 => Ok(Array { object, buffer }),
            _ => Err(PyErr::fetch(py)),
        }
    }

    fn list<T>(&self, entries: *mut isize) -> &[T] {
        if entries.is_null() {
            return &[];
        }
        // SAFETY: the protocol gives an entry for each dimension, and `T` is `isize` or `usize`.
        unsafe { std::slice::from_raw_parts(entries.cast(), self.buffer.ndim as usize) }
    }

    pub fn shape(&self) -> &[usize] {
        self.list(self.buffer.shape)
    }

    fn byte_strides(&self) -> &[isize] {
        self.list(self.buffer.strides)
    }

    pub fn is_writable(&self) -> bool {
        self.buffer.readonly == 0
    }

    pub fn dtype(&self) -> Option<Dtype> {
        // SAFETY: a format is a C string, and none stands for bytes.
        let format = if self.buffer.format.is_null() { c"B" } else { unsafe { CStr::from_ptr(self.buffer.format) } };
        Dtype::of_format(format.to_bytes(), self.buffer.itemsize as usize)
    }

    pub fn is_row_major(&self) -> bool {
        // SAFETY: the buffer is filled.
        unsafe { ffi::PyBuffer_IsContiguous(&*self.buffer, b'C' as _) != 0 }
    }

    /// Whether each element lies at a multiple of `bytes`, and a whole number of elements from the first.
    pub fn is_aligned(&self, bytes: usize) -> bool {
        self.buffer.buf.addr().is_multiple_of(bytes)
            && self.byte_strides().iter().all(|it| it % self.buffer.itemsize == 0)
    }

    /// Whether both show the same elements in the same order.
    pub fn is_same_view(&self, other: &Array) -> bool {
        (self.buffer.buf, self.buffer.itemsize, self.shape(), self.byte_strides())
            == (other.buffer.buf, other.buffer.itemsize, other.shape(), other.byte_strides())
    }

    pub fn overlaps(&self, other: &Self) -> PyResult<bool> {
        numpy!(self.object.py(), "shares_memory").call1((self.to_numpy()?, other.to_numpy()?))?.extract()
    }

    /// A NumPy array on the same memory. Without the `memoryview`, NumPy would take `bytes` for one string.
    fn to_numpy(&self) -> PyResult<Bound<'py, PyAny>> {
        numpy!(self.object.py(), "asarray").call1((PyMemoryView::from(&self.object)?,))
    }

    /// A row-major copy that may be written.
    pub fn packed(&self) -> PyResult<Self> {
        Array::of(&self.to_numpy()?.call_method1("copy", ("C",))?)
    }

    /// Sets each element to that of an array of the same shape.
    pub fn assign(&self, other: &Array) -> PyResult<()> {
        numpy!(self.object.py(), "copyto").call1((self.to_numpy()?, &other.object)).map(drop)
    }

    /// The bits of a NumPy scalar of this type.
    pub fn only_element(&self, ty: ScalarType) -> Option<u128> {
        let fits = self.shape().is_empty() && self.dtype().is_some_and(|it| it.stands_for(ty) && !it.is_complex);
        fits.then(|| spirula::ir::little_endian(self.scalars()))
    }

    /// The scalars of a row-major array that is aligned for `T`.
    pub fn scalars<T: Element>(&self) -> &[T] {
        assert!(self.is_row_major() && self.is_aligned(align_of::<T>()));
        match self.buffer.len as usize / size_of::<T>() {
            0 => &[],
            // SAFETY: the buffer has that many bytes in a row, and any bits are a `T`.
            length => unsafe { std::slice::from_raw_parts(self.buffer.buf.cast(), length) },
        }
    }

    /// The array as a memref or tensor of `scalar`s. It must be [aligned](Self::is_aligned) for them, and row-major if
    /// it is complex. The program may write it if `writable`, which the array must then be.
    pub fn as_argument(&self, scalar: ScalarType, writable: bool) -> PyResult<Argument<'_>> {
        with_element!(scalar, T => self.view::<T>(writable)).or_raise(self.object.py())
    }

    fn view<T: Element>(&self, writable: bool) -> spirula::Result<Argument<'_>> {
        assert!(self.is_aligned(align_of::<T>()) && (!writable || self.is_writable()));
        let size = size_of::<T>() as isize;
        let (mut shape, mut strides) =
            (Cow::from(self.shape()), Vec::from_iter(self.byte_strides().iter().map(|bytes| bytes / size)));
        if self.buffer.itemsize > size {
            // The two parts of a complex number are a last dimension.
            shape.to_mut().push(2);
            strides.push(1);
        }
        // SAFETY: the buffer keeps the array's memory in place. As with NumPy's own functions, it is for the caller to
        // keep other threads away.
        unsafe { Argument::from_raw_parts(self.buffer.buf.cast::<T>(), &shape, &strides, writable) }
    }

    /// Its type and shape, for a message.
    pub fn describe(&self) -> PyResult<String> {
        Ok(format!("an array of {} with the shape {:?}", numpy_dtype(self)?, self.shape()))
    }
}

/// Lends the bytes of a result to the NumPy array that shows them, and lives as long as that.
#[pyclass(module = "spirula._native")]
struct Memory(Value);

#[pymethods]
impl Memory {
    unsafe fn __getbuffer__(this: Bound<Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let bytes = std::ptr::from_mut(this.try_borrow_mut()?.0.bytes_mut());
        // SAFETY: Python passes a view to fill. That holds a reference to `this`, whose bytes never move.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), bytes.cast(), bytes.len() as isize, 0, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

/// A NumPy array on the bytes of `memory`.
pub fn ndarray<'py>(
    memory: &Bound<'py, PyAny>,
    shape: &[usize],
    dtype: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    numpy!(memory.py(), "ndarray").call1((PyTuple::new(memory.py(), shape)?, dtype, memory))
}

/// The NumPy dtype that an object's elements have.
pub fn numpy_dtype<'py>(array: &Array<'py>) -> PyResult<Bound<'py, PyAny>> {
    array.to_numpy()?.getattr("dtype")
}

/// How the elements of a result are shown, where the types of the runtime do not tell.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Reading {
    #[default]
    Plain,
    Unsigned,
    Complex,
}

/// The shape and the dtype of the array for a value. The lanes of a vector are its last dimension.
pub fn layout_of<'py>(py: Python<'py>, value: &Value, reading: Reading) -> PyResult<(Vec<usize>, Bound<'py, PyAny>)> {
    let element = value.element();
    let is_complex = reading == Reading::Complex && matches!(element.scalar, ScalarType::F32 | ScalarType::F64);
    let Some(name) = (Dtype { scalar: element.scalar, is_complex }).name() else {
        return refuse(py, format!("NumPy has no arrays of {}", element.scalar));
    };
    let mut shape = value.shape().unwrap_or_default().to_vec();
    // A vector in a memref is padded to a power of two.
    let lanes = if value.shape().is_some() { element.bytes / element.scalar.bytes() } else { element.lanes };
    shape.extend((lanes > 1 && !is_complex).then_some(lanes as usize));
    let name =
        if reading == Reading::Unsigned { format!("u{name}").into_pyobject(py)? } else { name.into_pyobject(py)? };
    Ok((shape, name.into_any()))
}

/// A result as a number, or as an array that owns its memory.
pub fn to_python(py: Python<'_>, value: Value, reading: Reading) -> PyResult<Bound<'_, PyAny>> {
    match value.bits() {
        Some(bits) if reading == Reading::Unsigned => Ok(bits.into_pyobject(py)?.into_any()),
        Some(bits) => number(py, bits, value.element().scalar),
        None => {
            let ((shape, dtype), is_number) = (layout_of(py, &value, reading)?, value.shape().is_none());
            let array = ndarray(Bound::new(py, Memory(value))?.as_any(), &shape, &dtype)?;
            if is_number && shape.is_empty() { array.call_method0("item") } else { Ok(array) }
        }
    }
}
