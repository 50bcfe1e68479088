//! `affine.if`.

use spirula_ir::prelude::*;

use super::applied::{parse_inputs_of, print_applied, store_operands};
use super::loops::print_body;
use super::validity::verify_operands;
use super::{Applied, Yield};
use crate::interfaces::RegionFlow;

const CONDITION: Key = Key::new("condition");

ops! {
    OPS;

    /// Runs its first region if the operands are a point of the set, and its second otherwise.
    If = "affine.if" (operands[*]: INDEX) -> (results[*]: ANY) attrs(condition: IntegerSetAttr)
        regions(then_region: SINGLE_BLOCK, else_region: MAYBE_EMPTY)
        { traits: RECURSIVE_EFFECTS | NO_REGION_ARGUMENTS, implicit_terminator: Yield, interfaces: &[&RegionFlow::Choice],
          parse: parse, print: print, verify: verify, canonicalize: simplify }
}

impl If {
    /// The map with a result for each constraint of the set.
    pub fn constraints(self, m: &Module) -> Applied {
        Applied { map: self.condition(m).map, operands: self.operands(m) }
    }
}

/// Whether a constraint holds where its expression has this `value`.
pub fn is_satisfied(value: i64, is_equality: bool) -> bool {
    if is_equality { value == 0 } else { value >= 0 }
}

fn parse(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let set = p.attr_of::<IntegerSetAttr>()?;
    state.add_operands("operands", parse_inputs_of(p, &set.map)?);
    state.set_attr(CONDITION, IntegerSetAttr::make(p, set));
    state.add_types("results", p.optional_arrow_types()?);
    p.terminated_region(state, "then_region", &[])?;
    if p.eat("else") {
        p.terminated_region(state, "else_region", &[])?;
    }
    p.attr_dict(state)
}

fn print(p: &mut Printer, op: If) {
    let m = p.module();
    p.write(" ");
    print_applied(p, m.attr(op, CONDITION).expect("the op has a set"), op.condition(m).map.dims, m.operands(op));
    p.optional_arrow_types(&m.result_types(op));
    print_body(p, op.0, 0);
    if m.entry_block(op.else_region(m)).is_some() {
        p.write(" else");
        print_body(p, op.0, 1);
    }
    p.attr_dict(op, &[CONDITION]);
}

fn verify(m: &Module, op: If) -> Result<()> {
    ensure!(
        m,
        op,
        m.results(op).is_empty() || m.entry_block(op.else_region(m)).is_some(),
        "must have an else block if defining values"
    );
    verify_operands(m, op.0, &op.constraints(m))
}

fn simplify(b: &mut Builder, op: If) -> bool {
    let Applied { map, operands } = op.constraints(b).simplified(b, op.0);
    let is_equality = op.condition(b).is_equality;
    let verdicts =
        || map.results.iter().zip(&*is_equality).map(|(it, &equality)| Some(is_satisfied(it.as_constant()?, equality)));
    if verdicts().any(|holds| holds == Some(false)) {
        return keep_only(b, op, op.else_region(b));
    } else if verdicts().all(|holds| holds == Some(true)) {
        return keep_only(b, op, op.then_region(b));
    }
    let idle = b
        .entry_block(op.else_region(b))
        .filter(|&block| b.results(op).is_empty() && b.first_op(block) == b.last_op(block));
    if let Some(block) = idle {
        b.erase_block(block);
    }
    let set = IntegerSetAttr::make(b, IntegerSet { map, is_equality });
    store_operands(b, op.0, (CONDITION, set), "operands", &operands) || idle.is_some()
}

/// Replaces the op with the ops of one of its regions.
fn keep_only(b: &mut Builder, op: If, region: Region) -> bool {
    let mut results = Values::new();
    if let Some(block) = b.entry_block(region) {
        let end = b.last_op(block).expect("the block has a terminator");
        results = b.operands(end).into();
        b.erase(end);
        b.inline_block(block, Point::Before(op.0), &[]);
    }
    b.replace(op, &results);
    true
}
