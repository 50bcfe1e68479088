//! Matches the arguments of a call or a launch with its signature.

use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyTuple};
use spirula::Argument;
use spirula::dialects::abi::{ScalarType, ValueType};
use spirula::jit::{Kind, MemRefKind, Scalar, Signature};

use crate::arrays::Array;
use crate::buffer::Buffer;
use crate::errors::refuse;
use crate::interrupts::interruptibly;
use crate::numbers::{bits_of, with_element};

/// One argument, and what keeps its memory in place.
enum Held<'py> {
    Number(Option<Argument<'static>>),
    Array {
        array: Array<'py>,
        is_written: bool,
        /// The caller's array, if the program writes a packed copy of it.
        original: Option<Array<'py>>,
    },
    Buffer(PyRef<'py, Buffer>),
    WrittenBuffer(PyRefMut<'py, Buffer>),
}

/// Runs `call` on Python's arguments, as [`interruptibly`] does. `writes` tells which of them it may write.
pub fn with_arguments<T: Send>(
    given: &Bound<PyTuple>,
    signature: &Signature,
    writes: impl Fn(usize) -> bool,
    call: impl FnOnce(Vec<Argument>, bool) -> spirula::Result<T> + Send,
) -> PyResult<T> {
    let (py, needed) = (given.py(), signature.inputs.len());
    if given.len() != needed {
        return refuse(py, format!("{signature} takes {needed} arguments, but {} were given", given.len()));
    }
    let held = given.iter().zip(&signature.inputs).enumerate();
    let held = held.map(|(position, (object, kind))| Held::new(&object, position, kind, writes(position)));
    let mut held = held.collect::<PyResult<Vec<_>>>()?;
    let arguments = held.iter_mut().zip(&signature.inputs).map(|(held, kind)| held.as_argument(kind));
    let arguments = arguments.collect::<PyResult<Vec<_>>>()?;
    let result = interruptibly(py, |hears_ctrl_c| call(arguments, hears_ctrl_c));
    for held in &held {
        if let Held::Array { array, original: Some(original), .. } = held {
            original.assign(array)?;
        }
    }
    result
}

fn mismatch<T>(py: Python, position: usize, kind: &Kind, given: &str) -> PyResult<T> {
    refuse(py, format!("argument {position} must be {kind}, but is {given}"))
}

fn scalar_argument(bits: u128, ty: ScalarType) -> Argument<'static> {
    if ty == ScalarType::Bool { (bits != 0).into() } else { with_element!(ty, T => T::with_bits(bits).into()) }
}

/// A number, or a vector from a sequence of numbers or from a complex one.
pub fn value_argument(object: &Bound<PyAny>, ValueType { scalar, lanes, .. }: ValueType) -> Option<Argument<'static>> {
    let lane = |lane: &Bound<PyAny>| bits_of(lane, scalar).map(|bits| scalar_argument(bits, scalar));
    let given: Vec<Bound<PyAny>> = match lanes {
        1 => return lane(object),
        2 if object.is_instance_of::<PyComplex>() => vec![object.getattr("real").ok()?, object.getattr("imag").ok()?],
        _ => object.try_iter().ok()?.take(lanes as usize + 1).collect::<PyResult<_>>().ok()?,
    };
    Argument::from_lanes(given.iter().map(lane).collect::<Option<Vec<_>>>()?)
}

impl<'py> Held<'py> {
    fn new(object: &Bound<'py, PyAny>, position: usize, kind: &Kind, is_written: bool) -> PyResult<Self> {
        let py = object.py();
        match (kind, object.cast::<Buffer>()) {
            (&Kind::Value(ty), _) => match value_argument(object, ty) {
                Some(argument) => Ok(Held::Number(Some(argument))),
                None => mismatch(py, position, kind, &format!("{object:?}")),
            },
            (_, Ok(buffer)) if !buffer.try_borrow()?.dtype.stands_for(kind.element().scalar) => {
                mismatch(py, position, kind, &format!("{object:?}"))
            }
            (_, Ok(buffer)) if is_written => Ok(Held::WrittenBuffer(buffer.try_borrow_mut()?)),
            (_, Ok(buffer)) => Ok(Held::Buffer(buffer.try_borrow()?)),
            (Kind::MemRef(memref), Err(_)) => match Array::of(object) {
                Ok(array) => Held::of_array(array, position, (kind, memref), is_written),
                Err(cause) => mismatch(py, position, kind, &format!("no array: {}", cause.value(py))),
            },
        }
    }

    fn of_array(
        array: Array<'py>,
        position: usize,
        (kind, memref): (&Kind, &MemRefKind),
        is_written: bool,
    ) -> PyResult<Self> {
        let (py, element) = (array.object.py(), kind.element());
        if !array.dtype().is_some_and(|it| it.stands_for(element.scalar) && (!it.is_complex || element.lanes == 2)) {
            return mismatch(py, position, kind, &array.describe()?);
        } else if is_written && !array.is_writable() {
            return refuse(py, format!("argument {position} may be written, but is a read-only array"));
        }
        let needs_row_major = memref.is_row_major() || element.lanes > 1;
        if array.is_aligned(element.scalar.bytes() as usize) && (!needs_row_major || array.is_row_major()) {
            return Ok(Held::Array { array, is_written, original: None });
        }
        Ok(Held::Array { array: array.packed()?, is_written, original: is_written.then_some(array) })
    }

    fn as_argument(&mut self, kind: &Kind) -> PyResult<Argument<'_>> {
        match self {
            Held::Number(number) => Ok(number.take().expect("it is asked for once")),
            Held::Array { array, is_written, .. } => array.as_argument(kind.element().scalar, *is_written),
            Held::Buffer(buffer) => Ok(buffer.memory.shared()),
            Held::WrittenBuffer(buffer) => Ok(buffer.memory.exclusive()),
        }
    }
}
