//! Lines that differ from an earlier one only in the names of their values. Large programs consist
//! mostly of these, and each gives the earlier line's op again, with other operands.

use std::hash::Hasher;

use hashbrown::HashTable;
use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::scan::each_byte;
use super::{OpState, Operand, Parser};
use crate::table::Handle;
use crate::{Block, Loc, Op, Part, Point, Result, Type, Types, Value};

/// A short text repeats too little to pay for the table, and a long line is likely to be one of a kind.
const LEAST_TEXT_BYTES: usize = 16 << 10;
const MOST_WORDS: usize = 32;
const MOST_NAMES: usize = 8;
const MOST_MODELS: usize = 4096;

/// An op that later lines may repeat.
struct Model {
    hash: u64,
    skeleton: Box<[u64]>,
    op: Op,
    /// For each operand its type, which of the line's names it is, and the number after its `#`.
    operands: SmallVec<[(Type, u8, u32); 3]>,
    /// The line's first names are those of these results.
    results: Types,
    /// How far the op's name is from the end of the last of those, or else from the line's start.
    gap: usize,
}

/// The line at hand, taken apart.
struct Line {
    /// The text without its names, then the first byte of the next token. Each word holds up to eight
    /// bytes, and ends early after a `%` or a line break.
    words: [u64; MOST_WORDS + 1],
    word_count: usize,
    hash: u64,
    names: [Operand; MOST_NAMES],
    name_count: usize,
    start: usize,
    /// Where the next token starts; 0 if the line cannot be a model.
    end: usize,
}

impl Line {
    fn skeleton(&self) -> &[u64] {
        &self.words[..self.word_count]
    }

    /// Where the names of the first `results` end.
    #[inline]
    fn after_results(&self, results: usize) -> usize {
        self.names[..results].last().map_or(self.start, |name| name.end())
    }

    /// Reads from `start` past the line break and the blanks after it, and returns that place.
    #[inline(always)]
    fn skim(&mut self, bytes: &[u8], start: usize) -> Option<usize> {
        let word_at = |at: usize| Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let (mut at, mut words, mut names, mut hasher) = (start, 0, 0, FxHasher::default());
        loop {
            let word = word_at(at)?;
            let stops = first_of(b'%', word) | first_of(b'\n', word);
            // Keeps the bytes up to the first stop, or all if there is none.
            let kept = word & (stops ^ stops.wrapping_sub(1));
            *self.words[..MOST_WORDS].get_mut(words)? = kept;
            hasher.write_u64(kept);
            words += 1;
            at += stops.trailing_zeros() as usize / 8;
            if stops == 0 {
                continue;
            } else if bytes[at] == b'\n' {
                break;
            }
            let name = Operand::at(bytes, at)?;
            *self.names.get_mut(names)? = name;
            (names, at) = (names + 1, name.end());
        }
        (self.start, self.word_count, self.name_count, self.hash) = (start, words, names, hasher.finish());
        at += 1;
        loop {
            let others = word_at(at)? ^ each_byte(b' ');
            at += others.trailing_zeros() as usize / 8;
            if others != 0 {
                return Some(at);
            }
        }
    }
}

/// A word whose lowest set bit is the top bit of the first byte of `word` that equals `byte`.
#[inline(always)]
fn first_of(byte: u8, word: u64) -> u64 {
    let differences = word ^ each_byte(byte);
    differences.wrapping_sub(each_byte(1)) & !differences & each_byte(0x80)
}

pub(super) struct Repeats {
    models: HashTable<Model>,
    line: Line,
}

impl Default for Repeats {
    fn default() -> Self {
        let (words, names) = ([0; _], [Operand::NONE; _]);
        let line = Line { words, word_count: 0, hash: 0, names, name_count: 0, start: 0, end: 0 };
        Repeats { models: HashTable::new(), line }
    }
}

impl Parser<'_> {
    /// Reads the op that comes next into a block, if a model has its line, and says whether one has.
    #[inline(never)]
    pub(super) fn repeated_op_into(&mut self, block: Block) -> Result<bool> {
        let start = self.position;
        let is_skimmed = self.text.len() >= LEAST_TEXT_BYTES && self.skim_line().is_some();
        let Repeats { models, line } = &mut self.repeats;
        line.end = if is_skimmed { self.position } else { 0 };
        let skeleton = line.skeleton();
        let is_alike = |model: &Model| {
            model.skeleton.len() == skeleton.len() && std::iter::zip(&model.skeleton, skeleton).all(|(a, b)| a == b)
        };
        let Some(model) = is_skimmed.then(|| models.find(line.hash, is_alike)).flatten() else {
            self.position = start;
            return Ok(false);
        };
        let m = &mut *self.module;
        let mut operands = [Value::from_index(0); MOST_NAMES];
        for (value, &(ty, position, member)) in operands.iter_mut().zip(&model.operands) {
            let name = line.names[usize::from(position)].with_member(member);
            *value = self.scopes.resolve(m, self.text, name, ty)?;
        }
        let loc = Loc::at_offset(line.after_results(model.results.len()) + model.gap);
        let op = m.create_like(model.op, loc, &operands[..model.operands.len()], &model.results);
        m.attach(op, Point::End(block));
        for (result, &name) in m.results(op).zip(&line.names) {
            self.scopes.define(m, self.text, name, result, 1)?;
        }
        Ok(true)
    }

    /// Steps to the first token of the next line, and notes this one's skeleton and names.
    #[inline(always)]
    fn skim_line(&mut self) -> Option<()> {
        self.position = self.repeats.line.skim(self.text.as_bytes(), self.position)?;
        if self.peek(0) != b'%' {
            self.advance(0);
        }
        // An op may go on in the next line. Whether it does depends only on this byte, if that starts
        // a value or a dialect's op or ends a region.
        let (next, line) = (self.peek(0), &mut self.repeats.line);
        line.words[line.word_count] = next.into();
        line.word_count += 1;
        (next == b'%' || next == b'}' || self.peek_keyword()?.contains('.')).then_some(())
    }

    /// Keeps the op that was just read as a model, if its line was all of it and its format alone read it.
    #[inline]
    pub(super) fn offer_model(&mut self, op: Op, state: &OpState) {
        let (m, def, Repeats { models, line }) = (&*self.module, state.def(), &mut self.repeats);
        let is_plain = def.parse.is_none() && def.prepared().format.as_ref().is_some_and(|format| format.is_plain);
        if line.end != self.position || !is_plain || models.len() == MOST_MODELS {
            return;
        }
        let (names, results) = (&line.names[..line.name_count], m.result_types(op));
        let Some(start) = state.loc().offset().filter(|&start| start >= line.start) else { return };
        let names_each_result = names.partition_point(|name| name.end() <= start) == results.len();
        // In a string or a comment, a `%` is no value.
        let has_text = self.text.as_bytes()[line.start..line.end].iter().any(|byte| b"\"/".contains(byte));
        let has_prefix = self.text[start..].starts_with(def.name);
        if !names_each_result || names.len() != results.len() + m.operands(op).len() || has_text || !has_prefix {
            return;
        }
        let written = (0..def.operands.len()).flat_map(|group| state.operands(Part::Operand(group)));
        let position = |operand: &Operand| names.iter().position(|name| name.loc() == operand.loc());
        let described = written.zip(m.operand_types(op)).map(|(it, ty)| Some((ty, position(it)? as u8, it.member)));
        let Some(operands) = described.collect() else { return };
        let gap = start - line.after_results(results.len());
        let model = Model { hash: line.hash, skeleton: line.skeleton().into(), op, operands, results, gap };
        models.insert_unique(line.hash, model, |model| model.hash);
    }
}
