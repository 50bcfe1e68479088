//! An affine map together with its operands: its text, and how it is simplified.

use smallvec::SmallVec;
use spirula_ir::prelude::*;

use super::normal_form::{coefficients, normalized};
use super::{Apply, For, is_valid_dim, is_valid_symbol};

/// Composing stops at expressions of this many leaves, as each step of a chain could double them.
const MAX_LEAVES: usize = 32;

/// An affine map with its operands: the dimensions, then the symbols.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Applied {
    /// The map.
    pub map: AffineMap,
    /// A value for each of its inputs.
    pub operands: Values,
}

/// The distinct operands of a map that is being made.
#[derive(Default)]
struct Inputs {
    dims: Values,
    symbols: Values,
}

impl Inputs {
    fn leaf(&mut self, value: Value, is_symbol: bool) -> AffineExpr {
        let list = if is_symbol { &mut self.symbols } else { &mut self.dims };
        let position = list.iter().position(|&known| known == value).unwrap_or_else(|| {
            list.push(value);
            list.len() - 1
        }) as u32;
        if is_symbol { AffineExpr::Symbol(position) } else { AffineExpr::Dim(position) }
    }

    fn finish(self, results: impl IntoIterator<Item = AffineExpr>) -> Applied {
        let map = AffineMap::new(self.dims.len() as u32, self.symbols.len() as u32, results);
        Applied { map, operands: self.dims.into_iter().chain(self.symbols).collect() }
    }
}

/// The least and the greatest value of the counter of an `affine.for` with constant bounds.
fn counter_range(m: &Module, value: Value) -> Option<[i64; 2]> {
    let Definition::Argument(block, 0) = m.definition(value) else { return None };
    let counted = m.cast::<For>(m.block_op(block)?)?;
    Some([counted.lower_bound_map(m).as_constant()?, counted.upper_bound_map(m).as_constant()?.checked_sub(1)?])
}

fn leaves(expr: &AffineExpr) -> usize {
    let mut count = 0;
    expr.any_leaf(&mut |_| {
        count += 1;
        count > MAX_LEAVES
    });
    count
}

/// Whether only symbols and constants multiply and divide.
fn is_affine(expr: &AffineExpr) -> bool {
    let AffineExpr::Binary(op, operands) = expr else { return true };
    let (lhs, rhs) = &**operands;
    (*op == AffineOp::Add || rhs.is_symbolic() || (*op == AffineOp::Mul && lhs.is_symbolic()))
        && is_affine(lhs)
        && is_affine(rhs)
}

impl Applied {
    /// `map` with `operands`.
    pub fn new(map: AffineMap, operands: &[Value]) -> Applied {
        Applied { map, operands: operands.into() }
    }

    /// The operands that are dimensions.
    pub fn dims(&self) -> &[Value] {
        &self.operands[..self.map.dims as usize]
    }

    /// The operands that are symbols.
    pub fn symbols(&self) -> &[Value] {
        &self.operands[self.map.dims as usize..]
    }

    /// The operand that `leaf` stands for, if it is a dimension or a symbol.
    pub fn operand(&self, leaf: &AffineExpr) -> Option<Value> {
        match *leaf {
            AffineExpr::Dim(position) => Some(self.dims()[position as usize]),
            AffineExpr::Symbol(position) => Some(self.symbols()[position as usize]),
            _ => None,
        }
    }

    /// Each result that is a constant, given the operands that are.
    pub(super) fn known_results(&self, m: &Module) -> impl Iterator<Item = Option<i64>> {
        self.map.results.iter().map(move |result| {
            let known = |leaf: &AffineExpr| self.operand(leaf).and_then(|operand| m.constant_int(operand));
            result.substitute(&mut |leaf| known(leaf).map_or_else(|| leaf.clone(), AffineExpr::Constant)).as_constant()
        })
    }

    /// What the only result is, if it is a constant or one of the operands.
    pub(super) fn folded(&self, m: &mut Module) -> Option<Folded> {
        let [only] = &*self.map.results else { return None };
        let constant = self.known_results(m).next()?;
        constant.map(|value| m.int_attr(Type::INDEX, value).into()).or_else(|| self.operand(only).map(Folded::from))
    }

    pub(super) fn verify_count(&self, m: &Module, op: Op) -> Result<()> {
        ensure!(
            m,
            op,
            self.operands.len() == self.map.inputs(),
            "operand count and affine map dimension and symbol count must match"
        );
        Ok(())
    }

