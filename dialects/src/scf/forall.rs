//! `scf.forall`.

use spirula_ir::prelude::*;

use super::canonicalize::canonicalize_forall;
use super::{Steps, add_assigned, print_body, terminator};
use crate::interfaces::{RegionFlow, ensure_types};
use crate::shapes::{self, Mixed};
use crate::tensor::{ParallelInsertSlice, RANKED_TENSOR};

/// The static parts of the lower bounds, the upper bounds and the steps. Their dynamic parts are
/// the declared operands at the same positions.
const STATIC_PARTS: [Key; 3] = [Key::new("staticLowerBound"), Key::new("staticUpperBound"), Key::new("staticStep")];

ops! {
    OPS;

    /// Runs its body for each point of a grid, in any order or at once. A `mapping` names the
    /// processors that each dimension is meant for.
    Forall = "scf.forall"
        (dynamic_lower_bound[*]: INDEX, dynamic_upper_bound[*]: INDEX, dynamic_step[*]: INDEX, outputs[*]: RANKED_TENSOR)
        -> (results[*]: ANY)
        attrs(
            static_lower_bound = "staticLowerBound": DenseI64ArrayAttr,
            static_upper_bound = "staticUpperBound": DenseI64ArrayAttr,
            static_step = "staticStep": DenseI64ArrayAttr,
        )
        optional(mapping: ArrayAttr) regions(region: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | ALLOCATION_SCOPE | FORWARDS, implicit_terminator: InParallel,
          interfaces: &[&RegionFlow::Parallel], parse: parse, print: print, verify: verify,
          canonicalize: canonicalize_forall }

    /// Ends the body of a [`Forall`]. It holds the tensor ops that write to the shared outputs.
    InParallel = "scf.forall.in_parallel" () regions(region: SINGLE_BLOCK)
        { traits: PURE | TERMINATOR | NO_TERMINATOR | GRAPH | FORWARDS, parents: &["scf.forall"],
          parse: parse_in_parallel, print: print_in_parallel, verify: verify_in_parallel }
}

impl Forall {
    fn static_parts(self, m: &Module) -> [Ints; 3] {
        [self.static_lower_bound(m), self.static_upper_bound(m), self.static_step(m)]
    }

    fn parts(self, m: &Module) -> [shapes::MixedList; 3] {
        let statics = self.static_parts(m);
        [0, 1, 2].map(|part| shapes::mixed(&statics[part], m.operand_group(self.0, part)))
    }

    /// The range of each counter.
    pub fn dimensions(self, m: &Module) -> Vec<Steps<Mixed>> {
        Steps::zip(self.parts(m).each_ref().map(|list| &list[..]))
    }

    /// Replaces the ranges. The caller keeps the body's arguments in step.
    pub fn set_dimensions(self, b: &mut Builder, dimensions: &[Steps<Mixed>]) {
        let (parts, outputs) = (Steps::unzip(dimensions).map(|list| shapes::unmix(&list)), self.outputs(b));
        b.set_operand_groups(self, &[&parts[0].1, &parts[1].1, &parts[2].1, &outputs]);
        for (key, (statics, _)) in STATIC_PARTS.into_iter().zip(parts) {
            let statics = DenseI64ArrayAttr::make(b, statics);
            b.set_attr(self, key, statics);
        }
    }
}

/// Reads `(%dynamic, 4)` as the lower bounds, the upper bounds or the steps.
fn parse_part(p: &mut Parser, state: &mut OpState, part: usize) -> Result<()> {
    shapes::parse_mixed(p, state, ["(", ")"], Part::Operand(part), STATIC_PARTS[part])
}

