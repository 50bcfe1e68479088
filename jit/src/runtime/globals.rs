//! The memory of a module's `memref.global`s.

use std::collections::BTreeMap;
use std::ops::Range;

use super::budget::Budget;
use super::claims::GlobalMirrors;
use crate::Result;
use crate::data::{Block, out_of_memory};

/// Constant globals are writable too: a store to one is the program's own affair.
#[derive(Default)]
pub(crate) struct Globals {
    /// By their start.
    all: BTreeMap<usize, Global>,
    host_bytes: usize,
    pub(super) mirrors: GlobalMirrors,
}

struct Global {
    block: Block,
    is_constant: bool,
}

impl Globals {
    /// Gives the address of `bytes` new bytes that repeat `pattern`, or are zero if it is empty.
    pub(crate) fn place(
        &mut self,
        bytes: u128,
        alignment: usize,
        pattern: &[u8],
        is_constant: bool,
        limit: Option<usize>,
    ) -> Result<usize> {
        let bytes = usize::try_from(bytes).map_err(|_| out_of_memory(bytes))?;
        Budget::new(limit, self.host_bytes).charge(bytes)?;
        let block = Block::zeroed(bytes.max(1), alignment).ok_or_else(|| out_of_memory(bytes))?;
        let address = block.addresses().start;
        if pattern.iter().any(|&byte| byte != 0) {
            // SAFETY: the block is new, has that many bytes, and no code knows its address yet.
            let data = unsafe { Block::bytes_at(address..address + bytes) };
            for chunk in data.chunks_mut(pattern.len()) {
                chunk.copy_from_slice(&pattern[..chunk.len()]);
            }
        }
        self.host_bytes += bytes;
        self.all.insert(address, Global { block, is_constant });
        Ok(address)
    }

    pub(crate) fn block_at(&self, address: usize) -> Option<Range<usize>> {
        let (_, global) = self.all.range(..=address).next_back()?;
        Some(global.block.addresses()).filter(|addresses| addresses.contains(&address))
    }

    /// Where each lies, and whether it is constant.
    pub(super) fn list(&self) -> impl Iterator<Item = (Range<usize>, bool)> {
        self.all.values().map(|global| (global.block.addresses(), global.is_constant))
    }

    /// What they take, on the host and on the device.
    pub(super) fn held_bytes(&self) -> usize {
        self.host_bytes + self.mirrors.held_bytes()
    }
}
