//! Kernels that arrive as SPIR-V: in a `gpu.binary`, or as a `spirv.module`.

use std::sync::Arc;

use spirula_backend::spirv::{self, DeserializeOptions, SerializeOptions};
use spirula_dialects::abi::{self, Convention, EntryPoint, KernelAbi, Place, Reflection};
use spirula_dialects::gpu::{self, CompilationTarget, ObjectAttr};
use spirula_dialects::spirv::{Capability, SpirvModule, TargetEnv};
use spirula_ir::{Attr, Builder, Error, Loc, Module, Op, Point};
use spirula_lowering::from_spirv::{self, BufferCounts};
use spirula_lowering::kernels;

use super::shaders::Shader;
use crate::Result;
use crate::runtime::KernelInfo;

/// One entry point of a binary that spirula has not compiled just now.
pub(crate) struct Foreign {
    /// The name of the op or file that held it.
    pub name: String,
    pub reflection: Arc<Reflection>,
    words: Arc<[u32]>,
    entry: EntryPoint,
}

impl Foreign {
    pub fn info(&self) -> KernelInfo {
        KernelInfo { module: self.name.clone(), name: self.entry.name.clone(), abi: self.entry.abi.clone() }
    }

    pub fn shader(&self, block: [u32; 3]) -> Result<Shader<'_>> {
        let mut entry = self.entry.clone();
        match *entry.abi.workgroup_size.get_or_insert(block) {
            own if own == block => {
                Ok(Shader { words: self.words.to_vec(), entry, grid: None, uses_subgroups: false, foreign: Some(self) })
            }
            own => Err(Error::new(format!(
                "the shader '{}' has workgroups of {own:?} threads, and not of {block:?}",
                entry.name
            ))),
        }
    }
}

/// Reads a binary to run it or to describe it, rather than to show it.
pub(crate) fn read(name: &str, words: &[u32]) -> Result<(Module, SpirvModule)> {
    let m = spirv::deserialize(words, &DeserializeOptions { name: name.into(), unstructured: true, freeze: true })?;
    let module = SpirvModule(m.root());
    Ok((m, module))
}

/// How to launch each compute shader of a SPIR-V binary. Errors name it as `name`.
pub fn reflect(name: &str, words: &[u32]) -> Result<Reflection> {
    reflect_with(name, words, BufferCounts::default())
}

/// As [`reflect_spirv`](crate::reflect_spirv), where a shader leaves open how many buffers it takes.
pub fn reflect_with(name: &str, words: &[u32], counts: BufferCounts) -> Result<Reflection> {
    let (mut m, module) = read(name, words)?;
    from_spirv::reflect(&mut m, module, counts).map_err(|error| m.report(error))
}

/// A module that holds nothing but a binary.
pub(crate) fn module_of(name: &str, words: &[u32]) -> Module {
    let mut m = Module::new(spirula_dialects::registry());
    let (name, object, target) = (m.name(name), m.name(spirv::to_bytes(words)), m.dialect_attr(TargetEnv::default()));
    let object = ObjectAttr { target, format: CompilationTarget::Binary, object, properties: None, kernels: None };
    let point = Point::End(m.body(m.root()));
    gpu::Binary::build(&mut Builder::new(&mut m, point, Loc::UNKNOWN), name, vec![object]);
    m
}

/// The ops that hold SPIR-V to run. Beside a `gpu.func`, a `spirv.module` is just its translation.
fn holders(m: &Module) -> Vec<Op> {
    let root = m.root();
    let mut holders: Vec<_> = m.find_all::<gpu::Binary>(root).into_iter().map(Op::from).collect();
    if m.may_contain(SpirvModule::KIND) && kernels::list(m, root).is_empty() {
        holders.extend(m.find_all::<SpirvModule>(root).into_iter().map(Op::from));
    }
    holders
}

pub(crate) fn is_in(m: &Module) -> bool {
    !holders(m).is_empty()
}

