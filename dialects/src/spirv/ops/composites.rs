//! Instructions that make vectors, arrays, structs and matrices, and take them apart.

use super::*;

instructions! {
    /// A composite of its components. A vector may also be made of shorter vectors.
    [(constituents[*]: VALUE) -> (result: COMPOSITE)]
    { traits: PURE, syntax: "$constituents attr-dict `:` `(` type(operands) `)` `->` type($result)",
      verify: verify_construct }
    { CompositeConstruct = "spirv.CompositeConstruct" }

    /// A composite with one value in every place. MLIR 22 lacks this op.
    [(value: VALUE) -> (result: COMPOSITE)] { traits: PURE, syntax: CAST, verify: verify_replicated }
    { ExtCompositeConstructReplicate = "spirv.EXT.CompositeConstructReplicate" Core(CompositeConstructReplicateEXT) }

    /// The component at a path of indices.
    [(composite: COMPOSITE) => (component: VALUE) attrs(indices: ArrayOf<I32Attr>)]
    { traits: PURE, fold: fold_extract, infer: infer_extract, parse: syntax::parse_extract,
      print: syntax::print_extract, verify: verify_extract }
    { CompositeExtract = "spirv.CompositeExtract" }

    /// The composite with another component at a path of indices.
    [(object: VALUE, composite: COMPOSITE) => (result: COMPOSITE) attrs(indices: ArrayOf<I32Attr>)]
    { traits: PURE, relations: &[Relation::Same(&["composite", "result"])], verify: verify_insert,
      syntax: "$object `,` $composite `` $indices `:` type($object) `into` type($composite) attr-dict" }
    { CompositeInsert = "spirv.CompositeInsert" }

    /// The lane at a position that is known only at run time.
    [(vector: SHORT_VECTOR, index: INT) => (result: LANE)]
    { traits: PURE, relations: &[Relation::Derived("vector", "result", lane_of)],
      syntax: "$vector `[` $index `]` attr-dict `:` type($vector) `,` type($index)" }
    { VectorExtractDynamic = "spirv.VectorExtractDynamic" }

    /// The vector with another lane at a position that is known only at run time.
    [(vector: SHORT_VECTOR, component: LANE, index: INT) => (result: SHORT_VECTOR)]
    { traits: PURE,
      relations: &[Relation::Same(&["vector", "result"]), Relation::Derived("vector", "component", lane_of)],
      syntax: "$component `,` $vector `[` $index `]` attr-dict `:` type($vector) `,` type($index)" }
    { VectorInsertDynamic = "spirv.VectorInsertDynamic" }

    /// Picks lanes from two vectors, numbered through both. The lane for -1 is undefined.
    [(vector1: SHORT_VECTOR, vector2: SHORT_VECTOR) -> (result: SHORT_VECTOR) attrs(components: ArrayOf<I32Attr>)]
    { traits: PURE, verify: verify_shuffle,
      syntax: "attr-dict $components $vector1 `,` $vector2 `:` type($vector1) `,` type($vector2) `->` type($result)" }
    { VectorShuffle = "spirv.VectorShuffle" }

    /// The same array or struct, as a type with another layout. MLIR 22 lacks this op.
    [(operand: COMPOSITE) -> (result: COMPOSITE)] { traits: PURE, syntax: CAST, verify: verify_copy_logical }
    { CopyLogical = "spirv.CopyLogical" }

    /// An arbitrary value.
    [() -> (result: VALUE)] { traits: PURE, syntax: "attr-dict `:` type($result)" }
    { Undef = "spirv.Undef" }
}

fn verify_replicated(m: &Module, op: Op) -> Result<()> {
    let (ty, part) = (result_type(m, op), Some(operand_type(m, op, 0)));
    let distinct = m.type_as::<StructType>(ty).map_or(1, |structure| structure.members.len() as u32);
    ensure!(m, op, (0..distinct).all(|index| component_type(m, ty, index) == part), "needs components of one type");
    Ok(())
}

