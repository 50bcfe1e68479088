//! Ops that move lanes without changing them: broadcasts, shuffles, and taking apart and putting together.

use smallvec::smallvec;
use spirula_dialects::vector::{self, Lane, LaneMap};
use spirula_ir::{Op, Value};

use super::super::machine::*;
use super::super::opcodes;
use super::Selector;
use super::values::{Lanes, Regs, Shape};

impl Selector<'_> {
    pub(super) fn move_lanes(&mut self, op: Op, result: Value) -> Option<Lanes> {
        let m = self.m;
        if self.is_mask(result) {
            // Lowering leaves only the broadcast of a scalar.
            return m.is::<vector::Broadcast>(op).then(|| self.own_mask(result));
        }
        let Some(map) = LaneMap::of(m, result) else { return self.at_position(op, result) };
        let shape = self.shape(result);
        let origins: Vec<Option<Lane>> =
            (0..shape.length).map(|lane| map.origin(lane).map(|it| self.before_joining(it))).collect();
        let mut defined = origins.iter().flatten();
        let only = defined.next().copied().filter(|&first| defined.all(|&other| other == first));
        Some(match only {
            Some(Lane { value, index }) if self.is_integer(result) && !self.is_integer(value) => {
                let (reg, byte) = self.lanes(value).byte(index * shape.lane);
                Lanes::new(smallvec![self.extract_integer(reg, byte, shape.lane)], shape)
            }
            None if self.is_integer(result) => Lanes::new(smallvec![self.b.integer(0, 8)], shape),
            Some(only) if shape.length > 1 => self.broadcast(only, shape),
            _ => self.assemble(&origins, shape),
        })
    }

    /// Where a lane was before whole chunks were joined. AVX2 then moves those only once, to where they are needed.
    fn before_joining(&self, mut lane: Lane) -> Lane {
        while let Some(join) = self.m.defined_by::<vector::Shuffle>(lane.value).filter(|_| !self.isa.has_masks()) {
            let (first, picks) = (self.shape(join.v1(self.m)), join.mask(self.m));
            if first.bytes() < 16 || picks.len() <= first.length || picks[lane.index] != lane.index as i64 {
                break;
            }
            let second = lane.index.checked_sub(first.length).map(|index| Lane::new(join.v2(self.m), index));
            lane = second.unwrap_or(Lane::new(join.v1(self.m), lane.index));
        }
        lane
    }

    fn broadcast(&mut self, Lane { value, index }: Lane, shape: Shape) -> Lanes {
        let source = self.lanes(value);
        let (opcode, first) = match (self.is_integer(value), source.regs[0]) {
            (true, x) if self.isa.has_masks() && self.b.fresh_load(x).is_none_or(|load| load.1 < shape.lane) => {
                (opcodes::broadcast_integer(shape.lane), Arg::In(x.sized(shape.lane.max(4))))
            }
            (true, x) => (opcodes::broadcast(shape.lane), Arg::Source(self.move_to_vector(x, shape.lane), shape.lane)),
            (false, _) => (opcodes::broadcast(shape.lane), Arg::Source(self.part(&source, index, 1), shape.lane)),
        };
        let reg = self.apply(opcode, shape.register, &[first]);
        Lanes::new(std::iter::repeat_n(reg, shape.registers()).collect(), shape)
    }

    /// Puts the scalars among `origins` into 128-bit registers, each in its place, and then picks all lanes.
    fn assemble(&mut self, origins: &[Option<Lane>], shape: Shape) -> Lanes {
        let mut sources: Vec<Option<(Reg, usize)>> = Vec::new();
        for chunk in origins.chunks(16 / shape.lane) {
            let is_scalar = |selector: &Self, lane: &Lane| selector.m.is_scalar(selector.m.ty(lane.value));
            let mut scalars = None;
            for (position, origin) in chunk.iter().enumerate() {
                if let Some(scalar) = origin.filter(|origin| is_scalar(self, origin)) {
                    scalars = Some(self.insert(scalars, position, scalar.value));
                }
            }
            for (position, origin) in chunk.iter().enumerate() {
                sources.push(origin.and_then(|origin| match is_scalar(self, &origin) {
                    true => Some((scalars?, position * shape.lane)),
                    false => Some(self.lanes_of(origin.value).byte(origin.index * shape.lane)),
                }));
            }
        }
        self.pick_units(shape, shape.lane, |lane| sources[lane])
    }

    /// As [`Selector::lanes`] for a vector, with no copy of its list of registers.
    fn lanes_of(&mut self, value: Value) -> &Lanes {
        if !self.values.contains_key(&value) {
            self.lanes(value);
        }
        &self.values[&value]
    }

    /// Puts a scalar into a lane of a 128-bit register, or of one whose other lanes do not matter.
    fn insert(&mut self, register: Option<Reg>, position: usize, scalar: Value) -> Reg {
        let (x, lane, is_integer) = (self.reg(scalar), self.shape(scalar).lane, self.is_integer(scalar));
        let register = match register {
            None if position == 0 => return if is_integer { self.move_to_vector(x, lane) } else { x },
            None => self.zeros(16),
            Some(register) => register,
        };
        match (is_integer, lane) {
            (true, _) => {
                self.apply(opcodes::insert(lane), 16, &[Arg::In(register), Arg::Source(x, lane), Arg::imm8(position)])
            }
            (false, 4) => self.apply(
                opcodes::INSERT_SINGLE,
                16,
                &[Arg::In(register), Arg::Source(x, 4), Arg::imm8(position << 4)],
            ),
            (false, _) => self.binary(opcodes::JOIN_DOUBLES, register, x),
        }
    }

    /// Extracts or inserts at a position that is not a constant, by way of the stack. Lowering has clamped it.
    fn at_position(&mut self, op: Op, result: Value) -> Option<Lanes> {
        let (inserted, vector, position) = match (self.m.kind(op), self.m.operands(op)) {
            (vector::Extract::KIND, &[vector, position]) => (None, vector, position),
            (vector::Insert::KIND, &[inserted, vector, position]) => (Some(inserted), vector, position),
            _ => return None,
        };
        let (lanes, position) = (self.lanes(vector), self.reg(position));
        let start = self.b.temporary(lanes.shape.bytes());
        self.store_lanes(&lanes, start);
        let lane = start.indexed(position, lanes.shape.lane);
        inserted.inspect(|&inserted| self.store(inserted, lane));
        self.load(result, if inserted.is_some() { start } else { lane });
        self.values.get(&result).cloned()
    }

    /// `count` lanes from `first`, in the start of a register. They must lie in one.
    pub(super) fn part(&mut self, x: &Lanes, first: usize, count: usize) -> Reg {
        let (reg, byte) = x.byte(first * x.shape.lane);
        self.slice(reg, byte, count * x.shape.lane)
    }

    /// Joins the first `bytes` of each register.
    pub(super) fn concatenate(&mut self, parts: &[Reg], bytes: usize, shape: Shape) -> Lanes {
        self.pick_units(shape, bytes, |part| Some((parts[part], 0)))
    }

    /// The vector in which each `unit` of bytes comes from a register, from the byte on that `source` says.
    pub(super) fn pick_units(
        &mut self,
        shape: Shape,
        unit: usize,
        source: impl Fn(usize) -> Option<(Reg, usize)>,
    ) -> Lanes {
        let register = |register: usize| {
            let (first, bytes) = (register * shape.register / unit, shape.bytes_in(register));
            let units = (0..bytes.div_ceil(unit)).map(|at| source(first + at));
            self.permute_runs(units.map(|start| (start, unit)), bytes, shape.register)
        };
        Lanes::new((0..shape.registers()).map(register).collect::<Regs>(), shape)
    }
}
