//! Lines that differ from an earlier one only in the names of their values. Most lines of a large program
//! are such, and each gives the earlier line's op again, with other operands.
//!
//! What an op's syntax reads depends only on the rest of its line and on the token after that, so those
//! are the key. The few parsers that look further, or compare names, set [`Parser::is_unrepeatable`].

use std::hash::Hasher;
use std::ops::Range;

use hashbrown::HashTable;
use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::words::{first_below, first_of, position_of, through_first, word_at};
use super::{OpState, Operand, Parser};
use crate::table::Handle;
use crate::text::starts_word;
use crate::{Loc, Op, OpDef, Part, Result, Type, Types, Value};

/// A short text repeats too little to pay for the table, and a long line is likely to be one of a kind.
const MIN_TEXT_BYTES: usize = 2 << 10;
const MAX_WORDS: usize = 32;
const MAX_NAMES: usize = 8;
const MAX_MODELS: usize = 1 << 14;

/// An op that later lines may repeat.
struct Model {
    hash: u64,
    /// Where its line's skeleton is in [`Repeats::skeletons`].
    skeleton: Range<u32>,
    op: Op,
    /// For each operand its type, which of the line's names it is, and the number after its `#`.
    operands: SmallVec<[(Type, u8, u32); 3]>,
    results: Types,
}

/// The line at hand, taken apart.
struct Line {
    /// The op's kind, the text after its name without the names of values, and the next token. Each word of
    /// text holds up to eight bytes, and ends early after a `%` or a line break.
    words: [u64; MAX_WORDS + 1],
    word_count: usize,
    hash: u64,
    names: [Operand; MAX_NAMES],
    name_count: usize,
    /// Where the next token starts.
    end: usize,
}

impl Line {
    fn skeleton(&self) -> &[u64] {
        &self.words[..self.word_count]
    }

    /// Reads from `at` to the line break, and returns where that is.
    #[inline(always)]
    fn skim(&mut self, def: &OpDef, bytes: &[u8], mut at: usize) -> Option<usize> {
        let (mut words, mut names, mut hasher) = (1, 0, FxHasher::default());
        self.words[0] = def.kind.0;
        hasher.write_u64(def.kind.0);
        loop {
            let word = word_at(bytes, at)?;
            let stops = first_of(b'%', word) | first_of(b'\n', word);
            let kept = through_first(stops, word);
            *self.words[..MAX_WORDS].get_mut(words)? = kept;
            hasher.write_u64(kept);
            words += 1;
            at += position_of(stops);
            if stops == 0 {
                continue;
            } else if bytes[at] == b'\n' {
                (self.word_count, self.name_count, self.hash) = (words, names, hasher.finish());
                return Some(at);
            }
            let name = Operand::at(bytes, at)?;
            *self.names.get_mut(names)? = name;
            (names, at) = (names + 1, name.end());
        }
    }

    /// Adds the token at `end`, as the op may go on there. All values count as one token, and so do all
    /// names with a dialect's prefix.
    #[inline(always)]
    fn close(&mut self, bytes: &[u8], end: usize) -> Option<()> {
        let word = word_at(bytes, end)?;
        let stops = first_below(b'0', word);
        self.words[self.word_count] = match word as u8 {
            first @ (b'%' | b'}') => first.into(),
            first if !starts_word(first) || stops == 0 => return None,
            _ if bytes[end + position_of(stops)] == b'.' => b'.'.into(),
            _ => through_first(stops, word),
        };
        (self.word_count, self.end) = (self.word_count + 1, end);
        Some(())
    }
}

pub(super) struct Repeats {
    models: HashTable<Model>,
    skeletons: Vec<u64>,
    line: Line,
    /// By kind of op, how many more lines may fail to repeat before no more are tried. A line that repeats
    /// saves about what a failed try costs, and so adds one.
    credits: [u8; 1024],
}

