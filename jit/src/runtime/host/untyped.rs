//! Host functions that take whatever their declarations say, as a binding for another language needs.

use spirula_ir::ErrorKind;

use super::closure::{Source, failure};
use super::{Bits, Environment};
use crate::Result;
use crate::data::{Argument, Frame, HostValue, Kind, Lent, Signature, Value, take_bits};

pub(super) type UntypedBody =
    dyn Fn(&Signature, &mut [Value]) -> Result<Vec<Argument<'static>>, Box<Source>> + Send + Sync;

pub(super) struct Untyped {
    pub body: Box<UntypedBody>,
    /// Whether its copies of memrefs are written back.
    pub writes: bool,
}

impl Untyped {
    /// What it can be declared as, if `declared` is no such thing.
    pub(super) fn mismatch(declared: &Signature) -> Option<String> {
        let is_passed = |kind: &Kind| kind.scalar().is_some() || matches!(kind, Kind::MemRef(_));
        let fits = declared.inputs.iter().all(is_passed) && declared.results.iter().all(|kind| kind.scalar().is_some());
        (!fits).then(|| "(numbers and memrefs) -> (numbers)".into())
    }

    /// # Safety
    ///
    /// As for [`HostFunction::call`](super::HostFunction::call).
    pub(super) unsafe fn call(
        &self,
        signature: &Signature,
        arguments: &[HostValue],
        environment: &mut Environment,
    ) -> Result<Bits> {
        let (mut values, mut memrefs) = (Vec::new(), Vec::new());
        for (position, (kind, argument)) in signature.inputs.iter().zip(arguments).enumerate() {
            values.push(match argument {
                HostValue::Scalar(bits) => Value::of_words(kind.element(), &[*bits as u64, (bits >> 64) as u64])?,
                HostValue::MemRef(memref) => {
                    // SAFETY: the caller's promise.
                    let memref = unsafe { Lent::new(memref) }?;
                    memrefs.push((position, memref, environment.budget.charge(memref.packed_bytes()?)?));
                    Value::copy_of(memref)?
                }
            });
        }
        let originals: Vec<Vec<u8>> =
            memrefs.iter().filter(|_| self.writes).map(|it| values[it.0].bytes().into()).collect();
        let results = environment.without_claims(|| (self.body)(signature, &mut values))?.map_err(failure)?;
        for (&(position, memref, _), original) in memrefs.iter().zip(originals) {
            // An argument that was only read must not undo what was written to another that overlaps it.
            if values[position].bytes() != original {
                memref.unpack(values[position].bytes());
            }
        }

        let returned = Signature { inputs: signature.results.clone(), results: Vec::new() };
        let frame = Frame::of(results, &returned, "", |_| false).map_err(|_| {
            ErrorKind::HostFunction.error(format!("the results of this function do not fit {signature}"))
        })?;
        let mut words = &frame.words[..];
        Ok(signature.results.iter().map(|kind| take_bits(&mut words, kind.element().scalar)).collect())
    }
}
