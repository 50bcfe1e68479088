//! Stopping calls early: by a token, or at a deadline.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Weak};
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
    followers: Mutex<Vec<Weak<Flag>>>,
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
    pub fn cancel(&self) {
        self.0.go_on.store(false, Ordering::Release);
        let followers = std::mem::take(&mut *lock(&self.0.followers));
        followers.iter().filter_map(Weak::upgrade).for_each(|follower| Self(follower).cancel());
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

    fn follow(&self, leader: &Self) {
        let mut followers = lock(&leader.0.followers);
        followers.retain(|follower| follower.strong_count() > 0);
        followers.push(Arc::downgrade(&self.0));
        if leader.is_cancelled() {
            self.cancel();
        }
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
            Some(&joined.0)
        };
        call(token)
    }

    /// Gives the token, and what ends its timer when it is dropped.
    #[inline(never)]
    fn join(&self) -> Result<(CancelToken, Option<mpsc::Sender<()>>)> {
        let token = CancelToken::new();
        self.tokens.iter().for_each(|leader| token.follow(leader));
        let until_deadline = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let Some(time) = until_deadline.into_iter().chain(self.timeout).min() else { return Ok((token, None)) };
        if time.is_zero() {
            token.time_out();
            return Ok((token, None));
        }
        let ((running, ended), timed) = (mpsc::channel(), token.clone());
        let timer = move || {
            if ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout) {
                timed.time_out();
            }
        };
        let started = thread::Builder::new().name("spirula timer".into()).spawn(timer);
        started.map_err(|error| Error::new(format!("cannot start a timer: {error}")))?;
        Ok((token, Some(running)))
    }
}
