//! The functions that programs declare without a body: the user's, and the built-in ones.

mod builtins;
mod closure;
mod environment;
mod libm;
mod memrefs;
mod random;
mod symbols;
mod untyped;

use std::sync::Arc;

use smallvec::SmallVec;
use spirula_ir::{Diagnostic, Module, Op};

use self::builtins::Builtin;
use self::closure::Erased;
pub use self::closure::{Closure, ClosureResult};
pub(crate) use self::environment::Environment;
pub(crate) use self::memrefs::print_memref;
pub use self::symbols::Symbols;
use self::untyped::Untyped;
use crate::Result;
use crate::data::{HostValue, Signature};
use crate::runtime::Options;

/// The bits of a host function's results, which are all scalars.
pub(crate) type Bits = SmallVec<[u128; 2]>;

/// A definition that fits its declaration.
pub(crate) struct HostFunction {
    signature: Signature,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Builtin(Builtin),
    Closure(Arc<Erased>),
    Untyped(Arc<Untyped>),
}

/// Finds the definition of a declared function, lowered or not.
pub(crate) fn resolve(m: &Module, declaration: Op, options: &Options) -> Result<HostFunction, Diagnostic> {
    let name = m.symbol_text(declaration);
    let error = |message: String| Diagnostic::error(m.loc(declaration), message);
    let body = options.symbols.closure(name).or_else(|| builtins::find(name).map(Body::Builtin));
    let body = body.ok_or_else(|| {
        error(format!("the function '{name}' has no body, and no symbol defines it"))
            .help("name its library with --shared-libs, or add it to the options' `Symbols`")
            .suggest(name, options.symbols.names())
    })?;
    let signature = Signature::of(m, declaration)?;
    let mismatch = match &body {
        Body::Builtin(builtin) => builtin.mismatch(&signature),
        Body::Closure(closure) => closure.mismatch(&signature),
        Body::Untyped(_) => Untyped::mismatch(&signature),
    };
    match mismatch {
        Some(defined) => Err(error(format!("'{name}' is declared as {signature}, but defined as {defined}"))),
        None => Ok(HostFunction { signature, body }),
    }
}

impl HostFunction {
    pub(crate) fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Whether it is a closure that is given memrefs.
    pub(crate) fn takes_slices(&self) -> bool {
        !matches!(self.body, Body::Builtin(_)) && self.signature.inputs.iter().any(|kind| kind.scalar().is_none())
    }

    /// Whether it may write to a memref that it is given.
    pub(crate) fn writes(&self) -> bool {
        match &self.body {
            Body::Builtin(builtin) => builtin.writes(),
            Body::Closure(closure) => closure.writes(),
            Body::Untyped(untyped) => untyped.writes,
        }
    }

    /// # Safety
    ///
    /// The arguments must fit the signature. Their buffers must be valid, and writable if
    /// [`Self::writes`].
    pub(crate) unsafe fn call(&self, arguments: &[HostValue], environment: &mut Environment) -> Result<Bits> {
        match &self.body {
            // SAFETY: the caller's promise.
            Body::Builtin(builtin) => unsafe { builtin.call(&self.signature, arguments, environment) },
            // SAFETY: the caller's promise.
            Body::Closure(closure) => unsafe { closure.call(arguments, environment) },
            // SAFETY: the caller's promise.
            Body::Untyped(untyped) => unsafe { untyped.call(&self.signature, arguments, environment) },
        }
    }
}
