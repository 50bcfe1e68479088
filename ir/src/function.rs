//! What all function-like ops share: their attributes, their syntax and their checks.
//!
//! Such an op has the trait `FUNCTION`, and declares
//! `attrs(sym_name: SymbolNameAttr, function_type: FunctionTypeAttr)` and
//! `optional(arg_attrs: ArrayOf<DictionaryAttr>, res_attrs: ArrayOf<DictionaryAttr>)`.

use crate::kinds::FunctionTypeAttr;
use crate::prelude::*;

/// The attribute that holds a function's type.
pub const FUNCTION_TYPE: Key = Key::new("function_type");
/// The attribute that holds a dictionary for each argument.
pub const ARG_ATTRS: Key = Key::new("arg_attrs");
/// The attribute that holds a dictionary for each result.
pub const RES_ATTRS: Key = Key::new("res_attrs");
/// The attributes that [`print_head`] shows, and so [`print_tail`] does not.
const IN_SIGNATURE: [Key; 5] = [SYM_NAME, SYM_VISIBILITY, FUNCTION_TYPE, ARG_ATTRS, RES_ATTRS];

impl Module {
    /// A function's argument and result types.
    pub fn signature(&self, function: impl Into<Op>) -> &FunctionType {
        let ty = self.attr_value::<FunctionTypeAttr>(function.into(), FUNCTION_TYPE);
        ty.and_then(|ty| self.as_function(ty)).expect("a function has a type")
    }

    /// Whether a function is defined, and not only declared.
    pub fn has_body(&self, function: impl Into<Op>) -> bool {
        self.entry_block(self.region(function.into(), 0)).is_some()
    }

    /// Sets a function's type. Its entry block and its arguments' attributes stay as they are.
    pub fn set_signature(&mut self, function: impl Into<Op>, inputs: &[Type], results: &[Type]) {
        let ty = self.function_type(inputs, results);
        let attr = self.type_attr(ty);
        self.set_attr(function, FUNCTION_TYPE, attr);
    }

    /// The dictionary at `index` of [`ARG_ATTRS`] or [`RES_ATTRS`], unless it is empty.
    pub fn attrs_at(&self, function: impl Into<Op>, list: Key, index: usize) -> Option<Attr> {
        let dictionary = *self.as_array(self.attr(function, list)?)?.get(index)?;
        (!self.entries(dictionary).is_empty()).then_some(dictionary)
    }

    /// Sets [`ARG_ATTRS`] or [`RES_ATTRS`] from a dictionary or none for each position.
    pub fn set_attrs_list(&mut self, function: impl Into<Op>, list: Key, dictionaries: &[Option<Attr>]) {
        match self.attrs_list(dictionaries) {
            Some(attr) => self.set_attr(function, list, attr),
            None => self.remove_attr(function, list),
        }
    }

    fn attrs_list(&mut self, dictionaries: &[Option<Attr>]) -> Option<Attr> {
        dictionaries.iter().flatten().find(|&&dictionary| !self.entries(dictionary).is_empty())?;
        let empty = self.dictionary(Vec::new());
        Some(self.array_attr(&dictionaries.iter().map(|it| it.unwrap_or(empty)).collect::<Vec<_>>()))
    }

    /// An attribute of a function's argument.
    pub fn argument_attr(&self, function: impl Into<Op>, index: usize, key: Key) -> Option<Attr> {
        self.lookup(self.attrs_at(function, ARG_ATTRS, index)?, key)
    }

    /// Sets or removes an attribute of a function's argument.
    pub fn set_argument_attr(&mut self, function: impl Into<Op>, index: usize, key: Key, attr: Option<Attr>) {
        let (function, name) = (function.into(), self.name(key.name));
        let count = self.signature(function).inputs.len();
        let mut dictionaries: Vec<_> = (0..count).map(|at| self.attrs_at(function, ARG_ATTRS, at)).collect();
        dictionaries[index] = self.with_entry(dictionaries[index], name, attr);
        self.set_attrs_list(function, ARG_ATTRS, &dictionaries);
    }
}

/// Reads a whole function: `private @name(%a: i32 {attrs}) -> f32 attributes {...} {...}`.
pub fn parse(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let arguments = parse_head(p, state)?;
    parse_tail(p, state, &arguments)
}

/// Writes what [`parse`] reads.
pub fn print(p: &mut Printer, op: Op) {
    print_head(p, op);
    print_tail(p, op, &[]);
}

/// The arguments or the results of a signature.
#[derive(Default)]
struct Listed {
    types: Types,
    dictionaries: smallvec::SmallVec<[Option<Attr>; 8]>,
}

impl Listed {
    fn push(&mut self, ty: Type, dictionary: Option<Attr>) {
        self.types.push(ty);
        self.dictionaries.push(dictionary);
    }

    fn read(&mut self, p: &mut Parser) -> Result<()> {
        self.push(p.ty()?, p.optional_dictionary()?);
        Ok(())
    }
}

