//! One tile: where its operands lie, and the steps that its registers take.

use rustc_hash::FxHashMap;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::Operation;
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::{Mixed, MixedList};
use spirula_dialects::vector::{self, VectorBuild};
use spirula_ir::prelude::*;

use super::{TilePlan, digits, sizes};
use crate::tensors::cpu::nests::{self, LANES, enter};
use crate::tensors::cpu::transpose::{self, Matrix};
use crate::tensors::cpu::widen;
use crate::tensors::kernel::{AffineAccess, Counters, Kernel, Linear, Source};

/// So many steps share their address arithmetic and one branch.
const UNROLLED_STEPS: i64 = 4;
/// A loop of at most so many steps, such as a window's row, is unrolled whole.
const MAX_UNROLLED_STEPS: i64 = 7;

/// The rows of one tile, as positions in the run of loops that it goes across.
pub(super) struct Rows {
    /// The position of the tile's first row.
    first: Value,
    /// Which of the tile's rows are its own to store.
    own: [Value; 2],
    /// The last position, if rows may lie past it.
    limit: Option<Value>,
}

impl Rows {
    pub fn new(b: &mut Builder, plan: &TilePlan, run_length: Mixed, tile: Value) -> Rows {
        let (first, zero, all) = (b.mul_const(tile, plan.rows), b.const_index(0), b.const_index(plan.rows));
        match run_length {
            Mixed::Static(length) if length % plan.rows == 0 => Rows { first, own: [zero, all], limit: None },
            Mixed::Static(length) => {
                let latest = b.const_index(length - plan.rows);
                let shifted = b.minsi(first, latest);
                Rows { first: shifted, own: [b.subi(first, shifted), all], limit: None }
            }
            Mixed::Dynamic(length) => {
                let left = b.subi(length, first);
                Rows { first, own: [zero, b.minsi(left, all)], limit: Some(b.add_const(length, -1)) }
            }
        }
    }

    /// The counters of the run's loops for a row of the tile.
    fn counters(&self, b: &mut Builder, kernel: &Kernel, plan: &TilePlan, row: Value, is_own: bool) -> Counters {
        let (position, run) = (b.addi(self.first, row), plan.split_rows().1);
        let position = self.limit.filter(|_| !is_own).map_or(position, |limit| b.minsi(position, limit));
        run.iter().copied().zip(digits(b, position, &sizes(kernel, run))).collect()
    }
}

/// One operand of a tile.
pub(super) struct Stream {
    buffer: Value,
    at: Linear,
    is_packed: bool,
    /// Its position in the first panel, at the first step.
    start: Mixed,
    /// What each row adds to that; just one entry if they all read the same.
    rows: MixedList,
}

impl Stream {
    pub fn new(
        b: &mut Builder,
        kernel: &Kernel,
        plan: &TilePlan,
        (AffineAccess { buffer, at }, is_packed): (AffineAccess, bool),
        outer: &Counters,
        rows: &Rows,
    ) -> Stream {
        let mut start = at.advance(b, at.offset, outer);
        let distances = match *plan.split_rows().1 {
            ref run if !run.iter().any(|&each| at.depends_on(each)) => MixedList::from_elem(0.into(), 1),
            [only] if rows.limit.is_none() => {
                start = at.advance(b, start, &[(only, rows.first)]);
                (0..plan.rows).map(|row| at.strides[only].times(b, row.into())).collect()
            }
            _ => {
                let distance = |row: i64| {
                    let row = b.const_index(row);
                    let counters = rows.counters(b, kernel, plan, row, false);
                    at.advance(b, 0.into(), &counters)
                };
                (0..plan.rows).map(distance).collect()
            }
        };
        Stream { buffer, at, is_packed, start, rows: distances }
    }
}

pub(super) struct Tile<'a> {
    pub kernel: &'a Kernel,
    pub plan: &'a TilePlan,
    /// The counters of the loops that select the tile, but for its run and its panel.
    pub outer: Counters,
    pub rows: Rows,
    pub panel: Value,
    /// The panel's first column, and how many it has.
    pub columns: (Value, Value),
    pub streams: Vec<Stream>,
    /// The buffer and the position where the registers wait, and where scalar code finds them. Later
    /// passes widen that code again.
    pub spill: (Value, Value),
    /// The body of the loop over pieces of work.
    pub task: Block,
}

