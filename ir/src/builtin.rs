//! The `builtin` dialect.

pub use self::ops::{ModuleOp, UnrealizedConversionCast};
pub use self::unknown::Unregistered;
use crate::{Dialect, Loc, Module};

/// The dialect that every [`Registry`](crate::Registry) has.
pub static DIALECT: Dialect = Dialect { ops: &[ops::OPS], ..Dialect::new("builtin") };

impl ModuleOp {
    /// Creates a module with one empty block, in no block.
    pub fn create_empty(m: &mut Module, loc: Loc) -> ModuleOp {
        let op = m.create_op(ModuleOp::DEF, loc, &[], &[]);
        m.append_block(m.region(op, 0), &[]);
        ModuleOp(op)
    }
}

mod ops {
    use crate::prelude::*;

    ops! {
        OPS;

        /// Holds functions, globals and other modules.
        ModuleOp = "builtin.module" () optional(sym_name: SymbolNameAttr, sym_visibility: StrAttr)
            regions(body_region: SINGLE_BLOCK)
            { traits: ISOLATED | SYMBOL | SYMBOL_TABLE | NO_TERMINATOR | NO_REGION_ARGUMENTS | GRAPH | AFFINE_SCOPE,
              syntax: "($sym_name^)? attr-dict-with-keyword $body_region", default_dialect: "builtin",
              verify: verify_module }

        /// Stands for a conversion between types that a later pass has to remove.
        UnrealizedConversionCast = "builtin.unrealized_conversion_cast" (inputs[*]: ANY) -> (outputs[*]: ANY)
            { traits: PURE, syntax: "($inputs^ `:` type($inputs))? `to` type($outputs) attr-dict",
              verify: verify_cast, fold: fold_cast }
    }

    fn verify_module(m: &Module, op: Op) -> Result<()> {
        for &(name, _) in m.discardable_attrs(op).map_or(&[][..], |attrs| m.entries(attrs)) {
            let name = m.str(name);
            ensure!(
                m,
                op,
                name.contains('.'),
                "can only contain attributes with dialect-prefixed names, found: '{name}'"
            );
        }
        Ok(())
    }

    fn verify_cast(m: &Module, op: Op) -> Result<()> {
        ensure!(m, op, !m.results(op).is_empty(), "expected at least one result for cast operation");
        Ok(())
    }

    /// A cast to the same types does nothing, and one that undoes another gives that one's inputs.
    fn fold_cast(m: &Module, op: Op) -> Option<Folded> {
        let undone = || {
            let earlier = m.defined_by::<UnrealizedConversionCast>(*m.operands(op).first()?)?;
            m.results(earlier).eq(m.operands(op).iter().copied()).then_some(earlier.0)
        };
        let source = std::iter::once(op).chain(undone()).find(|&cast| m.operand_types(cast) == m.result_types(op))?;
        Some(Folded::Many(m.operands(source).iter().map(|&value| value.into()).collect()))
    }
}

mod unknown {
    use crate::prelude::*;

    ops! {
        _UNLISTED;

        /// Any op of a dialect that is not registered. Nothing is known about what it does.
        Unregistered = "builtin.unregistered" (operands[*]: ANY) -> (results[*]: ANY)
            attrs(name = "<name>": StrAttr) optional(properties = "<properties>": AnyAttr)
            regions(regions[*]: ANY_REGION) successors(successors[*])
            {}
    }
}
