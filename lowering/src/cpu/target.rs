//! The one description of a processor. Passes read it, and none has a width of its own.

use std::fmt;
use std::str::FromStr;

use spirula_ir::prelude::*;

/// A set of vector instructions. Each holds those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub enum CpuLevel {
    /// The 128-bit vectors that every processor has.
    #[default]
    Baseline,
    /// x86-64 with AVX2, FMA and F16C.
    Avx2,
    /// x86-64 with AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl CpuLevel {
    /// Each level, with its name.
    pub const NAMED: [(&str, CpuLevel); 3] =
        [("baseline", CpuLevel::Baseline), ("avx2", CpuLevel::Avx2), ("avx512", CpuLevel::Avx512)];
}

impl fmt::Display for CpuLevel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(Self::NAMED[*self as usize].0)
    }
}

impl FromStr for CpuLevel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let unknown = || {
            Error::new(format!("unknown processor level '{name}'"))
                .help(format!("use one of {}", Self::NAMED.map(|it| it.0).join(", ")))
        };
        Self::NAMED.into_iter().find(|&(known, _)| known == name).map(|(_, level)| level).ok_or_else(unknown)
    }
}

/// What passes may know about the processor. It decides what is fast, and never what a program gives.
///
/// All of it follows from the name that it prints as, so a pipeline's text replays the same on any machine.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct CpuTarget {
    /// The instructions that may be used.
    pub level: CpuLevel,
    /// The width of a vector register.
    pub vector_bits: i64,
    /// How many vector registers there are.
    pub vector_registers: i64,
    /// Whether masks have registers of their own, which any instruction can obey.
    pub has_masks: bool,
    /// Whether one instruction loads from a vector of addresses, and whether accesses can obey a mask.
    pub has_gathers: bool,
    /// Whether lanes of any size move and change their size cheaply.
    pub has_shuffles: bool,
    /// Whether one instruction converts between `f16` and `f32`.
    pub has_f16: bool,
    /// The unit in which caches hold memory.
    pub cache_line_bytes: i64,
    /// One core's first data cache, in the smallest common processors of the level.
    pub l1_bytes: i64,
    /// One core's second cache, likewise.
    pub l2_bytes: i64,
}

impl CpuTarget {
    /// What every processor has.
    pub const BASELINE: CpuTarget = CpuTarget {
        level: CpuLevel::Baseline,
        vector_bits: 128,
        vector_registers: 16,
        has_masks: false,
        has_gathers: false,
        has_shuffles: false,
        has_f16: false,
        cache_line_bytes: 64,
        l1_bytes: 32 << 10,
        l2_bytes: 256 << 10,
    };

    /// The baseline of aarch64, which has twice the registers.
    pub const NEON: CpuTarget = CpuTarget { vector_registers: 32, ..Self::BASELINE };

    /// The option with which a pass is given its target.
    pub const OPTION: (&str, &str) = ("cpu", "The processor: baseline (the default), neon, avx2 or avx512");

    const NAMED: [(&str, CpuTarget); 4] = [
        ("baseline", Self::BASELINE),
        ("neon", Self::NEON),
        ("avx2", Self::new(CpuLevel::Avx2)),
        ("avx512", Self::new(CpuLevel::Avx512)),
    ];

    /// The registers that one 32-bit value of a vectorized loop may take. Four hide the latency of float ops.
    const MAX_REGISTERS_PER_VALUE: i64 = 4;

    /// The processors of a level.
    pub const fn new(level: CpuLevel) -> CpuTarget {
        let avx2 = CpuTarget {
            level,
            vector_bits: 256,
            has_gathers: true,
            has_shuffles: true,
            has_f16: true,
            ..Self::BASELINE
        };
        match level {
            CpuLevel::Baseline => Self::BASELINE,
            CpuLevel::Avx2 => avx2,
            CpuLevel::Avx512 => {
                CpuTarget { vector_bits: 512, vector_registers: 32, has_masks: true, l2_bytes: 1 << 20, ..avx2 }
            }
        }
    }

    /// The target that a pass's [`Self::OPTION`] names.
    pub fn from_options(options: &PassOptions) -> Result<CpuTarget> {
        Ok(options.choice(Self::OPTION.0, &Self::NAMED)?.unwrap_or_default())
    }

    /// The lanes of this width that one register holds.
    pub const fn lanes(&self, bits: i64) -> i64 {
        self.vector_bits / bits
    }

    /// The most iterations that run side by side, in a loop on 32-bit numbers.
    pub const fn max_lanes(&self) -> i64 {
        Self::MAX_REGISTERS_PER_VALUE * self.lanes(32)
    }

    /// The most iterations that run side by side in any loop.
    pub const fn max_byte_lanes(&self) -> i64 {
        if self.has_shuffles { 2 * self.lanes(8) } else { self.max_lanes() }
    }

    /// The vector registers that a loop can keep values in, besides those that it computes with.
    pub const fn lasting_registers(&self) -> i64 {
        self.vector_registers - Self::MAX_REGISTERS_PER_VALUE
    }
}

impl fmt::Display for CpuTarget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if *self == Self::NEON { f.write_str("neon") } else { self.level.fmt(f) }
    }
}

impl Default for CpuTarget {
    fn default() -> CpuTarget {
        CpuTarget::BASELINE
    }
}

/// Declares a pass that takes the option `cpu`, from a function of the module, the root and the target.
macro_rules! targeted_pass {
    ($name:literal, $summary:literal, $run:path) => {
        PassDef::new($name, $summary, |m, root, options| $run(m, root, &CpuTarget::from_options(options)?))
            .with_options(&[CpuTarget::OPTION])
    };
}
pub(crate) use targeted_pass;
