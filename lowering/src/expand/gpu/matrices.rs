//! `gpu-expand-mma`: writes the ops on `!gpu.mma_matrix` as plain code.
//!
//! A matrix becomes a vector. Each lane holds the whole of a factor, in row-major order. The lanes share
//! an addend: element `lane + slot * lanes` is in that slot. So a product needs nothing from other lanes,
//! and holds for a subgroup of any size.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::{FloatOp, IntOp, Operation};
use spirula_dialects::gpu::{self, AddressSpace, GpuBuild, MatrixTransfer, MmaElementwiseOp, MmaMatrix, MmaOperand};
use spirula_dialects::memref::{self, MemRefBuild, Slice};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::{Mixed, Strides};
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

use crate::expand::{Retyper, Retyping, Rewritten, retype};

/// The most elements of a matrix, as each thread may hold them all.
const MAX_ELEMENTS: i64 = 4096;

/// Expands the matrices inside `root`.
pub fn expand_matrices(m: &mut Module, root: Op) -> Result<()> {
    if gpu::may_have_matrices(m) { retype(m, root, &Vectors) } else { Ok(()) }
}

struct Vectors;

impl Retyping for Vectors {
    fn part_types(&self, m: &mut Module, ty: Type) -> Option<Types> {
        let &MmaMatrix { shape, element, .. } = m.type_as(ty)?;
        let element = signless(m, element);
        Some(Types::from_elem(m.vector_type(&[shape[0].saturating_mul(shape[1]).clamp(1, MAX_ELEMENTS)], element), 1))
    }

    fn rewrite(&self, cx: &mut Retyper, op: Op) -> Result<Rewritten> {
        let (mut matrices, operands) = (Vec::new(), Values::from_slice(cx.operands(op)));
        for value in cx.results(op).chain(operands.iter().copied()) {
            matrices.extend(cx.type_as::<MmaMatrix>(cx.ty(value)).copied());
        }
        let fits = |it: &MmaMatrix| (1..=MAX_ELEMENTS).contains(&it.shape[0].saturating_mul(it.shape[1]));
        ensure!(cx, op, matrices.iter().all(fits), "needs matrices of 1 to {MAX_ELEMENTS} elements");
        let parts: Values = operands.iter().map(|&operand| cx.part(operand)).collect();
        let result = match cx.kind(op) {
            gpu::SubgroupMmaLoadMatrix::KIND => {
                let source = view(cx, op, matrices[0], parts[0], &parts[1..])?;
                compute(cx, matrices[0], |b, _, position| b.load(source, &position))
            }
            gpu::SubgroupMmaStoreMatrix::KIND => {
                let (target, held) = (view(cx, op, matrices[0], parts[1], &parts[2..])?, spill(cx, parts[0]));
                for_each_own(cx, matrices[0], |b, slot, position| {
                    let element = b.load(held, &[slot]);
                    b.store(element, target, &position);
                });
                return Ok(Rewritten::Replaced);
            }
            gpu::SubgroupMmaCompute::KIND => multiply_add(cx, [matrices[1], matrices[2], matrices[3]], &parts),
            gpu::SubgroupMmaElementwise::KIND => elementwise(cx, gpu::SubgroupMmaElementwise(op), &matrices, &parts)?,
            gpu::SubgroupMmaConstantMatrix::KIND => {
                let (ty, value) = (cx.part_types(cx.ty(cx.result(op, 0)))[0], with_sign_of(cx, parts[0], None));
                cx.broadcast(value, ty)
            }
            gpu::SubgroupMmaExtractThreadLocal::KIND if parts.len() == 2 => {
                let (element, ty) = (cx.extract_at(parts[0], parts[1]), cx.ty(cx.result(op, 0)));
                with_sign_of(cx, element, Some(ty))
            }
            gpu::SubgroupMmaInsertThreadLocal::KIND if parts.len() == 3 => {
                let value = with_sign_of(cx, parts[0], None);
                cx.insert_at(value, parts[1], parts[2])
            }
            _ => return Err(cx.op_error(op, "cannot be compiled with these operands")),
        };
        cx.define(cx.result(op, 0), &[result]);
        Ok(Rewritten::Replaced)
    }
}

