//! Buffers that live as long as the program.

use spirula_ir::prelude::*;

use super::*;

const STATIC_MEMREF: TypeConstraint = TypeConstraint::new("a memref of static shape", |m, ty| {
    m.as_memref(ty).is_some_and(|memref| !memref.shape.contains(&DYNAMIC))
});

ops! {
    OPS;

    /// A named buffer. A unit as its initial value leaves it uninitialized, and none makes it external.
    Global = "memref.global" () attrs(sym_name: SymbolNameAttr, ty = "type": TypeAttr)
        optional(sym_visibility: StrAttr, initial_value: AnyAttr, alignment: Alignment) flags(constant)
        { traits: SYMBOL, directives: &[TYPE_AND_VALUE], verify: verify_global,
          syntax: "($sym_visibility^)? (`constant` $constant^)? $sym_name
                   `:` custom<TypeAndValue>($ty, $initial_value) attr-dict" }

    /// The buffer of a [`Global`].
    GetGlobal = "memref.get_global" () -> (result: STATIC_MEMREF) attrs(name: FlatSymbolRefAttr)
        { traits: PURE, syntax: "$name `:` type($result) attr-dict", verify_symbols: verify_reference }
}

fn verify_global(m: &Module, global: Global) -> Result<()> {
    let ty = global.ty(m);
    ensure!(m, global, (STATIC_MEMREF.accepts)(m, ty), "needs a memref of static shape, but has '{}'", m.show(ty));
    if let Some(value) = global.initial_value(m).filter(|&value| value != Attr::UNIT) {
        let fits =
            m.attr_type(value).is_some_and(|it| m.shape(it) == m.shape(ty) && m.element_type(it) == m.element_type(ty));
        ensure!(m, global, fits, "needs an initial value with the shape and element type of '{}'", m.show(ty));
    }
    Ok(())
}

fn verify_reference(m: &Module, op: GetGlobal, symbols: &mut SymbolTables) -> Result<()> {
    let (name, ty) = (op.name(m), m.ty(op.result(m)));
    let Some(global) = symbols.lookup(m, op, &[name]).and_then(|symbol| m.cast::<Global>(symbol)) else {
        return Err(m.op_error(op, format!("names '@{}', which is no 'memref.global'", m.str(name))));
    };
    ensure!(m, op, global.ty(m) == ty, "returns '{}', but the global is a '{}'", m.show(ty), m.show(global.ty(m)));
    Ok(())
}

/// `memref<2xi32> = dense<[1, 2]>`, where the value takes its type from the memref.
const TYPE_AND_VALUE: Directive =
    Directive { name: "TypeAndValue", parse: parse_type_and_value, print: print_type_and_value };

fn parse_type_and_value(p: &mut Parser, state: &mut OpState, _: &[Part]) -> Result<()> {
    let (loc, ty) = (p.loc(), p.ty()?);
    let Some(shape) = p.shape(ty).filter(|_| (STATIC_MEMREF.accepts)(p, ty)).map(Ints::from_slice) else {
        return Err(Diagnostic::error(loc, format!("expected a memref of static shape, but got '{}'", p.show(ty))));
    };
    state.set_attr("ty", p.type_attr(ty));
    if p.eat("=") {
        let element = p.element_type(ty);
        let tensor = p.tensor_type(&shape, element);
        state.set_attr("initial_value", if p.eat("uninitialized") { Attr::UNIT } else { p.typed_attr(tensor)? });
    }
    Ok(())
}

fn print_type_and_value(p: &mut Printer, op: Op, _: &[Part]) {
    p.ty(Global(op).ty(p.module()));
    match Global(op).initial_value(p.module()) {
        Some(Attr::UNIT) => p.write(" = uninitialized"),
        Some(value) => {
            p.write(" = ");
            p.attr_without_type(value);
        }
        None => {}
    }
}
