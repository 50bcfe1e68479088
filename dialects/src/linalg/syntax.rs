//! The parts of syntax that structured ops share.

use spirula_ir::prelude::*;

use super::structured::Form;

/// Reads `ins(%a, %b : A, B) outs(%c : C)`, where either may be left out.
pub(super) fn parse_operands(p: &mut Parser, state: &mut OpState) -> Result<()> {
    for (group, keyword) in ["ins", "outs"].into_iter().enumerate() {
        if p.eat(keyword) {
            p.expect("(")?;
            state.add_operands(Part::Operand(group), p.operand_list()?);
            p.expect(":")?;
            state.add_types(Part::Operand(group), p.types()?);
            p.expect(")")?;
        }
    }
    Ok(())
}

pub(super) fn print_operands(p: &mut Printer, op: Op) {
    for (group, opening) in [" ins(", " outs("].into_iter().enumerate() {
        let values = p.module().operand_group(op, group);
        if !values.is_empty() {
            p.write(opening);
            p.typed_values(values);
            p.write(")");
        }
    }
}

/// The types of the inputs and outputs that have been read.
pub(super) fn operand_types(state: &OpState) -> Types {
    [0, 1].into_iter().flat_map(|group| state.types(Part::Operand(group))).copied().collect()
}

/// Gives the op the body that its syntax leaves out.
pub(super) fn add_payload(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let payload = state.def().interface::<Form>().and_then(|form| form.payload).expect("the op has a payload");
    let (region, start) = (p.create_region(), Point::Before(p.root()));
    let b = &mut Builder::new(p, start, state.loc());
    payload.build(b, region, &operand_types(state), |key| state.attr(key)).map_err(|refusal| state.error(refusal))?;
    state.add_region(Part::Region(0), region);
    Ok(())
}

/// Names the body's arguments `%in`, and `output` for those of the outputs.
pub(super) fn name_arguments(m: &Module, op: Op, hints: &mut NameHints, output: &str) {
    let inputs = m.operand_group(op, 0).len();
    for (position, &argument) in m.entry_block(m.region(op, 0)).map_or(&[][..], |it| m.arguments(it)).iter().enumerate()
    {
        hints.suggest(argument, if position < inputs { "in" } else { output });
    }
}
