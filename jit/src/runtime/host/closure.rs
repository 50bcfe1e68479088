//! Safe Rust closures as host functions.

use std::error::Error as _;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use spirula_ir::{Error, ErrorKind};

use super::{Bits, Environment};
use crate::Result;
use crate::data::{
    Block, ClosureParameter, Form, Holder, HostValue, Layout, Lent, RawMemRef, Scalar, Signature, for_each_tuple,
    out_of_memory,
};

/// A closure that can define a program's function: it takes up to 12 [`ClosureParameter`]s, and gives a
/// [`ClosureResult`].
///
/// It gets each memref in row-major order: in place if it can, and otherwise as a copy that is
/// written back. If any closure takes a memref, parallel loops that make calls stay on one thread.
pub trait Closure<Inputs, Output> {
    #[doc(hidden)]
    fn erase(self) -> Erased;
}

/// What a [`Closure`] gives: a [`Scalar`], a tuple of them, or a `Result` of either. The error is a
/// [`std::error::Error`] or a string, and becomes the `source` of the call's.
pub trait ClosureResult {
    #[doc(hidden)]
    const FORMS: &'static [Form];
    #[doc(hidden)]
    fn into_results(self) -> Result<Bits>;
}

impl<T: Scalar> ClosureResult for T {
    const FORMS: &'static [Form] = &[Form::of::<T>(Holder::Scalar)];

    fn into_results(self) -> Result<Bits> {
        Ok(smallvec![self.into_bits()])
    }
}

impl<R: ClosureResult, E: Into<Box<Source>>> ClosureResult for Result<R, E> {
    const FORMS: &'static [Form] = R::FORMS;

    fn into_results(self) -> Result<Bits> {
        self.map_err(|error| failure(error.into()))?.into_results()
    }
}

pub(super) type Source = dyn std::error::Error + Send + Sync;

/// The error of a call whose closure failed. One from a nested call is passed on, and grows no longer on its way out.
#[cold]
pub(super) fn failure(source: Box<Source>) -> Error {
    match source.downcast::<Error>() {
        Ok(nested) if nested.source().is_some() => nested.at(spirula_ir::Loc::UNKNOWN).into(),
        Ok(nested) => nested
            .kind()
            .error(nested.message())
            .or_kind(ErrorKind::HostFunction)
            .caused_by(Arc::new(*nested) as Arc<Source>),
        Err(own) => ErrorKind::HostFunction.error(own.to_string()).caused_by(own),
    }
}

macro_rules! closure_tuple {
    ($($ty:ident $value:ident)*) => {
        impl<$($ty: Scalar),*> ClosureResult for ($($ty,)*) {
            const FORMS: &'static [Form] = &[$(Form::of::<$ty>(Holder::Scalar)),*];

            fn into_results(self) -> Result<Bits> {
                let ($($value,)*) = self;
                Ok(smallvec![$($value.into_bits()),*])
            }
        }

        // The first bound lets Rust infer the parameters. The second keeps them from escaping.
        impl<Body, $($ty: ClosureParameter,)* Output: ClosureResult> Closure<($($ty,)*), Output> for Body
        where
            Body: Fn($($ty),*) -> Output + for<'a> Fn($($ty::Borrowed<'a>),*) -> Output + Send + Sync + 'static,
        {
            #[allow(unused_unsafe, clippy::unused_unit, reason = "the empty tuple borrows nothing")]
            fn erase(self) -> Erased {
                #[allow(clippy::too_many_arguments, reason = "one for each parameter")]
                fn apply<$($ty,)* Output>(body: impl Fn($($ty),*) -> Output, $($value: $ty),*) -> Output {
                    body($($value),*)
                }
                let body = move |values: &[HostValue]| {
                    let [$($value),*] = values else { unreachable!("the signature was checked") };
                    // SAFETY: only `Erased::call` runs this, with values that it made fit for it.
                    let ($($value,)*) = unsafe { ($($ty::borrow($value),)*) };
                    apply(&self, $($value),*).into_results()
                };
                Erased { inputs: const { &[$($ty::FORM),*] }, results: Output::FORMS, body: Box::new(body) }
            }
        }
    };
}

for_each_tuple!(closure_tuple);

type Body = dyn Fn(&[HostValue]) -> Result<Bits> + Send + Sync;

/// A closure without its Rust types.
pub struct Erased {
    inputs: &'static [Form],
    results: &'static [Form],
    body: Box<Body>,
}

impl Erased {
    /// Its own signature, if that does not fit the declared one.
    pub(super) fn mismatch(&self, declared: &Signature) -> Option<String> {
        let fits =
            Form::all_stand_for(self.inputs, &declared.inputs) && Form::all_stand_for(self.results, &declared.results);
        (!fits).then(|| Form::signature(self.inputs, self.results))
    }

    pub(super) fn writes(&self) -> bool {
        self.inputs.iter().any(|form| form.holder == Holder::Exclusive)
    }

    /// # Safety
    ///
    /// As for [`HostFunction::call`](super::HostFunction::call).
    pub(super) unsafe fn call(&self, arguments: &[HostValue], environment: &mut Environment) -> Result<Bits> {
        let mut lent: SmallVec<[HostValue; 4]> = arguments.into();
        let mut copies = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let Some(memref) = argument.as_memref() else { continue };
            // SAFETY: the caller's promise.
            let memref = unsafe { Lent::new(memref) }?;
            let bytes = memref.packed_bytes()?;
            let address = if self.can_lend_in_place(position, arguments, environment) {
                memref.address.wrapping_add((memref.layout.offset as usize).wrapping_mul(memref.element.bytes as usize))
            } else {
                let charge = environment.budget.charge(bytes)?;
                let copy = Block::zeroed(bytes, 0).ok_or_else(|| out_of_memory(bytes))?;
                // SAFETY: the block is new.
                memref.pack(unsafe { Block::bytes_at(copy.addresses()) });
                let address = copy.addresses().start;
                copies.push((position, memref, copy, charge));
                address
            };
            let layout = Layout::row_major(memref.layout.sizes.clone());
            lent[position] = HostValue::MemRef(RawMemRef { address, bytes, element: memref.element, layout });
        }
        let results = environment.without_claims(|| (self.body)(&lent))?;
        for (position, memref, copy, _charge) in copies {
            if self.inputs[position].holder == Holder::Exclusive {
                // SAFETY: the closure is done with it.
                memref.unpack(unsafe { Block::shared_bytes_at(copy.addresses()) });
            }
        }
        results
    }

    /// Whether a Rust slice of the argument's own memory would keep Rust's rules.
    fn can_lend_in_place(&self, position: usize, arguments: &[HostValue], environment: &Environment) -> bool {
        let Some(own) = arguments[position].as_memref() else { return true };
        let is_exclusive = |position: usize| self.inputs[position].holder == Holder::Exclusive;
        let conflicts = |(other, argument): (usize, &HostValue)| {
            let overlaps = |it: &RawMemRef| it.address < own.address + own.bytes && own.address < it.address + it.bytes;
            other != position
                && (is_exclusive(position) || is_exclusive(other))
                && argument.as_memref().is_some_and(overlaps)
        };
        own.layout.is_contiguous()
            && own.address.is_multiple_of(self.inputs[position].number.bytes)
            && !arguments.iter().enumerate().any(conflicts)
            // Calls on other threads share the globals.
            && environment.globals.block_at(own.address).is_none()
    }
}
