//! Puts steps into blocks.
//!
//! A step with no effect is built once for all that it dominates, and goes in front of every loop
//! that leaves its inputs unchanged. So the selector asks for an address or a broadcast wherever it
//! needs one.

use std::hash::BuildHasher;

use iced_x86::{Code, OpKind};
use regalloc2::{RegClass, VReg};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::machine::*;

/// A region of the program, in which earlier steps dominate later ones.
#[derive(Clone, Copy)]
struct Scope {
    depth: usize,
    id: usize,
}

/// The block that a loop is entered from.
struct Preheader {
    block: Label,
    scope: Scope,
}

pub(super) struct Builder {
    function: Function,
    current: Label,
    /// For each open region that is rarely run, how many loops surround it.
    cold_regions: Vec<usize>,
    /// The ids of the open scopes.
    scopes: Vec<usize>,
    scope_count: usize,
    loops: Vec<Preheader>,
    /// For each register, how many loops surround its definition.
    loop_depths: Vec<usize>,
    /// The result of each step with no effect, by the step's hash.
    built: FxHashMap<u64, (Reg, Scope)>,
    /// For each register, the block and the position of the step that gives it.
    places: Vec<Option<(Label, usize)>>,
    pooled: FxHashMap<Vec<u8>, Address>,
    temporary: Option<(Address, usize)>,
    /// The loads since the last write or branch, with their sizes, whose results have one user.
    fresh_loads: FxHashMap<VReg, (Address, usize)>,
}

impl Builder {
    /// Starts in the entry block.
    pub(super) fn new() -> Builder {
        let (blocks, order) = (vec![Block::default()], vec![0]);
        Builder {
            function: Function { blocks, order, frame_bytes: FRAME_ALIGNMENT, ..Function::default() },
            current: 0,
            cold_regions: Vec::new(),
            scopes: vec![0],
            scope_count: 1,
            loops: Vec::new(),
            loop_depths: Vec::new(),
            built: FxHashMap::default(),
            places: Vec::new(),
            pooled: FxHashMap::default(),
            temporary: None,
            fresh_loads: FxHashMap::default(),
        }
    }

    pub(super) fn finish(self) -> Function {
        self.function
    }

    fn new_register(&mut self, class: RegClass, bytes: usize, loop_depth: usize) -> Reg {
        self.loop_depths.push(loop_depth);
        self.places.push(None);
        Reg { vreg: self.function.new_register(class), bytes }
    }

    /// Gives a step the register for its result, if it has one.
    fn name_result(&mut self, step: &mut Step, loop_depth: usize) -> Option<Reg> {
        let result = |arg| match arg {
            Arg::Out(class, bytes) => Some((class, bytes)),
            Arg::InOut(reg) => Some((reg.vreg.class(), reg.bytes)),
            Arg::FixedOut(_) => Some((INTEGERS, 8)),
            _ => None,
        };
        let (class, bytes) = step.args().filter_map(result).max_by_key(|&(_, bytes)| bytes)?;
        let reg = self.new_register(class, bytes, loop_depth);
        step.result = Some(reg.vreg);
        Some(reg)
    }

    /// Adds a step that has a result.
    pub(super) fn value(&mut self, mut step: Step) -> Reg {
        if step.effect != Effect::None {
            return self.effect(step).expect("the step has a result");
        }
        let key = FxBuildHasher.hash_one(&step);
        if let Some(reg) = self.earlier_result(key, &step) {
            return reg;
        }
        let depth = step.inputs().map(|input| self.loop_depth(*input)).max().unwrap_or(0);
        // What is rarely needed must not move to where it is always computed.
        let depth = depth.max(self.cold_regions.last().copied().unwrap_or(0));
        let (block, scope, depth) = match self.loops.get(depth) {
            Some(preheader) => (preheader.block, preheader.scope, depth),
            None => (self.current, self.scope(), self.loops.len()),
        };
        let reg = self.name_result(&mut step, depth).expect("the step has a result");
        self.built.insert(key, (reg, scope));
        self.place(block, step);
        reg
    }

    /// The result of an equal step that dominates this place.
    fn earlier_result(&self, key: u64, step: &Step) -> Option<Reg> {
        let &(reg, scope) = self.built.get(&key)?;
        let earlier = self.definition(reg).or_else(|| self.function.floating.get(&reg.vreg))?;
        (self.scopes.get(scope.depth) == Some(&scope.id) && earlier.instructions == step.instructions).then_some(reg)
    }

