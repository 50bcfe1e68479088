//! Tokens: punctuation, words, numbers and strings.

use std::borrow::Cow;

use super::Parser;
use super::hex::hex_byte;
use super::words::{bytes_within, each_byte, position_of, word_at};
use crate::text::{NAME_BYTES, is_word_byte, starts_word};
use crate::{Diagnostic, Loc, Name, Result};

/// A number as written, not yet given a type.
#[derive(Clone, Copy)]
pub(super) struct Number<'a> {
    pub loc: Loc,
    pub negative: bool,
    /// Without the sign, and without `0x`.
    pub digits: &'a str,
    pub form: NumberForm,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum NumberForm {
    Decimal,
    Hex,
    Float,
}

impl Number<'_> {
    pub fn radix(&self) -> u32 {
        if self.form == NumberForm::Hex { 16 } else { 10 }
    }

    /// The value of an integer without its sign, if that fits.
    #[inline]
    pub fn magnitude(&self) -> Option<u128> {
        // Arithmetic on 128 bits takes several times as long.
        let narrow = u64::from_str_radix(self.digits, self.radix()).map(u128::from);
        narrow.or_else(|_| u128::from_str_radix(self.digits, self.radix())).ok()
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.loc, message)
    }
}

impl<'a> Parser<'a> {
    /// The byte `ahead` bytes on; 0 past the end.
    #[inline]
    pub(super) fn peek(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.position + ahead).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    pub(super) fn at_end(&self) -> bool {
        self.position == self.text.len()
    }

    /// Steps over `length` bytes, and the blanks and comments after them.
    #[inline]
    pub(super) fn advance(&mut self, length: usize) {
        let (bytes, end) = (self.text.as_bytes(), self.position + length);
        // Most tokens follow at once, or after one blank.
        let next = end + usize::from(bytes.get(end) == Some(&b' '));
        self.position = match bytes.get(next) {
            Some(b'!'..=b'.' | b'0'..) => next,
            _ => skip_blanks(bytes, next),
        };
    }

    /// Where the run of `accepted` bytes that starts `skip` bytes on ends, counted from here.
    #[inline]
    pub(super) fn run(&self, skip: usize, accepted: impl Fn(u8) -> bool) -> usize {
        skip + self.rest()[skip..].iter().take_while(|&&byte| accepted(byte)).count()
    }

