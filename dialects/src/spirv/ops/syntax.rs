//! The syntax of the ops that the declarative format cannot describe.

use spirula_ir::function;

use super::*;
use crate::spirv::Vce;

/// Reads a keyword, with or without quotes, into an attribute.
fn parse_enum<T: Enumerant>(p: &mut Parser, state: &mut OpState, name: &'static str) -> Result<T> {
    let value = T::parse(p)?;
    state.set_attr(name, value.to_attr(p));
    Ok(value)
}

fn parse_attr<K: AttrKind>(p: &mut Parser, state: &mut OpState, name: &'static str) -> Result<()> {
    state.set_attr(name, p.constrained_attr(&K::CONSTRAINT)?);
    Ok(())
}

fn print_quoted<T: Enumerant>(p: &mut Printer, value: T) {
    p.write("\"");
    T::DEF.print_keywords(p, value.to_word());
    p.write("\"");
}

fn print_type(p: &mut Printer, ty: Type) {
    p.write(" : ");
    p.ty(ty);
}

fn print_symbol(p: &mut Printer, name: Name) {
    p.write(" ");
    p.symbol(name);
}

/// Writes the attributes that an op does not declare.
fn print_discardable(p: &mut Printer, op: impl Into<Op>) {
    p.optional_dictionary(p.module().discardable_attrs(op));
}

pub(super) fn parse_extract(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("composite", p.operand()?);
    let (loc, indices) = (p.loc(), p.attr_of::<ArrayOf<I32Attr>>()?);
    let composite = p.colon_type()?;
    state.add_type("composite", composite);
    state.add_type("component", type_at(p, composite, &indices).map_err(|why| Diagnostic::error(loc, why))?);
    state.set_attr("indices", ArrayOf::<I32Attr>::make(p, indices));
    Ok(())
}

pub(super) fn print_extract(p: &mut Printer, op: CompositeExtract) {
    let m = p.module();
    p.write(" ");
    p.value(op.composite(m));
    p.list("[", "]", op.indices(m), |p, index| write!(p, "{index} : i32"));
    print_type(p, m.ty(op.composite(m)));
}

pub(super) fn parse_variable(p: &mut Parser, state: &mut OpState) -> Result<()> {
    if p.eat("init") {
        state.add_operand("initializer", p.within("(", ")", |p| p.operand())?);
    }
    p.attr_dict(state)?;
    let (ty, pointer) = parse_pointer_type(p)?;
    state.add_type("pointer", ty);
    state.add_types("initializer", state.operands("initializer").first().map(|_| pointer.pointee));
    state.set_attr("storage_class", pointer.storage.to_attr(p));
    Ok(())
}

fn parse_pointer_type(p: &mut Parser) -> Result<(Type, PointerType)> {
    p.expect(":")?;
    let (loc, ty) = (p.loc(), p.ty()?);
    Ok((ty, as_pointer(p, ty).ok_or_else(|| Diagnostic::error(loc, "expected spirv.ptr type"))?))
}

pub(super) fn print_variable(p: &mut Printer, op: Variable) {
    let m = p.module();
    if let Some(initializer) = op.initializer(m) {
        p.list(" init(", ")", [initializer], Printer::value);
    }
    print_discardable(p, op);
    print_type(p, m.ty(op.pointer(m)));
}

/// Reads `"StorageClass" %pointer`.
fn parse_pointer(p: &mut Parser, state: &mut OpState, name: &'static str) -> Result<StorageClass> {
    let storage = StorageClass::parse(p)?;
    state.add_operand(name, p.operand()?);
    Ok(storage)
}

fn print_pointer(p: &mut Printer, value: Value) {
    p.write(" ");
    print_quoted(p, pointer(p.module(), value).storage);
    p.write(" ");
    p.value(value);
}

