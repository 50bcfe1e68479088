//! Passes, and pipelines that run them on nested ops.

mod options;
mod registry;
mod trace;

use std::fmt;
use std::sync::Arc;

pub use self::options::PassOptions;
pub use self::registry::{PassDef, PassList, PassRegistry};
pub use self::trace::{Trace, Tracer};
use crate::{Module, Op, Result, Traits};

type Run = Arc<dyn Fn(&mut Module, Op) -> Result<()> + Send + Sync>;

#[derive(Clone)]
enum Stage {
    /// A pass that a pipeline's text can name.
    Registered(&'static PassDef, PassOptions),
    Closure(&'static str, Run),
    /// A check of the root, which is no pass of its own.
    Guard(Run),
    Nested(Anchor, Pipeline),
}

/// Picks the ops directly inside the root that a nested pipeline runs on.
#[derive(Clone)]
struct Anchor {
    /// `None` for any isolated op.
    op_name: Option<String>,
    /// A discardable attribute that the op must have.
    attribute: Option<String>,
}

impl Anchor {
    /// Reads `any`, `func.func` or `func.func[attribute]`.
    fn parse(text: &str) -> Anchor {
        let (op_name, attribute) = match text.strip_suffix(']').and_then(|text| text.split_once('[')) {
            Some((op_name, attribute)) => (op_name.trim(), Some(attribute.trim().to_owned())),
            None => (text, None),
        };
        Anchor { op_name: (op_name != "any").then(|| op_name.to_owned()), attribute }
    }

    fn matches(&self, m: &Module, op: Op) -> bool {
        let has_attribute = |wanted: &String| {
            m.discardable_attrs(op).is_some_and(|all| m.entries(all).iter().any(|&(name, _)| m.str(name) == wanted))
        };
        self.attribute.as_ref().is_none_or(has_attribute)
            && self.op_name.as_ref().map_or(m.has(op, Traits::ISOLATED), |name| m.op_name(op) == name)
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.op_name.as_deref().unwrap_or("any"))?;
        self.attribute.iter().try_for_each(|attribute| write!(f, "[{attribute}]"))
    }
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
///
/// It displays as the text that [`PassRegistry::parse`] reads.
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
        self.stages.push(Stage::Closure(name, Arc::new(run)));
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
    /// for each isolated op. `func.func[name]` picks only those with the discardable attribute `name`.
    pub fn nest(mut self, op_name: &str, inner: Pipeline) -> Pipeline {
        self.stages.push(Stage::Nested(Anchor::parse(op_name), inner));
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
                Stage::Registered(pass, options) => {
                    instrument.before(pass.name, m, root)?;
                    (pass.run)(m, root, options)?;
                    instrument.after(pass.name, m, root)?;
                }
                Stage::Closure(name, run) => {
                    instrument.before(name, m, root)?;
                    run(m, root)?;
                    instrument.after(name, m, root)?;
                }
                Stage::Guard(check) => check(m, root)?,
                Stage::Nested(anchor, inner) => {
                    let anchors: Vec<Op> = m.children(root).filter(|&op| anchor.matches(m, op)).collect();
                    anchors.into_iter().try_for_each(|anchor| inner.run_on(m, anchor, instrument))?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut separator = "";
        for stage in &self.stages {
            match stage {
                Stage::Registered(pass, options) => write!(f, "{separator}{}{options}", pass.name)?,
                Stage::Closure(name, _) => write!(f, "{separator}{name}")?,
                Stage::Nested(anchor, inner) => write!(f, "{separator}{anchor}({inner})")?,
                Stage::Guard(_) => continue,
            }
            separator = ",";
        }
        Ok(())
    }
}
