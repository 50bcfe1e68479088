//! The dialect's ops, a file for each chapter of the specification.
//!
//! An op that is one instruction says which through [`Instruction`], and declares its operands and
//! its attributes each in the order that the instruction has them. That is all that reading and
//! writing a binary need to know about it.

/// Declares families of ops that differ only in their instruction:
/// `/// doc [signature] { fields } { Struct = "name" Set(Opcode), ... }`. The instruction may be
/// left out if it is the core one with the struct's name.
macro_rules! instructions {
    ($(#$doc:tt $signature:tt $fields:tt { $($op:ident = $name:literal $($set:ident $opcode:tt)?),* $(,)? })*) => {
        instructions!(@each $($($doc $op $name $signature $fields [$($set $opcode)?])*)*);
    };
    (@each $([$doc:meta] $op:ident $name:literal [$($signature:tt)*] { $($fields:tt)* } [$($instruction:tt)*])*) => {
        ops! {
            INSTRUCTIONS;
            $(#[$doc] $op = $name $($signature)* { interfaces: &[&instructions!(@of $op $($instruction)*)],
                $($fields)* })*
        }
    };
    (@of $op:ident) => { Instruction::Core(Opcode::$op) };
    (@of $op:ident Core($opcode:ident)) => { Instruction::Core(Opcode::$opcode) };
    (@of $op:ident Glsl($opcode:ident)) => { Instruction::Glsl(GlslOpcode::$opcode) };
    (@of $op:ident OpenCl($opcode:ident)) => { Instruction::OpenCl(OpenClOpcode::$opcode) };
}

mod arithmetic;
mod atomics;
mod casts;
mod composites;
mod constants;
mod control_flow;
mod extended;
mod folding;
mod groups;
mod logic;
mod matrices;
mod memory;
mod structure;
mod syntax;

use spirula_ir::prelude::*;

pub use self::arithmetic::*;
pub use self::atomics::*;
pub use self::casts::*;
pub use self::composites::*;
pub use self::constants::*;
pub use self::control_flow::{Branch, *};
pub use self::extended::*;
pub use self::folding::*;
pub use self::groups::*;
pub use self::logic::*;
pub use self::matrices::*;
pub use self::memory::*;
pub use self::structure::*;
use super::grammar::*;
use super::types::constraints::*;
use super::types::*;

pub(super) static ALL: &[&[&OpDef]] = &[
    arithmetic::INSTRUCTIONS,
    memory::INSTRUCTIONS,
    constants::OPS,
    control_flow::OPS,
    structure::OPS,
    logic::INSTRUCTIONS,
    composites::INSTRUCTIONS,
    casts::INSTRUCTIONS,
    extended::INSTRUCTIONS,
    atomics::INSTRUCTIONS,
    groups::INSTRUCTIONS,
    matrices::INSTRUCTIONS,
];

/// The one instruction that an op stands for: `def.interface::<Instruction>()`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Instruction {
    /// One of the core set.
    Core(Opcode),
    /// One of the extended set `GLSL.std.450`.
    Glsl(GlslOpcode),
    /// One of the extended set `OpenCL.std`.
    OpenCl(OpenClOpcode),
}

const UNARY: &str = "$operand `:` type($operand) attr-dict";
const OF_RESULT_TYPE: &str = "operands attr-dict `:` type($result)";
const CAST: &str = "operands attr-dict `:` type(operands) `to` type($result)";
const ARROW: &str = "operands attr-dict `:` type(operands) `->` type($result)";

fn lane_of(m: &mut Module, ty: Type) -> Option<Type> {
    Some(m.element_type(ty))
}

fn pointee_of(m: &mut Module, ty: Type) -> Option<Type> {
    pointee(m, ty)
}

fn operand_type(m: &Module, op: Op, index: usize) -> Type {
    m.ty(m.operand(op, index))
}

fn result_type(m: &Module, op: Op) -> Type {
    m.ty(m.result(op, 0))
}

/// The pointer type of a value that is declared as a pointer.
fn pointer(m: &Module, value: Value) -> PointerType {
    as_pointer(m, m.ty(value)).expect("the declaration asks for a pointer")
}

/// The lanes of a vector; 1 for any other type.
fn lanes(m: &Module, ty: Type) -> i64 {
    m.as_vector(ty).map_or(1, |vector| vector.lanes())
}

/// The integer that a `spirv.Constant` gives a value.
fn literal(m: &Module, value: Value) -> Option<i64> {
    m.as_int(m.defined_by::<Constant>(value)?.value(m))
}

fn enclosing_function(m: &Module, op: Op) -> Result<Op> {
    let scope = m.ancestors(op).find(|&outer| m.has(outer, Traits::FUNCTION) || m.has(outer, Traits::SYMBOL_TABLE));
    scope
        .filter(|&it| m.has(it, Traits::FUNCTION))
        .ok_or_else(|| m.op_error(op, "must appear in a function-like op's block"))
}

fn verify_in_function(m: &Module, op: Op) -> Result<()> {
    enclosing_function(m, op).map(drop)
}

fn verify_in_module(m: &Module, op: Op) -> Result<()> {
    let in_module = m.parent_op(op).is_some_and(|parent| m.has(parent, Traits::SYMBOL_TABLE));
    ensure!(m, op, in_module, "must appear in a module-like op's block");
    Ok(())
}
