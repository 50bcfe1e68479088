//! Reads a binary into the `spirv` dialect. Nothing about the input is trusted: ops are built
//! without inference, and the verifier has the last word.

mod constants;
mod function;
mod instruction;
mod printf;
mod references;
mod sizes;
mod structure;
mod types;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::spirv::{self, Decoration, Enumerant, ExecutionMode, Opcode, Version};
use spirula_ir::prelude::*;

use self::constants::Constant;
use super::words::{self, Inst};

/// How to read a binary.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct DeserializeOptions {
    /// The file's name. An op with no `OpLine` is located there, with its word offset as the line.
    pub name: String,
    /// Leaves each function as plain blocks and branches. That is quicker, and all that running it
    /// needs, but it cannot be written as a valid shader again. A shader with subgroup ops keeps its
    /// structure all the same, since that decides which threads meet.
    pub unstructured: bool,
    /// Turns all specialization constants into constants, for running the module or describing it. It then also
    /// keeps the names of members, and its calls of `debugPrintfEXT`.
    pub freeze: bool,
}

/// The verified module whose root is the `spirv.module` of a binary.
pub fn deserialize(binary: &[u32], options: &DeserializeOptions) -> Result<Module, Error> {
    let mut m = Module::new(spirula_dialects::registry());
    let read = |m: &mut Module| {
        let instructions = words::instructions(binary)?;
        let version = Version::from_bits(binary[1].rotate_right(8) ^ 1 << 8);
        let version =
            version.ok_or_else(|| Diagnostic::error(words::loc_at(1), format!("unknown version {:#x}", binary[1])))?;
        let lines = Reader::new(m, options, &instructions).module(version, &instructions)?;
        m.verify()?;
        Ok(lines)
    };
    let lines = read(&mut m).map_err(words::report)?;
    let locate = |m: &mut Module, op: Op| {
        let offset = words::offset_of(m.loc(op));
        let line = lines[..lines.partition_point(|line| line.0 <= offset)].last().and_then(|line| line.1);
        let loc = line.unwrap_or_else(|| m.file_loc(&options.name, offset as u32, 0));
        m.set_loc(op, loc);
    };
    let root = m.root();
    m.walk(root, locate);
    locate(&mut m, root);
    Ok(m)
}

/// What an id stands for.
#[derive(Clone)]
enum Entity<'a> {
    Type(Type),
    /// A constant, a specialization constant or a global variable.
    Constant(Type, Constant<'a>),
    /// An extended instruction set, or a string.
    Text(Name),
}

/// A decoration, with its member if it has one, and with its operands still to be taken.
type Annotation<'a> = (Option<u32>, Decoration, Inst<'a>);

/// From which word offset on which source location holds.
type Lines = Vec<(usize, Option<Loc>)>;

struct Reader<'a> {
    b: Builder<'a>,
    options: &'a DeserializeOptions,
    /// The body of the `spirv.module`.
    top: Block,
    entities: FxHashMap<u32, Entity<'a>>,
    /// What `OpName` and `OpEntryPoint` call an id.
    names: FxHashMap<u32, String>,
    member_names: FxHashMap<(u32, u32), String>,
    /// The entries of [`spirv::STRUCT_NAMES`] and of [`spirv::FROZEN_CONSTANTS`].
    struct_names: Vec<Attr>,
    frozen_constants: Vec<Attr>,
    references: references::References,
    symbols: FxHashMap<u32, Name>,
    taken_names: FxHashSet<String>,
    annotations: FxHashMap<u32, Vec<Annotation<'a>>>,
    /// The constants that a type or the workgroup size depends on. Each that can be specialized needs a symbol.
    sizes: FxHashSet<u32>,
    /// What those come to unless they are specialized.
    defaults: FxHashMap<u32, Attr>,
    /// How deeply each type nests, and how many types it spells out.
    type_sizes: SideTable<Type, (usize, usize)>,
    /// The constant with the `WorkgroupSize` built-in, which overrides every entry point's size.
    workgroup_size: Option<Vec<i64>>,
    /// Whether selections and loops become regions.
    is_structured: bool,
    locals: function::Locals,
}

