//! `affine.parallel`.

use std::ops::Range;

use spirula_ir::prelude::*;

use super::loops::print_body;
use super::validity::verify_operands;
use super::{Applied, Yield};
use crate::arith::AtomicRmwKind;
use crate::eval::{IntOp, Operation};
use crate::interfaces::RegionFlow;

attr_kinds! {
    /// How many results of a map belong to each counter, as `dense<[2, 1]> : tensor<2xi32>`.
    pub GroupSizes: Ints = "32-bit signless integer elements" {
        read: |m, attr| {
            let dense = m.as_dense(attr).filter(|dense| m.element_type(dense.ty) == Type::I32)?;
            let count = m.element_count(dense.ty).filter(|&count| count <= 1 << 16)?;
            Some((0..count as usize).map(|at| m.dense_int(dense, at) as i64).collect())
        },
        make: |m, sizes| {
            let ty = m.tensor_type(&[sizes.len() as i64], Type::I32);
            m.dense_attr(ty, sizes.iter().map(|&size| size as u128))
        },
    }
}

ops! {
    OPS;

    /// Runs its body for each point of a box, in any order, and combines what it yields.
    Parallel = "affine.parallel" (map_operands[*]: INDEX) -> (results[*]: ANY)
        attrs(reductions: ArrayOf<AtomicRmwKind>,
              lower_bounds_map = "lowerBoundsMap": AffineMapAttr, lower_bounds_groups = "lowerBoundsGroups": GroupSizes,
              upper_bounds_map = "upperBoundsMap": AffineMapAttr, upper_bounds_groups = "upperBoundsGroups": GroupSizes,
              steps: ArrayOf<I64Attr>)
        regions(region: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | ALLOCATION_SCOPE, implicit_terminator: Yield, interfaces: &[&RegionFlow::Parallel],
          parse: parse, print: print, verify: verify, canonicalize: simplify }
}

const LOWER: [Key; 2] = [Key::new("lowerBoundsMap"), Key::new("lowerBoundsGroups")];
const UPPER: [Key; 2] = [Key::new("upperBoundsMap"), Key::new("upperBoundsGroups")];
const STEPS: Key = Key::new("steps");
const REDUCTIONS: Key = Key::new("reductions");

/// The lower or the upper bounds of all counters.
pub struct Bounds {
    /// The candidates for each counter's bound, one counter after another.
    pub applied: Applied,
    /// How many candidates each counter has.
    pub groups: Ints,
}

impl Bounds {
    /// The positions of each counter's candidates among the map's results.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.groups.iter().scan(0, |end, &size| {
            *end += size as usize;
            Some(*end - size as usize..*end)
        })
    }
}

impl Parallel {
    /// Each counter starts at the greatest of its candidates.
    pub fn lower_bounds(self, m: &Module) -> Bounds {
        let map = self.lower_bounds_map(m);
        let operands = &m.operands(self)[..map.inputs()];
        Bounds { applied: Applied::new(map, operands), groups: self.lower_bounds_groups(m) }
    }

    /// Each counter stays below the least of its candidates.
    pub fn upper_bounds(self, m: &Module) -> Bounds {
        let operands = &m.operands(self)[self.lower_bounds_map(m).inputs()..];
        Bounds { applied: Applied::new(self.upper_bounds_map(m), operands), groups: self.upper_bounds_groups(m) }
    }
}

fn parse_bounds(p: &mut Parser, state: &mut OpState, [map, groups]: [Key; 2], keyword: &str) -> Result<()> {
    let (mut dims, mut symbols, mut results) = (Vec::new(), Vec::new(), Vec::new());
    let sizes: Ints = p.list("(", ")", |p| {
        let before = results.len();
        let mut candidate =
            |p: &mut Parser| p.affine_expr_of_values(&mut dims, &mut symbols).map(|it| results.push(it));
        if p.eat(keyword) {
            p.list("(", ")", candidate)?
        } else {
            candidate(p)?
        }
        Ok((results.len() - before) as i64)
    })?;
    state.set_attr(map, AffineMapAttr::make(p, AffineMap::new(dims.len() as u32, symbols.len() as u32, results)));
    state.set_attr(groups, GroupSizes::make(p, sizes));
    state.add_operands("map_operands", dims.into_iter().chain(symbols));
    Ok(())
}

