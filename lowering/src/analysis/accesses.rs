//! The memory that a nest of loops touches.

use smallvec::SmallVec;
use spirula_dialects::interfaces::RegionFlow;
use spirula_dialects::memref::{self, Slice};
use spirula_dialects::vector::{self, MaskedAccess};
use spirula_dialects::{rt, scf, shapes};
use spirula_ir::prelude::*;

use super::aliasing::may_share;
use super::ranges::{Descend, End, Facts, Form, Hoisting, Linear, walk_with_facts};

/// Accesses are compared in pairs, so a nest with more is left alone.
const MAX_ACCESSES: usize = 200;

/// An index for each dimension.
pub(crate) type Subscripts = SmallVec<[Linear; 3]>;

/// An array reference: a load or a store, as the elements of a nest's memref that it touches.
#[derive(Clone)]
pub(crate) struct ArrayRef {
    pub op: Op,
    /// The nest that it was analysed in. No product that varies in there wraps around in its subscripts.
    pub nest: scf::For,
    /// Defined before the nest, or a stack buffer inside it.
    pub memref: Value,
    pub is_write: bool,
    /// Where it starts; `None` if it may be anywhere.
    pub subscripts: Option<Subscripts>,
    /// Whether it is known to stay inside its memref, rather than just inside the allocation.
    pub is_confined: bool,
    /// How many elements of the last dimension it covers.
    pub lanes: i128,
}

/// What an op reads or writes, as it is written.
#[derive(PartialEq)]
pub(crate) struct IndexedAccess {
    pub memref: Value,
    /// `None` for a masked access.
    pub indices: Option<Values>,
    /// The length of a plain vector access.
    pub lanes: Option<i64>,
}

impl IndexedAccess {
    /// `None` for an op that is no load or store.
    pub fn of(m: &Module, op: Op) -> Option<IndexedAccess> {
        let of_vector = |memref, indices, vector| IndexedAccess {
            memref,
            indices: Some(indices),
            lanes: m.element_count(m.ty(vector)),
        };
        Some(match m.kind(op) {
            memref::Load::KIND | memref::Store::KIND => {
                let (memref, indices) = memref::accessed_element(m, op)?;
                IndexedAccess { memref, indices: Some(indices.into()), lanes: None }
            }
            vector::Load::KIND => of_vector(vector::Load(op).base(m), vector::Load(op).indices(m), m.result(op, 0)),
            vector::Store::KIND => {
                let store = vector::Store(op);
                of_vector(store.base(m), store.indices(m), store.value_to_store(m))
            }
            vector::MaskedLoad::KIND
            | vector::MaskedStore::KIND
            | vector::CompressStore::KIND
            | vector::Gather::KIND
            | vector::Scatter::KIND => {
                IndexedAccess { memref: MaskedAccess::of(m, op).base, indices: None, lanes: None }
            }
            _ => return None,
        })
    }
}

/// The memref from before the nest, or the stack buffer in it, that a view shows a part of.
fn origin(m: &Module, nest: scf::For, view: Value) -> Option<Value> {
    let source = |&view: &Value| match m.defined_by::<memref::SubView>(view) {
        Some(subview) if m.is_defined_inside(view, nest) => Some(subview.source(m)),
        _ => memref::cast_source(m, view),
    };
    let origin = std::iter::successors(Some(view), source).last()?;
    (!m.is_defined_inside(origin, nest) || m.defined_by::<memref::Alloca>(origin).is_some()).then_some(origin)
}

/// The accesses of a nest, with no subscripts yet; `None` if it has any other effect than checks.
pub(crate) fn find_accesses(m: &Module, nest: scf::For) -> Option<Vec<ArrayRef>> {
    let mut accesses = Vec::new();
    for op in m.descendants(nest) {
        if let Some(IndexedAccess { memref: view, lanes, .. }) = IndexedAccess::of(m, op) {
            let (memref, is_write) = (origin(m, nest, view)?, m.has(op, Traits::WRITES));
            accesses.push(ArrayRef {
                op,
                nest,
                memref,
                is_write,
                subscripts: None,
                is_confined: false,
                lanes: lanes.unwrap_or(1).into(),
            });
        } else if !is_transparent(m, op) {
            return None;
        }
    }
    (accesses.len() <= MAX_ACCESSES).then_some(accesses)
}

/// The first op whose effects keep [`find_accesses`] from analysing a nest.
pub(crate) fn first_opaque_op(m: &Module, nest: scf::For) -> Option<Op> {
    m.descendants(nest).find(|&op| IndexedAccess::of(m, op).is_none() && !is_transparent(m, op))
}

/// Whether an op that is no access leaves the nest's memory to its accesses.
fn is_transparent(m: &Module, op: Op) -> bool {
    let is_structured = RegionFlow::of(m, op).is_some() && !m.is::<scf::ExecuteRegion>(op);
    let is_static_buffer = m.is::<memref::Alloca>(op) && m.operands(op).is_empty();
    m.has(op, Traits::NO_EFFECTS) || m.is::<rt::Check>(op) || is_structured || is_static_buffer
}

