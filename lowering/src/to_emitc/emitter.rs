//! Builds the C++ for an op that has no regions.

use std::ops::{Deref, DerefMut};

use spirula_dialects::eval::Operation;
use spirula_dialects::{arith, cf, emitc, ub, vector};
use spirula_ir::convert::TypeConverter;
use spirula_ir::prelude::*;

use super::conversion::{Cpp, MAX_RESULTS};
use super::library;
use super::term::Term;

/// A [`Builder`] of `emitc` ops.
pub(super) struct Emitter<'a> {
    pub builder: Builder<'a>,
    pub cpp: &'a Cpp,
}

impl<'a> Deref for Emitter<'a> {
    type Target = Builder<'a>;
    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl DerefMut for Emitter<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

impl Emitter<'_> {
    /// The C++ type for one that `op` uses.
    pub(super) fn cpp_type(&mut self, op: Op, ty: Type) -> Result<Type> {
        self.cpp.convert_type(&mut self.builder, ty).map_err(|why| why.at(self, op, ty))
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
        Ok(self.cpp.returned_type(&mut self.builder, types))
    }

    /// The operands of an op, with a pointer in place of each array.
    pub(super) fn plain_operands(&mut self, op: Op) -> Values {
        Values::from_slice(self.operands(op)).into_iter().map(|operand| self.decay(operand)).collect()
    }

    /// Builds what an op with no regions does, and gives the values of its results.
    pub(super) fn simple_op(&mut self, op: Op) -> Result<Values> {
        let types = self.result_types(op);
        let types = self.cpp_types(op, &types)?;
        Ok(match (self.kind(op), self.def(op).dialect()) {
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
        })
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
