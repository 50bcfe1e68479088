//! What has been read of an op, and making the op from it.

use super::{Operand, Parser};
use crate::declare::Rule;
use crate::{
    Arity, Attr, Block, Diagnostic, Key, Loc, Module, Name, Op, OpDef, Part, Region, Result, Traits, Type, Types,
    ValueDef, Values, builtin,
};

/// Names a declared part of an op: by its name, as a [`Part`], or an attribute by its [`Key`].
pub trait Group: Copy {
    /// The part, or else the name of an attribute that the op does not declare.
    fn part(self, def: &OpDef) -> Result<Part, &'static str>;
}

impl Group for Part {
    #[inline]
    fn part(self, _: &OpDef) -> Result<Part, &'static str> {
        Ok(self)
    }
}

impl Group for &'static str {
    fn part(self, def: &OpDef) -> Result<Part, &'static str> {
        def.part(self).ok_or(self)
    }
}

impl Group for Key {
    fn part(self, def: &OpDef) -> Result<Part, &'static str> {
        def.slot_of(self.hash).map(Part::Attr).ok_or(self.name)
    }
}

/// What has been read of one op.
///
/// Add each operand to its declared group, in any order. Types that follow from the declaration
/// may be left out; so may regions that are empty.
pub struct OpState {
    def: &'static OpDef,
    loc: Loc,
    operands: Vec<Vec<Operand>>,
    /// The types of each declared operand, then of each declared result.
    types: Vec<Vec<Type>>,
    slots: Vec<Option<Attr>>,
    undeclared: Vec<(Result<Name, &'static str>, Attr)>,
    regions: Vec<(usize, Region)>,
    successors: Vec<Block>,
}

impl OpState {
    pub(super) fn new() -> OpState {
        OpState {
            def: builtin::Unregistered::DEF,
            loc: Loc::UNKNOWN,
            operands: Vec::new(),
            types: Vec::new(),
            slots: Vec::new(),
            undeclared: Vec::new(),
            regions: Vec::new(),
            successors: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn reset(&mut self, def: &'static OpDef, loc: Loc) {
        fn clear_first<T>(lists: &mut Vec<Vec<T>>, count: usize) {
            if lists.len() < count {
                lists.resize_with(count, Vec::new);
            }
            lists[..count].iter_mut().for_each(Vec::clear);
        }
        (self.def, self.loc) = (def, loc);
        clear_first(&mut self.operands, def.operands.len());
        clear_first(&mut self.types, def.operands.len() + def.results.len());
        self.slots.clear();
        self.slots.resize(def.slot_count(), None);
        self.undeclared.clear();
        self.regions.clear();
        self.successors.clear();
    }

    /// The op's declaration.
    pub fn def(&self) -> &'static OpDef {
        self.def
    }

    /// The place of the op's name.
    pub fn loc(&self) -> Loc {
        self.loc
    }

    /// An error at the op's name.
    #[cold]
    pub fn error(&self, message: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(self.loc, format!("custom op '{}' {message}", self.def.name))
    }

    /// The position of an operand or result in `types`; that of an operand is its own.
    #[inline]
    fn position(&self, group: impl Group) -> usize {
        match group.part(self.def) {
            Ok(Part::Operand(index)) => index,
            Ok(Part::Result(index)) => self.def.operands.len() + index,
            other => panic!("{other:?} is no operand or result of '{}'", self.def.name),
        }
    }

    /// Adds an operand to a group.
    #[inline]
    pub fn add_operand(&mut self, group: impl Group, operand: Operand) {
        let position = self.position(group);
        self.operands[position].push(operand);
    }

    /// Adds operands to a group.
    pub fn add_operands(&mut self, group: impl Group, operands: impl IntoIterator<Item = Operand>) {
        let position = self.position(group);
        self.operands[position].extend(operands);
    }

    /// Adds the type of one value of a declared operand or result.
    #[inline]
    pub fn add_type(&mut self, group: impl Group, ty: Type) {
        let position = self.position(group);
        self.types[position].push(ty);
    }

    /// Adds the types of several values of a declared operand or result.
    pub fn add_types(&mut self, group: impl Group, types: impl IntoIterator<Item = Type>) {
        let position = self.position(group);
        self.types[position].extend(types);
    }

    /// The operands of a group so far.
    pub fn operands(&self, group: impl Group) -> &[Operand] {
        &self.operands[self.position(group)]
    }

    /// The types of a declared operand or result so far.
    pub fn types(&self, group: impl Group) -> &[Type] {
        &self.types[self.position(group)]
    }

    /// Sets an attribute, declared or not.
    #[inline]
    pub fn set_attr(&mut self, name: impl Group, attr: Attr) {
        match name.part(self.def) {
            Ok(Part::Attr(index)) => self.slots[index] = Some(attr),
            Ok(other) => self.undeclared.push((Err(self.def.part_name(other)), attr)),
            Err(name) => self.undeclared.push((Err(name), attr)),
        }
    }

    /// Sets an attribute whose name is known only at run time.
    pub fn set_named_attr(&mut self, m: &Module, name: Name, attr: Attr) {
        match self.def.slot_of(m.key_hash(name)) {
            Some(index) => self.slots[index] = Some(attr),
            None => self.undeclared.push((Ok(name), attr)),
        }
    }

    /// A declared attribute, if it has been set.
    pub fn attr(&self, name: impl Group) -> Option<Attr> {
        if let Ok(Part::Attr(index)) = name.part(self.def) { self.slots[index] } else { None }
    }

    /// Adds a region to a declared one.
    pub fn add_region(&mut self, group: impl Group, region: Region) {
        let Ok(Part::Region(index)) = group.part(self.def) else { panic!("'{}' has no such region", self.def.name) };
        self.regions.push((index, region));
    }

    /// Adds the next successor.
    pub fn add_successor(&mut self, block: Block) {
        self.successors.push(block);
    }

    /// Gives all operands, or all results, their types in order.
    pub(crate) fn spread_types(&mut self, of_results: bool, types: &[Type]) -> Result<()> {
        let (first, groups) =
            if of_results { (self.def.operands.len(), self.def.results) } else { (0, self.def.operands) };
        let fixed = groups.iter().filter(|group| group.arity == Arity::One).count();
        let each = types.len().saturating_sub(fixed) / (groups.len() - fixed).max(1);
        let mut rest = types;
        for (position, group) in (first..).zip(groups) {
            let count = if !of_results {
                self.operands[position].len()
            } else if group.arity == Arity::One {
                1
            } else {
                each
            };
            self.types[position]
                .extend(rest.split_off(..count).ok_or_else(|| Diagnostic::error(self.loc, "has too few types"))?);
        }
        if rest.is_empty() { Ok(()) } else { Err(self.error("has more types than values")) }
    }

    fn value_def(&self, position: usize) -> &'static ValueDef {
        self.def.operands.get(position).unwrap_or_else(|| &self.def.results[position - self.def.operands.len()])
    }

