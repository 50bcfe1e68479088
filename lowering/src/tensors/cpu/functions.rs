//! Puts the code of each kernel into a function, which equal kernels share. So the layers of a model
//! that differ only in their buffers are compiled once.

use rustc_hash::FxHashMap;
use spirula_dialects::func::{self, FuncBuild};
use spirula_dialects::{cf, rt};
use spirula_ir::prelude::*;

use crate::cpu::outline::pass_captured_except;

#[derive(Default)]
pub(super) struct Outliner {
    symbols: SymbolTables,
    /// Each function so far, by its symbol table and its [`fingerprint`].
    functions: FxHashMap<(Op, Vec<Token>), func::Func>,
}

impl Outliner {
    /// Builds a call of a function that holds what `build` builds. That may use any value that the
    /// builder's place can, and gets no checks.
    pub fn call(&mut self, b: &mut Builder, stem: &str, build: impl FnOnce(&mut Builder)) {
        let caller = b.block_op(b.block()).and_then(|op| b.cast(op).or_else(|| b.enclosing::<func::Func>(op)));
        let caller = caller.expect("kernels lie in functions");
        let table = b.enclosing_symbol_table(caller).expect("functions lie in modules");
        self.symbols.of(b, table);
        let name = format!("{}_{stem}", b.symbol_text(caller));
        let function = b.at(b.after(caller), |b| {
            b.function(&name, &[], &[], |b, _| {
                b.at(b.point, build);
                Values::new()
            })
        });
        // Globals are arguments too, as they are what tells one layer from the next.
        let arguments = pass_captured_except(b, function, |m, op| m.has(op, Traits::CONSTANT));
        let known = *self.functions.entry((table, fingerprint(b, function.0))).or_insert(function);
        if known == function {
            b.set_private(function);
            [rt::TRUSTED, rt::SCHEDULED, key!("no_inline")]
                .into_iter()
                .for_each(|mark| b.set_attr(function, mark, Attr::UNIT));
            self.symbols.of(b, table).insert(b, function);
        } else {
            b.erase(function);
        }
        b.call(known, &arguments);
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Token {
    Op(OpKind, usize),
    Attr(Option<Attr>),
    Use(usize),
    Definition(Type),
    Block(usize),
    /// An op that can fail names its place.
    Place(Loc),
}

/// All that tells the body of a function from another's.
pub(crate) fn fingerprint(m: &Module, function: Op) -> Vec<Token> {
    let (mut tokens, mut numbers) = (Vec::new(), FxHashMap::default());
    for op in std::iter::once(function).chain(m.descendants(function)) {
        tokens.push(Token::Op(m.kind(op), m.regions(op).len()));
        if op != function {
            tokens.extend(m.slots(op).iter().copied().chain([m.discardable_attrs(op)]).map(Token::Attr));
        }
        tokens.extend(matches!(m.kind(op), rt::Check::KIND | cf::Assert::KIND).then(|| Token::Place(m.loc(op))));
        tokens.extend(m.operands(op).iter().map(|operand| Token::Use(numbers[operand])));
        let blocks = || m.regions(op).iter().flat_map(|&region| m.blocks(region));
        tokens.extend(blocks().map(|block| Token::Block(m.ops(block).count())));
        for value in m.results(op).chain(blocks().flat_map(|block| m.arguments(block)).copied()) {
            numbers.insert(value, numbers.len());
            tokens.push(Token::Definition(m.ty(value)));
        }
    }
    tokens
}
