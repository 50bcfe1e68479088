//! `symbol-dce`.

use rustc_hash::FxHashSet;
use spirula_ir::prelude::*;

/// Removes the symbols inside `root` that are not public, and that nothing which stays refers to.
pub fn symbol_dce(m: &mut Module, root: Op) -> Result<()> {
    ensure!(m, root, m.has(root, Traits::SYMBOL_TABLE), "is no symbol table, so 'symbol-dce' cannot run on it");
    let mut reach = Reach { root, symbols: SymbolTables::new(), live: FxHashSet::default(), pending: Vec::new() };
    let mut candidates = Vec::new();
    reach.keep(root);
    while let Some(op) = reach.pending.pop() {
        reach.follow_references(m, op);
        if m.has(op, Traits::SYMBOL_TABLE) {
            let is_hidden = is_hidden_table(m, op, root);
            for child in m.children(op) {
                let visibility = if m.symbol_name(child).is_some() { m.visibility(child) } else { "public" };
                if visibility == "private" || visibility == "nested" && is_hidden {
                    candidates.push(child);
                } else {
                    reach.keep(child);
                }
            }
            continue;
        }
        let mut inside = m.descendants(op);
        while let Some(inner) = inside.next() {
            if m.has(inner, Traits::SYMBOL_TABLE) {
                reach.keep(inner);
                inside.skip_regions();
            } else {
                reach.follow_references(m, inner);
            }
        }
    }
    candidates.retain(|&op| !reach.live.contains(&op) && !m.has_used_results(op));
    candidates.into_iter().for_each(|op| m.erase(op));
    Ok(())
}

/// Whether no op outside `root` can refer to the symbols in `table`.
fn is_hidden_table(m: &Module, table: Op, root: Op) -> bool {
    let is_closed = |outer: Op| m.symbol_name(outer).is_none() || m.visibility(outer) == "private";
    m.parent_op(root).is_none()
        || std::iter::once(table).chain(m.ancestors(table)).any(|it| m.contains(root, it) && is_closed(it))
}

struct Reach {
    root: Op,
    symbols: SymbolTables,
    live: FxHashSet<Op>,
    pending: Vec<Op>,
}

impl Reach {
    fn keep(&mut self, op: Op) {
        if self.live.insert(op) {
            self.pending.push(op);
        }
    }

    fn follow_references(&mut self, m: &Module, op: Op) {
        m.for_each_symbol_ref(op, |path| {
            let from_root = (op == self.root).then_some(op);
            let Some(mut table) = from_root.or_else(|| m.enclosing_symbol_table(op)) else { return };
            for name in path {
                let Some(symbol) = self.symbols.lookup_in(m, table, &[*name]) else { return };
                self.keep(symbol);
                table = symbol;
            }
        });
    }
}
