//! Ops that make a new tensor.

use spirula_ir::prelude::*;

use super::*;
use crate::interfaces::ensure_types;
use crate::shapes::{DYNAMIC_INDEX_LIST, Mixed, MixedList, plus, sizes_agree, verify_dynamic_count};

/// No [`FromElements`] has more operands, so that a type alone cannot ask for more memory than its text takes.
const MAX_LISTED_ELEMENTS: i64 = 1 << 24;

const STATIC_TENSOR: TypeConstraint =
    TypeConstraint::new("a tensor with a static shape", |m, ty| m.is_tensor(ty) && m.element_count(ty).is_some());

ops! {
    OPS;

    /// A tensor of which only the shape is defined.
    Empty = "tensor.empty" (dynamic_sizes[*]: INDEX) -> (result: RANKED_TENSOR)
        { traits: PURE, syntax: "`(` $dynamic_sizes `)` attr-dict `:` type($result)",
          interfaces: &[&DynamicSizes(0)], verify: verify_sizes, canonicalize: make_sizes_static }

    /// A tensor whose elements are all `input`.
    Splat = "tensor.splat" (input: ANY, dynamic_sizes[*]: INDEX) -> (result: RANKED_TENSOR)
        { traits: PURE, relations: &[Relation::Derived("result", "input", element_type)],
          syntax: "$input (`[` $dynamic_sizes^ `]`)? attr-dict `:` type($result)", names: named!("splat"),
          interfaces: &[&DynamicSizes(1)], verify: verify_sizes, fold: fold_constant_elements,
          canonicalize: make_sizes_static }

    /// A tensor of these elements, in row-major order.
    FromElements = "tensor.from_elements" (elements[*]: ANY) -> (result: STATIC_TENSOR)
        { traits: PURE, relations: &[Relation::DerivedList("result", "elements", element_types)],
          syntax: "$elements attr-dict `:` type($result)", names: named!("from_elements"), fold: fold_constant_elements }

    /// A tensor whose element at each index is what the body yields for that index.
    Generate = "tensor.generate" (dynamic_extents[*]: INDEX) -> (result: RANKED_TENSOR) regions(body: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS, syntax: "$dynamic_extents $body attr-dict `:` type($result)",
          interfaces: &[&DynamicSizes(0)], names: named!("generated"), verify: verify_generate,
          canonicalize: make_sizes_static }

    /// `source` with `low` more elements before and `high` more after it in each dimension. The body yields each new
    /// element, from its index in the result.
    Pad = "tensor.pad" (source: RANKED_TENSOR, low[*]: INDEX, high[*]: INDEX) -> (result: RANKED_TENSOR)
        attrs(static_low: DenseI64ArrayAttr, static_high: DenseI64ArrayAttr) flags(nofold) regions(region: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS, directives: &[DYNAMIC_INDEX_LIST], names: named!("padded"), verify: verify_pad,
          syntax: "$source (`nofold` $nofold^)? `low` `` custom<DynamicIndexList>($low, $static_low)
                   `high` `` custom<DynamicIndexList>($high, $static_high) $region attr-dict
                   `:` type($source) `to` type($result)",
          fold: fold_pad, canonicalize: simplify_pad }

    /// Ends the body of a [`Generate`] or a [`Pad`] with one element.
    Yield = "tensor.yield" (value: ANY)
        { traits: PURE | RETURN_LIKE, parents: &["tensor.generate", "tensor.pad"], syntax: "$value attr-dict `:` type($value)" }

    /// The inputs one after the other along dimension `dim`.
    Concat = "tensor.concat" (inputs[*]: RANKED_TENSOR) -> (result: RANKED_TENSOR) attrs(dim: I64Attr)
        { traits: NO_EFFECTS, syntax: "`dim` `(` $dim `)` $inputs attr-dict `:` functional-type(operands, results)",
          names: named!("concat"), verify: verify_concat, canonicalize: simplify_concat }
}

/// Marks an op whose declared operand at this position holds the dynamic sizes of its result.
pub(crate) struct DynamicSizes(pub usize);

