//! The sites of status buffers as an attribute, so that they travel with a kernel's SPIR-V.

use spirula_ir::prelude::*;

use super::{EntryPoint, Event, ScalarType, Site, Status};
use crate::rt::Fault;

/// On a `spirv.module`, and among the properties of its `gpu.object`: what [`reports_attr`] makes.
pub const REPORTS: Key = Key::new("rt.reports");

/// Among the properties of a `gpu.object`: the text of its reflection file.
pub const REFLECTION: Key = Key::new("spirula.reflection");

/// For each entry point that has a status buffer, by name, the event of each site. `None` if there is none.
pub fn reports_attr(m: &mut Module, entries: &[EntryPoint]) -> Option<Attr> {
    let mut kernels = Vec::new();
    for entry in entries {
        let Some(status) = &entry.status else { continue };
        let events: Vec<Attr> = status.sites.iter().map(|site| write_event(m, &site.event)).collect();
        kernels.push((m.name(&entry.name), m.array_attr(&events)));
    }
    (!kernels.is_empty()).then(|| m.dictionary(kernels))
}

/// The status buffer that `reports` gives an entry point as read from a binary, if any: the last of
/// its buffers, with every site at `loc`.
pub fn reported_status(m: &Module, reports: Attr, entry: &EntryPoint, loc: Loc) -> Option<Status> {
    let (_, events) = m.entries(reports).iter().find(|&&(name, _)| m.str(name) == entry.name)?;
    let site = |&event| Some(Site { event: read_event(m, event)?, loc });
    let sites = m.as_array(*events)?.iter().map(site).collect::<Option<_>>()?;
    Some(Status {
        binding: entry.buffers.last()?.binding,
        sites,
        workgroup_size: entry.abi.workgroup_size,
        has_wide_details: false,
    })
}

/// A fault is its number, an assertion its message, and a print an array of its format and types.
fn write_event(m: &mut Module, event: &Event) -> Attr {
    match event {
        Event::Fault(fault) => m.int_attr(Type::I32, *fault as u32),
        Event::Assertion(message) => m.string_attr(message),
        Event::Print { format, arguments } => {
            let mut parts = vec![m.string_attr(format)];
            for argument in arguments {
                let ty = argument.to_type(m);
                parts.push(m.type_attr(ty));
            }
            m.array_attr(&parts)
        }
    }
}

fn read_event(m: &Module, event: Attr) -> Option<Event> {
    let text = |attr| m.as_string(attr).map(|text| m.str(text).to_owned());
    if let Some((&format, types)) = m.as_array(event).and_then(<[Attr]>::split_first) {
        let printable = |&ty| ScalarType::of(m, m.as_type(ty)?).filter(|ty| ty.bits(64) <= 64);
        let arguments = types.iter().map(printable).collect::<Option<_>>()?;
        return Some(Event::Print { format: text(format)?, arguments });
    }
    let fault = || Fault::from_bits(m.as_int(event)?.try_into().ok()?).map(Event::Fault);
    text(event).map(Event::Assertion).or_else(fault)
}
