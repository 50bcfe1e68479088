//! Changes the type of values, each into any number of new ones, with no casts in between.
//!
//! A [`Retyping`] says what a type becomes, and rewrites the ops that compute with it. The driver
//! does the rest: it meets definitions before uses, remembers each value's parts, and threads them
//! through block arguments, regions, branches, calls and signatures.

use std::ops::{Deref, DerefMut};

use spirula_dialects::{arith, func, gpu, rt, ub};
use spirula_ir::function::{ARG_ATTRS, RES_ATTRS};
use spirula_ir::prelude::*;

/// One change of types; see [`retype`].
pub trait Retyping {
    /// Whether [`Retyping::rewrite`] also gets the ops that only carry values, such as `scf.for`.
    const SEES_CARRIERS: bool = false;

    /// The types that a value of `ty` becomes; `None` if it stays. Function types follow by themselves.
    fn part_types(&self, m: &mut Module, ty: Type) -> Option<Types>;

    /// Rewrites an op with an operand or a result whose type changes. The op is as it was written,
    /// and `cx` stands before it. What this builds is not visited.
    fn rewrite(&self, cx: &mut Retyper, op: Op) -> Result<Rewritten>;

    /// Gives parts to an argument of a function's body that is not in its signature, such as a
    /// kernel's workgroup memory. It must add exactly one argument to `entry`.
    fn rewrite_attribution(&self, cx: &mut Retyper, entry: Block, argument: Value) -> Result<()> {
        cx.append_parts(entry, argument);
        Ok(())
    }
}

/// What [`Retyping::rewrite`] did.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rewritten {
    /// It defined every result, and the op can go.
    Replaced,
    /// The op stays, with the parts in place of its operands, results and block arguments.
    Forward,
}

/// Changes the types of the values inside `root`.
pub fn retype<R: Retyping>(m: &mut Module, root: Op, retyping: &R) -> Result<()> {
    let mut cx = Retyper {
        builder: Builder::before(m, root),
        split_type: &|m, ty| retyping.part_types(m, ty),
        types: SideTable::new(),
        spans: SideTable::new(),
        parts: Vec::new(),
        replaced: Vec::new(),
    };
    let is_in_use = |m: &Module, ty| m.may_have_values_of(ty) || m.as_function(ty).is_some();
    if !cx.all_types().any(|ty| is_in_use(&cx, ty) && cx.changes(ty)) {
        return Ok(());
    }
    if cx.has(root, Traits::FUNCTION) {
        cx.forward_signature(root);
    }
    cx.visit_regions(root, retyping)?;
    while let Some(op) = cx.replaced.pop() {
        cx.erase(op);
    }
    Ok(())
}

#[derive(Clone, Default)]
enum Change {
    #[default]
    Unknown,
    Stays,
    Becomes(Types),
}

/// The state of a [`retype`]. It dereferences to a [`Builder`].
pub struct Retyper<'a> {
    builder: Builder<'a>,
    split_type: &'a dyn Fn(&mut Module, Type) -> Option<Types>,
    types: SideTable<Type, Change>,
    /// Where the parts of each changed value start and end in `parts`.
    spans: SideTable<Value, Option<(u32, u32)>>,
    parts: Vec<Value>,
    /// They are erased last, so that a rewrite can still read how an old value was defined.
    replaced: Vec<Op>,
}

impl<'a> Deref for Retyper<'a> {
    type Target = Builder<'a>;
    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl DerefMut for Retyper<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

impl Retyper<'_> {
    /// The values that stand for an old one; itself if its type stays.
    pub fn parts(&self, old: Value) -> Values {
        match self.spans[old] {
            Some((start, end)) => Values::from_slice(&self.parts[start as usize..end as usize]),
            None => Values::from_elem(old, 1),
        }
    }

    /// The first of [`Retyper::parts`].
    pub fn part(&self, old: Value) -> Value {
        self.spans[old].map_or(old, |(start, _)| self.parts[start as usize])
    }

    /// The parts of several values, one after another.
    fn all_parts(&self, old: &[Value]) -> Values {
        old.iter().flat_map(|&value| self.parts(value)).collect()
    }

    /// The types that an old one becomes; itself if it stays.
    pub fn part_types(&mut self, ty: Type) -> Types {
        self.changes(ty);
        if let Change::Becomes(types) = &self.types[ty] { types.clone() } else { Types::from_elem(ty, 1) }
    }

    /// Whether values of this type are replaced.
    #[inline]
    pub fn changes(&mut self, ty: Type) -> bool {
        match self.types[ty] {
            Change::Stays => false,
            Change::Becomes(_) => true,
            Change::Unknown => self.learn_change(ty),
        }
    }