    /// The same results for the op `user`, with `affine.apply` ops and constants taken into the map, and each operand
    /// that matters listed once.
    pub(super) fn simplified(&self, m: &Module, user: Op) -> Applied {
        [true, false].into_iter().find_map(|composes| self.rebuilt(m, user, composes)).unwrap_or_else(|| self.clone())
    }

    /// `None` if the result would be too large, or not affine.
    fn rebuilt(&self, m: &Module, user: Op, composes: bool) -> Option<Applied> {
        let mut inputs = Inputs::default();
        let mut plain =
            |value: Value, was_symbol: bool| match m.constant_int(value).filter(|&constant| constant != i64::MIN) {
                // The text of a map has no way to write the least integer.
                Some(constant) => AffineExpr::Constant(constant),
                // A dimension that is yet to be composed stays one, since finding out takes a search.
                None if !was_symbol && m.defined_by::<Apply>(value).is_some() => inputs.leaf(value, false),
                // Other rewrites may have put a loop's counter where a symbol was.
                None => {
                    inputs.leaf(value, is_valid_symbol(m, value, user) || (was_symbol && !is_valid_dim(m, value, user)))
                }
            };
        let producer = |value| m.defined_by::<Apply>(value).filter(|&it| composes && it.0 != user);
        let brought_in = self.operands.iter().filter_map(|&value| producer(value));
        if brought_in.map(|inner| leaves(&inner.applied(m).map.results[0])).sum::<usize>() > MAX_LEAVES {
            return None;
        }
        let operands = || self.operands.iter().enumerate().map(|(at, &value)| (value, at >= self.map.dims as usize));
        // The operands that stay come before those that composing brings in.
        let staying = operands().map(|(value, was_symbol)| producer(value).is_none().then(|| plain(value, was_symbol)));
        let staying: SmallVec<[_; 4]> = staying.collect();
        let mut composed = |inner: Applied, was_symbol: bool| {
            let leaf = |(at, &value): (usize, &Value)| plain(value, was_symbol || at >= inner.map.dims as usize);
            let replacements: SmallVec<[_; 4]> = inner.operands.iter().enumerate().map(leaf).collect();
            inner.substituted(&inner.map.results[0], &replacements)
        };
        let replacement = |(leaf, (value, was_symbol)): (Option<AffineExpr>, _)| {
            leaf.or_else(|| Some(composed(producer(value)?.applied(m), was_symbol)))
        };
        let replacements: SmallVec<[_; 4]> = staying.into_iter().zip(operands()).filter_map(replacement).collect();
        let ranges: SmallVec<[_; 4]> = inputs.dims.iter().map(|&dim| counter_range(m, dim)).collect();
        let mut results = SmallVec::<[_; 4]>::new();
        for result in &*self.map.results {
            if composes && leaves(result) > MAX_LEAVES {
                return None;
            }
            let replaced = normalized(&self.substituted(result, &replacements), &ranges);
            results.push(Some(replaced).filter(|it| is_affine(it) && (!composes || leaves(it) <= MAX_LEAVES))?);
        }
        Some(inputs.finish(results).without_unused())
    }

    /// `expr` with the expression at each operand's position in place of that operand.
    fn substituted(&self, expr: &AffineExpr, replacements: &[AffineExpr]) -> AffineExpr {
        expr.substitute(&mut |leaf| match *leaf {
            AffineExpr::Dim(position) => replacements[position as usize].clone(),
            AffineExpr::Symbol(position) => replacements[(self.map.dims + position) as usize].clone(),
            _ => leaf.clone(),
        })
    }

    fn without_unused(self) -> Applied {
        let mut inputs = Inputs::default();
        let all = (0..self.map.dims).map(AffineExpr::Dim).chain((0..self.map.symbols).map(AffineExpr::Symbol));
        let replacement = |(leaf, &value): (AffineExpr, &Value)| {
            let is_used = self.map.results.iter().any(|result| result.any_leaf(&mut |other| *other == leaf));
            if is_used { inputs.leaf(value, leaf.as_dim().is_none()) } else { leaf }
        };
        let replacements: SmallVec<[_; 4]> = all.zip(&self.operands).map(replacement).collect();
        inputs.finish(self.map.results.iter().map(|result| self.substituted(result, &replacements)))
    }

