//! What typed functions give back.

use spirula_dialects::abi::ScalarType;

use crate::Result;
use crate::data::{Element, Form, Holder, Kind, Scalar, for_each_tuple, out_of_memory, take_bits};
use crate::runtime::{Buffer, Finished};

/// A copy of a memref that a function returned. The memref itself ends with the call.
#[derive(Clone, Debug, PartialEq)]
pub struct Array<T> {
    /// The size of each dimension.
    pub shape: Vec<usize>,
    /// The elements in row-major order.
    pub data: Vec<T>,
}

/// One result of a typed function: a [`Scalar`], or for a memref an [`Array`] or a [`Buffer`].
pub trait Returned: Sized {
    #[doc(hidden)]
    const FORM: Form;

    /// Takes a result off the front of `words`.
    ///
    /// # Safety
    ///
    /// It must have this form and this kind, and be a result of `call`.
    #[doc(hidden)]
    unsafe fn take(kind: &Kind, words: &mut &[u64], call: &Finished) -> Result<Self>;
}

impl<T: Scalar> Returned for T {
    const FORM: Form = Form::of::<T>(Holder::Scalar);

    #[inline]
    unsafe fn take(kind: &Kind, words: &mut &[u64], _: &Finished) -> Result<T> {
        // Only a byte may stand for fewer bits than it has. Other types need no look at the kind.
        let ty = if size_of::<T>() == 1 { kind.element().scalar } else { ScalarType::Int(8 * size_of::<T>() as u32) };
        Ok(T::with_bits(take_bits(words, ty)))
    }
}

impl<T: Element> Returned for Array<T> {
    const FORM: Form = Form::of::<T>(Holder::Owned);

    unsafe fn take(kind: &Kind, words: &mut &[u64], call: &Finished) -> Result<Self> {
        let value = kind.take(words);
        // SAFETY: the caller's promise.
        let memref = unsafe { call.fetch(value.as_memref().expect("its form was checked")) }?;
        let (mut data, bytes) = (Vec::new(), memref.packed_bytes()?);
        call.charge(bytes)?;
        data.try_reserve_exact(bytes / size_of::<T>()).map_err(|_| out_of_memory(bytes))?;
        data.resize(bytes / size_of::<T>(), T::zeroed());
        memref.pack(bytemuck::cast_slice_mut(&mut data));
        Ok(Self { shape: memref.layout.shape(), data })
    }
}

impl<T: Element> Returned for Buffer<T> {
    const FORM: Form = Form::of::<T>(Holder::Owned);

    unsafe fn take(kind: &Kind, words: &mut &[u64], call: &Finished) -> Result<Self> {
        let value = kind.take(words);
        let memref = value.as_memref().expect("its form was checked");
        // SAFETY: the caller's promise.
        let memory = unsafe { call.device_memory(memref) }?;
        // The lanes of vector elements are a last dimension.
        let (mut shape, scalars) = (memref.layout.shape(), memref.element.bytes as usize / size_of::<T>());
        shape.extend((scalars > 1).then_some(scalars));
        Self::of_memory(call.device(), memory, memref.layout.count().unwrap_or(0) * scalars).with_shape(&shape)
    }
}

/// The results of a typed function: one [`Returned`] value, or a tuple of up to 12.
pub trait Results: Sized {
    #[doc(hidden)]
    const FORMS: &'static [Form];

    /// # Safety
    ///
    /// `words` must hold values of these forms, which are the results of `call`.
    #[doc(hidden)]
    unsafe fn take_all(kinds: &[Kind], words: &[u64], call: &Finished) -> Result<Self>;
}

impl<R: Returned> Results for R {
    const FORMS: &'static [Form] = &[R::FORM];

    #[inline]
    unsafe fn take_all(kinds: &[Kind], mut words: &[u64], call: &Finished) -> Result<R> {
        // SAFETY: the caller's promise.
        unsafe { R::take(&kinds[0], &mut words, call) }
    }
}

macro_rules! result_tuple {
    ($($ty:ident $value:ident)*) => {
        impl<$($ty: Returned),*> Results for ($($ty,)*) {
            const FORMS: &'static [Form] = &[$($ty::FORM),*];

            #[inline]
            #[allow(unused, clippy::unused_unit, reason = "the empty tuple has nothing to take")]
            unsafe fn take_all(kinds: &[Kind], mut words: &[u64], call: &Finished) -> Result<Self> {
                let [$($value),*] = kinds else { unreachable!("the forms were checked") };
                // SAFETY: the caller's promise.
                Ok(unsafe { ($($ty::take($value, &mut words, call)?,)*) })
            }
        }
    };
}

for_each_tuple!(result_tuple);
