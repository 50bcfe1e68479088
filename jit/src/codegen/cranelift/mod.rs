//! The code generator for every routine on every processor: a mapping from the core to Cranelift's IR.

mod arithmetic;
mod calls;
mod checks;
mod control;
mod frame;
mod machine;
mod memory;
mod schedule;
mod services;
mod translator;
mod values;
mod vector;

use std::fmt::Write;

use cranelift_codegen::CodegenError;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::UserFuncName;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_module::{FuncId, ModuleReloc};
use spirula_ir::{Diagnostic, Error};

use self::machine::Effort;
use self::translator::Translator;
use self::values::ValueMap;
use super::link::Object;
use super::survey::Routine;
use super::{Compiled, Unit};
use crate::runtime::Emit;

/// Cranelift's optimizer and better register allocator take time that is quadratic in the blocks. Only a
/// function that cannot be split, for its stack buffers of dynamic size, has this many.
const MAX_OPTIMIZED_BLOCKS: usize = 20_000;

/// Cranelift's description of this machine, for the linker.
pub(super) fn host_isa() -> Result<&'static OwnedTargetIsa, Diagnostic> {
    machine::isa(Effort::Quick)
}

enum Failure {
    Program(Diagnostic),
    Cranelift(CodegenError),
}

/// One thread's tools, whose memory serves routine after routine.
pub(super) struct Compiler<'a> {
    unit: Unit<'a>,
    context: cranelift_codegen::Context,
    values: ValueMap,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(unit: Unit<'a>) -> Self {
        Self { unit, context: cranelift_codegen::Context::new(), values: ValueMap::default() }
    }

    /// Compiles the routine at this position of the plan.
    pub(super) fn compile(&mut self, position: usize) -> Result<Compiled, Error> {
        let Unit { m, plan, options } = self.unit;
        let routine = &plan.routines[position];
        let optimize = options.optimization > 0 && matches!(routine, Routine::Function(function) if function.is_hot);
        let compiled = match self.attempt(position, optimize) {
            // The optimizer can arrive at an instruction that the backend lacks.
            Err(Failure::Cranelift(CodegenError::Unsupported(_))) if optimize => self.attempt(position, false),
            compiled => compiled,
        };
        compiled.map_err(|failure| match failure {
            Failure::Program(error) => m.report(error),
            Failure::Cranelift(error) => {
                m.report(m.op_error(routine.origin(), format!("cannot be compiled for this machine: {error:?}")))
            }
        })
    }

    fn attempt(&mut self, position: usize, optimize: bool) -> Result<Compiled, Failure> {
        let Unit { m, plan, options } = self.unit;
        let routine = &plan.routines[position];
        let isa = |effort| machine::isa(effort).map(|isa| &**isa).map_err(Failure::Program);
        let target = isa(if optimize { Effort::Ordered } else { Effort::Quick })?;
        let context = &mut self.context;
        context.clear();
        context.want_disasm = options.emit == Some(Emit::Assembly);
        context.func.name = UserFuncName::user(0, position as u32);
        context.func.signature = routine.signature(m, target.default_call_conv());
        let mut translator = Translator::new(self.unit, target, &mut context.func, &mut self.values);
        translator.routine(routine).map_err(Failure::Program)?;
        let services = translator.services;

        let optimize = optimize && context.func.dfg.num_blocks() <= MAX_OPTIMIZED_BLOCKS;
        let target = if optimize { target } else { isa(Effort::Quick)? };
        if optimize {
            let translated = context.func.dfg.num_insts();
            context.optimize(isa(Effort::Full)?, &mut ControlPlane::default()).map_err(Failure::Cranelift)?;
            schedule::schedule(&mut context.func, translated);
        }
        context.compile(target, &mut ControlPlane::default()).map_err(|error| Failure::Cranelift(error.inner))?;
        let code = context.compiled_code().expect("just compiled");
        let mut listing = String::new();
        if let Some(Emit::Clif | Emit::Assembly) = options.emit {
            let role = if let Routine::Function(_) = routine { "" } else { "a wrapper of " };
            let name = m.symbol_text(routine.origin());
            let text = code.vcode.clone().unwrap_or_else(|| context.func.to_string());
            _ = writeln!(listing, "; u0:{position} is {role}@{name}\n{text}");
        }
        let id = FuncId::from_u32(position as u32);
        let relocations = code.buffer.relocs().iter().map(|it| ModuleReloc::from_mach_reloc(it, &context.func, id));
        let object = Object { bytes: code.code_buffer().to_vec(), relocations: relocations.collect() };
        // Arguments that overflow the registers may take stack besides the frame.
        let spilled_arguments = context.func.signature.params.len() * 16;
        let frame_bytes =
            code.buffer.frame_layout().map_or(0, |frame| frame.frame_to_fp_offset as usize) + spilled_arguments;
        Ok(Compiled { object, services, frame_bytes, listing })
    }
}
