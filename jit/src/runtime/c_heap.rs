//! The allocations of a program that exchanges memrefs with C.
//!
//! As under MLIR's LLVM lowering, they come from `malloc`, and either side may free what the other made.

use std::collections::BTreeMap;
use std::ops::Range;

use super::budget::{Budget, Charge};
use super::heap::bad_free;
use crate::Result;
use crate::data::{MIN_ALIGNMENT, out_of_memory};

/// Dropping it frees the blocks that C has never seen.
#[derive(Default)]
pub(crate) struct CHeap {
    /// By their aligned address. An entry stays until its addresses are given out again.
    blocks: BTreeMap<usize, CBlock>,
}

struct CBlock {
    /// What `free` takes.
    allocated: usize,
    end: usize,
    owner: Owner,
}

enum Owner {
    /// The program alone.
    Program { _charge: Option<Charge> },
    /// The program made it, but C has seen it since, and may have freed it.
    Lent,
    /// C made it.
    C,
    /// The program has freed it.
    Nobody,
}

impl CHeap {
    pub(super) fn allocate(&mut self, bytes: usize, alignment: usize, budget: &Budget) -> Result<usize> {
        let (length, alignment) = (bytes.max(1), alignment.max(MIN_ALIGNMENT));
        let padded = length.checked_add(alignment).ok_or_else(|| out_of_memory(bytes))?;
        let charge = budget.charge(padded)?;
        // SAFETY: any size may be asked for.
        let allocated = unsafe { libc::calloc(padded, 1) }.expose_provenance();
        if allocated == 0 {
            return Err(out_of_memory(bytes));
        }
        let start = allocated.next_multiple_of(alignment);
        self.insert(start..start + length, allocated, Owner::Program { _charge: Some(charge) });
        Ok(start)
    }

    fn insert(&mut self, Range { start, end }: Range<usize>, allocated: usize, owner: Owner) {
        while let Some((&stale, _)) = self.blocks.range(..end).next_back().filter(|(_, block)| block.end > start) {
            self.blocks.remove(&stale);
        }
        self.blocks.insert(start, CBlock { allocated, end, owner });
    }

    fn around(&mut self, address: usize) -> Option<&mut CBlock> {
        self.blocks.range_mut(..=address).next_back().map(|(_, block)| block).filter(|block| address < block.end)
    }

    /// Notes that C gets the memref at `address`, and gives the `allocated` pointer of its descriptor.
    pub(super) fn lend(&mut self, address: usize) -> usize {
        let Some(block) = self.around(address) else { return address };
        if let Owner::Program { .. } = block.owner {
            block.owner = Owner::Lent;
        }
        block.allocated
    }

    /// Notes a memref that C returns.
    pub(super) fn adopt(&mut self, allocated: usize, aligned: usize) {
        let is_known = |block: &mut CBlock| match block.owner {
            Owner::Program { .. } => true,
            Owner::Lent => block.allocated == allocated,
            Owner::C | Owner::Nobody => false,
        };
        if !self.around(aligned).is_some_and(is_known) {
            self.insert(aligned..aligned.saturating_add(1), allocated, Owner::C);
        }
    }

    /// Notes that the program returns the memref at `address`, which shows that C has not freed it.
    pub(super) fn reclaim(&mut self, address: usize) {
        if let Some(block) = self.around(address).filter(|block| matches!(block.owner, Owner::Lent)) {
            block.owner = Owner::Program { _charge: None };
        }
    }

    /// Frees the block at `address`, or gives `None` if there never was one.
    pub(super) fn free(&mut self, address: usize) -> Option<Result<()>> {
        let block = self.blocks.get_mut(&address)?;
        if let Owner::Nobody = std::mem::replace(&mut block.owner, Owner::Nobody) {
            return Some(Err(bad_free(true)));
        }
        // SAFETY: whoever defined the C functions vouches that they free nothing that the program frees.
        unsafe { libc::free(std::ptr::with_exposed_provenance_mut(block.allocated)) };
        Some(Ok(()))
    }

    /// The block that holds `address`, if it is sure to be live.
    pub(super) fn block_at(&self, address: usize) -> Option<Range<usize>> {
        let (&start, block) = self.blocks.range(..=address).next_back()?;
        (address < block.end && matches!(block.owner, Owner::Program { .. })).then_some(start..block.end)
    }
}

impl Drop for CHeap {
    fn drop(&mut self) {
        for block in self.blocks.values().filter(|block| matches!(block.owner, Owner::Program { .. })) {
            // SAFETY: it comes from `calloc`, and nobody has freed it.
            unsafe { libc::free(std::ptr::with_exposed_provenance_mut(block.allocated)) };
        }
    }
}
