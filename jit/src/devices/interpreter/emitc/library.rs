//! The opaque calls that `convert-to-emitc` writes: of the standard library, and of its own helpers.

use std::rc::Rc;

use spirula_dialects::abi::ValueType;
use spirula_dialects::emitc::{OpaqueCall, PointerType};
use spirula_dialects::eval::{IntOp, Number, Operation};
use spirula_dialects::rt;
use spirula_dialects::shapes::{MAX_UNRANKED_RANK, Part};
use spirula_ir::prelude::*;
use spirula_lowering::to_emitc::MATH_FUNCTIONS;

use super::places::{self, pointer_into, reinterpreted};
use super::{CNumber, literals};
use crate::data::{Layout, Lent, RawMemRef};
use crate::devices::interpreter::allocation::Owner;
use crate::devices::interpreter::datum::{Datum, Scalar};
use crate::devices::interpreter::machine::Machine;
use crate::devices::interpreter::steps::{Handler, Step, handled, step};
use crate::devices::interpreter::views::View;
use crate::devices::interpreter::{accesses, control};
use crate::runtime::host;

pub(super) fn call(machine: &mut Machine, op: Op) -> Result<Step> {
    let (m, call) = (machine.m, OpaqueCall::of(machine.m, op));
    let name = m.str(call.callee);
    let unknown = || m.op_error(op, format!("calls '{name}' in a way that cannot be interpreted"));
    let counts = (call.operands.len(), m.results(op).len());
    let math = MATH_FUNCTIONS.iter().find(|it| it.1 == name && counts == (it.0.def().operands.len(), 1));
    let handler: Handler = match (name, counts, math) {
        _ if call.args.is_some() => return Err(unknown()),
        (_, _, Some(&(operation, _))) => return Ok(computing(op, operation)),
        ("spirula_count_ones", (1, 1), _) => return Ok(computing(op, IntOp::CountOnes.into())),
        ("spirula_leading_zeros", (1, 1), _) => return Ok(computing(op, IntOp::LeadingZeros.into())),
        ("spirula_bit_cast", (1, 1), _) => bit_cast,
        ("spirula_to_integer", (1, 1), _) => to_integer,
        ("spirula_allocate", (2, 1), _) | ("__builtin_alloca", (1, 1), _) => allocate,
        ("std::free", (1, 0), _) => |machine, op| {
            let view = machine.view(op, machine.m.operand(op, 0))?;
            machine.free(op, &reinterpreted(&view, view.element))
        },
        ("spirula_load", (2, 1), _) => |machine, op| {
            let (view, position) = element(machine, op, 0)?;
            machine.finish(op, machine.load(op, &view, position)?)
        },
        ("spirula_store", (3, 0), _) => |machine, op| {
            let (view, position) = element(machine, op, 1)?;
            machine.store(op, &view, position, machine.get(machine.m.operand(op, 0)).scalar())
        },
        ("spirula_compare_exchange", (4, 1), _) => |machine, op| {
            let (view, position) = element(machine, op, 2)?;
            accesses::compare_exchange(machine, op, &view, position)
        },
        ("std::memmove", (3, 0), _) => move_bytes,
        ("std::make_tuple", (_, 1), _) => {
            |machine, op| machine.finish(op, Datum::object(machine.get_all(machine.m.operands(op))))
        }
        ("std::get", (1, 1), _) => get,
        ("std::invoke", (1.., _), _) => control::call_indirect,
        ("std::printf" | "printf", (1.., 0), _) => {
            let format = literals::string(m, call.operands[0]).ok_or_else(unknown)?;
            return Ok(step(move |machine| machine.printf(op, &format, &call.operands[1..])));
        }
        ("spirula_require", (2, 0), _) => {
            let message = literals::string(m, call.operands[1]).ok_or_else(unknown)?;
            return Ok(step(move |machine| match machine.decision(op, call.operands[0])? {
                0 => Err(machine.fault(op, &message)),
                _ => Ok(()),
            }));
        }
        ("spirula_print_memref", (count, 0), _) if count == 3 + 2 * MAX_UNRANKED_RANK => print_memref,
        _ => return Err(unknown()),
    };
    Ok(handled(handler, op))
}

/// The step of a function whose arguments and result have one type.
fn computing(op: Op, operation: Operation) -> Step {
    step(move |machine| {
        let (m, result) = (machine.m, machine.m.result(op, 0));
        let ty = CNumber::of_value(m, op, result)?;
        let operands =
            (0..m.operands(op).len()).map(|at| machine.operand_as(op, at, ty)).collect::<Result<Vec<_>>>()?;
        let scalar = machine.combine(op, operation, result, &operands)?;
        machine.finish(op, scalar)
    })
}

