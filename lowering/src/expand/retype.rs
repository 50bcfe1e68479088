//! The conversions in which one function rewrites every op whose types change.

use spirula_dialects::rt;
use spirula_ir::convert::{Conversion, Converter, Patterns, Target, TypeConverter, is_carrier};
use spirula_ir::prelude::*;

/// One change of types, each into any number of new ones; see [`retype`].
pub trait Retyping {
    /// The types that a value of `ty` becomes; `None` if it stays. Function types follow by themselves.
    fn part_types(&self, m: &mut Module, ty: Type) -> Option<Types>;

    /// Rewrites an op with an operand or a result whose type changes. The op is as it was written,
    /// and `cx` stands before it. What this builds keeps its types.
    fn rewrite(&self, cx: &mut Retyper, op: Op) -> Result<Rewritten>;

    /// Whether [`Retyping::rewrite`] also gets the ops that only carry values, such as `scf.for`.
    fn sees_carriers(&self) -> bool {
        false
    }

    /// Gives parts to an argument of a function's body that is not in its signature, such as a
    /// kernel's workgroup memory. It must add exactly one argument to `entry`.
    fn rewrite_attribution(&self, cx: &mut Retyper, entry: Block, argument: Value) -> Result<()> {
        cx.append_parts(entry, argument);
        Ok(())
    }
}

/// What [`Retyping::rewrite`] did.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rewritten {
    /// It defined every result, and the op can go.
    Replaced,
    /// The op stays, with the parts in place of its operands, results and block arguments.
    Forward,
}

/// The conversion that a [`retype`] runs.
pub type Retyper<'a, 'r> = Conversion<'a, dyn Retyping + 'r>;

impl TypeConverter for dyn Retyping + '_ {
    fn part_types(&self, m: &mut Module, ty: Type) -> Option<Types> {
        Retyping::part_types(self, m, ty)
    }
}

/// Changes the types of the values inside `root`. Each function remembers the type that it was written with.
pub fn retype(m: &mut Module, root: Op, retyping: &dyn Retyping) -> Result<()> {
    let mut patterns = Patterns::<dyn Retyping>::new();
    patterns.otherwise(rewrite).attributions(|cx, entry, argument| cx.types.rewrite_attribution(cx, entry, argument));
    Converter { target: &Target::anything(), patterns: &patterns, types: retyping }.full(m, root)
}

fn rewrite(cx: &mut Retyper, op: Op) -> Result<()> {
    let retyping = cx.types;
    if cx.has(op, Traits::FUNCTION) {
        let written = rt::signature(cx, op);
        let written = cx.type_attr(written);
        cx.set_attr(op, rt::SIGNATURE, written);
    } else if (retyping.sees_carriers() || !is_carrier(cx, op)) && retyping.rewrite(cx, op)? == Rewritten::Replaced {
        cx.erase_last(op);
        return Ok(());
    }
    cx.forward(op);
    Ok(())
}