    #[inline]
    pub(super) fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.text[self.position..self.position + length];
        self.advance(length);
        taken
    }

    /// Whether this punctuation or keyword comes next. Sigils count too: `at("%")` asks for a value.
    #[inline(always)]
    pub fn at(&self, token: &str) -> bool {
        match *token.as_bytes() {
            [b'-'] => self.peek(0) == b'-' && self.peek(1) != b'>',
            [byte] if !is_word_byte(byte) => self.peek(0) == byte,
            [first, ..] => {
                self.peek(0) == first
                    && self.rest().starts_with(token.as_bytes())
                    && !(starts_word(first) && is_word_byte(self.peek(token.len())))
            }
            [] => true,
        }
    }

    /// Reads this punctuation or keyword, if it comes next.
    #[inline(always)]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.at(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    /// Reads this punctuation or keyword.
    #[inline]
    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected_token(token)) }
    }

    #[cold]
    fn expected_token(&self, token: &str) -> Diagnostic {
        self.expected(&format!("'{token}'"))
    }

    /// The bare word that comes next, without reading it.
    #[inline]
    pub fn peek_keyword(&self) -> Option<&'a str> {
        starts_word(self.peek(0)).then(|| &self.text[self.position..self.position + self.run(1, is_word_byte)])
    }

    /// Reads a bare word.
    #[inline]
    pub fn keyword(&mut self) -> Result<&'a str> {
        let word = self.peek_keyword().ok_or_else(|| self.expected("a keyword"))?;
        self.advance(word.len());
        Ok(word)
    }

    /// Reads a bare word or a string.
    #[inline]
    pub fn keyword_or_string(&mut self) -> Result<Cow<'a, str>> {
        if !self.at("\"") {
            return self.keyword().map(Cow::Borrowed);
        }
        Ok(String::from_utf8_lossy(&self.string_bytes()?).into_owned().into())
    }

    /// Reads a string in quotes.
    pub fn string(&mut self) -> Result<Name> {
        let bytes = self.string_bytes()?;
        Ok(self.name(bytes))
    }

    /// Reads a bare word or a string, as a name.
    pub(super) fn word_or_string(&mut self) -> Result<Name> {
        if self.at("\"") { self.string() } else { self.keyword().map(|word| self.name(word)) }
    }

    /// The length of the string that starts `skip` bytes on, with its quotes.
    pub(super) fn string_length(&self, skip: usize) -> Result<usize> {
        let mut end = skip + 1;
        loop {
            let rest = &self.rest()[end..];
            end += memchr::memchr3(b'"', b'\\', b'\n', rest).unwrap_or(rest.len());
            match self.peek(end) {
                b'"' => return Ok(end + 1 - skip),
                b'\\' if self.peek(end + 1) != 0 => end += 2,
                _ => {
                    return Err(Diagnostic::error(
                        Loc::at_offset(self.position + end),
                        "expected '\"' in string literal",
                    ));
                }
            }
        }
    }

    pub(super) fn string_bytes(&mut self) -> Result<Cow<'a, [u8]>> {
        if !self.at("\"") {
            return Err(self.expected("a string"));
        }
        let (loc, length) = (self.loc(), self.string_length(0)?);
        let mut rest = &self.take(length).as_bytes()[1..length - 1];
        // Decoding leaves this character in place of bytes that are not UTF-8. What they meant is lost.
        if !rest.is_ascii() && rest.utf8_chunks().any(|chunk| chunk.valid().contains(char::REPLACEMENT_CHARACTER)) {
            return Err(Diagnostic::error(loc, "this string is not UTF-8")
                .help("save the file as UTF-8, or write bytes as \\E9"));
        }
        if !rest.contains(&b'\\') {
            return Ok(rest.into());
        }
        let mut bytes = Vec::with_capacity(rest.len());
        loop {
            let (byte, length) = match *rest {
                [] => return Ok(bytes.into()),
                [b'\\', escaped @ (b'"' | b'\\'), ..] => (Some(escaped), 2),
                [b'\\', b'n', ..] => (Some(b'\n'), 2),
                [b'\\', b't', ..] => (Some(b'\t'), 2),
                [b'\\', high, low, ..] => (hex_byte([high, low]), 3),
                [byte, ..] => ((byte != b'\\').then_some(byte), 1),
            };
            bytes.push(byte.ok_or_else(|| Diagnostic::error(loc, "unknown escape in string literal"))?);
            rest = &rest[length..];
        }
    }

    /// Reads `@name` or `@"name"`.
    pub fn symbol(&mut self) -> Result<Name> {
        if !self.at("@") || !(self.peek(1) == b'"' || starts_word(self.peek(1))) {
            return Err(self.expected("valid '@'-identifier for symbol name"));
        }
        self.position += 1;
        self.word_or_string()
    }

    /// The length of the `%name`, `^name`, `#name` or `!name` that comes next.
    #[inline(always)]
    pub(super) fn sigil_name_length(&self) -> Result<usize> {
        let length = sigil_name_length(self.rest());
        if length > 1 { Ok(length) } else { Err(self.error("expected a name after this character")) }
    }

    /// Whether a number comes next, with or without a minus.
    #[inline]
    pub fn at_number(&self) -> bool {
        self.peek(0).is_ascii_digit() || self.at("-")
    }

    #[inline]
    pub(super) fn number(&mut self) -> Result<Number<'a>> {
        let (loc, negative) = (self.loc(), self.eat("-"));
        let digits_from = |p: &Self, skip| p.run(skip, |byte| byte.is_ascii_digit());
        let (mut length, mut form) = (digits_from(self, 0), NumberForm::Decimal);
        if length == 0 {
            return Err(self.expected("a number"));
        } else if self.rest().starts_with(b"0x") && self.peek(2).is_ascii_hexdigit() {
            self.position += 2;
            (length, form) = (self.run(0, |byte| byte.is_ascii_hexdigit()), NumberForm::Hex);
        } else if self.peek(length) == b'.' {
            (length, form) = (digits_from(self, length + 1), NumberForm::Float);
            let exponent = length + 1 + usize::from(matches!(self.peek(length + 1), b'+' | b'-'));
            if matches!(self.peek(length), b'e' | b'E') && self.peek(exponent).is_ascii_digit() {
                length = digits_from(self, exponent);
            }
        }
        Ok(Number { loc, negative, digits: self.take(length), form })
    }

    /// Reads an integer that fits `T`.
    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let number = self.number()?;
        if number.form == NumberForm::Float {
            return Err(number.error("expected integer value"));
        }
        let magnitude = number.magnitude().and_then(|it| i128::try_from(it).ok());
        let value = magnitude.and_then(|it| T::try_from(if number.negative { -it } else { it }).ok());
        value.ok_or_else(|| number.error("integer value too large"))
    }

    /// Reads `<...>` with all that nests in it, and returns the text with its brackets.
    pub(super) fn angled_text(&mut self) -> Result<&'a str> {
        let (mut closers, mut end) = (Vec::new(), 0);
        loop {
            match self.peek(end) {
                b'"' => end += self.string_length(end)? - 1,
                b'-' if self.peek(end + 1) == b'>' => end += 1,
                open @ (b'<' | b'[' | b'{') => closers.push(open + 2),
                b'(' => closers.push(b')'),
                close @ (b'>' | b']' | b'}' | b')' | 0) if closers.pop() != Some(close) => {
                    return Err(self.error("unbalanced brackets in this dialect's type or attribute"));
                }
                _ => {}
            }
            end += 1;
            if closers.is_empty() {
                return Ok(self.take(end));
            }
        }
    }
}

