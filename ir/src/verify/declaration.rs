//! Checking one op against its declaration.

use rustc_hash::FxHashMap;

use crate::prelude::*;

/// The traits that say something about the op's place, its symbols or its regions.
const STRUCTURAL: Traits =
    Traits::TERMINATOR.union(Traits::SYMBOL).union(Traits::SYMBOL_TABLE).union(Traits::NO_REGION_ARGUMENTS);

#[inline]
pub(super) fn depends_on_place(def: &OpDef) -> bool {
    def.traits.intersects(STRUCTURAL) || !def.parents.is_empty()
}

#[inline(never)]
pub(super) fn check(m: &mut Module, op: Op) -> Result<()> {
    let def = m.def(op);
    check_inputs(m, op)?;
    check_count(m, op, "result", def.results, m.results(op).len())?;
    for (group, declared) in def.results.iter().enumerate() {
        check_types(m, op, declared, m.result_group(op, group))?;
    }
    check_type_traits(m, op)?;
    if !def.relations.is_empty() {
        check_relations(m, op)?;
    }
    let nests = !(def.regions.is_empty()
        && def.successors.is_empty()
        && m.regions(op).is_empty()
        && m.successors(op).is_empty());
    if nests {
        check_regions(m, op)?;
        check_successors(m, op)?;
    }
    Ok(())
}

/// Checks what [`check`] cannot tell from the op alone.
#[inline(never)]
pub(super) fn check_surroundings(m: &Module, op: Op) -> Result<()> {
    check_place(m, op)?;
    check_symbols(m, op)
}

/// Checks an op's attributes and operands.
#[inline]
pub(crate) fn check_inputs(m: &Module, op: Op) -> Result<()> {
    let def = m.def(op);
    for (declared, &attr) in def.attrs.iter().zip(m.slots(op)) {
        let (name, constraint) = (declared.key.name, declared.constraint);
        match attr {
            Some(attr) => ensure!(
                m,
                op,
                (constraint.accepts)(m, attr),
                "attribute '{name}' failed to satisfy constraint: {}",
                constraint.summary
            ),
            None => ensure!(
                m,
                op,
                matches!(declared.presence, Presence::Optional | Presence::Implied(_)),
                "requires attribute '{name}'"
            ),
        }
    }
    if def.has_segments() {
        check_segments(m, op)?
    } else {
        check_count(m, op, "operand", def.operands, m.operands(op).len())?
    }
    for (group, declared) in def.operands.iter().enumerate() {
        check_types(m, op, declared, m.operand_group(op, group).iter().copied())?;
    }
    Ok(())
}

#[inline]
fn check_count(m: &Module, op: Op, what: &str, groups: &[ValueDef], found: usize) -> Result<()> {
    let fixed = groups.iter().filter(|group| group.arity == Arity::One).count();
    let variable = groups.len() - fixed;
    let fits = found == fixed || (found > fixed && variable > 0 && (found - fixed).is_multiple_of(variable));
    ensure!(m, op, fits, "expected {fixed}{} {what}s, but found {found}", if variable > 0 { " or more" } else { "" });
    Ok(())
}

fn check_segments(m: &Module, op: Op) -> Result<()> {
    let (groups, sizes, found) = (m.def(op).operands.len(), m.segment_sizes(op), m.operands(op).len());
    let adds_up =
        sizes.iter().all(|size| (0..=found as i64).contains(size)) && sizes.iter().sum::<i64>() == found as i64;
    ensure!(
        m,
        op,
        sizes.len() == groups && adds_up,
        "requires 'operandSegmentSizes' to hold {groups} sizes that add up to {found}"
    );
    Ok(())
}

#[inline]
fn check_types(m: &Module, op: Op, declared: &ValueDef, values: impl ExactSizeIterator<Item = Value>) -> Result<()> {
    let (name, count) = (declared.name, values.len());
    let fits = count == 1 || declared.arity == Arity::Variadic || (count == 0 && declared.arity == Arity::Optional);
    ensure!(m, op, fits, "cannot have {count} values for '{name}'");
    for ty in values.map(|value| m.ty(value)) {
        ensure!(
            m,
            op,
            (declared.constraint.accepts)(m, ty),
            "'{name}' must be {}, but got '{}'",
            declared.constraint.summary,
            m.show(ty)
        );
    }
    Ok(())
}

