//! NumPy's element types, and which of them may stand for each of ours.

use std::fmt::{self, Display};

use spirula_dialects::abi::ScalarType;
use spirula_ir::FloatKind;

/// An element type as NumPy knows it, without its byte order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dtype {
    pub kind: Kind,
    pub bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    /// Two floats.
    Complex,
    /// Bytes that mean nothing to NumPy. `ml_dtypes` saves bfloat16 and the 8-bit floats as these.
    Void,
}

/// The letter of each kind in a file's header.
const CODES: [(char, Kind); 6] = [
    ('b', Kind::Bool),
    ('i', Kind::Signed),
    ('u', Kind::Unsigned),
    ('f', Kind::Float),
    ('c', Kind::Complex),
    ('V', Kind::Void),
];

impl Dtype {
    /// The type that NumPy has for one of ours.
    pub fn of(scalar: ScalarType) -> Dtype {
        let kind = match scalar {
            ScalarType::Bool => Kind::Bool,
            ScalarType::Bf16 | ScalarType::Int(65..) => Kind::Void,
            ScalarType::Int(_) | ScalarType::Index => Kind::Signed,
            ScalarType::F16 | ScalarType::F32 | ScalarType::F64 => Kind::Float,
        };
        Dtype { kind, bytes: scalar.bytes() as usize }
    }

    /// The type of complex numbers with these parts, if NumPy has one.
    pub fn complex(part: ScalarType) -> Option<Dtype> {
        matches!(part, ScalarType::F32 | ScalarType::F64)
            .then(|| Dtype { kind: Kind::Complex, bytes: 2 * part.bytes() as usize })
    }

    /// The same type, without its sign if it is an integer.
    pub fn unsigned(self) -> Dtype {
        if self.kind == Kind::Signed { Dtype { kind: Kind::Unsigned, ..self } } else { self }
    }

    /// How many scalars an element has.
    pub fn scalars(self) -> usize {
        if self.kind == Kind::Complex { 2 } else { 1 }
    }

    pub fn scalar_bytes(self) -> usize {
        self.bytes / self.scalars()
    }

    /// The format of each scalar, if those are floats.
    pub fn float_kind(self) -> Option<FloatKind> {
        match (self.kind, self.scalar_bytes()) {
            (Kind::Void, 2) => Some(FloatKind::BF16),
            (Kind::Float, 2) => Some(FloatKind::F16),
            (Kind::Float | Kind::Complex, 4) => Some(FloatKind::F32),
            (Kind::Float | Kind::Complex, _) => Some(FloatKind::F64),
            _ => None,
        }
    }

    /// How far apart two right results may be that were summed in different orders.
    pub fn tolerance(self) -> f64 {
        match self.float_kind() {
            Some(FloatKind::BF16) => 5e-2,
            Some(FloatKind::F16) => 1e-2,
            Some(FloatKind::F32) => 1e-4,
            Some(_) => 1e-9,
            None => 0.0,
        }
    }

    /// The code for a header, such as `<f4`.
    pub fn code(self) -> String {
        let letter = CODES.iter().find(|code| code.1 == self.kind).expect("each kind has a letter").0;
        format!("{}{letter}{}", if self.bytes == 1 { '|' } else { '<' }, self.bytes)
    }

    /// Reads a name as MLIR or Rust has it, such as `f32` or `u8`, or as NumPy does.
    pub fn from_name(name: &str) -> Option<Dtype> {
        use ScalarType::*;
        let scalars = [Bool, Index, F16, Bf16, F32, F64, Int(8), Int(16), Int(32), Int(64)];
        let signed = scalars.map(|scalar| (scalar.to_string(), Dtype::of(scalar)));
        let unsigned = [8, 16, 32, 64].map(|bits| (format!("u{bits}"), Dtype::of(Int(bits)).unsigned()));
        signed.into_iter().chain(unsigned).find(|(own, dtype)| own == name || dtype.to_string() == name).map(|it| it.1)
    }

    /// Reads a code such as `f4`.
    pub fn from_code(code: &str) -> Option<Dtype> {
        let (bytes, kind) = CODES.iter().find_map(|&(letter, kind)| Some((code.strip_prefix(letter)?, kind)))?;
        match (kind, bytes.parse().ok()?) {
            // How `ml_dtypes` saves float8_e5m2.
            (Kind::Float, 1) => Some(Dtype { kind: Kind::Void, bytes: 1 }),
            (Kind::Bool, bytes @ 1)
            | (Kind::Signed | Kind::Unsigned | Kind::Float, bytes @ (1 | 2 | 4 | 8))
            | (Kind::Complex, bytes @ (8 | 16))
            | (Kind::Void, bytes @ (1 | 2 | 16)) => Some(Dtype { kind, bytes }),
            _ => None,
        }
    }

    /// Whether data of this type means the same as values of `scalar`, but for the sign of integers.
    pub fn stands_for(self, scalar: ScalarType) -> bool {
        let own = Dtype::of(scalar);
        let holds_its_bits = match scalar {
            ScalarType::Bool | ScalarType::Bf16 | ScalarType::Index => self.kind == Kind::Unsigned,
            // An 8-bit float is described as the integer that holds its bits.
            ScalarType::Int(bits) => self.kind == Kind::Unsigned || bits <= 8 && self.kind == Kind::Void,
            ScalarType::F16 | ScalarType::F32 | ScalarType::F64 => false,
        };
        self == own || holds_its_bits && self.bytes == own.bytes
    }

    /// Whether data of this type may fill a shader's buffer of `scalar`s. Reflection describes a buffer of
    /// mixed types as one of integers.
    pub fn fills_shader_buffer_of(self, scalar: ScalarType) -> bool {
        let is_bytes = (self.kind, self.bytes) == (Kind::Unsigned, 1);
        let is_words = matches!((self.kind, self.bytes), (Kind::Signed | Kind::Unsigned, 4));
        self.stands_for(scalar) || is_bytes || is_words && matches!(scalar, ScalarType::Int(_))
    }

    /// The module of Python that has the type.
    pub fn module(self) -> &'static str {
        if (self.kind, self.bytes) == (Kind::Void, 2) { "ml_dtypes" } else { "numpy" }
    }
}

impl Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let family = match self.kind {
            Kind::Bool => return f.write_str("bool"),
            Kind::Signed => "int",
            Kind::Unsigned => "uint",
            Kind::Float => "float",
            Kind::Complex => "complex",
            Kind::Void if self.bytes == 2 => "bfloat",
            Kind::Void => "void",
        };
        write!(f, "{family}{}", 8 * self.bytes)
    }
}
