//! naga takes signedness from the type, and not from the opcode, and it reads our integers as unsigned.
//! So a signed instruction gets operands of `si32`, and the buffer of a signed atomic gets such elements.

use spirula_dialects::spirv::{self, ArrayType, PointerType, RuntimeArrayType, StructType};
use spirula_ir::prelude::*;

use super::{bitcast, redirect_uses};

pub(super) fn legalize(m: &mut Module, function: spirv::Func, module: spirv::SpirvModule) {
    use spirv::*;
    m.walk(function, |m, op| match m.kind(op) {
        SDiv::KIND | GlSMin::KIND | GlSMax::KIND => make_signed(m, op, 0..2),
        SLessThan::KIND | SLessThanEqual::KIND | SGreaterThan::KIND | SGreaterThanEqual::KIND => {
            make_signed(m, op, 0..2)
        }
        GlSAbs::KIND | ShiftRightArithmetic::KIND | ConvertSToF::KIND => make_signed(m, op, 0..1),
        ConvertFToS::KIND => make_signed(m, op, 0..0),
        AtomicSMin::KIND | AtomicSMax::KIND if m.ty(m.result(op, 0)) == Type::I32 => {
            let element = m.defined_by::<AccessChain>(m.operand(op, 0)).expect("a buffer holds an array");
            make_buffer_signed(m, m.operand(element, 0), module);
            m.set_signature(function, &m.types_of(m.arguments(m.body(function))), &[]);
        }
        _ => {}
    });
}

/// `ty` with `si32` in place of the `i32` that it is, holds or points to.
fn signed(m: &mut Module, ty: Type) -> Type {
    if let Some(&pointer) = m.type_as::<PointerType>(ty) {
        let pointee = signed(m, pointer.pointee);
        m.dialect_type(PointerType { pointee, ..pointer })
    } else if let Some(&array) = m.type_as::<ArrayType>(ty) {
        let element = signed(m, array.element);
        m.dialect_type(ArrayType { element, ..array })
    } else if let Some(&array) = m.type_as::<RuntimeArrayType>(ty) {
        let element = signed(m, array.element);
        m.dialect_type(RuntimeArrayType { element, ..array })
    } else if let Some(mut block) = m.type_as::<StructType>(ty).cloned() {
        block.members.iter_mut().for_each(|member| member.ty = signed(m, member.ty));
        m.dialect_type(block)
    } else {
        let element = m.intern_type(TypeData::Integer { width: 32, signedness: Signedness::Signed });
        m.with_element_type(ty, element)
    }
}

/// Gives some operands of an op a signed type, and its result if that is an integer.
fn make_signed(m: &mut Module, op: Op, operands: std::ops::Range<usize>) {
    let b = &mut Builder::before(m, op);
    for position in operands {
        let ty = b.ty(b.operand(op, position));
        let ty = signed(b, ty);
        let operand = bitcast(b, b.operand(op, position), ty);
        b.set_operand(op, position, operand);
    }
    if let Some(result) = m.results(op).find(|&result| m.element_type(m.ty(result)) == Type::I32) {
        let (signless, ty) = (m.ty(result), signed(m, m.ty(result)));
        m.set_type(result, ty);
        redirect_uses(m, result, |b| bitcast(b, result, signless));
    }
}

/// Retypes an argument or the address of a workgroup variable, with all accesses to it.
fn make_buffer_signed(m: &mut Module, buffer: Value, module: spirv::SpirvModule) {
    let elements: Values = m.users(buffer).map(|element| m.result(element, 0)).collect();
    for pointer in elements.iter().copied().chain([buffer]) {
        let ty = signed(m, m.ty(pointer));
        m.set_type(pointer, ty);
    }
    for access in elements.iter().flat_map(|&element| m.users(element)).collect::<Vec<_>>() {
        make_signed(m, access, 1..m.operands(access).len());
    }
    let name = m.defined_by::<spirv::AddressOf>(buffer).map(|address| address.variable(m));
    if let Some(variable) = name.and_then(|name| SymbolTable::new(m, module).get(name)) {
        let ty = m.type_attr(m.ty(buffer));
        m.set_attr(variable, key!("type"), ty);
    }
}
