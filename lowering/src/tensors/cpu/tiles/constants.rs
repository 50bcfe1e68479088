//! Packs constant operands when compiling, into globals that take the place of theirs.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::{memref, rt};
use spirula_ir::prelude::*;

use crate::tensors::constants::define_global;
use crate::tensors::kernel::{AffineAccess, Kernel, allocation_of};
use crate::tensors::plan::erase_if_unused;

/// The order in which the elements of a constant are packed.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Order {
    pub offset: i64,
    /// The size and the stride of each loop, outermost first.
    pub steps: Vec<(i64, i64)>,
    /// Which of those is cut into panels.
    pub column: usize,
    pub width: i64,
    /// How many consecutive steps each lane has side by side.
    pub terms: i64,
    /// Whether the last panel is moved back to be whole.
    pub overlaps: bool,
}

impl Order {
    /// Packs elements of `BYTES` bytes into a target that holds zeros.
    fn pack<const BYTES: usize>(&self, source: &[u8], target: &mut [u8]) {
        let (source, _) = source.as_chunks::<BYTES>();
        let (columns, lane_stride) = self.steps[self.column];
        let starts = |steps: &[(i64, i64)]| {
            let extend = |starts: Vec<i64>, &(size, stride): &(i64, i64)| {
                starts.into_iter().flat_map(|start| (0..size).map(move |index| start + index * stride)).collect()
            };
            steps.iter().fold(vec![0], extend)
        };
        let within_panel = starts(&self.steps[self.column + 1..]);
        let (width, terms) = (self.width as usize, self.terms as usize);
        let mut lines = target.as_chunks_mut::<BYTES>().0.chunks_exact_mut(width * terms);
        for outer in starts(&self.steps[..self.column]) {
            for first in (0..columns).step_by(width) {
                let first = if self.overlaps { first.min(columns - self.width) } else { first };
                let (start, count) = (self.offset + outer + first * lane_stride, width.min((columns - first) as usize));
                for (steps, line) in within_panel.chunks(terms).zip(&mut lines) {
                    for (term, step) in steps.iter().enumerate() {
                        for lane in 0..count {
                            line[lane * terms + term] = source[(start + step + lane as i64 * lane_stride) as usize];
                        }
                    }
                }
            }
        }
    }
}

/// The constant globals that have been packed.
#[derive(Default)]
pub(crate) struct Constants {
    symbols: SymbolTables,
    packed: FxHashMap<(Op, Order), Name>,
}

impl Constants {
    /// The constant global that a buffer shows, and its elements.
    fn data(&mut self, m: &Module, buffer: Value) -> Option<(memref::Global, DenseElements)> {
        let reference = m.defined_by::<memref::GetGlobal>(allocation_of(m, buffer))?;
        let global = m.cast::<memref::Global>(self.symbols.lookup(m, reference, &[reference.name(m)])?)?;
        let is_fixed = global.constant(m) && m.is_row_major(global.ty(m));
        Some((global, m.densify(global.initial_value(m).filter(|_| is_fixed)?, 0)?))
    }

    /// Whether all that an access reads is known now, and is not repeated much by packing it.
    pub fn can_pack(&mut self, m: &Module, kernel: &Kernel, access: &AffineAccess) -> bool {
        let Some((_, elements)) = self.data(m, access.buffer).filter(|(_, it)| !it.is_splat()) else { return false };
        let (count, offset) = ((elements.bytes().len() / elements.stride()) as i64, access.at.offset.number());
        // The checks that come before the kernel have not run yet.
        let extend = |(first, last): (i64, i64), each: usize| {
            let [size, stride] = [kernel.loops[each].size, access.at.strides[each]]
                .map(|it| Some(it.number()).filter(|&it| it != DYNAMIC));
            let reach = (size? - 1).checked_mul(stride?)?;
            Some((first.checked_add(reach.min(0))?, last.checked_add(reach.max(0))?))
        };
        let extent =
            (0..kernel.loops.len()).filter(|&each| access.at.depends_on(each)).try_fold((offset, offset), extend);
        matches!(elements.stride(), 1 | 2 | 4 | 8)
            && extent.is_some_and(|(first, last)| 0 <= first && last < count)
            && kernel.footprint(access) <= count
    }

    /// Erases the private globals that only packing has read, and lets go of their data.
    pub fn erase_originals(self, m: &mut Module, root: Op) {
        let mut unread: FxHashSet<Op> = self.packed.into_keys().map(|(global, _)| global).collect();
        let mut symbols = self.symbols;
        for reference in if unread.is_empty() { Vec::new() } else { m.find_all::<memref::GetGlobal>(root) } {
            erase_if_unused(m, reference.0);
            if !m.is_erased(reference) {
                symbols.lookup(m, reference, &[reference.name(m)]).map(|global| unread.remove(&global));
            }
        }
        let resource = |m: &Module, attr: Attr| {
            if let AttrData::Resource { key, .. } = *m.attr_data(attr) { Some(key) } else { None }
        };
        let mut released = FxHashSet::default();
        for global in unread {
            if m.attr(global, rt::READ_ONLY).is_some() {
                released.extend(memref::Global(global).initial_value(m).and_then(|value| resource(m, value)));
                m.erase(global);
            }
        }
        for op in m.descendants(m.root()).filter(|_| !released.is_empty()).collect::<Vec<_>>() {
            m.slots(op)
                .iter()
                .flatten()
                .filter_map(|&attr| resource(m, attr))
                .for_each(|key| _ = released.remove(&key));
        }
        released.into_iter().for_each(|key| _ = m.remove_resource(key));
    }

    pub(super) fn packed(&mut self, b: &mut Builder, buffer: Value, order: Order, ty: Type) -> Value {
        let (global, elements) = self.data(b, buffer).expect("the operand is constant");
        let name = *self.packed.entry((global.0, order)).or_insert_with_key(|(_, order)| {
            let length = b.element_count(ty).expect("a constant has a static size");
            let pack = match elements.stride() {
                1 => Order::pack::<1>,
                2 => Order::pack::<2>,
                4 => Order::pack::<4>,
                _ => Order::pack::<8>,
            };
            let data =
                Blob::aligned(length as usize * elements.stride(), |target| pack(order, elements.bytes(), target));
            let element = b.element_type(ty);
            let tensor = b.tensor_type(&[length], element);
            let (value, name) = (b.add_resource("packed", tensor, data), b.name("__packed"));
            let table = b.enclosing_symbol_table(global).expect("globals lie in modules");
            let packed = b.at(b.after(global), |b| define_global(b, name, ty, value));
            self.symbols.of(b, table).insert(b, packed)
        });
        memref::GetGlobal::build(b, name, ty).result(b)
    }
}
