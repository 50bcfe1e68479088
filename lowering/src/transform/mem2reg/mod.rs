//! `mem2reg`: keeping the elements of small stack buffers in SSA values.
//!
//! ```text
//! s = alloca;  s[] = a
//! if c { s[] = b }        =>    r = if c { yield b } else { yield a }
//! r = s[]
//! ```
//!
//! It finds the elements that can be promoted and where they are written ([`slots`]), follows their
//! contents through the function without editing it ([`trace`]), and then adds only those block
//! arguments and results that some load depends on.

mod slots;
mod trace;

use spirula_dialects::interfaces::Wiring;
use spirula_dialects::{memref, ub};
use spirula_ir::prelude::*;

use self::slots::Slots;
use self::trace::{Content, Join, JoinPoint, Trace};

pub(super) const PASS: PassDef =
    PassDef::new("mem2reg", "Keeps small stack buffers in SSA values", |m, root, options| {
        promote_up_to(m, root, options.get("max-elements")?.unwrap_or(1));
        Ok(())
    })
    .with_options(&[
        ("max-elements", "The most elements of a buffer that is promoted (1)"),
        ("region-simplify", "Accepted for compatibility; unreachable blocks are always erased"),
    ]);

/// Replaces each `memref.alloca` of up to 16 elements that is only loaded from and stored to, at
/// constant indices, with SSA values. An element that was never written is poison.
pub fn mem2reg(m: &mut Module, root: Op) -> Result<()> {
    promote_up_to(m, root, 16);
    Ok(())
}

fn promote_up_to(m: &mut Module, root: Op, max_elements: i64) {
    let allocas = m.find_all::<memref::Alloca>(root);
    let scope_of =
        |alloca: memref::Alloca| m.ancestors(alloca).find(|&outer| outer == root || m.has(outer, Traits::ISOLATED));
    let mut scoped: Vec<(Op, memref::Alloca)> =
        allocas.into_iter().filter_map(|it| Some((scope_of(it)?, it))).collect();
    scoped.retain(|&(scope, _)| !m.has(scope, Traits::GRAPH));
    scoped.sort_by_key(|&(scope, _)| scope);
    for group in scoped.chunk_by(|a, b| a.0 == b.0) {
        let scope = group[0].0;
        erase_unreachable_blocks(m, scope);
        let slots = Slots::find(m, group.iter().map(|&(_, alloca)| alloca), max_elements);
        if !slots.allocas.is_empty() {
            let trace = Trace::of(m, scope, &slots);
            Promotion { slots: &slots, joins: trace.joins, poison: vec![None; slots.slots.len()] }
                .apply(m, &trace.loads);
        }
    }
}

fn erase_unreachable_blocks(m: &mut Module, scope: Op) {
    let regions = std::iter::once(scope).chain(m.descendants(scope)).flat_map(|op| m.regions(op).iter().copied());
    let graphs: Vec<Region> = regions.filter(|&region| m.blocks(region).nth(1).is_some()).collect();
    for region in graphs.into_iter().rev() {
        Builder::before(m, scope).erase_unreachable_blocks(region);
    }
}

/// The edits that a [`Trace`] calls for.
struct Promotion<'s> {
    slots: &'s Slots,
    joins: Vec<Join>,
    poison: Vec<Option<Value>>,
}

impl Promotion<'_> {
    fn apply(mut self, m: &mut Module, loads: &[(Op, Content)]) {
        let needed = self.needed_columns(loads.iter().filter(|(load, _)| m.has_used_results(*load)).map(|it| it.1));
        for (join, columns) in self.joins.iter_mut().zip(&needed).filter(|(_, columns)| !columns.is_empty()) {
            join.receive(m, self.slots, columns);
        }
        let mut sent = Vec::new();
        for (index, columns) in needed.iter().enumerate().filter(|(_, columns)| !columns.is_empty()) {
            for (edge, contents) in std::mem::take(&mut self.joins[index].arrivals) {
                let values: Values = columns.iter().map(|&column| self.value(m, contents[column])).collect();
                let Edge { branch, successor } = edge;
                if m.successors(branch).is_empty() {
                    Wiring::send_more(&mut Builder::before(m, branch), branch, &values);
                } else {
                    let passed = m.successor_operands(branch, successor as usize);
                    sent.push((edge, passed.iter().copied().chain(values).collect()));
                }
            }
        }
        m.set_edge_operands(sent);
        // In the order of the trace, a load is replaced before any that reads what it stored.
        for &(load, content) in loads {
            if m.has_used_results(load) {
                let value = self.value(m, content);
                m.replace_all_uses(m.result(load, 0), value);
            }
        }
        for &alloca in &self.slots.allocas {
            m.users(alloca.memref(m)).collect::<Vec<_>>().into_iter().for_each(|access| m.erase(access));
            m.erase(alloca);
        }
    }

    /// For each join, the positions of the slots whose contents some load depends on.
    fn needed_columns(&self, loaded: impl Iterator<Item = Content>) -> Vec<Vec<usize>> {
        let mut is_needed: Vec<Vec<bool>> = self.joins.iter().map(|join| vec![false; join.slots.len()]).collect();
        let mut pending: Vec<Content> = loaded.collect();
        while let Some(content) = pending.pop() {
            if let Content::Argument(join, column) | Content::Result(join, column) = content
                && !std::mem::replace(&mut is_needed[join][column], true)
            {
                pending.extend(self.joins[join].arrivals.iter().map(|(_, contents)| contents[column]));
            }
        }
        is_needed.iter().map(|flags| (0..flags.len()).filter(|&column| flags[column]).collect()).collect()
    }

    fn value(&mut self, m: &mut Module, content: Content) -> Value {
        match content {
            Content::Stored(store) => store.value(m),
            Content::Unwritten(slot) => *self.poison[slot].get_or_insert_with(|| {
                let (alloca, ty) = self.slots.slots[slot];
                ub::Poison::build(&mut Builder::before(m, alloca), ty).result(m)
            }),
            Content::Argument(join, column) => self.joins[join].received[column].0.expect("the join has an argument"),
            Content::Result(join, column) => self.joins[join].received[column].1.expect("the join has a result"),
        }
    }
}

impl Join {
    /// Adds the arguments and results for the slots at `columns`.
    fn receive(&mut self, m: &mut Module, slots: &Slots, columns: &[usize]) {
        self.received = vec![(None, None); self.slots.len()];
        let slots = || columns.iter().map(|&column| slots.slots[self.slots[column]]);
        match &mut self.place {
            JoinPoint::Block(block) => {
                for (&column, (alloca, ty)) in columns.iter().zip(slots()) {
                    self.received[column].0 = Some(m.add_argument(*block, ty, m.loc(alloca)));
                }
            }
            JoinPoint::Wiring(wiring) => {
                let (first, types) = (wiring.width, slots().map(|(_, ty)| ty).collect::<Types>());
                wiring.widen(&mut Builder::before(m, wiring.senders.first().copied().unwrap_or(m.root())), &types);
                for (position, &column) in (first..).zip(columns) {
                    self.received[column] =
                        (wiring.argument(m, position), wiring.results.map(|op| m.result(op, position)));
                }
            }
        }
    }
}
