//! The dialect conversion from the core to `emitc`: its types, its target and its patterns.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::emitc::{self, ArrayType, OpaqueType, PointerType};
use spirula_dialects::{cf, memref, scf};
use spirula_ir::builtin::ModuleOp;
use spirula_ir::convert::{Conversion, Converter, Patterns, Target, TypeConverter, Unconvertible};
use spirula_ir::prelude::*;

use super::control::Exit;
use super::emitter::Emitter;
use super::functions;
use super::library::{self, Callee};
use super::output::RunnerFunction;

/// Compilers give up on much longer tuples.
pub(super) const MAX_RESULTS: usize = 256;

/// The type converter, with what the patterns for one module share.
pub(super) struct Cpp {
    /// The C++ name of each function and global.
    pub names: FxHashMap<Name, Name>,
    /// The declarations that stand for functions of the runner.
    pub runner_functions: FxHashMap<Name, RunnerFunction>,
    /// Whether buffers may be views of bytes.
    pub has_views: bool,
    /// `__int128`, the type of `i128`.
    pub wide: Type,
    /// What each terminator does whose loop or conditional is converted already.
    pub exits: RefCell<FxHashMap<Op, Exit>>,
    callees: RefCell<BTreeSet<Callee>>,
}

impl Cpp {
    /// Notes that the output needs a function of the library.
    pub fn will_call(&self, callee: Callee) {
        self.callees.borrow_mut().insert(callee);
    }

    /// What a function returns that has results of these C++ types.
    pub fn returned_type(&self, m: &mut Module, results: Types) -> Option<Type> {
        if results.len() < 2 {
            return results.first().copied();
        }
        self.will_call(library::MAKE_TUPLE);
        Some(m.intern_type(TypeData::Tuple(results)))
    }

    fn function_pointer(&self, m: &mut Module, function: FunctionType) -> Result<Type, Unconvertible> {
        if function.results.len() > MAX_RESULTS {
            return Err(Unconvertible::new(format!("has more than the {MAX_RESULTS} results that C++ takes")));
        }
        let [inputs, results] = [function.inputs, function.results]
            .map(|types| types.into_iter().map(|ty| self.convert_type(m, ty)).collect::<Result<Types, _>>());
        let result = self.returned_type(m, results?);
        let spell = |ty| emitc::spell_type(m, ty).unwrap_or_default();
        let (result, inputs) = (result.map_or("void".into(), spell), Vec::from_iter(inputs?.into_iter().map(spell)));
        self.will_call(library::INVOKE);
        Ok(OpaqueType::get(m, &format!("std::add_pointer_t<{result}({})>", inputs.join(", "))))
    }
}

impl TypeConverter for Cpp {
    fn convert_type(&self, m: &mut Module, ty: Type) -> Result<Type, Unconvertible> {
        let converted = match m.type_data(ty).clone() {
            _ if ty == Type::I128 => self.wide,
            TypeData::MemRef(memref) => {
                let element = self.convert_type(m, memref.element)?;
                m.dialect_type(PointerType(element))
            }
            TypeData::Function(function) => self.function_pointer(m, function)?,
            _ => ty,
        };
        emitc::spell_type(m, converted).map(|_| converted).ok_or_else(|| Unconvertible::new("C++ has no type for"))
    }
}

