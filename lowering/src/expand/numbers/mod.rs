//! Expands the arithmetic and emulates the number types that a target lacks. Every result stays exactly the same.
//!
//! It takes two steps. First, rules replace each op that the target lacks by a formula, and have each op on a type
//! that it lacks compute in a wider one. That leaves such types only in constants, in casts, and in ops that move
//! values. Then [`emulate`] gives them the bits of a native integer.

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

pub(super) use self::emitter::Emitter;
pub(super) use self::operations::in_single_precision;
pub use self::support::NumberSupport;
use super::{Rule, Support, math, retype, rewrite_all};

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    index::rule(kind).or_else(|| operations::rule(kind)).or_else(|| users::rule(kind))
}

/// Leaves only the numbers and the arithmetic that the target has. Memrefs must be flat, and vectors split.
pub fn emulate(m: &mut Module, root: Op, support: &Support) -> Result<()> {
    // Flattening and splitting have built arithmetic, and have made 1-D vectors of those that the rules left.
    rewrite_all(&mut Builder::before(m, root), root, &mut |b, op| {
        let Some(rule) = math::rule(b.kind(op)).or_else(|| rule(b.kind(op))) else { return Ok(false) };
        b.go_before(op);
        rule(b, op, support)
    })?;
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
