//! What stands in a function: variables, assignments, loops, conditionals and jumps.

use spirula_dialects::emitc::{self, Precedence};
use spirula_dialects::{cf, func};
use spirula_ir::builtin::ModuleOp;
use spirula_ir::prelude::*;

use super::Writer;
use super::expressions::{Text, is_deferred, is_inlined};

impl Writer<'_> {
    /// Writes any op.
    pub(super) fn op(&mut self, op: Op) -> Result<()> {
        match self.m.kind(op) {
            emitc::Yield::KIND => Ok(()),
            emitc::For::KIND => self.for_loop(emitc::For(op)),
            emitc::If::KIND => self.conditional(emitc::If(op)),
            emitc::Switch::KIND => self.switch(emitc::Switch(op)),
            emitc::Do::KIND => self.do_loop(emitc::Do(op)),
            ModuleOp::KIND | emitc::File::KIND => self.file(op),
            emitc::Class::KIND => self.class(emitc::Class(op)),
            emitc::Func::KIND | func::Func::KIND => self.function(op),
            _ => self.simple_op(op),
        }
    }

    /// Writes an op that holds no statements. Its frame is kept off the stack of nested regions.
    #[inline(never)]
    fn simple_op(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        let lines = match m.kind(op) {
            emitc::Include::KIND => self.include(emitc::Include(op))?,
            emitc::Global::KIND | emitc::Field::KIND => self.global_or_field(op)?,
            emitc::DeclareFunc::KIND => self.forward_declaration(emitc::DeclareFunc(op))?,
            emitc::Verbatim::KIND => self.verbatim(emitc::Verbatim(op))?,
            cf::Br::KIND => self.jump(op, 0, "")?,
            cf::CondBr::KIND => {
                let (condition, yes, no) =
                    (self.code(op, m.operand(op, 0))?, self.jump(op, 0, "  ")?, self.jump(op, 1, "  ")?);
                format!("if ({condition}) {{\n{yes}\n}} else {{\n{no}\n}}")
            }
            _ if is_deferred(m, op) || is_inlined(m, op) => {
                self.texts[m.result(op, 0)] = Some(self.value_of(op)?);
                return Ok(());
            }
            // As upstream does, leave statements outside functions unfinished.
            _ if m.parent_op(op).is_none_or(|parent| m.has(parent, Traits::SYMBOL_TABLE)) => self.statement(op)?,
            _ => self.statement(op)? + ";",
        };
        self.line(lines);
        Ok(())
    }

    fn value_of(&mut self, op: Op) -> Result<Text> {
        match self.m.cast(op) {
            Some(expression) => self.expression(expression),
            None => self.operation(op),
        }
    }

    /// The code of a statement, without its semicolon.
    fn statement(&mut self, op: Op) -> Result<String> {
        let m = self.m;
        match (m.kind(op), m.operands(op)) {
            (emitc::Assign::KIND, &[place, value]) => {
                Ok(format!("{} = {}", self.code(op, place)?, self.code(op, value)?))
            }
            (emitc::Return::KIND | func::Return::KIND, []) => Ok("return".into()),
            (emitc::Return::KIND | func::Return::KIND, &[value]) => Ok(format!("return {}", self.code(op, value)?)),
            (func::Return::KIND, values) => Ok(format!("return std::make_tuple({})", self.codes(op, values)?)),
            (emitc::Variable::KIND, _) => {
                let variable = emitc::Variable(op);
                let (result, value) = (variable.result(m), self.literal(op, variable.value(m))?);
                match (value.is_empty(), self.texts[result].is_some()) {
                    (true, true) => Ok(String::new()),
                    (true, false) => self.declare(op, result),
                    (false, _) => Ok(self.receivers(op)? + &value),
                }
            }
            _ => {
                let Text(value, _) = self.value_of(op)?;
                Ok(self.receivers(op)? + &value)
            }
        }
    }

    /// Names a value after a letter and the next number.
    fn name(&mut self, value: Value, letter: char) -> String {
        self.variables += 1;
        let name = format!("{letter}{}", self.variables);
        self.texts[value] = Some(Text(name.clone(), Precedence::Atom));
        name
    }

    /// Gives a value a variable, and returns the declaration.
    pub(super) fn declare(&mut self, op: Op, value: Value) -> Result<String> {
        let name = self.name(value, 'v');
        self.declarator(op, self.m.ty(value), &name)
    }

    /// What takes the results of an op, up to the `=`. It declares those that have no variable yet.
    fn receivers(&mut self, op: Op) -> Result<String> {
        let results = self.m.results(op).to_values();
        match *results {
            [] => Ok(String::new()),
            [result] if self.texts[result].is_some() => Ok(self.code(op, result)? + " = "),
            [result] => Ok(self.declare(op, result)? + " = "),
            _ => {
                let mut code = String::new();
                for &result in &results {
                    if self.texts[result].is_none() {
                        code += &(self.declare(op, result)? + ";\n");
                    }
                }
                Ok(format!("{code}std::tie({}) = ", self.codes(op, &results)?))
            }
        }
    }

    fn verbatim(&self, op: emitc::Verbatim) -> Result<String> {
        let texts = op.texts(self.m).expect("the braces are verified");
        let operands = self.m.operands(op).iter().map(|&operand| self.code(op.0, operand)).chain([Ok(String::new())]);
        texts.into_iter().zip(operands).map(|(text, operand)| Ok(text + &operand?)).collect()
    }

    /// The lines that pass values to a successor, and go there.
    fn jump(&self, op: Op, successor: usize, indent: &str) -> Result<String> {
        let target = self.m.successors(op)[successor];
        let codes = |values: &[Value]| values.iter().map(|&value| self.code(op, value)).collect::<Result<Vec<_>>>();
        let (arguments, values) = (codes(self.m.arguments(target))?, codes(self.m.successor_operands(op, successor))?);
        let reads_earlier = |(at, value): (usize, &String)| {
            value.split(|c: char| !c.is_alphanumeric()).any(|word| arguments[..at].iter().any(|it| it == word))
        };
        // Values pass all at once, which assignments in a row get wrong if one reads an earlier one.
        let assignments = if values.iter().enumerate().any(reads_earlier) {
            format!("{indent}std::tie({}) = std::make_tuple({});\n", arguments.join(", "), values.join(", "))
        } else {
            arguments.iter().zip(values).map(|(argument, value)| format!("{indent}{argument} = {value};\n")).collect()
        };
        Ok(format!("{assignments}{indent}goto label{};", self.labels[target]))
    }

    fn for_loop(&mut self, op: emitc::For) -> Result<()> {
        let head = self.for_head(op)?;
        self.loops += 1;
        self.nested(head, op.region(self.m))?;
        self.loops -= 1;
        self.line("}");
        Ok(())
    }

    #[inline(never)]
    fn for_head(&mut self, op: emitc::For) -> Result<String> {
        let m = self.m;
        let counter = m.arguments(m.body(op))[0];
        let name = self.name(counter, ('i'..='t').nth(self.loops).unwrap_or('u'));
        let (ty, lower, step) =
            (self.ty(op.0, m.ty(counter))?, self.code(op.0, op.lower_bound(m))?, self.code(op.0, op.step(m))?);
        let mut upper = self.code(op.0, op.upper_bound(m))?;
        if m.defining_op(op.upper_bound(m)).is_some_and(|bound| is_inlined(m, bound)) {
            upper = format!("({upper})");
        }
        Ok(format!("for ({ty} {name} = {lower}; {name} < {upper}; {name} += {step}) {{"))
    }

    fn conditional(&mut self, op: emitc::If) -> Result<()> {
        let m = self.m;
        self.nested(format!("if ({}) {{", self.code(op.0, op.condition(m))?), op.then_region(m))?;
        if m.entry_block(op.else_region(m)).is_some() {
            self.nested("} else {", op.else_region(m))?;
        }
        self.line("}");
        Ok(())
    }

    fn switch(&mut self, op: emitc::Switch) -> Result<()> {
        let m = self.m;
        self.line(format!("switch ({}) {{", self.code(op.0, op.arg(m))?));
        let cases = op.cases(m).into_iter().map(|case| format!("case {case}: {{")).zip(op.case_regions(m));
        for (head, region) in cases.chain([("default: {".into(), op.default_region(m))]) {
            self.nested(head, region)?;
            self.line("  break;\n}");
        }
        self.line("}");
        Ok(())
    }

    fn do_loop(&mut self, op: emitc::Do) -> Result<()> {
        self.nested("do {", op.body_region(self.m))?;
        let Text(condition, _) = self.expression(op.condition(self.m).expect("the condition is verified"))?;
        self.line(format!("}} while ({condition});"));
        Ok(())
    }
}
