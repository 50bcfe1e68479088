//! Cache tiling: cuts the inner of two loops into strips, and runs all of the outer loop on one strip at a time.
//!
//! ```text
//! for i {                                  for j0 in 0..n step 32 {
//!   for j {                                  for k { for j in strip { panel[k, j - j0] = b[j, k] } }
//!     for k { s += a[i, k] * b[j, k] }  =>   for i {
//!     c[i, j] = s                              for j in strip {
//!   }                                            for k { s += a[i, k] * panel[k, j - j0] }
//! }                                              c[i, j] = s } } }
//! ```
//!
//! An operand that the outer loop reads again and again is packed: its part for the strip is copied to a panel, in
//! the order in which lanes will read it. The panel stays in the cache, whatever the operand's layout is.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::Nest;
use super::reshape::{body_ops, empty_loop, enclose, end_of, set_bounds, steps};
use super::timing::has_slow_recurrence;
use crate::analysis::accesses::ArrayRef;
use crate::analysis::dependence::Distance;
use crate::analysis::ranges::End;
use crate::analysis::strides::Stride;
use crate::analysis::trips::{has_unit_step, is_short, trip_count};
use crate::transform::hoist_invariants;

/// A panel that is read less often than this does not repay its copy.
const MIN_REUSES: i128 = 8;
/// Further panels would push each other out of the cache.
const MAX_PANELS: usize = 3;
/// A panel of at most so many elements is filled in less time than the heap would take to provide it.
const MAX_STACK_PANEL: i64 = 1024;

/// Tiles each pair of loops around a third that reads a matrix, if only the inner of the pair moves through it.
pub(super) fn pack_reused_operands(nest: &mut Nest) {
    for depth in nest.loops() {
        if let Some(inner) = nest.parent(depth)
            && let Some(outer) = perfect_parent(nest, inner)
            && let Some(operands) = operands_to_pack(nest, [outer, inner, depth])
            && nest.is_independent(inner)
            && let Some(strips) = tile(nest, outer, inner, nest.target.max_lanes())
        {
            operands.into_iter().for_each(|load| pack(nest, &strips, [outer, inner, depth], load));
        }
    }
}

/// Tiles each pair of innermost loops in which some accesses follow rows and others columns. The cache lines
/// of a column then last until the next iterations of the outer loop have used them up.
pub(super) fn tile_transpositions(nest: &mut Nest) {
    let side = nest.target.cache_line_bytes;
    for inner in nest.loops() {
        let Some(outer) = perfect_parent(nest, inner).filter(|_| nest.is_leaf(inner)) else { continue };
        let accesses = nest.accesses_in(inner);
        let mut walks_rows_of = |along: scf::For, across: scf::For| {
            accesses.iter().any(|it| nest.stride(it, along).is_unit() && nest.leaves_cache_line(it, across))
        };
        if walks_rows_of(outer, inner)
            && walks_rows_of(inner, outer)
            && nest.max_trips(inner) > 2 * i128::from(side)
            && can_tile(nest, outer, inner)
        {
            // Threads share out the outermost loop, which would otherwise have few iterations.
            nest.strip_mine(outer, side);
            tile(nest, outer, inner, side);
        }
    }
}

/// The loop whose body is `inner` and arithmetic, if neither carries a value.
fn perfect_parent(nest: &mut Nest, inner: scf::For) -> Option<scf::For> {
    let (outer, m) = (nest.parent(inner)?, &*nest.m);
    let is_plain = |op: Op| op == inner.0 || m.regions(op).is_empty() && m.has(op, Traits::NO_EFFECTS);
    let is_perfect = body_ops(m, outer).into_iter().all(is_plain)
        && [outer, inner].into_iter().all(|each| m.results(each).is_empty() && !is_short(m, each));
    let is_tiled = m.ancestors(inner).take(4).any(|op| nest.strip_loops.contains(&op));
    (is_perfect && !is_tiled && nest.can_strip_mine(outer) && nest.can_strip_mine(inner)).then_some(outer)
}

/// The loads of `depth` that should be packed, if that gives `inner` contiguous lanes or keeps much in the cache.
fn operands_to_pack(nest: &mut Nest, [outer, inner, depth]: [scf::For; 3]) -> Option<Vec<memref::Load>> {
    let m = &*nest.m;
    let has_fixed_bounds = has_unit_step(m, depth) && !steps(m, depth).iter().any(|&it| m.is_defined_inside(it, outer));
    (has_fixed_bounds && nest.is_leaf(depth) && !is_short(m, depth)).then_some(())?;
    let (accesses, all) = (nest.accesses_in(depth), nest.accesses_in(outer));
    let suits_lanes_itself = !has_slow_recurrence(nest.m, depth) && nest.are_contiguous(&accesses, depth);
    (!suits_lanes_itself && nest.max_trips(outer) >= MIN_REUSES).then_some(())?;

    let counters = [inner, depth].map(|each| each.induction_var(nest.m));
    let elements = nest.max_trips(inner).saturating_mul(nest.max_trips(depth));
    let mut packed = Vec::new();
    for access in &accesses {
        let [across, down] = [inner, depth].map(|each| nest.stride(access, each));
        let is_matrix = [across, down].iter().all(|&it| it != Stride::ZERO && it != Stride::Irregular);
        let is_large = elements.saturating_mul(nest.element_bytes(access)) > nest.target.l1_bytes.into();
        let gains = !across.is_contiguous() || is_large && nest.leaves_cache_line(access, depth);
        match as_reused_load(nest, access, &all, [outer, depth], &counters).filter(|_| is_matrix && gains) {
            Some(load) => packed.push(load),
            None => (across.is_contiguous() && access.lanes == 1).then_some(())?,
        }
    }
    (1..=MAX_PANELS).contains(&packed.len()).then_some(packed)
}

