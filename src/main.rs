//! The `spirula` command.

fn main() -> std::process::ExitCode {
    spirula::cli::main()
}
