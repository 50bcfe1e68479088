//! The command line. [`opt_main`] is its `opt`, for a tool with dialects and passes of its own.
//!
//! Unlike the rest of the library, this module prints, and exits on wrong usage.

mod arguments;
#[cfg(feature = "jit")]
mod arrays;
mod compile;
#[cfg(feature = "jit")]
mod devices;
#[cfg(feature = "jit")]
mod entry;
#[cfg(feature = "jit")]
mod execution;
mod expected;
mod files;
#[cfg(feature = "jit")]
mod launch;
#[cfg(feature = "jit")]
mod numbers;
mod opt;
mod outputs;
mod reduce;
#[cfg(feature = "jit")]
mod run;
mod specialization;
mod tracing;
mod translate;

use std::ffi::{OsStr, OsString};
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser};
use spirula_ir::{PassRegistry, Registry};

pub use self::files::decode;
use crate::{Result, dialects, passes};

/// A subcommand: its name, what declares its arguments, and what runs it.
type Tool = (&'static str, fn(Command) -> Command, fn(&ArgMatches) -> Result<()>);

const TOOLS: &[Tool] = &[
    #[cfg(feature = "jit")]
    ("run", run::Run::augment_args, |matches| read::<run::Run>(matches).run()),
    #[cfg(feature = "jit")]
    ("launch", launch::Launch::augment_args, |matches| read::<launch::Launch>(matches).run()),
    ("compile", compile::Compile::augment_args, |matches| read::<compile::Compile>(matches).run()),
    ("opt", opt::Opt::augment_args, |matches| read::<opt::Opt>(matches).run(&dialects::registry(), &passes())),
    ("translate", translate::Translate::augment_args, |matches| read::<translate::Translate>(matches).run()),
    ("reduce", reduce::Reduce::augment_args, |matches| read::<reduce::Reduce>(matches).run()),
    #[cfg(feature = "jit")]
    ("devices", devices::Devices::augment_args, |matches| read::<devices::Devices>(matches).run()),
];

fn read<T: FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).unwrap_or_else(|error| error.exit())
}

const ABOUT: &str = "Compiles and runs MLIR programs: SPIR-V for GPUs, machine code for CPUs";

const EXAMPLES: &str = "\
Examples:
  spirula run program.mlir                       run it, with its kernels on the CPU
  spirula run program.mlir --device vulkan       ... or on a GPU
  spirula compile program.mlir -o kernels.spv    write its kernels as SPIR-V
  spirula opt program.mlir --canonicalize --cse  run passes, as mlir-opt does

A FILE of `-` is standard input. The exit status is 1 for an error, and 2 for wrong usage.";

/// Runs the `spirula` command on the process's arguments.
pub fn main() -> ExitCode {
    main_with(std::env::args_os().collect())
}

/// Runs the `spirula` command on these words, of which the first is its own name. It may do so once in a process.
pub fn main_with(mut words: Vec<OsString>) -> ExitCode {
    let tool_named = |name: &OsStr| TOOLS.iter().find(|tool| name == tool.0);
    // Declaring the arguments of every tool would take as long as compiling a small kernel.
    let chosen = words.get(1).and_then(|name| tool_named(name));
    let declared =
        chosen.map_or(TOOLS, std::slice::from_ref).iter().map(|(name, declare, _)| declare(Command::new(name)));
    let command = Command::new("spirula").about(ABOUT).after_help(EXAMPLES).subcommands(declared);
    let command = command.version(env!("CARGO_PKG_VERSION")).propagate_version(true);
    if let Some(tool) = chosen.and(command.get_subcommands().next()) {
        arguments::normalize(&mut words[2..], tool, (tool.get_name() == "opt").then(passes).as_ref());
    }
    let matches = command.subcommand_required(true).arg_required_else_help(true).get_matches_from(words);
    let (name, matches) = matches.subcommand().expect("a subcommand is required");
    let (.., run) = tool_named(name.as_ref()).expect("each subcommand is a tool");
    finish(run(matches))
}

/// Runs `spirula opt` on the process's arguments, with these dialects and passes.
pub fn opt_main(dialects: &Registry, passes: &PassRegistry) -> ExitCode {
    let mut words: Vec<_> = std::env::args_os().collect();
    arguments::normalize(&mut words[1..], &opt::Opt::command(), Some(passes));
    finish(opt::Opt::parse_from(words).distrusting_passes().run(dialects, passes))
}

/// Keeps a command's result until the process ends, which frees it all at once and much faster.
fn keep_until_exit(result: impl Send + Sync + 'static) {
    static KEPT: OnceLock<Box<dyn Send + Sync>> = OnceLock::new();
    _ = KEPT.set(Box::new(result));
}

fn finish(result: Result<()>) -> ExitCode {
    result.map_or_else(|error| (files::report(&error), ExitCode::FAILURE).1, |()| ExitCode::SUCCESS)
}
