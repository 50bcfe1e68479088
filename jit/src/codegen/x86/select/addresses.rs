//! The address of an element, as one addressing mode.
//!
//! The index is read as a sum of multiples. Its constant becomes the displacement, the terms that
//! the innermost loop leaves unchanged join the base, and the others make the index register:
//! `a[i * n + j + 2]` in a loop over `j` is `[row + j*4 + 8]`, with `row` computed before that loop.

use smallvec::SmallVec;
use spirula_ir::Value;
use spirula_lowering::cpu::WrappingSum;

use super::super::machine::*;
use super::Selector;
use crate::codegen::types::scalar_bytes;

/// Leaves room in a 32-bit displacement for the frame, and for the registers of any vector.
const MAX_DISPLACEMENT: i64 = 1 << 30;

impl Selector<'_> {
    pub(super) fn element_bytes(&self, buffer: Value) -> usize {
        scalar_bytes(self.m, self.m.element_type(self.m.ty(buffer))).expect("the survey refuses other buffers")
    }

    pub(super) fn address(&mut self, buffer: Value, index: Value) -> Address {
        let (sum, bytes) = (WrappingSum::of(self.m, index), self.element_bytes(buffer) as i64);
        let mut terms: SmallVec<[(Reg, i64); 4]> =
            sum.terms.iter().map(|&(value, factor)| (self.reg(value), factor.wrapping_mul(bytes))).collect();
        let mut constant = sum.constant.wrapping_mul(bytes);
        if !(-MAX_DISPLACEMENT..MAX_DISPLACEMENT).contains(&constant) {
            terms.push((self.b.integer(std::mem::take(&mut constant) as u64, 8), 1));
        }
        let mut address = self.stack_buffers.get(&buffer).copied().unwrap_or_else(|| Address::of(self.reg(buffer)));
        let depth = |selector: &Self, reg| selector.b.loop_depth(reg);
        terms.sort_by_key(|&(reg, _)| (depth(self, reg), reg.vreg));
        let base_depth = if let Base::Reg(base) = address.base { depth(self, base) } else { 0 };
        // Terms of the same loop go together, and none that is older than the base goes before it.
        let same_loop =
            |x: &(Reg, i64), y: &(Reg, i64)| depth(self, x.0).max(base_depth) == depth(self, y.0).max(base_depth);
        let groups: SmallVec<[&[(Reg, i64)]; 4]> = terms.chunk_by(same_loop).collect();
        for group in groups {
            let (index, scale) = self.scaled_sum(group);
            address = self.with_index(address, index, scale);
        }
        Address { displacement: address.displacement + constant as i32, ..address }
    }

    /// Adds an index to an address. One that it had moves into the base.
    pub(super) fn with_index(&mut self, address: Address, index: Reg, scale: usize) -> Address {
        let base = address.index.map(|_| Base::Reg(self.pointer(Address { displacement: 0, ..address })));
        Address { base: base.unwrap_or(address.base), ..address }.indexed(index, scale)
    }

    pub(super) fn pointer(&mut self, address: Address) -> Reg {
        match address {
            Address { base: Base::Reg(base), index: None, displacement: 0 } => base,
            _ => self.effective(address, 8),
        }
    }

    /// The sum of some terms, as a register and the scale that is still to be applied.
    fn scaled_sum(&mut self, terms: &[(Reg, i64)]) -> (Reg, usize) {
        let scale = 1 << terms.iter().map(|term| term.1.trailing_zeros()).fold(3, u32::min);
        let mut total = self.multiple(terms[0].0, terms[0].1 / scale);
        for &(reg, factor) in &terms[1..] {
            total = match factor / scale {
                factor @ (1 | 2 | 4 | 8) => self.effective(Address::of(total).indexed(reg, factor as usize), 8),
                factor => {
                    let term = self.multiple(reg, factor);
                    self.sum(total, term)
                }
            };
        }
        (total, scale as usize)
    }
}
