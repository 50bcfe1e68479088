//! The memory that a program allocates during one call.
//!
//! A freed block is reused, but its addresses stay taken until the call ends. A dangling
//! buffer thus only ever shows the program its own data.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::{Block, HUGE_PAGE, MIN_ALIGNMENT};

/// The blocks of one call. Dropping the heap frees them all.
#[derive(Default)]
pub(crate) struct Heap {
    blocks: BTreeMap<usize, Entry>,
    /// The addresses of freed blocks, by capacity and alignment.
    reusable: FxHashMap<(usize, usize), Vec<usize>>,
    /// Those of them that may still take up many pages.
    large_and_freed: FxHashSet<usize>,
    held_bytes: usize,
}

struct Entry {
    block: Block,
    alignment: usize,
    in_use: bool,
}

impl Heap {
    /// An empty heap, for which `held_bytes` elsewhere already count against the limit.
    pub(super) fn beside(held_bytes: usize) -> Self {
        Self { held_bytes, ..Self::default() }
    }

    /// Gives the address of `bytes` bytes, or says why there are none.
    pub(crate) fn allocate(&mut self, bytes: u128, alignment: usize, limit: Option<usize>) -> Result<usize, String> {
        let exhausted = || format!("out of memory: cannot allocate {bytes} bytes");
        let capacity = usize::try_from(bytes).ok().and_then(size_class).ok_or_else(exhausted)?;
        let alignment = alignment.max(MIN_ALIGNMENT);
        if let Some(address) = self.reusable.get_mut(&(capacity, alignment)).and_then(Vec::pop) {
            self.blocks.entry(address).and_modify(|entry| entry.in_use = true);
            return Ok(address);
        }
        let held = self.held_bytes.saturating_add(capacity).saturating_add(alignment - MIN_ALIGNMENT);
        if let Some(limit) = limit.filter(|&limit| held > limit) {
            let already = self.held_bytes;
            return Err(format!(
                "cannot allocate {bytes} bytes: the memory limit is {limit} bytes, and {already} are taken"
            ));
        }
        if capacity > HUGE_PAGE {
            // A buffer that grows by steps leaves a trail of blocks that will never fit again.
            let freed = self.large_and_freed.drain().filter_map(|address| self.blocks.get(&address));
            freed.filter(|entry| !entry.in_use).for_each(|entry| entry.block.discard_contents());
        }
        let block = Block::zeroed(capacity, alignment).ok_or_else(exhausted)?;
        let address = block.addresses().start;
        self.held_bytes = held;
        self.blocks.insert(address, Entry { block, alignment, in_use: true });
        Ok(address)
    }

    /// Makes the block at `address` available again, or says why it cannot be freed.
    pub(crate) fn free(&mut self, address: usize) -> Result<(), &'static str> {
        let entry = self.blocks.get_mut(&address).ok_or("this buffer does not come from an allocation")?;
        if !std::mem::take(&mut entry.in_use) {
            return Err("this buffer was already freed");
        }
        let class = (entry.block.addresses().len(), entry.alignment);
        self.reusable.entry(class).or_default().push(address);
        if class.0 > HUGE_PAGE {
            self.large_and_freed.insert(address);
        }
        Ok(())
    }

    /// The block that holds `address`.
    pub(crate) fn block_at(&self, address: usize) -> Option<Range<usize>> {
        let (_, entry) = self.blocks.range(..=address).next_back()?;
        Some(entry.block.addresses()).filter(|addresses| addresses.contains(&address))
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.held_bytes
    }
}

/// Rounds up by at most a sixteenth, so that similar sizes share blocks.
fn size_class(bytes: usize) -> Option<usize> {
    let step = (bytes.checked_next_power_of_two()? / 32).max(MIN_ALIGNMENT);
    bytes.max(1).checked_next_multiple_of(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_block_is_reused_and_counts_once_against_the_limit() {
        let mut heap = Heap::default();
        let first = heap.allocate(4000, 0, Some(4096)).unwrap();
        assert!(heap.allocate(4000, 0, Some(4096)).unwrap_err().contains("limit"));
        heap.free(first).unwrap();
        assert_eq!(heap.free(first), Err("this buffer was already freed"));
        assert_eq!(heap.allocate(3990, 0, Some(4096)), Ok(first));
    }

    #[test]
    fn blocks_are_aligned_and_found_from_within() {
        let mut heap = Heap::default();
        let address = heap.allocate(1 << 20, 8192, None).unwrap();
        assert_eq!(address % 8192, 0);
        assert_eq!(heap.block_at(address + 1000), Some(address..address + (1 << 20)));
        assert_eq!(heap.block_at(address + (1 << 20)), None);
    }
}
