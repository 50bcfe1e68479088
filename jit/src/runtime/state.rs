//! What the threads of one call share, and how they keep host and device in step.

use std::ops::Range;
use std::time::Duration;

use smallvec::SmallVec;

use super::claims::{Claim, Side};
use super::host::Environment;
use super::launcher::Placed;
use super::{CancelToken, Code, Launch, Launcher, Session};
use crate::Result;

pub(super) struct State<'a> {
    code: &'a Code,
    /// The caller's memory that the arguments refer to.
    borrowed: &'a [Range<usize>],
    /// Started by the first use of the device. It is dropped before the memory that it mirrors.
    pub session: Option<Session>,
    pub environment: Environment,
}

impl<'a> State<'a> {
    pub fn new(code: &'a Code, borrowed: &'a [Range<usize>], cancel: Option<&CancelToken>) -> Self {
        let mut environment = Environment::new(&code.options, code.globals.clone(), cancel);
        if code.launcher.as_ref().is_some_and(Launcher::mirrors_memory) {
            environment.mirror_globals();
        }
        Self { code, borrowed, session: None, environment }
    }

    pub fn mirrors_memory(&self) -> bool {
        self.environment.claims.is_some()
    }

    pub fn session(&mut self) -> Result<&mut Session> {
        Self::started(&mut self.session, self.code, &self.environment)
    }

    fn started<'s>(
        session: &'s mut Option<Session>,
        code: &Code,
        environment: &Environment,
    ) -> Result<&'s mut Session> {
        Ok(match session {
            Some(session) => session,
            None => {
                let session = session.insert(Session::start(&code.options.device, environment.budget.clone())?);
                session.busy_time = Some(Duration::ZERO);
                session
            }
        })
    }

    /// Waits for all launches, and reports their first fault.
    pub fn wait(&mut self) -> Result<()> {
        let waited = self.session.as_mut().map_or(Ok(()), Session::wait);
        self.release_idle_claims();
        waited
    }

    /// Lets other calls' host code have the globals that this one's kernels are done with.
    pub fn release_idle_claims(&mut self) {
        if let Some(claims) =
            self.environment.claims.as_mut().filter(|_| self.session.as_ref().is_none_or(Session::is_idle))
        {
            claims.release(Side::Device);
        }
    }

    fn claim(&mut self, wanted: &[Claim]) -> Result<()> {
        let Some(claims) = &mut self.environment.claims else { return Ok(()) };
        claims.acquire(wanted, || self.session.as_mut().map_or(Ok(()), Session::wait))
    }

    /// Claims the global around `address` for host code, if there is one.
    fn claim_on_host(&mut self, address: usize, writes: bool) -> Result<()> {
        let global = self.environment.globals.block_at(address);
        self.claim(global.map(|global| Claim { global, side: Side::Host, writes }).as_slice())
    }

    /// Makes the allocation around `address` ready for host code.
    pub fn host_access(&mut self, address: usize, writes: bool) -> Result<()> {
        self.claim_on_host(address, writes)?;
        self.session.as_mut().map_or(Ok(()), |session| session.host_access(address, writes))
    }

    /// # Safety
    ///
    /// As for [`Program::run`](super::Program::run).
    pub unsafe fn launch(&mut self, launch: Launch) -> Result<()> {
        let launcher = self.code.launcher.as_ref().expect("code that launches has a launcher");
        let placed = if self.mirrors_memory() { self.place_globals(launcher, &launch)? } else { SmallVec::new() };
        let Self { code, borrowed, session, environment } = self;
        let launch = Launch { cancel: environment.cancel.as_ref(), ..launch };
        let allocation = |addresses: &_| allocation_around(environment, borrowed, addresses);
        // SAFETY: the caller's promise. `free` forgets a block, and all else outlives the session.
        unsafe { Self::started(session, code, environment)?.launch(launcher, launch, &placed, allocation) }?;
        // New mirrors may need the room of freed blocks.
        self.environment.heap.keep_within_budget();
        Ok(())
    }

    /// Claims the globals among a launch's buffers for the device, and says where they are.
    fn place_globals(&mut self, launcher: &Launcher, launch: &Launch) -> Result<SmallVec<[Placed; 4]>> {
        let (mut buffers, mut wanted) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 4]>::new());
        for buffer in launcher.buffers_of(launch)? {
            let global = self.environment.globals.block_at(buffer.addresses.start);
            if let Some(global) =
                global.filter(|global| !buffer.addresses.is_empty() && buffer.addresses.end <= global.end)
            {
                buffers.push((buffer.parameter, buffer.addresses.start - global.start));
                wanted.push(Claim { global, side: Side::Device, writes: buffer.writes });
            }
        }
        self.environment.claims.iter_mut().for_each(|claims| _ = claims.release(Side::Host));
        self.claim(&wanted)?;
        let claims = self.environment.claims.as_ref().expect("the device has its own memory");
        let place = |((parameter, offset), claim)| Placed { parameter, offset, memory: claims.memory_of(claim) };
        Ok(buffers.into_iter().zip(&wanted).map(place).collect())
    }

    /// # Safety
    ///
    /// Both ranges must be live, and the target writable.
    pub unsafe fn copy(&mut self, target: usize, source: usize, bytes: usize) -> Result<()> {
        self.claim_on_host(source, false)?;
        self.claim_on_host(target, true)?;
        // SAFETY: the caller's promise.
        unsafe { self.session()?.copy(target, source, bytes) }
    }

    /// Earlier kernels print, or fail, first.
    pub fn print(&mut self, text: &[u8]) -> Result<()> {
        self.wait()?;
        self.environment.print(text)
    }

    pub fn free(&mut self, address: usize) -> Result<()> {
        self.environment.free(address)?;
        self.session.iter_mut().for_each(|session| session.forget(address));
        Ok(())
    }

    /// C code may touch any memory that it has ever seen.
    pub fn enter_foreign_code(&mut self) -> Result<()> {
        if let Self { borrowed, session: Some(session), environment, .. } = self {
            session.give_up_mirrors(|addresses| allocation_around(environment, borrowed, addresses).is_some())?;
        }
        if self.mirrors_memory() {
            let on_host = |(global, is_constant): (_, bool)| Claim { global, side: Side::Host, writes: !is_constant };
            self.claim(&self.code.globals.list().map(on_host).collect::<Vec<_>>())?;
        }
        self.environment.enter_foreign_code()
    }

    /// Ends the program's run: waits for the device, and updates the caller's `slices`.
    pub fn finish(&mut self, slices: &[Range<usize>]) -> Result<()> {
        let waited = self.wait();
        let Some((session, launcher)) = self.session.as_mut().zip(self.code.launcher.as_ref()) else {
            return self.environment.flush();
        };
        launcher.add_busy_time(session.busy_time.replace(Duration::ZERO).unwrap_or_default());
        let mut slices = slices.iter().filter(|slice| !slice.is_empty());
        let updated = waited.and_then(|()| slices.try_for_each(|slice| session.host_access(slice.start, false)));
        updated.and(self.environment.flush())
    }
}

/// The allocation that holds all of `addresses`, unless it is on a stack.
fn allocation_around(
    environment: &Environment,
    borrowed: &[Range<usize>],
    addresses: &Range<usize>,
) -> Option<Range<usize>> {
    let mut candidates = environment.block_at(addresses.start).into_iter().chain(borrowed.iter().cloned());
    candidates.find(|allocation| allocation.start <= addresses.start && addresses.end <= allocation.end)
}
