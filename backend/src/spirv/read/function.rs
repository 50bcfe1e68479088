//! Functions: their blocks, branches and phis.

use rustc_hash::FxHashMap;
use spirula_dialects::spirv::{self, Enumerant, Opcode};
use spirula_ir::prelude::*;

use super::structure::{self, Construct};
use super::{Inst, Reader};

/// What belongs to the function being read.
#[derive(Default)]
pub struct Locals {
    values: FxHashMap<u32, Value>,
    /// An op at the start of the function, before which its constants are built.
    prelude_end: Option<Op>,
}

/// A block of the binary.
struct Labelled<'i, 'a> {
    /// Its place among the function's blocks.
    position: usize,
    phis: Vec<Inst<'a>>,
    instructions: &'i [Inst<'a>],
    /// Its block in the IR, once a branch has reached it.
    block: Option<Block>,
}

/// The blocks of a function by label. Only those that the entry reaches are read, depth first, so
/// that a definition is read before its uses.
struct Graph<'i, 'a> {
    blocks: FxHashMap<u32, Labelled<'i, 'a>>,
    pending: Vec<u32>,
    /// Each header in the order of reading, with its merge instruction.
    headers: Vec<(Block, Inst<'a>)>,
}

impl<'a> Reader<'a> {
    /// Gives a function its entry block, and starts building there.
    pub(super) fn enter(&mut self, function: spirv::Func, inputs: &[Type]) -> Block {
        let region = function.body(&self.b);
        let entry = self.b.append_block(region, inputs);
        self.b.point = Point::End(entry);
        self.locals.values.clear();
        self.locals.prelude_end = Some(spirv::Undef::build(&mut self.b, Type::I1).0);
        entry
    }

    pub(super) fn value(&mut self, inst: &Inst, id: u32) -> Result<Value> {
        if let Some(&value) = self.locals.values.get(&id) {
            return Ok(value);
        }
        let prelude = self.locals.prelude_end.map_or(self.b.point, Point::Before);
        let point = std::mem::replace(&mut self.b.point, prelude);
        let value = self.build_constant(inst, id)?;
        self.b.point = point;
        self.locals.values.insert(id, value);
        Ok(value)
    }

    pub(super) fn values(&mut self, inst: &Inst, ids: &[u32]) -> Result<Values> {
        ids.iter().map(|&id| self.value(inst, id)).collect()
    }

    pub(super) fn define_value(&mut self, inst: &Inst, id: u32, value: Value) -> Result<()> {
        match self.locals.values.insert(id, value) {
            None if !self.entities.contains_key(&id) => Ok(()),
            _ => Err(inst.error(format!("defines %{id} a second time"))),
        }
    }

