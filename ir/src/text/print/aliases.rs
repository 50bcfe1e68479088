//! What stands around the outermost op: aliases before and after it, and resources at the end.

use rustc_hash::FxHashMap;

use super::lines::PART_BYTES;
use super::names::Names;
use super::{Printer, Sink, into_text};
use crate::{Attr, AttrData, FloatKind, Loc, Location, Name, Op, Type, TypeData, Value};

/// Tuples with more elements get an alias.
const MAX_LISTED_TUPLE: usize = 16;
/// The sorts of alias, in the order of their definitions. A location's may use the others.
const PREFIXES: [&str; 5] = ["#map", "#set", "#distinct", "!tuple", "#loc"];
const DISTINCT: usize = 2;
const LOCATIONS: usize = 4;

/// What has been written so far, and has to be defined or numbered once for the whole text.
#[derive(Default)]
pub(super) struct Aliases {
    /// The number of each alias, by the text that it stands for.
    numbers: FxHashMap<String, usize>,
    /// The same, by attribute or type, so that the text is made once.
    known: FxHashMap<Result<Attr, Type>, usize>,
    /// The definitions of each sort, each with whether it may follow the op, as that of a location may
    /// if only ops have it.
    definitions: [Vec<(String, bool)>; 5],
    /// Whether a location was used in an attribute, where its alias has to be defined already.
    locations_come_first: bool,
    in_trailing_location: bool,
    /// As in MLIR, a map or a set in the attributes of a block's argument has an alias only if it is used elsewhere.
    pub in_argument_attrs: bool,
    /// Those maps and sets, each with the position of the byte that holds its place until the end of the text.
    undecided: Vec<(usize, Attr)>,
    distinct: FxHashMap<Attr, usize>,
    resources: Vec<Name>,
    /// How often anything was written that is numbered or listed here.
    pub mentions: usize,
    /// Takes such things in a printer that does not know what was written before its own part.
    postponed: Option<Postponed>,
    pub floats: FxHashMap<(FloatKind, u128), String>,
}

/// What can only be written in the order of the text.
#[derive(Clone, Copy)]
pub(super) enum Ordered {
    AttrAlias(Attr),
    TypeAlias(Type),
    /// An attribute that has an alias only if something else gives it one.
    Undecided(Attr),
    /// A `distinct` or a `dense_resource`, without its type.
    Body(Attr),
}

/// Things that are still to be written, each with the position of the byte that holds its place.
pub(super) type Postponed = Vec<(usize, Ordered)>;

impl<'m> Printer<'m> {
    /// Writes a whole text, and returns the end of it that `sink` did not get.
    pub(super) fn file(mut self, root: Op, sink: Option<&'m Sink<'m>>) -> Vec<u8> {
        self.sink = sink.filter(|_| !self.may_need_aliases());
        self.names = Names::of(self.module, root, self.options.generic);
        self.plan_lines(root);
        self.op(root);
        self.write("\n");
        self.decide_aliases();
        let Aliases { definitions, locations_come_first, .. } = &self.aliases;
        let placed = |after| {
            let chosen = definitions.iter().flatten().filter(move |it| (it.1 && !locations_come_first) == after);
            chosen.map(|it| it.0.as_str()).collect::<String>().into_bytes()
        };
        self.out.splice(..0, placed(false));
        self.out.extend(placed(true));
        self.sink = sink;
        self.resources();
        self.out
    }

    fn decide_aliases(&mut self) {
        if self.aliases.undecided.is_empty() {
            return;
        }
        let (text, mut done) = (std::mem::take(&mut self.out), 0);
        for (position, attr) in std::mem::take(&mut self.aliases.undecided) {
            self.out.extend_from_slice(&text[done..position]);
            match self.aliases.known.contains_key(&Ok(attr)) {
                true => self.ordered(Ordered::AttrAlias(attr)),
                false => _ = self.attr_body(attr),
            }
            done = position + 1;
        }
        self.out.extend_from_slice(&text[done..]);
    }

