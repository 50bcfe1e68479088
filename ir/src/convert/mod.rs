//! Dialect conversion: rewriting ops, and the types of their values, until a [`Target`] accepts
//! them.
//!
//! The driver visits each op once: outer ops first, and definitions before uses. It never rolls back,
//! so a pattern checks first and edits afterwards.
//!
//! A value that stays one value changes its type in place. A cast to the old type appears only where an
//! op that is left unconverted uses it. A value can also be split into parts, as a memref is into its
//! buffer and its sizes. The driver threads parts through block arguments, signatures, and every op that
//! [only carries them](is_carrier).
//!
//! ```
//! use spirula_ir::convert::{Converter, Patterns, Target, TypeConverter, Unconvertible};
//! use spirula_ir::prelude::*;
//!
//! mod toy {
//!     use spirula_ir::prelude::*;
//!     ops! {
//!         OPS;
//!
//!         /// The number of things.
//!         Count = "toy.count" () -> (result: ANY) {}
//!         /// The number of things, in a register.
//!         Count32 = "toy.count32" () -> (result: ANY) {}
//!     }
//! }
//! static TOY: Dialect = Dialect { ops: &[toy::OPS], ..Dialect::new("toy") };
//!
//! struct NarrowIndex;
//! impl TypeConverter for NarrowIndex {
//!     fn convert_type(&self, _: &mut Module, ty: Type) -> Result<Type, Unconvertible> {
//!         Ok(if ty == Type::INDEX { Type::I32 } else { ty })
//!     }
//! }
//!
//! # fn main() -> Result<()> {
//! let mut m = Module::new(Registry::new(&[&TOY]));
//! let (root, body) = (m.root(), m.body(m.root()));
//! let count = toy::Count::build(&mut Builder::new(&mut m, Point::End(body), Loc::UNKNOWN), Type::INDEX).0;
//!
//! let target = Target::new().legal_dialect("toy").illegal::<toy::Count>();
//! let mut patterns = Patterns::new();
//! patterns.rename::<toy::Count, toy::Count32>();
//! Converter { target: &target, patterns: &patterns, types: &NarrowIndex }.full(&mut m, root)?;
//!
//! assert!(m.is::<toy::Count32>(count));
//! assert_eq!(m.ty(m.result(count, 0)), Type::I32);
//! # Ok(())
//! # }
//! ```

mod carriers;
mod conversion;
mod driver;
mod parts;
mod patterns;
mod target;
mod types;

pub use carriers::{PartByPart, is_carrier};
pub use conversion::Conversion;
pub use driver::Converter;
pub use patterns::Patterns;
pub use target::Target;
pub use types::{SameTypes, TypeConverter, Unconvertible};