    #[cold]
    fn learn_change(&mut self, ty: Type) -> bool {
        self.types[ty] = self.find_change(ty).map_or(Change::Stays, Change::Becomes);
        matches!(self.types[ty], Change::Becomes(_))
    }

    /// Lets `parts` stand for an old value. If its type stays, the one part takes over its uses.
    pub fn define(&mut self, old: Value, parts: &[Value]) {
        if self.changes(self.ty(old)) {
            self.spans[old] = Some((self.parts.len() as u32, (self.parts.len() + parts.len()) as u32));
            self.parts.extend_from_slice(parts);
        } else {
            self.replace_all_uses(old, parts[0]);
        }
    }

    fn find_change(&mut self, ty: Type) -> Option<Types> {
        let Some(function) = self.as_function(ty).cloned() else { return (self.split_type)(&mut self.builder, ty) };
        let (inputs, results) = (self.all_part_types(&function.inputs), self.all_part_types(&function.results));
        let changed = self.function_type(&inputs, &results);
        (changed != ty).then(|| Types::from_elem(changed, 1))
    }

    fn all_part_types(&mut self, types: &[Type]) -> Types {
        types.iter().flat_map(|&ty| self.part_types(ty)).collect()
    }

    #[inline]
    fn has_changed_operands(&self, op: Op) -> bool {
        self.operands(op).iter().any(|&operand| self.spans[operand].is_some())
    }

    #[inline]
    fn has_changing_results(&mut self, op: Op) -> bool {
        self.results(op).any(|result| self.changes(self.ty(result)))
    }

    fn visit_regions<R: Retyping>(&mut self, op: Op, retyping: &R) -> Result<()> {
        for position in 0..self.regions(op).len() {
            let region = self.region(op, position);
            match self.only_block(region) {
                Some(block) => self.visit_block(block, retyping)?,
                None => {
                    self.reachable_blocks(region).into_iter().try_for_each(|block| self.visit_block(block, retyping))?
                }
            }
        }
        Ok(())
    }

    /// Erases the other blocks, in which a use may precede its definition.
    fn reachable_blocks(&mut self, region: Region) -> Vec<Block> {
        let reachable = dominance::reverse_postorder(self, region);
        let mut is_reachable = SideTable::new();
        reachable.iter().for_each(|&block| is_reachable[block] = true);
        for block in self.blocks(region).filter(|&block| !is_reachable[block]).collect::<Vec<_>>() {
            self.erase_block(block);
        }
        reachable
    }

