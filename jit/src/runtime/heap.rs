//! The memory that a program allocates during one call.
//!
//! Blocks are cut from chunks, by best fit. A freed block is reused, or its pages go back to the system,
//! but its addresses stay taken until the call ends. A dangling buffer thus only ever shows the program
//! its own data.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;
use spirula_ir::{Error, ErrorKind};

use super::budget::{Budget, Charge};
use super::lock;
use crate::Result;
use crate::data::{Block, HUGE_PAGE, MIN_ALIGNMENT, out_of_memory};

/// What the tables here spend on a block, and on the gap after it.
const BOOKKEEPING_BYTES: usize = 96;
/// Small blocks share chunks, each twice as large as the last, within these sizes.
const SHARED_CHUNK_BYTES: Range<usize> = 1 << 10..1 << 20;
/// From this size on, a block that fits no gap gets a chunk of its own.
const LARGE_BYTES: usize = 64 << 10;
const MAX_RECENT: usize = 8;

/// The chunks that finished calls have left for later ones: one set for each that ran at the same time.
///
/// They are not cleared, so they suit only a program that cannot read memory before writing it.
#[derive(Default)]
pub(crate) struct SpareChunks(Mutex<Vec<Vec<Block>>>);

/// The blocks of one call. Dropping the heap frees them all, or leaves them to the next call.
pub(crate) struct Heap {
    /// By their start. No two touch, so no gap spans two.
    chunks: BTreeMap<usize, Block>,
    /// The length of each block that is in use, by its start.
    live: BTreeMap<usize, usize>,
    /// The blocks that were freed last. A loop finds them again here, with no merging and splitting of gaps.
    recent: SmallVec<[Range<usize>; MAX_RECENT]>,
    gaps: Gaps,
    /// For the live blocks.
    charge: Charge,
    /// What an earlier call left and this one has not needed yet, and where this one leaves its own.
    spare: Vec<Block>,
    heir: Option<Arc<SpareChunks>>,
}

impl Drop for Heap {
    fn drop(&mut self) {
        if let Some(heir) = &self.heir {
            lock(&heir.0).push(std::mem::take(&mut self.chunks).into_values().collect());
        }
    }
}

impl Heap {
    /// Has the heap use the chunks of an earlier call, and leave its own to a later one.
    pub(super) fn recycle(&mut self, chunks: Arc<SpareChunks>) {
        self.spare = lock(&chunks.0).pop().unwrap_or_default();
        self.heir = Some(chunks);
    }

    pub(super) fn new(budget: &Budget) -> Self {
        let (chunks, live, recent, gaps) = Default::default();
        Self { chunks, live, recent, gaps, charge: Charge::nothing(budget), spare: Vec::new(), heir: None }
    }

    /// Gives the address of `bytes` bytes.
    pub(super) fn allocate(&mut self, bytes: usize, alignment: usize) -> Result<usize> {
        let sizes = block_length(bytes).zip(alignment.max(MIN_ALIGNMENT).checked_next_power_of_two());
        let (length, alignment) = sizes.ok_or_else(|| out_of_memory(bytes))?;
        self.charge.grow(bytes, length - bytes + BOOKKEEPING_BYTES)?;
        let fits = |block: &Range<usize>| block.len() == length && block.start.is_multiple_of(alignment);
        let start = match self.recent.iter().rposition(fits) {
            Some(position) => self.recent.remove(position).start,
            None => self.cut(length, alignment).ok_or_else(|| out_of_memory(bytes))?,
        };
        self.live.insert(start, length);
        if self.keep_within_budget() { Ok(start) } else { Err(self.charge.budget.refusal(bytes)) }
    }

    /// Takes a block out of the gaps, which first get a new chunk if they have no room.
    fn cut(&mut self, length: usize, alignment: usize) -> Option<usize> {
        self.merge_recent();
        if let Some(start) = self.gaps.take(length, alignment) {
            return Some(start);
        }
        if length > HUGE_PAGE {
            // A buffer that grows by steps leaves a trail of gaps that will never fit it again.
            self.gaps.discard_contents();
        }
        let padded = length.checked_add(alignment - MIN_ALIGNMENT)?;
        let shared = (SHARED_CHUNK_BYTES.start << self.chunks.len().min(16)).min(SHARED_CHUNK_BYTES.end);
        let bytes = if padded < LARGE_BYTES { padded.max(shared) } else { size_class(padded)? };
        let chunk = match self.spare.iter().position(|chunk| chunk.addresses().len() == bytes) {
            Some(position) => self.spare.swap_remove(position),
            None => Block::zeroed(bytes, 0)?,
        };
        self.gaps.add(chunk.addresses(), 0);
        self.chunks.insert(chunk.addresses().start, chunk);
        self.gaps.take(length, alignment)
    }

