//! Where an op came from.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use crate::table::Handle;
use crate::{Attr, AttrData, Module, Name};

/// A place in the source text, or a location attribute. Lines and columns are worked out only
/// when something prints them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Loc(u32);

const ATTRIBUTE_BIT: u32 = 1 << 31;

impl Loc {
    /// No known place.
    pub const UNKNOWN: Loc = Loc(0);
    /// The longest text whose places a `Loc` can name.
    pub(crate) const MAX_OFFSET: usize = ATTRIBUTE_BIT as usize - 2;

    #[inline]
    pub(crate) fn at_offset(offset: usize) -> Loc {
        Loc(offset as u32 + 1)
    }

    /// The location that an [`AttrData::Location`] attribute describes.
    pub fn of_attr(attr: Attr) -> Loc {
        Loc(attr.index() as u32 | ATTRIBUTE_BIT)
    }

    pub(crate) fn attr(self) -> Option<Attr> {
        (self.0 & ATTRIBUTE_BIT != 0).then(|| Attr::at((self.0 & !ATTRIBUTE_BIT) as usize))
    }

    pub(crate) fn offset(self) -> Option<usize> {
        (self.0 != 0 && self.0 & ATTRIBUTE_BIT == 0).then(|| self.0 as usize - 1)
    }

    /// The location as a number, for generated code to hand back.
    pub fn to_bits(self) -> u32 {
        self.0
    }

    /// The inverse of [`Loc::to_bits`].
    pub fn from_bits(bits: u32) -> Loc {
        Loc(bits)
    }
}

/// The forms of `loc(...)`. Nested locations are location attributes.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
#[allow(missing_docs, reason = "the fields are named as in the syntax")]
pub enum Location {
    /// `unknown`
    Unknown,
    /// `"file":line:column`, with the end's line and column if it is a range.
    File { file: Name, line: u32, column: u32, end: Option<(u32, u32)> },
    /// `"name"(child)`
    Named { name: Name, child: Option<Attr> },
    /// `callsite(callee at caller)`
    CallSite { callee: Attr, caller: Attr },
    /// `fused<metadata>[parts]`
    Fused { parts: Vec<Attr>, metadata: Option<Attr> },
}

/// A text to parse, with the name that messages call it by.
#[derive(Debug, Default)]
pub struct Source {
    name: String,
    text: Cow<'static, str>,
    lines_before: u32,
    line_starts: OnceLock<Vec<u32>>,
}

impl Source {
    /// A whole file.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source { name: name.into(), text: Cow::Owned(text.into()), ..Source::default() }
    }

    /// As [`Source::new`], with no copy of the text.
    pub fn from_static(name: impl Into<String>, text: &'static str) -> Source {
        Source { name: name.into(), text: text.into(), ..Source::default() }
    }

    /// Marks the text as the part of a file that follows `lines` lines.
    pub fn after_lines(self, lines: u32) -> Source {
        Source { lines_before: lines, ..self }
    }

    /// The file's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let later = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at as u32 + 1);
            std::iter::once(0).chain(later).collect()
        })
    }

    /// The line and the column in bytes, both from 1.
    pub(crate) fn line_and_column(&self, offset: usize) -> (u32, u32) {
        let starts = self.line_starts();
        let line = starts.partition_point(|&start| start as usize <= offset);
        (self.lines_before + line as u32, offset as u32 - starts[line - 1] + 1)
    }

    /// The text of a line, counted from 1.
    pub(crate) fn line(&self, line: u32) -> Option<&str> {
        let start = *self.line_starts().get(line.checked_sub(self.lines_before + 1)? as usize)?;
        Some(self.text[start as usize..].lines().next().unwrap_or(""))
    }
}

impl From<&str> for Source {
    fn from(text: &str) -> Source {
        Source::from(text.to_owned())
    }
}

impl From<&String> for Source {
    fn from(text: &String) -> Source {
        Source::from(text.clone())
    }
}

impl From<String> for Source {
    fn from(text: String) -> Source {
        Source::new("<input>", text)
    }
}

/// A file, line and column.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Position {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column in bytes, from 1.
    pub column: u32,
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl Module {
    /// The text that the module was parsed from; empty if it was built.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// The location of a line and column in any file.
    pub fn file_loc(&mut self, file: &str, line: u32, column: u32) -> Loc {
        let file = self.name(file);
        Loc::of_attr(self.intern_attr(AttrData::Location(Location::File { file, line, column, end: None })))
    }

    /// The first file position that a location names.
    pub fn position(&self, loc: Loc) -> Option<Position> {
        if let Some(offset) = loc.offset() {
            let (line, column) = self.source.line_and_column(offset);
            return Some(Position { file: self.source.name.clone(), line, column });
        }
        let within = |attr: &Attr| self.position(Loc::of_attr(*attr));
        let AttrData::Location(location) = self.attr_data(loc.attr()?) else { return None };
        match location {
            Location::Unknown => None,
            &Location::File { file, line, column, .. } => Some(Position { file: self.str(file).into(), line, column }),
            Location::Named { child, .. } => within(child.as_ref()?),
            Location::CallSite { callee, caller } => within(callee).or_else(|| within(caller)),
            Location::Fused { parts, .. } => parts.iter().find_map(within),
        }
    }
}
