//! The `ub` dialect: values and places that a correct program never uses or reaches.

use spirula_ir::prelude::*;

pub use self::ops::*;

/// The `ub` dialect.
pub static DIALECT: Dialect = Dialect {
    ops: &[ops::OPS],
    attrs: &[AttrDef::of::<PoisonAttr>()],
    constant: Some(materialize),
    ..Dialect::new("ub")
};

/// `#ub.poison`: the constant that poison is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct PoisonAttr;

impl DialectAttr for PoisonAttr {
    const NAME: &'static str = "ub.poison";

    fn parse(_: &mut Parser) -> Result<Self> {
        Ok(Self)
    }

    fn print(&self, _: &mut Printer) {}
}

/// Builds a `ub.poison`, if `value` is poison.
pub fn materialize(b: &mut Builder, value: Attr, ty: Type) -> Option<Value> {
    b.attr_as::<PoisonAttr>(value).is_some().then(|| Poison::build(b, ty).result(b))
}

/// Whether `value` is known to be poison as a whole.
#[inline]
pub fn is_poison(m: &Module, value: Value) -> bool {
    m.defined_by::<Poison>(value).is_some()
}

mod ops {
    use super::*;

    ops! {
        OPS;

        /// A value of any type. Ops pass it on; to branch on it, address with it or print it is undefined.
        Poison = "ub.poison" () -> (result: ANY) defaults(value: PoisonAttr = PoisonAttr)
            { traits: PURE | CONSTANT, interfaces: &[&convert::PartByPart(|_, _| true)],
              syntax: "attr-dict (`<` qualified($value)^ `>`)? `:` type($result)" }

        /// Ends a block that is undefined to reach.
        Unreachable = "ub.unreachable" () { traits: TERMINATOR, syntax: "attr-dict" }
    }
}
