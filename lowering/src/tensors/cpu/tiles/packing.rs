//! Copies an operand into panels, in the order in which a tile reads it: for each panel, one
//! tile's width of lanes for each step of the reduction. The last panel is padded with zeros.
//! Where a step takes two terms, each lane has both side by side.
//!
//! A constant is packed when compiling, and anything else before the tiles run.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::{self, Mixed, MixedList};
use spirula_dialects::vector;
use spirula_ir::prelude::*;

use super::constants::{Constants, Order};
use super::{TilePlan, piece};
use crate::tensors::bufferize::allocate;
use crate::tensors::cpu::nests::{LANES, enter, enter_loops};
use crate::tensors::cpu::transpose::{self, Matrix, transpose};
use crate::tensors::kernel::{AffineAccess, Kernel, Linear};

/// So many steps of a panel are copied at a time: a cache line of a source that lies across it.
const COPIED_STEPS: i64 = 16;

/// An operand in panels.
pub(crate) struct Panels {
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
    kernel.loops[plan.column].size.div_ceil(b, plan.width())
}

/// The first column of a panel, and how many it has.
pub(super) fn columns_of(b: &mut Builder, kernel: &Kernel, plan: &TilePlan, panel: Value) -> (Value, Value) {
    let size = kernel.loops[plan.column].size;
    if !plan.overlaps_panels {
        return piece(b, panel, plan.width(), size);
    }
    let first = b.mul_const(panel, plan.width());
    (b.with_const(IntOp::MinS, first, size.number() - plan.width()), b.const_index(plan.width()))
}

impl Panels {
    /// Makes the buffer. With `constants` it is filled too, and otherwise [`fill`](Self::fill) does that.
    pub fn new(
        b: &mut Builder,
        kernel: &Kernel,
        access: &AffineAccess,
        plan: &TilePlan,
        constants: Option<&mut Constants>,
    ) -> Panels {
        let parallel = kernel.parallel_loops().filter(|&each| each != plan.column).chain([plan.column]);
        let order: Vec<usize> =
            parallel.chain(kernel.reduction_loops()).filter(|&each| access.at.depends_on(each)).collect();
        let mut at = Linear { offset: 0.into(), strides: MixedList::from_elem(0.into(), kernel.loops.len()) };
        let mut sizes = MixedList::from_elem(plan.width().into(), 1);
        let mut length = sizes[0];
        for &each in order.iter().rev() {
            let size = if each == plan.column { panel_count(b, kernel, plan) } else { kernel.loops[each].size };
            (at.strides[each], length) = (length, length.times(b, size));
            sizes.insert(0, size);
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
                    Order {
                        offset: access.at.offset.number(),
                        steps,
                        column,
                        width: plan.width(),
                        terms: plan.terms_per_step,
                        overlaps: plan.overlaps_panels,
                    },
                    ty,
                )
            }
            None => {
                // With its sizes apart, the allocation's check sees if their product overflows.
                let (shape, sizes) = shapes::unmix(&sizes);
                let ty = b.memref_type(&shape, element, None, None);
                let buffer = allocate(b, ty, &sizes);
                memref::collapse_shape(b, buffer, std::slice::from_ref(&(0..shape.len())))
            }
        };
        Panels { buffer, at, order, is_constant }
    }

    /// Builds the loops that copy `source`, which is flat.
    pub fn fill(&self, b: &mut Builder, kernel: &Kernel, source: &AffineAccess, plan: &TilePlan) {
        let step_loop = self.order.last().copied().filter(|&each| each != plan.column);
        let steps = step_loop.map_or(1.into(), |each| kernel.loops[each].size);
        let is_across = step_loop.is_some_and(|each| source.at.strides[each] == 1.into());
        b.at(b.point, |b| {
            let others = self.order.iter().copied().filter(|&each| each != plan.column && Some(each) != step_loop);
            let mut counters = enter_loops(b, kernel, others, Parallelism::THREADS_ONLY);
            // The inner of these two loops goes along the source's rows.
            let mut sizes = [steps.div_ceil(b, COPIED_STEPS), panel_count(b, kernel, plan)];
            sizes.rotate_left(usize::from(is_across));
            let mut nth = sizes.map(|size| enter(b, 0, size, Parallelism::THREADS_ONLY));
            nth.rotate_left(usize::from(is_across));
            let ((first_step, steps), (first_column, columns)) =
                (piece(b, nth[0], COPIED_STEPS, steps), columns_of(b, kernel, plan, nth[1]));
            counters.extend(step_loop.map(|each| (each, first_step)));
            let [from, to] = [(&source.at, first_column), (&self.at, nth[1])]
                .map(|(at, column)| at.value(b, &[&counters[..], &[(plan.column, column)]].concat()));
            let target = Matrix { buffer: self.buffer, start: to, row_stride: plan.width().into() };
            let by_element = |b: &mut Builder| {
                let row_stride = step_loop.map_or(0.into(), |each| source.at.strides[each]);
                let rows = Matrix { buffer: source.buffer, start: from, row_stride };
                b.at(b.point, |b| {
                    copy_block(b, (rows, source.at.strides[plan.column]), [steps, columns], target, plan)
                });
                Values::new()
            };
            let is_square = transpose::side(b, self.buffer).is_some_and(|side| plan.width() % side == 0);
            if !(is_across && is_square) {
                by_element(b);
                return;
            }
            let is_whole = [(steps, COPIED_STEPS), (columns, plan.width())]
                .map(|(size, whole)| b.with_const(CmpIPredicate::Eq, size, whole));
            let is_whole = b.andi(is_whole[0], is_whole[1]);
            let by_square = |b: &mut Builder| {
                let columns = Matrix { buffer: source.buffer, start: from, row_stride: source.at.strides[plan.column] };
                transpose(b, columns, [plan.width(), COPIED_STEPS], target);
                Values::new()
            };
            b.if_else(is_whole, &[], by_square, by_element);
        });
    }
}

/// Copies some steps of a panel from rows whose elements are `column_stride` apart.
fn copy_block(
    b: &mut Builder,
    (source, column_stride): (Matrix, Mixed),
    [steps, columns]: [Value; 2],
    target: Matrix,
    plan: &TilePlan,
) {
    let step = enter(b, 0, steps, Parallelism::SERIAL);
    // The second term of a pair lies one after the first, and not a whole width after it.
    let term = b.with_const(IntOp::And, step, plan.terms_per_step - 1);
    let first_of_pair = b.subi(step, term);
    let line = target.position(b, first_of_pair.into(), term.into());
    // No integer is slow to compute with, so what pads pairs does not matter.
    if b.constant_int(columns) != Some(plan.width()) && plan.terms_per_step == 1 {
        let element = b.element_type(b.ty(target.buffer));
        let ty = b.vector_type(&[plan.width()], element);
        let zeros = b.const_zero(ty);
        vector::Store::build(b, zeros, target.buffer, &[line]);
    }
    let row = source.position(b, step.into(), 0.into());
    let lane = enter(b, 0, columns, LANES);
    let [from, to] = [(row, column_stride), (line, plan.terms_per_step.into())].map(|(start, stride)| {
        let distance = stride.times(b, lane.into()).value(b);
        b.addi(start, distance)
    });
    let element = b.load(source.buffer, &[from]);
    b.store(element, target.buffer, &[to]);
}
