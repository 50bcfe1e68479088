//! Ops with one [`Outline`] print alike but for their operands' names, so the text between those is
//! kept and copied.

use rustc_hash::FxHashMap;

use super::Printer;
use crate::module::{MOST_OUTLINES, Outline};
use crate::{Op, Value};

/// A short text repeats too little to pay for the table.
const LEAST_OPS: usize = 400;

struct Template {
    /// Each piece of text, with the position of the operand after it.
    pieces: Box<[(Box<[u8]>, u8)]>,
    tail: Box<[u8]>,
}

#[derive(Default)]
pub(super) struct Repeats {
    templates: FxHashMap<Outline, Template>,
    /// While a template is being taken: each value that was written, and where its name starts and ends.
    pub written: Option<Vec<(Value, usize, usize)>>,
}

impl Printer<'_> {
    /// Writes what follows an op's name by a format that has no hand-written parts.
    #[inline]
    pub(super) fn by_template(&mut self, op: Op, write: impl FnOnce(&mut Self)) {
        let operands = self.module.operands(op);
        let Some(outline) = self.module.outline(op).filter(|_| self.names.op_count >= LEAST_OPS) else {
            return write(self);
        };
        let Some(Template { pieces, tail }) = self.repeats.templates.get(&outline) else {
            return self.take_template(outline, operands, write);
        };
        for (text, operand) in pieces {
            self.out.extend_from_slice(text);
            self.names.push_name(&mut self.out, operands[usize::from(*operand)]);
        }
        self.out.extend_from_slice(tail);
    }

    #[cold]
    fn take_template(&mut self, outline: Outline, operands: &[Value], write: impl FnOnce(&mut Self)) {
        // A value that is used twice would not tell which operand was written where.
        let has_twins = operands.iter().enumerate().any(|(index, value)| operands[..index].contains(value));
        if has_twins || self.repeats.templates.len() == MOST_OUTLINES {
            return write(self);
        }
        let mut done = self.out.len();
        self.repeats.written = Some(Vec::new());
        write(self);
        let pieces = self.repeats.written.take().into_iter().flatten().filter_map(|(value, start, end)| {
            let text = &self.out[std::mem::replace(&mut done, end)..start];
            Some((text.into(), operands.iter().position(|&operand| operand == value)? as u8))
        });
        let pieces = pieces.collect();
        self.repeats.templates.insert(outline, Template { pieces, tail: self.out[done..].into() });
    }
}
