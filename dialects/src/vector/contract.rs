//! Ops that multiply vectors and accumulate the products.

use spirula_ir::prelude::*;

use super::CombiningKind;
use super::shape::*;

enum_attr! {
    /// Whether a loop of a contraction runs along the result, or is summed away.
    pub enum IteratorType: Angled("vector.iterator_type") { Parallel = 0 "parallel", Reduction = 1 "reduction" }
}

ops! {
    OPS;

    /// Combines `acc` with the products of `lhs` and `rhs` over a nest of loops. The three indexing
    /// maps say which loop each dimension of the operands runs along.
    Contraction = "vector.contract" (lhs: VECTOR, rhs: VECTOR, acc: ANY) => (result: ANY)
        attrs(indexing_maps: ArrayOf<AffineMapAttr>, iterator_types: ArrayOf<IteratorType>)
        defaults(kind: CombiningKind = CombiningKind::Add)
        { traits: PURE, relations: &[Relation::Same(&["acc", "result"])], parse: parse_contraction,
          print: print_contraction, verify: verify_contraction }

    /// The product of each lane of `lhs` with each lane of `rhs`, or with a scalar, combined with
    /// `acc` if given. Adding floats rounds once.
    OuterProduct = "vector.outerproduct" (lhs: VECTOR, rhs: ANY, acc[?]: VECTOR) => (result: VECTOR)
        defaults(kind: CombiningKind = CombiningKind::Add)
        { traits: PURE, relations: &[Relation::Same(&["acc", "result"])], infer: infer_outer_product,
          parse: parse_outer_product, print: print_outer_product, verify: verify_outer_product }

    /// `lhs * rhs + acc` in each lane, rounded once.
    Fma = "vector.fma" (lhs: FLOAT_VECTOR, rhs: FLOAT_VECTOR, acc: FLOAT_VECTOR) => (result: FLOAT_VECTOR)
        { traits: PURE | SAME_TYPE | ELEMENTWISE, syntax: "$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs)" }
}

const FLOAT_VECTOR: TypeConstraint =
    TypeConstraint::new("a vector of floats", |m, ty| m.as_vector(ty).is_some_and(|it| m.is_float(it.element)));

const INDEXING_MAPS: Key = Key::new("indexing_maps");
const ITERATOR_TYPES: Key = Key::new("iterator_types");
const KIND: Key = Key::new("kind");

impl Contraction {
    /// For `lhs`, `rhs` and `acc`, the loop that each of its dimensions runs along.
    pub fn iterators(self, m: &Module) -> [Vec<usize>; 3] {
        let maps = self.indexing_maps(m);
        std::array::from_fn(|operand| {
            maps[operand].results.iter().filter_map(|it| Some(it.as_dim()? as usize)).collect()
        })
    }

    /// How often each loop runs.
    pub fn iteration_shape(self, m: &Module) -> Shape {
        self.loops(m).iter().map(|dim| dim.size).collect()
    }

    pub(super) fn loops(self, m: &Module) -> Dims {
        let mut loops = Dims::from_elem(Dim::ONE, self.iterator_types(m).len());
        let [lhs, rhs, _] = self.iterators(m);
        for (iterators, operand) in [(rhs, self.rhs(m)), (lhs, self.lhs(m))] {
            iterators.into_iter().zip(dims(m, operand)).for_each(|(iterator, dim)| loops[iterator] = dim);
        }
        loops
    }
}

fn parse_contraction(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let dictionary = p.attr_of::<DictionaryAttr>()?;
    for &(name, attr) in p.entries(dictionary) {
        state.set_named_attr(p, name, attr);
    }
    state.add_operand("lhs", p.operand()?);
    for name in ["rhs", "acc"] {
        p.expect(",")?;
        state.add_operand(name, p.operand()?);
    }
    p.attr_dict(state)?;
    state.add_type("lhs", p.colon_type()?);
    p.expect(",")?;
    state.add_type("rhs", p.ty()?);
    // Upstream allows the accumulator's type here, and ignores it.
    if p.eat(",") {
        p.types()?;
    }
    p.expect("into")?;
    state.add_type("result", p.ty()?);

    let words = state.attr(ITERATOR_TYPES).and_then(|words| ArrayOf::<StrAttr>::read(p, words));
    let iterator = |word| IteratorType::from_bits(IteratorType::DEF.value(p.str(word))?);
    let iterators = words.and_then(|words| words.into_iter().map(iterator).collect());
    let iterators =
        iterators.ok_or_else(|| state.error("needs 'iterator_types', each \"parallel\" or \"reduction\""))?;
    state.set_attr(ITERATOR_TYPES, ArrayOf::<IteratorType>::make(p, iterators));
    Ok(())
}

fn print_contraction(p: &mut Printer, op: Contraction) {
    let m = p.module();
    p.list(" {indexing_maps = ", "", m.attr(op, INDEXING_MAPS), Printer::attr);
    p.list(", iterator_types = [", "]", op.iterator_types(m), |p, iterator| p.string(iterator.keyword()));
    p.list(", kind = ", "} ", m.attr(op, KIND), Printer::attr);
    p.values(m.operands(op));
    p.attr_dict(op, &[INDEXING_MAPS, ITERATOR_TYPES, KIND]);
    p.list(" : ", " into ", [op.lhs(m), op.rhs(m)].map(|operand| m.ty(operand)), Printer::ty);
    p.ty(m.ty(op.result(m)));
}

