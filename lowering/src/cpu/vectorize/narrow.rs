//! Computes integers in the narrowest lanes that give the same result.
//!
//! ```text
//! x = extui a : i8 to i32               x = extui a : vector<32xi8> to vector<32xi16>
//! y = extui b : i8 to i32               y = extui b : vector<32xi8> to vector<32xi16>
//! s = minsi (x + y), 255         =>     s = minsi (x + y), 255 : vector<32xi16>
//! r = trunci s : i32 to i8              r = trunci s : vector<32xi16> to vector<32xi8>
//! ```
//!
//! Sums, products and logic give the right low bits from the low bits of their operands. Any other op
//! needs operands that fit, which range analysis shows, or a check that all active lanes have passed.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{self, Cast, IntOp, Operation};
use spirula_ir::prelude::*;

use super::Widener;
use crate::analysis::ranges::Interval;
use crate::analysis::uniformity::Variation;

/// The widths that lanes can shrink to.
const NARROW_BITS: [u32; 3] = [8, 16, 32];
/// How many values are looked at to decide one question.
const MAX_VISITS: usize = 256;
/// How many ops lie at most between a checked value and one whose range follows from it.
const MAX_DEPTH: usize = 4;

/// How a narrow integer is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    Signed,
    Unsigned,
}

impl Reading {
    /// The reading under which `bits` bits hold every number of an interval.
    pub(super) fn fitting(interval: Interval, bits: u32) -> Option<Reading> {
        let unsigned = interval.is_within(Interval::new(0, (1i128 << bits) - 1)).then_some(Reading::Unsigned);
        interval.is_within(Interval::of_width(bits)).then_some(Reading::Signed).or(unsigned)
    }
}

/// The narrowest lanes below `width` that hold an interval.
pub(super) fn narrowest(interval: Interval, width: u32) -> Option<(u32, Reading)> {
    let narrower = NARROW_BITS.into_iter().filter(|&bits| bits < width);
    narrower.filter_map(|bits| Some((bits, Reading::fitting(interval, bits)?))).next()
}

fn is_resize(cast: Cast) -> bool {
    matches!(cast, Cast::ExtS | Cast::ExtU | Cast::Trunc | Cast::IndexS | Cast::IndexU)
}

