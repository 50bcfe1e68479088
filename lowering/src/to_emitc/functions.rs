//! Functions and calls, and the order and names of a module's symbols.

use rustc_hash::FxHashSet;
use spirula_dialects::{emitc, func, memref, rt, shapes, vector};
use spirula_ir::function::ARG_ATTRS;
use spirula_ir::prelude::*;

use super::conversion::Cpp;
use super::emitter::Emitter;
use super::output::RunnerFunction;
use super::term::Term;
use super::{library, names};

/// The format in which the runner prints what `@main` gives, if it can run that function.
fn entry_format(m: &Module, function: func::Func) -> Option<&'static str> {
    let FunctionType { inputs, results } = m.as_function(rt::signature(m, function))?;
    let is_entry = m.str(function.sym_name(m)) == "main" && inputs.is_empty() && is_defined(m, function.0);
    match results[..] {
        [] => Some(""),
        [Type::I32 | Type::I64] => Some("%lld\n"),
        [Type::F32] => Some("%e\n"),
        _ => None,
    }
    .filter(|_| is_entry)
}

pub(super) fn is_defined(m: &Module, symbol: Op) -> bool {
    match m.cast::<memref::Global>(symbol) {
        Some(global) => global.initial_value(m).is_some() || m.visibility(global) != "public",
        None => m.regions(symbol).iter().any(|&body| m.entry_block(body).is_some()),
    }
}

/// Names the globals and functions of a module, and replaces them, but for what the functions hold.
pub(super) fn convert_symbols(m: &mut Module, module: Op, cpp: &mut Cpp, taken: &mut FxHashSet<Name>) -> Result<()> {
    let symbols: Vec<Op> =
        m.children(module).filter(|&op| m.is::<func::Func>(op) || m.is::<memref::Global>(op)).collect();
    let functions = || symbols.iter().filter_map(|&op| m.cast::<func::Func>(op));
    let entry = functions().find_map(|main| Some((main, entry_format(m, main)?)));
    let entry = entry.filter(|(main, _)| !taken.contains(&main.sym_name(m)));
    cpp.runner_functions = functions().filter_map(|op| Some((op.sym_name(m), runner_function(m, op)?))).collect();
    cpp.names = names::choose(m, &symbols, taken, |m: &Module, op| is_visible(m, op, entry.is_some()));
    Emitter { builder: Builder::before(m, module), cpp }.symbols(module, &symbols, entry)
}

/// Whether other files of C++ may name a symbol. A whole program shows none that it defines.
fn is_visible(m: &Module, symbol: Op, is_whole_program: bool) -> bool {
    !is_defined(m, symbol) || !is_whole_program && m.visibility(symbol) == "public"
}

fn runner_function(m: &Module, function: func::Func) -> Option<RunnerFunction> {
    let FunctionType { inputs, results } = m.signature(function);
    let may_be_one = !is_defined(m, function.0) && results.is_empty();
    RunnerFunction::find(m.str(function.sym_name(m)), inputs).filter(|_| may_be_one)
}

