//! The dialects that programs and passes may use, and how those that spirula lacks come to run.

use spirula::Module;
use spirula::ir::{ParseOptions, Pipeline, Registry};

use super::Finding;

#[derive(Clone)]
pub(super) struct Language {
    pub registry: Registry,
    /// Replaces the user's ops with built-in ones, and so says what they mean.
    pub lowering: Pipeline,
}

impl Default for Language {
    fn default() -> Language {
        Language { registry: spirula::dialects::registry(), lowering: Pipeline::new() }
    }
}

impl Language {
    pub fn parse(&self, text: &str) -> spirula::Result<Module> {
        Module::parse(text, self.registry.clone(), ParseOptions::default())
    }

    /// A copy that has only built-in ops.
    pub fn lower(&self, module: &Module) -> Result<Module, Finding> {
        let mut m = module.clone();
        let lowered = self.lowering.run(&mut m).and_then(|()| m.verify());
        lowered.map_err(|error| Finding::of_error("cannot be lowered", m.report(error)))?;
        Ok(m)
    }
}
