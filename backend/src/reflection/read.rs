//! Reads reflection data back from JSON.
//!
//! A launch trusts the result to say how far each buffer reaches, so whatever does not add up is refused.

use serde_json::Value;
use spirula_dialects::abi::{
    Access, Binding, BoundBuffer, Buffer, Convention, EntryPoint, Event, KernelAbi, Member, Parameter, Place, Quantity,
    Role, Scalar, ScalarBlock, ScalarType, Site, Status, ValueType,
};
use spirula_dialects::rt::Fault;
use spirula_ir::{DYNAMIC, Error, ErrorKind, Loc, Module};

use super::FORMAT_VERSION;

type Result<T, E = Error> = std::result::Result<T, E>;

/// No kernel passes more scalars than this in one block.
const MAX_BLOCK_BYTES: u32 = 1 << 24;

/// The entry points of a reflection file. Their sites get locations in `m`.
pub fn entry_points_from_json(m: &mut Module, json: &str) -> Result<Vec<EntryPoint>> {
    let document: Value = serde_json::from_str(json.trim_start_matches('\u{FEFF}')).map_err(invalid)?;
    let version: u32 = number(&document, "format_version")?;
    if version > FORMAT_VERSION {
        return Err(invalid(format!("its format is {version}, and this release reads up to {FORMAT_VERSION}")));
    }
    list(&document, "entry_points")?.iter().map(|entry| entry_point(m, entry)).collect()
}

fn invalid(reason: impl std::fmt::Display) -> Error {
    ErrorKind::InvalidArgument.error(format!("cannot read the reflection data: {reason}"))
}

fn bad_field(name: &str) -> Error {
    invalid(format!("a field '{name}' is missing or wrong"))
}

fn number<T: TryFrom<u64>>(object: &Value, name: &str) -> Result<T> {
    object[name].as_u64().and_then(|number| number.try_into().ok()).ok_or_else(|| bad_field(name))
}

fn text<'a>(object: &'a Value, name: &str) -> Result<&'a str> {
    object[name].as_str().ok_or_else(|| bad_field(name))
}

fn list<'a>(object: &'a Value, name: &str) -> Result<&'a [Value]> {
    object[name].as_array().map(Vec::as_slice).ok_or_else(|| bad_field(name))
}

fn binding(object: &Value) -> Result<Binding> {
    Ok(Binding { set: number(object, "set")?, binding: number(object, "binding")? })
}

fn entry_point(m: &mut Module, object: &Value) -> Result<EntryPoint> {
    let index_bits = Some(number(object, "index_bits")?).filter(|bits| matches!(bits, 32 | 64));
    let index_bits = index_bits.ok_or_else(|| bad_field("index_bits"))?;
    let workgroup_size = serde_json::from_value(object["workgroup_size"].clone()).map_err(invalid)?;

    let (mut parameters, mut buffers, mut blocks) = (Vec::new(), Vec::new(), Vec::new());
    for object in list(object, "buffers")? {
        let (parameter, buffer) = (number(object, "parameter")?, buffer(object)?);
        let is_uniform = object["kind"] == "uniform_buffer";
        buffers.push(BoundBuffer { parameter, binding: binding(object)?, access: buffer.access, is_uniform });
        parameters.push((parameter, Parameter::Buffer(buffer)));
    }
    for object in list(object, "scalar_blocks")? {
        blocks.push(scalar_block(object, index_bits, &mut parameters)?);
    }
    let abi = KernelAbi { name: text(object, "name")?.into(), workgroup_size, parameters: in_order(parameters)? };

    let mut entry = EntryPoint::new(abi, Convention::BindingEach, index_bits);
    (entry.buffers, entry.blocks, entry.workgroup_bytes) = (buffers, blocks, number(object, "workgroup_bytes")?);
    if let status @ Value::Object(_) = &object["status"] {
        let sites = list(status, "sites")?.iter().map(|object| site(m, object)).collect::<Result<_>>()?;
        entry.status = Some(Status { binding: binding(status)?, sites, workgroup_size, has_wide_details: false });
    }
    Ok(entry)
}

fn scalar_type(name: &Value) -> Result<ScalarType> {
    use ScalarType::*;
    let name = name.as_str().unwrap_or("");
    let named = [Bool, Index, F16, Bf16, F32, F64].into_iter().find(|ty| ty.to_string() == name);
    let integer = || name.strip_prefix('i')?.parse().ok().filter(|bits| (2..=128).contains(bits)).map(Int);
    named.or_else(integer).ok_or_else(|| bad_field("scalar"))
}

/// Without `bytes`, the lanes are padded to a power of two.
fn value_type(object: &Value) -> Result<ValueType> {
    let (scalar, lanes) = (scalar_type(&object["scalar"])?, u32::from(number::<u16>(object, "lanes")?));
    let padded = lanes.next_power_of_two() * scalar.bytes();
    let bytes = if object["bytes"].is_null() { padded } else { number(object, "bytes")? };
    let holds_lanes = bytes.is_multiple_of(scalar.bytes()) && bytes / scalar.bytes() >= lanes;
    let is_sound = if lanes == 1 { bytes == scalar.bytes() } else { lanes > 1 && holds_lanes };
    is_sound.then_some(ValueType { scalar, lanes, bytes }).ok_or_else(|| bad_field("lanes"))
}

