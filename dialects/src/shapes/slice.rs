//! Offsets, sizes and strides, as the ops that take a part of a memref or tensor hold them.

use smallvec::SmallVec;
use spirula_ir::prelude::*;

use super::{MixedList, mixed, plus, times, unmix, verify_dynamic_count, with_constants};

/// The three lists of an op such as `memref.subview` or `tensor.insert_slice`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Slice {
    /// One for each dimension of the whole; just one for `memref.reinterpret_cast`.
    pub offsets: MixedList,
    /// The size of each dimension.
    pub sizes: MixedList,
    /// The step in each dimension.
    pub strides: MixedList,
}

/// The numbers of one of the three lists. They are the op's first attributes.
pub(crate) fn static_list(m: &Module, op: Op, list: usize) -> Ints {
    m.slot_value::<DenseI64ArrayAttr>(op, list).unwrap_or_default()
}

/// The values of one of the three lists. They are the op's last operands.
fn dynamic_list(m: &Module, op: Op, list: usize) -> &[Value] {
    m.operand_group(op, m.def(op).operands.len() - 3 + list)
}

impl Slice {
    /// The lists of any such op.
    pub fn of(m: &Module, op: Op) -> Slice {
        let [offsets, sizes, strides] =
            [0, 1, 2].map(|list| mixed(&static_list(m, op, list), dynamic_list(m, op, list)));
        Slice { offsets, sizes, strides }
    }

    /// The slice with these offsets and sizes, and steps of 1.
    pub fn contiguous(offsets: MixedList, sizes: MixedList) -> Slice {
        Slice { strides: MixedList::from_elem(1.into(), sizes.len()), offsets, sizes }
    }

    /// The slice as an op on `whole` may state it. An empty slice can start at the end of a dimension, which the
    /// verifier accepts only of a value.
    pub(crate) fn stated_for(&self, b: &mut Builder, whole: Value) -> Slice {
        let mut slice = self.clone();
        for (offset, size) in slice.offsets.iter_mut().zip(Ints::from_slice(super::shape_of(b, whole))) {
            if size != DYNAMIC && offset.number() == size {
                *offset = offset.value(b).into();
            }
        }
        slice
    }

    pub(crate) fn unmixed(&self) -> [(Ints, Values); 3] {
        [&self.offsets, &self.sizes, &self.strides].map(|list| unmix(list))
    }

    /// The first dimension in which the slice is known to leave this shape.
    pub fn first_overrun(&self, shape: &[i64]) -> Option<usize> {
        (0..shape.len()).find(|&dim| {
            let [first, size, step] = [&self.offsets, &self.sizes, &self.strides].map(|list| list[dim].number());
            let last = if step == DYNAMIC { DYNAMIC } else { plus(first, times(plus(size, -1), step)) };
            shape[dim] != DYNAMIC && (first >= shape[dim] || last >= shape[dim])
        })
    }

    /// The slice with numbers in place of the constants that a valid op may hold.
    pub fn with_constants(&self, m: &Module) -> Slice {
        let fold = |list: &MixedList, is_allowed| with_constants(m, list, is_allowed).unwrap_or_else(|| list.clone());
        Slice {
            offsets: fold(&self.offsets, |offset| offset >= 0),
            sizes: fold(&self.sizes, |size| size >= 0),
            strides: fold(&self.strides, |_| true),
        }
    }

    /// Checks that an op's lists have these lengths, and a value for each gap.
    pub(crate) fn verify(m: &Module, op: Op, lengths: [usize; 3]) -> Result<()> {
        for (list, what) in ["offsets", "sizes", "strides"].into_iter().enumerate() {
            let (numbers, needed) = (static_list(m, op, list), lengths[list]);
            ensure!(m, op, numbers.len() == needed, "needs {needed} {what}, but has {}", numbers.len());
            verify_dynamic_count(m, op, what, &numbers, dynamic_list(m, op, list).len())?;
            let may_be_negative = list == 2;
            ensure!(
                m,
                op,
                may_be_negative || numbers.iter().all(|&it| it >= 0 || it == DYNAMIC),
                "has negative {what}"
            );
        }
        Ok(())
    }

    /// Checks that the slice is not known to leave a value of the ranked type `whole`.
    pub(crate) fn verify_within(&self, m: &Module, op: Op, whole: Type) -> Result<()> {
        match self.first_overrun(m.shape(whole).unwrap_or_default()) {
            Some(dim) => Err(m.op_error(op, format!("is out of bounds in dimension {dim} of '{}'", m.show(whole)))),
            None => Ok(()),
        }
    }
}

/// The entries of a list that are not marked in `dropped`.
pub fn without<T: Copy>(list: &[T], dropped: &[bool]) -> SmallVec<[T; 4]> {
    list.iter().zip(dropped).filter(|(_, dropped)| !**dropped).map(|(&entry, _)| entry).collect()
}
