//! Memory accesses whose subscripts are a map's results.

use spirula_ir::prelude::*;

use super::indices::MAP;
use super::validity::verify_operands;
use super::{Applied, applied_map};
use crate::memref::{self, InstrOrData, ReadOrWrite, fold_casts};

const SUBSCRIPTS: Directive = Directive {
    name: "Subscripts",
    parse: |p, state, parts| parse_subscripts(p, state, parts[0], parts[1]),
    print: |p, op, _| print_subscripts(p, &applied_map(p.module(), op)),
};

fn element_type(m: &mut Module, memref: Type) -> Option<Type> {
    m.as_memref(memref).map(|memref| memref.element)
}

ops! {
    OPS;

    /// Reads one element.
    Load = "affine.load" (memref: MEMREF, indices[*]: INDEX) => (result: ANY) attrs(map: AffineMapAttr)
        { traits: READS, relations: &[Relation::Derived("memref", "result", element_type)], directives: &[SUBSCRIPTS],
          syntax: "$memref `` custom<Subscripts>($indices, $map) attr-dict `:` type($memref)",
          verify: verify_access, fold: fold_casts, canonicalize: simplify }

    /// Writes one element.
    Store = "affine.store" (value: ANY, memref: MEMREF, indices[*]: INDEX) attrs(map: AffineMapAttr)
        { traits: WRITES, relations: &[Relation::Derived("memref", "value", element_type)], directives: &[SUBSCRIPTS],
          syntax: "$value `,` $memref `` custom<Subscripts>($indices, $map) attr-dict `:` type($memref)",
          verify: verify_access, canonicalize: simplify }

    /// Reads a vector of elements, from the subscripts on.
    VectorLoad = "affine.vector_load" (memref: MEMREF, indices[*]: INDEX) -> (result: VECTOR) attrs(map: AffineMapAttr)
        { traits: READS, directives: &[SUBSCRIPTS],
          syntax: "$memref `` custom<Subscripts>($indices, $map) attr-dict `:` type($memref) `,` type($result)",
          verify: verify_vector_access, canonicalize: simplify }

    /// Writes a vector of elements, from the subscripts on.
    VectorStore = "affine.vector_store" (value: VECTOR, memref: MEMREF, indices[*]: INDEX) attrs(map: AffineMapAttr)
        { traits: WRITES, directives: &[SUBSCRIPTS],
          syntax: "$value `,` $memref `` custom<Subscripts>($indices, $map) attr-dict `:` type($memref) `,` type($value)",
          verify: verify_vector_access, canonicalize: simplify }

    /// Hints that an element will be used soon.
    Prefetch = "affine.prefetch" (memref: MEMREF, indices[*]: INDEX)
        attrs(is_write = "isWrite": ReadOrWrite, locality_hint = "localityHint": I32Attr,
              is_data_cache = "isDataCache": InstrOrData, map: AffineMapAttr)
        { directives: &[SUBSCRIPTS],
          syntax: "$memref `` custom<Subscripts>($indices, $map) `,` $is_write `,` `locality` `<` $locality_hint `>` `,`
                   $is_data_cache attr-dict `:` type($memref)",
          verify: verify_prefetch, fold: fold_casts, canonicalize: simplify }

    /// Starts copying elements from one memref to another; the element of a third, the tag, tells when that is done.
    DmaStart = "affine.dma_start" (operands[*]: ANY) { parse: parse_dma, print: print_dma, verify: verify_dma, fold: fold_casts }

    /// Waits for the copy with this tag.
    DmaWait = "affine.dma_wait" (operands[*]: ANY) { parse: parse_dma, print: print_dma, verify: verify_dma, fold: fold_casts }
}

/// The position of the memref among the operands of an access that has a `map`.
fn memref_position(m: &Module, op: Op) -> usize {
    m.def(op).operands.len() - 2
}

fn parse_subscripts(p: &mut Parser, state: &mut OpState, operands: impl Group, map: impl Group) -> Result<()> {
    let (subscripts, values) = p.affine_map_of_values("[", "]")?;
    state.add_operands(operands, values);
    state.set_attr(map, AffineMapAttr::make(p, subscripts));
    Ok(())
}

fn print_subscripts(p: &mut Printer, subscripts: &Applied) {
    p.write("[");
    p.affine_map_of_values(&subscripts.map, &subscripts.operands);
    p.write("]");
}

fn verify_subscripts(m: &Module, op: Op, memref: Value, subscripts: &Applied) -> Result<()> {
    let rank = m.as_memref(m.ty(memref)).map(|memref| memref.shape.len());
    ensure!(m, op, rank == Some(subscripts.map.results.len()), "affine map num results must equal memref rank");
    verify_operands(m, op, subscripts)
}

