//! The mapping of types in a conversion.

use crate::{Diagnostic, Module, Op, Type, Types};

/// Maps each type to what stands for it after a conversion. The driver asks once for each type, and
/// remembers the answer.
pub trait TypeConverter {
    /// The type that stands for `ty`. A type that is converted already must map to itself.
    fn convert_type(&self, _: &mut Module, ty: Type) -> Result<Type, Unconvertible> {
        Ok(ty)
    }

    /// The types of the parts into which each value of `ty` is split; `None` if it stays one value.
    /// Function types follow by themselves.
    ///
    /// Every op that has such a value is converted, whatever the target says. The values that
    /// patterns build are not split again.
    fn part_types(&self, _: &mut Module, _: Type) -> Option<Types> {
        None
    }
}

/// The converter that changes no type.
#[derive(Clone, Copy, Debug, Default)]
pub struct SameTypes;

impl TypeConverter for SameTypes {}

/// Why a type has no counterpart.
#[derive(Clone, Debug)]
pub struct Unconvertible {
    reason: String,
    help: Option<String>,
}

impl Unconvertible {
    /// `reason` completes the sentence "this op uses the type, which ...".
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), help: None }
    }

    /// Says what the user can do about it.
    pub fn help(self, advice: impl Into<String>) -> Self {
        Self { help: Some(advice.into()), ..self }
    }

    /// The error for an op that uses `ty`.
    pub fn at(self, m: &Module, op: Op, ty: Type) -> Diagnostic {
        let error = m.op_error(op, format!("uses {}, which {}", m.show(ty), self.reason));
        match self.help {
            Some(advice) => error.help(advice),
            None => error,
        }
    }
}
