//! A routine's way in and out, and the memory that lives as long as one run of it.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, LibCall, StackSlotData, StackSlotKind, types};
use rustc_hash::FxHashMap;
use spirula_ir::Op;

use super::memory::{Address, UNALIGNED};
use super::translator::Translator;
use super::values::{Registers, WORD};
use crate::codegen::allocas::is_carried_around;
use crate::codegen::survey::Function;
use crate::codegen::types::requested_alignment;
use crate::runtime::{Context, Lifetime, Service, Stop};

/// How much of the machine stack one function's `memref.alloca`s may take. Embedders' threads
/// often have small stacks.
const STACK_BUDGET: u64 = 64 << 10;
/// The alignment that a stack slot is sure to get.
const STACK_ALIGNMENT: u64 = 16;
/// Up to this size, the buffers that do not fit on the stack share one allocation.
const MAX_POOLED_BYTES: u64 = 16 << 10;
/// Up to this size, stores clear a slot sooner than `memset` does.
const INLINE_CLEARING: u32 = 128;

#[derive(Default)]
pub(super) struct Frame {
    failure_exit: Option<ir::Block>,
    /// Holds data for the length of one op.
    temporary: Option<ir::StackSlot>,
    allocas: FxHashMap<Op, Storage>,
    /// How many blocks the thread had borrowed from the heap when the function began.
    pub(super) scratch_mark: Option<ir::Value>,
    pub(super) callees: FxHashMap<usize, ir::FuncRef>,
    pub(super) service_signature: Option<ir::SigRef>,
}

#[derive(Clone, Copy)]
enum Storage {
    Stack(ir::StackSlot),
    Heap {
        block: ir::Value,
        offset: u64,
    },
    /// A block that is asked for each time the op runs.
    Fresh(Lifetime),
}

