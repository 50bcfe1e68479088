//! Running scalar code once per lane, from within wide code.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::vector::VectorBuild;
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::Widener;
use crate::analysis::uniformity::Variation;

/// Stack buffers through which vectors become scalars and back. Serial loops never nest, so all
/// those of a function share them.
#[derive(Default)]
pub(super) struct Scratch {
    function_body: Option<Block>,
    buffers: Vec<Value>,
    in_use: Vec<Value>,
}

impl Scratch {
    /// Stores a vector of numbers where its lanes can be loaded, until the next use of any buffer.
    pub fn spill(&mut self, b: &mut Builder, vector: Value) -> Value {
        self.start_loop(b);
        self.store(b, vector)
    }

    fn store(&mut self, b: &mut Builder, vector: Value) -> Value {
        let buffer = self.take(b, b.ty(vector));
        let (stored, zero) = (to_stored(b, vector), b.const_index(0));
        b.vector_store(stored, buffer, &[zero]);
        buffer
    }

    fn start_loop(&mut self, b: &Builder) {
        let holder = b.block_op(b.block()).expect("wide code lies in a loop");
        let function = b.ancestors(holder).find(|&op| b.has(op, Traits::ISOLATED));
        let body = function.map(|function| b.body(function));
        if std::mem::replace(&mut self.function_body, body) != body {
            self.buffers.clear();
        }
        self.in_use.clear();
    }

    /// Booleans are kept as wide as a compare leaves them.
    fn take(&mut self, b: &mut Builder, vector: Type) -> Value {
        let (lane, length) = (b.element_type(vector), b.element_count(vector).unwrap_or(0));
        let ty = b.memref_type(&[length], if lane == Type::I1 { Type::I32 } else { lane }, None, None);
        let free = self.buffers.iter().copied().find(|buffer| b.ty(*buffer) == ty && !self.in_use.contains(buffer));
        let buffer = free.unwrap_or_else(|| {
            let start = b.start_of(self.function_body.expect("wide code lies in a function"));
            let buffer = b.at(start, |b| b.alloca(ty, &[]));
            self.buffers.push(buffer);
            buffer
        });
        self.in_use.push(buffer);
        buffer
    }
}

fn with_lane(m: &mut Module, value: Value, lane: Type) -> Type {
    m.with_element_type(m.ty(value), lane)
}

fn to_stored(b: &mut Builder, value: Value) -> Value {
    if b.element_type(b.ty(value)) != Type::I1 {
        return value;
    }
    let ty = with_lane(b, value, Type::I32);
    b.extsi(value, ty)
}

fn from_stored(b: &mut Builder, value: Value, lane: Type) -> Value {
    let ty = with_lane(b, value, lane);
    if lane == Type::I1 { b.trunci(value, ty) } else { value }
}

/// The body of a loop over lanes, while it is built.
pub(super) struct Lane {
    index: Value,
    /// The place before the loop.
    before: Point,
    /// This lane's scalar for each of the scalar code's values that was asked for.
    pub scalars: Mapping,
}

impl Widener<'_> {
    /// Runs a copy of `op` for each lane that counts, in order, and returns its results as vectors.
    pub(super) fn serially(&mut self, b: &mut Builder, op: Op) -> Values {
        self.each_lane(b, op, |this, b, lane| this.copy_for_lane(b, lane, op))
    }

    /// As [`Widener::serially`], with the copy made by `build`.
    pub(super) fn each_lane(
        &mut self,
        b: &mut Builder,
        op: Op,
        build: impl FnOnce(&mut Self, &mut Builder, &mut Lane) -> Op,
    ) -> Values {
        self.tools.scratch.start_loop(b);
        let types = b.result_types(op);
        let vectors: Types = types.iter().map(|&ty| self.vector_type(b, ty)).collect();
        let outputs: Values = vectors.iter().map(|&ty| self.tools.scratch.take(b, ty)).collect();
        let [zero, one, lanes] = [0, 1, self.lanes()].map(|value| b.const_index(value));
        b.for_loop(zero, lanes, one, &[], |b, index, _| {
            let before = Point::Before(b.block_op(b.block()).expect("the body has its loop"));
            let mut lane = Lane { index, before, scalars: Mapping::new() };
            let counts = self.mask.map(|mask| self.extract(b, &lane, mask));
            let run = |b: &mut Builder| {
                let copy = build(self, b, &mut lane);
                for (result, &output) in b.results(copy).zip(&outputs) {
                    let stored = to_stored(b, result);
                    b.store(stored, output, &[index]);
                }
            };
            match counts {
                Some(counts) => _ = b.if_then(counts, run),
                None => run(b),
            }
            Values::new()
        });
        let reload = |(&output, &lane): (&Value, &Type)| {
            let element = b.element_type(b.ty(output));
            let ty = self.vector_type(b, element);
            let stored = b.vector_load(ty, output, &[zero]);
            from_stored(b, stored, lane)
        };
        outputs.iter().zip(&types).map(reload).collect()
    }

    /// Copies an op, with this lane's scalars for the values that it takes from outside.
    pub(super) fn copy_for_lane(&mut self, b: &mut Builder, lane: &mut Lane, op: Op) -> Op {
        for input in Values::from(b.operands(op)).into_iter().chain(b.captured_values(op)) {
            self.scalar(b, lane, input);
        }
        let copy = b.clone_op(op, &mut lane.scalars);
        for inner in b.find_all::<scf::For>(copy).into_iter().map(Op::from).chain([copy]) {
            rt::clear_loop_marks(b, inner);
        }
        copy
    }

    fn scalar(&mut self, b: &mut Builder, lane: &mut Lane, value: Value) {
        if lane.scalars.get(value).is_some() {
            return;
        }
        let is_recomputed = self.pending_test(value).is_some() || self.variations.pattern(value).is_some();
        let scalar = match (self.variations.of(value), b.defining_op(value).filter(|_| is_recomputed)) {
            (Variation::Varying, _) => self.extract(b, lane, self.vectors[&value]),
            (_, Some(assumed)) => {
                self.copy_for_lane(b, lane, assumed);
                return;
            }
            (_, None) => self.lane_at(b, value, lane.index),
        };
        lane.scalars.insert(value, scalar);
    }

    /// This lane of a vector that was computed before the loop.
    pub(super) fn extract(&mut self, b: &mut Builder, lane: &Lane, vector: Value) -> Value {
        let ty = b.element_type(b.ty(vector));
        let buffer = b.at(lane.before, |b| self.tools.scratch.store(b, vector));
        let stored = b.load(buffer, &[lane.index]);
        from_stored(b, stored, ty)
    }
}
