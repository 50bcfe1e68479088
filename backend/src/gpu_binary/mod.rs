//! `gpu-module-to-binary`: replaces each `gpu.module` with the serialized form of its `spirv.module`.

mod options;

use spirula_dialects::abi;
use spirula_dialects::gpu::{self, CompilationTarget, ObjectAttr};
use spirula_dialects::spirv::{SpirvModule, TargetEnv};
use spirula_ir::prelude::*;

pub use self::options::TargetOptions;
use crate::spirv::{SerializeOptions, disassemble, serialize, to_bytes};

/// In [`TargetOptions::opts`], what comes before the options of the binary writer: `--names`,
/// `--no-names` and `--debug-lines`.
pub const WRITER_MARKER: &str = "--spirv-writer";

/// The passes of this folder.
pub static PASSES: &[PassDef] =
    &[PassDef::new("gpu-module-to-binary", "Serializes each gpu.module into a gpu.binary", run).with_options(&[
        ("format", "binary, assembly, or fatbin (the default), which for SPIR-V is the binary too"),
        ("opts", "Options to record in the object; after --spirv-writer: --names, --no-names, --debug-lines"),
    ])];

fn run(m: &mut Module, root: Op, options: &PassOptions) -> Result<()> {
    use CompilationTarget::{Assembly, Binary, Fatbin};
    let formats = [
        ("binary", Binary),
        ("bin", Binary),
        ("assembly", Assembly),
        ("isa", Assembly),
        ("fatbin", Fatbin),
        ("fatbinary", Fatbin),
    ];
    let format = options.choice("format", &formats)?.unwrap_or(Fatbin);
    modules_to_binaries(m, root, TargetOptions { format, opts: options.text("opts").unwrap_or_default().to_owned() })
}

/// Replaces each `gpu.module` inside `root` with a `gpu.binary` that has an object for each target.
pub fn modules_to_binaries(m: &mut Module, root: Op, mut options: TargetOptions) -> Result<()> {
    let writer = writer_options(&options.tokenize_and_remove_suffix(WRITER_MARKER)?)?;
    let recorded: Vec<Attr> = options.tokenize()?.iter().map(|token| m.string_attr(token)).collect();
    let (name, tokens) = (m.name("options"), m.array_attr(&recorded));
    let properties = (!recorded.is_empty()).then(|| m.dictionary(vec![(name, tokens)]));
    for module in m.find_all::<gpu::GpuModule>(root) {
        let targets = spirv_targets(m, module)?;
        let converted = converted(m, module)?;
        let words = serialize(m, converted, &writer)?;
        let key = m.name(abi::REPORTS.name);
        let properties = m.with_entry(properties, key, m.attr(converted, abi::REPORTS));
        let object = match options.format {
            CompilationTarget::Assembly => {
                m.name(disassemble(&words).map_err(|cause| m.op_error(module, cause.message()))?)
            }
            _ => m.name(to_bytes(&words)),
        };
        let objects = targets.into_iter().map(|target| ObjectAttr {
            target,
            format: options.format,
            object,
            properties,
            kernels: None,
        });
        let (name, handler) = (module.sym_name(m), m.attr(module, key!("offloadingHandler")));
        let binary = gpu::Binary::build(&mut Builder::before(m, module), name, objects.collect());
        if let Some(handler) = handler {
            m.set_attr(binary, key!("offloadingHandler"), handler);
        }
        m.erase(module);
    }
    Ok(())
}

fn writer_options(tokens: &[String]) -> Result<SerializeOptions> {
    let mut options = SerializeOptions::default();
    for token in tokens {
        match token.as_str() {
            "--names" => options.names = true,
            "--no-names" => options.names = false,
            "--debug-lines" | "-g" => options.debug_lines = true,
            _ => {
                let error = Diagnostic::error(Loc::UNKNOWN, format!("the SPIR-V writer has no option '{token}'"));
                return Err(error.help("it has --names, --no-names and --debug-lines"));
            }
        }
    }
    Ok(options)
}

fn spirv_targets(m: &Module, module: gpu::GpuModule) -> Result<Vec<Attr>> {
    let targets = m.attr(module, key!("targets")).and_then(|targets| m.as_array(targets));
    let targets = targets.ok_or_else(|| m.op_error(module, "has no targets").help("run spirv-attach-target first"))?;
    ensure!(
        m,
        module,
        targets.iter().all(|&target| m.attr_as::<TargetEnv>(target).is_some()),
        "has a target that is not SPIR-V"
    );
    Ok(targets.to_vec())
}

fn converted(m: &Module, module: gpu::GpuModule) -> Result<Op> {
    match m.children(module).filter(|&op| m.is::<SpirvModule>(op)).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        _ => Err(m
            .op_error(module, "must hold exactly one spirv.module")
            .help("run convert-gpu-to-spirv after spirv-attach-target")),
    }
}
