//! The syntax of the ops that the declarative format cannot describe.

mod control_flow;
mod memory;
mod structure;
mod values;

pub(super) use self::control_flow::*;
pub(super) use self::memory::*;
pub(super) use self::structure::*;
pub(super) use self::values::*;
use super::*;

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

fn parse_pointer_type(p: &mut Parser) -> Result<(Type, PointerType)> {
    p.expect(":")?;
    let (loc, ty) = (p.loc(), p.ty()?);
    Ok((ty, as_pointer(p, ty).ok_or_else(|| Diagnostic::error(loc, "expected spirv.ptr type"))?))
}
