//! The ops of `func`, and their checks.

use spirula_ir::prelude::*;

use crate::interfaces::{self, ensure_types, verify_return};

ops! {
    OPS;

    /// A function. With no body, it declares one that is defined elsewhere.
    Func = "func.func" ()
        attrs(sym_name: SymbolNameAttr, function_type: FunctionTypeAttr)
        optional(sym_visibility: StrAttr, arg_attrs: ArrayOf<DictionaryAttr>, res_attrs: ArrayOf<DictionaryAttr>)
        flags(no_inline) regions(body: ANY_REGION)
        { traits: FUNCTION | ISOLATED | AFFINE_SCOPE | ALLOCATION_SCOPE, default_dialect: "func",
          parse: function::parse, print: function::print, verify: verify_func }

    /// Ends a function, with its results.
    Return = "func.return" (values[*]: ANY)
        { traits: PURE | RETURN_LIKE, parents: &["func.func"],
          syntax: "attr-dict ($values^ `:` type($values))?", verify: verify_return }

    /// Calls a function by name.
    Call = "func.call" (operands[*]: ANY) -> (results[*]: ANY) attrs(callee: FlatSymbolRefAttr)
        optional(arg_attrs: ArrayOf<DictionaryAttr>, res_attrs: ArrayOf<DictionaryAttr>) flags(no_inline)
        { traits: FORWARDS,
          syntax: "$callee `(` $operands `)` attr-dict `:` functional-type($operands, results)",
          interfaces: &[&interfaces::Call], verify_symbols: verify_call }

    /// Calls a function value.
    CallIndirect = "func.call_indirect" (callee: FUNCTION_VALUE, callee_operands[*]: ANY) => (results[*]: ANY)
        optional(arg_attrs: ArrayOf<DictionaryAttr>, res_attrs: ArrayOf<DictionaryAttr>)
        { traits: FORWARDS,
          relations: &[
              Relation::DerivedList("callee", "callee_operands", |m, ty| Some(m.as_function(ty)?.inputs.clone())),
              Relation::DerivedList("callee", "results", |m, ty| Some(m.as_function(ty)?.results.clone())),
          ],
          syntax: "$callee `(` $callee_operands `)` attr-dict `:` type($callee)", canonicalize: call_directly }

    /// A function as a value.
    Constant = "func.constant" () -> (result: ANY) attrs(value: FlatSymbolRefAttr)
        { traits: PURE | CONSTANT | FORWARDS, syntax: "attr-dict $value `:` type($result)",
          names: name_constant, verify_symbols: verify_constant }
}

fn verify_func(m: &Module, op: Func) -> Result<()> {
    let is_hidden = m.entry_block(op.body(m)).is_some() || m.visibility(op) != "public";
    ensure!(m, op, is_hidden, "symbol declaration cannot have public visibility");
    function::verify_body(m, op.0)
}

/// The function that `name` stands for in `op`.
fn referenced(m: &Module, op: Op, name: Name, symbols: &mut SymbolTables) -> Result<Func> {
    let function = symbols.lookup(m, op, &[name]).and_then(|symbol| m.cast(symbol));
    function.ok_or_else(|| unknown_function(m, op, name))
}

#[cold]
fn unknown_function(m: &Module, op: Op, name: Name) -> Diagnostic {
    let error = m.op_error(op, format!("'{}' does not reference a valid function", m.str(name)));
    let functions_in = |table| m.children(table).filter_map(|symbol| m.cast::<Func>(symbol));
    let Some(table) = m.enclosing_symbol_table(op) else { return error };
    if m.ancestors(table).flat_map(functions_in).any(|outer| outer.sym_name(m) == name) {
        return error
            .help(format!("move it into this '{}', which cannot see the functions around it", m.op_name(table)));
    }
    let error = error.help(format!("define it, or declare it as 'func.func private @{}(...)'", m.str(name)));
    error.suggest(m.str(name), functions_in(table).map(|function| m.str(function.sym_name(m))))
}

fn verify_call(m: &Module, op: Call, symbols: &mut SymbolTables) -> Result<()> {
    let callee = referenced(m, op.0, op.callee(m), symbols)?;
    let FunctionType { inputs, results } = m.signature(callee);
    ensure_types(m, op, "operands", m.operands(op), "the callee's arguments", inputs)
        .and_then(|()| ensure_types(m, op, "results", &op.results(m).to_values(), "the callee's results", results))
        .map_err(|error| error.label(m.loc(callee), "the callee is declared here"))
}

fn verify_constant(m: &Module, op: Constant, symbols: &mut SymbolTables) -> Result<()> {
    let ty = referenced(m, op.0, op.value(m), symbols)?.function_type(m);
    ensure!(m, op, m.ty(op.result(m)) == ty, "reference to function with mismatched type: it is '{}'", m.show(ty));
    Ok(())
}

fn name_constant(m: &Module, op: Constant, hints: &mut NameHints) {
    hints.suggest(op.result(m), "f");
}

fn call_directly(b: &mut Builder, op: CallIndirect) -> bool {
    let Some(known) = b.defined_by::<Constant>(op.callee(b)) else { return false };
    let (arguments, name, types) = (op.callee_operands(b), known.value(b), b.result_types(op));
    let call = Call::build(b, &arguments, name, &types);
    b.replace_with(op, call);
    true
}
