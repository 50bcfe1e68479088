//! What stands outside functions, and functions themselves.

use spirula_dialects::emitc;
use spirula_ir::prelude::*;

use super::expressions::{is_deferred, is_inlined};
use super::{Writer, list};

impl Writer<'_> {
    /// Writes a module or an `emitc.file`.
    pub(super) fn file(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        if m.cast::<emitc::File>(op).is_none_or(|file| m.str(file.id(m)) == self.options.file_id) {
            self.block(m.body(op))?;
        }
        self.line("");
        Ok(())
    }

    pub(super) fn include(&self, op: emitc::Include) -> Result<String> {
        let path = self.m.str(op.include(self.m));
        let (open, close) = if op.is_standard_include(self.m) { ('<', '>') } else { ('"', '"') };
        // A path has no escapes.
        ensure!(self.m, op, !path.contains(|c: char| c == close || c.is_control()), "cannot include {path:?}");
        Ok(format!("#include {open}{path}{close}"))
    }

    pub(super) fn class(&mut self, op: emitc::Class) -> Result<()> {
        let (m, name) = (self.m, self.identifier(op.0, op.sym_name(self.m))?);
        let specifier = if op.final_specifier(m) { " final" } else { "" };
        self.nested(format!("class {name}{specifier} {{\n public:"), op.body(m))?;
        self.line("};");
        Ok(())
    }

    pub(super) fn global_or_field(&self, op: Op) -> Result<String> {
        let (m, mut code) = (self.m, String::new());
        let (name, ty, value) = if let Some(global) = m.cast::<emitc::Global>(op) {
            let specifiers = [global.extern_specifier(m), global.static_specifier(m), global.const_specifier(m)];
            code.extend(["extern ", "static ", "const "].into_iter().zip(specifiers).filter(|it| it.1).map(|it| it.0));
            (global.sym_name(m), global.ty(m), global.initial_value(m))
        } else {
            let field = emitc::Field(op);
            (field.sym_name(m), field.ty(m), field.initial_value(m))
        };
        code += &self.declarator(op, ty, self.identifier(op, name)?)?;
        if let Some(value) = value {
            code = format!("{code} = {}", self.literal(op, value)?);
        }
        Ok(code + ";")
    }

    pub(super) fn forward_declaration(&mut self, op: emitc::DeclareFunc) -> Result<String> {
        let function: emitc::Func = emitc::resolve(self.m, op, op.sym_name(self.m), &mut self.symbols)?;
        Ok(self.signature(function.0)? + ";")
    }

    /// A function's head. Its arguments get their names, and its variables are counted from them on.
    #[inline(never)]
    fn signature(&mut self, op: Op) -> Result<String> {
        let m = self.m;
        let FunctionType { inputs, results } = m.signature(op);
        ensure!(m, op, !inputs.iter().any(|&ty| m.type_as::<emitc::LValueType>(ty).is_some()), "cannot take an lvalue");
        ensure!(
            m,
            op,
            !results.iter().any(|&ty| m.type_as::<emitc::ArrayType>(ty).is_some()),
            "cannot return an array"
        );
        self.variables = 0;
        let arguments = match m.entry_block(m.region(op, 0)) {
            Some(entry) => list(m.arguments(entry).iter().map(|&argument| self.declare(op, argument)))?,
            None if m.is::<emitc::Func>(op) => list(inputs.iter().map(|&ty| self.ty(op, ty)))?,
            // Upstream writes a `func.func` with no body as one that takes nothing and does nothing.
            None => String::new(),
        };
        let result = match results[..] {
            [] => "void".into(),
            [only] => self.ty(op, only)?,
            _ => format!("std::tuple<{}>", list(results.iter().map(|&ty| self.ty(op, ty)))?),
        };
        let specifiers = m.cast::<emitc::Func>(op).and_then(|function| function.specifiers(m)).unwrap_or_default();
        let specifiers: String = specifiers.into_iter().flat_map(|specifier| [m.str(specifier), " "]).collect();
        let name = self.identifier(op, m.symbol_name(op).expect("a function has a name"))?;
        Ok(format!("{specifiers}{result} {name}({arguments})"))
    }

    pub(super) fn function(&mut self, op: Op) -> Result<()> {
        let (m, signature) = (self.m, self.signature(op)?);
        let blocks = || m.blocks(m.region(op, 0));
        if m.is::<emitc::Func>(op) && blocks().next().is_none() {
            self.line(signature + ";");
            return Ok(());
        }
        self.line(signature + " {");
        self.depth += 1;
        if self.options.declare_variables_at_top {
            self.declare_variables(op)?;
        } else if blocks().nth(1).is_some() {
            return Err(m
                .op_error(op, "has several blocks, and no jump may pass a declaration")
                .help("use --declare-variables-at-top"));
        }
        blocks().zip(1..).for_each(|(block, label)| self.labels[block] = label);
        for block in blocks() {
            if !m.incoming(block).is_empty() {
                self.out += &format!("label{}:\n", self.labels[block]);
            }
            self.block(block)?;
        }
        self.depth -= 1;
        self.line("}");
        Ok(())
    }

    #[inline(never)]
    fn declare_variables(&mut self, function: Op) -> Result<()> {
        let m = self.m;
        let is_operator = |op| m.parent_op(op).is_some_and(|parent| m.is::<emitc::Expression>(parent));
        let stored =
            m.descendants(function).filter(|&op| !is_operator(op) && !is_deferred(m, op) && !is_inlined(m, op));
        let results = stored.flat_map(|op| m.results(op).map(move |result| (op, result)));
        let arguments = m.blocks(m.region(function, 0)).skip(1).flat_map(|block| m.arguments(block));
        for &argument in arguments.clone() {
            let ty = m.ty(argument);
            let is_place = m.type_as::<emitc::ArrayType>(ty).is_some() || m.type_as::<emitc::LValueType>(ty).is_some();
            ensure!(m, function, !is_place, "cannot pass {} to a block", m.show(ty));
        }
        for (op, value) in results.chain(arguments.map(|&argument| (function, argument))) {
            let declaration = self.declare(op, value)?;
            self.line(declaration + ";");
        }
        Ok(())
    }
}