/// What the file leaves open comes from the parameters after the buffer, in order.
fn buffer(object: &Value) -> Result<Buffer> {
    let mut last: usize = number::<u32>(object, "parameter")? as usize;
    let mut quantity = |value: &Value| match value.as_i64().filter(|&number| number != DYNAMIC) {
        Some(number) => Ok(Quantity::Static(number)),
        None if value.is_null() => {
            last += 1;
            Ok(Quantity::Parameter(last))
        }
        None => Err(invalid(format!("{value} is no offset, size or stride"))),
    };
    let offset = quantity(&object["offset"])?;
    let sizes: Vec<_> = list(object, "sizes")?.iter().map(&mut quantity).collect::<Result<_>>()?;
    let strides: Option<Vec<_>> =
        object["strides"].as_array().map(|all| all.iter().map(quantity).collect()).transpose()?;
    if strides.as_ref().is_some_and(|strides| strides.len() != sizes.len()) {
        return Err(bad_field("strides"));
    }
    let access = text(object, "access")?;
    let access = Access { read: access.contains("read"), write: access.contains("write") };
    let (argument, element) = (number(object, "argument")?, value_type(&object["element"])?);
    Ok(Buffer { argument, element, offset, sizes, strides, access, binding: None })
}

/// Adds the block's members to `parameters`.
fn scalar_block(object: &Value, index_bits: u32, parameters: &mut Vec<(usize, Parameter)>) -> Result<ScalarBlock> {
    let place = match text(object, "place")? {
        "push_constants" => Place::PushConstants,
        "arguments" => Place::Arguments,
        _ => Place::Buffer(binding(object)?),
    };
    let mut block = ScalarBlock { place, bytes: number(object, "bytes")?, members: Vec::new() };
    for object in list(object, "members")? {
        let role = match text(object, "role")? {
            "value" => Role::Value,
            "offset" => Role::Offset,
            "size" => Role::Size(number(object, "dimension")?),
            "stride" => Role::Stride(number(object, "dimension")?),
            _ => return Err(bad_field("role")),
        };
        let (member, ty) = (
            Member { parameter: number(object, "parameter")?, offset: number(object, "offset")? },
            value_type(object)?,
        );
        let end = member.offset.saturating_add(ty.scalar.slot_bytes(index_bits) * ty.lanes);
        if end > block.bytes || block.bytes > MAX_BLOCK_BYTES {
            return Err(bad_field("bytes"));
        }
        let scalar = Scalar { argument: number(object, "argument")?, role, ty, binding: None };
        parameters.push((member.parameter, Parameter::Scalar(scalar)));
        block.members.push(member);
    }
    Ok(block)
}

/// Sorts the parameters, which must be those of a list of arguments: each buffer with just what it leaves open.
fn in_order(mut parameters: Vec<(usize, Parameter)>) -> Result<Vec<Parameter>> {
    parameters.sort_by_key(|&(position, _)| position);
    let (mut open, mut arguments) = (Vec::new().into_iter(), 0);
    let mut is_expected = |parameter: &Parameter| match (open.next(), parameter) {
        (Some(role), Parameter::Scalar(scalar)) => {
            (scalar.role, scalar.ty, scalar.argument) == (role, ValueType::INDEX, arguments - 1)
        }
        (None, Parameter::Buffer(_) | Parameter::Scalar(Scalar { role: Role::Value, .. })) => {
            if let Parameter::Buffer(buffer) = parameter {
                open = open_roles(buffer).into_iter();
            }
            arguments += 1;
            parameter.argument() == arguments - 1
        }
        _ => false,
    };
    let all_fit = parameters
        .iter()
        .enumerate()
        .all(|(expected, (position, parameter))| *position == expected && is_expected(parameter));
    if !all_fit || open.next().is_some() {
        return Err(invalid("its parameters are not those of a list of arguments"));
    }
    Ok(parameters.into_iter().map(|(_, parameter)| parameter).collect())
}

fn open_roles(buffer: &Buffer) -> Vec<Role> {
    let sizes = buffer.sizes.iter().zip((0..).map(Role::Size));
    let strides = buffer.strides.iter().flatten().zip((0..).map(Role::Stride));
    let all = [(&buffer.offset, Role::Offset)].into_iter().chain(sizes).chain(strides);
    all.filter(|(quantity, _)| matches!(quantity, Quantity::Parameter(_))).map(|(_, role)| role).collect()
}

fn site(m: &mut Module, object: &Value) -> Result<Site> {
    let event = match text(object, "kind")? {
        "fault" => {
            let keyword = text(object, "fault")?;
            let mut known = (0..).map_while(Fault::from_bits);
            Event::Fault(known.find(|fault| fault.keyword() == keyword).ok_or_else(|| bad_field("fault"))?)
        }
        "assertion" => Event::Assertion(text(object, "message")?.into()),
        "print" => {
            let arguments = list(object, "arguments")?.iter().map(scalar_type).collect::<Result<_>>()?;
            Event::Print { format: text(object, "format")?.into(), arguments }
        }
        _ => return Err(bad_field("kind")),
    };
    let mut place = || {
        let (rest, column) = object["location"].as_str()?.rsplit_once(':')?;
        let (file, line) = rest.rsplit_once(':')?;
        Some(m.file_loc(file, line.parse().ok()?, column.parse().ok()?))
    };
    Ok(Site { event, loc: place().unwrap_or(Loc::UNKNOWN) })
}
