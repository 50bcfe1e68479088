//! A run of encoded instructions.

use spirula_dialects::spirv::Opcode;

use super::limits::MAX_CHARACTERS;

/// The most words that an instruction may have.
pub const MAX_WORDS: usize = 0xFFFF;

/// Instructions as words. One that cannot be encoded leaves a fault, for the caller to report.
#[derive(Default)]
pub struct Section {
    pub words: Vec<u32>,
    pub fault: Option<&'static str>,
}

impl Section {
    #[inline]
    pub fn put(&mut self, opcode: Opcode, operands: &[u32]) {
        self.put_parts(opcode, &[operands]);
    }

    #[inline]
    pub fn put_parts(&mut self, opcode: Opcode, parts: &[&[u32]]) {
        let count = 1 + parts.iter().map(|part| part.len()).sum::<usize>();
        if count > MAX_WORDS {
            self.fault = Some("needs an instruction of more than 65,535 words, which SPIR-V cannot encode");
        }
        self.words.push((count as u32) << 16 | opcode as u32);
        parts.iter().for_each(|part| self.words.extend_from_slice(part));
    }

    /// Adds an instruction with a string among its operands.
    pub fn put_text(&mut self, opcode: Opcode, before: &[u32], text: &[u8], after: &[u32]) {
        // A NUL would end the string early, and turn the rest of it into operands.
        match std::str::from_utf8(text).ok().filter(|text| !text.contains('\0')) {
            None => self.fault = Some("has a name that SPIR-V cannot hold: it must be UTF-8, without NUL"),
            Some(text) if text.chars().count() > MAX_CHARACTERS => {
                self.fault = Some("has a name of more than the 65535 characters that SPIR-V allows");
            }
            Some(_) => {}
        }
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        let chunks = text.chunks_exact(4);
        let last = word(chunks.remainder());
        self.put_parts(opcode, &[before, &chunks.map(word).collect::<Vec<_>>(), &[last], after]);
    }
}
