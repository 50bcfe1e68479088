//! Stopping calls early: by a token, or at a deadline.

use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use spirula_ir::{Error, ErrorKind};

use super::lock;
use crate::Result;

/// Stops running calls from another thread; see [`Options::cancellable`](crate::Options::cancellable).
/// Clones share one state.
#[derive(Clone, Debug)]
pub struct CancelToken(Arc<Flag>);

#[derive(Debug)]
struct Flag {
    /// The byte that generated code polls.
    go_on: AtomicBool,
    timed_out: AtomicBool,
    /// The flags of the running calls that have more than one reason to stop.
    followers: Mutex<Vec<Arc<Flag>>>,
}

impl Default for CancelToken {
    fn default() -> Self {
        Self(Arc::new(Flag { go_on: true.into(), timed_out: false.into(), followers: Mutex::default() }))
    }
}

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes running calls fail soon, and later ones at once.
    ///
    /// It neither waits nor frees memory, so a signal handler may call it.
    pub fn cancel(&self) {
        self.0.go_on.store(false, Ordering::Release);
        self.stop_followers();
    }

    /// Lets calls run again.
    pub fn reset(&self) {
        self.0.go_on.store(true, Ordering::Relaxed);
    }

    /// Whether it was cancelled, and not reset since.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        !self.0.go_on.load(Ordering::Acquire)
    }

    /// Fails if it is cancelled.
    #[inline]
    pub(crate) fn check(token: Option<&Self>) -> Result<()> {
        if token.is_some_and(Self::is_cancelled) { Err(Self::error(token)) } else { Ok(()) }
    }

    /// The error of a call that `token` has stopped.
    #[cold]
    pub(crate) fn error(token: Option<&Self>) -> Error {
        if token.is_some_and(|token| token.0.timed_out.load(Ordering::Relaxed)) {
            ErrorKind::TimedOut.error("the call ran past its time limit")
        } else {
            ErrorKind::Cancelled.error("the call was cancelled")
        }
    }

    /// The address of the byte that generated code polls: zero means stop.
    #[inline]
    pub(super) fn go_on_address(token: Option<&Self>) -> usize {
        static ALWAYS: AtomicBool = AtomicBool::new(true);
        token.map_or(&ALWAYS, |token| &token.0.go_on).as_ptr().expose_provenance()
    }

    /// Passes a cancellation on. If the list is locked, its holder does that.
    fn stop_followers(&self) {
        // Either this thread sees the lock as free, or its holder sees the cancellation after unlocking.
        fence(Ordering::SeqCst);
        if self.is_cancelled()
            && let Ok(followers) = self.0.followers.try_lock()
        {
            followers.iter().for_each(|follower| follower.go_on.store(false, Ordering::Release));
        }
    }

    fn edit_followers(&self, edit: impl FnOnce(&mut Vec<Arc<Flag>>)) {
        edit(&mut lock(&self.0.followers));
        self.stop_followers();
    }

    fn time_out(&self) {
        self.0.timed_out.store(true, Ordering::Relaxed);
        self.cancel();
    }
}

/// All that may stop a call.
#[derive(Clone, Default)]
pub(crate) struct Interruptions {
    pub tokens: Vec<CancelToken>,
    /// Counted from the start of each call.
    pub timeout: Option<Duration>,
    pub deadline: Option<Instant>,
}

impl Interruptions {
    /// Runs a call, which gets the one token that stands for all of these.
    #[inline]
    pub(crate) fn watch<T>(&self, call: impl FnOnce(Option<&CancelToken>) -> Result<T>) -> Result<T> {
        let joined;
        let token = if self.tokens.len() <= 1 && self.timeout.is_none() && self.deadline.is_none() {
            self.tokens.first()
        } else {
            joined = self.join()?;
            Some(&joined.token)
        };
        call(token)
    }

    #[inline(never)]
    fn join(&self) -> Result<Joined<'_>> {
        let token = CancelToken::new();
        self.tokens.iter().for_each(|leader| leader.edit_followers(|followers| followers.push(token.0.clone())));
        let mut joined = Joined { token: token.clone(), leaders: &self.tokens, running: None };
        let until_deadline = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let Some(time) = until_deadline.into_iter().chain(self.timeout).min() else { return Ok(joined) };
        if time.is_zero() {
            token.time_out();
            return Ok(joined);
        }
        let (running, ended) = mpsc::channel();
        let timer = move || {
            if ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout) {
                token.time_out();
            }
        };
        let started = thread::Builder::new().name("spirula timer".into()).spawn(timer);
        started.map_err(|error| Error::new(format!("cannot start a timer: {error}")))?;
        joined.running = Some(running);
        Ok(joined)
    }
}

/// The token of one call that has several reasons to stop.
struct Joined<'a> {
    token: CancelToken,
    leaders: &'a [CancelToken],
    /// Dropping it ends the call's timer.
    running: Option<mpsc::Sender<()>>,
}

impl Drop for Joined<'_> {
    fn drop(&mut self) {
        for leader in self.leaders {
            leader.edit_followers(|followers| followers.retain(|follower| !Arc::ptr_eq(follower, &self.token.0)));
        }
    }
}

/// The error of a call that has a token or a deadline, which its code does not poll.
#[cold]
pub(crate) fn not_interruptible() -> Error {
    let error = ErrorKind::InvalidArgument.error("this code was compiled to run to its end");
    error.help("compile it with `Options::interruptible`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancellation_that_interrupts_the_start_of_a_call_reaches_it() {
        let (leader, follower) = (CancelToken::new(), CancelToken::new());
        leader.edit_followers(|followers| {
            leader.cancel();
            followers.push(follower.0.clone());
        });
        assert!(follower.is_cancelled());
    }
}
