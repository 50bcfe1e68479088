//! Constants, which are remembered at module level and built in each function that uses them.

use spirula_dialects::spirv::{self, BuiltIn, Decoration, Opcode};
use spirula_ir::prelude::*;

use super::{Entity, Inst, Reader, unsupported};

/// How many components may be spelt out for one constant that the binary does not spell out.
const MAX_REPEATS: u32 = 1 << 16;
/// How many scalars an array constant may have. Shared parts let a short binary describe a vast one.
const MAX_SCALARS: u32 = 1 << 22;
/// How long a chain of composites and of `OpSpecConstantOp` that do not fold may be.
const MAX_CHAIN: usize = 100;

/// A value at module level.
#[derive(Clone, Copy)]
pub enum Constant<'a> {
    /// What a `spirv.Constant` can hold.
    Value(Attr),
    /// A struct or matrix, or an array of what is no [`Constant::Value`], and the length of the chain that it ends.
    Composite(&'a [u32], usize),
    Replicated(Attr),
    Null,
    Undef,
    Specialized(Name),
    /// An `OpSpecConstantOp` as the instruction that it wraps, and the length of the chain that it ends.
    Operation(Inst<'a>, usize),
    Variable(Name),
}

/// The operands of a wrapped instruction, less its literals.
pub fn id_operands(opcode: u32, operands: &[u32]) -> &[u32] {
    let count = match Opcode::from_u32(opcode) {
        Some(Opcode::CompositeExtract) => 1,
        Some(Opcode::CompositeInsert | Opcode::VectorShuffle) => 2,
        _ => operands.len(),
    };
    operands.get(..count).unwrap_or_default()
}

/// The length of the chain that a constant made of `parts` ends. Building it recurses that deep.
fn chain_after(inst: &Inst, parts: &[(Type, Constant)]) -> Result<usize> {
    let length = |part: &(Type, Constant)| match part.1 {
        Constant::Operation(_, length) | Constant::Composite(_, length) => length + 1,
        _ => 0,
    };
    let longest = Some(parts.iter().map(length).max().unwrap_or(0)).filter(|&longest| longest < MAX_CHAIN);
    longest.ok_or_else(|| inst.error(format!("ends a chain of more than {MAX_CHAIN} specialization constants")))
}

impl<'a> Reader<'a> {
    pub(super) fn constant(&self, inst: &Inst, id: u32) -> Result<(Type, Constant<'a>)> {
        match self.entities.get(&id) {
            Some(Entity::Constant(ty, constant)) => Ok((*ty, *constant)),
            _ => Err(inst.error(format!("uses %{id}, which is no value or constant that is defined before it"))),
        }
    }

    /// The bits of an integer constant.
    pub(super) fn integer(&self, inst: &Inst, id: u32) -> Result<u64> {
        match self.constant(inst, id)? {
            (ty, Constant::Value(value)) if self.b.is_integer(ty) => Ok(self.b.scalar_bits(value).unwrap_or(0) as u64),
            (ty, Constant::Null) if self.b.is_integer(ty) => Ok(0),
            _ => Err(inst.error(format!("needs %{id} to be an integer constant"))),
        }
    }

    pub(super) fn constant_declaration(&mut self, mut inst: Inst<'a>) -> Result<()> {
        use Opcode as O;
        let (ty, id) = (self.ty(&mut inst)?, inst.word()?);
        let constant = match (inst.opcode, self.b.bit_width(ty)) {
            (O::ConstantTrue | O::SpecConstantTrue, Some(1)) => Constant::Value(Attr::TRUE),
            (O::ConstantFalse | O::SpecConstantFalse, Some(1)) => Constant::Value(Attr::FALSE),
            (O::Constant | O::SpecConstant, Some(bits @ 8..)) => {
                Constant::Value(self.b.scalar_attr(ty, inst.number(bits)?.into()))
            }
            (O::ConstantComposite | O::SpecConstantComposite, None) => self.composite(&inst, ty, id)?,
            (O::ConstantCompositeReplicateEXT | O::SpecConstantCompositeReplicateEXT, None) => {
                self.replicate(&mut inst, ty, id)?
            }
            (O::ConstantNull, _) => Constant::Null,
            (O::Undef, _) => Constant::Undef,
            (O::SpecConstantOp, _) => self.operation(inst, ty)?,
            _ => return Err(inst.error(format!("cannot be of type {}", self.b.show(ty)))),
        };
        let is_settable =
            matches!(inst.opcode, O::SpecConstant | O::SpecConstantTrue | O::SpecConstantFalse) && !self.options.freeze;
        self.define(&inst, id, Entity::Constant(ty, constant))?;
        if let Constant::Value(value) = constant
            && self.options.freeze
        {
            self.note_frozen(id, value);
        }
        if self.sizes.contains(&id) {
            self.note_size(inst, id)?;
        }
        if is_settable {
            let name = self.constant_symbol(&inst, id)?;
            self.entities.insert(id, Entity::Constant(ty, Constant::Specialized(name)));
        }
        Ok(())
    }

    /// Lists a constant that could have been specialized.
    fn note_frozen(&mut self, id: u32, value: Attr) {
        let decoration = self.annotations.get(&id).into_iter().flatten().find(|it| it.1 == Decoration::SpecId);
        if let Some(&spec_id) = decoration.and_then(|it| it.2.rest.first()) {
            let name = self.b.string_attr(self.names.get(&id).map_or("", String::as_str));
            let entry = [self.b.int_attr(Type::I64, spec_id), name, value];
            self.frozen_constants.push(self.b.array_attr(&entry));
        }
    }

    fn composite(&mut self, inst: &Inst<'a>, ty: Type, id: u32) -> Result<Constant<'a>> {
        let parts = inst.rest.iter().map(|&part| self.constant(inst, part)).collect::<Result<Vec<_>>>()?;
        let fits = (0..).zip(&parts).all(|(index, part)| spirv::component_type(&self.b, ty, index) == Some(part.0));
        if !fits || spirv::component_count(&self.b, ty).unwrap_or(1) as usize != parts.len() {
            return Err(inst.error(format!("does not have the components of {}", self.b.show(ty))));
        }
        let nested = std::iter::successors(Some(ty), |&ty| spirv::component_type(&self.b, ty, 0));
        if nested.filter_map(|ty| spirv::component_count(&self.b, ty)).fold(1, u32::saturating_mul) > MAX_SCALARS {
            return Err(inst.error(format!("has more than {MAX_SCALARS} scalars")));
        }
        let chain = chain_after(inst, &parts)?;
        let has = |test: fn(&Constant) -> bool| parts.iter().any(|part| test(&part.1));
        if has(|it| matches!(it, Constant::Specialized(_))) && !has(|it| matches!(it, Constant::Operation(..))) {
            return Ok(Constant::Specialized(self.composite_symbol(inst, ty, id, inst.rest)?));
        }
        let is_size =
            |it: &super::Annotation| it.1 == Decoration::BuiltIn && it.2.rest == [BuiltIn::WorkgroupSize as u32];
        if self.annotations.get(&id).is_some_and(|all| all.iter().any(is_size)) {
            self.workgroup_size =
                Some(inst.rest.iter().map(|&part| Ok(self.integer(inst, part)? as i64)).collect::<Result<_>>()?);
        }
        let values: Option<Vec<_>> = parts.into_iter().map(|(ty, part)| self.as_attr(ty, &part)).collect();
        let value = values.and_then(|values| self.composite_attr(ty, &values));
        Ok(value.map_or(Constant::Composite(inst.rest, chain), Constant::Value))
    }

    /// The attribute for an array or a vector of these parts.
    pub(super) fn composite_attr(&mut self, ty: Type, parts: &[Attr]) -> Option<Attr> {
        let b = &mut self.b;
        if b.type_as::<spirv::ArrayType>(ty).is_some() {
            return Some(b.array_attr(parts));
        }
        b.as_vector(ty)?;
        let bits: Vec<_> = parts.iter().filter_map(|&part| b.scalar_bits(part)).collect();
        Some(b.dense_attr(ty, bits))
    }

    fn replicate(&mut self, inst: &mut Inst, ty: Type, id: u32) -> Result<Constant<'a>> {
        let part = inst.word()?;
        match self.constant(inst, part)? {
            (part, _) if spirv::component_type(&self.b, ty, 0) != Some(part) => {
                Err(inst.error("has a value of another type"))
            }
            (_, Constant::Value(value) | Constant::Replicated(value)) => Ok(Constant::Replicated(value)),
            (_, Constant::Specialized(constituent)) => {
                let name = self.symbol(id, "spirv_spec_const");
                spirv::ExtSpecConstantCompositeReplicate::build(&mut self.b, name, ty, constituent);
                Ok(Constant::Specialized(name))
            }
            _ => Err(unsupported(inst)),
        }
    }

    /// The attribute for a constant, if a `spirv.Constant` can hold it.
    pub(super) fn as_attr(&mut self, ty: Type, constant: &Constant) -> Option<Attr> {
        match *constant {
            Constant::Value(value) => Some(value),
            Constant::Null => {
                let (mut shape, mut element) = (Vec::new(), ty);
                while let Some(array) = self.b.type_as::<spirv::ArrayType>(element) {
                    shape.push(array.count.into());
                    element = array.element;
                }
                let lane = if shape.is_empty() { self.b.element_type(ty) } else { element };
                let is_dense = self.b.is_scalar(lane)
                    && shape.iter().try_fold(1, |count, &it| i64::checked_mul(count, it)).is_some();
                let ty = if is_dense && !shape.is_empty() { self.b.tensor_type(&shape, lane) } else { ty };
                is_dense.then(|| self.b.splat_attr(ty, 0))
            }
            _ => None,
        }
    }

    /// Folds an `OpSpecConstantOp` if its operands are known.
    fn operation(&mut self, mut inst: Inst<'a>, ty: Type) -> Result<Constant<'a>> {
        let opcode = inst.word()?;
        let operands =
            id_operands(opcode, inst.rest).iter().map(|&id| self.constant(&inst, id)).collect::<Result<Vec<_>>>()?;
        inst.opcode =
            Opcode::from_u32(opcode).ok_or_else(|| inst.error(format!("wraps the unknown opcode {opcode}")))?;
        if operands.iter().all(|(ty, constant)| self.as_attr(*ty, constant).is_some())
            && let Some(value) = self.evaluate(inst, ty)?
        {
            return Ok(Constant::Value(value));
        }
        Ok(Constant::Operation(inst, chain_after(&inst, &operands)?))
    }

    /// Builds an instruction on constants in a function of its own, to see what it folds to.
    pub(super) fn evaluate(&mut self, inst: Inst, ty: Type) -> Result<Option<Attr>> {
        let (name, signature) = (self.b.name("scratch"), self.b.function_type(&[], &[]));
        let scratch = spirv::Func::build(&mut self.b, name, signature, spirv::FunctionControl::NONE);
        self.enter(scratch, &[]);
        let op = self.instruction(inst, Some(ty))?;
        spirv::Return::build(&mut self.b);
        self.b.verify_op(scratch)?;
        let value = match self.b.def(op).fold.and_then(|fold| fold(&mut self.b, op)) {
            Some(Folded::One(FoldResult::Attr(value))) => Some(value),
            Some(Folded::One(FoldResult::Value(value))) => self.b.constant(value),
            _ => None,
        };
        self.b.erase(scratch);
        self.b.point = Point::End(self.top);
        Ok(value)
    }

    /// The symbol for a constant, where the dialect needs one. A plain constant becomes a
    /// specialization constant that has no id, and so cannot be set.
    pub(super) fn constant_symbol(&mut self, inst: &Inst, id: u32) -> Result<Name> {
        let (ty, constant) = self.constant(inst, id)?;
        match (constant, self.symbols.get(&id)) {
            (Constant::Specialized(name), _) | (_, Some(&name)) => Ok(name),
            (Constant::Composite(parts, _), _) => self.composite_symbol(inst, ty, id, parts),
            (constant, _) => {
                let value =
                    self.as_attr(ty, &constant).ok_or_else(|| inst.error(format!("cannot refer to %{id} here")))?;
                let name = self.symbol(id, "spirv_spec_const");
                let op = self.value_symbol(inst, name, ty, value, &mut { MAX_REPEATS })?;
                self.decorate(op, id).map(|()| name)
            }
        }
    }

    fn composite_symbol(&mut self, inst: &Inst, ty: Type, id: u32, parts: &[u32]) -> Result<Name> {
        let parts = parts.iter().map(|&part| self.constant_symbol(inst, part)).collect::<Result<_>>()?;
        let name = self.symbol(id, "spirv_spec_const");
        let op = spirv::SpecConstantComposite::build(&mut self.b, name, ty, parts);
        self.decorate(op.0, id).map(|()| name)
    }

    fn value_symbol(&mut self, inst: &Inst, name: Name, ty: Type, value: Attr, budget: &mut u32) -> Result<Op> {
        let Some((count, part)) = spirv::component_count(&self.b, ty).zip(spirv::component_type(&self.b, ty, 0)) else {
            return Ok(spirv::SpecConstant::build(&mut self.b, name, value).0);
        };
        *budget =
            budget.checked_sub(count).ok_or_else(|| inst.error("needs a constant that is too large to spell out"))?;
        let mut parts = Vec::new();
        for index in 0..count {
            let value = spirv::component_of(&mut self.b, value, ty, index).expect("the value is of the type");
            parts.push(self.unique_name(format!("{}_{index}", self.b.str(name)), index));
            self.value_symbol(inst, parts[index as usize], part, value, budget)?;
        }
        Ok(spirv::SpecConstantComposite::build(&mut self.b, name, ty, parts).0)
    }

    /// Builds a value of module level at the builder's place.
    pub(super) fn build_constant(&mut self, inst: &Inst, id: u32) -> Result<Value> {
        let (ty, constant) = self.constant(inst, id)?;
        let op = match constant {
            Constant::Value(value) => spirv::Constant::build(&mut self.b, value, ty).0,
            Constant::Replicated(value) => spirv::ExtConstantCompositeReplicate::build(&mut self.b, value, ty).0,
            Constant::Undef => spirv::Undef::build(&mut self.b, ty).0,
            Constant::Specialized(name) => spirv::ReferenceOf::build(&mut self.b, name, ty).0,
            Constant::Variable(name) => spirv::AddressOf::build(&mut self.b, name, ty).0,
            Constant::Null => return self.build_null(inst, ty),
            Constant::Composite(parts, _) => {
                let parts = parts.iter().map(|&part| self.value(inst, part)).collect::<Result<Vec<_>>>()?;
                spirv::CompositeConstruct::build(&mut self.b, &parts, ty).0
            }
            Constant::Operation(wrapped, _) => {
                let op = self.instruction(wrapped, Some(ty))?;
                self.wrap(op)
            }
        };
        Ok(self.b.result(op, 0))
    }

    fn build_null(&mut self, inst: &Inst, ty: Type) -> Result<Value> {
        if let Some(zeros) = self.as_attr(ty, &Constant::Null) {
            return Ok(spirv::Constant::build(&mut self.b, zeros, ty).constant(&self.b));
        }
        let count = spirv::component_count(&self.b, ty).filter(|&count| count < MAX_REPEATS);
        let count =
            count.ok_or_else(|| inst.error(format!("uses a null {}, which is not supported", self.b.show(ty))))?;
        let mut parts = Values::new();
        for index in 0..count {
            let part = spirv::component_type(&self.b, ty, index).expect("the index is below the count");
            let same = parts.last().copied().filter(|&last| self.b.ty(last) == part);
            parts.push(same.map_or_else(|| self.build_null(inst, part), Ok)?);
        }
        Ok(spirv::CompositeConstruct::build(&mut self.b, &parts, ty).result(&self.b))
    }

    /// Puts an op on constants into a `spirv.SpecConstantOperation`, if one may hold it. It means
    /// the same outside one.
    fn wrap(&mut self, op: Op) -> Op {
        let b = &mut self.b;
        if self.options.freeze
            || !spirv::is_specializable(b.kind(op))
            || !b.operands(op).iter().all(|&it| spirv::is_constant(b, it))
        {
            return op;
        }
        let (result, ty) = (b.result(op, 0), b.ty(b.result(op, 0)));
        let wrapper = spirv::SpecConstantOperation::build(b, ty);
        let region = wrapper.body(b);
        let body = b.append_block(region, &[]);
        b.at(Point::End(body), |b| (b.insert(op), spirv::Yield::build(b, result)));
        wrapper.0
    }
}
