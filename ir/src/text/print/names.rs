//! The names of values and blocks, chosen as MLIR chooses them.

use std::fmt::{Display, Write};
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::Printer;
use super::numbers::push_number;
use crate::text::NAME_BYTES;
use crate::{Block, Handle, Module, Op, Region, SideTable, Value};

/// Where a name is in [`Names::text`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Span {
    start: u32,
    end: u32,
}

/// Collects the names that an op suggests for its results and its regions' arguments.
#[derive(Default)]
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
    pub op_count: usize,
}

impl Default for Names {
    fn default() -> Names {
        let values = SideTable::with_default(UNKNOWN);
        Names { text: Vec::new(), spelled: Vec::new(), values, blocks: SideTable::new(), op_count: 0 }
    }
}

struct Namer<'m> {
    m: &'m Module,
    names: Names,
    /// In the generic form no number is used twice, and ops suggest no names.
    is_generic: bool,
    next: Counters,
    hints: NameHints,
    /// The suggested names in scope, as a set and in order.
    taken: HashTable<Span>,
    taken_order: Vec<Span>,
    /// The ops with regions that are still to be named.
    pending: Vec<Op>,
}

impl Names {
    pub fn of(m: &Module, root: Op, is_generic: bool) -> Names {
        let (names, next, hints, taken, taken_order, pending) = Default::default();
        let mut namer = Namer { m, names, is_generic, next, hints, taken, taken_order, pending };
        namer.name_results(root);
        namer.name_pending(0);
        namer.names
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
        out.extend_from_slice(spelled.map_or(b"<<UNKNOWN SSA VALUE>>", |it| self.get(it.span)));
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

    #[inline]
    fn get(&self, span: Span) -> &[u8] {
        &self.text[span.start as usize..span.end as usize]
    }
}

impl Namer<'_> {
    /// Names the regions of the pending ops from `first` on. Each starts from the same numbers.
    fn name_pending(&mut self, first: usize) {
        let (m, outer) = (self.m, self.next);
        while self.pending.len() > first {
            let op = self.pending.pop().expect("the list is longer than `first`");
            for &region in m.regions(op).iter().rev() {
                let (outer_names, outer_pending) = (self.taken_order.len(), self.pending.len());
                if !self.is_generic {
                    self.next = outer;
                }
                self.name_region(op, region);
                self.name_pending(outer_pending);
                for span in self.taken_order.drain(outer_names..) {
                    let entry = self.taken.find_entry(FxBuildHasher.hash_one(self.names.get(span)), |&it| it == span);
                    entry.map(|entry| entry.remove()).expect("a taken name is in the set");
                }
            }
        }
    }

    fn name_region(&mut self, owner: Op, region: Region) {
        let m = self.m;
        self.collect_hints(owner);
        for index in 0..self.hints.hints.len() {
            let (value, hint) = self.hints.hints[index];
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
        self.hints.hints.clear();
        if let Some(suggest) = self.m.def(op).names.filter(|_| !self.is_generic) {
            self.hints.text.clear();
            suggest(self.m, op, &mut self.hints);
        }
    }

    #[inline]
    fn name_results(&mut self, op: Op) {
        self.names.op_count += 1;
        if !self.m.regions(op).is_empty() {
            self.pending.push(op);
        }
        self.collect_hints(op);
        let mut group = None;
        for result in self.m.results(op) {
            match (self.hints.find(result), group) {
                (None, Some(first)) => self.names.join(first, result),
                (hint, _) => {
                    (self.names.values[result], group) = (self.suggested(hint.unwrap_or_default()), Some(result))
                }
            }
        }
    }

    #[inline]
    fn next_number(&mut self) -> ValueName {
        self.next.value += 1;
        self.next.value - 1
    }

    fn next_argument(&mut self) -> ValueName {
        let span = self.names.numbered("%arg", self.next.argument);
        self.next.argument += 1;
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
        let (text, hint) = (&mut self.names.text, &self.hints.text.as_bytes()[hint.start as usize..hint.end as usize]);
        let start = text.len();
        text.extend_from_slice(if hint[0].is_ascii_digit() { b"%_" } else { b"%" });
        for &byte in hint {
            match byte {
                b' ' => text.push(b'_'),
                _ if NAME_BYTES[usize::from(byte)] => text.push(byte),
                _ => text.extend_from_slice(format!("{byte:X}").as_bytes()),
            }
        }
        let (plain_end, names) = (text.len(), &mut self.names);
        loop {
            let span = Span { start: start as u32, end: names.text.len() as u32 };
            let hash_of = |&span: &Span| FxBuildHasher.hash_one(names.get(span));
            if self.taken.find(hash_of(&span), |&other| names.get(other) == names.get(span)).is_none() {
                self.taken.insert_unique(hash_of(&span), span, hash_of);
                self.taken_order.push(span);
                return span;
            }
            names.text.truncate(plain_end);
            names.numbered("_", self.next.conflict);
            self.next.conflict += 1;
        }
    }
}

impl Printer<'_> {
    /// Writes a value's name.
    #[inline]
    pub fn value(&mut self, value: Value) {
        let start = self.out.len();
        self.names.push_name(&mut self.out, value);
        if let Some(written) = &mut self.repeats.written {
            written.push((value, start, self.out.len()));
        }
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
            let name = self.names.values[value];
            std::sync::Arc::make_mut(&mut self.names).values[argument] = name;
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
