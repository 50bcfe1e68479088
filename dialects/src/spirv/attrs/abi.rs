//! How a kernel meets its caller. Conversion only attaches these attributes; a later pass turns
//! them into global variables, entry points and execution modes.

use super::*;
use crate::spirv::StorageClass;

/// The attribute that makes a function an entry point.
pub const ENTRY_POINT_ABI: Key = Key::new("spirv.entry_point_abi");
/// The attribute that binds an entry point's argument.
pub const INTERFACE_VAR_ABI: Key = Key::new("spirv.interface_var_abi");
/// The attribute that decorates a function's argument.
pub const DECORATION: Key = Key::new("spirv.decoration");

record! {
    Default for
    /// `#spirv.entry_point_abi<workgroup_size = [64, 1, 1]>`
    EntryPointAbi = "spirv.entry_point_abi" {
        /// The invocations of a workgroup along each axis.
        workgroup_size: Option<Vec<i32>> = None,
        /// The subgroup size that the kernel asks for.
        subgroup_size: Option<i32> = None,
        /// The width of the floats that must keep signed zeros, infinities and NaNs.
        target_width: Option<i32> = None,
    }
}

record! {
    /// `#spirv.linkage_attributes<linkage_name = "f", linkage_type = <Import>>`
    LinkageAttributes = "spirv.linkage_attributes" {
        /// The name that other modules use.
        linkage_name: Name,
        /// Whether this module defines it.
        linkage_type: LinkageType,
    }
}

/// `#spirv.interface_var_abi<(set, binding), StorageClass>`
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct InterfaceVarAbi {
    /// The descriptor set.
    pub descriptor_set: u32,
    /// The binding in that set.
    pub binding: u32,
    /// Where a scalar argument is stored. Other arguments have that in their type.
    pub storage_class: Option<StorageClass>,
}

impl DialectAttr for InterfaceVarAbi {
    const NAME: &'static str = "spirv.interface_var_abi";

    fn parse(p: &mut Parser) -> Result<Self> {
        p.within("<", ">", |p| {
            let (descriptor_set, (), binding) =
                p.within("(", ")", |p| Ok((p.integer()?, p.expect(",")?, p.integer()?)))?;
            let storage_class = if p.eat(",") { Some(StorageClass::parse(p)?) } else { None };
            Ok(InterfaceVarAbi { descriptor_set, binding, storage_class })
        })
    }

    fn print(&self, p: &mut Printer) {
        write!(p, "<({}, {})", self.descriptor_set, self.binding);
        if let Some(storage) = self.storage_class {
            write!(p, ", {}", storage.name());
        }
        p.write(">");
    }
}

impl EntryPointAbi {
    /// An entry point with a workgroup size and no other wishes.
    pub fn with_workgroup_size(size: [u32; 3]) -> EntryPointAbi {
        EntryPointAbi { workgroup_size: Some(size.map(u32::cast_signed).into()), ..EntryPointAbi::default() }
    }
}

/// What makes a function an entry point, if it is one.
pub fn entry_point_abi(m: &Module, function: impl Into<Op>) -> Option<&EntryPointAbi> {
    m.attr_as(m.attr(function, ENTRY_POINT_ABI)?)
}

/// Makes a function an entry point.
pub fn set_entry_point_abi(m: &mut Module, function: impl Into<Op>, abi: EntryPointAbi) {
    let abi = m.dialect_attr(abi);
    m.set_attr(function, ENTRY_POINT_ABI, abi);
}

/// Where a function's argument is bound, if an attribute says.
pub fn interface_var_abi(m: &Module, function: impl Into<Op>, argument: usize) -> Option<InterfaceVarAbi> {
    m.attr_as(m.argument_attr(function, argument, INTERFACE_VAR_ABI)?).copied()
}
