//! Structured ops whose maps follow from a list of dimensions, and whose results have their outputs' types.

use spirula_ir::prelude::*;

use super::canonicalize::{canonicalize, simplify_transpose};
use super::payload::Payload;
use super::structured::{self, Form, Indexing};
use super::{Yield, are_distinct_dims, element_of, projection, syntax};
use crate::arith::FastMath;
use crate::interfaces::DestinationStyle;
use crate::shapes::shape_of;
use crate::tensor::{RANKED_TENSOR, TENSOR_OR_MEMREF};

ops! {
    OPS;

    /// Applies its body to the elements at each index.
    Map = "linalg.map" (inputs[*]: TENSOR_OR_MEMREF, init: TENSOR_OR_MEMREF) -> (results[*]: RANKED_TENSOR)
        regions(mapper: SINGLE_BLOCK)
        { traits: READS | WRITES | RECURSIVE_EFFECTS | PURE_ON_TENSORS,
          interfaces: &[&Form { indexing: Indexing::Pointwise, payload: None }, &DestinationStyle],
          parse: parse, print: print, names: names, verify: verify_map, canonicalize: canonicalize }

    /// Combines the elements along `dimensions` into the `inits`.
    Reduce = "linalg.reduce" (inputs[*]: TENSOR_OR_MEMREF, inits[*]: TENSOR_OR_MEMREF) -> (results[*]: RANKED_TENSOR)
        attrs(dimensions: DenseI64ArrayAttr) regions(combiner: SINGLE_BLOCK)
        { traits: READS | WRITES | RECURSIVE_EFFECTS | PURE_ON_TENSORS | EQUAL_OPERAND_COUNTS,
          interfaces: &[&Form { indexing: Indexing::Computed(reduce_maps), payload: None }, &DestinationStyle],
          parse: parse, print: print, names: names, verify: verify_reduce, canonicalize: canonicalize }

    /// Reorders the dimensions: the result's `n`-th is the input's that `permutation` names in place `n`.
    Transpose = "linalg.transpose" (input: TENSOR_OR_MEMREF, init: TENSOR_OR_MEMREF) -> (results[*]: RANKED_TENSOR)
        attrs(permutation: DenseI64ArrayAttr) regions(region: SINGLE_BLOCK)
        { traits: READS | WRITES | RECURSIVE_EFFECTS | PURE_ON_TENSORS,
          interfaces: &[&Form { indexing: Indexing::Computed(transpose_maps), payload: Some(Payload::Move) }, &DestinationStyle],
          parse: parse, print: print, names: names, verify: verify_transpose, canonicalize: simplify_transpose }

    /// Repeats the input along the new `dimensions`.
    Broadcast = "linalg.broadcast" (input: TENSOR_OR_MEMREF, init: TENSOR_OR_MEMREF) -> (results[*]: RANKED_TENSOR)
        attrs(dimensions: DenseI64ArrayAttr) regions(region: SINGLE_BLOCK)
        { traits: READS | WRITES | RECURSIVE_EFFECTS | PURE_ON_TENSORS,
          interfaces: &[&Form { indexing: Indexing::Computed(broadcast_maps), payload: Some(Payload::Move) }, &DestinationStyle],
          parse: parse, print: print, names: names, verify: verify_broadcast, canonicalize: canonicalize }
}

fn listed_dims(m: &Module, op: Op) -> Ints {
    m.slot_value::<DenseI64ArrayAttr>(op, 0).unwrap_or_default()
}

/// The rank of the op's first input (0) or output (1).
fn rank(m: &Module, op: Op, group: usize) -> usize {
    m.operand_group(op, group).first().map_or(0, |&operand| shape_of(m, operand).len())
}

/// The map that leaves out the op's listed dimensions.
fn unlisted(m: &Module, op: Op, loops: usize) -> AffineMap {
    let listed = listed_dims(m, op);
    projection(loops, (0..loops).filter(|&dim| !listed.contains(&(dim as i64))))
}

