//! Getting from a pointer to one element of one memref.
//!
//! That takes a choice if the pointer is into an array of buffers or was made from an address, and a test if accesses
//! outside a buffer are to do nothing.

use spirula_dialects::abi::{Binding, Place};
use spirula_dialects::arith::{ArithBuild, AtomicRmwKind, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::{cf, rt};
use spirula_ir::prelude::*;

use super::access::Pointer;
use super::layout::Layout;
use super::variables::Variable;
use super::{Argument, Memory, Raiser, Robustness};

/// Builds an access to an element of a memref, and gives that op.
pub type Touch<'a> = &'a dyn Fn(&mut Builder, Value, Value) -> Op;

/// What an access does, for messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Read,
    Write,
    Atomic,
}

impl Verb {
    fn describe(self, memory: &str) -> String {
        format!("{} {memory}", ["a read of", "a write to", "an atomic access to"][self as usize])
    }
}

fn assert(b: &mut Builder, holds: Value, otherwise: String) {
    let message = b.name(otherwise);
    cf::Assert::build(b, holds, message);
}

impl Raiser<'_> {
    /// Accesses the scalar of type `ty` that lies `within` what a pointer points to.
    pub(super) fn access(
        &mut self,
        op: Op,
        pointer: &Pointer,
        (ty, within): (Type, i64),
        verb: Verb,
        touch: Touch,
    ) -> Result<Option<Value>> {
        let (buffer, index) = match pointer.address {
            Some(_) => self.split_address(pointer, (ty, within), verb),
            None => {
                let index = pointer.index(&mut self.b, within, ty);
                (pointer.buffer, index.ok_or_else(|| self.unsupported(op, "misaligned scalars"))?)
            }
        };
        let unset = (verb != Verb::Write).then(|| self.b.const_zero(ty));
        self.for_chosen_buffer(pointer.variable, buffer, verb, unset, |raiser, position| {
            let array = raiser.array(op, pointer.variable, position, ty)?;
            Ok(raiser.access_element((pointer.variable, position), array, index, verb, touch))
        })
    }

    /// Which buffer an address is in or near, and the index of the scalar in it.
    fn split_address(&mut self, pointer: &Pointer, (ty, within): (Type, i64), verb: Verb) -> (Option<Value>, Value) {
        let (b, shift) = (&mut self.b, i64::from(Binding::ADDRESS_SHIFT));
        let (address, unit) = (pointer.address_of(b, within), Layout::explicit(ty).unit(b, ty));
        let rounded = b.add_const(address, 1 << (shift - 1));
        let number = b.with_const(IntOp::ShrU, rounded, shift);
        let start = b.with_const(IntOp::Shl, number, shift);
        let (offset, excess) = (b.subi(address, start), b.with_const(IntOp::And, address, unit - 1));
        let is_aligned = b.with_const(CmpIPredicate::Eq, excess, 0);
        assert(b, is_aligned, verb.describe(&format!("an address that is no multiple of {unit}")));
        let index = b.with_const(IntOp::ShrS, offset, unit.ilog2().into());
        (Some(b.add_const(number, -1)), b.index_cast(index, Type::INDEX))
    }

    /// Has `build` build something for each buffer of a variable that `choice` may pick, and gives the result of the
    /// one that it does pick. `unset` is the result if it picks none.
    pub(super) fn for_chosen_buffer(
        &mut self,
        variable: usize,
        choice: Option<Value>,
        verb: Verb,
        unset: Option<Value>,
        mut build: impl FnMut(&mut Self, usize) -> Result<Option<Value>>,
    ) -> Result<Option<Value>> {
        let (Some(choice), &Variable::Passed { place, .. }) = (choice, &self.variables[variable]) else {
            return build(self, 0);
        };
        let count = self.buffers_at(place).count() as i64;
        if let Some(position) = self.b.constant_int(choice).filter(|position| (0..count).contains(position)) {
            return build(self, position as usize);
        }
        let exists = self.b.with_const(CmpIPredicate::Ult, choice, count);
        let memory = match place {
            Place::Buffer(Binding::BY_ADDRESS) => {
                format!("an address in none of the {count} buffers that were passed by address")
            }
            _ => format!("a buffer past the end of an array of {count}"),
        };
        assert(&mut self.b, exists, verb.describe(&memory));
        (0..count).try_fold(unset, |so_far, position| {
            let is_it = self.b.with_const(CmpIPredicate::Eq, choice, position);
            self.guarded(is_it, so_far, |raiser| build(raiser, position as usize))
        })
    }

    /// What `build` builds runs only if a condition holds. Otherwise the result is `other`.
    fn guarded(
        &mut self,
        holds: Value,
        other: Option<Value>,
        build: impl FnOnce(&mut Self) -> Result<Option<Value>>,
    ) -> Result<Option<Value>> {
        let (types, mut inside) = (self.b.types_of(other.as_slice()), self.b.block());
        let enter = |b: &mut Builder| {
            inside = b.block();
            other.into_iter().collect()
        };
        let results = self.b.if_else(holds, &types, enter, |_| other.into_iter().collect());
        let (outside, end) = (self.b.point, self.b.terminator(inside).expect("the arm is complete"));
        self.b.point = Point::Before(end);
        let result = build(self)?;
        self.b.set_operands(end, result.as_slice());
        self.b.point = outside;
        Ok(results.first().copied())
    }

    fn access_element(
        &mut self,
        memory: (usize, usize),
        array: Value,
        index: Value,
        verb: Verb,
        touch: Touch,
    ) -> Option<Value> {
        let description = self.options.names_memory.then(|| verb.describe(&self.describe(memory)));
        let name = description.as_ref().map(|text| self.b.string_attr(text));
        let access = |b: &mut Builder| {
            let op = touch(b, array, index);
            name.into_iter().for_each(|name| b.set_attr(op, rt::ACCESS, name));
            b.results(op).get(0)
        };
        if self.options.robustness == Robustness::None || !matches!(self.variables[memory.0], Variable::Passed { .. }) {
            return access(&mut self.b);
        }
        let site =
            (self.options.robustness == Robustness::Listed).then(|| self.stray_site(description.unwrap_or_default()));
        let (ty, b) = (self.b.element_type(self.b.ty(array)), &mut self.b);
        let length = b.dim(array, 0);
        let is_inside = b.cmpi(CmpIPredicate::Ult, index, length);
        let result_type = (verb != Verb::Write).then_some(ty);
        let stray = |b: &mut Builder| {
            if let Some((strays, site)) = site {
                let offset = b.mul_const(index, Layout::explicit(ty).unit(b, ty));
                let offset = b.index_cast(offset, Type::I64);
                memref::AtomicRmw::build(b, offset, strays, &[site], AtomicRmwKind::MinS);
            }
            result_type.map(|ty| b.const_zero(ty)).into_iter().collect()
        };
        b.if_else(is_inside, result_type.as_slice(), |b| access(b).into_iter().collect(), stray).first().copied()
    }

    /// The memref of [`Argument::Strays`], and the position in it of the access that is being raised.
    fn stray_site(&mut self, description: String) -> (Value, Value) {
        let site = (self.b.loc, description);
        if self.stray_sites.last() != Some(&site) {
            self.stray_sites.push(site);
        }
        let ty = self.b.memref_type(&[DYNAMIC], Type::I64, None, None);
        (self.argument(Argument::Strays, ty), self.b.const_index(self.stray_sites.len() as i64 - 1))
    }

    /// The argument of each buffer that goes to a place.
    fn buffers_at(&self, place: Place) -> impl Iterator<Item = usize> {
        let own = self.entry.buffers.iter().filter(move |buffer| Place::Buffer(buffer.binding) == place);
        own.map(|buffer| self.entry.abi.parameters[buffer.parameter].argument())
    }

    /// What messages call one of a variable's buffers.
    fn describe(&self, (variable, position): (usize, usize)) -> String {
        let quoted = |name: Option<&String>| name.map_or(String::new(), |name| format!(" '{name}'"));
        match self.variables[variable] {
            Variable::Passed { place, .. } => {
                let label = self.buffers_at(place).nth(position).and_then(|argument| self.entry.labels.get(argument));
                Memory(place, position).describe(&quoted(label.and_then(|label| label.names.first())))
            }
            Variable::Own { is_shared: true, ref name, .. } => {
                format!("the workgroup variable{}", quoted(name.as_ref()))
            }
            Variable::Blocks { .. } => "a block of workgroup memory".into(),
            _ => "a variable of the thread".into(),
        }
    }
}

impl Memory {
    /// What messages call it. `name` is empty, or starts with a space.
    pub fn describe(self, name: &str) -> String {
        match self.0 {
            Place::Buffer(Binding::BY_ADDRESS) => format!("buffer {} of those passed by address", self.1),
            Place::Buffer(Binding { set, binding }) => format!("the buffer{name} at set {set}, binding {binding}"),
            Place::PushConstants => "its push constants".into(),
            Place::Arguments => "its arguments".into(),
        }
    }
}
