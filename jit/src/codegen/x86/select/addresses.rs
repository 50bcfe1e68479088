//! The address of an element, as one addressing mode.
//!
//! The index is read as a sum of multiples. Its constant becomes the displacement, the terms that
//! the innermost loop leaves unchanged join the base, and the others make the index register:
//! `a[i * n + j + 2]` in a loop over `j` is `[row + j*4 + 8]`, with `row` computed before that loop.

use smallvec::SmallVec;
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_ir::Value;

use super::super::machine::*;
use super::Selector;
use crate::codegen::types::scalar_bytes;

/// How many ops of an index are looked through.
const MAX_OPS: usize = 12;
/// Leaves room in a 32-bit displacement for the frame, and for the registers of any vector.
const MAX_DISPLACEMENT: i64 = 1 << 30;

/// A sum in bytes, modulo 2^64.
#[derive(Default)]
struct Sum {
    terms: SmallVec<[(Reg, i64); 4]>,
    constant: i64,
}

impl Selector<'_> {
    pub(super) fn element_bytes(&self, buffer: Value) -> usize {
        scalar_bytes(self.m, self.m.element_type(self.m.ty(buffer))).expect("the survey refuses other buffers")
    }

    pub(super) fn address(&mut self, buffer: Value, index: Value) -> Address {
        let mut sum = Sum::default();
        self.add_terms(&mut sum, index, self.element_bytes(buffer) as i64, &mut { MAX_OPS });
        if !(-MAX_DISPLACEMENT..MAX_DISPLACEMENT).contains(&sum.constant) {
            sum.terms.push((self.b.integer(std::mem::take(&mut sum.constant) as u64, 8), 1));
        }
        let mut address = self.stack_buffers.get(&buffer).copied().unwrap_or_else(|| Address::of(self.reg(buffer)));
        let depth = |selector: &Self, reg| selector.b.loop_depth(reg);
        sum.terms.sort_by_key(|&(reg, _)| (depth(self, reg), reg.vreg));
        let base_depth = if let Base::Reg(base) = address.base { depth(self, base) } else { 0 };
        // Terms of the same loop go together, and none that is older than the base goes before it.
        let same_loop =
            |x: &(Reg, i64), y: &(Reg, i64)| depth(self, x.0).max(base_depth) == depth(self, y.0).max(base_depth);
        let groups: SmallVec<[&[(Reg, i64)]; 4]> = sum.terms.chunk_by(same_loop).collect();
        for group in groups {
            let (index, scale) = self.scaled_sum(group);
            address = self.with_index(address, index, scale);
        }
        Address { displacement: address.displacement + sum.constant as i32, ..address }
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

    fn add_terms(&mut self, sum: &mut Sum, value: Value, factor: i64, budget: &mut usize) {
        let m = self.m;
        if let Some(constant) = m.constant_int(value) {
            sum.constant = sum.constant.wrapping_add(constant.wrapping_mul(factor));
            return;
        }
        let parts = eval::producer(m, value).filter(|_| *budget > 0).and_then(|(operation, operands)| {
            let (&[x, y], Operation::Int(int)) = (operands, operation) else { return None };
            Some(match (int, m.constant_int(y)) {
                (IntOp::Add, _) => [Some((x, 1)), Some((y, 1))],
                (IntOp::Sub, _) => [Some((x, 1)), Some((y, -1))],
                (IntOp::Mul, Some(constant)) => [Some((x, constant)), None],
                (IntOp::Shl, Some(amount @ 0..64)) => [Some((x, 1 << amount)), None],
                _ => return None,
            })
        });
        if let Some(parts) = parts {
            *budget -= 1;
            for (part, times) in parts.into_iter().flatten() {
                self.add_terms(sum, part, factor.wrapping_mul(times), budget);
            }
            return;
        }
        let reg = self.reg(value);
        match sum.terms.iter_mut().find(|term| term.0 == reg) {
            Some(term) => term.1 = term.1.wrapping_add(factor),
            None => sum.terms.push((reg, factor)),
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