impl<'a> Reader<'a> {
    fn new(m: &'a mut Module, options: &'a DeserializeOptions, instructions: &[Inst]) -> Reader<'a> {
        let module = m.create_op(spirv::SpirvModule::DEF, words::loc_at(0), &[], &[]);
        m.set_root(module);
        m.reserve(instructions.len());
        let top = m.append_block(m.region(module, 0), &[]);
        Reader {
            b: Builder::new(m, Point::End(top), Loc::UNKNOWN),
            options,
            top,
            entities: FxHashMap::default(),
            names: FxHashMap::default(),
            member_names: FxHashMap::default(),
            struct_names: Vec::new(),
            frozen_constants: Vec::new(),
            references: references::References::of(instructions),
            symbols: FxHashMap::default(),
            taken_names: FxHashSet::default(),
            annotations: FxHashMap::default(),
            sizes: sizes::behind_sizes(instructions),
            defaults: FxHashMap::default(),
            type_sizes: SideTable::new(),
            workgroup_size: None,
            is_structured: !options.unstructured || instructions.iter().any(declares_subgroups),
            locals: function::Locals::default(),
        }
    }

    fn module(mut self, version: Version, instructions: &[Inst<'a>]) -> Result<Lines> {
        let root = self.b.root();
        let mut vce = spirv::Vce { version, capabilities: Vec::new(), extensions: Vec::new() };
        let (mut rest, mut entries) = (instructions, Vec::new());
        while let Some(&(mut inst)) = rest.split_off_first() {
            (self.b.point, self.b.loc) = (Point::End(self.top), inst.loc);
            match inst.opcode {
                Opcode::Capability => vce.capabilities.push(inst.enumerant()?),
                Opcode::Extension => {
                    let name = inst.string()?;
                    vce.extensions.push(
                        Enumerant::from_name(&name).ok_or_else(|| inst.error(format!("names the unknown {name:?}")))?,
                    );
                }
                Opcode::MemoryModel => {
                    let addressing = inst.enumerant::<spirv::AddressingModel>()?.to_attr(&mut self.b);
                    let memory = inst.enumerant::<spirv::MemoryModel>()?.to_attr(&mut self.b);
                    self.b.set_attr(root, key!("addressing_model"), addressing);
                    self.b.set_attr(root, key!("memory_model"), memory);
                }
                Opcode::EntryPoint => {
                    entries.push(inst);
                    // The name of an entry point is that of its function, so it gets first choice.
                    let (_, function) = (inst.word()?, inst.word()?);
                    self.names.insert(function, inst.string()?);
                    self.symbol(function, "spirv_fn");
                }
                Opcode::ExecutionMode | Opcode::ExecutionModeId => entries.push(inst),
                Opcode::Function => {
                    let end = rest.iter().position(|it| it.opcode == Opcode::FunctionEnd);
                    let body = end
                        .and_then(|end| rest.split_off(..=end)?.split_last())
                        .ok_or_else(|| inst.error("has no end"))?
                        .1;
                    self.function(inst, body)?;
                }
                _ => self.global(inst)?,
            }
        }
        self.b.point = Point::End(self.top);
        entries.into_iter().try_for_each(|inst| self.entry(inst))?;
        if !self.references.is_empty() && !vce.capabilities.contains(&spirv::Capability::Int64) {
            vce.capabilities.push(spirv::Capability::Int64);
        }
        for (key, entries) in
            [(spirv::STRUCT_NAMES, &self.struct_names), (spirv::FROZEN_CONSTANTS, &self.frozen_constants)]
        {
            if !entries.is_empty() {
                let entries = self.b.array_attr(entries);
                self.b.set_attr(root, key, entries);
            }
        }
        let vce = self.b.dialect_attr(vce);
        self.b.set_attr(root, key!("vce_triple"), vce);
        self.lines(instructions)
    }

    fn global(&mut self, mut inst: Inst<'a>) -> Result<()> {
        match inst.opcode {
            Opcode::ExtInstImport | Opcode::String => {
                let (id, text) = (inst.word()?, self.b.name(inst.string()?));
                self.define(&inst, id, Entity::Text(text))?;
            }
            Opcode::Name => {
                self.names.insert(inst.word()?, inst.string()?);
            }
            Opcode::MemberName => {
                self.member_names.insert((inst.word()?, inst.word()?), inst.string()?);
            }
            Opcode::TypeForwardPointer | Opcode::TypePointer if self.references.is_declared_by(&inst) => {
                self.entities.entry(inst.word()?).or_insert(Entity::Type(Type::I64));
            }
            Opcode::Decorate | Opcode::MemberDecorate => {
                let id = inst.word()?;
                let member = if inst.opcode == Opcode::MemberDecorate { Some(inst.word()?) } else { None };
                self.annotations.entry(id).or_default().push((member, inst.enumerant()?, inst));
            }
            Opcode::GroupDecorate | Opcode::GroupMemberDecorate => self.apply_group(inst)?,
            Opcode::Variable => self.global_variable(inst)?,
            _ if self.means_nothing(&inst) => {}
            opcode if opcode.is_type() => self.type_declaration(inst)?,
            opcode if opcode.is_constant() || opcode == Opcode::Undef => self.constant_declaration(inst)?,
            _ => return Err(unsupported(&inst)),
        }
        Ok(())
    }

    /// Gives ids, or members of structs, the decorations of a group.
    fn apply_group(&mut self, mut inst: Inst) -> Result<()> {
        /// Groups let a short binary describe a vast number of decorations.
        const MAX_DECORATIONS: usize = 1 << 12;
        let group = self.annotations.get(&inst.word()?).cloned().unwrap_or_default();
        while let Some(id) = inst.optional_word() {
            let member = if inst.opcode == Opcode::GroupMemberDecorate { Some(inst.word()?) } else { None };
            let own = self.annotations.entry(id).or_default();
            own.extend(group.iter().map(|&(_, decoration, operands)| (member, decoration, operands)));
            if group.len() > 64 || own.len() > MAX_DECORATIONS {
                return Err(inst.error(format!("gives %{id} too many decorations")));
            }
        }
        Ok(())
    }

    /// Whether an instruction can be left out without changing what the module does.
    fn means_nothing(&self, inst: &Inst) -> bool {
        use Opcode::*;
        match (inst.opcode, inst.rest) {
            (ExtInst | ExtInstWithForwardRefsKHR, &[_, _, set, ..]) => {
                self.text(set).is_some_and(|it| it.starts_with("NonSemantic."))
            }
            (opcode, _) => matches!(
                opcode,
                Nop | DecorationGroup
                    | Source
                    | SourceContinued
                    | SourceExtension
                    | ModuleProcessed
                    | Line
                    | NoLine
                    | DecorateId
                    | DecorateString
                    | MemberDecorateString
                    | LifetimeStart
                    | LifetimeStop
            ),
        }
    }

    fn text(&self, id: u32) -> Option<&str> {
        if let Some(&Entity::Text(text)) = self.entities.get(&id) { Some(self.b.str(text)) } else { None }
    }

    fn define(&mut self, inst: &Inst, id: u32, entity: Entity<'a>) -> Result<()> {
        match self.entities.insert(id, entity) {
            Some(_) => Err(inst.error(format!("defines %{id} a second time"))),
            None => Ok(()),
        }
    }

    /// A name that nothing else has, as close to `wanted` as may be.
    fn unique_name(&mut self, mut wanted: String, id: u32) -> Name {
        while !self.taken_names.insert(wanted.clone()) {
            wanted = format!("{wanted}_{id}");
        }
        self.b.name(wanted)
    }

    fn symbol(&mut self, id: u32, prefix: &str) -> Name {
        if let Some(&name) = self.symbols.get(&id) {
            return name;
        }
        let wanted = self.names.remove(&id).filter(|name| !name.is_empty()).unwrap_or_else(|| format!("{prefix}_{id}"));
        let name = self.unique_name(wanted, id);
        self.symbols.insert(id, name);
        name
    }

    /// Gives an op the decorations of an id.
    fn decorate(&mut self, op: Op, id: u32) -> Result<()> {
        for (_, decoration, mut inst) in self.annotations.remove(&id).unwrap_or_default() {
            let b = &mut self.b;
            let attr = match decoration {
                // A buffer reference has become an integer.
                Decoration::AliasedPointer | Decoration::RestrictPointer => continue,
                Decoration::BuiltIn => b.string_attr(inst.enumerant::<spirv::BuiltIn>()?.name()),
                Decoration::FPFastMathMode => inst.enumerant::<spirv::FPFastMathMode>()?.to_attr(b),
                Decoration::FPRoundingMode => inst.enumerant::<spirv::FPRoundingMode>()?.to_attr(b),
                Decoration::LinkageAttributes => {
                    let linkage_name = b.name(inst.string()?);
                    b.dialect_attr(spirv::LinkageAttributes { linkage_name, linkage_type: inst.enumerant()? })
                }
                _ => inst.optional_word().map_or(Attr::UNIT, |word| b.int_attr(Type::I32, word)),
            };
            inst.end()?;
            let name = b.name(spirv::decoration_attr_name(decoration));
            b.set_named_attr(op, name, attr);
        }
        Ok(())
    }

    fn global_variable(&mut self, mut inst: Inst<'a>) -> Result<()> {
        let (ty, id, _storage) = (self.ty(&mut inst)?, inst.word()?, inst.word()?);
        let initializer = match inst.optional_word() {
            Some(id) if matches!(self.constant(&inst, id)?.1, Constant::Null) => {
                Some((spirv::ZERO_INITIALIZED, Attr::UNIT))
            }
            Some(id) => {
                Some(self.constant_symbol(&inst, id).map(|name| (key!("initializer"), self.b.symbol_ref(&[name])))?)
            }
            None => None,
        };
        let name = self.symbol(id, "spirv_var");
        let variable = spirv::GlobalVariable::build(&mut self.b, name, ty);
        initializer.into_iter().for_each(|(key, attr)| self.b.set_attr(variable, key, attr));
        self.decorate(variable.0, id)?;
        self.define(&inst, id, Entity::Constant(ty, Constant::Variable(name)))
    }

    fn entry(&mut self, mut inst: Inst) -> Result<()> {
        self.b.loc = inst.loc;
        if inst.opcode == Opcode::EntryPoint {
            let (model, function, _name) = (inst.enumerant()?, self.symbol(inst.word()?, "spirv_fn"), inst.string()?);
            let interface = inst.rest.iter().map(|&id| self.symbol(id, "spirv_var")).collect();
            spirv::EntryPoint::build(&mut self.b, model, function, interface);
            if let Some(size) = self.workgroup_size.clone() {
                spirv::ExecutionModeOp::build(&mut self.b, function, ExecutionMode::LocalSize, size);
            }
            return Ok(());
        }
        let (function, mode) = (self.symbol(inst.word()?, "spirv_fn"), inst.enumerant()?);
        let constants = inst.rest.iter().map(|&id| Some(self.integer(&inst, id).ok()? as i64)).collect::<Option<_>>();
        match (mode, constants) {
            (ExecutionMode::LocalSize | ExecutionMode::LocalSizeId, _) if self.workgroup_size.is_some() => {}
            _ if inst.opcode == Opcode::ExecutionMode => {
                spirv::ExecutionModeOp::build(
                    &mut self.b,
                    function,
                    mode,
                    inst.rest.iter().map(|&word| word.into()).collect(),
                );
            }
            (ExecutionMode::LocalSizeId, Some(size)) => {
                spirv::ExecutionModeOp::build(&mut self.b, function, ExecutionMode::LocalSize, size);
            }
            _ => {
                let symbols = inst.rest.iter().map(|&id| self.constant_symbol(&inst, id)).collect::<Result<_>>()?;
                spirv::ExecutionModeId::build(&mut self.b, function, mode, symbols);
            }
        }
        Ok(())
    }

    fn lines(&mut self, instructions: &[Inst]) -> Result<Lines> {
        let (mut lines, mut sources, mut last_known) = (Lines::new(), FxHashMap::default(), None);
        for mut inst in instructions.iter().copied() {
            let line = match inst.opcode {
                Opcode::Line => {
                    let file = self.text(inst.word()?).ok_or_else(|| inst.error("names no string"))?.to_owned();
                    Some(self.b.file_loc(&file, inst.word()?, inst.word()?))
                }
                Opcode::ExtInst => match self.debug_line(inst, &mut sources) {
                    Some(line) => line,
                    None => continue,
                },
                // A loop is located at one of its branches, which glslang leaves without a line.
                Opcode::Branch if lines.last().is_some_and(|line| line.1.is_none()) => last_known,
                Opcode::NoLine | Opcode::Label | Opcode::FunctionEnd if !lines.is_empty() => None,
                _ => continue,
            };
            last_known = line.or(last_known).filter(|_| inst.opcode != Opcode::FunctionEnd);
            lines.push((words::offset_of(inst.loc), line));
        }
        Ok(lines)
    }

    /// The location from here on, if this instruction of `NonSemantic.Shader.DebugInfo.100` sets or ends one. `sources`
    /// has the string that names each source's file.
    fn debug_line(&mut self, inst: Inst, sources: &mut FxHashMap<u32, u32>) -> Option<Option<Loc>> {
        const SOURCE: u32 = 35;
        const LINE: u32 = 103;
        const NO_LINE: u32 = 104;
        let (&[_, id, set, number], operands) = inst.rest.split_first_chunk()?;
        self.text(set).filter(|name| name.starts_with("NonSemantic.Shader.DebugInfo."))?;
        match (number, operands) {
            (SOURCE, &[file, ..]) => sources.insert(id, file).and(None),
            (LINE, &[source, line, _, column, ..]) => {
                let file = self.text(*sources.get(&source)?)?.to_owned();
                let [line, column] = [line, column].map(|id| self.integer(&inst, id).unwrap_or(0) as u32);
                Some(Some(self.b.file_loc(&file, line, column)))
            }
            (NO_LINE, _) => Some(None),
            _ => None,
        }
    }
}

