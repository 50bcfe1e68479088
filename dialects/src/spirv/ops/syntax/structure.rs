//! Modules and what they declare.

use spirula_ir::function;

use super::*;
use crate::spirv::Vce;

pub fn parse_module(p: &mut Parser, state: &mut OpState) -> Result<()> {
    if p.at("@") {
        parse_attr::<SymbolNameAttr>(p, state, "sym_name")?;
    }
    parse_enum::<AddressingModel>(p, state, "addressing_model")?;
    parse_enum::<MemoryModel>(p, state, "memory_model")?;
    if p.eat("requires") {
        parse_attr::<Vce>(p, state, "vce_triple")?;
    }
    p.attr_dict_with_keyword(state)?;
    let body = p.region(&[])?;
    if p.entry_block(body).is_none() {
        p.append_block(body, &[]);
    }
    state.add_region("body", body);
    Ok(())
}

pub fn print_module(p: &mut Printer, op: SpirvModule) {
    let m = p.module();
    op.sym_name(m).into_iter().for_each(|name| print_symbol(p, name));
    write!(p, " {} {}", op.addressing_model(m).name(), op.memory_model(m).name());
    if let Some(vce) = m.attr(op, key!("vce_triple")) {
        p.write(" requires ");
        p.attr(vce);
    }
    p.attr_dict_with_keyword(op, &[SYM_NAME, key!("addressing_model"), key!("memory_model"), key!("vce_triple")]);
    p.write(" ");
    p.region(op.body(m), RegionStyle::NO_ARGUMENTS);
}

pub fn parse_func(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let arguments = function::parse_head(p, state)?;
    parse_enum::<FunctionControl>(p, state, "function_control")?;
    function::parse_tail(p, state, &arguments)
}

pub fn print_func(p: &mut Printer, op: Func) {
    function::print_head(p, op.0);
    p.write(" ");
    print_quoted(p, op.function_control(p.module()));
    function::print_tail(p, op.0, &[key!("function_control")]);
}

pub fn parse_global(p: &mut Parser, state: &mut OpState) -> Result<()> {
    parse_attr::<SymbolNameAttr>(p, state, "sym_name")?;
    if p.eat("initializer") {
        p.within("(", ")", |p| parse_attr::<FlatSymbolRefAttr>(p, state, "initializer"))?;
    }
    if p.eat("bind") {
        p.within("(", ",", |p| parse_attr::<I32Attr>(p, state, "descriptor_set"))?;
        parse_attr::<I32Attr>(p, state, "binding")?;
        p.expect(")")?;
    }
    if p.eat("built_in") {
        p.within("(", ")", |p| parse_attr::<StrAttr>(p, state, "built_in"))?;
    }
    p.attr_dict(state)?;
    let (ty, _) = parse_pointer_type(p)?;
    state.set_attr("ty", p.type_attr(ty));
    Ok(())
}

pub fn print_global(p: &mut Printer, op: GlobalVariable) {
    let m = p.module();
    let mut shown = vec![SYM_NAME, key!("type"), key!("initializer"), key!("built_in")];
    print_symbol(p, op.sym_name(m));
    if let Some(initializer) = op.initializer(m) {
        p.list(" initializer(", ")", [initializer], Printer::symbol);
    }
    if let Some((set, binding)) = op.descriptor_set(m).zip(op.binding(m)) {
        write!(p, " bind({set}, {binding})");
        shown.extend([key!("descriptor_set"), key!("binding")]);
    }
    if let Some(built_in) = op.built_in(m) {
        p.list(" built_in(", ")", [m.bytes(built_in)], Printer::string);
    }
    p.attr_dict(op, &shown);
    print_type(p, op.ty(m));
}

/// Reads any number of items, each after a comma.
fn trailing<T>(p: &mut Parser, item: impl FnMut(&mut Parser) -> Result<T>) -> Result<Vec<T>> {
    if p.eat(",") { p.separated(item) } else { Ok(Vec::new()) }
}

pub fn parse_entry_point(p: &mut Parser, state: &mut OpState) -> Result<()> {
    parse_enum::<ExecutionModel>(p, state, "execution_model")?;
    parse_attr::<FlatSymbolRefAttr>(p, state, "function")?;
    let interface = trailing(p, |p| p.symbol())?;
    state.set_attr("interface", ArrayOf::<FlatSymbolRefAttr>::make(p, interface));
    Ok(())
}

pub fn print_entry_point(p: &mut Printer, op: EntryPoint) {
    let m = p.module();
    p.write(" ");
    print_quoted(p, op.execution_model(m));
    p.list(" ", "", std::iter::once(op.function(m)).chain(op.interface(m)), Printer::symbol);
}

pub fn parse_execution_mode(p: &mut Parser, state: &mut OpState) -> Result<()> {
    parse_attr::<FlatSymbolRefAttr>(p, state, "function")?;
    parse_enum::<ExecutionMode>(p, state, "execution_mode")?;
    let values = trailing(p, |p| p.attr_of::<I32Attr>())?;
    state.set_attr("values", ArrayOf::<I32Attr>::make(p, values));
    Ok(())
}

pub fn print_execution_mode(p: &mut Printer, op: ExecutionModeOp) {
    let m = p.module();
    print_symbol(p, op.function(m));
    p.write(" ");
    print_quoted(p, op.execution_mode(m));
    op.values(m).iter().for_each(|value| write!(p, ", {value}"));
}
