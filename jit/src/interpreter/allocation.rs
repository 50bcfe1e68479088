//! A piece of memory, with what is known of each scalar in it.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use spirula_ir::Op;

use super::datum::{Poison, Scalar};
use super::races::History;
use crate::runtime::Block;

/// The bytes that are allocated, and how many may be. Clones share the count.
#[derive(Clone)]
pub(super) struct Budget {
    used: Rc<Cell<usize>>,
    limit: usize,
}

impl Budget {
    pub fn new(limit: Option<usize>) -> Self {
        Self { used: Rc::default(), limit: limit.unwrap_or(usize::MAX) }
    }
}

/// Who frees an allocation.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Owner {
    /// The program.
    Heap,
    /// The end of its scope.
    Stack,
    /// The end of the workgroup. The program may say that it is done with it.
    Workgroup,
    /// Nobody: it is a global, or was lent to a kernel.
    Nobody,
}

/// What a scalar in memory is, besides its bits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Uninitialized,
    Written(Option<Poison>),
}

impl Status {
    /// The form in which memory that is never touched is zero, and so costs nothing.
    fn encode(self) -> u32 {
        match self {
            Self::Uninitialized => 0,
            Self::Written(poison) => 1 + poison.map_or(0, Poison::get),
        }
    }

    fn decode(code: u32) -> Self {
        code.checked_sub(1).map_or(Self::Uninitialized, |poison| Self::Written(Poison::new(poison)))
    }
}

/// The parts of an allocation that go when it is freed.
pub(super) struct Contents {
    addresses: Range<usize>,
    /// `None` if the memory is lent.
    block: Option<(Block, Budget)>,
    /// An encoded [`Status`] for each unit.
    statuses: Vec<u32>,
    pub history: History,
}

impl Drop for Contents {
    fn drop(&mut self) {
        if let Some((_, budget)) = &self.block {
            budget.used.set(budget.used.get() - self.addresses.len());
        }
    }
}

pub(super) struct Allocation {
    /// The op that made it.
    pub origin: Op,
    pub owner: Owner,
    pub address: usize,
    pub bytes: usize,
    /// The logarithm of the bytes in a unit, which is the smallest scalar that is accessed in it.
    unit: u32,
    /// Once it is freed, the op that did so.
    pub contents: RefCell<Result<Contents, Op>>,
}

impl Allocation {
    /// Uninitialized memory; `None` if the system or the budget has not that much.
    pub fn new(origin: Op, owner: Owner, [bytes, unit_bytes, alignment]: [usize; 3], budget: &Budget) -> Option<Self> {
        let used = budget.used.get().checked_add(bytes).filter(|&used| used <= budget.limit)?;
        let block = Block::zeroed(bytes, alignment)?;
        // The statuses are allocated infallibly, so first ask whether there is room for them.
        Block::zeroed((bytes / unit_bytes).checked_mul(size_of::<u32>())?, 1)?;
        budget.used.set(used);
        let start = block.addresses().start;
        Some(Self::at(origin, owner, start..start + bytes, unit_bytes, Some((block, budget.clone()))))
    }

    /// Initialized memory that belongs to the caller of a kernel.
    ///
    /// # Safety
    ///
    /// The bytes must stay valid while the result lives, and be writable wherever the kernel writes.
    pub unsafe fn lent(origin: Op, addresses: Range<usize>, unit_bytes: usize) -> Self {
        Self::at(origin, Owner::Nobody, addresses, unit_bytes, None)
    }

    fn at(
        origin: Op,
        owner: Owner,
        addresses: Range<usize>,
        unit_bytes: usize,
        block: Option<(Block, Budget)>,
    ) -> Self {
        let (address, bytes) = (addresses.start, addresses.len());
        let status = if block.is_some() { Status::Uninitialized } else { Status::Written(None) };
        let statuses = vec![status.encode(); bytes.div_ceil(unit_bytes)];
        let contents = RefCell::new(Ok(Contents { addresses, block, statuses, history: History::default() }));
        Self { origin, owner, address, bytes, unit: unit_bytes.ilog2(), contents }
    }

    pub fn free(&self, op: Op) {
        *self.contents.borrow_mut() = Err(op);
    }

    /// The units that hold `bytes`.
    #[inline]
    pub fn units(&self, bytes: &Range<usize>) -> Range<usize> {
        bytes.start >> self.unit..((bytes.end - 1) >> self.unit) + 1
    }
}

impl Contents {
    #[inline]
    fn addresses_of(&self, bytes: Range<usize>) -> Range<usize> {
        assert!(bytes.start <= bytes.end && bytes.end <= self.addresses.len(), "accesses are checked first");
        self.addresses.start + bytes.start..self.addresses.start + bytes.end
    }

    /// The scalar in `bytes`, which are in `units`; `None` if it is uninitialized.
    #[inline]
    pub fn read(&self, bytes: Range<usize>, units: Range<usize>) -> Option<Scalar> {
        let mut poison = None;
        for &code in &self.statuses[units] {
            let Status::Written(own) = Status::decode(code) else { return None };
            poison = poison.or(own);
        }
        // SAFETY: the addresses lie in the allocation, which is live, and only this thread uses it.
        let bytes = unsafe { Block::shared_bytes_at(self.addresses_of(bytes)) };
        Some(Scalar { bits: spirula_ir::little_endian(bytes), poison })
    }

    /// Stores a scalar; `None` makes it uninitialized.
    #[inline]
    pub fn write(&mut self, bytes: Range<usize>, units: Range<usize>, scalar: Option<Scalar>) {
        self.statuses[units]
            .fill(scalar.map_or(Status::Uninitialized, |scalar| Status::Written(scalar.poison)).encode());
        // SAFETY: as for reading; lent memory is writable wherever the kernel writes.
        let bytes = unsafe { Block::bytes_at(self.addresses_of(bytes)) };
        bytes.copy_from_slice(&scalar.unwrap_or_default().bits.to_le_bytes()[..bytes.len()]);
    }

    /// Notes that something else may have written `units`.
    pub fn assume_written(&mut self, units: Range<usize>) {
        self.statuses[units].fill(Status::Written(None).encode());
    }
}
