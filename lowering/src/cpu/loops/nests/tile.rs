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
//!
//! Where `j` cannot have lanes, as when it looks for the best of the sums, the strips are those of `i`, and hold `a`.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::IntOp;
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
use crate::cpu::loops::edits::has_trips;
use crate::transform::hoist_invariants;

/// A panel that is read less often than this does not repay its copy.
const MIN_REUSES: i128 = 8;
/// Further panels would push each other out of the cache.
const MAX_PANELS: usize = 3;
/// A panel of at most so many elements is filled in less time than the heap would take to provide it.
const MAX_STACK_PANEL: i64 = 1024;

/// Three loops, in which one reads a matrix that a second moves through, and a third reads again and again.
#[derive(Clone, Copy)]
struct Product {
    depth: scf::For,
    /// The loop that is to have lanes.
    across: scf::For,
    again: scf::For,
    /// Whichever of those two holds the other.
    top: scf::For,
}

/// Packs the operands of each loop that has two more around it.
pub(super) fn pack_reused_operands(nest: &mut Nest) {
    for depth in nest.loops() {
        let Some(near) = nest.parent(depth) else { continue };
        let along_near = perfect_parent(nest, near).map(|far| Product { depth, across: near, again: far, top: far });
        let along_far = nest.parent(near).map(|far| Product { depth, across: far, again: near, top: far });
        _ = [along_near, along_far].into_iter().flatten().find_map(|product| {
            let operands = operands_to_pack(nest, product).filter(|_| nest.is_independent(product.across))?;
            let strips = cut_into_strips(nest, product)?;
            operands.into_iter().for_each(|load| pack(nest, &strips, product, load));
            Some(())
        });
    }
}

/// Cuts `across` into strips, and leaves the other two loops inside the loop over those.
fn cut_into_strips(nest: &mut Nest, Product { across, again, top, .. }: Product) -> Option<Strips> {
    let length = nest.target.max_lanes();
    if top == again {
        return tile(nest, again, across, length);
    }
    let has_fixed_bounds = !steps(nest.m, again).iter().any(|&bound| nest.m.is_defined_inside(bound, across));
    let is_long = nest.max_trips(across) >= length.into() && !is_tiled(nest, again);
    (has_fixed_bounds && is_long && nest.is_reorderable(across) && nest.can_strip_mine(across)).then_some(())?;
    let is_read = has_trips(&mut Builder::before(nest.m, across), nest.facts, again)?;
    let each = nest.strip_mine(across, length);
    Some(Strips { each, length, end: across.upper_bound(nest.m), is_read })
}

fn is_tiled(nest: &Nest, each: scf::For) -> bool {
    nest.m.ancestors(each).take(4).any(|op| nest.strip_loops.contains(&op))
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
    (is_perfect && !is_tiled(nest, inner) && nest.can_strip_mine(outer) && nest.can_strip_mine(inner)).then_some(outer)
}

/// The loads of `depth` that should be packed, if that gives `across` contiguous lanes or keeps much in the cache.
fn operands_to_pack(nest: &mut Nest, Product { depth, across, again, top }: Product) -> Option<Vec<memref::Load>> {
    let m = &*nest.m;
    let has_fixed_bounds = has_unit_step(m, depth) && !steps(m, depth).iter().any(|&it| m.is_defined_inside(it, top));
    (has_fixed_bounds && nest.is_leaf(depth) && !is_short(m, depth)).then_some(())?;
    let (accesses, all) = (nest.accesses_in(depth), nest.accesses_in(top));
    let suits_lanes_itself = !has_slow_recurrence(nest.m, depth) && nest.are_contiguous(&accesses, depth);
    (!suits_lanes_itself && nest.max_trips(again) >= MIN_REUSES).then_some(())?;

    let counters = [across, depth].map(|each| each.induction_var(nest.m));
    let elements = nest.max_trips(across).saturating_mul(nest.max_trips(depth));
    let mut packed = Vec::new();
    for access in &accesses {
        let [sideways, down] = [across, depth].map(|each| nest.stride(access, each));
        let is_matrix = [sideways, down].iter().all(|&it| it != Stride::ZERO && it != Stride::Irregular);
        let is_large = elements.saturating_mul(nest.element_bytes(access)) > nest.target.l1_bytes.into();
        let gains = !sideways.is_contiguous() || is_large && nest.leaves_cache_line(access, depth);
        match as_reused_load(nest, access, &all, [top, depth], &counters).filter(|_| is_matrix && gains) {
            Some(load) => packed.push(load),
            None => (sideways.is_contiguous() && access.lanes == 1).then_some(())?,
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
    /// Whether the loop that reuses the strip has iterations.
    is_read: Value,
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
    Some(Strips { each, length, end, is_read: runs })
}

/// Copies what a load reads in one strip to a panel, and lets it read there.
fn pack(nest: &mut Nest, strips: &Strips, Product { depth, across, top, .. }: Product, load: memref::Load) {
    // If nothing but the strips is left for threads to share out, each strip needs a panel of its own.
    let owner = if top == across { top } else { strips.each };
    let b = &mut Builder::before(nest.m, owner);
    let ([first, end, one], start) = (steps(b, depth), strips.each.induction_var(b));
    let columns = trip_count(b, strips.each.lower_bound(b), strips.each.upper_bound(b), one);
    let width = b.with_const(IntOp::MinS, columns, strips.length);
    let has_columns = b.with_const(CmpIPredicate::Ne, width, 0);
    // A loop that is never reached may have any bounds.
    let is_read = b.andi(strips.is_read, has_columns);
    let is_shallow = depth.trip_count(b).is_some_and(|rows| rows <= MAX_STACK_PANEL as u64);
    let end = if is_shallow { end } else { b.select(is_read, end, first) };
    let sizes = [trip_count(b, first, end, one), width];
    let shape = sizes.map(|size| b.constant_int(size).unwrap_or(DYNAMIC));
    let dynamic: Values = sizes.into_iter().filter(|&size| b.constant_int(size).is_none()).collect();
    let ty = b.ty(b.result(load, 0));
    let ty = b.memref_type(&shape, ty, None, None);
    let is_small = b.element_count(ty).is_some_and(|count| count <= MAX_STACK_PANEL);
    let panel = if is_small { b.alloca(ty, &[]) } else { b.alloc(ty, &dynamic) };
    if !is_small {
        b.at(b.after(owner), |b| b.dealloc(panel));
    }

    b.go_before(top);
    let down = empty_loop(b, [first, end, one], &[]);
    b.point = end_of(b, down);
    let sideways = empty_loop(b, [start, strips.end, one], &[]);
    let [read, written] = [[depth, across], [down, sideways]].map(|loops| loops.map(|each| each.induction_var(b)));
    let mut mapping = Mapping::new();
    mapping.insert_all(read, written);
    let slice = nest.slice(top, nest.m.operands(load), &read).expect("the load was chosen for its slice");
    for op in slice.into_iter().chain([load.0]) {
        nest.copy(op, end_of(nest.m, sideways), &mut mapping);
    }

    let b = &mut Builder::before(nest.m, load);
    let position = |b: &mut Builder, [row, column]: [Value; 2]| [b.subi(row, first), b.subi(column, start)];
    let indices = position(b, read);
    let packed = memref::Load::build(b, panel, &indices).0;
    b.point = end_of(b, sideways);
    let (value, indices) = (mapping.value(b.result(load, 0)), position(b, written));
    let store = memref::Store::build(b, value, panel, &indices).0;
    [store, packed].into_iter().for_each(|op| nest.add_own(op));
    nest.replace(load, &[nest.m.result(packed, 0)]);
}