    /// The results of all `parts` in one map, which lists each operand once.
    pub(super) fn joined(parts: &[Applied]) -> Applied {
        let mut inputs = Inputs::default();
        let mut results = Vec::new();
        for part in parts {
            let leaf = |(at, &value): (usize, &Value)| inputs.leaf(value, at >= part.map.dims as usize);
            let replacements: SmallVec<[_; 4]> = part.operands.iter().enumerate().map(leaf).collect();
            results.extend(part.map.results.iter().map(|result| part.substituted(result, &replacements)));
        }
        inputs.finish(results)
    }

    /// The same operands, with other results.
    pub(super) fn with_results(&self, results: impl IntoIterator<Item = AffineExpr>) -> Applied {
        Applied::new(AffineMap::new(self.map.dims, self.map.symbols, results), &self.operands)
    }

    /// Without the results that cannot decide their least, or their greatest: repeats, and all constants but one.
    pub(super) fn deciding_results(&self, takes_least: bool) -> Applied {
        let results = &*self.map.results;
        let constants = results.iter().filter_map(AffineExpr::as_constant);
        let best = if takes_least { constants.min() } else { constants.max() };
        let mut seen = rustc_hash::FxHashSet::default();
        let candidates = results.iter().filter(|result| result.as_constant().is_none_or(|it| Some(it) == best));
        self.with_results(candidates.filter(|&result| seen.insert(result)).cloned())
    }

    /// With the results in the order of their coefficients, if all are linear.
    pub(super) fn sorted(self) -> Applied {
        let keyed = self.map.results.iter().map(|result| Some((coefficients(result, &self.map)?, result.clone())));
        let Some(mut keyed) = keyed.collect::<Option<Vec<_>>>() else { return self };
        keyed.sort_by(|a, b| a.0.cmp(&b.0));
        self.with_results(keyed.into_iter().map(|(_, result)| result))
    }

    /// Makes these the op's attribute `key` and its operands `group`, and says whether that changed them.
    pub(super) fn store(self, b: &mut Builder, op: Op, key: Key, group: &str) -> bool {
        let attr = AffineMapAttr::make(b, self.map);
        store_operands(b, op, (key, attr), group, &self.operands)
    }
}

/// Sets an attribute and a group of operands, and says whether that changed them.
pub(super) fn store_operands(
    b: &mut Builder,
    op: Op,
    (key, attr): (Key, Attr),
    group: &str,
    operands: &[Value],
) -> bool {
    let Some(Part::Operand(index)) = b.def(op).part(group) else { unreachable!("the op declares its operands") };
    let changes = b.attr(op, key) != Some(attr) || b.operand_group(op, index) != operands;
    if changes {
        b.set_operand_group(op, group, operands);
        b.set_attr(op, key, attr);
    }
    changes
}

/// Reads `(%dims)[%symbols]`, where the second list may be left out. Returns how many are dimensions, and all.
pub(super) fn parse_inputs(p: &mut Parser) -> Result<(usize, Vec<Operand>)> {
    let mut operands: Vec<_> = p.list("(", ")", Parser::operand)?;
    let dims = operands.len();
    if p.at("[") {
        operands.extend(p.list::<_, Vec<_>>("[", "]", Parser::operand)?);
    }
    Ok((dims, operands))
}

/// As [`parse_inputs`], for just the inputs that `map` has.
pub(super) fn parse_inputs_of(p: &mut Parser, map: &AffineMap) -> Result<Vec<Operand>> {
    let loc = p.loc();
    let (dims, operands) = parse_inputs(p)?;
    if (dims, operands.len()) != (map.dims as usize, map.inputs()) {
        let message = format!("expected {} dimension and {} symbol operands", map.dims, map.symbols);
        return Err(Diagnostic::error(loc, message));
    }
    Ok(operands)
}

/// Writes `attr`, which is a map or a set of `dims` dimensions, then what [`parse_inputs`] reads.
pub(super) fn print_applied(p: &mut Printer, attr: Attr, dims: u32, operands: &[Value]) {
    let (dims, symbols) = operands.split_at(dims as usize);
    p.attr(attr);
    p.list("(", ")", dims.iter().copied(), Printer::value);
    if !symbols.is_empty() {
        p.list("[", "]", symbols.iter().copied(), Printer::value);
    }
}
