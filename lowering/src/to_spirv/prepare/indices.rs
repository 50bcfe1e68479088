//! Gives `index` the meaning of 64 bits in a shader whose `index` has 32.
//!
//! A value stays an `index` if its range fits 32 bits, or if only its low bits matter, as those of an
//! address do. The others become `i64`:
//!
//! ```text
//! %at = arith.muli %row, %n : index        %r = arith.index_cast %row : index to i64    // and so %n, %size
//! %ok = arith.cmpi ult, %at, %size    =>   %at = arith.muli %r, %n64 : i64
//!                                          %ok = arith.cmpi ult, %at, %size64 : i64
//! ```
//!
//! The result means the same at either width of `index`. It assumes a launch whose index arguments,
//! buffer lengths and thread counts fit the environment's `launch_bits`.

use rustc_hash::FxHashSet;
use spirula_dialects::arith::{ArithBuild, constant_bits};
use spirula_dialects::eval::{self, Cast, IntOp, Operation};
use spirula_dialects::interfaces::Wiring;
use spirula_dialects::{abi, gpu, memref, scf, vector};
use spirula_ir::prelude::*;

use crate::analysis::ranges::{Interval, Ranges};

const SIGNED: Interval = Interval { low: i32::MIN as i128, high: i32::MAX as i128 };
const NOT_NEGATIVE: Interval = Interval { low: 0, ..SIGNED };
const SHIFTS: Interval = Interval { low: 0, high: 31 };

/// Divides as `i32` where that gives the same. It runs before expansion, whose formulas for signed
/// remainders and rounding divisions hide the ranges of their parts.
pub(super) fn narrow_divisions(m: &mut Module, kernel: gpu::Func, launch_bits: u32) {
    let is_division = |&op: &Op| {
        m.results(op).get(0).is_some_and(|result| m.ty(result) == Type::INDEX)
            && matches!(Operation::of_kind(m.kind(op), 0), Some(Operation::Int(int)) if int.divides())
    };
    let mut divisions: Vec<Op> = m.descendants(kernel).filter(is_division).collect();
    if divisions.is_empty() {
        return;
    }
    let mut ranges = LaunchRanges::of(m, kernel, launch_bits);
    divisions.retain(|&op| ranges.is_same_in_32_bits(m, op));
    let cheapest = |&op: &Op| match Operation::of(m, op, 0).expect("it divides") {
        any if !m.operands(op).iter().all(|&operand| ranges.is_within(m, operand, NOT_NEGATIVE)) => any,
        Operation::Int(IntOp::DivS | IntOp::FloorDivS) => IntOp::DivU.into(),
        Operation::Int(IntOp::RemS) => IntOp::RemU.into(),
        Operation::Int(IntOp::CeilDivS) => IntOp::CeilDivU.into(),
        unsigned => unsigned,
    };
    let operations: Vec<Operation> = divisions.iter().map(cheapest).collect();
    for (op, operation) in divisions.into_iter().zip(operations) {
        let b = &mut Builder::before(m, op);
        let operands = [0, 1].map(|position| b.index_cast(b.operand(op, position), Type::I32));
        let result = b.apply(operation, &operands);
        let result = b.index_cast(result, Type::INDEX);
        b.replace(op, &[result]);
    }
}

/// Computes as `i64` each index that may need it. The kernel holds only core ops, and no buffer of indices.
pub(super) fn widen(m: &mut Module, kernel: gpu::Func, launch_bits: u32) {
    let mut plan = Plan { ranges: LaunchRanges::of(m, kernel, launch_bits), wide: Wide::default(), needed: Vec::new() };
    for op in m.descendants(kernel).filter(|&op| m.operands(op).iter().any(|&operand| is_index(m, operand))) {
        if !plan.ranges.is_same_in_32_bits(m, op) {
            plan.widen_op(m, op);
        }
    }
    while let Some(value) = plan.needed.pop() {
        plan.widen_definition(m, value);
    }
    plan.wide.apply(m);
}

#[inline]
fn is_index(m: &Module, value: Value) -> bool {
    let ty = m.ty(value);
    ty == Type::INDEX || m.as_vector(ty).is_some_and(|vector| vector.element == Type::INDEX)
}

/// The ranges of a kernel's integers, in a launch that fits so many bits.
struct LaunchRanges(Ranges);

