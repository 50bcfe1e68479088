//! Compile once, call many times.

mod build;
mod writes;

use std::marker::PhantomData;

use rustc_hash::FxHashMap;
use spirula_dialects::func;
use spirula_ir::{Diagnostic, Module, Op};

pub(crate) use self::build::{Job, Lowering};
use crate::Result;
use crate::data::{self, Form, Frame, Holder, Parameters, Results, Signature};
use crate::runtime::{Call, Code, Entry, Options};

/// The machine code of a module's public functions, and its kernels on their device.
///
/// Any number of threads may call it at once; they share only the module's globals. A call that
/// fails leaves the engine usable. Dropping the engine frees its code.
pub struct Engine {
    code: Code,
    /// The position of each public function among the code's entries.
    exports: FxHashMap<String, usize>,
}

impl Engine {
    /// Compiles the public functions of `module`, and all that they reach.
    pub fn new(mut module: Module, options: &Options) -> Result<Self> {
        module.verify().map_err(|error| module.report(error))?;
        let m = &module;
        let is_export = |&op: &Op| m.is::<func::Func>(op) && m.visibility(op) == "public";
        let names: Vec<_> = m.children(m.root()).filter(is_export).filter_map(|op| m.symbol_name(op)).collect();
        let exports = names.iter().map(|&name| m.str(name).to_owned()).zip(0..).collect();
        let code = Job { entries: &names, runs_once: false, lowering: None, options }.compile(module)?;
        Ok(Self { code, exports })
    }

    /// A public function, if it has the parameters `P` and the results `R`.
    ///
    /// A memref that the function may write must be `&mut [T]` or a [`ViewMut`](crate::ViewMut).
    pub fn function<P: Parameters, R: Results>(&self, name: &str) -> Result<Function<'_, P, R>> {
        let m = &self.code.module;
        let Some(entry) = self.exports.get(name).map(|&entry| &self.code.entries[entry]) else {
            let unknown =
                Diagnostic::error(spirula_ir::Loc::UNKNOWN, format!("there is no public function named '{name}'"));
            return Err(unknown.suggest(name, self.exports.keys().map(String::as_str)).into());
        };
        let signature = Signature::of(m, entry.function).map_err(|error| m.report(error))?;
        let words = |kinds: &[data::Kind]| kinds.iter().map(data::Kind::word_count).sum::<usize>();
        if !Form::all_stand_for(P::FORMS, &signature.inputs)
            || !Form::all_stand_for(R::FORMS, &signature.results)
            || (words(&signature.inputs), words(&signature.results)) != (entry.argument_words, entry.result_words)
        {
            let message = format!("'{name}' has the type {signature}, not {}", Form::signature(P::FORMS, R::FORMS));
            return Err(m.report(Diagnostic::error(m.loc(entry.function), message)));
        }
        self.check_read_only(entry, &signature, P::FORMS)?;
        Ok(Function { code: &self.code, entry, signature, types: PhantomData })
    }

    fn check_read_only(&self, entry: &Entry, signature: &Signature, forms: &[Form]) -> Result<()> {
        let m = &self.code.module;
        let mut parameter = 0;
        for (position, (kind, form)) in signature.inputs.iter().zip(forms).enumerate() {
            if form.holder == Holder::Shared
                && let Some(writer) =
                    writes::possible_writer(&self.code, m.arguments(m.body(entry.function))[parameter])
            {
                let error = data::read_only(position, m.loc(entry.function));
                return Err(m.report(error.label(m.loc(writer), "this may write it")));
            }
            parameter += if kind.scalar().is_some() { 1 } else { kind.word_count() };
        }
        Ok(())
    }
}

/// A compiled function with the parameters `P` and the results `R`; see [`Engine::function`].
pub struct Function<'e, P, R> {
    code: &'e Code,
    entry: &'e Entry,
    signature: Signature,
    types: PhantomData<fn(P) -> R>,
}

impl<P: Parameters, R: Results> Function<'_, P, R> {
    /// Runs the function on this thread. Buffers are not copied, unless a GPU needs them.
    ///
    /// Fails if a shape does not fit, or the program has a fault. What the program allocated is
    /// freed in either case.
    #[inline]
    pub fn call(&self, arguments: P::Borrowed<'_>) -> Result<R> {
        let mut frame = Frame::default();
        P::push(arguments, &self.signature.inputs, &mut frame)?;
        if frame.words.len() < self.entry.result_words {
            frame.words.resize(self.entry.result_words, 0);
        }
        let call = Call::new(self.code, &frame.borrowed);
        // SAFETY: `Engine::function` matched the types and found that no shared slice is written,
        // and `push` matched the shapes. The results are copied while `call` keeps their memory.
        unsafe {
            call.run(self.entry, &mut frame.words, None)?;
            R::copy_all(&self.signature.results, &frame.words)
        }
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").field("functions", &self.exports.keys()).finish_non_exhaustive()
    }
}

impl<P, R> std::fmt::Debug for Function<'_, P, R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Function{}", self.signature)
    }
}
