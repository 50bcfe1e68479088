//! From `linalg` on tensors to loops on buffers.
//!
//! ```text
//! decompose ─▶ check shapes ─▶ fold and fuse ─▶ bufferize ─▶ choose layouts ─▶ generate code ─▶ plan memory
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `decompose` | Leaves only structured ops, slices, reshapes and single elements |
//! | `checks` | Checks each op's shapes once, before it runs |
//! | `fuse`, `constants` | Compute elements where they are read, or when compiling |
//! | `bufferize` | Gives tensors buffers, updates them in place where it can, and frees them |
//! | `layout` | Puts the channels of convolutions side by side |
//! | `kernel` | Sees a reduction with its start and its epilogue as one set of loops and strides |
//! | `cpu` | Gives those register tiles, partial sums or marked loops |
//! | `gpu` | Gives those a launch: tiles, partial sums, or a thread for each point |
//! | `loops` | Writes what is left as the loops that define it |
//! | `plan` | Lets temporaries share one block |
//!
//! [`pipeline::tensors`](crate::pipeline::tensors) lists the passes in order.

mod bufferize;
mod checks;
mod constants;
mod cpu;
mod decompose;
mod fuse;
mod generic;
mod gpu;
mod kernel;
mod layout;
mod loops;
mod marks;
mod plan;

use spirula_dialects::linalg::{LinalgBuild, Structured};
use spirula_dialects::{func, rt};
use spirula_ir::prelude::*;

pub use self::gpu::{GpuLimits, MatrixUnit};
use crate::cpu::{CpuTarget, targeted_pass};

const ALWAYS: &str = "Accepted for compatibility; it is always so";

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[
    PassDef::new(
        "zero-empty-tensors",
        "Fills a new tensor with zeros where its elements could be seen",
        |m, root, _| decompose::zero_empty_tensors(m, root),
    ),
    PassDef::new("decompose-tensor-ops", "Writes pads, packs, softmax and the like as structured ops", |m, root, _| {
        decompose::decompose(m, root)
    }),
    PassDef::new("convert-elementwise-to-linalg", "Writes arith and math on tensors as generic ops", |m, root, _| {
        decompose::convert_elementwise(m, root)
    }),
    PassDef::new("add-shape-checks", "Checks the shapes, slices and indices of tensor and linalg ops", |m, root, _| {
        checks::add_shape_checks(m, root)
    }),
    PassDef::new("linalg-generalize-named-ops", "Writes named linalg ops as generic ones", |m, root, _| {
        m.walk(root, |m, op| {
            Structured::of(m, op).into_iter().for_each(|form| _ = Builder::before(m, op).generalize(&form))
        });
        Ok(())
    }),
    PassDef::new(
        "linalg-fuse-elementwise-ops",
        "Computes elements where they are read, and folds constants",
        |m, root, options| fuse::fuse(m, root, options.flag("keep-f16", false)?),
    )
    .with_options(&[(
        "keep-f16",
        "Leaves the f16 factors of a product as they are, for a device that multiplies those",
    )]),
    PassDef::new("one-shot-bufferize", "Gives each tensor a buffer, and frees each buffer", one_shot_bufferize)
        .with_options(&[
            ("bufferize-function-boundaries", ALWAYS),
            ("allow-return-allocs-from-loops", ALWAYS),
            ("function-boundary-type-conversion", "Accepted for compatibility; functions take row-major buffers"),
            ("unknown-type-conversion", "Accepted for compatibility; no tensor is left to convert"),
            ("mark", "Leaves rt attributes for the later passes: the written signatures, and what cannot overlap"),
        ]),
    PassDef::new("choose-buffer-layouts", "Puts the channels of convolutions side by side", |m, root, _| {
        layout::choose_layouts(m, root)
    }),
    targeted_pass!(
        "linalg-generate-cpu-code",
        "Gives structured ops on buffers tiles, lanes and threads",
        cpu::generate_code
    ),
    PassDef::new("linalg-generate-gpu-code", "Gives structured ops on buffers kernels", |m, root, options| {
        gpu::generate_code(m, root, GpuLimits::from_options(options)?)
    })
    .with_options(GpuLimits::OPTIONS),
    PassDef::new(
        "gpu-allocate-temporaries",
        "Allocates on the device the temporaries that kernels take",
        |m, root, _| {
            gpu::allocate_on_device(m, root);
            Ok(())
        },
    ),
    PassDef::new("convert-linalg-to-loops", "Writes structured ops on buffers as scf.for", |m, root, _| {
        loops::convert_to_loops(m, root, false)
    }),
    PassDef::new(
        "convert-linalg-to-parallel-loops",
        "Writes structured ops on buffers as scf.parallel",
        |m, root, _| loops::convert_to_loops(m, root, true),
    ),
    PassDef::new("plan-memory", "Lets the temporaries of a function share one block", |m, root, options| {
        plan::plan_memory(m, root, options.flag("for-device", false)?)
    })
    .with_options(&[("for-device", "Aligns each buffer for a binding of its own, and puts none on the stack")]),
];

fn one_shot_bufferize(m: &mut Module, root: Op, options: &PassOptions) -> Result<()> {
    let marks = options.flag("mark", false)?;
    // A kernel takes no tensors, and may yet gain arguments.
    let functions = m.descendants(root).filter(|&op| marks && m.is::<func::Func>(op) && m.has_body(op));
    for function in functions.collect::<Vec<_>>() {
        let written = rt::signature(m, function);
        let written = m.type_attr(written);
        m.set_attr(function, rt::SIGNATURE, written);
    }
    decompose::decompose(m, root)?;
    bufferize::bufferize(m, root)?;
    if !marks {
        marks::clear(m, root);
    }
    Ok(())
}

/// False if the module never had a tensor or an op of `linalg` or `bufferization`. It looks at no op.
pub fn may_be_present(m: &Module) -> bool {
    m.may_contain_dialect("linalg")
        || m.may_contain_dialect("bufferization")
        || m.all_types().any(|ty| m.is_tensor(ty) && m.may_have_values_of(ty))
}

/// Whether an op takes or gives a tensor.
fn has_tensors(m: &Module, op: Op) -> bool {
    m.operands(op).iter().copied().chain(m.results(op)).any(|value| m.is_tensor(m.ty(value)))
}

/// Whether a function takes a tensor, or any op in it has one.
fn holds_tensors(m: &Module, function: Op) -> bool {
    let mut parameters = m.entry_block(m.region(function, 0)).into_iter().flat_map(|entry| m.arguments(entry));
    parameters.any(|&it| m.is_tensor(m.ty(it))) || m.descendants(function).any(|op| has_tensors(m, op))
}
