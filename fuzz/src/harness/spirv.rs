//! The properties of SPIR-V: every target gives a valid binary or a diagnostic, and a binary reads back.

use spirula::backend::spirv::{DeserializeOptions, SerializeOptions, deserialize, serialize, to_bytes};
use spirula::{CompileOptions, Spirv, Target, compile_module};

use super::tools::{find, output_of};
use super::{Case, Finding, Harness};

impl Harness {
    /// Adds a property for each SPIR-V target, if `spirv-val` is installed, and one for reading binaries.
    pub fn with_spirv(mut self) -> Harness {
        for (name, target) in Target::NAMED {
            let Some(validator) = find("spirv-val") else { break };
            // Between them, the targets cover code with checks and without.
            let options = CompileOptions {
                checks: matches!(target, Target::Vulkan12 | Target::WebGpu),
                target,
                ..Default::default()
            };
            let environment = match options.target {
                Target::WebGpu => "vulkan1.1",
                Target::OpenCl => "spv1.3",
                _ => name,
            };
            self = self.with_property(&format!("spirv/{name}"), move |case| {
                let Some(spirv) = compile(case, &options)? else { return Ok(()) };
                output_of(&validator, &["--target-env", environment, "-"], &spirv.bytes()).map(drop)
            });
        }
        self.with_property("spirv/binary", |case| {
            compile(case, &CompileOptions::default())?.map_or(Ok(()), |it| reads_back(&it))
        })
    }
}

/// Whether an error is one of the stated limits of a target: none has `i128`, and WebGPU has no 64-bit numbers and no
/// subgroups.
pub(super) fn is_beyond(target: &Target, message: &str) -> bool {
    let lacks = |capability| message.contains("needs the capability") && message.contains(capability);
    message.contains("i128")
        || *target == Target::WebGpu && ["Int64", "Float64", "GroupNonUniform"].into_iter().any(lacks)
}

/// The binary, unless the program has no kernels or needs what the target may lack.
fn compile(case: &Case, options: &CompileOptions) -> Result<Option<Spirv>, Finding> {
    if case.lowered.find_all::<spirula::dialects::gpu::Launch>(case.lowered.root()).is_empty() {
        return Ok(None);
    }
    match compile_module(case.lowered.clone(), options) {
        Ok(spirv) => Ok(Some(spirv)),
        Err(error) if error.position().is_some() && is_beyond(&options.target, error.message()) => Ok(None),
        Err(error) => Err(Finding::of_error("is refused", error)),
    }
}

/// Reading a binary and writing it again may renumber and reorder, but only the first time.
fn reads_back(spirv: &Spirv) -> Result<(), Finding> {
    let rewritten = |words: &[u32]| {
        let m = deserialize(words, &DeserializeOptions::default())
            .map_err(|error| Finding::of_error("cannot be read", error))?;
        serialize(&m, m.root(), &SerializeOptions::default())
            .map_err(|error| Finding::of_error("cannot be written again", m.report(error)))
    };
    let second = rewritten(&spirv.words)?;
    let third = rewritten(&second)?;
    if let Some(validator) = find("spirv-val") {
        output_of(validator, &["--target-env", "vulkan1.1", "-"], &to_bytes(&second))?;
    }
    if second == third {
        Ok(())
    } else {
        Err(Finding::new("changes on each reading", format!("{} words, then {}", second.len(), third.len())))
    }
}
