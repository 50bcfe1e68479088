//! Kernels, the modules that hold them, and the ops that only one thread takes part in.

use spirula_ir::prelude::*;

use super::attributions::{self, DICTIONARIES};
use super::{AddressSpace, LaunchSizeAttr, OffloadingHandlerAttr, TargetsAttr};
use crate::interfaces::verify_return;
use crate::memref::BYTES;

/// The most threads that a workgroup may have, on any device.
pub const MAX_WORKGROUP_THREADS: i64 = 1024;
/// The most workgroups that a grid may have along one axis, on any device.
pub const MAX_GRID_SIZE: i64 = u32::MAX as i64;
/// The unit attribute of a function that can be launched.
pub const KERNEL: Key = Key::new("gpu.kernel");
/// The attribute of a `gpu.func` that promises the size of its workgroups.
pub const KNOWN_BLOCK_SIZE: Key = Key::new("known_block_size");
/// The attribute of a `gpu.func` that promises the size of its grids.
pub const KNOWN_GRID_SIZE: Key = Key::new("known_grid_size");
/// The attribute of a `gpu.func` that promises the size of its clusters.
pub const KNOWN_CLUSTER_SIZE: Key = Key::new("known_cluster_size");

ops! {
    OPS;

    /// Holds the code and the globals of a device.
    GpuModule = "gpu.module" () attrs(sym_name: SymbolNameAttr)
        optional(targets: TargetsAttr, offloading_handler = "offloadingHandler": OffloadingHandlerAttr)
        regions(body_region: SINGLE_BLOCK)
        { traits: ISOLATED | SYMBOL | SYMBOL_TABLE | NO_TERMINATOR | NO_REGION_ARGUMENTS | GRAPH,
          syntax: "$sym_name (`<` $offloading_handler^ `>`)? ($targets^)? attr-dict-with-keyword $body_region" }

    /// A function of a device. A kernel is one that each thread of a launch runs. Its body has
    /// further arguments for the workgroup and private buffers that it declares.
    Func = "gpu.func" () attrs(function_type: FunctionTypeAttr)
        optional(
            arg_attrs: ArrayOf<DictionaryAttr>, res_attrs: ArrayOf<DictionaryAttr>,
            workgroup_attrib_attrs: ArrayOf<DictionaryAttr>, private_attrib_attrs: ArrayOf<DictionaryAttr>,
            known_block_size: LaunchSizeAttr, known_grid_size: LaunchSizeAttr, known_cluster_size: LaunchSizeAttr,
        )
        regions(body: NON_EMPTY)
        { traits: FUNCTION | ISOLATED | ALLOCATION_SCOPE | AFFINE_SCOPE, parents: &["gpu.module"],
          parse: parse_func, print: print_func, verify: verify_func }

    /// Leaves a `gpu.func`.
    Return = "gpu.return" (operands[*]: ANY)
        { traits: PURE | TERMINATOR | FORWARDS, parents: &["gpu.func"],
          syntax: "attr-dict ($operands^ `:` type($operands))?", verify: verify_return }

    /// The workgroup memory whose size the launch gives.
    DynamicSharedMemory = "gpu.dynamic_shared_memory" () -> (result_memref: BYTES)
        { traits: PURE, syntax: "attr-dict `:` type($result_memref)", verify: verify_dynamic_shared_memory }

    /// Prints as C's `printf` does.
    Printf = "gpu.printf" (args[*]: SCALAR) attrs(format: StrAttr)
        { syntax: "$format attr-dict (`,` $args^ `:` type($args))?" }
}

impl Func {
    /// The function's name.
    pub fn sym_name(self, m: &Module) -> Name {
        m.symbol_name(self).expect("a function has a name")
    }

    /// Whether it can be launched.
    pub fn is_kernel(self, m: &Module) -> bool {
        m.attr(self, KERNEL) == Some(Attr::UNIT)
    }

    /// The arguments of the body that a launch passes.
    pub fn parameters(self, m: &Module) -> Values {
        m.arguments(m.body(self))[..m.signature(self).inputs.len()].into()
    }

    /// The buffers that the threads of a workgroup share.
    pub fn workgroup_attributions(self, m: &Module) -> Values {
        attributions::split(m, self.0, m.signature(self).inputs.len()).0.into()
    }

    /// The buffers that each thread has for itself.
    pub fn private_attributions(self, m: &Module) -> Values {
        attributions::split(m, self.0, m.signature(self).inputs.len()).1.into()
    }

