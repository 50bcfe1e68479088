//! Attributes that one stage of the compiler leaves for a later one.

use spirula_ir::prelude::*;

/// On an `scf.for`: no iteration touches memory that another writes, so they may run in any order
/// or at once, as far as the values that the loop carries allow. Ignoring the mark is always right.
pub const INDEPENDENT: Key = Key::new("rt.independent");

/// On an [`INDEPENDENT`] loop: it may be spread over threads, but not over lanes.
pub const THREADS_ONLY: Key = Key::new("rt.threads_only");

/// On a function: the type that it had before lowering changed it.
pub const SIGNATURE: Key = Key::new("rt.signature");

/// On a function declaration: the C symbol that it stands for.
pub const C_SYMBOL: Key = Key::new("rt.c_symbol");

/// On a function: the compiler wrote it, and it gets no checks.
pub const TRUSTED: Key = Key::new("rt.trusted");

/// Whether a loop is marked [`INDEPENDENT`].
pub fn is_independent(m: &Module, op: impl Into<Op>) -> bool {
    m.attr(op, INDEPENDENT).is_some()
}

/// Whether a loop is marked [`THREADS_ONLY`].
pub fn is_threads_only(m: &Module, op: impl Into<Op>) -> bool {
    m.attr(op, THREADS_ONLY).is_some()
}

/// Marks a loop as [`INDEPENDENT`].
pub fn mark_independent(m: &mut Module, op: impl Into<Op>) {
    m.set_attr(op, INDEPENDENT, Attr::UNIT);
}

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
