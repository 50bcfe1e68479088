//! The code generator for leaf functions on x86-64 with AVX2 or AVX-512.
//!
//! Lowering moves each loop nest that is hot or has vectors into a function that calls nothing. It expands the ops
//! that its `cpu/instructions.rs` does not list, so a new instruction needs a line there. Such a function goes through
//! four stages:
//!
//! | Stage | Does |
//! |---|---|
//! | [`select`] | picks instructions, those for vectors from the table in [`opcodes`], on virtual registers, through the [`builder`] |
//! | [`tidy`] | removes dead instructions, and folds loads and constants into operands |
//! | [`allocate`] | assigns registers, with `regalloc2` |
//! | [`encode`] | adds the frame, orders the blocks, and encodes with `iced-x86` |
//!
//! A leaf is a C function of the thread's context and an array of words, which holds its arguments
//! and then its results. It returns a status, as every routine does.

mod allocate;
mod builder;
mod encode;
mod machine;
mod opcodes;
mod select;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
mod tidy;

use iced_x86::Register;
use spirula_ir::{Error, Op};
use spirula_lowering::cpu::{CpuLevel, CpuTarget};

use super::link::Object;
use super::{Compiled, Unit};
use crate::runtime::Emit;

/// Compiles the leaf `function`, which is the routine at `position`.
pub(super) fn compile(unit: Unit, position: usize, function: Op) -> Result<Compiled, Error> {
    compile_for(Isa::of(unit.options.cpu_level()), unit, position, function)
}

fn compile_for(isa: Isa, unit: Unit, position: usize, function: Op) -> Result<Compiled, Error> {
    let Unit { m, options, .. } = unit;
    let failed = |reason: &dyn std::fmt::Display| {
        m.report(m.op_error(function, format!("cannot be compiled for this machine: {reason}")))
    };
    let mut code = select::select(unit, isa, function).map_err(|error| m.report(error))?;
    #[cfg(all(test, target_arch = "x86_64"))]
    tests::planted::plant(&mut code);
    tidy::tidy(&mut code);
    let allocated = allocate::allocate(&code, isa).map_err(|error| failed(&error))?;
    let lists = options.emit == Some(Emit::Assembly);
    let encode::Encoded { bytes, frame_bytes, mut listing } =
        encode::encode(&code, &allocated, isa, lists).map_err(|error| failed(&error))?;
    if lists {
        listing = format!("; u0:{position} is @{}, for {}\n{listing}\n", m.symbol_text(function), isa.level);
    }
    Ok(Compiled { object: Object { bytes, relocations: Vec::new() }, services: Vec::new(), frame_bytes, listing })
}

/// The instructions that may be selected, and how the function is called.
#[derive(Clone, Copy)]
struct Isa {
    level: CpuLevel,
    /// AVX-512's VPOPCNTDQ.
    counts_bits: bool,
    /// AVX-512's VNNI.
    adds_dot_products: bool,
    /// AVX-512's VBMI.
    permutes_bytes: bool,
    convention: Convention,
}

impl Isa {
    fn of(level: CpuLevel) -> Isa {
        #[cfg(target_arch = "x86_64")]
        let extras = [
            is_x86_feature_detected!("avx512vpopcntdq"),
            is_x86_feature_detected!("avx512vnni"),
            is_x86_feature_detected!("avx512vbmi"),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let extras = [false; 3];
        let [counts_bits, adds_dot_products, permutes_bytes] = extras.map(|has| has && level == CpuLevel::Avx512);
        let convention = if cfg!(windows) { Convention::Windows } else { Convention::SystemV };
        Isa { level, counts_bits, adds_dot_products, permutes_bytes, convention }
    }

    fn has_masks(self) -> bool {
        CpuTarget::new(self.level).has_masks
    }

    fn vector_bytes(self) -> usize {
        CpuTarget::new(self.level).vector_bits as usize / 8
    }
}

#[derive(Clone, Copy)]
enum Convention {
    SystemV,
    Windows,
}

impl Convention {
    fn arguments(self) -> [Register; 2] {
        match self {
            Convention::SystemV => [Register::RDI, Register::RSI],
            Convention::Windows => [Register::RCX, Register::RDX],
        }
    }

    /// The general registers that a function gives back as they were, by their numbers.
    fn kept_integers(self) -> &'static [usize] {
        match self {
            Convention::SystemV => &[3, 5, 12, 13, 14, 15],
            Convention::Windows => &[3, 5, 6, 7, 12, 13, 14, 15],
        }
    }

    /// The vector registers whose low 128 bits a function gives back.
    fn kept_vectors(self) -> &'static [usize] {
        match self {
            Convention::SystemV => &[],
            Convention::Windows => &[6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
        }
    }
}