fn verify_maps(m: &Module, op: Contraction) -> Result<()> {
    let (maps, loops) = (op.indexing_maps(m), op.iterator_types(m).len());
    ensure!(m, op, maps.len() == 3, "needs three indexing maps, but has {}", maps.len());
    for (number, ((map, mut iterators), &operand)) in maps.iter().zip(op.iterators(m)).zip(m.operands(op)).enumerate() {
        let rank = dims(m, operand).len();
        let fits = map.symbols == 0 && map.dims as usize == loops && map.results.len() == rank;
        ensure!(m, op, fits, "expects indexing map {number} to have {loops} dimensions, no symbols and {rank} results");
        iterators.sort_unstable();
        iterators.dedup();
        ensure!(
            m,
            op,
            iterators.len() == rank,
            "expects the results of indexing map {number} to be distinct dimensions"
        );
    }
    Ok(())
}

fn verify_contraction(m: &mut Module, op: Contraction) -> Result<()> {
    same_elements(m, op, &[op.lhs(m), op.rhs(m)])?;
    let element = element_of(m, op.lhs(m));
    ensure!(m, op, m.is_signless(element) || !m.is_integer(element), "takes only integers that are signless");
    verify_maps(m, op)?;

    let ([lhs, rhs, kept], types, loops) = (op.iterators(m), op.iterator_types(m), op.loops(m));
    for (&iterator, size) in rhs.iter().zip(shape_of(m, op.rhs(m))) {
        let expected = loops[iterator].size;
        ensure!(m, op, size == expected, "runs loop {iterator} {expected} times on the left, but {size} on the right");
    }
    let is_contracted = |it: &usize| types[*it] == IteratorType::Reduction && lhs.contains(it) && rhs.contains(it);
    ensure!(m, op, lhs.iter().any(is_contracted), "needs a reduction loop that both operands run along");

    let (result, element) = (op.result(m), element_of(m, op.result(m)));
    if lhs.iter().chain(&rhs).all(is_contracted) {
        expect_type(m, op, "result", result, element)?;
    } else {
        for it in 0..types.len() {
            ensure!(m, op, lhs.contains(&it) || rhs.contains(&it), "has no operand that runs along loop {it}");
        }
        let expected: Dims =
            kept.iter().zip(dims(m, result)).map(|(&it, dim)| Dim { size: loops[it].size, ..dim }).collect();
        let expected = vector_of(m, &expected, element);
        expect_type(m, op, "result", result, expected)?;
    }
    op.kind(m).verify(m, op, result)
}

fn parse_outer_product(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let operands = p.operand_list()?;
    if !(2..=3).contains(&operands.len()) {
        return Err(state.error("takes two or three operands"));
    }
    ["lhs", "rhs", "acc"].into_iter().zip(operands).for_each(|(name, operand)| state.add_operand(name, operand));
    p.attr_dict(state)?;
    let lhs = p.colon_type()?;
    p.expect(",")?;
    let rhs = p.ty()?;
    let result = product_type(p, lhs, rhs).ok_or_else(|| state.error(FACTORS))?;
    [("lhs", lhs), ("rhs", rhs), ("result", result)].into_iter().for_each(|(name, ty)| state.add_type(name, ty));
    Ok(())
}

fn print_outer_product(p: &mut Printer, op: OuterProduct) {
    let m = p.module();
    p.write(" ");
    p.values(m.operands(op));
    if op.acc(m).is_some() && m.discardable_attrs(op).is_none() {
        // The kind is written even if it is the default.
        p.list(" {kind = ", "}", m.attr(op, KIND), Printer::attr);
    } else {
        p.attr_dict(op, &[]);
    }
    p.list(" : ", "", [op.lhs(m), op.rhs(m)].map(|operand| m.ty(operand)), Printer::ty);
}

const FACTORS: &str = "multiplies a 1-D vector by a 1-D vector or a scalar";

fn product_type(m: &mut Module, lhs: Type, rhs: Type) -> Option<Type> {
    let (mut dims, columns) = (type_dims(m, lhs), type_dims(m, rhs));
    let fits = dims.len() == 1 && columns.len() == usize::from(m.as_vector(rhs).is_some());
    dims.extend(columns);
    fits.then(|| vector_of(m, &dims, m.element_type(lhs)))
}

fn infer_outer_product(m: &mut Module, op: OuterProduct) -> Result<Types> {
    let result = product_type(m, m.ty(op.lhs(m)), m.ty(op.rhs(m))).ok_or_else(|| m.op_error(op, FACTORS))?;
    Ok(Types::from_elem(result, 1))
}

fn verify_outer_product(m: &Module, op: OuterProduct) -> Result<()> {
    let rhs = op.rhs(m);
    same_elements(m, op, &[op.lhs(m), rhs])?;
    ensure!(m, op, is_vector(m, rhs) || m.ty(rhs) == element_of(m, rhs), "{FACTORS}");
    let is_lopsided = matches!(*dims(m, op.result(m)), [rows, columns] if rows.is_scalable && !columns.is_scalable);
    ensure!(m, op, !is_lopsided, "takes a scalable first operand only with a scalable second one");
    op.kind(m).verify(m, op, rhs)
}