/// Converts a module and those inside it, which all become one file of C++.
pub(super) fn convert_modules(m: &mut Module, root: Op) -> Result<()> {
    let modules: Vec<Op> =
        std::iter::once(root).chain(m.find_all::<ModuleOp>(root).into_iter().map(Op::from)).collect();
    let (has_views, wide) = (!m.find_all::<memref::View>(root).is_empty(), OpaqueType::get(m, "__int128"));
    let (mut taken, mut converters) = (FxHashSet::default(), Vec::new());
    for &module in &modules {
        let (names, runner_functions, exits, callees) = Default::default();
        let mut cpp = Cpp { names, runner_functions, has_views, wide, exits, callees };
        functions::convert_symbols(m, module, &mut cpp, &mut taken)?;
        let foreign = m.children(module).find(|&op| !m.is::<ModuleOp>(op) && m.def(op).dialect() != "emitc");
        foreign.map_or(Ok(()), |op| Err(m.op_error(op, "cannot be converted to C++")))?;
        converters.push(cpp);
    }
    refuse_unconverted_arguments(m, root)?;
    let (target, patterns, mut callees) = (target(), patterns(), BTreeSet::new());
    // Inner modules go first, as each has names of its own.
    for (module, cpp) in modules.into_iter().zip(converters).rev() {
        Converter { target: &target, patterns: &patterns, types: &cpp }.full(m, module)?;
        callees.extend(cpp.callees.into_inner());
    }
    library::add_library(m, root, &callees);
    Ok(())
}

/// No pattern sees the blocks of an op that is `emitc` already.
fn refuse_unconverted_arguments(m: &Module, root: Op) -> Result<()> {
    let has_blocks = |op: Op| m.def(op).dialect() == "emitc" && !m.is::<emitc::Expression>(op);
    for op in m.descendants(root).filter(|&op| has_blocks(op)) {
        let blocks = m.regions(op).iter().flat_map(|&region| m.blocks(region));
        let is_converted = blocks.flat_map(|block| m.arguments(block)).all(|&value| is_cpp(m, m.ty(value)));
        ensure!(m, op, is_converted, "takes a value that only a 'func.func' can have converted");
    }
    Ok(())
}

fn is_cpp(m: &Module, ty: Type) -> bool {
    ty != Type::I128 && emitc::spell_type(m, ty).is_some()
}

fn target() -> Target<'static> {
    let is_plain = |m: &Module, ty| is_cpp(m, ty) && m.type_as::<ArrayType>(ty).is_none();
    let passes_plain_values = move |m: &Module, op: Op| m.operand_types(op).into_iter().all(|ty| is_plain(m, ty));
    (Target::new().legal_dialect("emitc").legal::<ModuleOp>())
        .legal_if(move |m, op: cf::Br| passes_plain_values(m, op.0))
        .legal_if(move |m, op: cf::CondBr| passes_plain_values(m, op.0))
}

fn patterns() -> Patterns<Cpp> {
    let mut patterns = Patterns::new();
    patterns
        .add(|cx, op: scf::For| replace(cx, op.0, |e| e.for_loop(op)))
        .add(|cx, op: scf::While| replace(cx, op.0, |e| e.while_loop(op)))
        .add(|cx, op: scf::If| replace(cx, op.0, |e| e.choice(op.0)))
        .add(|cx, op: scf::IndexSwitch| replace(cx, op.0, |e| e.choice(op.0)))
        .add(|cx, op: scf::Yield| replace(cx, op.0, |e| e.exit(op.0)))
        .add(|cx, op: scf::Condition| replace(cx, op.0, |e| e.exit(op.0)))
        .add_for(cf::Br::KIND, branch)
        .add_for(cf::CondBr::KIND, branch)
        .otherwise(|cx, op| replace(cx, op, |e| e.simple_op(op)));
    patterns
}

fn emitter<'a>(cx: &'a mut Conversion<Cpp>, op: Op) -> Emitter<'a> {
    Emitter { cpp: cx.types, builder: Builder::before(cx, op) }
}

/// Replaces an op with the values that `emit` builds.
fn replace(cx: &mut Conversion<Cpp>, op: Op, emit: impl FnOnce(&mut Emitter) -> Result<Values>) -> Result<()> {
    let results = emit(&mut emitter(cx, op))?;
    cx.replace(op, &results);
    Ok(())
}

fn branch(cx: &mut Conversion<Cpp>, op: Op) -> Result<()> {
    let converted = cx.converted_operands(op)?;
    let e = &mut emitter(cx, op);
    let operands: Values = converted.into_iter().map(|operand| e.decay(operand)).collect();
    e.set_operands(op, &operands);
    Ok(())
}
