//! `spirv-attach-target`: says what a `gpu.module` is to be compiled for.

use spirula_dialects::spirv::{Capability, ClientApi, DeviceType, Enumerant, Extension, TargetEnv, Vendor, Version};
use spirula_ir::prelude::*;

use crate::kernels;

pub(super) const PASS: PassDef = PassDef::new("spirv-attach-target", "Adds a SPIR-V target to gpu.modules", run)
    .with_options(&[
        ("module", "A pattern for the names of the modules, with . * ^ $ and | as in a regular expression"),
        ("ver", "The SPIR-V version, such as v1.3"),
        ("caps", "The capabilities"),
        ("exts", "The extensions"),
        ("client_api", "The client API"),
        ("vendor", "The device's vendor"),
        ("device_type", "The kind of device"),
        ("device_id", "The device's number"),
    ]);

/// Adds `target` to the `targets` of each `gpu.module` inside `root` whose name `select` picks.
pub fn attach_target(m: &mut Module, root: Op, target: TargetEnv, select: impl Fn(&str) -> bool) {
    let target = m.dialect_attr(target);
    for module in kernels::modules(m, root) {
        let mut targets = m.attr(module, key!("targets")).and_then(|it| m.as_array(it)).unwrap_or_default().to_vec();
        if select(m.str(module.sym_name(m))) && !targets.contains(&target) {
            targets.push(target);
            let targets = m.array_attr(&targets);
            m.set_attr(module, key!("targets"), targets);
        }
    }
}

fn run(m: &mut Module, root: Op, options: &PassOptions) -> Result<()> {
    let version = values(options, "ver", Version::DEF, Version::from_bits)?.pop().unwrap_or(Version::V1_0);
    let capabilities = values(options, "caps", Capability::DEF, Capability::from_word)?;
    let mut target =
        TargetEnv::new(version, &capabilities, &values(options, "exts", Extension::DEF, Extension::from_word)?);
    target.client_api =
        values(options, "client_api", ClientApi::DEF, ClientApi::from_bits)?.pop().unwrap_or(target.client_api);
    target.vendor = values(options, "vendor", Vendor::DEF, Vendor::from_bits)?.pop().unwrap_or(target.vendor);
    target.device_type =
        values(options, "device_type", DeviceType::DEF, DeviceType::from_bits)?.pop().unwrap_or(target.device_type);
    target.device_id = options.get("device_id")?;
    let pattern = options.text("module").unwrap_or_default();
    if let Some(special) = pattern.chars().find(|letter| "()[]{}+?\\".contains(*letter)) {
        return Err(Diagnostic::error(Loc::UNKNOWN, format!("'{special}' is not supported in a module's pattern"))
            .help("use . * ^ $ and |"));
    }
    attach_target(m, root, target, |name| {
        pattern.split('|').any(|branch| is_found(branch.as_bytes(), name.as_bytes()))
    });
    Ok(())
}

/// The cases of an enum that an option lists.
fn values<T>(options: &PassOptions, option: &str, def: &EnumDef, decode: fn(u32) -> Option<T>) -> Result<Vec<T>> {
    let value = |name: &String| {
        let unknown = || Diagnostic::error(Loc::UNKNOWN, format!("'{name}' is no value of '{option}'"));
        def.value(name).and_then(decode).ok_or_else(|| unknown().suggest(name, def.cases.iter().map(|case| case.0)))
    };
    options.list(option).iter().map(value).collect()
}

/// Whether a pattern without alternatives matches some part of `text`.
fn is_found(pattern: &[u8], text: &[u8]) -> bool {
    let (at_start, pattern) = pattern.strip_prefix(b"^").map_or((false, pattern), |rest| (true, rest));
    let (at_end, mut pattern) = pattern.strip_suffix(b"$").map_or((false, pattern), |rest| (true, rest));
    // For each position in the text, whether the pattern so far can end there.
    let mut ends: Vec<bool> = (0..=text.len()).map(|position| position == 0 || !at_start).collect();
    while let [letter, rest @ ..] = pattern {
        let repeats = rest.first() == Some(&b'*');
        let mut next = if repeats { ends.clone() } else { vec![false; ends.len()] };
        for (position, found) in text.iter().enumerate() {
            next[position + 1] |=
                (if repeats { next[position] } else { ends[position] }) && (*letter == b'.' || letter == found);
        }
        (ends, pattern) = (next, &rest[usize::from(repeats)..]);
    }
    if at_end { ends[text.len()] } else { ends.contains(&true) }
}