fn signless(m: &mut Module, element: Type) -> Type {
    m.int_width(element).map_or(element, |width| m.int_type(width))
}

/// A number as `ty`, which differs at most in its signedness, or else as signless.
fn with_sign_of(b: &mut Builder, value: Value, ty: Option<Type>) -> Value {
    let own = b.ty(value);
    let ty = ty.unwrap_or_else(|| signless(b, own));
    if ty == own { value } else { b.create_value(builtin::UnrealizedConversionCast::DEF, &[value], ty) }
}

/// The elements that a load or a store reaches, as a memref of the matrix's shape.
fn view(b: &mut Builder, op: Op, matrix: MmaMatrix, buffer: Value, indices: &[Value]) -> Result<Value> {
    let (ty, element) = (b.ty(buffer), signless(b, matrix.element));
    ensure!(b, op, b.element_type(ty) == element, "needs a memref whose elements are those of the matrix");
    ensure!(b, op, b.shape(ty).map(<[i64]>::len) == Some(indices.len()), "needs an index for each dimension");
    let layout = memref::ExtractStridedMetadata::build(b, buffer).slice(b);
    let offset = indices.iter().zip(&layout.strides).fold(layout.offsets[0], |offset, (&index, stride)| {
        let distance = stride.times(b, index.into());
        offset.plus(b, distance)
    });
    let MatrixTransfer { lead, is_transposed, .. } = MatrixTransfer::of(b, op).expect("it loads or stores");
    let strides = if is_transposed { [1, lead] } else { [lead, 1] };
    let ty = memref::view_type(b, ty, &matrix.shape, Some(Strides { offset: DYNAMIC, strides: strides[..].into() }));
    let [sizes, strides] = [matrix.shape, strides].map(|it| it.into_iter().map(Mixed::Static).collect());
    let offsets = [Mixed::Dynamic(offset.value(b))].into_iter().collect();
    Ok(Slice { offsets, sizes, strides }.reinterpret(b, buffer, ty))
}

fn private_buffer(b: &mut Builder, length: i64, element: Type) -> Value {
    let ty = AddressSpace::Private.buffer_type(b, &[length], element);
    b.alloca(ty, &[])
}

/// A buffer with a vector's lanes, which a loop can index.
fn spill(b: &mut Builder, vector: Value) -> Value {
    let ty = b.ty(vector);
    let (buffer, zero) = (private_buffer(b, b.element_count(ty).unwrap_or(1), b.element_type(ty)), b.const_index(0));
    b.vector_store(vector, buffer, &[zero]);
    buffer
}

/// Builds a loop over the elements that a lane holds. `body` gets the slot, and the row and the column.
fn for_each_own(b: &mut Builder, matrix: MmaMatrix, body: impl FnOnce(&mut Builder, Value, [Value; 2])) {
    let [count, columns] = [matrix.shape[0] * matrix.shape[1], matrix.shape[1]].map(|number| b.const_index(number));
    let (first, lanes) = match matrix.operand {
        MmaOperand::C => {
            let (size, threads) = (gpu::SubgroupSize::build(b).result(b), b.thread_count());
            (gpu::LaneId::build(b).result(b), b.minui(size, threads))
        }
        _ => (b.const_index(0), b.const_index(1)),
    };
    b.for_each(first, count, lanes, |b, element| {
        let (slot, position) = (b.divui(element, lanes), [b.divui(element, columns), b.remui(element, columns)]);
        body(b, slot, position);
    });
}

/// The vector of a matrix whose elements `element` computes.
fn compute(
    b: &mut Builder,
    matrix: MmaMatrix,
    element: impl FnOnce(&mut Builder, Value, [Value; 2]) -> Value,
) -> Value {
    let lane = signless(b, matrix.element);
    let ty = b.vector_type(&[matrix.shape[0] * matrix.shape[1]], lane);
    let (zeros, zero) = (b.const_zero(ty), b.const_index(0));
    let held = spill(b, zeros);
    for_each_own(b, matrix, |b, slot, position| {
        let value = element(b, slot, position);
        b.store(value, held, &[slot]);
    });
    b.vector_load(ty, held, &[zero])
}