impl DynamicSizes {
    pub fn of(m: &Module, op: Op) -> Option<&[Value]> {
        m.def(op).interface().map(|&DynamicSizes(group)| m.operand_group(op, group))
    }
}

impl Pad {
    /// How many elements are added before the source, and how many after it, in each dimension.
    pub fn amounts(self, m: &Module) -> [MixedList; 2] {
        [shapes::mixed(&self.static_low(m), &self.low(m)), shapes::mixed(&self.static_high(m), &self.high(m))]
    }

    /// The value of every new element, if it is a constant or is defined outside the body.
    pub fn uniform_value(self, m: &Module) -> Option<Value> {
        let value = m.operand(m.last_op(m.body(self))?, 0);
        (m.constant(value).is_some() || !m.is_defined_inside(value, self)).then_some(value)
    }
}

fn element_types(m: &mut Module, ty: Type) -> Option<Types> {
    let count = m.element_count(ty).filter(|&count| count <= MAX_LISTED_ELEMENTS)?;
    Some(Types::from_elem(m.element_type(ty), count as usize))
}

fn verify_sizes(m: &Module, op: Op) -> Result<()> {
    verify_dynamic_count(
        m,
        op,
        "sizes",
        shape_of(m, m.result(op, 0)),
        DynamicSizes::of(m, op).unwrap_or_default().len(),
    )
}

/// Checks that an op's body takes an index of its result, and yields an element.
fn verify_element_body(m: &Module, op: Op) -> Result<()> {
    let (result, body) = (m.result(op, 0), m.body(op));
    let indices = Types::from_elem(Type::INDEX, shape_of(m, result).len());
    ensure_types(m, op, "block arguments", m.arguments(body), "the indices of its result", &indices)?;
    let end = m.last_op(body).filter(|&end| m.is::<Yield>(end));
    let end = end.ok_or_else(|| m.op_error(op, "expects its region to end with 'tensor.yield'"))?;
    ensure_types(m, op, "yielded values", m.operands(end), "its elements", &[m.element_type(m.ty(result))])
}

fn verify_generate(m: &Module, op: Op) -> Result<()> {
    verify_sizes(m, op)?;
    verify_element_body(m, op)
}

fn padded_shape(source: &[i64], [low, high]: &[MixedList; 2]) -> Ints {
    (0..source.len()).map(|dim| plus(plus(source[dim], low[dim].number()), high[dim].number())).collect()
}

fn verify_pad(m: &Module, op: Pad) -> Result<()> {
    let (source, result) = (shape_of(m, op.source(m)), shape_of(m, op.result(m)));
    for (numbers, values) in [(op.static_low(m), op.low(m)), (op.static_high(m), op.high(m))] {
        ensure!(m, op, numbers.len() == source.len(), "needs {} amounts on each side", source.len());
        verify_dynamic_count(m, op.0, "amounts", &numbers, values.len())?;
    }
    let expected = padded_shape(source, &op.amounts(m));
    let fits = |(&expected, &size): (&i64, &i64)| expected == DYNAMIC || expected == size;
    let is_padded = result.len() == source.len() && expected.iter().zip(result).all(fits);
    ensure!(m, op, is_padded, "has a result whose shape is not that of the padded source");
    verify_same_element(m, op.0, m.ty(op.source(m)), m.ty(op.result(m)))?;
    verify_element_body(m, op.0)
}

/// The shape of the inputs joined along `along`; `None` if their other sizes are known to differ.
fn joined_shape(m: &Module, inputs: &[Value], along: usize) -> Option<Ints> {
    let mut joined = Ints::from_slice(shape_of(m, inputs[0]));
    for &input in &inputs[1..] {
        for (dim, (joined, &size)) in joined.iter_mut().zip(shape_of(m, input)).enumerate() {
            // The static one of two sizes that agree is the larger.
            *joined = if dim == along {
                plus(*joined, size)
            } else {
                sizes_agree(*joined, size).then(|| size.max(*joined))?
            };
        }
    }
    Some(joined)
}

