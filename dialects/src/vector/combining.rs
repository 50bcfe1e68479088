//! The operations that reductions, scans and contractions combine lanes with.

use spirula_ir::prelude::*;

use crate::eval::{FloatOp, IntOp, Operation};

enum_attr! {
    /// How two lanes become one.
    pub enum CombiningKind: Angled("vector.kind") {
        Add = 0 "add", Mul = 1 "mul", MinUI = 2 "minui", MinSI = 3 "minsi", MinNumF = 4 "minnumf",
        MaxUI = 5 "maxui", MaxSI = 6 "maxsi", MaxNumF = 7 "maxnumf", And = 8 "and", Or = 9 "or", Xor = 10 "xor",
        MinimumF = 11 "minimumf", MaximumF = 12 "maximumf",
    }
}

impl CombiningKind {
    /// What the kind means for scalars or vectors of a type; `None` if it does not apply to them.
    pub fn operation(self, m: &Module, ty: Type) -> Option<Operation> {
        let element = m.element_type(ty);
        Some(match (self, m.is_float(element)) {
            _ if !m.is_scalar(element) => return None,
            (Self::Add, true) => FloatOp::Add.into(),
            (Self::Mul, true) => FloatOp::Mul.into(),
            (Self::MinNumF, true) => FloatOp::MinNum.into(),
            (Self::MaxNumF, true) => FloatOp::MaxNum.into(),
            (Self::MinimumF, true) => FloatOp::Minimum.into(),
            (Self::MaximumF, true) => FloatOp::Maximum.into(),
            (Self::Add, false) => IntOp::Add.into(),
            (Self::Mul, false) => IntOp::Mul.into(),
            (Self::MinUI, false) => IntOp::MinU.into(),
            (Self::MinSI, false) => IntOp::MinS.into(),
            (Self::MaxUI, false) => IntOp::MaxU.into(),
            (Self::MaxSI, false) => IntOp::MaxS.into(),
            (Self::And, false) => IntOp::And.into(),
            (Self::Or, false) => IntOp::Or.into(),
            (Self::Xor, false) => IntOp::Xor.into(),
            _ => return None,
        })
    }

    /// Checks that the kind applies to the lanes of `value`, and blames `op` if not.
    pub fn verify(self, m: &Module, op: impl Into<Op>, value: Value) -> Result<()> {
        let element = m.element_type(m.ty(value));
        let applies = self.operation(m, element).is_some();
        ensure!(m, op, applies, "cannot combine {} with '{}'", m.show(element), self.keyword());
        Ok(())
    }
}