/// `value`, an element of a matrix of `element`s, as the wider or narrower `ty`.
fn convert(b: &mut Builder, value: Value, element: Type, ty: Type) -> Value {
    let is_signed = b.signedness(element) != Some(Signedness::Unsigned);
    match (b.is_float(element), b.is_float(ty)) {
        (true, true) if b.bit_width(element) > b.bit_width(ty) => b.truncf(value, ty),
        (true, true) => b.extf(value, ty),
        (true, false) => b.fptosi(value, ty),
        (false, true) if is_signed => b.sitofp(value, ty),
        (false, true) => b.uitofp(value, ty),
        (false, false) => b.resize(value, ty, is_signed),
    }
}

/// Sums of `f16` are kept as `f32`, and rounded once.
fn multiply_add(b: &mut Builder, [left, right, addend]: [MmaMatrix; 3], vectors: &[Value]) -> Value {
    let [lefts, rights, addends] = [0, 1, 2].map(|position| spill(b, vectors[position]));
    let result = signless(b, addend.element);
    let wide = if result == Type::F16 { Type::F32 } else { result };
    let [multiply, add]: [Operation; 2] = if b.is_float(wide) {
        [FloatOp::Mul.into(), FloatOp::Add.into()]
    } else {
        [IntOp::Mul.into(), IntOp::Add.into()]
    };
    compute(b, addend, |b, slot, [row, column]| {
        let start = b.load(addends, &[slot]);
        let start = convert(b, start, result, wide);
        let [zero, depth, one] = [0, left.shape[1], 1].map(|number| b.const_index(number));
        let sum = b.for_loop(zero, depth, one, &[start], |b, step, sum| {
            let factors =
                [(left, lefts, row, step), (right, rights, step, column)].map(|(matrix, held, row, column)| {
                    let first = b.mul_const(row, matrix.shape[1]);
                    let slot = b.addi(first, column);
                    let element = b.load(held, &[slot]);
                    convert(b, element, matrix.element, wide)
                });
            let product = b.apply(multiply, &factors);
            Values::from_elem(b.apply(add, &[sum[0], product]), 1)
        });
        convert(b, sum[0], wide, result)
    })
}

/// `matrices` are the result's and then the operands'.
fn elementwise(
    b: &mut Builder,
    op: gpu::SubgroupMmaElementwise,
    matrices: &[MmaMatrix],
    vectors: &[Value],
) -> Result<Value> {
    use MmaElementwiseOp::*;
    let (kind, result) = (op.op_type(b), matrices[0]);
    ensure!(b, op, op.is_well_formed(b), "needs operands like its result, with elements that it can compute on");
    let operation: Operation = match kind {
        AddF => FloatOp::Add.into(),
        MulF => FloatOp::Mul.into(),
        SubF => FloatOp::Sub.into(),
        MaxF => FloatOp::Maximum.into(),
        MinF => FloatOp::Minimum.into(),
        DivF => FloatOp::Div.into(),
        AddI => IntOp::Add.into(),
        MulI => IntOp::Mul.into(),
        SubI | NegateS => IntOp::Sub.into(),
        DivS => IntOp::DivS.into(),
        DivU => IntOp::DivU.into(),
        NegateF | ExtF => FloatOp::Neg.into(),
    };
    let held: Values = vectors.iter().map(|&vector| spill(b, vector)).collect();
    Ok(compute(b, result, |b, slot, _| {
        let mut elements: Values = held.iter().map(|&held| b.load(held, &[slot])).collect();
        if kind == NegateS {
            elements.insert(0, b.const_like(elements[0], 0));
        }
        if kind == ExtF {
            convert(b, elements[0], matrices[1].element, result.element)
        } else {
            b.apply(operation, &elements)
        }
    }))
}
