//! Finds the least version, capabilities and extensions that a module needs.

use rustc_hash::FxHashSet;
use spirula_ir::prelude::*;

use super::*;

/// The least that a `spirv.module` must declare, chosen from what a target offers. Fails at the
/// first op that needs something which the target lacks.
pub fn deduce_vce(m: &Module, module: Op, target: &TargetEnv) -> Result<Vce> {
    let vce = Vce { version: Version::V1_0, capabilities: Vec::new(), extensions: Vec::new() };
    let mut needs =
        Needs { m, target, vce, latest: None, op: module, types: SideTable::new(), stored: FxHashSet::default() };
    needs.of_op()?;
    let mut seen = Lookalikes::default();
    for op in m.descendants(module) {
        needs.op = op;
        // Constants are many, and all differ.
        if m.is::<Constant>(op) && m.discardable_attrs(op).is_none() {
            needs.of_type(m.ty(m.result(op, 0)), None)?;
        } else if seen.is_new(m, op) {
            needs.of_op()?;
        }
    }
    match needs.latest {
        Some((last, op)) if last < needs.vce.version => Err(m.op_error(
            op,
            format!("is gone after {}, but the module needs {}", last.keyword(), needs.vce.version.keyword()),
        )),
        _ => Ok(needs.vce),
    }
}

struct Needs<'a> {
    m: &'a Module,
    target: &'a TargetEnv,
    vce: Vce,
    /// The last version that has every op so far, and the op that it is for.
    latest: Option<(Version, Op)>,
    op: Op,
    /// The types that were seen as the type of a value.
    types: SideTable<Type, bool>,
    /// The types that were seen behind a pointer.
    stored: FxHashSet<(Type, StorageClass)>,
}

