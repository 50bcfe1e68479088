//! The text of each value, with parentheses where precedence needs them.

use spirula_dialects::emitc::{self, OpaqueCall, Operator, Precedence};
use spirula_dialects::func;
use spirula_ir::prelude::*;

use super::arithmetic::needs_cast;
use super::{Writer, list};

/// A value that is used twice is written twice, so a few ops can make an enormous expression.
const MAX_EXPRESSION_BYTES: usize = 1 << 20;

/// A piece of C++ that has a value, and how tightly its outermost operator binds.
#[derive(Clone)]
pub(super) struct Text(pub String, pub Precedence);

impl Text {
    /// The code as an operand of an operator. Equal precedence gets parentheses too, so that
    /// associativity never matters.
    fn under(&self, outer: Precedence) -> String {
        if self.1 <= outer { format!("({})", self.0) } else { self.0.clone() }
    }
}

/// Whether an op names a place or a literal, which is written at each use.
pub(super) fn is_deferred(m: &Module, op: Op) -> bool {
    matches!(
        m.kind(op),
        emitc::Literal::KIND
            | emitc::GetGlobal::KIND
            | emitc::GetField::KIND
            | emitc::Subscript::KIND
            | emitc::Member::KIND
            | emitc::MemberOfPtr::KIND
            | emitc::Dereference::KIND
    )
}

/// Whether an op is an expression that is written at its only use, and so has no variable.
pub(super) fn is_inlined(m: &Module, op: Op) -> bool {
    let Some(expression) = m.cast::<emitc::Expression>(op) else { return false };
    let result = expression.result(m);
    let Some(user) = m.users(result).next().filter(|_| m.has_one_use(result)) else { return false };
    let is_operator = m.is::<emitc::Expression>(user) || emitc::has_side_effects(m, user).is_some();
    if expression.do_not_inline(m) || is_operator || is_deferred(m, user) {
        return false;
    }
    // Effects keep their order only if the use follows at once, and evaluates nothing else.
    let keeps_order = match m.kind(user) {
        emitc::If::KIND | emitc::Switch::KIND | emitc::Return::KIND => true,
        emitc::Assign::KIND => m.defined_by::<emitc::Variable>(emitc::Assign(user).var(m)).is_some(),
        _ => false,
    };
    keeps_order && m.next_op(op) == Some(user)
        || expression.operators(m).all(|inner| emitc::has_side_effects(m, inner) == Some(false))
}

/// Whether an expression's value is assigned or returned, which converts it to its type.
fn is_converted_by_use(m: &Module, expression: emitc::Expression) -> bool {
    let converts = |user| matches!(m.kind(user), emitc::Assign::KIND | emitc::Return::KIND);
    !is_inlined(m, expression.0) || m.users(expression.result(m)).all(converts)
}

