//! Calling the functions of a program.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use spirula::dialects::{complex, func};
use spirula::ir::{Signedness, Type};
use spirula::{Callable, Module};

use crate::arguments::with_arguments;
use crate::arrays::{Reading, to_python};
use crate::errors::OrRaise;
use crate::interrupts::TOKEN;
use crate::options::{options, parse};

/// The compiled public functions of a program. `engine["name"]` is one of them.
///
/// `source` is MLIR text, a path, or an object whose `str` is MLIR. The options are `device`, `optimization`,
/// `threads`, `cpu`, `fast_math`, `memory_limit` in bytes, `timeout` in seconds, `subgroup_size`, and `symbols`,
/// which maps the functions that the program declares to Python's.
#[pyclass(module = "spirula", frozen)]
pub struct Engine {
    engine: spirula::Engine,
    /// For each function, one for each result.
    readings: BTreeMap<String, Vec<Reading>>,
}

fn reading(m: &Module, ty: Type) -> Reading {
    match m.element_type(ty) {
        element if complex::part_type(m, element).is_some() => Reading::Complex,
        element if m.signedness(element) == Some(Signedness::Unsigned) => Reading::Unsigned,
        _ => Reading::Plain,
    }
}

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (source, **keywords), text_signature = "(source, **options)")]
    fn new(py: Python, source: &Bound<PyAny>, keywords: Option<&Bound<PyDict>>) -> PyResult<Self> {
        let (options, m) = (options(py, keywords)?, parse(source)?);
        let functions = m.children(m.root()).filter(|&op| m.is::<func::Func>(op));
        let results = |function| m.signature(function).results.iter().map(|&ty| reading(&m, ty)).collect();
        let readings = functions.map(|function| (m.symbol_text(function).into(), results(function))).collect();
        Ok(Engine { engine: py.detach(|| spirula::Engine::new(m, &options)).or_raise(py)?, readings })
    }

    fn __getitem__(&self, py: Python, name: &str) -> PyResult<Function> {
        let callable = self.engine.get(name).or_raise(py)?;
        Ok(Function { interruptible: callable.cancellable(&TOKEN), callable, readings: self.readings[name].clone() })
    }

    /// The name of each public function.
    #[getter]
    fn names(&self) -> Vec<&str> {
        self.engine.names().collect()
    }

    fn __repr__(&self) -> String {
        format!("<spirula.Engine of {}>", self.names().join(", "))
    }
}

/// A compiled function. It takes arrays and numbers, and returns `None`, one result, or a tuple of them.
///
/// Any number of threads may call it at once.
#[pyclass(module = "spirula", frozen)]
pub struct Function {
    callable: Callable,
    /// The same function, for calls that Ctrl-C stops.
    interruptible: Callable,
    readings: Vec<Reading>,
}

#[pymethods]
impl Function {
    #[pyo3(signature = (*arguments))]
    fn __call__<'py>(&self, py: Python<'py>, arguments: &Bound<PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let function = &self.callable;
        let results = with_arguments(
            arguments,
            function.signature(),
            |at| function.writes(at),
            |list, hears_ctrl_c| if hears_ctrl_c { &self.interruptible } else { function }.call(list),
        )?;
        let mut results =
            results.into_iter().zip(&self.readings).map(|(result, &reading)| to_python(py, result, reading));
        match results.len() {
            0 | 1 => results.next().unwrap_or_else(|| Ok(py.None().into_bound(py))),
            _ => Ok(PyTuple::new(py, results.collect::<PyResult<Vec<_>>>()?)?.into_any()),
        }
    }

    /// The types of its arguments and results, as MLIR writes them.
    #[getter]
    fn signature(&self) -> String {
        self.callable.signature().to_string()
    }

    fn __repr__(&self) -> String {
        format!("<spirula.Function {}>", self.signature())
    }
}
