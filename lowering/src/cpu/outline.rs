//! Moving ops out of a function into one of their own.

use spirula_dialects::func::{self, FuncBuild};
use spirula_ir::prelude::*;

/// A private function that follows `caller`, and is named after it. See [`FuncBuild::function`].
pub(super) fn function_after(
    b: &mut Builder,
    caller: Op,
    (suffix, symbols): (&str, &mut SymbolTables),
    inputs: &[Type],
    body: impl FnOnce(&mut Builder) -> Values,
) -> func::Func {
    let table = b.enclosing_symbol_table(caller).expect("functions lie in modules");
    let name = format!("{}_{suffix}", b.symbol_text(caller));
    let function = b.at(b.after(caller), |b| b.function(&name, inputs, &[], |b, _| body(b)));
    b.set_private(function);
    symbols.of(b, table).insert(b, function);
    function
}

/// Whether a function makes its own copy of what an op gives, rather than taking it as a parameter.
pub(super) fn is_copied(m: &Module, op: Op) -> bool {
    m.operands(op).is_empty() && m.has(op, Traits::PURE) && !m.has(op, Traits::TERMINATOR)
}

/// Makes parameters of the values that a function uses from outside, and returns those values. The
/// function's type then fits its body.
pub(super) fn pass_captured_values(b: &mut Builder, function: func::Func) -> Values {
    pass_captured_except(b, function, is_copied)
}

/// As [`pass_captured_values`], where `is_copied` says of which ops the function makes its own copies.
pub(crate) fn pass_captured_except(
    b: &mut Builder,
    function: func::Func,
    is_copied: fn(&Module, Op) -> bool,
) -> Values {
    let (body, mut inside, mut arguments) = (b.body(function), Mapping::new(), Values::new());
    b.at(b.start_of(body), |b| {
        // An op that is copied waits here until its operands are inside.
        let mut waiting: Vec<Value> = b.captured_values(function).into_iter().rev().collect();
        while let Some(value) = waiting.pop() {
            let is_outside = |&value: &Value| inside.value(value) == value;
            match b.defining_op(value).filter(|&op| is_copied(b, op)) {
                _ if !is_outside(&value) => {}
                Some(op) => match b.operands(op).iter().copied().find(is_outside) {
                    Some(operand) => waiting.extend([value, operand]),
                    None => _ = b.clone_op(op, &mut inside),
                },
                None => {
                    let (ty, loc) = (b.ty(value), b.loc);
                    inside.insert(value, b.add_argument(body, ty, loc));
                    arguments.push(value);
                }
            }
        }
    });
    b.walk(function, |m, op| m.set_operands(op, &inside.values(m.operands(op))));
    let end = b.terminator(body).expect("the function returns");
    let (parameters, results) = (b.types_of(b.arguments(body)), b.operand_types(end));
    b.set_signature(function, &parameters, &results);
    arguments
}

/// Moves ops of one block into a function, and calls that where the last of them was.
pub(super) fn outline(
    b: &mut Builder,
    caller: Op,
    naming: (&str, &mut SymbolTables),
    ops: &[Op],
) -> (func::Func, func::Call) {
    (b.point, b.loc) = (b.after(ops[ops.len() - 1]), b.loc(ops[0]));
    let function = function_after(b, caller, naming, &[], |b| {
        ops.iter().for_each(|&op| _ = b.insert(op));
        let function = b.block_op(b.block()).expect("the block is the function's");
        let escapes = |&result: &Value| b.users(result).any(|user| !b.contains(function, user));
        ops.iter().flat_map(|&op| b.results(op)).filter(escapes).collect()
    });
    let arguments = pass_captured_values(b, function);
    let returned = Values::from(b.operands(b.terminator(b.body(function)).expect("the function returns")));
    let call = func::Call::build(b, &arguments, function.sym_name(b), &b.types_of(&returned));
    for (inside, outside) in returned.into_iter().zip(b.results(call)) {
        b.replace_uses_if(inside, outside, |m, at| !m.contains(function.0, m.user(at)));
    }
    (function, call)
}
