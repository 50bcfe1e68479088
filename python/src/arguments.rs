//! Matches the arguments of a call or a launch with its signature.

use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyTuple};
use spirula::Argument;
use spirula::dialects::abi::ValueType;
use spirula::jit::{Kind, MemRefKind, Signature};

use crate::arrays::Array;
use crate::buffer::Buffer;
use crate::errors::refuse;
use crate::interrupts::interruptibly;
use crate::numbers::bits_of;

/// One argument, and what keeps its memory in place.
enum Held<'py> {
    Number(Option<Argument<'static>>),
    Array {
        array: Array<'py>,
        is_written: bool,
        /// The caller's array, if the program gets a packed copy of it.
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
    (0..held.len()).try_for_each(|position| share_copy(&mut held, position))?;
    let arguments = held.iter_mut().zip(&signature.inputs).map(|(held, kind)| held.as_argument(kind));
    let arguments = arguments.collect::<PyResult<Vec<_>>>()?;
    let result = interruptibly(py, |hears_ctrl_c| call(arguments, hears_ctrl_c));
    for held in &held {
        if let Held::Array { array, original: Some(original), is_written: true } = held {
            original.assign(array)?;
        }
    }
    result
}

/// Gives an argument's packed copy to the arguments that are the same array, so that each sees the others' writes.
fn share_copy(held: &mut [Held], packed: usize) -> PyResult<()> {
    let Held::Array { original: Some(_), .. } = held[packed] else { return Ok(()) };
    for other in 0..held.len() {
        let Ok(
            [
                Held::Array { array: copy, is_written: is_copy_written, original: Some(source) },
                Held::Array { array, is_written, original },
            ],
        ) = held.get_disjoint_mut([packed, other])
        else {
            continue;
        };
        let given = original.as_ref().unwrap_or(array);
        if given.is_same_view(source) {
            let replaced = std::mem::replace(array, Array::of(&copy.object)?);
            original.get_or_insert(replaced);
        } else if (*is_written || *is_copy_written) && given.overlaps(source)? {
            let cause = format!("argument {packed} must be copied for its strides, but overlaps argument {other}");
            return refuse(copy.object.py(), cause + ", and one of them may be written");
        }
    }
    Ok(())
}

fn mismatch<T>(py: Python, position: usize, kind: &Kind, given: &str) -> PyResult<T> {
    refuse(py, format!("argument {position} must be {kind}, but is {given}"))
}

/// A number, or a vector from a sequence of numbers or from a complex one.
pub fn value_argument(object: &Bound<PyAny>, ValueType { scalar, lanes, .. }: ValueType) -> Option<Argument<'static>> {
    let lane = |lane: &Bound<PyAny>| bits_of(lane, scalar).map(|bits| Argument::from_bits(scalar, bits));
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
        Ok(Held::Array { array: array.packed()?, is_written, original: Some(array) })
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
