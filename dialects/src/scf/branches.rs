//! The ops that run one of their regions once.

use spirula_ir::prelude::*;

use super::canonicalize::{canonicalize_execute_region, canonicalize_if, canonicalize_switch, fold_if};
use super::{print_body, verify_yields_results};
use crate::interfaces::{RegionFlow, ensure_types};

const CASES: Key = Key::new("cases");
const NO_INLINE: Key = Key::new("no_inline");

ops! {
    OPS;

    /// Runs the first region if the condition holds, and else the second, which may be empty.
    If = "scf.if" (condition: I1) -> (results[*]: ANY) regions(then_region: SINGLE_BLOCK, else_region: MAYBE_EMPTY)
        { traits: RECURSIVE_EFFECTS | NO_REGION_ARGUMENTS | FORWARDS, implicit_terminator: Yield,
          interfaces: &[&RegionFlow::Choice], parse: parse_if, print: print_if, verify: verify_if,
          fold: fold_if, canonicalize: canonicalize_if }

    /// Runs the region of the case that equals its operand, or else the default one.
    IndexSwitch = "scf.index_switch" (arg: INDEX) -> (results[*]: ANY) attrs(cases: DenseI64ArrayAttr)
        regions(default_region: SINGLE_BLOCK, case_regions[*]: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | NO_REGION_ARGUMENTS | FORWARDS, implicit_terminator: Yield,
          interfaces: &[&RegionFlow::Choice], parse: parse_switch, print: print_switch, verify: verify_switch,
          canonicalize: canonicalize_switch }

    /// Runs its region, which may have several blocks.
    ExecuteRegion = "scf.execute_region" () -> (results[*]: ANY) flags(no_inline) regions(region: NON_EMPTY)
        { traits: RECURSIVE_EFFECTS | NO_REGION_ARGUMENTS | FORWARDS, interfaces: &[&RegionFlow::Choice],
          parse: parse_execute_region, print: print_execute_region, verify: verify_execute_region,
          canonicalize: canonicalize_execute_region }

    /// Ends a region, and hands values to the op around it.
    Yield = "scf.yield" (results[*]: ANY)
        { traits: PURE | RETURN_LIKE,
          parents: &["scf.for", "scf.if", "scf.while", "scf.index_switch", "scf.execute_region"],
          syntax: "attr-dict ($results^ `:` type($results))?" }
}

impl If {
    /// The block that runs if the condition holds.
    pub fn then_block(self, m: &Module) -> Block {
        m.body(self)
    }

    /// The block that runs otherwise, if there is one.
    pub fn else_block(self, m: &Module) -> Option<Block> {
        m.entry_block(self.else_region(m))
    }
}

fn parse_if(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("condition", p.operand()?);
    state.add_types("results", p.optional_arrow_types()?);
    p.terminated_region(state, "then_region", &[])?;
    if p.eat("else") {
        p.terminated_region(state, "else_region", &[])?;
    }
    p.attr_dict(state)
}

fn print_if(p: &mut Printer, op: If) {
    let m = p.module();
    let has_results = !op.results(m).is_empty();
    p.write(" ");
    p.value(op.condition(m));
    if has_results {
        p.list(" -> (", ")", op.results(m), |p, result| p.ty(m.ty(result)));
    }
    print_body(p, op.then_region(m), has_results);
    if op.else_block(m).is_some() {
        p.write(" else");
        print_body(p, op.else_region(m), has_results);
    }
    p.attr_dict(op, &[]);
}

fn verify_if(m: &Module, op: If) -> Result<()> {
    verify_yields_results(m, op.0, op.then_region(m))?;
    if op.else_block(m).is_some() {
        return verify_yields_results(m, op.0, op.else_region(m));
    }
    ensure!(m, op, op.results(m).is_empty(), "must have an else block if defining values");
    Ok(())
}

impl IndexSwitch {
    /// The region that runs if the operand is `key`.
    pub fn region_for(self, m: &Module, key: i64) -> Region {
        m.region(self, self.cases(m).iter().position(|&case| case == key).map_or(0, |index| index + 1))
    }
}

fn parse_switch(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("arg", p.operand()?);
    p.attr_dict(state)?;
    if p.eat("->") {
        state.add_types("results", p.types()?);
    }
    let mut cases = Ints::new();
    while p.eat("case") {
        cases.push(p.integer()?);
        state.add_region("case_regions", p.region(&[])?);
    }
    state.set_attr(CASES, DenseI64ArrayAttr::make(p, cases));
    p.expect("default")?;
    p.terminated_region(state, "default_region", &[])
}

fn print_switch(p: &mut Printer, op: IndexSwitch) {
    let m = p.module();
    p.write(" ");
    p.value(op.arg(m));
    p.attr_dict(op, &[CASES]);
    if !op.results(m).is_empty() {
        p.write(" -> ");
        p.types(&m.result_types(op));
    }
    p.write(" ");
    for (case, region) in op.cases(m).into_iter().zip(op.case_regions(m)) {
        p.newline();
        write!(p, "case {case}");
        print_body(p, region, true);
    }
    p.newline();
    p.write("default");
    let has_attrs = m.last_op(m.body(op)).is_some_and(|end| m.discardable_attrs(end).is_some());
    print_body(p, op.default_region(m), has_attrs || !op.results(m).is_empty());
}

fn verify_switch(m: &Module, op: IndexSwitch) -> Result<()> {
    let (mut cases, regions) = (op.cases(m), m.regions(op).len() - 1);
    ensure!(m, op, cases.len() == regions, "has {regions} case regions but {} case values", cases.len());
    cases.sort_unstable();
    if let Some(pair) = cases.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(m.op_error(op, format!("has duplicate case value: {}", pair[0])));
    }
    m.regions(op).iter().try_for_each(|&region| verify_yields_results(m, op.0, region))
}

impl ExecuteRegion {
    /// Whether the op around this one may hold its blocks.
    pub fn can_join_parent(self, m: &Module) -> bool {
        m.parent_op(self).is_some_and(|parent| m.has(parent, Traits::FUNCTION) || m.is::<ExecuteRegion>(parent))
    }
}

fn parse_execute_region(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_types("results", p.optional_arrow_types()?);
    if p.eat(NO_INLINE.name) {
        state.set_attr(NO_INLINE, Attr::UNIT);
    }
    state.add_region("region", p.region(&[])?);
    p.attr_dict(state)
}

fn print_execute_region(p: &mut Printer, op: ExecuteRegion) {
    let m = p.module();
    p.optional_arrow_types(&m.result_types(op));
    if op.no_inline(m) {
        p.write(" no_inline");
    }
    print_body(p, op.region(m), true);
    p.attr_dict(op, &[NO_INLINE]);
}

fn verify_execute_region(m: &Module, op: ExecuteRegion) -> Result<()> {
    let types = m.result_types(op);
    let ends = m.blocks(op.region(m)).filter_map(|block| m.last_op(block));
    ends.filter(|&end| m.has(end, Traits::RETURN_LIKE))
        .try_for_each(|end| ensure_types(m, op, "yielded values", m.operands(end), "its results", &types))
}
