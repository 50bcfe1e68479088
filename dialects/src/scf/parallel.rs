//! `scf.parallel` and its reductions.

use spirula_ir::prelude::*;

use super::canonicalize::canonicalize_parallel;
use super::{Steps, print_body, terminator};
use crate::interfaces::{RegionFlow, ensure_types};

ops! {
    OPS;

    /// Runs its body for each point of a grid, in any order or at once. Each result is its initial
    /// value, combined with one value from each point.
    Parallel = "scf.parallel" (lower_bound[*]: INDEX, upper_bound[*]: INDEX, step[*]: INDEX, init_vals[*]: ANY)
        -> (results[*]: ANY) regions(region: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | ALLOCATION_SCOPE | FORWARDS, implicit_terminator: Reduce,
          interfaces: &[&RegionFlow::Parallel], parse: parse, print: print, verify: verify,
          canonicalize: canonicalize_parallel }

    /// Ends the body of a [`Parallel`]. For each operand, a region says how to combine two values.
    Reduce = "scf.reduce" (operands[*]: ANY) regions(reductions[*]: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | TERMINATOR | FORWARDS, parents: &["scf.parallel"],
          syntax: "(`(` $operands^ `:` type($operands) `)`)? $reductions attr-dict", verify: verify_reduce }

    /// Ends a region of a [`Reduce`], with the combined value.
    ReduceReturn = "scf.reduce.return" (result: ANY)
        { traits: PURE | TERMINATOR | FORWARDS,
          parents: &["scf.reduce"], syntax: "$result attr-dict `:` type($result)" }
}

impl Parallel {
    /// The range of each counter.
    pub fn dimensions(self, m: &Module) -> Vec<Steps<Value>> {
        Steps::zip([0, 1, 2].map(|group| m.operand_group(self.0, group)))
    }

    /// Replaces the ranges. The caller keeps the body's arguments in step.
    pub fn set_dimensions(self, b: &mut Builder, dimensions: &[Steps<Value>]) {
        let ([lower, upper, step], inits) = (Steps::unzip(dimensions), self.init_vals(b));
        b.set_operand_groups(self, &[&lower, &upper, &step, &inits]);
        b.modified(self);
    }

    /// The body's terminator.
    pub fn reduce_op(self, m: &Module) -> Reduce {
        Reduce(m.last_op(m.body(self)).expect("the block has a terminator"))
    }
}

fn parse(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let counters: Vec<Argument> = p.list("(", ")", |p| p.argument(Type::INDEX))?;
    for (index, keyword) in ["=", "to", "step"].into_iter().enumerate() {
        p.expect(keyword)?;
        state.add_operands(Part::Operand(index), p.within("(", ")", Parser::operand_list)?);
    }
    if p.eat("init") {
        state.add_operands("init_vals", p.within("(", ")", Parser::operand_list)?);
    }
    let types = p.optional_arrow_types()?;
    state.add_types("init_vals", types.iter().copied());
    state.add_types("results", types);
    p.terminated_region(state, "region", &counters)?;
    p.attr_dict(state)
}

fn print(p: &mut Printer, op: Parallel) {
    let m = p.module();
    p.list(" (", ")", m.arguments(m.body(op)).iter().copied(), Printer::value);
    for (group, opening) in [" = (", " to (", " step (", " init ("].into_iter().enumerate() {
        if let values @ [_, ..] = m.operand_group(op.0, group) {
            p.list(opening, ")", values.iter().copied(), Printer::value);
        }
    }
    p.optional_arrow_types(&m.result_types(op));
    print_body(p, op.region(m), true);
    p.attr_dict(op, &[OPERAND_SEGMENT_SIZES]);
}

fn verify(m: &Module, op: Parallel) -> Result<()> {
    let (steps, results) = (op.step(m), m.result_types(op));
    ensure!(m, op, !steps.is_empty(), "needs at least one dimension");
    let is_even = [op.lower_bound(m), op.upper_bound(m)].iter().all(|bounds| bounds.len() == steps.len());
    ensure!(m, op, is_even, "needs a lower bound, an upper bound and a step for each dimension");
    let is_positive = |&step: &Value| m.constant_int(step).is_none_or(|step| step > 0);
    ensure!(m, op, steps.iter().all(is_positive), "constant step operand must be positive");
    ensure_types(m, op, "counters", m.arguments(m.body(op)), "its steps", &m.types_of(steps))?;
    ensure_types(m, op, "initial values", &op.init_vals(m), "its results", &results)?;
    ensure_types(
        m,
        op,
        "reduced values",
        m.operands(terminator::<Reduce>(m, op, op.region(m))?),
        "its results",
        &results,
    )
}

fn verify_reduce(m: &Module, op: Reduce) -> Result<()> {
    let (values, regions) = (m.operands(op), m.regions(op));
    ensure!(m, op, values.len() == regions.len(), "has {} operands, but {} regions", values.len(), regions.len());
    for (&value, &region) in values.iter().zip(regions) {
        let (end, ty) = (terminator::<ReduceReturn>(m, op, region)?, m.ty(value));
        let arguments = m.entry_block(region).map_or(&[][..], |block| m.arguments(block));
        ensure_types(m, op, "block arguments", arguments, "the two values to combine", &[ty, ty])?;
        ensure_types(m, end, "operands", m.operands(end), "the reduced values", &[ty])?;
    }
    Ok(())
}