impl Emitter<'_> {
    /// C++ needs each name declared before its use, so the globals and the declarations go first.
    fn symbols(&mut self, module: Op, symbols: &[Op], entry: Option<(func::Func, &str)>) -> Result<()> {
        let Some(&first) = symbols.first() else { return Ok(()) };
        let referenced = names::referenced_symbols(self, module);
        // Until the end, the old symbols keep the places of the new ones.
        for &op in symbols {
            let name = self.symbol_name(op).expect("it is a symbol");
            let keeps_name = is_defined(self, op) || self.cpp.names[&name] == name;
            ensure!(self, op, keeps_name, "is defined elsewhere, but C++ cannot refer to that name");
            (self.point, self.loc) = (Point::Before(first), self.loc(op));
            let is_visible = is_visible(self, op, entry.is_some());
            match self.cast::<memref::Global>(op) {
                Some(global) => self.global(global, is_visible)?,
                None => self.function(func::Func(op), is_visible, referenced.contains(&name))?,
            }
        }
        if let Some((main, format)) = entry {
            self.point = Point::End(self.body(module));
            self.program(main, format);
        }
        symbols.iter().for_each(|&op| self.erase(op));
        Ok(())
    }

    /// Declares a function at the builder's place if need be, and defines it after the old one.
    fn function(&mut self, op: func::Func, is_visible: bool, is_referenced: bool) -> Result<()> {
        let (old_name, FunctionType { inputs, results }) = (op.sym_name(self), self.signature(op).clone());
        let (name, is_defined) = (self.cpp.names[&old_name], is_defined(self, op.0));
        if self.cpp.runner_functions.contains_key(&old_name) {
            return Ok(());
        }
        let mut converted = self.cpp_types(op.0, &inputs)?;
        if is_defined && !is_referenced {
            self.take_arrays(op, &inputs, &mut converted)?;
        }
        let result = self.result_type(op.0, &results)?;
        let ty = self.function_type(&converted, result.as_slice());
        if is_defined && is_referenced {
            emitc::DeclareFunc::build(self, name);
        }
        let point = if is_defined { self.after(op) } else { self.point };
        let function = self.at(point, |b| emitc::Func::build(b, name, ty));
        if !is_defined || !is_visible {
            let specifier = self.string_attr(if is_defined { "static" } else { "extern \"C\"" });
            let specifiers = self.array_attr(&[specifier]);
            self.set_attr(function, key!("specifiers"), specifiers);
        }
        if let Some(attrs) = self.attr(op, ARG_ATTRS) {
            self.set_attr(function, ARG_ATTRS, attrs);
        }
        if !is_defined {
            self.set_private(function);
        }
        self.move_body(op, function, &converted)
    }

    /// Gives each static memref among a function's arguments the type of an array, so that a class
    /// can own it. To a caller in C++, that is the same as a pointer.
    fn take_arrays(&mut self, op: func::Func, flat: &[Type], converted: &mut [Type]) -> Result<()> {
        let mut position = 0;
        for ty in self.as_function(rt::signature(self, op)).map(|it| it.inputs.clone()).unwrap_or_default() {
            if self.is_static_row_major(ty) {
                converted[position] = self.array_type(op.0, ty, self.element_type(flat[position]))?;
            }
            position +=
                if self.is_memref(ty) { shapes::kernel_parts(self, ty).len() } else { vector::lane_count(self, ty) };
        }
        Ok(())
    }

    fn move_body(&mut self, from: func::Func, to: emitc::Func, inputs: &[Type]) -> Result<()> {
        let (old, new) = (from.body(self), to.body(self));
        self.move_blocks(old, new, None);
        for (number, block) in self.blocks(new).collect::<Vec<_>>().into_iter().enumerate() {
            let arguments = self.arguments(block).to_vec();
            let types = if number == 0 { inputs.into() } else { self.cpp_types(from.0, &self.types_of(&arguments))? };
            arguments.into_iter().zip(types).for_each(|(argument, ty)| self.set_type(argument, ty));
        }
        Ok(())
    }

    /// Builds the `main` of C++, which calls the entry point and prints its result.
    fn program(&mut self, entry: func::Func, format: &str) {
        let (callee, results) = (self.cpp.names[&entry.sym_name(self)], self.signature(entry).results.clone());
        let (name, ty) = (self.name("main"), self.function_type(&[], &[Type::I32]));
        let body = emitc::Func::build(self, name, ty).body(self);
        self.point = Point::End(self.append_block(body, &[]));
        if let Some(result) = emitc::Call::build(self, &[], callee, &results).results(self).get(0) {
            self.printf(format.as_bytes(), Some(result));
        }
        let success = self.text("0", Type::I32);
        emitc::Return::build(self, Some(success));
    }

    /// Converts an op of `func` inside a function, whose results become `types`.
    pub(super) fn function_op(&mut self, op: Op, types: &[Type]) -> Result<Values> {
        let (operands, returned) = (self.plain_operands(op), self.result_type(op, types)?);
        let call = match self.kind(op) {
            func::Return::KIND => {
                let ty = self.result_type(op, &self.types_of(&operands))?.filter(|_| operands.len() > 1);
                let tuple =
                    ty.map(|ty| self.call(library::MAKE_TUPLE, &operands, &[ty])).map(|call| self.result(call, 0));
                emitc::Return::build(self, tuple.or(operands.first().copied()));
                return Ok(Values::new());
            }
            func::Constant::KIND => {
                let name = func::Constant(op).value(self);
                ensure!(
                    self,
                    op,
                    !self.cpp.runner_functions.contains_key(&name),
                    "cannot take the address of this function in C++"
                );
                let name = self.str(self.cpp.names[&name]).to_owned();
                return Ok(Values::from_elem(self.build(&Term::literal(types[0], name)), 1));
            }
            func::CallIndirect::KIND => self.call(library::INVOKE, &operands, returned.as_slice()),
            func::Call::KIND => {
                let callee = func::Call(op).callee(self);
                if let Some(&function) = self.cpp.runner_functions.get(&callee) {
                    self.call_runner(function, &operands);
                    return Ok(Values::new());
                }
                let callee = self.cpp.names[&callee];
                emitc::Call::build(self, &operands, callee, returned.as_slice()).0
            }
            _ => return Err(self.unsupported(op)),
        };
        if types.len() < 2 {
            return Ok(self.results(call).to_values());
        }
        let tuple = Term::of(self, self.result(call, 0));
        let unpack = |(position, &ty): (usize, &Type)| {
            let position = self.int_attr(Type::I64, position as i64);
            self.build(&Term::call(library::GET, Some(position), [tuple.clone()], ty))
        };
        Ok(types.iter().enumerate().map(unpack).collect())
    }
}
