//! The parser. It reads bytes directly, with no token stream: after each step it stands on the
//! first byte of the next token.

mod affine;
mod ahead;
mod attrs;
mod dense;
mod file;
mod foreign;
mod hex;
mod operands;
mod ops;
mod regions;
mod repeats;
mod scan;
mod scopes;
mod state;
mod types;
mod words;

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::ahead::Ahead;
use self::file::Aliases;
pub use self::operands::{Argument, Operand};
use self::repeats::Repeats;
use self::scopes::Scopes;
pub use self::state::{Group, OpState};
use super::MAX_NESTING;
use crate::{Attr, Diagnostic, Error, Loc, Module, OpDef, Registry, Result, Source, Type};

/// How to read a text.
#[derive(Clone, Copy, Debug, Default)]
pub struct ParseOptions {
    /// Accepts ops, types and attributes of dialects that are not registered.
    pub allow_unregistered: bool,
    /// What turns `allow_unregistered` on, such as a tool's flag. An error names it where it would help.
    pub unregistered_switch: Option<&'static str>,
    /// Makes the text's only op the root, whatever it is, rather than wrapping it in a module.
    pub no_implicit_module: bool,
    /// Leaves out the verifier. Passes and printing expect a module that verifies.
    pub skip_verification: bool,
}

/// Reads text. Hand-written syntax gets one; it dereferences to the [`Module`] being built.
pub struct Parser<'a> {
    module: &'a mut Module,
    text: &'a str,
    position: usize,
    options: ParseOptions,
    depth: usize,
    /// The greatest `depth` so far, counting what aliases stand for.
    deepest: usize,
    scopes: Scopes<'a>,
    aliases: Aliases<'a>,
    default_dialect: &'static str,
    /// By the name as it was written, which lacks the prefix in an op of the default dialect.
    op_names: FxHashMap<&'a [u8], &'static OpDef>,
    /// Types with brackets by their text, each with how deep it nests, as most programs repeat a few.
    known_types: FxHashMap<&'a [u8], (Type, usize)>,
    /// The states of finished ops, kept for their memory.
    #[allow(clippy::vec_box, reason = "a state moves in and out for every op")]
    spare_states: Vec<Box<OpState>>,
    repeats: Option<Box<Repeats>>,
    /// Whether the op at hand was read by more than the text of its line, so that no other line repeats it.
    is_unrepeatable: Cell<bool>,
    /// Whether an error would only be dropped, so that it needs no message.
    is_attempting: bool,
    distinct: FxHashMap<u64, Attr>,
    ahead: Ahead,
}

impl Deref for Parser<'_> {
    type Target = Module;
    #[inline]
    fn deref(&self) -> &Module {
        self.module
    }
}

impl DerefMut for Parser<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Module {
        self.module
    }
}

impl Module {
    /// Reads and verifies a text.
    pub fn parse(source: impl Into<Source>, registry: Registry, options: ParseOptions) -> Result<Module, Error> {
        let source = Arc::new(source.into());
        if source.text().len() > Loc::MAX_OFFSET {
            return Err(Error::new(format!("{} is larger than the limit of 2 GiB", source.name())));
        }
        let mut m = Module::new(registry);
        m.source = source.clone();
        let mut p = Parser::new(&mut m, source.text(), options);
        let parsed = match Ahead::find_start(p.text, p.registry()) {
            Some(start) => std::thread::scope(|scope| {
                p.ahead = Ahead::spawn(scope, source.text(), start, p.registry().clone(), options);
                p.file()
            }),
            None => p.file(),
        };
        drop(p);
        match parsed.and_then(|()| if options.skip_verification { Ok(()) } else { m.verify() }) {
            Ok(()) => Ok(m),
            Err(diagnostic) => Err(m.report(diagnostic.or_kind(crate::ErrorKind::InvalidIr))),
        }
    }

    /// Reads a whole text as one attribute.
    pub fn parse_attr(&mut self, text: &str) -> Result<Attr> {
        self.parse_fragment(text, |p| p.attr())
    }

    /// Reads a whole text as one type.
    pub fn parse_type(&mut self, text: &str) -> Result<Type> {
        self.parse_fragment(text, |p| p.ty())
    }

