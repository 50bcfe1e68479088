//! What a conversion pattern works with.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::parts::Parts;
use super::patterns::Pattern;
use super::target::Legality;
use super::{Converter, TypeConverter};
use crate::builtin::UnrealizedConversionCast as Cast;
use crate::{Block, Builder, Op, OpDef, PerKind, Point, Result, SideTable, Type, Types, Use, Value, Values};

/// What a conversion does with one kind of op.
pub(super) struct Treatment<'a, C: ?Sized> {
    pub legality: Legality<'a>,
    pub patterns: &'a [Pattern<C>],
}

impl<C: ?Sized> Clone for Treatment<'_, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: ?Sized> Copy for Treatment<'_, C> {}

/// A conversion in progress. It dereferences to a [`Builder`] that stands before the op that is
/// being converted.
///
/// Read operands through [`converted`](Self::converted): an operand as the op holds it may have its
/// old type or its new one. Where its type is split, read it through [`parts`](Self::parts).
pub struct Conversion<'a, C: ?Sized> {
    builder: Builder<'a>,
    /// The type converter.
    pub types: &'a C,
    pub(super) converter: Converter<'a, C>,
    is_full: bool,
    /// The op that is being converted, which errors name.
    pub(super) op: Op,
    converted_types: SideTable<Type, Option<Type>>,
    original_types: SideTable<Value, Option<Type>>,
    treatments: PerKind<Treatment<'a, C>>,
    /// The casts between converted and unconverted ops, in order of creation.
    casts: Vec<Op>,
    pub(super) parts: Parts,
}

impl<'a, C: ?Sized> Deref for Conversion<'a, C> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl<C: ?Sized> DerefMut for Conversion<'_, C> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

impl<C: TypeConverter + ?Sized> Conversion<'_, C> {
    /// The type that stands for `ty`, or an error at the op that is being converted.
    #[inline]
    pub fn convert_type(&mut self, ty: Type) -> Result<Type> {
        match self.converted_types[ty] {
            Some(known) => Ok(known),
            None => self.convert_new_type(ty),
        }
    }

    #[cold]
    fn convert_new_type(&mut self, ty: Type) -> Result<Type> {
        let converted = self.types.convert_type(&mut self.builder, ty).map_err(|why| why.at(self, self.op, ty))?;
        self.converted_types[ty] = Some(converted);
        Ok(converted)
    }

    /// The types that stand for those of `values`.
    #[inline]
    pub fn convert_types_of(&mut self, values: impl IntoIterator<Item = Value>) -> Result<Types> {
        let mut types = Types::new();
        for value in values {
            types.push(self.convert_type(self.ty(value))?);
        }
        Ok(types)
    }

    /// The type that stands for that of an op's first result.
    pub fn result_type(&mut self, op: impl Into<Op>) -> Result<Type> {
        self.convert_type(self.ty(self.result(op, 0)))
    }

    /// The type that `value`, or the value that it last replaced, had before it was converted.
    pub fn original_type(&self, value: Value) -> Type {
        self.original_types[value].unwrap_or_else(|| self.ty(value))
    }

    /// The value of a converted type that stands for `value`.
    #[inline]
    pub fn converted(&mut self, value: Value) -> Result<Value> {
        let ty = self.ty(value);
        if self.converted_types[ty] == Some(ty) {
            return Ok(value);
        }
        self.convert_value(value)
    }

    fn convert_value(&mut self, value: Value) -> Result<Value> {
        let source = self.cast_source(value);
        let is_ours = self.defining_op(value).is_some_and(|op| self.is_own_cast(op));
        if let (Some(source), true) = (source, is_ours) {
            return Ok(source);
        }
        let ty = self.convert_type(self.ty(value))?;
        let known = [Some(value), source].into_iter().flatten().find(|&known| self.ty(known) == ty);
        Ok(known.unwrap_or_else(|| self.cast_at(self.point, value, ty)))
    }

    /// The converted values that stand for an op's operands.
    pub fn converted_operands(&mut self, op: impl Into<Op>) -> Result<Values> {
        let (op, mut values) = (op.into(), Values::new());
        for index in 0..self.operands(op).len() {
            values.push(self.converted(self.operand(op, index))?);
        }
        Ok(values)
    }

    /// Turns an op into one of another kind in place, and converts the types of its operands and
    /// results. The attributes that both kinds declare stay. This allocates nothing, so it is the
    /// fastest way to convert an op.
    #[inline]
    pub fn rename(&mut self, op: impl Into<Op>, def: &'static OpDef) -> Result<()> {
        let op = op.into();
        let is_done = |cx: &Self, value| cx.converted_types[cx.ty(value)] == Some(cx.ty(value));
        if !(self.operands(op).iter().all(|&value| is_done(self, value))
            && self.results(op).all(|value| is_done(self, value)))
        {
            self.convert_values_of(op)?;
        }
        self.set_def(op, def);
        Ok(())
    }

    #[inline(never)]
    fn convert_values_of(&mut self, op: Op) -> Result<()> {
        let types = self.convert_types_of(self.results(op))?;
        for (index, &value) in self.converted_operands(op)?.iter().enumerate() {
            if value != self.operand(op, index) {
                self.set_operand(op, index, value);
            }
        }
        self.results(op).zip(&types).for_each(|(result, &ty)| self.retype(result, ty));
        Ok(())
    }

    /// Converts the types of a block's arguments in place.
    pub fn convert_arguments(&mut self, block: Block) -> Result<()> {
        let arguments = Values::from_slice(self.arguments(block));
        let types = self.convert_types_of(arguments.iter().copied())?;
        for (argument, ty) in arguments.into_iter().zip(types) {
            self.retype(argument, ty);
        }
        Ok(())
    }

    /// Gives a value another type in place. Do this before you build ops that use the value.
    pub fn retype(&mut self, value: Value, ty: Type) {
        let old = self.ty(value);
        if old != ty {
            self.set_type(value, ty);
            self.keep_type_of_uses(value, value, old);
        }
    }

    /// Makes every use of `old` use `new`, which may be of the converted type.
    pub fn substitute(&mut self, old: Value, new: Value) {
        if self.ty(old) != self.ty(new) {
            self.keep_type_of_uses(old, new, self.ty(old));
        }
        self.replace_all_uses(old, new);
    }

    /// Replaces an op's results with `values`, which may be of the converted types, and erases it.
    pub fn replace(&mut self, op: impl Into<Op>, values: &[Value]) {
        let op = op.into();
        assert_eq!(self.results(op).len(), values.len(), "each result gets a value");
        for (result, &value) in self.results(op).zip(values) {
            self.substitute(result, value);
        }
        self.erase(op);
    }

    /// Points the uses of `old` whose op may stay unconverted at a cast of `new` to `ty`.
    fn keep_type_of_uses(&mut self, old: Value, new: Value, ty: Type) {
        self.original_types[new] = Some(ty);
        let (mut uses, mut next) = (SmallVec::<[Use; 8]>::new(), self.uses(old).next());
        while let Some(at) = next {
            next = self.next_use(at);
            if !self.is_sure_to_convert(self.user(at)) {
                uses.push(at);
            }
        }
        if !uses.is_empty() {
            let cast = self.cast_at(self.after_definition(new), new, ty);
            uses.into_iter().for_each(|at| self.set_use(at, cast));
        }
    }

    #[inline]
    fn is_sure_to_convert(&mut self, op: Op) -> bool {
        let legality = self.treatment(op).legality;
        match legality {
            _ if self.is_excluded(op) => false,
            Legality::Illegal => true,
            Legality::Unknown => self.is_full,
            Legality::Legal | Legality::LegalIf(_) => false,
        }
    }

    fn cast_at(&mut self, point: Point, value: Value, ty: Type) -> Value {
        let cast = self.at(point, |b| b.create(Cast::DEF, &[value], &[ty]));
        self.casts.push(cast);
        self.result(cast, 0)
    }

    /// The value that `value` is a one-to-one cast of.
    fn cast_source(&self, value: Value) -> Option<Value> {
        let cast = self.defined_by::<Cast>(value)?;
        match (self.operands(cast), self.results(cast).len()) {
            (&[source], 1) => Some(source),
            _ => None,
        }
    }
}

