//! Sets specialization constants in a binary.

use rustc_hash::FxHashMap;
use spirula_dialects::spirv::{BuiltIn, Decoration, ExecutionMode, Opcode};
use spirula_ir::{Error, FloatKind, Result};

use super::words::{self, Inst};

/// Makes `values` the defaults of the specialization constants with those ids. Each is `true`,
/// `false` or a number, as the constant's type asks. An id that the shader lacks is ignored, as in Vulkan.
pub fn specialize(binary: &mut [u32], values: &[(u32, impl AsRef<str>)]) -> Result<(), Error> {
    let original = binary.to_vec();
    let all = words::instructions(&original).map_err(words::report)?;
    let spec_ids: FxHashMap<_, _> = decorations(&all, Decoration::SpecId).collect();
    let mut types = FxHashMap::default();
    for inst in all {
        match (inst.opcode, inst.rest) {
            (Opcode::TypeBool | Opcode::TypeInt | Opcode::TypeFloat, &[id, ..]) => {
                types.insert(id, inst);
            }
            (Opcode::SpecConstant | Opcode::SpecConstantTrue | Opcode::SpecConstantFalse, [ty, id, literal @ ..]) => {
                let Some((&spec_id, ty)) = spec_ids.get(id).zip(types.get(ty)) else { continue };
                let Some(text) = values.iter().rfind(|value| value.0 == spec_id).map(|value| value.1.as_ref()) else {
                    continue;
                };
                let bits = parse(ty, text).map_err(|wanted| {
                    Error::new(format!("specialization constant {spec_id} takes {wanted}, not '{text}'"))
                })?;
                let encoded = &mut binary[words::offset_of(inst.loc)..];
                if ty.opcode == Opcode::TypeBool {
                    let opcode = if bits == 0 { Opcode::SpecConstantFalse } else { Opcode::SpecConstantTrue };
                    encoded[0] = encoded[0] & !0xFFFF | opcode as u32;
                }
                encoded[3..][..literal.len()]
                    .iter_mut()
                    .zip([bits as u32, (bits >> 32) as u32])
                    .for_each(|(to, word)| *to = word);
            }
            _ => {}
        }
    }
    Ok(())
}

/// As [`specialize`], for constants that go by their name in the shader's source, or by their id in decimal.
pub fn specialize_by_name(binary: &mut [u32], values: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<(), Error> {
    let id_of = |name: &str| name.parse().or_else(|_| spec_constant_id(binary, name));
    let values = values.iter().map(|(name, value)| Ok((id_of(name.as_ref())?, value)));
    let values = values.collect::<Result<Vec<_>, Error>>()?;
    if values.is_empty() { Ok(()) } else { specialize(binary, &values) }
}

/// The id of the specialization constant that has a name in the shader's source.
fn spec_constant_id(binary: &[u32], name: &str) -> Result<u32, Error> {
    let all = words::instructions(binary).map_err(words::report)?;
    let spec_ids: FxHashMap<_, _> = decorations(&all, Decoration::SpecId).collect();
    let names = all.iter().copied().filter(|inst| inst.opcode == Opcode::Name);
    let named: Vec<_> =
        names.filter_map(|mut inst| Some((*spec_ids.get(&inst.word().ok()?)?, inst.string().ok()?))).collect();
    named.iter().find(|it| it.1 == name).map(|it| it.0).ok_or_else(|| {
        let known: Vec<&str> = named.iter().map(|it| it.1.as_str()).collect();
        let help = if known.is_empty() {
            "none has a name: give its id".into()
        } else {
            format!("it has {}", known.join(", "))
        };
        Error::new(format!("the shader has no specialization constant named '{name}'")).help(help)
    })
}

/// The specialization constant that sets each axis of a binary's workgroup size, where one does.
pub fn workgroup_size_ids(binary: &[u32]) -> [Option<u32>; 3] {
    let all = words::instructions(binary).unwrap_or_default();
    let is_size = |id| decorations(&all, Decoration::BuiltIn).any(|it| it == (id, BuiltIn::WorkgroupSize as u32));
    // The built-in comes after the execution mode, and overrides it.
    let axes = all.iter().rev().find_map(|inst| match (inst.opcode, inst.rest) {
        (Opcode::SpecConstantComposite, &[_, id, x, y, z]) if is_size(id) => Some([x, y, z]),
        (Opcode::ExecutionModeId, &[_, mode, x, y, z]) if mode == ExecutionMode::LocalSizeId as u32 => Some([x, y, z]),
        _ => None,
    });
    let spec_id = |axis| decorations(&all, Decoration::SpecId).find(|it| it.0 == axis).map(|it| it.1);
    axes.map_or([None; 3], |axes| axes.map(spec_id))
}

/// Each id that has a decoration of one operand, itself or through a group, with that operand.
fn decorations(all: &[Inst], wanted: Decoration) -> impl Iterator<Item = (u32, u32)> {
    let mut found = FxHashMap::default();
    for inst in all {
        match (inst.opcode, inst.rest) {
            (Opcode::Decorate, &[id, decoration, operand]) if decoration == wanted as u32 => {
                _ = found.insert(id, operand)
            }
            (Opcode::GroupDecorate, [group, ids @ ..]) if let Some(&operand) = found.get(group) => {
                found.extend(ids.iter().map(|&id| (id, operand)));
            }
            _ => {}
        }
    }
    found.into_iter()
}

/// The bits of a value of the type that an instruction declares, or else what it should have been.
fn parse(ty: &Inst, text: &str) -> Result<u64, String> {
    match (ty.opcode, ty.rest) {
        (Opcode::TypeInt, &[_, width @ 1..=64, signed]) => {
            let range = if signed == 0 { 0..1 << width } else { -1 << (width - 1)..1 << (width - 1) };
            let value = text.parse::<i128>().ok().filter(|value| range.contains(value));
            value.map(|value| value as u64).ok_or(format!("an integer from {} to {}", range.start, range.end - 1))
        }
        (Opcode::TypeFloat, &[_, width, ref encoding @ ..]) => {
            let kind = match width {
                16 if encoding.is_empty() => FloatKind::F16,
                16 => FloatKind::BF16,
                32 => FloatKind::F32,
                _ => FloatKind::F64,
            };
            text.parse().map(|value| kind.round(value) as u64).map_err(|_| "a number".into())
        }
        _ => ["false", "true", "0", "1"]
            .iter()
            .position(|&it| it == text)
            .map(|at| at as u64 % 2)
            .ok_or("true or false".into()),
    }
}
