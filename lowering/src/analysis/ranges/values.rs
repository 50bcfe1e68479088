//! What a value's definition says about it, wherever it is used.

use rustc_hash::FxHashMap;
use spirula_dialects::eval::{self, Cast, IntOp, Operation};
use spirula_dialects::shapes::{MAX_SIZE, Mixed};
use spirula_dialects::{gpu, memref, rt, scf};
use spirula_ir::prelude::*;

use super::{Atom, Interval, Linear, operand_factors};

/// How many definitions are followed from one value. It bounds the recursion, and covers the sum of a 9 by 9 window.
const REACH: u32 = 96;

/// How an atom is computed, as far as that bounds it.
#[derive(Clone, Debug)]
pub enum Form {
    /// The counter of a loop that compares as signed.
    Counter(scf::For),
    /// The lesser or the greater of two. If it is unsigned, that holds where both are not negative.
    Extreme {
        /// Whether it is the lesser.
        is_min: bool,
        /// Whether it compares as signed.
        is_signed: bool,
        /// The two.
        operands: [Value; 2],
    },
    /// One of two, by a condition.
    Select(Value, [Value; 2]),
    /// The dividend over the divisor, rounded down, where neither is negative.
    Quotient(Value, Linear),
    /// A number from 0 to the first sum, where neither sum is negative: a remainder, or masked bits.
    Reduced(Linear, Linear),
    /// The product of two values, where that fits their type.
    Product([Value; 2]),
    /// The sum, where that lies in the interval; elsewhere it wraps.
    Wrapping(Linear, Interval),
    /// Nothing is known but its interval.
    Opaque,
}

/// Finds and remembers the intervals and sums of integer values. It stays right while the program
/// is changed in ways that keep each value what it was.
pub struct Ranges {
    index_bits: u32,
    intervals: SideTable<Value, Option<(i64, i64)>>,
    sums: FxHashMap<Value, Linear>,
    depth: u32,
}

impl Default for Ranges {
    fn default() -> Ranges {
        Ranges::with_index_bits(64)
    }
}

/// Whether a value is a scalar integer that can be analysed.
pub(super) fn is_analysable(m: &Module, value: Value) -> bool {
    m.int_width(m.ty(value)).is_some_and(|width| (2..=64).contains(&width))
}

/// The loop that a value counts.
fn counted_loop(m: &Module, value: Value) -> Option<scf::For> {
    let Definition::Argument(block, 0) = m.definition(value) else { return None };
    m.cast(m.block_op(block)?)
}

impl Ranges {
    /// For a target whose `index` has this width. Its sizes and thread ids must fit as signed.
    pub fn with_index_bits(index_bits: u32) -> Ranges {
        Ranges { index_bits, intervals: SideTable::new(), sums: FxHashMap::default(), depth: 0 }
    }

    pub(super) fn width(&self, m: &Module, value: Value) -> Option<u32> {
        let ty = m.ty(value);
        if ty == Type::INDEX { Some(self.index_bits) } else { m.int_width(ty).filter(|_| is_analysable(m, value)) }
    }

    fn largest_index(&self) -> i128 {
        Interval::of_width(self.index_bits).high
    }

    /// The amount by which `value` is shifted, if it is a constant below its width.
    fn shift(&self, m: &Module, value: Value, amount: Value) -> Option<i64> {
        let width = self.width(m, value)?;
        m.constant_int(amount).filter(|shift| (0..width.into()).contains(shift))
    }

    fn deeper<T>(&mut self, find: impl FnOnce(&mut Ranges) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let found = if self.depth <= REACH { find(self) } else { None };
        self.depth -= 1;
        found
    }

    /// Call it when an atom is replaced by another value.
    pub fn forget_sums(&mut self) {
        self.sums = FxHashMap::default();
    }

    /// The signed values that a scalar integer of at most 64 bits may have.
    pub fn interval(&mut self, m: &Module, value: Value) -> Interval {
        if let Some((low, high)) = self.intervals[value] {
            return Interval::new(low, high);
        }
        let Some(width) = self.width(m, value) else {
            return Interval::of_width(if m.ty(value) == Type::I1 { 1 } else { 64 });
        };
        let whole = Interval::of_width(width);
        let constant = m.constant_int(value).map(|constant| Interval::new(constant, constant));
        let found = constant
            .or_else(|| self.deeper(|it| it.find_interval(m, value, width)))
            .filter(|it| it.is_within(whole))
            .unwrap_or(whole);
        self.intervals[value] = Some((found.low as i64, found.high as i64));
        found
    }

    /// Takes a scalar integer to lie in `bounds` too. Call it before asking about what is computed from that.
    pub fn assume_within(&mut self, m: &Module, value: Value, bounds: Interval) {
        let known = self.interval(m, value);
        let [low, high] = [known.low, known.high].map(|end| end.clamp(bounds.low, bounds.high) as i64);
        self.intervals[value] = Some((low, high));
    }

