//! `spirula compile`: writes a program's kernels as SPIR-V.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use spirula_backend::spirv::{SerializeOptions, disassemble};
use spirula_lowering::pipeline::spirv::lower;

use super::files;
use super::outputs::Outputs;
use super::tracing::Tracing;
use crate::compile::compile_verified;
use crate::{CompileOptions, Result, Target};

const EXAMPLES: &str = "\
Examples:
  spirula compile program.mlir -o kernels.spv --reflect kernels.json
  spirula compile program.mlir -o blur.spv --kernel blur --target webgpu --block 8,8
  spirula compile program.mlir --emit assembly";

/// Compile the kernels of a program to one SPIR-V binary
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Compile {
    /// The MLIR text
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Where to write the result [default: standard output, for text]
    #[arg(short, long, value_name = "OUT", required_unless_present = "emit")]
    output: Option<PathBuf>,
    /// What to compile for [default: the target that the file declares, or vulkan1.1]
    #[arg(long, value_parser = PossibleValuesParser::new(Target::NAMED.map(|named| named.0)).try_map(|name| name.parse::<Target>()))]
    target: Option<Target>,
    /// Also write the entry points, bindings and push constants as JSON
    #[arg(long, value_name = "OUT.json")]
    reflect: Option<PathBuf>,
    /// Compile only this kernel: NAME or MODULE::NAME
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The workgroup size of kernels that declare none [default: that of their launches]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_block)]
    block: Option<[u32; 3]>,
    /// The size of gpu.dynamic_shared_memory [default: that of the launches, or all that is left]
    #[arg(long, value_name = "BYTES")]
    shared_bytes: Option<u32>,
    /// Skip bad accesses, and report them and bad divisions in a status buffer
    #[arg(long)]
    checked: bool,
    /// Let floats be fused, reordered and approximated
    #[arg(long)]
    fast_math: bool,
    /// Allow the buffers of a launch to overlap
    #[arg(long)]
    aliased: bool,
    /// Give every index 64 bits, arguments too
    #[arg(long = "use-64bit-index")]
    wide_index: bool,
    /// Let an index wrap around at 32 bits in a shader, as in MLIR
    #[arg(long = "use-32bit-index", conflicts_with = "wide_index")]
    narrow_index: bool,
    /// Record the source line of each instruction
    #[arg(short = 'g', long)]
    debug_lines: bool,
    /// Write text in place of the binary
    #[arg(long, value_name = "FORM", conflicts_with = "reflect")]
    emit: Option<Text>,
    #[command(flatten)]
    tracing: Tracing,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Text {
    /// SPIR-V assembly
    Assembly,
    /// The spirv dialect
    Mlir,
}

fn parse_block(text: &str) -> Result<[u32; 3], String> {
    let sizes: Option<Vec<u32>> = text.split(',').map(|size| size.parse().ok().filter(|&size| size > 0)).collect();
    let sizes = sizes.filter(|sizes| sizes.len() <= 3).ok_or("expected one to three positive numbers")?;
    Ok([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)))
}

impl Compile {
    pub fn run(self) -> Result<()> {
        let options = CompileOptions {
            target: self.target.unwrap_or_default(),
            kernel: self.kernel,
            checks: self.checked,
            fast_math: self.fast_math,
            workgroup_size: self.block,
            dynamic_shared_bytes: self.shared_bytes,
            aliased: self.aliased,
            wide_index: self.wide_index,
            narrow_index: self.narrow_index,
            trace: self.tracing.trace(&crate::passes())?,
        };
        let (module, output) =
            (crate::parse(files::read_source(&self.file)?)?, self.output.unwrap_or_else(|| "-".into()));
        if let Some(Text::Mlir) = self.emit {
            let lowered = lower(module, &options)?;
            return files::write_output(&output, lowered.module.print(options.trace.printing()).as_bytes());
        }
        let spirv = compile_verified(
            module,
            &options,
            &SerializeOptions { debug_lines: self.debug_lines, ..Default::default() },
        )?;
        let mut outputs = Outputs::default();
        match self.emit {
            Some(_) => outputs.add(&output, disassemble(&spirv.words)?.into_bytes())?,
            // SPIR-V may have either byte order, so the words need no copy.
            None => outputs.add(&output, bytemuck::cast_slice(&spirv.words))?,
        }
        self.reflect.map_or(Ok(()), |path| outputs.add(&path, spirv.reflection_json().into_bytes()))?;
        outputs.commit()?;
        super::keep_until_exit(spirv);
        Ok(())
    }
}
