//! Gives classes a map from names to their fields.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirula_dialects::emitc::{self, OpaqueAttr, OpaqueType, PointerType};
use spirula_ir::prelude::*;
use spirula_ir::rewrite::{Pattern, Patterns};

use super::library::add_includes;

const MAP: &str = "reflectionMap";
const GETTER: &str = "getBufferForName";

/// Adds to each class a field `reflectionMap` from keys to the addresses of its fields, and a method
/// `getBufferForName` that looks one up. A field's key is the string that the first of `attributes`
/// to hold such an array starts with. Classes that have no keys, or a map already, stay as they are.
///
/// # Errors
/// If two fields of a class have one key, or if the class uses the method's name.
pub fn add_reflection_maps(m: &mut Module, root: Op, attributes: &[String]) -> Result<()> {
    m.find_all::<emitc::Class>(root).into_iter().try_for_each(|class| check_class(m, class, attributes))?;
    let attributes: Arc<[String]> = attributes.into();
    let patterns = Patterns::new().with(Pattern::new(move |b, class| add_map(b, class, &attributes)));
    let mut insertions = Insertions::default();
    patterns.apply_once_with(m, root, &mut insertions);
    if insertions.any {
        add_includes(m, root, ["map", "string"]);
    }
    Ok(())
}

#[derive(Default)]
struct Insertions {
    any: bool,
}

impl Listener for Insertions {
    fn inserted(&mut self, _: &Module, _: Op) {
        self.any = true;
    }
}

fn member(m: &Module, class: emitc::Class, name: &str) -> Option<Op> {
    m.children(class).find(|&member| m.symbol_name(member).is_some_and(|it| m.str(it) == name))
}

/// The fields that a class's map is still to be made of, each with its key.
fn keyed_fields(m: &Module, class: emitc::Class, attributes: &[String]) -> Vec<(Name, emitc::Field)> {
    let key = |field: emitc::Field| {
        let key_in =
            |wanted: &String| m.as_string(*m.as_array(m.named_attrs(field).find(|it| it.0 == wanted)?.1)?.first()?);
        Some((attributes.iter().find_map(key_in)?, field))
    };
    let fields = m.children(class).filter_map(|member| key(m.cast(member)?));
    if member(m, class, MAP).is_some() { Vec::new() } else { fields.collect() }
}

fn check_class(m: &Module, class: emitc::Class, attributes: &[String]) -> Result<()> {
    let mut seen = FxHashMap::default();
    for (key, field) in keyed_fields(m, class, attributes) {
        let name = m.str(field.sym_name(m));
        ensure!(m, field, super::names::is_identifier(name), "cannot be mapped, as {name:?} is no name in C++");
        if let Some(first) = seen.insert(key, field) {
            let error = m.op_error(field, format!("has the key {:?}, as another field of its class does", m.str(key)));
            return Err(error.label(m.loc(first), "the other field is here"));
        }
    }
    let clash = member(m, class, GETTER).filter(|_| !seen.is_empty());
    clash.map_or(Ok(()), |clash| {
        Err(m.op_error(clash, format!("has the name '{GETTER}', which the map's method needs")))
    })
}

fn add_map(b: &mut Builder, class: emitc::Class, attributes: &[String]) -> bool {
    let entry = |(key, field): (Name, emitc::Field)| {
        let address = format!("reinterpret_cast<char*>(&{})", b.str(field.sym_name(b)));
        let (bytes, literal) = (b.bytes(key), emitc::string_literal(b.bytes(key)));
        // A plain literal would end at a zero byte.
        let key = if bytes.contains(&0) { format!("std::string({literal}, {})", bytes.len()) } else { literal };
        format!("{{ {key}, {address} }}")
    };
    let entries: Vec<String> = keyed_fields(b, class, attributes).into_iter().map(entry).collect();
    if entries.is_empty() {
        return false;
    }
    let first_function = b.children(class).find(|&member| b.is::<emitc::Func>(member));
    b.point = first_function.map_or(Point::End(b.body(class)), Point::Before);

    let (map_name, map_type) = (b.name(MAP), OpaqueType::get(b, "const std::map<std::string, char*>"));
    let (map, entries) =
        (emitc::Field::build(b, map_name, map_type), OpaqueAttr::get(b, &format!("{{ {} }}", entries.join(", "))));
    b.set_attr(map, key!("initial_value"), entries);

    let (string, character) = (OpaqueType::get(b, "std::string"), OpaqueType::get(b, "char"));
    let address = b.dialect_type(PointerType(character));
    let (name, ty, at) = (b.name(GETTER), b.function_type(&[string], &[address]), b.name("at"));
    let body = emitc::Func::build(b, name, ty).body(b);
    b.fill_region(body, &[string], |b, key| {
        let map = emitc::GetField::build(b, map_name, map_type).result(b);
        let found = emitc::MemberCallOpaque::build(b, map, key, at, &[address]).results(b).get(0);
        emitc::Return::build(b, found);
    });
    true
}
