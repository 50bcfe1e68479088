//! Calls between routines, into them from the runtime, and out to C.
//!
//! A routine takes the thread's context and then its arguments, and returns a status and then its
//! results. The runtime calls it through a wrapper that reads the arguments from an array of words.

use cranelift_codegen::ir::{self, AbiParam, ExtFuncData, ExternalName, InstBuilder, LibCall, Signature};
use cranelift_codegen::isa::CallConv;
use spirula_ir::{FunctionType, Module, Op, Result, Type};

use super::memory::Address;
use super::translator::Translator;
use super::values::{Registers, WORD, register_types};
use crate::codegen::survey::{Routine, Target};
use crate::codegen::types::{function_type, word_count};
use crate::runtime::{Service, Stop};

/// The signature of a routine that stands for a function of type `ty`.
pub(super) fn signature(m: &Module, ty: &FunctionType, convention: CallConv) -> Signature {
    let slots = |types: &[Type]| {
        let registers = types.iter().filter_map(|&ty| register_types(m, ty));
        let types = registers.flat_map(|(ty, count)| std::iter::repeat_n(ty, count));
        [WORD].into_iter().chain(types).map(AbiParam::new).collect()
    };
    Signature { params: slots(&ty.inputs), returns: slots(&ty.results), call_conv: convention }
}

/// A C function of `count` words that returns one. Wrappers and the service entry are such.
pub(super) fn word_signature(count: usize, convention: CallConv) -> Signature {
    let word = AbiParam::new(WORD);
    Signature { params: vec![word; count], returns: vec![word], call_conv: convention }
}

/// A wrapper takes the context, the words, and the bounds of a part.
pub(super) const WRAPPER_PARAMETERS: usize = 4;
/// A leaf takes the context and the words.
const LEAF_PARAMETERS: usize = 2;

impl Routine {
    pub(super) fn signature(&self, m: &Module, convention: CallConv) -> Signature {
        match *self {
            Self::Wrapper { .. } => word_signature(WRAPPER_PARAMETERS, convention),
            _ if self.is_leaf() => word_signature(LEAF_PARAMETERS, convention),
            _ => signature(m, function_type(m, self.origin()), convention),
        }
    }
}

