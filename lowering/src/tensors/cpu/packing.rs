//! Copies an operand into panels, in the order in which a tile reads it: for each panel, one
//! tile's width of lanes for each step of the reduction. The last panel is padded with zeros.
//!
//! A constant is packed when compiling, and anything else before the tiles run.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::rt::{self, Parallelism};
use spirula_dialects::shapes::{self, Mixed, MixedList};
use spirula_dialects::vector;
use spirula_ir::prelude::*;

use super::nests::{enter, enter_loops};
use super::tile_plan::TilePlan;
use crate::tensors::bufferize::allocate;
use crate::tensors::constants::define_global;
use crate::tensors::kernel::{Access, Kernel, Linear, allocation_of};
use crate::tensors::plan::erase_if_unused;

/// An operand in panels.
pub(super) struct Panels {
    /// Of one dimension.
    pub buffer: Value,
    /// The first lane's position. The stride of the column loop is that from one panel to the next.
    pub at: Linear,
    /// The loops that the operand depends on, outermost first.
    order: Vec<usize>,
    pub is_constant: bool,
}

/// How many panels a tile's columns make.
pub(super) fn panel_count(b: &mut Builder, kernel: &Kernel, plan: &TilePlan) -> Mixed {
    divide_up(b, kernel.loops[plan.column].size, plan.width())
}

pub(super) fn divide_up(b: &mut Builder, dividend: Mixed, divisor: i64) -> Mixed {
    let (raised, divisor) = (dividend.plus(b, (divisor - 1).into()).value(b), b.const_index(divisor));
    let quotient = b.divui(raised, divisor);
    b.constant_int(quotient).map_or(quotient.into(), Mixed::Static)
}

/// The first column of a panel, and how many it has.
pub(super) fn columns_of(b: &mut Builder, kernel: &Kernel, plan: &TilePlan, panel: Value) -> (Value, Value) {
    let (first, width) = (b.mul_const(panel, plan.width()), b.const_index(plan.width()));
    if !plan.has_edge(kernel) {
        return (first, width);
    }
    let size = kernel.loops[plan.column].size.value(b);
    let left = b.subi(size, first);
    (first, b.minsi(left, width))
}

impl Panels {
    /// Makes the buffer. With `constants` it is filled too, and otherwise [`fill`](Self::fill) does that.
    pub fn new(
        b: &mut Builder,
        kernel: &Kernel,
        access: &Access,
        plan: &TilePlan,
        constants: Option<&mut Constants>,
    ) -> Panels {
        let parallel = kernel.parallel_loops().filter(|&each| each != plan.column).chain([plan.column]);
        let order: Vec<usize> =
            parallel.chain(kernel.reduction_loops()).filter(|&each| access.at.depends_on(each)).collect();
        let mut at = Linear { offset: 0.into(), strides: MixedList::from_elem(0.into(), kernel.loops.len()) };
        let mut length = Mixed::Static(plan.width());
        for &each in order.iter().rev() {
            let size = if each == plan.column { panel_count(b, kernel, plan) } else { kernel.loops[each].size };
            (at.strides[each], length) = (length, length.times(b, size));
        }
        let element = b.element_type(b.ty(access.buffer));
        let ty = b.memref_type(&[length.number()], element, None, None);
        let is_constant = constants.is_some();
        let buffer = match constants {
            Some(constants) => {
                let steps =
                    order.iter().map(|&each| (kernel.likely_size(each), access.at.strides[each].number())).collect();
                let column =
                    order.iter().position(|&each| each == plan.column).expect("a packed operand varies by lane");
                constants.packed(
                    b,
                    access.buffer,
                    Order { offset: access.at.offset.number(), steps, column, width: plan.width() },
                    ty,
                )
            }
            None => allocate(b, ty, &shapes::unmix(&[length]).1),
        };
        Panels { buffer, at, order, is_constant }
    }

    /// Builds the loops that copy `source`, which is flat.
    pub fn fill(&self, b: &mut Builder, kernel: &Kernel, source: &Access, plan: &TilePlan) {
        let column = self.order.iter().position(|&each| each == plan.column).expect("a packed operand varies by lane");
        b.at(b.point, |b| {
            let mut counters = enter_loops(b, kernel, self.order[..column].iter().copied(), Parallelism::THREADS_ONLY);
            let panels = panel_count(b, kernel, plan);
            let panel = enter(b, 0, panels, Parallelism::THREADS_ONLY);
            let (first, count) = columns_of(b, kernel, plan, panel);
            counters.extend(enter_loops(
                b,
                kernel,
                self.order[column + 1..].iter().copied(),
                Parallelism::THREADS_ONLY,
            ));
            let start = self.at.value(b, &[&[(plan.column, panel)], &counters[..]].concat());
            if plan.has_edge(kernel) {
                let element = b.element_type(b.ty(self.buffer));
                let ty = b.vector_type(&[plan.width()], element);
                let zeros = b.const_zero(ty);
                vector::Store::build(b, zeros, self.buffer, &[start]);
            }
            let lane = enter(b, 0, count, Parallelism::lockstep(Parallelism::ANY_LANES));
            counters.extend([(plan.column, first), (plan.column, lane)]);
            let (from, to) = (source.at.value(b, &counters), b.addi(start, lane));
            let element = b.load(source.buffer, &[from]);
            b.store(element, self.buffer, &[to]);
        });
    }
}

/// The order in which the elements of a constant are packed.
#[derive(PartialEq, Eq, Hash)]
struct Order {
    offset: i64,
    /// The size and the stride of each loop, outermost first.
    steps: Vec<(i64, i64)>,
    /// Which of those is cut into panels.
    column: usize,
    width: i64,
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
        let mut lines = target.as_chunks_mut::<BYTES>().0.chunks_exact_mut(self.width as usize);
        for outer in starts(&self.steps[..self.column]) {
            for first in (0..columns).step_by(self.width as usize) {
                let (start, count) =
                    (self.offset + outer + first * lane_stride, self.width.min(columns - first) as usize);
                for (step, line) in within_panel.iter().zip(&mut lines) {
                    let mut position = start + step;
                    for lane in &mut line[..count] {
                        *lane = source[position as usize];
                        position += lane_stride;
                    }
                }
            }
        }
    }
}

/// The constant globals that have been packed.
#[derive(Default)]
pub(super) struct Constants {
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
    pub fn can_pack(&mut self, m: &Module, kernel: &Kernel, access: &Access) -> bool {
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

    fn packed(&mut self, b: &mut Builder, buffer: Value, order: Order, ty: Type) -> Value {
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
