//! Statements that users write, for the ops of their own dialects.

use std::sync::Arc;

use proptest::prelude::*;

use super::types::{INDEX, PORTABLE, Ty, UNUSUAL};
use super::writer::Writer;
use super::{Features, Program, recipes};

pub(super) type Statements = Vec<(usize, Arc<dyn Fn(&mut Statement) + Send + Sync>)>;

/// Programs that hold statements of your own among the built-in ones, in host code and in kernels.
#[derive(Clone)]
#[must_use]
pub struct Generator {
    features: Features,
    statements: Statements,
}

impl Generator {
    /// The generator of [`programs`](crate::programs).
    pub fn new(features: Features) -> Generator {
        Generator { features, statements: Statements::new() }
    }

    /// Adds a kind of statement, which must be free of undefined behaviour. The weights of the built-in kinds add up to
    /// about 50.
    pub fn with_statement(
        mut self,
        weight: usize,
        write: impl Fn(&mut Statement) + Send + Sync + 'static,
    ) -> Generator {
        self.statements.push((weight, Arc::new(write)));
        self
    }

    /// The strategy for [`Harness::search`](crate::Harness::search).
    pub fn programs(self) -> impl Strategy<Value = Program> {
        recipes().prop_map(move |(seed, recipe)| Program::from_recipe(self.features, seed, &recipe, &self.statements))
    }
}

/// Writes one statement. A type is a scalar as MLIR spells it, such as `i32`, `f64` or `index`; any other is a panic.
pub struct Statement<'a>(&'a mut Writer);

fn scalar_named(name: &str) -> Ty {
    let mut known = PORTABLE.iter().chain(UNUSUAL).map(|&scalar| Ty::of(scalar));
    known.find(|ty| ty.to_string() == name).unwrap_or_else(|| panic!("the generator has no type '{name}'"))
}

impl Statement<'_> {
    /// A random number below `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.dice.below(bound)
    }

    /// The name of some value of a type. It may hold any number, NaN included.
    pub fn value(&mut self, ty: &str) -> String {
        self.0.value(scalar_named(ty)).to_string()
    }

    /// The name of some `index` below `bound`.
    pub fn index_below(&mut self, bound: usize) -> String {
        let index = self.0.sound_index(bound);
        self.0.resize(index, INDEX, true).to_string()
    }

    /// Writes an op whose one result may have any type and is for this statement alone, and gives that result's name.
    pub fn temporary(&mut self, op: &str) -> String {
        self.0.op(INDEX, op).to_string()
    }

    /// Writes an op with one result of type `ty`, on which the program's output then depends, and gives its name.
    pub fn result(&mut self, ty: &str, op: &str) -> String {
        let result = self.0.op(scalar_named(ty), op);
        self.0.publish(result);
        result.to_string()
    }

    /// Writes an op with no results.
    pub fn effect(&mut self, op: &str) {
        self.0.line(op);
    }
}

impl Writer {
    pub fn users_statement(&mut self) {
        let weights: Vec<_> = self.extensions.iter().map(|it| it.0).zip(0..).collect();
        let write = self.extensions[self.dice.weighted(&weights)].1.clone();
        write(&mut Statement(self));
    }
}
