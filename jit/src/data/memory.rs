//! Memory that a device owns.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use super::lock;
use crate::Result;

/// Memory on a device. Both copies wait until they are done; the caller has waited for any launch that
/// uses the memory.
pub trait Memory: Any + Send + Sync {
    /// Copies `bytes` in, from `offset` on.
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()>;

    /// Fills `bytes` with what lies from `offset` on.
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Where it lies, if the host can address it.
    fn host_addresses(&self) -> Option<Range<usize>> {
        None
    }
}

/// A buffer that only its device can address.
#[derive(Clone)]
pub(crate) struct Resident {
    /// The address of that device, which tells it from all others while it is borrowed.
    pub device: usize,
    pub memory: Arc<dyn Memory>,
    /// Where the buffer starts in the memory.
    pub offset: usize,
    pub pending: Arc<PendingUses>,
}

/// Launches that may not have run yet.
pub(crate) trait Pending: Send + Sync {
    /// Runs them to their end, and reports their first fault.
    fn settle(&self) -> Result<()>;
}

/// The batches that have launched kernels on a buffer, and whether each may write it.
#[derive(Default)]
pub(crate) struct PendingUses(Mutex<Vec<(Weak<dyn Pending>, bool)>>);

impl PendingUses {
    /// Waits for the batches that a new use must come after. The batch that makes that use, if any, keeps
    /// its own launches in order, and is noted as a user.
    pub(crate) fn settle(&self, writes: bool, user: Option<&Weak<dyn Pending>>) -> Result<()> {
        let is_user = |batch: &Weak<dyn Pending>| user.is_some_and(|user| user.ptr_eq(batch));
        let comes_first = |(batch, wrote): &(Weak<dyn Pending>, bool)| (writes || *wrote) && !is_user(batch);
        // Holding the lock makes other readers wait as well. No batch takes it while it holds its own.
        let mut uses = lock(&self.0);
        uses.iter()
            .filter(|it| comes_first(it))
            .filter_map(|it| it.0.upgrade())
            .try_for_each(|batch| batch.settle())?;
        uses.retain(|it| !comes_first(it) && it.0.strong_count() > 0);
        match uses.iter_mut().find(|it| is_user(&it.0)) {
            Some((_, wrote)) => *wrote |= writes,
            None => uses.extend(user.map(|user| (user.clone(), writes))),
        }
        Ok(())
    }
}
