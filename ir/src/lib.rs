//! spirula's SSA IR: MLIR's model of ops, regions, types and attributes, on flat tables.
//!
//! A [`Module`] owns a whole program, and everything in it is a `Copy` handle. Ops are declared
//! with [`ops!`], read with [`Module::parse`], created and rewritten with a [`Builder`], checked
//! with [`Module::verify`], and transformed by a [`Pipeline`] of passes. This crate knows no dialect
//! but [`builtin`].

mod affine;
mod attrs;
mod builder;
pub mod builtin;
pub mod convert;
mod declare;
mod diagnostic;
pub mod dominance;
pub mod function;
mod intern;
mod location;
mod module;
mod pass;
pub mod rewrite;
mod symbols;
mod table;
mod text;
mod types;
mod verify;

pub use self::affine::{AffineExpr, AffineMap, AffineOp, IntegerSet};
pub use self::attrs::*;
pub use self::builder::{Builder, Listener};
pub use self::declare::*;
pub use self::diagnostic::{Diagnostic, Error, ErrorKind, Result};
pub use self::intern::{Extension, Name, Payload};
pub use self::location::{Loc, Location, Position, Source};
pub use self::module::{
    Block, Blocks, Definition, Edge, Lookalikes, Mapping, Module, Op, Ops, Point, Region, Use, Value, ValueRange,
    Values, Walk,
};
pub use self::pass::{Instrument, PassDef, PassList, PassOptions, PassRegistry, Pipeline, Trace, Tracer};
pub use self::symbols::{SYM_NAME, SYM_VISIBILITY, SymbolTable, SymbolTables};
pub use self::table::{Handle, SideTable};
pub use self::text::{
    Argument, Group, MAX_NESTING, NameHints, OpState, Operand, ParseOptions, Parser, PrintOptions, Printer, RegionStyle,
};
pub use self::types::*;

/// All that a dialect or a pass needs: this crate's items, the type constraints and the attribute kinds.
pub mod prelude {
    pub use crate::constraints::*;
    pub use crate::kinds::*;
    pub use crate::*;
}

/// Lets a hook in [`ops!`] take either the typed view or a plain [`Op`].
#[doc(hidden)]
#[inline]
pub fn view_as<View: Into<Wanted>, Wanted>(view: View) -> Wanted {
    view.into()
}
