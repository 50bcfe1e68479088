//! Loops and conditionals. The values that they carry live in variables.

use spirula_dialects::emitc::{self, CmpPredicate, LValueType, OpaqueAttr};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::converter::Converter;
use super::term::Term;

impl Converter<'_> {
    /// A variable for each of `types`, which `op` uses.
    fn variables(&mut self, op: Op, types: &[Type]) -> Result<Values> {
        let unset = OpaqueAttr::get(self, "");
        let types = self.cpp_types(op, types)?;
        let declare = |ty| {
            let place = self.dialect_type(LValueType(ty));
            emitc::Variable::build(self, unset, place).result(self)
        };
        Ok(types.into_iter().map(declare).collect())
    }

    fn assign_all(&mut self, variables: &[Value], values: &[Value]) {
        variables.iter().zip(values).for_each(|(&variable, &value)| _ = emitc::Assign::build(self, variable, value));
    }

    fn load_all(&mut self, variables: &[Value]) -> Values {
        variables.iter().map(|&variable| emitc::Load::build(self, variable).result(self)).collect()
    }

    /// Replaces an op with what its variables hold after it.
    fn finish(&mut self, op: Op, variables: &[Value]) {
        self.go_before(op);
        let results = self.load_all(variables);
        self.replace(op, &results);
    }

    /// Gives a region its block, and goes on building there.
    fn enter(&mut self, region: Region, types: &[Type]) -> Block {
        let block = self.append_block(region, types);
        self.point = Point::End(block);
        block
    }

    pub(super) fn assign_yielded(&mut self, op: Op, variables: &[Value]) {
        let values = self.plain_operands(op);
        self.assign_all(variables, &values);
        emitc::Yield::build(self, None);
        self.erase(op);
    }

    /// Converts an `scf.if` or an `scf.index_switch`, whose regions are in the order of `emitc`'s.
    pub(super) fn choice(&mut self, op: Op) -> Result<()> {
        let (variables, selector) = (self.variables(op, &self.result_types(op))?, self.operand(op, 0));
        let choice = match self.cast::<scf::IndexSwitch>(op).map(|switch| switch.cases(self)) {
            Some(cases) => {
                let signed = self.reading(&Term::of(self, selector), true);
                let (selector, count) = (self.build(&signed), cases.len());
                let switch = emitc::Switch::build(self, selector, cases).0;
                (0..count).for_each(|_| _ = self.add_region(switch));
                switch
            }
            None => emitc::If::build(self, selector).0,
        };
        for position in 0..self.regions(op).len() {
            let (from, to) = (self.region(op, position), self.region(choice, position));
            self.move_blocks(from, to, None);
            self.entry_block(to).map_or(Ok(()), |block| self.block(block, &variables))?;
        }
        self.finish(op, &variables);
        Ok(())
    }

    pub(super) fn for_loop(&mut self, op: scf::For) -> Result<()> {
        let (variables, block) = self.enter_for(op)?;
        self.block(block, &variables)?;
        self.finish(op.0, &variables);
        Ok(())
    }

    /// Builds the `emitc.for`, and moves the body into it.
    #[inline(never)]
    fn enter_for(&mut self, op: scf::For) -> Result<(Values, Block)> {
        let (variables, operands) = (self.variables(op.0, &self.result_types(op))?, self.plain_operands(op.0));
        self.assign_all(&variables, &operands[3..]);
        let (ty, is_signed) = (self.ty(operands[0]), !op.unsigned_cmp(self));
        let terms = [0, 1, 2].map(|at| Term::of(self, operands[at]));
        let [lower, upper, step] = [0, 1, 2].map(|at| self.reading(&terms[at], is_signed));
        let is_direct = self.cannot_overflow(op);
        let bounds = if is_direct {
            [lower, upper, step]
        } else {
            // Counting trips, the counter never steps past the end of its type.
            let span = self.wrapping(&terms[1]).infix(emitc::Sub::DEF, self.wrapping(&terms[0]));
            let (span, step) = (self.reading(&span.cast(ty), false), self.reading(&terms[2], false));
            let trips = span.with(emitc::Sub::DEF, 1).infix(emitc::Div::DEF, step).with(emitc::Add::DEF, 1);
            let [zero, one] = [0, 1].map(|number| Term::literal(trips.ty, number));
            [zero.clone(), lower.compare(CmpPredicate::Lt, upper).choose(trips, zero), one]
        };
        let [lower, upper, step] = [0, 1, 2].map(|at| self.build(&bounds[at]));
        let region = emitc::For::build(self, lower, upper, step).region(self);
        let block = self.enter(region, &[bounds[0].ty]);
        let mut counter = Term::of(self, self.arguments(block)[0]);
        if !is_direct {
            let distance = self.wrapping(&terms[2]).infix(emitc::Mul::DEF, counter);
            counter = self.wrapping(&terms[0]).infix(emitc::Add::DEF, distance);
        }
        let mut arguments = self.load_all(&variables);
        arguments.insert(0, self.build(&counter.cast(ty)));
        let body = self.body(op);
        self.inline_block(body, Point::End(block), &arguments);
        Ok((variables, block))
    }

    /// Whether the step after a loop's last trip is sure to stay within the counter's type.
    fn cannot_overflow(&self, op: scf::For) -> bool {
        let (upper, step) = (self.constant_int(op.upper_bound(self)), self.constant_int(op.step(self)));
        let limit = self.int_width(self.ty(op.step(self))).map_or(0, |width| 1i128 << (width - 1));
        step == Some(1)
            || upper
                .zip(step)
                .is_some_and(|(upper, step)| upper >= 0 && step > 0 && i128::from(upper) + i128::from(step) <= limit)
    }

    /// Converts `scf.while` to `do { before; if (more) { after } } while (more)`.
    pub(super) fn while_loop(&mut self, op: scf::While) -> Result<()> {
        let (inits, condition) = (self.plain_operands(op.0), op.condition_op(self).0);
        let (carried, results) =
            (self.variables(op.0, &self.types_of(&inits))?, self.variables(op.0, &self.result_types(op))?);
        let more = self.variables(op.0, &[Type::I1])?;
        self.assign_all(&carried, &inits);
        let repeat = emitc::Do::build(self);
        self.loop_condition(repeat, more[0]);

        let (body, before, after) =
            (self.enter(repeat.body_region(self), &[]), op.before_block(self), op.after_block(self));
        let arguments = self.load_all(&carried);
        self.inline_block(before, Point::End(body), &arguments);
        self.detach(condition);
        self.block(body, &[])?;

        self.point = Point::End(body);
        let passed = self.plain_operands(condition);
        self.erase(condition);
        self.assign_all(&[&more[..], &results].concat(), &passed);
        let region = emitc::If::build(self, passed[0]).then_region(self);
        let then = self.enter(region, &[]);
        self.inline_block(after, Point::End(then), &passed[1..]);
        self.block(then, &carried)?;
        self.finish(op.0, &results);
        Ok(())
    }

    /// Lets a loop go on while a variable is true.
    fn loop_condition(&mut self, repeat: emitc::Do, variable: Value) {
        let (region, ty) = (repeat.condition_region(self), self.ty(variable));
        self.fill_region(region, &[], |b, _| {
            let expression = emitc::Expression::build(b, &[variable], Type::I1);
            b.fill_region(expression.region(b), &[ty], |b, places| {
                let value = emitc::Load::build(b, places[0]).result(b);
                emitc::Yield::build(b, Some(value));
            });
            emitc::Yield::build(b, Some(expression.result(b)));
        });
    }
}
