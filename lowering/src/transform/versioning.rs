//! Loop versioning: a plain copy of a loop stands by for the rare inputs that fail a test.
//!
//! ```text
//! for i { check(i < n); .. }    =>    if passes { for i { .. } } else { for i { check(i < n); .. } }
//! ```

use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

/// On a branch that [`version`] made.
const VERSIONED: Key = Key::new("rt.versioned");

/// Lets a loop run only if `passes` holds, and otherwise a plain copy of it, which is taken to be rare.
/// Returns the copy.
pub(crate) fn version(m: &mut Module, each: scf::For, passes: Value) -> Op {
    let b = &mut Builder::before(m, each);
    let copy = b.clone_op(each, &mut Mapping::new());
    clear_marks(b, copy);
    let types = b.result_types(each);
    let branch = scf::If::build(b, passes, &types);
    b.swap_results(each, branch);
    for (region, op) in [(branch.then_region(b), each.0), (branch.else_region(b), copy)] {
        b.fill_region(region, &[], |b, _| {
            b.insert(op);
            scf::Yield::build(b, &b.results(op).to_values());
        });
    }
    rt::mark_likely(b, branch.0);
    b.set_attr(branch, VERSIONED, Attr::UNIT);
    copy
}

/// A branch that [`version`] made. Its else arm does the same as its then arm for all inputs, so its
/// condition may be made stricter.
pub(crate) fn as_versioned(m: &Module, op: Op) -> Option<scf::If> {
    m.cast(op).filter(|_| m.attr(op, VERSIONED).is_some())
}

/// Makes a loop and those inside it ordinary ones, so that they stay small.
pub(crate) fn clear_marks(m: &mut Module, each: Op) {
    rt::clear_loop_marks(m, each);
    m.walk(each, rt::clear_loop_marks);
}