impl Widener<'_> {
    /// `x` and `y`, if a value is `|x - y|` and both fit `bits` without a sign. It is then the larger less the smaller.
    fn narrow_distance(&mut self, m: &Module, value: Value, bits: u32) -> Option<[Value; 2]> {
        let [difference] = eval::operands_if(m, value, IntOp::Abs).filter(|_| m.int_width(m.ty(value)) > Some(bits))?;
        let ends = eval::operands_if(m, difference, IntOp::Sub)?;
        ends.iter().all(|&end| self.interval(m, end).is_within(Interval::new(0, (1i128 << bits) - 1))).then_some(ends)
    }

    /// The values that an integer has in the active lanes.
    pub(super) fn interval(&mut self, m: &Module, value: Value) -> Interval {
        self.interval_within(m, value, if self.checked.is_empty() { 0 } else { MAX_DEPTH })
    }

    fn interval_within(&mut self, m: &Module, value: Value, depth: usize) -> Interval {
        let anywhere = self.tools.ranges.interval(m, value);
        let checked = self.checked.iter().rev().find(|checked| checked.0 == value).map(|checked| checked.1);
        let here = checked.or_else(|| {
            let (Operation::Int(int), &[x, y]) = eval::producer(m, value).filter(|_| depth > 0)? else { return None };
            let (width, [x, y]) = (m.int_width(m.ty(value))?, [x, y].map(|it| self.interval_within(m, it, depth - 1)));
            Interval::apply(int, x, y, width).filter(|result| result.is_within(Interval::of_width(width)))
        });
        here.filter(|here| here.high - here.low < anywhere.high - anywhere.low).unwrap_or(anywhere)
    }

    /// Notes that a condition holds in the active lanes, for the rest of the region.
    pub(super) fn learn(&mut self, m: &Module, condition: Value) {
        if let Some([value, bound]) = eval::operands_if(m, condition, CmpIPredicate::Ult) {
            let bound = self.interval(m, bound);
            self.checked.extend((bound.low >= 0 && bound.high > 0).then(|| (value, Interval::new(0, bound.high - 1))));
        }
    }

    /// The result of an elementwise op, if it is better computed in narrower lanes than its types have.
    pub(super) fn narrowed(&mut self, b: &mut Builder, op: Op) -> Option<Value> {
        let result = b.results(op).next().filter(|_| self.tools.target.has_shuffles && b.results(op).len() == 1)?;
        let (operation, operands) = (Operation::of(b, op, 0)?, Values::from(b.operands(op)));
        let (width, ty) = (b.int_width(b.ty(*operands.last()?))?, self.vector_type_of(b, result));
        match operation {
            Operation::Cast(cast) if is_resize(cast) => {
                let bits = b.int_width(b.ty(result)).filter(|&bits| (8..width).contains(&bits))?;
                Some(self.truncated(b, operands[0], bits))
            }
            Operation::Cast(cast @ (Cast::SignedToFloat | Cast::UnsignedToFloat)) => {
                let interval = self.interval(b, operands[0]);
                let is_same = cast == Cast::SignedToFloat || interval.low >= 0;
                (is_same && width >= 32 && interval.is_within(Interval::of_width(32))).then_some(())?;
                let narrow = self.truncated(b, operands[0], 32);
                Some(b.operation(Cast::SignedToFloat.into(), &[narrow], ty))
            }
            Operation::CmpI(predicate) => {
                let both = self.interval(b, operands[0]).hull(self.interval(b, operands[1]));
                let (bits, reading) = self.cheapest(b, &operands, both, width)?;
                let [x, y] = [0, 1].map(|position| self.truncated(b, operands[position], bits));
                Some(b.cmpi(if reading == Reading::Signed { predicate } else { unsigned(predicate) }, x, y))
            }
            // Extending again costs more than narrower lanes save, but for 64 bits, which have few instructions.
            Operation::Int(_) if width == 64 => {
                let reading =
                    Reading::fitting(self.interval(b, result), 32).filter(|_| self.is_cheap(b, result, 32))?;
                let narrow = self.truncated(b, result, 32);
                Some(b.resize(narrow, ty, reading == Reading::Signed))
            }
            _ => None,
        }
    }

    /// The narrowest lanes below `width` that hold an interval, and in which the values come cheaply.
    fn cheapest(&mut self, m: &Module, values: &[Value], interval: Interval, width: u32) -> Option<(u32, Reading)> {
        NARROW_BITS.into_iter().filter(|&bits| bits < width).find_map(|bits| {
            let reading = Reading::fitting(interval, bits)?;
            values.iter().all(|&value| self.is_cheap(m, value, bits)).then_some((bits, reading))
        })
    }

    /// Whether the low bits of a value can be had without computing any wider lanes.
    pub(super) fn is_cheap(&mut self, m: &Module, value: Value, bits: u32) -> bool {
        let mut pending = vec![value];
        for _ in 0..MAX_VISITS {
            let Some(value) = pending.pop() else { return true };
            if m.int_width(m.ty(value)) <= Some(bits)
                || self.is_scalar(value)
                || self.narrow.contains_key(&(value, bits))
            {
                continue;
            }
            match self.narrow_form(m, value, bits) {
                Some((_, operands)) => pending.extend(operands),
                None => return false,
            }
        }
        false
    }

    /// Whether a value is known from its first lane.
    fn is_scalar(&self, value: Value) -> bool {
        self.variations.of(value) != Variation::Varying && self.pending_test(value).is_none()
    }

    /// The operation that gives the low bits of a value from those of its operands.
    fn narrow_form(&mut self, m: &Module, value: Value, bits: u32) -> Option<(Operation, Values)> {
        use IntOp::*;
        let (operation, operands) = eval::producer(m, value)?;
        if let Some(ends) = self.narrow_distance(m, value, bits) {
            return Some((Sub.into(), ends.into_iter().collect()));
        }
        let constant = m.constant_int(*operands.last()?);
        let is_shift = bits > 8 && constant.is_some_and(|amount| (0..i64::from(bits)).contains(&amount));
        let [signed, unsigned] = match operation {
            Operation::Cast(cast) if is_resize(cast) => return Some((operation, operands.into())),
            Operation::Select | Operation::Int(Add | Sub | And | Or | Xor) => {
                return Some((operation, operands.into()));
            }
            Operation::Int(Mul) if bits > 8 => return Some((operation, operands.into())),
            Operation::Int(Shl) if is_shift => return Some((operation, operands.into())),
            Operation::Int(int @ (MinS | MinU)) => [Some(int), Some(MinU)],
            Operation::Int(int @ (MaxS | MaxU)) => [Some(int), Some(MaxU)],
            Operation::Int(Abs) => [Some(Abs), None],
            Operation::Int(int @ (ShrS | ShrU)) if is_shift => [(int == ShrS).then_some(int), Some(ShrU)],
            Operation::Int(int @ (DivS | DivU)) if bits > 8 && constant > Some(0) => {
                [(int == DivS).then_some(int), Some(DivU)]
            }
            Operation::Int(int @ (RemS | RemU)) if bits > 8 && constant > Some(0) => {
                [(int == RemS).then_some(int), Some(RemU)]
            }
            _ => return None,
        };
        let all = operands.iter().map(|&operand| self.interval(m, operand)).reduce(Interval::hull)?;
        let unsigned = unsigned.filter(|_| all.is_within(Interval::new(0, (1i128 << bits) - 1)));
        let int = unsigned.or(signed.filter(|_| all.is_within(Interval::of_width(bits))))?;
        Some((int.into(), operands.into()))
    }

    /// The low `bits` of each lane of a value that has at least so many.
    pub(super) fn truncated(&mut self, b: &mut Builder, value: Value, bits: u32) -> Value {
        let width = b.int_width(b.ty(value)).expect("it is an integer");
        if let Some(&known) = self.narrow.get(&(value, bits)) {
            return known;
        } else if width == bits {
            return self.vector(b, value);
        }
        let lane = b.int_type(bits);
        let ty = self.vector_type(b, lane);
        let form = self.is_cheap(b, value, bits).then(|| self.narrow_form(b, value, bits)).flatten();
        let narrow = match form {
            _ if self.is_scalar(value) => self.expand_steps(b, value, lane),
            Some((Operation::Cast(cast), source)) if b.int_width(b.ty(source[0])) < Some(bits) => {
                let source = self.vector(b, source[0]);
                b.resize(source, ty, matches!(cast, Cast::ExtS | Cast::IndexS))
            }
            Some((Operation::Cast(_), source)) => self.truncated(b, source[0], bits),
            Some((operation, operands)) => {
                let narrow = |&operand: &Value| match b.ty(operand) {
                    Type::I1 => self.condition(b, operand),
                    _ => self.truncated(b, operand, bits),
                };
                let mut operands: Values = operands.iter().map(narrow).collect();
                if self.narrow_distance(b, value, bits).is_some() {
                    operands =
                        [IntOp::MaxU, IntOp::MinU].into_iter().map(|end| b.apply(end.into(), &operands)).collect();
                }
                b.operation(operation, &operands, ty)
            }
            None => {
                let between =
                    NARROW_BITS.into_iter().find(|&it| it > bits && it < width && self.is_cheap(b, value, it));
                let wider = self.truncated(b, value, between.unwrap_or(width));
                b.resize(wider, ty, false)
            }
        };
        self.narrow.insert((value, bits), narrow);
        self.narrow_log.push((value, bits));
        narrow
    }
}

fn unsigned(predicate: CmpIPredicate) -> CmpIPredicate {
    match predicate {
        CmpIPredicate::Slt => CmpIPredicate::Ult,
        CmpIPredicate::Sle => CmpIPredicate::Ule,
        CmpIPredicate::Sgt => CmpIPredicate::Ugt,
        CmpIPredicate::Sge => CmpIPredicate::Uge,
        other => other,
    }
}
