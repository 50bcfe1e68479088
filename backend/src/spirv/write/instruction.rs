//! The ops of a function that are not control flow.

use spirula_dialects::spirv::{self, Instruction, MemoryAccess, Opcode, Scope};
use spirula_ir::prelude::*;

use super::{Writer, limits, literal};
use crate::spirv::operands::{ACCESS_SCOPE, Field, fields};

impl Writer<'_> {
    /// A value's id. Only code that never runs can use a value that has not been written.
    #[inline]
    pub(super) fn value_id(&mut self, op: Op, value: Value) -> Result<u32> {
        match self.ids.values[value] {
            0 => self.declare_of(op, Opcode::Undef, self.m.ty(value), &[]),
            id => Ok(id),
        }
    }

    #[inline]
    pub(super) fn push_values(&mut self, op: Op, values: &[Value]) -> Result<()> {
        for &value in values {
            let id = self.value_id(op, value)?;
            self.operands.push(id);
        }
        Ok(())
    }

    /// Starts the operands of an instruction with a type and a fresh id, which it returns.
    #[inline(always)]
    fn push_result(&mut self, op: Op, ty: Type) -> Result<u32> {
        let result = [self.type_id(op, ty)?, self.fresh_id()];
        self.operands.extend_from_slice(&result);
        if let Some(attrs) = self.m.discardable_attrs(op) {
            self.decorate_result(result[1], op, attrs)?;
        }
        Ok(result[1])
    }

    /// Nearly all instructions that have attributes have the same one decoration, `NoContraction`.
    fn decorate_result(&mut self, id: u32, op: Op, attrs: Attr) -> Result<()> {
        if let Some((_, decoration)) = self.body.last_decoration.filter(|last| last.0 == attrs) {
            self.out.annotations.put(Opcode::Decorate, &[id, decoration]);
            return Ok(());
        }
        let start = self.out.annotations.words.len();
        self.decorate_op(id, op)?;
        if let [_, _, decoration] = self.out.annotations.words[start..] {
            self.body.last_decoration = Some((attrs, decoration));
        }
        Ok(())
    }

    pub(super) fn op(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        let result = m.results(op).get(0);
        let ty = result.map_or(Type::NONE, |result| m.ty(result));
        self.operands.clear();
        let id = match m.kind(op) {
            spirv::Constant::KIND => self.constant(op, spirv::Constant(op).value(m), ty)?,
            spirv::ExtConstantCompositeReplicate::KIND => {
                self.replicated(op, spirv::ExtConstantCompositeReplicate(op).value(m), ty)?
            }
            spirv::AddressOf::KIND => self.earlier_symbol(op, spirv::AddressOf(op).variable(m))?,
            spirv::ReferenceOf::KIND => self.earlier_symbol(op, spirv::ReferenceOf(op).spec_const(m))?,
            spirv::Undef::KIND => self.declare_of(op, Opcode::Undef, ty, &[])?,
            spirv::SpecConstantOperation::KIND => self.spec_operation(op, ty)?,
            spirv::FunctionCall::KIND => {
                let (id, callee) = (self.push_result(op, ty)?, self.symbol_id(spirv::FunctionCall(op).callee(m)));
                self.operands.push(callee);
                self.push_values(op, m.operands(op))?;
                self.put_at(op, Opcode::FunctionCall);
                id
            }
            _ => self.instruction(op, result.map(|_| ty))?,
        };
        if let Some(result) = result {
            self.ids.values[result] = id;
        }
        Ok(())
    }

    fn instruction(&mut self, op: Op, result: Option<Type>) -> Result<u32> {
        let def = self.m.def(op);
        let instruction = self.body.instructions.get(def.kind, || def.interface().copied());
        let instruction = instruction.ok_or_else(|| self.m.op_error(op, "is not a SPIR-V instruction"))?;
        let id = result.map_or(Ok(0), |ty| self.push_result(op, ty))?;
        let opcode = match instruction {
            Instruction::Core(opcode) => opcode,
            Instruction::Glsl(number) => self.push_extended(false, number as u32),
            Instruction::OpenCl(number) => self.push_extended(true, number as u32),
        };
        self.push_operands(op, instruction)?;
        // Each of these has a type, a result and a base before its indices, and some have one more operand.
        let indices = |leading| limits::INDICES.check(self.m, op, self.operands.len() - leading);
        match opcode {
            Opcode::Variable => {
                self.body.variable_count += 1;
                self.body.variables.put(opcode, &self.operands);
                return limits::LOCAL_VARIABLES.check(self.m, op, self.body.variable_count).map(|()| id);
            }
            Opcode::AccessChain | Opcode::InBoundsAccessChain | Opcode::CompositeExtract => indices(3)?,
            Opcode::PtrAccessChain | Opcode::InBoundsPtrAccessChain | Opcode::CompositeInsert => indices(4)?,
            _ => {}
        }
        self.put_at(op, opcode);
        Ok(id)
    }

    fn push_extended(&mut self, is_opencl: bool, number: u32) -> Opcode {
        let set = self.import(is_opencl);
        self.operands.extend([set, number]);
        Opcode::ExtInst
    }

    fn spec_operation(&mut self, op: Op, ty: Type) -> Result<u32> {
        let inner = self.m.children(op).next().expect("the op wraps another");
        let Some(&Instruction::Core(opcode)) = self.m.def(inner).interface() else {
            unreachable!("it wraps a core instruction")
        };
        let id = self.push_result(op, ty)?;
        self.operands.push(opcode as u32);
        self.push_operands(inner, Instruction::Core(opcode))?;
        self.out.globals.put(Opcode::SpecConstantOp, &self.operands);
        Ok(id)
    }

    #[inline(always)]
    fn push_operands(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let m = self.m;
        match m.slots(op).iter().all(Option::is_none) && !m.is::<spirv::GenericCastToPtrExplicit>(op) {
            true => self.push_values(op, m.operands(op)),
            false => self.push_fields(op, instruction),
        }
    }

    #[inline(never)]
    fn push_fields(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let m = self.m;
        let (mut values, mut attrs) = (m.operands(op), m.slots(op).iter().copied());
        for field in fields(instruction) {
            let attr = if matches!(field, Field::Value | Field::Values) { None } else { attrs.next().flatten() };
            let word = attr.and_then(|attr| literal(m, attr));
            let last = match field {
                Field::Value | Field::Values => {
                    let count = if field == Field::Value { 1 } else { values.len() };
                    self.push_values(op, values.split_off(..count).unwrap_or_default())?;
                    None
                }
                Field::Constant => word.map(|word| self.word_constant(word)),
                Field::Literal => word,
                Field::Literals => {
                    let elements = attr.and_then(|attr| m.as_array(attr)).unwrap_or_default();
                    self.operands.extend(elements.iter().filter_map(|&element| literal(m, element)));
                    None
                }
                Field::Access => {
                    let alignment = attrs.next().flatten().and_then(|attr| literal(m, attr));
                    // A copy's second access needs a first.
                    let flags = word.or(attrs.clone().flatten().next().map(|_| 0));
                    flags.into_iter().for_each(|flags| self.push_access(op, flags, alignment));
                    None
                }
                Field::Type => attr.and_then(|attr| m.as_type(attr)).map(|ty| self.type_id(op, ty)).transpose()?,
                Field::ResultStorage => {
                    spirv::as_pointer(m, m.ty(m.result(op, 0))).map(|pointer| pointer.storage as u32)
                }
            };
            self.operands.extend(last);
        }
        Ok(())
    }

    fn push_access(&mut self, op: Op, flags: u32, alignment: Option<u32>) {
        self.operands.push(flags);
        self.operands.extend(alignment);
        let scope =
            self.m.attr(op, ACCESS_SCOPE).and_then(|attr| literal(self.m, attr)).unwrap_or(Scope::QueueFamily as u32);
        for flag in [MemoryAccess::MAKE_POINTER_AVAILABLE, MemoryAccess::MAKE_POINTER_VISIBLE] {
            if flags & flag.bits() != 0 {
                let scope = self.word_constant(scope);
                self.operands.push(scope);
            }
        }
    }

    /// Writes the instruction whose operands have been pushed, with its op's place if that is wanted.
    #[inline]
    pub(super) fn put_at(&mut self, op: Op, opcode: Opcode) {
        if self.options.debug_lines {
            self.line(op);
        }
        self.body.code.put(opcode, &self.operands);
    }

    #[cold]
    pub(super) fn line(&mut self, op: Op) {
        let line = self.m.position(self.m.loc(op)).map(|Position { file, line, column }| {
            let file = *self.ids.files.entry(file).or_insert_with_key(|file| {
                self.out.strings.put_text(Opcode::String, &[self.next_id], file.as_bytes(), &[]);
                self.next_id += 1;
                self.next_id - 1
            });
            [file, line, column]
        });
        match line {
            _ if line == self.body.line => {}
            Some(line) => self.body.code.put(Opcode::Line, &line),
            None => self.body.code.put(Opcode::NoLine, &[]),
        }
        self.body.line = line;
    }
}
