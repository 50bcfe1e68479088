//! Keeps the bits of each emulated number in the narrowest native integer.
//!
//! Results have zeros in the spare bits, but nothing relies on that of an operand.

use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::eval::{Cast, IntOp, Number, Operation, mask};
use spirula_dialects::{cf, memref, vector};
use spirula_ir::prelude::*;

use super::NumberSupport;
use crate::expand::{Retyper, Retyping, Rewritten};

/// The most bytes that a sparse constant may take once it is dense.
const MAX_CONSTANT_BYTES: usize = 1 << 28;

/// The change from emulated numbers, and from signed and unsigned integers, to the integers that hold them.
pub(super) struct Storage<'a>(pub &'a NumberSupport);

impl Retyping for Storage<'_> {
    fn sees_carriers(&self) -> bool {
        true
    }

    fn part_types(&self, m: &mut Module, ty: Type) -> Option<Types> {
        let lane = m.element_type(ty);
        let width = m.bit_width(lane)?;
        let is_native = Number::of(m, lane).is_some_and(|number| self.0.has(number));
        if is_native && m.signedness(lane).is_none_or(|it| it == Signedness::Signless) {
            return None;
        }
        let container = m.int_type(if is_native { width } else { self.0.container(width) });
        Some(Types::from_elem(m.with_element_type(ty, container), 1))
    }

    fn rewrite(&self, cx: &mut Retyper, op: Op) -> Result<Rewritten> {
        for ty in cx.operand_types(op).into_iter().chain(cx.result_types(op)) {
            require_supported(cx, op, ty)?;
        }
        let result = match (cx.kind(op), Operation::of(cx, op, 0)) {
            (arith::Constant::KIND, _) => {
                let ty = cx.part_types(cx.ty(cx.result(op, 0)))[0];
                let value = arith::Constant(op).value(cx);
                let value = same_bits(cx, op, value, ty)?;
                arith::Constant::build(cx, value).result(cx)
            }
            (builtin::UnrealizedConversionCast::KIND, _) if keeps_bits(cx, op) => cx.part(cx.operand(op, 0)),
            // Only a target that converts `f16` has these still. The type lives from the bits to the conversion.
            (arith::ExtF::KIND, _) => {
                let (source, result) = (cx.operand(op, 0), cx.result(op, 0));
                let (bits, types) = (cx.part(source), (cx.ty(source), cx.ty(result)));
                let half = cx.bitcast(bits, types.0);
                cx.extf(half, types.1)
            }
            (arith::TruncF::KIND, _) => {
                let (source, ty) = (cx.operand(op, 0), cx.ty(cx.result(op, 0)));
                let (half, bits) = (cx.truncf(source, ty), cx.part_types(ty)[0]);
                cx.bitcast(half, bits)
            }
            (_, Some(Operation::Cast(cast))) if !cx.is_memref(cx.ty(cx.operand(op, 0))) => resized(cx, op, cast),
            (cf::Switch::KIND, _) => {
                let flag = cx.operand(op, 0);
                let flag = zero_extended(cx, flag);
                cx.set_operand(op, 0, flag);
                return self.rewrite_attr(cx, op, key!("case_values")).map(|()| Rewritten::Forward);
            }
            (vector::Print::KIND, _) => {
                let printed = printable(cx, op);
                cx.set_operand(op, 0, printed);
                return Ok(Rewritten::Forward);
            }
            (_, None | Some(Operation::Select)) => return Ok(Rewritten::Forward),
            _ => return Err(cx.op_error(op, "cannot be compiled on these types")),
        };
        cx.define(cx.result(op, 0), &[result]);
        Ok(Rewritten::Replaced)
    }
}

impl Storage<'_> {
    pub fn rewrite_globals(&self, m: &mut Module, root: Op) -> Result<()> {
        for global in m.find_symbols::<memref::Global>(root) {
            if let Some(types) = self.part_types(m, global.ty(m)) {
                require_supported(m, global.0, global.ty(m))?;
                let ty = m.type_attr(types[0]);
                m.set_attr(global, key!("type"), ty);
                self.rewrite_attr(m, global.0, key!("initial_value"))?;
            }
        }
        Ok(())
    }

    /// Changes the type of an attribute, if the op has it and it holds emulated numbers.
    fn rewrite_attr(&self, m: &mut Module, op: Op, key: Key) -> Result<()> {
        if let Some(old) = m.attr(op, key)
            && let Some(types) = m.attr_type(old).and_then(|ty| self.part_types(m, ty))
        {
            let new = same_bits(m, op, old, types[0])?;
            m.set_attr(op, key, new);
        }
        Ok(())
    }
}

