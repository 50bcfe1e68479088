//! Loops and conditionals. The values that they carry live in variables.

use spirula_dialects::emitc::{self, CmpPredicate, LValueType, OpaqueAttr};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::emitter::Emitter;
use super::term::Term;

/// What an `scf.yield` or an `scf.condition` becomes.
pub(super) struct Exit {
    /// It assigns its operands to these.
    variables: Values,
    /// For a condition, the block that takes what it passes on.
    continuation: Option<Block>,
}

impl Emitter<'_> {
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

    /// What the variables hold after the C++ for an op.
    fn finish(&mut self, op: Op, variables: &[Value]) -> Values {
        self.go_before(op);
        self.load_all(variables)
    }

    /// Has a terminator assign to `variables`, once its operands are converted.
    fn plan_exit(&self, terminator: Option<Op>, variables: &[Value], continuation: Option<Block>) {
        let exit = Exit { variables: variables.into(), continuation };
        self.cpp.exits.borrow_mut().extend(terminator.map(|op| (op, exit)));
    }

    /// Gives a region its block, and goes on building there.
    fn enter(&mut self, region: Region, types: &[Type]) -> Block {
        let block = self.append_block(region, types);
        self.point = Point::End(block);
        block
    }

    /// Converts a terminator as was planned.
    pub(super) fn exit(&mut self, op: Op) -> Result<Values> {
        let planned = self.cpp.exits.borrow_mut().remove(&op);
        let Exit { variables, continuation } = planned.ok_or_else(|| self.unsupported(op))?;
        let values = self.plain_operands(op);
        self.assign_all(&variables, &values);
        match continuation {
            Some(block) => {
                let region = emitc::If::build(self, values[0]).then_region(self);
                let then = self.enter(region, &[]);
                self.inline_block(block, Point::End(then), &values[1..]);
            }
            None => _ = emitc::Yield::build(self, None),
        }
        Ok(Values::new())
    }

    /// Converts an `scf.if` or an `scf.index_switch`, whose regions are in the order of `emitc`'s.
    pub(super) fn choice(&mut self, op: Op) -> Result<Values> {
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
            self.plan_exit(self.entry_block(to).and_then(|block| self.last_op(block)), &variables, None);
        }
        Ok(self.finish(op, &variables))
    }

    pub(super) fn for_loop(&mut self, op: scf::For) -> Result<Values> {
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
        self.plan_exit(self.last_op(block), &variables, None);
        Ok(self.finish(op.0, &variables))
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
    pub(super) fn while_loop(&mut self, op: scf::While) -> Result<Values> {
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
        // The second block leaves the old loop, which is erased before the condition is converted.
        let waiting = self.create_region();
        self.move_block(after, waiting, None);
        self.plan_exit(Some(condition), &[&more[..], &results].concat(), Some(after));
        self.plan_exit(self.last_op(after), &carried, None);
        Ok(self.finish(op.0, &results))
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
