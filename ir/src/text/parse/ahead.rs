//! Reading the second half of a large text on a second thread.
//!
//! That thread starts at a function near the middle, and reads the ops from there on into a module of its own,
//! until it meets one that needs what came before. It does not know what the ops stand in, so it only guesses.
//! The first thread takes over an op if it comes to that op's very place, with no value in scope. It reads all
//! else itself, so the result and any error are those of one thread.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, Scope};

use super::file::{Located, MAX_ALIAS_EXPANSION};
use super::{ParseOptions, Parser};
use crate::text::is_word_byte;
use crate::{Block, MAX_NESTING, Module, Op, Point, Registry, Traits};

/// A shorter text is read before a thread would pay.
const MIN_TEXT_BYTES: usize = 256 << 10;
/// How far past the middle a function is looked for.
const MAX_SEARCHED_BYTES: usize = 1 << 20;

/// Ops that were read ahead.
pub(super) struct Readings {
    /// Each with its text, up to the next token.
    ops: VecDeque<(Op, Range<usize>)>,
    /// How deep they nest.
    deepest: usize,
    locations: Vec<(Located, usize)>,
}

/// The first thread's side.
pub(super) struct Ahead {
    /// Where the next op that was read ahead starts.
    pub start: usize,
    awaited: Option<Receiver<(Module, Readings)>>,
    ready: Option<Readings>,
}

impl Ahead {
    pub const NONE: Ahead = Ahead { start: usize::MAX, awaited: None, ready: None };

    /// Where a second thread should start in a text, if one should.
    pub fn find_start(text: &str, registry: &Registry) -> Option<usize> {
        let middle = Some(text.len() / 2).filter(|_| text.len() >= MIN_TEXT_BYTES)?;
        let searched = &text.as_bytes()[middle..text.len().min(middle + MAX_SEARCHED_BYTES)];
        memchr::memchr_iter(b'\n', searched).find_map(|line_break| {
            let line = text[middle + line_break + 1..].trim_start_matches([' ', '\t']);
            let (name, rest) = line.split_at(line.bytes().position(|byte| !is_word_byte(byte))?);
            let names_a_symbol = [" @", " private @"].iter().any(|start| rest.starts_with(start));
            (names_a_symbol && registry.op(name)?.traits.contains(Traits::ISOLATED)).then(|| text.len() - line.len())
        })
    }

    /// Starts the second thread.
    pub fn spawn<'s>(
        scope: &'s Scope<'s, '_>,
        text: &'s str,
        start: usize,
        registry: Registry,
        options: ParseOptions,
    ) -> Ahead {
        let (sender, receiver) = mpsc::sync_channel(1);
        // If the thread does not start or reads nothing, the sender is dropped.
        _ = thread::Builder::new().spawn_scoped(scope, move || {
            let mut m = Module::new(registry);
            let readings = Parser::new(&mut m, text, options).read_ahead(start);
            readings.map(|readings| sender.send((m, readings)).is_ok())
        });
        Ahead { start, awaited: Some(receiver), ready: None }
    }
}

impl Parser<'_> {
    fn read_ahead(&mut self, start: usize) -> Option<Readings> {
        while matches!(self.peek(0), b'#' | b'!') {
            self.alias_definition().ok()?;
        }
        self.reserve_for(self.text.len() - start);
        self.scopes.enter();
        (self.position, self.deepest) = (start, 0);
        let (mut ops, mut located) = (VecDeque::new(), 0);
        loop {
            while self.eat("}") && self.skip_location().is_ok() {}
            let start = self.position;
            let stands_alone = |p: &Self, op| p.successors(op).is_empty() && p.scopes.is_empty();
            let Some(op) = self.unnamed_op().ok().filter(|&op| stands_alone(self, op)) else { break };
            ops.push_back((op, start..self.position));
            located = self.aliases.locations.len();
        }
        self.aliases.locations.truncate(located);
        let locations = std::mem::take(&mut self.aliases.locations);
        // Merging writes some attributes out, with their aliases expanded.
        let can_merge = self.distinct.is_empty() && self.aliases.expansion <= MAX_ALIAS_EXPANSION;
        can_merge.then_some(Readings { ops, deepest: self.deepest, locations })
    }

    /// Adds the op that comes next to a block if it was read ahead, and says whether it did.
    #[inline(never)]
    pub(super) fn take_over_op(&mut self, block: Block) -> bool {
        if let Some(receiver) = self.ahead.awaited.take() {
            self.ahead.ready =
                receiver.recv().ok().and_then(|(module, readings)| self.merge_readings(module, readings));
        }
        let (Ahead { start, ready, .. }, position) = (&mut self.ahead, self.position);
        *start = usize::MAX;
        let Some(Readings { ops, deepest, .. }) = ready else { return false };
        while ops.pop_front_if(|(_, text)| text.start < position).is_some() {}
        let here = ops.pop_front_if(|(_, text)| text.start == position);
        *start = ops.front().map_or(usize::MAX, |(_, text)| text.start);
        let (Some((op, text)), depth) = (here, self.depth + *deepest) else { return false };
        // The other thread took a name with no prefix for one of the builtin dialect.
        let has_same_name = self.default_dialect == "builtin" || self.text[position..].starts_with(self.def(op).name);
        let is_same = has_same_name && depth <= MAX_NESTING && self.scopes.is_empty();
        if is_same {
            self.attach(op, Point::End(block));
            self.position = text.end;
        }
        is_same
    }

    fn merge_readings(&mut self, module: Module, mut readings: Readings) -> Option<Readings> {
        let offsets = self.module.merge(module)?;
        readings.ops.iter_mut().for_each(|(op, _)| *op = offsets.op(*op));
        self.aliases.locations.extend(readings.locations.drain(..).map(|(owner, start)| match owner {
            Located::Op(op) => (Located::Op(offsets.op(op)), start),
            Located::Argument(block, index) => (Located::Argument(offsets.block(block), index), start),
        }));
        Some(readings)
    }
}
