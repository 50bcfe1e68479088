//! The top level of a file, its aliases, and the names that dialects give types and attributes.

use rustc_hash::FxHashMap;

use super::Parser;
use super::foreign::is_carried;
use crate::builtin::ModuleOp;
use crate::{Attr, AttrData, Block, Diagnostic, Dialect, Loc, Name, Op, Result, Type, TypeData};

/// How much text the aliases used in one alias may stand for. Without a limit, each could double it.
pub(super) const MAX_ALIAS_EXPANSION: usize = 1 << 26;

#[derive(Clone, Copy)]
struct Alias {
    /// A type is kept as a type attribute.
    attr: Attr,
    depth: usize,
    expansion: usize,
}

/// What a trailing `loc(...)` belongs to.
#[derive(Clone, Copy)]
pub(super) enum Located {
    Op(Op),
    Argument(Block, usize),
}

#[derive(Default)]
pub(super) struct Aliases<'a> {
    /// By name, with its `#` or `!`.
    defined: FxHashMap<&'a str, Alias>,
    /// The length of the text that the aliases used so far stand for.
    pub expansion: usize,
    /// Where each trailing location starts. They are read last, as their aliases usually come last.
    pub locations: Vec<(Located, usize)>,
}

impl<'a> Parser<'a> {
    /// Makes room for the ops in this many bytes of text.
    pub(super) fn reserve_for(&mut self, bytes: usize) {
        /// An op takes about this many bytes of text, at the least.
        const BYTES_PER_OP: usize = 40;
        /// What lowering adds to a small program, whose tables would otherwise move several times.
        const SPARE_OPS: usize = 512;
        self.module.reserve((bytes / BYTES_PER_OP).min(1 << 20) + SPARE_OPS);
        self.scopes.reserve();
    }

    pub(super) fn file(&mut self) -> Result<()> {
        self.refuse_other_formats()?;
        // The resources at the end of a model are most of its text, and have no ops.
        let has_resources = self.text.trim_end().ends_with("#-}");
        let resources = has_resources.then(|| memchr::memmem::find(self.text.as_bytes(), b"{-#")).flatten();
        self.reserve_for(resources.unwrap_or(self.text.len()));
        let (implicit, body) = (self.root(), self.body(self.root()));
        self.scopes.enter();
        while !self.at_end() {
            match self.peek(0) {
                b'#' | b'!' => self.alias_definition()?,
                b'{' if self.eat("{-#") => self.list::<(), ()>("", "#-}", Parser::file_metadata)?,
                _ => self.op_into(body)?,
            }
        }
        self.leave_scope()?;
        self.check_all_defined()?;
        self.read_locations()?;
        let only = self.first_op(body).filter(|&op| self.next_op(op).is_none());
        match only.filter(|&op| self.options.no_implicit_module || self.is::<ModuleOp>(op)) {
            Some(op) => self.set_root(op),
            None if self.options.no_implicit_module => {
                return Err(Diagnostic::error(Loc::at_offset(0), "source must contain a single top-level operation"));
            }
            None => {
                let source = self.source.clone();
                let loc = self.file_loc(source.name(), 0, 0);
                self.set_loc(implicit, loc);
            }
        }
        Ok(())
    }

    /// Names the cause where the text is a binary file that was decoded as UTF-8.
    fn refuse_other_formats(&self) -> Result<()> {
        let (what, advice) = match self.text.as_bytes() {
            _ if self.text.starts_with("ML\u{FFFD}R") => {
                ("MLIR bytecode", "`mlir-opt FILE -o FILE.mlir` turns it into text")
            }
            [3, 2, 0x23, 7, ..] | [7, 0x23, 2, 3, ..] => {
                ("a SPIR-V binary", "`spirula translate --deserialize-spirv` turns it into text")
            }
            [0, ..] | [_, 0, ..] => ("UTF-16 with no byte order mark", "save it as UTF-8"),
            _ => return Ok(()),
        };
        Err(Diagnostic::error(Loc::UNKNOWN, format!("{} is {what}, not MLIR text", self.source.name())).help(advice))
    }