    fn find_interval(&mut self, m: &Module, value: Value, width: u32) -> Option<Interval> {
        if let Some(each) = counted_loop(m, value) {
            return self.counter_interval(m, each);
        }
        match eval::producer(m, value) {
            Some((Operation::Int(op), &[a, b])) => Interval::apply(op, self.interval(m, a), self.interval(m, b), width),
            Some((Operation::Int(IntOp::Abs), &[a])) => Some(self.interval(m, a).magnitudes()),
            Some((Operation::Select, &[_, a, b])) => Some(self.interval(m, a).hull(self.interval(m, b))),
            Some((Operation::Cast(cast), &[source])) => {
                let source_width = if m.ty(source) == Type::I1 { 1 } else { self.width(m, source)? };
                let source = self.interval(m, source);
                match cast {
                    Cast::ExtU | Cast::IndexU if source.low < 0 => Some(Interval::new(0, (1i128 << source_width) - 1)),
                    Cast::ExtU | Cast::IndexU | Cast::ExtS | Cast::IndexS | Cast::Trunc => Some(source),
                    _ => None,
                }
            }
            Some(_) => None,
            None => match size_asked_for(m, value) {
                Some((memref, dim)) => {
                    let size = self.size(m, memref, dim);
                    let size = self.sum_interval(m, &size);
                    Some(Interval::new(size.low.clamp(0, MAX_SIZE.into()), size.high.clamp(0, self.largest_index())))
                }
                None => interval_by_kind(m, value).map(|it| Interval::new(it.low, it.high.min(self.largest_index()))),
            },
        }
    }

    fn counter_interval(&mut self, m: &Module, each: scf::For) -> Option<Interval> {
        let scf::Steps { lower, upper, step } = each.steps(m);
        let (first, end) = (self.interval(m, lower), self.interval(m, upper));
        if !self.is_signed_loop(m, each) {
            return None;
        }
        let mut last = (end.high - 1).max(first.low);
        if let Some(step) = m.constant_int(step).filter(|&step| step > 0 && first.low == first.high) {
            last -= (last - first.low) % i128::from(step);
        }
        Some(Interval::new(first.low, last))
    }

    /// Whether a loop counts as it would with signed comparisons.
    pub fn is_signed_loop(&mut self, m: &Module, each: scf::For) -> bool {
        !each.unsigned_cmp(m) || m.operands(each)[..3].iter().all(|&bound| self.interval(m, bound).low >= 0)
    }

    /// The values that an atom may have.
    pub fn atom_interval(&mut self, m: &Module, atom: Atom) -> Interval {
        match atom {
            Atom::Value(value) => self.interval(m, value),
            Atom::Size(..) => Interval::new(0, self.largest_index().min(MAX_SIZE.into())),
        }
    }

    /// The values that a sum may have, if its atoms are taken as unrelated.
    pub fn sum_interval(&mut self, m: &Module, sum: &Linear) -> Interval {
        sum.interval(|atom| self.atom_interval(m, atom))
    }

    /// The sum that a scalar integer of 2 to 64 bits is equal to, read as signed.
    pub fn sum(&mut self, m: &Module, value: Value) -> Linear {
        if m.constant_int(value).is_some() {
            // One that is too large for a narrow `index` is cut off there.
            let known = self.interval(m, value);
            return if known.low == known.high { known.low.into() } else { Atom::Value(value).into() };
        }
        if let Some(sum) = self.sums.get(&value) {
            return sum.clone();
        }
        let exact = |it: &mut Ranges| match size_asked_for(m, value) {
            Some((memref, dim)) => Some(it.size(m, memref, dim)),
            None => it
                .wrapping_sum(m, value)
                .and_then(|(sum, valid)| it.sum_interval(m, &sum).is_within(valid).then_some(sum)),
        };
        let sum = self.deeper(exact).unwrap_or_else(|| Atom::Value(value).into());
        self.sums.insert(value, sum.clone());
        sum
    }

    /// The size of a dimension of a ranked memref.
    pub fn size(&mut self, m: &Module, memref: Value, dim: usize) -> Linear {
        let uncast = memref::cast_source(m, memref).unwrap_or(memref);
        match memref::known_size(m, memref, dim).or_else(|| memref::known_size(m, uncast, dim)) {
            Some(size) => self.mixed_sum(m, size),
            None => Atom::Size(uncast, dim).into(),
        }
    }

    /// The sum that a static or dynamic index is equal to.
    pub fn mixed_sum(&mut self, m: &Module, index: Mixed) -> Linear {
        match index {
            Mixed::Static(number) => i128::from(number).into(),
            Mixed::Dynamic(value) => self.sum(m, value),
        }
    }