#[inline]
fn check_type_traits(m: &Module, op: Op) -> Result<()> {
    let traits = m.def(op).traits;
    let (operands, results) = (m.operands(op).iter().map(|&it| m.ty(it)), m.results(op).map(|it| m.ty(it)));
    let Some(first) = operands.clone().next() else { return Ok(()) };
    let (operands_agree, results_agree) =
        (operands.clone().all(|ty| ty == first), results.clone().all(|ty| ty == first));
    if operands_agree && results_agree {
        return Ok(());
    }
    ensure!(m, op, !traits.contains(Traits::SAME_TYPE), "requires the same type for all operands and results");
    ensure!(
        m,
        op,
        operands_agree || !traits.contains(Traits::SAME_OPERAND_TYPES),
        "requires all operands to have the same type"
    );
    if traits.contains(Traits::SAME_SHAPE) {
        let agree = operands.clone().chain(results.clone()).all(|ty| m.shapes_agree(first, ty));
        ensure!(m, op, agree, "requires the same shape for all operands and results");
    }
    let has_lanes = |ty: &Type| lane_type(m, *ty) != *ty;
    if traits.contains(Traits::ELEMENTWISE) && operands.clone().chain(results.clone()).any(|ty| has_lanes(&ty)) {
        let mut shaped = operands.filter(has_lanes);
        let model = shaped
            .next()
            .ok_or_else(|| m.op_error(op, "if a result is non-scalar, then at least one operand must be non-scalar"))?;
        let agree = shaped
            .chain(results)
            .all(|ty| has_lanes(&ty) && m.is_tensor(ty) == m.is_tensor(model) && m.shapes_agree(model, ty));
        ensure!(m, op, agree, "all non-scalar operands and all results must have the same shape and base type");
    }
    Ok(())
}

fn check_relations(m: &mut Module, op: Op) -> Result<()> {
    let def = m.def(op);
    for rule in def.prepared().rules.iter().filter(|rule| !rule.is_implied) {
        let Some(from) = m.first_type_of(op, rule.from) else { continue };
        let found = m.part_types(op, rule.to);
        if found.is_empty() && !rule.gives_list() {
            continue;
        }
        let expected = rule.derive(m, from, found.len());
        if expected.as_ref() != Some(&found) {
            let expected = expected.map_or(String::new(), |types| format!(": expected '{}'", m.show(&types[..])));
            let (from_name, name, from, found) =
                (def.part_name(rule.from), def.part_name(rule.to), m.show(from), m.show(&found[..]));
            return Err(m.op_error(
                op,
                format!("has '{name}' of type '{found}', which does not fit '{from_name}' of type '{from}'{expected}"),
            ));
        }
    }
    Ok(())
}

pub(super) fn check_inferred_results(m: &mut Module, op: Op) -> Result<()> {
    let (inferred, found) = (m.infer_result_types(op)?, m.result_types(op));
    ensure!(
        m,
        op,
        inferred == found,
        "inferred type(s) '{}' are incompatible with return type(s) of operation '{}'",
        m.show(&inferred[..]),
        m.show(&found[..])
    );
    Ok(())
}

/// Checks how many regions or successors an op has, of which the last declared may be variadic.
fn check_tail_count(m: &Module, op: Op, what: &str, declared: usize, is_variadic: bool, found: usize) -> Result<()> {
    let least = declared - usize::from(is_variadic);
    ensure!(m, op, found == least || (is_variadic && found > least), "requires {least} {what}, but found {found}");
    Ok(())
}

