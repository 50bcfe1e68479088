//! The faults after which a program can go on, so that one does not hide the rest. They fail the run at its end.

use rustc_hash::FxHashSet;
use spirula_ir::prelude::*;

use super::machine::Machine;

/// How many are listed. The run ends at the next.
const MAX_FINDINGS: usize = 100;

/// What tells a finding from others: its op, the other op that it involves if any, and its kind.
pub(super) type Site = (Op, Op, &'static str);

#[derive(Default)]
pub(super) struct Findings {
    listed: Vec<Diagnostic>,
    sites: FxHashSet<Site>,
    /// The same as places in the source, where one access may have become many ops.
    places: FxHashSet<(String, String, &'static str)>,
}

impl Machine<'_> {
    /// Lists a finding, unless its site has one.
    #[cold]
    pub(super) fn note_finding(&self, site: Site, describe: impl FnOnce() -> Diagnostic) -> Result<()> {
        let Findings { listed, sites, places } = &mut *self.findings.borrow_mut();
        let place = |op: Op| self.m.position(self.m.loc(op)).map_or_else(|| format!("{op:?}"), |it| it.to_string());
        if sites.insert(site) && places.insert((place(site.0), place(site.1), site.2)) {
            if listed.len() == MAX_FINDINGS {
                return Err(self.fault(site.0, format!("stopped after {MAX_FINDINGS} findings")));
            }
            listed.push(describe());
        }
        Ok(())
    }

    /// The outcome of a run: its findings in order, and then the error that ended it, if there are any.
    pub(super) fn conclude<T>(&self, outcome: Result<T>) -> Result<T> {
        match (self.findings.take().listed.into_iter().reduce(Diagnostic::and), outcome) {
            (None, outcome) => outcome,
            (Some(findings), outcome) => Err(outcome.err().into_iter().fold(findings, Diagnostic::and)),
        }
    }
}
