//! The user's definitions of functions.

use std::ffi::{OsStr, c_void};
use std::path::Path;
use std::sync::Arc;

use libloading::Library;
use rustc_hash::FxHashMap;
use spirula_ir::{Error, Module, Op, key};

use super::Body;
use super::closure::{Closure, Source};
use super::untyped::Untyped;
use crate::Result;
use crate::data::{Argument, Signature, Value};

/// The libraries of `mlir-runner` whose functions are built in.
const BUILT_IN_LIBRARIES: [&str; 6] = [
    "mlir_runner_utils",
    "mlir_c_runner_utils",
    "mlir_float16_utils",
    "mlir_vulkan_runtime",
    "mlir_spirv_cpu_runtime",
    "mlir_async_runtime",
];

/// Definitions for the functions that programs declare without a body.
///
/// They take precedence over the built-in runner functions, and closures over C functions.
#[derive(Clone, Default)]
pub struct Symbols(Option<Arc<Definitions>>);

#[derive(Clone, Default)]
struct Definitions {
    closures: FxHashMap<String, Body>,
    c_functions: FxHashMap<String, usize>,
    libraries: Vec<Arc<Library>>,
}

impl Symbols {
    /// No definitions.
    pub fn new() -> Self {
        Self::default()
    }

    fn definitions(&mut self) -> &mut Definitions {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    /// Defines `name` as a closure, whose types are checked against the declaration.
    ///
    /// If it panics or returns an `Err`, the running call ends with an error.
    pub fn define<Inputs, Output>(&mut self, name: &str, closure: impl Closure<Inputs, Output>) -> &mut Self {
        self.definitions().closures.insert(name.to_owned(), Body::Closure(Arc::new(closure.erase())));
        self
    }

    /// Defines `name` as a closure that fits any declaration of numbers and memrefs. It gets that signature and a copy
    /// of each argument, and gives a number for each result. If it `writes`, the copies are written back.
    pub fn define_untyped(
        &mut self,
        name: &str,
        writes: bool,
        closure: impl Fn(&Signature, &mut [Value]) -> Result<Vec<Argument<'static>>, Box<Source>> + Send + Sync + 'static,
    ) -> &mut Self {
        let untyped = Untyped { body: Box::new(closure), writes };
        self.definitions().closures.insert(name.to_owned(), Body::Untyped(Arc::new(untyped)));
        self
    }

    /// Defines a C function, which is called with the conventions of MLIR's LLVM lowering. One that
    /// is declared with `llvm.emit_c_interface` has the name `_mlir_ciface_NAME`.
    ///
    /// # Safety
    ///
    /// The function must outlive all code that is compiled with these symbols, must fit each
    /// declaration of it, and must be safe to call with whatever those programs pass. A program that
    /// passes memrefs to or from C allocates with `malloc`, so it must not use a buffer that either side has freed.
    pub unsafe fn define_c(&mut self, name: &str, function: *const c_void) -> &mut Self {
        self.definitions().c_functions.insert(name.to_owned(), function.expose_provenance());
        self
    }

    /// Defines all C functions of a shared library. MLIR's own runner libraries are not opened, as
    /// the built-in functions stand in for them.
    ///
    /// # Safety
    ///
    /// The library must be safe to load, and each function of it as in [`Self::define_c`].
    pub unsafe fn load_library(&mut self, path: impl AsRef<Path>) -> Result<&mut Self> {
        let path = path.as_ref();
        let file = path.file_name().and_then(OsStr::to_str).unwrap_or("");
        let stem = file.strip_prefix("lib").unwrap_or(file).split('.').next();
        if stem.is_some_and(|stem| BUILT_IN_LIBRARIES.contains(&stem)) {
            return Ok(self);
        }
        // The system looks for a bare name only in its own folders.
        let local = path.canonicalize().ok();
        // SAFETY: the caller's promise.
        let library = unsafe { Library::new(local.as_deref().unwrap_or(path)) };
        let library = library.map_err(|error| Error::new(format!("cannot load '{}': {error}", path.display())))?;
        self.definitions().libraries.push(Arc::new(library));
        Ok(self)
    }

    pub(super) fn closure(&self, name: &str) -> Option<Body> {
        self.0.as_ref()?.closures.get(name).cloned()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|definitions| definitions.closures.keys()).map(String::as_str)
    }

    pub(crate) fn has_foreign_code(&self) -> bool {
        self.0.as_ref().is_some_and(|it| !it.c_functions.is_empty() || !it.libraries.is_empty())
    }

    /// Whether a C function is the definition of a declared one.
    pub(crate) fn defines_in_c(&self, m: &Module, declaration: Op) -> bool {
        let name = m.symbol_name(declaration).map_or("", |name| m.str(name));
        let prefix = if m.attr(declaration, key!("llvm.emit_c_interface")).is_some() { "_mlir_ciface_" } else { "" };
        self.foreign(&[prefix, name].concat()).is_some()
    }

    /// The address of the C function with this symbol, unless a closure takes its place.
    pub(crate) fn foreign(&self, symbol: &str) -> Option<usize> {
        let definitions = self.0.as_ref()?;
        if definitions.closures.contains_key(symbol.strip_prefix("_mlir_ciface_").unwrap_or(symbol)) {
            return None;
        }
        let in_library = |library: &Arc<Library>| {
            // SAFETY: only the address is read.
            unsafe { library.get::<*const c_void>(symbol.as_bytes()) }.ok().map(|function| function.expose_provenance())
        };
        definitions.c_functions.get(symbol).copied().or_else(|| definitions.libraries.iter().find_map(in_library))
    }
}