fn verify_access(m: &Module, op: Op) -> Result<()> {
    verify_subscripts(m, op, m.operand(op, memref_position(m, op)), &applied_map(m, op))
}

fn verify_vector_access(m: &Module, op: Op) -> Result<()> {
    let vector = m.results(op).get(0).unwrap_or(m.operand(op, 0));
    let memref = m.operand(op, memref_position(m, op));
    ensure!(
        m,
        op,
        m.element_type(m.ty(vector)) == m.element_type(m.ty(memref)),
        "requires memref and vector types of the same elemental type"
    );
    verify_access(m, op)
}

fn simplify(b: &mut Builder, op: Op) -> bool {
    let position = memref_position(b, op);
    let uncast = memref::cast_source(b, b.operand(op, position)).filter(|&source| b.as_memref(b.ty(source)).is_some());
    if let Some(source) = uncast {
        b.set_operand(op, position, source);
    }
    applied_map(b, op).simplified(b, op).store(b, op, MAP, "indices") || uncast.is_some()
}

fn verify_prefetch(m: &Module, op: Prefetch) -> Result<()> {
    memref::verify_locality(m, op.0, op.locality_hint(m))?;
    verify_access(m, op.0)
}

/// The attributes that hold the maps of a DMA op's memrefs, in the order of the operands.
fn dma_maps(def: &OpDef) -> &'static [Key] {
    const ALL: [Key; 3] = [Key::new("src_map"), Key::new("dst_map"), Key::new("tag_map")];
    if def == DmaStart::DEF { &ALL } else { &ALL[2..] }
}

/// The operands of a DMA op.
pub struct DmaOperands {
    /// Each memref with its subscripts: the source and the target if it starts a copy, then the tag.
    pub places: Vec<(Value, Applied)>,
    /// The number of elements, and maybe a stride and the number of elements per stride.
    pub counts: Values,
}

impl DmaOperands {
    /// Those of an `affine.dma_start` or `affine.dma_wait`; `None` only if it does not verify.
    pub fn of(m: &Module, op: Op) -> Option<DmaOperands> {
        let (mut rest, mut places) = (m.operands(op), Vec::new());
        for &key in dma_maps(m.def(op)) {
            let map = m.attr_value::<AffineMapAttr>(op, key)?;
            let (place, later) = rest.split_at_checked(1 + map.inputs())?;
            places.push((place[0], Applied::new(map, &place[1..])));
            rest = later;
        }
        Some(DmaOperands { places, counts: rest.into() })
    }
}

fn parse_dma(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let mut memrefs = Vec::new();
    for &key in dma_maps(state.def()) {
        memrefs.push(state.operands("operands").len());
        state.add_operand("operands", p.operand()?);
        parse_subscripts(p, state, "operands", key)?;
        p.expect(",")?;
    }
    state.add_operands("operands", p.operand_list()?);
    p.expect(":")?;
    let (loc, given) = (p.loc(), p.types()?);
    if given.len() != memrefs.len() {
        return Err(Diagnostic::error(loc, format!("expected {} types", memrefs.len())));
    }
    let ty = |position| memrefs.iter().position(|&at| at == position).map_or(Type::INDEX, |at| given[at]);
    state.add_types("operands", (0..state.operands("operands").len()).map(ty));
    Ok(())
}

fn print_dma(p: &mut Printer, op: Op) {
    let m = p.module();
    let DmaOperands { places, counts } = DmaOperands::of(m, op).expect("the op verifies");
    p.write(" ");
    for (memref, subscripts) in &places {
        p.value(*memref);
        print_subscripts(p, subscripts);
        p.write(", ");
    }
    p.values(&counts);
    p.write(" : ");
    p.types(&m.types_of(places.iter().map(|place| place.0)));
}

fn verify_dma(m: &Module, op: Op) -> Result<()> {
    let fits = |dma: &DmaOperands| dma.counts.len() == 1 || (dma.counts.len() == 3 && m.is::<DmaStart>(op));
    let dma = DmaOperands::of(m, op).filter(fits).ok_or_else(|| m.op_error(op, "incorrect number of operands"))?;
    for (memref, subscripts) in &dma.places {
        ensure!(
            m,
            op,
            m.as_memref(m.ty(*memref)).is_some(),
            "expected the DMA's source, target and tag to be of memref type"
        );
        ensure!(
            m,
            op,
            subscripts.operands.iter().all(|&operand| super::is_valid_dim(m, operand, op)),
            "index must be a valid dimension or symbol identifier"
        );
    }
    Ok(())
}
