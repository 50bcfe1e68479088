//! The names of values and blocks, chosen as MLIR chooses them.
//!
//! What is inside a function is named only when that is written. It is then in the cache, and each thread
//! that prints names its own functions.

use std::fmt::{Display, Write};
use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;

use super::Printer;
use super::numbers::push_number;
use crate::text::NAME_BYTES;
use crate::{Block, Handle, Module, Op, Region, SideTable, Traits, Value};

/// Where a name is in [`Names::text`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }
}

/// Collects the names that an op suggests for its results and its regions' arguments.
#[derive(Clone, Default)]
pub struct NameHints {
    hints: Vec<(Value, Span)>,
    text: String,
}

impl NameHints {
    /// Suggests `%name` for a value. A taken name gets a number after it; an empty one asks for a
    /// plain number. Unnamed results that follow join the value's group, as `%name#1`.
    pub fn suggest(&mut self, value: Value, name: impl Display) {
        let start = self.text.len() as u32;
        write!(self.text, "{name}").expect("a string takes any text");
        self.hints.push((value, Span { start, end: self.text.len() as u32 }));
    }

    fn find(&self, value: Value) -> Option<Span> {
        self.hints.iter().find(|hint| hint.0 == value).map(|hint| hint.1)
    }
}

/// Most values are just numbered. The rest have [`SPELLED`] set, with their place in [`Names::spelled`].
type ValueName = u32;
const SPELLED: ValueName = 1 << 31;
/// The name of a value outside what is being written.
const UNKNOWN: ValueName = SPELLED;

#[derive(Clone, Copy)]
struct Spelled {
    /// The name, with its `%`.
    span: Span,
    /// The position in a group of several results, plus one; 0 for a value that stands alone.
    member: u32,
}

#[derive(Clone, Copy, Default)]
struct Counters {
    value: u32,
    argument: u32,
    conflict: u32,
}

#[derive(Clone)]
pub(super) struct Names {
    text: Vec<u8>,
    spelled: Vec<Spelled>,
    values: SideTable<Value, ValueName>,
    blocks: SideTable<Block, u32>,
    progress: Progress,
}

impl Default for Names {
    fn default() -> Names {
        let (text, spelled, blocks, progress) = Default::default();
        Names { text, spelled, values: SideTable::with_default(UNKNOWN), blocks, progress }
    }
}

/// What decides the next name.
#[derive(Clone, Default)]
struct Progress {
    /// In the generic form no number is used twice, and ops suggest no names.
    is_generic: bool,
    next: Counters,
    hints: NameHints,
    /// The suggested names in scope, as a set and in order.
    taken: HashTable<Span>,
    taken_order: Vec<Span>,
    /// The ops with regions that are still to be named.
    pending: Vec<Op>,
    /// The region whose names are the last in scope. The isolated ops in it are named when they are written.
    open: Option<Region>,
}

/// What to go back to after an isolated op.
struct Outside {
    next: Counters,
    taken: usize,
    open: Option<Region>,
}

struct Namer<'a> {
    m: &'a Module,
    names: &'a mut Names,
}

impl Names {
    pub fn of(m: &Module, root: Op, is_generic: bool) -> Names {
        let mut names = Names { progress: Progress { is_generic, ..Progress::default() }, ..Names::default() };
        let mut namer = Namer { m, names: &mut names };
        namer.name_results(root);
        if !is_generic && m.regions(root).len() == 1 {
            namer.names.progress.pending.clear();
            namer.enter(root);
        } else {
            namer.name_pending(0);
        }
        names
    }

    /// Whether what is inside an op is named only when the op is written.
    #[inline(always)]
    fn waits(&self, m: &Module, op: Op) -> bool {
        let is_in_open_region = || self.progress.open.is_some() && m.parent_region(op) == self.progress.open;
        m.has(op, Traits::ISOLATED) && m.regions(op).len() == 1 && is_in_open_region()
    }

    #[inline(always)]
    pub fn push_name(&self, out: &mut Vec<u8>, value: Value) {
        let member = self.push_group_name(out, value);
        if member > 0 {
            out.push(b'#');
            push_number(out, member - 1);
        }
    }

    /// Writes a name without its `#`, and returns the value's [`Spelled::member`].
    #[inline(always)]
    fn push_group_name(&self, out: &mut Vec<u8>, value: Value) -> u32 {
        let name = self.values[value];
        if name < SPELLED {
            out.push(b'%');
            push_number(out, name);
            return 0;
        }
        let spelled = self.spelled(name);
        out.extend_from_slice(spelled.map_or(b"<<UNKNOWN SSA VALUE>>", |it| it.span.of(&self.text)));
        spelled.map_or(0, |it| it.member)
    }

