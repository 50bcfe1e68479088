//! Says for each hot loop whether it got threads and lanes, and if not, why not.
//!
//! It reads the decisions of the other passes off the IR, after threads are spread and before loops are widened.
//! A loop of the source may have become several by then, which share its location.

use rustc_hash::FxHashSet;
use spirula_dialects::rt::{self, Parallelism};
use spirula_dialects::{func, scf};
use spirula_ir::prelude::*;

use crate::analysis::accesses::first_opaque_op;
use crate::analysis::ranges::Ranges;
use crate::analysis::recurrences::recurrences;
use crate::analysis::reductions::reductions;
use crate::analysis::trips::is_loop;
use crate::analysis::trips::{is_hot, is_rare, is_regular};

const RECURRENT: &str = "each iteration needs a value from the one before";

/// On a loop: why the loop optimizer did not let it have threads or lanes, in words.
const OBSTACLE: Key = Key::new("rt.obstacle");

pub(super) const PASS: PassDef =
    PassDef::new("cpu-remarks", "Says for each hot loop whether it got threads and lanes", |m, root, options| {
        remark_on_loops(m, root, [options.flag("no-threads", false)?, options.flag("no-lanes", false)?]);
        Ok(())
    })
    .with_options(&[
        ("no-threads", "The pipeline spreads no loop over threads"),
        ("no-lanes", "The pipeline widens no loop"),
    ]);

/// Leaves the reason for which a loop gets less than it might, for its remark.
pub(super) fn note_obstacle(m: &mut Module, each: scf::For, reason: &str) {
    let reason = m.string_attr(reason);
    m.set_attr(each, OBSTACLE, reason);
}

/// "line 12", for a reason.
pub(super) fn line_of(m: &Module, op: impl Into<Op>) -> String {
    m.position(m.loc(op)).map_or_else(|| "an unknown line".to_owned(), |position| format!("line {}", position.line))
}

fn remark_on_loops(m: &mut Module, root: Op, [no_threads, no_lanes]: [bool; 2]) {
    let workers: FxHashSet<Name> = m.find_all::<rt::Spread>(root).into_iter().map(|spread| spread.callee(m)).collect();
    let (mut ranges, mut loops) = (Ranges::default(), Vec::new());
    for function in m.find_all::<func::Func>(root) {
        let is_worker = workers.contains(&function.sym_name(m));
        for op in m.descendants(function).filter(|&op| is_loop(m, op) && !is_rare(m, op)) {
            let outermost = m.ancestors(op).filter(|&outer| is_loop(m, outer)).last().unwrap_or(op);
            if is_worker || is_hot(m, &mut ranges, outermost) {
                loops.push(Loop { op, spread: is_worker.then_some(outermost) });
            }
        }
    }
    loops.sort_by_cached_key(|it| m.position(m.loc(it.op)).map(|position| (position.line, position.column)));
    let remark = |copies: &[Loop]| {
        let (why_no_threads, why_no_lanes) = (copies[0].why_no_threads(m), copies[0].why_no_lanes(m));
        let threads = match copies.iter().any(|it| it.spread == Some(it.op)) {
            true => "threads".to_owned(),
            false if no_threads => "no threads, as they are turned off".to_owned(),
            false => format!("no threads, as {why_no_threads}"),
        };
        let lanes = match copies.iter().filter_map(|it| rt::lanes(m, it.op)).max() {
            Some(count) => format!("{count} lanes"),
            None if no_lanes => "no lanes, as they are turned off".to_owned(),
            None if threads.ends_with(&why_no_lanes) => "no lanes, for the same reason".to_owned(),
            None => format!("no lanes, as {why_no_lanes}"),
        };
        (m.loc(copies[0].op), format!("{threads}; {lanes}"))
    };
    let remarks: Vec<(Loc, String)> = loops.chunk_by(|x, y| m.loc(x.op) == m.loc(y.op)).map(remark).collect();
    remarks.into_iter().for_each(|(loc, text)| m.remark(loc, text));
}

struct Loop {
    op: Op,
    /// The loop that is spread over threads, if this is it or lies inside it.
    spread: Option<Op>,
}

impl Loop {
    fn why_no_threads(&self, m: &Module) -> String {
        if let Some(outer) = self.spread {
            return format!("the loop at {} has them", line_of(m, outer));
        }
        self.obstacle(m, Parallelism::of(m, self.op).threads).unwrap_or_else(|| {
            match reductions(m, scf::For(self.op)) {
                Some(all) if all.iter().any(|it| m.is_float(m.ty(it.term))) => {
                    "it reduces floats, whose order is kept".to_owned()
                }
                Some(_) => "it has too little work".to_owned(),
                None => RECURRENT.to_owned(),
            }
        })
    }

    fn why_no_lanes(&self, m: &Module) -> String {
        let has_lanes = |&op: &Op| m.is::<scf::For>(op) && rt::lanes(m, op).is_some();
        if let Some(other) = m.ancestors(self.op).chain(m.descendants(self.op)).find(has_lanes) {
            return format!("the loop at {} has them", line_of(m, other));
        }
        self.obstacle(m, rt::may_run_in_lockstep(m, self.op))
            .unwrap_or_else(|| "scalar code is estimated to be faster".to_owned())
    }

    /// What stands in the way, given whether the loop's mark allows what is asked about.
    fn obstacle(&self, m: &Module, is_allowed: bool) -> Option<String> {
        let Some(each) = m.cast::<scf::For>(self.op) else {
            return Some("its trip count is not known ahead".to_owned());
        };
        if !is_regular(m, each) {
            return Some("it does not count up by a constant step".to_owned());
        }
        if !is_allowed {
            let noted = m.attr_value::<StrAttr>(each.0, OBSTACLE).map(|reason| m.str(reason).to_owned());
            let opaque =
                || first_opaque_op(m, each).map(|op| format!("'{}' at {} has effects", m.op_name(op), line_of(m, op)));
            return noted.or_else(opaque).or_else(|| Some("its accesses could not be analysed".to_owned()));
        }
        recurrences(m, each).is_none().then(|| RECURRENT.to_owned())
    }
}
