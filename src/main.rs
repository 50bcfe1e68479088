//! The `spirula` command.

#[cfg(all(target_os = "linux", feature = "jit"))]
#[global_allocator]
static ALLOCATOR: spirula::jit::Prefaulting = spirula::jit::Prefaulting;

fn main() -> std::process::ExitCode {
    spirula::cli::main()
}
