//! Selections, loops and branches.

use super::*;

pub fn parse_construct<Control: Enumerant>(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let control = if p.eat("control") { p.within("(", ")", |p| Control::DEF.parse_keywords(p))? } else { 0 };
    state.set_attr(Part::Attr(0), Control::DEF.encode(p, control));
    if p.eat("->") {
        state.add_types("results", p.types()?);
    }
    state.add_region("body", p.region(&[])?);
    Ok(())
}

pub fn print_construct<Control: Enumerant>(p: &mut Printer, op: Op) {
    let m = p.module();
    if let Some(control) = m.slot_value::<EnumAttr<Control>>(op, 0).filter(|it| it.to_word() != 0) {
        p.list(" control(", ")", [control.to_word()], |p, bits| Control::DEF.print_keywords(p, bits));
    }
    if !m.results(op).is_empty() {
        p.list(" -> ", "", m.result_types(op), Printer::ty);
    }
    p.write(" ");
    p.region(m.region(op, 0), RegionStyle::NO_ARGUMENTS);
}

/// ` [1, 2]`, or nothing.
pub const WEIGHTS: Directive = Directive {
    name: "Weights",
    parse: |p, state, parts| {
        if p.at("[") {
            let weights = p.list("[", "]", |p| p.attr_of::<I32Attr>())?;
            state.set_attr(parts[0], ArrayOf::<I32Attr>::make(p, weights));
        }
        Ok(())
    },
    print: |p, op, _| {
        if let Some(weights) = BranchConditional(op).branch_weights(p.module()) {
            p.list(" [", "]", weights, |p, weight| write!(p, "{weight}"));
        }
    },
};

/// Reads `: ^block(%a, %b : i32, f32)`, and returns how many values it passes.
fn parse_case(p: &mut Parser, state: &mut OpState, operands: &'static str) -> Result<i64> {
    p.expect(":")?;
    state.add_successor(p.successor()?);
    if !p.at("(") {
        return Ok(0);
    }
    p.within("(", ")", |p| {
        let values = p.operand_list()?;
        p.expect(":")?;
        state.add_types(operands, p.types()?);
        state.add_operands(operands, values.iter().copied());
        Ok(values.len() as i64)
    })
}

pub fn parse_switch(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("selector", p.operand()?);
    let ty = p.colon_type()?;
    state.add_type("selector", ty);
    if !is_int(p, ty) {
        return Err(state.error("needs an 8/16/32/64-bit integer as its selector"));
    }
    [",", "[", "default"].into_iter().try_for_each(|token| p.expect(token))?;
    parse_case(p, state, "default_operands")?;
    let (mut literals, mut segments) = (Vec::new(), Vec::new());
    while p.eat(",") {
        literals.push(p.integer::<i128>()? as u128);
        segments.push(parse_case(p, state, "target_operands")?);
    }
    p.expect("]")?;
    state.set_attr("case_operand_segments", p.dense_array(Type::I32, &segments));
    literals_attr(p, ty, literals).into_iter().for_each(|literals| state.set_attr("literals", literals));
    p.attr_dict(state)
}

pub fn print_switch(p: &mut Printer, op: Switch) {
    let m = p.module();
    p.write(" ");
    p.typed_values(&[op.selector(m)]);
    p.write(", [");
    let labels = std::iter::once("default".into()).chain(op.case_bits(m).map(|bits| bits.to_string()));
    for (index, label) in labels.enumerate() {
        p.write(if index > 0 { "," } else { "" });
        p.newline();
        write!(p, "  {label}: ");
        p.successor(m.successors(op)[index]);
        if let operands @ [_, ..] = m.successor_operands(op, index) {
            p.list("(", ")", [operands], Printer::typed_values);
        }
    }
    if op.literals(m).is_some() {
        p.newline();
    }
    p.write("]");
    print_discardable(p, op);
}
