//! `cf.switch`.

use spirula_ir::prelude::*;

use super::Jump;
use super::canonicalize::canonicalize_switch;

pub(super) const CASE_VALUES: Key = Key::new("case_values");
const CASE_OPERAND_SEGMENTS: Key = Branch::CASE_OPERAND_SEGMENTS;

ops! {
    OPS;

    /// Goes on in the block of the first case whose value is the flag, or else in the default one.
    Switch = "cf.switch" (flag: INTEGER, default_operands[*]: ANY, case_operands[*]: ANY)
        attrs(case_operand_segments: DenseI32ArrayAttr) optional(case_values: ElementsAttr)
        successors(default_destination, case_destinations[*])
        { traits: PURE | TERMINATOR, branch: Branch::CASES,
          parse: parse, print: print, verify: verify, canonicalize: canonicalize_switch }
}

impl Switch {
    /// The bits of each case's value. The case at `index` goes to the successor at `index + 1`.
    pub fn case_bits(self, m: &Module) -> impl Iterator<Item = u128> {
        let values = self.case_values(m).and_then(|values| m.as_dense(values));
        values.into_iter().flat_map(move |values| (0..m.successors(self).len() - 1).map(|index| values.bits(index)))
    }

    /// The bits of each case's value, and where it goes.
    pub fn cases(self, m: &Module) -> Vec<(u128, Jump)> {
        self.case_bits(m).zip(Jump::all(m, self.0).into_iter().skip(1)).collect()
    }
}

/// The attribute for these values of a flag, if there are any.
pub(super) fn case_values(m: &mut Module, flag: Type, bits: Vec<u128>) -> Option<Attr> {
    let ty = (!bits.is_empty()).then(|| m.vector_type(&[bits.len() as i64], flag))?;
    Some(m.dense_attr(ty, bits))
}

fn segments(m: &Module, op: Op) -> &[i64] {
    match m.attr(op, CASE_OPERAND_SEGMENTS).map(|attr| m.attr_data(attr)) {
        Some(AttrData::DenseArray { values, .. }) => values,
        _ => &[],
    }
}

fn verify(m: &Module, op: Switch) -> Result<()> {
    let (cases, counts) = (m.successors(op).len() - 1, segments(m, op.0));
    let is_partition =
        counts.iter().all(|&count| count >= 0) && counts.iter().sum::<i64>() == op.case_operands(m).len() as i64;
    ensure!(
        m,
        op,
        counts.len() == cases && is_partition,
        "has 'case_operand_segments' that do not fit its cases and operands"
    );
    let Some(values) = op.case_values(m) else {
        ensure!(m, op, cases == 0, "has {cases} case destinations, but no case values");
        return Ok(());
    };
    let ty = m.as_dense(values).ok_or_else(|| m.op_error(op, "expects dense case values"))?.ty;
    let (flag, count) = (m.ty(op.flag(m)), m.element_count(ty).unwrap_or(0));
    ensure!(m, op, m.element_type(ty) == flag, "has case values of '{}', but a flag of '{}'", m.show(ty), m.show(flag));
    ensure!(m, op, count == cases as i64, "has {count} case values, but {cases} case destinations");
    Ok(())
}

/// Reads `: ^block(%a : i32)`, and returns the number of operands.
fn parse_jump(p: &mut Parser, state: &mut OpState, group: &'static str) -> Result<i64> {
    p.expect(":")?;
    state.add_successor(p.successor()?);
    if !p.eat("(") {
        return Ok(0);
    }
    let operands = p.operand_list()?;
    p.expect(":")?;
    let (start, types) = (p.loc(), p.types()?);
    if types.len() != operands.len() {
        return Err(Diagnostic::error(start, format!("expected {} types, one for each operand", operands.len())));
    }
    state.add_operands(group, operands);
    state.add_types(group, types.iter().copied());
    p.expect(")").map(|()| types.len() as i64)
}

fn parse(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("flag", p.operand()?);
    let flag = p.colon_type()?;
    state.add_type("flag", flag);
    if !p.is_integer(flag) {
        return Err(state.error(format!("expects an integer flag, but has '{}'", p.show(flag))));
    }
    [",", "[", "default"].into_iter().try_for_each(|token| p.expect(token))?;
    parse_jump(p, state, "default_operands")?;
    let (mut bits, mut counts) = (Vec::new(), Ints::new());
    while p.eat(",") {
        let value = p.integer::<i128>()?;
        let value = p.int_attr(flag, value);
        bits.push(p.scalar_bits(value).ok_or_else(|| state.error("takes flags of at most 128 bits"))?);
        counts.push(parse_jump(p, state, "case_operands")?);
    }
    state.set_attr(CASE_OPERAND_SEGMENTS, DenseI32ArrayAttr::make(p, counts));
    if let Some(values) = case_values(p, flag, bits) {
        state.set_attr(CASE_VALUES, values);
    }
    p.expect("]")?;
    p.attr_dict(state)
}

fn print(p: &mut Printer, op: Switch) {
    let m = p.module();
    let print_jump = |p: &mut Printer, successor: usize| {
        p.write(": ");
        p.successor(m.successors(op)[successor]);
        if let passed @ [_, ..] = m.successor_operands(op, successor) {
            p.write("(");
            p.typed_values(passed);
            p.write(")");
        }
    };
    p.write(" ");
    p.typed_values(&[op.flag(m)]);
    p.write(", [");
    p.indented(|p| {
        p.newline();
        p.write("default");
        print_jump(p, 0);
        for (bits, successor) in op.case_bits(m).zip(1..) {
            p.write(",");
            p.newline();
            write!(p, "{bits}");
            print_jump(p, successor);
        }
    });
    if m.successors(op).len() > 1 {
        p.newline();
    }
    p.write("]");
    p.attr_dict(op, &[CASE_VALUES, CASE_OPERAND_SEGMENTS, OPERAND_SEGMENT_SIZES]);
}
