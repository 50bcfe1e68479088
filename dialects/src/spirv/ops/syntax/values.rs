//! Constants and parts of composites.

use super::*;

pub fn parse_extract(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("composite", p.operand()?);
    let (loc, indices) = (p.loc(), p.attr_of::<ArrayOf<I32Attr>>()?);
    let composite = p.colon_type()?;
    state.add_type("composite", composite);
    state.add_type("component", type_at(p, composite, &indices).map_err(|why| Diagnostic::error(loc, why))?);
    state.set_attr("indices", ArrayOf::<I32Attr>::make(p, indices));
    Ok(())
}

pub fn print_extract(p: &mut Printer, op: CompositeExtract) {
    let m = p.module();
    p.write(" ");
    p.value(op.composite(m));
    p.list("[", "]", op.indices(m), |p, index| write!(p, "{index} : i32"));
    print_type(p, m.ty(op.composite(m)));
}

/// The type of a constant's value, unless the text must add it.
fn implied_type(m: &Module, value: Attr) -> Option<Type> {
    m.attr_type(value).filter(|&ty| ty != Type::NONE && !m.is_tensor(ty))
}

pub fn parse_constant(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let value = p.attr()?;
    state.set_attr("value", value);
    let implied = implied_type(p, value).filter(|_| !p.at(":"));
    state.add_type("constant", implied.map_or_else(|| p.colon_type(), Ok)?);
    Ok(())
}

pub fn print_constant(p: &mut Printer, op: Constant) {
    let m = p.module();
    p.write(" ");
    p.attr(op.value(m));
    if implied_type(m, op.value(m)) != Some(m.ty(op.constant(m))) {
        print_type(p, m.ty(op.constant(m)));
    }
}

const SPEC_ID: Key = Key::new("spec_id");

pub fn parse_spec_constant(p: &mut Parser, state: &mut OpState) -> Result<()> {
    parse_attr::<SymbolNameAttr>(p, state, "sym_name")?;
    if p.eat("spec_id") {
        state.set_attr(SPEC_ID, p.within("(", ")", |p| p.attr())?);
    }
    p.expect("=")?;
    parse_attr::<TypedAttr>(p, state, "default_value")
}

pub fn print_spec_constant(p: &mut Printer, op: SpecConstant) {
    let m = p.module();
    print_symbol(p, op.sym_name(m));
    m.attr(op, SPEC_ID).and_then(|id| m.as_int(id)).iter().for_each(|id| write!(p, " spec_id({id})"));
    p.write(" = ");
    p.attr(op.default_value(m));
}

pub fn parse_spec_composite(p: &mut Parser, state: &mut OpState) -> Result<()> {
    parse_attr::<SymbolNameAttr>(p, state, "sym_name")?;
    let constituents = p.list("(", ")", |p| p.symbol())?;
    state.set_attr("constituents", ArrayOf::<FlatSymbolRefAttr>::make(p, constituents));
    p.expect(":")?;
    parse_attr::<TypeAttr>(p, state, "ty")
}

pub fn print_spec_composite(p: &mut Printer, op: SpecConstantComposite) {
    let m = p.module();
    print_symbol(p, op.sym_name(m));
    p.list(" (", ")", op.constituents(m), Printer::symbol);
    print_type(p, op.ty(m));
}

pub fn parse_spec_operation(p: &mut Parser, state: &mut OpState) -> Result<()> {
    p.expect("wraps")?;
    let (body, results) = p.wrapped_op(Yield::DEF)?;
    state.add_region("body", body);
    state.add_types("result", results);
    p.attr_dict(state)
}

pub fn print_spec_operation(p: &mut Printer, op: Op) {
    p.write(" wraps ");
    p.module().children(op).take(1).for_each(|inner| p.generic_op(inner));
}
