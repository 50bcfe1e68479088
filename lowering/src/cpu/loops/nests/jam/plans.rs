//! Which loop to unroll around an innermost one, and how often.

use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use crate::analysis::accesses::ArrayRef;
use crate::analysis::ranges::Atom;
use crate::analysis::reductions::reductions;
use crate::analysis::strides::Stride;
use crate::analysis::trips::is_short;
use crate::cpu::loops::nests::Nest;
use crate::cpu::loops::nests::timing::{
    LANE_SPEEDUP, STRIDED_LANE, TRANSPOSED_LANE, busy_time, has_slow_recurrence, recurrence_time,
};

/// The rows of a register tile. More would save few further loads.
const MAX_TILE_ROWS: i64 = 4;
/// The vector registers that each row of a tile should have for one value.
const MIN_TILE_WIDTH: i64 = 2;
/// Each copy of scalar code needs integer registers for its addresses.
const MAX_SCALAR_COPIES: i64 = 6;
/// Four rows that share one access in three save a quarter of their accesses.
const MAX_ACCESSES_PER_SHARED: usize = 3;

/// A loop to unroll, and how.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub outer: scf::For,
    pub copies: i64,
    pub is_skewed: bool,
    /// Whether a loop around `outer` will have lanes, which leaves no room for a stack buffer.
    pub is_inside_lanes: bool,
}

/// What would pay for an innermost loop, best first. `around` are the loops around it, innermost first.
pub(super) fn plans(nest: &mut Nest, inner: scf::For, around: &[scf::For]) -> Vec<Plan> {
    let accesses = nest.accesses_in(inner);
    let mut suits_lanes =
        |each: scf::For| rt::may_run_in_lockstep(nest.m, each) && nest.are_contiguous(&accesses, each);
    let (suits_itself, suited_around) = (suits_lanes(inner), around.iter().copied().find(|&outer| suits_lanes(outer)));
    let own_lanes = (suits_itself && !has_slow_recurrence(nest.m, inner)).then_some(inner);
    // Lanes along an outer loop spare a reduction the adding up of its lanes.
    let lanes =
        if nest.m.results(inner).is_empty() { own_lanes.or(suited_around) } else { suited_around.or(own_lanes) };

    let mut candidates: Vec<scf::For> =
        around.iter().copied().filter(|&it| Some(it) != suited_around).take(2).collect();
    if let [near, far] = candidates[..]
        && rereads_matrix(nest, [inner, near, far], &accesses)
    {
        candidates.reverse();
    }
    let mut plans = Vec::new();
    for outer in candidates {
        let is_inside_lanes = lanes.is_some_and(|lanes| nest.m.contains(lanes, outer));
        let copies = match lanes {
            Some(lanes) => tile_rows(nest, lanes, outer, &accesses),
            None => scalar_copies(nest, inner, outer, &accesses),
        };
        if copies > 1 && nest.max_trips(outer) >= (2 * copies).into() {
            let plan = Plan { outer, copies, is_skewed: false, is_inside_lanes };
            let may_skew = lanes.is_none() && nest.parent(inner) == Some(outer);
            plans.extend([plan].into_iter().chain(may_skew.then_some(Plan { is_skewed: true, ..plan })));
        }
    }
    plans
}

/// Whether `far` lets a reduction read the same matrix again and again. That comes from further away in memory
/// than a row that `near` repeats, so sharing it saves more.
fn rereads_matrix(nest: &mut Nest, loops @ [inner, _near, _far]: [scf::For; 3], accesses: &[ArrayRef]) -> bool {
    !nest.m.results(inner).is_empty()
        && accesses
            .iter()
            .any(|access| loops.map(|each| nest.stride(access, each) != Stride::ZERO) == [true, true, false])
}