fn verify_concat(m: &Module, op: Concat) -> Result<()> {
    let (inputs, result) = (op.inputs(m), op.result(m));
    let rank = shape_of(m, result).len();
    ensure!(m, op, !inputs.is_empty(), "needs at least one input");
    ensure!(m, op, (0..rank as i64).contains(&op.dim(m)), "needs a dimension below {rank}");
    for &input in &inputs {
        ensure!(m, op, shape_of(m, input).len() == rank, "needs inputs of rank {rank}");
        verify_same_element(m, op.0, m.ty(input), m.ty(result))?;
    }
    let joined = joined_shape(m, &inputs, op.dim(m) as usize);
    let joined = joined.ok_or_else(|| m.op_error(op, "needs inputs that differ only in the joined dimension"))?;
    let fits = joined.iter().zip(shape_of(m, result)).all(|(&joined, &size)| sizes_agree(joined, size));
    ensure!(m, op, fits, "has a result whose shape is not that of the joined inputs");
    Ok(())
}

/// Folds a [`Splat`] or a [`FromElements`] of constants.
fn fold_constant_elements(m: &mut Module, op: Op) -> Option<Folded> {
    let ty = m.ty(m.result(op, 0));
    m.element_count(ty).filter(|&count| count > 0)?;
    let bits: Vec<u128> = m.operands(op).iter().map(|&it| m.scalar_bits(m.constant(it)?)).collect::<Option<_>>()?;
    Some(m.dense_attr(ty, bits).into())
}

/// Moves the constants among an op's [`DynamicSizes`] into its result's type.
pub(crate) fn make_sizes_static(b: &mut Builder, op: Op) -> bool {
    let &DynamicSizes(group) = b.def(op).interface().expect("only such ops use this hook");
    let (result, like) = (b.result(op, 0), b.ty(b.result(op, 0)));
    let written = shapes::mixed(shape_of(b, result), b.operand_group(op, group));
    let Some(sizes) = shapes::with_constants(b, &written, |size| size >= 0) else { return false };
    let (shape, sizes) = shapes::unmix(&sizes);
    let (fixed, ty) = (b.clone_op(op, &mut Mapping::new()), with_shape(b, like, &shape));
    let name = b.def(op).operands[group].name;
    b.set_operand_group(fixed, name, &sizes);
    let tensor = b.result(fixed, 0);
    b.set_type(tensor, ty);
    replace_through_cast(b, op, tensor)
}

fn fold_pad(m: &Module, op: Pad) -> Option<Folded> {
    let adds_nothing = op.amounts(m).iter().flatten().all(|&amount| amount == Mixed::Static(0));
    (adds_nothing && !op.nofold(m) && m.ty(op.source(m)) == m.ty(op.result(m))).then(|| op.source(m).into())
}

/// Moves constant amounts, and the sizes that a cast forgot, into the types.
fn simplify_pad(b: &mut Builder, op: Pad) -> bool {
    let (written, like) = (op.amounts(b), b.ty(op.result(b)));
    let amounts = written.clone().map(|list| shapes::with_constants(b, &list, |it| it >= 0).unwrap_or(list));
    let source = forgetful_cast_source(b, op.source(b)).unwrap_or(op.source(b));
    let (padded, stated) = (padded_shape(shape_of(b, source), &amounts), shape_of(b, op.result(b)));
    let is_valid = padded
        .iter()
        .zip(stated)
        .all(|(&padded, &stated)| sizes_agree(padded, stated) && (padded >= 0 || padded == DYNAMIC));
    if !is_valid || (amounts == written && source == op.source(b)) {
        return false;
    }
    let shape: Ints = padded.iter().zip(stated).map(|(&padded, &stated)| padded.max(stated)).collect();
    let ([low, high], ty) = (amounts.map(|list| shapes::unmix(&list)), with_shape(b, like, &shape));
    let pad = Pad::build(b, source, &low.1, &high.1, low.0, high.0, ty);
    let (nofold, from, to) = (b.attr(op, key!("nofold")), op.region(b), pad.region(b));
    nofold.into_iter().for_each(|flag| b.set_attr(pad, key!("nofold"), flag));
    b.move_blocks(from, to, None);
    replace_through_cast(b, op, pad.result(b))
}

fn simplify_concat(b: &mut Builder, op: Concat) -> bool {
    matches!(op.inputs(b)[..], [only] if replace_through_cast(b, op, only))
}
