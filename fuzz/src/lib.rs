//! Property-based testing of spirula's passes, and of yours.
//!
//! [`programs`] is a proptest strategy for well-typed programs that are free of undefined behaviour. A
//! [`Harness`] runs each on the interpreter, and checks that passes, devices and other compilers agree
//! with it. When they do not, it names the first pass that changed the result, and shrinks the program.
//!
//! ```
//! use spirula::ir::Pipeline;
//! use spirula_fuzz::{Features, Harness, programs};
//!
//! let pipeline = Pipeline::new().pass("cse", spirula::lowering::transform::cse);
//! let harness = Harness::new().with_pipeline("mine", pipeline);
//! if let Err(report) = harness.search(programs(Features::default()), 3) {
//!     panic!("{report}");
//! }
//! ```

mod campaign;
mod generate;
mod harness;

pub use self::campaign::{Campaign, Coverage};
pub use self::generate::{Features, Generator, Program, Statement, programs, sound_programs};
pub use self::harness::{Case, Failure, Finding, Harness, Report};

// Packaging moves the manual into the crate, and says where.
#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Manual;
