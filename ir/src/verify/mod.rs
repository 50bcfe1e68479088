//! The verifier.
//!
//! It first checks every op against its declaration, and the SSA rules. Only then does it call the
//! ops' own hooks, which can therefore use any accessor on any op.

mod declaration;
mod structure;

pub(crate) use self::declaration::check_inputs;
use crate::function::ARG_ATTRS;
use crate::{Attr, Dialect, ErrorKind, Module, Name, Op, Result, SymbolTables, Traits};

/// The advice for a value that is used outside its region.
pub(crate) const LEAVES_AS_RESULT: &str =
    "a value leaves the loop, branch or function that defines it only as a result";

impl Module {
    /// Checks the whole module. It needs `&mut` only to intern the types that it compares with.
    pub fn verify(&mut self) -> Result<()> {
        self.verify_op(self.root())
    }

    /// Checks an op and all that it holds.
    pub fn verify_op(&mut self, root: impl Into<Op>) -> Result<()> {
        self.first_flaw(root.into()).map_err(|flaw| flaw.or_kind(ErrorKind::InvalidIr))
    }

    fn first_flaw(&mut self, root: Op) -> Result<()> {
        let with_hooks = structure::check(self, root)?;
        for &op in &with_hooks {
            self.def(op).verify.map_or(Ok(()), |verify| verify(self, op))?;
            if self.def(op).infer.is_some() {
                declaration::check_inferred_results(self, op)?;
            }
            check_dialect_attrs(self, op)?;
        }
        let mut symbols = SymbolTables::new();
        with_hooks
            .iter()
            .try_for_each(|&op| self.def(op).verify_symbols.map_or(Ok(()), |verify| verify(self, op, &mut symbols)))
    }
}

/// Whether [`Module::verify_op`] has more to do for an op than check its declaration.
#[inline]
fn has_hooks(m: &Module, op: Op) -> bool {
    let def = m.def(op);
    let has_attrs = m.discardable_attrs(op).is_some() || def.traits.contains(Traits::FUNCTION);
    has_attrs || def.verify.is_some() || def.infer.is_some() || def.verify_symbols.is_some()
}

/// The entries of a dictionary whose names have a registered dialect's prefix.
fn dialect_entries(m: &Module, dictionary: Attr) -> Vec<(&'static Dialect, Name, Attr)> {
    let owner = |name| m.registry().dialect(m.str(name).split_once('.')?.0);
    m.entries(dictionary).iter().filter_map(|&(name, attr)| Some((owner(name)?, name, attr))).collect()
}

#[inline]
fn check_dialect_attrs(m: &mut Module, op: Op) -> Result<()> {
    if let Some(attrs) = m.discardable_attrs(op) {
        for (dialect, name, attr) in dialect_entries(m, attrs) {
            dialect.verify_attr.map_or(Ok(()), |verify| verify(m, op, name, attr))?;
        }
    }
    for index in 0..if m.has(op, Traits::FUNCTION) { m.signature(op).inputs.len() } else { 0 } {
        for (dialect, name, attr) in m.attrs_at(op, ARG_ATTRS, index).map_or(Vec::new(), |it| dialect_entries(m, it)) {
            dialect.verify_argument_attr.map_or(Ok(()), |verify| verify(m, op, index, name, attr))?;
        }
    }
    Ok(())
}
