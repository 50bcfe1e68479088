//! What the elementwise ops of `arith`, `math` and `index` compute.
//!
//! An [`Operation`] names the computation, and an [`Evaluator`] carries it out on the bits of scalars. Constant
//! folding and the interpreter both use it, and the functions that it cannot round exactly are expanded from the very
//! [formulas](formula) that it evaluates. So a result does not depend on when it is computed.
//!
//! This module and those three dialects are one layer: their ops name [`fold`], and [`Operation`] names their ops.

mod evaluator;
mod float;
mod folding;
pub mod formula;
mod identities;
mod integer;
mod operation;
mod ops;
mod wide;

pub use self::evaluator::{Evaluator, Flags, NoValue};
pub use self::folding::{fold, simplify};
pub use self::integer::{mask, signed};
pub use self::operation::{Cast, FloatOp, Function, IntOp, Number, Operation};
pub use self::ops::{SAFE_DIVISOR, operands_if, producer};

#[cfg(test)]
mod tests;