    /// Whether the text may have aliases, which are known only at its end and stand at its start.
    fn may_need_aliases(&self) -> bool {
        let m = self.module;
        (self.options.debug_info && !self.options.local_scope)
            || m.attrs.handles().any(|attr| self.alias_sort(attr).is_some())
            || m.all_types().any(|ty| self.long_tuple(ty).is_some())
    }

    fn resources(&mut self) {
        let m = self.module;
        let mut seen = rustc_hash::FxHashSet::default();
        let used = std::mem::take(&mut self.aliases.resources).into_iter().filter(|&key| seen.insert(key));
        let mut resources: Vec<_> = used.filter_map(|key| Some((key, m.resources.get(&key)?))).collect();
        if resources.is_empty() {
            return;
        }
        let limit = self.options.elide_resources_over.unwrap_or(usize::MAX);
        resources.retain(|(_, resource)| r#""0x00000000""#.len() + 2 * resource.data.len() <= limit);
        self.write("\n{-#\n");
        for (index, &(key, resource)) in resources.iter().enumerate() {
            self.write(if index == 0 { "  dialect_resources: {\n    builtin: {\n      " } else { ",\n      " });
            self.keyword_or_string(m.bytes(key));
            self.write(": \"0x");
            self.hex(&resource.alignment.to_le_bytes());
            for part in resource.data.chunks(PART_BYTES / 2) {
                self.hex(part);
                self.flush_if_full();
            }
            self.write("\"");
        }
        self.write(if resources.is_empty() { "\n#-}\n" } else { "\n    }\n  }\n#-}\n" });
    }

    /// Runs `write`, and gives what it left for [`Printer::write_completed`].
    pub(super) fn postponing(&mut self, write: impl FnOnce(&mut Self)) -> Postponed {
        self.aliases.postponed = Some(Vec::new());
        write(self);
        self.aliases.postponed.take().unwrap_or_default()
    }

    /// Writes a text that another printer made, with what that postponed.
    pub(super) fn write_completed(&mut self, text: &[u8], postponed: Postponed) {
        let mut done = 0;
        for (position, item) in postponed {
            self.out.extend_from_slice(&text[done..position]);
            self.ordered(item);
            done = position + 1;
        }
        self.out.extend_from_slice(&text[done..]);
    }

    pub(super) fn ordered(&mut self, item: Ordered) {
        let m = self.module;
        self.aliases.mentions += 1;
        if let Some(postponed) = &mut self.aliases.postponed {
            postponed.push((self.out.len(), item));
            return self.write("#");
        }
        match item {
            Ordered::AttrAlias(attr) => {
                let sort = self.alias_sort(attr).expect("the attribute has an alias");
                self.aliases.locations_come_first |= sort == LOCATIONS && !self.aliases.in_trailing_location;
                self.alias(sort, Some(Ok(attr)), |p| _ = p.attr_body(attr));
            }
            Ordered::Undecided(attr) => {
                self.aliases.undecided.push((self.out.len(), attr));
                self.write("#");
            }
            Ordered::TypeAlias(ty) => {
                let types = self.long_tuple(ty).expect("the type has an alias");
                self.alias(3, Some(Err(ty)), |p| p.list("tuple<", ">", types.iter().copied(), Printer::ty));
            }
            Ordered::Body(attr) => match *m.attr_data(attr) {
                AttrData::Resource { key, .. } => {
                    self.aliases.resources.push(key);
                    self.list("dense_resource<", ">", [m.bytes(key)], Printer::keyword_or_string);
                }
                AttrData::Distinct { referenced, .. } => {
                    let next = self.aliases.distinct.len();
                    let number = *self.aliases.distinct.entry(attr).or_insert(next);
                    write!(self, "distinct[{number}]");
                    self.list("<", ">", Some(referenced).filter(|&it| it != Attr::UNIT), Printer::attr);
                }
                _ => unreachable!("other attributes can be written in any order"),
            },
        }
    }

    /// Writes the alias for what `define` writes, and defines it if it is new.
    fn alias(&mut self, sort: usize, item: Option<Result<Attr, Type>>, define: impl FnOnce(&mut Self)) -> usize {
        let name =
            |number: usize| if number == 0 { PREFIXES[sort].to_owned() } else { format!("{}{number}", PREFIXES[sort]) };
        let number = item.and_then(|item| self.aliases.known.get(&item).copied()).unwrap_or_else(|| {
            let (start, in_argument_attrs) = (self.out.len(), std::mem::take(&mut self.aliases.in_argument_attrs));
            define(self);
            self.aliases.in_argument_attrs = in_argument_attrs;
            let definitions = &mut self.aliases.definitions[sort];
            *self.aliases.numbers.entry(into_text(self.out.split_off(start))).or_insert_with_key(|text| {
                definitions.push((format!("{} = {text}\n", name(definitions.len())), sort == LOCATIONS));
                definitions.len() - 1
            })
        });
        if let Some(item) = item {
            self.aliases.known.insert(item, number);
        }
        self.write(PREFIXES[sort]);
        if number > 0 {
            self.integer(number as u64);
        }
        number
    }

    #[inline]
    fn alias_sort(&self, attr: Attr) -> Option<usize> {
        match self.module.attr_data(attr) {
            _ if self.options.local_scope => None,
            AttrData::AffineMap(_) => Some(0),
            AttrData::IntegerSet(_) => Some(1),
            AttrData::Distinct { referenced, .. } if *referenced != Attr::UNIT => Some(DISTINCT),
            AttrData::Location(_) => Some(LOCATIONS),
            _ => None,
        }
    }

    /// Writes an attribute's alias, if it is of a sort that has them.
    #[inline]
    pub(super) fn attr_alias(&mut self, attr: Attr) -> bool {
        let Some(sort) = self.alias_sort(attr) else { return false };
        let is_undecided = self.aliases.in_argument_attrs && sort < DISTINCT;
        self.ordered(if is_undecided { Ordered::Undecided(attr) } else { Ordered::AttrAlias(attr) });
        true
    }

    /// The elements of a tuple that is long enough to have an alias.
    fn long_tuple(&self, ty: Type) -> Option<&'m [Type]> {
        match self.module.type_data(ty) {
            TypeData::Tuple(types) if types.len() > MAX_LISTED_TUPLE && !self.options.local_scope => Some(types),
            _ => None,
        }
    }