    /// The sum that a value is equal to as long as that stays in an interval.
    fn wrapping_sum(&mut self, m: &Module, value: Value) -> Option<(Linear, Interval)> {
        let mut valid = Interval::of_width(self.width(m, value)?);
        let factor = |number: i128| Some(number).filter(|it| it.abs() <= Linear::MAX_FACTOR);
        let sum = match eval::producer(m, value)? {
            (Operation::Int(_), &[a, b]) => {
                let terms = [a, b].into_iter().zip(operand_factors(m, value)?).filter(|term| term.1 != 0);
                let mut terms = terms.map(|(operand, by)| factor(by.into()).map(|by| self.sum(m, operand) * by));
                terms.try_fold(Linear::default(), |sum, term| Some(sum + term?))?
            }
            (
                Operation::Cast(cast @ (Cast::ExtS | Cast::IndexS | Cast::Trunc | Cast::ExtU | Cast::IndexU)),
                &[source],
            ) => {
                self.width(m, source)?;
                if matches!(cast, Cast::ExtU | Cast::IndexU) {
                    valid.low = 0;
                }
                self.sum(m, source)
            }
            _ => return None,
        };
        sum.is_within_limits().then_some((sum, valid))
    }

    /// How an atom is computed.
    pub fn form(&mut self, m: &Module, atom: Atom) -> Form {
        let Atom::Value(value) = atom else { return Form::Opaque };
        if let Some(each) = counted_loop(m, value) {
            return if self.is_signed_loop(m, each) { Form::Counter(each) } else { Form::Opaque };
        }
        if let Some((sum, valid)) = self.wrapping_sum(m, value) {
            return Form::Wrapping(sum, valid);
        }
        let Some((operation, operands)) = eval::producer(m, value) else { return Form::Opaque };
        match (operation, operands) {
            (Operation::Select, &[condition, a, b]) => Form::Select(condition, [a, b]),
            (Operation::Int(op), &[a, b]) => self.binary_form(m, op, [a, b]),
            _ => Form::Opaque,
        }
    }

    fn binary_form(&mut self, m: &Module, op: IntOp, operands @ [a, b]: [Value; 2]) -> Form {
        use IntOp::*;
        let shift = self.shift(m, a, b).filter(|&shift| 1 << shift <= Linear::MAX_FACTOR);
        match (op, shift) {
            (MinS | MinU | MaxS | MaxU, _) => {
                Form::Extreme { is_min: matches!(op, MinS | MinU), is_signed: matches!(op, MinS | MaxS), operands }
            }
            (DivS | DivU | FloorDivS, _) => Form::Quotient(a, self.sum(m, b)),
            (ShrS | ShrU, Some(shift)) => Form::Quotient(a, (1i128 << shift).into()),
            (RemU, _) => Form::Reduced(self.sum(m, b) - 1, 0.into()),
            (RemS, _) => Form::Reduced(self.sum(m, b) - 1, self.sum(m, a)),
            (And, _) => Form::Reduced(self.sum(m, b), 0.into()),
            (Mul, _) => Form::Product(operands),
            _ => Form::Opaque,
        }
    }
}

/// The ranked memref and the dimension whose size a value is.
fn size_asked_for(m: &Module, value: Value) -> Option<(Value, usize)> {
    let Definition::Result(op, position) = m.definition(value) else { return None };
    let dim = match m.kind(op) {
        memref::Dim::KIND => usize::try_from(m.constant_int(m.operand(op, 1))?).ok()?,
        memref::ExtractStridedMetadata::KIND => position.checked_sub(2)?,
        _ => return None,
    };
    let memref = m.operand(op, 0);
    (dim < m.shape(m.ty(memref))?.len()).then_some((memref, dim))
}

fn interval_by_kind(m: &Module, value: Value) -> Option<Interval> {
    let op = m.defining_op(value)?;
    if m.cast::<rt::Locate>(op).is_some_and(|place| place.length(m) == value) {
        return Some(Interval::new(0, i64::MAX));
    }
    let (axis, kernel) = (gpu::axis(m, op)?.bits() as usize, m.enclosing::<gpu::Func>(op)?);
    let along = |size: Option<[i64; 3]>| size.map(|size| size[axis]).filter(|&size| size > 0);
    let (block, grid) = (along(kernel.block_size(m)), along(kernel.grid_size(m)));
    let count = |size: Option<i64>| i128::from(size.unwrap_or(gpu::MAX_GRID_SIZE));
    Some(match m.kind(op) {
        gpu::ThreadId::KIND => Interval::new(0, count(block) - 1),
        gpu::BlockId::KIND => Interval::new(0, count(grid) - 1),
        gpu::GlobalId::KIND => Interval::new(0, count(block) * count(grid) - 1),
        gpu::BlockDim::KIND => Interval::new(block.unwrap_or(1), count(block)),
        gpu::GridDim::KIND => Interval::new(grid.unwrap_or(1), count(grid)),
        _ => return None,
    })
}