    #[inline]
    fn spelled(&self, name: ValueName) -> Option<Spelled> {
        name.checked_sub(SPELLED + 1).map(|index| self.spelled[index as usize])
    }

    fn member(&self, value: Value) -> u32 {
        self.spelled(self.values[value]).map_or(0, |it| it.member)
    }

    fn spell(&mut self, span: Span, member: u32) -> ValueName {
        self.spelled.push(Spelled { span, member });
        SPELLED + self.spelled.len() as u32
    }

    /// Adds `prefix` and a number to the text.
    fn numbered(&mut self, prefix: &str, number: u32) -> Span {
        let start = self.text.len() as u32;
        self.text.extend_from_slice(prefix.as_bytes());
        push_number(&mut self.text, number);
        Span { start, end: self.text.len() as u32 }
    }

    /// Makes `result` the next member of the group that starts with `first`.
    fn join(&mut self, first: Value, result: Value) {
        let span = match self.spelled(self.values[first]) {
            Some(known) => known.span,
            None => self.numbered("%", self.values[first]),
        };
        let member = (result.index() - first.index()) as u32 + 1;
        if member == 2 {
            self.values[first] = self.spell(span, 1);
        }
        self.values[result] = self.spell(span, member);
    }
}

impl Namer<'_> {
    /// Names what is inside an op with one region, but for what is inside its isolated ops.
    #[inline(never)]
    fn enter(&mut self, op: Op) -> Outside {
        let (region, progress) = (self.m.region(op, 0), &mut self.names.progress);
        let outside = Outside { next: progress.next, taken: progress.taken_order.len(), open: progress.open };
        progress.open = Some(region);
        self.name_region(op, region);
        let next = self.names.progress.next;
        self.name_pending(0);
        self.names.progress.next = next;
        outside
    }

    #[inline(never)]
    fn leave(&mut self, outside: Outside) {
        self.release(outside.taken);
        (self.names.progress.next, self.names.progress.open) = (outside.next, outside.open);
    }

    /// Frees the suggested names but for the first `kept`.
    fn release(&mut self, kept: usize) {
        let Names { text, progress: Progress { taken, taken_order, .. }, .. } = self.names;
        for span in taken_order.drain(kept..) {
            let entry = taken.find_entry(FxBuildHasher.hash_one(span.of(text)), |&it| it == span);
            entry.map(|entry| entry.remove()).expect("a taken name is in the set");
        }
    }

    /// Names the regions of the pending ops from `first` on. Each starts from the same numbers.
    fn name_pending(&mut self, first: usize) {
        let (m, outer) = (self.m, self.names.progress.next);
        while self.names.progress.pending.len() > first {
            let op = self.names.progress.pending.pop().expect("the list is longer than `first`");
            for &region in m.regions(op).iter().rev() {
                let (outer_names, outer_pending) =
                    (self.names.progress.taken_order.len(), self.names.progress.pending.len());
                if !self.names.progress.is_generic {
                    self.names.progress.next = outer;
                }
                self.name_region(op, region);
                self.name_pending(outer_pending);
                self.release(outer_names);
            }
        }
    }

    fn name_region(&mut self, owner: Op, region: Region) {
        let m = self.m;
        self.collect_hints(owner);
        for index in 0..self.names.progress.hints.hints.len() {
            let (value, hint) = self.names.progress.hints.hints[index];
            if m.defining_op(value).is_none() && m.defining_region(value) == Some(region) {
                self.names.values[value] = self.suggested(hint);
            }
        }
        for (number, block) in (0..).zip(m.blocks(region)) {
            self.names.blocks[block] = number;
            for &argument in m.arguments(block) {
                if self.names.values[argument] == UNKNOWN {
                    self.names.values[argument] = if number == 0 { self.next_argument() } else { self.next_number() };
                }
            }
            m.ops(block).for_each(|op| self.name_results(op));
        }
    }

    #[inline]
    fn collect_hints(&mut self, op: Op) {
        self.names.progress.hints.hints.clear();
        if let Some(suggest) = self.m.def(op).names.filter(|_| !self.names.progress.is_generic) {
            self.names.progress.hints.text.clear();
            suggest(self.m, op, &mut self.names.progress.hints);
        }
    }

    #[inline]
    fn name_results(&mut self, op: Op) {
        if !self.m.regions(op).is_empty() && !self.names.waits(self.m, op) {
            self.names.progress.pending.push(op);
        }
        self.collect_hints(op);
        let mut group = None;
        for result in self.m.results(op) {
            match (self.names.progress.hints.find(result), group) {
                (None, Some(first)) => self.names.join(first, result),
                (hint, _) => {
                    (self.names.values[result], group) = (self.suggested(hint.unwrap_or_default()), Some(result))
                }
            }
        }
    }

    #[inline]
    fn next_number(&mut self) -> ValueName {
        self.names.progress.next.value += 1;
        self.names.progress.next.value - 1
    }

    fn next_argument(&mut self) -> ValueName {
        let span = self.names.numbered("%arg", self.names.progress.next.argument);
        self.names.progress.next.argument += 1;
        self.names.spell(span, 0)
    }

    #[inline]
    fn suggested(&mut self, hint: Span) -> ValueName {
        if hint.start == hint.end {
            return self.next_number();
        }
        let span = self.unique(hint);
        self.names.spell(span, 0)
    }

    fn unique(&mut self, hint: Span) -> Span {
        let Names { text, progress: Progress { hints, taken, taken_order, next, .. }, .. } = self.names;
        let (start, hint) = (text.len() as u32, hint.of(hints.text.as_bytes()));
        text.push(b'%');
        if hint[0].is_ascii_digit() {
            text.push(b'_');
        }
        for &byte in hint {
            match byte {
                _ if NAME_BYTES[usize::from(byte)] => text.push(byte),
                b' ' => text.push(b'_'),
                _ => text.extend_from_slice(format!("{byte:X}").as_bytes()),
            }
        }
        let plain_end = text.len();
        loop {
            let span = Span { start, end: text.len() as u32 };
            let hash_of = |span: &Span| FxBuildHasher.hash_one(span.of(text));
            if let Entry::Vacant(place) = taken.entry(hash_of(&span), |other| other.of(text) == span.of(text), hash_of)
            {
                place.insert(span);
                taken_order.push(span);
                return span;
            }
            text.truncate(plain_end);
            text.push(b'_');
            push_number(text, next.conflict);
            next.conflict += 1;
        }
    }
}

