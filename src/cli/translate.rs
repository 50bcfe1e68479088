//! `spirula translate`: between IR and other formats.

use std::path::PathBuf;

use spirula_backend::cpp::{CppOptions, write_cpp};
use spirula_backend::reflection;
use spirula_backend::spirv::{self, DeserializeOptions, SerializeOptions};
use spirula_dialects::spirv::SpirvModule;
use spirula_ir::{Diagnostic, ParseOptions, PrintOptions};
use spirula_lowering::from_spirv;

use super::files;
use super::specialization::Specialization;
use crate::{Module, Result};

const EXAMPLES: &str = "\
Examples:
  spirula translate --deserialize-spirv shader.spv
  spirula translate --serialize-spirv shader.mlir -o shader.spv
  spirula opt --convert-to-emitc program.mlir | spirula translate --mlir-to-cpp -o program.cpp";

/// Turn IR into a SPIR-V binary or C++, or a SPIR-V binary into IR, as mlir-translate does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("translation").required(true))]
pub struct Translate {
    /// The input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Where to write the result
    #[arg(short, default_value = "-", value_name = "OUT")]
    output: PathBuf,
    /// Write the file's spirv.module as a SPIR-V binary
    #[arg(long, group = "translation")]
    serialize_spirv: bool,
    /// In SPIR-V, leave out the names of functions, variables and structs
    #[arg(long)]
    spirv_strip_names: bool,
    /// In SPIR-V, record each op's place in its source
    #[arg(long)]
    spirv_debug_lines: bool,
    /// Read a SPIR-V binary of either byte order, and write it in the spirv dialect
    #[arg(long, group = "translation")]
    deserialize_spirv: bool,
    /// Read SPIR-V's selections and loops as plain blocks, rather than as regions
    #[arg(long)]
    spirv_unstructured: bool,
    /// Describe how to launch a SPIR-V binary's compute shaders, as JSON
    #[arg(long, group = "translation")]
    reflect_spirv: bool,
    #[command(flatten)]
    specialization: Specialization,
    /// Print each op's location
    #[arg(long)]
    mlir_print_debuginfo: bool,
    /// Print every op in the generic form
    #[arg(long)]
    mlir_print_op_generic: bool,
    /// Write emitc, func and cf ops as C++
    #[arg(long, group = "translation", conflicts_with = "settings")]
    mlir_to_cpp: bool,
    /// In C++, declare all variables at the start of their function
    #[arg(long)]
    declare_variables_at_top: bool,
    /// In C++, write the emitc.file ops with this id
    #[arg(long, value_name = "ID", default_value = "")]
    file_id: String,
    /// Take the file's only op as the root, rather than wrapping it in a module
    #[arg(long)]
    no_implicit_module: bool,
}

impl Translate {
    pub fn run(&self) -> Result<()> {
        if self.deserialize_spirv || self.reflect_spirv {
            return files::write_output(&self.output, self.read_spirv()?.as_bytes());
        }
        let options = ParseOptions { no_implicit_module: self.no_implicit_module, ..ParseOptions::default() };
        let m = Module::parse(files::read_source(&self.file)?, crate::dialects::registry(), options)?;
        let bytes = if self.serialize_spirv {
            let mut words = self.write_spirv(&m).map_err(|error| m.report(error))?;
            self.specialization.apply(&mut words)?;
            spirv::to_bytes(&words)
        } else {
            self.write_cpp(&m).map_err(|error| m.report(error))?
        };
        files::write_output(&self.output, &bytes)
    }

    fn read_spirv(&self) -> Result<String> {
        let name = files::display_name(&self.file);
        let options = DeserializeOptions { name, unstructured: self.spirv_unstructured, freeze: self.reflect_spirv };
        let mut words = spirv::to_words(&files::read_bytes(&self.file)?)?;
        self.specialization.apply(&mut words)?;
        let mut m = spirv::deserialize(&words, &options)?;
        if self.reflect_spirv {
            let module = SpirvModule(m.root());
            let described = from_spirv::reflect(&mut m, module, Default::default()).map_err(|error| m.report(error))?;
            return Ok(reflection::to_json(&m, &described));
        }
        let (generic, debug_info) = (self.mlir_print_op_generic, self.mlir_print_debuginfo);
        Ok(m.print(PrintOptions { generic, debug_info, ..PrintOptions::default() }))
    }

    fn write_spirv(&self, m: &Module) -> Result<Vec<u32>, Diagnostic> {
        let root = m.root();
        let module = match m.find_all::<SpirvModule>(root)[..] {
            _ if m.is::<SpirvModule>(root) => root,
            [only] => only.0,
            [] => {
                return Err(m
                    .op_error(root, "holds no 'spirv.module'")
                    .help("`spirula compile` makes SPIR-V of kernels"));
            }
            [_, second, ..] => return Err(m.op_error(second, "is a second one, but a binary holds one module")),
        };
        let options = SerializeOptions { names: !self.spirv_strip_names, debug_lines: self.spirv_debug_lines };
        spirv::serialize(m, module, &options)
    }

    fn write_cpp(&self, m: &Module) -> Result<Vec<u8>, Diagnostic> {
        let options =
            CppOptions { declare_variables_at_top: self.declare_variables_at_top, file_id: self.file_id.clone() };
        Ok(write_cpp(m, &options)?.into_bytes())
    }
}
