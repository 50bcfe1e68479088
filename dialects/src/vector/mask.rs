//! Ops that make masks, and `vector.mask`, which applies one to another op.

use spirula_ir::prelude::*;

use super::shape::*;
use super::*;

ops! {
    OPS;

    /// The mask that sets a box of leading lanes, of constant sizes.
    ConstantMask = "vector.constant_mask" () -> (result: ANY_MASK) attrs(mask_dim_sizes: DenseI64ArrayAttr)
        { traits: PURE, syntax: "$mask_dim_sizes attr-dict `:` type($result)", verify: verify_constant_mask,
          fold: fold_constant_mask }

    /// The mask that sets a box of leading lanes. Sizes out of range count as the closest in range.
    CreateMask = "vector.create_mask" (sizes[*]: INDEX) -> (result: ANY_MASK)
        { traits: PURE, syntax: "$sizes attr-dict `:` type($result)", verify: verify_create_mask,
          canonicalize: make_constant }

    /// Runs the op inside it on the lanes that the mask sets.
    Mask = "vector.mask" (mask: MASK, passthru[?]: ANY) -> (results[*]: ANY) regions(mask_region: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | NO_REGION_ARGUMENTS, implicit_terminator: Yield, parse: parse_mask,
          print: print_mask, verify: verify_mask, canonicalize: drop_mask }

    /// Gives `vector.mask` its results.
    Yield = "vector.yield" (values[*]: ANY)
        { traits: PURE | RETURN_LIKE, syntax: "attr-dict ($values^ `:` type($values))?" }
}

/// Whether an op stands in a `vector.mask`. It then does less than it says, and must stay there.
pub fn is_masked(m: &Module, op: Op) -> bool {
    m.parent_op(op).is_some_and(|parent| m.is::<Mask>(parent))
}

/// What every lane of a mask is, if that is known.
pub(super) fn uniform_mask(m: &Module, mask: Value) -> Option<bool> {
    match m.defined_by::<ConstantMask>(mask).map(|op| op.mask_dim_sizes(m)) {
        Some(sizes) if sizes.contains(&0) => Some(false),
        Some(sizes) => (*sizes == *box_shape(m, mask)).then_some(true),
        None => m.splat_bits(m.constant(mask)?).map(|bits| bits != 0),
    }
}

/// The shape of a mask, in which rank 0 counts as one lane.
fn box_shape(m: &Module, mask: Value) -> Shape {
    Some(shape_of(m, mask)).filter(|shape| !shape.is_empty()).unwrap_or_else(|| Shape::from_elem(1, 1))
}

fn verify_size_count(m: &Module, op: Op, count: usize) -> Result<()> {
    let rank = box_shape(m, m.result(op, 0)).len();
    ensure!(m, op, count == rank, "needs {rank} sizes, but has {count}");
    Ok(())
}

fn verify_create_mask(m: &Module, op: Op) -> Result<()> {
    verify_size_count(m, op, m.operands(op).len())
}

fn verify_constant_mask(m: &Module, op: ConstantMask) -> Result<()> {
    let (sizes, dims) = (op.mask_dim_sizes(m), dims(m, op.result(m)));
    verify_size_count(m, op.0, sizes.len())?;
    for (dim, (&size, limit)) in sizes.iter().zip(box_shape(m, op.result(m))).enumerate() {
        ensure!(m, op, (0..=limit).contains(&size), "cannot set {size} lanes in a dimension of size {limit}");
        let is_partial = size != 0 && size != limit;
        ensure!(m, op, !(is_partial && dims[dim].is_scalable), "must set all of a scalable dimension, or none");
    }
    ensure!(m, op, !sizes.contains(&0) || sizes.iter().all(|&size| size == 0), "needs all sizes to be 0 if one is");
    Ok(())
}

fn fold_constant_mask(m: &mut Module, op: ConstantMask) -> Option<Folded> {
    let is_set = uniform_mask(m, op.result(m))?;
    Some(m.splat_attr(m.ty(op.result(m)), is_set.into()).into())
}

fn make_constant(b: &mut Builder, op: CreateMask) -> bool {
    let (mask, sizes) = (op.result(b), op.sizes(b));
    let constants =
        sizes.iter().zip(box_shape(b, mask)).map(|(&size, limit)| Some(b.constant_int(size)?.clamp(0, limit)));
    let sizes = match constants.clone().collect::<Option<Ints>>() {
        _ if constants.into_iter().any(|size| size == Some(0)) => Ints::from_elem(0, sizes.len()),
        Some(sizes) if (FIXED_VECTOR.accepts)(b, b.ty(mask)) => sizes,
        _ => return false,
    };
    let constant = ConstantMask::build(b, sizes, b.ty(mask));
    b.replace_with(op, constant);
    true
}

