//! spirula's errors as the exceptions of `spirula.errors`.

use std::error::Error as _;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use spirula::{Error, ErrorKind};

/// Turns a failure of spirula into an exception.
pub trait OrRaise<T> {
    fn or_raise(self, py: Python) -> PyResult<T>;
}

impl<T> OrRaise<T> for spirula::Result<T> {
    fn or_raise(self, py: Python) -> PyResult<T> {
        self.map_err(|error| exception(py, &error).unwrap_or_else(|other| other))
    }
}

/// Fails with an `InvalidArgumentError`.
pub fn refuse<T>(py: Python, message: impl Into<String>) -> PyResult<T> {
    Err(ErrorKind::InvalidArgument.error(message)).or_raise(py)
}

fn class_name(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::InvalidIr => "InvalidIrError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::InvalidArgument => "InvalidArgumentError",
        ErrorKind::OutOfBounds => "OutOfBoundsError",
        ErrorKind::Fault => "FaultError",
        ErrorKind::OutOfMemory => "OutOfMemoryError",
        ErrorKind::StackOverflow => "StackOverflowError",
        ErrorKind::Cancelled => "CancelledError",
        ErrorKind::TimedOut => "TimedOutError",
        ErrorKind::HostFunction => "HostFunctionError",
        ErrorKind::DeviceLost => "DeviceLostError",
        _ => "Error",
    }
}

fn exception(py: Python, error: &Error) -> PyResult<PyErr> {
    let cause = error.source().and_then(|source| source.downcast_ref::<PyErr>()).map(|cause| cause.clone_ref(py));
    // A `KeyboardInterrupt` or `SystemExit` in a Python symbol must stay what it is.
    if let Some(exit) = cause.as_ref().filter(|cause| !cause.is_instance_of::<PyException>(py)) {
        return Ok(exit.clone_ref(py));
    }
    let class = py.import("spirula.errors")?.getattr(class_name(error.kind()))?;
    let value = class.call1((error.to_string().trim_end(),))?;
    value.setattr("position", error.position().map(|at| (&at.file, at.line, at.column)))?;
    let raised = PyErr::from_value(value);
    raised.set_cause(py, cause);
    Ok(raised)
}
