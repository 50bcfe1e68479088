//! Reading built-in variables.

use spirula_dialects::spirv::{self, BuiltIn, Enumerant, StorageClass};
use spirula_ir::prelude::*;

use super::Environment;
use super::patterns::resize;

pub(super) const BUILT_IN: Key = Key::new("built_in");

/// Loads a built-in variable, and declares it first if the enclosing `spirv.module` has not.
///
/// Those with an x, y and z are vectors of three integers, and the others are an `i32`.
pub fn builtin_value(b: &mut Builder, environment: &Environment, builtin: BuiltIn) -> Result<Value> {
    use BuiltIn::*;
    let ty = match builtin {
        NumWorkgroups | WorkgroupSize | WorkgroupId | LocalInvocationId | GlobalInvocationId => {
            b.vector_type(&[3], if environment.is_opencl() { environment.index_type() } else { Type::I32 })
        }
        _ => Type::I32,
    };
    let pointer = spirv::pointer_to(b, ty, StorageClass::Input);
    let name = b.name(format!("__builtin__{}__", builtin.name()));
    declare_once(b, name, |b| {
        let variable = spirv::GlobalVariable::build(b, name, pointer);
        let decoration = b.string_attr(builtin.name());
        b.set_attr(variable, BUILT_IN, decoration);
    })?;
    let address = spirv::AddressOf::build(b, name, pointer).pointer(b);
    Ok(b.create_value(spirv::Load::DEF, &[address], ty))
}

/// One component of a built-in variable that has an x, y and z, as an index.
pub fn builtin_component(b: &mut Builder, environment: &Environment, builtin: BuiltIn, axis: usize) -> Result<Value> {
    let component = if builtin == BuiltIn::WorkgroupSize && !environment.is_opencl() {
        let name = workgroup_size_constant(b, axis)?;
        spirv::ReferenceOf::build(b, name, Type::I32).reference(b)
    } else {
        let vector = builtin_value(b, environment, builtin)?;
        super::patterns::extract(b, vector, axis)
    };
    Ok(resize(b, component, environment.index_type(), false))
}

/// The specialization constant that gives one axis of a workgroup size that no attribute fixes.
pub(super) fn workgroup_size_constant(b: &mut Builder, axis: usize) -> Result<Name> {
    let name = b.name(format!("__workgroup_size_{}__", ["x", "y", "z"][axis]));
    declare_once(b, name, |b| {
        let (default, id) = (b.int_attr(Type::I32, 1), b.int_attr(Type::I32, axis as i64));
        let constant = spirv::SpecConstant::build(b, name, default);
        b.set_attr(constant, key!("spec_id"), id);
    })?;
    Ok(name)
}

/// Runs `declare` at the start of the module, unless the symbol is there. Only the declarations
/// before the first function are searched, as that is where these go.
fn declare_once(b: &mut Builder, name: Name, declare: impl FnOnce(&mut Builder)) -> Result<()> {
    let inner = b.block_op(b.block());
    let module = inner.and_then(|op| b.cast(op).or_else(|| b.enclosing::<spirv::SpirvModule>(op)));
    let module =
        module.ok_or_else(|| Diagnostic::error(b.loc, "built-in variables exist only inside a spirv.module"))?;
    let body = b.body(module);
    let mut declarations = b.ops(body).take_while(|&op| !b.has(op, Traits::FUNCTION));
    if !declarations.any(|op| b.symbol_name(op) == Some(name)) {
        b.at(b.start_of(body), declare);
    }
    Ok(())
}
