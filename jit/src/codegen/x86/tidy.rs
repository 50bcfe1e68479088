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

/// The longest chain of steps that moves to its user. Copies in cold blocks are trees, whose size doubles with it.
const MAX_CHAIN: u8 = 5;

/// A constant stays in a register if it is needed again within so many steps, as it is for each register of a vector.
const SHARING_WINDOW: usize = 6;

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
        let (mut steps, mut exit) = (std::mem::take(steps), std::mem::take(exit));
        steps = share_constants(function, steps);
        let (placed, order, waiting) = Default::default();
        let mut placer = Placer { function, uses: &uses, placed, order, waiting };
        let last = steps.pop_if(|_| !matches!(exit, Exit::Jump(..)));
        steps.into_iter().for_each(|step| placer.offer(step));
        let last = last.map(|step| placer.prepare(step));
        placer.place_waiting(|_| true);
        placer.placed.extend(last);
        if let Exit::Jump(_, arguments) = &mut exit {
            arguments.iter_mut().for_each(|argument| placer.provide(argument));
        }
        (function.blocks[label].steps, function.blocks[label].exit) = (placer.placed, exit);
    }
}

/// Removes dead steps and parameters, floats those that only cold blocks need, and counts the uses of each register.
fn remove_unneeded(function: &mut Function) -> Vec<u32> {
    let (mut needs, mut uses) = (vec![Need::Nobody; function.register_count], vec![0; function.register_count]);
    let mut is_needed: Vec<Vec<bool>> = vec![Vec::new(); function.blocks.len()];
    for &label in function.order.iter().rev() {
        let block = &mut function.blocks[label];
        let own_need = if block.is_cold() { Need::Cold(0) } else { Need::Hot };
        let mut note = |needs: &mut [Need], reg: Reg, need: Need| {
            needs[reg.vreg.vreg()] = need.max(needs[reg.vreg.vreg()]);
            uses[reg.vreg.vreg()] += 1;
        };
        if let Exit::Jump(target, arguments) = &mut block.exit {
            let mut is_needed = is_needed[*target].iter();
            arguments.retain(|_| is_needed.next() != Some(&false));
            arguments.iter().for_each(|&argument| note(&mut needs, argument, own_need));
        }
        for mut step in std::mem::take(&mut block.steps).into_iter().rev() {
            let may_float = !block.is_cold() && step.effect == Effect::None;
            match step.result.filter(|_| step.effect != Effect::Write).map(|result| (result, needs[result.vreg()])) {
                Some((_, Need::Nobody)) => {}
                Some((result, Need::Cold(chain))) if may_float && chain < MAX_CHAIN => {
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
        // A loop's back edge has been passed already.
        if !block.is_header {
            is_needed[label] = block.parameters.iter().map(|it| needs[it.vreg()] != Need::Nobody).collect();
            block.parameters.retain(|it| needs[it.vreg()] != Need::Nobody);
        }
    }
    uses
}

/// Loads a vector constant once for neighbouring steps. Loads are scarcer than arithmetic.
fn share_constants(function: &mut Function, steps: Vec<Step>) -> Vec<Step> {
    let (mut shared, mut copies) = (Vec::with_capacity(steps.len()), FxHashMap::<VReg, (VReg, usize)>::default());
    let (positions, mut later) = (0..steps.len(), steps.into_iter());
    for position in positions {
        let mut step = later.next().expect("the position is in range");
        for input in step.inputs().filter(|input| input.vreg.class() == VECTORS) {
            if function.floating.get(&input.vreg).is_none_or(|it| it.effect == Effect::None) {
                continue;
            }
            let recent = copies.get(&input.vreg).filter(|copy| position - copy.1 <= SHARING_WINDOW).map(|copy| copy.0);
            let mut next = later.as_mut_slice().iter_mut().take(SHARING_WINDOW).flat_map(Step::inputs);
            if recent.is_some() || next.any(|it| it.vreg == input.vreg) {
                let copy = recent.unwrap_or_else(|| {
                    let (load, copy) = (function.floating[&input.vreg].clone(), function.new_register(VECTORS));
                    shared.push(Step { effect: Effect::None, result: Some(copy), ..load });
                    copy
                });
                copies.insert(std::mem::replace(&mut input.vreg, copy), (copy, position));
            }
        }
        shared.push(step);
    }
    shared
}

/// Lays the steps of one block out again.
struct Placer<'a> {
    function: &'a mut Function,
    uses: &'a [u32],
    placed: Vec<Step>,
    /// The results of the steps that have had to wait, in order.
    order: Vec<VReg>,
    /// Those that no step has needed yet, each with the length of the chain that waits for it.
    waiting: FxHashMap<VReg, (Step, u8)>,
}

impl Placer<'_> {
    /// Places a step, or lets it wait for its first user. Scalars wait so that a vector's lanes go
    /// through the few general registers one by one.
    fn offer(&mut self, mut step: Step) {
        let chain =
            step.inputs().filter_map(|input| self.waiting.get(&input.vreg)).map(|it| it.1 + 1).max().unwrap_or(0);
        let may_wait = |result: &VReg| match step.effect {
            Effect::Load(_) => true,
            Effect::None => result.class() == INTEGERS && self.uses[result.vreg()] == 1,
            Effect::Read | Effect::Write => false,
        };
        if let Some(result) = step.result.filter(|result| may_wait(result) && chain < MAX_CHAIN) {
            self.order.push(result);
            self.waiting.insert(result, (step, chain));
            return;
        }
        let step = self.prepare(step);
        match step.effect {
            Effect::Write => self.place_waiting(|waiting| waiting.effect != Effect::None),
            // What reads a counter must not wait past the step that advances it.
            Effect::Read => self.place_waiting(|waiting| waiting.effect == Effect::None),
            Effect::None | Effect::Load(_) => {}
        }
        self.placed.push(step);
    }

    /// Places what a step needs.
    fn prepare(&mut self, mut step: Step) -> Step {
        if let Some(arg) = step.args_mut().find(|arg| matches!(arg, Arg::Source(..))) {
            self.fold(arg);
        }
        step.inputs().for_each(|input| self.provide(input));
        step
    }

    /// Turns a source into a memory operand, if it is a constant or a load with no other use.
    fn fold(&mut self, arg: &mut Arg) {
        let Arg::Source(Reg { vreg, .. }, bytes) = *arg else { return };
        let only_here = self.waiting.get(&vreg).map(|waiting| &waiting.0).filter(|_| self.uses[vreg.vreg()] == 1);
        let load = only_here.or_else(|| self.function.floating.get(&vreg));
        if let Some(load) = load.filter(|load| matches!(load.effect, Effect::Load(loaded) if loaded >= bytes)) {
            *arg = load.instructions[0].args[1];
            self.waiting.remove(&vreg);
        }
    }

    /// Sees to it that an input has been computed.
    fn provide(&mut self, input: &mut Reg) {
        if let Some((step, _)) = self.waiting.remove(&input.vreg) {
            let step = self.prepare(step);
            self.placed.push(step);
        } else if let Some(mut copy) = self.function.floating.get(&input.vreg).cloned() {
            copy.inputs().for_each(|input| self.provide(input));
            input.vreg = self.function.new_register(input.vreg.class());
            self.placed.push(Step { result: Some(input.vreg), ..copy });
        }
    }

    fn place_waiting(&mut self, is_due: impl Fn(&Step) -> bool) {
        for vreg in std::mem::take(&mut self.order) {
            match self.waiting.get(&vreg) {
                Some((step, _)) if is_due(step) => self.provide(&mut Reg { vreg, bytes: 0 }),
                Some(_) => self.order.push(vreg),
                None => {}
            }
        }
    }
}
