//! Making kernels, and parting them from the host code that launches them.

mod launches;
mod outline;
mod split;

use spirula_ir::PassDef;

pub(crate) use self::launches::promise_size;
pub use self::launches::{Learn, learn_from_launches};
pub use self::outline::outline;
pub(crate) use self::split::modules;
pub use self::split::{find, keep_host, keep_kernel, keep_kernels, list, qualified_name};

/// The passes of this folder.
pub static PASSES: &[PassDef] =
    &[PassDef::new("gpu-kernel-outlining", "Moves the body of each gpu.launch into a kernel", |m, root, _| {
        outline(m, root)
    })];
