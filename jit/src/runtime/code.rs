//! A compiled module, with all that its machine code refers to.

use std::sync::Arc;

use spirula_ir::{Module, Op};

use super::{Globals, Launcher, Service};
use crate::codegen::Image;
use crate::options::Options;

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
    pub _image: Image,
}

/// A function that the runtime can call.
pub(crate) struct Entry {
    pub function: Op,
    /// The address of its wrapper.
    pub address: usize,
    pub argument_words: usize,
    pub result_words: usize,
}