/// Reads `["Aligned", 4]`, if it comes next, into the attribute `slot` and the one after it.
fn parse_access(p: &mut Parser, state: &mut OpState, slot: usize) -> Result<()> {
    let [access, alignment] = [slot, slot + 1].map(|slot| state.def().attrs[slot].name);
    if p.eat("[") {
        if parse_enum::<MemoryAccess>(p, state, access)?.contains(MemoryAccess::ALIGNED) {
            p.expect(",")?;
            parse_attr::<Alignment>(p, state, alignment)?;
        }
        p.expect("]")?;
    }
    Ok(())
}

fn print_access(p: &mut Printer, op: Op, slot: usize) {
    let m = p.module();
    if let Some(access) = m.slot_value::<EnumAttr<MemoryAccess>>(op, slot) {
        p.write(" [");
        print_quoted(p, access);
        m.slot_value::<Alignment>(op, slot + 1).iter().for_each(|bytes| write!(p, ", {bytes}"));
        p.write("]");
    }
}

/// Reads what a load and a store end with.
fn parse_accessed(p: &mut Parser, state: &mut OpState, storage: StorageClass) -> Result<()> {
    parse_access(p, state, 0)?;
    p.attr_dict(state)?;
    let ty = p.colon_type()?;
    state.add_type("ptr", pointer_to(p, ty, storage));
    state.add_type("value", ty);
    Ok(())
}

pub(super) fn parse_load(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let storage = parse_pointer(p, state, "ptr")?;
    parse_accessed(p, state, storage)
}

pub(super) fn print_load(p: &mut Printer, op: Load) {
    let m = p.module();
    print_pointer(p, op.ptr(m));
    print_access(p, op.0, 0);
    print_discardable(p, op);
    print_type(p, m.ty(op.value(m)));
}

pub(super) fn parse_store(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let storage = parse_pointer(p, state, "ptr")?;
    p.expect(",")?;
    state.add_operand("value", p.operand()?);
    parse_accessed(p, state, storage)?;
    p.attr_dict(state)
}

pub(super) fn print_store(p: &mut Printer, op: Store) {
    let m = p.module();
    print_pointer(p, op.ptr(m));
    p.write(", ");
    p.value(op.value(m));
    print_access(p, op.0, 0);
    print_type(p, m.ty(op.value(m)));
    print_discardable(p, op);
}

pub(super) fn parse_copy(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let target = parse_pointer(p, state, "target")?;
    p.expect(",")?;
    let source = parse_pointer(p, state, "source")?;
    parse_access(p, state, 0)?;
    if p.eat(",") {
        parse_access(p, state, 2)?;
    }
    let ty = p.colon_type()?;
    state.add_type("target", pointer_to(p, ty, target));
    state.add_type("source", pointer_to(p, ty, source));
    p.attr_dict(state)
}

/// The doubled blanks and the comma before nothing are MLIR's.
pub(super) fn print_copy(p: &mut Printer, op: CopyMemory) {
    let m = p.module();
    p.write(" ");
    print_pointer(p, op.target(m));
    p.write(", ");
    print_pointer(p, op.source(m));
    print_access(p, op.0, 0);
    p.write(", ");
    print_access(p, op.0, 2);
    print_type(p, pointer(m, op.target(m)).pointee);
    print_discardable(p, op);
}

/// The type of a constant's value, unless the text must add it.
fn implied_type(m: &Module, value: Attr) -> Option<Type> {
    m.attr_type(value).filter(|&ty| ty != Type::NONE && !m.is_tensor(ty))
}

pub(super) fn parse_constant(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let value = p.attr()?;
    state.set_attr("value", value);
    let implied = implied_type(p, value).filter(|_| !p.at(":"));
    state.add_type("constant", implied.map_or_else(|| p.colon_type(), Ok)?);
    Ok(())
}

pub(super) fn print_constant(p: &mut Printer, op: Constant) {
    let m = p.module();
    p.write(" ");
    p.attr(op.value(m));
    if implied_type(m, op.value(m)) != Some(m.ty(op.constant(m))) {
        print_type(p, m.ty(op.constant(m)));
    }
}

const SPEC_ID: Key = Key::new("spec_id");

