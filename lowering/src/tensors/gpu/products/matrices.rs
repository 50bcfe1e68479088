//! A tile of sums in the matrices of each subgroup, for a product of `f16`.
//!
//! The sums are `f32`, and start at zero. No thread knows which elements of a matrix it holds, so at the end they pass
//! through workgroup memory, where each gets its start and its epilogue.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{self, Cast, FloatOp, Operation};
use spirula_dialects::gpu::{self, MmaMatrix, MmaOperand};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::spirv::MATRIX_ALIGNMENT;
use spirula_ir::prelude::*;

use super::{Factor, Multiplier, Tile, Tiling};
use crate::tensors::gpu::{GpuLimits, launch};
use crate::tensors::kernel::{Kernel, Source};

/// The subgroups along a side of a tile, and the matrices of each, for a side that is at least some matrices long.
const SHAPES: [(i64, [i64; 2]); 4] = [(64, [2, 4]), (6, [2, 2]), (2, [2, 1]), (1, [1, 1])];
/// How many matrices deep a slice is.
const STEPS: i64 = 2;
/// The least number of `f16` that keeps each line of a slice aligned. It spreads them over the banks of workgroup memory.
const PADDING: i64 = MATRIX_ALIGNMENT as i64 / 2;

pub(super) struct Matrices {
    /// The rows, the columns and the terms of one product.
    shape: [i64; 3],
    lanes: i64,
    /// Along the rows and along the columns.
    subgroups: [i64; 2],
    per_subgroup: [i64; 2],
}

impl Matrices {
    /// `None` unless the device can multiply these factors, in a product that likely has these numbers of rows and columns.
    pub fn plan(m: &Module, kernel: &Kernel, factors: &[Factor], lengths: [i64; 2], limits: GpuLimits) -> Option<Self> {
        let unit = limits.matrices.filter(|_| is_product_of_halves(m, kernel, factors))?;
        let shape = unit.shape.map(i64::from);
        let [rows, columns] =
            [0, 1].map(|side| SHAPES.iter().find(|it| lengths[side] / shape[side] >= it.0).map(|it| it.1));
        let (subgroups, per_subgroup) = ([rows?[0], columns?[0]], [rows?[1], columns?[1]]);
        let plan = Matrices { shape, lanes: unit.lanes.into(), subgroups, per_subgroup };
        let Tiling { lengths, depth, threads } = plan.tiling();
        let fits = shape.iter().all(|size| size % PADDING == 0)
            && lengths.iter().all(|length| length * depth % threads == 0)
            && threads <= limits.threads.into()
            && plan.slice_bytes(m, factors, 2) + plan.staged() * 4 <= limits.shared_bytes.into();
        fits.then_some(plan)
    }

    /// The elements of one matrix of sums from each subgroup.
    fn staged(&self) -> i64 {
        self.subgroups[0] * self.subgroups[1] * self.shape[0] * self.shape[1]
    }

    fn matrix_type(&self, b: &mut Builder, operand: MmaOperand) -> Type {
        let [rows, columns, terms] = self.shape;
        let (shape, element) = match operand {
            MmaOperand::A => ([rows, terms], Type::F16),
            MmaOperand::B => ([terms, columns], Type::F16),
            MmaOperand::C => ([rows, columns], Type::F32),
        };
        b.dialect_type(MmaMatrix { shape, element, operand })
    }

    /// The first row and the first column of a subgroup's part of the tile.
    fn corner(&self, b: &mut Builder, subgroup: Value) -> [Value; 2] {
        let places: [Value; 2] = launch::divide(b, subgroup, self.subgroups[1]).into();
        [0, 1].map(|side| b.mul_const(places[side], self.per_subgroup[side] * self.shape[side]))
    }

    /// Has each of the subgroup's matrices take in the terms of the slices from `term` on that one product has.
    fn step(
        &self,
        b: &mut Builder,
        tile: &Tile,
        buffers: &[Value],
        corner: [Value; 2],
        term: i64,
        sums: &[Value],
    ) -> Values {
        let mut operands = [Values::new(), Values::new()];
        for (factor, &buffer) in tile.product.factors.iter().zip(buffers) {
            let (side, strides) = (factor.side, self.strides(factor));
            let (ty, first) =
                (self.matrix_type(b, [MmaOperand::A, MmaOperand::B][side]), b.mul_const(corner[side], strides[0]));
            let load = |matrix| {
                let slot = b.add_const(first, matrix * self.shape[side] * strides[0] + term * strides[1]);
                let load = gpu::SubgroupMmaLoadMatrix::build(b, buffer, &[slot], strides[0].max(strides[1]), ty);
                if factor.is_along_terms != (side == 0) {
                    b.set_attr(load, key!("transpose"), Attr::UNIT);
                }
                load.res(b)
            };
            operands[side] = (0..self.per_subgroup[side]).map(load).collect();
        }
        let pairs = operands[0].iter().flat_map(|&left| operands[1].iter().map(move |&right| (left, right)));
        pairs
            .zip(sums)
            .map(|((left, right), &sum)| gpu::SubgroupMmaCompute::build(b, left, right, sum).res(b))
            .collect()
    }