    /// How many types a group still lacks.
    #[inline]
    fn missing(&self, position: usize) -> usize {
        match self.types[position].is_empty() {
            true if position < self.def.operands.len() => self.operands[position].len(),
            true => usize::from(self.value_def(position).arity == Arity::One),
            false => 0,
        }
    }

    /// Fills in the types that follow from the declaration. Returns whether all are known.
    #[inline]
    fn infer_types(&mut self, m: &mut Module) -> Result<bool> {
        let (def, mut unknown) = (self.def, 0);
        let groups = def.operands.len() + def.results.len();
        let shared = def
            .traits
            .contains(Traits::SAME_TYPE)
            .then(|| self.types[..groups].iter().find_map(|it| it.first().copied()));
        for position in 0..groups {
            let count = self.missing(position);
            if count > 0 {
                match shared.flatten().or_else(|| Some(self.value_def(position).constraint.only?(m))) {
                    Some(ty) => (0..count).for_each(|_| self.types[position].push(ty)),
                    None => unknown += 1,
                }
            }
        }
        if unknown == 0 && def.relations.is_empty() {
            return Ok(true);
        }
        while def
            .prepared()
            .rules
            .iter()
            .try_fold(false, |any, rule| self.apply(m, rule).map(|applied| any || applied))?
        {
            if (0..groups).all(|position| self.missing(position) == 0) {
                return Ok(true);
            }
        }
        Ok((0..groups).all(|position| self.missing(position) == 0))
    }