    fn place(&mut self, block: Label, step: Step) {
        let steps = &mut self.function.blocks[block].steps;
        if let Some(result) = step.result {
            self.places[result.vreg()] = Some((block, steps.len()));
        }
        steps.push(step);
    }

    /// The step that gives a register, unless that is a parameter or a constant.
    pub(super) fn definition(&self, reg: Reg) -> Option<&Step> {
        self.places[reg.vreg.vreg()].map(|(block, position)| &self.function.blocks[block].steps[position])
    }

    /// Adds one instruction that has no effect.
    pub(super) fn pure(&mut self, code: Code, args: &[Arg]) -> Reg {
        self.value(Step::new(Effect::None, code, args))
    }

    /// Adds a step that stays where it is.
    pub(super) fn effect(&mut self, mut step: Step) -> Option<Reg> {
        if step.effect == Effect::Write {
            self.fresh_loads.clear();
        }
        let result = self.name_result(&mut step, self.loops.len());
        self.place(self.current, step);
        result
    }

    pub(super) fn write(&mut self, code: Code, args: &[Arg]) {
        self.effect(Step::new(Effect::Write, code, args));
    }

    /// Adds an instruction that only brings `bytes` at `address` into a register.
    pub(super) fn load(&mut self, code: Code, out: Arg, address: Address, bytes: usize) -> Reg {
        let reg = self.value(Step::new(Effect::Load(bytes), code, &[out, Arg::Memory(address)]));
        self.fresh_loads.insert(reg.vreg, (address, bytes));
        reg
    }

    /// The memory that still holds what a register was loaded with, and its size.
    pub(super) fn fresh_load(&self, reg: Reg) -> Option<(Address, usize)> {
        self.fresh_loads.get(&reg.vreg).copied()
    }

    /// Notes that a register has several users. If each read memory for itself, a racing thread could
    /// change an index between its check and its use.
    pub(super) fn share(&mut self, reg: Reg) {
        self.fresh_loads.remove(&reg.vreg);
    }

    /// Whether a register can give way to a memory operand.
    pub(super) fn is_in_memory(&self, reg: Reg) -> bool {
        self.fresh_load(reg).is_some() || self.function.floating.contains_key(&reg.vreg)
    }

    /// A value with no inputs, which is made again for each use.
    pub(super) fn constant(&mut self, mut step: Step) -> Reg {
        let key = FxBuildHasher.hash_one(&step);
        if let Some(reg) = self.earlier_result(key, &step) {
            return reg;
        }
        let reg = self.name_result(&mut step, 0).expect("the step has a result");
        self.built.insert(key, (reg, Scope { depth: 0, id: 0 }));
        self.function.floating.insert(reg.vreg, step);
        reg
    }

    /// An integer constant, with zeros above it.
    pub(super) fn integer(&mut self, bits: u64, bytes: usize) -> Reg {
        let (code, size, kind) = match (u32::try_from(bits), i32::try_from(bits as i64)) {
            (Ok(_), _) => (Code::Mov_r32_imm32, 4, OpKind::Immediate32),
            (_, Ok(_)) => (Code::Mov_rm64_imm32, 8, OpKind::Immediate32to64),
            _ => (Code::Mov_r64_imm64, 8, OpKind::Immediate64),
        };
        let args = [Arg::Out(INTEGERS, size), Arg::Immediate(kind, bits as i64)];
        self.constant(Step::new(Effect::None, code, &args)).sized(bytes)
    }

    /// Puts data beside the code. Its length is a power of two, and its alignment too.
    pub(super) fn pooled(&mut self, data: Vec<u8>) -> Address {
        let pool = &mut self.function.pool;
        *self.pooled.entry(data).or_insert_with_key(|data| {
            let start = pool.len().next_multiple_of(data.len().min(FRAME_ALIGNMENT));
            pool.resize(start, 0);
            pool.extend(data);
            Address::new(Base::Pool, start as i32)
        })
    }

    /// Room in the frame, on cache lines of its own.
    pub(super) fn stack_slot(&mut self, bytes: usize) -> Address {
        let start = self.function.frame_bytes;
        self.function.frame_bytes += bytes.next_multiple_of(FRAME_ALIGNMENT);
        Address::new(Base::Frame, start as i32)
    }

    /// Room in the frame, until the next op asks for some.
    pub(super) fn temporary(&mut self, bytes: usize) -> Address {
        let fitting = self.temporary.filter(|&(_, size)| size >= bytes);
        let slot = fitting.unwrap_or_else(|| (self.stack_slot(bytes), bytes));
        self.temporary.insert(slot).0
    }

