//! Python's numbers, NumPy's types, and the MLIR types that they stand for.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};
use spirula::dialects::abi::ScalarType;
use spirula::dialects::eval::signed;

/// Evaluates an expression with `$T` as the Rust type that holds a scalar in memory.
macro_rules! with_element {
    ($scalar:expr, $T:ident => $body:expr) => {
        match ($scalar, $scalar.bytes()) {
            (spirula::dialects::abi::ScalarType::F32, _) => with_element!(f32 as $T => $body),
            (spirula::dialects::abi::ScalarType::F64, _) => with_element!(f64 as $T => $body),
            (_, 1) => with_element!(u8 as $T => $body),
            (_, 2) => with_element!(u16 as $T => $body),
            (_, 4) => with_element!(u32 as $T => $body),
            (_, 8) => with_element!(u64 as $T => $body),
            _ => with_element!(u128 as $T => $body),
        }
    };
    ($element:ident as $T:ident => $body:expr) => {{
        type $T = $element;
        $body
    }};
}
pub(crate) use with_element;

/// The element type of an array.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dtype {
    pub scalar: ScalarType,
    /// Whether an element is two of the scalar.
    pub is_complex: bool,
}

impl Dtype {
    /// That of a buffer's format, if it is a number in this machine's byte order.
    pub fn of_format(format: &[u8], bytes: usize) -> Option<Dtype> {
        let native = if cfg!(target_endian = "little") { b'<' } else { b'>' };
        let code =
            format.split_first().filter(|(order, _)| [b'@', b'=', native].contains(order)).map_or(format, |it| it.1);
        let scalar = match code {
            b"?" => ScalarType::Bool,
            b"e" => ScalarType::F16,
            b"f" | b"Zf" => ScalarType::F32,
            b"d" | b"Zd" => ScalarType::F64,
            [integer] if b"bBhHiIlLqQnN".contains(integer) => ScalarType::Int(8 * bytes as u32),
            _ => return None,
        };
        Some(Dtype { scalar, is_complex: code[0] == b'Z' })
    }

    /// Whether its scalars are what a program stores for `wanted`. NumPy has no `bf16`, so that goes as its bits.
    pub fn stands_for(self, wanted: ScalarType) -> bool {
        match wanted {
            ScalarType::Index | ScalarType::Bf16 => self.scalar == ScalarType::Int(8 * wanted.bytes()),
            _ => self.scalar == wanted,
        }
    }

    /// NumPy's name for it. A signless integer is taken as signed.
    pub fn name(self) -> Option<&'static str> {
        Some(match (self.scalar, self.is_complex) {
            (ScalarType::F32, true) => "complex64",
            (ScalarType::F64, true) => "complex128",
            (ScalarType::Bool, _) => "bool",
            (ScalarType::F16, _) => "float16",
            (ScalarType::Bf16, _) => "uint16",
            (ScalarType::F32, _) => "float32",
            (ScalarType::F64, _) => "float64",
            (ScalarType::Int(8), _) => "int8",
            (ScalarType::Int(16), _) => "int16",
            (ScalarType::Int(32), _) => "int32",
            (ScalarType::Int(64) | ScalarType::Index, _) => "int64",
            _ => return None,
        })
    }
}

/// The bits of a number as a `ty`, if it is one. Python's own numbers take any width that holds them, and a float is
/// rounded. A NumPy scalar must have the very type.
pub fn bits_of(number: &Bound<PyAny>, ty: ScalarType) -> Option<u128> {
    if number.is_instance_of::<PyBool>() {
        return (ty == ScalarType::Bool).then(|| number.is_truthy().unwrap_or(false).into());
    }
    let is_int = number.is_instance_of::<PyInt>();
    match ty.float_kind() {
        Some(format) if is_int || number.is_instance_of::<PyFloat>() => Some(format.round(number.extract().ok()?)),
        None if is_int && ty != ScalarType::Bool => ty.bits_of_integer(number.extract().ok()?),
        _ => crate::arrays::Array::of(number).ok()?.only_element(ty),
    }
}

/// The Python number with these bits.
pub fn number(py: Python<'_>, bits: u128, ty: ScalarType) -> PyResult<Bound<'_, PyAny>> {
    Ok(match ty.float_kind() {
        Some(format) => PyFloat::new(py, format.to_f64(bits)).into_any(),
        None if ty == ScalarType::Bool => PyBool::new(py, bits != 0).to_owned().into_any(),
        None => signed(bits, ty.bits(64)).into_pyobject(py)?.into_any(),
    })
}
