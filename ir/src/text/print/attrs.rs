//! Writing attributes and locations.

use smallvec::SmallVec;

use super::Printer;
use super::aliases::Ordered;
use crate::attrs::ELIDED;
use crate::{Attr, AttrConstraint, AttrData, AttrKind, DenseElements, EnumForm, Key, Location, Op, SlotDef, Type};

/// Dense constants with more elements are written as hex.
const MAX_LISTED_ELEMENTS: usize = 100;

/// When an attribute's `: type` is left out.
#[derive(Clone, Copy, PartialEq)]
enum Elide {
    Never,
    /// If it is `i64` or `f64`, which a bare number has.
    Default,
    Always,
}

impl Printer<'_> {
    /// Writes an attribute.
    pub fn attr(&mut self, attr: Attr) {
        self.attr_eliding(attr, Elide::Never);
    }

    /// Writes an attribute without its `: type`.
    pub fn attr_without_type(&mut self, attr: Attr) {
        self.attr_eliding(attr, Elide::Always);
    }

    /// Writes an attribute as an array does: without `: i64` or `: f64`.
    pub fn nested_attr(&mut self, attr: Attr) {
        self.attr_eliding(attr, Elide::Default);
    }

    /// Writes an attribute of a kind, as op syntax shows it.
    pub fn attr_of<K: AttrKind>(&mut self, attr: Attr) {
        self.constrained_attr(&K::CONSTRAINT, attr);
    }

    /// Writes an attribute that meets a constraint, as op syntax shows it.
    pub fn constrained_attr(&mut self, constraint: &AttrConstraint, attr: Attr) {
        match constraint.syntax {
            Some((_, print)) => print(self, attr),
            None => self.attr(attr),
        }
    }

    /// Writes a dialect's attribute without its name, and a dense array as `[1, 2]`.
    pub fn stripped_attr(&mut self, attr: Attr) {
        match self.module.attr_data(attr) {
            AttrData::Dialect(extension) => (extension.print)(&*extension.value, self),
            &AttrData::Enum(def, bits) => def.print(self, bits),
            AttrData::DenseArray { element, values } => {
                self.list("[", "]", values, |p, &it| p.array_element(*element, it))
            }
            _ => self.attr(attr),
        }
    }

    fn array_element(&mut self, ty: Type, value: i64) {
        self.scalar(ty, u128::from(value as u64));
    }

    fn attr_eliding(&mut self, attr: Attr, elide: Elide) {
        if self.attr_alias(attr) {
            return;
        }
        let is_default = self.attr_body(attr);
        let ty =
            self.module.attr_type(attr).filter(|&ty| ty != Type::NONE && attr != Attr::TRUE && attr != Attr::FALSE);
        if let Some(ty) = ty.filter(|_| elide == Elide::Never || (elide == Elide::Default && !is_default)) {
            self.write(" : ");
            self.ty(ty);
        }
    }

    /// Writes all but the type, and says whether that would be read with its type.
    pub(super) fn attr_body(&mut self, attr: Attr) -> bool {
        let m = self.module;
        match m.attr_data(attr) {
            &AttrData::Integer { ty, value } => {
                self.scalar(ty, value as u128);
                return ty == Type::I64;
            }
            &AttrData::Float { ty, bits } => {
                return m.float_kind(ty).is_some_and(|it| !self.float(it, bits)) && ty == Type::F64;
            }
            AttrData::Unit => self.write("unit"),
            AttrData::WideInteger { value, .. } => write!(self, "{value}"),
            &AttrData::String { text, .. } => self.string(m.bytes(text)),
            &AttrData::Type(ty) => self.ty(ty),
            AttrData::Array(elements) => self.list("[", "]", elements.iter().copied(), Printer::nested_attr),
            AttrData::Dictionary(entries) => {
                self.entries("{", "}", entries.iter().map(|&(name, it)| (m.bytes(name), it)))
            }
            AttrData::SymbolRef(path) => {
                for (index, &name) in path.iter().enumerate() {
                    self.write(if index > 0 { "::" } else { "" });
                    self.symbol(name);
                }
            }
            AttrData::AffineMap(map) => self.list("affine_map<", ">", [map], Printer::affine_map),
            AttrData::IntegerSet(set) => self.list("affine_set<", ">", [set], Printer::integer_set),
            AttrData::Strided { offset, strides } => {
                self.list("strided<[", "]", strides.iter().copied(), Printer::size);
                if *offset != 0 {
                    self.write(", offset: ");
                    self.size(*offset);
                }
                self.write(">");
            }
            AttrData::DenseArray { element, values } => {
                self.list("array<", if values.is_empty() { "" } else { ": " }, [*element], Printer::ty);
                self.list("", ">", values, |p, &value| p.array_element(*element, value));
            }
            AttrData::Dense(_) | AttrData::DenseStrings { .. } | AttrData::Sparse { .. } if self.is_elided(attr) => {
                write!(self, "dense_resource<{ELIDED}>")
            }
            AttrData::Dense(_) | AttrData::DenseStrings { .. } => {
                self.list("dense<", ">", [attr], |p, it| p.elements(it, true))
            }
            &AttrData::Sparse { indices, values, .. } => {
                let is_empty = m.attr_type(indices).and_then(|ty| m.element_count(ty)) == Some(0);
                let literals = [(indices, false), (values, true)].into_iter().filter(|_| !is_empty);
                self.list("sparse<", ">", literals, |p, (literal, allow_hex)| p.elements(literal, allow_hex));
            }
            AttrData::Resource { .. } | AttrData::Distinct { .. } => self.ordered(Ordered::Body(attr)),
            AttrData::Location(location) => self.list("loc(", ")", [location], Printer::location),
            &AttrData::Enum(def, bits) => self.named_symbol("#", def.name(), |p| {
                p.write(if let EnumForm::Bare(_) = def.form { " " } else { "" });
                def.print(p, bits);
            }),
            AttrData::Dialect(extension) => self.named_symbol("#", extension.name, |p| p.stripped_attr(attr)),
            &AttrData::Opaque { dialect, body, .. } => {
                self.dialect_symbol("#", m.str(dialect), |p| p.write(m.str(body)))
            }
        }
        false
    }

    /// Whether a constant has too many elements to be written.
    fn is_elided(&self, attr: Attr) -> bool {
        let (m, Some(limit)) = (self.module, self.options.elide_elements_over) else { return false };
        match m.attr_data(attr) {
            AttrData::Dense(dense) => !dense.is_splat() && dense.bytes().len() / dense.stride() > limit,
            AttrData::DenseStrings { strings, .. } => strings.len() > limit.max(1),
            &AttrData::Sparse { indices, values, .. } => self.is_elided(indices) || self.is_elided(values),
            _ => false,
        }
    }

    fn elements(&mut self, attr: Attr, allow_hex: bool) {
        let m = self.module;
        let Some(ty) = m.attr_type(attr) else { return };
        let (shape, count) = (m.shape(ty).unwrap_or(&[]), m.element_count(ty).unwrap_or(0) as usize);
        match m.attr_data(attr) {
            AttrData::Dense(dense) if allow_hex && !dense.is_splat() && count > MAX_LISTED_ELEMENTS => {
                self.hex_elements(dense)
            }
            AttrData::Dense(dense) => {
                let shape = if dense.is_splat() { &[] } else { shape };
                self.nested_lists(shape, 0, &mut |p, index| p.element(m.element_type(ty), dense.element(index)));
            }
            AttrData::DenseStrings { strings, .. } => {
                let shape = if strings.len() == 1 { &[] } else { shape };
                self.nested_lists(shape, 0, &mut |p, index| p.string(m.bytes(strings[index])));
            }
            _ => {}
        }
    }

    /// Writes the elements of a shape, from the one at `first`, with brackets around each row.
    fn nested_lists(&mut self, shape: &[i64], first: usize, element: &mut dyn FnMut(&mut Self, usize)) {
        match shape {
            [] => element(self, first),
            _ if shape.contains(&0) => {}
            [rows, inner @ ..] => {
                let length = inner.iter().product::<i64>() as usize;
                self.list("[", "]", 0..*rows as usize, |p, row| p.nested_lists(inner, first + row * length, element));
            }
        }
    }

    fn hex_elements(&mut self, dense: &DenseElements) {
        self.write("\"0x");
        if self.module.element_type(dense.ty) == Type::I1 {
            let pack = |bits: &[u8]| bits.iter().rev().fold(0, |byte, bit| byte << 1 | bit);
            self.hex(&dense.bytes().chunks(8).map(pack).collect::<Vec<u8>>());
        } else {
            self.hex(dense.bytes());
        }
        self.write("\"");
    }

    pub(super) fn location(&mut self, location: &Location) {
        let m = self.module;
        let inner = |p: &mut Self, attr: Attr| match m.attr_data(attr) {
            AttrData::Location(location) if !p.attr_alias(attr) => p.location(location),
            _ => {}
        };
        match *location {
            Location::Unknown => self.write("unknown"),
            Location::File { file, line, column, end } => {
                self.string(m.bytes(file));
                write!(self, ":{line}:{column}");
                match end {
                    Some((end_line, end_column)) if end_line == line => write!(self, " to :{end_column}"),
                    Some((end_line, end_column)) => write!(self, " to {end_line}:{end_column}"),
                    None => {}
                }
            }
            Location::Named { name, child } => {
                self.string(m.bytes(name));
                if let Some(child) = child.filter(|&it| *m.attr_data(it) != AttrData::Location(Location::Unknown)) {
                    self.list("(", ")", [child], inner);
                }
            }
            Location::CallSite { callee, caller } => {
                self.list("callsite(", " at ", [callee], inner);
                self.list("", ")", [caller], inner);
            }
            Location::Fused { ref parts, metadata } => {
                self.write("fused");
                if let Some(metadata) = metadata {
                    self.list("<", ">", [metadata], Printer::attr);
                }
                self.list("[", "]", parts.iter().copied(), inner);
            }
        }
    }

    fn entries<'n>(&mut self, open: &str, close: &str, entries: impl IntoIterator<Item = (&'n [u8], Attr)>) {
        self.list(open, close, entries, |p, (name, attr)| {
            p.keyword_or_string(name);
            if attr != Attr::UNIT {
                p.write(" = ");
                p.attr(attr);
            }
        });
    }

    /// Writes a blank and a dictionary, unless it is absent or empty.
    pub fn optional_dictionary(&mut self, dictionary: Option<Attr>) {
        if let Some(dictionary) = dictionary.filter(|&it| !self.module.entries(it).is_empty()) {
            self.write(" ");
            self.attr(dictionary);
        }
    }

    /// Writes ` {name = value}` for an op's attributes, but for the `elided` ones, its segment sizes
    /// and those that have their default. Writes nothing if none is left.
    #[inline]
    pub fn attr_dict(&mut self, op: impl Into<Op>, elided: &[Key]) {
        self.remaining_attrs(" {", op.into(), elided);
    }

    /// As [`Printer::attr_dict`], after the keyword `attributes`.
    pub fn attr_dict_with_keyword(&mut self, op: impl Into<Op>, elided: &[Key]) {
        self.remaining_attrs(" attributes {", op.into(), elided);
    }

    #[inline]
    fn remaining_attrs(&mut self, open: &str, op: Op, elided: &[Key]) {
        let (m, def) = (self.module, self.module.def(op));
        let is_elided = |hash| elided.iter().any(|key| key.hash == hash);
        let is_shown = |(declared, attr): (&SlotDef, &Option<Attr>)| {
            attr.is_some_and(|attr| !is_elided(declared.key.hash) && !declared.is_default(m, attr))
        };
        if m.discardable_attrs(op).is_none() && !def.attrs.iter().zip(m.slots(op)).any(is_shown) {
            return;
        }
        let shown = def.attrs.iter().zip(m.slots(op)).filter(|&slot| is_shown(slot));
        let mut entries: SmallVec<[(&[u8], Attr); 4]> =
            shown.filter_map(|(declared, &attr)| Some((declared.key.name.as_bytes(), attr?))).collect();
        if let Some(others) = m.discardable_attrs(op) {
            let shown = m.entries(others).iter().filter(|entry| !is_elided(m.key_hash(entry.0)));
            entries.extend(shown.map(|&(name, attr)| (m.bytes(name), attr)));
        }
        self.sorted_entries(open, "}", &mut entries);
    }

    /// Writes entries in the order of their names, or nothing if there are none.
    #[inline]
    pub(super) fn sorted_entries(&mut self, open: &str, close: &str, entries: &mut [(&[u8], Attr)]) {
        if !entries.is_empty() {
            entries.sort_unstable();
            self.entries(open, close, entries.iter().copied());
        }
    }
}
