//! The run-time check, and what it says when it fails.

use spirula_ir::ErrorKind;
use spirula_ir::prelude::*;

use crate::interfaces::Guard;

enum_attr! {
    /// What a failed [`Check`] means; see [`Fault::describe`].
    pub enum Fault: Bare("rt.fault") {
        Index = 0 "index", Access = 1 "access", CopySize = 2 "copy_size",
        DivisionByZero = 3 "division_by_zero", DivisionOverflow = 4 "division_overflow",
        AllocationSize = 5 "allocation_size", View = 6 "view", Dimension = 7 "dimension",
        Rank = 8 "rank", RankLimit = 9 "rank_limit", Size = 10 "size", Stride = 11 "stride", Offset = 12 "offset",
        Assertion = 13 "assertion", Shape = 32 "shape", Slice = 33 "slice", Reshape = 34 "reshape",
    }
}

impl Fault {
    /// The most details that a check has.
    pub const MAX_DETAILS: usize = 3;

    /// The message, from the values of the check's details.
    pub fn describe(self, details: &[i64]) -> String {
        let [a, b, c] = std::array::from_fn(|position| details.get(position).copied().unwrap_or_default());
        match self {
            Fault::Index => format!("index {a} is out of bounds for dimension {c} of size {b}"),
            Fault::Access if c == 1 => format!("element {a} is out of bounds for an allocation of {b} elements"),
            Fault::Access => {
                format!("{c} elements from position {a} are out of bounds for an allocation of {b} elements")
            }
            Fault::CopySize => format!("dimension {c} has size {a} in the source of the copy, but {b} in its target"),
            Fault::DivisionByZero => "division by zero".into(),
            Fault::DivisionOverflow => "division overflows: the least integer is divided by -1".into(),
            Fault::AllocationSize if a < 0 => format!("cannot allocate a dimension of size {a}"),
            Fault::AllocationSize => "the allocation is too large to address".into(),
            Fault::View => "the view is out of bounds for its allocation".into(),
            Fault::Dimension => format!("dimension {a} is out of bounds for a memref of rank {b}"),
            Fault::Rank => format!("the memref has rank {a}, where rank {b} is expected"),
            Fault::RankLimit => format!("an unranked memref of rank {a} exceeds the limit of {b}"),
            Fault::Size => format!("dimension {c} has size {a}, where the type says {b}"),
            Fault::Stride => format!("dimension {c} has stride {a}, where the type says {b}"),
            Fault::Offset => format!("the memref has offset {a}, where the type says {b}"),
            Fault::Shape => format!("the shapes disagree: dimension {c} has size {a}, where the op needs {b}"),
            Fault::Slice => {
                format!("the slice reaches index {a}, which is out of bounds for dimension {c} of size {b}")
            }
            Fault::Reshape => format!("cannot arrange {a} elements in a shape that holds {b}"),
            Fault::Assertion => "assertion failed".into(),
        }
    }

    /// The kind of the error that reports it.
    pub fn error_kind(self) -> ErrorKind {
        match self {
            Fault::Index | Fault::Access | Fault::View => ErrorKind::OutOfBounds,
            _ => ErrorKind::Fault,
        }
    }

    /// Whether the op that follows the check must not run if it fails. The other faults are about
    /// the value of an op that does no harm by itself.
    pub fn guards_next_op(self) -> bool {
        use Fault::*;
        matches!(self, Index | Access | CopySize | DivisionByZero | DivisionOverflow)
    }
}

ops! {
    OPS;

    /// Ends the program with an error at this op's location, unless `ok` holds. The details and
    /// `reason` go into the message. In a kernel that runs on the CPU, `invocation` is the thread's global id.
    Check = "rt.check" (ok: I1, details[*]: INDEX, invocation[*]: INDEX) attrs(fault: Fault)
        optional(reason: StrAttr)
        { syntax: "$ok `,` $fault `` `(` $details `)` (`in` `(` $invocation^ `)`)? attr-dict",
          interfaces: &[&Guard], verify: verify_check, canonicalize: erase_if_passed }
}

impl Check {
    /// The message, from the values of its details.
    pub fn describe(self, m: &Module, details: &[i64]) -> String {
        let message = self.fault(m).describe(details);
        match self.reason(m) {
            Some(reason) => format!("{message}: {}", m.str(reason)),
            None => message,
        }
    }
}

fn verify_check(m: &Module, check: Check) -> Result<()> {
    ensure!(m, check, check.details(m).len() <= Fault::MAX_DETAILS, "takes at most {} details", Fault::MAX_DETAILS);
    ensure!(m, check, matches!(check.invocation(m).len(), 0 | 3), "names an invocation by three ids");
    Ok(())
}

fn erase_if_passed(b: &mut Builder, check: Check) -> bool {
    let passed = b.constant(check.ok(b)) == Some(Attr::TRUE);
    if passed {
        b.erase(check);
    }
    passed
}

/// Builds `rt` ops.
pub trait RtBuild {
    /// A [`Check`], unless `ok` is the constant `true`.
    fn check(&mut self, ok: Value, fault: Fault, details: &[Value]);
}

impl RtBuild for Builder<'_> {
    fn check(&mut self, ok: Value, fault: Fault, details: &[Value]) {
        if self.constant(ok) != Some(Attr::TRUE) {
            Check::build(self, ok, details, &[], fault);
        }
    }
}
