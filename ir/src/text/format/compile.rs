//! From a format string to elements. A malformed string is a fault in a dialect's source, so it panics.

use super::{Element, Format, Typed};
use crate::{Key, OpDef, Part};

struct Compiler<'d> {
    def: &'d OpDef,
    rest: &'static str,
    shown: Vec<Key>,
    /// The two facts from which MLIR decides where blanks go.
    wants_blank: bool,
    after_punctuation: bool,
}

impl Format {
    pub fn compile(def: &OpDef, text: &'static str) -> Format {
        let shown = Vec::new();
        let mut compiler =
            Compiler { def, rest: text.trim_start(), shown, wants_blank: true, after_punctuation: false };
        let (elements, _) = compiler.sequence(false);
        compiler.require(compiler.rest.is_empty(), "the end");
        Format { elements, shown: compiler.shown }
    }
}

impl Compiler<'_> {
    fn require(&self, condition: bool, what: &str) {
        assert!(condition, "in the syntax of '{}': expected {what} at '{}'", self.def.name, self.rest);
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expect(&mut self, token: &str) {
        let found = self.eat(token);
        self.require(found, token);
    }

    fn word(&mut self) -> &'static str {
        let end =
            self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest.trim_start();
        word
    }

    fn parenthesized<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.expect("(");
        let inside = inside(self);
        self.expect(")");
        inside
    }

    fn variable(&mut self) -> Part {
        self.expect("$");
        let part = self.def.declared_part(self.word());
        if let Part::Attr(index) = part {
            self.shown.push(self.def.attrs[index].key);
        }
        part
    }

    fn typed(&mut self) -> Typed {
        match () {
            _ if self.eat("operands") => Typed::AllOperands,
            _ if self.eat("results") => Typed::AllResults,
            _ => Typed::Part(self.variable()),
        }
    }

    /// A directive's argument: a variable inside any of `type`, `ref` and `qualified`.
    fn argument(&mut self) -> Part {
        if self.rest.starts_with('$') { self.variable() } else { (self.word(), self.parenthesized(Self::argument)).1 }
    }

    /// Elements up to a closing token, and the parts that anchor them: those marked with `^`, or
    /// all if none is marked.
    fn sequence(&mut self, is_group: bool) -> (Vec<Element>, Vec<Part>) {
        let (mut elements, mut marked, mut all) = (Vec::new(), Vec::new(), Vec::new());
        while !self.rest.is_empty() && !self.rest.starts_with([')', '|']) {
            let is_first = elements.iter().all(|element| matches!(element, Element::Blank));
            self.element(&mut elements, is_group && !is_first);
            let parts = match elements.last() {
                Some(&(Element::Part { part, .. } | Element::Types { of: Typed::Part(part), .. })) => vec![part],
                Some(&Element::Flag(index)) => vec![Part::Attr(index)],
                Some(Element::Custom { parts, .. }) => parts.clone(),
                Some(Element::AllOperands) => (0..self.def.operands.len()).map(Part::Operand).collect(),
                Some(Element::Types { of: Typed::AllResults, .. }) => {
                    (0..self.def.results.len()).map(Part::Result).collect()
                }
                _ => Vec::new(),
            };
            if self.eat("^") { &mut marked } else { &mut all }.extend(parts);
        }
        (elements, if marked.is_empty() { all } else { marked })
    }

    fn element(&mut self, elements: &mut Vec<Element>, hides_flags: bool) {
        if let Some((token, rest)) = self.rest.strip_prefix('`').and_then(|rest| rest.split_once('`')) {
            self.rest = rest.trim_start();
            return elements.extend(self.literal(token));
        }
        if self.rest.starts_with('(') {
            let (then, anchors) = self.parenthesized(|c| c.sequence(true));
            let otherwise = if self.eat(":") { self.parenthesized(|c| c.sequence(true)).0 } else { Vec::new() };
            self.expect("?");
            return elements.push(Element::Optional { anchors, then, otherwise });
        }
        let element = match self.showing_element(false) {
            Element::Part { part: Part::Attr(index), .. }
                if hides_flags && self.def.attrs[index].constraint.is_unit =>
            {
                Element::Flag(index)
            }
            element => element,
        };
        match element {
            Element::Flag(_) | Element::AnyOrder(_) => {}
            Element::AttrDict { .. } => self.after_punctuation = false,
            _ => {
                elements.extend((self.wants_blank || !self.after_punctuation).then_some(Element::Blank));
                (self.wants_blank, self.after_punctuation) = (true, false);
            }
        }
        elements.push(element);
    }

    fn literal(&mut self, token: &'static str) -> Option<Element> {
        if matches!(token, "" | " " | "\n" | "\\n") {
            (self.wants_blank, self.after_punctuation) = (false, token != " ");
            return (!token.is_empty()).then_some(if token == " " { Element::Blank } else { Element::Newline });
        }
        let hugging = if self.after_punctuation { ">)}]," } else { "<>(){}[]," };
        let blank = self.wants_blank && !(token.len() == 1 && hugging.contains(token));
        self.wants_blank = !matches!(token, "<" | "(" | "{" | "[");
        self.after_punctuation = !crate::text::starts_word(token.as_bytes()[0]);
        Some(Element::Literal { token, blank })
    }

    /// A variable or a directive.
    fn showing_element(&mut self, qualified: bool) -> Element {
        if self.rest.starts_with('$') {
            return Element::Part { part: self.variable(), qualified };
        }
        match self.word() {
            "attr-dict" => Element::AttrDict { keyword: false },
            "attr-dict-with-keyword" => Element::AttrDict { keyword: true },
            "operands" => Element::AllOperands,
            "regions" => Element::AllRegions,
            "qualified" => self.parenthesized(|c| c.showing_element(true)),
            "type" => Element::Types { of: self.parenthesized(Self::typed), qualified },
            "functional-type" => {
                self.parenthesized(|c| Element::FunctionalType((c.typed(), c.expect(",")).0, c.typed()))
            }
            "oilist" => Element::AnyOrder(self.parenthesized(|c| {
                c.separated("|", |c| {
                    let (then, anchors) = c.sequence(true);
                    Element::Optional { anchors, then, otherwise: Vec::new() }
                })
            })),
            word => {
                self.require(word == "custom", "an element");
                self.expect("<");
                let name = self.word();
                let directive = self.def.directives.iter().find(|directive| directive.name == name);
                self.require(directive.is_some() && self.rest.starts_with('>'), "a directive that the op lists");
                self.expect(">");
                let parts = self.parenthesized(|c| {
                    if c.rest.starts_with(')') { Vec::new() } else { c.separated(",", Self::argument) }
                });
                Element::Custom { directive: directive.expect("checked above"), parts }
            }
        }
    }

    fn separated<T>(&mut self, separator: &str, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        let mut items = vec![item(self)];
        while self.eat(separator) {
            items.push(item(self));
        }
        items
    }
}
