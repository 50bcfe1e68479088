//! Walks a module of the core, and replaces each op and each type with its C++.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::emitc::{self, OpaqueType, PointerType};
use spirula_dialects::eval::Operation;
use spirula_dialects::{arith, cf, memref, scf, ub, vector};
use spirula_ir::builtin::ModuleOp;
use spirula_ir::prelude::*;

use super::library::{self, Callee};
use super::output::RunnerFunction;
use super::term::Term;

/// Compilers give up on much longer tuples.
const MAX_RESULTS: usize = 256;

/// The state of a module's conversion. It dereferences to a [`Builder`].
pub(super) struct Converter<'m> {
    builder: Builder<'m>,
    /// The C++ name of each function and global.
    pub names: FxHashMap<Name, Name>,
    /// The declarations that stand for functions of the runner.
    pub runner_functions: FxHashMap<Name, RunnerFunction>,
    /// The functions of the library that are called.
    pub callees: BTreeSet<Callee>,
    /// Whether buffers may be views of bytes.
    pub has_views: bool,
    /// `__int128`, the type of `i128`.
    pub wide: Type,
}

impl<'m> Deref for Converter<'m> {
    type Target = Builder<'m>;
    fn deref(&self) -> &Builder<'m> {
        &self.builder
    }
}

impl DerefMut for Converter<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

/// Converts a module and those inside it, which all become one file of C++.
pub(super) fn convert_modules(m: &mut Module, root: Op) -> Result<()> {
    let modules: Vec<Op> =
        std::iter::once(root).chain(m.find_all::<ModuleOp>(root).into_iter().map(Op::from)).collect();
    let (has_views, wide) = (!m.find_all::<memref::View>(root).is_empty(), OpaqueType::get(m, "__int128"));
    let (builder, names, callees) = (Builder::before(m, root), FxHashMap::default(), BTreeSet::new());
    let mut converter = Converter { builder, names, runner_functions: FxHashMap::default(), callees, has_views, wide };
    let mut taken = FxHashSet::default();
    for module in modules {
        converter.symbols(module, &mut taken)?;
        let is_foreign = |&op: &Op| !converter.is::<ModuleOp>(op) && converter.def(op).dialect() != "emitc";
        converter.children(module).find(is_foreign).map_or(Ok(()), |op| Err(converter.unsupported(op)))?;
        converter.block(converter.body(module), &[])?;
    }
    let callees = converter.callees;
    library::add_library(m, root, &callees);
    Ok(())
}