    /// Stores the results in a loop, so that a long epilogue is not repeated for each matrix.
    fn finish(&self, b: &mut Builder, tile: &Tile, subgroup: Value, sums: &[Value]) {
        let (kernel, [rows, columns, _]) = (tile.kernel, self.shape);
        let (staged, own) =
            (launch::workgroup_buffer(b, self.staged(), Type::F32), b.mul_const(subgroup, rows * columns));
        let [zero, one, matrices, elements, threads] =
            [0, 1, sums.len() as i64, self.staged(), tile.tiling.threads].map(|number| b.const_index(number));
        b.for_each(zero, matrices, one, |b, matrix| {
            for (number, &sum) in (0..).zip(sums) {
                let is_next = b.with_const(CmpIPredicate::Eq, matrix, number);
                b.if_then(is_next, |b| _ = gpu::SubgroupMmaStoreMatrix::build(b, sum, staged, &[own], columns));
            }
            launch::barrier(b);
            let matrix: [Value; 2] = launch::divide(b, matrix, self.per_subgroup[1]).into();
            b.for_each(tile.thread, elements, threads, |b, slot| {
                let (holder, element) = launch::divide(b, slot, rows * columns);
                let (corner, within): (_, [Value; 2]) =
                    (self.corner(b, holder), launch::divide(b, element, columns).into());
                let place = [0, 1].map(|side| {
                    let within = launch::offset(b, matrix[side], self.shape[side], within[side]);
                    b.addi(corner[side], within)
                });
                let (counters, exists) = tile.element(b, place);
                launch::only_if(b, exists, |b| {
                    let (start, sum) =
                        (kernel.start(b, &counters)[0].expect("a sum has a start"), b.load(staged, &[slot]));
                    let wide = b.extf(start, Type::F32);
                    let total = b.addf(wide, sum);
                    let result = b.truncf(total, b.ty(start));
                    kernel.finish(b, &counters, &[result]);
                });
            });
            launch::barrier(b);
        });
    }
}

impl Multiplier for Matrices {
    fn tiling(&self) -> Tiling {
        let lengths = [0, 1].map(|side| self.subgroups[side] * self.per_subgroup[side] * self.shape[side]);
        Tiling { lengths, depth: STEPS * self.shape[2], threads: self.subgroups[0] * self.subgroups[1] * self.lanes }
    }

    /// A matrix can be loaded either way round, so a slice lies as its factor does.
    fn strides(&self, factor: &Factor) -> [i64; 2] {
        let Tiling { lengths, depth, .. } = self.tiling();
        if factor.is_along_terms { [depth + PADDING, 1] } else { [1, lengths[factor.side] + PADDING] }
    }

    fn needs_padding(&self) -> bool {
        true
    }

    fn compute(&self, b: &mut Builder, tile: &Tile) {
        let (ty, zero) = (self.matrix_type(b, MmaOperand::C), b.const_zero(Type::F32));
        let zeros = gpu::SubgroupMmaConstantMatrix::build(b, zero, ty).res(b);
        let subgroup = gpu::SubgroupId::build(b).result(b);
        let (corner, starts) =
            (self.corner(b, subgroup), vec![zeros; (self.per_subgroup[0] * self.per_subgroup[1]) as usize]);
        let sums = tile.for_each_slice(b, &starts, |b, slices, sums| {
            let terms = (0..STEPS).map(|step| step * self.shape[2]);
            terms.fold(sums.into(), |sums: Values, term| self.step(b, tile, &slices.buffers, corner, term, &sums))
        });
        self.finish(b, tile, subgroup, &sums);
    }
}

/// Whether the body adds to its result just the product of an `f16` of the rows and one of the columns.
fn is_product_of_halves(m: &Module, kernel: &Kernel, factors: &[Factor]) -> bool {
    let [first, second] = factors else { return false };
    let next = scf::yielded(m, kernel.main.body)[0];
    let is_sum = |value| kernel.main.bindings.iter().any(|it| it.0 == value && matches!(it.1, Source::Result(_)));
    let multiplied = match eval::producer(m, next) {
        Some((Operation::Float(FloatOp::Fma), &[left, right, sum])) if is_sum(sum) => Some([left, right]),
        Some((Operation::Float(FloatOp::Add), &[x, y])) if is_sum(x) || is_sum(y) => {
            eval::operands_if(m, if is_sum(x) { y } else { x }, FloatOp::Mul)
        }
        _ => None,
    };
    let narrow = |value| eval::operands_if(m, value, Cast::ExtF).map_or(value, |[narrow]| narrow);
    let is_both = |pair: [Value; 2]| [first, second].iter().all(|factor| pair.map(narrow).contains(&factor.binding));
    first.side != second.side
        && factors.iter().all(|factor| m.ty(factor.binding) == Type::F16)
        && matches!(m.ty(next), Type::F16 | Type::F32)
        && multiplied.is_some_and(is_both)
}
