//! Reading the names of values, as uses and as arguments.

use smallvec::SmallVec;

use super::Parser;
use super::scan::sigil_name_length;
use crate::{Attr, Diagnostic, Loc, Result, Type};

/// A use of a value as written: `%name` or `%name#1`. It gets its meaning once its type is known.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub(super) start: u32,
    pub(super) length: u32,
    pub(super) member: u32,
}

impl Operand {
    pub(super) const NONE: Operand = Operand { start: 0, length: 0, member: 0 };

    /// Where it is written.
    pub fn loc(self) -> Loc {
        Loc::at_offset(self.start as usize)
    }

    /// The `%name` that starts at `start`, if it has a name.
    #[inline]
    pub(super) fn at(bytes: &[u8], start: usize) -> Option<Operand> {
        let length = sigil_name_length(&bytes[start..]);
        (length > 1).then_some(Operand { start: start as u32, length: length as u32, member: 0 })
    }

    pub(super) fn with_member(self, member: u32) -> Operand {
        Operand { member, ..self }
    }

    pub(super) fn end(self) -> usize {
        (self.start + self.length) as usize
    }

    pub(super) fn name(self, text: &str) -> &str {
        &text[self.start as usize..][..self.length as usize]
    }
}

/// An argument that an op's own syntax gives the entry block of its region.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    /// The name as written.
    pub name: Operand,
    /// The type.
    pub ty: Type,
    /// The dictionary that followed the type, for the op to keep.
    pub attrs: Option<Attr>,
    pub(super) location: Option<usize>,
}

impl Argument {
    /// An argument whose type the op knows.
    pub fn new(name: Operand, ty: Type) -> Argument {
        Argument { name, ty, attrs: None, location: None }
    }
}

impl Parser<'_> {
    /// Reads `%name` or `%name#1`.
    #[inline(always)]
    pub fn operand(&mut self) -> Result<Operand> {
        if !self.at("%") {
            return Err(self.missing_operand());
        }
        let (start, length) = (self.position as u32, self.sigil_name_length()?);
        self.advance(length);
        let member = if self.at("#") { self.member()? } else { 0 };
        Ok(Operand { start, length: length as u32, member })
    }

    #[inline(never)]
    fn member(&mut self) -> Result<u32> {
        if !self.peek(1).is_ascii_digit() {
            return Ok(0);
        }
        self.position += 1;
        self.integer()
    }

    /// Reads the `%name` of a definition.
    #[inline]
    pub(super) fn new_name(&mut self) -> Result<Operand> {
        let name = self.operand()?;
        match self.text.as_bytes().get(name.end()) {
            Some(b'#') => Err(Diagnostic::error(name.loc(), "result number not allowed in argument list")),
            _ => Ok(name),
        }
    }

    /// Whether a list of operands goes on here. A number after `[` is meant as one, and gets its error.
    #[inline]
    pub(crate) fn at_operand(&self) -> bool {
        self.at("%") || self.peek(0).is_ascii_digit() && self.text[..self.position].ends_with('[')
    }

    #[cold]
    fn missing_operand(&self) -> Diagnostic {
        let error = self.expected("SSA operand");
        let advice = "a number needs a name here, as in '%c0 = arith.constant 0 : index'";
        if self.peek(0).is_ascii_digit() { error.help(advice) } else { error }
    }

    /// Reads any number of operands, with commas between them.
    pub fn operand_list(&mut self) -> Result<SmallVec<[Operand; 4]>> {
        if self.at_operand() { self.separated(Parser::operand) } else { Ok(SmallVec::new()) }
    }

    /// Reads `%name: type {attrs} loc(...)`, where the last two may be left out.
    pub fn typed_argument(&mut self) -> Result<Argument> {
        let (name, ty, attrs) = (self.new_name()?, self.colon_type()?, self.optional_dictionary()?);
        Ok(Argument { name, ty, attrs, location: self.trailing_location()? })
    }

    /// Reads `%name loc(...)`, where the location may be left out. The op knows the type.
    pub fn argument(&mut self, ty: Type) -> Result<Argument> {
        Ok(Argument { name: self.new_name()?, ty, attrs: None, location: self.trailing_location()? })
    }

    /// Reads `(%argument = %value, ...)`. The arguments' types are still to be set.
    pub fn assignments(&mut self) -> Result<SmallVec<[(Argument, Operand); 4]>> {
        self.list("(", ")", |p| Ok((p.within("", "=", |p| p.argument(Type::NONE))?, p.operand()?)))
    }

    /// Whether two operands name the same value.
    pub fn is_same_operand(&self, a: Operand, b: Operand) -> bool {
        self.is_unrepeatable.set(true);
        a.member == b.member && a.name(self.text) == b.name(self.text)
    }
}