impl LaunchRanges {
    fn of(m: &Module, kernel: gpu::Func, launch_bits: u32) -> Self {
        let (mut ranges, given) = (Ranges::default(), Interval::of_width(launch_bits));
        let parameters = kernel.parameters(m);
        for &parameter in parameters.iter().filter(|&&parameter| m.ty(parameter) == Type::INDEX) {
            ranges.assume_within(m, parameter, given);
        }
        let block = abi::workgroup_size(m, kernel.0);
        for op in m.descendants(kernel) {
            let threads = || Some(i128::from(block?[gpu::axis(m, op)? as usize].max(1)));
            let largest = match m.kind(op) {
                gpu::BlockId::KIND => given.high / threads().unwrap_or(1) - 1,
                gpu::GridDim::KIND => given.high / threads().unwrap_or(1),
                gpu::ThreadId::KIND => threads().map_or(given.high, |threads| threads - 1),
                gpu::BlockDim::KIND => threads().unwrap_or(given.high),
                gpu::GlobalId::KIND => given.high - 1,
                memref::Dim::KIND if parameters.contains(&m.operand(op, 0)) => given.high,
                gpu::LaneId::KIND | gpu::SubgroupId::KIND | gpu::SubgroupSize::KIND | gpu::NumSubgroups::KIND => {
                    gpu::MAX_WORKGROUP_THREADS.into()
                }
                _ => continue,
            };
            ranges.assume_within(m, m.result(op, 0), Interval::new(0, largest));
        }
        Self(ranges)
    }

    /// Whether a scalar, or each lane of a vector, lies in `bounds`.
    fn is_within(&mut self, m: &Module, value: Value, bounds: Interval) -> bool {
        if let Some(bits) = constant_bits(m, value) {
            return Interval::new(bits as i64, bits as i64).is_within(bounds);
        }
        match m.defining_op(value).filter(|&op| m.is::<vector::Broadcast>(op) || m.is::<vector::FromElements>(op)) {
            Some(op) => m.operands(op).iter().all(|&lane| self.is_within(m, lane, bounds)),
            None => self.0.interval(m, value).is_within(bounds),
        }
    }

    /// Whether an op that is given only the low 32 bits of each index still gives the low 32 bits of its
    /// index results, and the whole of its other results.
    fn is_same_in_32_bits(&mut self, m: &Module, op: Op) -> bool {
        use IntOp::*;
        let mut are_within = |bounds: &[Interval]| {
            m.operands(op).iter().zip(bounds).all(|(&operand, &bounds)| self.is_within(m, operand, bounds))
        };
        if let Some(each) = m.cast::<scf::For>(op).filter(|each| m.ty(each.step(m)) == Type::INDEX) {
            return are_within(&[if each.unsigned_cmp(m) { NOT_NEGATIVE } else { SIGNED }; 3]);
        }
        match Operation::of(m, op, 0) {
            // Any other op only moves an index, or takes it as a position.
            None => !m.is::<gpu::SubgroupReduce>(op),
            Some(Operation::Select | Operation::Int(Add | Sub | Mul | And | Or | Xor)) => true,
            Some(Operation::Cast(cast)) => {
                let truncates = m.int_width(m.element_type(m.ty(m.result(op, 0)))).is_some_and(|width| width <= 32);
                truncates || are_within(&[if cast == Cast::IndexS { SIGNED } else { NOT_NEGATIVE }])
            }
            // Extending the sign keeps the unsigned order too.
            Some(Operation::CmpI(_) | Operation::Int(MinS | MinU | MaxS | MaxU)) => are_within(&[SIGNED; 2]),
            Some(Operation::Int(Shl)) => are_within(&[Interval::of_width(64), SHIFTS]),
            Some(Operation::Int(ShrS)) => are_within(&[SIGNED, SHIFTS]),
            Some(Operation::Int(ShrU)) => are_within(&[NOT_NEGATIVE, SHIFTS]),
            // At either width, a negative divisor is larger than such a dividend.
            Some(Operation::Int(DivU | RemU | CeilDivU)) => are_within(&[NOT_NEGATIVE, SIGNED]),
            Some(Operation::Int(DivS | RemS | CeilDivS | FloorDivS | Abs)) => {
                are_within(&[Interval { low: -SIGNED.high, ..SIGNED }, SIGNED])
            }
            Some(_) => false,
        }
    }
}

/// Spreads the need for all 64 bits backwards, from the ops that look at them to the ops that compute them.
struct Plan {
    ranges: LaunchRanges,
    wide: Wide,
    /// Values that may not fit, and whose high bits matter.
    needed: Vec<Value>,
}

impl Plan {
    fn widen_op(&mut self, m: &Module, op: Op) {
        let (numbers, defined) = match m.kind(op) {
            scf::For::KIND => (3, Values::from_elem(scf::For(op).induction_var(m), 1)),
            // The operands after these are positions.
            vector::Extract::KIND => (1, m.results(op).to_values()),
            vector::Insert::KIND => (2, m.results(op).to_values()),
            _ => (m.operands(op).len(), m.results(op).to_values()),
        };
        (0..numbers).filter(|&at| is_index(m, m.operand(op, at))).for_each(|at| self.widen_operand(m, op, at));
        defined.into_iter().filter(|&value| is_index(m, value)).for_each(|value| self.wide.add_value(value));
    }

