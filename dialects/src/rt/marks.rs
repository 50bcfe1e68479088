//! Attributes that one stage of the compiler leaves on an op for a later one.

use spirula_ir::prelude::*;

/// On a function: the type that it had before lowering changed it.
pub const SIGNATURE: Key = Key::new("rt.signature");

/// On a function declaration: the C symbol that it stands for.
pub const C_SYMBOL: Key = Key::new("rt.c_symbol");

/// On a function: the compiler wrote it, and it gets no checks.
pub const TRUSTED: Key = Key::new("rt.trusted");

/// On a `gpu.barrier`: it need order only the accesses to workgroup memory.
pub const LOCAL_BARRIER: Key = Key::new("rt.local_barrier");

/// A function of the runtime: C is about to get the memref with this address. It gives the pointer that C may free.
pub const LEND_TO_C: &str = "rt.lend_to_c";

/// A function of the runtime: C has returned a memref with these pointers, the one to free and the aligned one.
pub const ADOPT_FROM_C: &str = "rt.adopt_from_c";

/// On a function: its loops were generated in the order and with the marks that they are to keep.
pub const SCHEDULED: Key = Key::new("rt.scheduled");

/// On a constant global: the compiler made it and nothing writes it, so its data needs no copy.
pub const READ_ONLY: Key = Key::new("rt.read_only");

/// The type that a function was written with.
///
/// # Panics
/// If the op is no function.
pub fn signature(m: &Module, op: impl Into<Op>) -> Type {
    let op = op.into();
    let read = |key| m.attr_value::<FunctionTypeAttr>(op, key);
    read(SIGNATURE).or_else(|| read(function::FUNCTION_TYPE)).expect("a function has a type")
}

/// The C symbol that a declaration stands for, if it is bound to one.
pub fn c_symbol(m: &Module, declaration: impl Into<Op>) -> Option<&str> {
    m.attr_value::<StrAttr>(declaration.into(), C_SYMBOL).map(|name| m.str(name))
}
