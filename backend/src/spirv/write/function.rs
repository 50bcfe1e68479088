//! Functions and their control flow: regions become merge instructions, and block arguments phis.

use spirula_dialects::spirv::{self, Enumerant, Opcode};
use spirula_ir::prelude::*;

use super::section::Section;
use super::{Writer, limits, literal};

/// The function being written. Phis and variables are known only at its end, and are then spliced in.
#[derive(Default)]
pub struct Body {
    pub code: Section,
    pub variables: Section,
    pub variable_count: usize,
    /// How many selections and loops are open.
    depth: usize,
    /// The file, line and column that hold for the next instruction.
    pub line: Option<[u32; 3]>,
    /// The attributes that last gave a result one decoration with no operand, and that decoration.
    pub last_decoration: Option<(Attr, u32)>,
    pub instructions: PerKind<Option<spirv::Instruction>>,
    /// The label of the block being written.
    label: u32,
    blocks: SideTable<Block, BlockState>,
    /// The blocks with arguments, and where in `code` their phis go.
    phis: Vec<(Block, usize)>,
    arrivals: Vec<Arrival>,
}

#[derive(Clone, Default)]
struct BlockState {
    label: u32,
    /// Whether it has been written, or is held back for its place at the end of its construct.
    is_placed: bool,
    /// Its latest entry in `arrivals`.
    arrival: Option<usize>,
}

/// An edge into a block with arguments.
#[derive(Clone, Copy)]
struct Arrival {
    branch: Op,
    successor: usize,
    from: u32,
    /// The block's entry before this one.
    earlier: Option<usize>,
}

/// A merge instruction, and its operands.
type Merge<'a> = (Opcode, &'a [u32]);

