//! What all entry points take: a program, and the options as keywords.

use std::collections::BTreeMap;
use std::io::{self, LineWriter, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use spirula::device::{self, Device};
use spirula::{Module, Options, Source};

use crate::errors::{OrRaise, refuse};

/// The path that an object is, unless it is a string, which stands for a program's text.
pub fn path_of(source: &Bound<PyAny>) -> PyResult<Option<PathBuf>> {
    source.hasattr("__fspath__")?.then(|| source.extract()).transpose()
}

/// The verified module of a path, or of any object whose `str` is MLIR.
pub fn parse(source: &Bound<PyAny>) -> PyResult<Module> {
    let py = source.py();
    let source = match path_of(source)? {
        Some(path) => spirula::cli::decode(&path, std::fs::read(&path)?),
        None => {
            let text = source.str()?.to_string();
            if text.ends_with(".mlir") && !text.contains(['\n', '{']) {
                return refuse(py, format!("a string is a program's text; for a file, pass pathlib.Path({text:?})"));
            }
            Source::new("<string>", text)
        }
    };
    py.detach(|| spirula::parse(source)).or_raise(py)
}

/// The device of this name. It is opened once, so that engines, kernels and buffers share it.
pub fn device(name: &str) -> spirula::Result<Arc<dyn Device>> {
    static OPEN: Mutex<BTreeMap<String, Arc<dyn Device>>> = Mutex::new(BTreeMap::new());
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if !open.contains_key(name) {
        open.insert(name.into(), device::open(name)?);
    }
    Ok(open[name].clone())
}

/// Writes to whatever `sys.stdout` is at the time.
struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let write = |py: Python| {
            py.import("sys")?.getattr("stdout")?.call_method1("write", (String::from_utf8_lossy(bytes),)).map(drop)
        };
        Python::try_attach(write).transpose().map(|_| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn options(py: Python, keywords: Option<&Bound<PyDict>>) -> PyResult<Options> {
    let start = Options::new().device(device("cpu").or_raise(py)?).output(LineWriter::new(Stdout)).interruptible();
    keywords.into_iter().flatten().try_fold(start, |options, (name, value)| {
        Ok(match name.extract()? {
            "device" => options.device(device(value.extract()?).or_raise(py)?),
            "optimization" => options.optimization(value.extract()?),
            "threads" => options.threads(value.extract()?),
            "cpu" => options.cpu(value.extract::<&str>()?.parse().or_else(|error| refuse(py, format!("{error}")))?),
            "fast_math" => options.fast_math(value.extract()?),
            "memory_limit" => options.memory_limit(value.extract()?),
            "timeout" => options
                .timeout(Duration::try_from_secs_f64(value.extract()?).or_else(|error| refuse(py, error.to_string()))?),
            "subgroup_size" => options.subgroup_size(value.extract()?).or_raise(py)?,
            "symbols" => options.symbols(crate::symbols::of_mapping(&value)?),
            other => return Err(PyTypeError::new_err(format!("there is no option '{other}'"))),
        })
    })
}

/// A size along one, two or three axes: a number, or a sequence of them.
pub fn extent(sizes: &Bound<PyAny>) -> PyResult<[usize; 3]> {
    let listed: Vec<usize> = sizes.extract().map(|size| vec![size]).or_else(|_| sizes.extract())?;
    if !(1..=3).contains(&listed.len()) {
        return refuse(sizes.py(), format!("a size has one to three axes, but {sizes} was given"));
    }
    Ok(std::array::from_fn(|axis| listed.get(axis).copied().unwrap_or(1)))
}
