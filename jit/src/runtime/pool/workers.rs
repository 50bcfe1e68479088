//! Offers work to waiting threads.
//!
//! Work is offered, never handed over: the caller starts on it at once, and withdraws each offer
//! that is still untaken when it runs out. So a sleeping or descheduled worker delays nobody.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use super::sync::{AtomicPtr, Ordering, nap, poll_until, spawn, thread};

/// Threads that are started on demand, and end when this is dropped.
#[derive(Default)]
pub(super) struct Workers(Vec<Worker>);

impl Workers {
    /// Calls `work(0)`, and offers `work(n)` to the n-th of `helpers` workers. Returns once none of them is running it.
    pub(super) fn broadcast(&mut self, helpers: usize, work: &(dyn Fn(usize) + Sync)) {
        while self.0.len() < helpers
            && let Some(worker) = Worker::start(self.0.len() + 1)
        {
            self.0.push(worker);
        }
        let task = Task { work, panic: Mutex::new(None) };
        let invited = &self.0[..helpers.min(self.0.len())];
        let offer = ptr::from_ref(&task).cast::<()>().cast_mut();
        invited.iter().for_each(|worker| worker.post(offer));
        task.run(0);
        invited.iter().for_each(|worker| worker.mailbox.withdraw(offer));
        if let Some(payload) = task.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            panic::resume_unwind(payload);
        }
    }
}

struct Task<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Task<'_> {
    /// Never unwinds: the task must outlive every worker's use of it.
    fn run(&self, participant: usize) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| (self.work)(participant))) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
        }
    }
}

struct Worker {
    mailbox: Arc<Mailbox>,
    thread: thread::Thread,
}

impl Worker {
    /// Gives `None` if the system refuses another thread; the work is then shared among fewer.
    fn start(participant: usize) -> Option<Self> {
        let mailbox = Arc::new(Mailbox(AtomicPtr::new(EMPTY)));
        let own = Arc::clone(&mailbox);
        Some(Self { mailbox, thread: spawn(move || own.serve(participant))? })
    }

    /// Its mailbox must be empty.
    fn post(&self, message: *mut ()) {
        self.mailbox.0.swap(message, Ordering::Release);
        self.thread.unpark();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.post(STOP);
    }
}

/// Holds [`EMPTY`], [`TAKEN`], [`STOP`], or the address of a [`Task`] on offer.
#[repr(align(128))]
struct Mailbox(AtomicPtr<()>);

const EMPTY: *mut () = ptr::null_mut();
const TAKEN: *mut () = ptr::without_provenance_mut(1);
const STOP: *mut () = ptr::without_provenance_mut(2);

impl Mailbox {
    fn serve(&self, participant: usize) {
        loop {
            poll_until(|| self.0.load(Ordering::Relaxed) != EMPTY, thread::park);
            let take = |offer| (offer != EMPTY).then_some(TAKEN);
            match self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, take) {
                Ok(message) if message == STOP => return,
                Ok(offer) => {
                    // SAFETY: only `broadcast` makes offers, and it keeps its task alive until
                    // `withdraw` has seen this mailbox empty again.
                    unsafe { &*offer.cast::<Task>() }.run(participant);
                    self.0.swap(EMPTY, Ordering::Release);
                }
                Err(_withdrawn) => {}
            }
        }
    }

    /// Takes `offer` back or, if the worker has accepted it, waits until it is done.
    fn withdraw(&self, offer: *mut ()) {
        if self.0.compare_exchange(offer, EMPTY, Ordering::Acquire, Ordering::Acquire).is_err() {
            poll_until(|| self.0.load(Ordering::Acquire) == EMPTY, nap);
        }
    }
}
