//! The loops whose trips run one after another.

use spirula_ir::prelude::*;
use spirula_ir::rewrite::Endless;

use super::canonicalize::{canonicalize_for, canonicalize_while};
use super::{Steps, Yield, add_assigned, print_body, terminator, verify_yields_results};
use crate::interfaces::{DefinedWhen, RegionFlow, ensure_types};

const UNSIGNED_CMP: Key = Key::new("unsignedCmp");

ops! {
    OPS;

    /// Counts from a lower bound up to an upper one, which it does not reach, by a positive step.
    /// The body takes the counter and the carried values, and yields the next ones.
    For = "scf.for" (lower_bound: INT_OR_INDEX, upper_bound: INT_OR_INDEX, step: INT_OR_INDEX, init_args[*]: ANY)
        -> (results[*]: ANY) flags(unsigned_cmp = "unsignedCmp") regions(region: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | ALLOCATION_SCOPE | FORWARDS, implicit_terminator: Yield,
          relations: &[Relation::Same(&["lower_bound", "upper_bound", "step"])],
          interfaces: &[&RegionFlow::Counted, &DefinedWhen(has_positive_step)],
          parse: parse_for, print: print_for, verify: verify_for,
          canonicalize: canonicalize_for }

    /// Runs its regions in turn, until the first ends with a false condition.
    While = "scf.while" (inits[*]: ANY) -> (results[*]: ANY) regions(before: SINGLE_BLOCK, after: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | FORWARDS, interfaces: &[&RegionFlow::While, &Endless(always_repeats)],
          parse: parse_while, print: print_while, verify: verify_while, canonicalize: canonicalize_while }

    /// Ends the first region of a [`While`]. Its other operands go to the second region if the
    /// condition holds, and else become the loop's results.
    Condition = "scf.condition" (condition: I1, args[*]: ANY)
        { traits: PURE | RETURN_LIKE, parents: &["scf.while"],
          syntax: "`(` $condition `)` attr-dict ($args^ `:` type($args))?" }
}

impl For {
    /// The counter.
    pub fn induction_var(self, m: &Module) -> Value {
        m.arguments(m.body(self))[0]
    }

    /// The carried values, as the body gets them.
    pub fn iter_args(self, m: &Module) -> &[Value] {
        &m.arguments(m.body(self))[1..]
    }

    /// The bounds and the step.
    pub fn steps(self, m: &Module) -> Steps<Value> {
        Steps { lower: self.lower_bound(m), upper: self.upper_bound(m), step: self.step(m) }
    }

    /// Makes the loop run from `lower` to `upper` with its own step, starting with `inits`.
    pub fn restart(self, m: &mut Module, lower: Value, upper: Value, inits: &[Value]) {
        m.set_operands(self, &[&[lower, upper, self.step(m)], inits].concat());
    }

    /// The number of trips, if constants decide it.
    pub fn trip_count(self, m: &Module) -> Option<u64> {
        self.steps(m).trip_count(m, self.unsigned_cmp(m))
    }
}

fn has_positive_step(m: &Module, op: Op) -> bool {
    m.constant_int(For(op).step(m)).is_some_and(|step| step > 0)
}

fn parse_for(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let arguments = parse_for_head(p, state)?;
    p.terminated_region(state, "region", &arguments)?;
    p.attr_dict(state)
}

/// Apart from [`parse_for`], whose frame stays on the stack while nested loops are read.
#[inline(never)]
fn parse_for_head(p: &mut Parser, state: &mut OpState) -> Result<Vec<Argument>> {
    if p.eat("unsigned") {
        state.set_attr(UNSIGNED_CMP, Attr::UNIT);
    }
    let mut counter = p.argument(Type::INDEX)?;
    for (index, keyword) in ["=", "to", "step"].into_iter().enumerate() {
        p.expect(keyword)?;
        state.add_operand(Part::Operand(index), p.operand()?);
    }
    let mut arguments = Vec::new();
    if p.eat("iter_args") {
        let (assignments, types) = (p.assignments()?, p.arrow_types()?);
        arguments = add_assigned(state, "init_args", &assignments, &types)?;
        state.add_types("results", types);
    }
    if p.eat(":") {
        counter.ty = p.ty()?;
    }
    (0..3).for_each(|index| state.add_type(Part::Operand(index), counter.ty));
    arguments.insert(0, counter);
    Ok(arguments)
}