impl Repeats {
    /// The table for a text, if that is long enough.
    pub fn for_text(text: &str) -> Option<Box<Repeats>> {
        (text.len() >= MIN_TEXT_BYTES).then(|| {
            let (words, names) = ([0; _], [Operand::NONE; _]);
            let line = Line { words, word_count: 0, hash: 0, names, name_count: 0, end: 0 };
            let (models, skeletons) = (HashTable::with_capacity(56), Vec::with_capacity(512));
            Box::new(Repeats { models, skeletons, line, credits: [u8::MAX; _] })
        })
    }

    #[inline]
    fn credit(&mut self, def: &OpDef) -> &mut u8 {
        &mut self.credits[def.kind.0 as usize % 1024]
    }

    #[inline]
    fn model(&self) -> Option<&Model> {
        let skeleton = self.line.skeleton();
        self.models.find(self.line.hash, |model| {
            let known = &self.skeletons[model.skeleton.start as usize..model.skeleton.end as usize];
            known.len() == skeleton.len() && std::iter::zip(known, skeleton).all(|(a, b)| a == b)
        })
    }
}

/// What came of looking for a line's model.
pub(super) enum Repeat {
    /// The line was read, as this op.
    Copied(Op),
    /// The line has no model, and may become one.
    New,
    Unfit,
}

impl Parser<'_> {
    /// Reads what follows an op's name, which is at `loc` and ends at `start`, if a model has that line.
    #[inline(never)]
    pub(super) fn repeated_op(&mut self, def: &'static OpDef, loc: Loc, start: usize) -> Result<Repeat> {
        let (bytes, Some(repeats)) = (self.text.as_bytes(), &mut self.repeats) else { return Ok(Repeat::Unfit) };
        let Some(credit) = repeats.credit(def).checked_sub(1) else { return Ok(Repeat::Unfit) };
        *repeats.credit(def) = credit;
        let line_break = repeats.line.skim(def, bytes, start);
        if line_break.and_then(|at| repeats.line.close(bytes, super::scan::skip_blanks(bytes, at))).is_none() {
            return Ok(Repeat::Unfit);
        }
        let Some(model) = repeats.model() else { return Ok(Repeat::New) };
        let mut operands = [Value::from_index(0); MAX_NAMES];
        for (value, &(ty, position, member)) in operands.iter_mut().zip(&model.operands) {
            let name = repeats.line.names[usize::from(position)].with_member(member);
            *value = self.scopes.resolve(self.module, self.text, name, ty)?;
        }
        let op = self.module.create_like(model.op, loc, &operands[..model.operands.len()], &model.results);
        (self.position, *repeats.credit(def)) = (repeats.line.end, credit.saturating_add(2));
        Ok(Repeat::Copied(op))
    }

    /// Keeps the op of a [new](Repeat::New) line as a model, if it took all of the line and no more.
    #[inline(never)]
    pub(super) fn offer_model(&mut self, op: Op, state: &OpState) {
        let (m, Some(repeats)) = (&*self.module, &mut self.repeats) else { return };
        let Repeats { models, skeletons, line, .. } = &mut **repeats;
        let names = &line.names[..line.name_count];
        if line.end != self.position || self.is_unrepeatable.get() || models.len() == MAX_MODELS {
            return;
        }
        let (mut operands, mut used_names) = (SmallVec::new(), 0u32);
        let written = (0..state.def().operands.len()).flat_map(|group| state.operands(Part::Operand(group)));
        for (operand, &value) in written.zip(m.operands(op)) {
            let Some(position) = names.iter().position(|name| name.start == operand.start) else { return };
            operands.push((m.ty(value), position as u8, operand.member));
            used_names |= 1 << position;
        }
        // A `%` that is no operand, as one in a string, is text that the skeleton lacks.
        if used_names.count_ones() as usize != names.len() || operands.len() > MAX_NAMES {
            return;
        }
        let start = skeletons.len() as u32;
        skeletons.extend_from_slice(line.skeleton());
        let skeleton = start..skeletons.len() as u32;
        let model = Model { hash: line.hash, skeleton, op, operands, results: m.result_types(op) };
        models.insert_unique(line.hash, model, |model| model.hash);
    }
}
