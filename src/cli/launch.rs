//! `spirula launch`: runs one kernel on arrays from files.

use std::path::PathBuf;
use std::time::Instant;

use spirula_backend::spirv;
use spirula_dialects::abi::{Parameter, Role};
use spirula_jit::{Kernel, Kernels};

use super::arrays::{self, Array, Dtype};
use super::execution::Execution;
use super::{files, numbers};
use crate::{Error, Result};

const EXAMPLES: &str = "\
A kernel from SPIR-V takes its buffers by set and binding, and then the members of its push constants.

Examples:
  spirula launch saxpy.mlir --kernel saxpy --groups 16 --arg x.npy --arg y.npy --arg 2.5 --save out
  spirula launch blur.spv --kernel main --groups 32,32 --arg image.npy --arg result.npy --save out";

/// Run one kernel on .npy files and numbers
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Launch {
    /// MLIR text or a SPIR-V binary
    file: PathBuf,
    /// The kernel, as NAME or MODULE::NAME [default: the only one]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The number of workgroups
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent)]
    groups: [usize; 3],
    /// The threads in a workgroup, for a kernel that does not fix them
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent)]
    block: Option<[usize; 3]>,
    /// The size of gpu.dynamic_shared_memory
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared_bytes: u32,
    /// The next argument: FILE.npy, FILE.npz:NAME, a number, or a vector as A,B,C
    #[arg(long = "arg", value_name = "VALUE", allow_hyphen_values = true)]
    arguments: Vec<String>,
    /// Set a specialization constant of a SPIR-V binary
    #[arg(long = "spec", value_name = "ID=VALUE", value_parser = parse_specialization)]
    specializations: Vec<(u32, String)>,
    /// Save the n-th argument, if it is a buffer, as DIR/argN.npy
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    #[command(flatten)]
    execution: Execution,
}

fn parse_extent(text: &str) -> Result<[usize; 3], String> {
    let mut sizes = [1; 3];
    for (axis, size) in text.split(',').enumerate() {
        *sizes.get_mut(axis).ok_or("there are only three axes")? =
            size.trim().parse().map_err(|_| "expected a size")?;
    }
    Ok(sizes)
}

fn parse_specialization(text: &str) -> Result<(u32, String), &'static str> {
    text.split_once('=').and_then(|(id, value)| Some((id.parse().ok()?, value.into()))).ok_or("expected ID=VALUE")
}

impl Launch {
    pub fn run(self) -> Result<()> {
        let bytes = files::read_bytes(&self.file)?;
        let start = Instant::now();
        let (is_spirv, options) = (spirv::is_binary(&bytes), self.execution.options()?);
        let kernels = if is_spirv {
            Kernels::from_spirv(&files::display_name(&self.file), &self.specialized(&bytes)?, &options)?
        } else if self.specializations.is_empty() {
            Kernels::new(crate::parse(files::decode(&self.file, bytes))?, &options)?
        } else {
            return Err(Error::new("--spec is for SPIR-V binaries"));
        };
        let compile_time = start.elapsed();
        if self.execution.only_compiles() {
            return Ok(());
        }

        let kernel = self.choose(&kernels)?.shared_bytes(self.shared_bytes);
        let kernel = self.block.map_or(kernel, |block| kernel.block(block));
        let mut arrays: Vec<Option<Array>> = self.arguments.iter().map(|_| None).collect();
        let mut arguments = Vec::new();
        for (position, (text, array)) in self.arguments.iter().zip(&mut arrays).enumerate() {
            let label = &format!("argument {position}");
            arguments.push(match parameter(&kernel, position) {
                Some(Parameter::Scalar(scalar)) => {
                    numbers::argument(scalar.ty, &numbers::parse_lanes(label, text, scalar.ty)?)
                }
                Some(Parameter::Buffer(buffer)) => {
                    let (array, element) = (array.insert(Array::for_argument(label, text)?), buffer.element.scalar);
                    if is_spirv {
                        array.shader_argument(label, element)?
                    } else {
                        array.require_type(label, element, Dtype::of(element))?;
                        array.argument(element)?
                    }
                }
                // The launch reports the surplus.
                None => false.into(),
            });
        }
        let start = Instant::now();
        kernel.launch(self.groups, arguments)?;
        self.execution.report_times(compile_time, start.elapsed(), start.elapsed());
        let buffers = arrays.iter().enumerate().filter_map(|(at, array)| Some((format!("arg{at}"), array.as_ref()?)));
        self.save.as_deref().map_or(Ok(()), |folder| arrays::save(folder, buffers))
    }

    fn specialized(&self, binary: &[u8]) -> Result<Vec<u32>> {
        let mut words = spirv::to_words(binary)?;
        let ids = spirv::workgroup_size_ids(&words).into_iter().zip(self.block.into_iter().flatten());
        let sizes = ids.filter_map(|(id, threads)| Some((id?, threads.to_string())));
        spirv::specialize(&mut words, &sizes.chain(self.specializations.iter().cloned()).collect::<Vec<_>>())?;
        Ok(words)
    }

    fn choose<'k>(&self, kernels: &'k Kernels) -> Result<Kernel<'k>> {
        match (&self.kernel, &kernels.names().collect::<Vec<_>>()[..]) {
            (_, []) => Err(Error::new(format!("{} has no kernel", files::display_name(&self.file)))),
            (Some(name), _) => kernels.get(name),
            (None, [only]) => kernels.get(only),
            (None, all) => {
                Err(Error::new("name a kernel with --kernel").help(format!("the kernels are: {}", all.join(", "))))
            }
        }
    }
}

/// The parameter that stands for the argument at `position` as a whole.
fn parameter<'k>(kernel: &Kernel<'k>, position: usize) -> Option<&'k Parameter> {
    let is_whole =
        |parameter: &&Parameter| !matches!(parameter, Parameter::Scalar(scalar) if scalar.role != Role::Value);
    kernel.abi().parameters.iter().filter(is_whole).nth(position)
}