    /// Whether the rule gave types that were lacking.
    fn apply(&mut self, m: &mut Module, rule: &Rule) -> Result<bool> {
        let (Part::Operand(_) | Part::Result(_)) = rule.to else { return Ok(false) };
        let (position, from) = match rule.from {
            Part::Attr(index) => (self.position(rule.to), self.slots[index].and_then(|attr| m.attr_type(attr))),
            part => (self.position(rule.to), self.types(part).first().copied()),
        };
        let count = self.missing(position);
        let Some(from) = from.filter(|_| count > 0 || (rule.gives_list() && self.types[position].is_empty())) else {
            return Ok(false);
        };
        let unfit = |m: &Module| {
            self.error(format!("cannot take '{}' as the type of '{}'", m.show(from), self.def.part_name(rule.from)))
        };
        if !matches!(rule.from, Part::Attr(_))
            && !(self.value_def(self.position(rule.from)).constraint.accepts)(m, from)
        {
            return Err(unfit(m));
        }
        let types = rule.derive(m, from, count).ok_or_else(|| unfit(m))?;
        self.types[position].extend_from_slice(&types);
        Ok(!types.is_empty())
    }
}

impl Parser<'_> {
    /// Makes the op that custom syntax described.
    #[inline]
    pub(super) fn finish_op(&mut self, state: &mut OpState) -> Result<Op> {
        let def = state.def;
        let all_known = state.infer_types(self)?;
        let mut operands = Values::new();
        for (group, (uses, types)) in def.operands.iter().zip(state.operands.iter().zip(&state.types)) {
            if uses.len() != types.len() {
                return Err(state.error(format!(
                    "has {} operands for '{}', but {} types",
                    uses.len(),
                    group.name,
                    types.len()
                )));
            }
            for (&operand, &ty) in uses.iter().zip(types) {
                operands.push(self.resolve(operand, ty)?);
            }
        }
        let op = match &state.types[def.operands.len()..][..def.results.len()] {
            [only] => self.create_from(state, &operands, only),
            [] => self.create_from(state, &operands, &[]),
            groups => self.create_from(state, &operands, &groups.iter().flatten().copied().collect::<Types>()),
        };
        self.set_segment_sizes(op, state.operands[..def.operands.len()].iter().map(Vec::len));
        for (index, declared) in def.regions.iter().enumerate() {
            let mut given = state.regions.iter().filter(|region| region.0 == index).peekable();
            if given.peek().is_none() && !declared.variadic {
                self.add_region(op);
            }
            given.for_each(|&(_, region)| self.attach_region(op, region));
        }
        if !all_known || (def.infer.is_some() && self.results(op).is_empty()) {
            crate::verify::check_inputs(self, op)?;
            let types = self.infer_result_types(op)?;
            self.reset_results(op, &types);
        }
        Ok(op)
    }

    /// Creates an op with the state's attributes and successors.
    #[inline]
    pub(super) fn create_from(&mut self, state: &OpState, operands: &[crate::Value], results: &[Type]) -> Op {
        let m = &mut *self.module;
        let op = m.create_bare(state.def, state.loc, operands, results);
        for (index, given) in state.slots.iter().enumerate() {
            let attr = given.or_else(|| state.def.attrs.get(index)?.default_attr(m));
            m.set_slot(op, index, attr);
        }
        if !state.undeclared.is_empty() {
            // Of two attributes with one name, the later holds.
            let named = state.undeclared.iter().rev().map(|&(name, attr)| (name.unwrap_or_else(|it| m.name(it)), attr));
            let mut entries: Vec<(Name, Attr)> = named.collect();
            entries.sort_by_key(|entry| entry.0);
            entries.dedup_by_key(|entry| entry.0);
            let dictionary = m.dictionary(entries);
            m.set_discardable_attrs(op, Some(dictionary));
        }
        state.successors.iter().for_each(|&block| m.add_successor(op, block));
        op
    }
}
