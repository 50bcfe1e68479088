//! The `memref` dialect: buffers, accesses to them, and views of them.

mod access;
mod allocation;
mod build;
mod casts;
mod dma;
mod globals;
mod queries;
mod regrouping;
mod reshapes;
mod slices;

use spirula_ir::prelude::*;

pub use self::access::*;
pub use self::allocation::*;
pub use self::build::MemRefBuild;
pub use self::casts::*;
pub use self::dma::*;
pub use self::globals::*;
pub use self::queries::*;
pub use self::regrouping::*;
pub use self::reshapes::*;
pub use self::slices::*;
use crate::arith;
use crate::shapes::{self, Strides, verify_dynamic_count};
pub use crate::shapes::{Reassociation, Slice, groups};

/// The `memref` dialect.
pub static DIALECT: Dialect = Dialect {
    ops: &[
        access::OPS,
        allocation::OPS,
        casts::OPS,
        dma::OPS,
        globals::OPS,
        queries::OPS,
        regrouping::OPS,
        reshapes::OPS,
        slices::OPS,
    ],
    constant: Some(arith::materialize),
    ..Dialect::new("memref")
};

/// Accepts a ranked memref whose layout is an offset and strides.
pub const STRIDED_MEMREF: TypeConstraint =
    TypeConstraint::new("a strided memref", |m, ty| shapes::strides(m, ty).is_some());

/// The op's `result` has the element type of its `memref`.
pub(crate) const ELEMENT_RESULT: Relation = Relation::Derived("memref", "result", |m, ty| Some(m.element_type(ty)));

attr_kinds! {
    /// An alignment in bytes.
    pub Alignment: i64 = "a 64-bit signless integer that is a positive power of two" {
        read: |m, attr| I64Attr::read(m, attr).filter(|&bytes| bytes > 0 && bytes.count_ones() == 1),
        make: I64Attr::make,
    }
}

/// The memref that `view` shows in another way, if an op of this dialect made it from one.
pub fn view_source(m: &Module, view: Value) -> Option<Value> {
    let Definition::Result(op, position) = m.definition(view) else { return None };
    match m.kind(op) {
        AssumeAlignment::KIND
        | Cast::KIND
        | CollapseShape::KIND
        | DistinctObjects::KIND
        | ExpandShape::KIND
        | MemorySpaceCast::KIND
        | ReinterpretCast::KIND
        | Reshape::KIND
        | SubView::KIND
        | Transpose::KIND
        | View::KIND => Some(m.operand(op, position)),
        ExtractStridedMetadata::KIND if position == 0 => Some(m.operand(op, 0)),
        _ => None,
    }
}

/// The memref at the start of a chain of views; see [`view_source`].
pub fn view_root(m: &Module, view: Value) -> Value {
    std::iter::successors(Some(view), |&view| view_source(m, view)).last().unwrap_or(view)
}

/// Checks that an op has one index for each dimension of a ranked memref.
pub(crate) fn verify_indices(m: &Module, op: Op, memref: Value, indices: usize) -> Result<()> {
    let rank = ranked(m, memref).shape.len();
    ensure!(m, op, indices == rank, "needs {rank} indices for a memref of rank {rank}, but has {indices}");
    Ok(())
}

pub(crate) fn verify_same_element(m: &Module, op: Op, a: Type, b: Type) -> Result<()> {
    let same = m.element_type(a) == m.element_type(b);
    ensure!(m, op, same, "needs one element type, but has '{}' and '{}'", m.show(a), m.show(b));
    Ok(())
}

fn verify_result_type(m: &Module, op: Op, expected: Type) -> Result<()> {
    ensure!(m, op, m.ty(m.result(op, 0)) == expected, "must return '{}'", m.show(expected));
    Ok(())
}

fn verify_same_space(m: &Module, op: Op, a: Type, b: Type) -> Result<()> {
    let same = m.memory_space(a) == m.memory_space(b);
    ensure!(m, op, same, "needs one memory space, but has '{}' and '{}'", m.show(a), m.show(b));
    Ok(())
}

/// As in MLIR, `strided<[1]>` counts too, since its map is the identity.
fn has_identity_layout(m: &Module, ty: Type) -> bool {
    m.as_memref(ty).is_none_or(|memref| memref.layout.is_none())
        || shapes::strides(m, ty).is_some_and(|layout| layout.offset == 0 && layout.strides[..] == [1])
}

fn verify_identity_layout(m: &Module, op: Op, ty: Type) -> Result<()> {
    ensure!(m, op, has_identity_layout(m, ty), "needs the identity layout, but has '{}'", m.show(ty));
    Ok(())
}

/// The type of a value that is declared as a ranked memref.
fn ranked(m: &Module, memref: Value) -> &MemRefType {
    m.as_memref(m.ty(memref)).expect("declared as a ranked memref")
}

/// The layout of a value that is declared as a strided memref.
fn layout_of(m: &Module, memref: Value) -> Strides {
    shapes::strides(m, m.ty(memref)).expect("declared as a strided memref")
}

/// A memref with the element type and memory space of `like`; `None` is the identity layout.
pub fn view_type(m: &mut Module, like: Type, shape: &[i64], layout: Option<Strides>) -> Type {
    let layout = layout.map(|layout| layout.into_attr(m));
    m.memref_type(shape, m.element_type(like), layout, m.memory_space(like))
}

/// The memref of a rank whose sizes, strides and offset are all dynamic, with the element type and
/// memory space of `like`. Any strided memref of that rank can be cast to it.
pub fn dynamic_type(m: &mut Module, like: Type, rank: usize) -> Type {
    let unknown = Ints::from_elem(DYNAMIC, rank);
    view_type(m, like, &unknown.clone(), Some(Strides { offset: DYNAMIC, strides: unknown }))
}

/// Replaces an op with a memref that is known better than its result, behind a cast.
fn replace_through_cast(b: &mut Builder, op: Op, memref: Value) -> bool {
    let cast = b.memref_cast(memref, b.ty(b.result(op, 0)));
    b.replace(op, &[cast]);
    true
}

/// The hook that names an op's result.
macro_rules! named {
    ($name:literal) => {
        |m: &Module, op: Op, hints: &mut NameHints| hints.suggest(m.result(op, 0), $name)
    };
}
pub(crate) use named;

/// Writes `%memref[%i, %j]`.
fn print_subscript(p: &mut Printer, memref: Value, indices: &[Value]) {
    p.value(memref);
    p.list("[", "]", indices, |p, &index| p.value(index));
}