impl Printer<'_> {
    /// Has `write` write an op, with names for what is inside it.
    #[inline(always)]
    pub(super) fn with_names_inside(&mut self, op: Op, write: fn(&mut Self, Op)) {
        let m = self.module;
        if !self.names.waits(m, op) {
            return write(self, op);
        }
        let outside = Namer { m, names: &mut self.names }.enter(op);
        write(self, op);
        Namer { m, names: &mut self.names }.leave(outside);
    }

    /// Writes a value's name.
    #[inline]
    pub fn value(&mut self, value: Value) {
        self.names.push_name(&mut self.out, value);
    }

    /// Writes the names of values, with commas between them.
    #[inline]
    pub fn values(&mut self, values: &[Value]) {
        self.separated(values.iter().copied(), Printer::value);
    }

    /// Gives the arguments of a region's entry block the names of `values`. It is for regions that
    /// [`Parser::shadowing_region`](crate::Parser::shadowing_region) reads.
    pub fn shadow_arguments(&mut self, region: Region, values: &[Value]) {
        let arguments = self.module.entry_block(region).map_or(&[][..], |entry| self.module.arguments(entry));
        for (&argument, &value) in arguments.iter().zip(values) {
            self.names.values[argument] = self.names.values[value];
        }
    }

    /// Writes `^bb1`.
    pub fn successor(&mut self, block: Block) {
        self.write("^bb");
        self.integer(self.block_number(block));
    }

    pub(super) fn block_number(&self, block: Block) -> u32 {
        self.names.blocks[block]
    }

    /// Writes `%a, %b:2 = `, if the op has results.
    #[inline]
    pub(super) fn result_names(&mut self, op: Op) {
        let results = self.module.results(op);
        if let (1, Some(only)) = (results.len(), results.get(0)) {
            self.value(only);
            return self.write(" = ");
        }
        for (index, result) in results.enumerate() {
            let member = self.names.member(result);
            if member <= 1 {
                if index > 0 {
                    self.write(", ");
                }
                self.names.push_group_name(&mut self.out, result);
            }
            if member > 1 && results.get(index + 1).is_none_or(|next| self.names.member(next) <= 1) {
                self.write(":");
                self.integer(member);
            }
        }
        if !results.is_empty() {
            self.write(" = ");
        }
    }
}
