//! Testing eight bytes of text at once, as one word whose lowest byte is the first.
//!
//! A test gives *marks*: the top bit of each byte that passes. Where it is named `first_`, only the lowest
//! mark is sure to be right.

use std::ops::RangeInclusive;

/// The eight bytes from `at`, if the text has as many.
#[inline(always)]
pub(super) fn word_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// A word with `byte` in each of its bytes.
#[inline(always)]
pub(super) const fn each_byte(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// Marks the bytes that are in a range of ASCII.
#[inline(always)]
pub(super) fn bytes_within(word: u64, range: RangeInclusive<u8>) -> u64 {
    let low_bits = word & each_byte(0x7F);
    let (from_start, past_end) = (low_bits + each_byte(0x80 - range.start()), low_bits + each_byte(0x7F - range.end()));
    from_start & !past_end & !word & each_byte(0x80)
}

/// Marks the first byte that is less than an ASCII `limit`.
#[inline(always)]
pub(super) fn first_below(limit: u8, word: u64) -> u64 {
    word.wrapping_sub(each_byte(limit)) & !word & each_byte(0x80)
}

/// Marks the first byte that equals `byte`.
#[inline(always)]
pub(super) fn first_of(byte: u8, word: u64) -> u64 {
    first_below(1, word ^ each_byte(byte))
}

/// The position of the first byte that has a bit set; 8 if none has.
#[inline(always)]
pub(super) fn position_of(marks: u64) -> usize {
    marks.trailing_zeros() as usize / 8
}

/// The bytes of `word` up to and including the first marked one; all if none is marked.
#[inline(always)]
pub(super) fn through_first(marks: u64, word: u64) -> u64 {
    word & (marks ^ marks.wrapping_sub(1))
}