impl Writer<'_> {
    /// The text of a value that `op` uses.
    pub(super) fn text(&self, op: Op, value: Value) -> Result<&Text> {
        self.texts[value]
            .as_ref()
            .ok_or_else(|| self.m.op_error(op, "uses a value ahead of its definition in the text"))
    }

    /// The code of a value that `op` uses, where no operator binds it.
    pub(super) fn code(&self, op: Op, value: Value) -> Result<String> {
        Ok(self.text(op, value)?.0.clone())
    }

    pub(super) fn codes(&self, op: Op, values: &[Value]) -> Result<String> {
        list(values.iter().map(|&value| self.code(op, value)))
    }

    /// The code of the operand at `index`, as an operand of an operator.
    pub(super) fn operand(&self, op: Op, index: usize, outer: Precedence) -> Result<String> {
        Ok(self.text(op, self.m.operand(op, index))?.under(outer))
    }

    /// The text of a whole `emitc.expression`.
    pub(super) fn expression(&mut self, op: emitc::Expression) -> Result<Text> {
        let m = self.m;
        for (&argument, &operand) in m.arguments(m.body(op)).iter().zip(m.operands(op)) {
            self.texts[argument] = Some(self.text(op.0, operand)?.clone());
        }
        for inner in op.operators(m) {
            let (mut text, result) = (self.operation(inner)?, m.result(inner, 0));
            if needs_cast(m, inner) && !(Some(result) == op.root(m) && is_converted_by_use(m, op)) {
                let ty = self.ty(inner, m.ty(result))?;
                text = Text(format!("({ty}) {}", text.under(Precedence::Prefix)), Precedence::Prefix);
            }
            ensure!(m, op, text.0.len() <= MAX_EXPRESSION_BYTES, "takes more than {MAX_EXPRESSION_BYTES} bytes of C++");
            self.texts[result] = Some(text);
            for &operand in m.operands(inner).iter().filter(|&&operand| m.has_one_use(operand)) {
                self.texts[operand] = None;
            }
        }
        let root = op.root(m).expect("an expression yields a value");
        self.text(op.0, root).cloned()
    }

    /// The text of an op that C++ has an operator or a call for.
    pub(super) fn operation(&self, op: Op) -> Result<Text> {
        let m = self.m;
        let prefix = |code| Text(code, Precedence::Prefix);
        let postfix = |code| Text(code, Precedence::Postfix);
        let first = || self.code(op, m.operand(op, 0));
        let object = || self.operand(op, 0, Precedence::Prefix);
        let name = |name| self.identifier(op, name).map(|name| Text(name.into(), Precedence::Atom));
        Ok(match m.kind(op) {
            emitc::Constant::KIND => Text(self.literal(op, emitc::Constant(op).value(m))?, Precedence::Atom),
            emitc::Literal::KIND => Text(m.str(emitc::Literal(op).value(m)).into(), Precedence::Atom),
            emitc::GetGlobal::KIND => name(emitc::GetGlobal(op).name(m))?,
            emitc::GetField::KIND => name(emitc::GetField(op).field_name(m))?,
            emitc::Load::KIND => postfix(first()?),
            emitc::Subscript::KIND => {
                let indices = m.operands(op)[1..].iter().map(|&index| Ok(format!("[{}]", self.code(op, index)?)));
                postfix(object()? + &indices.collect::<Result<String>>()?)
            }
            emitc::Member::KIND => postfix(format!("{}.{}", object()?, m.str(emitc::Member(op).member(m)))),
            emitc::MemberOfPtr::KIND => postfix(format!("{}->{}", object()?, m.str(emitc::MemberOfPtr(op).member(m)))),
            emitc::AddressOf::KIND => prefix(format!("&{}", first()?)),
            emitc::Dereference::KIND => prefix(format!("*{}", first()?)),
            emitc::Apply::KIND => prefix(format!("{}{}", m.str(emitc::Apply(op).applicable_operator(m)), object()?)),
            emitc::Cast::KIND => prefix(format!("({}) {}", self.ty(op, m.ty(m.result(op, 0)))?, object()?)),
            emitc::Conditional::KIND => {
                let [condition, yes, no] = [0, 1, 2].map(|index| self.operand(op, index, Precedence::Conditional));
                Text(format!("{} ? {} : {}", condition?, yes?, no?), Precedence::Conditional)
            }
            emitc::Call::KIND => postfix(self.call(op, emitc::Call(op).callee(m))?),
            func::Call::KIND => postfix(self.call(op, func::Call(op).callee(m))?),
            emitc::CallOpaque::KIND | emitc::MemberCallOpaque::KIND => postfix(self.opaque_call(op)?),
            _ => self.operator(op)?,
        })
    }

    fn operator(&self, op: Op) -> Result<Text> {
        let Some(Operator(symbol, precedence)) = Operator::of(self.m, op) else {
            return Err(self.m.op_error(op, "has no C++").help("run `spirula opt --convert-to-emitc` first"));
        };
        let first = self.operand(op, 0, precedence)?;
        let code = match self.m.operands(op).len() {
            // Two signs in a row would be a decrement or an increment.
            1 if first.starts_with(symbol) => format!("{symbol}({first})"),
            1 => format!("{symbol}{first}"),
            _ => format!("{first} {symbol} {}", self.operand(op, 1, precedence)?),
        };
        Ok(Text(code, precedence))
    }

    fn call(&self, op: Op, callee: Name) -> Result<String> {
        Ok(format!("{}({})", self.identifier(op, callee)?, self.codes(op, self.m.operands(op))?))
    }

    fn opaque_call(&self, op: Op) -> Result<String> {
        let (m, call) = (self.m, OpaqueCall::of(self.m, op));
        let mut code = String::new();
        if let Some(receiver) = call.receiver {
            code = self.operand(op, 0, Precedence::Prefix)?;
            code += if m.type_as::<emitc::PointerType>(m.ty(receiver)).is_some() { "->" } else { "." };
        }
        code += m.str(call.callee);
        if let Some(arguments) = call.template_args {
            code += &format!("<{}>", list(arguments.into_iter().map(|argument| self.literal(op, argument)))?);
        }
        let argument = |argument| match IndexAttr::read(m, argument) {
            Some(index) => self.code(op, call.operands[index as usize]),
            None => self.literal(op, argument),
        };
        let arguments =
            call.args.map_or_else(|| self.codes(op, &call.operands), |args| list(args.into_iter().map(argument)));
        Ok(format!("{code}({})", arguments?))
    }
}
