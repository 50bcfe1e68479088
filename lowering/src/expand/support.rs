//! What a target does natively. Everything else is expanded.

use super::math::MathSupport;
use super::memory::MemorySupport;
use super::numbers::NumberSupport;
use super::vector::VectorSupport;

/// The table in which targets differ.
#[derive(Clone)]
pub struct Support {
    /// Number types, and exact arithmetic.
    pub numbers: NumberSupport,
    /// Math functions.
    pub math: MathSupport,
    /// Copies and atomics.
    pub memory: MemorySupport,
    /// The lengths of vectors.
    pub vectors: VectorSupport,
}

impl Support {
    /// What the CPU's code generator takes.
    pub fn cpu() -> Support {
        Support {
            numbers: NumberSupport::CPU,
            math: MathSupport::CPU,
            memory: MemorySupport::CPU,
            vectors: VectorSupport::CPU,
        }
    }
}