fn require_supported(m: &Module, op: Op, ty: Type) -> Result<()> {
    let lane = m.element_type(ty);
    let (limit, advice) = if m.is_float(lane) { (64, "use f64") } else { (128, "use integers of at most 128 bits") };
    match m.bit_width(lane) {
        Some(width) if width > limit => {
            Err(m.op_error(op, format!("uses {}, which no device has", m.show(lane))).help(advice))
        }
        _ => Ok(()),
    }
}

/// The constant of type `ty` with the bits of `old`.
fn same_bits(m: &mut Module, op: Op, old: Attr, ty: Type) -> Result<Attr> {
    if let Some(bits) = m.splat_bits(old) {
        return Ok(m.splat_attr(ty, bits));
    }
    let dense = m
        .densify(old, MAX_CONSTANT_BYTES)
        .ok_or_else(|| m.op_error(op, "has a constant whose data is missing or too large"))?;
    Ok(m.dense_attr(ty, (0..dense.bytes().len() / dense.stride()).map(|at| dense.bits(at))))
}

fn lane_width(m: &Module, value: Value) -> u32 {
    m.bit_width(m.element_type(m.ty(value))).expect("the value holds numbers")
}

/// Whether a cast only calls an integer signed, unsigned or signless.
fn keeps_bits(m: &Module, op: Op) -> bool {
    let (&[from], &[to]) = (&*m.operand_types(op), &*m.result_types(op)) else { return false };
    m.is_integer(from) && m.is_integer(to) && m.int_width(from) == m.int_width(to)
}

/// The integer that holds `old`, with its sign in the spare bits.
fn sign_extended(cx: &mut Retyper, old: Value) -> Value {
    let held = cx.part(old);
    let spare = i64::from(lane_width(cx, held) - lane_width(cx, old));
    if spare == 0 || lane_width(cx, old) == 0 {
        return zero_extended(cx, old);
    }
    let raised = cx.with_const(IntOp::Shl, held, spare);
    cx.with_const(IntOp::ShrS, raised, spare)
}

/// `held` with zeros above its low `width` bits.
fn low_bits(b: &mut Builder, held: Value, width: u32) -> Value {
    if width >= lane_width(b, held) {
        return held;
    }
    let ty = b.ty(held);
    let kept = b.const_bits(ty, mask(width));
    b.andi(held, kept)
}

/// The integer that holds `old`, with zeros in the spare bits.
///
/// They may hold anything if it was loaded or passed in, and bounds checks were removed on the strength of its type.
fn zero_extended(cx: &mut Retyper, old: Value) -> Value {
    let (held, width) = (cx.part(old), lane_width(cx, old));
    low_bits(cx, held, width)
}

/// The result of a cast between integers, or of a bitcast.
fn resized(cx: &mut Retyper, op: Op, cast: Cast) -> Value {
    let (input, output) = (cx.operand(op, 0), cx.result(op, 0));
    let (width, is_signed) = (lane_width(cx, output), matches!(cast, Cast::ExtS | Cast::IndexS));
    let (widens, ty) = (width > lane_width(cx, input), cx.part_types(cx.ty(output))[0]);
    let held = match (widens, is_signed) {
        (false, _) => cx.part(input),
        (true, true) => sign_extended(cx, input),
        (true, false) => zero_extended(cx, input),
    };
    let result = cx.resize(held, ty, is_signed);
    if cast == Cast::Bits || (widens && !is_signed) { result } else { low_bits(cx, result, width) }
}

/// A value that prints as the operand, a signed or unsigned integer, does. `index` prints as unsigned.
fn printable(cx: &mut Retyper, op: Op) -> Value {
    let old = cx.operand(op, 0);
    let (held, width) = (zero_extended(cx, old), lane_width(cx, old));
    match cx.signedness(cx.ty(old)) {
        Some(Signedness::Unsigned) if width <= 64 => cx.resize(held, Type::INDEX, false),
        Some(Signedness::Unsigned) => held,
        _ => sign_extended(cx, old),
    }
}
