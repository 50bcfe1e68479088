//! The signature converter, and the lowering of functions.

use spirula_dialects::spirv::{self, EntryPointAbi, Enumerant, FunctionControl, InterfaceVarAbi, StorageClass};
use spirula_ir::convert::{TypeConverter, Unconvertible};
use spirula_ir::prelude::*;

use super::{BasicTypeConverter, Lowering};

/// Adds the rules for the arguments of an entry point to a [`BasicTypeConverter`].
#[derive(Clone, Copy, Debug)]
pub struct SignatureConverter<'a> {
    /// Converts each type.
    pub basic: &'a BasicTypeConverter,
}

/// An argument of an entry point, converted.
#[derive(Clone, Debug)]
pub struct EntryArgument {
    /// Its type.
    pub ty: Type,
    /// Where it comes from, or `None` for an OpenCL kernel, which has real arguments.
    pub abi: Option<InterfaceVarAbi>,
}

impl SignatureConverter<'_> {
    /// Converts the argument at `position`. Unless `asked` says otherwise, it is that binding of set 0.
    pub fn convert_argument(
        &self,
        m: &mut Module,
        position: usize,
        ty: Type,
        asked: Option<InterfaceVarAbi>,
    ) -> Result<EntryArgument, Unconvertible> {
        let ty = self.basic.convert_type(m, ty)?;
        if m.element_type(ty) == Type::I1 {
            return Err(
                Unconvertible::new("has no layout in SPIR-V, so an entry point cannot take it").help("pass an i32")
            );
        }
        if self.basic.environment.is_opencl() {
            return Ok(EntryArgument { ty, abi: None });
        }
        let mut abi =
            asked.unwrap_or(InterfaceVarAbi { descriptor_set: 0, binding: position as u32, storage_class: None });
        if m.is_scalar(ty) {
            abi.storage_class.get_or_insert(StorageClass::StorageBuffer);
        }
        Ok(EntryArgument { ty, abi: Some(abi) })
    }
}

/// Turns any function into a `spirv.func` in place, with the types that the conversion's
/// [`BasicTypeConverter`] gives. Several results become one struct.
///
/// The ops of its body are left to other patterns.
pub fn lower_function(cx: &mut Lowering, function: impl Into<Op>) -> Result<spirv::Func> {
    let function = function.into();
    let FunctionType { inputs, results } = cx.signature(function).clone();
    let inputs = inputs.iter().map(|&ty| cx.convert_type(ty)).collect::<Result<Types>>()?;
    let result = returned_type(cx, &results)?;
    into_spirv_func(cx, function, &inputs, result)
}

/// Turns any function without results into a `spirv.func` in place, and marks it as an entry point.
///
/// It only attaches `spirv.entry_point_abi` and `spirv.interface_var_abi`, keeping those of the
/// latter that are there. [`lower_abi_attrs`](super::lower_abi_attrs) acts on them.
pub fn lower_as_entry_function(
    cx: &mut Lowering,
    function: impl Into<Op>,
    converter: &SignatureConverter,
    abi: EntryPointAbi,
) -> Result<spirv::Func> {
    let function = function.into();
    let FunctionType { inputs, results } = cx.signature(function).clone();
    ensure!(cx, function, results.is_empty(), "cannot be an entry point, as it has results");
    let mut arguments = Vec::with_capacity(inputs.len());
    for (position, &ty) in inputs.iter().enumerate() {
        let asked = spirv::interface_var_abi(cx, function, position);
        arguments.push(converter.convert_argument(cx, position, ty, asked).map_err(|why| why.at(cx, function, ty))?);
    }
    let inputs: Types = arguments.iter().map(|argument| argument.ty).collect();
    let lowered = into_spirv_func(cx, function, &inputs, None)?;
    set_interface(cx, function, arguments.into_iter().map(|argument| argument.abi));
    spirv::set_entry_point_abi(cx, function, abi);
    Ok(lowered)
}

/// Makes `spirv.interface_var_abi` the only attribute of each argument.
pub(super) fn set_interface(m: &mut Module, function: Op, abis: impl Iterator<Item = Option<InterfaceVarAbi>>) {
    let name = m.name(spirv::INTERFACE_VAR_ABI.name);
    let mut dictionary = |abi| {
        let abi = m.dialect_attr(abi);
        m.dictionary(vec![(name, abi)])
    };
    let dictionaries: Vec<_> = abis.map(|abi| abi.map(&mut dictionary)).collect();
    m.set_attrs_list(function, function::ARG_ATTRS, &dictionaries);
}

/// The one type, if any, that a SPIR-V function returns in place of `results`.
pub(super) fn returned_type(cx: &mut Lowering, results: &[Type]) -> Result<Option<Type>> {
    let results = results.iter().map(|&ty| cx.convert_type(ty)).collect::<Result<Types>>()?;
    Ok(if results.len() > 1 { Some(spirv::struct_of(cx, &results)) } else { results.first().copied() })
}

fn into_spirv_func(cx: &mut Lowering, function: Op, inputs: &[Type], result: Option<Type>) -> Result<spirv::Func> {
    let name = cx.symbol_name(function).ok_or_else(|| cx.op_error(function, "has no name"))?;
    if let Some(entry) = cx.entry_block(cx.region(function, 0)) {
        let arguments = Values::from_slice(cx.arguments(entry));
        ensure!(cx, function, arguments.len() == inputs.len(), "has block arguments that are not in its signature");
        arguments.into_iter().zip(inputs).for_each(|(argument, &ty)| cx.retype(argument, ty));
    }
    cx.set_def(function, spirv::Func::DEF);
    cx.set_discardable_attrs(function, None);
    cx.set_symbol_name(function, name);
    cx.remove_attr(function, function::ARG_ATTRS);
    cx.remove_attr(function, function::RES_ATTRS);
    cx.set_signature(function, inputs, result.as_slice());
    let control = FunctionControl::NONE.to_attr(cx);
    cx.set_attr(function, key!("function_control"), control);
    Ok(spirv::Func(function))
}
