//! The instructions of a function that are not control flow.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use spirula_dialects::spirv::{self, Enumerant, GlslOpcode, Instruction, MemoryAccess, Opcode, OpenClOpcode};
use spirula_ir::prelude::*;

use super::{Inst, Reader, unsupported};
use crate::spirv::operands::{ACCESS_SCOPE, Field, fields};
use crate::spirv::{GLSL_SET, OPENCL_SET};

/// The op for each instruction that has one, and the instruction's fields.
static OPS: LazyLock<FxHashMap<Instruction, (&OpDef, Vec<Field>)>> = LazyLock::new(|| {
    let row =
        |def: &'static OpDef| def.interface().map(|&instruction| (instruction, (def, fields(instruction).into_vec())));
    spirv::DIALECT.all_ops().filter_map(row).collect()
});

impl Reader<'_> {
    /// Reads any instruction that neither branches nor is a phi.
    pub(super) fn statement(&mut self, mut inst: Inst) -> Result<()> {
        if matches!(inst.opcode, Opcode::InBoundsAccessChain) {
            inst.opcode = Opcode::AccessChain;
        }
        let has_result = match inst.opcode {
            Opcode::ExtInst | Opcode::FunctionCall | Opcode::CopyObject => true,
            opcode => !OPS.get(&Instruction::Core(opcode)).ok_or_else(|| unsupported(&inst))?.0.results.is_empty(),
        };
        if !has_result {
            return self.instruction(inst, None).map(drop);
        }
        let (ty, id) = (self.ty(&mut inst)?, inst.word()?);
        if let Some(address) = self.reference_arithmetic(&inst, id, ty)? {
            return self.define_value(&inst, id, address);
        }
        let op = match (inst.opcode, inst.rest) {
            (Opcode::CopyObject | Opcode::CopyLogical | Opcode::Bitcast | Opcode::AccessChain, &[operand])
                if let value = self.value(&inst, operand)?
                    && self.b.ty(value) == ty =>
            {
                return self.define_value(&inst, id, value);
            }
            (Opcode::FunctionCall, [callee, arguments @ ..]) => {
                let (callee, arguments) = (self.symbol(*callee, "spirv_fn"), self.values(&inst, arguments)?);
                spirv::FunctionCall::build(&mut self.b, &arguments, callee, Some(ty).filter(|&ty| ty != Type::NONE)).0
            }
            _ => self.instruction(inst, Some(ty))?,
        };
        self.decorate(op, id)?;
        self.b.results(op).try_for_each(|result| self.define_value(&inst, id, result))
    }

    fn extended(&self, inst: &mut Inst) -> Result<Instruction> {
        let (set, number) = (self.text(inst.word()?).unwrap_or(""), inst.word()?);
        let instruction = match set {
            GLSL_SET => GlslOpcode::from_u32(number).map(Instruction::Glsl),
            OPENCL_SET => OpenClOpcode::from_u32(number).map(Instruction::OpenCl),
            _ => None,
        };
        instruction
            .ok_or_else(|| inst.error(format!("uses instruction {number} of the set {set:?}, which is not supported")))
    }

    /// Builds the op for an instruction whose result type and id have been taken.
    pub(super) fn instruction(&mut self, mut inst: Inst, ty: Option<Type>) -> Result<Op> {
        let instruction =
            if inst.opcode == Opcode::ExtInst { self.extended(&mut inst)? } else { Instruction::Core(inst.opcode) };
        let (def, fields) = match (OPS.get(&instruction), instruction) {
            (Some(&(def, ref fields)), _) => (def, fields),
            (None, Instruction::Glsl(GlslOpcode::Modf)) => {
                return self.split_through_pointer(inst, spirv::GlModfStruct::DEF);
            }
            (None, Instruction::Glsl(GlslOpcode::Frexp)) => {
                return self.split_through_pointer(inst, spirv::GlFrexpStruct::DEF);
            }
            (None, _) => return Err(inst.error(format!("is not supported as {instruction:?}"))),
        };
        let (mut operands, mut attrs, mut scope) = (Values::new(), smallvec::SmallVec::<[_; 4]>::new(), None);
        for field in fields {
            let slot = def.attrs.get(attrs.len());
            match field {
                Field::Value => operands.push(inst.word().and_then(|id| self.operand(&inst, def, operands.len(), id))?),
                Field::Values => operands.extend(self.values(&{ inst }, inst.remaining())?),
                Field::Constant => {
                    let word = inst.word().and_then(|id| self.integer(&inst, id))?;
                    attrs.push(Some(self.word_attr(&inst, slot, word as u32)?));
                }
                Field::Literal => {
                    attrs.push(inst.optional_word().map(|word| self.word_attr(&inst, slot, word)).transpose()?)
                }
                Field::Literals => {
                    let words = inst.remaining().iter().map(|&word| word.into()).collect();
                    attrs.push(Some(ArrayOf::<I32Attr>::make(&mut self.b, words)));
                }
                Field::Access => attrs.extend(self.access(&mut inst, &mut scope)?),
                Field::Type => attrs.push(Some(self.ty(&mut inst).map(|ty| self.b.type_attr(ty))?)),
                Field::ResultStorage => {
                    let storage = inst.enumerant::<spirv::StorageClass>()?;
                    attrs.extend(slot.map(|_| Some(storage.to_attr(&mut self.b))));
                }
            }
        }
        inst.end()?;
        let is_signless = matches!(def.kind, spirv::GlFindSMsb::KIND | spirv::GlFindUMsb::KIND);
        let (declared, ty) = (ty, ty.map(|ty| if is_signless { self.b.with_element_type(ty, Type::I32) } else { ty }));
        self.match_signedness(def, &mut operands, ty);
        // An initializer that `spirv.Constant` cannot hold is stored.
        let is_late =
            def == spirv::Variable::DEF && operands.first().is_some_and(|&it| !spirv::is_constant(&self.b, it));
        let stored = if is_late { operands.pop() } else { None };
        let op = self.b.create(def, &operands, ty.as_slice());
        attrs.into_iter().enumerate().for_each(|(slot, attr)| self.b.set_slot(op, slot, attr));
        scope.into_iter().for_each(|scope| self.b.set_attr(op, ACCESS_SCOPE, scope));
        if let Some((pointer, value)) = self.b.results(op).get(0).zip(stored) {
            spirv::Store::build(&mut self.b, pointer, value);
        }
        Ok(match self.b.results(op).get(0).zip(declared).filter(|_| declared != ty) {
            Some((result, declared)) => spirv::Bitcast::build(&mut self.b, result, declared).0,
            None => op,
        })
    }

    /// The attribute of the declared kind that a word stands for.
    fn word_attr(&mut self, inst: &Inst, slot: Option<&SlotDef>, word: u32) -> Result<Attr> {
        let b = &mut self.b;
        let attr = match slot.map_or("", |slot| slot.name) {
            "execution_scope" | "memory_scope" => spirv::Scope::from_word(word).map(|it| it.to_attr(b)),
            "group_operation" => spirv::GroupOperation::from_word(word).map(|it| it.to_attr(b)),
            "format" => spirv::PackedVectorFormat::from_word(word).map(|it| it.to_attr(b)),
            "matrix_layout" => spirv::MatrixLayout::from_bits(word).map(|it| spirv::MatrixLayout::make(b, it)),
            "matrix_operands" => spirv::MatrixOperands::from_bits(word).map(|it| spirv::MatrixOperands::make(b, it)),
            "member" => Some(b.int_attr(Type::I32, word)),
            _ => spirv::MemorySemantics::from_word(word).map(|it| it.to_attr(b)),
        };
        attr.ok_or_else(|| inst.error(format!("has the unknown enumerant {word}")))
    }

    /// Takes memory access flags and their operands, and returns the flags and the alignment.
    fn access(&mut self, inst: &mut Inst, scope: &mut Option<Attr>) -> Result<[Option<Attr>; 2]> {
        if inst.rest.is_empty() {
            return Ok([None; 2]);
        }
        let flags: MemoryAccess = inst.enumerant()?;
        let alignment =
            if flags.contains(MemoryAccess::ALIGNED) { Some(self.b.int_attr(Type::I32, inst.word()?)) } else { None };
        for _ in (flags & (MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE)).iter() {
            let word = inst.word().and_then(|id| self.integer(inst, id))?;
            *scope = spirv::Scope::from_word(word as u32).map(|it| it.to_attr(&mut self.b));
        }
        Ok([Some(flags.to_attr(&mut self.b)), alignment])
    }

    /// An instruction may mix signed and unsigned integers where its op wants one type.
    fn match_signedness(&mut self, def: &OpDef, operands: &mut [Value], result: Option<Type>) {
        let b = &mut self.b;
        let (wanted, count) = match def.kind {
            spirv::ShiftLeftLogical::KIND | spirv::ShiftRightLogical::KIND | spirv::ShiftRightArithmetic::KIND => {
                (result, 1)
            }
            spirv::SDotAccSat::KIND | spirv::UDotAccSat::KIND | spirv::SUDotAccSat::KIND => {
                (operands.first().map(|&it| b.ty(it)), 2)
            }
            _ if def.traits.contains(Traits::SAME_TYPE) => (result, operands.len()),
            _ if def.traits.contains(Traits::SAME_OPERAND_TYPES) => {
                (operands.first().map(|&it| b.ty(it)), operands.len())
            }
            _ => return,
        };
        let Some(wanted) = wanted else { return };
        let integers = |m: &Module, ty| Some((m.int_width(m.element_type(ty))?, spirv::component_count(m, ty)));
        for operand in operands.iter_mut().take(count) {
            if b.ty(*operand) != wanted && integers(b, wanted).is_some_and(|it| Some(it) == integers(b, b.ty(*operand)))
            {
                let constant =
                    b.constant(*operand).and_then(|value| b.splat_bits(value)).map(|bits| b.splat_attr(wanted, bits));
                *operand = match constant {
                    Some(value) => spirv::Constant::build(b, value, wanted).constant(b),
                    None => spirv::Bitcast::build(b, *operand, wanted).result(b),
                };
            }
        }
    }

    /// `Modf` and `Frexp` store their second result, where their newer forms return a struct.
    fn split_through_pointer(&mut self, mut inst: Inst, def: &'static OpDef) -> Result<Op> {
        let operands = self.values(&{ inst }, inst.remaining())?;
        let b = &mut self.b;
        let (&[number, pointer], Some(second)) =
            (&operands[..], operands.last().and_then(|&it| spirv::pointee(b, b.ty(it))))
        else {
            return Err(inst.error("needs a number and a pointer"));
        };
        let members = [b.ty(number), second];
        let ty = spirv::struct_of(b, &members);
        let parts = b.create_value(def, &[number], ty);
        let stored = spirv::CompositeExtract::build(b, parts, vec![1]).component(b);
        spirv::Store::build(b, pointer, stored);
        Ok(spirv::CompositeExtract::build(b, parts, vec![0]).0)
    }
}
