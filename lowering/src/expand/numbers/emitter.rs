//! Turns formulas into ops.

use std::cell::RefCell;

use smallvec::SmallVec;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::formula::{Machine, Term};
use spirula_dialects::eval::{Number, Operation};
use spirula_dialects::vector::{CombiningKind, VectorBuild};
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

/// The machine whose steps become ops, on scalars or on 1-D vectors of one length. Its handles are values.
///
/// The ops carry no fast-math flags, as formulas depend on each rounding.
pub(crate) struct Emitter<'b, 'm> {
    builder: RefCell<&'b mut Builder<'m>>,
    /// A type with the shape of every term.
    shape: Type,
    /// Whether the terms of type [`Number::INDEX`] are `index`, whose width formulas must then not rely on.
    has_index: bool,
    fuses: bool,
}

fn value_of(term: Term) -> Value {
    Value::from_index(term.handle as usize)
}

impl<'b, 'm> Emitter<'b, 'm> {
    /// An emitter for formulas over `operands`, which must be numbers of one shape.
    pub fn new(builder: &'b mut Builder<'m>, operands: &[Value], fuses: bool) -> Self {
        let has_index = operands.iter().any(|&operand| builder.element_type(builder.ty(operand)) == Type::INDEX);
        Self { shape: builder.ty(operands[0]), builder: RefCell::new(builder), has_index, fuses }
    }

    /// Builds what `formula` makes of `operands`, if anything.
    pub fn emit<'t>(
        &'t self,
        operands: &[Value],
        formula: impl FnOnce(&[Term<'t>]) -> Option<Term<'t>>,
    ) -> Option<Value> {
        let terms: SmallVec<[Term; 3]> = operands.iter().map(|&operand| self.term(operand)).collect();
        formula(&terms).map(value_of)
    }

    fn term(&self, value: Value) -> Term<'_> {
        let b = self.builder.borrow();
        let number = Number::of(&b, b.ty(value)).expect("formulas work on numbers");
        Term { machine: self, number, handle: value.index() as u128 }
    }

    fn type_of(&self, b: &mut Builder, number: Number) -> Type {
        let lane = if self.has_index && number == Number::INDEX { Type::INDEX } else { number.ty(b) };
        b.with_element_type(self.shape, lane)
    }

    /// The `i1` that says whether `condition` holds in any lane.
    fn any(&self, condition: Term) -> Value {
        let (b, condition) = (&mut **self.builder.borrow_mut(), value_of(condition));
        match b.as_vector(self.shape).map(|vector| vector.lanes()) {
            None => condition,
            // The short vectors of a GPU have no reductions.
            Some(lanes @ ..=4) => (1..lanes).fold(b.extract(condition, &[0]), |any, lane| {
                let holds = b.extract(condition, &[lane]);
                b.ori(any, holds)
            }),
            Some(_) => b.reduction(CombiningKind::Or, condition, None),
        }
    }

    /// Gives `region` a block with these arguments, and builds in it for the time of `fill`.
    fn within<T>(&self, region: Region, arguments: &[Type], fill: impl FnOnce(&[Value]) -> T) -> T {
        let (outside, arguments) = {
            let mut b = self.builder.borrow_mut();
            let block = b.append_block(region, arguments);
            (std::mem::replace(&mut b.point, Point::End(block)), Values::from_slice(b.arguments(block)))
        };
        let result = fill(&arguments);
        self.builder.borrow_mut().point = outside;
        result
    }

    fn build<T>(&self, build: impl FnOnce(&mut Builder) -> T) -> T {
        build(&mut self.builder.borrow_mut())
    }

    /// Repeats `step` on `state` while `goes_on` holds, in each lane for as long as that lane needs.
    pub fn repeat<'t, const N: usize>(
        &'t self,
        state: [Term<'t>; N],
        goes_on: impl Fn([Term<'t>; N]) -> Term<'t>,
        step: impl FnOnce([Term<'t>; N]) -> [Term<'t>; N],
    ) -> [Term<'t>; N] {
        let terms = |values: &[Value]| std::array::from_fn(|at| self.term(values[at]));
        let initial = state.map(value_of);
        let types = self.build(|b| b.types_of(initial));
        let repetition = self.build(|b| scf::While::build(b, &initial, &types));
        let (before, after) = self.build(|b| (repetition.before(b), repetition.after(b)));
        self.within(before, &types, |state| {
            let any = self.any(goes_on(terms(state)));
            self.build(|b| scf::Condition::build(b, any, state));
        });
        self.within(after, &types, |state| {
            let (state, mut next) = (terms(state), step(terms(state)));
            if self.build(|b| !b.is_scalar(self.shape)) {
                let active = goes_on(state);
                next = std::array::from_fn(|at| state[at].unless(active, next[at]));
            }
            self.build(|b| scf::Yield::build(b, &next.map(value_of)));
        });
        terms(&self.build(|b| b.results(repetition).to_values()))
    }
}

impl Machine for Emitter<'_, '_> {
    fn constant(&self, number: Number, bits: u128) -> u128 {
        self.build(|b| {
            let ty = self.type_of(b, number);
            b.const_bits(ty, bits).index() as u128
        })
    }

    fn apply(&self, operation: Operation, operands: &[Term], result: Number) -> u128 {
        // No operation has more than three.
        let values = [0, 1, 2].map(|at| value_of(operands[at.min(operands.len() - 1)]));
        self.build(|b| {
            let ty = self.type_of(b, result);
            b.operation(operation, &values[..operands.len()], ty).index() as u128
        })
    }

    fn fuses(&self) -> bool {
        self.fuses
    }

    fn rarely<'t>(&self, condition: Term<'t>, rare: &dyn Fn() -> [Term<'t>; 2], usual: [Term<'t>; 2]) -> [u128; 2] {
        let any = self.any(condition);
        let branch = self.build(|b| {
            let (never, types) = (b.not(any), b.types_of(usual.map(value_of)));
            let branch = scf::If::build(b, never, &types);
            rt::mark_likely(b, branch.into());
            branch
        });
        let (likely, unlikely) = self.build(|b| (branch.then_region(b), branch.else_region(b)));
        self.within(likely, &[], |_| self.build(|b| scf::Yield::build(b, &usual.map(value_of))));
        self.within(unlikely, &[], |_| {
            let rare = rare();
            let merged = [0, 1].map(|at| value_of(usual[at].unless(condition, rare[at])));
            self.build(|b| scf::Yield::build(b, &merged));
        });
        self.build(|b| [0, 1].map(|at| b.result(branch, at).index() as u128))
    }
}
