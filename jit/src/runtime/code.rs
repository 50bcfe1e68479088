//! A compiled module, with all that its machine code refers to.

use std::any::Any;
use std::sync::Arc;

use spirula_ir::{Module, Op};

use super::{Globals, Launcher, Options, Service};

/// Dropping it frees the machine code.
pub(crate) struct Code {
    /// The lowered module, which explains faults.
    pub module: Module,
    pub options: Options,
    pub entries: Vec<Entry>,
    pub globals: Arc<Globals>,
    pub launcher: Option<Launcher>,
    /// The most stack that one routine takes.
    pub largest_frame: usize,
    #[allow(clippy::vec_box, reason = "the code holds their addresses")]
    pub _services: Vec<Box<Service>>,
    /// Owns the executable memory.
    pub _image: Box<dyn Any + Send + Sync>,
}

/// A function that the runtime can call.
pub(crate) struct Entry {
    pub function: Op,
    /// The address of its wrapper.
    pub address: usize,
    pub argument_words: usize,
    pub result_words: usize,
}
