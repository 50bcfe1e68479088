//! Variables, loads, stores and atomics.

use spirula_dialects::arith::AtomicRmwKind;
use spirula_dialects::spirv::{self, MemorySemantics, PointerType, Scope, StorageClass};
use spirula_dialects::{gpu, memref, rt, shapes};
use spirula_ir::prelude::*;

use super::{Lowering, SpirvPatterns, binary, constant, finish};
use crate::to_spirv::storage_class;
use crate::to_spirv::types::WHOLE_KERNELS;

/// The dense elements that an allocation starts with, on one that stands for a constant global.
pub(in crate::to_spirv) const INITIAL_VALUE: Key = Key::new("initial_value");

pub(super) fn add(patterns: &mut SpirvPatterns) {
    patterns.add_for(memref::Alloc::KIND, allocate).add_for(memref::Alloca::KIND, allocate);
    patterns.add(deallocate).add(load).add(store).add(atomic_rmw).add(compare_exchange);
}

fn allocate(cx: &mut Lowering, op: Op) -> Result<()> {
    let ty = cx.ty(cx.result(op, 0));
    let storage = match storage_class(cx, cx.memory_space(ty), false) {
        Some(StorageClass::Workgroup) => StorageClass::Workgroup,
        _ => StorageClass::Function,
    };
    let types = cx.types;
    let pointer = types.convert_memref(cx, ty, storage).map_err(|why| why.at(cx, op, ty))?;
    // Other users, such as calls, expect the pointer that the memref's type converts to.
    let is_access = |user| {
        use memref::{AtomicRmw, Dealloc, Load, Store};
        matches!(cx.kind(user), Load::KIND | Store::KIND | AtomicRmw::KIND | rt::CompareExchange::KIND | Dealloc::KIND)
            || gpu::MatrixTransfer::of(cx, user).is_some()
    };
    if !cx.users(cx.result(op, 0)).all(is_access) && cx.convert_type(ty)? != pointer {
        return Err(cx.op_error(op, "is handed on, so its type must name its storage class").help(WHOLE_KERNELS));
    }
    let function = cx.ancestors(op).find(|&outer| cx.has(outer, Traits::FUNCTION));
    let function = function.ok_or_else(|| cx.op_error(op, "must be inside a function"))?;
    let variable = match storage {
        StorageClass::Workgroup => workgroup_variable(cx, function, pointer),
        _ => {
            let (array, values) = (spirv::pointee(cx, pointer), cx.attr(op, INITIAL_VALUE));
            // Each thread of a launch or of a parallel loop that is not converted needs a variable of its own.
            let is_serial = |outer| matches!(cx.kind(outer), spirv::Selection::KIND | spirv::Loop::KIND);
            let inside =
                std::iter::once(op).chain(cx.ancestors(op)).find(|&it| !cx.parent_op(it).is_some_and(is_serial));
            let entry = inside.and_then(|inside| cx.entry_block(cx.parent_region(inside)?));
            let start = cx.start_of(entry.expect("the op is inside a function"));
            cx.at(start, |b| {
                let initializer =
                    values.zip(array).map(|(values, array)| spirv::Constant::build(b, values, array).constant(b));
                spirv::Variable::build(b, initializer, storage, pointer).pointer(b)
            })
        }
    };
    finish(cx, op, variable)
}

/// Declares a variable directly before `function`, numbered after the last one that it put there.
fn workgroup_variable(b: &mut Builder, function: Op, pointer: Type) -> Value {
    let name_of = |op| b.symbol_text(op);
    let stem = format!("__workgroup__{}_", name_of(function));
    let last = b.prev_op(function).and_then(|op| name_of(op).strip_prefix(&stem)?.parse::<u32>().ok());
    let name = format!("{stem}{}", last.map_or(0, |last| u64::from(last) + 1));
    let name = b.name(name);
    b.at(Point::Before(function), |b| spirv::GlobalVariable::build(b, name, pointer));
    spirv::AddressOf::build(b, name, pointer).pointer(b)
}

/// Variables end with their function or their launch.
fn deallocate(cx: &mut Lowering, op: memref::Dealloc) -> Result<()> {
    cx.erase(op);
    Ok(())
}

/// A pointer to an element of the op's operand at `position`, whose indices are the operands after it.
pub(super) fn element_pointer(cx: &mut Lowering, op: Op, position: usize) -> Result<(Value, PointerType)> {
    let buffer = cx.operand(op, position);
    let (buffer_ty, base) = (cx.original_type(buffer), cx.converted(buffer)?);
    let pointer = spirv::as_pointer(cx, cx.ty(base)).ok_or_else(|| cx.op_error(op, "needs a ranked memref"))?;
    let index = linear_index(cx, op, position, buffer_ty)?;
    let member = |m: &Module, composite| spirv::component_type(m, composite, 0).unwrap_or(composite);
    let (def, element, indices) = if cx.type_as::<spirv::StructType>(pointer.pointee).is_some() {
        let first = first_member(cx, op);
        (spirv::AccessChain::DEF, member(cx, member(cx, pointer.pointee)), &[base, first, index][..])
    } else if cx.type_as::<spirv::ArrayType>(pointer.pointee).is_some() {
        (spirv::AccessChain::DEF, member(cx, pointer.pointee), &[base, index][..])
    } else {
        (spirv::InBoundsPtrAccessChain::DEF, pointer.pointee, &[base, index][..])
    };
    let ty = spirv::pointer_to(cx, element, pointer.storage);
    Ok((cx.create_value(def, indices, ty), PointerType { pointee: element, storage: pointer.storage }))
}