    fn merge_recent(&mut self) {
        self.recent.drain(..).for_each(|block| self.gaps.add(block.clone(), block.len()));
    }

    /// Gives freed pages back to the system if the budget needs their room, and says whether that was enough.
    pub(super) fn keep_within_budget(&mut self) -> bool {
        let room = self.charge.budget.room();
        if self.gaps.resident + self.recent.iter().map(Range::len).sum::<usize>() > room {
            self.merge_recent();
            self.gaps.discard_contents();
        }
        self.gaps.resident <= room
    }

    /// Makes the block at `address` available again.
    pub(super) fn free(&mut self, address: usize) -> Result<()> {
        let Some(length) = self.live.remove(&address) else {
            let was_freed = self.chunk_at(address).is_some() && self.block_at(address).is_none();
            return Err(bad_free(was_freed));
        };
        self.charge.shrink(length + BOOKKEEPING_BYTES);
        if self.recent.len() == MAX_RECENT {
            self.merge_recent();
        }
        self.recent.push(address..address + length);
        Ok(())
    }

    /// The live block that holds `address`.
    pub(super) fn block_at(&self, address: usize) -> Option<Range<usize>> {
        let (&start, &length) = self.live.range(..=address).next_back()?;
        Some(start..start + length).filter(|block| block.contains(&address))
    }

    pub(super) fn chunk_at(&self, address: usize) -> Option<Range<usize>> {
        let (_, chunk) = self.chunks.range(..=address).next_back()?;
        Some(chunk.addresses()).filter(|chunk| chunk.contains(&address))
    }

    /// Hands over the chunk around `addresses`, if they fill most of it. The program must have ended.
    pub(super) fn detach(&mut self, addresses: &Range<usize>) -> Option<Block> {
        let chunk = self.chunk_at(addresses.start)?;
        let is_worthwhile = addresses.end <= chunk.end && addresses.len() > chunk.len() / 2;
        is_worthwhile.then(|| self.chunks.remove(&chunk.start))?
    }
}

#[cold]
pub(super) fn bad_free(was_freed: bool) -> Error {
    let reason = if was_freed { "was already freed" } else { "does not come from an allocation" };
    ErrorKind::Fault.error(format!("this buffer {reason}"))
}

/// Whole cache lines, and one more where neighbours would otherwise compete for the same cache sets.
fn block_length(bytes: usize) -> Option<usize> {
    let length = bytes.max(1).checked_next_multiple_of(MIN_ALIGNMENT)?;
    length.checked_add(if length < LARGE_BYTES && length.is_multiple_of(1024) { MIN_ALIGNMENT } else { 0 })
}

/// Rounds up by at most a sixteenth, so that a chunk also fits blocks of a similar size.
fn size_class(bytes: usize) -> Option<usize> {
    bytes.checked_next_multiple_of(bytes.checked_next_power_of_two()? / 32)
}

/// The free parts of the chunks. Neighbours are merged.
#[derive(Default)]
struct Gaps {
    by_start: BTreeMap<usize, Gap>,
    /// The length and the start of each.
    by_length: BTreeSet<(usize, usize)>,
    /// The sum of theirs.
    resident: usize,
}

#[derive(Clone, Copy)]
struct Gap {
    end: usize,
    /// How many of its bytes may still take up memory.
    resident: usize,
}

impl Gaps {
    fn add(&mut self, Range { mut start, mut end }: Range<usize>, mut resident: usize) {
        if let Some((&earlier, _)) = self.by_start.range(..start).next_back().filter(|(_, gap)| gap.end == start) {
            (start, resident) = (earlier, resident + self.remove(earlier).map_or(0, |gap| gap.resident));
        }
        if let Some(later) = self.remove(end) {
            (end, resident) = (later.end, resident + later.resident);
        }
        self.insert(start..end, resident);
    }