impl Needs<'_> {
    fn lacks(&self, what: &str, choices: impl Iterator<Item = &'static str>) -> Diagnostic {
        let choices = choices.collect::<Vec<_>>().join(" or ");
        let need = format!("needs {what} {choices}, which the target lacks");
        // A built-in variable stands for the op that reads it, and has that op's location.
        match self.m.attr(self.op, key!("built_in")).and_then(|name| self.m.as_string(name)) {
            Some(name) => Diagnostic::error(self.m.loc(self.op), format!("reading {} {need}", self.m.str(name))),
            None => self.m.op_error(self.op, need),
        }
        .help("declare that in the spirv.target_env, or choose a target that has it")
    }

    /// Takes an extension where the target has one, so that the version stays low.
    fn version_or_extension(&mut self, Availability { versions, extensions, .. }: Availability) -> Result<()> {
        if let [_, last] = *versions {
            self.latest = self.latest.filter(|earlier| earlier.0 < last).or(Some((last, self.op)));
        }
        let first = versions.first().copied();
        if first == Some(Version::V1_0) || extensions.iter().any(|it| self.vce.extensions.contains(it)) {
            return Ok(());
        }
        match (extensions.iter().find(|&&it| self.target.allows_extension(it)), first) {
            (Some(&extension), _) => self.vce.extensions.push(extension),
            (None, Some(version)) if version <= self.target.version() => {
                self.vce.version = self.vce.version.max(version)
            }
            (None, None) if extensions.is_empty() => {}
            _ => {
                return Err(self.lacks(
                    "SPIR-V",
                    first.map(Version::keyword).into_iter().chain(extensions.iter().map(|it| it.name())),
                ));
            }
        }
        Ok(())
    }

    fn any_capability(&mut self, choices: &[Capability]) -> Result<()> {
        if choices.is_empty() || choices.iter().any(|it| self.vce.capabilities.contains(it)) {
            return Ok(());
        }
        let chosen = choices.iter().copied().find(|&it| self.target.allows(it));
        let chosen = chosen.ok_or_else(|| self.lacks("the capability", choices.iter().map(|it| it.name())))?;
        self.vce.capabilities.push(chosen);
        // The grammar does not say which version an extension is written for.
        if chosen == Capability::FloatControls2 {
            self.since(&Version::V1_2)?;
        }
        self.with_implied(chosen)
    }

    fn with_implied(&mut self, capability: Capability) -> Result<()> {
        let availability = capability.availability();
        self.version_or_extension(availability)?;
        availability.capabilities.iter().try_for_each(|&implied| self.with_implied(implied))
    }

    fn capability(&mut self, capability: Capability) -> Result<()> {
        self.any_capability(&[capability])
    }

    fn require(&mut self, availability: Availability) -> Result<()> {
        self.version_or_extension(availability)?;
        self.any_capability(availability.capabilities)
    }

    fn since(&mut self, version: &'static Version) -> Result<()> {
        self.require(Availability { versions: std::slice::from_ref(version), ..Availability::ALWAYS })
    }

    fn flags<T: Enumerant>(&mut self, flags: T) -> Result<()> {
        let each = (0..32).map(|bit| flags.to_word() & 1 << bit).filter(|&flag| flag != 0);
        each.filter_map(T::from_word).try_for_each(|flag| self.require(flag.availability()))
    }

    #[inline(never)]
    fn of_op(&mut self) -> Result<()> {
        let (m, op) = (self.m, self.op);
        if let Some(&instruction) = m.def(op).interface() {
            self.of_instruction(instruction)?;
        }
        for attr in m.slots(op).iter().flatten() {
            self.of_attr(*attr)?;
        }
        if m.discardable_attrs(op).is_some() || m.has(op, Traits::SYMBOL) {
            for (decoration, operand) in decorations(m, op) {
                self.require(decoration.availability())?;
                if let Some(built_in) = m.as_string(operand).and_then(|name| BuiltIn::from_name(m.str(name))) {
                    self.require(built_in.availability())?;
                }
            }
        }
        match m.kind(op) {
            ExecutionModeId::KIND => self.since(&Version::V1_2)?,
            ExtConstantCompositeReplicate::KIND | ExtSpecConstantCompositeReplicate::KIND => {
                self.capability(Capability::ReplicatedCompositesEXT)?;
            }
            _ => {}
        }
        m.results(op).try_for_each(|result| self.of_type(m.ty(result), None))
    }

    fn of_instruction(&mut self, instruction: Instruction) -> Result<()> {
        use Capability as C;
        let (m, op) = (self.m, self.op);
        let opcode = match instruction {
            Instruction::Core(opcode) => opcode,
            Instruction::Glsl(_) => return self.capability(C::Shader),
            Instruction::OpenCl(_) => return self.capability(C::Kernel),
        };
        let availability = Availability::of(opcode);
        let first = || m.ty(m.operand(op, 0));
        let by_width =
            |choices: [C; 3]| choices[pointee(m, first()).and_then(|ty| m.bit_width(ty)).unwrap_or(32) as usize / 32];
        match opcode {
            Opcode::AtomicFAddEXT => {
                self.capability(by_width([C::AtomicFloat16AddEXT, C::AtomicFloat32AddEXT, C::AtomicFloat64AddEXT]))?;
            }
            Opcode::AtomicFMinEXT | Opcode::AtomicFMaxEXT => {
                self.capability(by_width([
                    C::AtomicFloat16MinMaxEXT,
                    C::AtomicFloat32MinMaxEXT,
                    C::AtomicFloat64MinMaxEXT,
                ]))?;
            }
            Opcode::SDot
            | Opcode::UDot
            | Opcode::SUDot
            | Opcode::SDotAccSat
            | Opcode::UDotAccSat
            | Opcode::SUDotAccSat => {
                self.capability(match (m.shape(first()), m.int_width(m.element_type(first()))) {
                    (None, _) => C::DotProductInput4x8BitPacked,
                    (Some([4]), Some(8)) => C::DotProductInput4x8Bit,
                    _ => C::DotProductInputAll,
                })?;
            }
            Opcode::Select if first() == Type::I1 && !m.is_scalar(m.ty(m.result(op, 0))) => {
                match pointee(m, m.ty(m.result(op, 0))) {
                    Some(_) => {
                        self.any_capability(&[C::Addresses, C::VariablePointers, C::VariablePointersStorageBuffer])?
                    }
                    None => self.since(&Version::V1_4)?,
                }
            }
            _ if is_atomic(m, op) && pointee(m, first()).and_then(|ty| m.int_width(ty)) == Some(64) => {
                self.capability(C::Int64Atomics)?;
            }
            // The grammar offers a choice for reductions, but the operation decides.
            _ if availability.capabilities.contains(&C::GroupNonUniformArithmetic) && m.operands(op).len() == 1 => {
                self.capability(C::GroupNonUniformArithmetic)?;
            }
            _ if availability.capabilities.contains(&C::GroupNonUniformClustered) => {
                self.capability(C::GroupNonUniformClustered)?
            }
            _ => {}
        }
        self.require(availability)
    }

    fn of_attr(&mut self, attr: Attr) -> Result<()> {
        let m = self.m;
        macro_rules! each {
            ($($kind:ident)* ; $($flags:ident)*) => {{
                $(if let Some(value) = $kind::from_attr(m, attr) { self.require(value.availability())?; })*
                $(if let Some(value) = $flags::from_attr(m, attr) { self.flags(value)?; })*
                Ok(())
            }};
        }
        match *m.attr_data(attr) {
            AttrData::Enum(..) => each!(
                AddressingModel MemoryModel ExecutionModel ExecutionMode Scope GroupOperation PackedVectorFormat;
                MemorySemantics MemoryAccess FunctionControl LoopControl
            ),
            AttrData::Type(ty) => self.of_type(ty, None),
            _ if m.is::<SpecConstant>(self.op) => {
                spec_constant_type(m, self.op).map_or(Ok(()), |ty| self.of_type(ty, None))
            }
            _ => Ok(()),
        }
    }

    fn of_type(&mut self, ty: Type, storage: Option<StorageClass>) -> Result<()> {
        let is_new = match storage {
            Some(storage) => self.stored.insert((ty, storage)),
            None => !std::mem::replace(&mut self.types[ty], true),
        };
        if is_new { self.of_new_type(ty, storage) } else { Ok(()) }
    }

    #[cold]
    fn of_new_type(&mut self, ty: Type, storage: Option<StorageClass>) -> Result<()> {
        let m = self.m;
        if let Some(pointer) = as_pointer(m, ty) {
            self.require(pointer.storage.availability())?;
            return self.of_type(pointer.pointee, Some(pointer.storage));
        } else if let Some(function) = m.as_function(ty) {
            return function.inputs.iter().chain(&function.results).try_for_each(|&ty| self.of_type(ty, None));
        } else if let Some(structure) = m.type_as::<StructType>(ty) {
            return structure.members.iter().try_for_each(|member| self.of_type(member.ty, storage));
        } else if m.type_as::<MatrixType>(ty).is_some() {
            self.capability(Capability::Matrix)?;
        } else if m.type_as::<RuntimeArrayType>(ty).is_some() {
            self.capability(Capability::Shader)?;
        } else if m.type_as::<CooperativeMatrixType>(ty).is_some() {
            self.capability(Capability::CooperativeMatrixKHR)?;
        } else if m.as_vector(ty).is_some_and(|vector| vector.lanes() > 4) {
            self.capability(Capability::Vector16)?;
        }
        match component_type(m, ty, 0) {
            Some(component) => self.of_type(component, storage),
            None => scalar_capability(m, ty, storage).map_or(Ok(()), |capability| self.capability(capability)),
        }
    }
}

