//! Vectors to and from memory. No byte is touched that belongs to a spare or inactive lane.

use cranelift_codegen::ir::{self, InstBuilder, types};
use spirula_dialects::{arith, vector};
use spirula_ir::Value;

use super::VectorShape;
use crate::codegen::cranelift::arithmetic::Sign;
use crate::codegen::cranelift::memory::Address;
use crate::codegen::cranelift::translator::Translator;
use crate::codegen::cranelift::values::{Registers, WORD};

/// Where the lanes of an access lie.
#[derive(Clone, Copy)]
struct LaneAddresses {
    start: Address,
    /// The distance in elements from `start` to each lane, unless they follow each other.
    offsets: Option<Value>,
}

/// The lanes that take part in an access. The others go to a harmless address, which is cheaper
/// than a branch for each.
struct Activity {
    /// A bit for each lane, register by register.
    bits: Registers,
    lanes_per_register: usize,
    harmless: ir::Value,
}

impl Translator<'_> {
    pub(super) fn vector_load(&mut self, op: vector::Load) -> Registers {
        let address = self.address(op.base(self.m), op.indices(self.m)[0]);
        self.load_vector(self.result_shape(op), address)
    }

    pub(super) fn vector_store(&mut self, op: vector::Store) -> Registers {
        let (registers, shape) = self.vector(op.value_to_store(self.m));
        let address = self.address(op.base(self.m), op.indices(self.m)[0]);
        self.store_vector(&registers, shape, address);
        Registers::new()
    }

    pub(super) fn masked_load(&mut self, op: vector::MaskedLoad) -> Registers {
        let m = self.m;
        let (start, shape) = (self.address(op.base(m), op.indices(m)[0]), self.result_shape(op));
        let some = |t: &mut Self| t.load_lanes(LaneAddresses { start, offsets: None }, op.mask(m), op.pass_thru(m));
        self.if_all_lanes(op.mask(m), |t| t.load_vector(shape, start), some)
    }

    pub(super) fn masked_store(&mut self, op: vector::MaskedStore) -> Registers {
        let m = self.m;
        let (start, stored) = (self.address(op.base(m), op.indices(m)[0]), op.value_to_store(m));
        let all = |t: &mut Self| {
            let (registers, shape) = t.vector(stored);
            t.store_vector(&registers, shape, start);
            Registers::new()
        };
        self.if_all_lanes(op.mask(m), all, |t| {
            t.store_lanes(LaneAddresses { start, offsets: None }, op.mask(m), stored)
        })
    }

    pub(super) fn gather(&mut self, op: vector::Gather) -> Registers {
        let m = self.m;
        let start = self.address(op.base(m), op.offsets(m)[0]);
        self.load_lanes(LaneAddresses { start, offsets: Some(op.indices(m)) }, op.mask(m), op.pass_thru(m))
    }

    pub(super) fn scatter(&mut self, op: vector::Scatter) -> Registers {
        let m = self.m;
        let start = self.address(op.base(m), op.offsets(m)[0]);
        self.store_lanes(LaneAddresses { start, offsets: Some(op.indices(m)) }, op.mask(m), op.value_to_store(m))
    }

    pub(in crate::codegen::cranelift) fn load_vector(&mut self, shape: VectorShape, start: Address) -> Registers {
        let stored = shape.in_memory();
        let load = |register: usize| {
            let bytes = stored.lanes_in(register) * stored.lane.bytes() as usize;
            self.load_register(stored.register(), bytes, start.plus(register * 16))
        };
        let registers = (0..stored.registers()).map(load).collect();
        self.as_loaded(registers, shape)
    }

    pub(in crate::codegen::cranelift) fn store_vector(
        &mut self,
        registers: &[ir::Value],
        shape: VectorShape,
        start: Address,
    ) {
        let (mut registers, stored) = (Registers::from_slice(registers), shape.in_memory());
        if shape.is_mask {
            let mask = self.resize_lanes(registers, shape, stored.lane, Sign::Signed);
            registers = self.low_bits_from_mask(&mask);
        }
        for (position, register) in registers.into_iter().enumerate() {
            let bytes = stored.lanes_in(position) * stored.lane.bytes() as usize;
            self.store_register(register, bytes, start.plus(position * 16));
        }
    }

    /// Turns what memory held into a vector of `shape`.
    fn as_loaded(&mut self, registers: Registers, shape: VectorShape) -> Registers {
        if !shape.is_mask {
            return registers;
        }
        let mask = self.mask_from_low_bits(&registers);
        self.resize_lanes(mask, shape.with_lane(types::I8), shape.lane, Sign::Signed)
    }

    fn load_register(&mut self, ty: ir::Type, bytes: usize, start: Address) -> ir::Value {
        if bytes == 16 {
            return self.load(ty, start);
        }
        let mut register = self.constant(ty, 0);
        for (offset, piece, view) in pieces(bytes) {
            let loaded = self.load(piece, start.plus(offset));
            register = if offset == 0 && piece.bits() >= 32 {
                self.ins().scalar_to_vector(view, loaded)
            } else {
                let viewed = self.reinterpret(register, view);
                self.with_lane(viewed, offset / piece.bytes() as usize, loaded)
            };
        }
        self.reinterpret(register, ty)
    }

    fn store_register(&mut self, register: ir::Value, bytes: usize, start: Address) {
        if bytes == 16 {
            return self.store(register, start);
        }
        for (offset, piece, view) in pieces(bytes) {
            let viewed = self.reinterpret(register, view);
            let scalar = self.lane_of_register(viewed, offset / piece.bytes() as usize);
            self.store(scalar, start.plus(offset));
        }
    }

    /// Runs `all` if every lane of `mask` is set, and `some` if not.
    fn if_all_lanes(
        &mut self,
        mask: Value,
        all: impl FnOnce(&mut Self) -> Registers,
        some: impl FnOnce(&mut Self) -> Registers,
    ) -> Registers {
        if arith::constant_bits(self.m, mask) == Some(1) {
            return all(self);
        }
        let is_full = self.all_lanes(mask);
        let (full, partial, join) = (self.new_block(), self.new_block(), self.new_block());
        self.ins().brif(is_full, full, &[], partial, &[]);
        self.enter(full);
        let results = all(self);
        self.jump(join, &results);
        self.enter_cold(partial);
        let results = some(self);
        self.jump(join, &results);
        self.enter(join);
        let dfg = &mut self.cursor.func.dfg;
        results.into_iter().map(|result| dfg.append_block_param(join, dfg.value_type(result))).collect()
    }

    fn load_lanes(&mut self, place: LaneAddresses, mask: Value, pass_thru: Value) -> Registers {
        let shape = self.shape_of(pass_thru);
        let (stored, activity) = (shape.in_memory(), self.activity(mask));
        let loaded = self.assemble(stored, |t, lane| {
            let address = t.lane_address(place, stored.lane, lane, activity.as_ref());
            t.load(stored.lane, address)
        });
        let loaded = self.as_loaded(loaded, shape);
        if activity.is_none() {
            return loaded;
        }
        let others = self.vector_as(pass_thru, shape);
        if !shape.has_vector_registers() {
            return self.assemble(shape, |t, lane| {
                let is_active = t.lane(mask, lane);
                t.ins().select(is_active, loaded[lane], others[lane])
            });
        }
        let mask = self.vector_as(mask, shape.mask());
        (0..loaded.len()).map(|register| self.blend(mask[register], loaded[register], others[register])).collect()
    }

    fn store_lanes(&mut self, place: LaneAddresses, mask: Value, stored: Value) -> Registers {
        let (shape, activity) = (self.shape_of(stored).in_memory(), self.activity(mask));
        for lane in 0..shape.length {
            let scalar = self.lane(stored, lane);
            let address = self.lane_address(place, shape.lane, lane, activity.as_ref());
            self.store(scalar, address);
        }
        Registers::new()
    }

    /// `None` if all lanes are known to be active.
    fn activity(&mut self, mask: Value) -> Option<Activity> {
        if arith::constant_bits(self.m, mask) == Some(1) {
            return None;
        }
        let (registers, shape) = self.vector(mask);
        let bits = registers.into_iter().map(|register| self.ins().vhigh_bits(types::I32, register)).collect();
        let harmless = self.temporary(16);
        Some(Activity { bits, lanes_per_register: shape.lanes_per_register(), harmless: self.pointer(harmless) })
    }

    fn lane_address(
        &mut self,
        place: LaneAddresses,
        element: ir::Type,
        lane: usize,
        activity: Option<&Activity>,
    ) -> Address {
        let address = match place.offsets {
            Some(offsets) => {
                let offset = self.lane(offsets, lane);
                let offset = self.resize_integer(offset, WORD, Sign::Signed);
                self.indexed(place.start, offset, element)
            }
            None => place.start.plus(lane * element.bytes() as usize),
        };
        let Some(Activity { bits, lanes_per_register, harmless }) = activity else { return address };
        let is_active = self.ins().band_imm_u(bits[lane / lanes_per_register], 1 << (lane % lanes_per_register));
        let pointer = self.pointer(address);
        Address::new(self.ins().select(is_active, pointer, *harmless))
    }
}

/// Splits fewer than 16 bytes into scalars: the offset and type of each, and the vector type of
/// which it is a lane.
fn pieces(bytes: usize) -> impl Iterator<Item = (usize, ir::Type, ir::Type)> {
    let views = [types::F64X2, types::F32X4, types::I16X8, types::I8X16];
    views.into_iter().filter_map(move |view| {
        let size = view.lane_type().bytes() as usize;
        (bytes & size != 0).then_some((bytes & !(2 * size - 1), view.lane_type(), view))
    })
}
