//! The state of one routine's translation to Cranelift IR, and the choice of a rule for each op.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self, InsertBuilder, InstBuilder};
use cranelift_codegen::isa::TargetIsa;
use spirula_dialects::{arith, cf, func, gpu, memref, rt, scf, ub, vector};
use spirula_ir::{Block, Module, Op, Result, Traits, Value};

use super::frame::Frame;
use super::values::{Registers, ValueMap};
use crate::codegen::Unit;
use crate::codegen::survey::Plan;
use crate::runtime::{Options, Service, Stop};

pub(super) struct Translator<'a> {
    pub m: &'a Module,
    pub plan: &'a Plan,
    pub options: &'a Options,
    pub isa: &'a dyn TargetIsa,
    pub cursor: FuncCursor<'a>,
    pub values: &'a mut ValueMap,
    /// The address of the running thread's `Context`, which every routine takes first.
    pub context: ir::Value,
    pub frame: Frame,
    #[allow(clippy::vec_box, reason = "the code holds their addresses")]
    pub services: Vec<Box<Service>>,
    pub loop_depth: u32,
    /// Whether new blocks are rarely run.
    pub cold: bool,
}

impl<'a> Translator<'a> {
    /// Starts the entry block of `function`, which has its signature.
    pub(super) fn new(
        unit: Unit<'a>,
        isa: &'a dyn TargetIsa,
        function: &'a mut ir::Function,
        values: &'a mut ValueMap,
    ) -> Self {
        let entry = function.dfg.make_block();
        let ir::function::FunctionStencil { signature, dfg, .. } = &mut function.stencil;
        for parameter in &signature.params {
            dfg.append_block_param(entry, parameter.value_type);
        }
        function.layout.append_block(entry);
        let context = function.dfg.block_params(entry)[0];
        values.start_function();
        let Unit { m, plan, options } = unit;
        let cursor = FuncCursor::new(function).at_bottom(entry);
        let (frame, services) = (Frame::default(), Vec::new());
        Self { m, plan, options, isa, cursor, values, context, frame, services, loop_depth: 0, cold: false }
    }

    #[inline]
    pub(super) fn ins(&mut self) -> InsertBuilder<'_, &mut FuncCursor<'a>> {
        self.cursor.ins()
    }

    /// The routine's parameters after the context.
    pub(super) fn parameters(&self) -> Registers {
        let entry = self.cursor.func.layout.entry_block().expect("`new` made it");
        Registers::from_slice(&self.cursor.func.dfg.block_params(entry)[1..])
    }

    pub(super) fn new_block(&mut self) -> ir::Block {
        self.cursor.func.dfg.make_block()
    }

    /// Goes on in `block`. The current block must have its terminator.
    pub(super) fn enter(&mut self, block: ir::Block) {
        self.cursor.func.layout.append_block(block);
        if self.cold {
            self.cursor.func.layout.set_cold(block);
        }
        self.cursor.goto_bottom(block);
    }

    /// Goes on in `block`, which is placed out of the way.
    pub(super) fn enter_cold(&mut self, block: ir::Block) {
        self.enter(block);
        self.cursor.func.layout.set_cold(block);
    }

    /// Translates all of `block` but its terminator, and gives that.
    pub(super) fn straight_line(&mut self, block: Block) -> Result<Op> {
        let m = self.m;
        for op in m.ops(block) {
            if m.next_op(op).is_none() {
                return Ok(op);
            }
            // Only these rules recurse, so the large frame of the others is never stacked.
            match m.kind(op) {
                arith::Constant::KIND => {}
                scf::For::KIND => self.for_loop(scf::For(op))?,
                scf::While::KIND => self.while_loop(scf::While(op))?,
                scf::If::KIND => self.if_else(scf::If(op))?,
                _ => self.simple_op(op)?,
            }
        }
        unreachable!("a verified block ends in a terminator")
    }

    /// Translates a block of an `scf` op, and gives what it yields.
    pub(super) fn yielded(&mut self, block: Block) -> Result<&'a [Value]> {
        Ok(self.m.operands(self.straight_line(block)?))
    }

    #[inline(never)]
    fn simple_op(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        match m.kind(op) {
            memref::Load::KIND => self.load_op(op),
            memref::Store::KIND => self.store_op(op),
            memref::AtomicRmw::KIND => self.atomic_rmw(memref::AtomicRmw(op))?,
            rt::CompareExchange::KIND => self.compare_exchange(rt::CompareExchange(op)),
            rt::CopyElements::KIND => self.copy(rt::CopyElements(op)),
            memref::View::KIND => self.view(op),
            memref::Alloca::KIND => self.alloca(op),
            memref::Alloc::KIND | gpu::Alloc::KIND => self.alloc(op),
            memref::Dealloc::KIND | gpu::Dealloc::KIND => self.dealloc(op),
            memref::GetGlobal::KIND => self.get_global(op),
            memref::Cast::KIND
            | memref::MemorySpaceCast::KIND
            | memref::ExtractAlignedPointerAsIndex::KIND
            | rt::FromAddress::KIND => {
                let address = self.scalar(m.operand(op, 0));
                self.define(m.result(op, 0), &[address]);
            }

            rt::Check::KIND => self.check(rt::Check(op)),
            cf::Assert::KIND => self.stop_unless(m.operand(op, 0), op, Stop::Assertion, &[]),
            ub::Poison::KIND => {
                let (ty, count) = self.register_types(m.ty(m.result(op, 0)));
                let zeros = Registers::from_elem(self.constant(ty, 0), count);
                self.define(m.result(op, 0), &zeros);
            }

            func::Call::KIND => self.direct_call(op),
            func::CallIndirect::KIND => self.indirect_call(op),
            func::Constant::KIND => self.function_constant(op),
            rt::Spread::KIND => self.spread(op),

            vector::Print::KIND => self.print(vector::Print(op))?,
            gpu::Printf::KIND => self.printf(gpu::Printf(op))?,
            gpu::LaunchFunc::KIND => self.launch(gpu::LaunchFunc(op)),
            gpu::Wait::KIND => self.wait(op),
            rt::HostAccess::KIND => self.host_access(rt::HostAccess(op)),
            gpu::SetDefaultDevice::KIND => {}

            _ if self.involves_vectors(op) => self.vector_op(op)?,
            _ if m.has(op, Traits::ELEMENTWISE) || m.is::<arith::Select>(op) => self.scalar_op(op)?,
            _ => return Err(self.unsupported(op)),
        }
        Ok(())
    }

    pub(super) fn unsupported(&self, op: Op) -> spirula_ir::Diagnostic {
        let error = self.m.op_error(op, "cannot run in host code or on the CPU");
        let is_for_kernels = self.m.def(op).dialect() == "gpu";
        if is_for_kernels {
            error.help("ops on threads and workgroups belong in a gpu.launch or a kernel")
        } else {
            error
        }
    }

    /// Ends the routine with `status`, which is not zero. All failures share one epilogue.
    pub(super) fn fail(&mut self, status: ir::Value) {
        let exit = self.failure_exit();
        self.ins().jump(exit, &[status.into()]);
    }
}
