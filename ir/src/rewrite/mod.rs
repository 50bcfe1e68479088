//! Rewrite patterns, and the two drivers that apply them.
//!
//! A [`Pattern`] is a closure that looks at one op and may rewrite it through a
//! [`Builder`](crate::Builder). [`Greedy`] applies [`Patterns`] until none matches, and folds and
//! removes dead ops on the way. [`Patterns::apply_once`] tries them on each op in a single walk.
//! Where one function knows every rewrite and may fail, [`Builder::rewrite_all`](crate::Builder::rewrite_all)
//! is the walk that needs no patterns. To change types, use a [conversion](crate::convert).
//!
//! ```
//! use spirula_ir::builtin::UnrealizedConversionCast as Cast;
//! use spirula_ir::rewrite::{Greedy, Pattern, Patterns};
//! use spirula_ir::{Module, Registry};
//!
//! let skip_cast = Pattern::new(|b, cast: Cast| {
//!     let inputs = cast.inputs(b);
//!     let is_idle = b.types_of(&inputs) == b.result_types(cast);
//!     if is_idle {
//!         b.replace(cast, &inputs);
//!     }
//!     is_idle
//! });
//! let patterns = Patterns::new().with(skip_cast.benefit(2));
//!
//! let mut m = Module::new(Registry::default());
//! let root = m.root();
//! assert!(Greedy::default().apply(&mut m, root, &patterns).converged);
//! ```

mod constants;
mod effects;
mod fold;
mod greedy;
mod pattern;
mod regions;
mod twins;
mod walk;
mod worklist;

pub use self::constants::ConstantPool;
pub use self::effects::{Effects, Endless};
pub use self::fold::Folding;
pub use self::greedy::{Greedy, Outcome};
pub use self::pattern::{Pattern, Patterns};
pub use self::regions::RegionSimplification;
pub(crate) use self::walk::Cursor;
