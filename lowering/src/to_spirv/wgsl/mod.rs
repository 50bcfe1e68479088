//! Leaves only SPIR-V that means the same once naga has translated it, as wgpu and browsers have it do.

mod constants;
mod floats;
mod signedness;

use spirula_dialects::spirv;
use spirula_ir::prelude::*;

use super::Environment;
use super::patterns::binary;

/// Rewrites the functions of a module whose numbers all have 32 bits, and whose floats are computed as scalars. Entry
/// functions still have their arguments.
pub(super) fn legalize(m: &mut Module, module: spirv::SpirvModule, environment: &Environment) -> Result<()> {
    for function in m.find_all::<spirv::Func>(module.0) {
        m.walk(function, |m, op| recompute_atomic_operand(&mut Builder::before(m, op), op));
        floats::legalize(m, function, environment)?;
        signedness::legalize(m, function, module);
        m.walk(function, |m, op| constants::hide(&mut Builder::before(m, op), op));
    }
    Ok(())
}

/// naga loses the operand of an atomic if that was computed in a loop before it.
fn recompute_atomic_operand(b: &mut Builder, op: Op) {
    if let (true, &[_, value]) = (spirv::is_atomic(b, op), b.operands(op))
        && b.defining_block(value) != b.parent_block(op)
        && b.constant(value).is_none()
    {
        let same = binary::<spirv::BitwiseOr>(b, value, value);
        b.set_operand(op, 1, same);
    }
}

fn bitcast(b: &mut Builder, value: Value, ty: Type) -> Value {
    match b.constant(value).and_then(|value| b.scalar_bits(value)) {
        Some(bits) => {
            let value = b.scalar_attr(ty, bits);
            spirv::Constant::build(b, value, ty).constant(b)
        }
        None => b.create_value(spirv::Bitcast::DEF, &[value], ty),
    }
}

/// Has the present users of a value use what `change` builds from it, right after its definition.
fn redirect_uses(m: &mut Module, value: Value, change: impl FnOnce(&mut Builder) -> Value) {
    let uses: Vec<Use> = m.uses(value).collect();
    let changed = change(&mut Builder::new(m, m.after_definition(value), m.value_loc(value)));
    uses.into_iter().for_each(|at| m.set_use(at, changed));
}
