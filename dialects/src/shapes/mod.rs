//! What the dialects share about shapes: lists of static and dynamic numbers, slices, reshapes, the strides of a
//! memref, how its elements lie in memory, and the values that it is passed as.

mod elements;
mod mixed;
mod parts;
mod regrouping;
mod slice;
mod strides;

use spirula_ir::{Module, Value};

pub use self::elements::{element_bytes, element_scalars};
pub use self::mixed::{DYNAMIC_INDEX_LIST, Mixed, MixedList, mixed, mixed_strides, unmix, with_constants};
pub(crate) use self::mixed::{count_dynamic, parse_mixed, print_mixed, verify_dynamic_count};
pub use self::parts::{MAX_SIZE, MAX_UNRANKED_RANK, Part, Parts, kernel_parts, parts};
pub use self::regrouping::{Reassociation, groups, merged_size, reassociation};
pub(crate) use self::regrouping::{composed, fold_regrouping, verify_expansion, verify_groups};
pub(crate) use self::slice::static_list;
pub use self::slice::{Slice, without};
pub use self::strides::{Strides, plus, row_major_strides, strides, times};

/// The sizes that a value's type states; none for a scalar or an unranked type.
pub fn shape_of(m: &Module, value: Value) -> &[i64] {
    m.shape(m.ty(value)).unwrap_or_default()
}

/// Whether two sizes could be equal at run time.
pub fn sizes_agree(a: i64, b: i64) -> bool {
    a == b || a == spirula_ir::DYNAMIC || b == spirula_ir::DYNAMIC
}

/// Whether no two of `dims` are equal, and each is a dimension of something of this rank.
pub(crate) fn are_distinct_dims(dims: &[i64], rank: usize) -> bool {
    let mut is_seen = vec![false; rank];
    let is_new = |&dim: &i64| is_seen.get_mut(dim as usize).is_some_and(|seen| !std::mem::replace(seen, true));
    dims.iter().all(is_new)
}
