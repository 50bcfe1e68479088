//! Writing ops, blocks and regions.

use smallvec::SmallVec;

use super::Printer;
use crate::builtin::Unregistered;
use crate::{Attr, Block, Op, Region, Traits, Value};

/// What of a region is written, and what its op's syntax implies.
#[derive(Clone, Copy, Debug)]
pub struct RegionStyle {
    /// Whether the entry block's arguments are written.
    pub arguments: bool,
    /// Whether the entry block's terminator is written.
    pub terminators: bool,
    /// Whether an entry block with no ops gets its label.
    pub empty_block: bool,
}

impl RegionStyle {
    /// Arguments and terminators are written.
    pub const WHOLE: RegionStyle = RegionStyle { arguments: true, terminators: true, empty_block: false };
    /// The op has written the arguments itself.
    pub const NO_ARGUMENTS: RegionStyle = RegionStyle { arguments: false, ..RegionStyle::WHOLE };

    /// The same style, with the terminator written or not.
    pub const fn with_terminators(self, terminators: bool) -> RegionStyle {
        RegionStyle { terminators, ..self }
    }
}

impl Printer<'_> {
    pub(super) fn op(&mut self, op: Op) {
        self.margin();
        self.result_names(op);
        if !self.options.debug_info {
            return self.unnamed_op(op);
        }
        // An op's alias is numbered before those of the ops inside it.
        let location = self.trailing_location(self.module.loc(op), false);
        self.unnamed_op(op);
        self.write(&location);
    }

    /// Writes an op without its `%name =` and its location.
    #[inline]
    pub fn unnamed_op(&mut self, op: Op) {
        self.with_names_inside(op, Printer::shortest_form);
    }

    /// Writes an op in the generic form, without its `%name =` and its location.
    pub fn generic_op(&mut self, op: Op) {
        self.with_names_inside(op, Printer::generic_form);
    }

    fn shortest_form(&mut self, op: Op) {
        let def = self.module.def(op);
        let format = def.prepared().format.as_ref();
        let would_lose_attrs = def.traits.contains(Traits::NO_ATTR_DICT) && self.module.discardable_attrs(op).is_some();
        if self.options.generic || would_lose_attrs || (def.print.is_none() && format.is_none()) {
            return self.generic_form(op);
        }
        self.write(def.name_within(self.default_dialect));
        match (def.print, format) {
            (Some(print), _) => print(self, op),
            (_, format) => format.into_iter().for_each(|format| format.print(self, op)),
        }
    }

    #[inline(never)]
    fn generic_form(&mut self, op: Op) {
        let m = self.module;
        self.string(m.op_name(op));
        self.list("(", ")", m.operands(op).iter().copied(), Printer::value);
        if !m.successors(op).is_empty() {
            self.list("[", "]", m.successors(op).iter().copied(), Printer::successor);
        }
        self.properties(op);
        if !m.regions(op).is_empty() {
            self.list(" (", ")", m.regions(op), |p, &region| {
                p.region(region, RegionStyle { empty_block: true, ..RegionStyle::WHOLE })
            });
        }
        self.optional_dictionary(m.discardable_attrs(op));
        self.write(" : ");
        self.functional_type(&m.operand_types(op), &m.result_types(op));
    }

    #[inline(never)]
    fn properties(&mut self, op: Op) {
        let m = self.module;
        if let Some(unknown) = m.cast::<Unregistered>(op) {
            return unknown
                .properties(m)
                .into_iter()
                .for_each(|properties| self.list(" <", ">", [properties], Printer::attr));
        }
        let named = |(index, attr): (usize, &Option<Attr>)| Some((m.def(op).slot_key(index).name.as_bytes(), (*attr)?));
        let mut entries: SmallVec<[_; 8]> = m.slots(op).iter().enumerate().filter_map(named).collect();
        self.sorted_entries(" <{", "}>", &mut entries);
    }

    /// Writes `{ ... }`.
    pub fn region(&mut self, region: Region, style: RegionStyle) {
        let m = self.module;
        let inner_dialect = m.region_op(region).map_or("", |op| m.def(op).default_dialect);
        let outer_dialect = std::mem::replace(&mut self.default_dialect, inner_dialect);
        self.write("{\n");
        for (index, block) in m.blocks(region).enumerate() {
            let has_arguments = style.arguments && !m.arguments(block).is_empty();
            if index > 0 || has_arguments || (style.empty_block && m.first_op(block).is_none()) {
                self.block_header(block, index == 0);
            }
            let hidden = m.terminator(block).filter(|_| index == 0 && !style.terminators);
            self.indent += 2;
            self.lines(m.ops(block).filter(|&op| Some(op) != hidden));
            self.indent -= 2;
        }
        self.default_dialect = outer_dialect;
        self.margin();
        self.write("}");
    }

    #[inline(never)]
    fn block_header(&mut self, block: Block, is_entry: bool) {
        let m = self.module;
        self.margin();
        self.successor(block);
        if !m.arguments(block).is_empty() {
            self.list("(", ")", m.arguments(block), |p, &argument| p.typed_argument(argument, None));
        }
        let mut sources: SmallVec<[u32; 4]> = m.predecessors(block).map(|source| self.block_number(source)).collect();
        sources.sort_unstable();
        match sources[..] {
            [] if is_entry => self.write(":"),
            [] => self.write(":  // no predecessors"),
            [_] => self.write(":  // pred: "),
            _ => write!(self, ":  // {} preds: ", sources.len()),
        }
        self.list("", "\n", sources, |p, number| write!(p, "^bb{number}"));
    }

    /// Writes `%name: type {attrs}`, and its location if those are asked for.
    pub fn typed_argument(&mut self, argument: Value, attrs: Option<Attr>) {
        self.value(argument);
        self.write(": ");
        self.ty(self.module.ty(argument));
        self.aliases.in_argument_attrs = true;
        self.optional_dictionary(attrs);
        self.aliases.in_argument_attrs = false;
        self.argument_location(argument);
    }

    /// Writes `%a, %b : i32, f32`.
    pub fn typed_values(&mut self, values: &[Value]) {
        self.values(values);
        self.write(" : ");
        self.types(&self.module.types_of(values));
    }

    /// Writes `(%argument = %value, ...)`.
    pub fn assignments(&mut self, arguments: &[Value], values: &[Value]) {
        self.list("(", ")", arguments.iter().zip(values), |p, (&argument, &value)| {
            p.value(argument);
            p.write(" = ");
            p.value(value);
        });
    }
}
