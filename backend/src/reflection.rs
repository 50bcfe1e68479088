//! Reflection data as JSON, for programs that launch a binary without this library, or in a later process.

mod read;

use serde_json::{Value, json};
use spirula_dialects::abi::{
    Access, Binding, BoundBuffer, EntryPoint, Event, Member, Parameter, Place, Quantity, Reflection, Role, ScalarBlock,
    ScalarType, Site, SpecConstant, Status, ValueType, buffer_address,
};
use spirula_dialects::eval::signed;
use spirula_dialects::spirv::Enumerant;
use spirula_ir::{FloatKind, Module};

pub use self::read::entry_points_from_json;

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
    let mut object = json!({
        "name": entry.name,
        "workgroup_size": entry.abi.workgroup_size,
        "workgroup_bytes": entry.workgroup_bytes,
        "index_bits": entry.index_bits,
        "buffers": list(&entry.buffers, |bound| buffer(entry, bound)),
        "scalar_blocks": list(&entry.blocks, |block| scalar_block(entry, block)),
        "status": entry.status.as_ref().map(|it| status(m, it)),
    });
    if !entry.spec_constants.is_empty() {
        object["spec_constants"] = list(&entry.spec_constants, spec_constant);
    }
    object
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
    let (mut object, is_sibling) =
        (labelled(entry, buffer.argument, object), |it: &&BoundBuffer| it.binding == bound.binding);
    let position = entry.buffers.iter().filter(is_sibling).take_while(|it| it.parameter != bound.parameter).count();
    if bound.binding == Binding::BY_ADDRESS {
        (object["kind"], object["address"]) = ("by_address".into(), buffer_address(position as u32).into());
        return object;
    } else if entry.buffers.iter().filter(is_sibling).count() > 1 {
        object["array_index"] = position.into();
    }
    bound_at(bound.binding, object)
}

/// Adds what a foreign shader says about an argument.
fn labelled(entry: &EntryPoint, argument: usize, mut object: Value) -> Value {
    if let Some(label) = entry.labels.get(argument) {
        (object["name"], object["names"]) = (label.names.first().cloned().into(), label.names.clone().into());
        object["signed"] = label.is_signed.into();
    }
    object
}

fn spec_constant(constant: &SpecConstant) -> Value {
    let &SpecConstant { id, ref name, ty, is_signed, default: bits } = constant;
    let float = |kind: FloatKind| kind.to_f64(bits.into()).into();
    let default: Value = match ty {
        ScalarType::Bool => (bits != 0).into(),
        ScalarType::Int(width) if is_signed => (signed(bits.into(), width) as i64).into(),
        ScalarType::Int(_) | ScalarType::Index => bits.into(),
        ScalarType::F16 => float(FloatKind::F16),
        ScalarType::Bf16 => float(FloatKind::BF16),
        ScalarType::F32 => float(FloatKind::F32),
        ScalarType::F64 => float(FloatKind::F64),
    };
    json!({ "id": id, "name": name, "scalar": ty.to_string(), "signed": is_signed, "default": default })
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
    let object = json!({
        "parameter": member.parameter,
        "argument": scalar.argument,
        "role": role,
        "dimension": dimension,
        "scalar": scalar.ty.scalar.to_string(),
        "lanes": scalar.ty.lanes,
        "offset": member.offset,
        "slot_bytes": scalar.ty.scalar.slot_bytes(entry.index_bits),
    });
    labelled(entry, scalar.argument, object)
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