impl Converter<'_> {
    /// The C++ type for one that `op` uses.
    pub(super) fn cpp_type(&mut self, op: Op, ty: Type) -> Result<Type> {
        let converted = match self.type_data(ty).clone() {
            _ if ty == Type::I128 => self.wide,
            TypeData::MemRef(memref) => {
                let element = self.cpp_type(op, memref.element)?;
                self.dialect_type(PointerType(element))
            }
            TypeData::Function(function) => {
                let (inputs, result) =
                    (self.cpp_types(op, &function.inputs)?, self.result_type(op, &function.results)?);
                let spell = |ty: &Type| emitc::spell_type(self, *ty).unwrap_or_default();
                let (result, inputs) =
                    (result.as_ref().map_or("void".into(), spell), inputs.iter().map(spell).collect::<Vec<_>>());
                self.callees.insert(library::INVOKE);
                OpaqueType::get(self, &format!("std::add_pointer_t<{result}({})>", inputs.join(", ")))
            }
            _ => ty,
        };
        let is_known = emitc::spell_type(self, converted).is_some();
        ensure!(self, op, is_known, "uses {}, which C++ has no type for", self.show(ty));
        Ok(converted)
    }

    pub(super) fn cpp_types(&mut self, op: Op, types: &[Type]) -> Result<Types> {
        types.iter().map(|&ty| self.cpp_type(op, ty)).collect()
    }

    /// What a function with these results returns: nothing, a value, or a tuple.
    pub(super) fn result_type(&mut self, op: Op, results: &[Type]) -> Result<Option<Type>> {
        let types = self.cpp_types(op, results)?;
        if types.len() > MAX_RESULTS {
            let message = format!("has {} results, lanes included, and C++ takes at most {MAX_RESULTS}", types.len());
            return Err(self.op_error(op, message).help("pass them through a memref"));
        }
        if types.len() > 1 {
            self.callees.insert(library::MAKE_TUPLE);
            return Ok(Some(self.intern_type(TypeData::Tuple(types))));
        }
        Ok(types.first().copied())
    }

    /// Converts the ops of a block. An `scf.yield` that ends it assigns to `variables`.
    pub(super) fn block(&mut self, block: Block, variables: &[Value]) -> Result<()> {
        let mut next = self.first_op(block);
        while let Some(op) = next {
            next = self.next_op(op);
            self.go_before(op);
            match self.kind(op) {
                scf::For::KIND => self.for_loop(scf::For(op))?,
                scf::While::KIND => self.while_loop(scf::While(op))?,
                scf::If::KIND | scf::IndexSwitch::KIND => self.choice(op)?,
                scf::Yield::KIND => self.assign_yielded(op, variables),
                ModuleOp::KIND | emitc::Expression::KIND => {}
                _ if self.def(op).dialect() == "emitc" => self.regions_of(op)?,
                _ => self.simple_op(op)?,
            }
        }
        Ok(())
    }

    fn regions_of(&mut self, op: Op) -> Result<()> {
        for region in self.regions(op).to_vec() {
            for block in dominance::definitions_first(self, region) {
                let types = self.types_of(self.arguments(block));
                let is_converted = self.cpp_types(op, &types)? == types;
                ensure!(self, op, is_converted, "takes a value that only a 'func.func' can have converted");
                self.block(block, &[])?;
            }
        }
        Ok(())
    }

    /// The operands of an op, with a pointer in place of each array.
    pub(super) fn plain_operands(&mut self, op: Op) -> Values {
        Values::from_slice(self.operands(op)).into_iter().map(|operand| self.decay(operand)).collect()
    }

    /// Converts an op that has no regions.
    #[inline(never)]
    fn simple_op(&mut self, op: Op) -> Result<()> {
        let types = self.result_types(op);
        let types = self.cpp_types(op, &types)?;
        let results = match (self.kind(op), self.def(op).dialect()) {
            (_, "memref" | "rt") => self.buffer_op(op, types.first().copied())?.into_iter().collect(),
            (_, "func") => self.function_op(op, &types)?,
            (arith::Constant::KIND, _) => Values::from_elem(self.constant_op(op, types[0])?, 1),
            (ub::Poison::KIND, _) => Values::from_elem(self.build(&Term::literal(types[0], 0)), 1),
            (vector::Print::KIND, _) => self.print(vector::Print(op)).map(|()| Values::new())?,
            (cf::Assert::KIND, _) => {
                let message = self.bytes(cf::Assert(op).msg(self)).to_vec();
                self.require(self.operand(op, 0), &message)
            }
            (ub::Unreachable::KIND, _) => self.unreachable(op)?,
            (cf::Br::KIND | cf::CondBr::KIND, _) => {
                let operands = self.plain_operands(op);
                operands.into_iter().enumerate().for_each(|(index, operand)| self.set_operand(op, index, operand));
                return Ok(());
            }
            _ => {
                let operations: Option<Vec<_>> =
                    (0..types.len().max(1)).map(|at| Operation::of(self, op, at)).collect();
                let (operations, operands) = (operations.ok_or_else(|| self.unsupported(op))?, self.plain_operands(op));
                let terms: Vec<Term> = operands.iter().map(|&operand| Term::of(self, operand)).collect();
                let convert = |(operation, ty)| {
                    let term = self.operation(operation, &terms, ty).ok_or_else(|| self.unsupported(op))?;
                    Ok(self.build(&term))
                };
                operations.into_iter().zip(types).map(convert).collect::<Result<_>>()?
            }
        };
        self.replace(op, &results);
        Ok(())
    }

    /// Ends the program with a message unless a condition holds.
    fn require(&mut self, condition: Value, message: &[u8]) -> Values {
        let message = self.string(message);
        self.call(library::REQUIRE, &[condition, message], &[]);
        Values::new()
    }

    /// Ends the program, and then the function, as its block needs a terminator.
    fn unreachable(&mut self, op: Op) -> Result<Values> {
        let function = self.parent_op(op).and_then(|parent| self.cast::<emitc::Func>(parent));
        let result = self.signature(function.ok_or_else(|| self.unsupported(op))?).results.first().copied();
        let (never, value) = (self.text("false", Type::I1), result.map(|ty| self.text("{}", ty)));
        self.require(never, b"reached 'ub.unreachable'");
        emitc::Return::build(self, value);
        Ok(Values::new())
    }

    pub(super) fn unsupported(&self, op: Op) -> Diagnostic {
        self.op_error(op, "cannot be converted to C++")
    }
}
