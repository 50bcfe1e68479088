//! Arithmetic on vectors of integers.

use spirula_dialects::arith;
use spirula_dialects::eval::{self, Cast, IntOp, Operation};
use spirula_dialects::vector::LaneMap;
use spirula_ir::{Module, Value};
use spirula_lowering::cpu::summed_bytes;

use super::super::machine::*;
use super::super::opcodes;
use super::Selector;
use super::scalars::rotation;
use super::values::{Lanes, Shape};

/// Whether each 64-bit lane of a value is below 2^32, by the op that made it.
fn fits_half(m: &Module, value: Value) -> bool {
    let constant = |operands: &[Value]| operands.get(1).and_then(|&it| arith::constant_bits(m, it));
    match eval::producer(m, value) {
        Some((Operation::Cast(Cast::ExtU | Cast::IndexU), &[source])) => {
            m.int_width(m.element_type(m.ty(source))) <= Some(32)
        }
        Some((Operation::Int(IntOp::And), operands)) => constant(operands).is_some_and(|bits| bits >> 32 == 0),
        Some((Operation::Int(IntOp::ShrU), operands)) => constant(operands).is_some_and(|by| (32..64).contains(&by)),
        _ => arith::constant_bits(m, value).is_some_and(|bits| bits >> 32 == 0),
    }
}

/// The vector of which a value is every other lane, from `first`.
fn alternate_lanes_of(m: &Module, value: Value, first: usize) -> Option<Value> {
    let (map, length) = (LaneMap::of(m, value)?, m.element_count(m.ty(value))? as usize);
    let source = map.origin(0)?.value;
    let is_taken = |lane: usize| map.origin(lane).is_some_and(|it| it.value == source && it.index == 2 * lane + first);
    (m.element_count(m.ty(source)) == Some(2 * length as i64) && (0..length).all(is_taken)).then_some(source)
}

