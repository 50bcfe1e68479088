//! `spirula translate`: between IR and other formats.

use std::path::PathBuf;

use spirula_backend::cpp::{CppOptions, write_cpp};
use spirula_ir::ParseOptions;

use super::files;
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
    /// Write emitc, func and cf ops as C++
    #[arg(long, group = "translation")]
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
        let options = ParseOptions { no_implicit_module: self.no_implicit_module, ..ParseOptions::default() };
        let m = Module::parse(files::read_source(&self.file)?, crate::dialects::registry(), options)?;
        let options =
            CppOptions { declare_variables_at_top: self.declare_variables_at_top, file_id: self.file_id.clone() };
        files::write_output(&self.output, write_cpp(&m, &options).map_err(|error| m.report(error))?.as_bytes())
    }
}
