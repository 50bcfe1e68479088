//! Writes a `spirv.module` as a binary, in one walk.

mod constants;
mod function;
mod instruction;
mod limits;
mod section;
mod types;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::spirv::{self, Decoration, Enumerant, Opcode, StorageClass};
use spirula_ir::prelude::*;

use self::section::Section;
use super::{GLSL_SET, OPENCL_SET};

/// Enough for most modules, so that the words are seldom moved.
const WORDS_PER_OP: usize = 5;
const USUAL_DECLARATIONS: usize = 112;
const USUAL_FUNCTION_OPS: usize = 512;

/// What a binary holds besides the program.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct SerializeOptions {
    /// Adds `OpName` for functions, global variables, specialization constants and structs.
    pub names: bool,
    /// Adds `OpLine` with each op's place in its source.
    pub debug_lines: bool,
}

/// The words of the binary for a verified `spirv.module` that has its `requires` clause.
pub fn serialize(m: &Module, module: Op, options: &SerializeOptions) -> Result<Vec<u32>> {
    let module = m.cast::<spirv::SpirvModule>(module).ok_or_else(|| m.op_error(module, "is not a 'spirv.module'"))?;
    let vce = module.vce_triple(m).ok_or_else(|| {
        m.op_error(module, "must have a 'vce_triple' attribute to be serialized")
            .help("write `requires #spirv.vce<...>` after the memory model, or run --spirv-update-vce")
    })?;
    let mut writer = Writer {
        m,
        options: *options,
        next_id: 1,
        out: Sections::default(),
        ids: Ids::default(),
        body: Default::default(),
        operands: Vec::new(),
    };
    writer.ids.declarations.reserve(USUAL_DECLARATIONS);
    writer.out.globals.words.reserve(WORDS_PER_OP * USUAL_DECLARATIONS);
    writer.body.code.words.reserve(WORDS_PER_OP * USUAL_FUNCTION_OPS);
    if module.0 == m.root() {
        writer.out.functions.words.reserve(WORDS_PER_OP * m.ops_created());
    }
    // What an instruction refers to must come before it, but for functions.
    let mut ops: Vec<_> = m.children(module).collect();
    ops.sort_by_key(|&op| match m.kind(op) {
        spirv::SpecConstant::KIND => 0,
        _ if spirv::spec_constant_type(m, op).is_some() => 1,
        spirv::GlobalVariable::KIND => 2,
        spirv::Func::KIND => 3 + u8::from(m.has_body(op)),
        _ => 5,
    });
    for op in ops {
        writer.module_level(op)?;
        limits::ID_BOUND.check(m, op, writer.next_id as usize)?;
        if let Some(fault) = writer.out.all().iter().find_map(|section| section.fault) {
            return Err(m.op_error(op, fault));
        }
    }
    Ok(writer.finish(module, &vce))
}

/// The parts of a binary that grow as it is written, in their order.
#[derive(Default)]
struct Sections {
    imports: Section,
    entry_points: Section,
    modes: Section,
    strings: Section,
    names: Section,
    annotations: Section,
    globals: Section,
    functions: Section,
}

impl Sections {
    fn all(&self) -> [&Section; 8] {
        let Sections { imports, entry_points, modes, strings, names, annotations, globals, functions } = self;
        [imports, entry_points, modes, strings, names, annotations, globals, functions]
    }
}

/// The id of all that has been written; 0 for what has not.
#[derive(Default)]
struct Ids {
    values: SideTable<Value, u32>,
    types: SideTable<Type, u32>,
    symbols: FxHashMap<Name, u32>,
    /// Types and constants by their words, as distinct types of the IR may be one in SPIR-V.
    declarations: FxHashMap<types::Declaration, u32>,
    /// The last constant that was written for each attribute, with its type.
    constants: SideTable<Attr, Option<(Type, u32)>>,
    files: FxHashMap<String, u32>,
    /// The structs that have been given the `Block` decoration.
    blocks: FxHashSet<u32>,
    /// How many levels of structs each struct has.
    struct_depths: FxHashMap<u32, usize>,
    global_variables: usize,
    /// `GLSL.std.450` and `OpenCL.std`.
    sets: [u32; 2],
}

