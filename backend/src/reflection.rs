//! Reflection data as JSON, for programs that launch a binary without this library.

use serde_json::{Value, json};
use spirula_dialects::abi::{
    Access, Binding, BoundBuffer, EntryPoint, Event, Member, Parameter, Place, Quantity, Reflection, Role, ScalarBlock,
    Site, Status, ValueType,
};
use spirula_dialects::spirv::Enumerant;
use spirula_ir::Module;

/// The version of the format. It changes when a reader of the old one could go wrong.
pub const FORMAT_VERSION: u32 = 1;

/// Writes reflection data, whose locations are those of `m`.
pub fn to_json(m: &Module, reflection: &Reflection) -> String {
    let document = json!({
        "format_version": FORMAT_VERSION,
        "spirv_version": reflection.version.keyword().trim_start_matches('v'),
        "capabilities": list(&reflection.capabilities, |capability| capability.name().into()),
        "extensions": list(&reflection.extensions, |extension| extension.name().into()),
        "entry_points": list(&reflection.entry_points, |entry| entry_point(m, entry)),
    });
    format!("{document:#}\n")
}

fn list<T>(items: &[T], write: impl Fn(&T) -> Value) -> Value {
    items.iter().map(write).collect()
}

fn entry_point(m: &Module, entry: &EntryPoint) -> Value {
    json!({
        "name": entry.name,
        "workgroup_size": entry.abi.workgroup_size,
        "workgroup_bytes": entry.workgroup_bytes,
        "index_bits": entry.index_bits,
        "buffers": list(&entry.buffers, |bound| buffer(entry, bound)),
        "scalar_blocks": list(&entry.blocks, |block| scalar_block(entry, block)),
        "status": entry.status.as_ref().map(|it| status(m, it)),
    })
}

fn bound_at(Binding { set, binding }: Binding, mut object: Value) -> Value {
    (object["set"], object["binding"]) = (set.into(), binding.into());
    object
}

fn value_type(ty: ValueType) -> Value {
    json!({ "scalar": ty.scalar.to_string(), "lanes": ty.lanes, "bytes": ty.bytes })
}

/// A number, or null for one that a scalar parameter gives at launch.
fn quantity(quantity: &Quantity) -> Value {
    if let Quantity::Static(number) = *quantity { number.into() } else { Value::Null }
}

fn buffer(entry: &EntryPoint, bound: &BoundBuffer) -> Value {
    let Parameter::Buffer(buffer) = &entry.abi.parameters[bound.parameter] else { return Value::Null };
    let access = match bound.access {
        Access { read: true, write: true } => "read_write",
        Access { write: true, .. } => "write",
        Access { read: true, .. } => "read",
        _ => "none",
    };
    let object = json!({
        "parameter": bound.parameter,
        "argument": buffer.argument,
        "kind": if bound.is_uniform { "uniform_buffer" } else { "storage_buffer" },
        "access": access,
        "element": value_type(buffer.element),
        "offset": quantity(&buffer.offset),
        "sizes": list(&buffer.sizes, quantity),
        "strides": buffer.strides.as_ref().map(|strides| list(strides, quantity)),
    });
    bound_at(bound.binding, object)
}

fn scalar_block(entry: &EntryPoint, block: &ScalarBlock) -> Value {
    let object = |place| json!({ "place": place, "bytes": block.bytes, "members": list(&block.members, |it| member(entry, it)) });
    match block.place {
        Place::PushConstants => object("push_constants"),
        Place::Buffer(binding) => bound_at(binding, object("storage_buffer")),
        Place::Arguments => object("arguments"),
    }
}

fn member(entry: &EntryPoint, member: &Member) -> Value {
    let Parameter::Scalar(scalar) = &entry.abi.parameters[member.parameter] else { return Value::Null };
    let (role, dimension) = match scalar.role {
        Role::Value => ("value", None),
        Role::Offset => ("offset", None),
        Role::Size(dimension) => ("size", Some(dimension)),
        Role::Stride(dimension) => ("stride", Some(dimension)),
    };
    json!({
        "parameter": member.parameter,
        "argument": scalar.argument,
        "role": role,
        "dimension": dimension,
        "scalar": scalar.ty.scalar.to_string(),
        "lanes": scalar.ty.lanes,
        "offset": member.offset,
        "slot_bytes": scalar.ty.scalar.slot_bytes(entry.index_bits),
    })
}

fn status(m: &Module, status: &Status) -> Value {
    bound_at(status.binding, json!({ "bytes": status.bytes(), "sites": list(&status.sites, |it| site(m, it)) }))
}

fn site(m: &Module, site: &Site) -> Value {
    let mut object = match &site.event {
        Event::Fault(fault) => json!({ "kind": "fault", "fault": fault.keyword() }),
        Event::Assertion(message) => json!({ "kind": "assertion", "message": message }),
        Event::Print { format, arguments } => {
            json!({ "kind": "print", "format": format, "arguments": list(arguments, |ty| ty.to_string().into()) })
        }
    };
    object["location"] = m.position(site.loc).map(|position| position.to_string()).into();
    object
}
