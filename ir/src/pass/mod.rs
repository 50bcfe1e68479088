//! Passes, and pipelines that run them on nested ops.

mod options;
mod registry;

use std::sync::Arc;

pub use self::options::PassOptions;
pub use self::registry::{PassDef, PassRegistry};
use crate::{Module, Op, Result};

type Run = Arc<dyn Fn(&mut Module, Op) -> Result<()> + Send + Sync>;

#[derive(Clone)]
enum Stage {
    Pass(&'static str, Run),
    /// A check of the root, which is no pass of its own.
    Guard(Run),
    /// A pipeline for each op of this name, or of any isolated kind, directly inside the root.
    Nested(Option<String>, Pipeline),
}

/// Watches a pipeline run. A failure stops the pipeline.
#[allow(unused_variables, reason = "the defaults ignore their arguments")]
pub trait Instrument {
    /// A pass is about to run on `root`.
    fn before(&mut self, pass: &'static str, m: &mut Module, root: Op) -> Result<()> {
        Ok(())
    }
    /// A pass has run on `root`.
    fn after(&mut self, pass: &'static str, m: &mut Module, root: Op) -> Result<()> {
        Ok(())
    }
}

/// Watches nothing.
impl Instrument for () {}

/// Named passes in order. A pass is any function from a module and the op to work inside.
#[derive(Clone, Default)]
pub struct Pipeline {
    stages: Vec<Stage>,
}

impl Pipeline {
    /// No passes.
    pub fn new() -> Pipeline {
        Pipeline::default()
    }

    /// Adds a pass.
    pub fn pass(
        mut self,
        name: &'static str,
        run: impl Fn(&mut Module, Op) -> Result<()> + Send + Sync + 'static,
    ) -> Pipeline {
        self.stages.push(Stage::Pass(name, Arc::new(run)));
        self
    }

    /// Adds a pass if `wanted`.
    pub fn pass_if(
        self,
        wanted: bool,
        name: &'static str,
        run: impl Fn(&mut Module, Op) -> Result<()> + Send + Sync + 'static,
    ) -> Pipeline {
        if wanted { self.pass(name, run) } else { self }
    }

    /// Adds the passes of another pipeline.
    pub fn then(mut self, next: Pipeline) -> Pipeline {
        self.stages.extend(next.stages);
        self
    }

    /// Adds a pipeline that runs on each op of this full name directly inside the root; `any` stands
    /// for each isolated op.
    pub fn nest(mut self, op_name: &str, inner: Pipeline) -> Pipeline {
        self.stages.push(Stage::Nested((op_name != "any").then(|| op_name.to_owned()), inner));
        self
    }

    /// Runs the passes on the module's root.
    pub fn run(&self, m: &mut Module) -> Result<()> {
        self.run_on(m, m.root(), &mut ())
    }

    /// Runs the passes on `root`, and tells `instrument` of each.
    pub fn run_on(&self, m: &mut Module, root: Op, instrument: &mut dyn Instrument) -> Result<()> {
        for stage in &self.stages {
            match stage {
                Stage::Pass(name, run) => {
                    instrument.before(name, m, root)?;
                    run(m, root)?;
                    instrument.after(name, m, root)?;
                }
                Stage::Guard(check) => check(m, root)?,
                Stage::Nested(name, inner) => {
                    let is_anchor = |&op: &Op| {
                        name.as_ref().map_or(m.has(op, crate::Traits::ISOLATED), |name| m.op_name(op) == name)
                    };
                    let anchors: Vec<Op> = m.children(root).filter(is_anchor).collect();
                    anchors.into_iter().try_for_each(|anchor| inner.run_on(m, anchor, instrument))?;
                }
            }
        }
        Ok(())
    }
}