    fn visit_block<R: Retyping>(&mut self, block: Block, retyping: &R) -> Result<()> {
        let mut next = self.first_op(block);
        self.rewrite_arguments(block, retyping)?;
        while let Some(op) = next {
            next = self.next_op(op);
            let is_affected =
                self.has(op, Traits::FUNCTION) || self.has_changed_operands(op) || self.has_changing_results(op);
            if is_affected && self.rewrite_op(op, retyping)? == Rewritten::Replaced {
                self.replaced.push(op);
            } else if !self.regions(op).is_empty() {
                self.visit_regions(op, retyping)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn rewrite_arguments<R: Retyping>(&mut self, block: Block, retyping: &R) -> Result<()> {
        let old = Values::from_slice(self.arguments(block));
        let Some(first_changed) = old.iter().position(|&argument| self.changes(self.ty(argument))) else {
            return Ok(());
        };
        let is_entry = self.prev_block(block).is_none();
        let function = self.block_op(block).filter(|&op| is_entry && self.has(op, Traits::FUNCTION));
        let declared = function.map_or(usize::MAX, |function| self.signature(function).inputs.len());
        for &argument in &old[first_changed..] {
            if first_changed + self.arguments(block).len() - old.len() < declared {
                self.append_parts(block, argument);
            } else {
                (self.point, self.loc) = (self.start_of(block), self.value_loc(argument));
                retyping.rewrite_attribution(self, block, argument)?;
            }
        }
        self.retain_arguments(block, |position| position < first_changed || position >= old.len());
        Ok(())
    }

    fn append_parts(&mut self, block: Block, old: Value) {
        let (types, loc) = (self.part_types(self.ty(old)), self.value_loc(old));
        let parts: Values = types.into_iter().map(|ty| self.add_argument(block, ty, loc)).collect();
        self.define(old, &parts);
    }

    #[inline(never)]
    fn rewrite_op<R: Retyping>(&mut self, op: Op, retyping: &R) -> Result<Rewritten> {
        if self.has(op, Traits::FUNCTION) {
            self.forward_signature(op);
            return Ok(Rewritten::Forward);
        }
        self.go_before(op);
        let is_seen = R::SEES_CARRIERS || !is_carrier(self, op);
        if is_seen && retyping.rewrite(self, op)? == Rewritten::Replaced {
            return Ok(Rewritten::Replaced);
        }
        Ok(self.forward(op))
    }

    fn forward(&mut self, op: Op) -> Rewritten {
        if is_choice_of_values(self, op) {
            self.repeat_for_parts(op);
            return Rewritten::Replaced;
        }
        if self.def(op).branch.is_some() {
            self.forward_branch(op);
        } else if self.has_changed_operands(op) {
            let groups: Vec<Values> =
                (0..self.def(op).operands.len()).map(|group| self.all_parts(self.operand_group(op, group))).collect();
            self.set_operand_groups(op, &groups.iter().map(Values::as_slice).collect::<Vec<_>>());
        }
        if self.has_changing_results(op) {
            self.forward_results(op);
        }
        if matches!(self.kind(op), func::Call::KIND | func::CallIndirect::KIND) {
            // What a call says of each argument no longer lines up, and nothing reads it.
            self.remove_attr(op, ARG_ATTRS);
            self.remove_attr(op, RES_ATTRS);
        }
        Rewritten::Forward
    }

    fn forward_branch(&mut self, op: Op) {
        let parts = (0..self.successors(op).len()).map(|index| self.all_parts(self.successor_operands(op, index)));
        let mut parts: Vec<Values> = parts.collect();
        self.edit_successor_operands(op, |_, passed| passed.swap_with_slice(&mut parts));
        if let Some(&condition) = self.operands(op).first() {
            let part = self.part(condition);
            self.set_operand(op, 0, part);
        }
    }

    fn forward_results(&mut self, op: Op) {
        let (old, old_types) = (self.results(op), self.result_types(op));
        let types = self.all_part_types(&old_types);
        self.reset_results(op, &types);
        let mut new = self.results(op);
        for (result, ty) in old.zip(old_types) {
            let parts: Values = new.by_ref().take(self.part_types(ty).len()).collect();
            self.define(result, &parts);
        }
    }

    /// Makes a `select` or a `poison` for each part.
    fn repeat_for_parts(&mut self, op: Op) {
        let result = self.result(op, 0);
        let operands: Vec<Values> = self.operands(op).iter().map(|&operand| self.parts(operand)).collect();
        let mut parts = Values::new();
        for (position, ty) in self.part_types(self.ty(result)).into_iter().enumerate() {
            let operands: Values = operands.iter().map(|parts| parts[position.min(parts.len() - 1)]).collect();
            let def = self.def(op);
            parts.push(self.create_value(def, &operands, ty));
        }
        self.define(result, &parts);
    }

    fn forward_signature(&mut self, op: Op) {
        let FunctionType { inputs, results } = self.signature(op).clone();
        if !inputs.iter().chain(&results).any(|&ty| self.changes(ty)) {
            return;
        }
        let written = rt::signature(self, op);
        let written = self.type_attr(written);
        self.set_attr(op, rt::SIGNATURE, written);
        let (new_inputs, new_results) = (self.all_part_types(&inputs), self.all_part_types(&results));
        self.set_signature(op, &new_inputs, &new_results);
        for (list, types) in [(ARG_ATTRS, inputs), (RES_ATTRS, results)] {
            if self.attr(op, list).is_some() {
                let mut dictionaries = Vec::new();
                for (position, ty) in types.into_iter().enumerate() {
                    let for_first_part =
                        std::iter::once(self.attrs_at(op, list, position)).chain(std::iter::repeat(None));
                    dictionaries.extend(for_first_part.take(self.part_types(ty).len()));
                }
                self.set_attrs_list(op, list, &dictionaries);
            }
        }
    }
}

fn is_choice_of_values(m: &Module, op: Op) -> bool {
    m.is::<ub::Poison>(op) || m.is::<arith::Select>(op) && m.ty(m.operand(op, 0)) == Type::I1
}

/// Whether an op hands values on without computing with them.
fn is_carrier(m: &Module, op: Op) -> bool {
    let def = m.def(op);
    matches!(def.dialect(), "func" | "cf" | "scf")
        || matches!(def.kind, gpu::LaunchFunc::KIND | gpu::Return::KIND | rt::Spread::KIND)
        || is_choice_of_values(m, op)
}
