//! The flags with which each command shows its passes at work.

use spirula_ir::{PassRegistry, PrintOptions, Trace};

use crate::Result;

#[derive(clap::Args)]
pub struct Tracing {
    /// Print each pipeline to standard error, on one line which `spirula opt --pass-pipeline` replays
    #[arg(long)]
    dump_pass_pipeline: bool,
    /// Print the IR to standard error before each pass
    #[arg(long)]
    mlir_print_ir_before_all: bool,
    /// Print the IR to standard error after each pass
    #[arg(long)]
    mlir_print_ir_after_all: bool,
    /// Print the IR to standard error before these passes
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    mlir_print_ir_before: Vec<String>,
    /// Print the IR to standard error after these passes
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    mlir_print_ir_after: Vec<String>,
    /// Leave out constants of more than N elements [default: none, but 1024 in dumps]
    #[arg(long, value_name = "N")]
    mlir_elide_elementsattrs_if_larger: Option<usize>,
    /// Leave out resources of more than N characters [default: none, but 8192 in dumps]
    #[arg(long, value_name = "N")]
    mlir_elide_resource_strings_if_larger: Option<usize>,
    /// Print the time that each pass took to standard error
    #[arg(long)]
    mlir_timing: bool,
}

impl Tracing {
    /// The options that leave out large constants.
    pub fn print_options(&self) -> PrintOptions {
        PrintOptions {
            elide_elements_over: self.mlir_elide_elementsattrs_if_larger,
            elide_resources_over: self.mlir_elide_resource_strings_if_larger,
            ..PrintOptions::default()
        }
    }

    /// Refuses a name that none of `passes` has, as it would print nothing.
    pub fn trace(&self, passes: &PassRegistry) -> Result<Trace> {
        for name in self.mlir_print_ir_before.iter().chain(&self.mlir_print_ir_after) {
            passes.get(name)?;
        }
        Ok(Trace::new()
            .dump_pipeline(self.dump_pass_pipeline)
            .print_ir_before_all(self.mlir_print_ir_before_all)
            .print_ir_after_all(self.mlir_print_ir_after_all)
            .print_ir_before(&self.mlir_print_ir_before)
            .print_ir_after(&self.mlir_print_ir_after)
            .print_options(self.print_options())
            .timing(self.mlir_timing))
    }
}
