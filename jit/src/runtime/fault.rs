//! Why a call stopped, and the error that says so.

use spirula_backend::report::describe_thread;
use spirula_dialects::{cf, rt};
use spirula_ir::{Error, ErrorKind, Handle, Module, Op};

use super::{CancelToken, Context, stack};

/// The low bits of a failed routine's status. The rest name an op.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Check = 1,
    Assertion,
    Unreachable,
    PoisonCalled,
    Step,
    MisalignedAtomic,
    StackOverflow,
    Cancelled,
    /// The runtime left an error in the context.
    Service,
}

impl Stop {
    const BITS: u32 = 4;
    const ALL: &[Self] = {
        use Stop::*;
        &[Check, Assertion, Unreachable, PoisonCalled, Step, MisalignedAtomic, StackOverflow, Cancelled, Service]
    };

    /// The status for a stop at `op`.
    pub(crate) fn at(self, op: Op) -> u64 {
        (op.index() as u64) << Self::BITS | self as u64
    }
}

/// What a failed routine left behind.
pub(crate) struct Fault {
    pub(super) status: u64,
    pub(super) details: [i64; Context::MAX_DETAILS],
    pub(super) error: Option<Error>,
}

impl Fault {
    /// The error for the user. In a kernel, `block` is the workgroup size of the launch.
    #[cold]
    pub(crate) fn explain(self, m: &Module, block: Option<[u64; 3]>, cancel: Option<&CancelToken>) -> Error {
        let op = Op::from_index((self.status >> Stop::BITS) as usize);
        let error = match Stop::ALL[(self.status as usize & ((1 << Stop::BITS) - 1)) - 1] {
            Stop::Check => rt::Check(op).fault(m).error_kind().error(self.failed_check(m, rt::Check(op), block)),
            Stop::Assertion => Error::new(format!("assertion failed: {}", m.str(cf::Assert(op).msg(m)))),
            Stop::Unreachable => Error::new("the program reached an op that is marked as unreachable"),
            Stop::PoisonCalled => Error::new("the called function is a poison value"),
            Stop::Step => Error::new("the step of this loop is not positive"),
            Stop::MisalignedAtomic => Error::new("the element of an atomic op is not aligned to its size"),
            Stop::StackOverflow => stack::overflow(),
            Stop::Cancelled => CancelToken::error(cancel),
            Stop::Service => self.error.expect("a service that fails leaves its error"),
        };
        let error = error.or_kind(ErrorKind::Fault);
        if error.position().is_some() { error } else { m.report(error.at(m.loc(op))) }
    }

    fn failed_check(&self, m: &Module, check: rt::Check, block: Option<[u64; 3]>) -> String {
        let (details, rest) = self.details.split_at(check.details(m).len());
        let message = check.describe(m, details);
        let Some(block) = block.filter(|_| check.invocation(m).len() == 3) else { return message };
        format!("{message}, {}", describe_thread([0, 1, 2].map(|axis| rest[axis] as u64), block))
    }
}