impl Selector<'_> {
    pub(super) fn integer(&mut self, int: IntOp, operands: &[Value], result: Value) -> Option<Lanes> {
        let (m, first, last) = (self.m, operands[0], operands[operands.len() - 1]);
        let (x, y, shape) = (self.lanes(first), self.lanes(last), self.shape(result));
        if int == IntOp::Add
            && let Some(sum) = self.dot_product(first, last)
        {
            return Some(sum);
        }
        if int == IntOp::ShrU
            && let Some(words) = summed_bytes(m, result)
        {
            let zeros = self.zeros(shape.register);
            return Some(self.lanes(words).map(|bytes| self.binary(opcodes::SUM_DIFFERENCES, bytes, zeros)));
        }
        let swapped = (int != IntOp::Sub).then_some([last, first]);
        if let Some(sum) =
            [[first, last]].into_iter().chain(swapped).find_map(|[x, y]| self.accumulate_under_mask(int, x, y))
        {
            return Some(sum);
        }
        if int == IntOp::And
            && let Some([inverted, ones]) = eval::operands_if(m, last, IntOp::Xor)
            && arith::constant_bits(m, ones) == Some(eval::mask(8 * shape.lane as u32))
        {
            return Some(self.lanes(inverted).zip(&x, |inverted, x| self.binary(opcodes::AND_NOT, inverted, x)));
        }
        if matches!(int, IntOp::Or | IntOp::Xor)
            && let Some(opcode) = opcodes::rotate(shape.lane).filter(|_| self.isa.has_masks())
            && let Some((source, left)) = rotation(m, first, last, 8 * shape.lane)
        {
            return Some(self.lanes(source).map(|x| self.apply(opcode, x.bytes, &[x.source(), Arg::imm8(left)])));
        }
        Some(match (int, shape.lane, arith::constant_bits(m, last)) {
            (IntOp::Shl | IntOp::ShrU | IntOp::ShrS, _, Some(amount)) => {
                x.map(|x| self.shift(int, shape, x, amount as usize))
            }
            (IntOp::Mul, 8, _) if !self.isa.has_masks() || fits_half(m, first) && fits_half(m, last) => {
                x.zip(&y, |x, y| self.multiply_by_halves(shape, [x, y], [first, last].map(|it| fits_half(m, it))))
            }
            (IntOp::MulHighS | IntOp::MulHighU, 4, _) => {
                x.zip(&y, |x, y| self.high_product(x, y, int == IntOp::MulHighS))
            }
            (IntOp::CountOnes, ..) if !self.isa.counts_bits || shape.lane < 4 => {
                x.map(|x| self.count_by_table(shape, x))
            }
            _ => {
                let opcode = opcodes::integer(int, shape.lane)?;
                match operands.len() {
                    1 => x.map(|x| self.apply(opcode, x.bytes, &[x.source()])),
                    _ if Operation::from(int).is_commutative() => x.zip(&y, |x, y| self.commutative(opcode, x, y)),
                    _ => x.zip(&y, |x, y| self.binary(opcode, x, y)),
                }
            }
        })
    }

    /// A shift by a constant. Bytes shift as words, and then lose what came from their neighbours.
    fn shift(&mut self, int: IntOp, shape: Shape, x: Reg, amount: usize) -> Reg {
        let opcode = opcodes::shift(int, shape.lane.max(2)).expect("it is a shift");
        let shifted = self.apply(opcode, x.bytes, &[Arg::In(x), Arg::imm8(amount)]);
        if shape.lane > 1 {
            return shifted;
        }
        let own_bits = self.splat(shape, if int == IntOp::Shl { 0xff << amount } else { 0xff >> amount });
        self.binary(opcodes::AND, shifted, own_bits)
    }

    fn add(&mut self, lane: usize, x: Reg, y: Reg) -> Reg {
        self.commutative(opcodes::integer(IntOp::Add, lane).expect("all lanes have it"), x, y)
    }

    /// The product of 64-bit lanes from those of their halves, less the high halves that are known to be zero.
    fn multiply_by_halves(&mut self, shape: Shape, [x, y]: [Reg; 2], fits_half: [bool; 2]) -> Reg {
        let multiply = opcodes::long_multiply(false);
        let low = self.commutative(multiply, x, y);
        let cross = |(high, other)| {
            let high = self.shift(IntOp::ShrU, shape, high, 32);
            self.commutative(multiply, high, other)
        };
        let pairs = [(x, y), (y, x)].into_iter().zip(fits_half).filter(|(_, fits)| !fits).map(|(pair, _)| pair);
        let crosses: Vec<Reg> = pairs.map(cross).collect();
        let Some(cross) = crosses.into_iter().reduce(|x, y| self.add(8, x, y)) else { return low };
        let cross = self.shift(IntOp::Shl, shape, cross, 32);
        self.add(8, low, cross)
    }

    /// The high halves of the products of 32-bit lanes. The even and the odd lanes take turns.
    fn high_product(&mut self, x: Reg, y: Reg, is_signed: bool) -> Reg {
        let (multiply, pairs) = (opcodes::long_multiply(is_signed), self.shape_with(8, x.bytes / 8));
        let [odd_x, odd_y] = [x, y].map(|reg| self.shift(IntOp::ShrU, pairs, reg, 32));
        let products = [self.commutative(multiply, x, y), self.commutative(multiply, odd_x, odd_y)];
        let picks = (0..x.bytes).map(|byte| Some((products[byte / 4 % 2], byte | 4)));
        self.permute(picks.collect(), x.bytes)
    }

    /// Looks up the ones of each four bits, and adds those of a lane up.
    fn count_by_table(&mut self, shape: Shape, x: Reg) -> Reg {
        let bytes = self.shape_with(1, x.bytes);
        let (table, low_bits) =
            (self.constant(bytes, |at| (at % 16).count_ones().into()).regs[0], self.splat(bytes, 0xf));
        let nibbles = [self.binary(opcodes::AND, x, low_bits), self.shift(IntOp::ShrU, bytes, x, 4)];
        let [low, high] = nibbles.map(|nibble| self.binary(opcodes::SHUFFLE_BYTES, table, nibble));
        let mut count = self.add(1, low, high);
        let steps: &[_] = match shape.lane {
            8 => &[(opcodes::SUM_DIFFERENCES, 1, 0)],
            lane => &[(opcodes::DOT_BYTES, 1, 1), (opcodes::DOT_WORDS, 2, 1)][..lane / 2],
        };
        for &(opcode, lane, constant) in steps {
            let constant = self.splat(Shape { lane, ..bytes }, constant);
            count = self.binary(opcode, count, constant);
        }
        count
    }

    /// `x + y` in one instruction, if that adds up neighbouring products of 16-bit numbers.
    fn dot_product(&mut self, x: Value, y: Value) -> Option<Lanes> {
        let m = self.m;
        if let Some([a, b]) = self.paired_factors(x, y) {
            return Some(Lanes::new(a.zip(&b, |a, b| self.commutative(opcodes::DOT_WORDS, a, b)).regs, self.shape(x)));
        }
        let [even, odd] = eval::operands_if(m, y, IntOp::Add).filter(|_| self.isa.adds_dot_products)?;
        let ([a, b], sums) = (self.paired_factors(even, odd)?, self.lanes(x));
        let mut factors = a.regs.iter().zip(&b.regs);
        Some(sums.map(|sum| {
            let (&a, &b) = factors.next().expect("one pair for each register");
            let code = opcodes::ADD_DOT_WORDS.code(self.isa, sum.bytes);
            self.b.pure(code, &[Arg::InOut(sum), Arg::In(a), b.source()])
        }))
    }

    /// The 16-bit factors of the products whose even and odd lanes these are.
    fn paired_factors(&mut self, even: Value, odd: Value) -> Option<[Lanes; 2]> {
        let m = self.m;
        let products = alternate_lanes_of(m, even, 0).filter(|&it| alternate_lanes_of(m, odd, 1) == Some(it))?;
        let factors: [Value; 2] =
            eval::operands_if(m, products, IntOp::Mul).filter(|_| self.shape(products).lane == 4)?;
        let narrow = |factor| match eval::producer(m, factor)? {
            (Operation::Cast(cast @ (Cast::ExtS | Cast::ExtU)), &[source]) if !self.is_mask(source) => {
                (cast == Cast::ExtS || self.shape(source).lane == 1).then_some((cast, source))
            }
            _ => None,
        };
        let sources = [narrow(factors[0])?, narrow(factors[1])?];
        Some(sources.map(|(cast, source)| {
            let source = self.lanes(source);
            self.resize(&source, 2, cast)
        }))
    }
}
