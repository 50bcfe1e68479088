//! What passes ask of any op, whatever its dialect.
//!
//! An op joins in by listing a value of one of these types in its declaration, as in
//! `interfaces: &[&RegionFlow::Counted]`. A pass finds it with `m.def(op).interface::<T>()`.

mod carried;
mod flow;

use spirula_ir::prelude::*;

pub use self::carried::{remove_unused_carried, simplify_carried};
pub use self::flow::{RegionFlow, Wiring};

/// Marks an op that calls the function that its `callee` attribute names, with its operands as the
/// arguments. The inliner may replace it with that function's body.
pub struct Call;

impl Call {
    /// The path of the function that an op calls, if it is a [`Call`].
    pub fn callee(m: &Module, op: Op) -> Option<&[Name]> {
        m.def(op).interface::<Call>()?;
        m.as_symbol_ref(m.attr(op, key!("callee"))?)
    }
}

/// Marks an op whose second declared operand holds its destinations. It writes those that are memrefs. For each that
/// is a tensor it has a result, which is that tensor with the op's changes.
pub struct DestinationStyle;

impl DestinationStyle {
    /// The destinations of an op; none if it is not in this style.
    pub fn destinations(m: &Module, op: Op) -> &[Value] {
        m.def(op).interface::<DestinationStyle>().map_or(&[], |_| m.operand_group(op, 1))
    }

    /// The destination that `result` is a changed copy of.
    pub fn tied(m: &Module, result: Value) -> Option<Value> {
        let Definition::Result(op, position) = m.definition(result) else { return None };
        Self::destinations(m, op).get(position).copied()
    }

    /// Checks that an op has one result for each destination that is a tensor, and of its type.
    pub(crate) fn verify(m: &Module, op: Op) -> Result<()> {
        let mut types = m.types_of(Self::destinations(m, op));
        types.retain(|ty| m.is_tensor(*ty));
        ensure_types(m, op, "results", &m.results(op).to_values(), "its tensor destinations", &types)
    }
}

/// Tells when an op with no effects is sure to be defined, as a division by a nonzero constant is.
pub struct DefinedWhen(pub fn(&Module, Op) -> bool);

/// Marks an op whose only effect is that it may end the program, as a run-time check does.
pub struct Guard;

/// Whether an op may run where it otherwise would not: it has no effects, is never undefined, and ends.
pub fn is_speculatable(m: &Module, op: Op) -> bool {
    let def = m.def(op);
    let is_defined = match def.interface::<DefinedWhen>() {
        Some(DefinedWhen(holds)) => holds(m, op),
        None => def.traits.contains(Traits::PURE) || RegionFlow::of(m, op) == Some(RegionFlow::Choice),
    };
    is_defined && m.children(op).all(|inner| is_speculatable(m, inner))
}

/// Checks that `values`, which are the `what` of `op`, have the types of `target`.
pub fn ensure_types(
    m: &Module,
    op: impl Into<Op>,
    what: &str,
    values: &[Value],
    target: &str,
    types: &[Type],
) -> Result<()> {
    if values.iter().map(|&value| m.ty(value)).eq(types.iter().copied()) {
        return Ok(());
    }
    let (found, wanted) = (m.show(&m.types_of(values)[..]), m.show(types));
    Err(m.op_error(op, format!("has {what} of the types ({found}), but {target} are ({wanted})")))
}

/// Checks that a terminator hands on the results of the function around it.
pub(crate) fn verify_return(m: &Module, op: Op) -> Result<()> {
    let Some(function) = m.parent_op(op) else { return Ok(()) };
    ensure_types(m, op, "operands", m.operands(op), "the function's results", &m.signature(function).results)
}