fn bit_cast(machine: &mut Machine, op: Op) -> Result<()> {
    let (source, result) = (machine.m.operand(op, 0), machine.m.result(op, 0));
    let is_whole = machine.number(op, source)?.width() == machine.number(op, result)?.width();
    ensure!(machine.m, op, is_whole, "cannot be interpreted between these types");
    machine.finish(op, machine.get(source).scalar())
}

/// Unlike a cast, it gives zero for NaN, and the nearest integer for a number that is out of range.
fn to_integer(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let (ty, float) = (CNumber::of_value(m, op, m.result(op, 0))?, machine.get(m.operand(op, 0)).scalar());
    let cast = machine.operand_as(op, 0, ty)?;
    let Number::Float(format) = machine.number(op, m.operand(op, 0))? else { return machine.finish(op, cast) };
    let greatest = ty.number.mask() >> u32::from(ty.is_signed);
    let nearest = match format.to_f64(float.bits) {
        _ if cast.poison.is_none() || float.poison.is_some() => cast,
        0.0.. => Scalar::new(greatest),
        ..0.0 => Scalar::new(greatest ^ ty.number.mask()),
        _ => Scalar::default(),
    };
    machine.finish(op, nearest)
}

/// Zeroed elements on the heap, or bytes that last for as long as anything points at them.
fn allocate(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let element = places::pointee(m, m.ty(m.result(op, 0))).ok_or_else(|| m.op_error(op, "must give a pointer"))?;
    let (count, is_heap) = (machine.c_index(op, m.operand(op, 0))?, m.operands(op).len() == 2);
    let owner = if is_heap { Owner::Heap } else { Owner::Nobody };
    let view = machine.allocate_dense(op, element, Ints::from_elem(count, 1), owner)?;
    if is_heap {
        machine.initialize(op, &view, std::iter::repeat(Scalar::default()))?;
    }
    machine.finish(op, pointer_into(&view, 0))
}

/// The pointer that is operand `at`, and the position of the element that the next operand picks.
fn element(machine: &Machine, op: Op, at: usize) -> Result<(Rc<View>, i64)> {
    let view = machine.view(op, machine.m.operand(op, at))?;
    let position = view.offset.wrapping_add(machine.c_index(op, machine.m.operand(op, at + 1))?);
    Ok((view, position))
}

fn move_bytes(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let (target, source) = (machine.view(op, m.operand(op, 0))?, machine.view(op, m.operand(op, 1))?);
    let (bytes, size) = (machine.c_index(op, m.operand(op, 2))?, source.element.bytes() as i64);
    let is_whole = bytes >= 0 && bytes % size == 0 && target.element.bytes() == source.element.bytes();
    ensure!(m, op, is_whole, "can be interpreted only if it moves whole elements of one size");
    let row = |view: &View| view.reshaped(Ints::from_elem(bytes / size, 1), Ints::from_elem(1, 1));
    machine.move_scalars(op, &row(&source), &row(&target))
}

fn get(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let position = OpaqueCall::of(m, op).template_args.and_then(|arguments| m.as_int(*arguments.first()?));
    let part = position.and_then(|position| machine.get(m.operand(op, 0)).part(position as usize));
    machine.finish(op, part.ok_or_else(|| m.op_error(op, "names no part of a tuple"))?)
}

/// Its arguments are a pointer, an offset and a rank, and then the most sizes and strides that there may be.
fn print_memref(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let (pointer, numbers) = (machine.view(op, m.operand(op, 0))?, machine.indices(op, &m.operands(op)[1..])?);
    let element = m.type_as::<PointerType>(m.ty(m.operand(op, 0))).and_then(|pointer| ValueType::of(m, pointer.0));
    let (offset, rank) = (numbers[0], (numbers[1] as usize).min(MAX_UNRANKED_RANK));
    let [sizes, strides] = [2, 2 + MAX_UNRANKED_RANK].map(|start| Ints::from_slice(&numbers[start..start + rank]));
    let view = View { offset, sizes, strides, ..reinterpreted(&pointer, pointer.element) };
    let element = element.filter(|_| view.is_within_allocation());
    let element = element.ok_or_else(|| machine.fault(op, rt::Fault::View.describe(&[])))?;
    machine.hand_over(op, &view, false, false)?;
    let (address, bytes) = (view.word(Part::Buffer) as usize, view.length() as usize * view.element.scalar_bytes);
    let memref =
        RawMemRef { address, bytes, element, layout: Layout { offset, sizes: view.sizes, strides: view.strides } };
    // SAFETY: the buffer lies in an allocation of ours, which is live if the memref has any elements.
    let printed =
        unsafe { Lent::new(&memref) }.and_then(|lent| host::print_memref(&mut machine.environment, lent, true));
    printed.map_err(|error| machine.fault(op, error.message()))
}
