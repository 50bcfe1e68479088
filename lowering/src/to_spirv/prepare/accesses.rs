//! Loads, stores and atomics on a buffer that is stored as other elements than it holds.

use spirula_dialects::arith::{ArithBuild, AtomicRmwKind, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::gpu::MatrixTransfer;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::{rt, shapes, ub};
use spirula_ir::prelude::*;

use super::pointers::locate;

/// How the elements of a buffer lie in its variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// Each is one element of this type, which is theirs or an integer that holds their bits.
    Elements(Type),
    /// Their bytes fill 32-bit words, as they fill the host's memory.
    Words,
}

/// One load, store or atomic.
pub(super) struct BufferAccess {
    op: Op,
    buffer: Value,
    index: Value,
    element: Type,
}

impl BufferAccess {
    pub fn of(m: &Module, op: Op) -> Self {
        let &[.., buffer, index] = m.operands(op) else { unreachable!("a flat buffer takes one index") };
        Self { op, buffer, index, element: m.element_type(m.ty(buffer)) }
    }

    /// What an atomic stores where it finds `old`.
    fn updated(&self, b: &mut Builder, old: Value) -> Value {
        let operand = b.operand(self.op, 0);
        let Some(exchange) = b.cast::<rt::CompareExchange>(self.op) else {
            return b.rmw(memref::AtomicRmw(self.op).kind(b), old, operand);
        };
        let integer = if b.is_float(self.element) { same_size_integer(b, self.element) } else { self.element };
        let [old_bits, expected] = [old, operand].map(|number| to_bits(b, number, integer));
        let (is_expected, desired) = (b.cmpi(CmpIPredicate::Eq, old_bits, expected), exchange.desired(b));
        b.select(is_expected, desired, old)
    }
}

/// How the atomics of a buffer are done.
#[derive(Clone, Copy)]
pub(super) struct Atomics {
    /// Whether a signed minimum or maximum is one instruction.
    pub has_signed: bool,
    /// Whether one that has no instruction is made of exchanges, and not of a compare-exchange. For that,
    /// all must be of one kind, and their results unused.
    pub by_exchanges: bool,
}

/// A buffer as SPIR-V will have it.
pub(super) struct Stored {
    pub layout: Layout,
    /// Whether just one thread can reach it, so that nothing needs to be atomic.
    pub is_private: bool,
    pub index_bits: u32,
    pub atomics: Atomics,
}

/// Where one element lies.
#[derive(Clone, Copy)]
struct ElementSlot {
    variable: Value,
    index: Value,
    span: Span,
}

#[derive(Clone, Copy)]
enum Span {
    /// A whole element of the variable.
    Whole,
    /// This word and the next.
    TwoWords,
    /// The bits of `mask`, moved up by `shift`.
    Field { shift: Value, mask: i64 },
}

impl Stored {
    pub fn rewrite(&self, m: &mut Module, access: &BufferAccess) -> Result<()> {
        let (op, b) = (access.op, &mut Builder::before(m, access.op));
        let place = self.place(b, access)?;
        if let Some(MatrixTransfer { position, lead, .. }) = MatrixTransfer::of(b, op) {
            // A matrix may lie in elements of any type, and each of its lines starts a word.
            let size = |ty| shapes::element_bytes(b, ty).unwrap_or(1) as i64;
            let lead = lead * size(access.element) / size(b.element_type(b.ty(place.variable)));
            let lead = b.int_attr(Type::INDEX, lead);
            b.set_attr(op, MatrixTransfer::LEAD, lead);
            b.set_operand(op, position, place.variable);
            b.set_operand(op, position + 1, place.index);
            return Ok(());
        }
        let result = match b.kind(op) {
            memref::Load::KIND => self.read(b, place, access.element),
            memref::Store::KIND => {
                self.write(b, place, b.operand(op, 0));
                b.erase(op);
                return Ok(());
            }
            _ if self.is_private => {
                let old = self.read(b, place, access.element);
                let new = access.updated(b, old);
                self.write(b, place, new);
                old
            }
            _ => atomic(b, place, access, self.atomics)?,
        };
        b.replace(op, &[result]);
        Ok(())
    }

