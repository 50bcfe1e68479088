//! The dialects of MLIR and its front ends that are not registered here, and what to do about them.

use super::Parser;
use crate::{Diagnostic, Loc};

/// Dialects whose types and attributes turn up on our own ops. They are kept as text.
const CARRIED: &str = "acc amdgpu async bufferization complex dlti linalg llvm ml_program nvgpu nvvm omp ptr quant rocdl \
    shape shard sparse_tensor tosa transform xegpu xevm";

pub(super) fn is_carried(dialect: &str) -> bool {
    CARRIED.split(' ').any(|name| name == dialect)
}

/// How a program that uses a dialect becomes one that does not.
fn way_out(dialect: &str) -> Option<&'static str> {
    Some(match dialect {
        "torch" | "torch_c" => {
            "export to linalg, with `torch_mlir.fx.export_and_import(model, *inputs, output_type=\"linalg-on-tensors\")`"
        }
        "tm_tensor" => {
            "torch-mlir leaves these ops beside linalg for attention, sorting, scans and scatters. Decompose them when \
             you export, or lower them with `torch-mlir-opt --tm-tensor-bufferize --tm-tensor-to-loops`"
        }
        "tosa" => {
            "lower it to linalg with `mlir-opt --pass-pipeline='builtin.module(func.func(tosa-to-linalg-named,\
             tosa-to-linalg,tosa-to-arith,tosa-to-tensor,tosa-to-scf))'`"
        }
        "stablehlo" => "lower it to linalg with `stablehlo-opt --stablehlo-legalize-to-linalg`",
        "sparse_tensor" => "lower it to loops with `mlir-opt --sparsification-and-bufferization`",
        "shape" => {
            "lower it with `mlir-opt --shape-to-shape-lowering --convert-shape-to-std --convert-shape-constraints`"
        }
        "quant" => "lower it to linalg with `mlir-opt --lower-quant-ops --strip-func-quant-types`",
        "llvm" | "nvvm" | "rocdl" => "use the program as it was before its conversion to LLVM",
        _ => return None,
    })
}

impl Parser<'_> {
    /// The error for `user`, which is of an unknown dialect. `could_be_kept` says whether
    /// [`allow_unregistered`](super::ParseOptions::allow_unregistered) would have let it pass.
    #[cold]
    pub(super) fn unknown_dialect(&self, loc: Loc, dialect: &str, user: &str, could_be_kept: bool) -> Diagnostic {
        let error = Diagnostic::error(loc, format!("{user} is of the dialect '{dialect}', which is not registered"));
        let names: Vec<_> = self.registry().dialects().iter().map(|known| known.name).collect();
        let mut advice = way_out(dialect).map_or(format!("lower it to the dialects {}", names.join(", ")), Into::into);
        if let Some(switch) = self.options.unregistered_switch.filter(|_| could_be_kept) {
            advice += &format!("; {switch} keeps it as it is");
        }
        let may_be_misspelt = way_out(dialect).is_none() && !is_carried(dialect);
        error.help(advice).suggest(dialect, names.into_iter().filter(|name| name.len() > 3 && may_be_misspelt))
    }
}