    pub(super) fn loop_depth(&self, reg: Reg) -> usize {
        self.loop_depths[reg.vreg.vreg()]
    }

    /// Whether a register is computed in the innermost open loop.
    pub(super) fn is_near(&self, reg: Reg) -> bool {
        self.loop_depth(reg) == self.loops.len()
    }

    fn scope(&self) -> Scope {
        let depth = self.scopes.len() - 1;
        Scope { depth, id: self.scopes[depth] }
    }

    pub(super) fn open_scope(&mut self) {
        self.scopes.push(self.scope_count);
        self.scope_count += 1;
    }

    pub(super) fn close_scope(&mut self) {
        self.scopes.pop();
    }

    /// Makes the current block the preheader of a loop, and returns the loop's header.
    pub(super) fn open_loop(&mut self) -> Label {
        self.loops.push(Preheader { block: self.current, scope: self.scope() });
        self.open_scope();
        let header = self.new_block();
        self.function.blocks[header].is_header = true;
        header
    }

    pub(super) fn close_loop(&mut self) {
        self.loops.pop();
        self.close_scope();
    }

    pub(super) fn new_block(&mut self) -> Label {
        self.function.blocks.push(Block { coldness: self.cold_regions.len(), ..Block::default() });
        self.function.blocks.len() - 1
    }

    /// Makes the blocks that follow cold, until [`Builder::close_cold_region`].
    pub(super) fn open_cold_region(&mut self) {
        self.cold_regions.push(self.loops.len());
    }

    pub(super) fn close_cold_region(&mut self) {
        self.cold_regions.pop();
    }

    pub(super) fn new_cold_block(&mut self) -> Label {
        let block = self.new_block();
        self.function.blocks[block].coldness += 1;
        block
    }

    pub(super) fn parameter(&mut self, block: Label, class: RegClass, bytes: usize) -> Reg {
        let reg = self.new_register(class, bytes, self.loops.len());
        self.function.blocks[block].parameters.push(reg.vreg);
        reg
    }

    /// Goes on in `block`. The current block must have its exit.
    pub(super) fn enter(&mut self, block: Label) {
        self.function.order.push(block);
        self.fresh_loads.clear();
        self.current = block;
    }

    pub(super) fn jump(&mut self, target: Label, arguments: &[Reg]) {
        self.function.blocks[self.current].exit = Exit::Jump(target, arguments.into());
    }

    /// Jumps if the flags that `test` sets meet the condition, and otherwise goes on in a new block.
    pub(super) fn jump_if(&mut self, test: Instruction, condition: Condition, target: Label, arguments: &[Reg]) {
        self.write(test.code, &test.args);
        // The edge gets a block, in which the register allocator can move values.
        let is_unlikely = self.function.blocks[target].coldness > self.cold_regions.len();
        let taken = if is_unlikely { self.new_cold_block() } else { self.new_block() };
        let other = self.new_block();
        self.function.blocks[self.current].exit = Exit::Branch { condition, taken, other };
        self.enter(taken);
        self.jump(target, arguments);
        self.enter(other);
    }

    /// Jumps to the target at an index. The table holds each one's distance from its own start.
    pub(super) fn jump_by_table(&mut self, index: Reg, targets: &[Label]) {
        let start = self.function.pool.len().next_multiple_of(4);
        self.function.pool.resize(start + 4 * targets.len(), 0);
        let out = Arg::Out(INTEGERS, 8);
        let table = self.pure(Code::Lea_r64_m, &[out, Arg::Memory(Address::new(Base::Pool, start as i32))]);
        // As a pure step it could move above the test of the index.
        let distance = self.load(Code::Movsxd_r64_rm32, out, Address::of(table).indexed(index, 4), 4);
        let target = self.pure(Code::Add_r64_rm64, &[Arg::InOut(distance), table.source()]);
        self.write(Code::Jmp_rm64, &[Arg::In(target)]);
        let (from, mut edges) = (self.current, FxHashMap::default());
        let edge_to = |&target: &Label| {
            *edges.entry(target).or_insert_with(|| {
                let edge = self.new_block();
                self.enter(edge);
                self.jump(target, &[]);
                edge
            })
        };
        let targets = targets.iter().map(edge_to).collect();
        self.function.blocks[from].exit = Exit::Table { start, targets };
    }

    /// Ends the function with a status.
    pub(super) fn leave(&mut self, status: Reg) {
        self.write(Code::VEX_Vzeroupper, &[Arg::FixedIn(status, RAX)]);
    }
}