/// The type at a path of indices into a composite.
pub(super) fn type_at(m: &Module, composite: Type, indices: &[i64]) -> Result<Type, String> {
    if indices.is_empty() {
        return Err("expected at least one index".into());
    }
    indices.iter().try_fold(composite, |ty, &index| {
        let component = u32::try_from(index).ok().filter(|&it| component_count(m, ty).is_none_or(|count| it < count));
        let component = component.and_then(|index| component_type(m, ty, index));
        component.ok_or_else(|| format!("index {index} is out of bounds for {}", m.show(ty)))
    })
}

fn infer_extract(m: &Module, op: CompositeExtract) -> Result<Types> {
    let component = type_at(m, m.ty(op.composite(m)), &op.indices(m)).map_err(|why| m.op_error(op, why))?;
    Ok(Types::from_elem(component, 1))
}

fn verify_extract(m: &Module, op: CompositeExtract) -> Result<()> {
    let expected = infer_extract(m, op)?[0];
    ensure!(m, op, m.ty(op.component(m)) == expected, "invalid result type: expected {}", m.show(expected));
    Ok(())
}

fn verify_insert(m: &Module, op: CompositeInsert) -> Result<()> {
    let expected = type_at(m, m.ty(op.composite(m)), &op.indices(m)).map_err(|why| m.op_error(op, why))?;
    ensure!(m, op, m.ty(op.object(m)) == expected, "object operand type should be {}", m.show(expected));
    Ok(())
}

fn verify_construct(m: &Module, op: Op) -> Result<()> {
    let (composite, given) = (result_type(m, op), m.operand_types(op));
    let is_vector = m.as_vector(composite).is_some();
    let mut count = 0;
    for &ty in &given {
        let (component, components) = if is_vector { (m.element_type(ty), lanes(m, ty) as u32) } else { (ty, 1) };
        let fits = component_type(m, composite, count).is_none_or(|expected| expected == component);
        ensure!(m, op, fits, "operand type mismatch: {} is not component {count} of the result", m.show(ty));
        count += components;
    }
    ensure!(m, op, m.type_as::<RuntimeArrayType>(composite).is_none(), "cannot make a run-time array");
    // A cooperative matrix is filled with one value.
    let expected = component_count(m, composite).unwrap_or(1);
    ensure!(m, op, count == expected, "has incorrect number of operands: expected {expected}, but provided {count}");
    Ok(())
}

fn verify_shuffle(m: &Module, op: VectorShuffle) -> Result<()> {
    let [first, second, result] = [op.vector1(m), op.vector2(m), op.result(m)].map(|it| m.ty(it));
    let same_lanes = [first, second].iter().all(|&ty| m.element_type(ty) == m.element_type(result));
    ensure!(m, op, same_lanes, "needs one element type for both vectors and the result");
    let (components, available) = (op.components(m), lanes(m, first) + lanes(m, second));
    ensure!(
        m,
        op,
        components.len() as i64 == lanes(m, result),
        "needs one component selector for each lane of the result"
    );
    if let Some(index) = components.iter().find(|index| !(-1..available).contains(index)) {
        return Err(m.op_error(
            op,
            format!("component selector {index} out of range: expected to be in [0, {available}) or 0xffffffff"),
        ));
    }
    Ok(())
}

fn match_logically(m: &Module, a: Type, b: Type) -> bool {
    let components_match = |index| match (component_type(m, a, index), component_type(m, b, index)) {
        (Some(a), Some(b)) => match_logically(m, a, b),
        _ => false,
    };
    let both = |constraint: fn(&Module, Type) -> bool| constraint(m, a) && constraint(m, b);
    let count = component_count(m, a).filter(|&count| Some(count) == component_count(m, b));
    a == b
        || both(|m, ty| m.type_as::<ArrayType>(ty).is_some()) && count.is_some() && components_match(0)
        || both(STRUCT.accepts) && count.is_some_and(|count| (0..count).all(components_match))
}

fn verify_copy_logical(m: &Module, op: Op) -> Result<()> {
    let (from, to) = (operand_type(m, op, 0), result_type(m, op));
    ensure!(m, op, from != to && match_logically(m, from, to), "needs two types that differ in their layout alone");
    Ok(())
}
