//! Ops that take lanes and rows out of a vector, and put them in.

use spirula_ir::prelude::*;

use super::fold;
use super::shape::*;
use crate::shapes::DYNAMIC_INDEX_LIST;

/// The position that stands for poison in `vector.extract`, `vector.insert` and `vector.shuffle`.
pub const POISON_INDEX: i64 = -1;

ops! {
    OPS;

    /// The lane or the sub-vector at a position in the leading dimensions.
    Extract = "vector.extract" (source: ANY_VECTOR, dynamic_position[*]: INDEX) -> (result: ANY)
        attrs(static_position: DenseI64ArrayAttr)
        { traits: PURE, directives: &[DYNAMIC_INDEX_LIST], verify: verify_extract,
          syntax: "$source `` custom<DynamicIndexList>($dynamic_position, $static_position) attr-dict
                   `:` type($result) `from` type($source)",
          fold: fold::extract, canonicalize: fold::make_broadcast }

    /// A vector with the lane or the sub-vector at a position replaced.
    Insert = "vector.insert" (value_to_store: ANY, dest: ANY_VECTOR, dynamic_position[*]: INDEX) => (result: ANY_VECTOR)
        attrs(static_position: DenseI64ArrayAttr)
        { traits: PURE, relations: &[Relation::Same(&["dest", "result"])], directives: &[DYNAMIC_INDEX_LIST],
          syntax: "$value_to_store `,` $dest custom<DynamicIndexList>($dynamic_position, $static_position) attr-dict
                   `:` type($value_to_store) `into` type($dest)",
          verify: verify_insert, fold: fold::insert, canonicalize: fold::collect_inserts }

    /// The vector whose lanes, in row-major order, are the operands.
    FromElements = "vector.from_elements" (elements[*]: ANY) -> (dest: FIXED_VECTOR)
        { traits: PURE, relations: &[Relation::DerivedList("dest", "elements", lane_types)],
          syntax: "$elements attr-dict `:` type($dest)", fold: fold::rearrangement, canonicalize: fold::make_broadcast }

    /// Every lane of a vector, in row-major order.
    ToElements = "vector.to_elements" (source: ANY_VECTOR) => (elements[*]: ANY)
        { traits: PURE, relations: &[Relation::DerivedList("source", "elements", lane_types)],
          syntax: "$source attr-dict `:` type($source)", fold: fold::to_elements }

    /// The number of each lane: 0, 1, 2 and so on.
    Step = "vector.step" () -> (result: INDEX_ROW) { traits: PURE, syntax: "attr-dict `:` type($result)" }

    /// The factor by which scalable dimensions exceed their written size.
    VectorScale = "vector.vscale" () => (res: INDEX) { traits: PURE, syntax: "attr-dict", names: name_scale }
}

const INDEX_ROW: TypeConstraint = TypeConstraint::new("a vector of index of rank 1", |m, ty| {
    m.as_vector(ty).is_some_and(|vector| vector.shape.len() == 1 && vector.element == Type::INDEX)
});

/// Keeps a short text such as `vector.to_elements %v : vector<9999999999xi8>` from filling memory.
const MAX_LISTED_LANES: i64 = 1 << 20;

fn lane_types(m: &mut Module, ty: Type) -> Option<Types> {
    let vector = m.as_vector(ty).filter(|vector| vector.lanes() <= MAX_LISTED_LANES)?;
    Some(Types::from_elem(vector.element, vector.lanes() as usize))
}

fn name_scale(m: &Module, op: VectorScale, hints: &mut NameHints) {
    hints.suggest(op.res(m), "vscale");
}

/// Checks a position in `vector`, and returns the dimensions of what lies there.
fn verify_position(m: &Module, op: Op, vector: Value, position: &[i64], dynamic: &[Value]) -> Result<Dims> {
    let dims = dims(m, vector);
    let markers = position.iter().filter(|&&at| at == DYNAMIC).count();
    ensure!(m, op, markers == dynamic.len(), "has {markers} dynamic positions, but {} values for them", dynamic.len());
    ensure!(
        m,
        op,
        position.len() <= dims.len(),
        "has {} positions for a vector of rank {}",
        position.len(),
        dims.len()
    );
    for (&at, &Dim { size, .. }) in position.iter().zip(&dims) {
        let fits = at == DYNAMIC || (POISON_INDEX..size).contains(&at);
        ensure!(m, op, fits, "has position {at} in a dimension of size {size}");
    }
    Ok(Dims::from_slice(&dims[position.len()..]))
}

fn verify_extract(m: &mut Module, op: Extract) -> Result<()> {
    let source = op.source(m);
    let inner = verify_position(m, op.0, source, &op.static_position(m), &op.dynamic_position(m))?;
    let element = element_of(m, source);
    // Upstream still lets a single lane come out as a vector of one lane.
    if inner.is_empty() && element_of(m, op.result(m)) == element && *dims(m, op.result(m)) == [Dim::ONE] {
        return Ok(());
    }
    let expected = vector_or_scalar(m, &inner, element);
    expect_type(m, op, "result", op.result(m), expected)
}

fn verify_insert(m: &mut Module, op: Insert) -> Result<()> {
    let dest = op.dest(m);
    let inner = verify_position(m, op.0, dest, &op.static_position(m), &op.dynamic_position(m))?;
    let expected = vector_or_scalar(m, &inner, element_of(m, dest));
    expect_type(m, op, "inserted value", op.value_to_store(m), expected)
}
