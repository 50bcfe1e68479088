//! Branches and loops, whose bodies are closures.

use spirula_dialects::scf;
use spirula_ir::{Block, Module, OpDef, Point, Type, Types, Value, Values};

use super::numbers::Element;
use super::{Body, IntoVal, Val};

/// What a loop carries, a branch gives or a call passes: `()`, a [`Val`], a [`Buf`](super::Buf), a
/// [`Tensor`](super::Tensor), or a tuple or array of such.
pub trait Carried<'k>: Sized {
    #[doc(hidden)]
    fn append_to(self, values: &mut Values);
    /// Adds the type of each value, where the Rust type tells it.
    #[doc(hidden)]
    fn append_types(m: &mut Module, types: &mut Vec<Option<Type>>);
    #[doc(hidden)]
    fn take_from(body: &'k Body, values: &mut dyn Iterator<Item = Value>) -> Self;
}

impl<'k, T: Element> Carried<'k> for Val<'k, T> {
    fn append_to(self, values: &mut Values) {
        values.push(self.value);
    }
    fn append_types(_: &mut Module, types: &mut Vec<Option<Type>>) {
        types.push(Some(T::TYPE));
    }
    fn take_from(body: &'k Body, values: &mut dyn Iterator<Item = Value>) -> Self {
        Val::new(body, values.next().expect("one Rust type describes both sides"))
    }
}

impl<'k, C: Carried<'k>, const N: usize> Carried<'k> for [C; N] {
    fn append_to(self, values: &mut Values) {
        self.into_iter().for_each(|part| part.append_to(values));
    }
    fn append_types(m: &mut Module, types: &mut Vec<Option<Type>>) {
        (0..N).for_each(|_| C::append_types(m, types));
    }
    fn take_from(body: &'k Body, values: &mut dyn Iterator<Item = Value>) -> Self {
        std::array::from_fn(|_| C::take_from(body, values))
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt)*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit, reason = "one tuple is empty")]
        impl<'k, $($part: Carried<'k>),*> Carried<'k> for ($($part,)*) {
            fn append_to(self, values: &mut Values) {
                $(self.$index.append_to(values);)*
            }
            fn append_types(m: &mut Module, types: &mut Vec<Option<Type>>) {
                $($part::append_types(m, types);)*
            }
            fn take_from(body: &'k Body, values: &mut dyn Iterator<Item = Value>) -> Self {
                ($($part::take_from(body, values),)*)
            }
        }
    )*};
}

tuples!(() (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5));

pub(super) fn values_of<'k>(carried: impl Carried<'k>) -> Values {
    let mut values = Values::new();
    carried.append_to(&mut values);
    values
}

impl Body {
    /// A block with arguments of these types. `body` fills it, and gives the operands of its
    /// `terminator`, whose types are returned.
    #[track_caller]
    pub(super) fn block<'k, C: Carried<'k>>(
        &'k self,
        types: &[Type],
        terminator: &'static OpDef,
        body: impl FnOnce(C) -> Values,
    ) -> (Block, Types) {
        let (block, arguments) = self.build(|b| {
            let block = b.create_block(types);
            (block, Values::from(b.arguments(block)))
        });
        let outer = std::mem::replace(&mut self.state.borrow_mut().point, Point::End(block));
        let operands = body(C::take_from(self, &mut arguments.into_iter()));
        let types = self.build(|b| {
            b.create(terminator, &operands, &[]);
            b.types_of(&operands)
        });
        self.state.borrow_mut().point = outer;
        (block, types)
    }

    fn types_of(&self, values: &[Value]) -> Types {
        self.state.borrow().module.types_of(values)
    }

    /// An op with one block in each of its regions.
    #[track_caller]
    fn around<'k, C: Carried<'k>>(
        &'k self,
        def: &'static OpDef,
        operands: &[Value],
        results: &Types,
        blocks: &[Block],
    ) -> C {
        let mut results = self.build(|b| {
            let op = b.create(def, operands, results);
            for (index, &block) in blocks.iter().enumerate() {
                let region = b.region(op, index);
                b.move_block(block, region, None);
            }
            b.results(op)
        });
        C::take_from(self, &mut results)
    }

    /// Runs `then` where `condition` holds.
    #[track_caller]
    pub fn when<'k>(&'k self, condition: Val<'k, bool>, then: impl FnOnce()) {
        self.if_else(condition, then, || ());
    }

    /// Runs one of two branches, and gives what that gives.
    #[track_caller]
    pub fn if_else<'k, C: Carried<'k>>(
        &'k self,
        condition: Val<'k, bool>,
        then: impl FnOnce() -> C,
        otherwise: impl FnOnce() -> C,
    ) -> C {
        let (first, types) = self.block(&[], scf::Yield::DEF, |()| values_of(then()));
        let (second, _) = self.block(&[], scf::Yield::DEF, |()| values_of(otherwise()));
        self.around(scf::If::DEF, &[condition.value], &types, &[first, second])
    }

    /// Runs `body` for each index of `start..end`.
    #[track_caller]
    pub fn for_each<'k>(
        &'k self,
        start: impl IntoVal<'k, usize>,
        end: impl IntoVal<'k, usize>,
        body: impl FnOnce(Val<'k, usize>),
    ) {
        self.fold(start, end, (), |index, ()| body(index));
    }

    /// Runs `body` for each index of `start..end`, with what the run before it gave.
    #[track_caller]
    pub fn fold<'k, C: Carried<'k>>(
        &'k self,
        start: impl IntoVal<'k, usize>,
        end: impl IntoVal<'k, usize>,
        initial: C,
        body: impl FnOnce(Val<'k, usize>, C) -> C,
    ) -> C {
        self.fold_by(start, end, 1, initial, body)
    }

    /// As [`Body::fold`], for every `step`-th index.
    #[track_caller]
    pub fn fold_by<'k, C: Carried<'k>>(
        &'k self,
        start: impl IntoVal<'k, usize>,
        end: impl IntoVal<'k, usize>,
        step: impl IntoVal<'k, usize>,
        initial: C,
        body: impl FnOnce(Val<'k, usize>, C) -> C,
    ) -> C {
        let operands = values_of(([start.into_val(self), end.into_val(self), step.into_val(self)], initial));
        // The step is an index, as the counter is, so the block's arguments are like the operands from there on.
        let (block, types) = self
            .block(&self.types_of(&operands[2..]), scf::Yield::DEF, |(index, carried)| values_of(body(index, carried)));
        self.around(scf::For::DEF, &operands, &types, &[block])
    }

    /// Runs `body` as long as `condition` holds for what it gave last, and gives that.
    #[track_caller]
    pub fn loop_while<'k, C: Carried<'k> + Copy>(
        &'k self,
        initial: C,
        condition: impl FnOnce(C) -> Val<'k, bool>,
        body: impl FnOnce(C) -> C,
    ) -> C {
        let operands = values_of(initial);
        let (before, _) = self
            .block(&self.types_of(&operands), scf::Condition::DEF, |carried| values_of((condition(carried), carried)));
        let (after, types) = self.block(&self.types_of(&operands), scf::Yield::DEF, |carried| values_of(body(carried)));
        self.around(scf::While::DEF, &operands, &types, &[before, after])
    }
}
