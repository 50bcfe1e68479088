//! The rewrites that a conversion may use.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Conversion, TypeConverter};
use crate::{Block, Op, OpKind, OpView, Result, Value};

pub(super) type Pattern<C> = Box<dyn Fn(&mut Conversion<'_, C>, Op) -> Result<()> + Send + Sync>;
type AnyOpPattern<C> = fn(&mut Conversion<'_, C>, Op) -> Result<()>;
type AttributionPattern<C> = fn(&mut Conversion<'_, C>, Block, Value) -> Result<()>;

/// Rewrites by kind of op, for a conversion whose type converter is a `C`.
///
/// A pattern either converts its op, or leaves the module as it was and returns the reason. The ops
/// that it builds before its op are converted in turn, if they need to be.
///
/// For an op with split values, a pattern either calls [`Conversion::forward`], or
/// [defines](Conversion::define) each result and calls [`Conversion::erase_last`]. A
/// [carrier](super::is_carrier) that has no pattern is forwarded.
pub struct Patterns<C: ?Sized> {
    by_kind: FxHashMap<OpKind, SmallVec<[Pattern<C>; 1]>>,
    pub(super) otherwise: Option<AnyOpPattern<C>>,
    pub(super) attributions: Option<AttributionPattern<C>>,
}

impl<C: ?Sized> Default for Patterns<C> {
    fn default() -> Self {
        Self { by_kind: FxHashMap::default(), otherwise: None, attributions: None }
    }
}

impl<C: TypeConverter + ?Sized> Patterns<C> {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a pattern for `T`. It is tried before those that were added for `T` earlier.
    pub fn add<T: OpView>(
        &mut self,
        pattern: impl Fn(&mut Conversion<'_, C>, T) -> Result<()> + Send + Sync + 'static,
    ) -> &mut Self {
        self.add_for(T::def().kind, move |cx, op| pattern(cx, T::assume(op)))
    }

    /// Adds a pattern for a kind of op that is known only at run time.
    pub fn add_for(
        &mut self,
        kind: OpKind,
        pattern: impl Fn(&mut Conversion<'_, C>, Op) -> Result<()> + Send + Sync + 'static,
    ) -> &mut Self {
        self.by_kind.entry(kind).or_default().insert(0, Box::new(pattern));
        self
    }

    /// Adds a pattern that turns a `From` into a `To` with the same operands; see
    /// [`Conversion::rename`].
    pub fn rename<From: OpView, To: OpView>(&mut self) -> &mut Self {
        self.add_for(From::def().kind, |cx, op| cx.rename(op, To::def()))
    }

    /// Sets the pattern for the kinds of op that have none of their own.
    pub fn otherwise(&mut self, pattern: AnyOpPattern<C>) -> &mut Self {
        self.otherwise = Some(pattern);
        self
    }

    /// Sets what gives parts to an argument of a function's entry block that is not in its signature, such
    /// as a kernel's workgroup memory. It must add one argument to the block, and define the old one.
    pub fn attributions(&mut self, pattern: AttributionPattern<C>) -> &mut Self {
        self.attributions = Some(pattern);
        self
    }

    /// Whether some pattern is for this kind of op.
    pub fn covers(&self, kind: OpKind) -> bool {
        self.by_kind.contains_key(&kind)
    }

    pub(super) fn of(&self, kind: OpKind) -> &[Pattern<C>] {
        self.by_kind.get(&kind).map_or(&[], |patterns| patterns)
    }
}
