//! Which ops may remain after a conversion.

use rustc_hash::FxHashMap;

use crate::{Module, Op, OpDef, OpKind, OpView};

type Test<'a> = dyn Fn(&Module, Op) -> bool + 'a;

enum Rule<'a> {
    Legal,
    Illegal,
    LegalIf(Box<Test<'a>>),
}

/// What a target says of one kind of op.
#[derive(Clone, Copy)]
pub(super) enum Legality<'a> {
    Legal,
    Illegal,
    LegalIf(&'a Test<'a>),
    Unknown,
}

/// Says which ops may remain after a conversion. A rule for an op overrides that for its dialect.
///
/// An op with no rule is converted if a pattern can. If none can, it fails a full conversion and
/// survives a partial one.
#[derive(Default)]
#[must_use]
pub struct Target<'a> {
    ops: FxHashMap<OpKind, Rule<'a>>,
    dialects: Vec<(&'a str, Rule<'a>)>,
    scope: Option<Box<Test<'a>>>,
    /// Whether an op with no rule is legal.
    is_open: bool,
}

impl<'a> Target<'a> {
    /// A target with no rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// A target in which each op that has no rule may remain.
    pub fn anything() -> Self {
        Self { is_open: true, ..Self::default() }
    }

    /// Lets every op of a dialect remain.
    pub fn legal_dialect(mut self, name: &'a str) -> Self {
        self.dialects.push((name, Rule::Legal));
        self
    }

    /// Demands that every op of a dialect is converted.
    pub fn illegal_dialect(mut self, name: &'a str) -> Self {
        self.dialects.push((name, Rule::Illegal));
        self
    }

    /// Lets every `T` remain.
    pub fn legal<T: OpView>(self) -> Self {
        self.with_rule::<T>(Rule::Legal)
    }

    /// Demands that every `T` is converted.
    pub fn illegal<T: OpView>(self) -> Self {
        self.with_rule::<T>(Rule::Illegal)
    }

    /// Lets a `T` remain if it passes `test`, and demands that it is converted otherwise. The
    /// test sees the op's operands with the types that they had at the start.
    pub fn legal_if<T: OpView>(self, test: impl Fn(&Module, T) -> bool + 'a) -> Self {
        self.with_rule::<T>(Rule::LegalIf(Box::new(move |m, op| test(m, T::assume(op)))))
    }

    /// Lets every op that fails `test` remain, whatever the other rules say.
    pub fn only_where(self, test: impl Fn(&Module, Op) -> bool + 'a) -> Self {
        Self { scope: Some(Box::new(test)), ..self }
    }

    fn with_rule<T: OpView>(mut self, rule: Rule<'a>) -> Self {
        self.ops.insert(T::def().kind, rule);
        self
    }

    #[inline]
    pub(super) fn excludes(&self, m: &Module, op: Op) -> bool {
        self.scope.as_ref().is_some_and(|includes| !includes(m, op))
    }

    pub(super) fn legality(&self, def: &OpDef) -> Legality<'_> {
        let of_dialect = || self.dialects.iter().rfind(|(name, _)| *name == def.dialect()).map(|(_, rule)| rule);
        match self.ops.get(&def.kind).or_else(of_dialect) {
            Some(Rule::Legal) => Legality::Legal,
            Some(Rule::Illegal) => Legality::Illegal,
            Some(Rule::LegalIf(test)) => Legality::LegalIf(test),
            None if self.is_open => Legality::Legal,
            None => Legality::Unknown,
        }
    }

    pub(super) fn accepts_all(&self) -> bool {
        self.is_open && self.ops.is_empty() && self.dialects.is_empty()
    }
}