    fn insert(&mut self, addresses: Range<usize>, resident: usize) {
        if !addresses.is_empty() {
            let resident = resident.min(addresses.len());
            self.by_start.insert(addresses.start, Gap { end: addresses.end, resident });
            self.by_length.insert((addresses.len(), addresses.start));
            self.resident += resident;
        }
    }

    fn remove(&mut self, start: usize) -> Option<Gap> {
        let gap = self.by_start.remove(&start)?;
        self.by_length.remove(&(gap.end - start, start));
        self.resident -= gap.resident;
        Some(gap)
    }

    /// Cuts a block from the shortest gap that is sure to hold it.
    fn take(&mut self, length: usize, alignment: usize) -> Option<usize> {
        let &(_, start) = self.by_length.range((length.checked_add(alignment - MIN_ALIGNMENT)?, 0)..).next()?;
        let (gap, aligned) = (self.remove(start)?, start.next_multiple_of(alignment));
        self.insert(start..aligned, gap.resident);
        self.insert(aligned + length..gap.end, gap.resident);
        Some(aligned)
    }

    /// Gives all whole pages back to the system.
    fn discard_contents(&mut self) {
        for &(length, start) in self.by_length.range((Block::page_bytes(), 0)..) {
            let gap = self.by_start.get_mut(&start).expect("both tables hold each gap");
            let kept = length - Block::whole_pages(start..gap.end).len();
            if gap.resident > kept {
                // SAFETY: a gap lies in a chunk, and only a dangling buffer sees its contents.
                unsafe { Block::discard(start..gap.end) };
                self.resident -= std::mem::replace(&mut gap.resident, kept) - kept;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heap(limit: usize) -> Heap {
        Heap::new(&Budget::new(Some(limit), 0))
    }

    #[test]
    fn a_freed_block_is_reused_and_no_longer_counts() {
        let mut heap = heap(5000);
        let first = heap.allocate(4000, 0).unwrap();
        assert_eq!(heap.allocate(4000, 0).unwrap_err().kind(), ErrorKind::OutOfMemory);
        heap.free(first).unwrap();
        assert_eq!(heap.free(first).unwrap_err().message(), "this buffer was already freed");
        assert_eq!(heap.allocate(3990, 0).unwrap(), first);
    }

    #[test]
    fn small_blocks_that_are_freed_make_room_for_a_large_one() {
        let mut heap = heap(8 << 20);
        let small: Vec<usize> = std::iter::from_fn(|| heap.allocate(1, 0).ok()).collect();
        assert_eq!(small.len(), (8 << 20) / (MIN_ALIGNMENT + BOOKKEEPING_BYTES));
        small.into_iter().for_each(|block| heap.free(block).unwrap());
        heap.allocate(7 << 20, 0).unwrap();
    }

    #[test]
    fn pages_that_a_live_block_pins_still_count() {
        let mut heap = heap(8 << 20);
        let small: Vec<usize> = (0..40_000).map(|_| heap.allocate(1, 0).unwrap()).collect();
        small.into_iter().filter(|block| block % 4096 != 0).for_each(|block| heap.free(block).unwrap());
        assert_eq!(heap.allocate(7 << 20, 0).unwrap_err().kind(), ErrorKind::OutOfMemory);
    }

    #[test]
    fn blocks_are_aligned_and_never_overlap() {
        let (mut heap, mut live) = (heap(usize::MAX), Vec::<Range<usize>>::new());
        for step in 0..5000_usize {
            let random = step.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40;
            if random % 5 < 2 && !live.is_empty() {
                heap.free(live.swap_remove(random % live.len()).start).unwrap();
                continue;
            }
            let (bytes, alignment) = (1 + random % (1 << (random % 18)), 1 << (random % 13));
            let start = heap.allocate(bytes, alignment).unwrap();
            assert!(start.is_multiple_of(alignment));
            assert_eq!(heap.block_at(start + bytes - 1).unwrap().start, start);
            assert!(live.iter().all(|other| other.end <= start || start + bytes <= other.start));
            live.push(start..start + bytes);
        }
    }
}
