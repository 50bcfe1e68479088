//! Which operands of a terminator go to which successor.

use std::ops::Range;

use super::OpDef;
use crate::{Ints, Key, Module, Op, Type, Value, Values};

/// Which operands of a terminator go to which successor.
#[derive(Clone, Copy)]
pub struct Branch {
    /// The positions of the operands for the successor at an index.
    pub operands: fn(&Module, Op, usize) -> Range<usize>,
    /// Replaces the operands for all successors.
    pub set_operands: fn(&mut Module, Op, &[Values]),
}

impl Branch {
    /// For an op whose last declared operands go to its successors, one each.
    pub const TRAILING_OPERANDS: Branch = Branch {
        operands: |m, op, index| m.operand_range(op, trailing_group(m.def(op), index)),
        set_operands: |m, op, passed| {
            for (index, values) in passed.iter().enumerate() {
                m.replace_group(op, trailing_group(m.def(op), index), values);
            }
        },
    };

    /// For a switch. Its declared operands are the flag, those for the first successor, and those for
    /// all others, which [`Branch::CASE_OPERAND_SEGMENTS`] shares out.
    pub const CASES: Branch = Branch { operands: case_operands, set_operands: set_case_operands };

    /// The attribute that says how many operands each case of a switch passes.
    pub const CASE_OPERAND_SEGMENTS: Key = Key::new("case_operand_segments");
}

fn trailing_group(def: &OpDef, successor: usize) -> usize {
    def.operands.len() - def.successors.len() + successor
}

/// The verifier asks before it has checked the segments, so the range is kept within the operands.
fn case_operands(m: &Module, op: Op, successor: usize) -> Range<usize> {
    let Some(case) = successor.checked_sub(1) else { return m.operand_range(op, 1) };
    let (all, segments) = (m.operand_range(op, 2), m.attr(op, Branch::CASE_OPERAND_SEGMENTS));
    let [start, end] = [case, case + 1].map(|cases| {
        let offset = segments.map_or(0, |segments| m.sum_of_first(segments, cases));
        all.start + offset.clamp(0, all.len() as i64) as usize
    });
    start.min(end)..end
}

fn set_case_operands(m: &mut Module, op: Op, passed: &[Values]) {
    let (default, cases) = passed.split_first().expect("a switch has a default");
    let segments = m.dense_array(Type::I32, &cases.iter().map(|values| values.len() as i64).collect::<Ints>());
    m.set_attr(op, Branch::CASE_OPERAND_SEGMENTS, segments);
    let all: Vec<Value> = cases.iter().flatten().copied().collect();
    m.set_operand_groups(op, &[&[m.operand(op, 0)], default, &all]);
}
