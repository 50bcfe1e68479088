//! Ops that have a name, and finding them by it.

use rustc_hash::FxHashMap;

use crate::{Attr, AttrData, Key, Module, Name, Op, Traits, kinds::StrAttr};

/// The attribute that names a symbol.
pub const SYM_NAME: Key = Key::new("sym_name");
/// The attribute that makes a symbol `private` or `nested`.
pub const SYM_VISIBILITY: Key = Key::new("sym_visibility");

impl Module {
    /// The name that an op defines.
    pub fn symbol_name(&self, op: impl Into<Op>) -> Option<Name> {
        self.attr_value::<StrAttr>(op.into(), SYM_NAME)
    }

    /// That name as text, which is empty if it has none.
    pub fn symbol_text(&self, op: impl Into<Op>) -> &str {
        self.symbol_name(op).map_or("", |name| self.str(name))
    }

    /// Names or renames a symbol. References to it stay as they are.
    pub fn set_symbol_name(&mut self, op: impl Into<Op>, name: Name) {
        let attr = self.intern_attr(AttrData::String { text: name, ty: None });
        self.set_attr(op, SYM_NAME, attr);
    }

    /// `public`, `private` or `nested`.
    pub fn visibility(&self, op: impl Into<Op>) -> &str {
        self.attr_value::<StrAttr>(op.into(), SYM_VISIBILITY).map_or("public", |name| self.str(name))
    }

    /// Hides a symbol from everything outside its table.
    pub fn set_private(&mut self, op: impl Into<Op>) {
        let private = self.string_attr("private");
        self.set_attr(op, SYM_VISIBILITY, private);
    }

    /// The symbol table in which an op's references are looked up: the closest one around it.
    pub fn enclosing_symbol_table(&self, op: impl Into<Op>) -> Option<Op> {
        self.ancestors(op).find(|&outer| self.has(outer, Traits::SYMBOL_TABLE))
    }

    /// Visits the path of each symbol reference in an op's own attributes.
    pub fn for_each_symbol_ref(&self, op: Op, mut visit: impl FnMut(&[Name])) {
        for attr in self.slots(op).iter().flatten().copied().chain(self.discardable_attrs(op)) {
            self.symbol_refs_in(attr, &mut visit);
        }
    }

    fn symbol_refs_in(&self, attr: Attr, visit: &mut impl FnMut(&[Name])) {
        match self.attr_data(attr) {
            AttrData::SymbolRef(path) => visit(path),
            AttrData::Array(elements) => elements.iter().for_each(|&element| self.symbol_refs_in(element, visit)),
            AttrData::Dictionary(entries) => entries.iter().for_each(|entry| self.symbol_refs_in(entry.1, visit)),
            _ => {}
        }
    }
}

/// The symbols directly inside one op, by name. It does not see later edits.
#[derive(Clone, Default, Debug)]
pub struct SymbolTable {
    symbols: FxHashMap<Name, Op>,
    next_suffix: usize,
}

impl SymbolTable {
    /// Collects the symbols directly inside `table`.
    pub fn new(m: &Module, table: impl Into<Op>) -> SymbolTable {
        let symbols = m.children(table).filter_map(|op| Some((m.symbol_name(op)?, op))).collect();
        SymbolTable { symbols, next_suffix: 0 }
    }

    /// The symbol with this name.
    pub fn get(&self, name: Name) -> Option<Op> {
        self.symbols.get(&name).copied()
    }

    /// A name that no symbol here has: `wanted`, with a number after it if need be.
    pub fn unused_name(&mut self, m: &mut Module, wanted: &str) -> Name {
        let mut name = m.name(wanted);
        while self.symbols.contains_key(&name) {
            name = m.name(format!("{wanted}_{}", self.next_suffix));
            self.next_suffix += 1;
        }
        name
    }

    /// Adds a symbol, renaming it if its name is taken, and returns its name.
    pub fn insert(&mut self, m: &mut Module, op: impl Into<Op>) -> Name {
        let op = op.into();
        let mut name = m.symbol_name(op).expect("a symbol has a name");
        if self.get(name).is_some_and(|other| other != op) {
            let wanted = m.str(name).to_owned();
            name = self.unused_name(m, &wanted);
            m.set_symbol_name(op, name);
        }
        self.symbols.insert(name, op);
        name
    }
}

/// The [`SymbolTable`] of each op that is asked for, built on first use.
#[derive(Clone, Default, Debug)]
pub struct SymbolTables(FxHashMap<Op, SymbolTable>);

impl SymbolTables {
    /// No tables yet.
    pub fn new() -> SymbolTables {
        SymbolTables::default()
    }

    /// The symbols directly inside `table`.
    pub fn of(&mut self, m: &Module, table: Op) -> &mut SymbolTable {
        self.0.entry(table).or_insert_with(|| SymbolTable::new(m, table))
    }

    /// The symbol that `path` names from inside `table`.
    pub fn lookup_in(&mut self, m: &Module, table: Op, path: &[Name]) -> Option<Op> {
        path.iter()
            .try_fold(table, |table, &name| m.has(table, Traits::SYMBOL_TABLE).then(|| self.of(m, table).get(name))?)
    }

    /// The symbol that `path` names, as an attribute of the op `from`.
    pub fn lookup(&mut self, m: &Module, from: impl Into<Op>, path: &[Name]) -> Option<Op> {
        self.lookup_in(m, m.enclosing_symbol_table(from)?, path)
    }
}
