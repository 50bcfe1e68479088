//! One-dimensional vectors of any length, as lists of 128-bit registers.
//!
//! Spare lanes of the last register hold anything, and never reach memory or a result. A mask
//! (`vector<Nxi1>`) has all ones in its true lanes, and keeps the lane width of the op that made it
//! until a user needs another. An op that has no instruction goes lane by lane.

mod access;
mod convert;
mod elementwise;
mod lanes;
mod rearrange;
mod reduce;

use cranelift_codegen::ir::{self, types};
use spirula_dialects::vector;
use spirula_ir::{Module, Op, Result, Traits, Type, Value};

use super::translator::Translator;
use super::values::scalar_type;
use crate::codegen::types::core_vector;

const REGISTER_BITS: u32 = 128;
/// The lanes of a mask that crosses a block or a call.
const CARRIED_MASK_LANE: ir::Type = types::I32;

/// How a vector lies in registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct VectorShape {
    lane: ir::Type,
    length: usize,
    is_mask: bool,
}

impl VectorShape {
    /// The shape in which a vector of the core crosses blocks and calls.
    #[inline]
    pub(super) fn of(m: &Module, ty: Type) -> Option<Self> {
        let vector = core_vector(m, ty)?;
        let is_mask = vector.element == Type::I1;
        let lane = if is_mask { CARRIED_MASK_LANE } else { scalar_type(m, vector.element)? };
        Some(Self { lane, length: vector.lanes() as usize, is_mask })
    }

    fn with_lane(self, lane: ir::Type) -> Self {
        Self { lane, ..self }
    }

    /// The mask that goes with a vector of this shape.
    fn mask(self) -> Self {
        let lane = if self.has_vector_registers() { self.lane.as_int() } else { CARRIED_MASK_LANE };
        Self { lane, is_mask: true, ..self }
    }

    /// How the vector lies in memory, where an `i1` is a byte.
    fn in_memory(self) -> Self {
        if self.is_mask { Self { lane: types::I8, is_mask: false, ..self } } else { self }
    }

    fn lanes_per_register(self) -> usize {
        (REGISTER_BITS / self.lane.bits()) as usize
    }

    /// False for lanes of 128 bits, each of which is a scalar.
    fn has_vector_registers(self) -> bool {
        self.lanes_per_register() > 1
    }

    pub(super) fn register(self) -> ir::Type {
        self.lane.by(self.lanes_per_register() as u32).unwrap_or(self.lane)
    }

    pub(super) fn registers(self) -> usize {
        self.length.div_ceil(self.lanes_per_register())
    }

    /// How many lanes of a register belong to the vector.
    fn lanes_in(self, register: usize) -> usize {
        self.lanes_per_register().min(self.length - register * self.lanes_per_register())
    }

    /// The bytes that a store writes.
    pub(super) fn bytes(self) -> usize {
        self.length * self.in_memory().lane.bytes() as usize
    }
}

impl Translator<'_> {
    pub(super) fn involves_vectors(&self, op: Op) -> bool {
        let m = self.m;
        let is_vector = |value: Value| m.as_vector(m.ty(value)).is_some();
        m.results(op).get(0).is_some_and(is_vector) || m.operands(op).iter().copied().any(is_vector)
    }

    pub(super) fn vector_op(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        let registers = match m.kind(op) {
            vector::Load::KIND => self.vector_load(vector::Load(op)),
            vector::MaskedLoad::KIND => self.masked_load(vector::MaskedLoad(op)),
            vector::Gather::KIND => self.gather(vector::Gather(op)),
            vector::Store::KIND => self.vector_store(vector::Store(op)),
            vector::MaskedStore::KIND => self.masked_store(vector::MaskedStore(op)),
            vector::Scatter::KIND => self.scatter(vector::Scatter(op)),
            vector::Broadcast::KIND => self.broadcast(op),
            vector::Step::KIND => self.step(op),
            vector::FromElements::KIND => self.build_from_elements(op),
            vector::Extract::KIND => self.extract(vector::Extract(op)),
            vector::Insert::KIND => self.insert(vector::Insert(op)),
            vector::Shuffle::KIND => self.shuffle(vector::Shuffle(op)),
            vector::BitCast::KIND => self.vector_bitcast(op),
            vector::Reduction::KIND => self.reduction(vector::Reduction(op)),
            vector::Fma::KIND => return self.elementwise(op),
            _ if m.has(op, Traits::ELEMENTWISE) => return self.elementwise(op),
            _ => return Err(self.unsupported(op)),
        };
        if let Some(result) = m.results(op).get(0) {
            self.define(result, &registers);
        }
        Ok(())
    }

    /// The shape in which a vector value crosses blocks.
    fn shape_of(&self, value: Value) -> VectorShape {
        VectorShape::of(self.m, self.m.ty(value)).expect("the survey refuses vectors outside the core")
    }

    fn result_shape(&self, op: impl Into<Op>) -> VectorShape {
        self.shape_of(self.m.result(op, 0))
    }
}
