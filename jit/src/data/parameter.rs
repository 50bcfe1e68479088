//! The Rust types in a typed function's or a closure's signature.

use std::fmt::{self, Display};

use super::argument::Argument;
use super::block::Block;
use super::frame::Frame;
use super::layout::Layout;
use super::number::{Element, Number, Scalar};
use super::signature::{HostValue, Kind};
use super::view::{View, ViewMut};
use crate::Result;

/// What a Rust type can stand for. Other crates cannot name it, which seals the traits that use it.
#[derive(Clone, Copy)]
pub struct Form {
    pub(crate) number: Number,
    pub(crate) holder: Holder,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    Scalar,
    Shared,
    Exclusive,
    Owned,
}

impl Form {
    pub(crate) const fn of<T: Scalar>(holder: Holder) -> Self {
        Self { number: T::NUMBER, holder }
    }

    pub(crate) fn all_stand_for(forms: &[Self], kinds: &[Kind]) -> bool {
        let stands_for = |(form, kind): (&Self, &Kind)| match kind {
            Kind::MemRef(memref) => form.holder != Holder::Scalar && form.number.stands_for(memref.element.scalar),
            _ => form.holder == Holder::Scalar && kind.scalar().is_some_and(|scalar| form.number.stands_for(scalar)),
        };
        forms.len() == kinds.len() && forms.iter().zip(kinds).all(stands_for)
    }

    /// Shows a Rust signature.
    pub(crate) fn signature(inputs: &[Self], results: &[Self]) -> String {
        format!("{} -> {}", Self::list(inputs), Self::list(results))
    }

    pub(crate) fn list(forms: &[Self]) -> String {
        format!("({})", forms.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
    }
}

impl Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.number.name;
        match self.holder {
            Holder::Scalar => f.write_str(name),
            Holder::Shared => write!(f, "&[{name}]"),
            Holder::Exclusive => write!(f, "&mut [{name}]"),
            Holder::Owned => write!(f, "Array<{name}>"),
        }
    }
}

/// A parameter of a typed function: a [`ClosureParameter`], a reference to a [`Buffer`](crate::Buffer), or a
/// view of one.
pub trait Parameter {
    /// The same type, borrowing for `'a`.
    type Borrowed<'a>: Into<Argument<'a>>;

    #[doc(hidden)]
    const FORM: Form;
}

/// A parameter of a closure: a [`Scalar`], or for a memref a slice, a [`View`] or a [`ViewMut`].
pub trait ClosureParameter: Parameter {
    /// # Safety
    ///
    /// `value` must have this form. A memref must be row-major, aligned and exactly as long as its
    /// buffer, which must be lent for `'a` as the form says.
    #[doc(hidden)]
    unsafe fn borrow<'a>(value: &'a HostValue) -> Self::Borrowed<'a>;
}

impl<T: Scalar> Parameter for T {
    type Borrowed<'a> = T;
    const FORM: Form = Form::of::<T>(Holder::Scalar);
}

impl<T: Scalar> ClosureParameter for T {
    unsafe fn borrow(value: &HostValue) -> T {
        T::with_bits(value.bits())
    }
}

macro_rules! memory_parameter {
    ($slice:ty, $borrowed:ty, $view:ident, $holder:ident, $bytes_at:ident, $cast:ident) => {
        impl<T: Element> Parameter for $slice {
            type Borrowed<'a> = $borrowed;
            const FORM: Form = Form::of::<T>(Holder::$holder);
        }

        impl<T: Element> ClosureParameter for $slice {
            unsafe fn borrow<'a>(value: &'a HostValue) -> $borrowed {
                let Some(memref) = value.as_memref().filter(|memref| memref.bytes > 0) else {
                    return Default::default();
                };
                // SAFETY: the caller's promise.
                bytemuck::$cast(unsafe { Block::$bytes_at(memref.address..memref.address + memref.bytes) })
            }
        }

        impl<T: Element> Parameter for $view<'_, T> {
            type Borrowed<'a> = $view<'a, T>;
            const FORM: Form = Form::of::<T>(Holder::$holder);
        }

        impl<T: Element> ClosureParameter for $view<'_, T> {
            unsafe fn borrow<'a>(value: &'a HostValue) -> $view<'a, T> {
                let layout = value.as_memref().map_or_else(Layout::default, |memref| memref.layout.clone());
                // SAFETY: the caller makes the same promise.
                $view { data: unsafe { <$slice>::borrow(value) }, layout }
            }
        }
    };
}

memory_parameter!(&[T], &'a [T], View, Shared, shared_bytes_at, cast_slice);
memory_parameter!(&mut [T], &'a mut [T], ViewMut, Exclusive, bytes_at, cast_slice_mut);

/// The parameters of a typed function: one [`Parameter`], or a tuple of up to 12.
pub trait Parameters {
    /// The same types, borrowing for `'a`.
    type Borrowed<'a>;

    #[doc(hidden)]
    const FORMS: &'static [Form];

    #[doc(hidden)]
    fn push(arguments: Self::Borrowed<'_>, kinds: &[Kind], frame: &mut Frame) -> Result<()>;
}

impl<P: Parameter> Parameters for P {
    type Borrowed<'a> = P::Borrowed<'a>;
    const FORMS: &'static [Form] = &[P::FORM];

    #[inline]
    fn push(argument: P::Borrowed<'_>, kinds: &[Kind], frame: &mut Frame) -> Result<()> {
        <(P,)>::push((argument,), kinds, frame)
    }
}

/// Calls a macro with a type name and a value name for each member, for tuples of 0 to 12.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        for_each_tuple!($implement [] A a B b C c D d E e F f G g H h I i J j K k L l);
    };
    ($implement:ident [$($done:ident)*]) => {
        $implement!($($done)*);
    };
    ($implement:ident [$($done:ident)*] $ty:ident $value:ident $($rest:ident)*) => {
        $implement!($($done)*);
        for_each_tuple!($implement [$($done)* $ty $value] $($rest)*);
    };
}
pub(crate) use for_each_tuple;

macro_rules! parameter_tuple {
    ($($ty:ident $value:ident)*) => {
        impl<$($ty: Parameter),*> Parameters for ($($ty,)*) {
            type Borrowed<'a> = ($($ty::Borrowed<'a>,)*);
            const FORMS: &'static [Form] = &[$($ty::FORM),*];

            #[inline]
            #[allow(unused, reason = "the empty tuple has nothing to push")]
            fn push(($($value,)*): Self::Borrowed<'_>, kinds: &[Kind], frame: &mut Frame) -> Result<()> {
                let mut position = 0;
                $(
                    frame.push(position, &kinds[position], false, $value.into())?;
                    position += 1;
                )*
                Ok(())
            }
        }
    };
}

for_each_tuple!(parameter_tuple);
