//! Which numbers, and which arithmetic on them, a target has.

use spirula_dialects::eval::{FloatOp, IntOp, Number, Operation};
use spirula_ir::FloatKind;

/// The numbers and the arithmetic of a target.
///
/// `i1`, `i32`, `i64`, `i128`, `index`, `f32` and `f64` are never emulated; a target that lacks one reports it.
#[derive(Clone, Copy)]
pub struct NumberSupport {
    /// Whether it has `i8`.
    pub i8: bool,
    /// Whether it has `i16`.
    pub i16: bool,
    /// Whether it has `f16`.
    pub f16: bool,
    /// Whether it converts between `f16` and `f32`, even if it has no other use for `f16`.
    pub converts_f16: bool,
    /// Whether `maxnumf` and `minnumf` stay whole.
    pub number_extrema: bool,
    /// Whether `f64` and `i64` may serve to emulate something else.
    pub f64: bool,
    /// The width of `index`.
    pub index_bits: u32,
    /// Whether it lacks an operation that other targets have, for operands of a type that it has.
    ///
    /// No target has rounding divisions, `addui_extended`, `remf`, `maxnumf`, `minnumf`, `clampf`, `round`, integer
    /// powers or the classes of floats, nor more on `i1` than logic, equality, `select` and casts to integers.
    pub lacks: fn(Operation, Number) -> bool,
}

impl NumberSupport {
    /// What Cranelift has on every processor.
    pub const CPU: NumberSupport = NumberSupport {
        i8: true,
        i16: true,
        f16: false,
        converts_f16: false,
        number_extrema: false,
        f64: true,
        index_bits: 64,
        lacks: |operation, number| {
            number.width() > 64
                && matches!(operation, Operation::Int(int) if int.divides() || matches!(int, IntOp::MulHighS | IntOp::MulHighU))
        },
    };

    /// What every Vulkan device has. Set the types that its capabilities add.
    pub const SPIRV: NumberSupport = NumberSupport {
        i8: false,
        i16: false,
        f16: false,
        converts_f16: false,
        number_extrema: false,
        f64: false,
        index_bits: 32,
        lacks: |operation, number| match operation {
            Operation::Int(IntOp::RemS | IntOp::TrailingZeros) => true,
            Operation::Int(IntOp::LeadingZeros | IntOp::CountOnes) => number.width() != 32,
            Operation::Float(FloatOp::Maximum | FloatOp::Minimum | FloatOp::CopySign) => true,
            _ => false,
        },
    };

    /// Whether the target has values of this type.
    #[inline]
    pub fn has(&self, number: Number) -> bool {
        match number {
            Number::Int(1 | 32 | 64 | 128) | Number::Float(FloatKind::F32 | FloatKind::F64) => true,
            Number::Int(8) => self.i8,
            Number::Int(16) => self.i16,
            Number::Float(FloatKind::F16) => self.f16,
            _ => false,
        }
    }

    /// The width of the narrowest native integer that holds `width` bits.
    pub(super) fn container(&self, width: u32) -> u32 {
        [8, 16, 32, 64].into_iter().find(|&native| native >= width && self.has(Number::Int(native))).unwrap_or(128)
    }
}

/// The width in which integers of `width` bits are computed, if not in their own.
pub(super) fn working_width(width: u32) -> u32 {
    width.next_power_of_two().max(32)
}
