//! Vector accesses to flat buffers, one element at a time, for targets that have no others.

use spirula_dialects::arith::{ArithBuild, constant_bits};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::vector::{self, MaskedAccess, VectorBuild};
use spirula_ir::prelude::*;

use super::access::{ACCESSES, set_before};
use super::rows::lanes_of;

pub(super) fn scalarize_accesses(m: &mut Module, root: Op) {
    for op in m.find_kinds(root, ACCESSES) {
        let b = &mut Builder::before(m, op);
        let result = scalarize(b, op);
        b.replace(op, result.as_slice());
    }
}

/// Builds the accesses to each element that `op` makes, and returns the vector if it loads one.
pub(crate) fn scalarize(b: &mut Builder, op: Op) -> Option<Value> {
    let loaded = b.results(op).get(0);
    let (base, start, distances, mask, given) = match (b.kind(op), b.operands(op)) {
        (vector::Load::KIND, &[base, start]) => (base, start, None, None, None),
        (vector::Store::KIND, &[value, base, start]) => (base, start, None, None, Some(value)),
        _ => {
            let MaskedAccess { base, start, distances, mask, lanes } = MaskedAccess::of(b, op);
            let distances = if b.is::<vector::CompressStore>(op) { Some(set_before(b, mask)) } else { distances };
            (base, start[0], distances, Some(mask).filter(|&mask| constant_bits(b, mask) != Some(1)), Some(lanes))
        }
    };
    let ty = b.ty(loaded.or(given).expect("an access has a vector"));
    let [distances, mask, given] = [distances, mask, given].map(|vector| vector.map(|vector| lanes_of(b, vector)));
    let mut elements = Values::new();
    for lane in 0..vector::lane_count(b, ty) {
        let [distance, is_set, given] =
            [&distances, &mask, &given].map(|lanes| lanes.as_ref().map(|lanes| lanes[lane]));
        let distance = match distance {
            Some(distance) => b.index_cast(distance, Type::INDEX),
            None => b.const_index(lane as i64),
        };
        let index = [b.addi(start, distance)];
        match (loaded, is_set, given) {
            (None, None, Some(value)) => b.store(value, base, &index),
            (None, Some(is_set), Some(value)) => _ = b.if_then(is_set, |b| b.store(value, base, &index)),
            (_, Some(is_set), Some(rest)) => {
                let load = |b: &mut Builder| Values::from_elem(b.load(base, &index), 1);
                elements.push(b.if_else(is_set, &[b.ty(rest)], load, |_| Values::from_elem(rest, 1))[0]);
            }
            _ => elements.push(b.load(base, &index)),
        }
    }
    loaded.map(|_| b.from_elements(&elements, ty))
}