impl Writer<'_> {
    pub(super) fn function(&mut self, function: spirv::Func) -> Result<()> {
        let (m, op) = (self.m, function.0);
        let signature = m.signature(op);
        let result = self.type_id(op, signature.results.first().copied().unwrap_or(Type::NONE))?;
        let header = [
            result,
            self.define(op)?,
            function.function_control(m).bits(),
            self.type_id(op, function.function_type(m))?,
        ];
        self.out.functions.put(Opcode::Function, &header);
        let entry = m.entry_block(function.body(m));
        for (index, &ty) in signature.inputs.iter().enumerate() {
            let parameter = [self.type_id(op, ty)?, self.fresh_id()];
            self.out.functions.put(Opcode::FunctionParameter, &parameter);
            entry.into_iter().for_each(|entry| self.ids.values[m.arguments(entry)[index]] = parameter[1]);
            if let Some(decoration) =
                m.argument_attr(op, index, spirv::DECORATION).and_then(|it| Enumerant::from_attr(m, it))
            {
                self.decorate(&parameter[1..], decoration, None).map_err(|why| m.op_error(op, why))?;
            }
        }
        if let Some(entry) = entry {
            (self.body.label, self.body.line) = (self.fresh_id(), None);
            self.out.functions.put(Opcode::Label, &[self.body.label]);
            self.block_body(entry, None)?;
            self.blocks_after(entry)?;
            self.splice_body(op)?;
        }
        self.out.functions.put(Opcode::FunctionEnd, &[]);
        Ok(())
    }

    fn splice_body(&mut self, function: Op) -> Result<()> {
        self.out.functions.words.append(&mut self.body.variables.words);
        let mut copied = 0;
        for (block, at) in std::mem::take(&mut self.body.phis) {
            self.out.functions.words.extend(&self.body.code.words[copied..at]);
            copied = at;
            (0..self.m.arguments(block).len()).try_for_each(|index| self.phi(function, block, index))?;
        }
        self.out.functions.words.extend(&self.body.code.words[copied..]);
        self.out.functions.fault = self.out.functions.fault.or(self.body.code.fault);
        self.body.code.words.clear();
        self.body.variable_count = 0;
        self.body.arrivals.clear();
        Ok(())
    }

    fn phi(&mut self, function: Op, block: Block, index: usize) -> Result<()> {
        let argument = self.m.arguments(block)[index];
        let result = [self.type_id(function, self.m.ty(argument))?, self.ids.values[argument]];
        self.operands.clear();
        let mut next = self.body.blocks[block].arrival;
        while let Some(Arrival { branch, successor, from, earlier }) = next.map(|at| self.body.arrivals[at]) {
            let value = self.value_id(branch, self.m.successor_operands(branch, successor)[index])?;
            self.operands.extend([from, value]);
            next = earlier;
        }
        self.operands.reverse();
        let opcode = if self.operands.is_empty() { Opcode::Undef } else { Opcode::Phi };
        self.out.functions.put_parts(opcode, &[&result, &self.operands]);
        Ok(())
    }

    fn label_of(&mut self, block: Block) -> u32 {
        if self.body.blocks[block].label == 0 {
            self.body.blocks[block].label = self.fresh_id();
        }
        self.body.blocks[block].label
    }

    fn start(&mut self, label: u32) {
        self.body.code.put(Opcode::Label, &[label]);
        (self.body.label, self.body.line) = (label, None);
    }

    fn start_block(&mut self, block: Block) {
        let label = self.hold_back(block);
        self.start(label);
        if let arguments @ [_, ..] = self.m.arguments(block) {
            self.body.phis.push((block, self.body.code.words.len()));
            arguments.iter().for_each(|&argument| self.ids.values[argument] = self.fresh_id());
        }
    }

    /// Keeps [`Writer::blocks_after`] from writing a block, and returns its label.
    fn hold_back(&mut self, block: Block) -> u32 {
        self.body.blocks[block].is_placed = true;
        self.label_of(block)
    }

    /// Writes the blocks that `first` reaches, depth first, which puts each after its dominators.
    fn blocks_after(&mut self, first: Block) -> Result<()> {
        let m = self.m;
        let mut pending: smallvec::SmallVec<[_; 8]> = m.block_successors(first).iter().rev().copied().collect();
        while let Some(block) = pending.pop() {
            if !self.body.blocks[block].is_placed {
                self.start_block(block);
                self.block_body(block, None)?;
                pending.extend(m.block_successors(block).iter().rev().copied());
            }
        }
        Ok(())
    }

    fn block_body(&mut self, block: Block, merge: Option<Merge>) -> Result<()> {
        self.m.ops(block).try_for_each(|op| match self.m.kind(op) {
            spirv::Selection::KIND | spirv::Loop::KIND => self.construct(op),
            spirv::Branch::KIND | spirv::BranchConditional::KIND | spirv::Switch::KIND => self.branch(op, merge),
            _ => self.op(op),
        })
    }

    /// The entry block of a construct goes on in the block around it, which its merge block then continues.
    fn construct(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        let mut blocks = m.blocks(m.region(op, 0));
        let Some((entry, last)) = blocks.next().zip(blocks.next_back()) else { return Ok(()) };
        self.body.depth += 1;
        limits::NESTING.check(m, op, self.body.depth)?;
        let merge = self.hold_back(last);
        let control = m.slot(op, 0).and_then(|attr| literal(m, attr)).unwrap_or(0);
        if let Some((header, latch)) = blocks.next().zip(blocks.next_back()).filter(|_| m.is::<spirv::Loop>(op)) {
            // The other hints take operands, which the op has no place for.
            let hints =
                spirv::LoopControl::UNROLL | spirv::LoopControl::DONT_UNROLL | spirv::LoopControl::DEPENDENCY_INFINITE;
            let operands = [merge, self.hold_back(latch), control & hints.bits()];
            self.block_body(entry, None)?;
            self.loop_header(header, &operands)?;
            self.blocks_after(header)?;
            self.start_block(latch);
            self.block_body(latch, None)?;
            self.blocks_after(latch)?;
        } else {
            let selects = m.last_op(entry).is_some_and(|end| !m.is::<spirv::Branch>(end));
            self.block_body(entry, selects.then_some((Opcode::SelectionMerge, &[merge, control])))?;
            self.blocks_after(entry)?;
        }
        self.body.depth -= 1;
        self.start_block(last);
        let end = m.last_op(last).expect("a merge block ends with its op");
        for (result, &value) in m.results(op).zip(m.operands(end)) {
            self.ids.values[result] = self.value_id(end, value)?;
        }
        Ok(())
    }

    /// `OpLoopMerge` must end the block that the back edge goes to, and be followed by a plain or
    /// conditional branch. A header that has more to it is split.
    fn loop_header(&mut self, header: Block, operands: &[u32]) -> Result<()> {
        let m = self.m;
        self.start_block(header);
        let branches = m
            .last_op(header)
            .is_some_and(|end| matches!(m.kind(end), spirv::Branch::KIND | spirv::BranchConditional::KIND));
        if branches && m.ops(header).all(|op| m.regions(op).is_empty()) {
            return self.block_body(header, Some((Opcode::LoopMerge, operands)));
        }
        let rest = self.fresh_id();
        self.body.code.put(Opcode::LoopMerge, operands);
        self.body.code.put(Opcode::Branch, &[rest]);
        self.start(rest);
        self.block_body(header, None)
    }

    fn arrive(&mut self, branch: Op, successor: usize, from: u32) {
        let block = self.m.successors(branch)[successor];
        let earlier = self.body.blocks[block].arrival.replace(self.body.arrivals.len());
        self.body.arrivals.push(Arrival { branch, successor, from, earlier });
    }

    /// The label for one edge. A phi tells edges apart only by the block they leave, so a second
    /// edge to one block with other values takes a detour.
    fn edge(&mut self, branch: Op, successor: usize, detours: &mut Vec<(usize, u32)>) -> u32 {
        let m = self.m;
        let (block, values) = (m.successors(branch)[successor], m.successor_operands(branch, successor));
        match self.body.blocks[block].arrival.map(|at| self.body.arrivals[at]).filter(|twin| twin.branch == branch) {
            Some(twin) if m.successor_operands(branch, twin.successor) != values => {
                detours.push((successor, self.fresh_id()));
                return self.next_id - 1;
            }
            None if !values.is_empty() => self.arrive(branch, successor, self.body.label),
            _ => {}
        }
        self.label_of(block)
    }

    fn branch(&mut self, op: Op, merge: Option<Merge>) -> Result<()> {
        let m = self.m;
        let mut detours = Vec::new();
        let labels: smallvec::SmallVec<[_; 2]> =
            (0..m.successors(op).len()).map(|index| self.edge(op, index, &mut detours)).collect();
        self.operands.clear();
        let opcode = if let Some(switch) = m.cast::<spirv::Switch>(op) {
            limits::SWITCH_CASES.check(m, op, labels.len() - 1)?;
            self.push_values(op, &[switch.selector(m)])?;
            self.operands.push(labels[0]);
            for (bits, &label) in switch.case_bits(m).zip(&labels[1..]) {
                self.case_literal(m.ty(switch.selector(m)), bits);
                self.operands.push(label);
            }
            Opcode::Switch
        } else if let Some(conditional) = m.cast::<spirv::BranchConditional>(op) {
            self.push_values(op, &[conditional.condition(m)])?;
            self.operands.extend(labels);
            self.operands.extend(conditional.branch_weights(m).into_iter().flatten().map(|weight| weight as u32));
            Opcode::BranchConditional
        } else {
            self.operands.extend(labels);
            Opcode::Branch
        };
        // Nothing may stand between a merge instruction and its branch.
        if self.options.debug_lines {
            self.line(op);
        }
        merge.into_iter().for_each(|(opcode, operands)| self.body.code.put(opcode, operands));
        self.body.code.put(opcode, &self.operands);
        for (successor, label) in detours {
            self.start(label);
            self.arrive(op, successor, label);
            let target = self.label_of(m.successors(op)[successor]);
            self.body.code.put(Opcode::Branch, &[target]);
        }
        Ok(())
    }
}
