//! Ops that make and free buffers.

use spirula_ir::prelude::*;

use super::*;
use crate::interfaces::RegionFlow;
use crate::scf;
use crate::shapes::{self, MixedList};

const RANK_ONE: TypeConstraint =
    TypeConstraint::new("a memref of rank 1", |m, ty| m.as_memref(ty).is_some_and(|memref| memref.shape.len() == 1));

const ALLOCATION: &str = "`(` $dynamic_sizes `)` (`` `[` $symbol_operands^ `]`)? attr-dict `:` type($memref)";

ops! {
    OPS;

    /// A buffer on the heap. The symbols fill in what its layout leaves open.
    Alloc = "memref.alloc" (dynamic_sizes[*]: INDEX, symbol_operands[*]: INDEX) -> (memref: MEMREF)
        optional(alignment: Alignment)
        { traits: ALLOCATES, syntax: ALLOCATION, names: named!("alloc"), verify: verify_allocation,
          canonicalize: simplify_allocation }

    /// A buffer that lives until the allocation scope around it ends.
    Alloca = "memref.alloca" (dynamic_sizes[*]: INDEX, symbol_operands[*]: INDEX) -> (memref: MEMREF)
        optional(alignment: Alignment)
        { traits: ALLOCATES, syntax: ALLOCATION, names: named!("alloca"), verify: verify_alloca,
          canonicalize: simplify_allocation }

    /// Frees a buffer, and returns one of another size that starts with the same elements.
    Realloc = "memref.realloc" (source: RANK_ONE, dynamic_result_size[?]: INDEX) -> (result: RANK_ONE)
        optional(alignment: Alignment)
        { traits: ALLOCATES | FREES | READS, verify: verify_realloc, canonicalize: erase_if_never_read,
          syntax: "$source (`(` $dynamic_result_size^ `)`)? attr-dict `:` type($source) `to` type($result)" }

    /// Frees a buffer on the heap.
    Dealloc = "memref.dealloc" (memref: ANY_MEMREF)
        { traits: FREES, syntax: "$memref attr-dict `:` type($memref)", fold: fold_casts }

    /// Runs its body once, and ends the life of the stack buffers made in it.
    AllocaScope = "memref.alloca_scope" () -> (results[*]: ANY) regions(body_region: SINGLE_BLOCK)
        { traits: ALLOCATION_SCOPE | RECURSIVE_EFFECTS | NO_REGION_ARGUMENTS, implicit_terminator: AllocaScopeReturn,
          parse: parse_scope, print: print_scope, verify: verify_scope, canonicalize: inline_needless_scope,
          interfaces: &[&RegionFlow::Choice] }

    /// Gives an [`AllocaScope`] its results.
    AllocaScopeReturn = "memref.alloca_scope.return" (results[*]: ANY)
        { traits: PURE | RETURN_LIKE, parents: &["memref.alloca_scope"],
          syntax: "attr-dict ($results^ `:` type($results))?" }
}

/// The sizes that an [`Alloc`] or [`Alloca`] asks for.
pub(crate) fn allocated_sizes(m: &Module, op: Op) -> MixedList {
    shapes::mixed(&ranked(m, m.result(op, 0)).shape, m.operand_group(op, 0))
}

/// How many symbols the layout of a ranked memref has.
pub(crate) fn layout_symbols(m: &Module, ty: Type) -> usize {
    match m.as_memref(ty).and_then(|memref| memref.layout).map(|layout| m.attr_data(layout)) {
        Some(AttrData::AffineMap(map)) => map.symbols as usize,
        Some(AttrData::Strided { offset, strides }) => usize::from(*offset == DYNAMIC) + shapes::count_dynamic(strides),
        _ => 0,
    }
}

fn verify_allocation(m: &Module, op: Op) -> Result<()> {
    let memref = m.result(op, 0);
    verify_dynamic_count(m, op, "sizes", &ranked(m, memref).shape, m.operand_group(op, 0).len())?;
    let (needed, given) = (layout_symbols(m, m.ty(memref)), m.operand_group(op, 1).len());
    ensure!(m, op, given == needed, "needs {needed} symbols for its layout, but has {given}");
    Ok(())
}