/// An access as a load that each iteration of `depth` does, and that gives the same in all iterations of `outer`.
fn as_reused_load(
    nest: &Nest,
    access: &ArrayRef,
    all: &[ArrayRef],
    [outer, depth]: [scf::For; 2],
    counters: &[Value],
) -> Option<memref::Load> {
    let m = &*nest.m;
    let load = m.cast::<memref::Load>(access.op).filter(|&load| m.parent_op(load) == Some(depth.0))?;
    let is_written = all.iter().any(|other| other.is_write && other.memref == access.memref);
    nest.slice(outer, m.operands(load), counters)?;
    (!is_written && m.is_scalar(m.ty(m.result(load, 0)))).then_some(load)
}

/// Whether the strips of `inner` may run one after another, and one iteration of `outer` covers all its counts.
fn can_tile(nest: &mut Nest, outer: scf::For, inner: scf::For) -> bool {
    let [lower, upper, _] = steps(nest.m, inner);
    let accesses = nest.accesses_in(inner);
    matches!([lower, upper].map(|bound| nest.trend(outer, bound)), [Some(0), Some(_)] | [Some(_), Some(0)])
        && nest.is_reorderable(outer)
        && !nest.may_carry(outer, [&accesses; 2], &[Distance::earlier(inner)])
}

/// The loop over the strips of a tiled loop.
struct Strips {
    each: scf::For,
    length: i64,
    /// Where the current strip ends.
    end: Value,
}

fn tile(nest: &mut Nest, outer: scf::For, inner: scf::For, length: i64) -> Option<Strips> {
    can_tile(nest, outer, inner).then_some(())?;
    let b = &mut Builder::before(nest.m, outer);
    let ([first, beyond, _], [lower, upper, _]) = (steps(b, outer), steps(b, inner));
    let counts = [first, b.add_const(beyond, -1)];
    let (least, greatest) =
        (nest.extreme(outer, lower, End::Low, counts)?, nest.extreme(outer, upper, End::High, counts)?);

    let b = &mut Builder::before(nest.m, outer);
    let (runs, step) = (b.cmpi(CmpIPredicate::Slt, first, beyond), b.const_index(length));
    let greatest = b.select(runs, greatest, least);
    let each = enclose(b, outer, [least, greatest, step]);
    b.go_before(outer);
    let start = each.induction_var(b);
    let full = b.addi(start, step);
    let end = b.minsi(full, greatest);
    b.go_before(inner);
    let own_start = if b.is_defined_inside(lower, outer) { b.maxsi(lower, start) } else { start };
    let own_end = b.minsi(full, upper);
    set_bounds(b, inner, own_start, own_end);
    hoist_invariants(nest.m, outer.0);
    nest.strip_loops.insert(each.0);
    Some(Strips { each, length, end })
}

/// Copies what a load reads in one strip to a panel, and lets it read there.
fn pack(nest: &mut Nest, strips: &Strips, [outer, inner, depth]: [scf::For; 3], load: memref::Load) {
    let b = &mut Builder::before(nest.m, strips.each);
    let ([top, bottom, one], start) = (steps(b, depth), strips.each.induction_var(b));
    let rows = trip_count(b, top, bottom, one);
    let columns = trip_count(b, strips.each.lower_bound(b), strips.each.upper_bound(b), one);
    let length = b.const_index(strips.length);
    let width = b.minsi(columns, length);
    // A nest that does nothing may have any bounds.
    let (is_empty, none) = (b.with_const(CmpIPredicate::Eq, width, 0), b.const_index(0));
    let sizes = [b.select(is_empty, none, rows), width];
    let shape = sizes.map(|size| b.constant_int(size).unwrap_or(DYNAMIC));
    let dynamic: Values = sizes.into_iter().filter(|&size| b.constant_int(size).is_none()).collect();
    let ty = b.ty(b.result(load, 0));
    let ty = b.memref_type(&shape, ty, None, None);
    let is_small = b.element_count(ty).is_some_and(|count| count <= MAX_STACK_PANEL);
    let panel = if is_small { b.alloca(ty, &[]) } else { b.alloc(ty, &dynamic) };
    if !is_small {
        b.at(b.after(strips.each), |b| b.dealloc(panel));
    }

    b.go_before(outer);
    let down = empty_loop(b, [top, bottom, one], &[]);
    b.point = end_of(b, down);
    let across = empty_loop(b, [start, strips.end, one], &[]);
    let [read, written] = [[depth, inner], [down, across]].map(|loops| loops.map(|each| each.induction_var(b)));
    let mut mapping = Mapping::new();
    mapping.insert_all(read, written);
    let slice = nest.slice(outer, nest.m.operands(load), &read).expect("the load was chosen for its slice");
    for op in slice.into_iter().chain([load.0]) {
        nest.copy(op, end_of(nest.m, across), &mut mapping);
    }

    let b = &mut Builder::before(nest.m, load);
    let position = |b: &mut Builder, [row, column]: [Value; 2]| [b.subi(row, top), b.subi(column, start)];
    let indices = position(b, read);
    let packed = memref::Load::build(b, panel, &indices).0;
    b.point = end_of(b, across);
    let (value, indices) = (mapping.value(b.result(load, 0)), position(b, written));
    let store = memref::Store::build(b, value, panel, &indices).0;
    [store, packed].into_iter().for_each(|op| nest.add_own(op));
    nest.replace(load, &[nest.m.result(packed, 0)]);
}
