//! Loops and conditionals. They give no results: values leave them through variables.

use spirula_ir::prelude::*;

use super::Expression;
use super::types::*;

ops! {
    OPS;

    /// `for (i = lower; i < upper; i += step)`
    For = "emitc.for" (lower_bound: C_INTEGER, upper_bound: C_INTEGER, step: C_INTEGER) regions(region: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | SAME_OPERAND_TYPES, implicit_terminator: Yield, default_dialect: "emitc",
          parse: parse_for, print: print_for, verify: verify_for }

    /// `if`, with `else` unless the second region is empty.
    If = "emitc.if" (condition: I1) regions(then_region: SINGLE_BLOCK, else_region: MAYBE_EMPTY)
        { traits: RECURSIVE_EFFECTS | NO_REGION_ARGUMENTS, implicit_terminator: Yield, default_dialect: "emitc",
          parse: parse_if, print: print_if }

    /// `switch`, in which no case falls through.
    Switch = "emitc.switch" (arg: C_INTEGER) attrs(cases: DenseI64ArrayAttr)
        regions(default_region: SINGLE_BLOCK, case_regions[*]: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | NO_REGION_ARGUMENTS, implicit_terminator: Yield, default_dialect: "emitc",
          parse: parse_switch, print: print_switch, verify: verify_switch }

    /// `do ... while`. The second region yields the result of its one expression.
    Do = "emitc.do" () regions(body_region: SINGLE_BLOCK, condition_region: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS | NO_TERMINATOR | NO_REGION_ARGUMENTS, default_dialect: "emitc",
          parse: parse_do, print: print_do, verify: verify_do }

    /// Ends a region, with the value of an expression or of a loop's condition.
    Yield = "emitc.yield" (result[?]: VALUE)
        { traits: PURE | TERMINATOR, parents: &["emitc.do", "emitc.expression", "emitc.for", "emitc.if", "emitc.switch"],
          syntax: "attr-dict ($result^ `:` type($result))?", verify: verify_yield }
}

impl Do {
    /// The expression that decides whether the loop goes on.
    pub fn condition(self, m: &Module) -> Option<Expression> {
        m.cast(m.first_op(m.entry_block(self.condition_region(m))?)?)
    }
}

fn print_body(p: &mut Printer, before: &str, region: Region) {
    p.write(before);
    p.region(region, RegionStyle::NO_ARGUMENTS.with_terminators(false));
}

const FOR_KEYWORDS: [&str; 3] = ["=", "to", "step"];

fn parse_for(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let mut counter = p.argument(Type::INDEX)?;
    for (index, keyword) in FOR_KEYWORDS.into_iter().enumerate() {
        p.expect(keyword)?;
        state.add_operand(Part::Operand(index), p.operand()?);
    }
    if p.eat(":") {
        counter.ty = p.ty()?;
    }
    state.add_type("lower_bound", counter.ty);
    p.terminated_region(state, "region", &[counter])?;
    p.attr_dict(state)
}

fn print_for(p: &mut Printer, op: For) {
    let m = p.module();
    let counter = m.arguments(m.body(op))[0];
    p.write(" ");
    p.value(counter);
    for (keyword, &operand) in FOR_KEYWORDS.into_iter().zip(m.operands(op)) {
        write!(p, " {keyword} ");
        p.value(operand);
    }
    if m.ty(counter) != Type::INDEX {
        p.list("  : ", "", [m.ty(counter)], Printer::ty);
    }
    print_body(p, " ", op.region(m));
    p.attr_dict(op, &[]);
}

fn verify_for(m: &Module, op: For) -> Result<()> {
    let fits = *m.types_of(m.arguments(m.body(op))) == [m.ty(op.step(m))];
    ensure!(m, op, fits, "needs one counter, of the type of its bounds");
    Ok(())
}

fn parse_if(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("condition", p.operand()?);
    p.terminated_region(state, "then_region", &[])?;
    if p.eat("else") {
        p.terminated_region(state, "else_region", &[])?;
    }
    p.attr_dict(state)
}

fn print_if(p: &mut Printer, op: If) {
    let m = p.module();
    p.write(" ");
    p.value(op.condition(m));
    print_body(p, " ", op.then_region(m));
    if m.entry_block(op.else_region(m)).is_some() {
        print_body(p, " else ", op.else_region(m));
    }
    p.attr_dict(op, &[]);
}

fn parse_switch(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("arg", p.operand()?);
    state.add_type("arg", p.colon_type()?);
    p.attr_dict(state)?;
    let mut cases = Ints::new();
    while p.eat("case") {
        cases.push(p.integer()?);
        state.add_region("case_regions", p.region(&[])?);
    }
    state.set_attr("cases", DenseI64ArrayAttr::make(p, cases));
    p.expect("default")?;
    p.terminated_region(state, "default_region", &[])
}

fn print_switch(p: &mut Printer, op: Switch) {
    let m = p.module();
    p.write(" ");
    p.typed_values(&[op.arg(m)]);
    p.attr_dict(op, &[key!("cases")]);
    p.write(" ");
    for (case, region) in op.cases(m).into_iter().zip(op.case_regions(m)) {
        p.newline();
        write!(p, "case {case} ");
        p.region(region, RegionStyle::WHOLE);
    }
    p.newline();
    print_body(p, "default ", op.default_region(m));
}

fn verify_switch(m: &Module, op: Switch) -> Result<()> {
    let (cases, regions) = (op.cases(m), op.case_regions(m).len());
    ensure!(m, op, cases.len() == regions, "has {} cases, but {regions} regions for them", cases.len());
    let mut seen = rustc_hash::FxHashSet::default();
    let repeated = cases.into_iter().find(|&case| !seen.insert(case));
    repeated.map_or(Ok(()), |case| Err(m.op_error(op, format!("has case {case} twice"))))
}

fn parse_do(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let body = p.region(&[])?;
    if p.entry_block(body).is_none() {
        p.append_block(body, &[]);
    }
    state.add_region("body_region", body);
    p.expect("while")?;
    state.add_region("condition_region", p.region(&[])?);
    p.attr_dict_with_keyword(state)
}

fn print_do(p: &mut Printer, op: Do) {
    for (before, &region) in [" ", " while "].into_iter().zip(p.module().regions(op)) {
        p.write(before);
        p.region(region, RegionStyle::WHOLE);
    }
    p.attr_dict_with_keyword(op, &[]);
}

fn verify_do(m: &Module, op: Do) -> Result<()> {
    ensure!(m, op, m.terminator(m.body(op)).is_none(), "needs a body with no terminator");
    let is_whole = op.condition(m).is_some_and(|expression| {
        let yielded = m.next_op(expression).and_then(|next| m.cast::<Yield>(next)?.result(m));
        yielded == Some(expression.result(m)) && m.ty(expression.result(m)) == Type::I1
    });
    ensure!(m, op, is_whole, "needs a condition that is one 'emitc.expression' of i1, and a yield of its result");
    Ok(())
}

fn verify_yield(m: &Module, op: Yield) -> Result<()> {
    let is_taken = m.parent_op(op).is_some_and(|parent| matches!(m.kind(parent), Expression::KIND | Do::KIND));
    ensure!(m, op, op.result(m).is_none() || is_taken, "yields a value, but the op around it takes none");
    Ok(())
}
