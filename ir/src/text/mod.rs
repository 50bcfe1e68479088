//! MLIR's text format.

pub(crate) mod format;
mod parse;
mod print;

pub use self::parse::{Argument, Group, OpState, Operand, ParseOptions, Parser};
pub use self::print::{NameHints, PrintOptions, Printer, RegionStyle};

/// How deep regions, types, attributes and expressions may nest in text. Everything that recurses
/// over the IR fits a 2 MB stack at this depth.
pub const MAX_NESTING: usize = 300;

/// The bytes that may follow the first of a bare identifier.
#[inline]
fn is_word_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.');
            byte += 1;
        }
        table
    };
    TABLE[byte as usize]
}

#[inline]
fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

/// The bytes of a name after `%`, `^`, `#` or `!`.
#[inline]
fn is_name_byte(byte: u8) -> bool {
    is_word_byte(byte) || byte == b'-'
}
