//! Expands the arithmetic and emulates the number types that a target lacks. Every result stays exactly the same.
//!
//! It takes two steps. First, rules replace each op that the target lacks by a formula, and have each op on a type
//! that it lacks compute in a wider one. That leaves such types only in constants, in casts, and in ops that move
//! values. Then `emulate` gives them the bits of a native integer.

mod casts;
mod emitter;
mod floats;
mod formats;
mod index;
mod integers;
mod operations;
mod storage;
mod support;
mod users;

use spirula_dialects::eval::Number;
use spirula_ir::prelude::*;

pub(crate) use self::emitter::Emitter;
pub(crate) use self::integers::{multiply_high, trailing_zeros};
pub(super) use self::operations::in_single_precision;
pub(crate) use self::operations::on_more_bits;
pub use self::support::NumberSupport;
use super::{Rule, Support, math, retype};

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    index::rule(kind).or_else(|| operations::rule(kind)).or_else(|| users::rule(kind))
}

/// Leaves only the numbers and the arithmetic that the target has. Memrefs must be flat, and vectors split.
///
/// The first `expanded` ops of the module have met the rules. Flattening and splitting have built the later ones.
pub(crate) fn emulate(m: &mut Module, root: Op, support: &Support, mut expanded: usize) -> Result<()> {
    let rule_for = |kind| math::rule(kind).or_else(|| rule(kind));
    while expanded < m.ops_created() {
        let is_rewritten = match m.op_created_after(expanded).and_then(|op| Some((op, rule_for(m.kind(op))?))) {
            Some((op, rule)) => rule(&mut Builder::before(m, op), op, support)?,
            None => false,
        };
        expanded += usize::from(!is_rewritten);
    }
    let storage = storage::Storage(&support.numbers);
    storage.rewrite_globals(m, root)?;
    retype(m, root, &storage)
}

/// Whether formulas can work on `ty`: a scalar or a 1-D vector, of a number that some target has or emulates.
pub(super) fn is_expandable(m: &Module, ty: Type) -> bool {
    let is_flat =
        m.is_scalar(ty) || m.as_vector(ty).is_some_and(|vector| vector.shape.len() == 1 && vector.scalable == 0);
    is_flat && Number::of(m, ty).is_some_and(|number| number.format().is_none_or(|format| format.width() <= 64))
}
