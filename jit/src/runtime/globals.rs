//! The memory of a module's `memref.global`s.

use std::ops::Range;

use super::heap::Heap;
use crate::data::Block;

/// Constant globals are writable too: a store to one is the program's own affair.
#[derive(Default)]
pub(crate) struct Globals {
    heap: Heap,
}

impl Globals {
    /// Gives the address of `bytes` new bytes that repeat `pattern`, or are zero if it is empty.
    pub(crate) fn place(
        &mut self,
        bytes: u128,
        alignment: usize,
        pattern: &[u8],
        limit: Option<usize>,
    ) -> Result<usize, String> {
        let address = self.heap.allocate(bytes, alignment, limit)?;
        if pattern.iter().any(|&byte| byte != 0) {
            // SAFETY: the block is new, has that many bytes, and no code knows its address yet.
            let data = unsafe { Block::bytes_at(address..address + bytes as usize) };
            for chunk in data.chunks_mut(pattern.len()) {
                chunk.copy_from_slice(&pattern[..chunk.len()]);
            }
        }
        Ok(address)
    }

    pub(crate) fn block_at(&self, address: usize) -> Option<Range<usize>> {
        self.heap.block_at(address)
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.heap.held_bytes()
    }
}