    /// Declares another buffer in workgroup memory.
    pub fn add_workgroup_attribution(self, m: &mut Module, ty: Type, loc: Loc) -> Value {
        attributions::add_workgroup(m, self.0, m.signature(self).inputs.len(), ty, loc)
    }

    /// Declares another private buffer.
    pub fn add_private_attribution(self, m: &mut Module, ty: Type, loc: Loc) -> Value {
        m.add_argument(m.body(self), ty, loc)
    }

    /// Removes all attributions, which nothing may use any more.
    pub fn clear_attributions(self, m: &mut Module) {
        let parameters = m.signature(self).inputs.len();
        m.retain_arguments(m.body(self), |index| index < parameters);
        attributions::set_workgroup_count(m, self.0, 0);
        DICTIONARIES.into_iter().for_each(|list| m.remove_attr(self, list));
    }

    /// The size of every workgroup that runs it, if an attribute promises one.
    pub fn block_size(self, m: &Module) -> Option<[i64; 3]> {
        self.promised_size(m, self.known_block_size(m), key!("gpu.known_block_size"))
    }

    /// The size of every grid that runs it, if an attribute promises one.
    pub fn grid_size(self, m: &Module) -> Option<[i64; 3]> {
        self.promised_size(m, self.known_grid_size(m), key!("gpu.known_grid_size"))
    }

    fn promised_size(self, m: &Module, declared: Option<[i64; 3]>, discardable: Key) -> Option<[i64; 3]> {
        let promised = declared.or_else(|| m.attr_value::<LaunchSizeAttr>(self.0, discardable));
        promised.filter(|size| size.iter().all(|&count| count > 0))
    }
}

fn parse_func(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let (start, mut arguments) = (p.loc(), function::parse_head(p, state)?);
    let ty = state.attr("function_type").and_then(|attr| p.as_function(p.as_type(attr)?));
    if ty.is_some_and(|ty| ty.inputs.len() != arguments.len()) {
        return Err(Diagnostic::error(start, "gpu.func requires named arguments"));
    }
    for (buffers, list) in attributions::parse(p, state)?.into_iter().zip(DICTIONARIES) {
        if buffers.iter().any(|buffer| buffer.attrs.is_some_and(|attrs| !p.entries(attrs).is_empty())) {
            let empty = p.dictionary(Vec::new());
            let dictionaries: Vec<Attr> = buffers.iter().map(|buffer| buffer.attrs.unwrap_or(empty)).collect();
            state.set_attr(list, p.array_attr(&dictionaries));
        }
        arguments.extend(buffers);
    }
    if p.eat("kernel") {
        state.set_attr(KERNEL, Attr::UNIT);
    }
    function::parse_tail(p, state, &arguments)
}

fn print_func(p: &mut Printer, op: Func) {
    let m = p.module();
    function::print_head(p, op.0);
    attributions::print(p, op.0, m.signature(op).inputs.len());
    p.write(if op.is_kernel(m) { " kernel" } else { "" });
    function::print_tail(p, op.0, &[attributions::WORKGROUP_COUNT, KERNEL, DICTIONARIES[0], DICTIONARIES[1]]);
}

fn verify_func(m: &Module, op: Func) -> Result<()> {
    ensure!(m, op, m.symbol_name(op).is_some(), "requires string attribute 'sym_name'");
    ensure!(
        m,
        op,
        !op.is_kernel(m) || m.signature(op).results.is_empty(),
        "expected void return type for kernel function"
    );
    attributions::verify(m, op.0, m.signature(op).inputs.len())
}

fn verify_dynamic_shared_memory(m: &Module, op: DynamicSharedMemory) -> Result<()> {
    let ty = m.ty(op.result_memref(m));
    let space = m.memory_space(ty).and_then(|space| AddressSpace::read(m, space));
    ensure!(m, op, space == Some(AddressSpace::Workgroup), "address space must be #gpu.address_space<workgroup>");
    ensure!(
        m,
        op,
        m.element_count(ty).is_none(),
        "result memref type must be memref<?xi8, #gpu.address_space<workgroup>>"
    );
    Ok(())
}

/// A bound on the threads of the workgroups that run a kernel, or an op in one.
pub fn most_threads(m: &Module, op: Op) -> i64 {
    let size = m.cast::<Func>(op).or_else(|| m.enclosing(op)).and_then(|kernel| kernel.block_size(m));
    size.map_or(MAX_WORKGROUP_THREADS, |size| size.into_iter().fold(1, i64::saturating_mul).min(MAX_WORKGROUP_THREADS))
}