impl Translator<'_> {
    pub(super) fn routine(&mut self, routine: &Routine) -> Result<()> {
        let m = self.m;
        match *routine {
            Routine::Function(ref function) => {
                let parameters = self.parameters();
                self.define_all(m.arguments(m.body(function.op)).iter().copied(), &parameters);
                self.prologue(function);
                self.function_body(m.region(function.op, 0))?;
            }
            Routine::Import { declaration, ref target } => {
                let results = self.call_target(declaration, target, function_type(m, declaration), &self.parameters());
                self.succeed(declaration, &results);
            }
            Routine::Wrapper { callee, function, takes_part } => self.wrapper(callee, function, takes_part),
        }
        self.epilogue();
        Ok(())
    }

    fn wrapper(&mut self, callee: usize, function: Op, takes_part: bool) {
        let parameters = self.parameters();
        let (words, part) = (Address::new(parameters[0]), &parameters[1..if takes_part { 3 } else { 1 }]);
        let ty = function_type(self.m, function);
        let mut arguments = Registers::from_slice(part);
        arguments.extend(self.load_words(&ty.inputs[part.len()..], words));
        let results = self.call_target(function, &Target::Routine(callee), ty, &arguments);
        self.store_words(&ty.results, &results, words);
        self.succeed(function, &[]);
    }

    pub(super) fn direct_call(&mut self, op: Op) {
        let m = self.m;
        let ty = FunctionType { inputs: m.operand_types(op), results: m.result_types(op) };
        let arguments = self.carried(m.operands(op));
        let results = self.call_target(op, &self.plan.targets[&op], &ty, &arguments);
        self.define_all(m.results(op), &results);
    }

    fn call_target(&mut self, op: Op, target: &Target, ty: &FunctionType, arguments: &[ir::Value]) -> Registers {
        match *target {
            Target::Routine(routine) if self.plan.routines[routine].is_leaf() => {
                let words = self.temporary(8 * word_count(self.m, &ty.inputs).max(word_count(self.m, &ty.results)));
                self.store_words(&ty.inputs, arguments, words);
                let (callee, arguments) = (self.routine_ref(routine), [self.context, self.pointer(words)]);
                let call = self.ins().call(callee, &arguments);
                self.results_after_status(call);
                self.load_words(&ty.results, words)
            }
            Target::Routine(routine) => {
                let (callee, arguments) = (self.routine_ref(routine), self.after_context(arguments));
                let call = self.ins().call(callee, &arguments);
                self.results_after_status(call)
            }
            Target::Host(ref function) => self.ask_with_types(op, Service::Host(function.clone()), ty, arguments),
            Target::Address(address) => self.foreign_call(op, address, ty, arguments),
            Target::Kernel(_) => unreachable!("only launches name kernels"),
        }
    }

    pub(super) fn indirect_call(&mut self, op: Op) {
        let m = self.m;
        let callee = self.scalar(m.operand(op, 0));
        self.stop_if_zero(callee, op, Stop::PoisonCalled);
        let ty = m.as_function(m.ty(m.operand(op, 0))).expect("verified");
        let signature = self.cursor.func.import_signature(signature(m, ty, self.isa.default_call_conv()));
        let arguments = self.carried(&m.operands(op)[1..]);
        let arguments = self.after_context(&arguments);
        let call = self.ins().call_indirect(signature, callee, &arguments);
        let results = self.results_after_status(call);
        self.define_all(m.results(op), &results);
    }

    pub(super) fn function_constant(&mut self, op: Op) {
        let address = self.routine_address(op);
        self.define(self.m.result(op, 0), &[address]);
    }

    /// The address of the routine that `op` names.
    pub(super) fn routine_address(&mut self, op: Op) -> ir::Value {
        let Target::Routine(routine) = self.plan.targets[&op] else { unreachable!("the survey gave it a routine") };
        let routine = self.routine_ref(routine);
        self.ins().func_addr(WORD, routine)
    }

    fn routine_ref(&mut self, routine: usize) -> ir::FuncRef {
        let function = &mut *self.cursor.func;
        *self.frame.callees.entry(routine).or_insert_with(|| {
            let name = function.declare_imported_user_function(ir::UserExternalName::new(0, routine as u32));
            let signature = self.plan.routines[routine].signature(self.m, self.isa.default_call_conv());
            let signature = function.import_signature(signature);
            function.import_function(ExtFuncData {
                name: ExternalName::User(name),
                signature,
                colocated: true,
                patchable: false,
            })
        })
    }

    fn after_context(&self, arguments: &[ir::Value]) -> Registers {
        [self.context].into_iter().chain(arguments.iter().copied()).collect()
    }

    fn results_after_status(&mut self, call: ir::Inst) -> Registers {
        let mut results = Registers::from_slice(self.cursor.func.dfg.inst_results(call));
        self.propagate(results.remove(0));
        results
    }

    fn foreign_call(&mut self, op: Op, address: usize, ty: &FunctionType, arguments: &[ir::Value]) -> Registers {
        self.ask(op, Service::EnterForeignCode, &[]);
        let mut signature = signature(self.m, ty, self.isa.default_call_conv());
        signature.params.remove(0);
        signature.returns.remove(0);
        for parameter in signature.params.iter_mut().filter(|it| it.value_type.is_int() && it.value_type.bits() < 32) {
            *parameter = parameter.sext();
        }
        let (signature, address) = (self.cursor.func.import_signature(signature), self.word(address));
        let call = self.ins().call_indirect(signature, address, arguments);
        Registers::from_slice(self.cursor.func.dfg.inst_results(call))
    }

    /// Calls `memset` or `memmove`.
    pub(super) fn library_call(&mut self, function: LibCall, arguments: &[ir::Value]) {
        let signature = self.cursor.func.import_signature(function.signature(self.isa.default_call_conv(), WORD));
        let name = ExternalName::LibCall(function);
        let callee =
            self.cursor.func.import_function(ExtFuncData { name, signature, colocated: false, patchable: false });
        self.ins().call(callee, arguments);
    }
}
