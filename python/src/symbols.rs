//! Python functions as the definitions of functions that a program declares.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyMapping, PyTuple};
use spirula::jit::{Kind, Value};
use spirula::{Argument, Symbols};

use crate::arguments::value_argument;
use crate::arrays::{Reading, layout_of, ndarray};
use crate::numbers::number;

pub fn of_mapping(mapping: &Bound<PyAny>) -> PyResult<Symbols> {
    let (mut symbols, writing) = (Symbols::new(), mapping.py().import("spirula")?.getattr("Writing")?);
    for item in mapping.cast::<PyMapping>()?.items()? {
        let (name, given): (String, Bound<PyAny>) = item.extract()?;
        let writes = given.is_instance(&writing)?;
        let function = if writes { given.getattr("function")? } else { given }.unbind();
        symbols.define_untyped(&name, writes, move |signature, arguments| {
            Ok(Python::attach(|py| call(function.bind(py), writes, arguments, &signature.results))?)
        });
    }
    Ok(symbols)
}

/// The function gets arrays with memory of their own, as it may keep them.
fn call(
    function: &Bound<PyAny>,
    writes: bool,
    arguments: &mut [Value],
    results: &[Kind],
) -> PyResult<Vec<Argument<'static>>> {
    let (py, mut given, mut written) = (function.py(), Vec::new(), Vec::new());
    for argument in arguments {
        given.push(match argument.bits() {
            Some(bits) => number(py, bits, argument.element().scalar)?,
            None => {
                let (shape, dtype) = layout_of(py, argument, Reading::Plain)?;
                if !writes {
                    ndarray(PyBytes::new(py, argument.bytes()).as_any(), &shape, &dtype)?
                } else {
                    let memory = PyByteArray::new(py, argument.bytes());
                    written.push((argument, memory.clone()));
                    ndarray(memory.as_any(), &shape, &dtype)?
                }
            }
        });
    }
    let returned = function.call1(PyTuple::new(py, given)?)?;
    for (argument, memory) in written {
        argument.bytes_mut().iter_mut().zip(memory.to_vec()).for_each(|(byte, new)| *byte = new);
    }
    let numbers: Vec<Bound<PyAny>> = match results {
        [] => Vec::new(),
        [_] => vec![returned.clone()],
        _ => returned.extract()?,
    };
    let converted: Option<Vec<_>> =
        numbers.iter().zip(results).map(|(it, kind)| value_argument(it, kind.element())).collect();
    converted.filter(|_| numbers.len() == results.len()).ok_or_else(|| {
        let types: Vec<String> = results.iter().map(Kind::to_string).collect();
        PyTypeError::new_err(format!("it returned {returned:?}, where ({}) is declared", types.join(", ")))
    })
}