    /// Writes a tuple's alias, if it has one.
    pub(super) fn type_alias(&mut self, ty: Type) -> bool {
        self.long_tuple(ty).inspect(|_| self.ordered(Ordered::TypeAlias(ty))).is_some()
    }

    /// Writes ` loc(...)` for a block's argument, if locations are asked for.
    pub fn argument_location(&mut self, argument: Value) {
        if self.options.debug_info {
            let text = self.trailing_location(self.module.value_loc(argument), true);
            self.write(&text);
        }
    }

    /// The ` loc(...)` after an op or an argument. MLIR spells out an argument's, and yet defines an alias for it.
    pub(super) fn trailing_location(&mut self, loc: Loc, is_argument: bool) -> String {
        let m = self.module;
        let body = |p: &mut Self| match (loc.attr().map(|attr| m.attr_data(attr)), m.position(loc)) {
            (Some(AttrData::Location(location)), _) => p.location(location),
            (_, Some(position)) => {
                p.string(position.file);
                write!(p, ":{}:{}", position.line, position.column);
            }
            _ => p.location(&Location::Unknown),
        };
        self.aliases.in_trailing_location = true;
        let (start, has_alias) = (self.out.len(), !self.options.local_scope);
        if has_alias {
            let number = self.alias(LOCATIONS, loc.attr().map(Ok), |p| p.list("loc(", ")", [()], |p, ()| body(p)));
            self.aliases.definitions[LOCATIONS][number].1 &= !is_argument;
            self.aliases.locations_come_first |=
                is_argument && self.aliases.definitions[LOCATIONS][number].0.matches('#').count() > 1;
        }
        if is_argument || !has_alias {
            self.out.truncate(start);
            body(self);
        }
        self.aliases.in_trailing_location = false;
        format!(" loc({})", into_text(self.out.split_off(start)))
    }
}