/// Whether an instruction declares a capability that has subgroup ops.
fn declares_subgroups(inst: &Inst) -> bool {
    use spirv::Capability::*;
    let implies_subgroups = |capability| {
        let needs = spirv::TargetEnv::new(Version::V1_0, &[capability], &[]);
        [GroupNonUniform, SubgroupBallotKHR, SubgroupVoteKHR, Groups].into_iter().any(|it| needs.allows(it))
    };
    inst.opcode == Opcode::Capability && { *inst }.enumerant().is_ok_and(implies_subgroups)
}

/// The error for an instruction that the dialect has no op for, or that is out of place.
fn unsupported(inst: &Inst) -> Diagnostic {
    let name = format!("{:?}", inst.opcode);
    let features = [
        ("Image", "images"),
        ("Sampler", "samplers"),
        ("ForwardPointer", "recursive types outside physical storage buffers"),
        ("Ray", "ray tracing"),
        ("Acceleration", "ray tracing"),
        ("DPd", "derivatives"),
        ("Fwidth", "derivatives"),
    ];
    match features.iter().find(|feature| name.contains(feature.0)) {
        Some((_, feature)) => inst.error(format!("belongs to a feature that is not supported: {feature}")),
        None => inst.error("is not supported, or is out of place"),
    }
}
