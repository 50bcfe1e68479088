//! Building loops and conditionals from closures.

use spirula_ir::prelude::*;

use super::{Condition, For, If, While, Yield};

/// Builds the ops of `scf`. Each closure gets the builder, standing in the region that it fills.
pub trait ScfBuild: Sized {
    /// A loop from `lower` up to `upper`. `body` gets the counter and the carried values, which start
    /// as `inits`, and gives the next ones. Returns their final values.
    fn for_loop(
        &mut self,
        lower: Value,
        upper: Value,
        step: Value,
        inits: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Values,
    ) -> Values;

    /// A loop that carries no values. `body` gets the counter.
    fn for_each(&mut self, lower: Value, upper: Value, step: Value, body: impl FnOnce(&mut Self, Value)) -> For;

    /// Runs `then` if `condition` holds.
    fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Self)) -> If;

    /// Runs one of two regions, which give values of `types`, and returns those.
    fn if_else(
        &mut self,
        condition: Value,
        types: &[Type],
        then: impl FnOnce(&mut Self) -> Values,
        otherwise: impl FnOnce(&mut Self) -> Values,
    ) -> Values;

    /// A general loop. `before` gets the carried values, which start as `inits`, and gives a condition
    /// and further values. While the condition holds, `after` gets those and gives the next carried
    /// ones. Returns what `before` gave last.
    fn while_loop(
        &mut self,
        inits: &[Value],
        before: impl FnOnce(&mut Self, &[Value]) -> (Value, Values),
        after: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Values;
}

impl ScfBuild for Builder<'_> {
    fn for_loop(
        &mut self,
        lower: Value,
        upper: Value,
        step: Value,
        inits: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Values,
    ) -> Values {
        counted(self, [lower, upper, step], inits, body).results(self).to_values()
    }

    fn for_each(&mut self, lower: Value, upper: Value, step: Value, body: impl FnOnce(&mut Self, Value)) -> For {
        counted(self, [lower, upper, step], &[], |b, counter, _| {
            body(b, counter);
            Values::new()
        })
    }

    fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Self)) -> If {
        let op = If::build(self, condition, &[]);
        fill_yielding(self, op.then_region(self), &[], |b, _| {
            then(b);
            Values::new()
        });
        op
    }

    fn if_else(
        &mut self,
        condition: Value,
        types: &[Type],
        then: impl FnOnce(&mut Self) -> Values,
        otherwise: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let op = If::build(self, condition, types);
        fill_yielding(self, op.then_region(self), &[], |b, _| then(b));
        fill_yielding(self, op.else_region(self), &[], |b, _| otherwise(b));
        op.results(self).to_values()
    }

    fn while_loop(
        &mut self,
        inits: &[Value],
        before: impl FnOnce(&mut Self, &[Value]) -> (Value, Values),
        after: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Values {
        let op = While::build(self, inits, &[]);
        let types = self.fill_region(op.before(self), &self.types_of(inits), |b, carried| {
            let (condition, forwarded) = before(b, carried);
            Condition::build(b, condition, &forwarded);
            b.types_of(forwarded)
        });
        self.reset_results(op, &types);
        fill_yielding(self, op.after(self), &types, after);
        op.results(self).to_values()
    }
}

fn counted<'m>(
    b: &mut Builder<'m>,
    [lower, upper, step]: [Value; 3],
    inits: &[Value],
    body: impl FnOnce(&mut Builder<'m>, Value, &[Value]) -> Values,
) -> For {
    let types = b.types_of([&lower].into_iter().chain(inits));
    let op = For::build(b, lower, upper, step, inits, &types[1..]);
    fill_yielding(b, op.region(b), &types, |b, arguments| body(b, arguments[0], &arguments[1..]));
    op
}

fn fill_yielding<'m>(
    b: &mut Builder<'m>,
    region: Region,
    types: &[Type],
    body: impl FnOnce(&mut Builder<'m>, &[Value]) -> Values,
) {
    b.fill_region(region, types, |b, arguments| {
        let yielded = body(b, arguments);
        Yield::build(b, &yielded);
    });
}
