//! The command line. [`opt_main`] is its `opt`, for a tool with dialects and passes of its own.
//!
//! Unlike the rest of the library, this module prints, and exits on wrong usage.

mod arguments;
mod compile;
#[cfg(feature = "jit")]
mod devices;
#[cfg(feature = "jit")]
mod execution;
mod expected;
mod files;
#[cfg(feature = "jit")]
mod launch;
#[cfg(feature = "jit")]
mod npy;
mod opt;
mod reduce;
#[cfg(feature = "jit")]
mod run;
mod translate;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use spirula_ir::{PassRegistry, Registry};

use crate::Result;

/// Compiles and runs MLIR programs: SPIR-V for GPUs, machine code for CPUs.
#[derive(Parser)]
#[command(name = "spirula", version, propagate_version = true, after_help = EXAMPLES)]
enum Command {
    #[cfg(feature = "jit")]
    Run(run::Run),
    #[cfg(feature = "jit")]
    Launch(launch::Launch),
    Compile(compile::Compile),
    Opt(opt::Opt),
    Translate(translate::Translate),
    Reduce(reduce::Reduce),
    #[cfg(feature = "jit")]
    Devices(devices::Devices),
}

const EXAMPLES: &str = "\
Examples:
  spirula run program.mlir                       run it, with its kernels on the CPU
  spirula run program.mlir --device vulkan       ... or on a GPU
  spirula compile program.mlir -o kernels.spv    write its kernels as SPIR-V
  spirula opt program.mlir --canonicalize --cse  run passes, as mlir-opt does

A FILE of `-` is standard input. The exit status is 1 for an error, and 2 for wrong usage.";

/// Runs the `spirula` command on the process's arguments.
pub fn main() -> ExitCode {
    let (passes, mut words) = (crate::passes(), std::env::args_os().collect::<Vec<_>>());
    let mut command = Command::command();
    if let Some(subcommand) = words.get(1).and_then(|name| command.find_subcommand(name)) {
        arguments::normalize(&mut words[2..], subcommand, (subcommand.get_name() == "opt").then_some(&passes));
    }
    let matches = command.try_get_matches_from_mut(words).unwrap_or_else(|error| error.exit());
    finish(match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        #[cfg(feature = "jit")]
        Command::Run(command) => command.run(),
        #[cfg(feature = "jit")]
        Command::Launch(command) => command.run(),
        #[cfg(feature = "jit")]
        Command::Devices(command) => command.run(),
        Command::Compile(command) => command.run(),
        Command::Opt(command) => command.run(&crate::dialects::registry(), &passes),
        Command::Translate(command) => command.run(),
        Command::Reduce(command) => command.run(),
    })
}

/// Runs `spirula opt` on the process's arguments, with these dialects and passes.
pub fn opt_main(dialects: &Registry, passes: &PassRegistry) -> ExitCode {
    let mut words: Vec<_> = std::env::args_os().collect();
    arguments::normalize(&mut words[1..], &opt::Opt::command(), Some(passes));
    finish(opt::Opt::parse_from(words).distrusting_passes().run(dialects, passes))
}

fn finish(result: Result<()>) -> ExitCode {
    result.map_or_else(|error| (files::report(&error), ExitCode::FAILURE).1, |()| ExitCode::SUCCESS)
}