fn reduce_maps(m: &Module, op: Op) -> Vec<AffineMap> {
    let (loops, count) = (rank(m, op, 0), m.operand_group(op, 0).len());
    [vec![AffineMap::identity(loops as u32); count], vec![unlisted(m, op, loops); count]].concat()
}

fn transpose_maps(m: &Module, op: Op) -> Vec<AffineMap> {
    let permutation = listed_dims(m, op);
    let mut inverse: Vec<usize> = (0..permutation.len()).collect();
    inverse.sort_by_key(|&dim| permutation[dim]);
    vec![projection(inverse.len(), inverse), AffineMap::identity(permutation.len() as u32)]
}

fn broadcast_maps(m: &Module, op: Op) -> Vec<AffineMap> {
    let loops = rank(m, op, 1);
    vec![unlisted(m, op, loops), AffineMap::identity(loops as u32)]
}

fn verify_map(m: &Module, op: Map) -> Result<()> {
    let shape = shape_of(m, op.init(m));
    ensure!(m, op, op.inputs(m).iter().all(|&it| shape_of(m, it) == shape), "needs inputs of the shape of its output");
    structured::verify(m, op.0)
}

/// Checks that the listed dimensions are distinct ones of an operand group, and that the shapes are written alike.
fn verify_listed(m: &Module, op: Op, group: usize) -> Result<()> {
    let rank = rank(m, op, group);
    ensure!(m, op, are_distinct_dims(&listed_dims(m, op), rank), "needs distinct dimensions below {rank}");
    structured::verify(m, op)?;
    let form = structured::Structured::of(m, op).expect("the op is structured");
    for counter in 0..form.iterators.len() {
        let mut sizes = form.dims_of_loop(counter).map(|(operand, dim)| shape_of(m, m.operand(op, operand))[dim]);
        let first = sizes.next();
        ensure!(m, op, sizes.all(|size| Some(size) == first), "has shapes that disagree in loop {counter}");
    }
    Ok(())
}

fn verify_reduce(m: &Module, op: Reduce) -> Result<()> {
    ensure!(m, op, !op.inputs(m).is_empty(), "needs at least one input");
    ensure!(m, op, op.dimensions(m).is_sorted(), "needs its dimensions in increasing order");
    verify_listed(m, op.0, 0)
}

fn verify_transpose(m: &Module, op: Op) -> Result<()> {
    let rank = rank(m, op, 0);
    ensure!(m, op, listed_dims(m, op).len() == rank, "needs a permutation of {rank} dimensions");
    verify_listed(m, op, 0)
}

fn verify_broadcast(m: &Module, op: Op) -> Result<()> {
    verify_listed(m, op, 1)
}

fn names(m: &Module, op: Op, hints: &mut NameHints) {
    let name = match m.kind(op) {
        Map::KIND => "mapped",
        Reduce::KIND => "reduced",
        Transpose::KIND => "transposed",
        _ => "broadcasted",
    };
    m.results(op).take(1).for_each(|first| hints.suggest(first, name));
    if has_written_body(m.def(op)) {
        syntax::name_arguments(m, op, hints, "init");
    }
}

fn has_written_body(def: &OpDef) -> bool {
    matches!(def.kind, Map::KIND | Reduce::KIND)
}

/// The operands of the one op in a body that is written as `{ arith.addf }`.
fn short_form_operands(def: &OpDef, arguments: &[Value]) -> Values {
    let Some((&last, others)) = arguments.split_last() else { return Values::new() };
    (def.kind == Reduce::KIND).then_some(last).into_iter().chain(others.iter().copied()).collect()
}

/// The op of `{ arith.addf {attributes} }`.
struct ShortForm {
    def: &'static OpDef,
    attrs: Option<Attr>,
}

impl ShortForm {
    fn parse(p: &mut Parser) -> Result<ShortForm> {
        let (loc, name) = (p.loc(), p.keyword()?);
        let def =
            p.registry().op(name).ok_or_else(|| Diagnostic::error(loc, format!("custom op '{name}' is unknown")))?;
        Ok(ShortForm { def, attrs: p.optional_dictionary()? })
    }

