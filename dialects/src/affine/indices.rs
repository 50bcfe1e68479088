//! Ops that compute an index from a map.

use spirula_ir::prelude::*;

use super::applied::{parse_inputs, parse_inputs_of, print_applied};
use super::{Applied, is_valid_dim, is_valid_symbol};

pub(super) const MAP: Key = Key::new("map");

ops! {
    OPS;

    /// The only result of the map.
    Apply = "affine.apply" (map_operands[*]: INDEX) => (result: INDEX) attrs(map: AffineMapAttr)
        { traits: PURE, parse: parse, print: print, verify: verify_apply, fold: fold_apply, canonicalize: simplify_apply }

    /// The least of the map's results, read as signed.
    Min = "affine.min" (map_operands[*]: INDEX) => (result: INDEX) attrs(map: AffineMapAttr)
        { traits: PURE, parse: parse, print: print, verify: verify_extremum, fold: fold_extremum, canonicalize: simplify_extremum }

    /// The greatest of the map's results, read as signed.
    Max = "affine.max" (map_operands[*]: INDEX) => (result: INDEX) attrs(map: AffineMapAttr)
        { traits: PURE, parse: parse, print: print, verify: verify_extremum, fold: fold_extremum, canonicalize: simplify_extremum }
}

impl Apply {
    /// The map with its operands.
    pub fn applied(self, m: &Module) -> Applied {
        applied_map(m, self.0)
    }
}

/// The `map` of an op that has one, with its operands: those of an index op, or the subscripts of an access.
#[inline]
pub fn map_and_operands(m: &Module, op: Op) -> (&AffineMap, &[Value]) {
    let Some(AttrData::AffineMap(map)) = m.attr(op, MAP).map(|attr| m.attr_data(attr)) else {
        unreachable!("the op has a map")
    };
    (map, m.operand_group(op, m.def(op).operands.len() - 1))
}

/// As [`map_and_operands`], in one value.
pub fn applied_map(m: &Module, op: Op) -> Applied {
    let (map, operands) = map_and_operands(m, op);
    Applied::new(map.clone(), operands)
}

fn parse(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let map = p.attr_of::<AffineMapAttr>()?;
    let operands = if state.def() == Apply::DEF { parse_inputs_of(p, &map)? } else { parse_inputs(p)?.1 };
    state.add_operands("map_operands", operands);
    state.set_attr(MAP, AffineMapAttr::make(p, map));
    p.attr_dict(state)
}

fn print(p: &mut Printer, op: Op) {
    let m = p.module();
    p.write(" ");
    print_applied(p, m.slot(op, 0).expect("the op has a map"), applied_map(m, op).map.dims, m.operands(op));
    p.attr_dict(op, &[MAP]);
}

fn verify_apply(m: &Module, op: Op) -> Result<()> {
    let applied = applied_map(m, op);
    applied.verify_count(m, op)?;
    ensure!(m, op, applied.map.results.len() == 1, "mapping must produce one value");
    let is_only_dim = |&operand: &Value| !is_valid_symbol(m, operand, op) && is_valid_dim(m, operand, op);
    ensure!(m, op, !applied.symbols().iter().any(is_only_dim), "dimensional operand cannot be used as a symbol");
    Ok(())
}

fn verify_extremum(m: &Module, op: Op) -> Result<()> {
    let applied = applied_map(m, op);
    applied.verify_count(m, op)?;
    ensure!(m, op, !applied.map.results.is_empty(), "affine map expect at least one result");
    Ok(())
}

fn fold_apply(m: &mut Module, op: Op) -> Option<Folded> {
    applied_map(m, op).folded(m)
}

fn fold_extremum(m: &mut Module, op: Op) -> Option<Folded> {
    let applied = applied_map(m, op);
    let Some(known) = applied.known_results(m).collect::<Option<Ints>>() else { return applied.folded(m) };
    let best = if m.is::<Min>(op) { known.into_iter().min() } else { known.into_iter().max() };
    Some(m.int_attr(Type::INDEX, best?).into())
}

fn simplify_apply(b: &mut Builder, op: Op) -> bool {
    applied_map(b, op).simplified(b, op).store(b, op, MAP, "map_operands")
}

fn simplify_extremum(b: &mut Builder, op: Op) -> bool {
    let outer = applied_map(b, op);
    // The least of several, one of which is itself the least of several, is the least of all.
    let part = |result: &AffineExpr| {
        let inner = outer.operand(result).and_then(|operand| b.defining_op(operand));
        let inner =
            inner.filter(|&inner| inner != op && b.kind(inner) == b.kind(op)).map(|inner| applied_map(b, inner));
        inner.filter(|inner| inner.map.results.len() <= 16).unwrap_or_else(|| outer.with_results([result.clone()]))
    };
    let merged = Applied::joined(&outer.map.results.iter().map(part).collect::<Vec<_>>());
    let simple = merged.simplified(b, op).deciding_results(b.is::<Min>(op)).sorted();
    let misuses_dim =
        simple.symbols().iter().any(|&symbol| !is_valid_symbol(b, symbol, op) && is_valid_dim(b, symbol, op));
    if simple.map.results.len() > 1 || misuses_dim {
        return simple.store(b, op, MAP, "map_operands");
    }
    let only = Apply::build(b, &simple.operands, simple.map);
    b.replace_with(op, only);
    true
}
