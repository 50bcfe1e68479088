//! What stands outside functions: files, includes, globals, classes and their fields.

use spirula_ir::prelude::*;

use super::resolve;
use super::types::*;

ops! {
    OPS;

    /// Code that is written only if the translation asks for its `id`.
    File = "emitc.file" () attrs(id: StrAttr) regions(body_region: SINGLE_BLOCK)
        { traits: ISOLATED | SYMBOL_TABLE | NO_TERMINATOR | NO_REGION_ARGUMENTS | GRAPH, default_dialect: "emitc",
          syntax: "$id attr-dict-with-keyword $body_region" }

    /// `#include`, with angle brackets if it is a standard one.
    Include = "emitc.include" () attrs(include: StrAttr) flags(is_standard_include)
        { parse: parse_include, print: print_include }

    /// A global variable.
    Global = "emitc.global" () attrs(sym_name: SymbolNameAttr, ty = "type": TypeAttr) optional(initial_value: Initializer)
        flags(extern_specifier, static_specifier, const_specifier)
        { traits: SYMBOL, directives: &[TYPE_AND_VALUE], verify: verify_global,
          syntax: "(`extern` $extern_specifier^)? (`static` $static_specifier^)? (`const` $const_specifier^)?
                   $sym_name `:` custom<TypeAndValue>($ty, $initial_value) attr-dict" }

    /// The place of a global.
    GetGlobal = "emitc.get_global" () -> (result: PLACE) attrs(name: FlatSymbolRefAttr)
        { traits: PURE, syntax: "$name `:` type($result) attr-dict", verify_symbols: verify_get_global }

    /// A class, whose fields and functions are all public.
    Class = "emitc.class" () attrs(sym_name: SymbolNameAttr) flags(final_specifier) regions(body: SINGLE_BLOCK)
        { traits: ISOLATED | SYMBOL | SYMBOL_TABLE | NO_TERMINATOR | GRAPH | ALLOCATION_SCOPE,
          syntax: "(`final` $final_specifier^)? $sym_name attr-dict-with-keyword $body" }

    /// A data member of a class.
    Field = "emitc.field" () attrs(sym_name: SymbolNameAttr, ty = "type": TypeAttr) optional(initial_value: Initializer)
        { traits: SYMBOL, parents: &["emitc.class"], directives: &[TYPE_AND_VALUE], verify: verify_field,
          syntax: "$sym_name `:` custom<TypeAndValue>($ty, $initial_value) attr-dict" }

    /// A field of the class around the op.
    GetField = "emitc.get_field" () -> (result: VALUE) attrs(field_name: FlatSymbolRefAttr)
        { traits: PURE, syntax: "$field_name `:` type($result) attr-dict", verify_symbols: verify_get_field }
}

fn parse_include(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let is_standard = p.eat("<");
    state.set_attr("include", p.string().map(|path| StrAttr::make(p, path))?);
    if is_standard {
        p.expect(">")?;
        state.set_attr("is_standard_include", Attr::UNIT);
    }
    Ok(())
}

fn print_include(p: &mut Printer, op: Include) {
    let m = p.module();
    let (open, close) = if op.is_standard_include(m) { (" <", ">") } else { (" ", "") };
    p.list(open, close, [m.bytes(op.include(m))], |p, path| p.string(path));
}

/// `type`, or `type = value`.
const TYPE_AND_VALUE: Directive = Directive {
    name: "TypeAndValue",
    parse: |p, state, parts| {
        let ty = p.ty()?;
        state.set_attr(parts[0], p.type_attr(ty));
        if p.eat("=") {
            let ty = initializer_type(p, ty);
            state.set_attr(parts[1], p.typed_attr(ty)?);
        }
        Ok(())
    },
    print: |p, op, _| {
        // A field declares these attributes as a global does.
        let (m, global) = (p.module(), Global(op));
        p.ty(global.ty(m));
        if let Some(value) = global.initial_value(m) {
            p.write(" = ");
            p.attr_without_type(value);
        }
    },
};

/// The type of the attribute that a value of type `ty` starts as.
fn initializer_type(m: &mut Module, ty: Type) -> Type {
    m.type_as::<ArrayType>(ty).cloned().map_or(ty, |array| m.tensor_type(&array.shape, array.element))
}

fn verify_variable_type(m: &Module, op: impl Into<Op>, ty: Type) -> Result<()> {
    ensure!(m, op, is_value(m, ty), "needs a type that C++ has, not {}", m.show(ty));
    Ok(())
}

fn verify_global(m: &mut Module, op: Global) -> Result<()> {
    let ty = op.ty(m);
    verify_variable_type(m, op, ty)?;
    ensure!(m, op, !(op.static_specifier(m) && op.extern_specifier(m)), "cannot be both static and extern");
    let Some(given) = op.initial_value(m).and_then(|value| m.attr_type(value)) else { return Ok(()) };
    let fits = given == initializer_type(m, ty) && m.is_tensor(given) == is::<ArrayType>(m, ty);
    ensure!(m, op, fits, "of type {} cannot start as a value of type {}", m.show(ty), m.show(given));
    Ok(())
}

fn verify_field(m: &Module, op: Field) -> Result<()> {
    ensure!(m, op, !m.bytes(op.sym_name(m)).is_empty(), "needs a name that is not empty");
    verify_variable_type(m, op, op.ty(m))
}

fn verify_named_type(m: &Module, op: Op, found: Type, declared: Type) -> Result<()> {
    ensure!(m, op, found == declared, "has type {}, but what it names has {}", m.show(found), m.show(declared));
    Ok(())
}

fn verify_get_global(m: &Module, op: GetGlobal, symbols: &mut SymbolTables) -> Result<()> {
    let (global, result) = (resolve::<Global>(m, op, op.name(m), symbols)?, m.ty(op.result(m)));
    verify_named_type(m, op.0, held_type(m, result).unwrap_or(result), global.ty(m))
}

fn verify_get_field(m: &Module, op: GetField, symbols: &mut SymbolTables) -> Result<()> {
    let field = resolve::<Field>(m, op, op.field_name(m), symbols)?;
    verify_named_type(m, op.0, m.ty(op.result(m)), field.ty(m))
}
