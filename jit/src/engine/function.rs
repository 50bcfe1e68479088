//! The handles through which compiled functions are called.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use spirula_ir::{Diagnostic, ErrorKind, Op};

use super::results::Results;
use super::writes;
use crate::Result;
use crate::data::{self, Argument, Arguments, Form, Frame, Holder, Kind, Parameters, Signature, Value};
use crate::runtime::{
    Call, CancelToken, Code, Entry, Finished, HostProgram, HostRun, Interruptions, Launcher, not_interruptible,
};

/// A compiled function whose types are checked at each call; see [`Engine::get`](crate::Engine::get).
///
/// It keeps its engine's code and globals alive, so a cache can hold it. Clones are cheap.
#[derive(Clone)]
pub struct Callable {
    export: Arc<Export>,
    interruptions: Interruptions,
    /// Whether the handle has a token or a deadline that the code does not poll.
    is_deaf: bool,
}

struct Export {
    code: Arc<Code>,
    /// Its position among the code's entries.
    entry: usize,
    signature: Signature,
    /// For each argument, an op that may write it.
    writers: Vec<Option<Op>>,
}

impl Callable {
    pub(crate) fn new(code: Arc<Code>, entry: usize) -> Result<Self> {
        let (m, &Entry { function, argument_words, result_words, .. }) = (&code.module, &code.entries[entry]);
        let signature = Signature::of(m, function).map_err(|error| m.report(error))?;
        let words = |kinds: &[Kind]| kinds.iter().map(Kind::word_count).sum::<usize>();
        if (words(&signature.inputs), words(&signature.results)) != (argument_words, result_words) {
            let error = m.op_error(function, format!("has the type {signature}, which cannot be called from Rust"));
            return Err(m.report(error.or_kind(ErrorKind::Unsupported)));
        }
        let mut writers = Vec::new();
        let mut parameters = m.entry_block(m.region(function, 0)).map_or(&[][..], |body| m.arguments(body));
        for kind in &signature.inputs {
            let (is_memref, own) = (matches!(kind, Kind::MemRef(_)), parameters.first());
            writers.push(own.filter(|_| is_memref).and_then(|&buffer| writes::possible_writer(&code, buffer)));
            parameters = parameters.get(if is_memref { kind.word_count() } else { 1 }..).unwrap_or(&[]);
        }
        let interruptions = code.options.interruptions.clone();
        Ok(Self { export: Arc::new(Export { code, entry, signature, writers }), interruptions, is_deaf: false })
    }

    /// The types of its arguments and results.
    pub fn signature(&self) -> &Signature {
        &self.export.signature
    }

    /// Whether it may write the argument at `position`, which must then be passed as `&mut`.
    pub fn writes(&self, position: usize) -> bool {
        self.export.writers.get(position).is_some_and(Option::is_some)
    }

