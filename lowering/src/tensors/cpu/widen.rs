//! The body of a reduction, for a vector of points at once.

use spirula_dialects::eval::Number;
use spirula_dialects::vector::VectorBuild;
use spirula_dialects::{linalg, math, scf};
use spirula_ir::prelude::*;

use crate::tensors::kernel::{Kernel, Source};

/// Whether a value has a type that vector registers hold.
pub(super) fn is_lane(m: &Module, value: Value) -> bool {
    let ty = m.ty(value);
    matches!(Number::of(m, ty).map(Number::width), Some(8 | 16 | 32 | 64)) && (m.is_float(ty) || m.is_signless(ty))
}

/// Whether each op of the main stage works on vectors as it does on scalars.
pub(super) fn can_widen(m: &Module, kernel: &Kernel) -> bool {
    let body = kernel.main.body;
    let is_lanewise = |op: Op| {
        let gives_lanes = m.results(op).all(|result| is_lane(m, result) || m.ty(result) == Type::I1);
        gives_lanes && (m.has(op, Traits::CONSTANT) || m.has(op, Traits::PURE | Traits::ELEMENTWISE))
    };
    let is_loadable = |(value, source): &(Value, Source)| matches!(source, Source::Scalar(_)) || is_lane(m, *value);
    kernel.main.bindings.iter().all(is_loadable)
        && m.ops_before_terminator(body).all(is_lanewise)
        && scf::yielded(m, body).iter().all(|&value| is_lane(m, value))
}

/// A scalar in each of so many lanes, or the vector itself.
pub(super) fn spread(b: &mut Builder, value: Value, lanes: i64) -> Value {
    let element = b.element_type(b.ty(value));
    let ty = b.vector_type(&[lanes], element);
    b.broadcast(value, ty)
}

/// One step of the main stage on vectors. `loaded` has a vector or a scalar for each of the kernel's
/// [loads](Kernel::loads). What is the same in all lanes stays a scalar.
pub(super) fn step(b: &mut Builder, kernel: &Kernel, lanes: i64, loaded: &[Value], so_far: &[Value]) -> Values {
    let mut mapping = Mapping::new();
    mapping.insert_all(kernel.loads().map(|(value, _)| value), loaded.iter().copied());
    for (value, source) in &kernel.main.bindings {
        match *source {
            Source::Scalar(scalar) => mapping.insert(*value, scalar),
            Source::Result(position) => mapping.insert(*value, so_far[position]),
            Source::Element(_) | Source::Counter(_) => {}
        }
    }
    copy_ops(b, kernel.main.body, lanes, &mut mapping);
    mapping.values(scf::yielded(b, kernel.main.body)).into_iter().map(|value| spread(b, value, lanes)).collect()
}

/// Copies the ops of a body, on vectors wherever `mapping` gives an operand as one.
pub(super) fn copy_ops(b: &mut Builder, body: Block, lanes: i64, mapping: &mut Mapping) {
    for op in b.ops_before_terminator(body).filter(|&op| !b.is::<linalg::Index>(op)).collect::<Vec<_>>() {
        let mut operands = mapping.values(b.operands(op));
        if operands.iter().all(|&operand| b.as_vector(b.ty(operand)).is_none()) {
            b.clone_op(op, mapping);
            continue;
        }
        operands.iter_mut().for_each(|operand| *operand = spread(b, *operand, lanes));
        if b.is::<math::Fma>(op) {
            mapping.insert(b.result(op, 0), b.vector_fma(operands[0], operands[1], operands[2]));
            continue;
        }
        let wide = b.clone_op(op, mapping);
        b.set_operands(wide, &operands);
        for result in b.results(wide) {
            let element = b.ty(result);
            let ty = b.vector_type(&[lanes], element);
            b.set_type(result, ty);
        }
    }
}