    fn place(&self, b: &mut Builder, access: &BufferAccess) -> Result<ElementSlot> {
        let (variable, start) = locate(b, access.buffer);
        if self.layout != Layout::Words {
            return Ok(ElementSlot { variable, index: access.index, span: Span::Whole });
        }
        let bytes = shapes::element_bytes(b, access.element).unwrap_or(0) as i64;
        ensure!(b, access.op, (1..=8).contains(&bytes), "cannot view bytes as {} on a GPU", b.show(access.element));
        // Counting in elements or words, and never in bytes, keeps the whole range of the index.
        let unit = bytes.min(4);
        let scaled = b.mul_const(access.index, bytes / unit);
        let units = start.map_or(scaled, |start| {
            let start = b.with_const(IntOp::ShrU, start, unit.ilog2().into());
            b.addi(start, scaled)
        });
        if bytes >= 4 {
            return Ok(ElementSlot {
                variable,
                index: units,
                span: if bytes == 4 { Span::Whole } else { Span::TwoWords },
            });
        }
        let per_word = 4 / bytes;
        let (index, within) =
            (b.with_const(IntOp::ShrU, units, per_word.ilog2().into()), b.with_const(IntOp::And, units, per_word - 1));
        let within = b.index_cast(within, Type::I32);
        Ok(ElementSlot {
            variable,
            index,
            span: Span::Field { shift: b.mul_const(within, 8 * bytes), mask: (1 << (8 * bytes)) - 1 },
        })
    }

    fn read(&self, b: &mut Builder, place: ElementSlot, element: Type) -> Value {
        let low = b.load(place.variable, &[place.index]);
        if !matches!(place.span, Span::TwoWords) || (element == Type::INDEX && self.index_bits == 32) {
            return unpack(b, place, low, element);
        }
        let next = b.add_const(place.index, 1);
        let high = b.load(place.variable, &[next]);
        let [low, high] = [low, high].map(|word| b.extui(word, Type::I64));
        let high = b.with_const(IntOp::Shl, high, 32);
        let bits = b.ori(low, high);
        from_bits(b, bits, element)
    }

    fn write(&self, b: &mut Builder, place: ElementSlot, value: Value) {
        let ElementSlot { variable, index, span } = place;
        match span {
            Span::Whole => {
                let bits = to_bits(b, value, b.element_type(b.ty(variable)));
                b.store(bits, variable, &[index]);
            }
            Span::TwoWords => {
                for (offset, word) in (0..).zip(split_words(b, value)) {
                    let at = b.add_const(index, offset);
                    b.store(word, variable, &[at]);
                }
            }
            Span::Field { .. } if self.is_private => {
                let old = b.load(variable, &[index]);
                let new = pack(b, place, old, value);
                b.store(new, variable, &[index]);
            }
            // Other threads may store to the rest of the word meanwhile.
            Span::Field { shift, mask } => {
                let (others, bits) = field(b, value, shift, mask);
                memref::AtomicRmw::build(b, others, variable, &[index], AtomicRmwKind::AndI);
                memref::AtomicRmw::build(b, bits, variable, &[index], AtomicRmwKind::OrI);
            }
        }
    }
}

fn atomic(b: &mut Builder, place: ElementSlot, access: &BufferAccess, atomics: Atomics) -> Result<Value> {
    let (op, element, ElementSlot { variable, index, span }) = (access.op, access.element, place);
    ensure!(b, op, !matches!(span, Span::TwoWords), "cannot update 64 bits of a byte buffer atomically on a GPU");
    let stored = b.element_type(b.ty(variable));
    let kind = b.cast::<memref::AtomicRmw>(op).map(|rmw| rmw.kind(b));
    let works_on_bits = match kind {
        None | Some(AtomicRmwKind::Assign) => true,
        Some(AtomicRmwKind::MulI) => false,
        Some(AtomicRmwKind::MinS | AtomicRmwKind::MaxS) if !atomics.has_signed => false,
        Some(_) => element == Type::INDEX || b.int_width(element) == b.int_width(stored),
    };
    let old = if works_on_bits && matches!(span, Span::Whole) {
        let values = Values::from_slice(&b.operands(op)[..b.operands(op).len() - 2]);
        let values: Values = values.into_iter().map(|value| to_bits(b, value, stored)).collect();
        match kind {
            Some(kind) => memref::AtomicRmw::build(b, values[0], variable, &[index], kind).result(b),
            None => rt::CompareExchange::build(b, values[0], values[1], variable, &[index]).result(b),
        }
    } else if let (Some(kind), Span::Whole, true) = (kind, span, atomics.by_exchanges) {
        reduce_by_exchanges(b, place, access, kind)
    } else {
        let update = memref::GenericAtomicRmw::build(b, variable, &[index]);
        b.fill_region(b.region(update, 0), &[stored], |b, word| {
            let old = unpack(b, place, word[0], element);
            let new = access.updated(b, old);
            let new = pack(b, place, word[0], new);
            memref::AtomicYield::build(b, new);
        });
        update.result(b)
    };
    Ok(unpack(b, place, old, element))
}

