//! Gives virtual registers real ones, with `regalloc2`.

use std::collections::BTreeSet;
use std::ops::Range;

use regalloc2::{
    Allocation, Block as BlockId, Edit, Inst, InstOrEdit, InstRange, MachineEnv, Operand, OperandConstraint,
    OperandKind, OperandPos, Output, PReg, PRegSet, RegAllocError, RegClass, RegallocOptions, VReg,
};
use smallvec::SmallVec;

use super::Isa;
use super::machine::*;

/// The registers that were chosen for a function.
pub(super) struct Allocated<'a> {
    graph: Graph<'a>,
    output: Output,
}

/// A piece of a block, once it has registers.
pub(super) enum Placed<'a> {
    Step(&'a Step, Places<'a>),
    Move { from: Allocation, to: Allocation },
}

/// Where the operands of one step are.
pub(super) struct Places<'a> {
    operands: &'a [Operand],
    allocations: &'a [Allocation],
}

impl Places<'_> {
    fn find(&self, is_wanted: impl Fn(&Operand) -> bool) -> Allocation {
        self.allocations[self.operands.iter().position(is_wanted).expect("each argument became an operand")]
    }

    pub(super) fn input(&self, reg: Reg) -> Allocation {
        self.find(|operand| operand.vreg() == reg.vreg && !is_fixed(operand))
    }

    pub(super) fn result(&self, step: &Step) -> Allocation {
        self.find(|operand| Some(operand.vreg()) == step.result)
    }

    pub(super) fn temp(&self, step: &Step) -> Allocation {
        self.find(|operand| operand.kind() == OperandKind::Def && Some(operand.vreg()) != step.result)
    }
}

fn is_fixed(operand: &Operand) -> bool {
    matches!(operand.constraint(), OperandConstraint::FixedReg(_))
}

pub(super) fn allocate(function: &Function, isa: Isa) -> Result<Allocated<'_>, RegAllocError> {
    let graph = Graph::of(function, isa);
    let set = |class, numbers: &mut dyn Iterator<Item = usize>| numbers.map(|it| PReg::new(it, class)).collect();
    let (vectors, masks) = if isa.has_masks() { (32, 8) } else { (16, 1) };
    let kept = isa.convention.kept_integers();
    let environment = MachineEnv {
        preferred_regs_by_class: [
            set(INTEGERS, &mut (0..16).filter(|&number| number != STACK_POINTER && !kept.contains(&number))),
            set(VECTORS, &mut (0..vectors)),
            // `k0` stands for no mask.
            set(MASKS, &mut (1..masks)),
        ],
        non_preferred_regs_by_class: [set(INTEGERS, &mut kept.iter().copied()), PRegSet::empty(), PRegSet::empty()],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let options = RegallocOptions { validate_ssa: cfg!(debug_assertions), ..RegallocOptions::default() };
    let output = regalloc2::run(&graph, &environment, &options)?;
    Ok(Allocated { graph, output })
}

const STACK_POINTER: usize = 4;
/// The size of a spill slot. A vector takes several.
pub(super) const SLOT_BYTES: usize = 8;

impl Allocated<'_> {
    pub(super) fn spill_bytes(&self) -> usize {
        self.output.num_spillslots * SLOT_BYTES
    }

    /// The registers that the function writes.
    pub(super) fn used_registers(&self) -> PRegSet {
        let moved = self.output.edits.iter().map(|(_, Edit::Move { to, .. })| to);
        self.output.allocs.iter().chain(moved).filter_map(|place| place.as_reg()).collect()
    }

    /// The steps and moves of a block, in order.
    pub(super) fn block(&self, label: Label) -> impl Iterator<Item = Placed<'_>> {
        let graph = &self.graph;
        self.output.block_insts_and_edits(graph, graph.ids[label]).filter_map(|piece| match piece {
            InstOrEdit::Edit(&Edit::Move { from, to }) => Some(Placed::Move { from, to }),
            InstOrEdit::Inst(inst) => {
                let node = &graph.nodes[inst.index()];
                let (operands, allocations) = (&graph.operands[node.operands.clone()], self.output.inst_allocs(inst));
                Some(Placed::Step(node.step?, Places { operands, allocations }))
            }
        })
    }
}

/// A function as `regalloc2` reads it, with its blocks numbered in order.
struct Graph<'a> {
    ids: Vec<BlockId>,
    blocks: Vec<GraphBlock<'a>>,
    nodes: Vec<Node<'a>>,
    operands: Vec<Operand>,
    register_count: usize,
    vector_bytes: usize,
}

struct GraphBlock<'a> {
    block: &'a Block,
    nodes: InstRange,
    successors: SmallVec<[BlockId; 2]>,
    predecessors: SmallVec<[BlockId; 2]>,
    arguments: Vec<VReg>,
}

struct Node<'a> {
    /// `None` for a jump.
    step: Option<&'a Step>,
    operands: Range<usize>,
    /// Set on the last node of a block.
    exit: Option<&'a Exit>,
}

