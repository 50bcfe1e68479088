//! Blocks, regions and calls, which all become blocks of the kernel.
//!
//! In a shader, the code before a `break` or a `return` belongs to its loop: a subgroup op there involves the threads
//! that leave in the same trip. In a graph of `cf` blocks, only what leads back to the header does. So such a path
//! gets an edge back that is never taken, and that folds away once the loop is an `scf.while`.

use spirula_dialects::abi::EntryPoint;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::cf::{CfBuild, Jump};
use spirula_dialects::{gpu, spirv};
use spirula_ir::dominance::reverse_postorder;
use spirula_ir::prelude::*;

use super::{Raised, Raiser};

/// The most ops that a kernel may have. Inlining lets a short shader describe a vast one.
pub const MAX_OPS: usize = 4 << 20;

/// A `spirv.mlir.loop` that is being raised. Its blocks are the shader's.
#[derive(Clone, Copy)]
pub struct OpenLoop {
    header: Block,
    merge: Block,
    /// How many subgroup ops were raised before it.
    earlier_subgroup_ops: usize,
}

impl Raiser<'_> {
    pub(super) fn entry_point(&mut self, function: spirv::Func, entry: &EntryPoint) -> Result<()> {
        let arguments = self.parameters(function, entry)?;
        self.inline(function.0, function, arguments)?;
        gpu::Return::build(&mut self.b, &[]);
        Ok(())
    }

    /// A new block of the kernel, with the scalars of values of these types as its arguments.
    fn new_block(&mut self, op: Op, types: &[Type]) -> Result<Block> {
        let scalars = types.iter().map(|&ty| self.scalar_types(op, ty)).collect::<Result<Vec<_>>>()?;
        let region = self.b.region(self.kernel, 0);
        Ok(self.b.append_block(region, &scalars.concat()))
    }

    /// Raises a function's body in place of `call`, and returns the scalars of its result.
    fn inline(&mut self, call: Op, callee: spirv::Func, arguments: Vec<Raised>) -> Result<Values> {
        let body = callee.body(&self.b);
        let entry = self.b.entry_block(body).ok_or_else(|| self.unsupported(call, "functions from other modules"))?;
        ensure!(self.b, call, self.calls.iter().all(|open| open.0 != callee), "is recursive, which SPIR-V forbids");
        self.b
            .arguments(entry)
            .iter()
            .zip(arguments)
            .for_each(|(&parameter, argument)| self.values[parameter] = argument);
        let after = self.new_block(call, &self.b.signature(callee).results.clone())?;
        self.calls.push((callee, after));
        let outer_loops = std::mem::take(&mut self.loops);
        self.region(call, &reverse_postorder(&self.b, body))?;
        self.loops = outer_loops;
        self.calls.pop();
        self.b.point = Point::End(after);
        Ok(self.b.arguments(after).into())
    }

    /// Raises blocks of which the first goes on where the builder is.
    fn region(&mut self, op: Op, blocks: &[Block]) -> Result<()> {
        self.depth += 1;
        ensure!(self.b, op, self.depth < MAX_NESTING, "is inside more than {MAX_NESTING} calls and regions");
        for &block in &blocks[1..] {
            let raised = self.new_block(op, &self.b.types_of(self.b.arguments(block)))?;
            self.blocks[block] = Some(raised);
            let mut scalars = self.b.arguments(raised);
            for &argument in self.b.arguments(block) {
                let count = super::layout::scalar_count(&self.b, self.b.ty(argument), self.subgroup) as usize;
                self.values[argument] = Raised::Scalars(scalars.split_off(..count).unwrap_or_default().into());
            }
        }
        self.blocks[blocks[0]] = Some(self.b.block());
        for &block in blocks {
            self.b.point = Point::End(self.blocks[block].expect("it was just made"));
            let mut next = self.b.first_op(block);
            while let Some(op) = next {
                self.b.loc = self.b.loc(op);
                ensure!(
                    self.b,
                    op,
                    self.b.ops_created() < self.op_limit,
                    "makes the shader too large: over {MAX_OPS} ops once inlined"
                );
                self.statement(op)?;
                next = self.b.next_op(op);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn statement(&mut self, op: Op) -> Result<()> {
        match self.b.kind(op) {
            spirv::Selection::KIND | spirv::Loop::KIND | spirv::SpecConstantOperation::KIND => self.construct(op),
            spirv::FunctionCall::KIND => {
                let callee = self.symbols.get(spirv::FunctionCall(op).callee(&self.b)).expect("the module is verified");
                let arguments = self.b.operands(op).iter().map(|&argument| self.values[argument].clone()).collect();
                let returned = self.inline(op, spirv::Func(callee), arguments)?;
                self.b.results(op).for_each(|result| self.values[result] = Raised::Scalars(returned.clone()));
                Ok(())
            }
            _ if self.b.has(op, Traits::TERMINATOR) => self.terminator(op),
            _ => self.op(op),
        }
    }

    /// What follows a construct goes on in its last block.
    fn construct(&mut self, op: Op) -> Result<()> {
        let region = self.b.region(op, 0);
        let Some(last) = self.b.blocks(region).next_back() else { return Ok(()) };
        let mut blocks = reverse_postorder(&self.b, region);
        blocks.retain(|&block| block != last);
        blocks.push(last);
        let header = self.b.blocks(region).nth(1).filter(|_| self.b.is::<spirv::Loop>(op));
        let outer_loops = self.loops.len();
        self.loops.extend(header.map(|header| OpenLoop {
            header,
            merge: last,
            earlier_subgroup_ops: self.subgroup_ops,
        }));
        self.region(op, &blocks)?;
        self.loops.truncate(outer_loops);
        let end = self.b.last_op(last).expect("the module is verified");
        for (result, &value) in self.b.results(op).zip(self.b.operands(end)) {
            self.values[result] = self.values[value].clone();
        }
        Ok(())
    }

    fn jump(&mut self, op: Op, successor: usize) -> Result<Jump> {
        let successors = self.b.successors(op);
        let target = successors[successor];
        let left = self.loops.last().copied().filter(|it| it.merge == target && !successors.contains(&it.header));
        let jump = Jump {
            target: self.blocks[target].expect("a successor is reachable"),
            arguments: self.concatenated(op, &Values::from_slice(self.b.successor_operands(op, successor)))?,
        };
        Ok(left.into_iter().fold(jump, |jump, left| self.out_of_loop(left, jump)))
    }

    /// What to take in place of `jump`, which leaves a loop, so that the subgroup ops before it stay in that loop.
    fn out_of_loop(&mut self, left: OpenLoop, jump: Jump) -> Jump {
        let Some(header) = self.blocks[left.header].filter(|_| self.subgroup_ops > left.earlier_subgroup_ops) else {
            return jump;
        };
        let region = self.b.region(self.kernel, 0);
        let latch = self.b.append_block(region, &[]);
        self.b.at(Point::End(latch), |b| {
            let (never, repeat) = (b.const_bool(false), Jump::new(header, b.arguments(header)));
            b.cond_br(never, &repeat, &jump);
        });
        Jump::new(latch, &[])
    }

    #[inline(never)]
    fn terminator(&mut self, op: Op) -> Result<()> {
        let jumps =
            (0..self.b.successors(op).len()).map(|successor| self.jump(op, successor)).collect::<Result<Vec<_>>>()?;
        match self.b.kind(op) {
            spirv::Merge::KIND | spirv::Yield::KIND => {}
            spirv::Branch::KIND => drop(self.b.br(&jumps[0])),
            spirv::BranchConditional::KIND => {
                let condition = self.operand(op, 0)?[0];
                self.b.cond_br(condition, &jumps[0], &jumps[1]);
            }
            spirv::Switch::KIND => {
                let (selector, bits) = (self.operand(op, 0)?[0], spirv::Switch(op).case_bits(&self.b));
                let cases: Vec<_> = bits.map(u128::from).zip(jumps[1..].iter().cloned()).collect();
                self.b.switch(selector, &jumps[0], &cases);
            }
            spirv::Return::KIND | spirv::ReturnValue::KIND | spirv::Unreachable::KIND => {
                let &(function, target) = self.calls.last().expect("the op is in a function");
                let arguments = match self.b.signature(function).results[..] {
                    [ty] if self.b.operands(op).is_empty() => self.zeros(op, ty)?,
                    _ => self.concatenated(op, &Values::from_slice(self.b.operands(op)))?,
                };
                let loops = self.loops.clone().into_iter();
                let jump = loops.fold(Jump { target, arguments }, |jump, left| self.out_of_loop(left, jump));
                self.b.br(&jump);
            }
            _ => return Err(self.unsupported(op, "graphics stages")),
        }
        Ok(())
    }
}