/// A narrow type that only lies in a buffer needs less than one that is computed with.
fn scalar_capability(m: &Module, ty: Type, storage: Option<StorageClass>) -> Option<Capability> {
    use StorageClass as S;
    Some(match (m.bit_width(ty)?, storage) {
        _ if ty == Type::BF16 => Capability::BFloat16TypeKHR,
        (8, Some(S::StorageBuffer | S::PhysicalStorageBuffer)) => Capability::StorageBuffer8BitAccess,
        (8, Some(S::Uniform)) => Capability::UniformAndStorageBuffer8BitAccess,
        (8, Some(S::PushConstant)) => Capability::StoragePushConstant8,
        (8, _) => Capability::Int8,
        (16, Some(S::StorageBuffer | S::PhysicalStorageBuffer)) => Capability::StorageBuffer16BitAccess,
        (16, Some(S::Uniform)) => Capability::UniformAndStorageBuffer16BitAccess,
        (16, Some(S::PushConstant)) => Capability::StoragePushConstant16,
        (16, Some(S::Input | S::Output)) => Capability::StorageInputOutput16,
        (16, _) if m.is_float(ty) => Capability::Float16,
        (16, _) => Capability::Int16,
        (64, _) if m.is_float(ty) => Capability::Float64,
        (64, _) => Capability::Int64,
        _ => return None,
    })
}