pub(super) fn parse_spec_constant(p: &mut Parser, state: &mut OpState) -> Result<()> {
    parse_attr::<SymbolNameAttr>(p, state, "sym_name")?;
    if p.eat("spec_id") {
        state.set_attr(SPEC_ID, p.within("(", ")", |p| p.attr())?);
    }
    p.expect("=")?;
    parse_attr::<TypedAttr>(p, state, "default_value")
}

pub(super) fn print_spec_constant(p: &mut Printer, op: SpecConstant) {
    let m = p.module();
    print_symbol(p, op.sym_name(m));
    m.attr(op, SPEC_ID).and_then(|id| m.as_int(id)).iter().for_each(|id| write!(p, " spec_id({id})"));
    p.write(" = ");
    p.attr(op.default_value(m));
}

pub(super) fn parse_spec_composite(p: &mut Parser, state: &mut OpState) -> Result<()> {
    parse_attr::<SymbolNameAttr>(p, state, "sym_name")?;
    let constituents = p.list("(", ")", |p| p.symbol())?;
    state.set_attr("constituents", ArrayOf::<FlatSymbolRefAttr>::make(p, constituents));
    p.expect(":")?;
    parse_attr::<TypeAttr>(p, state, "ty")
}

pub(super) fn print_spec_composite(p: &mut Printer, op: SpecConstantComposite) {
    let m = p.module();
    print_symbol(p, op.sym_name(m));
    p.list(" (", ")", op.constituents(m), Printer::symbol);
    print_type(p, op.ty(m));
}

pub(super) fn parse_spec_operation(p: &mut Parser, state: &mut OpState) -> Result<()> {
    p.expect("wraps")?;
    let (body, results) = p.wrapped_op(Yield::DEF)?;
    state.add_region("body", body);
    state.add_types("result", results);
    p.attr_dict(state)
}

pub(super) fn print_spec_operation(p: &mut Printer, op: Op) {
    p.write(" wraps ");
    p.module().children(op).take(1).for_each(|inner| p.generic_op(inner));
}

pub(super) fn parse_construct<Control: Enumerant>(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let control = if p.eat("control") { p.within("(", ")", |p| Control::DEF.parse_keywords(p))? } else { 0 };
    state.set_attr(Part::Attr(0), Control::DEF.encode(p, control));
    if p.eat("->") {
        state.add_types("results", p.types()?);
    }
    state.add_region("body", p.region(&[])?);
    Ok(())
}

pub(super) fn print_construct<Control: Enumerant>(p: &mut Printer, op: Op) {
    let m = p.module();
    if let Some(control) = m.slot_value::<EnumAttr<Control>>(op, 0).filter(|it| it.to_word() != 0) {
        p.list(" control(", ")", [control.to_word()], |p, bits| Control::DEF.print_keywords(p, bits));
    }
    if !m.results(op).is_empty() {
        p.list(" -> ", "", m.result_types(op), Printer::ty);
    }
    p.write(" ");
    p.region(m.region(op, 0), RegionStyle::NO_ARGUMENTS);
}

/// ` [1, 2]`, or nothing.
pub(super) const WEIGHTS: Directive = Directive {
    name: "Weights",
    parse: |p, state, parts| {
        if p.at("[") {
            let weights = p.list("[", "]", |p| p.attr_of::<I32Attr>())?;
            state.set_attr(parts[0], ArrayOf::<I32Attr>::make(p, weights));
        }
        Ok(())
    },
    print: |p, op, _| {
        if let Some(weights) = BranchConditional(op).branch_weights(p.module()) {
            p.list(" [", "]", weights, |p, weight| write!(p, "{weight}"));
        }
    },
};

/// Reads `: ^block(%a, %b : i32, f32)`, and returns how many values it passes.
fn parse_case(p: &mut Parser, state: &mut OpState, operands: &'static str) -> Result<i64> {
    p.expect(":")?;
    state.add_successor(p.successor()?);
    if !p.at("(") {
        return Ok(0);
    }
    p.within("(", ")", |p| {
        let values = p.operand_list()?;
        p.expect(":")?;
        state.add_types(operands, p.types()?);
        state.add_operands(operands, values.iter().copied());
        Ok(values.len() as i64)
    })
}

