//! Lines that differ from an earlier one only in the names of their values. Large programs consist
//! mostly of these, and each gives the earlier line's op again, with other operands.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{OpState, Operand, Parser};
use crate::{Op, Result, Type, Values};

/// A short text repeats too little to pay for the table, and a long line is likely to be one of a kind.
const LEAST_TEXT_BYTES: usize = 16 << 10;
const MOST_LINE_BYTES: usize = 200;
const MOST_LINES: usize = 4096;

struct Model {
    op: Op,
    /// For each operand its type, which of the line's names it is, and the number after its `#`.
    operands: SmallVec<[(Type, usize, u32); 4]>,
    results: crate::Types,
}

#[derive(Default)]
pub(super) struct Repeats {
    models: FxHashMap<Box<[u8]>, Model>,
    /// The line at hand without its names, then the first byte of the next token.
    skeleton: Vec<u8>,
    names: Vec<Operand>,
    /// Where the next token starts; 0 if the line at hand cannot be a model.
    end: usize,
}

impl Parser<'_> {
    /// Reads the op that comes next, if a model has its line.
    #[inline]
    pub(super) fn repeated_op(&mut self) -> Result<Option<Op>> {
        let (start, loc) = (self.position, self.loc());
        self.repeats.end =
            if self.text.len() >= LEAST_TEXT_BYTES && self.skim_line().is_some() { self.position } else { 0 };
        let model = (self.repeats.end != 0).then(|| self.repeats.models.get(&*self.repeats.skeleton)).flatten();
        let Some(model) = model else {
            self.position = start;
            return Ok(None);
        };
        let mut operands = Values::new();
        for &(ty, position, member) in &model.operands {
            let mut name = self.repeats.names[position];
            name.member = member;
            operands.push(self.scopes.resolve(self.module, self.text, name, ty)?);
        }
        Ok(Some(self.module.create_like(model.op, loc, &operands, &model.results)))
    }

    /// Steps to the first token of the next line, and notes this one's skeleton and names.
    #[inline]
    fn skim_line(&mut self) -> Option<()> {
        let (bytes, Repeats { skeleton, names, .. }) = (self.text.as_bytes(), &mut self.repeats);
        skeleton.clear();
        names.clear();
        let line = &bytes[self.position..bytes.len().min(self.position + MOST_LINE_BYTES)];
        let (end, mut at) = (self.position + memchr::memchr(b'\n', line)?, self.position);
        while let Some(run) = next_percent(&bytes[at..], end - at) {
            skeleton.extend_from_slice(&bytes[at..=at + run]);
            let name = Operand::at(bytes, at + run)?;
            names.push(name);
            at = name.end();
        }
        skeleton.extend_from_slice(&bytes[at..end]);
        self.position = end;
        self.advance(0);
        // An op may go on in the next line. Whether it does depends only on this byte, if that starts
        // a value or a dialect's op or ends a region.
        let next = self.peek(0);
        self.repeats.skeleton.push(next);
        (next == b'%' || next == b'}' || self.peek_keyword()?.contains('.')).then_some(())
    }

    /// Keeps the op that was just read as a model, if its line was all of it and its format alone read it.
    #[inline]
    pub(super) fn offer_model(&mut self, op: Op, state: &OpState) {
        let Repeats { models, skeleton, names, end } = &mut self.repeats;
        let (m, def) = (&*self.module, state.def());
        let is_plain = def.parse.is_none() && def.prepared().format.as_ref().is_some_and(|format| format.is_plain);
        let has_prefix = || skeleton.starts_with(def.name.as_bytes());
        // In a string or a comment, a `%` is no value.
        let has_text = || skeleton.iter().any(|byte| b"\"/".contains(byte));
        if *end != self.position
            || !is_plain
            || has_text()
            || models.len() == MOST_LINES
            || names.len() != m.operands(op).len()
            || !has_prefix()
        {
            return;
        }
        let written = (0..def.operands.len()).flat_map(|group| state.operands(crate::Part::Operand(group)));
        let position = |operand: &Operand| names.iter().position(|name| name.loc() == operand.loc());
        let described = written.zip(m.operand_types(op)).filter_map(|(it, ty)| Some((ty, position(it)?, it.member)));
        let operands = described.collect();
        models.insert(skeleton[..].into(), Model { op, operands, results: m.result_types(op) });
    }
}

/// Where the first `%` is, if within `limit` bytes. It is seldom far, so this tests a word at a time
/// and sets nothing up.
#[inline]
fn next_percent(bytes: &[u8], limit: usize) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let words = bytes
        .as_chunks()
        .0
        .iter()
        .take(limit.div_ceil(8))
        .map(|&word| u64::from_le_bytes(word) ^ (ONES * u64::from(b'%')));
    let (index, found) =
        words.map(|word| word.wrapping_sub(ONES) & !word & ONES << 7).enumerate().find(|it| it.1 != 0)?;
    Some(8 * index + found.trailing_zeros() as usize / 8).filter(|&at| at < limit)
}
