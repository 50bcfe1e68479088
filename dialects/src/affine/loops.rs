//! `affine.for`, and the terminator of every affine region.

use spirula_ir::prelude::*;

use super::Applied;
use super::applied::{parse_inputs_of, print_applied};
use super::validity::verify_operands;
use crate::interfaces::{RegionFlow, simplify_carried};

ops! {
    OPS;

    /// Counts from the greatest result of one map up to, but not including, the least result of another.
    For = "affine.for" (lower_bound_operands[*]: INDEX, upper_bound_operands[*]: INDEX, inits[*]: ANY) -> (results[*]: ANY)
        attrs(lower_bound_map = "lowerBoundMap": AffineMapAttr, upper_bound_map = "upperBoundMap": AffineMapAttr, step: IndexAttr)
        regions(region: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | ALLOCATION_SCOPE, implicit_terminator: Yield, interfaces: &[&RegionFlow::Counted],
          parse: parse, print: print, verify: verify, canonicalize: simplify }

    /// Ends an affine region, and hands its operands to the op around it.
    Yield = "affine.yield" (operands[*]: ANY)
        { traits: PURE | RETURN_LIKE, parents: &["affine.for", "affine.if", "affine.parallel"],
          syntax: "attr-dict ($operands^ `:` type($operands))?", verify: verify_yield }
}

/// What differs between the two bounds.
#[derive(Clone, Copy)]
struct Side {
    key: Key,
    operands: &'static str,
    /// The word before a map of several results.
    keyword: &'static str,
}

const LOWER: Side = Side { key: Key::new("lowerBoundMap"), operands: "lower_bound_operands", keyword: "max" };
const UPPER: Side = Side { key: Key::new("upperBoundMap"), operands: "upper_bound_operands", keyword: "min" };
const STEP: Key = Key::new("step");

impl For {
    /// The map whose greatest result is the first value of the counter.
    pub fn lower_bound(self, m: &Module) -> Applied {
        Applied { map: self.lower_bound_map(m), operands: self.lower_bound_operands(m) }
    }

    /// The map whose least result the counter stays below.
    pub fn upper_bound(self, m: &Module) -> Applied {
        Applied { map: self.upper_bound_map(m), operands: self.upper_bound_operands(m) }
    }

    /// How often the body runs, if the bounds are constants.
    pub fn trip_count(self, m: &Module) -> Option<u64> {
        let (lower, upper) = (self.lower_bound_map(m).as_constant()?, self.upper_bound_map(m).as_constant()?);
        Some(upper.max(lower).abs_diff(lower).div_ceil(self.step(m) as u64))
    }
}

fn parse_bound(p: &mut Parser, state: &mut OpState, side: Side) -> Result<()> {
    let (loc, has_keyword) = (p.loc(), p.eat(side.keyword));
    let map = if p.at("%") {
        state.add_operand(side.operands, p.operand()?);
        AffineMap::new(0, 1, [AffineExpr::Symbol(0)])
    } else {
        let bound = p.typed_attr(Type::INDEX)?;
        if let Some(map) = AffineMapAttr::read(p, bound) {
            state.add_operands(side.operands, parse_inputs_of(p, &map)?);
            map
        } else {
            let expected = || Diagnostic::error(loc, "expected valid affine map representation for loop bounds");
            AffineMap::constant(p.as_int(bound).ok_or_else(expected)?)
        }
    };
    if map.results.len() > 1 && !has_keyword {
        return Err(Diagnostic::error(
            loc,
            format!("loop bound affine map with multiple results requires '{}' prefix", side.keyword),
        ));
    }
    state.set_attr(side.key, AffineMapAttr::make(p, map));
    Ok(())
}

fn parse(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let mut arguments = vec![p.argument(Type::INDEX)?];
    p.expect("=")?;
    parse_bound(p, state, LOWER)?;
    p.expect("to")?;
    parse_bound(p, state, UPPER)?;
    let step = if p.eat("step") { p.attr_of::<IndexAttr>()? } else { 1 };
    state.set_attr(STEP, IndexAttr::make(p, step));
    if p.eat("iter_args") {
        let (carried, types) = (p.assignments()?, p.arrow_types()?);
        if carried.len() != types.len() {
            return Err(state.error("mismatch between the number of loop-carried values and results"));
        }
        for ((mut argument, init), ty) in carried.into_iter().zip(types) {
            argument.ty = ty;
            arguments.push(argument);
            state.add_operand("inits", init);
            state.add_type("inits", ty);
            state.add_type("results", ty);
        }
    }
    p.terminated_region(state, "region", &arguments)?;
    p.attr_dict(state)
}

