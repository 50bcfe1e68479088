//! Reading types.

use super::Parser;
use super::scan::skip_blanks;
use super::words::{each_byte, first_of, position_of, word_at};
use crate::{
    Attr, AttrData, DYNAMIC, Diagnostic, DialectType, FloatKind, Loc, Result, Shape, Signedness, TensorType, Type,
    TypeData, TypeDef, Types, VectorType,
};

const MAX_INTEGER_WIDTH: u32 = (1 << 24) - 1;
/// A longer type is read anew each time.
const MAX_KNOWN_BYTES: usize = 160;
const KEYWORDS: [&str; 7] = ["index", "none", "vector", "memref", "tensor", "complex", "tuple"];

fn integer_parts(word: &str) -> Option<(Signedness, &str)> {
    let prefixes = [("i", Signedness::Signless), ("si", Signedness::Signed), ("ui", Signedness::Unsigned)];
    let parts = prefixes.into_iter().find_map(|(prefix, signedness)| Some((signedness, word.strip_prefix(prefix)?)));
    parts.filter(|(_, digits)| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

fn float_named(word: &str) -> Option<FloatKind> {
    FloatKind::ALL.iter().copied().find(|kind| kind.name() == word)
}

impl Parser<'_> {
    /// Whether a type comes next.
    pub fn at_type(&self) -> bool {
        let is_type = |word| KEYWORDS.contains(&word) || integer_parts(word).is_some() || float_named(word).is_some();
        self.at("!") || self.at("(") || self.peek_keyword().is_some_and(is_type)
    }

    /// Reads a type.
    #[inline]
    pub fn ty(&mut self) -> Result<Type> {
        let (ty, length) = match *self.rest() {
            [b'i', b'3', b'2', ..] => (Type::I32, 3),
            [b'f', b'3', b'2', ..] => (Type::F32, 3),
            [b'i', b'n', b'd', b'e', b'x', ..] => (Type::INDEX, 5),
            [b'i', b'6', b'4', ..] => (Type::I64, 3),
            [b'f', b'6', b'4', ..] => (Type::F64, 3),
            [b'i', b'1', ..] => (Type::I1, 2),
            _ => return self.uncommon_type(),
        };
        if crate::text::is_word_byte(self.peek(length)) {
            return self.uncommon_type();
        }
        self.advance(length);
        Ok(ty)
    }

    fn uncommon_type(&mut self) -> Result<Type> {
        if self.at("(") {
            return self.nested(|p| {
                let (inputs, results) = p.functional_type()?;
                Ok(p.function_type(&inputs, &results))
            });
        }
        let (start, expansion, text) = (self.position, self.aliases.expansion, self.bracketed_text());
        if let Some((text, &(ty, nesting))) = text.and_then(|text| self.known_types.get_key_value(text)) {
            let length = text.len();
            self.reach_depth(self.depth + nesting)?;
            self.advance(length);
            return Ok(ty);
        }
        let deepest = std::mem::replace(&mut self.deepest, self.depth);
        let ty = if self.at("!") { self.nested(Parser::dialect_type_or_alias) } else { self.builtin_type() }?;
        let nesting = self.deepest - self.depth;
        self.deepest = self.deepest.max(deepest);
        // What an alias stands for has to be counted each time.
        let is_all_of = |text: &[u8]| self.position == skip_blanks(self.text.as_bytes(), start + text.len());
        if let Some(text) = text.filter(|text| is_all_of(text) && self.aliases.expansion == expansion) {
            self.known_types.insert(text, (ty, nesting));
        }
        Ok(ty)
    }

    fn builtin_type(&mut self) -> Result<Type> {
        let (loc, word) = (self.loc(), self.peek_keyword().ok_or_else(|| self.expected("non-function type"))?);
        let angled = |p: &mut Self, read: fn(&mut Self) -> Result<Type>| {
            p.advance(word.len());
            p.nested(|p| p.within("<", ">", read))
        };
        let data = match word {
            "vector" => return angled(self, Parser::vector_body),
            "memref" => return angled(self, Parser::memref_body),
            "tensor" => return angled(self, Parser::tensor_body),
            "complex" => return angled(self, Parser::complex_body),
            "tuple" => return angled(self, |p| p.optional_types().map(|types| p.intern_type(TypeData::Tuple(types)))),
            "index" => TypeData::Index,
            "none" => TypeData::None,
            _ => match (integer_parts(word), float_named(word)) {
                (Some((signedness, digits)), _) => {
                    let width = digits.parse().ok().filter(|&width| width <= MAX_INTEGER_WIDTH);
                    let too_wide =
                        || Diagnostic::error(loc, format!("integer bitwidth is limited to {MAX_INTEGER_WIDTH} bits"));
                    TypeData::Integer { width: width.ok_or_else(too_wide)?, signedness }
                }
                (_, Some(kind)) => TypeData::Float(kind),
                _ => {
                    return Err(self
                        .expected("non-function type")
                        .help("numbers have types such as i32, f32 and index"));
                }
            },
        };
        self.advance(word.len());
        Ok(self.intern_type(data))
    }

    /// Reads one type or more, with commas between them.
    pub fn types(&mut self) -> Result<Types> {
        self.separated(Parser::ty)
    }

    /// Reads any number of types, with commas between them.
    pub fn optional_types(&mut self) -> Result<Types> {
        if self.at_type() { self.types() } else { Ok(Types::new()) }
    }

    /// Reads `: type`.
    pub fn colon_type(&mut self) -> Result<Type> {
        self.expect(":")?;
        self.ty()
    }

    /// Reads `-> type` or `-> (types)`.
    pub fn arrow_types(&mut self) -> Result<Types> {
        self.expect("->")?;
        if self.at("(") { self.list("(", ")", Parser::ty) } else { Ok(Types::from_elem(self.ty()?, 1)) }
    }

    /// Reads `-> type` or `-> (types)`, if an arrow comes next.
    pub fn optional_arrow_types(&mut self) -> Result<Types> {
        if self.at("->") { self.arrow_types() } else { Ok(Types::new()) }
    }

    /// Reads `(inputs) -> results`.
    pub fn functional_type(&mut self) -> Result<(Types, Types)> {
        Ok((self.list("(", ")", Parser::ty)?, self.arrow_types()?))
    }

    /// Reads a `T`, with or without its name.
    pub fn stripped_type<T: DialectType>(&mut self) -> Result<Type> {
        if self.at("!") { self.ty() } else { self.nested(TypeDef::of::<T>().parse) }
    }

    /// Reads `4x?x8x`: any number of sizes, each followed by `x`.
    pub fn dimensions(&mut self) -> Result<Shape> {
        let mut shape = Shape::new();
        while self.at("?") || self.peek(0).is_ascii_digit() {
            self.check_depth(shape.len())?;
            shape.push(if self.eat("?") { DYNAMIC } else { self.dimension()? });
            self.times()?;
        }
        Ok(shape)
    }

    /// Reads a decimal size, and none of the letters after it: in `0xf32` it is 0.
    pub fn dimension(&mut self) -> Result<i64> {
        let (loc, length) = (self.loc(), self.run(0, |byte| byte.is_ascii_digit()));
        self.take(length).parse().map_err(|_| Diagnostic::error(loc, "invalid dimension"))
    }

    /// Reads the `x` after a size, even where a word starts with it.
    pub fn times(&mut self) -> Result<()> {
        if self.peek(0) != b'x' {
            return Err(self.expected("'x' in dimension list"));
        }
        self.advance(1);
        Ok(())
    }

    fn element(&mut self, container: &str, allowed: fn(&TypeData) -> bool) -> Result<Type> {
        let (loc, ty) = (self.loc(), self.ty()?);
        if !allowed(self.type_data(ty)) {
            return Err(Diagnostic::error(loc, format!("invalid {container} element type '{}'", self.show(ty))));
        }
        Ok(ty)
    }

    fn complex_body(&mut self) -> Result<Type> {
        let part = self.element("complex", |data| matches!(data, TypeData::Integer { .. } | TypeData::Float(_)))?;
        Ok(self.intern_type(TypeData::Complex(part)))
    }

    fn vector_body(&mut self) -> Result<Type> {
        let (mut shape, mut scalable) = (Shape::new(), 0);
        while self.at("[") || self.peek(0).is_ascii_digit() {
            let (loc, is_scalable) = (self.loc(), self.at("["));
            let size = if is_scalable { self.within("[", "]", Parser::dimension)? } else { self.dimension()? };
            if size == 0 || shape.len() == 64 {
                return Err(Diagnostic::error(
                    loc,
                    "vector types must have positive constant sizes, and at most 64 of them",
                ));
            }
            scalable |= u64::from(is_scalable) << shape.len();
            shape.push(size);
            self.times()?;
        }
        let element = self.element("vector", |data| {
            matches!(data, TypeData::Integer { .. } | TypeData::Index | TypeData::Float(_) | TypeData::Opaque { .. })
        })?;
        Ok(self.intern_type(TypeData::Vector(VectorType { shape, scalable, element })))
    }

    /// `None` for `*x`.
    fn optional_rank(&mut self) -> Result<Option<Shape>> {
        if self.eat("*") { self.times().map(|()| None) } else { self.dimensions().map(Some) }
    }

    fn tensor_body(&mut self) -> Result<Type> {
        let shape = self.optional_rank()?;
        let element = self.element("tensor", |data| {
            use TypeData::*;
            matches!(data, Integer { .. } | Index | Float(_) | Complex(_) | Vector(_) | Dialect(_) | Opaque { .. })
        })?;
        let data = match shape {
            Some(shape) => {
                let encoding = if self.eat(",") { Some(self.attr()?) } else { None };
                TypeData::Tensor(TensorType { shape, element, encoding })
            }
            None => TypeData::UnrankedTensor { element },
        };
        Ok(self.intern_type(data))
    }

    fn memref_body(&mut self) -> Result<Type> {
        let shape = self.optional_rank()?;
        let element = self.element("memref", |data| {
            use TypeData::*;
            let is_plain = matches!(data, Integer { .. } | Index | Float(_) | Complex(_) | Vector(_));
            is_plain || matches!(data, MemRef(_) | UnrankedMemRef { .. } | Dialect(_) | Opaque { .. })
        })?;
        let (mut layout, mut space) = (None, None);
        while self.eat(",") {
            let (loc, attr) = (self.loc(), self.attr()?);
            if space.is_some() {
                return Err(Diagnostic::error(loc, "expected memory space to be last in memref type"));
            }
            let is_layout = self.check_layout_or_space(loc, attr, shape.as_ref().map(Shape::len))?;
            *(if is_layout { &mut layout } else { &mut space }) = Some(attr);
        }
        Ok(match shape {
            Some(shape) => self.memref_type(&shape, element, layout, space),
            None => self.unranked_memref_type(element, space),
        })
    }

    /// Whether the attribute is a layout rather than a memory space.
    fn check_layout_or_space(&self, loc: Loc, attr: Attr, rank: Option<usize>) -> Result<bool> {
        use AttrData::*;
        let dims = match self.attr_data(attr) {
            AffineMap(map) => map.dims as usize,
            Strided { strides, .. } => strides.len(),
            Integer { .. } | String { .. } | Dictionary(_) | Enum(..) | Dialect(_) | Opaque { .. } => return Ok(false),
            _ => return Err(Diagnostic::error(loc, "unsupported memory space Attribute")),
        };
        match rank {
            Some(rank) if rank == dims => Ok(true),
            Some(rank) => {
                Err(Diagnostic::error(loc, format!("memref layout mismatch between rank and layout: {rank} != {dims}")))
            }
            None => Err(Diagnostic::error(loc, "cannot have affine map for unranked memref type")),
        }
    }
}

impl<'a> Parser<'a> {
    /// What is likely the text of the type that comes next: a name, and angle brackets that are balanced.
    fn bracketed_text(&self) -> Option<&'a [u8]> {
        let rest = self.rest();
        if !matches!(rest.first()?, b'm' | b'v' | b't' | b'c' | b'!') {
            return None;
        }
        let (mut end, mut depth) = (0, 0u32);
        while end < MAX_KNOWN_BYTES {
            let word = word_at(rest, end)?;
            // The two brackets differ in one bit.
            let stops = first_of(b'>', word | each_byte(b'<' ^ b'>')) | first_of(b'\n', word);
            end += position_of(stops);
            if stops == 0 {
                continue;
            }
            depth = match (rest[end], depth) {
                (b'<', _) => depth + 1,
                (b'>', 1) => return Some(&rest[..=end]),
                (b'>', 2..) => depth - 1,
                _ => return None,
            };
            end += 1;
        }
        None
    }
}