/// The binary, and the table of what its kernels report if it comes with one.
fn binary_of(m: &Module, holder: Op) -> Result<(Vec<u32>, Option<Attr>)> {
    let Some(binary) = m.cast::<gpu::Binary>(holder) else {
        let words = spirv::serialize(m, holder, &SerializeOptions { names: false, debug_lines: true });
        return Ok((words.map_err(|error| m.report(error))?, m.attr(holder, abi::REPORTS)));
    };
    let is_opencl =
        |object: &ObjectAttr| m.attr_as::<TargetEnv>(object.target).map(|target| target.allows(Capability::Kernel));
    let objects =
        binary.objects(m).into_iter().filter(|it| it.format != CompilationTarget::Assembly && is_opencl(it).is_some());
    let lacking = || {
        m.report(m.op_error(binary, "has no SPIR-V in binary form").help("use gpu-module-to-binary with format=binary"))
    };
    let object = objects.min_by_key(is_opencl).ok_or_else(lacking)?;
    let reports = object.properties.and_then(|properties| m.lookup(properties, abi::REPORTS));
    Ok((spirv::to_words(m.bytes(object.object))?, reports))
}

/// The kernels in a module's SPIR-V: those that it launches, or all of a binary that it does not.
pub(crate) fn kernels(m: &Module, counts: BufferCounts) -> Result<Vec<Foreign>> {
    let (mut found, holders) = (Vec::<Foreign>::new(), holders(m));
    let launches = if holders.is_empty() { Vec::new() } else { m.find_all::<gpu::LaunchFunc>(m.root()) };
    for holder in holders {
        let (words, reports) = binary_of(m, holder)?;
        let (symbol, words) = (m.symbol_name(holder), Arc::from(words));
        let name = symbol.map_or("spirv.module", |name| m.str(name));
        let reflection = Arc::new(reflect_with(name, &words, counts)?);
        let mut entries = Vec::<EntryPoint>::new();
        for &launch in launches.iter().filter(|launch| launch.kernel(m).first().copied() == symbol) {
            let entry = launched(m, launch, &reflection, reports).map_err(|error| m.report(error))?;
            match entries.iter().find(|known| known.name == entry.name) {
                None => entries.push(entry),
                Some(known) if known.abi == entry.abi => {}
                Some(_) => {
                    return Err(
                        m.report(m.op_error(launch, "passes other types than an earlier launch of this kernel"))
                    );
                }
            }
        }
        let entries = if entries.is_empty() { reflection.entry_points.clone() } else { entries };
        let foreign =
            |entry| Foreign { name: name.into(), reflection: reflection.clone(), words: Arc::clone(&words), entry };
        found.extend(entries.into_iter().map(foreign));
    }
    Ok(found)
}

/// Where a launch's arguments go: as `convert-gpu-to-spirv` has it, each to a binding of its own.
fn launched(
    m: &Module,
    launch: gpu::LaunchFunc,
    reflection: &Reflection,
    reports: Option<Attr>,
) -> spirula_ir::Result<EntryPoint> {
    let abi = KernelAbi::of_launch(m, launch)?;
    let own = reflection.entry_points.iter().find(|entry| entry.name == abi.name);
    let own = own
        .ok_or_else(|| m.op_error(launch, format!("launches '{}', which is no entry point of the binary", abi.name)))?;
    let convention = if reflection.capabilities.contains(&Capability::Kernel) {
        Convention::Arguments
    } else {
        Convention::BindingEach
    };
    let mut entry =
        EntryPoint::new(KernelAbi { workgroup_size: own.abi.workgroup_size, ..abi }, convention, own.index_bits);
    entry.workgroup_bytes = own.workgroup_bytes;
    entry.status = reports.and_then(|reports| abi::reported_status(m, reports, own, m.loc(launch)));
    let is_passed = |binding| entry.bindings().any(|passed| passed == binding);
    let takes_constants = own.blocks.iter().any(|block| block.place == Place::PushConstants);
    if takes_constants || !own.buffers.iter().all(|buffer| is_passed(buffer.binding) && !buffer.is_uniform) {
        return Err(m
            .op_error(launch, "does not pass what the binary takes")
            .help("argument n goes to the storage buffer at set 0, binding n"));
    }
    Ok(entry)
}
