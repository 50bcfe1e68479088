//! The `spirula` command.

#[cfg(all(target_os = "linux", feature = "jit"))]
#[global_allocator]
static ALLOCATOR: spirula::jit::LargePages = spirula::jit::LargePages;

fn main() -> std::process::ExitCode {
    spirula::cli::main()
}