impl Mask {
    /// The op that is masked, if there is one.
    pub fn masked_op(self, m: &Module) -> Option<Op> {
        m.first_op(m.body(self)).filter(|&first| first != self.terminator(m))
    }

    /// The `vector.yield` that ends the region.
    pub fn terminator(self, m: &Module) -> Op {
        m.last_op(m.body(self)).expect("the region ends with a terminator")
    }

    /// Replaces the op with what it holds.
    pub fn unwrap(self, b: &mut Builder) {
        let terminator = self.terminator(b);
        b.inline_block(b.body(self), Point::Before(self.0), &[]);
        b.replace(self, &Values::from_slice(b.operands(terminator)));
        b.erase(terminator);
    }
}

fn parse_mask(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("mask", p.operand()?);
    if p.eat(",") {
        state.add_operand("passthru", p.operand()?);
    }
    let region = p.region(&[])?;
    let last = p.only_block(region).and_then(|block| p.last_op(block)).filter(|&last| !p.has(last, Traits::TERMINATOR));
    p.ensure_terminator(region, Yield::DEF, state.loc());
    if let Some((last, terminator)) = last.and_then(|last| Some((last, p.next_op(last)?))) {
        let results = p.results(last).to_values();
        p.set_operands(terminator, &results);
    }
    state.add_region("mask_region", region);
    p.attr_dict(state)?;
    state.add_type("mask", p.colon_type()?);
    let results = p.optional_arrow_types()?;
    if !state.operands("passthru").is_empty() {
        state.add_type("passthru", *results.first().ok_or_else(|| state.error("needs a result if it has a passthru"))?);
    }
    state.add_types("results", results);
    Ok(())
}

fn print_mask(p: &mut Printer, op: Mask) {
    let m = p.module();
    p.list(" ", " { ", m.operands(op).iter().copied(), Printer::value);
    p.unnamed_op(op.masked_op(m).unwrap_or(op.terminator(m)));
    p.write(" }");
    p.attr_dict(op, &[]);
    p.write(" : ");
    p.ty(m.ty(op.mask(m)));
    if !m.results(op).is_empty() {
        p.list(" -> ", "", m.result_types(op), Printer::ty);
    }
}

/// The type of the mask that an op takes from a `vector.mask`, if it takes one.
fn mask_type(m: &mut Module, op: Op) -> Result<Option<Type>> {
    // The op's own hook has not run yet, and what follows relies on it.
    m.def(op).verify.map_or(Ok(()), |verify| verify(m, op))?;
    let lanes = match m.kind(op) {
        TransferRead::KIND | TransferWrite::KIND => return Ok(Some(Transfer::of(m, op).mask_type(m))),
        Contraction::KIND => Contraction(op).loops(m),
        Reduction::KIND | MultiDimReduction::KIND => dims(m, m.operand(op, 0)),
        OuterProduct::KIND | Gather::KIND => dims(m, m.result(op, 0)),
        _ => return Ok(None),
    };
    Ok(Some(vector_of(m, &lanes, Type::I1)))
}

fn verify_mask(m: &mut Module, op: Mask) -> Result<()> {
    let terminator = op.terminator(m);
    ensure!(m, op, m.ops(m.body(op)).count() <= 2, "can mask only one op");
    ensure!(m, op, m.operands(terminator).len() == m.results(op).len(), "needs a result for each value that it yields");
    ensure!(m, op, m.operand_types(terminator) == m.result_types(op), "needs results of the types that it yields");
    let Some(inner) = op.masked_op(m) else { return Ok(()) };
    ensure!(
        m,
        op,
        m.results(inner).eq(m.operands(terminator).iter().copied()),
        "must yield the results of the masked op"
    );
    let expected = mask_type(m, inner)?.ok_or_else(|| m.op_error(op, format!("cannot mask '{}'", m.op_name(inner))))?;
    expect_type(m, op, "mask", op.mask(m), expected)?;
    let Some(passthru) = op.passthru(m) else { return Ok(()) };
    ensure!(m, op, m.is::<TransferRead>(inner), "takes a passthru only for '{}'", TransferRead::DEF.name);
    expect_type(m, op, "passthru", passthru, m.ty(m.result(op, 0)))
}

/// Drops a mask that sets every lane, or that masks nothing.
fn drop_mask(b: &mut Builder, op: Mask) -> bool {
    let is_empty = op.masked_op(b).is_none() && op.passthru(b).is_none();
    let is_idle = is_empty || uniform_mask(b, op.mask(b)) == Some(true);
    if is_idle {
        op.unwrap(b);
    }
    is_idle
}
