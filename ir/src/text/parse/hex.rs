//! Strings of hex digits, which hold the weights of models and so may be most of a file.

use std::borrow::Cow;

use super::Parser;
use crate::attrs::Resource;
use crate::{Blob, Diagnostic, Loc, Name, Result};

/// Two digits.
type Pair = [u8; 2];

impl<'a> Parser<'a> {
    /// Reads `"0x..."` as the bytes that it spells.
    pub(super) fn hex_string(&mut self) -> Result<Vec<u8>> {
        let (loc, text) = (self.loc(), self.digit_string()?);
        let pairs = pairs_of(&text).ok_or_else(|| not_hex(loc))?;
        let mut bytes = vec![0; pairs.len()];
        if decode_in_halves(pairs, &mut bytes) { Ok(bytes) } else { Err(not_hex(loc)) }
    }

    /// Reads the `"0x..."` of a resource, whose first four bytes are its alignment.
    pub(super) fn resource_blob(&mut self, key: Name) -> Result<Resource> {
        let (loc, text) = (self.loc(), self.digit_string()?);
        let no_alignment = || {
            let message = "to encode alignment in first 4 bytes, as a power of 2";
            Diagnostic::error(loc, format!("expected hex string blob for key '{}' {message}", self.str(key)))
        };
        let pairs = pairs_of(&text).ok_or_else(|| not_hex(loc))?;
        let (head, pairs) = pairs.split_at_checked(size_of::<u32>()).ok_or_else(no_alignment)?;
        let mut alignment = [0; size_of::<u32>()];
        let mut is_hex = decode(head, &mut alignment);
        let data = Blob::aligned(pairs.len(), |bytes| is_hex &= decode_in_halves(pairs, bytes));
        match u32::from_le_bytes(alignment) {
            _ if !is_hex => Err(not_hex(loc)),
            alignment if alignment.count_ones() > 1 => Err(no_alignment()),
            alignment => Ok(Resource { data, alignment }),
        }
    }

    /// Reads a string, with one look at each byte unless it has escapes.
    fn digit_string(&mut self) -> Result<Cow<'a, [u8]>> {
        let inside = self.rest().strip_prefix(b"\"").unwrap_or_default();
        match memchr::memchr3(b'"', b'\\', b'\n', inside).filter(|&end| inside[end] == b'"') {
            Some(length) => {
                self.advance(length + 2);
                Ok(inside[..length].into())
            }
            None => self.string_bytes(),
        }
    }
}

fn not_hex(loc: Loc) -> Diagnostic {
    Diagnostic::error(loc, "expected string containing hex digits starting with `0x`")
}

fn pairs_of(text: &[u8]) -> Option<&[Pair]> {
    let (pairs, odd) = text.strip_prefix(b"0x")?.as_chunks();
    odd.is_empty().then_some(pairs)
}

/// The byte that two digits spell.
pub(super) fn hex_byte(pair: Pair) -> Option<u8> {
    let mut byte = [0];
    decode(&[pair], &mut byte).then_some(byte[0])
}

/// As [`decode`], on two threads if there is much to do.
fn decode_in_halves(pairs: &[Pair], bytes: &mut [u8]) -> bool {
    const MIN_SHARED_PAIRS: usize = 256 << 10;
    if pairs.len() < MIN_SHARED_PAIRS {
        return decode(pairs, bytes);
    }
    let middle = pairs.len() / 2;
    let ((first_pairs, second_pairs), (first, second)) = (pairs.split_at(middle), bytes.split_at_mut(middle));
    let mut second_is_hex = None;
    let first_is_hex = std::thread::scope(|scope| {
        _ = std::thread::Builder::new().spawn_scoped(scope, || second_is_hex = Some(decode(second_pairs, second)));
        decode(first_pairs, first)
    });
    first_is_hex && second_is_hex.unwrap_or_else(|| decode(second_pairs, second))
}

/// Fills `bytes`, and says whether all digits were hex. The loops have no branches, so that they work on many
/// digits at once, and the second finds its digits in the cache.
fn decode(pairs: &[Pair], bytes: &mut [u8]) -> bool {
    const CACHED_PAIRS: usize = 2048;
    let mut faults = 0;
    for (pairs, bytes) in pairs.chunks(CACHED_PAIRS).zip(bytes.chunks_mut(CACHED_PAIRS)) {
        for (&pair, byte) in pairs.iter().zip(bytes) {
            // A letter has bit 6 set, and its low bits are 9 less than its value.
            let digits = u16::from_le_bytes(pair);
            let values = (digits & 0x0F0F) + 9 * (digits >> 6 & 0x0101);
            *byte = (values << 4 | values >> 8) as u8;
        }
        for &digit in pairs.as_flattened() {
            // How far it is beyond the digits, or beyond the letters if that is less.
            let (as_digit, as_letter) = (digit.wrapping_sub(b'0'), (digit | 0x20).wrapping_sub(b'a'));
            faults |= as_digit.saturating_sub(9).min(as_letter.saturating_sub(5));
        }
    }
    faults == 0
}

#[test]
fn every_pair_of_bytes_is_read_as_the_standard_library_reads_it() {
    for pair in (0..=u16::MAX).map(u16::to_le_bytes) {
        let [high, low] = pair.map(|digit| char::from(digit).to_digit(16));
        assert_eq!(hex_byte(pair), high.zip(low).map(|(high, low)| (high * 16 + low) as u8), "{pair:?}");
    }
}
