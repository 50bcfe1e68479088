//! Improves selected code before it gets registers.
//!
//! The selector builds every op, also those that a later one took into its own operands. Here the
//! unused steps go, arithmetic that only a failure needs moves to that failure, and a load moves
//! down to its first user or becomes that user's memory operand.
//!
//! ```text
//! v1 = lea [v0 + 8]                  v4 = vaddps v3, [v9 + v0*4 + 32]
//! v2 = vmovups [v9 + v0*4 + 32]  =>
//! v4 = vaddps v3, v2
//! ```

use regalloc2::VReg;
use rustc_hash::FxHashMap;

use super::machine::*;

/// The longest chain of steps that is copied into a cold block. The copies are trees, so their size doubles with it.
const MAX_SUNK_CHAIN: u8 = 5;

/// Who needs a register's value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Nobody,
    /// Only cold blocks, through a chain of this many steps.
    Cold(u8),
    Hot,
}

pub(super) fn tidy(function: &mut Function) {
    let uses = remove_unneeded(function);
    for label in 0..function.blocks.len() {
        let Block { steps, exit, .. } = &mut function.blocks[label];
        let (steps, mut exit) = (std::mem::take(steps), std::mem::take(exit));
        let mut placer =
            Placer { function, uses: &uses, placed: Vec::new(), loads: Vec::new(), waiting: <_>::default() };
        steps.into_iter().for_each(|step| placer.place(step));
        if let Exit::Jump(_, arguments) = &mut exit {
            arguments.iter_mut().for_each(|argument| placer.provide(argument));
        }
        placer.place_loads();
        (function.blocks[label].steps, function.blocks[label].exit) = (placer.placed, exit);
    }
}

/// Removes dead steps, floats those that only cold blocks need, and counts the uses of each register.
fn remove_unneeded(function: &mut Function) -> Vec<u32> {
    let (mut needs, mut uses) = (vec![Need::Nobody; function.register_count], vec![0; function.register_count]);
    for &label in function.order.iter().rev() {
        let block = &mut function.blocks[label];
        let own_need = if block.is_cold { Need::Cold(0) } else { Need::Hot };
        let mut note = |needs: &mut [Need], reg: Reg, need: Need| {
            needs[reg.vreg.vreg()] = need.max(needs[reg.vreg.vreg()]);
            uses[reg.vreg.vreg()] += 1;
        };
        if let Exit::Jump(_, arguments) = &block.exit {
            arguments.iter().for_each(|&argument| note(&mut needs, argument, own_need));
        }
        for mut step in std::mem::take(&mut block.steps).into_iter().rev() {
            let may_float = !block.is_cold && step.effect == Effect::None;
            match step.result.filter(|_| step.effect != Effect::Write).map(|result| (result, needs[result.vreg()])) {
                Some((_, Need::Nobody)) => {}
                Some((result, Need::Cold(chain))) if may_float && chain < MAX_SUNK_CHAIN => {
                    step.inputs().for_each(|input| note(&mut needs, *input, Need::Cold(chain + 1)));
                    function.floating.insert(result, step);
                }
                _ => {
                    step.inputs().for_each(|input| note(&mut needs, *input, own_need));
                    block.steps.push(step);
                }
            }
        }
        block.steps.reverse();
    }
    uses
}

/// Lays the steps of one block out again.
struct Placer<'a> {
    function: &'a mut Function,
    uses: &'a [u32],
    placed: Vec<Step>,
    /// The results of the loads since the last write, in order.
    loads: Vec<VReg>,
    /// Those loads that no step has needed yet.
    waiting: FxHashMap<VReg, Step>,
}

impl Placer<'_> {
    fn place(&mut self, mut step: Step) {
        if let Some(arg) = step.args_mut().find(|arg| matches!(arg, Arg::Source(..))) {
            self.fold(arg);
        }
        step.inputs().for_each(|input| self.provide(input));
        match step.effect {
            Effect::Load(_) => {
                self.loads.extend(step.result);
                self.waiting.extend(step.result.map(|result| (result, step)));
                return;
            }
            Effect::Write => self.place_loads(),
            Effect::None | Effect::Read => {}
        }
        self.placed.push(step);
    }

    /// Turns a source into a memory operand, if it is a constant or a load with no other use.
    fn fold(&mut self, arg: &mut Arg) {
        let Arg::Source(Reg { vreg, .. }, bytes) = *arg else { return };
        let only_here = self.waiting.get(&vreg).filter(|_| self.uses[vreg.vreg()] == 1);
        let load = only_here.or_else(|| self.function.floating.get(&vreg));
        if let Some(load) = load.filter(|load| matches!(load.effect, Effect::Load(loaded) if loaded >= bytes)) {
            *arg = load.instructions[0].args[1];
            self.waiting.remove(&vreg);
        }
    }

    /// Sees to it that an input has been computed.
    fn provide(&mut self, input: &mut Reg) {
        if let Some(load) = self.waiting.remove(&input.vreg) {
            self.placed.push(load);
        } else if let Some(mut copy) = self.function.floating.get(&input.vreg).cloned() {
            copy.inputs().for_each(|input| self.provide(input));
            input.vreg = self.function.new_register(input.vreg.class());
            self.placed.push(Step { result: Some(input.vreg), ..copy });
        }
    }

    fn place_loads(&mut self) {
        self.placed.extend(self.loads.drain(..).filter_map(|load| self.waiting.remove(&load)));
    }
}
