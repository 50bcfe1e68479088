//! The `spirv` dialect: SPIR-V's instructions as ops, its types, and the attributes that describe
//! a target and a kernel's interface.
//!
//! It differs from a binary in three ways. Structured control flow is regions, phis are block
//! arguments, and constants stand in the functions that use them.

mod attrs;
mod availability;
mod decorations;
mod grammar;
mod ops;
mod types;

use spirula_ir::Dialect;

pub use self::attrs::*;
pub use self::availability::deduce_vce;
pub use self::decorations::{decoration_attr_name, decorations};
pub use self::grammar::*;
pub use self::ops::*;
pub use self::types::*;

/// The dialect.
pub static DIALECT: Dialect = Dialect {
    ops: ops::ALL,
    types: types::TYPES,
    attrs: attrs::ATTRS,
    enums: &[
        AddressingModel::DEF,
        BuiltIn::DEF,
        Capability::DEF,
        ClientApi::DEF,
        Decoration::DEF,
        DeviceType::DEF,
        ExecutionMode::DEF,
        ExecutionModel::DEF,
        Extension::DEF,
        FPFastMathMode::DEF,
        FPRoundingMode::DEF,
        FunctionControl::DEF,
        GroupOperation::DEF,
        LinkageType::DEF,
        LoopControl::DEF,
        MatrixLayout::DEF,
        MatrixOperands::DEF,
        MatrixUse::DEF,
        MemoryAccess::DEF,
        MemoryModel::DEF,
        MemorySemantics::DEF,
        PackedVectorFormat::DEF,
        Scope::DEF,
        SelectionControl::DEF,
        StorageClass::DEF,
        Vendor::DEF,
        Version::DEF,
    ],
    constant: Some(ops::build_constant),
    verify_attr: Some(attrs::verify_op_attr),
    verify_argument_attr: Some(attrs::verify_argument_attr),
    ..Dialect::new("spirv")
};
