//! What a running program reports, as text: its `printf`s and its faults.
//!
//! It is here, and not in the engine, so that whoever launches our SPIR-V themselves can read it too.

mod printf;

use spirula_dialects::abi::{Event, ScalarType, Site, Status};
use spirula_ir::{Diagnostic, ErrorKind};

pub use self::printf::{Printed, printf};

/// What a kernel left in its status buffer.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The printed text.
    pub output: String,
    /// The first fault.
    pub fault: Option<Diagnostic>,
}

impl Report {
    /// Reads a status buffer after a launch.
    pub fn read(status: &Status, words: &[u32]) -> Report {
        let Some((header, rest)) = words.split_at_checked(status.first_record()) else { return Report::default() };
        let claimed = header[Status::CURSOR] as usize;
        let mut report = Report { output: String::new(), fault: first_fault(status, header) };
        let mut records = rest.iter().copied();
        while rest.len() - records.len() < claimed.min(Status::CAPACITY) {
            let Some(site) = records.next().and_then(|number| site(status, number)) else { break };
            let Event::Print { format, arguments } = &site.event else { break };
            let arguments: Vec<Printed> = arguments.iter().map(|&ty| printed(ty, &mut records)).collect();
            printf(&mut report.output, format, &arguments);
            if (Status::CAPACITY..claimed).contains(&(rest.len() - records.len())) {
                let full =
                    Diagnostic::error(site.loc, "the kernel printed more than its buffer holds, and the rest is lost");
                report.fault.get_or_insert(full.help("print from fewer threads, or in several launches"));
            }
        }
        report
    }
}

fn site(status: &Status, number: u32) -> Option<&Site> {
    status.sites.get(number.checked_sub(1)? as usize)
}

fn first_fault(status: &Status, header: &[u32]) -> Option<Diagnostic> {
    let site = site(status, header[Status::FAULT])?;
    let details = [0, 1, 2].map(|word| {
        let low = header[Status::DETAILS + word];
        header.get(Status::RECORDS + word).map_or((low as i32).into(), |&high| i64::from(high) << 32 | i64::from(low))
    });
    let (what, kind) = match &site.event {
        Event::Fault(fault) => (fault.describe(&details), fault.error_kind()),
        Event::Assertion(message) => (format!("assertion failed: {message}"), ErrorKind::Fault),
        Event::Print { .. } => return None,
    };
    let id @ [x, y, z] = [0, 1, 2].map(|axis| u64::from(header[Status::THREAD + axis]));
    let thread = match status.workgroup_size {
        Some(size) => describe_thread(id, size.map(u64::from)),
        None => format!("in the thread with global id ({x}, {y}, {z})"),
    };
    Some(Diagnostic::error(site.loc, format!("{what}, {thread}")).or_kind(kind))
}

fn printed(ty: ScalarType, words: &mut impl Iterator<Item = u32>) -> Printed {
    let mut word = || u128::from(words.next().unwrap_or(0));
    Printed::of(ty, if ty.bits(64) > 32 { word() | word() << 32 } else { word() })
}

/// Names a kernel's thread in a message, from its global id and the size of a block.
pub fn describe_thread(global_id: [u64; 3], block: [u64; 3]) -> String {
    let [group, thread] = [u64::checked_div, u64::checked_rem].map(|part| {
        let [x, y, z] = [0, 1, 2].map(|axis| part(global_id[axis], block[axis]).unwrap_or(0));
        format!("({x}, {y}, {z})")
    });
    format!("in block {group}, thread {thread}")
}
