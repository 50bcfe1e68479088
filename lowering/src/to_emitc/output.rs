//! Printing, in the formats of `spirula run`.

use spirula_dialects::emitc::OpaqueType;
use spirula_dialects::vector::{self, Punctuation};
use spirula_ir::prelude::*;

use super::emitter::Emitter;
use super::library;
use super::term::Term;

/// A function of the runner that converted code gets without linking anything.
#[derive(Clone, Copy)]
pub(super) enum RunnerFunction {
    /// It prints its operands in this format.
    Format(&'static str),
    PrintMemref,
}

impl RunnerFunction {
    /// What a declaration of this name and these flat arguments stands for.
    pub(super) fn find(name: &str, inputs: &[Type]) -> Option<RunnerFunction> {
        Some(RunnerFunction::Format(match (name, inputs) {
            ("printI64", [Type::I64]) => "%lld",
            ("printU64", [Type::I64]) => "%llu",
            ("printF32", [Type::F32]) | ("printF64", [Type::F64]) => "%g",
            ("printOpen", []) => Punctuation::Open.text(),
            ("printClose", []) => Punctuation::Close.text(),
            ("printComma", []) => Punctuation::Comma.text(),
            ("printNewline", []) => Punctuation::NewLine.text(),
            ("printMemrefF32" | "printMemrefF64" | "printMemrefI32" | "printMemrefI64" | "printMemrefInd", _) => {
                let unranked_parts = 3 + 2 * spirula_dialects::shapes::MAX_UNRANKED_RANK;
                return (inputs.len() == unranked_parts).then_some(RunnerFunction::PrintMemref);
            }
            _ => return None,
        }))
    }
}

impl Emitter<'_> {
    pub(super) fn call_runner(&mut self, function: RunnerFunction, operands: &[Value]) {
        match function {
            RunnerFunction::Format(format) => self.printf(format.as_bytes(), operands.first().copied()),
            RunnerFunction::PrintMemref => _ = self.call(library::PRINT_MEMREF, operands, &[]),
        }
    }

    /// Prints a value, if given. The format must start with `%g`, `%e`, `%lld` or `%llu`.
    pub(super) fn printf(&mut self, format: &[u8], value: Option<Value>) {
        let mut operands = Values::from_elem(self.string(format), 1);
        if let Some(value) = value {
            let integer = if format.starts_with(b"%llu") { "unsigned long long" } else { "long long" };
            let ty = if self.is_float(self.ty(value)) { Type::F64 } else { OpaqueType::get(self, integer) };
            operands.push(self.build(&Term::of(self, value).cast(ty)));
        }
        self.call(library::PRINTF, &operands, &[]);
    }

    pub(super) fn print(&mut self, op: vector::Print) -> Result<()> {
        let mut format = Vec::new();
        if let Some(text) = op.string_literal(self) {
            let text = self.bytes(text).iter().take_while(|&&byte| byte != 0);
            format.extend(text.flat_map(|&byte| std::iter::repeat_n(byte, if byte == b'%' { 2 } else { 1 })));
        } else {
            let conversion = match op.source(self).map(|source| self.ty(source)) {
                None => "",
                Some(ty) if ty == self.cpp.wide => return Err(self.op_error(op, "cannot print an i128 in C++")),
                Some(ty) if self.is_float(ty) => "%g",
                Some(Type::INDEX) => "%llu",
                Some(_) => "%lld",
            };
            format.extend([conversion, op.punctuation(self).text()].concat().bytes());
        }
        self.printf(&format, op.source(self));
        Ok(())
    }
}