    fn into_region(self, m: &mut Module, state: &OpState) -> Result<Region> {
        let elements: Types = syntax::operand_types(state).into_iter().map(|ty| element_of(m, ty)).collect();
        let &result = elements.last().ok_or_else(|| state.error("needs an output"))?;
        let (region, start) = (m.create_region(), Point::Before(m.root()));
        Builder::new(m, start, state.loc()).fill_region(region, &elements, |b, arguments| {
            let op = b.create(self.def, &short_form_operands(state.def(), arguments), &[result]);
            for (name, attr) in self.attrs.map_or(Vec::new(), |attrs| b.entries(attrs).to_vec()) {
                b.set_named_attr(op, name, attr);
            }
            Yield::build(b, &[b.result(op, 0)]);
        });
        Ok(region)
    }
}

/// The one op of a body that can be written in the short form.
fn short_form(m: &Module, op: Op) -> Option<Op> {
    let body = m.body(op);
    let (only, end) = (m.first_op(body)?, m.last_op(body)?);
    let is_yielded = m.next_op(only) == Some(end) && m.results(only).eq(m.operands(end).iter().copied());
    let operands = short_form_operands(m.def(op), m.arguments(body));
    let fits = m.results(only).len() == 1 && m.regions(only).is_empty() && !operands.is_empty();
    (is_yielded && fits && m.operands(only) == &operands[..]).then_some(only)
}

fn print_short_form(p: &mut Printer, only: Op) {
    let m = p.module();
    write!(p, " {{ {}", m.op_name(only));
    let is_implied = |attr| FastMath::read(m, attr) == Some(FastMath::NONE);
    let mut attrs: Vec<_> = m.named_attrs(only).filter(|&(_, attr)| !is_implied(attr)).collect();
    attrs.sort_by_key(|&(name, _)| name);
    if !attrs.is_empty() {
        p.list(" {", "}", attrs, |p, (name, attr)| {
            p.keyword_or_string(name);
            if attr != Attr::UNIT {
                p.write(" = ");
                p.attr(attr);
            }
        });
    }
    p.write(" }");
}

fn parse(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let def = state.def();
    let short = (has_written_body(def) && p.at("{")).then(|| p.within("{", "}", ShortForm::parse)).transpose()?;
    p.attr_dict(state)?;
    syntax::parse_operands(p, state)?;
    let tensors: Types = state.types(Part::Operand(1)).iter().copied().filter(|&ty| p.is_tensor(ty)).collect();
    state.add_types("results", tensors);
    if let Some(list) = def.attrs.first() {
        p.expect(list.name)?;
        p.expect("=")?;
        state.set_attr(Part::Attr(0), p.constrained_attr(list.constraint)?);
    }
    p.attr_dict(state)?;
    let region = match short {
        Some(short) => short.into_region(p, state)?,
        None if has_written_body(def) => {
            let arguments: Vec<Argument> = p.list("(", ")", Parser::typed_argument)?;
            p.region(&arguments)?
        }
        None => return syntax::add_payload(p, state),
    };
    state.add_region(Part::Region(0), region);
    Ok(())
}

fn print(p: &mut Printer, op: Op) {
    let m = p.module();
    let def = m.def(op);
    let short = has_written_body(def).then(|| short_form(m, op));
    short.flatten().into_iter().for_each(|only| print_short_form(p, only));
    syntax::print_operands(p, op);
    let list = def.attrs.first().map(|list| list.key);
    if let Some(list) = list {
        write!(p, " {} = ", list.name);
        p.list("[", "] ", listed_dims(m, op), Printer::integer);
    }
    p.attr_dict(op, list.as_slice());
    if short == Some(None) {
        p.indented(|p| {
            p.newline();
            p.list("(", ") ", m.arguments(m.body(op)), |p, &argument| p.typed_argument(argument, None));
            p.region(m.region(op, 0), RegionStyle::NO_ARGUMENTS);
        });
    }
}
