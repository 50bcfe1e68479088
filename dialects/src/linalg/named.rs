//! The named ops that passes build or that have attributes of their own, and the syntax of all named ops.

use spirula_ir::prelude::*;

use super::canonicalize::canonicalize;
use super::formula::Formula;
use super::payload::Payload;
use super::structured::{self, Form, INDEXING_MAPS, Indexing, Structured, declared, pointwise_maps};
use super::{ElementwiseKind, TypeFn, WindowSteps, projected_dims, syntax};
use crate::interfaces::DestinationStyle;
use crate::memref::fold_casts;
use crate::tensor::RANKED_TENSOR;

type Maps = ArrayOf<AffineMapAttr>;

/// MLIR keeps the maps of a named op here, and shows them in the generic form.
const MEMOIZED_MAPS: Key = Key::new("linalg.memoized_indexing_maps");
const KIND: Key = Key::new("kind");

macro_rules! named_ops {
    ($($(#[$doc:meta])* $op:ident = $name:literal [$($attrs:tt)*] $indexing:expr, $payload:ident;)*) => {
        ops! {
            OPS;
            $($(#[$doc])* $op = $name (inputs[*]: ANY, outputs[*]: SHAPED) -> (results[*]: RANKED_TENSOR) $($attrs)*
                regions(region: SINGLE_BLOCK)
                { traits: READS | WRITES | RECURSIVE_EFFECTS | PURE_ON_TENSORS,
                  interfaces: &[&Form { indexing: $indexing, payload: Some(Payload::$payload) }, &DestinationStyle],
                  parse: parse, print: print, verify: verify, fold: fold_casts, canonicalize: canonicalize })*
        }
    };
}

named_ops! {
    /// Sets every element to a scalar.
    Fill = "linalg.fill" [] Indexing::Pointwise, Move;
    /// Copies each element, and converts it to the output's type.
    CopyOp = "linalg.copy" [optional(cast: TypeFn)] Indexing::Pointwise, Convert;
    /// Applies a function to the elements that the maps pick.
    Elementwise = "linalg.elementwise" [attrs(kind: ElementwiseKind) optional(indexing_maps: Maps)] Indexing::Pointwise, ApplyKind;
    /// Adds the product of two matrices. Its maps may transpose or broadcast them.
    Matmul = "linalg.matmul" [optional(indexing_maps: Maps, cast: TypeFn)]
        Indexing::Formula(Formula("mnk: mk,kn,mn")), MultiplyAdd;
    /// A [`Matmul`] for each index of a first dimension.
    BatchMatmul = "linalg.batch_matmul" [optional(indexing_maps: Maps, cast: TypeFn)]
        Indexing::Formula(Formula("bmnk: bmk,bkn,bmn")), MultiplyAdd;
    /// Adds the products of all pairs of matrices in a batch to one matrix.
    BatchReduceMatmul = "linalg.batch_reduce_matmul" [optional(indexing_maps: Maps, cast: TypeFn)]
        Indexing::Formula(Formula("bmnk: bmk,bkn,mn")), MultiplyAdd;
    /// Adds the products of two inputs, summed over the loops that do not index the output.
    Contract = "linalg.contract" [attrs(indexing_maps: Maps) optional(cast: TypeFn)] Indexing::Pointwise, MultiplyAdd;
}

fn indexing(def: &OpDef) -> Indexing {
    def.interface::<Form>().expect("a named op is structured").indexing
}

fn declares(def: &OpDef, key: Key) -> bool {
    def.attrs.iter().any(|attr| attr.key == key)
}

fn parse(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let def = state.def();
    if declares(def, KIND) {
        p.expect("kind")?;
        p.expect("=")?;
        state.set_attr(KIND, p.attr()?);
    }
    if declares(def, INDEXING_MAPS) && p.eat("indexing_maps") {
        p.expect("=")?;
        state.set_attr(INDEXING_MAPS, p.attr()?);
    }
    if p.at("<") {
        p.within("<", ">", |p| p.attr_dict(state))?;
    }
    p.attr_dict(state)?;
    syntax::parse_operands(p, state)?;
    p.attr_dict(state)?;
    state.add_types("results", p.optional_arrow_types()?);
    if declares(def, INDEXING_MAPS) && def.kind != Contract::KIND && state.attr(INDEXING_MAPS).is_none() {
        let maps = match indexing(def) {
            Indexing::Formula(formula) => formula.maps(&[], &[]),
            _ => pointwise_maps(p, &syntax::operand_types(state)),
        };
        state.set_attr(INDEXING_MAPS, Maps::make(p, maps));
    }
    syntax::add_payload(p, state)
}

/// Whether an op lists maps that its syntax would not imply.
fn has_own_maps(m: &Module, op: Op) -> bool {
    let is_own = |maps: Vec<AffineMap>| match m.kind(op) {
        Contract::KIND => true,
        Elementwise::KIND => !maps.iter().all(AffineMap::is_identity),
        _ => maps != indexing(m.def(op)).maps(m, op),
    };
    declared::<Maps>(m, op, INDEXING_MAPS).is_some_and(is_own)
}

fn print(p: &mut Printer, op: Op) {
    let m = p.module();
    let mut elided = vec![MEMOIZED_MAPS];
    for (key, opening, is_shown) in [(KIND, " kind=", true), (INDEXING_MAPS, " indexing_maps = ", has_own_maps(m, op))]
    {
        if let Some(attr) = declared::<AnyAttr>(m, op, key) {
            elided.push(key);
            p.list(if is_shown { opening } else { "" }, "", is_shown.then_some(attr), Printer::attr);
        }
    }
    p.attr_dict(op, &elided);
    syntax::print_operands(p, op);
    p.optional_arrow_types(&m.result_types(op));
}

fn verify(m: &Module, op: Op) -> Result<()> {
    ensure!(m, op, m.operand_group(op, 1).len() == 1, "needs one output");
    if let Indexing::Formula(formula) = indexing(m.def(op)) {
        for key in [key!("strides"), key!("dilations")] {
            let (rank, steps) = (formula.window_rank(), declared::<WindowSteps>(m, op, key));
            ensure!(m, op, steps.is_none_or(|steps| steps.len() == rank), "needs {rank} {}", key.name);
        }
    }
    structured::verify(m, op)?;
    if let Some(memoized) = m.attr_value::<Maps>(op, MEMOIZED_MAPS) {
        ensure!(m, op, memoized == indexing(m.def(op)).maps(m, op), "has memoized indexing maps that are not its own");
    }
    let inputs = m.operand_types(op);
    match m.kind(op) {
        Fill::KIND => ensure!(
            m,
            op,
            inputs.len() == 2 && !(crate::tensor::TENSOR_OR_MEMREF.accepts)(m, inputs[0]),
            "needs one scalar to fill with"
        ),
        Matmul::KIND | BatchMatmul::KIND | BatchReduceMatmul::KIND | Contract::KIND => verify_product_maps(m, op)?,
        _ => {}
    }
    Ok(())
}

/// Checks that the maps of a product only permute and leave out loops, and that both inputs share a reduction.
fn verify_product_maps(m: &Module, op: Op) -> Result<()> {
    let form = Structured::of(m, op).expect("a named op is structured");
    let dims: Option<Vec<Vec<usize>>> = form.maps.iter().map(projected_dims).collect();
    let Some([a, b, output]) = dims.as_deref() else {
        return Err(m.op_error(op, "needs three maps whose results are distinct dimensions"));
    };
    let is_contracted = |dim: &usize| b.contains(dim) && !output.contains(dim);
    ensure!(m, op, a.iter().any(is_contracted), "needs a dimension that indexes both inputs, but not the output");
    if m.is::<Contract>(op) {
        let is_placed = |dim| output.contains(&dim) || (a.contains(&dim) && b.contains(&dim));
        ensure!(
            m,
            op,
            (0..form.iterators.len()).all(is_placed),
            "needs each dimension to index the output or both inputs"
        );
        return Ok(());
    }
    for (operand, (map, usual)) in form.maps.iter().zip(indexing(m.def(op)).maps(m, op)).enumerate() {
        let fits = map.dims == usual.dims && map.results.iter().all(|index| usual.results.contains(index));
        ensure!(m, op, fits, "may only reorder and leave out the usual dimensions of operand {operand}");
    }
    Ok(())
}
