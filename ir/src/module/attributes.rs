//! The attributes of an op. Declared ones sit in slots, by position; the others in a dictionary.

use super::{Module, Op, Value};
use crate::{Attr, AttrKind, Key, Name, Traits};

impl Module {
    /// The declared attribute at `index`.
    #[inline]
    pub fn slot(&self, op: Op, index: usize) -> Option<Attr> {
        self.slots[self.ops[op].first_slot as usize + index]
    }

    /// The value of the declared attribute at `index`.
    #[inline]
    pub fn slot_value<K: AttrKind>(&self, op: Op, index: usize) -> Option<K::Value> {
        K::read(self, self.slot(op, index)?)
    }

    /// Sets or clears the declared attribute at `index`.
    #[inline]
    pub fn set_slot(&mut self, op: Op, index: usize, attr: Option<Attr>) {
        self.slots[self.ops[op].first_slot as usize + index] = attr;
    }

    /// All declared attributes, by position. Two ops of one kind mean the same if these, their
    /// operands and their result types are equal.
    #[inline]
    pub fn slots(&self, op: impl Into<Op>) -> &[Option<Attr>] {
        let data = &self.ops[op.into()];
        &self.slots[data.first_slot as usize..][..data.slot_count.into()]
    }

    /// An attribute, declared or not.
    #[inline]
    pub fn attr(&self, op: impl Into<Op>, key: Key) -> Option<Attr> {
        let op = op.into();
        match self.def(op).slot_of(key.hash) {
            Some(index) => self.slot(op, index),
            None => self.lookup(self.ops[op].discardable?, key),
        }
    }

    /// An attribute's value, if the op has it and it is a `K`.
    pub fn attr_value<K: AttrKind>(&self, op: Op, key: Key) -> Option<K::Value> {
        K::read(self, self.attr(op, key)?)
    }

    /// Sets an attribute, declared or not.
    pub fn set_attr(&mut self, op: impl Into<Op>, key: Key, attr: Attr) {
        self.update_attr(op.into(), key, Some(attr));
    }

    /// Removes an attribute; one with a default goes back to that.
    pub fn remove_attr(&mut self, op: impl Into<Op>, key: Key) {
        self.update_attr(op.into(), key, None);
    }

    /// Sets an attribute whose name is known only at run time.
    pub fn set_named_attr(&mut self, op: impl Into<Op>, name: Name, attr: Attr) {
        let op = op.into();
        match self.def(op).slot_of(self.key_hash(name)) {
            Some(index) => self.set_slot(op, index, Some(attr)),
            None => self.ops[op].discardable = self.with_entry(self.ops[op].discardable, name, Some(attr)),
        }
    }

    fn update_attr(&mut self, op: Op, key: Key, attr: Option<Attr>) {
        let def = self.def(op);
        if let Some(index) = def.slot_of(key.hash) {
            let attr = attr.or_else(|| def.attrs.get(index)?.default_attr(self));
            self.set_slot(op, index, attr);
        } else if attr != self.ops[op].discardable.and_then(|dictionary| self.lookup(dictionary, key)) {
            let name = self.name(key.name);
            self.ops[op].discardable = self.with_entry(self.ops[op].discardable, name, attr);
        }
    }

    /// The dictionary of the attributes that the op does not declare, if it has any.
    #[inline]
    pub fn discardable_attrs(&self, op: impl Into<Op>) -> Option<Attr> {
        self.ops[op.into()].discardable
    }

    /// Replaces the attributes that the op does not declare with a dictionary's.
    pub fn set_discardable_attrs(&mut self, op: impl Into<Op>, dictionary: Option<Attr>) {
        self.ops[op.into()].discardable = dictionary.filter(|&attr| !self.entries(attr).is_empty());
    }

    /// Every attribute with its name: the declared ones first.
    pub fn named_attrs(&self, op: impl Into<Op>) -> impl Iterator<Item = (&str, Attr)> {
        let op = op.into();
        let def = self.def(op);
        let declared = self.slots(op).iter().enumerate();
        let others = self.ops[op].discardable.map_or(&[][..], |dictionary| self.entries(dictionary));
        declared
            .filter_map(move |(index, attr)| Some((def.slot_key(index).name, (*attr)?)))
            .chain(others.iter().map(|&(name, attr)| (self.str(name), attr)))
    }

    /// The attribute that a value is known to be, if a constant op defines it.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<Attr> {
        let op = self.defining_op(value).filter(|&op| self.has(op, Traits::CONSTANT))?;
        *self.slots(op).first()?
    }

    /// The integer that a value is known to be, or that all its lanes are; see [`Module::as_int`].
    #[inline]
    pub fn constant_int(&self, value: Value) -> Option<i64> {
        let attr = self.constant(value)?;
        self.as_int(attr).or_else(|| {
            let dense = self.as_dense(attr).filter(|dense| dense.is_splat())?;
            self.int_width(self.element_type(dense.ty))?;
            i64::try_from(self.dense_int(dense, 0)).ok()
        })
    }
}
