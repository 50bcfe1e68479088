//! Values that become several, or none.
//!
//! Such a value keeps its old type, and the conversion remembers its parts. The op that defines it is
//! erased last, so a pattern can still read how an operand was made, and no cast is ever needed.

use super::{Conversion, TypeConverter};
use crate::{Block, Op, SideTable, Traits, Type, Types, Value, Values};

#[derive(Clone, Copy, Default)]
enum Change {
    #[default]
    Unknown,
    Stays,
    /// The position of the parts' types in `Parts::types`.
    Becomes(u32),
}

/// How far the splitting of an op's values has come.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Progress {
    #[default]
    Pending,
    /// The op stays, and has the parts.
    Forwarded,
    /// The op waits to be erased.
    Replaced,
}

/// What a conversion knows of the parts of types and values.
#[derive(Default)]
pub(super) struct Parts {
    of_types: SideTable<Type, Change>,
    types: Vec<Types>,
    /// Where the parts of each value start and end in `values`.
    spans: SideTable<Value, Option<(u32, u32)>>,
    values: Vec<Value>,
    pub progress: SideTable<Op, Progress>,
    replaced: Vec<Op>,
}

impl<C: TypeConverter + ?Sized> Conversion<'_, C> {
    /// The values that stand for an old one; itself if its type is not split.
    pub fn parts(&self, old: Value) -> Values {
        match self.parts.spans[old] {
            Some((start, end)) => Values::from_slice(&self.parts.values[start as usize..end as usize]),
            None => Values::from_elem(old, 1),
        }
    }

    /// The first of [`Conversion::parts`].
    pub fn part(&self, old: Value) -> Value {
        self.parts.spans[old].map_or(old, |(start, _)| self.parts.values[start as usize])
    }

    /// The parts of several values, one after another.
    pub fn all_parts(&self, old: &[Value]) -> Values {
        old.iter().flat_map(|&value| self.parts(value)).collect()
    }

    /// The types of the parts of a value of this type; itself if it is not split.
    pub fn part_types(&mut self, ty: Type) -> Types {
        self.changes(ty);
        match self.parts.of_types[ty] {
            Change::Becomes(position) => self.parts.types[position as usize].clone(),
            _ => Types::from_elem(ty, 1),
        }
    }

    /// The part types of several types, one after another.
    pub fn all_part_types(&mut self, types: &[Type]) -> Types {
        types.iter().flat_map(|&ty| self.part_types(ty)).collect()
    }

    /// Whether values of this type are replaced by parts.
    #[inline]
    pub fn changes(&mut self, ty: Type) -> bool {
        match self.parts.of_types[ty] {
            Change::Stays => false,
            Change::Becomes(_) => true,
            Change::Unknown => self.learn_change(ty),
        }
    }

    /// Lets `parts` stand for an old value. If its type is not split, the one part takes over its uses.
    pub fn define(&mut self, old: Value, parts: &[Value]) {
        if self.changes(self.ty(old)) {
            let start = self.parts.values.len() as u32;
            self.parts.spans[old] = Some((start, start + parts.len() as u32));
            self.parts.values.extend_from_slice(parts);
        } else {
            self.replace_all_uses(old, parts[0]);
        }
    }

    /// Adds an argument to `block` for each part of `old`, and defines `old` as those.
    pub fn append_parts(&mut self, block: Block, old: Value) {
        let (types, loc) = (self.part_types(self.ty(old)), self.value_loc(old));
        let parts: Values = types.into_iter().map(|ty| self.add_argument(block, ty, loc)).collect();
        self.define(old, &parts);
    }

    /// Erases an op when the conversion ends. Each of its results must be [defined](Self::define).
    pub fn erase_last(&mut self, op: impl Into<Op>) {
        let op = op.into();
        self.parts.progress[op] = Progress::Replaced;
        self.parts.replaced.push(op);
    }

    #[cold]
    fn learn_change(&mut self, ty: Type) -> bool {
        let Some(types) = self.find_change(ty) else {
            self.parts.of_types[ty] = Change::Stays;
            return false;
        };
        self.parts.of_types[ty] = Change::Becomes(self.parts.types.len() as u32);
        self.parts.types.push(types);
        true
    }

    fn find_change(&mut self, ty: Type) -> Option<Types> {
        let Some(function) = self.as_function(ty).cloned() else { return self.types.part_types(self, ty) };
        if !function.inputs.iter().chain(&function.results).any(|&ty| self.changes(ty)) {
            return None;
        }
        let (inputs, results) = (self.all_part_types(&function.inputs), self.all_part_types(&function.results));
        let changed = self.function_type(&inputs, &results);
        (changed != ty).then(|| Types::from_elem(changed, 1))
    }

    /// Whether any value or signature of the module may have parts.
    pub(super) fn splits_anything(&mut self) -> bool {
        self.all_types().any(|ty| (self.may_have_values_of(ty) || self.as_function(ty).is_some()) && self.changes(ty))
    }

    #[inline]
    pub(super) fn has_split_operands(&self, op: Op) -> bool {
        self.operands(op).iter().any(|&operand| self.parts.spans[operand].is_some())
    }

    #[inline]
    pub(super) fn has_split_results(&mut self, op: Op) -> bool {
        self.results(op).any(|result| self.changes(self.ty(result)))
    }

    /// Whether an op has an operand, a result or a signature with parts.
    #[inline(always)]
    pub(super) fn has_split_values(&mut self, op: Op) -> bool {
        self.has_split_operands(op)
            || self.has_split_results(op)
            || self.has(op, Traits::FUNCTION) && self.has_split_signature(op)
    }

    #[inline(never)]
    fn has_split_signature(&mut self, function: Op) -> bool {
        let signature = self.signature(function).clone();
        signature.inputs.iter().chain(&signature.results).any(|&ty| self.changes(ty))
    }

    pub(super) fn erase_replaced(&mut self) {
        while let Some(op) = self.parts.replaced.pop() {
            self.erase(op);
        }
    }
}