impl Translator<'_> {
    pub(super) fn prologue(&mut self, function: &Function) {
        if function.calls {
            // Callees that make no calls need no test of their own: the limit allows for any frame.
            let position = self.ins().get_stack_pointer(WORD);
            let limit = self.load(WORD, Address::new(self.context).plus(Context::STACK_LIMIT));
            let has_room = self.ins().icmp(IntCC::UnsignedGreaterThan, position, limit);
            self.stop_if_zero(has_room, function.op, Stop::StackOverflow);
            self.poll_cancellation(function.op);
        }
        self.place_allocas(&function.allocas);
    }

    /// Finds memory for the buffers of a fixed size: on the stack while its budget lasts, then in one
    /// block of the heap for all small ones, and in a block of its own for each large one.
    fn place_allocas(&mut self, allocas: &[Op]) {
        let (mut budget, mut pooled) = (STACK_BUDGET, Vec::new());
        let (mut pool_bytes, mut pool_alignment) = (0u64, STACK_ALIGNMENT);
        let allocas = self.place_fresh_allocas(allocas);
        for &op in &allocas {
            let ty = self.m.ty(self.m.result(op, 0));
            let element_bytes = u64::from(self.element_type(ty).bytes());
            let bytes = (self.m.element_count(ty).unwrap_or(0) as u64).saturating_mul(element_bytes);
            let alignment = STACK_ALIGNMENT.max(requested_alignment(self.m, op) as u64);
            if bytes <= budget && alignment == STACK_ALIGNMENT {
                budget -= bytes;
                let slot = self.cleared_slot(bytes as u32);
                self.frame.allocas.insert(op, Storage::Stack(slot));
                continue;
            }
            if self.frame.scratch_mark.is_none() {
                self.frame.scratch_mark = Some(self.ask_for_word(op, Service::MarkScratch { slots: 0 }, &[]));
            }
            if bytes.max(alignment) <= MAX_POOLED_BYTES {
                let offset = pool_bytes.next_multiple_of(alignment);
                (pool_bytes, pool_alignment) = (offset + bytes.max(1), pool_alignment.max(alignment));
                pooled.push((op, offset));
            } else {
                let block = self.allocate(op, Lifetime::Function);
                self.frame.allocas.insert(op, Storage::Heap { block, offset: 0 });
            }
        }
        if let Some(&(first, _)) = pooled.first() {
            let (alignment, bytes) = (pool_alignment as usize, self.word(pool_bytes as usize));
            let service = Service::Allocate { element_bytes: 1, alignment, lifetime: Lifetime::Function };
            let block = self.ask_for_word(first, service, &[bytes]);
            self.frame.allocas.extend(pooled.into_iter().map(|(op, offset)| (op, Storage::Heap { block, offset })));
        }
    }

    /// Settles the buffers that cannot have one place for the whole routine, and gives the others. One of a dynamic
    /// size takes the place of its last, unless that may still be in use.
    fn place_fresh_allocas(&mut self, allocas: &[Op]) -> Vec<Op> {
        let (m, mut slots, mut fixed) = (self.m, 0, Vec::new());
        for &op in allocas {
            if is_carried_around(m, op) {
                self.frame.allocas.insert(op, Storage::Fresh(Lifetime::Function));
            } else if m.element_count(m.ty(m.result(op, 0))).is_none() {
                self.frame.allocas.insert(op, Storage::Fresh(Lifetime::Slot(slots)));
                slots += 1;
            } else {
                fixed.push(op);
            }
        }
        if fixed.len() < allocas.len() {
            self.frame.scratch_mark = Some(self.ask_for_word(allocas[0], Service::MarkScratch { slots }, &[]));
        }
        fixed
    }

    /// Leaves the routine with success.
    pub(super) fn succeed(&mut self, op: Op, results: &[ir::Value]) {
        if let Some(mark) = self.frame.scratch_mark {
            self.ask(op, Service::ReleaseScratch, &[mark]);
        }
        let mut returned = Registers::from_slice(&[self.word(0)]);
        returned.extend_from_slice(results);
        self.ins().return_(&returned);
    }

    /// The block that returns its parameter as the status.
    pub(super) fn failure_exit(&mut self) -> ir::Block {
        let dfg = &mut self.cursor.func.dfg;
        *self.frame.failure_exit.get_or_insert_with(|| dfg.make_block())
    }

    /// Completes the routine.
    pub(super) fn epilogue(&mut self) {
        let Some(exit) = self.frame.failure_exit else { return };
        let mut returned = Registers::from_slice(&[self.cursor.func.dfg.append_block_param(exit, WORD)]);
        self.enter_cold(exit);
        for result in 1..self.cursor.func.signature.returns.len() {
            returned.push(self.constant(self.cursor.func.signature.returns[result].value_type, 0));
        }
        self.ins().return_(&returned);
    }

    pub(super) fn alloca(&mut self, op: Op) {
        let address = match self.frame.allocas[&op] {
            Storage::Stack(slot) => self.ins().stack_addr(WORD, slot, 0),
            Storage::Heap { block, offset } => self.ins().iadd_imm_u(block, offset as i64),
            Storage::Fresh(lifetime) => self.allocate(op, lifetime),
        };
        self.define(self.m.result(op, 0), &[address]);
    }

    /// At least `bytes` of the stack, until the next op asks for some.
    pub(super) fn temporary(&mut self, bytes: usize) -> Address {
        let slot = self.frame.temporary.unwrap_or_else(|| self.stack_slot(0));
        self.frame.temporary = Some(slot);
        let size = &mut self.cursor.func.sized_stack_slots[slot].size;
        *size = (*size).max(bytes.next_multiple_of(16) as u32);
        Address::new(self.ins().stack_addr(WORD, slot, 0))
    }

    fn stack_slot(&mut self, bytes: u32) -> ir::StackSlot {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, STACK_ALIGNMENT.ilog2() as u8);
        self.cursor.func.create_sized_stack_slot(slot)
    }

    /// A slot that shows nothing of what the host left on the stack.
    fn cleared_slot(&mut self, bytes: u32) -> ir::StackSlot {
        let bytes = bytes.max(1).next_multiple_of(16);
        let slot = self.stack_slot(bytes);
        let address = self.ins().stack_addr(WORD, slot, 0);
        if bytes <= INLINE_CLEARING {
            let zeros = self.constant(types::I8X16, 0);
            for offset in (0..bytes as i32).step_by(16) {
                self.ins().store(UNALIGNED, zeros, address, offset);
            }
        } else {
            let (zero, count) = (self.constant(types::I32, 0), self.word(bytes as usize));
            self.library_call(LibCall::Memset, &[address, zero, count]);
        }
        slot
    }
}
