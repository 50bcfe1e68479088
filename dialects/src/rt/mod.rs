//! The `rt` dialect: what lowered programs ask of the runtime, and the marks that passes leave
//! for each other. It is spirula's own, and no user has to write it.

mod buffers;
mod checks;
mod devices;
mod hints;
mod marks;
mod shaders;
mod threads;

use spirula_ir::prelude::*;

pub use self::buffers::*;
pub use self::checks::*;
pub use self::devices::*;
pub use self::hints::*;
pub use self::marks::*;
pub use self::shaders::*;
pub use self::threads::*;

/// The `rt` dialect.
pub static DIALECT: Dialect = Dialect {
    ops: &[buffers::OPS, checks::OPS, devices::OPS, shaders::OPS, threads::OPS],
    enums: &[Fault::DEF],
    ..Dialect::new("rt")
};