fn check_regions(m: &Module, op: Op) -> Result<()> {
    let def = m.def(op);
    check_tail_count(
        m,
        op,
        "regions",
        def.regions.len(),
        def.regions.last().is_some_and(|it| it.variadic),
        m.regions(op).len(),
    )?;
    for (index, &region) in m.regions(op).iter().enumerate() {
        let declared = &def.regions[index.min(def.regions.len() - 1)];
        let (RegionConstraint { min_blocks, max_blocks }, blocks) =
            (declared.constraint, m.blocks(region).take(2).count());
        ensure!(m, op, blocks >= min_blocks, "expects region #{index} ('{}') to have a block", declared.name);
        ensure!(m, op, blocks <= max_blocks, "expects region #{index} ('{}') to have 0 or 1 blocks", declared.name);
        let Some(entry) = m.entry_block(region) else { continue };
        ensure!(m, op, m.incoming(entry).is_empty(), "entry block of region may not have predecessors");
        ensure!(
            m,
            op,
            m.arguments(entry).is_empty() || !m.has(op, Traits::NO_REGION_ARGUMENTS),
            "region should have no arguments"
        );
        if let Some((expected, last)) = def.implicit_terminator.zip(m.last_op(entry)) {
            ensure!(
                m,
                op,
                m.def(last) == expected(),
                "expects regions to end with '{}', found '{}'",
                expected().name,
                m.op_name(last)
            );
        }
    }
    Ok(())
}

fn check_successors(m: &Module, op: Op) -> Result<()> {
    let (def, successors) = (m.def(op), m.successors(op));
    check_tail_count(
        m,
        op,
        "successors",
        def.successors.len(),
        def.successors.last().is_some_and(|it| it.variadic),
        successors.len(),
    )?;
    ensure!(
        m,
        op,
        successors.is_empty() || m.next_op(op).is_none(),
        "has successors, so it must terminate its parent block"
    );
    for (index, &block) in successors.iter().enumerate() {
        ensure!(m, op, m.block_region(block) == m.parent_region(op), "refers to a block of another region");
        let Some(branch) = def.branch else { continue };
        let passed = m
            .operands(op)
            .get((branch.operands)(m, op, index))
            .ok_or_else(|| m.op_error(op, "has too few operands for its successors"))?;
        let (found, expected) = (m.types_of(passed), m.types_of(m.arguments(block)));
        ensure!(
            m,
            op,
            found == expected,
            "passes ({}) to successor #{index}, which takes ({})",
            m.show(&found[..]),
            m.show(&expected[..])
        );
    }
    Ok(())
}

fn check_place(m: &Module, op: Op) -> Result<()> {
    let def = m.def(op);
    let is_last = m.parent_block(op).is_none() || m.next_op(op).is_none();
    ensure!(
        m,
        op,
        is_last || !def.traits.contains(Traits::TERMINATOR),
        "must be the last operation in the parent block"
    );
    let has_parent =
        def.parents.is_empty() || m.parent_op(op).is_some_and(|parent| def.parents.contains(&m.def(parent).name));
    ensure!(m, op, has_parent, "expects parent op '{}'", def.parents.join("' or '"));
    Ok(())
}

fn check_symbols(m: &Module, op: Op) -> Result<()> {
    if m.has(op, Traits::SYMBOL) && m.symbol_name(op).is_some() {
        let is_known = m.attr(op, SYM_VISIBILITY).is_none_or(|attr| {
            m.as_string(attr).is_some_and(|word| matches!(m.str(word), "public" | "private" | "nested"))
        });
        ensure!(m, op, is_known, "visibility expected to be one of [\"public\", \"private\", \"nested\"]");
        let is_table = |parent| m.has(parent, Traits::SYMBOL_TABLE) || m.is::<builtin::Unregistered>(parent);
        ensure!(m, op, m.parent_op(op).is_none_or(is_table), "symbol's parent must have the SymbolTable trait");
    }
    if m.has(op, Traits::FUNCTION) {
        function::verify(m, op)?;
    }
    if m.has(op, Traits::SYMBOL_TABLE) {
        let mut symbols = m.children(op).filter_map(|child| Some((m.symbol_name(child)?, child)));
        // Many tables have one symbol, and need no map.
        let (Some(first), mut defined) = (symbols.next(), FxHashMap::default()) else { return Ok(()) };
        for (name, symbol) in symbols {
            if let Some(earlier) = if name == first.0 { Some(first.1) } else { defined.insert(name, symbol) } {
                let error = Diagnostic::error(m.loc(symbol), format!("redefinition of symbol named '{}'", m.str(name)));
                return Err(error.label(m.loc(earlier), "see existing symbol definition here"));
            }
        }
    }
    Ok(())
}
