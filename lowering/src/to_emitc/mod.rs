//! The way to C++: conversion to `emitc`, and the passes that make classes of its functions.
//!
//! Conversion first expands a program to the core, as for any target. What is left maps to C++ one
//! op at a time, in a way that has no undefined behaviour where the op has none.

mod buffers;
mod classes;
mod control;
mod conversion;
mod emitter;
mod finished;
mod functions;
mod library;
mod names;
mod numbers;
mod output;
mod reflection;
mod tensors;
mod term;

use spirula_dialects::eval::{FloatOp, Function, IntOp, Operation};
use spirula_ir::builtin::ModuleOp;
use spirula_ir::prelude::*;

pub use self::classes::wrap_functions_in_classes;
pub use self::library::MATH_FUNCTIONS;
pub use self::reflection::add_reflection_maps;
use crate::expand::{self, MathSupport, MemorySupport, NumberSupport, Support, VectorSupport};
use crate::transform;

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[
    PassDef::new("convert-to-emitc", "Converts host code to the emitc dialect", |m, root, _| convert_to_emitc(m, root)),
    PassDef::new(
        "wrap-emitc-func-in-class",
        "Makes a class of each function, with its arguments as fields",
        |m, root, _| wrap_functions_in_classes(m, root),
    ),
    PassDef::new("mlgo-add-reflection-map", "Lets C++ look up the fields of each class by name", |m, root, options| {
        add_reflection_maps(m, root, &options.list("included-field-attrs"))
    })
    .with_options(&[("included-field-attrs", "The attributes that name a field, the preferred one first")]),
];

/// What standard C++ has.
const SUPPORT: Support = Support {
    numbers: NumberSupport {
        lacks: |operation, number| match operation {
            Operation::Int(IntOp::MulHighS | IntOp::MulHighU) => number.width() > 64,
            _ => matches!(
                operation,
                Operation::Int(IntOp::TrailingZeros) | Operation::Float(FloatOp::Maximum | FloatOp::Minimum)
            ),
        },
        ..NumberSupport::CPU
    },
    math: MathSupport {
        native: |function, format| function != Function::Rsqrt && matches!(format, FloatKind::F32 | FloatKind::F64),
        ..MathSupport::CPU
    },
    memory: MemorySupport { lengths: false, ..MemorySupport::CPU },
    vectors: VectorSupport::SCALAR,
};

/// Converts the functions and globals of a module to `emitc`, and adds the includes that they need.
/// If there is a `@main` that takes nothing, the result is a whole program.
///
/// # Errors
/// At the first op that has no C++, such as a kernel launch.
pub fn convert_to_emitc(m: &mut Module, root: Op) -> Result<()> {
    ensure!(m, root, m.is::<ModuleOp>(root), "is no module, and only those can be converted to emitc");
    expand::expand_user_ops(m, root)?;
    m.require_resources(root)?;
    finished::set_aside(m, root, |m| {
        tensors::lower(m, root)?;
        expand::lower_affine(m, root)?;
        transform::lift_cf_to_scf(m, root)?;
        expand::expand(m, root, &SUPPORT)?;
        buffers::expand_atomics(m, root);
        transform::simplify(m, root)
    })?;
    conversion::convert_modules(m, root)
}