    fn read_locations(&mut self) -> Result<()> {
        for (owner, start) in std::mem::take(&mut self.aliases.locations) {
            self.position = start;
            let loc = Loc::of_attr(self.within("(", ")", Parser::location)?);
            match owner {
                Located::Op(op) => self.set_loc(op, loc),
                Located::Argument(block, index) => self.set_argument_loc(block, index, loc),
            }
        }
        Ok(())
    }

    /// Steps over `loc(...)` if it comes next, and returns where its parenthesis is.
    #[inline(always)]
    pub(super) fn trailing_location(&mut self) -> Result<Option<usize>> {
        if self.at("loc") { self.skim_location().map(Some) } else { Ok(None) }
    }

    #[inline(never)]
    fn skim_location(&mut self) -> Result<usize> {
        self.expect("loc")?;
        let start = self.position;
        if self.at("(") { self.angled_text().map(|_| start) } else { Err(self.expected("'(' in location")) }
    }

    /// Steps over `loc(...)` if it comes next.
    pub fn skip_location(&mut self) -> Result<()> {
        self.trailing_location().map(drop)
    }

    pub(super) fn alias_definition(&mut self) -> Result<()> {
        let (loc, name) = (self.loc(), self.take(self.sigil_name_length()?));
        if name.contains('.') {
            return Err(Diagnostic::error(loc, "names with a '.' are reserved for dialect-defined names"));
        }
        self.expect("=")?;
        let start = self.position;
        (self.deepest, self.aliases.expansion) = (0, 0);
        let attr = if name.starts_with('!') { self.ty().map(|ty| self.type_attr(ty))? } else { self.attr()? };
        // A location prints through aliases again, so it never expands.
        let is_location = matches!(self.attr_data(attr), AttrData::Location(_));
        let expansion = if is_location { 0 } else { self.aliases.expansion };
        if expansion > MAX_ALIAS_EXPANSION {
            return Err(Diagnostic::error(
                loc,
                "the aliases in this alias stand for more than the limit of 64 MiB of text",
            ));
        }
        let alias = Alias { attr, depth: self.deepest, expansion: expansion + self.position - start };
        match self.aliases.defined.insert(name, alias) {
            Some(_) => Err(Diagnostic::error(loc, format!("redefinition of alias id '{}'", &name[1..]))),
            None => Ok(()),
        }
    }

    /// Reads one section of `{-# ... #-}`. Only the builtin dialect's blobs mean anything to us.
    fn file_metadata(&mut self) -> Result<()> {
        let (loc, section) = (self.loc(), self.keyword()?);
        if !matches!(section, "dialect_resources" | "external_resources") {
            return Err(Diagnostic::error(loc, format!("unknown key '{section}' in file metadata dictionary")));
        }
        self.expect(":")?;
        self.list("{", "}", |p| {
            let (loc, owner) = (p.loc(), p.within("", ":", Parser::keyword_or_string)?);
            let is_blob = section == "dialect_resources";
            if is_blob && owner != "builtin" {
                return Err(Diagnostic::error(loc, format!("unexpected 'resource' section for dialect '{owner}'")));
            }
            p.list("{", "}", |p| {
                let key = p.within("", ":", Parser::word_or_string)?;
                if is_blob {
                    let blob = p.resource_blob(key)?;
                    p.resources.insert(key, blob);
                } else {
                    p.word_or_string()?;
                }
                Ok(())
            })
        })
    }

    /// Reads `#alias` or `!alias`, if what comes next is no dialect's name.
    fn alias_use(&mut self) -> Result<Option<Attr>> {
        let length = self.sigil_name_length()?;
        let name = &self.text[self.position..self.position + length];
        if name.contains('.') || self.peek(length) == b'<' {
            return Ok(None);
        }
        let undefined = || self.error(format!("undefined symbol alias id '{}'", &name[1..]));
        let alias = *self.aliases.defined.get(name).ok_or_else(undefined)?;
        self.reach_depth((self.depth + alias.depth).saturating_sub(1))?;
        self.aliases.expansion = self.aliases.expansion.saturating_add(alias.expansion);
        self.advance(length);
        Ok(Some(alias.attr))
    }

