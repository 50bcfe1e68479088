//! The `emitc` dialect: C and C++ as IR. Each op stands for one operator, statement or declaration.

mod calls;
mod control;
mod declarations;
mod expression;
mod operators;
mod places;
mod spelling;
mod types;

use spirula_ir::prelude::*;

pub use self::calls::*;
pub use self::control::*;
pub use self::declarations::*;
pub use self::expression::*;
pub use self::operators::*;
pub use self::places::*;
pub use self::spelling::{spell_type, string_literal};
pub use self::types::{ArrayType, LValueType, OpaqueAttr, OpaqueType, PointerType, PtrDiffT, SignedSizeT, SizeT};

/// The dialect's ops, types and attributes.
pub static DIALECT: Dialect = Dialect {
    ops: &[
        calls::OPS,
        control::OPS,
        declarations::OPS,
        expression::OPS,
        operators::BINARY_OPS,
        operators::UNARY_OPS,
        operators::OPS,
        places::OPS,
    ],
    types: &[
        TypeDef::of::<ArrayType>(),
        TypeDef::of::<LValueType>(),
        TypeDef::of::<OpaqueType>(),
        TypeDef::of::<PointerType>(),
        TypeDef::of::<PtrDiffT>(),
        TypeDef::of::<SignedSizeT>(),
        TypeDef::of::<SizeT>(),
    ],
    attrs: &[AttrDef::of::<OpaqueAttr>()],
    constant: Some(|b, value, ty| Some(Constant::build(b, value, ty).result(b))),
    ..Dialect::new("emitc")
};

/// The `T` that a name stands for in `op`. As in C++, a class sees the names around it too.
pub fn resolve<T: OpView>(m: &Module, op: impl Into<Op>, name: Name, symbols: &mut SymbolTables) -> Result<T> {
    let op = op.into();
    let outer = |&table: &Op| m.enclosing_symbol_table(table).filter(|_| m.is::<Class>(table));
    let found =
        std::iter::successors(m.enclosing_symbol_table(op), outer).find_map(|table| symbols.of(m, table).get(name));
    found
        .and_then(|symbol| m.cast(symbol))
        .ok_or_else(|| m.op_error(op, format!("finds no '{}' called @{}", T::def().name, m.str(name))))
}
