//! Cranelift's settings for this machine.

use std::sync::OnceLock;

use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use spirula_ir::{Diagnostic, Loc};

/// How hard Cranelift works on a routine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    /// No optimization, and a register allocator of one pass.
    Quick,
    /// The optimizer.
    Full,
    /// The better register allocator alone, for code that is optimized already and keeps its order.
    Ordered,
}

/// The compiler for this machine. It never changes, so all engines share it.
pub(super) fn isa(effort: Effort) -> Result<&'static OwnedTargetIsa, Diagnostic> {
    static ISAS: [OnceLock<Result<OwnedTargetIsa, String>>; 3] = [const { OnceLock::new() }; 3];
    let isa = ISAS[effort as usize].get_or_init(|| describe_host(effort));
    isa.as_ref()
        .map_err(|reason| Diagnostic::error(Loc::UNKNOWN, format!("cannot generate code for this machine: {reason}")))
}

fn describe_host(effort: Effort) -> Result<OwnedTargetIsa, String> {
    let is_quick = effort == Effort::Quick;
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", if effort == Effort::Full { "speed" } else { "none" }),
        ("regalloc_algorithm", if is_quick { "single_pass" } else { "backtracking" }),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("unwind_info", "false"),
        // Together these allow any number of results, and `i128` in signatures.
        ("enable_multi_ret_implicit_sret", "true"),
        ("enable_llvm_abi_extensions", "true"),
        // Some systems grow a stack only one page at a time.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    let isa = cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())?;
    if !is_supported(&*isa) {
        return Err("only 64-bit little-endian processors are supported".into());
    }
    Ok(isa)
}

fn is_supported(isa: &dyn TargetIsa) -> bool {
    isa.pointer_bits() == 64 && cfg!(target_endian = "little")
}
