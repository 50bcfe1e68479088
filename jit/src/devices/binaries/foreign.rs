//! Kernels that arrive as SPIR-V: in a `gpu.binary`, or as a `spirv.module`.

use std::sync::Arc;

use spirula_backend::reflection::entry_points_from_json;
use spirula_backend::spirv::{self, DeserializeOptions, SerializeOptions};
use spirula_dialects::abi::{self, Convention, EntryPoint, KernelAbi, Place, Reflection};
use spirula_dialects::gpu::{self, CompilationTarget, ObjectAttr};
use spirula_dialects::spirv::{Capability, SpirvModule, TargetEnv};
use spirula_ir::{Attr, Builder, Error, ErrorKind, Loc, Module, Op, Point};
use spirula_lowering::from_spirv::{self, BufferCounts};
use spirula_lowering::kernels;

use super::shaders::{Shader, SubgroupUse};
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
        let mut words = self.words.to_vec();
        if entry.abi.workgroup_size.is_none() {
            let ids = spirv::workgroup_size_ids(&words).into_iter().zip(block);
            let sizes: Vec<_> = ids.filter_map(|(id, threads)| Some((id?, threads.to_string()))).collect();
            spirv::specialize(&mut words, &sizes)?;
            entry.status.iter_mut().for_each(|status| status.workgroup_size = Some(block));
        }
        // A shader's author chose how its subgroups are filled, unless it has matrices, which need them full.
        let subgroups = Some(SubgroupUse::of(&self.reflection)).filter(|&it| it == SubgroupUse::Matrices);
        let subgroups = subgroups.unwrap_or(SubgroupUse::None);
        match *entry.abi.workgroup_size.get_or_insert(block) {
            own if own == block => Ok(Shader { words, entry, grid: None, subgroups, foreign: Some(self) }),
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

/// A module that holds nothing but a binary, and perhaps the text of its reflection file.
pub(crate) fn module_of(name: &str, words: &[u32], reflection: Option<&str>) -> Module {
    let mut m = Module::new(spirula_dialects::registry());
    let (name, object, target) = (m.name(name), m.name(spirv::to_bytes(words)), m.dialect_attr(TargetEnv::default()));
    let properties = reflection.map(|json| {
        let property = (m.name(abi::REFLECTION.name), m.string_attr(json));
        m.dictionary(vec![property])
    });
    let object = ObjectAttr { target, format: CompilationTarget::Binary, object, properties, kernels: None };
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

/// The binary, and the attributes that come with it.
fn binary_of(m: &Module, holder: Op) -> Result<(Vec<u32>, Option<Attr>)> {
    let Some(binary) = m.cast::<gpu::Binary>(holder) else {
        let words = spirv::serialize(m, holder, &SerializeOptions { names: false, debug_lines: true });
        return Ok((words.map_err(|error| m.report(error))?, m.discardable_attrs(holder)));
    };
    let is_opencl =
        |object: &ObjectAttr| m.attr_as::<TargetEnv>(object.target).map(|target| target.allows(Capability::Kernel));
    let objects =
        binary.objects(m).into_iter().filter(|it| it.format != CompilationTarget::Assembly && is_opencl(it).is_some());
    let lacking = || {
        m.report(m.op_error(binary, "has no SPIR-V in binary form").help("use gpu-module-to-binary with format=binary"))
    };
    let object = objects.min_by_key(is_opencl).ok_or_else(lacking)?;
    Ok((spirv::to_words(m.bytes(object.object))?, object.properties))
}

/// The kernels in a module's SPIR-V: those that it launches, or all of a binary that it does not.
pub(crate) fn kernels(m: &mut Module, counts: BufferCounts) -> Result<Vec<Foreign>> {
    let (mut found, holders) = (Vec::<Foreign>::new(), holders(m));
    let launches = if holders.is_empty() { Vec::new() } else { m.find_all::<gpu::LaunchFunc>(m.root()) };
    for holder in holders {
        let (words, properties) = binary_of(m, holder)?;
        let [reports, json] = [abi::REPORTS, abi::REFLECTION].map(|key| m.lookup(properties?, key));
        let json = json.and_then(|json| m.as_string(json)).map(|json| m.str(json).to_owned());
        let described = json.map(|json| entry_points_from_json(m, &json)).transpose()?;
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
        let entries = match described {
            _ if !entries.is_empty() => entries,
            Some(described) => {
                described.into_iter().map(|entry| confirmed(entry, &reflection, &words)).collect::<Result<_>>()?
            }
            None => reflection.entry_points.clone(),
        };
        let foreign =
            |entry| Foreign { name: name.into(), reflection: reflection.clone(), words: Arc::clone(&words), entry };
        found.extend(entries.into_iter().map(foreign));
    }
    Ok(found)
}

/// An entry point from a reflection file, if that is true to the binary wherever safety depends on it.
fn confirmed(described: EntryPoint, binary: &Reflection, words: &[u32]) -> Result<EntryPoint> {
    let mismatch = |what: &str| {
        let message = format!("the reflection data of '{}' is not that of this binary: {what}", described.name);
        ErrorKind::InvalidArgument.error(message)
    };
    let own = binary.entry_points.iter().find(|own| own.name == described.name);
    let own = own.ok_or_else(|| mismatch("there is no such entry point"))?;
    let size_is_open = spirv::workgroup_size_ids(words).iter().all(Option::is_some) || own.abi.workgroup_size.is_none();
    if described.abi.workgroup_size.map_or(!size_is_open, |size| Some(size) != own.abi.workgroup_size) {
        return Err(mismatch("the workgroup size differs"));
    }
    for buffer in &own.buffers {
        let mut arguments = described.buffers.iter().filter(|argument| argument.binding == buffer.binding);
        if !described.bindings().any(|binding| binding == buffer.binding) {
            return Err(mismatch("a binding is missing"));
        } else if buffer.access.write && arguments.any(|argument| !argument.access.write) {
            return Err(mismatch("it writes a buffer that is described as read-only"));
        }
    }
    Ok(described)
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
