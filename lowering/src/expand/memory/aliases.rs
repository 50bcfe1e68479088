//! `fold-memref-alias-ops`: accesses go to the source of a view, with their indices translated.

use spirula_dialects::affine::{self, DelinearizeIndex, LinearizeIndex};
use spirula_dialects::memref::{self, MemRefBuild, Slice};
use spirula_dialects::shapes::{self, Mixed, MixedList};
use spirula_dialects::vector::{self, Transfer};
use spirula_ir::prelude::*;
use spirula_ir::rewrite::{Greedy, Pattern, Patterns};

/// Folds `memref.subview`, `expand_shape` and `collapse_shape` into the loads, stores and subviews
/// that use them.
pub fn fold_aliases(m: &mut Module, root: Op) -> Result<()> {
    let patterns = Patterns::new().with(Pattern::any(fold_into_access)).with(Pattern::new(join_subviews));
    Greedy::default().apply(m, root, &patterns);
    Ok(())
}

/// Which declared operand is an access's memref, and the vector that it moves. The indices follow.
fn access_of(m: &Module, op: Op) -> Option<(usize, Option<Value>)> {
    Some(match m.kind(op) {
        memref::Load::KIND => (0, None),
        memref::Store::KIND => (1, None),
        vector::Load::KIND | vector::MaskedLoad::KIND | vector::TransferRead::KIND => (0, Some(m.result(op, 0))),
        vector::Store::KIND | vector::TransferWrite::KIND => (1, Some(m.operand(op, 0))),
        vector::MaskedStore::KIND => (0, m.operands(op).last().copied()),
        _ => return None,
    })
}

fn fold_into_access(b: &mut Builder, op: Op) -> bool {
    let Some((group, vector)) = access_of(b, op).filter(|_| !vector::is_masked(b, op)) else { return false };
    let Some(view) = b.defining_op(b.operand(op, group)).filter(|&view| !b.operands(view).is_empty()) else {
        return false;
    };
    let (source, indices) = (b.operand(view, 0), Values::from_slice(b.operand_group(op, group + 1)));
    let is_transfer = matches!(b.kind(op), vector::TransferRead::KIND | vector::TransferWrite::KIND);
    let rank = vector.and_then(|vector| b.shape(b.ty(vector))).map_or(0, <[i64]>::len);
    let has_rows = shapes::strides(b, b.ty(source)).is_some_and(|layout| layout.strides.last() == Some(&1));
    let is_row_or_element = !is_transfer && (vector.is_none() || rank == 1 && has_rows);
    let translated = match b.kind(view) {
        memref::SubView::KIND if is_transfer && !move_transfer(b, op, memref::SubView(view)) => return false,
        memref::SubView::KIND
            if is_transfer || vector.is_none() || has_rows && keeps_last_dims(b, memref::SubView(view), rank) =>
        {
            through_subview(b, memref::SubView(view), &indices.iter().map(|&index| index.into()).collect::<MixedList>())
        }
        memref::ExpandShape::KIND if is_row_or_element => {
            through_expansion(b, memref::ExpandShape(view), &indices, vector.is_none())
        }
        memref::CollapseShape::KIND if is_row_or_element => through_collapse(b, view, &indices),
        _ => return false,
    };
    let translated: Values = translated.into_iter().map(|index| index.value(b)).collect();
    let name = b.def(op).operands[group + 1].name;
    b.set_operand_group(op, name, &translated);
    b.set_operand(op, group, source);
    // The view may be dead now.
    b.modified(view);
    true
}

fn keeps_last_dims(m: &Module, subview: memref::SubView, count: usize) -> bool {
    let dims = subview.dropped_dims(m).into_iter().zip(Slice::of(m, subview.0).strides);
    dims.rev().take(count.max(1)).all(|(is_dropped, step)| !is_dropped && step == 1.into())
}

/// Restates a transfer's permutation for the subview's source, if it reads the same there.
fn move_transfer(b: &mut Builder, op: Op, subview: memref::SubView) -> bool {
    let (transfer, dropped) = (Transfer::of(b, op), subview.dropped_dims(b));
    let is_dense = Slice::of(b, subview.0).strides.iter().all(|&step| step == 1.into());
    let can_move = is_dense && !transfer.in_bounds.contains(&false) && b.is_scalar(b.element_type(b.ty(transfer.base)));
    if can_move {
        let kept: Vec<u32> = (0..).zip(&dropped).filter(|(_, is_dropped)| !**is_dropped).map(|(dim, _)| dim).collect();
        let results = transfer.dims.iter().map(|dim| dim.map_or(0.into(), |dim| AffineExpr::Dim(kept[dim])));
        let map = AffineMapAttr::make(b, AffineMap::new(dropped.len() as u32, 0, results));
        b.set_attr(op, key!("permutation_map"), map);
    }
    can_move
}

