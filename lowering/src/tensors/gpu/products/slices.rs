//! Brings the factors of a tile into workgroup memory, one slice of their terms after another.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::Mixed;
use spirula_ir::prelude::*;

use super::{Factor, Tile};
use crate::tensors::gpu::launch::{self, RUN};

/// The terms that are in workgroup memory.
pub(super) struct Slices {
    /// One for each factor.
    pub buffers: Values,
    /// How many terms they hold.
    pub terms: Value,
}

/// Neighbouring elements that a thread brings into workgroup memory for each slice.
struct Fetch<'a> {
    factor: &'a Factor,
    run: i64,
    /// The position of the first at the first term of all.
    start: Mixed,
    /// Its term within the slice.
    term: Value,
    buffer: Value,
    slots: Values,
}

impl Tile<'_> {
    /// Builds the loop over the slices, in which `take_in` gives the next sums, and gives the last.
    pub(super) fn for_each_slice(
        &self,
        b: &mut Builder,
        starts: &[Value],
        take_in: impl FnOnce(&mut Builder, &Slices, &[Value]) -> Values,
    ) -> Values {
        let (mut buffers, mut fetches) = (Values::new(), Vec::new());
        for factor in &self.product.factors {
            let length = self.tiling.room_for(factor, self.product.multiplier.strides(factor));
            let buffer = launch::workgroup_buffer(b, length, b.ty(factor.binding));
            buffers.push(buffer);
            fetches.extend(self.fetches(b, factor, buffer));
        }
        let fetch_all = |b: &mut Builder, first_term| -> Values {
            fetches.iter().flat_map(|fetch| self.fetch(b, fetch, first_term)).collect()
        };

        let terms = self.product.terms.count;
        let (zero, count, depth) = (b.const_index(0), terms.value(b), b.const_index(self.tiling.depth));
        let has_terms = b.cmpi(CmpIPredicate::Sgt, count, zero);
        launch::when(b, has_terms, starts, |b| {
            let carried = [starts, &fetch_all(b, zero)].concat();
            let results = b.for_loop(zero, count, depth, &carried, |b, first_term, carried| {
                let (sums, fetched) = carried.split_at(starts.len());
                let slots = fetches.iter().flat_map(|fetch| fetch.slots.iter().map(|&slot| (fetch.buffer, slot)));
                slots.zip(fetched).for_each(|((buffer, slot), &value)| b.store(value, buffer, &[slot]));
                launch::barrier(b);
                let next_term = b.addi(first_term, depth);
                let (fetched, left) = (fetch_all(b, next_term), b.subi(count, first_term));
                let terms = if terms.is_multiple_of(b, self.tiling.depth) { depth } else { b.minsi(left, depth) };
                let sums = take_in(b, &Slices { buffers, terms }, sums);
                launch::barrier(b);
                sums.into_iter().chain(fetched).collect()
            });
            results[..starts.len()].into()
        })
    }

    /// The thread's share of a factor's slice. Neighbouring threads fetch neighbouring runs.
    fn fetches<'a>(&self, b: &mut Builder, factor: &'a Factor, buffer: Value) -> Vec<Fetch<'a>> {
        let (share, strides) = (self.tiling.share_of(factor), self.product.multiplier.strides(factor));
        let (along, line) = match factor.is_along_terms {
            true => (&self.product.terms, self.tiling.depth),
            false => (&self.product.sides[factor.side], self.tiling.lengths[factor.side]),
        };
        let has_vectors = along.loops.last().is_some_and(|&it| launch::has_vectors(b, self.kernel, &factor.access, it));
        let run = if has_vectors && share % RUN == 0 { RUN } else { 1 };
        let fetch = |turn| {
            let number = b.add_const(self.thread, turn * self.tiling.threads);
            let (across, runs) = launch::divide(b, number, line / run);
            let along = b.mul_const(runs, run);
            let (within, term) = if factor.is_along_terms { (across, along) } else { (along, across) };
            let side = self.counters(b, factor.side, within, if factor.is_along_terms { 1 } else { run });
            let start = factor.access.at.advance(b, factor.access.at.offset, &[side, self.batch.clone()].concat());
            let first = b.mul_const(within, strides[0]);
            let (first, step) =
                (launch::offset(b, term, strides[1], first), strides[usize::from(factor.is_along_terms)]);
            let slots = (0..run).map(|element| b.add_const(first, element * step)).collect();
            Fetch { factor, run, start, term, buffer, slots }
        };
        (0..share / run).map(fetch).collect()
    }

    /// Loads a run for the slice that starts at `first_term`. Past the last term it loads that again.
    fn fetch(&self, b: &mut Builder, fetch: &Fetch, first_term: Value) -> Values {
        let (terms, access) = (&self.product.terms, &fetch.factor.access);
        let run_of_terms = if fetch.factor.is_along_terms { fetch.run } else { 1 };
        let (wanted, last) = (b.addi(first_term, fetch.term), terms.count.plus(b, (-run_of_terms).into()).value(b));
        let term = b.minsi(wanted, last);
        let counters = terms.counters(b, self.kernel, term);
        let first = access.at.advance(b, fetch.start, &counters).value(b);
        let is_padded = self.product.multiplier.needs_padding() && !terms.count.is_multiple_of(b, self.tiling.depth);
        let load = |element| {
            let position = b.add_const(first, element);
            let value = b.load(access.buffer, &[position]);
            if !is_padded {
                return value;
            }
            let (exists, zero) = (b.cmpi(CmpIPredicate::Sle, wanted, last), b.const_zero(b.ty(value)));
            b.select(exists, value, zero)
        };
        (0..fetch.run).map(load).collect()
    }
}