/// Finds each access's subscripts. Those of a memref that may share memory with a written one are
/// in bounds in each dimension, and whatever that takes for granted goes into `test`.
pub(crate) fn find_subscripts(
    m: &mut Module,
    facts: &mut Facts,
    test: &mut Hoisting,
    nest: scf::For,
    accesses: &mut [ArrayRef],
) {
    let is_contested = |access: &ArrayRef| {
        accesses.iter().any(|it| (it.is_write || access.is_write) && may_share(m, it.memref, access.memref))
    };
    let contested: Values = accesses.iter().filter(|access| is_contested(access)).map(|access| access.memref).collect();
    let mut pending = accesses.iter_mut().peekable();
    walk_with_facts(m, nest.0, facts, &mut |m, facts, op| {
        if let Some(access) = pending.next_if(|access| access.op == op) {
            let is_direct = memref::accessed_element(m, op).is_some_and(|(view, _)| is_cast_of(m, view, access.memref));
            if contested.contains(&access.memref) {
                access.subscripts = test.attempt(|test| exact_subscripts(m, facts, test, access));
                access.is_confined = is_direct || access.subscripts.is_some();
            } else {
                access.subscripts = subscripts(m, facts, access).map(|(subscripts, _)| subscripts);
            }
        }
        Descend::Yes
    });
}

fn is_cast_of(m: &Module, view: Value, memref: Value) -> bool {
    std::iter::successors(Some(view), |&view| memref::cast_source(m, view)).any(|source| source == memref)
}

/// The subscripts in the access's own memref, and whether they are in bounds if the program is sound.
fn subscripts(m: &Module, facts: &mut Facts, access: &ArrayRef) -> Option<(Subscripts, bool)> {
    let IndexedAccess { memref: mut view, indices, lanes } = IndexedAccess::of(m, access.op)?;
    let mut subscripts: Subscripts = indices?.into_iter().map(|index| facts.ranges.sum(m, index)).collect();
    // A vector may run past its row, and a subview past its source.
    let mut is_in_bounds = lanes.is_none();
    while view != access.memref {
        if let Some(subview) = m.defined_by::<memref::SubView>(view) {
            let (slice, dropped, mut kept) = (Slice::of(m, subview.0), subview.dropped_dims(m), subscripts.into_iter());
            let in_source = |dim: usize| {
                let step = i128::from(slice.strides[dim].known(m)?);
                let within = if dropped[dim] { Linear::default() } else { kept.next()? };
                Some(facts.ranges.mixed_sum(m, slice.offsets[dim]) + within * step).filter(Linear::is_within_limits)
            };
            subscripts = (0..dropped.len()).map(in_source).collect::<Option<_>>()?;
            is_in_bounds = false;
        }
        view = memref::view_source(m, view)?;
    }
    let is_dense = shapes::strides(m, m.ty(view))?.strides.last() == Some(&1);
    (lanes.is_none() || is_dense && m.is_scalar(m.element_type(m.ty(view)))).then_some((subscripts, is_in_bounds))
}

fn exact_subscripts(m: &mut Module, facts: &mut Facts, test: &mut Hoisting, access: &ArrayRef) -> Option<Subscripts> {
    let (mut subscripts, is_in_bounds) = subscripts(m, facts, access)?;
    for subscript in &mut subscripts {
        *subscript = without_wrapping(m, facts, test, subscript.clone());
        for &(atom, _) in &subscript.terms {
            // A product counts rows only if it has a bound, and so does not wrap.
            if matches!(facts.ranges.form(m, atom), Form::Product(_))
                && !test.is_invariant(m, atom)
                && facts.ranges.atom_interval(m, atom).low < 0
            {
                test.extreme(m, facts, atom.into(), End::High)?;
            }
        }
    }
    if !is_in_bounds {
        imply_in_bounds(m, facts, test, access, &subscripts)?;
    }
    Some(subscripts)
}

fn imply_in_bounds(
    m: &mut Module,
    facts: &mut Facts,
    test: &mut Hoisting,
    access: &ArrayRef,
    subscripts: &[Linear],
) -> Option<()> {
    subscripts.iter().enumerate().try_for_each(|(dim, subscript)| {
        let covered = if dim + 1 == subscripts.len() { access.lanes } else { 1 };
        let room = facts.ranges.size(m, access.memref, dim) - subscript.clone() - covered;
        [subscript.clone(), room].into_iter().try_for_each(|goal| test.imply_nonnegative(m, facts, goal))
    })
}

/// Extends `test` so that an access has its known subscripts, and is in bounds, even where the
/// branch around it is not taken. `facts` must not hold that branch's condition.
pub(crate) fn is_always_in_bounds(
    m: &mut Module,
    facts: &mut Facts,
    test: &mut Hoisting,
    access: &ArrayRef,
) -> Option<()> {
    let (written, _) = subscripts(m, facts, access)?;
    imply_in_bounds(m, facts, test, access, &written)?;
    let known = access.subscripts.as_ref()?;
    (written == *known || exact_subscripts(m, facts, test, access)? == *known).then_some(())
}

/// What a load gives, or a store takes.
pub(crate) fn moved_value(m: &Module, access: Op) -> Value {
    m.results(access).get(0).unwrap_or_else(|| m.operand(access, 0))
}

/// Takes apart the arithmetic that might wrap, where the test can show that it does not.
fn without_wrapping(m: &mut Module, facts: &mut Facts, test: &mut Hoisting, mut sum: Linear) -> Linear {
    const MAX_STEPS: usize = 8;
    let mut kept = Vec::new();
    for _ in 0..MAX_STEPS {
        let is_open = |&(atom, _): &(_, i128)| !test.is_invariant(m, atom) && !kept.contains(&atom);
        let Some((atom, _)) = sum.terms.iter().copied().find(is_open) else { break };
        kept.push(atom);
        if let Form::Wrapping(inner, valid) = facts.ranges.form(m, atom) {
            let (opened, goals) = (sum.replaced(atom, inner.clone()), inner.margins(valid));
            let imply_all =
                |test: &mut Hoisting| goals.into_iter().try_for_each(|goal| test.imply_nonnegative(m, facts, goal));
            if opened.is_within_limits() && test.attempt(imply_all).is_some() {
                sum = opened;
            }
        }
    }
    sum
}
