//! Patterns, sets of them, and the driver that applies a set in one walk.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Builder, Listener, Module, Op, OpKind, OpView};

type Rewrite = dyn Fn(&mut Builder, Op) -> bool + Send + Sync;

/// A rule that rewrites ops of one kind, or of any.
///
/// Its closure gets a builder that stands before the op, and returns whether it changed anything.
/// It checks first and edits afterwards, as nothing is rolled back. It edits through the builder's
/// methods or calls [`Builder::modified`], so that drivers and listeners hear of each change.
#[derive(Clone)]
pub struct Pattern {
    kind: Option<OpKind>,
    benefit: u32,
    rewrite: Arc<Rewrite>,
}

impl Pattern {
    /// A pattern for the ops that its closure takes, with a benefit of 1.
    pub fn new<T: OpView>(rewrite: impl Fn(&mut Builder, T) -> bool + Send + Sync + 'static) -> Pattern {
        Pattern { kind: Some(T::def().kind), ..Pattern::any(move |b, op| rewrite(b, T::assume(op))) }
    }

    /// A pattern for every op, with a benefit of 1.
    pub fn any(rewrite: impl Fn(&mut Builder, Op) -> bool + Send + Sync + 'static) -> Pattern {
        Pattern { kind: None, benefit: 1, rewrite: Arc::new(rewrite) }
    }

    /// Sets the benefit. Patterns with a higher one are tried first, and equals in the order added.
    pub fn benefit(self, benefit: u32) -> Pattern {
        Pattern { benefit, ..self }
    }
}

/// A set of patterns, ready to be applied.
#[derive(Clone, Default)]
pub struct Patterns {
    /// For each kind that has patterns of its own: those and the general ones, best first.
    by_kind: FxHashMap<OpKind, Vec<Pattern>>,
    general: Vec<Pattern>,
    canonical: bool,
}

impl Patterns {
    /// An empty set.
    pub fn new() -> Patterns {
        Patterns::default()
    }

    /// The canonicalizations that ops declare. They are tried after any patterns that are added.
    pub fn canonical() -> Patterns {
        Patterns { canonical: true, ..Patterns::default() }
    }

    /// Adds a pattern.
    pub fn add(&mut self, pattern: Pattern) {
        let insert = |list: &mut Vec<Pattern>| {
            list.push(pattern.clone());
            list.sort_by_key(|pattern| Reverse(pattern.benefit));
        };
        match pattern.kind {
            Some(kind) => insert(self.by_kind.entry(kind).or_insert_with(|| self.general.clone())),
            None => self.by_kind.values_mut().chain([&mut self.general]).for_each(insert),
        }
    }

    /// This set with one more pattern.
    pub fn with(mut self, pattern: Pattern) -> Patterns {
        self.add(pattern);
        self
    }

    /// Applies the best pattern that matches an op, and returns whether there was one.
    #[inline]
    pub fn rewrite(&self, b: &mut Builder, op: Op) -> bool {
        let def = b.def(op);
        let mut attempt = |rewrite: &Rewrite| {
            b.go_before(op);
            rewrite(b, op)
        };
        self.by_kind.get(&def.kind).unwrap_or(&self.general).iter().any(|pattern| attempt(&*pattern.rewrite))
            || self.canonical && def.canonicalize.is_some_and(|hook| attempt(&hook))
    }

    /// Tries the patterns once on each op inside `root`, inner ops first, and returns whether any
    /// matched. It neither folds nor visits the ops that patterns create.
    pub fn apply_once(&self, m: &mut Module, root: Op) -> bool {
        self.apply_once_with(m, root, &mut Unheard)
    }

    /// As [`Patterns::apply_once`], and tells `listener` of every edit.
    pub fn apply_once_with(&self, m: &mut Module, root: Op, listener: &mut dyn Listener) -> bool {
        let mut changed = false;
        m.walk(root, |m, op| changed |= self.rewrite(&mut Builder::before(m, op).with_listener(listener), op));
        changed
    }
}

impl FromIterator<Pattern> for Patterns {
    fn from_iter<I: IntoIterator<Item = Pattern>>(patterns: I) -> Patterns {
        patterns.into_iter().fold(Patterns::new(), Patterns::with)
    }
}

/// The listener of a driver that was given none.
pub(super) struct Unheard;

impl Listener for Unheard {}
