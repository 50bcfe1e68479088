//! Turns functions into classes that own their arguments.

use spirula_dialects::emitc;
use spirula_ir::function::ARG_ATTRS;
use spirula_ir::prelude::*;

/// Replaces each function `f` with a class `fClass`. It has a field for each argument, with that
/// argument's attributes, and the function's body as its method `execute`.
///
/// Declarations, methods, `main`, and functions that other code calls stay as they are.
///
/// # Errors
/// If the name of a class is taken.
pub fn wrap_functions_in_classes(m: &mut Module, root: Op) -> Result<()> {
    let referenced = super::names::referenced_symbols(m, root);
    let mut symbols = SymbolTables::new();
    for function in m.find_all::<emitc::Func>(root) {
        let name = function.sym_name(m);
        let is_free = m.enclosing::<emitc::Class>(function.0).is_none() && m.entry_block(function.body(m)).is_some();
        if is_free && !referenced.contains(&name) && m.str(name) != "main" {
            let class = format!("{}Class", m.str(name));
            let class = m.name(class);
            if let Some(other) = symbols.lookup(m, function, &[class]) {
                let error = m.op_error(function, format!("cannot become the class @{}", m.str(class)));
                return Err(error.label(m.loc(other), "this has that name already"));
            }
            wrap(&mut Builder::before(m, function), function, class);
        }
    }
    Ok(())
}

fn wrap(b: &mut Builder, function: emitc::Func, name: Name) {
    let (class, entry) = (emitc::Class::build(b, name), b.body(function));
    let (body, start) = (class.body(b), b.start_of(entry));
    b.fill_region(body, &[], |b, _| {
        for (position, argument) in b.arguments(entry).to_vec().into_iter().enumerate() {
            let (name, ty) = (b.name(format!("fieldName{position}")), b.ty(argument));
            let (field, attrs) = (emitc::Field::build(b, name, ty), b.attrs_at(function, ARG_ATTRS, position));
            b.set_discardable_attrs(field, attrs);
            let value = b.at(start, |b| emitc::GetField::build(b, name, ty).result(b));
            b.replace_all_uses(argument, value);
        }
        b.retain_arguments(entry, |_| false);
        let results = b.signature(function).results.clone();
        let (name, ty) = (b.name("execute"), b.function_type(&[], &results));
        let method = emitc::Func::build(b, name, ty);
        let (from, to) = (function.body(b), method.body(b));
        b.move_blocks(from, to, None);
    });
    b.erase(function);
}
