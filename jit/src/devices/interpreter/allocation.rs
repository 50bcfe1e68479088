//! A piece of memory, with what is known of each scalar in it.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirula_dialects::eval::mask;
use spirula_ir::Op;

use super::datum::{Poison, Scalar};
use super::races::History;
use crate::data::Block;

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

/// What an allocation really takes: its bytes, a status for each unit, and the records about it.
fn held_bytes(bytes: usize, units: usize) -> usize {
    bytes.saturating_add(units).saturating_add(size_of::<Allocation>() + crate::data::MIN_ALIGNMENT)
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

// What a unit of memory is, besides its bits. The first is zero, so that memory that is never touched costs nothing.
const UNINITIALIZED: u8 = 0;
const DEFINED: u8 = 1;
const POISON: u8 = 2;

/// The parts of an allocation that go when it is freed.
pub(super) struct Contents {
    addresses: Range<usize>,
    /// `None` if the memory is lent.
    block: Option<(Block, Budget)>,
    statuses: Vec<u8>,
    /// Which poison each unit holds whose status says so, and which of its bits are defined all the same.
    poisons: FxHashMap<usize, (Poison, u64)>,
    pub history: History,
}

impl Drop for Contents {
    fn drop(&mut self) {
        if let Some((_, budget)) = &self.block {
            budget.used.set(budget.used.get() - held_bytes(self.addresses.len(), self.statuses.len()));
        }
    }
}

pub(super) struct Allocation {
    /// The op that made it.
    pub origin: Op,
    pub owner: Owner,
    pub address: usize,
    pub bytes: usize,
    /// How many parallel loops and launches were around the thread that has it to itself. Only a further one can race.
    pub depth: u32,
    /// The logarithm of the bytes in a unit, which is the smallest scalar that is accessed in it.
    unit: u32,
    /// Once it is freed, the op that did so.
    pub contents: RefCell<Result<Contents, Op>>,
}

impl Allocation {
    /// Uninitialized memory; `None` if the system or the budget has not that much.
    pub fn new(origin: Op, owner: Owner, [bytes, unit_bytes, alignment]: [usize; 3], budget: &Budget) -> Option<Self> {
        let used = budget
            .used
            .get()
            .checked_add(held_bytes(bytes, bytes.div_ceil(unit_bytes)))
            .filter(|&used| used <= budget.limit)?;
        let block = Block::zeroed(bytes, alignment)?;
        // The statuses are allocated infallibly, so first ask whether there is room for them.
        Block::zeroed(bytes / unit_bytes, 1)?;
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
        let status = if block.is_some() { UNINITIALIZED } else { DEFINED };
        let statuses = vec![status; bytes.div_ceil(unit_bytes)];
        let (poisons, history) = Default::default();
        let contents = RefCell::new(Ok(Contents { addresses, block, statuses, poisons, history }));
        Self { origin, owner, address, bytes, depth: 0, unit: unit_bytes.ilog2(), contents }
    }

    /// The same memory, which belongs to one thread or iteration at this [depth](Self::depth).
    pub fn at_depth(self, depth: u32) -> Self {
        Self { depth, ..self }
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

    pub fn address_of(&self, byte: usize) -> usize {
        self.addresses.start + byte
    }

    /// The scalar in `bytes`, which are in `units`; `None` if it is uninitialized.
    #[inline(always)]
    pub fn read(&self, bytes: Range<usize>, units: Range<usize>) -> Option<Scalar> {
        // SAFETY: the addresses lie in the allocation, which is live, and only this thread uses it.
        let bytes = unsafe { Block::shared_bytes_at(self.addresses_of(bytes)) };
        let bits = match *bytes {
            [byte] => byte.into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]).into(),
            _ => spirula_ir::little_endian(bytes),
        };
        if let [DEFINED] = self.statuses[units.clone()] {
            return Some(Scalar::new(bits));
        }
        self.with_statuses(bits, bytes.len(), units)
    }

    /// The scalar of `size` bytes that has these bits, and the statuses of `units`.
    #[inline(never)]
    fn with_statuses(&self, bits: u128, size: usize, units: Range<usize>) -> Option<Scalar> {
        let (unit_bits, mut first, mut unset) = ((8 * size / units.len()) as u32, None, 0);
        for (position, unit) in (0..).zip(units) {
            match self.statuses[unit] {
                UNINITIALIZED => return None,
                POISON => {
                    let (poison, known) = self.poisons[&unit];
                    first = first.or(Some(poison));
                    unset |= (u128::from(!known) & mask(unit_bits)) << (position * unit_bits);
                }
                _ => {}
            }
        }
        Some(match first {
            Some(poison) if size <= 8 => Scalar::partly(bits as u64, unset as u64, poison),
            Some(_) => Scalar { bits: 0, poison: first },
            None => Scalar::new(bits),
        })
    }

    /// Stores a scalar; `None` makes it uninitialized.
    #[inline(always)]
    pub fn write(&mut self, bytes: Range<usize>, units: Range<usize>, scalar: Option<Scalar>) {
        match (&mut self.statuses[units.clone()], scalar) {
            ([status], Some(Scalar { poison: None, .. })) => *status = DEFINED,
            _ => self.set_statuses(bytes.len(), units, scalar),
        }
        // SAFETY: as for reading; lent memory is writable wherever the kernel writes.
        let bytes = unsafe { Block::bytes_at(self.addresses_of(bytes)) };
        let bits = scalar.unwrap_or_default().bits;
        match bytes.len() {
            1 => bytes[0] = bits as u8,
            4 => bytes.copy_from_slice(&(bits as u32).to_le_bytes()),
            8 => bytes.copy_from_slice(&(bits as u64).to_le_bytes()),
            count => bytes.copy_from_slice(&bits.to_le_bytes()[..count]),
        }
    }

    #[inline(never)]
    fn set_statuses(&mut self, size: usize, units: Range<usize>, written: Option<Scalar>) {
        let status = written.map_or(UNINITIALIZED, |scalar| scalar.poison.map_or(DEFINED, |_| POISON));
        self.statuses[units.clone()].fill(status);
        if let Some(scalar @ Scalar { poison: Some(poison), .. }) = written {
            let (unit_bits, known) = ((8 * size / units.len()) as u32, if size <= 8 { scalar.known_bits() } else { 0 });
            let known_in = |position: u32| known.checked_shr(position * unit_bits).unwrap_or(0);
            self.poisons.extend((0..).zip(units).map(|(position, unit)| (unit, (poison, known_in(position)))));
        }
    }

    /// Notes that something else may have written `units`.
    pub fn assume_written(&mut self, units: Range<usize>) {
        self.statuses[units].fill(DEFINED);
    }
}