impl<'a> Graph<'a> {
    fn of(function: &'a Function, isa: Isa) -> Graph<'a> {
        let mut graph = Graph {
            ids: vec![BlockId::invalid(); function.blocks.len()],
            blocks: Vec::new(),
            nodes: Vec::new(),
            operands: Vec::new(),
            register_count: function.register_count,
            vector_bytes: isa.vector_bytes(),
        };
        function.order.iter().enumerate().for_each(|(id, &label)| graph.ids[label] = BlockId::new(id));
        function.order.iter().for_each(|&label| graph.add_block(&function.blocks[label]));
        for id in 0..graph.blocks.len() {
            for successor in graph.blocks[id].successors.clone() {
                graph.blocks[successor.index()].predecessors.push(BlockId::new(id));
            }
        }
        graph
    }

    fn add_block(&mut self, block: &'a Block) {
        let first = Inst::new(self.nodes.len());
        block.steps.iter().for_each(|step| self.add_step(step));
        let (successors, arguments): (&[Label], &[Reg]) = match block.exit {
            Exit::Return => (&[], &[]),
            Exit::Branch { taken, other, .. } => (&[taken, other], &[]),
            Exit::Table { ref targets, .. } => (&Vec::from_iter(BTreeSet::from_iter(targets.iter().copied())), &[]),
            Exit::Jump(target, ref arguments) => {
                self.nodes.push(Node { step: None, operands: 0..0, exit: None });
                (&[target], arguments)
            }
        };
        self.nodes.last_mut().expect("a block has a last step").exit = Some(&block.exit);
        self.blocks.push(GraphBlock {
            block,
            nodes: InstRange::new(first, Inst::new(self.nodes.len())),
            successors: successors.iter().map(|&label| self.ids[label]).collect(),
            predecessors: SmallVec::new(),
            arguments: arguments.iter().map(|argument| argument.vreg).collect(),
        });
    }

    fn add_step(&mut self, step: &'a Step) {
        let start = self.operands.len();
        let position = if step.writes_early { OperandPos::Late } else { OperandPos::Early };
        let (mut result, mut temp) = (OperandConstraint::Reg, None);
        for mut arg in step.args() {
            match arg {
                Arg::Source(reg, _) => _ = self.add_input(start, reg, OperandConstraint::Any, position),
                Arg::InOut(reg) => {
                    result = OperandConstraint::Reuse(self.add_input(start, reg, OperandConstraint::Reg, position));
                }
                Arg::FixedIn(reg, place) => self.operands.push(Operand::reg_fixed_use(reg.vreg, place)),
                Arg::FixedOut(place) => result = OperandConstraint::FixedReg(place),
                Arg::Temp(class, _) => temp = Some(class),
                _ => arg.inputs().for_each(|reg| _ = self.add_input(start, *reg, OperandConstraint::Reg, position)),
            }
        }
        self.operands.extend(step.result.map(|vreg| Operand::new(vreg, result, OperandKind::Def, OperandPos::Late)));
        if let Some(class) = temp {
            self.operands.push(Operand::reg_def(VReg::new(self.register_count, class)));
            self.register_count += 1;
        }
        self.nodes.push(Node { step: Some(step), operands: start..self.operands.len(), exit: None });
    }

    /// Adds an input to the operands from `start`, once however often it is named. Returns its number.
    fn add_input(&mut self, start: usize, reg: Reg, constraint: OperandConstraint, position: OperandPos) -> usize {
        let operand = Operand::new(reg.vreg, constraint, OperandKind::Use, position);
        let same = self.operands[start..].iter().position(|other| other.vreg() == reg.vreg && !is_fixed(other));
        match same {
            Some(same) if constraint == OperandConstraint::Reg => self.operands[start + same] = operand,
            Some(_) => {}
            None => self.operands.push(operand),
        }
        same.unwrap_or(self.operands.len() - 1 - start)
    }
}

impl regalloc2::Function for Graph<'_> {
    fn num_insts(&self) -> usize {
        self.nodes.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> BlockId {
        BlockId::new(0)
    }

    fn block_insns(&self, block: BlockId) -> InstRange {
        self.blocks[block.index()].nodes
    }

    fn block_succs(&self, block: BlockId) -> &[BlockId] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: BlockId) -> &[BlockId] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: BlockId) -> &[VReg] {
        &self.blocks[block.index()].block.parameters
    }

    fn is_block_cold(&self, block: BlockId) -> bool {
        self.blocks[block.index()].block.is_cold()
    }

    fn is_ret(&self, inst: Inst) -> bool {
        matches!(self.nodes[inst.index()].exit, Some(Exit::Return))
    }

    fn is_branch(&self, inst: Inst) -> bool {
        matches!(self.nodes[inst.index()].exit, Some(Exit::Jump(..) | Exit::Branch { .. } | Exit::Table { .. }))
    }

    fn branch_blockparams(&self, block: BlockId, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.nodes[inst.index()].operands.clone()]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        let args = self.nodes[inst.index()].step.into_iter().flat_map(Step::args);
        args.filter_map(|arg| if let Arg::Clobber(place) = arg { Some(place) } else { None }).collect()
    }

    fn num_vregs(&self) -> usize {
        self.register_count
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == VECTORS { self.vector_bytes / SLOT_BYTES } else { 1 }
    }
}
