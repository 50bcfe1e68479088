//! The options of the step from a `gpu.module` to an object.

use spirula_dialects::gpu::CompilationTarget;
use spirula_ir::{Diagnostic, Loc, Result};

/// How to make the objects of a `gpu.binary`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetOptions {
    /// [`CompilationTarget::Assembly`] gives text, and every other format the binary.
    pub format: CompilationTarget,
    /// A command line. What follows [`WRITER_MARKER`](super::WRITER_MARKER) is for the binary writer,
    /// and the rest is recorded in the object for whoever loads it.
    pub opts: String,
}

impl Default for TargetOptions {
    fn default() -> Self {
        Self { format: CompilationTarget::Fatbin, opts: String::new() }
    }
}

impl TargetOptions {
    /// The words of [`opts`](Self::opts), split and unquoted as a shell would.
    pub fn tokenize(&self) -> Result<Vec<String>> {
        tokenize(&self.opts)
    }

    /// The words that follow the first `marker` in [`opts`](Self::opts). They and the marker are cut
    /// from it. With no marker there, or on an error, nothing changes.
    ///
    /// ```
    /// # use spirula_backend::gpu_binary::TargetOptions;
    /// let mut options = TargetOptions { opts: "-O2 --writer 'a b' c".into(), ..Default::default() };
    /// assert_eq!(options.tokenize_and_remove_suffix("--writer")?, ["a b", "c"]);
    /// assert_eq!(options.opts, "-O2 ");
    /// assert!(options.tokenize_and_remove_suffix("--writer")?.is_empty());
    /// # Ok::<(), spirula_ir::Diagnostic>(())
    /// ```
    pub fn tokenize_and_remove_suffix(&mut self, marker: &str) -> Result<Vec<String>> {
        let Some((kept, suffix)) = self.opts.split_once(marker) else { return Ok(Vec::new()) };
        let (kept, tokens) = (kept.len(), tokenize(suffix)?);
        self.opts.truncate(kept);
        Ok(tokens)
    }
}

fn tokenize(line: &str) -> Result<Vec<String>> {
    shlex::split(line)
        .ok_or_else(|| Diagnostic::error(Loc::UNKNOWN, format!("the options `{line}` end inside a quote or an escape")))
}
