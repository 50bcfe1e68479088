//! How long a strip of a widened loop takes, in the unit of [`cost`](crate::cpu::cost).

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::{cf, memref, rt, scf};
use spirula_ir::prelude::*;

use super::control::{has_unmasked_copy, is_not_worth_skipping};
use super::interleave::{Arrangement, MAX_SKIPPED_BYTES};
use super::memory::combines_lanes;
use super::narrow::narrowest;
use super::{FlatAccess, Group, is_lanewise};
use crate::analysis::branches::tests_data;
use crate::analysis::ranges::Ranges;
use crate::analysis::recurrences::{Recurrence, recurrences};
use crate::analysis::reductions::lane_bits;
use crate::analysis::uniformity::{Control, Variation, Variations, extremes, is_division, is_repeatable};
use crate::cpu::CpuTarget;
use crate::cpu::cost::{FLOAT_LATENCY, MISPREDICTION, loop_time, scalar_time, usual_blocks};
use crate::cpu::instructions::{Form, Transfer};

/// A lane of an access that is not contiguous: its address, the access, and moving it in or out.
const SCATTERED_LANE: f64 = 3.0;
/// An op on one register often waits for the one before it, for about this part of its own time. Ops on
/// several registers fill each other's waits.
const WAITING: f64 = 0.5;
/// The instructions of a usual formula for an op that the processor lacks.
const FORMULA: f64 = 4.0;
/// Of eight, one stands for no mask.
const MASK_REGISTERS: f64 = 7.0;
/// What each further register of a value adds to the time for rows, which are all loaded before any is used.
const CROWDING: f64 = 0.1;

/// One trip of a loop on so many lanes. `None` if some value that would differ between lanes fits no vector.
pub(in crate::cpu) fn wide_time(
    m: &Module,
    target: &CpuTarget,
    ranges: &mut Ranges,
    op: scf::For,
    lanes: i64,
) -> Option<f64> {
    let variations = Variations::across_iterations(m, op, lanes);
    let (carried, mut estimate) = (recurrences(m, op)?, Estimate { m, target, ranges, variations: &variations });
    let (mut time, mut chain) = (estimate.block(m.body(op), false)?, 0.0);
    for recurrence in carried {
        time += match recurrence {
            Recurrence::Reduction(it) if it.is_ordered(m) => {
                chain = FLOAT_LATENCY * lanes as f64;
                2.0 * lanes as f64
            }
            Recurrence::Reduction(_) => 0.0,
            Recurrence::Scan(it) => estimate.registers(it.term)? * 2.0 * f64::from(lanes.ilog2() + 1) + 3.0,
            Recurrence::Previous(next) => estimate.registers(next)? * 2.0 + 3.0,
        };
    }
    Some(time.max(chain) + 2.0)
}

/// The widths of the elements that a loop accesses at other places in each iteration.
fn accessed_bits(m: &Module, op: scf::For) -> impl Iterator<Item = u32> {
    let moves = move |indices: &[Value]| indices.iter().any(|&index| m.is_defined_inside(index, op));
    let accesses =
        m.descendants(op).filter_map(|inner| memref::accessed_element(m, inner)).filter(move |it| moves(it.1));
    accesses.map(|(buffer, _)| lane_bits(m.element_type(m.ty(buffer))).unwrap_or(0))
}

/// Whether the iterations that fill no strip are best run under a mask.
pub(super) fn has_masked_tail(m: &Module, target: &CpuTarget, op: scf::For) -> bool {
    let variations = Variations::across_iterations(m, op, 2);
    let has_instruction = |access: FlatAccess| {
        let bits = lane_bits(m.element_type(m.ty(access.buffer))).unwrap_or(0);
        match variations.of(access.index).stride() {
            Some(0) => true,
            Some(1) => Transfer::Masked.is_native(target, bits),
            Some(stride) if target.has_masks && stride.abs() * i64::from(bits / 8) <= MAX_SKIPPED_BYTES => true,
            _ => Transfer::Gather.is_native(target, bits),
        }
    };
    let needs_last_lane =
        recurrences(m, op).is_some_and(|all| all.iter().any(|it| matches!(it, Recurrence::Previous(_))));
    let mut accesses = m.descendants(op).filter(|&inner| memref::accessed_element(m, inner).is_some());
    target.has_gathers
        && !needs_last_lane
        && accesses.all(|inner| FlatAccess::of(m, &variations, inner).is_some_and(has_instruction))
}

