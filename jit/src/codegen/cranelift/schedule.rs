//! Orders the instructions of each block, after Cranelift has optimized them.
//!
//! Cranelift leaves each load where it was, and computes each result depth first. A value of four
//! registers then becomes all its loads, which spill, and four long chains of which the processor
//! sees one at a time. Here vector instructions go back to the order of their ops, in which the
//! chains take turns, and each load goes next to its first user, which can often take it as an operand.

use cranelift_codegen::entity::{EntityRef, SecondaryMap};
use cranelift_codegen::ir::{Block, Function, Inst, Opcode, ValueDef};

/// Schedules a function that had `translated` instructions before it was optimized.
pub(super) fn schedule(function: &mut Function, translated: usize) {
    let mut scheduler = Scheduler { translated, ..Scheduler::default() };
    let mut next = function.layout.entry_block();
    while let Some(block) = next {
        scheduler.block(function, block);
        for inst in scheduler.order.drain(..) {
            function.layout.remove_inst(inst);
            function.layout.append_inst(inst, block);
        }
        next = function.layout.next_block(block);
    }
}

/// A load or a splat only feeds another instruction, and is best placed right before that.
fn computes_vector(function: &Function, inst: Inst) -> bool {
    let opcode = function.dfg.insts[inst].opcode();
    let is_vector = |&result| function.dfg.value_type(result).is_vector();
    let feeds = matches!(opcode, Opcode::Splat | Opcode::Vconst | Opcode::Bitcast) || opcode.can_load();
    !feeds && !has_effect(opcode) && function.dfg.inst_results(inst).iter().any(is_vector)
}

fn has_effect(opcode: Opcode) -> bool {
    opcode.can_store() || opcode.can_trap() || opcode.is_call() || opcode.is_terminator() || opcode.other_side_effects()
}

/// The next value of a counter. While the old one is still needed it takes a register of its own,
/// and so a move on the loop's back edge.
fn advances_counter(function: &Function, inst: Inst) -> bool {
    let is_parameter = |&value| matches!(function.dfg.value_def(value), ValueDef::Param(..));
    function.dfg.insts[inst].opcode() == Opcode::Iadd && function.dfg.inst_args(inst).iter().any(is_parameter)
}

#[derive(Default)]
struct Scheduler {
    translated: usize,
    /// How many effects of its block must come before each instruction's results are there.
    stages: SecondaryMap<Inst, u32>,
    is_placed: SecondaryMap<Inst, bool>,
    order: Vec<Inst>,
    pending: Vec<Inst>,
}

impl Scheduler {
    /// Effects keep their order, and loads their place between effects. A vector instruction goes
    /// before the first effect that was translated after it, if the loads that it needs can.
    fn block(&mut self, function: &Function, block: Block) {
        let (insts, opcode) = (|| function.layout.block_insts(block), |inst| function.dfg.insts[inst].opcode());
        let mut effects = 0;
        for inst in insts() {
            effects += u32::from(has_effect(opcode(inst)));
            let own = if opcode(inst).can_load() || has_effect(opcode(inst)) { effects } else { 0 };
            self.stages[inst] = sources(function, inst).map(|source| self.stages[source]).fold(own, u32::max);
        }
        let mut vectors: Vec<Inst> =
            insts().filter(|&it| it.index() < self.translated && computes_vector(function, it)).collect();
        vectors.sort_unstable();
        let (mut vectors, mut loads) = (vectors.into_iter().peekable(), Vec::new());
        for inst in insts() {
            if !has_effect(opcode(inst)) {
                loads.extend(opcode(inst).can_load().then_some(inst));
                continue;
            }
            let is_last = opcode(inst).is_terminator();
            while let Some(next) =
                vectors.next_if(|&next| is_last || next < inst && self.stages[next] < self.stages[inst])
            {
                self.place(function, next);
            }
            if is_last {
                let is_early = |&it: &Inst| it != inst && !opcode(it).can_load() && !advances_counter(function, it);
                let ignores_counters =
                    |it: &Inst| !sources(function, *it).any(|source| advances_counter(function, source));
                insts().filter(is_early).filter(ignores_counters).for_each(|it| self.place(function, it));
                loads.drain(..).chain(insts()).for_each(|it| self.place(function, it));
            } else {
                sources(function, inst).chain(loads.drain(..)).chain([inst]).for_each(|it| self.place(function, it));
            }
        }
    }

    /// Appends an instruction, after those of its block that it still lacks.
    fn place(&mut self, function: &Function, inst: Inst) {
        self.pending.push(inst);
        while let Some(&inst) = self.pending.last() {
            match sources(function, inst).find(|&source| !self.is_placed[source]) {
                Some(source) => self.pending.push(source),
                None => {
                    self.pending.pop();
                    if !std::mem::replace(&mut self.is_placed[inst], true) {
                        self.order.push(inst);
                    }
                }
            }
        }
    }
}

/// The instructions of the same block whose results an instruction uses.
fn sources(function: &Function, inst: Inst) -> impl Iterator<Item = Inst> {
    let source = |value| function.dfg.value_def(value).inst();
    let is_near = move |&source: &Inst| function.layout.inst_block(source) == function.layout.inst_block(inst);
    function.dfg.inst_values(inst).filter_map(source).filter(is_near)
}
