//! Threads the parts of values through the ops that only hand them on.

use super::parts::Progress;
use super::{Conversion, TypeConverter};
use crate::function::{ARG_ATTRS, RES_ATTRS};
use crate::{FunctionType, Module, Op, Traits, Values};

/// The interface of an op with one result that works on each part of its values alone, as a `select` does
/// between whole values. A conversion repeats such an op for each part, if the function holds for it.
pub struct PartByPart(pub fn(&Module, Op) -> bool);

fn is_part_by_part(m: &Module, op: Op) -> bool {
    m.def(op).interface::<PartByPart>().is_some_and(|PartByPart(holds)| holds(m, op))
}

/// Whether an op hands values on without computing with them, so that [`Conversion::forward`] converts it.
pub fn is_carrier(m: &Module, op: Op) -> bool {
    let def = m.def(op);
    [Traits::FORWARDS, Traits::RETURN_LIKE, Traits::FUNCTION].into_iter().any(|it| def.traits.contains(it))
        || def.branch.is_some()
        || is_part_by_part(m, op)
}

impl<C: TypeConverter + ?Sized> Conversion<'_, C> {
    /// Puts the parts in place of an op's operands and results, or of a function's signature. The
    /// arguments of its blocks follow when the conversion gets there.
    pub fn forward(&mut self, op: impl Into<Op>) {
        let op = op.into();
        if is_part_by_part(self, op) {
            self.repeat_for_parts(op);
            return self.erase_last(op);
        }
        self.parts.progress[op] = Progress::Forwarded;
        if self.has(op, Traits::FUNCTION) {
            return self.forward_signature(op);
        }
        if self.def(op).branch.is_some() {
            self.forward_branch(op);
        } else if self.has_split_operands(op) {
            let groups: Vec<Values> =
                (0..self.def(op).operands.len()).map(|group| self.all_parts(self.operand_group(op, group))).collect();
            self.set_operand_groups(op, &groups.iter().map(Values::as_slice).collect::<Vec<_>>());
        }
        if self.has_split_results(op) {
            self.forward_results(op);
        }
        // What a call says of each argument no longer lines up, and nothing reads it.
        for list in [ARG_ATTRS, RES_ATTRS] {
            if self.attr(op, list).is_some() {
                self.remove_attr(op, list);
            }
        }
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

    /// An operand with one part, such as a condition, serves every copy.
    fn repeat_for_parts(&mut self, op: Op) {
        let (def, result) = (self.def(op), self.result(op, 0));
        let operands: Vec<Values> = self.operands(op).iter().map(|&operand| self.parts(operand)).collect();
        let mut parts = Values::new();
        for (position, ty) in self.part_types(self.ty(result)).into_iter().enumerate() {
            let operands: Values = operands.iter().map(|parts| parts[position.min(parts.len() - 1)]).collect();
            parts.push(self.create_value(def, &operands, ty));
        }
        self.define(result, &parts);
    }

    /// The attributes of an argument or a result go to its first part.
    fn forward_signature(&mut self, op: Op) {
        let FunctionType { inputs, results } = self.signature(op).clone();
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