fn parse(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let counters: Vec<_> = p.list("(", ")", |p| p.argument(Type::INDEX))?;
    p.expect("=")?;
    parse_bounds(p, state, LOWER, "max")?;
    p.expect("to")?;
    parse_bounds(p, state, UPPER, "min")?;
    let mut steps = vec![1; counters.len()];
    if p.eat("step") {
        let given = p.affine_map_of_values("(", ")")?.0;
        let constants = given.results.iter().map(AffineExpr::as_constant).collect::<Option<_>>();
        steps = constants.ok_or_else(|| state.error("steps must be constant integers"))?;
    }
    state.set_attr(STEPS, ArrayOf::<I64Attr>::make(p, steps));
    let reductions = if p.eat("reduce") { p.list("(", ")", Parser::attr_of::<AtomicRmwKind>)? } else { Vec::new() };
    state.set_attr(REDUCTIONS, ArrayOf::<AtomicRmwKind>::make(p, reductions));
    state.add_types("results", p.optional_arrow_types()?);
    p.terminated_region(state, "region", &counters)?;
    p.attr_dict(state)
}

fn print_bounds(p: &mut Printer, bounds: &Bounds, keyword: &str) {
    let applied = &bounds.applied;
    let print = |p: &mut Printer, candidate| p.affine_expr_of_values(candidate, applied.dims(), applied.symbols());
    p.list("(", ")", bounds.ranges(), |p, range| match &applied.map.results[range] {
        [only] => print(p, only),
        several => {
            p.write(keyword);
            p.list("(", ")", several, print);
        }
    });
}

fn print(p: &mut Printer, op: Parallel) {
    let m = p.module();
    p.list(" (", ") = ", m.arguments(m.body(op)).iter().copied(), Printer::value);
    print_bounds(p, &op.lower_bounds(m), "max");
    p.write(" to ");
    print_bounds(p, &op.upper_bounds(m), "min");
    if op.steps(m).iter().any(|&step| step != 1) {
        p.list(" step (", ")", op.steps(m), |p, step| write!(p, "{step}"));
    }
    if !m.results(op).is_empty() {
        p.list(" reduce (", ")", op.reductions(m), |p, kind| p.string(kind.keyword()));
        p.list(" -> (", ")", m.result_types(op), Printer::ty);
    }
    print_body(p, op.0, 0);
    p.attr_dict(op, &[LOWER[0], LOWER[1], UPPER[0], UPPER[1], STEPS, REDUCTIONS]);
}

/// Whether a reduction of this `kind` may give a value of type `ty`.
fn reduces(m: &Module, kind: AtomicRmwKind, ty: Type) -> bool {
    match kind.operation() {
        None => true,
        Some(Operation::Float(_)) => m.is_float(ty),
        Some(Operation::Int(IntOp::MinS | IntOp::MaxS)) => m.signedness(ty) == Some(Signedness::Signed),
        Some(Operation::Int(IntOp::MinU | IntOp::MaxU)) => m.signedness(ty) == Some(Signedness::Unsigned),
        Some(_) => m.is_integer(ty),
    }
}

fn verify(m: &Module, op: Parallel) -> Result<()> {
    let counters = m.arguments(m.body(op));
    let (count, lower, upper, steps) =
        (counters.len(), op.lower_bounds_groups(m).len(), op.upper_bounds_groups(m).len(), op.steps(m).len());
    ensure!(
        m,
        op,
        [lower, upper, steps] == [count; 3],
        "the number of region arguments ({count}) and the number of map groups for lower ({lower}) and upper bound \
         ({upper}), and the number of steps ({steps}) must all match"
    );
    ensure!(
        m,
        op,
        counters.iter().all(|&counter| m.ty(counter) == Type::INDEX),
        "expected its counters to be of type index"
    );
    ensure!(
        m,
        op,
        m.operands(op).len() == op.lower_bounds_map(m).inputs() + op.upper_bounds_map(m).inputs(),
        "operand count and affine map dimension and symbol count must match"
    );
    for Bounds { applied, groups } in [op.lower_bounds(m), op.upper_bounds(m)] {
        ensure!(
            m,
            op,
            groups.iter().all(|&size| size > 0) && groups.iter().sum::<i64>() == applied.map.results.len() as i64,
            "expected each bound to have at least one result, and the maps to have all of them"
        );
        verify_operands(m, op.0, &applied)?;
    }
    let (reductions, results) = (op.reductions(m), m.result_types(op));
    ensure!(m, op, reductions.len() == results.len(), "a reduction must be specified for each output");
    ensure!(
        m,
        op,
        reductions.into_iter().zip(results).all(|(kind, ty)| reduces(m, kind, ty)),
        "result type cannot match reduction attribute"
    );
    Ok(())
}

fn simplify(b: &mut Builder, op: Parallel) -> bool {
    let old = [op.lower_bounds(b).applied, op.upper_bounds(b).applied];
    let new = old.each_ref().map(|bounds| bounds.simplified(b, op.0));
    if new == old {
        return false;
    }
    b.set_operands(op, &[&*new[0].operands, &*new[1].operands].concat());
    for (bounds, [key, _]) in new.into_iter().zip([LOWER, UPPER]) {
        let map = AffineMapAttr::make(b, bounds.map);
        b.set_attr(op, key, map);
    }
    true
}