/// How many copies of what the loops in `outer` carry fit the registers.
fn room_for_copies(nest: &Nest, outer: scf::For) -> i64 {
    let m = &*nest.m;
    let registers = |ty: Type| {
        let bits =
            m.element_count(ty).unwrap_or(1).saturating_mul(m.bit_width(m.element_type(ty)).unwrap_or(64).into());
        (bits - 1) / nest.target.vector_bits + 1
    };
    let carried = |each: scf::For| m.result_types(each).into_iter().map(registers).fold(0, i64::saturating_add);
    nest.target.lasting_registers() / leaves_of(nest, outer).into_iter().map(carried).fold(1, i64::max)
}

/// The rows of a register tile; 1 if they would share too few of their vector accesses.
fn tile_rows(nest: &mut Nest, lanes: scf::For, outer: scf::For, accesses: &[ArrayRef]) -> i64 {
    let vectors: Vec<&ArrayRef> = accesses.iter().filter(|access| nest.stride(access, lanes) != Stride::ZERO).collect();
    let counter = Atom::Value(outer.induction_var(nest.m));
    // The rows of a stencil share what one reads below itself, and the next at its own height.
    let comes_again = |access: &ArrayRef| {
        let next =
            access.subscripts.as_ref().map(|all| all.iter().map(|sum| sum.clone() + sum.factor(counter)).collect());
        let is_twin =
            |other: &&ArrayRef| other.op != access.op && other.memref == access.memref && other.subscripts == next;
        next.is_some() && !access.is_write && vectors.iter().any(is_twin)
    };
    let shared =
        vectors.iter().filter(|access| nest.stride(access, outer) == Stride::ZERO || comes_again(access)).count();
    let pays = shared > 0 && shared * MAX_ACCESSES_PER_SHARED >= vectors.len();
    if pays { (room_for_copies(nest, outer) / MIN_TILE_WIDTH).min(MAX_TILE_ROWS) } else { 1 }
}

/// How many copies of scalar code fill the waits of its recurrence.
fn scalar_copies(nest: &mut Nest, inner: scf::For, outer: scf::For, accesses: &[ArrayRef]) -> i64 {
    if !has_slow_recurrence(nest.m, inner)
        || nest.parent(inner).is_some_and(|around| prefers_strided_lanes(nest, around))
    {
        return 1;
    }
    let shared: Vec<Op> = accesses.iter().filter(|it| nest.stride(it, outer) == Stride::ZERO).map(|it| it.op).collect();
    let own_time = busy_time(nest.m, nest.m.children(inner).filter(|op| !shared.contains(op)));
    let filling = (recurrence_time(nest.m, inner) / own_time).round() as i64;
    filling.min(room_for_copies(nest, outer)).min(MAX_SCALAR_COPIES)
}

/// The loops in `outer`, all of which get copies, whichever they were made for.
fn leaves_of(nest: &Nest, outer: scf::For) -> Vec<scf::For> {
    nest.m.find_all(outer.0).into_iter().filter(|&each| nest.is_leaf(each) && !is_short(nest.m, each)).collect()
}

/// Whether the loops in `outer` do so much arithmetic that lanes along it are faster than any scalar code,
/// although their accesses are not contiguous.
fn prefers_strided_lanes(nest: &mut Nest, outer: scf::For) -> bool {
    let (mut scalar_time, mut moving_time) = (0.0, 0.0);
    for each in leaves_of(nest, outer) {
        scalar_time += busy_time(nest.m, nest.m.children(each));
        for access in nest.accesses_in(each) {
            if access.lanes > 1 {
                return false;
            }
            if !nest.stride(&access, outer).is_contiguous() {
                let reads_row = !access.is_write && nest.stride(&access, each).is_contiguous();
                moving_time += if reads_row && nest.target.has_shuffles { TRANSPOSED_LANE } else { STRIDED_LANE };
            }
        }
    }
    rt::may_run_in_lockstep(nest.m, outer)
        && reductions(nest.m, outer).is_some()
        && moving_time + scalar_time / LANE_SPEEDUP < scalar_time
}
