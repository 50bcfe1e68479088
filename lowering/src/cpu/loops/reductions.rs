//! `isolate-reductions`: brings the integer reductions of a loop into the form that threads and lanes can split.
//!
//! Integer arithmetic wraps, so regrouping it changes no result.
//!
//! ```text
//! for i { s = if c { s + a[i] } else { s } }    =>    for i { s += if c { a[i] } else { 0 } }
//! ```

use spirula_dialects::arith::{self, ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

/// How many ops a carried value is followed through.
const MAX_CHAIN: usize = 48;

/// Rewrites each integer reduction so that an iteration finds its own term, and then combines that
/// with the carried value once. The term may come from branches and inner loops.
pub fn isolate_reductions(m: &mut Module, root: Op) -> Result<()> {
    m.walk(root, |m, op| match m.kind(op) {
        arith::Select::KIND => _ = select_to_extreme(&mut Builder::before(m, op), arith::Select(op)),
        scf::For::KIND => {
            (0..m.results(op).len()).for_each(|position| _ = isolate_reduction(m, scf::For(op), position))
        }
        _ => {}
    });
    Ok(())
}

/// Whether `value` is `0 - of`.
fn is_negation(m: &Module, value: Value, of: Value) -> bool {
    eval::operands_if(m, value, IntOp::Sub).is_some_and(|[zero, x]| x == of && m.constant_int(zero) == Some(0))
}

/// The two parts of `x & y`, or of `x && y`.
fn conjuncts(m: &Module, condition: Value) -> Option<[Value; 2]> {
    match eval::producer(m, condition)? {
        (Operation::Int(IntOp::And), &[x, y]) => Some([x, y]),
        (Operation::Select, &[x, y, otherwise]) if m.constant_int(otherwise) == Some(0) => Some([x, y]),
        _ => None,
    }
}

/// Replaces a select that gives an extreme. In `guard && x > y ? x : y`, one on the guard remains.
fn select_to_extreme(b: &mut Builder, select: arith::Select) -> Option<()> {
    let &[condition, x, y] = b.operands(select) else { return None };
    let new = match conjuncts(b, condition) {
        Some([first, last]) => [[first, last], [last, first]].into_iter().find_map(|[guard, test]| {
            let guarded = extreme(b, [test, x, y])?;
            Some(b.select(guard, guarded, y))
        }),
        None => extreme(b, [condition, x, y]),
    };
    b.replace(select, &[new?]);
    erase_dead_test(b, condition);
    Some(())
}

/// `x < y ? x : y` is a minimum, and `x < 0 ? -x : x` a magnitude.
fn extreme(b: &mut Builder, [condition, x, y]: [Value; 3]) -> Option<Value> {
    use CmpIPredicate::*;
    let (Operation::CmpI(predicate), &[left, right]) = eval::producer(b, condition)? else { return None };
    // A number compares with zero as it does with its negation. Where the two are equal, either will do.
    let is_opposite = |other| predicate.is_signed() && b.constant_int(right) == Some(0) && is_negation(b, other, left);
    let predicate = match () {
        _ if left == x && (right == y || is_opposite(y)) => predicate,
        _ if left == y && (right == x || is_opposite(x)) => predicate.swapped(),
        _ => return None,
    };
    Some(match predicate {
        Slt | Sle => b.minsi(x, y),
        Sgt | Sge if is_negation(b, y, x) => b.apply(IntOp::Abs.into(), &[x]),
        Sgt | Sge if is_negation(b, x, y) => b.apply(IntOp::Abs.into(), &[y]),
        Sgt | Sge => b.maxsi(x, y),
        Ult | Ule => b.minui(x, y),
        Ugt | Uge => b.maxui(x, y),
        Eq | Ne => return None,
    })
}

/// Erases an unused comparison, or a conjunction and those in it, which would count as uses of a carried value.
fn erase_dead_test(m: &mut Module, condition: Value) {
    let parts = conjuncts(m, condition);
    let ops: Vec<Op> =
        [condition].into_iter().chain(parts.into_iter().flatten()).filter_map(|it| m.defining_op(it)).collect();
    for op in ops {
        if !m.is_erased(op) && m.regions(op).is_empty() && m.is_dead(op) {
            m.erase(op);
        }
    }
}

/// The operation by which a loop combines its carried value at a position with terms that do not depend on it.
/// The iterations may use the running result, as those of a scan do.
pub(super) fn combining_operation(m: &Module, each: scf::For, position: usize) -> Option<IntOp> {
    let (carried, next) = (each.iter_args(m)[position], scf::yielded(m, m.body(each))[position]);
    m.int_width(m.ty(carried))?;
    let mut chain = Chain { values: vec![carried], uses: 0, operation: None, steps: 0 };
    chain.follow(m, next)?;
    let inner_uses: usize = chain.values.iter().filter(|&&it| it != next).map(|&value| m.uses(value).count()).sum();
    chain.operation.filter(|_| inner_uses + 1 == chain.uses)
}

fn isolate_reduction(m: &mut Module, each: scf::For, position: usize) -> Option<()> {
    let (carried, next) = (each.iter_args(m)[position], scf::yielded(m, m.body(each))[position]);
    let operation = combining_operation(m, each, position)?.into();
    if eval::producer(m, next).is_some_and(|(it, operands)| it == operation && operands.contains(&carried)) {
        return None;
    }
    let ty = m.ty(carried);
    let b = &mut Builder::before(m, each);
    let neutral = b.neutral(operation, ty)?;
    b.replace_all_uses(carried, neutral);
    b.point = b.after_definition(next);
    let (uses, combined) = (b.uses(next).collect::<Vec<_>>(), b.apply(operation, &[carried, next]));
    b.replace_uses_if(next, combined, |_, at| uses.contains(&at));
    Some(())
}

/// The values that are a carried one, combined by one operation with terms that do not depend on it.
struct Chain {
    values: Vec<Value>,
    /// How many operands within the chain use its values.
    uses: usize,
    operation: Option<IntOp>,
    steps: usize,
}

impl Chain {
    /// Adds one use of a value, if that value belongs to the chain.
    fn follow(&mut self, m: &Module, value: Value) -> Option<()> {
        self.steps += 1;
        (self.steps <= 4 * MAX_CHAIN && self.values.len() <= MAX_CHAIN).then_some(())?;
        if !self.values.contains(&value) {
            self.attempt(|chain| chain.follow_definition(m, value))?;
            self.values.push(value);
        }
        self.uses += 1;
        Some(())
    }

    /// Leaves the chain as it was if `extend` fails.
    fn attempt(&mut self, extend: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let (length, uses, operation) = (self.values.len(), self.uses, self.operation);
        extend(self).or_else(|| {
            self.values.truncate(length);
            (self.uses, self.operation) = (uses, operation);
            None
        })
    }

    /// Follows the result of an `scf.while` at one position, as what it carries at another.
    fn follow_while(&mut self, m: &Module, inner: scf::While, result: usize, carried: usize) -> Option<()> {
        let (before, after) = (m.body(inner), inner.after_block(m));
        // A second result for one carried value would count its uses twice.
        (!self.values.contains(&m.arguments(before)[carried])).then_some(())?;
        self.follow(m, m.operand(inner, carried))?;
        self.values.push(m.arguments(before)[carried]);
        self.follow(m, scf::yielded(m, before)[1 + result])?;
        self.values.push(m.arguments(after)[result]);
        self.follow(m, scf::yielded(m, after)[carried])
    }

    fn follow_definition(&mut self, m: &Module, value: Value) -> Option<()> {
        use IntOp::*;
        let Definition::Result(op, position) = m.definition(value) else { return None };
        if let Some(branch) = m.cast::<scf::If>(op) {
            let arms = [branch.then_block(m), branch.else_block(m)?];
            return arms.into_iter().try_for_each(|arm| self.follow(m, scf::yielded(m, arm)[position]));
        }
        if let Some(inner) = m.cast::<scf::For>(op) {
            self.follow(m, inner.init_args(m)[position])?;
            self.values.push(inner.iter_args(m)[position]);
            return self.follow(m, scf::yielded(m, m.body(inner))[position]);
        }
        if let Some(inner) = m.cast::<scf::While>(op) {
            let mut alike = (0..m.operands(op).len()).filter(|&at| m.ty(m.operand(op, at)) == m.ty(value));
            return alike.find_map(|carried| self.attempt(|chain| chain.follow_while(m, inner, position, carried)));
        }
        // A second result, such as a carry, would change with the grouping.
        (m.results(op).len() == 1).then_some(())?;
        match eval::producer(m, value)? {
            (Operation::Select, &[_, x, y]) => self.follow(m, x).and_then(|()| self.follow(m, y)),
            (Operation::Int(op @ (Add | Sub | Mul | And | Or | Xor | MinS | MinU | MaxS | MaxU)), &[x, y]) => {
                let combining = if op == Sub { Add } else { op };
                (*self.operation.get_or_insert(combining) == combining).then_some(())?;
                self.follow(m, x).or_else(|| if op == Sub { None } else { self.follow(m, y) })
            }
            _ => None,
        }
    }
}
