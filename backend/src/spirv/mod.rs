//! SPIR-V binaries: written from the `spirv` dialect, and read back into it.
//!
//! Most ops are one instruction, and go both ways by what rspirv's grammar says about its operands.
//! Types, constants, symbols and control flow have code of their own.

mod operands;
mod read;
mod specialize;
mod words;
mod write;

use rspirv::binary::Disassemble;
use spirula_ir::Error;

pub use self::read::{DeserializeOptions, deserialize};
pub use self::specialize::{specialize, specialize_by_name, workgroup_size_ids};
pub use self::words::{is_binary, to_bytes, to_words};
pub use self::write::{SerializeOptions, serialize};

const GLSL_SET: &str = "GLSL.std.450";
const OPENCL_SET: &str = "OpenCL.std";

/// The assembly text of a binary that [`serialize`] wrote.
pub fn disassemble(words: &[u32]) -> Result<String, Error> {
    let module = rspirv::dr::load_words(words).map_err(|error| Error::new(format!("cannot disassemble: {error}")))?;
    Ok(module.disassemble() + "\n")
}