/// Writes a blank and a region, with its `affine.yield` only if the op has results.
pub(super) fn print_body(p: &mut Printer, op: Op, region: usize) {
    let m = p.module();
    p.write(" ");
    p.region(m.region(op, region), RegionStyle::NO_ARGUMENTS.with_terminators(!m.results(op).is_empty()));
}

fn print_bound(p: &mut Printer, op: For, side: Side, bound: Applied) {
    match (&*bound.map.results, bound.map.dims, &*bound.operands) {
        ([AffineExpr::Constant(value)], _, []) => write!(p, "{value}"),
        ([AffineExpr::Symbol(_)], 0, &[only]) => p.value(only),
        (results, dims, operands) => {
            if results.len() != 1 {
                write!(p, "{} ", side.keyword);
            }
            print_applied(p, p.module().attr(op, side.key).expect("the loop has its bounds"), dims, operands);
        }
    }
}

fn print(p: &mut Printer, op: For) {
    let m = p.module();
    let arguments = m.arguments(m.body(op));
    p.write(" ");
    p.value(arguments[0]);
    p.argument_location(arguments[0]);
    p.write(" = ");
    print_bound(p, op, LOWER, op.lower_bound(m));
    p.write(" to ");
    print_bound(p, op, UPPER, op.upper_bound(m));
    if op.step(m) != 1 {
        write!(p, " step {}", op.step(m));
    }
    if arguments.len() > 1 {
        p.write(" iter_args");
        p.assignments(&arguments[1..], &op.inits(m));
        p.list(" -> (", ")", m.result_types(op), Printer::ty);
    }
    print_body(p, op.0, 0);
    p.attr_dict(op, &[LOWER.key, UPPER.key, STEP]);
}

fn verify(m: &Module, op: For) -> Result<()> {
    ensure!(m, op, op.step(m) > 0, "expected step to be a positive integer, got {}", op.step(m));
    for bound in [op.lower_bound(m), op.upper_bound(m)] {
        ensure!(m, op, !bound.map.results.is_empty(), "expected each bound's map to have at least one result");
        verify_operands(m, op.0, &bound)?;
    }
    let (arguments, results) = (m.types_of(m.arguments(m.body(op))), m.result_types(op));
    ensure!(
        m,
        op,
        arguments.first() == Some(&Type::INDEX),
        "expected body to have a single index argument for the induction variable"
    );
    ensure!(m, op, m.types_of(op.inits(m)) == results, "mismatch between the loop-carried values and results");
    ensure!(m, op, arguments[1..] == *results, "mismatch between the basic block args and results");
    Ok(())
}

fn verify_yield(m: &Module, op: Op) -> Result<()> {
    let results = m.result_types(m.parent_op(op).expect("the op has its parent"));
    ensure!(
        m,
        op,
        results.len() == m.operands(op).len(),
        "parent of yield must have same number of results as the yield operands"
    );
    ensure!(m, op, results == m.operand_types(op), "types mismatch between yield op and its parent");
    Ok(())
}

fn simplify(b: &mut Builder, op: For) -> bool {
    let mut changed = false;
    for (side, bound) in [(LOWER, op.lower_bound(b)), (UPPER, op.upper_bound(b))] {
        changed |=
            bound.simplified(b, op.0).deciding_results(side.key == UPPER.key).store(b, op.0, side.key, side.operands);
    }
    let body = b.body(op);
    let only_yields = b.first_op(body).filter(|&first| b.is::<Yield>(first));
    let results = match (op.trip_count(b), only_yields) {
        (Some(0), _) => Some(op.inits(b)),
        (Some(_), Some(end)) if !b.operands(end).iter().any(|&it| b.is_defined_inside(it, op)) => {
            Some(b.operands(end).into())
        }
        _ => None,
    };
    match results {
        Some(results) => b.replace(op, &results),
        None => return changed | simplify_carried(b, op.0),
    }
    true
}
