//! Ops that read and write elements.

use spirula_ir::prelude::*;

use super::*;
use crate::arith::{ArithBuild, AtomicRmwKind};
use crate::interfaces::Guard;

pub(crate) const NUMBER: TypeConstraint =
    TypeConstraint::new("a signless integer or a float", |m, ty| m.is_signless(ty) || m.is_float(ty));

const MEMREF_OF_NUMBERS: TypeConstraint = TypeConstraint::new("a memref of signless integers or floats", |m, ty| {
    m.as_memref(ty).is_some_and(|memref| (NUMBER.accepts)(m, memref.element))
});

const ELEMENT_VALUE: Relation = Relation::Derived("memref", "value", |m, ty| Some(m.element_type(ty)));

/// Declares a `bool` attribute that op syntax shows as one of two words.
macro_rules! switches {
    ($($name:ident = $no:literal | $yes:literal;)*) => {
        attr_kinds! {$(
            #[doc = concat!("A `bool`, written `", $no, "` or `", $yes, "`.")]
            pub $name: bool = "a bool" {
                read: BoolAttr::read, make: BoolAttr::make,
                syntax: (
                    |p| if p.eat($yes) { Ok(Attr::TRUE) } else { p.expect($no).map(|()| Attr::FALSE) },
                    |p, attr| p.write(if attr == Attr::TRUE { $yes } else { $no }),
                ),
            }
        )*}
    };
}

switches! {
    ReadOrWrite = "read" | "write";
    InstrOrData = "instr" | "data";
}

