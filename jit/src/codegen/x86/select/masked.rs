//! Accesses under a mask: to neighbouring elements, gathers, scatters and compression.

use iced_x86::Code;
use smallvec::smallvec;
use spirula_dialects::vector::MaskedAccess;
use spirula_ir::Op;

use super::super::machine::*;
use super::super::opcodes;
use super::Selector;
use super::values::{Lanes, Regs};

impl Selector<'_> {
    pub(super) fn masked_access(&mut self, op: Op) {
        let MaskedAccess { base, start, distances, mask, lanes } = MaskedAccess::of(self.m, op);
        let (address, given, result) = (self.address(base, start[0]), self.lanes(lanes), self.m.results(op).get(0));
        let shape = given.shape;
        let indices = distances.map(|distances| self.lanes(distances));
        let widest = indices.as_ref().map_or(0, |indices| indices.shape.lane).max(shape.lane);
        // AVX2 keeps a mask in the shape of the elements, and AVX-512 has one for each instruction.
        let active = self.exact_mask(mask, if self.isa.has_masks() { widest } else { shape.lane });
        let stored = result.is_none().then_some(&given);
        let loaded = match indices {
            Some(indices) => self.indexed_access(address, &indices, &active, shape.lane, stored),
            None => {
                let register = |(register, &mask): (usize, &Reg)| {
                    let at = address.plus(register * shape.register);
                    self.masked_move(at, mask, &given, stored.map(|stored| stored.regs[register]))
                };
                Lanes::new(active.regs.iter().enumerate().filter_map(register).collect(), shape)
            }
        };
        if let Some(result) = result {
            let merged = if self.is_zero(lanes) {
                loaded
            } else {
                let mask = self.mask(mask, shape.lane);
                self.blend(&mask, &loaded, &given)
            };
            self.define(result, merged);
        }
    }

    /// Stores a register's lanes, or loads lanes in the shape of `like` with zeros in the others.
    fn masked_move(&mut self, address: Address, mask: Reg, like: &Lanes, stored: Option<Reg>) -> Option<Reg> {
        let (memory, out) = (Arg::Memory(address), Arg::Out(VECTORS, like.shape.register));
        let code = opcodes::masked_move(like.shape.lane, stored.is_some()).code(self.isa, like.shape.register);
        self.b.effect(match (stored, self.isa.has_masks()) {
            (Some(stored), true) => Step::new(Effect::Write, code, &[memory, Arg::In(stored), Arg::Mask(mask, false)]),
            (Some(stored), false) => Step::new(Effect::Write, code, &[memory, Arg::In(mask), Arg::In(stored)]),
            (None, true) => Step::new(Effect::Read, code, &[out, memory, Arg::Mask(mask, true)]),
            (None, false) => Step::new(Effect::Read, code, &[out, Arg::In(mask), memory]),
        })
    }

    /// Scatters `stored`, or gathers lanes of this size with zeros in those that are not active.
    fn indexed_access(
        &mut self,
        address: Address,
        indices: &Lanes,
        active: &Lanes,
        lane: usize,
        stored: Option<&Lanes>,
    ) -> Lanes {
        let (index_bytes, length) = (indices.shape.lane, indices.shape.length);
        let widest = self.shape_with(lane.max(index_bytes), length);
        let (count, mut parts) = (widest.lanes_per_register(), Regs::new());
        for part in 0..widest.registers() {
            let index = self.part(indices, part * count, count);
            let memory = Arg::Memory(self.with_index(address, index, lane));
            let bytes = (count * lane).max(16);
            // The instruction clears its mask as it goes, so it gets a copy.
            let (copy, mask) = if self.isa.has_masks() {
                let args = [Arg::Temp(MASKS, 8), Arg::In(active.regs[part])];
                (Instruction::new(Code::VEX_Kmovq_kr_km64, &args), Arg::TempMask)
            } else {
                let args = [Arg::Temp(VECTORS, bytes), self.part(active, part * count, count).source()];
                (Instruction::new(opcodes::LOAD.code(self.isa, bytes), &args), args[0])
            };
            let step = match stored {
                Some(stored) => {
                    let args = [memory, Arg::In(self.part(stored, part * count, count)), mask];
                    let code = opcodes::scatter(index_bytes, lane).code(self.isa, widest.register);
                    Step::sequence(Effect::Write, smallvec![copy, Instruction::new(code, &args)])
                }
                None => {
                    let code = opcodes::gather(index_bytes, lane).code(self.isa, widest.register);
                    let gather = Instruction::new(code, &[Arg::Out(VECTORS, bytes), memory, mask]);
                    Step::sequence(Effect::Read, smallvec![copy, self.clear_result(), gather])
                }
            };
            parts.extend(self.b.effect(Step { writes_early: true, ..step }));
        }
        let shape = self.shape_with(lane, length);
        if stored.is_some() { Lanes::new(parts, shape) } else { self.concatenate(&parts, count * lane, shape) }
    }

    /// Stores the active lanes next to each other. Their size is 4 or 8 bytes.
    pub(super) fn compress(&mut self, op: Op) {
        let MaskedAccess { base, start, mask, lanes, .. } = MaskedAccess::of(self.m, op);
        let (mut address, stored) = (self.address(base, start[0]), self.lanes(lanes));
        let (shape, active) = (stored.shape, self.exact_mask(mask, stored.shape.lane));
        for (&reg, &mask) in stored.regs.iter().zip(&active.regs) {
            let count = self.count_lanes(mask, shape);
            // Packing in a register and then storing is faster than packing to memory, on AMD by far.
            let packed = if self.isa.has_masks() {
                self.apply(opcodes::compress(shape.lane), shape.register, &[Arg::In(reg), Arg::Mask(mask, true)])
            } else {
                let bits = self.lane_bits(mask, shape);
                self.pack_by_table(reg, bits, shape.lane)
            };
            let leading = self.leading_lanes(count, shape);
            self.masked_move(address, leading, &stored, Some(packed));
            address = self.with_index(address, count, shape.lane);
        }
    }

    /// Moves the lanes that `bits` names to the front, by a table with a row of positions for each set of lanes.
    fn pack_by_table(&mut self, reg: Reg, bits: Reg, lane: usize) -> Reg {
        let (words, lanes) = (lane / 4, 32 / lane);
        let row = |set: usize| {
            let positions = (0..8).filter(move |word| set >> (word / words) & 1 == 1);
            positions.chain(std::iter::repeat(0)).take(8).map(|word| word as u8)
        };
        let table = self.b.pooled((0..1 << lanes).flat_map(row).collect());
        let table = self.pointer(table);
        let args = [Arg::Out(VECTORS, 32), Arg::Memory(Address::of(table).indexed(bits, 8))];
        let positions = self.b.pure(Code::VEX_Vpmovzxbd_ymm_xmmm64, &args);
        let args = [Arg::Out(VECTORS, 32), Arg::In(positions), reg.sized(32).source()];
        self.b.pure(Code::VEX_Vpermd_ymm_ymm_ymmm256, &args).sized(reg.bytes)
    }
}