/// The driver's side.
impl<'a, C: TypeConverter + ?Sized> Conversion<'a, C> {
    pub(super) fn new(builder: Builder<'a>, converter: Converter<'a, C>, is_full: bool) -> Self {
        Self {
            op: builder.root(),
            builder,
            types: converter.types,
            converter,
            is_full,
            converted_types: SideTable::new(),
            original_types: SideTable::new(),
            treatments: PerKind::default(),
            casts: Vec::new(),
            parts: Parts::default(),
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.is_full
    }

    #[inline]
    pub(super) fn treatment(&mut self, op: Op) -> Treatment<'a, C> {
        let (def, Converter { target, patterns, .. }) = (self.builder.def(op), self.converter);
        let treatment = || Treatment { legality: target.legality(def), patterns: patterns.of(def.kind) };
        self.treatments.get(def.kind, treatment)
    }

    /// Whether the conversion leaves the op alone, whatever its kind.
    #[inline]
    pub(super) fn is_excluded(&self, op: Op) -> bool {
        self.is_own_cast(op) || self.converter.target.excludes(self, op)
    }

    fn is_own_cast(&self, op: Op) -> bool {
        // Handles grow in order of creation.
        self.is::<Cast>(op) && self.casts.binary_search(&op).is_ok()
    }

    /// Erases the casts that cancel out or that nothing uses, and returns one of the others.
    pub(super) fn sweep_casts(&mut self) -> Option<Op> {
        let mut casts = std::mem::take(&mut self.casts);
        casts.retain(|&cast| !self.is_erased(cast));
        let neighbours = casts.iter().flat_map(|&cast| {
            let source = self.defining_op(self.operand(cast, 0));
            source.into_iter().chain(self.users(self.result(cast, 0)))
        });
        let neighbours: Vec<Op> = neighbours.filter(|&op| self.is::<Cast>(op)).collect();
        for &cast in casts.iter().chain(&neighbours) {
            let Some(result) = self.results(cast).next() else { continue };
            let origin = self.cast_source(result).and_then(|source| self.cast_source(source));
            if let Some(origin) = origin.filter(|&origin| self.ty(origin) == self.ty(result)) {
                self.replace_all_uses(result, origin);
            }
        }
        // A cast may be kept alive by a dead one on either side of it.
        for &cast in neighbours.iter().chain(&casts).chain(&neighbours) {
            if !self.is_erased(cast) && !self.has_used_results(cast) {
                self.erase(cast);
            }
        }
        casts.into_iter().find(|&cast| !self.is_erased(cast))
    }
}
