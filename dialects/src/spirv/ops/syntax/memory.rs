//! Variables, loads, stores and copies.

use super::*;

pub fn parse_variable(p: &mut Parser, state: &mut OpState) -> Result<()> {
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

pub fn print_variable(p: &mut Printer, op: Variable) {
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

pub fn parse_load(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let storage = parse_pointer(p, state, "ptr")?;
    parse_accessed(p, state, storage)
}

pub fn print_load(p: &mut Printer, op: Load) {
    let m = p.module();
    print_pointer(p, op.ptr(m));
    print_access(p, op.0, 0);
    print_discardable(p, op);
    print_type(p, m.ty(op.value(m)));
}

pub fn parse_store(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let storage = parse_pointer(p, state, "ptr")?;
    p.expect(",")?;
    state.add_operand("value", p.operand()?);
    parse_accessed(p, state, storage)?;
    p.attr_dict(state)
}

pub fn print_store(p: &mut Printer, op: Store) {
    let m = p.module();
    print_pointer(p, op.ptr(m));
    p.write(", ");
    p.value(op.value(m));
    print_access(p, op.0, 0);
    print_type(p, m.ty(op.value(m)));
    print_discardable(p, op);
}

pub fn parse_copy(p: &mut Parser, state: &mut OpState) -> Result<()> {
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
pub fn print_copy(p: &mut Printer, op: CopyMemory) {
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
