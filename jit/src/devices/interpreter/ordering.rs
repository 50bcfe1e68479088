//! What orders two threads' accesses besides a barrier of their workgroup: subgroup barriers, and release and acquire.
//!
//! Each such event covers some earlier accesses, and points to the events that happened before it. A thread holds the
//! latest event that it has acquired. An access is ordered before the thread's next if an event on a path from there
//! covers it. Only what would otherwise be a race asks for that.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::races::{Time, thread_at};

/// A position in [`Ordering::events`].
type Id = u32;

struct Event {
    time: Time,
    cover: Option<Cover>,
    earlier: SmallVec<[Id; 2]>,
}

/// Accesses of one workgroup: all before its last barrier, and the later ones of some threads.
#[derive(Clone, Copy)]
struct Cover {
    group_start: Time,
    last_barrier: Time,
    first_thread: u32,
    /// A bit for each thread from the first on.
    threads: u64,
    /// Whether other workgroups cannot rely on it.
    is_local: bool,
}

#[derive(Clone, Copy, Default)]
struct Knowledge {
    acquired: Option<Id>,
    /// What its atomics have seen, and its next acquire takes.
    observed: Option<Id>,
    /// What its atomics pass on.
    released: Option<Id>,
}

/// The events of a launch.
#[derive(Default)]
pub(super) struct Ordering {
    events: Vec<Event>,
    /// For each thread of the running workgroup.
    threads: Vec<Knowledge>,
    /// What has been released through each address.
    published: FxHashMap<usize, Id>,
    group_start: Time,
    last_barrier: Time,
}

impl Ordering {
    pub fn start_group(&mut self, threads: usize, now: Time) {
        if self.published.is_empty() {
            self.events.clear();
        }
        self.threads.clear();
        self.threads.resize(threads, Knowledge::default());
        (self.group_start, self.last_barrier) = (now, now);
    }

    /// The event that follows all of `earlier`. It is a new one only if it must be.
    fn join(&mut self, now: Time, cover: Option<Cover>, earlier: impl IntoIterator<Item = Option<Id>>) -> Option<Id> {
        let mut earlier: SmallVec<[Id; 2]> = earlier.into_iter().flatten().collect();
        earlier.sort_unstable();
        earlier.dedup();
        match (cover, &earlier[..]) {
            (None, [] | [_]) => earlier.first().copied(),
            (None, &[older, newer]) if self.events[newer as usize].earlier.contains(&older) => Some(newer),
            _ => {
                self.events.push(Event { time: now, cover, earlier });
                Some(self.events.len() as Id - 1)
            }
        }
    }

    fn cover(&self, first_thread: u32, threads: u64, is_local: bool) -> Option<Cover> {
        Some(Cover { group_start: self.group_start, last_barrier: self.last_barrier, first_thread, threads, is_local })
    }

    /// The threads of the workgroup share what they know. If one has released, all that they did is released.
    pub fn barrier(&mut self, now: Time) {
        self.last_barrier = now;
        if self.events.is_empty() {
            return;
        }
        let all = std::mem::take(&mut self.threads);
        let acquired = self.join(now, None, all.iter().map(|it| it.acquired));
        let observed = self.join(now, None, all.iter().map(|it| it.observed));
        let covers = all.iter().filter_map(|it| self.events[it.released? as usize].cover);
        let is_local = covers.map(|cover| cover.is_local).min();
        let released = is_local.and_then(|is_local| self.join(now, self.cover(0, 0, is_local), [acquired]));
        self.threads = vec![Knowledge { acquired, observed, released }; all.len()];
    }

    /// A barrier of the threads that have a bit in `lanes`.
    pub fn subgroup_barrier(&mut self, first_thread: u32, lanes: u64, now: Time) {
        let members =
            || (0..u64::BITS).filter(|lane| lanes >> lane & 1 == 1).map(|lane| (first_thread + lane) as usize);
        let earlier: Vec<_> = members().map(|thread| self.threads[thread].acquired).collect();
        let event = self.join(now, self.cover(first_thread, lanes, false), earlier);
        members().for_each(|thread| self.threads[thread].acquired = event);
    }

    pub fn release(&mut self, thread: u32, is_local: bool, now: Time) {
        let Knowledge { acquired, released, .. } = self.threads[thread as usize];
        self.threads[thread as usize].released = self.join(now, self.cover(thread, 1, is_local), [acquired, released]);
    }

    pub fn acquire(&mut self, thread: u32, now: Time) {
        let Knowledge { acquired, observed, .. } = self.threads[thread as usize];
        self.threads[thread as usize].acquired = self.join(now, None, [acquired, observed]);
    }

    /// An atomic sees what earlier ones at its address have passed on, and adds to that.
    pub fn atomic(&mut self, thread: u32, address: usize, now: Time) {
        if self.events.is_empty() {
            return;
        }
        let (Knowledge { observed, released, .. }, found) =
            (self.threads[thread as usize], self.published.get(&address).copied());
        self.threads[thread as usize].observed = self.join(now, None, [observed, found]);
        let passed_on = self.join(now, None, [found, released]);
        self.published.extend(passed_on.map(|event| (address, event)));
    }

    /// Whether the access at `time` comes before what `thread` does next.
    #[inline]
    pub fn orders(&self, time: Time, thread: u32) -> bool {
        self.threads[thread as usize].acquired.is_some_and(|event| self.reaches(event, time))
    }

    fn reaches(&self, event: Id, time: Time) -> bool {
        let (mut pending, mut seen) = (SmallVec::<[Id; 8]>::from_elem(event, 1), FxHashSet::default());
        while let Some(event) = pending.pop() {
            let Event { time: happened, cover, earlier } = &self.events[event as usize];
            if *happened > time {
                if cover.is_some_and(|cover| self.covers(cover, time)) {
                    return true;
                }
                pending.extend(earlier.iter().copied().filter(|&it| seen.insert(it)));
            }
        }
        false
    }

    fn covers(&self, cover: Cover, time: Time) -> bool {
        let lanes_on = thread_at(time).checked_sub(cover.first_thread).and_then(|lane| cover.threads.checked_shr(lane));
        let is_in_scope = !cover.is_local || cover.group_start == self.group_start;
        is_in_scope
            && time >= cover.group_start
            && (time < cover.last_barrier || lanes_on.is_some_and(|it| it & 1 == 1))
    }
}
