//! Kernels take no length with a buffer, as a device is only given what the memref spans.

use spirula_dialects::{gpu, shapes};
use spirula_ir::function::ARG_ATTRS;
use spirula_ir::prelude::*;

use super::descriptor::Descriptor;

/// For each flattened value of these types, whether it is not a buffer's length.
fn kept_parts(m: &Module, written: &[Type]) -> Vec<bool> {
    let mut kept = Vec::with_capacity(2 * written.len());
    for &ty in written {
        if m.is_memref(ty) {
            kept.extend(shapes::parts(m, ty).iter().map(|&part| part != shapes::Part::Length));
        } else {
            kept.push(true);
        }
    }
    kept
}

fn select<T>(items: impl IntoIterator<Item = T>, kept: &[bool]) -> Vec<T> {
    items.into_iter().zip(kept).filter_map(|(item, &is_kept)| is_kept.then_some(item)).collect()
}

/// The attributions of a `gpu.launch` cannot be flattened in place, as they are no parameters.
pub(super) fn refuse_attributions(m: &Module, root: Op) -> Result<()> {
    let has_buffers = |&launch: &gpu::Launch| m.arguments(m.body(launch)).iter().any(|&it| m.is_memref(m.ty(it)));
    match m.find_all(root).into_iter().find(has_buffers) {
        Some(launch) => Err(m
            .op_error(launch, "has attributions, which can only be expanded in a kernel")
            .help("run gpu-kernel-outlining first")),
        None => Ok(()),
    }
}

/// The `gpu.func`s of a module, with the types of their parameters before they are flattened.
pub(super) fn signatures(m: &Module, root: Op) -> Vec<(gpu::Func, Types)> {
    m.find_symbols(root).into_iter().map(|kernel: gpu::Func| (kernel, m.signature(kernel).inputs.clone())).collect()
}

/// The launches of a module, with the types of their arguments as written.
pub(super) struct Launches(Vec<(gpu::LaunchFunc, Types)>);

impl Launches {
    pub fn of(m: &Module, root: Op) -> Launches {
        let with_types = |launch: gpu::LaunchFunc| (launch, m.types_of(launch.kernel_operands(m)));
        Launches(m.find_all(root).into_iter().map(with_types).collect())
    }

    pub fn drop_lengths(self, m: &mut Module) {
        for (launch, written) in self.0 {
            if !m.is_erased(launch) {
                m.set_operand_group(
                    launch,
                    "kernel_operands",
                    &select(launch.kernel_operands(m), &kept_parts(m, &written)),
                );
            }
        }
    }
}

/// Takes the lengths out of each kernel's signature, and computes them in its body instead.
pub(super) fn drop_length_parameters(m: &mut Module, kernels: Vec<(gpu::Func, Types)>) {
    for (kernel, written) in kernels {
        let (entry, loc, kept) = (m.body(kernel), m.loc(kernel), kept_parts(m, &written));
        let mut parameters = kernel.parameters(m).into_iter();
        let start = m.start_of(entry);
        let b = &mut Builder::new(m, start, loc);
        for ty in written {
            let count = if b.is_memref(ty) { shapes::parts(b, ty).len() } else { 1 };
            let parts: Values = parameters.by_ref().take(count).collect();
            if count > 1 && b.is_used(parts[count - 1]) {
                let span = Descriptor::from_parts(b, ty, &parts).span(b).value(b);
                b.replace_all_uses(parts[count - 1], span);
            }
        }
        m.retain_arguments(entry, |position| kept.get(position) != Some(&false));
        if m.attr(kernel, ARG_ATTRS).is_some() {
            let attrs = select((0..kept.len()).map(|position| m.attrs_at(kernel, ARG_ATTRS, position)), &kept);
            m.set_attrs_list(kernel, ARG_ATTRS, &attrs);
        }
        let FunctionType { inputs, results } = m.signature(kernel).clone();
        m.set_signature(kernel, &select(inputs, &kept), &results);
    }
}
