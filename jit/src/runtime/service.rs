//! The one way from generated code into Rust.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use smallvec::SmallVec;
use spirula_backend::report::{Printed, printf};
use spirula_dialects::abi::ScalarType;
use spirula_ir::Error;

use super::call::{Call, Context, State};
use super::host::HostFunction;
use super::{Launch, Session};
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
    /// A count of elements; gives an address.
    Allocate {
        element_bytes: u32,
        alignment: usize,
        lifetime: Lifetime,
    },
    /// An address.
    Free,
    /// Gives a mark.
    MarkScratch,
    /// A mark; frees the blocks with [`Lifetime::Function`] that are younger.
    ReleaseScratch,
    /// A wrapper's address, the count, the grain, and the arguments.
    Spread {
        /// Whether to keep all parts on this thread.
        alone: bool,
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
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lifetime {
    UntilFreed,
    /// Until freed too, and first used by the device.
    OnDevice,
    /// Until the function returns.
    Function,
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
        Service::Spread { alone } => {
            let grain = if alone { u64::MAX } else { words[2] };
            // SAFETY: the code generator passes a wrapper of its own, and that wrapper's arguments.
            Ok(unsafe { context.spread(words[0] as usize, &words[3..], words[1], grain) })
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
    Error::new(format!("a host function panicked: {}", text.unwrap_or("no message")))
}

impl<'a> Call<'a> {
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
                let address = state.environment.allocate(bytes, alignment)?;
                words[0] = address as u64;
                if lifetime == Lifetime::Function {
                    scratch.push(address);
                } else if lifetime == Lifetime::OnDevice
                    && self.code.launcher.as_ref().is_some_and(|it| it.mirrors_memory())
                {
                    let block = state.environment.allocation_at(address).expect("just allocated");
                    self.session(&mut state.session)?.place_on_device(block)?;
                }
            }
            Service::Free => state.free(address)?,
            Service::MarkScratch => words[0] = scratch.len() as u64,
            // The program may have freed such a block itself, which harms only the program.
            Service::ReleaseScratch => scratch.drain(address..).for_each(|block| _ = state.free(block)),
            Service::Host(ref function) => {
                let arguments = function.signature().decode_arguments(words);
                if let Some(session) = &mut state.session {
                    session.wait()?;
                    for buffer in arguments.iter().filter_map(data::HostValue::as_memref) {
                        session.host_access(buffer.address, function.writes())?;
                    }
                }
                // SAFETY: the caller's promise.
                let results = unsafe { function.call(&arguments, &mut state.environment) }?;
                function.signature().encode_results(&results, words);
            }
            Service::EnterForeignCode => {
                state.session.as_mut().map_or(Ok(()), Session::give_up_mirrors)?;
                state.environment.enter_foreign_code()?;
            }
            Service::Launch { kernel } => {
                let (sizes, words) = words.split_at(7);
                let [grid, block] = [0, 3].map(|start| [sizes[start], sizes[start + 1], sizes[start + 2]]);
                let launch = Launch { kernel, grid, block, shared_bytes: sizes[6], words, bindings: &[] };
                let allocation = |addresses: &_| self.allocation_around(&state.environment, addresses);
                // SAFETY: the caller's promise.
                unsafe { self.session(&mut state.session)?.launch(launch, &[], allocation) }?;
            }
            Service::Wait => state.session.as_mut().map_or(Ok(()), Session::wait)?,
            Service::HostAccess { writes } => {
                state.session.as_mut().map_or(Ok(()), |session| session.host_access(address, writes))?;
            }
            Service::Copy => {
                // SAFETY: the caller's promise.
                unsafe { self.session(&mut state.session)?.copy(address, words[1] as usize, words[2] as usize) }?;
            }
            Service::Spread { .. } => unreachable!("`serve` runs it without the lock"),
        }
        Ok(())
    }

    fn session<'s>(&self, session: &'s mut Option<Session<'a>>) -> Result<&'s mut Session<'a>> {
        let launcher = self.code.launcher.as_ref().expect("code that uses a device has a launcher");
        Ok(match session {
            Some(session) => session,
            None => session.insert(launcher.start()?),
        })
    }
}

impl State<'_> {
    /// Earlier kernels print, or fail, first.
    fn print(&mut self, text: &[u8]) -> Result<()> {
        self.session.as_mut().map_or(Ok(()), Session::wait)?;
        self.environment.print(text)
    }

    fn free(&mut self, address: usize) -> Result<()> {
        if let Some(session) = &mut self.session {
            session.forget(address);
        }
        self.environment.free(address)
    }
}
