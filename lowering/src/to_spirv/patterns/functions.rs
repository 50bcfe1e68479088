//! Functions, calls and returns.

use spirula_dialects::{func, spirv};
use spirula_ir::prelude::*;

use super::{Lowering, SpirvPatterns, extract};
use crate::to_spirv::signature::returned_type;
use crate::to_spirv::{SignatureConverter, lower_as_entry_function, lower_function};

pub(super) fn add(patterns: &mut SpirvPatterns) {
    patterns.add_for(func::Func::KIND, function).add_for(func::Return::KIND, lower_return).add(call);
}

/// A function is an entry point if it has a `spirv.entry_point_abi`.
pub(super) fn function(cx: &mut Lowering, op: Op) -> Result<()> {
    let converter = SignatureConverter { basic: cx.types };
    match spirv::entry_point_abi(cx, op) {
        Some(abi) => lower_as_entry_function(cx, op, &converter, abi.clone())?,
        None => lower_function(cx, op)?,
    };
    Ok(())
}

pub(super) fn lower_return(cx: &mut Lowering, op: Op) -> Result<()> {
    let function =
        cx.enclosing::<spirv::Func>(op).ok_or_else(|| cx.op_error(op, "ends a function that is not converted"))?;
    let values = cx.converted_operands(op)?;
    match (&values[..], cx.signature(function).results.first().copied()) {
        (_, None) => spirv::Return::build(cx).0,
        (&[value], _) => spirv::ReturnValue::build(cx, value).0,
        (_, Some(ty)) => {
            let all = cx.create_value(spirv::CompositeConstruct::DEF, &values, ty);
            spirv::ReturnValue::build(cx, all).0
        }
    };
    cx.erase(op);
    Ok(())
}

fn call(cx: &mut Lowering, op: func::Call) -> Result<()> {
    let (types, callee) = (cx.result_types(op), op.callee(cx));
    let (returned, arguments) = (returned_type(cx, &types)?, cx.converted_operands(op)?);
    let results: Values = match spirv::FunctionCall::build(cx, &arguments, callee, returned).return_value(cx) {
        Some(all) if types.len() > 1 => (0..types.len()).map(|index| extract(cx, all, index)).collect(),
        result => result.into_iter().collect(),
    };
    cx.replace(op, &results);
    Ok(())
}