/// Takes the element out, leaving the neutral number, and puts it back combined. If another thread has
/// put something there meanwhile, that is combined in the next round. Returns the neutral number's bits.
fn reduce_by_exchanges(b: &mut Builder, place: ElementSlot, access: &BufferAccess, kind: AtomicRmwKind) -> Value {
    let (stored, element) = (b.element_type(b.ty(place.variable)), access.element);
    let neutral = kind.operation().and_then(|operation| b.neutral(operation, element));
    let neutral = to_bits(b, neutral.expect("only an assignment has none, and that is one instruction"), stored);
    let exchange = |b: &mut Builder, bits| {
        memref::AtomicRmw::build(b, bits, place.variable, &[place.index], AtomicRmwKind::Assign).result(b)
    };
    let round = |b: &mut Builder, pending: &[Value]| {
        let taken = exchange(b, neutral);
        let [taken, pending] = [taken, pending[0]].map(|bits| from_bits(b, bits, element));
        let combined = b.rmw(kind, taken, pending);
        let combined = to_bits(b, combined, stored);
        let found = exchange(b, combined);
        (b.cmpi(CmpIPredicate::Ne, found, neutral), Values::from_elem(found, 1))
    };
    let operand = to_bits(b, b.operand(access.op, 0), stored);
    b.while_loop(&[operand], round, |_, found| found.into())[0]
}

/// The element at `place`, given what the variable has there.
fn unpack(b: &mut Builder, place: ElementSlot, stored: Value, element: Type) -> Value {
    let bits = if let Span::Field { shift, .. } = place.span { b.shrui(stored, shift) } else { stored };
    from_bits(b, bits, element)
}

/// What the variable has at `place` once `value` is put into `stored`.
fn pack(b: &mut Builder, place: ElementSlot, stored: Value, value: Value) -> Value {
    let Span::Field { shift, mask } = place.span else { return to_bits(b, value, b.ty(stored)) };
    let (others, bits) = field(b, value, shift, mask);
    let kept = b.andi(stored, others);
    b.ori(kept, bits)
}

/// The mask of the bits outside a field, and `value` moved into the field.
fn field(b: &mut Builder, value: Value, shift: Value, mask: i64) -> (Value, Value) {
    let (mask, bits) = (b.const_int(Type::I32, mask), to_bits(b, value, Type::I32));
    let mask = b.shli(mask, shift);
    (b.not(mask), b.shli(bits, shift))
}

/// What a load that is skipped gives: zero, if `arith` has one of its type.
pub(super) fn unread(b: &mut Builder, ty: Type) -> Value {
    let element = b.element_type(ty);
    let has_zero = element == Type::INDEX || b.is_float(element) || b.is_signless(element);
    if has_zero { b.const_zero(ty) } else { b.create_value(ub::Poison::DEF, &[], ty) }
}

fn same_size_integer(m: &mut Module, float: Type) -> Type {
    m.int_type(m.bit_width(float).unwrap_or(32))
}

/// The bits of a number as an integer of type `to`. An index keeps its sign.
pub(super) fn to_bits(b: &mut Builder, number: Value, to: Type) -> Value {
    let ty = b.ty(number);
    if ty == to {
        return number;
    }
    let integer = if b.is_float(ty) { same_size_integer(b, ty) } else { ty };
    let bits = b.bitcast(number, integer);
    b.resize(bits, to, ty == Type::INDEX)
}

/// The number of type `to` that is in the low bits of an integer.
pub(super) fn from_bits(b: &mut Builder, bits: Value, to: Type) -> Value {
    if b.ty(bits) == to {
        return bits;
    }
    let integer = if b.is_float(to) { same_size_integer(b, to) } else { to };
    let bits = b.resize(bits, integer, true);
    b.bitcast(bits, to)
}

/// Bits 32 to 63 of an index, or its sign if it has only 32. Two shifts give that at either width.
pub(super) fn high_word(b: &mut Builder, index: Value) -> Value {
    let shifted = [31, 1].into_iter().fold(index, |index, places| b.with_const(IntOp::ShrS, index, places));
    b.index_cast(shifted, Type::I32)
}

/// The low and the high word of a number that takes eight bytes in memory.
pub(super) fn split_words(b: &mut Builder, number: Value) -> [Value; 2] {
    if b.ty(number) == Type::INDEX {
        return [b.index_cast(number, Type::I32), high_word(b, number)];
    }
    let bits = to_bits(b, number, Type::I64);
    [bits, b.with_const(IntOp::ShrU, bits, 32)].map(|half| b.trunci(half, Type::I32))
}
