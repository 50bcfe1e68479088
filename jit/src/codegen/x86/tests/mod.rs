//! Tests that need the generator's inside. `tests/api/instructions.rs` has those of each op.

pub(super) mod planted;
mod windows;

use spirula_ir::{Module, ParseOptions};
use spirula_lowering::cpu::CpuLevel;

fn parse(text: &str) -> Module {
    Module::parse(text, spirula_dialects::registry(), ParseOptions::default()).unwrap()
}

/// Whether this processor has `level`. A test skips a level that it lacks, in CI too.
fn has(level: CpuLevel) -> bool {
    let is_there = level <= crate::cpu_level();
    if !is_there {
        eprintln!("skipped: this processor does not have {level}");
    }
    is_there
}
