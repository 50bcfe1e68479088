//! What a target does natively. Everything else is expanded.

use super::memory::MemorySupport;

/// The table in which targets differ.
#[derive(Clone)]
pub struct Support {
    /// Copies and atomics.
    pub memory: MemorySupport,
}

impl Support {
    /// What the CPU's code generator takes.
    pub fn cpu() -> Support {
        Support { memory: MemorySupport::CPU }
    }
}
