//! `linalg-generate-gpu-code`: gives each [`Kernel`] a `gpu.func`, which equal kernels share.
//!
//! | The kernel | Becomes |
//! |---|---|
//! | A product or a convolution | [Tiles](products) in workgroup memory and in registers or subgroup matrices |
//! | A sum along rows, or a long one for few results | [Partial sums](reductions) per thread, in one launch or two |
//! | The rest | A thread for each [point](points) |
//!
//! The second regroups a sum, and the op alone decides whether and how. So only the results of subgroup
//! matrices depend on the device.

mod launch;
mod limits;
mod points;
mod products;
mod reductions;

use rustc_hash::FxHashMap;
use spirula_dialects::linalg::{LinalgBuild, Structured};
use spirula_dialects::{func, gpu, memref, rt};
use spirula_ir::prelude::*;

pub use self::limits::{GpuLimits, MatrixUnit};
use self::products::Product;
use self::reductions::Reduction;
use super::cpu::fingerprint;
use super::kernel::{element_users, for_each_kernel};
use super::marks;
use crate::{kernels, transform};

pub(super) fn generate_code(m: &mut Module, root: Op, limits: GpuLimits) -> Result<()> {
    generalize_copies(m, root);
    // Even a tiny op is launched: on the host it would fetch the block that holds all temporaries.
    for_each_kernel(m, root, can_launch, |b, mut kernel| {
        kernel.flatten(b);
        if let Some(product) = Product::plan(b, &kernel, limits) {
            product.build(b, &kernel);
        } else if let Some(reduction) = Reduction::plan(b, &kernel) {
            reduction.build(b, kernel);
        } else {
            points::build(b, kernel);
        }
        Ok(())
    })?;
    kernels::outline(m, root)?;
    // This also folds the `f64` constants that exporters round in a body, which a device may lack.
    for kernel in kernels::list(m, root) {
        if m.attr(kernel, rt::TRUSTED).is_some() {
            transform::simplify(m, kernel.0)?;
        }
    }
    share_equal_kernels(m, root);
    Ok(())
}

/// Whether an op can be a kernel: no GPU has numbers beyond 64 bits, or can call the host's functions.
fn can_launch(m: &Module, form: &Structured) -> bool {
    let is_narrow = |value| m.bit_width(m.element_type(m.ty(value))).is_none_or(|bits| bits <= 64);
    let is_plain =
        |op| !matches!(m.kind(op), func::Call::KIND | func::CallIndirect::KIND) && m.results(op).all(is_narrow);
    form.operands().all(is_narrow) && m.descendants(form.op).all(is_plain)
}

/// Lets a copy of a part of a buffer be a kernel too. The runtime copies whole ones by itself.
fn generalize_copies(m: &mut Module, root: Op) {
    for copy in m.find_all::<memref::Copy>(root) {
        let [source, target] = [0, 1].map(|position| m.operand(copy, position));
        let is_temporary = |buffer| {
            m.defined_by::<memref::Alloc>(memref::view_root(m, buffer)).is_some_and(|it| marks::is_temporary(m, it.0))
        };
        let have_one_shape = m.shape(m.ty(source)).is_some_and(|shape| Some(shape) == m.shape(m.ty(target)));
        if have_one_shape && is_temporary(target) && m.is_scalar(m.element_type(m.ty(target))) {
            let b = &mut Builder::before(m, copy);
            b.linalg_copy(source, target);
            b.erase(copy);
        }
    }
}

/// Has the layers of a model that differ only in their buffers launch one kernel.
fn share_equal_kernels(m: &mut Module, root: Op) {
    let (mut symbols, mut first_launches, mut unused) = (SymbolTables::new(), FxHashMap::default(), Vec::new());
    for launch in m.find_all::<gpu::LaunchFunc>(root) {
        let kernel = symbols.lookup(m, launch, &launch.kernel(m)).and_then(|kernel| m.cast::<gpu::Func>(kernel));
        let Some(kernel) = kernel.filter(|&kernel| m.attr(kernel, rt::TRUSTED).is_some()) else { continue };
        let Some(module) = m.parent_op(kernel).filter(|&module| m.children(module).count() == 1) else { continue };
        let likeness = (m.parent_op(module), kernel.block_size(m), kernel.grid_size(m), fingerprint(m, kernel.0));
        let first = *first_launches.entry(likeness).or_insert(launch);
        if let Some(name) = m.attr(first, key!("kernel")).filter(|_| first != launch) {
            m.set_attr(launch, key!("kernel"), name);
            unused.push(module);
        }
    }
    unused.into_iter().for_each(|module| m.erase(module));
}

/// Allocates each temporary that a kernel takes on the device, so that its first contents are not sent there.
pub(super) fn allocate_on_device(m: &mut Module, root: Op) {
    for allocation in m.find_all::<memref::Alloc>(root) {
        let (buffer, ty) = (allocation.memref(m), m.ty(allocation.memref(m)));
        let is_launched = || element_users(m, buffer).into_iter().any(|user| m.is::<gpu::LaunchFunc>(user));
        if marks::is_temporary(m, allocation.0) && m.is_row_major(ty) && is_launched() {
            let (sizes, b) = (Values::from_slice(m.operands(allocation)), &mut Builder::before(m, allocation));
            let on_device = gpu::Alloc::build(b, &[], &sizes, &[], ty, None);
            b.replace_with(allocation, on_device);
        }
    }
}
