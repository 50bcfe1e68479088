//! SPIR-V's universal limits: what every consumer must take, and beyond which validators refuse a binary.

use spirula_ir::prelude::*;

/// The most that a binary may have of something.
pub struct Limit(usize, &'static str);

pub const ID_BOUND: Limit = Limit(4_194_303, "ids");
pub const GLOBAL_VARIABLES: Limit = Limit(65_535, "global variables");
pub const LOCAL_VARIABLES: Limit = Limit(524_287, "variables in a function");
pub const PARAMETERS: Limit = Limit(255, "parameters");
pub const NESTING: Limit = Limit(1023, "levels of selections and loops");
pub const SWITCH_CASES: Limit = Limit(16_383, "cases");
pub const MEMBERS: Limit = Limit(16_383, "members in a struct");
pub const STRUCT_NESTING: Limit = Limit(255, "levels of structs");
pub const INDICES: Limit = Limit(255, "indices");
/// The most characters of a string.
pub const MAX_CHARACTERS: usize = 65_535;

impl Limit {
    /// Fails at `op` if it takes the binary to more than is allowed.
    pub fn check(&self, m: &Module, op: Op, amount: usize) -> Result<()> {
        let Self(most, what) = *self;
        ensure!(m, op, amount <= most, "needs more than the {most} {what} that SPIR-V allows");
        Ok(())
    }
}
