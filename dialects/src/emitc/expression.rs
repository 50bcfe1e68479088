//! `emitc.expression`: operators that are written as one C expression.

use spirula_ir::prelude::*;

use super::types::*;
use super::*;

ops! {
    OPS;

    /// The value that its operators yield. They see the operands as their block's arguments.
    Expression = "emitc.expression" (defs[*]: VALUE_OR_LVALUE) -> (result: VALUE) flags(do_not_inline)
        regions(region: SINGLE_BLOCK)
        { traits: ISOLATED, implicit_terminator: Yield, default_dialect: "emitc", parse: parse_expression,
          print: print_expression, verify: verify_expression }
}

/// Whether evaluating an op may do more than give a value; `None` if it is no part of an expression.
pub fn has_side_effects(m: &Module, op: Op) -> Option<bool> {
    // C++ may overload any operator for a class.
    let is_class = |value| !is_scalar(m, m.ty(value)) || is::<OpaqueType>(m, m.ty(value));
    Some(match m.kind(op) {
        Load::KIND | CallOpaque::KIND | MemberCallOpaque::KIND | Call::KIND => true,
        Cast::KIND | Conditional::KIND | AddressOf::KIND => false,
        Apply::KIND => m.str(Apply(op).applicable_operator(m)) == "*",
        Constant::KIND => is_class(m.result(op, 0)),
        _ => Operator::of(m, op).map(|_| m.operands(op).iter().any(|&operand| is_class(operand)))?,
    })
}

impl Expression {
    /// The ops inside it, without the terminator.
    pub fn operators(self, m: &Module) -> impl DoubleEndedIterator<Item = Op> {
        m.ops(m.body(self)).filter(|&op| !m.is::<Yield>(op))
    }

    /// The value that is yielded.
    pub fn root(self, m: &Module) -> Option<Value> {
        m.cast::<Yield>(m.last_op(m.body(self))?)?.result(m)
    }
}

fn parse_expression(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let operands = p.operand_list()?;
    if p.eat("noinline") {
        state.set_attr("do_not_inline", Attr::UNIT);
    }
    p.expect(":")?;
    let (inputs, results) = p.functional_type()?;
    let arguments: Vec<_> = operands.iter().zip(&inputs).map(|(&name, &ty)| Argument::new(name, ty)).collect();
    state.add_operands("defs", operands);
    state.add_types("defs", inputs);
    state.add_types("result", results);
    state.add_region("region", p.shadowing_region(&arguments)?);
    Ok(())
}

fn print_expression(p: &mut Printer, op: Expression) {
    let m = p.module();
    p.list(" ", if op.do_not_inline(m) { " noinline : " } else { " : " }, op.defs(m), Printer::value);
    p.functional_type(&m.operand_types(op), &m.result_types(op));
    p.write(" ");
    p.shadow_arguments(op.region(m), m.operands(op));
    p.region(op.region(m), RegionStyle::NO_ARGUMENTS);
}

fn verify_expression(m: &Module, op: Expression) -> Result<()> {
    ensure!(m, op, m.types_of(m.arguments(m.body(op))) == m.operand_types(op), "needs an argument for each operand");
    let root = op.root(m).filter(|&root| m.defining_op(root).is_some());
    let root = root.ok_or_else(|| m.op_error(op, "must yield the result of an op inside it"))?;
    ensure!(m, op, m.ty(root) == m.ty(op.result(m)), "must yield a value of its result's type");

    // A value is written out once for each path from the root to it.
    let mut copies = rustc_hash::FxHashMap::from_iter([(root, 1u8)]);
    for inner in op.operators(m).rev() {
        let effects = has_side_effects(m, inner).filter(|_| m.results(inner).len() == 1);
        let effects = effects.ok_or_else(|| m.op_error(inner, "cannot be part of an expression"))?;
        let count = copies.get(&m.result(inner, 0)).copied().unwrap_or(0);
        ensure!(m, inner, count > 0, "is not used by its expression");
        ensure!(m, inner, count == 1 || !effects, "has side effects, so its expression must use it only once");
        for &operand in m.operands(inner) {
            copies.entry(operand).and_modify(|sum| *sum = sum.saturating_add(count)).or_insert(count);
        }
    }
    Ok(())
}