struct Writer<'m> {
    m: &'m Module,
    options: SerializeOptions,
    next_id: u32,
    out: Sections,
    ids: Ids,
    body: function::Body,
    /// The operands of the instruction being written.
    operands: Vec<u32>,
}

impl Writer<'_> {
    fn fresh_id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }

    /// A symbol's id, which a function gets as soon as it is mentioned.
    fn symbol_id(&mut self, name: Name) -> u32 {
        let id = *self.ids.symbols.entry(name).or_insert(self.next_id);
        self.next_id += u32::from(id == self.next_id);
        id
    }

    /// The id of a symbol that must have been written already.
    fn earlier_symbol(&self, op: Op, name: Name) -> Result<u32> {
        let id = self.ids.symbols.get(&name).copied();
        id.ok_or_else(|| self.m.op_error(op, format!("uses @{}, which is not defined before it", self.m.str(name))))
    }

    fn import(&mut self, is_opencl: bool) -> u32 {
        let set = usize::from(is_opencl);
        if self.ids.sets[set] == 0 {
            self.ids.sets[set] = self.fresh_id();
            self.out.imports.put_text(
                Opcode::ExtInstImport,
                &[self.ids.sets[set]],
                [GLSL_SET, OPENCL_SET][set].as_bytes(),
                &[],
            );
        }
        self.ids.sets[set]
    }

    fn name(&mut self, id: u32, name: Name) {
        if self.options.names {
            self.out.names.put_text(Opcode::Name, &[id], self.m.bytes(name), &[]);
        }
    }

    /// Gives a symbol its id, name and decorations.
    fn define(&mut self, op: Op) -> Result<u32> {
        let name = self.m.symbol_name(op).expect("the op is a symbol");
        let id = self.symbol_id(name);
        self.name(id, name);
        self.decorate_op(id, op)?;
        Ok(id)
    }

    fn decorate_op(&mut self, id: u32, op: Op) -> Result<()> {
        spirv::decorations(self.m, op).try_for_each(|(decoration, operand)| {
            self.decorate(&[id], decoration, Some(operand)).map_err(|why| self.m.op_error(op, why))
        })
    }

    /// Decorates `[id]` or `[struct, member]`.
    fn decorate(&mut self, target: &[u32], decoration: Decoration, operand: Option<Attr>) -> Result<(), String> {
        let m = self.m;
        let opcode = if target.len() == 1 { Opcode::Decorate } else { Opcode::MemberDecorate };
        let operand = operand.filter(|&attr| attr != Attr::UNIT);
        if let Some(linkage) = operand.and_then(|attr| m.attr_as::<spirv::LinkageAttributes>(attr)) {
            let before = [target, &[decoration as u32]].concat();
            self.out.annotations.put_text(
                opcode,
                &before,
                m.bytes(linkage.linkage_name),
                &[linkage.linkage_type as u32],
            );
            return Ok(());
        }
        let built_in = |attr| Some(spirv::BuiltIn::from_name(m.str(m.as_string(attr)?))? as u32);
        let word = operand.and_then(|attr| literal(m, attr).or_else(|| built_in(attr)));
        if word.is_some() != operand.is_some()
            || usize::from(word.is_some()) != super::operands::decoration_operands(decoration)
        {
            return Err(format!("has a '{}' decoration with an unfit operand", decoration.name()));
        }
        self.out.annotations.put_parts(opcode, &[target, &[decoration as u32], word.as_slice()]);
        Ok(())
    }

    fn module_level(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        match m.kind(op) {
            spirv::Func::KIND => return self.function(spirv::Func(op)),
            spirv::GlobalVariable::KIND => return self.global_variable(spirv::GlobalVariable(op)),
            _ if spirv::spec_constant_type(m, op).is_some() => return self.spec_constant(op),
            spirv::EntryPoint::KIND => {
                let entry = spirv::EntryPoint(op);
                let before = [entry.execution_model(m) as u32, self.earlier_symbol(op, entry.function(m))?];
                let interface = self.earlier_symbols(op, entry.interface(m))?;
                self.out.entry_points.put_text(Opcode::EntryPoint, &before, m.bytes(entry.function(m)), &interface);
            }
            spirv::ExecutionModeOp::KIND => {
                let mode = spirv::ExecutionModeOp(op);
                let before = [self.earlier_symbol(op, mode.function(m))?, mode.execution_mode(m) as u32];
                let values: Vec<_> = mode.values(m).iter().map(|&value| value as u32).collect();
                self.out.modes.put_parts(Opcode::ExecutionMode, &[&before, &values]);
            }
            spirv::ExecutionModeId::KIND => {
                let mode = spirv::ExecutionModeId(op);
                let before = [self.earlier_symbol(op, mode.function(m))?, mode.execution_mode(m) as u32];
                let values = self.earlier_symbols(op, mode.values(m))?;
                self.out.modes.put_parts(Opcode::ExecutionModeId, &[&before, &values]);
            }
            // No function can use a value from outside it.
            _ if m.has(op, Traits::PURE) => {}
            _ => return Err(m.op_error(op, "cannot be serialized outside a function")),
        }
        Ok(())
    }

    fn earlier_symbols(&self, op: Op, names: Vec<Name>) -> Result<Vec<u32>> {
        names.into_iter().map(|name| self.earlier_symbol(op, name)).collect()
    }

    fn global_variable(&mut self, variable: spirv::GlobalVariable) -> Result<()> {
        let (m, op) = (self.m, variable.0);
        let spirv::PointerType { pointee, storage } = variable.pointer(m);
        self.ids.global_variables += 1;
        limits::GLOBAL_VARIABLES.check(m, op, self.ids.global_variables)?;
        let ty = self.type_id(op, variable.ty(m))?;
        if matches!(storage, StorageClass::StorageBuffer | StorageClass::Uniform | StorageClass::PushConstant) {
            self.mark_as_block(op, pointee)?;
        }
        let initializer = match variable.initializer(m) {
            Some(name) => Some(self.earlier_symbol(op, name)?),
            None if m.attr(op, spirv::ZERO_INITIALIZED).is_some() => {
                Some(self.declare_of(op, Opcode::ConstantNull, pointee, &[])?)
            }
            None => None,
        };
        let id = self.define(op)?;
        self.out.globals.put_parts(Opcode::Variable, &[&[ty, id, storage as u32], initializer.as_slice()]);
        Ok(())
    }

    /// MLIR leaves the `Block` decoration of a buffer's struct implicit.
    fn mark_as_block(&mut self, op: Op, ty: Type) -> Result<()> {
        let Some(structure) = self.m.type_as::<spirv::StructType>(ty) else { return Ok(()) };
        let id = self.type_id(op, ty)?;
        if !structure.has(Decoration::Block) && !structure.has(Decoration::BufferBlock) && self.ids.blocks.insert(id) {
            self.out.annotations.put(Opcode::Decorate, &[id, Decoration::Block as u32]);
        }
        Ok(())
    }

    fn finish(self, module: spirv::SpirvModule, vce: &spirv::Vce) -> Vec<u32> {
        let mut binary = Section::default();
        // The generator is 0, which stands for a tool that has not registered with Khronos.
        binary.words.extend([rspirv::spirv::MAGIC_NUMBER, 1 << 16 | vce.version.bits() << 8, 0, self.next_id, 0]);
        vce.capabilities.iter().for_each(|&capability| binary.put(Opcode::Capability, &[capability as u32]));
        vce.extensions
            .iter()
            .for_each(|extension| binary.put_text(Opcode::Extension, &[], extension.name().as_bytes(), &[]));
        binary.words.extend(&self.out.imports.words);
        binary.put(Opcode::MemoryModel, &[module.addressing_model(self.m) as u32, module.memory_model(self.m) as u32]);
        let [_, middle @ .., _] = self.out.all();
        middle.iter().for_each(|section| binary.words.extend(&section.words));
        // The functions are most of the binary, so their memory becomes its memory.
        let mut words = self.out.functions.words;
        words.splice(..0, binary.words);
        words
    }
}

/// The word of an integer or enumeration attribute.
fn literal(m: &Module, attr: Attr) -> Option<u32> {
    match *m.attr_data(attr) {
        AttrData::Enum(_, word) => Some(word),
        AttrData::Integer { value, .. } => {
            (i128::from(i32::MIN)..=u32::MAX.into()).contains(&value).then_some(value as u32)
        }
        _ => None,
    }
}
