//! What typed functions give back.

use spirula_ir::Error;

use super::memref::Lent;
use super::number::{Element, Scalar};
use super::parameter::{Form, Holder, for_each_tuple};
use super::signature::{HostValue, Kind};
use crate::Result;

/// A copy of a memref that a function returned. The memref itself ends with the call.
#[derive(Clone, Debug, PartialEq)]
pub struct Array<T> {
    /// The size of each dimension.
    pub shape: Vec<usize>,
    /// The elements in row-major order.
    pub data: Vec<T>,
}

/// One result of a typed function: a [`Scalar`], or an [`Array`] for a memref.
pub trait Returned: Sized {
    #[doc(hidden)]
    const FORM: Form;

    /// # Safety
    ///
    /// `value` must have this form, and any buffer of it must be valid.
    #[doc(hidden)]
    unsafe fn copy(value: HostValue) -> Result<Self>;
}

impl<T: Scalar> Returned for T {
    const FORM: Form = Form::of::<T>(Holder::Scalar);

    #[inline]
    unsafe fn copy(value: HostValue) -> Result<T> {
        Ok(T::with_bits(value.bits()))
    }
}

impl<T: Element> Returned for Array<T> {
    const FORM: Form = Form::of::<T>(Holder::Owned);

    unsafe fn copy(value: HostValue) -> Result<Self> {
        // SAFETY: the caller's promise.
        let memref = unsafe { Lent::new(value.as_memref().expect("its form was checked")) }?;
        let (mut data, length) = (Vec::new(), memref.packed_bytes()? / size_of::<T>());
        data.try_reserve_exact(length).map_err(|_| Error::new("out of memory: the result is too large to copy"))?;
        data.resize(length, T::zeroed());
        memref.pack(bytemuck::cast_slice_mut(&mut data));
        Ok(Self { shape: memref.layout.sizes.iter().map(|&size| size as usize).collect(), data })
    }
}

/// The results of a typed function: one [`Returned`] value, or a tuple of up to 12.
pub trait Results: Sized {
    #[doc(hidden)]
    const FORMS: &'static [Form];

    /// # Safety
    ///
    /// `words` must hold values of these forms, and their buffers must be valid.
    #[doc(hidden)]
    unsafe fn copy_all(kinds: &[Kind], words: &[u64]) -> Result<Self>;
}

impl<R: Returned> Results for R {
    const FORMS: &'static [Form] = &[R::FORM];

    #[inline]
    unsafe fn copy_all(kinds: &[Kind], mut words: &[u64]) -> Result<R> {
        // SAFETY: the caller's promise.
        unsafe { R::copy(kinds[0].take(&mut words)) }
    }
}

macro_rules! result_tuple {
    ($($ty:ident $value:ident)*) => {
        impl<$($ty: Returned),*> Results for ($($ty,)*) {
            const FORMS: &'static [Form] = &[$($ty::FORM),*];

            #[inline]
            #[allow(unused, clippy::unused_unit, reason = "the empty tuple has nothing to copy")]
            unsafe fn copy_all(kinds: &[Kind], mut words: &[u64]) -> Result<Self> {
                let [$($value),*] = kinds else { unreachable!("the forms were checked") };
                // SAFETY: the caller's promise.
                Ok(unsafe { ($($ty::copy($value.take(&mut words))?,)*) })
            }
        }
    };
}

for_each_tuple!(result_tuple);
