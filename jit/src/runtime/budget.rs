//! The memory limit of one call.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use spirula_ir::{Error, ErrorKind};

use crate::Result;

/// Counts the bytes that a call holds, on the host and on its device. Clones share the count.
#[derive(Clone, Default)]
pub(crate) struct Budget(Option<Arc<Account>>);

struct Account {
    limit: usize,
    taken: AtomicUsize,
}

impl Budget {
    /// A budget of which `taken` bytes are gone already.
    pub(crate) fn new(limit: Option<usize>, taken: usize) -> Self {
        Self(limit.map(|limit| Arc::new(Account { limit, taken: taken.into() })))
    }

    /// Takes `bytes` until the result is dropped.
    pub(crate) fn charge(&self, bytes: usize) -> Result<Charge> {
        let mut charge = Charge::nothing(self);
        charge.grow(bytes, 0).map(|()| charge)
    }

    /// How many bytes are left.
    pub(super) fn room(&self) -> usize {
        self.0.as_ref().map_or(usize::MAX, |it| it.limit.saturating_sub(it.taken.load(Ordering::Relaxed)))
    }

    /// The error for `bytes` that do not fit beside what is taken.
    #[cold]
    pub(super) fn refusal(&self, bytes: usize) -> Error {
        let (limit, taken) = self.0.as_ref().map_or((0, 0), |it| (it.limit, it.taken.load(Ordering::Relaxed)));
        let message =
            format!("cannot allocate {bytes} bytes: the memory limit is {limit} bytes, and {taken} are taken");
        ErrorKind::OutOfMemory.error(message)
    }
}

/// Bytes that go back to their budget when this is dropped.
pub(crate) struct Charge {
    pub(super) budget: Budget,
    bytes: usize,
}

impl Charge {
    pub(super) fn nothing(budget: &Budget) -> Self {
        Self { budget: budget.clone(), bytes: 0 }
    }

    /// Takes the `bytes` that a program asks for, and the `overhead` that comes with them.
    pub(super) fn grow(&mut self, bytes: usize, overhead: usize) -> Result<()> {
        let (Some(account), total) = (&self.budget.0, bytes.saturating_add(overhead)) else { return Ok(()) };
        let add = |taken: usize| taken.checked_add(total).filter(|&sum| sum <= account.limit);
        account
            .taken
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, add)
            .map_err(|_| self.budget.refusal(bytes))?;
        self.bytes += total;
        Ok(())
    }

    pub(super) fn shrink(&mut self, bytes: usize) {
        if let Some(account) = &self.budget.0 {
            account.taken.fetch_sub(bytes, Ordering::Relaxed);
            self.bytes -= bytes;
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}