    fn parse_fragment<T>(&mut self, text: &str, read: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
        let mut p = Parser::new(self, text, ParseOptions::default());
        let read = read(&mut p).and_then(|it| if p.at_end() { Ok(it) } else { Err(p.expected("the end")) });
        // The place would be one in the module's own source, which this text is not.
        read.map_err(|error| Diagnostic::error(Loc::UNKNOWN, format!("in '{text}': {}", error.message())))
    }
}

impl<'a> Parser<'a> {
    fn new(module: &'a mut Module, text: &'a str, options: ParseOptions) -> Parser<'a> {
        let mut p = Parser {
            module,
            text,
            position: if text.starts_with('\u{FEFF}') { '\u{FEFF}'.len_utf8() } else { 0 },
            options,
            depth: 0,
            deepest: 0,
            scopes: Scopes::default(),
            aliases: Aliases::default(),
            default_dialect: "builtin",
            op_names: FxHashMap::with_capacity_and_hasher(56, Default::default()),
            known_types: FxHashMap::default(),
            spare_states: Vec::new(),
            repeats: Repeats::for_text(text),
            is_unrepeatable: Cell::new(false),
            is_attempting: false,
            distinct: FxHashMap::default(),
            ahead: Ahead::NONE,
        };
        p.advance(0);
        p
    }

    /// The place of the next token.
    #[inline]
    pub fn loc(&self) -> Loc {
        Loc::at_offset(self.position)
    }

    /// An error at the next token.
    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.loc(), message)
    }

    /// The error "expected `what`", at the end of the last token if the next is on a later line.
    #[cold]
    pub fn expected(&self, what: &str) -> Diagnostic {
        if self.is_attempting {
            return self.error("");
        }
        let mut before = &self.text[..self.position];
        while let Some((earlier, line)) = before.rsplit_once('\n').filter(|(_, line)| line.trim().is_empty()) {
            let start = earlier.rfind('\n').map_or(0, |at| at + 1);
            let comment = earlier[start..].find("//").map_or(earlier.len(), |at| start + at);
            before = &before[..comment.min(before.len() - line.len())];
        }
        let place = if before.trim().is_empty() { self.position } else { before.trim_end().len() };
        Diagnostic::error(Loc::at_offset(place), format!("expected {what}"))
    }

    /// Reads something that may nest, and refuses it past [`MAX_NESTING`].
    #[inline]
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.reach_depth(self.depth + 1)?;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    #[inline]
    fn reach_depth(&mut self, depth: usize) -> Result<()> {
        self.deepest = self.deepest.max(depth);
        self.check_depth(depth)
    }

    #[inline]
    fn check_depth(&self, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            Err(self.error(format!("nesting is deeper than the limit of {MAX_NESTING}")))
        } else {
            Ok(())
        }
    }

    /// Tries `read`, and goes back to where it started if that fails. It must not read regions.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        let (start, was_attempting) = (self.position, std::mem::replace(&mut self.is_attempting, true));
        let outcome = read(self).ok();
        self.is_attempting = was_attempting;
        if outcome.is_none() && self.position != start {
            self.is_unrepeatable.set(true);
            self.position = start;
        }
        outcome
    }

    /// Reads `open`, something, and `close`.
    #[inline]
    pub fn within<T>(&mut self, open: &str, close: &str, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(open)?;
        let inside = read(self)?;
        self.expect(close)?;
        Ok(inside)
    }

    /// Reads one item or more, with commas between them.
    #[inline]
    pub fn separated<T, C: Default + Extend<T>>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<C> {
        let mut items = C::default();
        loop {
            items.extend([item(self)?]);
            if !self.eat(",") {
                return Ok(items);
            }
        }
    }

    /// Reads `open`, any number of items with commas between them, and `close`. Collect into `()`
    /// to keep nothing.
    #[inline]
    pub fn list<T, C: Default + Extend<T>>(
        &mut self,
        open: &str,
        close: &str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<C> {
        self.within(open, close, |p| if p.at(close) { Ok(C::default()) } else { p.separated(item) })
    }
}