    pub(super) fn function(&mut self, mut inst: Inst, body: &[Inst<'a>]) -> Result<()> {
        let (_result, id, control, ty) = (inst.word()?, inst.word()?, inst.enumerant()?, self.ty(&mut inst)?);
        let inputs = self.b.as_function(ty).ok_or_else(|| inst.error("needs a function type"))?.inputs.clone();
        let name = self.symbol(id, "spirv_fn");
        let function = spirv::Func::build(&mut self.b, name, ty, control);
        self.decorate(function.0, id)?;

        let (head, blocks) = body.split_at(body.iter().position(|it| it.opcode == Opcode::Label).unwrap_or(body.len()));
        let parameter = |it: &Inst| it.rest.get(1).copied().filter(|_| it.opcode == Opcode::FunctionParameter);
        let parameters = head.iter().filter(|it| !self.means_nothing(it)).map(parameter).collect::<Option<Vec<_>>>();
        let parameters = parameters
            .filter(|it| it.len() == inputs.len())
            .ok_or_else(|| inst.error("lacks the parameters of its type"))?;
        for (index, id) in parameters.iter().enumerate() {
            let decoration = self.annotations.get(id).into_iter().flatten().find(|it| it.2.rest.is_empty());
            if let Some(decoration) = decoration.map(|it| it.1.to_attr(&mut self.b)) {
                self.b.set_argument_attr(function, index, spirv::DECORATION, Some(decoration));
            }
        }
        if blocks.is_empty() {
            return Ok(());
        }
        let (region, entry) = (function.body(&self.b), self.enter(function, &inputs));
        for (index, &id) in parameters.iter().enumerate() {
            self.define_value(&inst, id, self.b.arguments(entry)[index])?;
        }
        let constructs = self.blocks(blocks, region, entry)?;
        let prelude_end = self.locals.prelude_end.take().expect("the function was entered");
        if self.is_structured {
            structure::nest(&mut self.b, region, prelude_end, &constructs)?;
        }
        self.b.erase(prelude_end);
        Ok(())
    }

    fn blocks(&mut self, instructions: &[Inst<'a>], region: Region, entry: Block) -> Result<Vec<Construct>> {
        let mut graph = Graph { blocks: FxHashMap::default(), pending: Vec::new(), headers: Vec::new() };
        for (position, instructions) in instructions.chunk_by(|_, next| next.opcode != Opcode::Label).enumerate() {
            let label = { instructions[0] }.word()?;
            let phis = instructions.iter().copied().filter(|it| it.opcode == Opcode::Phi).collect();
            let block = (position == 0).then_some(entry);
            graph.pending.extend(block.map(|_| label));
            if graph.blocks.insert(label, Labelled { position, phis, instructions, block }).is_some() {
                return Err(instructions[0].error(format!("defines %{label} a second time")));
            }
        }
        while let Some(label) = graph.pending.pop() {
            self.block(&mut graph, label)?;
        }
        let mut reached: Vec<_> = graph.blocks.values().filter_map(|it| Some((it.position, it.block?))).collect();
        reached.sort_unstable_by_key(|it| it.0);
        reached[1..].iter().for_each(|&(_, block)| self.b.move_block(block, region, None));

        let block = |label| graph.blocks.get(&label).and_then(|it| it.block);
        let construct = |&(header, mut inst): &(Block, Inst)| {
            let (merge, is_loop) = (block(inst.word()?), inst.opcode == Opcode::LoopMerge);
            let continuation = if is_loop { block(inst.word()?) } else { None };
            let control = match is_loop {
                true => inst.enumerant::<spirv::LoopControl>()?.to_attr(&mut self.b),
                false => inst.enumerant::<spirv::SelectionControl>()?.to_attr(&mut self.b),
            };
            Ok(Construct { loc: inst.loc, is_loop, control, header, merge, continuation })
        };
        graph.headers.iter().map(construct).collect()
    }

    fn block(&mut self, graph: &mut Graph<'_, 'a>, label: u32) -> Result<()> {
        let Labelled { instructions, block, .. } = graph.blocks[&label];
        let block = block.expect("a block is pending once it is reached");
        self.b.point = Point::End(block);
        let mut merge = None;
        for &inst in &instructions[1..] {
            self.b.loc = inst.loc;
            match inst.opcode {
                Opcode::ExtInst if self.options.freeze && self.is_printf(&inst) => self.printf(inst)?,
                _ if self.means_nothing(&inst) => {}
                _ if self.b.terminator(block).is_some() => return Err(inst.error("follows the end of its block")),
                Opcode::Phi => {}
                Opcode::SelectionMerge | Opcode::LoopMerge => merge = Some(inst),
                Opcode::Branch | Opcode::BranchConditional | Opcode::Switch => self.branch(graph, label, inst)?,
                _ => self.statement(inst)?,
            }
        }
        graph.headers.extend(merge.map(|inst| (block, inst)));
        self.b.terminator(block).map(drop).ok_or_else(|| instructions[0].error("starts a block that has no end"))
    }

    /// Takes a label. Returns its block, and the values that its phis get from the block `from`.
    fn edge(&mut self, graph: &mut Graph, from: u32, inst: &mut Inst) -> Result<(Block, Values)> {
        let label = inst.word()?;
        let target = graph.blocks.get_mut(&label).filter(|it| it.position > 0);
        let target =
            target.ok_or_else(|| inst.error(format!("goes to %{label}, which is no block that it may go to")))?;
        if target.block.is_none() {
            let block = *target.block.insert(self.b.create_block(&[]));
            graph.pending.push(label);
            for mut phi in target.phis.iter().copied() {
                let ty = self.ty(&mut phi)?;
                let argument = self.b.add_argument(block, ty, Loc::UNKNOWN);
                self.define_value(&{ phi }, phi.word()?, argument)?;
            }
        }
        let values = target.phis.iter().map(|phi| {
            let pair = phi.rest[2..].chunks_exact(2).find(|pair| pair[1] == from);
            self.value(phi, pair.ok_or_else(|| phi.error(format!("has no value for the block %{from}")))?[0])
        });
        Ok((target.block.expect("it was just made"), values.collect::<Result<_>>()?))
    }

    fn branch(&mut self, graph: &mut Graph, from: u32, mut inst: Inst) -> Result<()> {
        if inst.opcode == Opcode::Branch {
            let (target, values) = self.edge(graph, from, &mut inst)?;
            spirv::Branch::build(&mut self.b, &values, target);
            return inst.end();
        }
        let selector = inst.word().and_then(|id| self.value(&inst, id))?;
        let first = self.edge(graph, from, &mut inst)?;
        if inst.opcode == Opcode::BranchConditional {
            let second = self.edge(graph, from, &mut inst)?;
            let branch = spirv::BranchConditional::build(&mut self.b, selector, &first.1, &second.1, first.0, second.0);
            if !inst.rest.is_empty() {
                let weights = ArrayOf::<I32Attr>::make(&mut self.b, inst.rest.iter().map(|&it| it.into()).collect());
                self.b.set_attr(branch, key!("branch_weights"), weights);
            }
            return Ok(());
        }
        let bits = self.b.int_width(self.b.ty(selector)).ok_or_else(|| inst.error("needs an integer"))?;
        let (mut cases, mut values) = (Vec::new(), vec![first.1]);
        while !inst.rest.is_empty() {
            let (literal, edge) = (inst.number(bits)?, self.edge(graph, from, &mut inst)?);
            cases.push((literal, edge.0));
            values.push(edge.1);
        }
        let switch = spirv::Switch::with_cases(&mut self.b, selector, first.0, &cases);
        self.b.edit_successor_operands(switch, |_, passed| passed.swap_with_slice(&mut values));
        Ok(())
    }
}