pub(super) fn parse_switch(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("selector", p.operand()?);
    let ty = p.colon_type()?;
    state.add_type("selector", ty);
    if !is_int(p, ty) {
        return Err(state.error("needs an 8/16/32/64-bit integer as its selector"));
    }
    [",", "[", "default"].into_iter().try_for_each(|token| p.expect(token))?;
    parse_case(p, state, "default_operands")?;
    let (mut literals, mut segments) = (Vec::new(), Vec::new());
    while p.eat(",") {
        literals.push(p.integer::<i128>()? as u128);
        segments.push(parse_case(p, state, "target_operands")?);
    }
    p.expect("]")?;
    state.set_attr("case_operand_segments", p.dense_array(Type::I32, &segments));
    literals_attr(p, ty, literals).into_iter().for_each(|literals| state.set_attr("literals", literals));
    p.attr_dict(state)
}

pub(super) fn print_switch(p: &mut Printer, op: Switch) {
    let m = p.module();
    p.write(" ");
    p.typed_values(&[op.selector(m)]);
    p.write(", [");
    let labels = std::iter::once("default".into()).chain(op.case_bits(m).map(|bits| bits.to_string()));
    for (index, label) in labels.enumerate() {
        p.write(if index > 0 { "," } else { "" });
        p.newline();
        write!(p, "  {label}: ");
        p.successor(m.successors(op)[index]);
        if let operands @ [_, ..] = m.successor_operands(op, index) {
            p.list("(", ")", [operands], Printer::typed_values);
        }
    }
    if op.literals(m).is_some() {
        p.newline();
    }
    p.write("]");
    print_discardable(p, op);
}

pub(super) fn parse_module(p: &mut Parser, state: &mut OpState) -> Result<()> {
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

pub(super) fn print_module(p: &mut Printer, op: SpirvModule) {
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

pub(super) fn parse_func(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let arguments = function::parse_head(p, state)?;
    parse_enum::<FunctionControl>(p, state, "function_control")?;
    function::parse_tail(p, state, &arguments)
}

pub(super) fn print_func(p: &mut Printer, op: Func) {
    function::print_head(p, op.0);
    p.write(" ");
    print_quoted(p, op.function_control(p.module()));
    function::print_tail(p, op.0, &[key!("function_control")]);
}

pub(super) fn parse_global(p: &mut Parser, state: &mut OpState) -> Result<()> {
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

pub(super) fn print_global(p: &mut Printer, op: GlobalVariable) {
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

pub(super) fn parse_entry_point(p: &mut Parser, state: &mut OpState) -> Result<()> {
    parse_enum::<ExecutionModel>(p, state, "execution_model")?;
    parse_attr::<FlatSymbolRefAttr>(p, state, "function")?;
    let interface = trailing(p, |p| p.symbol())?;
    state.set_attr("interface", ArrayOf::<FlatSymbolRefAttr>::make(p, interface));
    Ok(())
}

pub(super) fn print_entry_point(p: &mut Printer, op: EntryPoint) {
    let m = p.module();
    p.write(" ");
    print_quoted(p, op.execution_model(m));
    p.list(" ", "", std::iter::once(op.function(m)).chain(op.interface(m)), Printer::symbol);
}

pub(super) fn parse_execution_mode(p: &mut Parser, state: &mut OpState) -> Result<()> {
    parse_attr::<FlatSymbolRefAttr>(p, state, "function")?;
    parse_enum::<ExecutionMode>(p, state, "execution_mode")?;
    let values = trailing(p, |p| p.attr_of::<I32Attr>())?;
    state.set_attr("values", ArrayOf::<I32Attr>::make(p, values));
    Ok(())
}

pub(super) fn print_execution_mode(p: &mut Printer, op: ExecutionModeOp) {
    let m = p.module();
    print_symbol(p, op.function(m));
    p.write(" ");
    print_quoted(p, op.execution_mode(m));
    op.values(m).iter().for_each(|value| write!(p, ", {value}"));
}
