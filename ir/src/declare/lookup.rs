//! Tables with an entry for each kind of op.

use hashbrown::HashTable;

use super::OpKind;

/// What a pass works out once for each kind of op.
pub struct PerKind<T>(HashTable<(OpKind, T)>);

impl<T> Default for PerKind<T> {
    fn default() -> Self {
        Self(HashTable::new())
    }
}

impl<T: Copy> PerKind<T> {
    /// The entry of a kind, which `compute` gives the first time.
    #[inline]
    pub fn get(&mut self, kind: OpKind, compute: impl FnOnce() -> T) -> T {
        // A kind is a hash already.
        match self.0.find(kind.0, |entry| entry.0 == kind) {
            Some(entry) => entry.1,
            None => self.add(kind, compute),
        }
    }

    #[cold]
    fn add(&mut self, kind: OpKind, compute: impl FnOnce() -> T) -> T {
        /// Enough for most programs, so that the table grows only once.
        const USUAL_KINDS: usize = 56;
        self.0.reserve(USUAL_KINDS.saturating_sub(self.0.len()), |entry| entry.0.0);
        self.0.insert_unique(kind.0, (kind, compute()), |entry| entry.0.0).get().1
    }
}

/// A table of `N` places that is filled at compile time. A `match` on many kinds is a binary search,
/// whose branches are hard to predict.
pub struct KindTable<T, const N: usize>([Option<(OpKind, T)>; N]);

impl<T: Copy, const N: usize> KindTable<T, N> {
    /// A table of these entries, which must leave most places free.
    pub const fn new(mut entries: &[(OpKind, T)]) -> Self {
        assert!(4 * entries.len() <= N);
        let mut table = Self([None; N]);
        while let [entry, rest @ ..] = entries {
            (table.0[table.place(entry.0)], entries) = (Some(*entry), rest);
        }
        table
    }

    /// The entry of a kind.
    #[inline]
    pub fn get(&self, kind: OpKind) -> Option<T> {
        self.0[self.place(kind)].map(|entry| entry.1)
    }

    /// Where a kind is, or would go.
    #[inline]
    const fn place(&self, kind: OpKind) -> usize {
        let mut place = kind.0 as usize % N;
        while matches!(self.0[place], Some((other, _)) if other.0 != kind.0) {
            place = (place + 1) % N;
        }
        place
    }
}
