//! MLIR's declarative assembly format: compiled once per op on first use, then interpreted by the
//! parser and the printer.

mod compile;
mod parse;
mod print;

use crate::{Directive, Key, Part};

pub(crate) struct Format {
    elements: Vec<Element>,
    /// The attributes that the elements show, and so the attribute dictionary does not.
    shown: Vec<Key>,
}

/// What a `type(...)` is of.
#[derive(Clone, Copy)]
enum Typed {
    Part(Part),
    AllOperands,
    AllResults,
}

enum Element {
    /// A keyword or punctuation, with the blank before it if it has one.
    Literal {
        token: &'static str,
        blank: bool,
    },
    /// A blank or a line break, which only the printer minds.
    Blank,
    Newline,
    /// An operand, attribute, region or successor.
    Part {
        part: Part,
        qualified: bool,
    },
    /// A unit attribute that its group's presence sets.
    Flag(usize),
    AllOperands,
    AllRegions,
    Types {
        of: Typed,
        qualified: bool,
    },
    FunctionalType(Typed, Typed),
    AttrDict {
        keyword: bool,
    },
    Custom {
        directive: &'static Directive,
        parts: Vec<Part>,
    },
    /// `(then)?` or `(then):(otherwise)?`, which is printed if one of the `anchors` is present.
    Optional {
        anchors: Vec<Part>,
        then: Vec<Element>,
        otherwise: Vec<Element>,
    },
    /// `oilist(...)`: `Optional`s that may come in any order.
    AnyOrder(Vec<Element>),
}
