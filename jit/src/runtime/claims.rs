//! Globals on a device with its own memory, which all calls of an engine share.
//!
//! A global gets one mirror, which lasts as long as the engine. A call claims the global for the host or for
//! the device before it uses it there. Any number of calls may hold claims on one side, where they work on the
//! same bytes. A claim waits only for those of the other side, and only if one of the two writes. The data then
//! moves, while nobody can be changing it.
//!
//! A call gives up its host claims when it launches, and its device claims before it waits. So whoever holds a
//! device claim is making progress, and no wait is part of a cycle.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::budget::{Budget, Charge};
use super::mirrors::Current;
use super::{CancelToken, Device, Globals, lock};
use crate::Result;
use crate::data::{Block, Memory};

/// How often a call that waits for a claim looks at its token.
const POLLING_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Host,
    Device,
}

/// A call's leave to use a global on one side.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Claim {
    pub global: Range<usize>,
    pub side: Side,
    pub writes: bool,
}

#[derive(Default)]
pub(super) struct GlobalMirrors {
    /// By the start of the global.
    all: Mutex<FxHashMap<usize, GlobalMirror>>,
    released: Condvar,
    device_bytes: AtomicUsize,
}

impl GlobalMirrors {
    pub(super) fn held_bytes(&self) -> usize {
        self.device_bytes.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
struct GlobalMirror {
    /// Made for the first launch that takes the global.
    memory: Option<Arc<dyn Memory>>,
    current: Current,
    /// The claims of all calls.
    claims: Vec<Claim>,
}

/// The claims of one call. Dropping it gives them up.
pub(super) struct Claims {
    globals: Arc<Globals>,
    device: Arc<dyn Device>,
    cancel: Option<CancelToken>,
    /// For each side.
    held: [FxHashSet<Claim>; 2],
    /// For the mirrors that this call has made.
    charge: Charge,
}

impl Claims {
    pub(super) fn new(
        globals: Arc<Globals>,
        device: Arc<dyn Device>,
        cancel: Option<CancelToken>,
        budget: &Budget,
    ) -> Self {
        Self { globals, device, cancel, held: Default::default(), charge: Charge::nothing(budget) }
    }

    /// Takes all of `wanted` at once. If that has to wait, `drain` first finishes this call's launches.
    pub(super) fn acquire(&mut self, wanted: &[Claim], drain: impl FnOnce() -> Result<()>) -> Result<()> {
        if wanted.iter().all(|claim| self.held[claim.side as usize].contains(claim)) {
            return Ok(());
        }
        let globals = self.globals.clone();
        let is_blocked = |all: &FxHashMap<usize, GlobalMirror>| {
            wanted.iter().any(|claim| {
                let mut others = all.get(&claim.global.start).into_iter().flat_map(|mirror| &mirror.claims);
                others.any(|other| other.side != claim.side && (other.writes || claim.writes))
            })
        };
        let mut all = lock(&globals.mirrors.all);
        if is_blocked(&all) {
            drop(all);
            drain()?;
            self.release(Side::Device);
            all = lock(&globals.mirrors.all);
            while is_blocked(&all) {
                CancelToken::check(self.cancel.as_ref())?;
                let woken = globals.mirrors.released.wait_timeout(all, POLLING_INTERVAL);
                all = woken.unwrap_or_else(PoisonError::into_inner).0;
            }
        }
        wanted.iter().try_for_each(|claim| self.grant(claim, all.entry(claim.global.start).or_default()))
    }

    /// Brings the claim's side up to date, and records the claim, with which none conflicts.
    fn grant(&mut self, claim: &Claim, mirror: &mut GlobalMirror) -> Result<()> {
        let addresses = claim.global.clone();
        if claim.side == Side::Device && mirror.memory.is_none() {
            self.charge.grow(addresses.len(), 0)?;
            mirror.memory = Some(self.device.allocate(addresses.len())?);
            self.globals.mirrors.device_bytes.fetch_add(addresses.len(), Ordering::Relaxed);
        }
        let copied = match (claim.side, mirror.current, &mirror.memory) {
            // SAFETY: the global is live, and no host code is using it: any claim would have updated it.
            (Side::Host, Current::Device, Some(memory)) => Some(memory.read(0, unsafe { Block::bytes_at(addresses) })),
            (Side::Device, Current::Host, Some(memory)) => {
                // SAFETY: the global is live, and no host code holds a claim to write it.
                Some(memory.write(0, unsafe { Block::shared_bytes_at(addresses) }))
            }
            _ => None,
        };
        mirror.current = match (claim.side, copied.transpose()?) {
            (Side::Host, _) if claim.writes => Current::Host,
            (Side::Device, _) if claim.writes => Current::Device,
            (_, Some(())) => Current::Both,
            (_, None) => mirror.current,
        };
        if self.held[claim.side as usize].insert(claim.clone()) {
            mirror.claims.push(claim.clone());
        }
        Ok(())
    }

    /// Gives up the claims on one side, and gives them back. No launch that needs them may be pending.
    pub(super) fn release(&mut self, side: Side) -> Vec<Claim> {
        if self.held[side as usize].is_empty() {
            return Vec::new();
        }
        let released: Vec<Claim> = self.held[side as usize].drain().collect();
        let mut all = self.mirrors();
        for claim in &released {
            let claims = &mut all.entry(claim.global.start).or_default().claims;
            claims.swap_remove(claims.iter().position(|other| other == claim).expect("it was granted"));
        }
        self.globals.mirrors.released.notify_all();
        released
    }

    /// The mirror of a global that is claimed for the device.
    pub(super) fn memory_of(&self, claim: &Claim) -> Arc<dyn Memory> {
        self.mirrors()[&claim.global.start].memory.clone().expect("the claim made it")
    }

    fn mirrors(&self) -> MutexGuard<'_, FxHashMap<usize, GlobalMirror>> {
        lock(&self.globals.mirrors.all)
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        self.release(Side::Host);
        self.release(Side::Device);
    }
}
