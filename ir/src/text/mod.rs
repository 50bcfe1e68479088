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
    const TABLE: [bool; 256] = byte_set(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$.");
    TABLE[byte as usize]
}

const fn byte_set(mut members: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    while let [member, rest @ ..] = members {
        (set[*member as usize], members) = (true, rest);
    }
    set
}

#[inline]
fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

/// The bytes of a name after `%`, `^`, `#` or `!`.
const NAME_BYTES: [bool; 256] = byte_set(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$.-");