fn verify_alloca(m: &Module, op: Op) -> Result<()> {
    let has_scope = m.ancestors(op).any(|outer| m.has(outer, Traits::ALLOCATION_SCOPE));
    ensure!(m, op, has_scope, "must be inside an allocation scope, such as a function");
    verify_allocation(m, op)
}

fn verify_realloc(m: &Module, op: Realloc) -> Result<()> {
    let (source, result) = (m.ty(op.source(m)), m.ty(op.result(m)));
    verify_identity_layout(m, op.0, source)?;
    verify_identity_layout(m, op.0, result)?;
    verify_same_space(m, op.0, source, result)?;
    verify_same_element(m, op.0, source, result)?;
    verify_dynamic_count(m, op.0, "sizes", &ranked(m, op.result(m)).shape, op.dynamic_result_size(m).iter().len())
}

fn verify_scope(m: &Module, scope: AllocaScope) -> Result<()> {
    let returned = m.last_op(m.body(scope)).map(|terminator| m.operand_types(terminator));
    ensure!(m, scope, returned == Some(m.result_types(scope)), "must return values of its result types");
    Ok(())
}

fn simplify_allocation(b: &mut Builder, op: Op) -> bool {
    erase_if_never_read(b, op) || make_sizes_static(b, op)
}

fn erase_if_never_read(b: &mut Builder, op: Op) -> bool {
    let buffer = b.result(op, 0);
    let is_blind = |user| b.is::<Dealloc>(user) || b.cast::<Store>(user).is_some_and(|store| store.value(b) != buffer);
    if !b.users(buffer).all(is_blind) {
        return false;
    }
    while let Some(user) = { b.users(buffer).next() } {
        b.erase(user);
    }
    b.erase(op);
    true
}

fn make_sizes_static(b: &mut Builder, op: Op) -> bool {
    let Some(sizes) = shapes::with_constants(b, &allocated_sizes(b, op), |size| size >= 0) else { return false };
    let (shape, dynamic_sizes) = shapes::unmix(&sizes);
    let memref = MemRefType { shape, ..ranked(b, b.result(op, 0)).clone() };
    let ty = b.intern_type(TypeData::MemRef(memref));
    let symbols = Values::from_slice(b.operand_group(op, 1));
    let fixed = b.clone_op(op, &mut Mapping::new());
    b.set_operand_groups(fixed, &[&dynamic_sizes, &symbols]);
    let buffer = b.result(fixed, 0);
    b.set_type(buffer, ty);
    replace_through_cast(b, op, buffer)
}

impl AllocaScope {
    /// Puts the body in the scope's place, so that its stack buffers live on.
    pub fn inline(self, b: &mut Builder) {
        let results = scf::inline_before(b, b.body(self), self, &[]);
        b.replace(self, &results);
    }
}

fn inline_needless_scope(b: &mut Builder, scope: AllocaScope) -> bool {
    let ends_with_parent = b.parent_op(scope).is_some_and(|parent| b.has(parent, Traits::ALLOCATION_SCOPE))
        && b.parent_region(scope).is_some_and(|region| b.only_block(region).is_some())
        && b.next_op(scope).is_some_and(|next| b.has(next, Traits::TERMINATOR));
    let is_needless = ends_with_parent || !holds_alloca(b, scope.0);
    if is_needless {
        scope.inline(b);
    }
    is_needless
}

fn holds_alloca(m: &Module, scope: Op) -> bool {
    let mut walk = m.descendants(scope);
    while let Some(op) = walk.next() {
        if m.is::<Alloca>(op) {
            return true;
        } else if m.has(op, Traits::ALLOCATION_SCOPE) {
            walk.skip_regions();
        }
    }
    false
}

fn parse_scope(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_types("results", p.optional_arrow_types()?);
    p.terminated_region(state, "body_region", &[])?;
    p.attr_dict(state)
}

fn print_scope(p: &mut Printer, scope: AllocaScope) {
    let types = p.module().result_types(scope);
    p.write(" ");
    if !types.is_empty() {
        p.list(" -> (", ")", &types, |p, &ty| p.ty(ty));
    }
    p.write(" ");
    p.region(scope.body_region(p.module()), RegionStyle::NO_ARGUMENTS.with_terminators(!types.is_empty()));
    p.attr_dict(scope, &[]);
}
