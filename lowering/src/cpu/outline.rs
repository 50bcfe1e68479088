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
    let (body, mut inside, mut arguments) = (b.body(function), Mapping::new(), Values::new());
    b.at(b.start_of(body), |b| {
        for value in b.captured_values(function) {
            match b.defining_op(value).filter(|&op| is_copied(b, op)) {
                Some(constant) => _ = b.clone_op(constant, &mut inside),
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
