//! `linalg.generic`, and the ops that stand in the body of any structured op.

use spirula_ir::prelude::*;

use super::canonicalize::canonicalize;
use super::structured::{self, Form, INDEXING_MAPS, ITERATOR_TYPES, Indexing};
use super::{IteratorType, Structured, syntax};
use crate::interfaces::DestinationStyle;
use crate::memref::fold_casts;
use crate::tensor::RANKED_TENSOR;

ops! {
    OPS;

    /// A structured op that spells out its maps, its loops and its body; see [`Structured`].
    Generic = "linalg.generic" (inputs[*]: ANY, outputs[*]: SHAPED) -> (results[*]: RANKED_TENSOR)
        attrs(indexing_maps: ArrayOf<AffineMapAttr>, iterator_types: ArrayOf<IteratorType>)
        optional(doc: StrAttr, library_call: StrAttr) regions(region: SINGLE_BLOCK)
        { traits: READS | WRITES | RECURSIVE_EFFECTS | PURE_ON_TENSORS,
          interfaces: &[&Form { indexing: Indexing::Pointwise, payload: None }, &DestinationStyle],
          parse: parse, print: print, names: |m, op, hints| syntax::name_arguments(m, op, hints, "out"),
          verify: structured::verify, fold: fold_casts, canonicalize: canonicalize }

    /// Ends the body of a structured op with the new element of each output.
    Yield = "linalg.yield" (values[*]: ANY)
        { traits: PURE | RETURN_LIKE, parse: parse_yield, print: print_yield, verify: |m, op| around(m, op).map(drop) }

    /// The counter of a loop of the structured op around it.
    Index = "linalg.index" () => (result: INDEX) attrs(dim: I64Attr)
        { traits: NO_EFFECTS, syntax: "$dim attr-dict `:` type($result)", verify: verify_index, fold: fold_index }
}

/// The attributes that stand first, in the order that they are written in.
const LEADING: [Key; 4] = [Key::new("doc"), INDEXING_MAPS, ITERATOR_TYPES, Key::new("library_call")];

/// The iterator types as the enumeration, where they are written as strings.
fn read_iterators(m: &Module, written: Attr) -> Option<Vec<IteratorType>> {
    let named = |attr| IteratorType::from_bits(IteratorType::DEF.value(m.str(m.as_string(attr)?))?);
    m.as_array(written)?.iter().map(|&attr| IteratorType::read(m, attr).or_else(|| named(attr))).collect()
}

fn parse(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let (loc, leading) = (p.loc(), p.attr_of::<DictionaryAttr>()?);
    p.entries(leading).iter().for_each(|&(name, attr)| state.set_named_attr(p, name, attr));
    let iterators = state.attr(ITERATOR_TYPES).and_then(|written| read_iterators(p, written));
    let iterators = iterators
        .ok_or_else(|| Diagnostic::error(loc, r#"expected 'iterator_types', a list of "parallel" and "reduction""#))?;
    state.set_attr(ITERATOR_TYPES, ArrayOf::<IteratorType>::make(p, iterators));
    p.attr_dict(state)?;
    syntax::parse_operands(p, state)?;
    if p.eat("attrs") {
        p.expect("=")?;
        p.attr_dict(state)?;
    }
    state.add_region("region", p.region(&[])?);
    state.add_types("results", p.optional_arrow_types()?);
    Ok(())
}

fn print(p: &mut Printer, op: Generic) {
    let m = p.module();
    let present = LEADING.into_iter().filter_map(|key| Some((key, m.attr(op, key)?)));
    p.list(" {", "}", present, |p, (key, attr)| {
        write!(p, "{} = ", key.name);
        match key {
            ITERATOR_TYPES => p.list("[", "]", op.iterator_types(m), |p, iterator| p.string(iterator.keyword())),
            _ => p.attr(attr),
        }
    });
    syntax::print_operands(p, op.0);
    if m.discardable_attrs(op).is_some() {
        p.write(" attrs = ");
        p.attr_dict(op, &LEADING);
    }
    p.write(" ");
    p.region(op.region(m), RegionStyle::WHOLE);
    p.optional_arrow_types(&m.result_types(op));
}

fn parse_yield(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operands("values", p.operand_list()?);
    p.attr_dict(state)?;
    if !state.operands("values").is_empty() {
        p.expect(":")?;
        state.add_types("values", p.types()?);
    }
    Ok(())
}

fn print_yield(p: &mut Printer, op: Op) {
    let m = p.module();
    let has_values = !m.operands(op).is_empty();
    p.write(if has_values { " " } else { "" });
    p.values(m.operands(op));
    p.attr_dict(op, &[]);
    p.write(if has_values { " : " } else { "" });
    p.types(&m.operand_types(op));
}

/// The structured op that `op` stands directly in.
fn around(m: &Module, op: Op) -> Result<Op> {
    let parent = m.parent_op(op).filter(|&parent| m.def(parent).interface::<Form>().is_some());
    parent.ok_or_else(|| m.op_error(op, "must stand directly in the body of a structured linalg op"))
}

fn verify_index(m: &Module, op: Index) -> Result<()> {
    let loops = Structured::of(m, around(m, op.0)?).map_or(0, |form| form.iterators.len());
    ensure!(m, op, (0..loops as i64).contains(&op.dim(m)), "needs the number of one of the {loops} loops around it");
    Ok(())
}

/// A loop of one step counts only 0.
fn fold_index(m: &mut Module, op: Index) -> Option<Folded> {
    let ranges = Structured::of(m, m.parent_op(op)?)?.static_ranges(m);
    (ranges[op.dim(m) as usize] == 1).then(|| m.int_attr(Type::INDEX, 0).into())
}
