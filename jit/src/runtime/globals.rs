//! The memory of a module's `memref.global`s.

use std::collections::BTreeMap;
use std::ops::Range;

use spirula_ir::Blob;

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
    addresses: Range<usize>,
    is_constant: bool,
    /// Keeps the memory.
    _owner: Box<dyn Send + Sync>,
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
        self.all.insert(address, Global { addresses: block.addresses(), is_constant, _owner: Box::new(block) });
        Ok(address)
    }

    /// Gives the address of data that nothing will write, which so needs no copy.
    pub(crate) fn share(&mut self, data: &Blob, limit: Option<usize>) -> Result<usize> {
        let address = data.as_ptr().expose_provenance();
        if !self.all.contains_key(&address) {
            Budget::new(limit, self.host_bytes).charge(data.len())?;
            self.host_bytes += data.len();
            let addresses = address..address + data.len();
            self.all.insert(address, Global { addresses, is_constant: true, _owner: Box::new(data.clone()) });
        }
        Ok(address)
    }

    pub(crate) fn block_at(&self, address: usize) -> Option<Range<usize>> {
        let (_, global) = self.all.range(..=address).next_back()?;
        Some(global.addresses.clone()).filter(|addresses| addresses.contains(&address))
    }

    /// Where each lies, and whether it is constant.
    pub(super) fn list(&self) -> impl Iterator<Item = (Range<usize>, bool)> {
        self.all.values().map(|global| (global.addresses.clone(), global.is_constant))
    }

    /// What they take, on the host and on the device.
    pub(super) fn held_bytes(&self) -> usize {
        self.host_bytes + self.mirrors.held_bytes()
    }
}
