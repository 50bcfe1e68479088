//! Ops that move lanes without changing them.

use cranelift_codegen::ir::{self, InstBuilder};
use smallvec::{SmallVec, smallvec};
use spirula_dialects::vector;
use spirula_ir::{Op, Value};

use super::VectorShape;
use crate::codegen::cranelift::memory::Address;
use crate::codegen::cranelift::translator::Translator;
use crate::codegen::cranelift::values::Registers;

/// A lane of a register, or `None` where any value will do.
type Source = Option<(ir::Value, usize)>;

impl Translator<'_> {
    pub(super) fn broadcast(&mut self, op: Op) -> Registers {
        let (source, shape) = (self.m.operand(op, 0), self.result_shape(op));
        let scalar = match VectorShape::of(self.m, self.m.ty(source)) {
            Some(own) if own.length == shape.length => return self.registers(source),
            Some(_) => self.lane(source, 0),
            None => self.scalar(source),
        };
        self.splat(scalar, shape)
    }

    pub(super) fn step(&mut self, op: Op) -> Registers {
        self.constant_lanes(self.result_shape(op), |lane| lane as u128)
    }

    pub(super) fn build_from_elements(&mut self, op: Op) -> Registers {
        let elements = self.m.operands(op);
        self.assemble(self.result_shape(op), |t, lane| t.scalar(elements[lane]))
    }

    pub(super) fn extract(&mut self, op: vector::Extract) -> Registers {
        let m = self.m;
        let (source, result) = (op.source(m), m.ty(m.result(op, 0)));
        if result == m.ty(source) {
            return self.registers(source);
        }
        let scalar = match op.dynamic_position(m).first() {
            Some(&position) => {
                let (_, lane) = self.spill(source, position);
                let loaded = self.load(self.element_type(m.ty(source)), lane);
                self.as_value_of(m.element_type(result), loaded)
            }
            None => self.lane(source, clamped(&op.static_position(m), self.shape_of(source))),
        };
        match VectorShape::of(m, result) {
            Some(shape) => self.splat(scalar, shape),
            None => smallvec![scalar],
        }
    }

    pub(super) fn insert(&mut self, op: vector::Insert) -> Registers {
        let m = self.m;
        let (inserted, into) = (op.value_to_store(m), op.dest(m));
        let scalar = match m.as_vector(m.ty(inserted)) {
            Some(_) if m.ty(inserted) == m.ty(into) => return self.registers(inserted),
            Some(_) => self.lane(inserted, 0),
            None => self.scalar(inserted),
        };
        if let Some(&position) = op.dynamic_position(m).first() {
            let (start, lane) = self.spill(into, position);
            self.store(scalar, lane);
            return self.load_vector(self.shape_of(into), start);
        }
        let (mut registers, shape) = self.vector(into);
        let lane = clamped(&op.static_position(m), shape);
        let register = &mut registers[lane / shape.lanes_per_register()];
        let scalar = self.as_lane(scalar, shape);
        *register = self.with_lane(*register, lane % shape.lanes_per_register(), scalar);
        registers
    }

    /// Stores a vector on the stack. Gives its address, and that of the lane nearest to `position`.
    fn spill(&mut self, vector: Value, position: Value) -> (Address, Address) {
        let (registers, shape) = self.vector(vector);
        let start = self.temporary(shape.bytes());
        self.store_vector(&registers, shape, start);
        let (position, last) = (self.scalar(position), self.word(shape.length - 1));
        let position = self.ins().umin(position, last);
        (start, self.indexed(start, position, shape.in_memory().lane))
    }

    pub(super) fn shuffle(&mut self, op: vector::Shuffle) -> Registers {
        let m = self.m;
        let operands = [op.v1(m), op.v2(m)];
        let lane = self.common_shape(&operands).lane;
        let shapes = operands.map(|operand| self.shape_of(operand).with_lane(lane));
        let inputs = [0, 1].map(|input| self.vector_as(operands[input], shapes[input]));
        let width = shapes[0].lanes_per_register();
        let source = |&position: &i64| {
            let position = usize::try_from(position).ok()?;
            let (input, lane) = position.checked_sub(shapes[0].length).map_or((0, position), |lane| (1, lane));
            Some((inputs[input][lane / width], lane % width))
        };
        let register = |positions: &[i64]| {
            let sources: SmallVec<[Source; 16]> = positions.iter().map(source).collect();
            self.collect_lanes(&sources).unwrap_or(inputs[0][0])
        };
        op.mask(m).chunks(width).map(register).collect()
    }

    /// One register of lanes from any number of others, or `None` if no lane matters.
    fn collect_lanes(&mut self, sources: &[Source]) -> Option<ir::Value> {
        let mut registers: SmallVec<[ir::Value; 4]> = SmallVec::new();
        for &(register, _) in sources.iter().flatten() {
            if !registers.contains(&register) {
                registers.push(register);
            }
        }
        let first = *registers.first()?;
        let width = self.type_of(first).lane_count() as usize;
        // Where `lane` lies in `register`, if it comes from there.
        let within =
            |register, lane: usize| sources.get(lane).copied().flatten().filter(|it| it.0 == register).map(|it| it.1);
        let from_first = |lane| within(first, lane).unwrap_or(lane);
        let Some(&second) = registers.get(1) else {
            let is_in_place = (0..width).all(|lane| from_first(lane) == lane);
            return Some(if is_in_place { first } else { self.pick_lanes(first, first, from_first) });
        };
        let pair =
            self.pick_lanes(first, second, |lane| within(second, lane).map_or(from_first(lane), |it| width + it));
        Some(registers[2..].iter().fold(pair, |so_far, &next| {
            self.pick_lanes(so_far, next, |lane| within(next, lane).map_or(lane, |it| width + it))
        }))
    }
}

/// The lane at a static position. A poison position may give any lane.
fn clamped(position: &[i64], shape: VectorShape) -> usize {
    position.first().map_or(0, |&lane| (lane as usize).min(shape.length - 1))
}
