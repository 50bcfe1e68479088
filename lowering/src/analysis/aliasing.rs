//! Whether memrefs share memory, decided now or tested before a nest.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::memref::{self, ExtractAlignedPointerAsIndex, ExtractStridedMetadata, Slice};
use spirula_dialects::shapes::{self, Mixed};
use spirula_dialects::{gpu, scf};
use spirula_ir::prelude::*;

use super::accesses::ArrayRef;
use super::ranges::Hoisting;

/// A nest that needs more tests for overlap is left alone.
const MAX_TESTS: usize = 24;

/// Where a memref's memory comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Allocation(Op),
    Global(Name),
    /// A parameter of the function, which existed before anything that the function allocates.
    Caller,
    Unknown,
}

impl Source {
    fn of(m: &Module, memref: Value) -> Source {
        match m.definition(memref::view_root(m, memref)) {
            Definition::Result(op, _) => match m.kind(op) {
                memref::Alloc::KIND | memref::Alloca::KIND | gpu::Alloc::KIND => Source::Allocation(op),
                memref::GetGlobal::KIND => Source::Global(memref::GetGlobal(op).name(m)),
                _ => Source::Unknown,
            },
            Definition::Argument(block, _) => {
                let is_parameter =
                    m.prev_block(block).is_none() && m.block_op(block).is_some_and(|op| m.has(op, Traits::FUNCTION));
                if is_parameter { Source::Caller } else { Source::Unknown }
            }
        }
    }
}

/// Whether two memrefs may have memory in common.
pub(crate) fn may_share(m: &Module, first: Value, second: Value) -> bool {
    match (Source::of(m, first), Source::of(m, second)) {
        (Source::Unknown, _) | (_, Source::Unknown) => true,
        (Source::Caller, Source::Global(_)) | (Source::Global(_), Source::Caller) => true,
        (first, second) => first == second,
    }
}

/// Extends `test` so that each element of a written memref is reached by no other subscripts, and
/// through no other memref of the nest.
pub(crate) fn require_disjoint(
    m: &mut Module,
    test: &mut Hoisting,
    nest: scf::For,
    accesses: &[ArrayRef],
) -> Option<()> {
    let memrefs = outer_memrefs(m, nest, accesses);
    let pairs = possible_conflicts(m, &memrefs);
    // The addresses of a view say nothing of an access that may leave it.
    let stays_in_view = |memref| accesses.iter().all(|access| access.memref != memref || access.is_confined);
    let can_test = |&memref: &Value| shapes::strides(m, m.ty(memref)).is_some() && stays_in_view(memref);
    if pairs.len() > MAX_TESTS || !pairs.iter().flatten().all(can_test) {
        return None;
    }

    let b = &mut Builder::before(m, nest);
    for &(memref, is_written) in &memrefs {
        if is_written && b.as_memref(b.ty(memref))?.layout.is_some() {
            shapes::strides(b, b.ty(memref))?;
            let is_one_to_one = has_nested_strides(b, memref);
            test.require_value(b, is_one_to_one)?;
        }
    }
    for pair in pairs {
        let is_apart = are_apart(b, pair[0], pair[1]);
        test.require_value(b, is_apart)?;
    }
    Some(())
}

/// Builds a test that two memrefs lie at different addresses. It fails where their types do not tell.
pub(crate) fn are_apart(b: &mut Builder, first: Value, second: Value) -> Value {
    let Some(([start, end], [other_start, other_end])) = addresses(b, first).zip(addresses(b, second)) else {
        return b.const_bool(false);
    };
    let (is_before, is_after) =
        (b.cmpi(CmpIPredicate::Ule, end, other_start), b.cmpi(CmpIPredicate::Ule, other_end, start));
    b.ori(is_before, is_after)
}

/// Each memref from before the nest, and whether the nest writes it.
fn outer_memrefs(m: &Module, nest: scf::For, accesses: &[ArrayRef]) -> Vec<(Value, bool)> {
    let mut memrefs: Vec<(Value, bool)> = Vec::new();
    for access in accesses.iter().filter(|access| !m.is_defined_inside(access.memref, nest)) {
        match memrefs.iter_mut().find(|(memref, _)| *memref == access.memref) {
            Some((_, is_written)) => *is_written |= access.is_write,
            None => memrefs.push((access.memref, access.is_write)),
        }
    }
    memrefs
}

/// The pairs that may share memory, and of which at least one is written.
fn possible_conflicts(m: &Module, memrefs: &[(Value, bool)]) -> Vec<[Value; 2]> {
    let mut pairs = Vec::new();
    for (position, &(first, is_written)) in memrefs.iter().enumerate() {
        for &(second, also_written) in &memrefs[..position] {
            if (is_written || also_written) && may_share(m, first, second) {
                pairs.push([first, second]);
            }
        }
    }
    pairs
}

fn layout(b: &mut Builder, memref: Value) -> Slice {
    ExtractStridedMetadata::build(b, memref).slice(b)
}

/// Whether each dimension steps over all of the next.
pub(crate) fn has_nested_strides(b: &mut Builder, memref: Value) -> Value {
    let layout = layout(b, memref);
    let (mut is_nested, mut covered) = (b.const_bool(true), Mixed::Static(1));
    for (&size, &stride) in layout.sizes.iter().zip(&layout.strides).rev() {
        let (least, step) = (covered.value(b), stride.value(b));
        let steps_over = b.cmpi(CmpIPredicate::Sge, step, least);
        is_nested = b.andi(is_nested, steps_over);
        covered = size.plus(b, (-1).into()).times(b, stride).plus(b, covered);
    }
    is_nested
}

/// The address of a memref's first byte, and of the one after its last.
fn addresses(b: &mut Builder, memref: Value) -> Option<[Value; 2]> {
    shapes::strides(b, b.ty(memref))?;
    let element_bytes = i64::try_from(shapes::element_bytes(b, b.element_type(b.ty(memref)))?).ok()?;
    let (layout, zero) = (layout(b, memref), b.const_index(0));
    let first = layout.offsets[0].value(b);
    let mut ends = [first, b.add_const(first, 1)];
    for (&size, &stride) in layout.sizes.iter().zip(&layout.strides) {
        let reach = size.plus(b, (-1).into()).times(b, stride).value(b);
        let (back, forth) = (b.minsi(reach, zero), b.maxsi(reach, zero));
        ends = [b.addi(ends[0], back), b.addi(ends[1], forth)];
    }
    let base = ExtractAlignedPointerAsIndex::build(b, memref).aligned_pointer(b);
    Some(ends.map(|end| {
        let bytes = b.mul_const(end, element_bytes);
        b.addi(base, bytes)
    }))
}