/// The lanes for what does not fill the widest strip: one register for each value, and four strips at most.
pub(super) fn tail_lanes(m: &Module, target: &CpuTarget, op: scf::For, widest: i64) -> i64 {
    let bits = accessed_bits(m, op).max().unwrap_or(32).clamp(32, 64);
    target.lanes(bits.into()).max(CpuTarget::BASELINE.lanes(32)).max(widest / 4).min(widest)
}

/// The share of the live registers that find no room, and so are stored and loaded again.
fn spilled(live: f64, room: f64) -> f64 {
    (live - room).max(0.0) / live.max(1.0)
}

struct Estimate<'a> {
    m: &'a Module,
    target: &'a CpuTarget,
    ranges: &'a mut Ranges,
    variations: &'a Variations,
}

impl Estimate<'_> {
    fn lanes(&self) -> f64 {
        self.variations.lanes() as f64
    }

    fn is_varying(&self, value: Value) -> bool {
        self.variations.of(value) == Variation::Varying
    }

    fn registers_of_bits(&self, bits: u32) -> f64 {
        (self.lanes() * f64::from(bits) / self.target.vector_bits as f64).max(1.0)
    }

    /// The registers of a value as a vector, once it is narrowed.
    fn registers(&mut self, value: Value) -> Option<f64> {
        let m = self.m;
        let bits = match lane_bits(m.ty(value))? {
            1 => {
                let compared = m.defining_op(value).and_then(|op| m.operands(op).first().copied());
                return compared
                    .filter(|&it| m.ty(it) != Type::I1)
                    .map_or(Some(self.registers_of_bits(32)), |it| self.registers(it));
            }
            bits @ 64 if self.target.has_shuffles && !m.is_float(m.ty(value)) => {
                narrowest(self.ranges.interval(m, value), bits).map_or(bits, |narrow| narrow.0.max(32))
            }
            bits => bits,
        };
        Some(self.registers_of_bits(bits))
    }

    fn block(&mut self, block: Block, masked: bool) -> Option<f64> {
        let m = self.m;
        let fits = |value| self.variations.is_uniform(value) || lane_bits(m.ty(value)).is_some();
        m.arguments(block).iter().copied().chain(m.ops(block).flat_map(|op| m.results(op))).all(fits).then_some(())?;
        let (mut plain, mut nested, mut ops) = (0.0, 0.0, m.ops(block));
        while let Some(op) = ops.next() {
            let group = Group::starting_at(m, self.variations, op).filter(|_| self.target.has_shuffles);
            match group.and_then(|group| Some((self.group(&group, masked)?, group.members.len()))) {
                Some((time, members)) => {
                    plain += time;
                    ops.by_ref().take(members - 1).for_each(drop);
                }
                None if m.regions(op).is_empty() => plain += self.op(op, masked)?,
                None => nested += self.control_flow(op, masked)?,
            }
        }
        let has_masks = self.target.has_masks;
        let vectors = self.most_live_registers(block, |it| !has_masks || m.ty(it) != Type::I1);
        let mut spills = spilled(vectors, self.target.vector_registers as f64 - 2.0);
        if has_masks {
            let own = if masked { self.registers_of_bits(32) } else { 0.0 };
            spills += spilled(own + self.most_live_registers(block, |it| m.ty(it) == Type::I1), MASK_REGISTERS);
        }
        Some(plain * (1.0 + spills) + nested)
    }

    /// The most registers that the values of a class take at one time in a block.
    fn most_live_registers(&mut self, block: Block, is_in_class: impl Fn(Value) -> bool) -> f64 {
        let m = self.m;
        let (mut live, mut total, mut most) = (FxHashMap::default(), 0.0, 0.0_f64);
        for op in m.ops(block).rev() {
            total -= m.results(op).filter_map(|result| live.remove(&result)).sum::<f64>();
            for &operand in m.operands(op) {
                // A load is done when its user needs it, and what comes from outside can stay in memory.
                let is_held = m.defining_block(operand) == Some(block)
                    && !(m.defined_by::<memref::Load>(operand).is_some() && m.has_one_use(operand));
                if is_held && is_in_class(operand) && self.is_varying(operand) && !live.contains_key(&operand) {
                    let registers = self.registers(operand).unwrap_or(0.0);
                    live.insert(operand, registers);
                    total += registers;
                }
            }
            most = most.max(total);
        }
        most
    }

    fn op(&mut self, op: Op, masked: bool) -> Option<f64> {
        let m = self.m;
        Some(match m.kind(op) {
            rt::Check::KIND | cf::Assert::KIND if self.is_varying(m.operand(op, 0)) => self.registers_of_bits(32) + 2.0,
            rt::Check::KIND | cf::Assert::KIND => 2.0,
            _ if m.has(op, Traits::TERMINATOR) => 0.0,
            _ if is_repeatable(m, op) && !m.results(op).any(|result| self.is_varying(result)) => {
                let is_speculative = m.results(op).any(|result| self.variations.of(result).is_speculative());
                scalar_time(m, op) * if is_speculative { 1.5 } else { 0.7 }
            }
            memref::Load::KIND | memref::Store::KIND | memref::AtomicRmw::KIND => self.access(op, masked)?,
            _ if is_lanewise(m, op) => self.lanewise(op)?,
            _ => self.serial(op),
        })
    }

    fn lanewise(&mut self, op: Op) -> Option<f64> {
        let m = self.m;
        let mut values = m.operands(op).iter().copied().chain(m.results(op));
        let registers = values.try_fold(1.0, |most: f64, value| Some(most.max(self.registers(value)?)))?;
        let (form, time) = (Form { is_vector: true, ..Form::of(m, op)? }, scalar_time(m, op));
        let has_long_lanes = [form.input, form.output].iter().any(|it| it.format().is_none() && it.width() == 64)
            && registers > self.registers_of_bits(32);
        let converts =
            matches!(form.operation, Operation::Cast(_)) && form.input.format().xor(form.output.format()).is_some();
        let goes_by_lanes = match form.operation {
            _ if form.is_native(self.target) && self.target.has_shuffles => false,
            _ if self.target.has_shuffles => {
                has_long_lanes && (converts || is_division(m, op) && form.constant.is_none())
            }
            Operation::Int(IntOp::Shl | IntOp::ShrU | IntOp::ShrS) => !self.variations.is_uniform(m.operand(op, 1)),
            Operation::Int(IntOp::LeadingZeros | IntOp::TrailingZeros | IntOp::CountOnes) => true,
            _ => converts && has_long_lanes || is_division(m, op) || m.results(op).len() > 1,
        };
        if goes_by_lanes {
            return Some(self.lanes() * (time + 2.0));
        }
        let is_long = matches!(form.operation, Operation::Int(IntOp::CountOnes)) || is_division(m, op);
        let is_slow = has_long_lanes && !self.target.has_masks && form.operation == IntOp::Mul.into();
        Some((registers + WAITING) * if is_long || is_slow { time + 1.5 * FORMULA } else { time })
    }

    /// `None` if the members go one by one.
    fn group(&mut self, group: &Group, masked: bool) -> Option<f64> {
        let (offsets, registers) =
            (self.variations.offsets(group.first.index), self.registers_of_bits(8 * group.element_bytes as u32));
        let shuffles = |sources: i64| registers * (sources * (2 + group.members.len() as i64 / 2)) as f64;
        let [least, most] = extremes(offsets.as_deref().unwrap_or_default());
        let stride = ((most - least) / (self.variations.lanes() - 1)).max(1);
        Some(match group.arrangement(self.target, offsets.as_deref(), masked)? {
            Arrangement::Span => {
                shuffles(stride) * (1.0 + spilled(registers * stride as f64, self.target.lasting_registers() as f64))
            }
            Arrangement::MaskedSpan => shuffles(stride) + 2.0 * registers * stride as f64,
            Arrangement::Rows => {
                let each_lane = if offsets.is_some() && !masked { 1.0 } else { 2.5 };
                (each_lane * self.lanes() + shuffles(group.width())) * (1.0 + CROWDING * (registers - 1.0))
            }
        })
    }

    fn access(&mut self, op: Op, masked: bool) -> Option<f64> {
        let m = self.m;
        let Some(access) = FlatAccess::of(m, self.variations, op) else { return Some(self.serial(op)) };
        let bits = lane_bits(m.element_type(m.ty(access.buffer)))?;
        let registers = self.registers_of_bits(bits);
        let indexed = if access.value.is_some() { Transfer::Scatter } else { Transfer::Gather };
        Some(match self.variations.of(access.index).stride() {
            _ if combines_lanes(m, self.variations, op).is_some() => self.lanes(),
            _ if m.is::<memref::AtomicRmw>(op) => self.serial(op),
            Some(0) if access.value.is_none_or(|value| self.variations.is_uniform(value)) => 2.0,
            Some(1) if !masked => registers,
            Some(-1) if !masked => 2.0 * registers,
            Some(1) if Transfer::Masked.is_native(self.target, bits) => 3.0 * registers,
            Some(1) if access.value.is_none() => 3.0 * registers + 4.0,
            _ if indexed.is_native(self.target, bits) => SCATTERED_LANE * self.lanes(),
            // Each lane's index, and its bit of the mask, must come out of a vector too.
            _ => {
                let extractions =
                    u8::from(self.is_varying(access.index) && self.target.has_shuffles) + u8::from(masked);
                (SCATTERED_LANE + 2.0 * f64::from(extractions)) * self.lanes()
            }
        })
    }

    fn serial(&self, op: Op) -> f64 {
        self.lanes() * (scalar_time(self.m, op) + 4.0)
    }

    /// The loads in each trip of a loop for vectors from outside that find no register.
    fn reloads(&mut self, op: Op) -> f64 {
        let values = self.m.arguments(self.m.body(op)).iter().copied().chain(self.m.captured_values(op));
        let varying: Values = values.filter(|&value| self.is_varying(value)).collect();
        let registers: f64 = varying.into_iter().filter_map(|value| self.registers(value)).sum();
        (registers - self.target.lasting_registers() as f64).max(0.0)
    }

    fn control_flow(&mut self, op: Op, masked: bool) -> Option<f64> {
        let (m, control) = (self.m, self.variations.control(self.m, op));
        if control == Control::Serial {
            return Some(self.serial(op));
        }
        let mostly_agree = m.is::<scf::While>(op)
            && !self.is_varying(scf::yielded(m, m.body(op))[0])
            && has_unmasked_copy(m, self.target, op);
        let is_masked = control == Control::Masked && !mostly_agree;
        // Under a mask a rare arm is widened too; otherwise it runs lane by lane.
        let blocks: SmallVec<[Block; 2]> = match is_masked {
            true => m.regions(op).iter().flat_map(|&region| m.blocks(region)).collect(),
            false => usual_blocks(m, op).collect(),
        };
        let mut inside = 0.0;
        for block in blocks {
            let test_for_any =
                if is_masked && !is_not_worth_skipping(m, block) { 2.0 * self.registers_of_bits(32) } else { 0.0 };
            inside += self.block(block, masked || is_masked)? + test_for_any;
        }
        if is_masked {
            inside += m.results(op).map(|result| self.registers(result)).sum::<Option<f64>>()?;
        }
        // Lanes that have left a masked loop idle until the last one does.
        let idling = if is_masked { 1.0 + self.lanes().log2() / 10.0 } else { 1.0 };
        Some(match m.kind(op) {
            scf::If::KIND if !is_masked && tests_data(m, m.operand(op, 0)) => inside + MISPREDICTION,
            scf::If::KIND => inside + 2.0,
            _ => loop_time(m, op, inside + self.reloads(op)) * idling,
        })
    }
}