fn print_for(p: &mut Printer, op: For) {
    let m = p.module();
    let (counter, carried) = (op.induction_var(m), op.iter_args(m));
    p.write(if op.unsigned_cmp(m) { " unsigned " } else { " " });
    p.value(counter);
    for (keyword, &value) in [" = ", " to ", " step "].into_iter().zip(m.operands(op)) {
        p.write(keyword);
        p.value(value);
    }
    if !carried.is_empty() {
        p.write(" iter_args");
        p.assignments(carried, &m.operands(op)[3..]);
        p.list(" -> (", ")", carried, |p, &value| p.ty(m.ty(value)));
    }
    if m.ty(counter) != Type::INDEX {
        p.write("  : ");
        p.ty(m.ty(counter));
    }
    print_body(p, op.region(m), !carried.is_empty());
    p.attr_dict(op, &[UNSIGNED_CMP]);
}

fn verify_for(m: &Module, op: For) -> Result<()> {
    ensure_types(m, op, "initial values", &m.operands(op)[3..], "its results", &m.result_types(op))?;
    let counter_and_carried = m.types_of(&m.operands(op)[2..]);
    ensure_types(
        m,
        op,
        "block arguments",
        m.arguments(m.body(op)),
        "its step and initial values",
        &counter_and_carried,
    )?;
    verify_yields_results(m, op.0, op.region(m))
}

impl While {
    /// The block that ends with the test.
    pub fn before_block(self, m: &Module) -> Block {
        m.body(self)
    }

    /// The block that runs when the test holds.
    pub fn after_block(self, m: &Module) -> Block {
        m.entry_block(self.after(m)).expect("the loop has two blocks")
    }

    /// The terminator of the first block.
    pub fn condition_op(self, m: &Module) -> Condition {
        Condition(m.last_op(self.before_block(m)).expect("the block has a terminator"))
    }
}

fn always_repeats(m: &Module, op: Op) -> bool {
    m.constant(While(op).condition_op(m).condition(m)) == Some(Attr::TRUE)
}

fn parse_while(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let assignments = if p.at("(") { p.assignments()? } else { Default::default() };
    p.expect(":")?;
    let (inputs, results) = p.functional_type()?;
    let arguments = add_assigned(state, "inits", &assignments, &inputs)?;
    state.add_types("results", results);
    state.add_region("before", p.region(&arguments)?);
    p.expect("do")?;
    state.add_region("after", p.region(&[])?);
    p.attr_dict_with_keyword(state)
}

fn print_while(p: &mut Printer, op: While) {
    let m = p.module();
    if !m.operands(op).is_empty() {
        p.write(" ");
        p.assignments(m.arguments(op.before_block(m)), m.operands(op));
    }
    p.write(" : ");
    p.functional_type(&m.operand_types(op), &m.result_types(op));
    print_body(p, op.before(m), true);
    p.write(" do ");
    p.region(op.after(m), RegionStyle::WHOLE);
    p.attr_dict_with_keyword(op, &[]);
}

fn verify_while(m: &Module, op: While) -> Result<()> {
    let (test, end): (Condition, Yield) = (terminator(m, op, op.before(m))?, terminator(m, op, op.after(m))?);
    let (inputs, results) = (m.operand_types(op), m.result_types(op));
    ensure_types(m, op, "'before' arguments", m.arguments(op.before_block(m)), "its initial values", &inputs)?;
    ensure_types(m, op, "yielded values", m.operands(end), "its initial values", &inputs)?;
    ensure_types(m, op, "'after' arguments", m.arguments(op.after_block(m)), "its results", &results)?;
    ensure_types(m, op, "forwarded values", &test.args(m), "its results", &results)
}
