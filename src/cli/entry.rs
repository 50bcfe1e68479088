//! The arguments and results of the function that `run` calls.

use spirula_dialects::abi::{ScalarType, ValueType};
use spirula_ir::prelude::*;
use spirula_jit::{Argument, Value};

use super::arrays::{Array, Dtype};
use super::numbers;
use crate::{Error, Result};

/// A function's type as it is written, which says more than its compiled form does.
pub struct Entry {
    /// As in `@main(tensor<?xf32>, i32) -> (f32)`.
    signature: String,
    inputs: Vec<Slot>,
    results: Vec<Slot>,
}

/// The type of one argument or result.
struct Slot {
    text: String,
    holder: Holder,
    /// The sizes, if there is a rank and the elements are numbers.
    shape: Option<Shape>,
    /// The scalars of the value, or of each element.
    element: ValueType,
    dtype: Dtype,
}

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    /// A number or a vector.
    Value,
    Tensor,
    MemRef,
}

/// What an `--arg` gave.
pub enum Input {
    /// The bits of each lane.
    Lanes(Vec<u128>),
    Array(Array),
}

impl Slot {
    fn of(m: &Module, ty: Type) -> Option<Slot> {
        let (holder, element) = match ty {
            _ if m.is_tensor(ty) => (Holder::Tensor, m.element_type(ty)),
            _ if m.is_memref(ty) => (Holder::MemRef, m.element_type(ty)),
            _ => (Holder::Value, ty),
        };
        let shape = m.shape(ty).filter(|_| m.as_vector(element).is_none()).map(Shape::from);
        let (element, dtype) = match *m.type_data(element) {
            TypeData::Complex(part) => {
                let part = ValueType::of(m, part)?;
                (ValueType { lanes: 2, bytes: 2 * part.bytes, ..part }, Dtype::complex(part.scalar)?)
            }
            _ => {
                let (value, sign) = (ValueType::of(m, element)?, m.signedness(m.element_type(element)));
                let dtype = Dtype::of(value.scalar);
                (value, if sign == Some(Signedness::Unsigned) { dtype.unsigned() } else { dtype })
            }
        };
        Some(Slot { text: m.show(ty), holder, shape, element, dtype })
    }

    fn read(&self, label: &str, text: &str) -> Result<Input> {
        let (scalar, is_file) = (self.element.scalar, Array::is_named_by(text));
        let array = match self.holder {
            Holder::Value if !is_file => return numbers::parse_lanes(label, text, self.element).map(Input::Lanes),
            _ if !is_file && self.shape.as_ref().is_some_and(Shape::is_empty) => {
                Array::of_lanes(label, self.dtype, Vec::new(), &numbers::parse_lanes(label, text, self.element)?)
            }
            _ => Array::for_argument(label, text)?,
        };
        array.require_type(label, scalar, self.dtype)?;
        let fits = |(&wanted, &size): (&i64, &usize)| wanted == DYNAMIC || wanted == size as i64;
        let has_shape = match (&self.shape, array.shape()) {
            _ if self.holder == Holder::Value => array.lanes().count() == self.element.lanes as usize,
            (Some(wanted), shape) => wanted.len() == shape.len() && wanted.iter().zip(shape).all(fits),
            (None, _) => true,
        };
        if !has_shape {
            return Err(Error::new(format!(
                "{label} must be {}, but {text} has the shape {:?}",
                self.text,
                array.shape()
            )));
        }
        Ok(if self.holder == Holder::Value { Input::Lanes(array.lanes().collect()) } else { Input::Array(array) })
    }

    fn array(&self, name: String, value: &Value) -> Array {
        let mut shape = value.shape().unwrap_or_default().to_vec();
        let ValueType { scalar, lanes, bytes } = self.element;
        if lanes as usize > self.dtype.scalars() {
            shape.push(lanes as usize);
        }
        // A vector may be followed by padding, and only the lowest bit of an `i1` counts.
        let (used, mask) = ((lanes * scalar.bytes()) as usize, if scalar == ScalarType::Bool { 1 } else { u8::MAX });
        if used == bytes as usize && mask == u8::MAX {
            return Array::new(name, self.dtype, shape, value.bytes());
        }
        let packed = value.bytes().chunks(bytes as usize).flat_map(|element| &element[..used]).map(|byte| byte & mask);
        Array::new(name, self.dtype, shape, &packed.collect::<Vec<u8>>())
    }
}

impl Entry {
    /// `None` if there is no such function or it cannot be called, which loading the module then reports.
    pub fn find(m: &Module, name: &str) -> Option<Entry> {
        let function = m.children(m.root()).find(|&op| m.has(op, Traits::FUNCTION) && m.symbol_text(op) == name)?;
        let ty = m.attr_value::<FunctionTypeAttr>(function, function::FUNCTION_TYPE)?;
        let FunctionType { inputs, results } = m.as_function(ty)?;
        let slots = |types: &Types| types.iter().map(|&ty| Slot::of(m, ty)).collect::<Option<Vec<_>>>();
        Some(Entry { signature: format!("@{name}{}", m.show(ty)), inputs: slots(inputs)?, results: slots(results)? })
    }

    fn label(&self, position: usize) -> String {
        format!("argument {position} of {}", self.signature)
    }

    /// Reads each `--arg`, and checks that it fits.
    pub fn read_inputs(&self, texts: &[String]) -> Result<Vec<Input>> {
        let (wanted, given) = (self.inputs.len(), texts.len());
        if wanted != given {
            let plural = if wanted == 1 { "" } else { "s" };
            let error = Error::new(format!("{} takes {wanted} argument{plural}, but is given {given}", self.signature));
            return Err(error.help("give a .npy file or a number for each, with --arg"));
        }
        let slots = self.inputs.iter().zip(texts).enumerate();
        slots.map(|(position, (slot, text))| slot.read(&self.label(position), text)).collect()
    }

    /// The arguments of one call.
    pub fn arguments<'a>(&self, inputs: &'a mut [Input]) -> Result<Vec<Argument<'a>>> {
        let argument = |(slot, input): (&Slot, &'a mut Input)| match input {
            Input::Lanes(lanes) => Ok(numbers::argument(slot.element, lanes)),
            Input::Array(array) => array.argument(slot.element.scalar),
        };
        self.inputs.iter().zip(inputs).map(argument).collect()
    }

    /// The memrefs among the arguments, each with its position.
    pub fn memrefs<'a>(&self, inputs: &'a [Input]) -> impl Iterator<Item = (usize, &'a Array)> {
        inputs.iter().enumerate().filter_map(|(position, input)| match input {
            Input::Array(array) if self.inputs[position].holder == Holder::MemRef => Some((position, array)),
            _ => None,
        })
    }

    /// Checks that there is a result for each of `count` expected ones.
    pub fn require_results(&self, count: usize) -> Result<()> {
        match count > self.results.len() {
            true => Err(Error::new(format!("--expect is given more often than {} has results", self.signature))),
            false => Ok(()),
        }
    }

    /// The results of a call, as arrays.
    pub fn results(&self, values: &[Value]) -> Vec<Array> {
        let results = self.results.iter().zip(values).enumerate();
        results.map(|(position, (slot, value))| slot.array(format!("result {position}"), value)).collect()
    }
}