/// Where the first token from `at` on starts.
#[inline(never)]
pub(super) fn skip_blanks(bytes: &[u8], mut at: usize) -> usize {
    loop {
        match bytes.get(at) {
            Some(b' ' | b'\n' | b'\t' | b'\r' | 0) => {
                at += 1 + word_at(bytes, at + 1).map_or(0, |word| position_of(word ^ each_byte(b' ')));
            }
            Some(b'/') if bytes.get(at + 1) == Some(&b'/') => {
                at = memchr::memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |length| at + length);
            }
            _ => return at,
        }
    }
}

/// The length of the sigil that `text` starts with and the name after it: digits, or else name bytes.
#[inline(always)]
pub(super) fn sigil_name_length(text: &[u8]) -> usize {
    // Most names are short, and of letters and digits. Testing a word of them takes no branch for each.
    if let Some(&head) = text.get(1..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(head);
        let (digits, letters) = (bytes_within(word, b'0'..=b'9'), bytes_within(word | each_byte(0x20), b'a'..=b'z'));
        let accepted = if digits & 0x80 != 0 { digits } else { digits | letters | bytes_within(word, b'_'..=b'_') };
        let length = position_of(accepted ^ each_byte(0x80));
        if head.get(length).is_some_and(|&next| !NAME_BYTES[usize::from(next)]) {
            return 1 + length;
        }
    }
    any_sigil_name_length(text)
}

#[inline(never)]
fn any_sigil_name_length(text: &[u8]) -> usize {
    let is_number = text.get(1).is_some_and(u8::is_ascii_digit);
    let is_accepted = |byte: &&u8| if is_number { byte.is_ascii_digit() } else { NAME_BYTES[usize::from(**byte)] };
    1 + text.iter().skip(1).take_while(is_accepted).count()
}
