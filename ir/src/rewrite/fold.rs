//! Applying an op's folder.

use crate::{Attr, Builder, FoldResult, Folded, Op, Point, Traits, Type, Value, Values};

/// What folding did to an op.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Folding {
    /// Nothing.
    Unchanged,
    /// It was made simpler where it stands, and may fold further.
    InPlace,
    /// It was erased. Any constants that replace it stand where it stood.
    Replaced,
}

impl Builder<'_> {
    /// Folds an op once. A commutative op gets its constant operand on the right first, so that
    /// folders and patterns need to look only there.
    #[inline]
    pub fn fold(&mut self, op: impl Into<Op>) -> Folding {
        let op = op.into();
        let def = self.def(op);
        if def.traits.contains(Traits::CONSTANT) {
            return Folding::Unchanged;
        }
        if def.traits.contains(Traits::COMMUTATIVE)
            && let &[lhs, rhs] = self.operands(op)
            && self.constant(lhs).is_some()
            && self.constant(rhs).is_none()
        {
            self.set_operands(op, &[rhs, lhs]);
            return Folding::InPlace;
        }
        match def.fold.and_then(|fold| fold(self, op)) {
            None => Folding::Unchanged,
            Some(Folded::InPlace) => {
                self.modified(op);
                Folding::InPlace
            }
            Some(Folded::One(result)) => self.replace_by_folded(op, &[result]),
            Some(Folded::Many(results)) => self.replace_by_folded(op, &results),
        }
    }

    fn replace_by_folded(&mut self, op: Op, folded: &[FoldResult]) -> Folding {
        let previous = self.prev_op(op);
        let values = self.results(op).zip(folded).map(|(result, &folded)| match folded {
            // In a graph region or in unreachable code, an op can fold to its own result.
            FoldResult::Value(value) => (value != result).then_some(value),
            FoldResult::Attr(attr) => self.materialize(op, attr, self.ty(result)),
        });
        if let Some(values) = values.collect::<Option<Values>>() {
            self.replace(op, &values);
            return Folding::Replaced;
        }
        while let Some(constant) = self.prev_op(op).filter(|&constant| Some(constant) != previous) {
            self.erase(constant);
        }
        Folding::Unchanged
    }

    /// Has the dialect of `op` build a constant before it.
    fn materialize(&mut self, op: Op, attr: Attr, ty: Type) -> Option<Value> {
        let build = self.registry().dialect(self.def(op).dialect())?.constant?;
        let loc = self.loc(op);
        let outer = std::mem::replace(&mut self.loc, loc);
        let value = self.at(Point::Before(op), |b| build(b, attr, ty));
        self.loc = outer;
        value
    }
}
