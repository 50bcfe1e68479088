//! C++ expressions as trees, which become one `emitc` statement each.

use spirula_dialects::emitc::{self, CmpPredicate, OpaqueAttr};
use spirula_ir::prelude::*;

use super::emitter::Emitter;
use super::library::Callee;

/// An expression with its type.
#[derive(Clone)]
pub(super) struct Term {
    pub ty: Type,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Value(Value),
    /// A literal, which C++ may give another type than the term has.
    Literal(String),
    Operator(&'static OpDef, Vec<Term>),
    Compare(CmpPredicate, Vec<Term>),
    Call(Callee, Option<Attr>, Vec<Term>),
}

impl Term {
    pub fn of(m: &Module, value: Value) -> Term {
        Term { ty: m.ty(value), form: Form::Value(value) }
    }

    pub fn literal(ty: Type, text: impl ToString) -> Term {
        Term { ty, form: Form::Literal(text.to_string()) }
    }

    /// A call that gives a `ty`, with a template argument if given.
    pub fn call(callee: Callee, template: Option<Attr>, arguments: impl Into<Vec<Term>>, ty: Type) -> Term {
        Term { ty, form: Form::Call(callee, template, arguments.into()) }
    }

    pub fn cast(self, ty: Type) -> Term {
        if self.ty == ty { self } else { Term { ty, form: Form::Operator(emitc::Cast::DEF, vec![self]) } }
    }

    /// An operator before this term, whose type the result has.
    pub fn prefix(self, operator: &'static OpDef) -> Term {
        Term { ty: self.ty, form: Form::Operator(operator, vec![self]) }
    }

    /// An operator between this term, whose type the result has, and another.
    pub fn infix(self, operator: &'static OpDef, other: Term) -> Term {
        Term { ty: self.ty, form: Form::Operator(operator, vec![self, other]) }
    }

    /// As [`Term::infix`], with a small number.
    pub fn with(self, operator: &'static OpDef, number: u64) -> Term {
        let number = Term::literal(self.ty, number);
        self.infix(operator, number)
    }

    pub fn compare(self, predicate: CmpPredicate, other: Term) -> Term {
        Term { ty: Type::I1, form: Form::Compare(predicate, vec![self, other]) }
    }

    /// `self ? yes : no`
    pub fn choose(self, yes: Term, no: Term) -> Term {
        Term { ty: yes.ty, form: Form::Operator(emitc::Conditional::DEF, vec![self, yes, no]) }
    }

    fn operands(&self) -> &[Term] {
        match &self.form {
            Form::Value(_) | Form::Literal(_) => &[],
            Form::Operator(_, operands) | Form::Compare(_, operands) | Form::Call(_, _, operands) => operands,
        }
    }

    fn collect_values(&self, values: &mut Values) {
        match self.form {
            Form::Value(value) if !values.contains(&value) => values.push(value),
            _ => self.operands().iter().for_each(|operand| operand.collect_values(values)),
        }
    }
}

impl Emitter<'_> {
    /// The value of a term: one op, or an `emitc.expression` of several.
    pub(super) fn build(&mut self, term: &Term) -> Value {
        let mut values = Values::new();
        term.collect_values(&mut values);
        if term.operands().iter().all(|operand| matches!(operand.form, Form::Value(_))) {
            return self.build_ops(term, &values, &values);
        }
        let (expression, types) = (emitc::Expression::build(self, &values, term.ty), self.types_of(&values));
        let region = expression.region(self);
        let block = self.append_block(region, &types);
        let (arguments, outside) = (Values::from_slice(self.arguments(block)), self.point);
        self.point = Point::End(block);
        let root = self.build_ops(term, &values, &arguments);
        emitc::Yield::build(self, Some(root));
        self.point = outside;
        expression.result(self)
    }

    /// Builds the ops of a term, in which each of `inner` stands for one of `outer`.
    fn build_ops(&mut self, term: &Term, outer: &[Value], inner: &[Value]) -> Value {
        let operands: Values = term.operands().iter().map(|operand| self.build_ops(operand, outer, inner)).collect();
        match term.form {
            Form::Value(value) => outer.iter().position(|&it| it == value).map_or(value, |position| inner[position]),
            Form::Literal(ref text) => {
                let text = OpaqueAttr::get(self, text);
                emitc::Constant::build(self, text, term.ty).result(self)
            }
            Form::Operator(operator, _) => self.create_value(operator, &operands, term.ty),
            Form::Compare(predicate, _) => {
                emitc::Cmp::build(self, operands[0], operands[1], predicate, term.ty).result(self)
            }
            Form::Call(callee, template, _) => {
                let call = self.call(callee, &operands, &[term.ty]);
                if let Some(template) = template {
                    let arguments = self.array_attr(&[template]);
                    self.set_attr(call, key!("template_args"), arguments);
                }
                self.result(call, 0)
            }
        }
    }

    /// Calls a function of the library.
    pub(super) fn call(&mut self, callee: Callee, operands: &[Value], results: &[Type]) -> Op {
        self.cpp.will_call(callee);
        let name = self.name(callee.name);
        emitc::CallOpaque::build(self, operands, name, results).0
    }

    /// A value whose every use is written as this text.
    pub(super) fn text(&mut self, text: &str, ty: Type) -> Value {
        let text = self.name(text);
        emitc::Literal::build(self, text, ty).result(self)
    }

    /// A string literal.
    pub(super) fn string(&mut self, bytes: &[u8]) -> Value {
        let character = emitc::OpaqueType::get(self, "const char");
        let ty = self.dialect_type(emitc::PointerType(character));
        self.text(&emitc::string_literal(bytes), ty)
    }
}
