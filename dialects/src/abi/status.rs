//! The buffer through which a kernel on a GPU reports faults and prints.

use spirula_ir::Loc;

use super::{Binding, ScalarType};
use crate::rt::Fault;

/// What a [`Site`] reports.
#[derive(Clone, Debug)]
pub enum Event {
    /// A check failed.
    Fault(Fault),
    /// A `cf.assert` with this message failed.
    Assertion(String),
    /// A `gpu.printf` ran.
    Print {
        /// The format, as C's `printf` reads it.
        format: String,
        /// The type of each argument. Those of more than 32 bits take two words, the low one first.
        arguments: Vec<ScalarType>,
    },
}

/// A place in a kernel that writes to the status buffer.
#[derive(Clone, Debug)]
pub struct Site {
    /// What it reports.
    pub event: Event,
    /// Where it is in the module that was compiled.
    pub loc: Loc,
}

/// A storage buffer of 32-bit words, and the table that gives them meaning. Sites count from 1.
///
/// | Words | Hold |
/// |---|---|
/// | 0 | the site of the first fault, or 0 |
/// | 1 to 3 | that fault's details |
/// | 4 to 6 | the global id of the thread that met it |
/// | 7 | how many words of records were claimed |
/// | 8 on | a record for each `gpu.printf`: its site, then its arguments |
#[derive(Clone, Debug)]
pub struct Status {
    /// Where to bind the buffer.
    pub binding: Binding,
    /// The places that write to it.
    pub sites: Vec<Site>,
    /// The kernel's workgroup size, if it is fixed. With it, a fault names its block and thread.
    pub workgroup_size: Option<[u32; 3]>,
    /// Whether the high words of the fault's details come before the records. Only the kernels that a
    /// device compiles for itself have those.
    pub has_wide_details: bool,
}

impl Status {
    /// The word that holds the site of the first fault.
    pub const FAULT: usize = 0;
    /// The first word of the fault's details.
    pub const DETAILS: usize = 1;
    /// The first word of the faulting thread's global id.
    pub const THREAD: usize = 4;
    /// The word that counts the words of records.
    pub const CURSOR: usize = 7;
    /// The first word after the header.
    pub const RECORDS: usize = 8;
    /// A record is written only if it starts within this many words of the first.
    pub const CAPACITY: usize = 1 << 20;
    /// The bytes that must be zero before a launch.
    pub const HEADER_BYTES: usize = 4 * Self::RECORDS;

    /// The word at which the first record starts.
    pub fn first_record(&self) -> usize {
        Self::RECORDS + if self.has_wide_details { Self::THREAD - Self::DETAILS } else { 0 }
    }

    /// Whether the kernel may print.
    pub fn prints(&self) -> bool {
        self.sites.iter().any(|site| matches!(site.event, Event::Print { .. }))
    }

    /// The size of the buffer.
    pub fn bytes(&self) -> usize {
        let records = self.sites.iter().filter_map(|site| match &site.event {
            Event::Print { arguments, .. } => Some(Self::CAPACITY + 2 * arguments.len()),
            _ => None,
        });
        4 * (self.first_record() + records.max().unwrap_or(0))
    }
}