/// The constant 0, which the accesses of a function share at its start.
fn first_member(cx: &mut Lowering, op: Op) -> Value {
    let scope = cx.ancestors(op).find(|&outer| cx.has(outer, Traits::ISOLATED));
    let scope = scope.filter(|&scope| cx.has(scope, Traits::FUNCTION));
    let start = scope.map_or(Point::Before(op), |scope| cx.start_of(cx.body(scope)));
    let Point::Before(first) = start else { unreachable!("the scope holds the access") };
    let known = cx.cast::<spirv::Constant>(first).map(|first| first.constant(cx));
    let known = known.filter(|&value| cx.ty(value) == Type::I32 && cx.constant_int(value) == Some(0));
    known.unwrap_or_else(|| cx.at(start, |b| constant(b, Type::I32, 0)))
}

/// The position of an element in its buffer. In a kernel, expansion has made that the only index.
fn linear_index(cx: &mut Lowering, op: Op, position: usize, buffer_ty: Type) -> Result<Value> {
    if let (&[index], Some(MemRefType { layout: None, .. })) =
        (&cx.operands(op)[position + 1..], cx.as_memref(buffer_ty))
    {
        return cx.converted(index);
    }
    let layout = shapes::strides(cx, buffer_ty).filter(|it| it.offset != DYNAMIC && !it.strides.contains(&DYNAMIC));
    let layout =
        layout.ok_or_else(|| cx.op_error(op, "needs static strides and a static offset").help(WHOLE_KERNELS))?;
    let ty = cx.convert_type(Type::INDEX)?;
    let mut sum = (layout.offset != 0).then(|| constant(cx, ty, layout.offset));
    for (&index, stride) in cx.converted_operands(op)?[position + 1..].iter().zip(layout.strides) {
        let factor = (stride != 1).then(|| constant(cx, ty, stride));
        let term = factor.map_or(index, |factor| binary::<spirv::IMul>(cx, index, factor));
        sum = Some(sum.map_or(term, |sum| binary::<spirv::IAdd>(cx, sum, term)));
    }
    Ok(sum.unwrap_or_else(|| constant(cx, ty, 0)))
}

fn load(cx: &mut Lowering, op: memref::Load) -> Result<()> {
    let (pointer, ty) = element_pointer(cx, op.0, 0)?;
    let value = cx.create_value(spirv::Load::DEF, &[pointer], ty.pointee);
    finish(cx, op, value)
}

fn store(cx: &mut Lowering, op: memref::Store) -> Result<()> {
    let value = op.value(cx);
    let (value, (pointer, _)) = (cx.converted(value)?, element_pointer(cx, op.0, 1)?);
    cx.create(spirv::Store::DEF, &[pointer, value], &[]);
    cx.erase(op);
    Ok(())
}

/// The threads that can reach the memory.
fn scope_of(pointer: PointerType) -> Scope {
    if pointer.storage == StorageClass::Workgroup { Scope::Workgroup } else { Scope::Device }
}

fn atomic_rmw(cx: &mut Lowering, op: memref::AtomicRmw) -> Result<()> {
    use AtomicRmwKind::*;

    macro_rules! instruction {
        ($($kind:ident => $to:ident),*) => {
            match op.kind(cx) {
                $($kind => |b: &mut Builder, pointer, value, scope, semantics| spirv::$to::build(b, pointer, value, scope, semantics).0,)*
                other => return Err(cx.op_error(op, format!("has no instruction for '{}'", other.keyword())).help(WHOLE_KERNELS)),
            }
        };
    }
    let build = instruction!(
        AddI => AtomicIAdd, AndI => AtomicAnd, OrI => AtomicOr, XOrI => AtomicXor, Assign => AtomicExchange,
        MinS => AtomicSMin, MaxS => AtomicSMax, MinU => AtomicUMin, MaxU => AtomicUMax, AddF => ExtAtomicFAdd
    );
    let value = op.value(cx);
    let (value, (pointer, ty)) = (cx.converted(value)?, element_pointer(cx, op.0, 1)?);
    let semantics = cx.types.atomic_semantics;
    let atomic = build(cx, pointer, value, scope_of(ty), semantics);
    let old = cx.result(atomic, 0);
    finish(cx, op, old)
}

fn compare_exchange(cx: &mut Lowering, op: rt::CompareExchange) -> Result<()> {
    let (expected, desired) = (op.expected(cx), op.desired(cx));
    ensure!(cx, op, !cx.is_float(cx.ty(expected)), "compares floats, and SPIR-V's atomics compare only integers");
    let (expected, desired) = (cx.converted(expected)?, cx.converted(desired)?);
    let (pointer, ty) = element_pointer(cx, op.0, 2)?;
    let (if_equal, otherwise) = (cx.types.atomic_semantics, MemorySemantics::RELAXED);
    let old = spirv::AtomicCompareExchange::build(cx, pointer, desired, expected, scope_of(ty), if_equal, otherwise)
        .result(cx);
    finish(cx, op, old)
}
