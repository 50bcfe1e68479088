//! Splits a binary into instructions, and an instruction into operands.
//!
//! Until a module has been read and verified, the location of each op and error is the offset of
//! its instruction in words.

use spirula_dialects::spirv::{Enumerant, Opcode};
use spirula_ir::{Diagnostic, Error, Loc, Result};

const MAGIC: u32 = rspirv::spirv::MAGIC_NUMBER;
const HEADER_WORDS: usize = 5;

pub fn loc_at(offset: usize) -> Loc {
    Loc::from_bits(offset as u32 + 1)
}

pub fn offset_of(loc: Loc) -> usize {
    loc.to_bits().saturating_sub(1) as usize
}

/// An error as the user sees it.
pub fn report(error: Diagnostic) -> Error {
    Error::new(format!("SPIR-V word {}: {}", offset_of(error.loc()), error.message()))
}

/// Whether a file starts as a SPIR-V binary of either byte order does.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_le_bytes()) || bytes.starts_with(&MAGIC.to_be_bytes())
}

/// A binary's bytes, little-endian, as a `.spv` file has them.
pub fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The words of a binary of either byte order.
pub fn to_words(bytes: &[u8]) -> Result<Vec<u32>, Error> {
    let (words, rest) = bytes.as_chunks();
    if is_binary(bytes) && !rest.is_empty() {
        return Err(report(Diagnostic::error(loc_at(words.len()), "the binary ends in the middle of a word")));
    }
    let decode = if bytes.starts_with(&MAGIC.to_be_bytes()) { u32::from_be_bytes } else { u32::from_le_bytes };
    Ok(words.iter().copied().map(decode).collect())
}

/// One instruction, with the operands that have not been taken yet.
#[derive(Clone, Copy)]
pub struct Inst<'a> {
    pub opcode: Opcode,
    pub loc: Loc,
    pub rest: &'a [u32],
}

/// Every instruction after the header.
pub fn instructions(words: &[u32]) -> Result<Vec<Inst<'_>>> {
    let error = |offset, message: String| Err(Diagnostic::error(loc_at(offset), message));
    if words.first() != Some(&MAGIC) {
        return error(0, format!("this is not a SPIR-V binary, which starts with {MAGIC:#010x}"));
    } else if !(HEADER_WORDS..1 << 30).contains(&words.len()) {
        return error(words.len().min(1 << 30), "the binary is too short for its header, or longer than 4 GiB".into());
    }
    let (mut all, mut offset) = (Vec::with_capacity(words.len() / 4), HEADER_WORDS);
    while let Some(&first) = words.get(offset) {
        let (count, number) = (first as usize >> 16, first & 0xFFFF);
        let Some(opcode) = Opcode::from_u32(number) else {
            return error(offset, format!("unknown opcode {number}"));
        };
        let Some([_, rest @ ..]) = words.get(offset..offset + count) else {
            return error(offset, format!("Op{opcode:?} claims {count} words, with {} left", words.len() - offset));
        };
        all.push(Inst { opcode, loc: loc_at(offset), rest });
        offset += count;
    }
    Ok(all)
}

impl<'a> Inst<'a> {
    pub fn error(&self, message: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(self.loc, format!("Op{:?} {message}", self.opcode))
    }

    pub fn word(&mut self) -> Result<u32> {
        self.rest.split_off_first().copied().ok_or_else(|| self.error("has too few operands"))
    }

    pub fn optional_word(&mut self) -> Option<u32> {
        self.rest.split_off_first().copied()
    }

    pub fn remaining(&mut self) -> &'a [u32] {
        std::mem::take(&mut self.rest)
    }

    /// A literal number of a width.
    pub fn number(&mut self, bits: u32) -> Result<u64> {
        Ok(u64::from(self.word()?) | if bits > 32 { u64::from(self.word()?) << 32 } else { 0 })
    }

    pub fn enumerant<T: Enumerant>(&mut self) -> Result<T> {
        let word = self.word()?;
        T::from_word(word).ok_or_else(|| self.error(format!("has {word}, which is no #{}", T::DEF.name())))
    }

    pub fn string(&mut self) -> Result<String> {
        let last = self.rest.iter().position(|word| word.to_le_bytes().contains(&0));
        let words =
            last.and_then(|last| self.rest.split_off(..=last)).ok_or_else(|| self.error("has a string with no end"))?;
        let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
        String::from_utf8(bytes.collect()).map_err(|_| self.error("has a string that is not UTF-8"))
    }

    pub fn end(&self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.error("has too many operands")) }
    }
}
