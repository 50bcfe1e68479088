//! The one way from generated code into Rust.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;
use spirula_backend::report::{Printed, printf};
use spirula_dialects::abi::ScalarType;
use spirula_dialects::arith::AtomicRmwKind;
use spirula_dialects::eval::{Evaluator, Number};
use spirula_ir::{Error, ErrorKind};

use super::call::{Call, Context};
use super::host::HostFunction;
use super::pace::Pace;
use super::state::State;
use super::{Launch, lock};
use crate::Result;
use crate::data::{self, take_bits};

/// Something that generated code asks for. The comments give the words that go in and come out.
pub(crate) enum Service {
    PrintText(Box<[u8]>),
    /// One value of each type.
    Printf {
        format: String,
        types: Vec<ScalarType>,
    },
    /// A count of elements, and for a [`Lifetime::Slot`] the mark; gives an address.
    Allocate {
        element_bytes: u32,
        alignment: usize,
        lifetime: Lifetime,
    },
    /// An address.
    Free,
    /// Gives a mark, above which a function keeps its blocks: first those with a [`Lifetime::Slot`].
    MarkScratch {
        slots: usize,
    },
    /// A mark; frees the blocks above it.
    ReleaseScratch,
    /// A wrapper's address, the count, the grain, and the arguments.
    Spread {
        /// `None` keeps all parts on this thread.
        pace: Option<Pace>,
    },
    /// The flattened arguments; gives the flattened results.
    Host(Arc<HostFunction>),
    /// Comes before each call of a C function.
    EnterForeignCode,
    /// The grid size, the block size, the bytes of dynamic shared memory, and the arguments.
    Launch {
        kernel: usize,
    },
    Wait,
    /// The address of a buffer that host code is about to use.
    HostAccess {
        writes: bool,
    },
    /// The target, the source, and a count of bytes.
    Copy,
    /// An atomic update of 128 bits, for which some processors have no instruction. An address and the operand, or
    /// with no kind the expected and the desired value; gives the old one.
    WideAtomic(Option<AtomicRmwKind>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lifetime {
    UntilFreed,
    /// Until freed too, and first used by the device.
    OnDevice,
    /// Until the function returns.
    Function,
    /// Until then, or until another block is asked for in this slot of the function.
    Slot(usize),
}

/// Carries out `service`. Gives 0, or `failure` with the error left in the context.
///
/// # Safety
///
/// `context` must be the one that the running routine got, and `words` must point to `count` words
/// that are what `service` takes, with room for what it gives.
pub(crate) unsafe extern "C" fn serve(
    context: &mut Context,
    service: &Service,
    words: *mut u64,
    count: usize,
    failure: u64,
) -> u64 {
    // SAFETY: the caller's promise; the words are in its frame, which nothing else uses meanwhile.
    let words = unsafe { std::slice::from_raw_parts_mut(words, count) };
    // Generated code has no unwind tables, so a panic must end here.
    let served = panic::catch_unwind(AssertUnwindSafe(|| match *service {
        Service::Spread { .. } if words[1] as i64 <= 0 => Ok(0),
        Service::Spread { ref pace } => {
            // SAFETY: the code generator passes a wrapper of its own, and that wrapper's arguments.
            Ok(unsafe { context.spread(words[0] as usize, &words[3..], words[1], words[2], pace.as_ref()) })
        }
        // SAFETY: the caller's promise.
        _ => unsafe { context.call.perform(service, words, &mut context.scratch) }.map(|()| 0),
    }));
    served.unwrap_or_else(|payload| Err(panicked(&*payload))).unwrap_or_else(|error| {
        context.error = Some(error);
        failure
    })
}

fn panicked(payload: &(dyn Any + Send)) -> Error {
    let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    ErrorKind::HostFunction.error(format!("a host function panicked: {}", text.unwrap_or("no message")))
}

impl Call<'_> {
    /// # Safety
    ///
    /// The buffers among `words` must be live, and as long as the other words say.
    unsafe fn perform(&self, service: &Service, words: &mut [u64], scratch: &mut Vec<usize>) -> Result<()> {
        let state = &mut *self.state();
        let address = words.first().map_or(0, |&word| word as usize);
        match *service {
            Service::PrintText(ref text) => state.print(text)?,
            Service::Printf { ref format, ref types } => {
                let mut words = &*words;
                let values: SmallVec<[_; 4]> =
                    types.iter().map(|&ty| Printed::of(ty, take_bits(&mut words, ty))).collect();
                let mut text = String::new();
                printf(&mut text, format, &values);
                state.print(text.as_bytes())?;
            }
            Service::Allocate { element_bytes, alignment, lifetime } => {
                let bytes = u128::from(words[0]) * u128::from(element_bytes);
                let environment = &mut state.environment;
                words[0] = match lifetime {
                    Lifetime::UntilFreed => environment.allocate_buffer(bytes, alignment)?,
                    Lifetime::OnDevice => allocate_on_device(state, bytes, alignment)?,
                    Lifetime::Function => {
                        environment.allocate(bytes, alignment).inspect(|&block| scratch.push(block))?
                    }
                    Lifetime::Slot(slot) => {
                        let slot = &mut scratch[words[1] as usize + slot];
                        release_scratch(state, std::mem::take(slot));
                        *slot = state.environment.allocate(bytes, alignment)?;
                        *slot
                    }
                } as u64;
            }
            Service::Free => state.free(address)?,
            Service::MarkScratch { slots } => {
                words[0] = scratch.len() as u64;
                scratch.resize(scratch.len() + slots, 0);
            }
            Service::ReleaseScratch => scratch.drain(address..).for_each(|block| release_scratch(state, block)),
            Service::Host(ref function) => {
                let arguments = function.signature().decode_arguments(words);
                state.wait()?;
                for buffer in arguments.iter().filter_map(data::HostValue::as_memref) {
                    state.host_access(buffer.address, function.writes())?;
                }
                // SAFETY: the caller's promise.
                let results = unsafe { function.call(&arguments, &mut state.environment) }?;
                function.signature().encode_results(&results, words);
            }
            Service::EnterForeignCode => state.enter_foreign_code()?,
            Service::Launch { kernel } => {
                let (sizes, words) = words.split_at(7);
                let [grid, block] = [0, 3].map(|start| [sizes[start], sizes[start + 1], sizes[start + 2]]);
                // SAFETY: the caller's promise.
                unsafe {
                    state.launch(Launch {
                        kernel,
                        grid,
                        block,
                        shared_bytes: sizes[6],
                        words,
                        bindings: &[],
                        cancel: None,
                    })
                }?;
            }
            Service::Wait => state.wait()?,
            Service::HostAccess { writes } => state.host_access(address, writes)?,
            // SAFETY: the caller's promise.
            Service::Copy => unsafe { state.copy(address, words[1] as usize, words[2] as usize) }?,
            // SAFETY: the caller's promise, and the code has tested the alignment.
            Service::WideAtomic(kind) => unsafe { update_atomically(kind, words) },
            Service::Spread { .. } => unreachable!("`serve` runs it without the lock"),
        }
        state.release_idle_claims();
        Ok(())
    }
}

fn allocate_on_device(state: &mut State, bytes: u128, alignment: usize) -> Result<usize> {
    let address = state.environment.allocate(bytes, alignment)?;
    if state.mirrors_memory() {
        let block = state.environment.block_at(address).expect("just allocated");
        state.session()?.place_on_device(block)?;
    }
    Ok(address)
}

fn release_scratch(state: &mut State, block: usize) {
    if block != 0 {
        // The program may have freed such a block itself, which harms only the program.
        _ = state.free(block);
    }
}

/// # Safety
///
/// `words` must be those of a [`Service::WideAtomic`], whose address is that of a writable element.
unsafe fn update_atomically(kind: Option<AtomicRmwKind>, words: &mut [u64]) {
    /// Calls share globals, so their own locks are not enough.
    static ALL_CALLS: Mutex<()> = Mutex::new(());
    let element = std::ptr::with_exposed_provenance_mut::<u128>(words[0] as usize);
    let operand = |position: usize| take_bits(&mut &words[1 + 2 * position..], ScalarType::Int(128));
    let _alone = lock(&ALL_CALLS);
    // SAFETY: the caller's promise.
    let old = unsafe { element.read_unaligned() };
    let new = match kind.map(AtomicRmwKind::operation) {
        None => {
            if old == operand(0) {
                operand(1)
            } else {
                old
            }
        }
        Some(None) => operand(0),
        Some(Some(operation)) => {
            let evaluator = Evaluator::new(operation, Number::Int(128), Number::Int(128));
            evaluator.apply([old, operand(0), 0]).expect("it is defined for all integers")
        }
    };
    // SAFETY: the caller's promise.
    unsafe { element.write_unaligned(new) };
    words[..2].copy_from_slice(&[old as u64, (old >> 64) as u64]);
}