ops! {
    OPS;

    /// Reads one element.
    Load = "memref.load" (memref: MEMREF, indices[*]: INDEX) => (result: ANY)
        optional(alignment: Alignment) implied(nontemporal: BoolAttr = false)
        { traits: READS, relations: &[ELEMENT_RESULT], syntax: "$memref `[` $indices `]` attr-dict `:` type($memref)",
          verify: verify_access, fold: fold_casts }

    /// Writes one element.
    Store = "memref.store" (value: ANY, memref: MEMREF, indices[*]: INDEX)
        optional(alignment: Alignment) implied(nontemporal: BoolAttr = false)
        { traits: WRITES, relations: &[ELEMENT_VALUE], verify: verify_access, fold: fold_cast_of_target,
          syntax: "$value `,` $memref `[` $indices `]` attr-dict `:` type($memref)" }

    /// Atomically combines an element with a value, and returns what the element was before.
    AtomicRmw = "memref.atomic_rmw" (value: NUMBER, memref: MEMREF_OF_NUMBERS, indices[*]: INDEX) => (result: NUMBER)
        attrs(kind: AtomicRmwKind)
        { traits: READS | WRITES, relations: &[Relation::Same(&["value", "result"]), ELEMENT_VALUE],
          syntax: "$kind $value `,` $memref `[` $indices `]` attr-dict
                   `:` `(` type($value) `,` type($memref) `)` `->` type($result)",
          verify: verify_atomic, fold: fold_casts }

    /// Atomically replaces an element with what the body makes of it, and returns what it was before.
    GenericAtomicRmw = "memref.generic_atomic_rmw" (memref: MEMREF_OF_NUMBERS, indices[*]: INDEX) => (result: NUMBER)
        regions(atomic_body: SINGLE_BLOCK)
        { traits: READS | WRITES, relations: &[ELEMENT_RESULT], implicit_terminator: AtomicYield,
          parse: parse_generic_atomic, print: print_generic_atomic, verify: verify_generic_atomic }

    /// The new element of a [`GenericAtomicRmw`].
    AtomicYield = "memref.atomic_yield" (result: ANY)
        { traits: PURE | RETURN_LIKE, parents: &["memref.generic_atomic_rmw"], verify: verify_atomic_yield,
          syntax: "$result attr-dict `:` type($result)" }

    /// Hints that an element is about to be used. Locality runs from 0, none, to 3.
    Prefetch = "memref.prefetch" (memref: MEMREF, indices[*]: INDEX)
        attrs(is_write = "isWrite": ReadOrWrite, locality_hint = "localityHint": I32Attr, is_data_cache = "isDataCache": InstrOrData)
        { traits: WRITES, verify: verify_prefetch, fold: fold_casts,
          syntax: "$memref `[` $indices `]` `,` $is_write `,` `locality` `<` $locality_hint `>` `,` $is_data_cache
                   attr-dict `:` type($memref)" }

    /// Copies every element into a memref of the same shape. The layouts may differ.
    Copy = "memref.copy" (source: ANY_MEMREF, target: ANY_MEMREF)
        { traits: READS | WRITES, syntax: "$source `,` $target attr-dict `:` type($source) `to` type($target)",
          verify: verify_copy, fold: fold_casts_of_copy, canonicalize: erase_needless_copy }
}

impl AtomicRmw {
    /// Replaces it with a load and a store, for an element that no other thread touches meanwhile.
    pub fn make_plain(self, m: &mut Module) {
        let b = &mut Builder::before(m, self);
        let (memref, indices) = (self.memref(b), self.indices(b));
        let old = b.load(memref, &indices);
        let new = b.rmw(self.kind(b), old, self.value(b));
        b.store(new, memref, &indices);
        b.replace(self, &[old]);
    }
}

/// The memref and the indices of a load, store, atomic or prefetch of this dialect.
pub fn accessed_element(m: &Module, op: Op) -> Option<(Value, &[Value])> {
    let position = match m.kind(op) {
        Load::KIND | GenericAtomicRmw::KIND | Prefetch::KIND => 0,
        Store::KIND | AtomicRmw::KIND => 1,
        _ => return None,
    };
    m.operands(op)[position..].split_first().map(|(&memref, indices)| (memref, indices))
}

fn verify_access(m: &Module, op: Op) -> Result<()> {
    accessed_element(m, op).map_or(Ok(()), |(memref, indices)| verify_indices(m, op, memref, indices.len()))
}

fn verify_atomic(m: &Module, op: AtomicRmw) -> Result<()> {
    let (kind, is_float) = (op.kind(m), m.is_float(m.ty(op.value(m))));
    let fits = kind == AtomicRmwKind::Assign || is_float == kind.is_float();
    ensure!(m, op, fits, "of kind '{}' needs {}", kind.keyword(), if is_float { "an integer" } else { "a float" });
    verify_access(m, op.0)
}

fn verify_generic_atomic(m: &Module, op: GenericAtomicRmw) -> Result<()> {
    let takes_element = m.types_of(m.arguments(m.body(op))) == m.result_types(op);
    ensure!(m, op, takes_element, "needs a body with one argument, of the element type");
    let has_effects = |&inner: &Op| {
        !m.has(inner, Traits::NO_EFFECTS)
            && !m.has(inner, Traits::RECURSIVE_EFFECTS)
            && m.def(inner).interface::<Guard>().is_none()
    };
    match m.descendants(op).find(has_effects) {
        Some(inner) => Err(m.op_error(inner, "has side effects, which the body of an atomic update must not have")),
        None => verify_access(m, op.0),
    }
}

fn verify_atomic_yield(m: &Module, op: AtomicYield) -> Result<()> {
    let expected = m.parent_op(op).map(|parent| m.result_types(parent));
    ensure!(m, op, expected == Some(m.operand_types(op)), "must yield a value of the element type");
    Ok(())
}

pub(crate) fn verify_locality(m: &Module, op: Op, locality: i64) -> Result<()> {
    ensure!(m, op, (0..=3).contains(&locality), "needs a locality from 0 to 3");
    Ok(())
}

fn verify_prefetch(m: &Module, op: Prefetch) -> Result<()> {
    verify_locality(m, op.0, op.locality_hint(m))?;
    verify_access(m, op.0)
}

fn verify_copy(m: &Module, op: Copy) -> Result<()> {
    let (source, target) = (m.ty(op.source(m)), m.ty(op.target(m)));
    ensure!(
        m,
        op,
        m.shapes_agree(source, target),
        "needs one shape, but has '{}' and '{}'",
        m.show(source),
        m.show(target)
    );
    verify_same_element(m, op.0, source, target)
}

fn fold_cast_of_target(m: &mut Module, store: Store) -> Option<Folded> {
    let source = cast_source(m, store.memref(m))?;
    m.set_operand(store, 1, source);
    Some(Folded::InPlace)
}

fn fold_casts_of_copy(m: &mut Module, copy: Copy) -> Option<Folded> {
    let [source, target] =
        [copy.source(m), copy.target(m)].map(|memref| m.ty(cast_source(m, memref).unwrap_or(memref)));
    m.shapes_agree(source, target).then(|| fold_casts(m, copy.0))?
}

fn erase_needless_copy(b: &mut Builder, copy: Copy) -> bool {
    let is_empty = |&memref: &Value| b.shape(b.ty(memref)).is_some_and(|shape| shape.contains(&0));
    let is_needless = copy.source(b) == copy.target(b) || b.operands(copy).iter().any(is_empty);
    if is_needless {
        b.erase(copy);
    }
    is_needless
}

fn parse_generic_atomic(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let (memref, indices) = (p.operand()?, p.list::<_, Vec<_>>("[", "]", Parser::operand)?);
    state.add_operand("memref", memref);
    state.add_operands("indices", indices);
    state.add_type("memref", p.colon_type()?);
    state.add_region("atomic_body", p.region(&[])?);
    p.attr_dict(state)
}

fn print_generic_atomic(p: &mut Printer, op: GenericAtomicRmw) {
    let m = p.module();
    p.write(" ");
    print_subscript(p, op.memref(m), &op.indices(m));
    p.write(" : ");
    p.ty(m.ty(op.memref(m)));
    p.write(" ");
    p.region(op.atomic_body(m), RegionStyle::WHOLE);
    p.attr_dict(op, &[]);
}
