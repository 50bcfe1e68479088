//! Compile once, call many times.

mod build;
mod function;
mod results;
mod writes;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use spirula_dialects::func;
use spirula_ir::{Diagnostic, ErrorKind, Loc, Module, Op};

pub(crate) use self::build::Job;
pub use self::function::{Callable, Function};
pub use self::results::{Array, Results, Returned};
use crate::Result;
use crate::data::Parameters;
use crate::prepare::compiling;
use crate::runtime::{Code, Options};

/// The machine code of a module's public functions, and its kernels on their device.
///
/// Any number of threads may call it at once; they share only the module's globals. A call that
/// fails leaves the engine usable. The code is freed with the last of the engine and its functions.
pub struct Engine {
    code: Arc<Code>,
    /// The position of each public function among the code's entries, and its handle once it was asked for.
    exports: BTreeMap<String, (usize, OnceLock<Result<Callable>>)>,
}

impl Engine {
    /// Compiles the public functions of `module`, and all that they reach.
    pub fn new(mut module: Module, options: &Options) -> Result<Self> {
        compiling(|| {
            module.verify().map_err(|error| module.report(error))?;
            let m = &module;
            let is_export = |&op: &Op| m.is::<func::Func>(op) && m.visibility(op) == "public";
            let names: Vec<_> = m.children(m.root()).filter(is_export).filter_map(|op| m.symbol_name(op)).collect();
            let exports = names.iter().zip(0..).map(|(&name, entry)| (m.str(name).into(), (entry, OnceLock::new())));
            let exports = exports.collect();
            let code = Job { entries: &names, runs_once: false, lowering: None, options }.compile(module)?;
            Ok(Self { code: Arc::new(code), exports })
        })
    }

    /// The name of each public function, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.exports.keys().map(String::as_str)
    }

    /// A public function, to call on a list of arguments.
    pub fn get(&self, name: &str) -> Result<Callable> {
        let (entry, handle) = self.exports.get(name).ok_or_else(|| {
            let unknown = Diagnostic::error(Loc::UNKNOWN, format!("there is no public function named '{name}'"));
            unknown.suggest(name, self.names()).or_kind(ErrorKind::InvalidArgument)
        })?;
        handle.get_or_init(|| Callable::new(self.code.clone(), *entry)).clone()
    }

    /// A public function, if it has the parameters `P` and the results `R`.
    ///
    /// A memref that the function may write must be `&mut [T]` or a [`ViewMut`](crate::ViewMut).
    pub fn function<P: Parameters, R: Results>(&self, name: &str) -> Result<Function<P, R>> {
        self.get(name)?.typed()
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").field("functions", &self.exports.keys()).finish_non_exhaustive()
    }
}
