//! What the dialects share about shapes: lists of static and dynamic numbers, the strides of a
//! memref, how its elements lie in memory, and the values that it is passed as.

mod elements;
mod mixed;
mod parts;
mod strides;

pub use self::elements::{element_bytes, element_scalars};
pub use self::mixed::{DYNAMIC_INDEX_LIST, Mixed, MixedList, mixed, mixed_strides, unmix};
pub(crate) use self::mixed::{count_dynamic, parse_mixed, print_mixed};
pub use self::parts::{MAX_SIZE, MAX_UNRANKED_RANK, Part, Parts, kernel_parts, parts};
pub use self::strides::{Strides, plus, row_major_strides, strides, times};
