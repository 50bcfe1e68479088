//! `spirula launch`: runs one kernel on arrays from files.

mod arguments;
mod buffers;

use std::path::PathBuf;
use std::time::Instant;

use spirula_backend::spirv;
use spirula_dialects::abi::Reflection;
use spirula_jit::{Kernels, Options, reflect_spirv, reflect_spirv_with};
use spirula_lowering::from_spirv::BufferCounts;

use self::arguments::{Assignment, Signature};
use self::buffers::Buffers;
use super::execution::Execution;
use super::files;
use super::specialization::Specialization;
use crate::{Error, Result};

const EXAMPLES: &str = "\
A kernel from SPIR-V takes its buffers by set and binding, and then the members of its push constants. Each may be given
by its name instead.

Examples:
  spirula launch saxpy.mlir --kernel saxpy --groups 16 --arg x.npy --arg y.npy --arg 2.5 --save out
  spirula launch blur.spv --kernel main --groups 32,32 --arg image.npy --arg result.npy --save out
  spirula launch norm.spv --groups 8 --spec BLOCK=64 --arg src=x.npy --arg dst=zeros:f32:512 --arg n=512 --robust";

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
    /// An argument: FILE.npy, FILE.npz:NAME, zeros:TYPE:COUNT, a raw file, a number, or a vector as A,B,C
    #[arg(long = "arg", value_name = "[NAME=]VALUE", allow_hyphen_values = true)]
    arguments: Vec<String>,
    /// A file with the bytes of a shader's push constants, for those that no --arg names
    #[arg(long, value_name = "FILE")]
    push_constants: Option<String>,
    #[command(flatten)]
    specialization: Specialization,
    /// Let a shader's reads outside a buffer give zero, and drop such writes
    #[arg(long, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "silent")]
    robust: Option<Robust>,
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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Robust {
    /// Say nothing of them
    Silent,
    /// List each place where it happens
    Warn,
}

impl Launch {
    pub fn run(self) -> Result<()> {
        let bytes = files::read_bytes(&self.file)?;
        let (start, options) = (Instant::now(), self.execution.options()?);
        let (kernels, assigned) = if spirv::is_binary(&bytes) {
            self.load_shader(&bytes, options)?
        } else if self.specialization.is_empty() && self.robust.is_none() && self.push_constants.is_none() {
            (Kernels::new(crate::parse(files::decode(&self.file, bytes))?, &options)?, None)
        } else {
            return Err(Error::new("--spec, --robust and --push-constants are for SPIR-V binaries"));
        };
        let compile_time = start.elapsed();
        if self.execution.only_compiles() {
            return Ok(());
        }

        let kernel = kernels.get(self.choose(&kernels.names().collect::<Vec<_>>())?)?.shared_bytes(self.shared_bytes);
        let kernel = self.block.map_or(kernel, |block| kernel.block(block));
        let assigned = assigned.map_or_else(|| Signature::of_kernel(kernel.abi()).assign(&self.arguments, None), Ok)?;
        let mut buffers = Buffers::read(&assigned)?;
        let (arguments, start) = (buffers.arguments(&assigned)?, Instant::now());
        kernel.launch(self.groups, arguments)?;
        self.execution.report_times(compile_time, start.elapsed(), start.elapsed());
        self.save.as_deref().map_or(Ok(()), |folder| buffers.save(folder))
    }

    /// The arguments come first, since they say how many buffers the shader takes where it leaves that open.
    fn load_shader(&self, binary: &[u8], options: Options) -> Result<(Kernels, Option<Assignment>)> {
        let (name, mut words) = (files::display_name(&self.file), spirv::to_words(binary)?);
        let ids = spirv::workgroup_size_ids(&words).into_iter().zip(self.block.into_iter().flatten());
        spirv::specialize(
            &mut words,
            &Vec::from_iter(ids.filter_map(|(id, threads)| Some((id?, threads.to_string())))),
        )?;
        self.specialization.apply(&mut words)?;
        let options = match self.robust {
            None => options,
            Some(Robust::Silent) => options.robust(),
            Some(Robust::Warn) if self.execution.uses_driver() => {
                return Err(Error::new("a driver cannot list the accesses outside a buffer").help("use the cpu device"));
            }
            Some(Robust::Warn) => options.robust_with_warnings(files::note),
        };
        if self.execution.only_compiles() {
            return Ok((Kernels::from_spirv(&name, &words, &options)?, None));
        }
        let mut signature = self.signature(&reflect_spirv(&name, &words)?)?;
        let counts = BufferCounts { in_open_arrays: signature.open_array_length(&self.arguments), by_address: 0 };
        if counts != BufferCounts::default() {
            signature = self.signature(&reflect_spirv_with(&name, &words, counts)?)?;
        }
        let assigned = signature.assign(&self.arguments, self.push_constants.as_deref());
        let by_address = assigned.as_ref().map_or(0, Assignment::buffers_by_address);
        let options = options.buffers_in_open_arrays(counts.in_open_arrays).buffers_by_address(by_address);
        // That a shader cannot run at all matters more than its arguments.
        Ok((Kernels::from_spirv(&name, &words, &options)?, Some(assigned?)))
    }

    fn signature(&self, reflection: &Reflection) -> Result<Signature> {
        let names: Vec<&str> = reflection.entry_points.iter().map(|entry| entry.name.as_str()).collect();
        let chosen = self.choose(&names)?;
        let entry = reflection.entry_points.iter().find(|it| Some(it.name.as_str()) == chosen.rsplit("::").next());
        let entry = entry.ok_or_else(|| among(Error::new(format!("there is no kernel named '{chosen}'")), &names))?;
        Ok(Signature::of_shader(entry, reflection))
    }

    fn choose<'a>(&'a self, names: &[&'a str]) -> Result<&'a str> {
        match (&self.kernel, names) {
            (_, []) => Err(Error::new(format!("{} has no kernel", files::display_name(&self.file)))),
            (Some(name), _) => Ok(name),
            (None, [only]) => Ok(only),
            (None, _) => Err(among(Error::new("name a kernel with --kernel"), names)),
        }
    }
}

fn among(error: Error, kernels: &[&str]) -> Error {
    error.help(format!("the kernels are: {}", kernels.join(", ")))
}
