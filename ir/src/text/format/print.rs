//! Writing an op by its format.

use super::parse::value_def;
use super::{Element, Format, Typed};
use crate::{Arity, Module, Op, Part, Printer, Region, RegionStyle, Types};

impl Format {
    #[inline]
    pub fn print(&self, p: &mut Printer, op: Op) {
        self.print_all(p, op, &self.elements);
    }

    fn print_all(&self, p: &mut Printer, op: Op, elements: &[Element]) {
        let m = p.module();
        for element in elements {
            match *element {
                Element::Blank => p.write(" "),
                Element::Newline => p.newline(),
                Element::Literal { token, blank } => {
                    if blank {
                        p.write(" ");
                    }
                    p.write(token);
                }
                Element::Part { part, qualified } => print_part(p, op, part, qualified),
                Element::Flag(_) => {}
                Element::AllOperands => p.values(m.operands(op)),
                Element::AllRegions => print_regions(p, op, m.regions(op)),
                Element::Types { of, qualified } => print_types(p, op, of, qualified),
                Element::FunctionalType(inputs, results) => {
                    p.functional_type(&types(m, op, inputs), &types(m, op, results))
                }
                Element::AttrDict { keyword: false } => p.attr_dict(op, &self.shown),
                Element::AttrDict { keyword: true } => p.attr_dict_with_keyword(op, &self.shown),
                Element::Custom { directive, ref parts } => (directive.print)(p, op, parts),
                Element::Optional { ref anchors, ref then, ref otherwise } => {
                    let is_present = anchors.iter().any(|&anchor| is_present(m, op, anchor));
                    self.print_all(p, op, if is_present { then } else { otherwise });
                }
                Element::AnyOrder(ref clauses) => self.print_all(p, op, clauses),
            }
        }
    }
}

#[inline]
fn is_present(m: &Module, op: Op, part: Part) -> bool {
    match part {
        Part::Operand(group) => !m.operand_range(op, group).is_empty(),
        Part::Result(group) => !m.result_group(op, group).is_empty(),
        Part::Attr(index) => m.slot(op, index).is_some_and(|attr| !m.def(op).attrs[index].is_default(m, attr)),
        Part::Region(group) => m.regions(op).get(group).is_some_and(|&region| m.entry_block(region).is_some()),
        Part::Successor(group) => group < m.successors(op).len(),
    }
}

#[inline]
fn print_part(p: &mut Printer, op: Op, part: Part, qualified: bool) {
    let (m, def) = (p.module(), p.module().def(op));
    match part {
        Part::Operand(group) => p.values(m.operand_group(op, group)),
        Part::Attr(index) => match m.slot(op, index) {
            Some(attr) if qualified => p.attr(attr),
            Some(attr) => p.constrained_attr(def.attrs[index].constraint, attr),
            None => {}
        },
        Part::Region(group) if def.regions[group].variadic => print_regions(p, op, &m.regions(op)[group..]),
        Part::Region(group) => print_regions(p, op, &[m.region(op, group)]),
        Part::Successor(group) if def.successors[group].variadic => {
            p.separated(&m.successors(op)[group..], |p, &it| p.successor(it))
        }
        Part::Successor(group) => p.successor(m.successors(op)[group]),
        Part::Result(_) => unreachable!("a format shows results by their types"),
    }
}

fn print_regions(p: &mut Printer, op: Op, regions: &[Region]) {
    let m = p.module();
    p.separated(regions, |p, &region| {
        let says_nothing =
            |last| m.operands(last).is_empty() && m.results(last).is_empty() && m.named_attrs(last).next().is_none();
        let last = m.entry_block(region).and_then(|block| m.last_op(block));
        let is_implied = m.def(op).implicit_terminator.is_some() && last.is_some_and(says_nothing);
        p.region(region, RegionStyle { terminators: !is_implied, ..RegionStyle::WHOLE });
    });
}

fn types(m: &Module, op: Op, of: Typed) -> Types {
    match of {
        Typed::Part(part) => m.part_types(op, part),
        Typed::AllOperands => m.operand_types(op),
        Typed::AllResults => m.result_types(op),
    }
}

#[inline]
fn print_types(p: &mut Printer, op: Op, of: Typed, qualified: bool) {
    let m = p.module();
    match of {
        Typed::Part(part) if value_def(m.def(op), part).arity == Arity::One => {
            let ty = m.first_type_of(op, part).expect("the op has this value");
            let is_stripped = !qualified && value_def(m.def(op), part).constraint.stripped.is_some();
            if is_stripped { p.stripped_type(ty) } else { p.ty(ty) }
        }
        Typed::Part(Part::Operand(group)) => p.separated(m.operand_group(op, group), |p, &value| p.ty(m.ty(value))),
        _ => p.types(&types(m, op, of)),
    }
}
