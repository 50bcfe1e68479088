//! Reading an op by its format.

use super::{Element, Format, Typed};
use crate::{Arity, Attr, OpDef, OpState, Parser, Part, Result, Type, ValueDef};

impl Format {
    #[inline]
    pub fn parse(&self, p: &mut Parser, state: &mut OpState) -> Result<()> {
        parse_all(p, state, &self.elements)
    }
}

fn parse_all(p: &mut Parser, state: &mut OpState, elements: &[Element]) -> Result<()> {
    for element in elements {
        match *element {
            Element::Blank | Element::Newline => {}
            Element::Literal { token, .. } => p.expect(token)?,
            Element::Part { part: Part::Operand(group), .. } => operands(p, state, group)?,
            Element::Part { part: Part::Attr(index), .. } => attr(p, state, index)?,
            Element::Part { part: Part::Region(group), .. } => regions(p, state, group)?,
            Element::Types { of: Typed::Part(part), .. } => types(p, state, part)?,
            Element::AttrDict { keyword: false } => p.attr_dict(state)?,
            Element::Optional { ref then, ref otherwise, .. } => {
                if !parse_if_present(p, state, then)? {
                    parse_all(p, state, otherwise)?;
                }
            }
            _ => parse_uncommon(p, state, element)?,
        }
    }
    Ok(())
}

#[inline(never)]
fn parse_uncommon(p: &mut Parser, state: &mut OpState, element: &Element) -> Result<()> {
    let def = state.def();
    match *element {
        Element::Part { part: Part::Successor(group), .. } => {
            let mut one = |p: &mut Parser| p.successor().map(|block| state.add_successor(block));
            if !def.successors[group].variadic {
                one(p)
            } else if p.at("^") {
                p.separated(one)
            } else {
                Ok(())
            }
        }
        Element::Flag(index) => {
            state.set_attr(Part::Attr(index), Attr::UNIT);
            Ok(())
        }
        Element::AllOperands => all_operands(p, state),
        Element::AllRegions => (0..def.regions.len()).try_for_each(|group| {
            p.expect(if group > 0 { "," } else { "" })?;
            regions(p, state, group)
        }),
        Element::Types { of, .. } => p.optional_types().and_then(|types| give_types(state, of, &types)),
        Element::FunctionalType(inputs, results) => {
            let types = p.functional_type()?;
            give_types(state, inputs, &types.0).and_then(|()| give_types(state, results, &types.1))
        }
        Element::AttrDict { .. } => p.attr_dict_with_keyword(state),
        Element::Custom { directive, ref parts } => (directive.parse)(p, state, parts),
        Element::AnyOrder(ref clauses) => {
            let mut unread: Vec<&Element> = clauses.iter().collect();
            let mut at = 0;
            while let Some(Element::Optional { then, .. }) = unread.get(at) {
                at = if parse_if_present(p, state, then)? { (unread.remove(at), 0).1 } else { at + 1 };
            }
            Ok(())
        }
        _ => unreachable!("a format shows results by their types, and the rest is common"),
    }
}

/// Reads a group if its first element comes next, and says whether it did.
#[inline]
fn parse_if_present(p: &mut Parser, state: &mut OpState, group: &[Element]) -> Result<bool> {
    let first = group.iter().position(|element| !matches!(element, Element::Blank | Element::Newline)).unwrap_or(0);
    let (is_present, rest) = match group[first] {
        Element::Literal { token, .. } => (p.at(token), group),
        Element::Part { part: Part::Operand(_), .. } | Element::AllOperands => (p.at("%"), group),
        Element::Part { part: Part::Region(_), .. } => (p.at("{"), group),
        Element::Types { .. } => (p.at_type(), group),
        Element::Part { part: Part::Attr(index), .. } => {
            (p.attempt(|p| attr(p, state, index)).is_some(), &group[first + 1..])
        }
        _ => {
            let start = p.loc();
            parse_all(p, state, &group[first..=first])?;
            (p.loc() != start, &group[first + 1..])
        }
    };
    if is_present { parse_all(p, state, rest).map(|()| true) } else { Ok(false) }
}

#[inline]
fn operands(p: &mut Parser, state: &mut OpState, group: usize) -> Result<()> {
    let arity = state.def().operands[group].arity;
    if arity == Arity::One || p.at_operand() {
        state.add_operand(Part::Operand(group), p.operand()?);
        while arity == Arity::Variadic && p.eat(",") {
            state.add_operand(Part::Operand(group), p.operand()?);
        }
    }
    Ok(())
}

/// Reads one list, and deals it out to the declared operands.
fn all_operands(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let (groups, all) = (state.def().operands, p.operand_list()?);
    let fixed = groups.iter().filter(|group| group.arity == Arity::One).count();
    let spare = all.len().checked_sub(fixed).filter(|&spare| spare == 0 || groups.len() > fixed);
    let mut spare = spare.ok_or_else(|| state.error(format!("expected {fixed} operands, but found {}", all.len())))?;
    let mut all = all.into_iter();
    for (index, group) in groups.iter().enumerate() {
        let count = if group.arity == Arity::One { 1 } else { std::mem::take(&mut spare) };
        state.add_operands(Part::Operand(index), all.by_ref().take(count));
    }
    Ok(())
}

fn attr(p: &mut Parser, state: &mut OpState, index: usize) -> Result<()> {
    let attr = p.constrained_attr(state.def().attrs[index].constraint)?;
    state.set_attr(Part::Attr(index), attr);
    Ok(())
}

#[inline(never)]
fn regions(p: &mut Parser, state: &mut OpState, group: usize) -> Result<()> {
    let (def, declared) = (state.def(), &state.def().regions[group]);
    let mut more = !declared.variadic || p.at("{");
    while more {
        let region = p.region(&[])?;
        if let Some(terminator) = def.implicit_terminator {
            p.ensure_terminator(region, terminator(), state.loc());
        } else if p.entry_block(region).is_none()
            && def.traits.contains(crate::Traits::NO_TERMINATOR)
            && declared.constraint.min_blocks > 0
        {
            p.append_block(region, &[]);
        }
        state.add_region(Part::Region(group), region);
        more = declared.variadic && p.eat(",");
    }
    Ok(())
}

pub(super) fn value_def(def: &'static OpDef, part: Part) -> &'static ValueDef {
    match part {
        Part::Operand(group) => &def.operands[group],
        Part::Result(group) => &def.results[group],
        _ => panic!("the syntax of '{}' asks for the type of '{}'", def.name, def.part_name(part)),
    }
}

#[inline]
fn types(p: &mut Parser, state: &mut OpState, part: Part) -> Result<()> {
    let declared = value_def(state.def(), part);
    if declared.arity == Arity::One {
        let ty = match declared.constraint.stripped {
            Some(parse) if !p.at("!") => p.nested(parse)?,
            _ => p.ty()?,
        };
        state.add_type(part, ty);
    } else if p.at_type() {
        state.add_type(part, p.ty()?);
        while declared.arity == Arity::Variadic && p.eat(",") {
            state.add_type(part, p.ty()?);
        }
    }
    Ok(())
}

fn give_types(state: &mut OpState, of: Typed, types: &[Type]) -> Result<()> {
    match of {
        Typed::Part(part) => {
            state.add_types(part, types.iter().copied());
            Ok(())
        }
        Typed::AllOperands => state.spread_types(false, types),
        Typed::AllResults => state.spread_types(true, types),
    }
}