    fn widen_operand(&mut self, m: &Module, op: Op, position: usize) {
        let operand = m.operand(op, position);
        if self.wide.add_operand(op, position) && !self.ranges.is_within(m, operand, SIGNED) {
            self.needed.push(operand);
        }
    }

    fn widen_definition(&mut self, m: &Module, value: Value) {
        // A constant and a cast are built again where they are needed.
        if self.wide.has_value[value] || m.constant(value).is_some() || cast_source(m, value).is_some() {
            return;
        }
        let (op, result) = match m.definition(value) {
            Definition::Result(op, position) => (op, Some(position)),
            Definition::Argument(block, _) => (m.block_op(block).expect("a kernel's blocks are in ops"), None),
        };
        let carried = Wiring::of(m, op).into_iter().find_map(|wiring| {
            let position = result.filter(|_| wiring.results.is_some()).or(wiring.position_of(m, value))?;
            Some((wiring, position))
        });
        let Some((wiring, position)) = carried else { return self.widen_op(m, op) };
        wiring.outputs(m, position).into_iter().for_each(|output| self.wide.add_value(output));
        for &sender in &wiring.senders {
            self.widen_operand(m, sender, m.operands(sender).len() - wiring.width + position);
        }
    }
}

/// The values and the operands that become `i64`, each in the order in which they were found.
#[derive(Default)]
struct Wide {
    values: Vec<Value>,
    has_value: SideTable<Value, bool>,
    operands: Vec<(Op, usize)>,
    has_operand: FxHashSet<(Op, usize)>,
}

impl Wide {
    fn add_value(&mut self, value: Value) {
        if !std::mem::replace(&mut self.has_value[value], true) {
            self.values.push(value);
        }
    }

    /// Returns whether it is new.
    fn add_operand(&mut self, op: Op, position: usize) -> bool {
        let is_new = self.has_operand.insert((op, position));
        self.operands.extend(is_new.then_some((op, position)));
        is_new
    }

    fn apply(self, m: &mut Module) {
        for &value in &self.values {
            let narrow = m.ty(value);
            let wide = m.with_element_type(narrow, Type::I64);
            m.set_type(value, wide);
            let is_narrow = |&at: &Use| !self.has_operand.contains(&(m.user(at), m.operand_index(at)));
            let narrow_uses: Vec<Use> = m.uses(value).filter(is_narrow).collect();
            if !narrow_uses.is_empty() {
                let b = &mut Builder::new(m, m.after_definition(value), m.value_loc(value));
                let low_bits = Operation::from(Cast::IndexS).create(b, &[value], narrow);
                narrow_uses.into_iter().for_each(|at| b.set_use(at, low_bits));
            }
        }
        let mut casts = Vec::new();
        for (op, position) in self.operands {
            let (operand, b) = (m.operand(op, position), &mut Builder::before(m, op));
            let (source, is_signed) = cast_source(b, operand).unwrap_or((operand, true));
            let ty = b.ty(operand);
            let ty = b.with_element_type(ty, Type::I64);
            let wide = b.resize(source, ty, is_signed);
            b.set_operand(op, position, wide);
            if let Some(unused) = b.defining_op(operand).filter(|&definition| b.is_dead(definition)) {
                b.erase(unused);
            }
            casts.extend(cast_signedness(b, op).map(|is_signed| (op, is_signed)));
        }
        // What was a cast from an index now has an integer as its operand.
        for (op, is_signed) in casts {
            let b = &mut Builder::before(m, op);
            let resized = b.resize(b.operand(op, 0), b.ty(b.result(op, 0)), is_signed);
            b.replace(op, &[resized]);
        }
    }
}

/// For a cast to or from `index`, whether it extends the sign.
fn cast_signedness(m: &Module, op: Op) -> Option<bool> {
    match Operation::of(m, op, 0)? {
        Operation::Cast(cast @ (Cast::IndexS | Cast::IndexU)) => Some(cast == Cast::IndexS),
        _ => None,
    }
}

/// The integer that an index is cast from, and whether that is read as signed.
fn cast_source(m: &Module, index: Value) -> Option<(Value, bool)> {
    let is_signed = cast_signedness(m, m.defining_op(index)?).filter(|_| is_index(m, index))?;
    eval::producer(m, index).map(|(_, operands)| (operands[0], is_signed))
}
