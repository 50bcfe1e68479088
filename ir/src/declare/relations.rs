//! How the types of an op's parts depend on each other.

use super::{Arity, OpDef, Part, Traits};
use crate::{Key, Module, Op, Result, Type, Types};

/// A rule between the types of an op's parts, which are named as in the declaration. An attribute
/// takes part with the type of its value. A rule says nothing about a part that is absent.
#[derive(Clone, Copy)]
pub enum Relation {
    /// All these parts have one type.
    Same(&'static [&'static str]),
    /// Each value of the second part has the type that the function computes from the first's.
    /// `None` means that the first has no valid type.
    Derived(&'static str, &'static str, fn(&mut Module, Type) -> Option<Type>),
    /// The values of the second part have the types that the function computes from the first's.
    DerivedList(&'static str, &'static str, fn(&mut Module, Type) -> Option<Types>),
}

#[derive(Clone, Copy)]
enum Derivation {
    Same,
    Each(fn(&mut Module, Type) -> Option<Type>),
    List(fn(&mut Module, Type) -> Option<Types>),
}

/// One direction of a relation or trait, with its names looked up.
#[derive(Clone, Copy)]
pub(crate) struct Rule {
    pub from: Part,
    pub to: Part,
    derivation: Derivation,
    /// Whether another rule or a trait checks the same already.
    pub is_implied: bool,
}

impl Rule {
    pub fn all_of(def: &OpDef) -> Vec<Rule> {
        let mut rules = Vec::new();
        let same = |rules: &mut Vec<Rule>, parts: Vec<Part>, by_trait: bool| {
            for (index, &from) in parts.iter().enumerate() {
                for (other, &to) in parts.iter().enumerate().filter(|&(other, _)| other != index) {
                    rules.push(Rule { from, to, derivation: Derivation::Same, is_implied: by_trait || other < index });
                }
            }
        };
        let operands = (0..def.operands.len()).map(Part::Operand);
        if def.traits.contains(Traits::SAME_TYPE) {
            same(&mut rules, operands.chain((0..def.results.len()).map(Part::Result)).collect(), true);
        } else if def.traits.contains(Traits::SAME_OPERAND_TYPES) {
            same(&mut rules, operands.collect(), true);
        }
        let one_way = |from, to, derivation| Rule {
            from: def.declared_part(from),
            to: def.declared_part(to),
            derivation,
            is_implied: false,
        };
        for relation in def.relations {
            match *relation {
                Relation::Same(names) => {
                    same(&mut rules, names.iter().map(|it| def.declared_part(it)).collect(), false)
                }
                Relation::Derived(from, to, derive) => rules.push(one_way(from, to, Derivation::Each(derive))),
                Relation::DerivedList(from, to, derive) => rules.push(one_way(from, to, Derivation::List(derive))),
            }
        }
        rules
    }

    /// The types of `to`, which has `count` values unless the rule knows better.
    #[inline]
    pub fn derive(&self, m: &mut Module, from: Type, count: usize) -> Option<Types> {
        match self.derivation {
            Derivation::Same => Some(Types::from_elem(from, count)),
            Derivation::Each(derive) => Some(Types::from_elem(derive(m, from)?, count)),
            Derivation::List(derive) => derive(m, from),
        }
    }

    pub fn gives_list(&self) -> bool {
        matches!(self.derivation, Derivation::List(_))
    }
}

impl Relation {
    /// Whether it gives the part with this name a type.
    const fn determines(&self, part: &str) -> bool {
        let mut names = match self {
            Self::Same(names) => *names,
            Self::Derived(_, to, _) | Self::DerivedList(_, to, _) => std::slice::from_ref(to),
        };
        while let [name, rest @ ..] = names {
            if Key::hash_of(name.as_bytes()) == Key::hash_of(part.as_bytes()) {
                return true;
            }
            names = rest;
        }
        false
    }
}

impl OpDef {
    /// Whether something in the declaration gives each result a type. `ops!` asks while it is compiled.
    #[doc(hidden)]
    pub const fn infers_results(&self) -> bool {
        if self.infer.is_some() || (self.traits.contains(Traits::SAME_TYPE) && !self.operands.is_empty()) {
            return true;
        }
        let mut results = self.results;
        while let [result, later @ ..] = results {
            let (mut is_determined, mut relations) = (result.constraint.only.is_some(), self.relations);
            while let [relation, rest @ ..] = relations {
                (is_determined, relations) = (is_determined || relation.determines(result.name), rest);
            }
            if !is_determined {
                return false;
            }
            results = later;
        }
        true
    }

    /// The name that the declaration gives a part.
    pub fn part_name(&self, part: Part) -> &'static str {
        match part {
            Part::Operand(index) => self.operands[index].name,
            Part::Result(index) => self.results[index].name,
            Part::Attr(index) => self.attrs[index].key.name,
            Part::Region(index) => self.regions[index].name,
            Part::Successor(index) => self.successors[index].name,
        }
    }
}

impl Module {
    /// The types of an operand's or result's values, or of an attribute's value.
    #[inline]
    pub fn part_types(&self, op: Op, part: Part) -> Types {
        match part {
            Part::Operand(group) => self.types_of(self.operand_group(op, group)),
            Part::Result(group) => self.types_of(self.result_group(op, group)),
            Part::Attr(index) => self.slot(op, index).and_then(|attr| self.attr_type(attr)).into_iter().collect(),
            Part::Region(_) | Part::Successor(_) => Types::new(),
        }
    }

    /// The first of [`Module::part_types`].
    #[inline]
    pub(crate) fn first_type_of(&self, op: Op, part: Part) -> Option<Type> {
        match part {
            Part::Operand(group) => self.operand_group(op, group).first().map(|&value| self.ty(value)),
            Part::Result(group) => self.result_group(op, group).get(0).map(|value| self.ty(value)),
            Part::Attr(index) => self.attr_type(self.slot(op, index)?),
            Part::Region(_) | Part::Successor(_) => None,
        }
    }

    /// The result types that follow from an op's operands and attributes.
    pub fn infer_result_types(&mut self, op: Op) -> Result<Types> {
        let def = self.def(op);
        if let Some(infer) = def.infer {
            return infer(self, op);
        }
        if let (true, [_], [first, ..]) = (def.traits.contains(Traits::SAME_TYPE), def.results, self.operands(op)) {
            return Ok(Types::from_elem(self.ty(*first), 1));
        }
        let mut types = Types::new();
        for (group, result) in def.results.iter().enumerate() {
            let count = usize::from(result.arity == Arity::One);
            let mut rules = def.prepared().rules.iter().filter(|rule| rule.to == Part::Result(group));
            let inferred = match result.constraint.only {
                Some(make) => Some(Types::from_elem(make(self), count)),
                None => rules.find_map(|rule| {
                    let from = match rule.from {
                        Part::Result(earlier) => *types.get(earlier)?,
                        part => self.first_type_of(op, part)?,
                    };
                    rule.derive(self, from, count)
                }),
            };
            types.extend(inferred.ok_or_else(|| self.op_error(op, format!("gives '{}' no type", result.name)))?);
        }
        Ok(types)
    }
}
