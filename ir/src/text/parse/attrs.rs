//! Reading attributes and locations.

use std::sync::Arc;

use num_bigint::{BigInt, BigUint, Sign};

use super::scan::{Number, NumberForm};
use super::{OpState, Parser};
use crate::kinds::{AffineMapAttr, IntegerSetAttr};
use crate::{
    Attr, AttrConstraint, AttrData, AttrKind, DYNAMIC, Diagnostic, Location, Name, Result, Signedness, SymbolPath, Type,
};

/// Decimal conversion is quadratic in the digits.
const MAX_DIGITS: usize = 20_000;

impl Parser<'_> {
    /// Reads an attribute.
    #[inline]
    pub fn attr(&mut self) -> Result<Attr> {
        self.attr_with(None)
    }

    /// Reads an attribute of a known type, so with no `: type` after it.
    pub fn typed_attr(&mut self, ty: Type) -> Result<Attr> {
        self.attr_with(Some(ty))
    }

    /// Reads an attribute of a kind, as op syntax shows it, and returns its value.
    pub fn attr_of<K: AttrKind>(&mut self) -> Result<K::Value> {
        let attr = self.constrained_attr(&K::CONSTRAINT)?;
        K::read(self, attr).ok_or_else(|| self.expected(K::CONSTRAINT.summary))
    }

    /// Reads an attribute that meets a constraint, as op syntax shows it.
    #[inline]
    pub fn constrained_attr(&mut self, constraint: &AttrConstraint) -> Result<Attr> {
        let loc = self.loc();
        let attr = match constraint.syntax {
            Some((parse, _)) if !self.at("#") => parse(self)?,
            _ => self.attr()?,
        };
        if !(constraint.accepts)(self, attr) {
            return Err(Diagnostic::error(
                loc,
                format!("invalid kind of attribute specified: expected {}", constraint.summary),
            ));
        }
        Ok(attr)
    }

    /// The type that is given, else the one after a colon if there is one.
    pub(super) fn type_suffix(&mut self, given: Option<Type>) -> Result<Option<Type>> {
        if given.is_none() && self.eat(":") { self.ty().map(Some) } else { Ok(given) }
    }

    fn attr_with(&mut self, ty: Option<Type>) -> Result<Attr> {
        match self.peek(0) {
            b'-' | b'0'..=b'9' => {
                let number = self.number()?;
                let default = if number.form == NumberForm::Float { Type::F64 } else { Type::I64 };
                let ty = self.type_suffix(ty)?.unwrap_or(default);
                self.number_attr(number, ty)
            }
            b'"' => {
                let (text, ty) = (self.string()?, self.type_suffix(ty)?);
                Ok(self.intern_attr(AttrData::String { text, ty: ty.filter(|&ty| ty != Type::NONE) }))
            }
            b'@' => self.symbol_path().map(|path| self.symbol_ref(&path)),
            b'[' => self.nested(|p| p.list("[", "]", Parser::attr)).map(|it| self.intern_attr(AttrData::Array(it))),
            b'{' => self.nested(Parser::dictionary_entries).map(|entries| self.dictionary(entries)),
            b'#' => self.nested(|p| p.dialect_attr_or_alias(ty)),
            _ => self.keyword_attr(ty),
        }
    }

    #[inline(never)]
    fn keyword_attr(&mut self, ty: Option<Type>) -> Result<Attr> {
        let read: fn(&mut Self, Option<Type>) -> Result<Attr> = match self.peek_keyword().unwrap_or("") {
            "true" => |_, _| Ok(Attr::TRUE),
            "false" => |_, _| Ok(Attr::FALSE),
            "unit" => |_, _| Ok(Attr::UNIT),
            "affine_map" => |p, _| p.within("<", ">", Parser::affine_map).map(|map| AffineMapAttr::make(p, map)),
            "affine_set" => |p, _| p.within("<", ">", Parser::integer_set).map(|set| IntegerSetAttr::make(p, set)),
            "strided" => |p, _| p.within("<", ">", Parser::strided_body),
            "array" => |p, _| p.within("<", ">", Parser::dense_array_body),
            "loc" => |p, _| p.within("(", ")", Parser::location),
            "distinct" => |p, _| p.distinct_attr(),
            "dense" => Parser::dense_elements,
            "sparse" => Parser::sparse_elements,
            "dense_resource" => Parser::resource_elements,
            _ if self.at_type() => return self.ty().map(|ty| self.type_attr(ty)),
            _ => return Err(self.expected("attribute value")),
        };
        self.keyword()?;
        read(self, ty)
    }

    /// Reads `@outer::@inner`.
    pub fn symbol_path(&mut self) -> Result<SymbolPath> {
        let mut path = SymbolPath::from_elem(self.symbol()?, 1);
        while self.eat("::") {
            path.push(self.symbol()?);
        }
        Ok(path)
    }

    fn number_attr(&mut self, number: Number, ty: Type) -> Result<Attr> {
        if self.int_width(ty).is_some_and(|width| width > 128) {
            let value = Arc::new(self.wide_integer(number, ty)?);
            return Ok(self.intern_attr(AttrData::WideInteger { ty, value }));
        }
        let bits = self.number_bits(number, ty)?;
        Ok(self.scalar_attr(ty, bits))
    }

    /// The bits of a number of a type of at most 128 bits; an integer's are sign-extended.
    #[inline]
    pub(super) fn number_bits(&self, number: Number, ty: Type) -> Result<u128> {
        let magnitude = || number.magnitude();
        match (self.float_kind(ty), number.form) {
            (Some(kind), NumberForm::Float) => {
                let value: f64 = number.digits.parse().map_err(|_| number.error("invalid floating point literal"))?;
                Ok(kind.round(if number.negative { -value } else { value }))
            }
            (Some(_), NumberForm::Decimal) => Err(number
                .error("unexpected decimal integer literal for a floating point value")
                .help("add a trailing dot to make the literal a float")),
            (Some(_), _) if number.negative => {
                Err(number.error("hexadecimal float literal should not have a leading minus"))
            }
            (Some(kind), _) => magnitude()
                .filter(|bits| bits.unbounded_shr(kind.width()) == 0)
                .ok_or_else(|| number.error("hexadecimal float constant out of range for type")),
            (None, _) => {
                let magnitude = magnitude();
                let length = magnitude.map_or(u64::MAX, |it| u64::from(128 - it.leading_zeros()));
                self.check_integer(number, ty, length, magnitude.is_some_and(u128::is_power_of_two))?;
                Ok(magnitude.map_or(0, |it| if number.negative { it.wrapping_neg() } else { it }))
            }
        }
    }

    /// An integer of more than 128 bits, as signed unless its type is unsigned.
    pub(super) fn wide_integer(&self, number: Number, ty: Type) -> Result<BigInt> {
        if number.digits.len() > MAX_DIGITS {
            return Err(number.error(format!("an integer literal has at most {MAX_DIGITS} digits")));
        }
        let magnitude = BigUint::parse_bytes(number.digits.as_bytes(), number.radix()).unwrap_or_default();
        let width = self.check_integer(number, ty, magnitude.bits(), magnitude.count_ones() == 1)?;
        let wraps = !number.negative && magnitude.bits() == width && self.signedness(ty) != Some(Signedness::Unsigned);
        let value = BigInt::from_biguint(if number.negative { Sign::Minus } else { Sign::Plus }, magnitude);
        Ok(if wraps { value - (BigInt::from(1) << width) } else { value })
    }

    /// Checks that a magnitude of `length` bits fits a type, and returns the type's width.
    #[inline]
    fn check_integer(&self, number: Number, ty: Type, length: u64, is_power_of_two: bool) -> Result<u64> {
        let Some(width) = self.int_width(ty).map(u64::from).filter(|_| number.form != NumberForm::Float) else {
            let what = if number.form == NumberForm::Float { "floating point value" } else { "integer literal" };
            return Err(number.error(format!("{what} not valid for specified type")));
        };
        let fits = match (number.negative, self.signedness(ty)) {
            (true, Some(Signedness::Unsigned)) => {
                return Err(number.error("negative integer literal not valid for unsigned integer type"));
            }
            (true, _) => length < width || (length == width && is_power_of_two),
            (false, Some(Signedness::Signed) | None) => length < width.max(1),
            (false, _) => length <= width,
        };
        if fits { Ok(width) } else { Err(number.error("integer constant out of range for attribute")) }
    }

    fn dictionary_entries(&mut self) -> Result<Vec<(Name, Attr)>> {
        let mut entries: Vec<_> = self.list("{", "}", |p| {
            let (loc, name) = (p.loc(), p.word_or_string().map_err(|_| p.expected("attribute name"))?);
            if p.bytes(name).is_empty() {
                return Err(Diagnostic::error(loc, "expected valid attribute name"));
            }
            Ok((name, loc, if p.eat("=") { p.attr()? } else { Attr::UNIT }))
        })?;
        entries.sort_by_key(|entry| entry.0);
        if let Some(&[_, (name, loc, _)]) = entries.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(Diagnostic::error(loc, format!("duplicate key '{}' in dictionary attribute", self.str(name))));
        }
        Ok(entries.into_iter().map(|(name, _, attr)| (name, attr)).collect())
    }

    /// Reads `{name = value}` as a dictionary, if a brace comes next.
    pub fn optional_dictionary(&mut self) -> Result<Option<Attr>> {
        if self.at("{") { self.attr().map(Some) } else { Ok(None) }
    }

    /// Reads `{name = value}` into an op's attributes, if a brace comes next.
    #[inline]
    pub fn attr_dict(&mut self, state: &mut OpState) -> Result<()> {
        if self.at("{") { self.attrs_into(state) } else { Ok(()) }
    }

    /// Reads `attributes {name = value}` into an op's attributes, if that keyword comes next.
    pub fn attr_dict_with_keyword(&mut self, state: &mut OpState) -> Result<()> {
        if self.eat("attributes") { self.attrs_into(state) } else { Ok(()) }
    }

    pub(super) fn attrs_into(&mut self, state: &mut OpState) -> Result<()> {
        let entries = self.nested(Parser::dictionary_entries)?;
        entries.into_iter().for_each(|(name, attr)| state.set_named_attr(self, name, attr));
        Ok(())
    }

    fn strided_body(&mut self) -> Result<Attr> {
        let number = |p: &mut Self| if p.eat("?") { Ok(DYNAMIC) } else { p.integer() };
        let (strides, mut offset) = (self.list("[", "]", number)?, 0);
        if self.eat(",") {
            self.expect("offset")?;
            self.expect(":")?;
            offset = number(self)?;
        }
        Ok(self.intern_attr(AttrData::Strided { offset, strides }))
    }

    fn distinct_attr(&mut self) -> Result<Attr> {
        let (loc, id) = (self.loc(), self.within("[", "]", Parser::integer)?);
        let referenced = self.nested(|p| p.within("<", ">", |p| if p.at(">") { Ok(Attr::UNIT) } else { p.attr() }))?;
        let attr = self.intern_attr(AttrData::Distinct { id, referenced });
        if *self.distinct.entry(id).or_insert(attr) != attr {
            return Err(Diagnostic::error(loc, "referenced attribute does not match previous definition"));
        }
        Ok(attr)
    }

    /// Reads what stands between the parentheses of `loc(...)`.
    pub(super) fn location(&mut self) -> Result<Attr> {
        let inner = |p: &mut Self| p.nested(Parser::location);
        let location = if self.at("#") {
            let (loc, attr) = (self.loc(), self.attr()?);
            let is_location = matches!(self.attr_data(attr), AttrData::Location(_));
            return if is_location { Ok(attr) } else { Err(Diagnostic::error(loc, "expected location attribute")) };
        } else if self.eat("unknown") {
            Location::Unknown
        } else if self.eat("callsite") {
            let callee = self.within("(", "at", inner)?;
            Location::CallSite { callee, caller: self.within("", ")", inner)? }
        } else if self.eat("fused") {
            let metadata = if self.at("<") { Some(self.nested(|p| p.within("<", ">", Parser::attr))?) } else { None };
            let mut parts: Vec<Attr> = self.list("[", "]", inner)?;
            let mut seen = rustc_hash::FxHashSet::default();
            parts.retain(|&part| *self.attr_data(part) != AttrData::Location(Location::Unknown) && seen.insert(part));
            match (&parts[..], metadata) {
                ([], None) => Location::Unknown,
                (&[only], None) => return Ok(only),
                _ => Location::Fused { parts, metadata },
            }
        } else {
            let name = self.string().map_err(|_| self.expected("location instance"))?;
            if self.eat(":") {
                self.file_location(name)?
            } else {
                Location::Named { name, child: if self.at("(") { Some(self.within("(", ")", inner)?) } else { None } }
            }
        };
        Ok(self.intern_attr(AttrData::Location(location)))
    }

    fn file_location(&mut self, file: Name) -> Result<Location> {
        let line = self.integer()?;
        let column = if self.eat(":") { self.integer()? } else { 0 };
        let mut end = None;
        if self.eat("to") {
            let end_line = if self.at(":") { line } else { self.integer()? };
            self.expect(":")?;
            end = Some((end_line, self.integer()?)).filter(|&end| end != (line, column));
        }
        Ok(Location::File { file, line, column, end })
    }
}