/// Reads the visibility, the name and the signature. Returns the arguments, if they have names.
pub fn parse_head(p: &mut Parser, state: &mut OpState) -> Result<Vec<Argument>> {
    if !p.at("@")
        && let Some(visibility) = ["public", "private", "nested"].into_iter().find(|word| p.eat(word))
    {
        state.set_attr(SYM_VISIBILITY, p.string_attr(visibility));
    }
    let name = p.symbol()?;
    state.set_attr(SYM_NAME, StrAttr::make(p, name));

    let (start, mut named, mut inputs, mut results) = (p.loc(), Vec::new(), Listed::default(), Listed::default());
    p.list::<(), ()>("(", ")", |p| {
        if !p.at("%") {
            return inputs.read(p).and_then(|()| p.skip_location());
        }
        let argument = p.typed_argument()?;
        named.push(argument);
        inputs.push(argument.ty, argument.attrs);
        Ok(())
    })?;
    if !named.is_empty() && named.len() != inputs.types.len() {
        return Err(Diagnostic::error(start, "expected a name for every argument, or for none"));
    }
    match p.eat("->") {
        true if p.at("(") => p.list("(", ")", |p| results.read(p))?,
        true => results.push(p.ty()?, None),
        false => {}
    }
    for (key, listed) in [(ARG_ATTRS, &inputs), (RES_ATTRS, &results)] {
        if let Some(attr) = p.attrs_list(&listed.dictionaries) {
            state.set_attr(key, attr);
        }
    }
    let ty = p.intern_type(TypeData::Function(FunctionType { inputs: inputs.types, results: results.types }));
    state.set_attr(FUNCTION_TYPE, p.type_attr(ty));
    Ok(named)
}

/// Reads the attributes and the body, if there is one, whose entry block gets `arguments`.
pub fn parse_tail(p: &mut Parser, state: &mut OpState, arguments: &[Argument]) -> Result<()> {
    p.attr_dict_with_keyword(state)?;
    let (start, has_body) = (p.loc(), p.at("{"));
    let body = if has_body { p.region(arguments)? } else { p.create_region() };
    if has_body && p.entry_block(body).is_none() {
        return Err(Diagnostic::error(start, "expected non-empty function body"));
    }
    state.add_region(Part::Region(0), body);
    Ok(())
}

/// Writes what [`parse_head`] reads.
pub fn print_head(p: &mut Printer, op: Op) {
    let m = p.module();
    p.write(" ");
    if m.attr(op, SYM_VISIBILITY).is_some() {
        p.write(m.visibility(op));
        p.write(" ");
    }
    if let Some(name) = m.symbol_name(op) {
        p.symbol(name);
    }
    let (FunctionType { inputs, results }, entry) = (m.signature(op), m.entry_block(m.region(op, 0)));
    let unnamed = |p: &mut Printer, ty: Type, attrs: Option<Attr>| {
        p.ty(ty);
        p.optional_dictionary(attrs);
    };
    let has_attrs = m.attr(op, ARG_ATTRS).is_some();
    p.list("(", ")", inputs.iter().enumerate(), |p, (index, &ty)| {
        let attrs = if has_attrs { m.attrs_at(op, ARG_ATTRS, index) } else { None };
        match entry {
            Some(entry) => p.typed_argument(m.arguments(entry)[index], attrs),
            None => unnamed(p, ty, attrs),
        }
    });
    if m.attr(op, RES_ATTRS).is_some() && (0..results.len()).any(|index| m.attrs_at(op, RES_ATTRS, index).is_some()) {
        p.list(" -> (", ")", results.iter().enumerate(), |p, (at, &ty)| unnamed(p, ty, m.attrs_at(op, RES_ATTRS, at)));
    } else {
        p.optional_arrow_types(results);
    }
}

/// Writes what [`parse_tail`] reads, leaving out the `elided` attributes too.
pub fn print_tail(p: &mut Printer, op: Op, elided: &[Key]) {
    match elided {
        [] => p.attr_dict_with_keyword(op, &IN_SIGNATURE),
        _ => p.attr_dict_with_keyword(op, &[&IN_SIGNATURE, elided].concat()),
    }
    let body = p.module().region(op, 0);
    if p.module().entry_block(body).is_some() {
        p.write(" ");
        p.region(body, RegionStyle::NO_ARGUMENTS);
    }
}

/// Checks that a function's entry block has exactly the arguments of its type. The verifier itself
/// checks only that it starts with them.
pub fn verify_body(m: &Module, op: Op) -> Result<()> {
    let expected = m.signature(op).inputs.len();
    let found = m.entry_block(m.region(op, 0)).map_or(expected, |entry| m.arguments(entry).len());
    ensure!(m, op, found == expected, "entry block must have {expected} arguments to match function signature");
    Ok(())
}

/// The checks of the `FUNCTION` trait.
pub(crate) fn verify(m: &Module, op: Op) -> Result<()> {
    let FunctionType { inputs, results } = m.signature(op);
    for (list, count, what) in [(ARG_ATTRS, inputs.len(), "argument"), (RES_ATTRS, results.len(), "result")] {
        let Some(dictionaries) = m.attr(op, list).and_then(|attr| m.as_array(attr)) else { continue };
        ensure!(
            m,
            op,
            dictionaries.len() == count,
            "expects {count} {what} attribute dictionaries, but got {}",
            dictionaries.len()
        );
        let mut names = dictionaries.iter().flat_map(|&dictionary| m.entries(dictionary));
        ensure!(m, op, names.all(|entry| m.str(entry.0).contains('.')), "{what}s may only have dialect attributes");
    }
    let Some(entry) = m.entry_block(m.region(op, 0)) else { return Ok(()) };
    let arguments = m.arguments(entry);
    ensure!(
        m,
        op,
        arguments.len() >= inputs.len(),
        "entry block must have {} arguments to match function signature",
        inputs.len()
    );
    for (index, (&argument, &ty)) in arguments.iter().zip(inputs).enumerate() {
        ensure!(
            m,
            op,
            m.ty(argument) == ty,
            "type of entry block argument #{index}('{}') must match the type of the corresponding argument in function signature('{}')",
            m.show(m.ty(argument)),
            m.show(ty)
        );
    }
    Ok(())
}