/// A tile's results in memory, with the strides of its rows and its columns.
#[derive(Clone, Copy)]
struct Results {
    buffer: Value,
    start: Value,
    strides: [i64; 2],
}

impl Tile<'_> {
    fn register_type(&self, b: &mut Builder) -> Type {
        let element = b.element_type(b.ty(self.spill.0));
        b.vector_type(&[self.plan.lanes], element)
    }

    /// The registers before the first step.
    pub fn start(&self, b: &mut Builder) -> Values {
        let (ty, count) = (self.register_type(b), (self.plan.rows * self.plan.vectors) as usize);
        if let Some(Source::Scalar(start)) = self.kernel.starts[0] {
            return Values::from_elem(b.broadcast(start, ty), count);
        }
        // A lane that has no result must not hold a number that is slow to compute with.
        if self.plan.has_edge(self.kernel) || self.rows.own.iter().any(|&it| b.constant(it).is_none()) {
            let zeros = b.const_zero(ty);
            self.spill(b, &vec![zeros; count]);
        }
        let is_crosswise = matches!(&self.kernel.starts[0], Some(Source::Element(it)) if self.plan.lies_along_rows(it));
        let store = |b: &mut Builder, counters: &[(usize, Value)], place| {
            let start = self.kernel.start(b, counters)[0].expect("a reduction has a start");
            b.store(start, self.spill.0, &[place]);
        };
        self.for_each_result(b, self.spilled(), is_crosswise, store);
        self.reload(b)
    }

    /// Runs the reductions; of the innermost, only the first step and the count in `steps` if that is given.
    pub fn reduce(&self, b: &mut Builder, steps: Option<(Value, Value)>, so_far: &[Value]) -> Values {
        let (kernel, last) = (self.kernel, self.kernel.loops.len() - 1);
        let (first_step, count) = steps.unwrap_or_else(|| (b.const_index(0), kernel.loops[last].size.value(b)));
        let origin = |stream: &Stream| {
            let column = if stream.is_packed { self.panel } else { self.columns.0 };
            stream.at.advance(b, stream.start, &[(self.plan.column, column), (last, first_step)])
        };
        let (origins, masks) = (MixedList::from_iter(self.streams.iter().map(origin)), self.masks(b));
        nests::reduce(b, kernel, kernel.reduction_loops().start..last, &[], so_far, &|b, counters, so_far| {
            let advance = |(stream, &origin): (&Stream, &Mixed)| stream.at.advance(b, origin, counters);
            let origins: MixedList = self.streams.iter().zip(&origins).map(advance).collect();
            self.innermost_loop(b, count, &origins, &masks, so_far)
        })
    }

    /// Runs the epilogue on the results, which must have been spilled.
    pub fn finish(&self, b: &mut Builder) {
        let (plan, mut results) = (self.plan, self.spilled());
        // A tile has fewer rows than a register has lanes, which costs a math function more than scattering would.
        let is_function = |op| matches!(Operation::of(b, op, 0), Some(Operation::Function(_)));
        let has_function = self.kernel.epilogue.as_ref().is_some_and(|it| b.ops(it.body).any(is_function));
        let is_crosswise = !has_function && self.kernel.stores().all(|store| plan.lies_along_rows(store));
        let side = transpose::side(b, self.spill.0).filter(|side| plan.rows % side == 0 && plan.width() % side == 0);
        if is_crosswise && side.is_some() {
            let element = b.element_type(b.ty(self.spill.0));
            let ty = b.memref_type(&[plan.rows * plan.width()], element, None, None);
            let (buffer, start) = (b.at(b.start_of(self.task), |b| b.alloca(ty, &[])), b.const_index(0));
            let source = Matrix { buffer: self.spill.0, start: self.spill.1, row_stride: plan.width().into() };
            let target = Matrix { buffer, start, row_stride: plan.rows.into() };
            transpose::transpose(b, source, [plan.rows, plan.width()], target);
            results = Results { buffer, start, strides: [1, plan.rows] };
        }
        self.for_each_result(b, results, is_crosswise, |b, counters, place| {
            let result = b.load(results.buffer, &[place]);
            self.kernel.finish(b, counters, &[result]);
        });
    }

    pub fn spill(&self, b: &mut Builder, registers: &[Value]) {
        for (register, &vector) in (0..).zip(registers) {
            let place = b.add_const(self.spill.1, register * self.plan.lanes);
            b.vector_store(vector, self.spill.0, &[place]);
        }
    }

    pub fn reload(&self, b: &mut Builder) -> Values {
        let ty = self.register_type(b);
        let reload = |register: i64| {
            let place = b.add_const(self.spill.1, register * self.plan.lanes);
            b.vector_load(ty, self.spill.0, &[place])
        };
        (0..self.plan.rows * self.plan.vectors).map(reload).collect()
    }

    fn spilled(&self) -> Results {
        Results { buffer: self.spill.0, start: self.spill.1, strides: [self.plan.width(), 1] }
    }

    /// Builds loops over the tile's own results, with lanes along a row or else `crosswise`. `body` gets a result's
    /// counters, and its place among `results`.
    fn for_each_result(
        &self,
        b: &mut Builder,
        Results { start, strides, .. }: Results,
        is_crosswise: bool,
        body: impl FnOnce(&mut Builder, &[(usize, Value)], Value),
    ) {
        b.at(b.point, |b| {
            let outer_column = is_crosswise.then(|| enter(b, 0, self.columns.1, Parallelism::SERIAL));
            let row =
                enter(b, self.rows.own[0], self.rows.own[1], if is_crosswise { LANES } else { Parallelism::SERIAL });
            let mut counters = self.outer.clone();
            counters.extend(self.rows.counters(b, self.kernel, self.plan, row, true));
            let row_start = b.mul_const(row, strides[0]);
            let row_start = b.addi(start, row_start);
            let column = outer_column.unwrap_or_else(|| enter(b, 0, self.columns.1, LANES));
            counters.extend([(self.plan.column, self.columns.0), (self.plan.column, column)]);
            let distance = b.mul_const(column, strides[1]);
            let place = b.addi(row_start, distance);
            body(b, &counters, place);
        });
    }

    /// The lanes of each vector that exist, if an operand that is not padded may lack some.
    fn masks(&self, b: &mut Builder) -> Values {
        let plan = self.plan;
        let is_unpadded = |stream: &Stream| !stream.is_packed && stream.at.depends_on(plan.column);
        let needed = if plan.has_edge(self.kernel) && self.streams.iter().any(is_unpadded) { plan.vectors } else { 0 };
        let mask = |vector: i64| {
            let (count, ty) =
                (b.add_const(self.columns.1, -vector * plan.lanes), b.vector_type(&[plan.lanes], Type::I1));
            vector::CreateMask::build(b, &[count], ty).result(b)
        };
        (0..needed).map(mask).collect()
    }

    fn innermost_loop(
        &self,
        b: &mut Builder,
        count: Value,
        origins: &[Mixed],
        masks: &[Value],
        so_far: &[Value],
    ) -> Values {
        let (each, terms) = (self.kernel.loops.len() - 1, self.plan.terms_per_step);
        let unrolled =
            b.constant_int(count).filter(|count| (1..=MAX_UNROLLED_STEPS).contains(count)).unwrap_or(UNROLLED_STEPS);
        // Where one row's next operand is another's present one, unrolled steps would keep it in a register that the
        // tile needs.
        let slides = |stream: &Stream| {
            let [distance, stride] =
                [stream.rows.get(1).map_or(DYNAMIC, |it| it.number()), stream.at.strides[each].number()];
            !stream.at.depends_on(self.plan.column)
                && (1..unrolled).any(|ahead| distance != DYNAMIC && stride.checked_mul(ahead) == Some(distance))
        };
        let unrolled = if self.streams.iter().any(slides) { terms } else { unrolled };
        let (zero, step) = (b.const_index(0), b.const_index(unrolled));
        let left_over = b.remui(count, step);
        let whole = b.subi(count, left_over);
        let mut so_far = Values::from(so_far);
        for (start, end, stride) in [(zero, whole, unrolled), (whole, count, terms)] {
            if b.constant_int(start).is_some() && b.constant_int(start) == b.constant_int(end) {
                continue;
            }
            let step = b.const_index(stride);
            so_far = b.for_loop(start, end, step, &so_far, |b, counter, so_far| {
                let at_counter = |(stream, &origin): (&Stream, &Mixed)| {
                    let position = stream.at.advance(b, origin, &[(each, counter)]);
                    stream.rows.iter().map(|&row| position.plus(b, row)).collect()
                };
                let rows: Vec<MixedList> = self.streams.iter().zip(origins).map(at_counter).collect();
                let steps = (0..stride).step_by(terms as usize);
                steps.fold(so_far.into(), |so_far: Values, ahead| self.step(b, &rows, ahead, masks, &so_far))
            });
        }
        so_far
    }

    /// One step of all registers, `ahead` terms after the one whose positions are in `rows`.
    fn step(&self, b: &mut Builder, rows: &[MixedList], ahead: i64, masks: &[Value], so_far: &[Value]) -> Values {
        let (plan, each) = (self.plan, self.kernel.loops.len() - 1);
        // Each operand is loaded just before its first use, so few are live at once.
        let mut loaded = FxHashMap::default();
        let mut next = Values::new();
        for (register, &so_far) in so_far.iter().enumerate() {
            let operand = |(position, stream): (usize, &Stream)| {
                let row = (register / plan.vectors as usize).min(stream.rows.len() - 1);
                let vector = stream.at.depends_on(plan.column).then_some(register % plan.vectors as usize);
                *loaded.entry((position, row, vector)).or_insert_with(|| {
                    let later = stream.at.strides[each].times(b, ahead.into());
                    let distance =
                        later.plus(b, (vector.unwrap_or(0) as i64 * plan.lanes * plan.terms_per_step).into());
                    let place = rows[position][row].plus(b, distance).value(b);
                    let mask = vector.and_then(|vector| masks.get(vector)).filter(|_| !stream.is_packed);
                    self.load(b, stream, place, mask.copied())
                })
            };
            let operands: Values = self.streams.iter().enumerate().map(operand).collect();
            next.push(match plan.terms_per_step {
                1 => widen::step(b, self.kernel, plan.lanes, &operands, &[so_far])[0],
                _ => self.add_pairs(b, &operands, so_far),
            });
        }
        next
    }

    /// What one register needs of an operand for one step. It is a scalar if all lanes need the same one.
    fn load(&self, b: &mut Builder, stream: &Stream, place: Value, mask: Option<Value>) -> Value {
        let (terms, by_lane) = (self.plan.terms_per_step, stream.at.depends_on(self.plan.column));
        let element = b.element_type(b.ty(stream.buffer));
        let ty = b.vector_type(&[if by_lane { self.plan.lanes * terms } else { terms }], element);
        match mask {
            Some(mask) => {
                let zeros = b.const_zero(ty);
                b.masked_load(stream.buffer, &[place], mask, zeros)
            }
            None if by_lane => b.vector_load(ty, stream.buffer, &[place]),
            None if terms == 1 => b.load(stream.buffer, &[place]),
            None => {
                let (pair, bits) = (b.vector_load(ty, stream.buffer, &[place]), b.bit_width(element).unwrap_or(0));
                let both = b.int_type(2 * bits);
                let [one, spread] = [1, self.plan.lanes].map(|lanes| b.vector_type(&[lanes], both));
                let (joined, ty) = (b.vector_bitcast(pair, one), b.vector_type(&[terms * self.plan.lanes], element));
                let pairs = b.broadcast(joined, spread);
                b.vector_bitcast(pairs, ty)
            }
        }
    }

    /// Adds two neighbouring terms to each lane, in the form of a dot-product instruction.
    fn add_pairs(&self, b: &mut Builder, operands: &[Value], so_far: Value) -> Value {
        let ty = b.vector_type(&[2 * self.plan.lanes], Type::I32);
        let zeros = b.const_zero(ty);
        let terms = widen::step(b, self.kernel, 2 * self.plan.lanes, operands, &[zeros])[0];
        let [even, odd] = [0, 1]
            .map(|first| b.shuffle(terms, terms, &Ints::from_iter((0..self.plan.lanes).map(|lane| 2 * lane + first))));
        let pairs = b.addi(even, odd);
        b.addi(so_far, pairs)
    }
}