fn parse(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let mut arguments: Vec<Argument> = p.list("(", ")", |p| p.argument(Type::INDEX))?;
    if p.eat("in") {
        parse_part(p, state, 1)?;
        for (part, value) in [(0, 0), (2, 1)] {
            state.set_attr(STATIC_PARTS[part], DenseI64ArrayAttr::make(p, Ints::from_elem(value, arguments.len())));
        }
    } else {
        for (part, keyword) in ["=", "to", "step"].into_iter().enumerate() {
            p.expect(keyword)?;
            parse_part(p, state, part)?;
        }
    }
    if p.eat("shared_outs") {
        let (assignments, types) = (p.assignments()?, p.optional_arrow_types()?);
        arguments.extend(add_assigned(state, "outputs", &assignments, &types)?);
        state.add_types("results", types);
    }
    p.terminated_region(state, "region", &arguments)?;
    p.attr_dict(state)
}

fn print(p: &mut Printer, op: Forall) {
    let m = p.module();
    let [lower, upper, step] = op.parts(m);
    let (counters, outputs) = m.arguments(m.body(op)).split_at(upper.len());
    let print_part = |p: &mut Printer, opening, list: &[Mixed]| shapes::print_mixed(p, [opening, ")"], list);
    p.list(" (", ")", counters.iter().copied(), Printer::value);
    if lower.iter().all(|bound| bound.known(m) == Some(0)) && step.iter().all(|step| step.known(m) == Some(1)) {
        print_part(p, " in (", &upper);
    } else {
        print_part(p, " = (", &lower);
        print_part(p, " to (", &upper);
        print_part(p, " step (", &step);
    }
    if !outputs.is_empty() {
        p.write(" shared_outs");
        p.assignments(outputs, &op.outputs(m));
        p.list(" -> (", ")", outputs, |p, &output| p.ty(m.ty(output)));
    }
    print_body(p, op.region(m), !outputs.is_empty());
    p.attr_dict(op, &[STATIC_PARTS[0], STATIC_PARTS[1], STATIC_PARTS[2], OPERAND_SEGMENT_SIZES]);
}

fn verify(m: &Module, op: Forall) -> Result<()> {
    let (statics, results) = (op.static_parts(m), m.result_types(op));
    let rank = statics[0].len();
    for (part, list) in statics.iter().enumerate() {
        let (name, dynamic) = (STATIC_PARTS[part].name, shapes::count_dynamic(list));
        ensure!(m, op, list.len() == rank, "expects {rank} entries in '{name}', but has {}", list.len());
        ensure!(m, op, dynamic == m.operand_group(op.0, part).len(), "expects {dynamic} operands for '{name}'");
    }
    ensure_types(m, op, "shared outputs", &op.outputs(m), "its results", &results)?;
    let arguments: Types = std::iter::repeat_n(Type::INDEX, rank).chain(results).collect();
    ensure_types(m, op, "block arguments", m.arguments(m.body(op)), "its counters and results", &arguments)?;
    if let Some(mapping) = op.mapping(m).filter(|mapping| !mapping.is_empty()) {
        let names: Vec<String> = mapping.iter().map(|&processor| m.show(processor)).collect();
        ensure!(
            m,
            op,
            names.iter().all(|name| name.starts_with('#')),
            "expects device mapping attributes in 'mapping'"
        );
        let mapped = names.iter().filter(|name| !name.starts_with("#gpu.mask")).count();
        ensure!(m, op, mapped == rank, "maps {mapped} dimensions, but has {rank}");
    }
    terminator::<InParallel>(m, op, op.region(m)).map(drop)
}

fn parse_in_parallel(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let region = p.region(&[])?;
    if p.entry_block(region).is_none() {
        p.append_block(region, &[]);
    }
    state.add_region("region", region);
    p.attr_dict(state)
}

fn print_in_parallel(p: &mut Printer, op: InParallel) {
    print_body(p, op.region(p.module()), true);
    p.attr_dict(op, &[]);
}

fn verify_in_parallel(m: &Module, op: InParallel) -> Result<()> {
    let is_shared = |dest| m.defining_op(dest).is_none() && m.defining_block(dest) == m.parent_block(op);
    let writes = |inner| match m.cast::<ParallelInsertSlice>(inner) {
        Some(insert) => is_shared(insert.dest(m)),
        None => m.is::<builtin::Unregistered>(inner),
    };
    ensure!(m, op, m.children(op).all(writes), "may hold only ops that write to the shared outputs");
    Ok(())
}