fn through_subview(b: &mut Builder, subview: memref::SubView, indices: &[Mixed]) -> MixedList {
    let (slice, mut indices) = (Slice::of(b, subview.0), indices.iter());
    let dropped = subview.dropped_dims(b);
    let translate = |(dim, is_dropped): (usize, bool)| match (!is_dropped).then(|| indices.next()).flatten() {
        Some(&index) => scaled_sum(b, slice.offsets[dim], index, slice.strides[dim]),
        None => slice.offsets[dim],
    };
    dropped.into_iter().enumerate().map(translate).collect()
}

/// `offset + index * step` as an `affine.apply`, which later affine passes can read.
fn scaled_sum(b: &mut Builder, offset: Mixed, mut index: Mixed, mut step: Mixed) -> Mixed {
    let Point::Before(user) = b.point else { unreachable!("a pattern builds before its op") };
    let is_dim = |m: &Module, value| affine::is_valid_dim(m, value, user) && !affine::is_valid_symbol(m, value, user);
    if matches!(step, Mixed::Dynamic(value) if is_dim(b, value)) {
        (index, step) = (index.times(b, step), 1.into());
    }
    let (mut dims, mut symbols) = (Values::new(), Values::new());
    let [offset, index, step] = [offset, index, step].map(|entry| match (entry, entry.known(b)) {
        (Mixed::Dynamic(value), None) if is_dim(b, value) => AffineExpr::Dim(position_in(&mut dims, value)),
        (Mixed::Dynamic(value), None) => AffineExpr::Symbol(position_in(&mut symbols, value)),
        (_, known) => known.unwrap_or_default().into(),
    });
    let sum = offset + index * step;
    if let Some(constant) = sum.as_constant() {
        return constant.into();
    }
    let map = AffineMap::new(dims.len() as u32, symbols.len() as u32, [sum]);
    affine::Apply::build(b, &[dims, symbols].concat(), map).result(b).into()
}

fn position_in(values: &mut Values, value: Value) -> u32 {
    if !values.contains(&value) {
        values.push(value);
    }
    values.iter().position(|&it| it == value).unwrap_or_default() as u32
}

fn through_expansion(b: &mut Builder, view: memref::ExpandShape, indices: &[Value], is_in_bounds: bool) -> MixedList {
    let (sizes, groups) = (view.mixed_output_shape(b), memref::groups(b, view.0));
    let join = |group: std::ops::Range<usize>| {
        if group.len() == 1 {
            return indices[group.start].into();
        }
        let (numbers, values) = shapes::unmix(&sizes[group.clone()]);
        let joined = LinearizeIndex::build(b, &indices[group], &values, positive(numbers));
        if is_in_bounds {
            b.set_attr(joined, key!("disjoint"), Attr::UNIT);
        }
        joined.linear_index(b).into()
    };
    groups.into_iter().map(join).collect()
}

fn through_collapse(b: &mut Builder, view: Op, indices: &[Value]) -> MixedList {
    let source = b.operand(view, 0);
    let shape = Ints::from_slice(b.shape(b.ty(source)).unwrap_or_default());
    let mut translated = MixedList::from_elem(0.into(), shape.len());
    for (group, &index) in memref::groups(b, view).into_iter().zip(indices) {
        let digits = if group.len() == 1 {
            Values::from_elem(index, 1)
        } else {
            let sizes: Values =
                group.clone().filter(|&dim| shape[dim] == DYNAMIC).map(|dim| b.dim(source, dim)).collect();
            let (numbers, types) =
                (positive(Ints::from_slice(&shape[group.clone()])), Types::from_elem(Type::INDEX, group.len()));
            DelinearizeIndex::build(b, index, &sizes, numbers, &types).multi_index(b).to_values()
        };
        group.zip(digits).for_each(|(dim, digit)| translated[dim] = digit.into());
    }
    translated
}

/// A basis has no zeros, and an empty memref is never accessed.
fn positive(sizes: Ints) -> Ints {
    sizes.into_iter().map(|size| if size == 0 { 1 } else { size }).collect()
}

fn join_subviews(b: &mut Builder, outer: memref::SubView) -> bool {
    let Some(inner) = b.defined_by::<memref::SubView>(outer.source(b)) else { return false };
    let (part, mut joined, mut dropped) = (Slice::of(b, outer.0), Slice::of(b, inner.0), inner.dropped_dims(b));
    if part.strides.iter().chain(&joined.strides).any(|&step| step != 1.into()) {
        return false;
    }
    joined.offsets = through_subview(b, inner, &part.offsets);
    let kept: Vec<usize> = (0..dropped.len()).filter(|&dim| !dropped[dim]).collect();
    for ((dim, size), is_dropped) in kept.into_iter().zip(part.sizes).zip(outer.dropped_dims(b)) {
        (joined.sizes[dim], dropped[dim]) = (size, is_dropped);
    }
    if joined.first_overrun(b.shape(b.ty(inner.source(b))).unwrap_or_default()).is_some() {
        return false;
    }
    let (view, ty) = (joined.subview(b, inner.source(b), &dropped), b.ty(outer.result(b)));
    let view = b.memref_cast(view, ty);
    b.replace(outer, &[view]);
    true
}