    /// Runs the function on this thread. The arguments are a `Vec` of [`Argument`]s, or a tuple.
    pub fn call<'a>(&self, arguments: impl Arguments<'a>) -> Result<Vec<Value>> {
        let signature = self.signature();
        let mut frame = Frame::of(arguments, signature, self.name(), |position| self.writes(position))?;
        let take = |mut words: &[u64], call: &Finished| {
            let value = |kind: &Kind| match *kind {
                Kind::Value(ty) => {
                    Value::of_words(ty, words.split_off(..kind.word_count()).expect("they were counted"))
                }
                // SAFETY: it is a result of the call, and the list is handed on only when it is whole.
                Kind::MemRef(ref memref) => unsafe { call.value(&memref.take(&mut words)) },
            };
            signature.results.iter().map(value).collect()
        };
        // SAFETY: the frame has matched each argument's type, shape and mutability.
        unsafe { self.run(&mut frame, take) }
    }

    /// As [`Self::call`], with results of Rust types. A [`Buffer`](crate::Buffer) among them stays on its device.
    pub fn call_returning<'a, R: Results>(&self, arguments: impl Arguments<'a>) -> Result<R> {
        let (signature, name) = (self.signature(), self.name());
        if !Form::all_stand_for(R::FORMS, &signature.results) {
            let message = format!("'{name}' has the type {signature}, and does not give {}", Form::list(R::FORMS));
            return Err(ErrorKind::InvalidArgument.error(message));
        }
        let mut frame = Frame::of(arguments, signature, name, |position| self.writes(position))?;
        // SAFETY: the frame has matched the arguments, and the results were matched above.
        unsafe { self.run(&mut frame, |words, call| R::take_all(&signature.results, words, call)) }
    }

    /// A handle whose calls also end, with an error, once `token` is cancelled. Other calls go on.
    ///
    /// The engine must be [`interruptible`](crate::Options::interruptible).
    #[must_use]
    pub fn cancellable(&self, token: &CancelToken) -> Self {
        self.interrupted_by(|by| by.tokens.push(token.clone()))
    }

    /// A handle whose calls end with an error at `deadline`. The engine must be
    /// [`interruptible`](crate::Options::interruptible).
    #[must_use]
    pub fn deadline(&self, deadline: Instant) -> Self {
        self.interrupted_by(|by| by.deadline = Some(deadline))
    }

    fn interrupted_by(&self, add: impl FnOnce(&mut Interruptions)) -> Self {
        let mut handle = Self { is_deaf: !self.export.code.options.interruptible, ..self.clone() };
        add(&mut handle.interruptions);
        handle
    }

    /// The same function with Rust types, if it has the parameters `P` and the results `R`.
    pub fn typed<P: Parameters, R: Results>(self) -> Result<Function<P, R>> {
        let (Export { code, signature, writers, .. }, name) = (&*self.export, self.name());
        let (m, loc) = (&code.module, code.module.loc(self.entry().function));
        if !Form::all_stand_for(P::FORMS, &signature.inputs) || !Form::all_stand_for(R::FORMS, &signature.results) {
            let message = format!("'{name}' has the type {signature}, not {}", Form::signature(P::FORMS, R::FORMS));
            return Err(m.report(Diagnostic::error(loc, message).or_kind(ErrorKind::InvalidArgument)));
        }
        for (position, (form, writer)) in P::FORMS.iter().zip(writers).enumerate() {
            if let Some(writer) = writer.filter(|_| form.holder == Holder::Shared) {
                return Err(m.report(data::read_only(position, loc).label(m.loc(writer), "this may write it")));
            }
        }
        Ok(Function { callable: self, types: PhantomData })
    }

    fn entry(&self) -> &Entry {
        &self.export.code.entries[self.export.entry]
    }

    fn name(&self) -> &str {
        self.export.code.module.symbol_text(self.entry().function)
    }

    /// # Safety
    ///
    /// The frame must hold the function's arguments, each writable if the function may write it.
    #[inline]
    unsafe fn run<T>(&self, frame: &mut Frame, take: impl FnOnce(&[u64], &Finished) -> Result<T>) -> Result<T> {
        if self.is_deaf {
            return Err(not_interruptible());
        }
        // SAFETY: the caller's promise.
        self.interruptions.watch(|cancel| unsafe { Call::invoke(&self.export.code, self.entry(), frame, cancel, take) })
    }
}

impl HostProgram for Callable {
    fn call(&self, arguments: Vec<Argument>) -> Result<HostRun> {
        let busy_time = || self.export.code.launcher.as_ref().map_or(Duration::ZERO, Launcher::busy_time);
        let earlier = busy_time();
        Ok(HostRun { results: Callable::call(self, arguments)?, kernel_time: busy_time() - earlier })
    }
}

/// A compiled function with the parameters `P` and the results `R`; see [`Engine::function`](crate::Engine::function).
///
/// Like a [`Callable`], it keeps its engine alive.
pub struct Function<P, R> {
    callable: Callable,
    types: PhantomData<fn(P) -> R>,
}

impl<P: Parameters, R: Results> Function<P, R> {
    /// Runs the function on this thread. Buffers are not copied, unless a GPU needs them.
    ///
    /// Fails if a shape does not fit, or the program has a fault. What the program allocated is
    /// freed in either case.
    #[inline]
    pub fn call(&self, arguments: P::Borrowed<'_>) -> Result<R> {
        let (mut frame, signature) = (Frame::default(), self.callable.signature());
        P::push(arguments, &signature.inputs, &mut frame)?;
        // SAFETY: `typed` matched the types and found that no shared slice is written, and `push` matched the shapes.
        unsafe { self.callable.run(&mut frame, |words, call| R::take_all(&signature.results, words, call)) }
    }

    /// As [`Callable::cancellable`].
    #[must_use]
    pub fn cancellable(&self, token: &CancelToken) -> Self {
        Self { callable: self.callable.cancellable(token), types: PhantomData }
    }

    /// As [`Callable::deadline`].
    #[must_use]
    pub fn deadline(&self, deadline: Instant) -> Self {
        Self { callable: self.callable.deadline(deadline), types: PhantomData }
    }
}

impl<P, R> Clone for Function<P, R> {
    fn clone(&self) -> Self {
        Self { callable: self.callable.clone(), types: PhantomData }
    }
}

impl std::fmt::Debug for Callable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.name(), self.signature())
    }
}

impl<P, R> std::fmt::Debug for Function<P, R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.callable.fmt(f)
    }
}