    /// Reads `!dialect.name<...>` or `!dialect<name ...>`, and the same with `#`. `known` reads what
    /// follows a registered name, if there is such a name; others become text, for `opaque`.
    fn dialect_symbol<T>(
        &mut self,
        what: &str,
        known: fn(&mut Self, &'static Dialect, &str) -> Option<Result<T>>,
        opaque: impl FnOnce(&mut Self, Name, Name) -> Result<T>,
    ) -> Result<T> {
        let (loc, start, length) = (self.loc(), self.position, self.sigil_name_length()?);
        let (has_body, name) = (self.peek(length) == b'<', &self.take(length)[1..]);
        let (prefix, mnemonic) = name.split_once('.').map_or((name, None), |(prefix, rest)| (prefix, Some(rest)));
        if let Some(dialect) = self.registry().dialect(prefix) {
            let read = |p: &mut Self, mnemonic: &str| {
                known(p, dialect, mnemonic).unwrap_or_else(|| {
                    let names = dialect.types.iter().map(|it| it.name).chain(dialect.attrs.iter().map(|it| it.name));
                    Err(Diagnostic::error(loc, format!("unknown {what} `{mnemonic}` in dialect `{prefix}`"))
                        .suggest(name, names.chain(dialect.enums.iter().map(|it| it.name()))))
                })
            };
            return match mnemonic {
                Some(mnemonic) => read(self, mnemonic),
                None => self.within("<", ">", |p| p.keyword().and_then(|mnemonic| read(p, mnemonic))),
            };
        }
        if !self.options.allow_unregistered && !is_carried(prefix) {
            return Err(self.unknown_dialect(loc, prefix, &format!("{what} `{name}`"), true));
        }
        let angled = if has_body { self.angled_text()? } else { "" };
        let body = match mnemonic {
            Some(mnemonic) => &self.text[start + length - mnemonic.len()..start + length + angled.len()],
            None => &angled[1..angled.len() - 1],
        };
        let (dialect, body) = (self.name(prefix), self.name(body));
        opaque(self, dialect, body)
    }

    pub(super) fn dialect_type_or_alias(&mut self) -> Result<Type> {
        if let Some(ty) = self.alias_use()?.and_then(|attr| self.as_type(attr)) {
            return Ok(ty);
        }
        self.dialect_symbol(
            "type",
            |p, dialect, mnemonic| {
                dialect.types.iter().find(|it| is_named(it.name, dialect, mnemonic)).map(|it| (it.parse)(p))
            },
            |p, dialect, body| Ok(p.intern_type(TypeData::Opaque { dialect, body })),
        )
    }

    pub(super) fn dialect_attr_or_alias(&mut self, ty: Option<Type>) -> Result<Attr> {
        if let Some(attr) = self.alias_use()? {
            return Ok(attr);
        }
        self.dialect_symbol(
            "attribute",
            |p, dialect, mnemonic| match dialect.enums.iter().find(|it| is_named(it.name(), dialect, mnemonic)) {
                Some(def) => Some(def.parse(p)),
                None => dialect.attrs.iter().find(|it| is_named(it.name, dialect, mnemonic)).map(|it| (it.parse)(p)),
            },
            |p, dialect, body| {
                let ty = p.type_suffix(ty)?.filter(|&ty| ty != Type::NONE);
                Ok(p.intern_attr(AttrData::Opaque { dialect, body, ty }))
            },
        )
    }
}

fn is_named(full_name: &str, dialect: &Dialect, mnemonic: &str) -> bool {
    full_name.get(dialect.name.len() + 1..) == Some(mnemonic)
}
