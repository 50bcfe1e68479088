//! Which Cranelift values hold an IR value.
//!
//! A scalar, buffer or function takes one register, a vector as many as [`VectorShape`] says, and
//! an async token none. An `i1` is a byte that holds 0 or 1. Constants take none until they are
//! used, so that they never occupy a register across a whole function.

use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use smallvec::{SmallVec, smallvec};
use spirula_dialects::gpu;
use spirula_ir::{Module, SideTable, Type, Value};

use super::translator::Translator;
use super::vector::VectorShape;
use crate::codegen::types::scalar_bytes;

/// The type of `index`, of addresses and of a routine's status.
pub(super) const WORD: ir::Type = types::I64;

pub(super) type Registers = SmallVec<[ir::Value; 8]>;
pub(super) type BlockArguments = SmallVec<[BlockArg; 8]>;

/// The register type of a scalar of the core.
#[inline]
pub(super) fn scalar_type(m: &Module, ty: Type) -> Option<ir::Type> {
    match ty {
        Type::F32 => Some(types::F32),
        Type::F64 => Some(types::F64),
        _ => ir::Type::int_with_byte_size(scalar_bytes(m, ty)? as u16),
    }
}

/// The type and number of the registers that carry a value across blocks and calls, or `None` for
/// a type outside the core.
#[inline]
pub(super) fn register_types(m: &Module, ty: Type) -> Option<(ir::Type, usize)> {
    let vector = || VectorShape::of(m, ty).map(|shape| (shape.register(), shape.registers()));
    let token = || m.type_as::<gpu::AsyncToken>(ty).map(|_| (WORD, 0));
    scalar_type(m, ty).map(|scalar| (scalar, 1)).or_else(vector).or_else(token)
}

/// Kept from one function to the next, so that translation allocates little.
#[derive(Default)]
pub(super) struct ValueMap {
    homes: SideTable<Value, Home>,
    registers: Vec<ir::Value>,
}

#[derive(Clone, Copy, Default)]
struct Home {
    start: u32,
    count: u32,
    loop_depth: u32,
}

impl ValueMap {
    /// Leaves `homes` alone: no function reads the values of another.
    pub(super) fn start_function(&mut self) {
        self.registers.clear();
    }

    /// How many loops surround the definition of `value`.
    pub(super) fn loop_depth(&self, value: Value) -> u32 {
        self.homes[value].loop_depth
    }
}

impl Translator<'_> {
    pub(super) fn define(&mut self, value: Value, registers: &[ir::Value]) {
        let (start, count) = (self.values.registers.len() as u32, registers.len() as u32);
        self.values.homes[value] = Home { start, count, loop_depth: self.loop_depth };
        self.values.registers.extend_from_slice(registers);
    }

    /// Deals `registers`, in the form that [`Self::carried`] gives, out to `values`.
    pub(super) fn define_all(&mut self, values: impl IntoIterator<Item = Value>, mut registers: &[ir::Value]) {
        for value in values {
            let (own, rest) = registers.split_at(self.register_types(self.m.ty(value)).1);
            self.define(value, own);
            registers = rest;
        }
    }

    /// The register of a value that is not a vector.
    #[inline]
    pub(super) fn scalar(&mut self, value: Value) -> ir::Value {
        let home = self.values.homes[value];
        if home.count != 0 {
            return self.values.registers[home.start as usize];
        }
        let bits = self.m.constant(value).and_then(|attr| self.m.scalar_bits(attr));
        self.constant(self.scalar_type(self.m.ty(value)), bits.unwrap_or(0))
    }

    /// The registers of any value. A mask has the lane width of the op that made it.
    pub(super) fn registers(&mut self, value: Value) -> Registers {
        let Home { start, count, .. } = self.values.homes[value];
        let ty = self.m.ty(value);
        if count != 0 {
            Registers::from_slice(&self.values.registers[start as usize..][..count as usize])
        } else if let Some(shape) = VectorShape::of(self.m, ty) {
            self.vector_constant(value, shape)
        } else if self.register_types(ty).1 == 0 {
            Registers::new()
        } else {
            smallvec![self.scalar(value)]
        }
    }

    /// One register of a value that is not a constant.
    pub(super) fn nth_register(&self, value: Value, position: usize) -> ir::Value {
        self.values.registers[self.values.homes[value].start as usize + position]
    }

    /// The registers of `values`, as another block or function expects them.
    pub(super) fn carried(&mut self, values: &[Value]) -> Registers {
        let mut registers = Registers::new();
        for &value in values {
            match VectorShape::of(self.m, self.m.ty(value)) {
                Some(shape) => registers.extend(self.vector_as(value, shape)),
                None => registers.extend(self.registers(value)),
            }
        }
        registers
    }

    pub(super) fn block_arguments(&mut self, values: &[Value]) -> BlockArguments {
        self.carried(values).into_iter().map(BlockArg::Value).collect()
    }

    /// A new block whose parameters define `values`.
    pub(super) fn block_defining(&mut self, values: impl IntoIterator<Item = Value>) -> ir::Block {
        let block = self.new_block();
        for value in values {
            let (ty, count) = self.register_types(self.m.ty(value));
            let parameters: Registers =
                (0..count).map(|_| self.cursor.func.dfg.append_block_param(block, ty)).collect();
            self.define(value, &parameters);
        }
        block
    }

    /// A constant of any register type; every lane of a vector gets `bits`.
    pub(super) fn constant(&mut self, ty: ir::Type, bits: u128) -> ir::Value {
        match ty {
            types::F32 => self.ins().f32const(Ieee32::with_bits(bits as u32)),
            types::F64 => self.ins().f64const(Ieee64::with_bits(bits as u64)),
            types::I128 => {
                let (low, high) = (self.constant(WORD, bits), self.constant(WORD, bits >> 64));
                self.ins().iconcat(low, high)
            }
            _ if ty.is_vector() => self.register_constant(ty, |_| bits),
            _ => self.ins().iconst(ty, (bits as u64 & u64::MAX >> (64 - ty.bits())) as i64),
        }
    }

    pub(super) fn word(&mut self, value: usize) -> ir::Value {
        self.ins().iconst(WORD, value as i64)
    }

    pub(super) fn type_of(&self, register: ir::Value) -> ir::Type {
        self.cursor.func.dfg.value_type(register)
    }

    pub(super) fn scalar_type(&self, ty: Type) -> ir::Type {
        self.register_types(ty).0
    }

    pub(super) fn register_types(&self, ty: Type) -> (ir::Type, usize) {
        register_types(self.m, ty).expect("the survey refuses types outside the core")
    }
}
