//! Ops that the runtime carries out. Their operands and results travel as words on the stack.

use cranelift_codegen::ir::{self, InstBuilder, types};
use spirula_dialects::abi::ScalarType;
use spirula_dialects::{func, gpu, rt, vector};
use spirula_ir::{FunctionType, Op, Result, Type, Types, Value};

use super::arithmetic::Sign;
use super::calls::word_signature;
use super::memory::Address;
use super::translator::Translator;
use super::values::{Registers, WORD};
use super::vector::VectorShape;
use crate::codegen::survey::Target;
use crate::codegen::types::word_count;
use crate::runtime::{self, Service, Stop};

impl Translator<'_> {
    /// Writes values to successive words, each zero-extended.
    pub(super) fn store_words(&mut self, types: &[Type], mut registers: &[ir::Value], mut at: Address) {
        for &ty in types {
            let (own, rest) = registers.split_at(self.register_types(ty).1);
            let words = word_count(self.m, &[ty]);
            if let Some(shape) = VectorShape::of(self.m, ty) {
                for word in shape.bytes() / 8..words {
                    let zero = self.word(0);
                    self.store(zero, at.plus(word * 8));
                }
                self.store_vector(own, shape, at);
            } else if let [register] = *own {
                let bits = self.reinterpret(register, self.type_of(register).as_int());
                let bits = self.resize_integer(bits, if words == 1 { WORD } else { types::I128 }, Sign::Unsigned);
                self.store(bits, at);
            }
            (registers, at) = (rest, at.plus(words * 8));
        }
    }

    pub(super) fn load_words(&mut self, types: &[Type], mut at: Address) -> Registers {
        let mut registers = Registers::new();
        for &ty in types {
            if let Some(shape) = VectorShape::of(self.m, ty) {
                registers.extend(self.load_vector(shape, at));
            } else if let (register, 1) = self.register_types(ty) {
                let loaded = self.load(register, at);
                registers.push(self.as_value_of(ty, loaded));
            }
            at = at.plus(word_count(self.m, &[ty]) * 8);
        }
        registers
    }

    /// Has the runtime carry out `service`, and passes on its failure as that of `op`.
    pub(super) fn ask_with_types(
        &mut self,
        op: Op,
        service: Service,
        ty: &FunctionType,
        arguments: &[ir::Value],
    ) -> Registers {
        let count = word_count(self.m, &ty.inputs).max(word_count(self.m, &ty.results));
        let words = self.temporary(count * 8);
        self.store_words(&ty.inputs, arguments, words);
        for unused in word_count(self.m, &ty.inputs)..count {
            let zero = self.word(0);
            self.store(zero, words.plus(unused * 8));
        }

        let service = Box::new(service);
        let arguments = [
            self.context,
            self.word(std::ptr::from_ref(&*service).expose_provenance()),
            self.pointer(words),
            self.word(count),
            self.word(Stop::Service.at(op) as usize),
        ];
        self.services.push(service);
        let (function, convention) = (&mut *self.cursor.func, self.isa.default_call_conv());
        let import = || function.import_signature(word_signature(arguments.len(), convention));
        let signature = *self.frame.service_signature.get_or_insert_with(import);
        let entry = self.word(runtime::serve as *const () as usize);
        let call = self.ins().call_indirect(signature, entry, &arguments);
        self.propagate(self.cursor.func.dfg.first_result(call));
        self.load_words(&ty.results, words)
    }

    /// Asks for a service that takes whole words.
    pub(super) fn ask(&mut self, op: Op, service: Service, words: &[ir::Value]) {
        self.ask_with_values(op, service, words, &[]);
    }

    /// Asks for a service that takes whole words and gives one.
    pub(super) fn ask_for_word(&mut self, op: Op, service: Service, words: &[ir::Value]) -> ir::Value {
        let inputs = Types::from_elem(Type::INDEX, words.len());
        self.ask_with_types(op, service, &FunctionType { inputs, results: Types::from_elem(Type::INDEX, 1) }, words)[0]
    }

    /// Asks for a service that takes some whole words, and then values of any type.
    fn ask_with_values(&mut self, op: Op, service: Service, words: &[ir::Value], values: &[Value]) {
        let mut inputs = Types::from_elem(Type::INDEX, words.len());
        inputs.extend(self.m.types_of(values));
        let mut arguments = Registers::from_slice(words);
        arguments.extend(self.carried(values));
        self.ask_with_types(op, service, &FunctionType { inputs, results: Types::new() }, &arguments);
    }

    pub(super) fn print(&mut self, op: vector::Print) -> Result<()> {
        let m = self.m;
        if let Some(text) = op.string_literal(m) {
            self.ask(op.0, Service::PrintText(m.bytes(text).into()), &[]);
            return Ok(());
        }
        self.print_formatted(op.0, op.format(m))
    }

    pub(super) fn printf(&mut self, op: gpu::Printf) -> Result<()> {
        self.print_formatted(op.0, self.m.str(op.format(self.m)).to_owned())
    }

    fn print_formatted(&mut self, op: Op, format: String) -> Result<()> {
        let m = self.m;
        let types: Option<_> = m.operands(op).iter().map(|&value| ScalarType::of(m, m.ty(value))).collect();
        let types = types.ok_or_else(|| self.unsupported(op))?;
        self.ask_with_values(op, Service::Printf { format, types }, &[], m.operands(op));
        Ok(())
    }

    pub(super) fn spread(&mut self, op: Op) {
        let wrapper = self.routine_address(op);
        let alone = self.plan.lends_memory && self.spread_makes_calls(op);
        self.ask_with_values(
            op,
            Service::Spread { pace: (!alone).then(Default::default) },
            &[wrapper],
            self.m.operands(op),
        );
    }

    fn spread_makes_calls(&self, op: Op) -> bool {
        let Target::Routine(wrapper) = self.plan.targets[&op] else { unreachable!("the survey gave it a routine") };
        let is_call = |op| matches!(self.m.kind(op), func::Call::KIND | func::CallIndirect::KIND | rt::Spread::KIND);
        self.m.descendants(self.plan.routines[wrapper].origin()).any(is_call)
    }

    pub(super) fn launch(&mut self, op: gpu::LaunchFunc) {
        let m = self.m;
        let Target::Kernel(kernel) = self.plan.targets[&op.0] else { unreachable!("the survey found it") };
        let mut sizes = Registers::new();
        for size in
            op.grid_size(m).into_iter().chain(op.block_size(m)).map(Some).chain([op.dynamic_shared_memory_size(m)])
        {
            let size = size.map(|size| self.scalar(size)).unwrap_or_else(|| self.word(0));
            sizes.push(self.resize_integer(size, WORD, Sign::Signed));
        }
        self.ask_with_values(op.0, Service::Launch { kernel }, &sizes, &op.kernel_operands(m));
    }

    pub(super) fn host_access(&mut self, op: rt::HostAccess) {
        self.ask_with_values(op.0, Service::HostAccess { writes: op.writes(self.m) }, &[], &[op.buffer(self.m)]);
    }

    /// Launches run in order, and host code waits for the buffers that it touches. So a wait shows
    /// only in the time that passes, and one that just makes a token does nothing.
    pub(super) fn wait(&mut self, op: Op) {
        if self.m.results(op).is_empty() {
            self.ask(op, Service::Wait, &[]);
        }
    }
}
