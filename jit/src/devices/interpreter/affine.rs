//! The index computations and conditions of `affine`.

use spirula_dialects::affine::{self, Applied};
use spirula_dialects::shapes::Mixed;
use spirula_ir::prelude::*;

use super::datum::Scalar;
use super::machine::Machine;
use super::steps::Handler;

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        affine::Apply::KIND | affine::Min::KIND | affine::Max::KIND => index,
        affine::DelinearizeIndex::KIND => delinearize,
        affine::LinearizeIndex::KIND => linearize,
        affine::If::KIND => branch,
        _ => return None,
    })
}

impl Machine<'_> {
    /// The results of a map.
    pub(super) fn results_of(&self, op: Op, applied: &Applied) -> Result<Ints> {
        self.evaluate_map(op, &applied.map, &applied.operands)
    }

    /// The results of the `map` of an index op or an access.
    #[inline]
    pub(super) fn own_results(&self, op: Op) -> Result<Ints> {
        let (map, operands) = affine::map_and_operands(self.m, op);
        self.evaluate_map(op, map, operands)
    }

    #[inline]
    fn evaluate_map(&self, op: Op, map: &AffineMap, operands: &[Value]) -> Result<Ints> {
        map.evaluate(&self.indices(op, operands)?).ok_or_else(|| self.undefined_expression(op))
    }

    #[cold]
    pub(super) fn undefined_expression(&self, op: Op) -> Diagnostic {
        self.fault(op, "an affine expression overflows, or divides by a number that is not positive")
    }

    pub(super) fn numbers(&self, op: Op, list: &[Mixed]) -> Result<Ints> {
        list.iter()
            .map(|&entry| if let Mixed::Dynamic(value) = entry { self.index(op, value) } else { Ok(entry.number()) })
            .collect()
    }

    /// Makes every result of a pure op poison if an operand is, and says whether it did.
    fn passes_poison(&mut self, op: Op) -> bool {
        let poison =
            self.m.operands(op).iter().map(|&operand| self.get(operand).scalar()).find(|it| it.poison.is_some());
        poison.inspect(|&poison| self.set_all(self.m.results(op), std::iter::repeat(poison.into()))).is_some()
    }

    /// Gives a pure op its results, or poison if it has none.
    fn finish_indices(&mut self, op: Op, results: Option<Ints>) -> Result<()> {
        for (position, result) in self.m.results(op).enumerate() {
            let scalar = match &results {
                Some(results) => Scalar::index(results[position]),
                None => self.poison(op, "an index that overflows, or a divisor that is not positive"),
            };
            self.set(result, scalar);
        }
        Ok(())
    }
}

fn index(machine: &mut Machine, op: Op) -> Result<()> {
    if machine.passes_poison(op) {
        return Ok(());
    }
    let candidates = machine.own_results(op).into_iter().flatten();
    let best = if machine.m.is::<affine::Min>(op) { candidates.min() } else { candidates.max() };
    machine.finish_indices(op, best.map(|best| Ints::from_elem(best, 1)))
}

fn delinearize(machine: &mut Machine, op: Op) -> Result<()> {
    if machine.passes_poison(op) {
        return Ok(());
    }
    let radices = machine.numbers(op, &affine::DelinearizeIndex(op).radices(machine.m))?;
    machine.finish_indices(op, affine::digits_of(machine.index(op, machine.m.operand(op, 0))?, &radices))
}

fn linearize(machine: &mut Machine, op: Op) -> Result<()> {
    if machine.passes_poison(op) {
        return Ok(());
    }
    let (m, view) = (machine.m, affine::LinearizeIndex(op));
    let index = affine::index_of(&machine.indices(op, &view.multi_index(m))?, &machine.numbers(op, &view.radices(m))?);
    machine.finish(op, Scalar::index(index))
}

fn branch(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, view) = (machine.m, affine::If(op));
    let values = machine.results_of(op, &view.constraints(m))?;
    let holds = values
        .into_iter()
        .zip(&*view.condition(m).is_equality)
        .all(|(value, &equality)| affine::is_satisfied(value, equality));
    machine.jump_into_region(op, m.region(op, usize::from(!holds))).take(&mut machine.thread);
    Ok(())
}
