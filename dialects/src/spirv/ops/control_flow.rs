//! Branches, calls, and the regions that stand for structured control flow.

use super::*;

ops! {
    OPS;

    /// A construct whose entry block branches to one of several paths, which meet in its last block.
    Selection = "spirv.mlir.selection" () -> (results[*]: ANY) attrs(selection_control: EnumAttr<SelectionControl>)
        regions(body: ANY_REGION)
        { parse: syntax::parse_construct::<SelectionControl>, print: syntax::print_construct::<SelectionControl>,
          verify: verify_selection }

    /// A loop. Its entry block branches to the second, the header. The last but one is the continue
    /// block, which alone branches back. The last is where the loop is left.
    Loop = "spirv.mlir.loop" () -> (results[*]: ANY) attrs(loop_control: EnumAttr<LoopControl>)
        regions(body: ANY_REGION)
        { parse: syntax::parse_construct::<LoopControl>, print: syntax::print_construct::<LoopControl>,
          verify: verify_loop }

    /// The only op in the last block of a selection or loop, which it gives its results.
    Merge = "spirv.mlir.merge" (operands[*]: ANY)
        { traits: PURE | RETURN_LIKE, parents: &["spirv.mlir.selection", "spirv.mlir.loop"],
          syntax: "attr-dict ($operands^ `:` type($operands))?" }

    /// Goes to a block.
    Branch = "spirv.Branch" (target_operands[*]: VALUE) successors(target)
        { traits: PURE | TERMINATOR, branch: spirula_ir::Branch::TRAILING_OPERANDS, verify: verify_in_function,
          syntax: "$target (`(` $target_operands^ `:` type($target_operands) `)`)? attr-dict" }

    /// Goes to one of two blocks.
    BranchConditional = "spirv.BranchConditional" (condition: I1, true_operands[*]: VALUE, false_operands[*]: VALUE)
        optional(branch_weights: ArrayOf<I32Attr>) successors(true_target, false_target)
        { traits: PURE | TERMINATOR, branch: spirula_ir::Branch::TRAILING_OPERANDS, verify: verify_conditional,
          directives: &[syntax::WEIGHTS],
          syntax: "$condition `` custom<Weights>($branch_weights) \
                   `,` $true_target (`(` $true_operands^ `:` type($true_operands) `)`)? \
                   `,` $false_target (`(` $false_operands^ `:` type($false_operands) `)`)? attr-dict" }

    /// Goes to the block whose literal equals the selector, or else to the default.
    Switch = "spirv.Switch" (selector: INT, default_operands[*]: ANY, target_operands[*]: ANY)
        attrs(case_operand_segments: DenseI32ArrayAttr) optional(literals: ElementsAttr)
        successors(default_target, targets[*])
        { traits: PURE | TERMINATOR,
          branch: spirula_ir::Branch::CASES,
          parse: syntax::parse_switch, print: syntax::print_switch, verify: verify_switch }

    /// Calls a function.
    FunctionCall = "spirv.FunctionCall" (arguments[*]: VALUE) -> (return_value[?]: VALUE)
        attrs(callee: FlatSymbolRefAttr)
        optional(arg_attrs: ArrayOf<DictionaryAttr>, res_attrs: ArrayOf<DictionaryAttr>)
        { syntax: "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, results)",
          verify: verify_in_function, verify_symbols: verify_call }

    /// Leaves a function that has no result, from any depth of regions.
    Return = "spirv.Return" ()
        { traits: TERMINATOR, syntax: "attr-dict", verify: verify_return,
          interfaces: &[&Instruction::Core(Opcode::Return)] }

    /// Leaves a function with its result, from any depth of regions.
    ReturnValue = "spirv.ReturnValue" (value: VALUE)
        { traits: TERMINATOR, syntax: "$value attr-dict `:` type($value)", verify: verify_return,
          interfaces: &[&Instruction::Core(Opcode::ReturnValue)] }

    /// Ends a block that never runs.
    Unreachable = "spirv.Unreachable" ()
        { traits: TERMINATOR, syntax: "attr-dict", verify: verify_unreachable,
          interfaces: &[&Instruction::Core(Opcode::Unreachable)] }

    /// Discards a fragment.
    Kill = "spirv.Kill" () { traits: TERMINATOR, syntax: "attr-dict", interfaces: &[&Instruction::Core(Opcode::Kill)] }
}

impl Switch {
    /// Creates a switch that passes no values yet, from each case's bits and block.
    pub fn with_cases(b: &mut Builder, selector: Value, default: Block, cases: &[(u64, Block)]) -> Switch {
        let targets: Vec<_> = cases.iter().map(|case| case.1).collect();
        let switch = Switch::build(b, selector, &[], &[], Ints::from_elem(0, cases.len()), default, &targets);
        let ty = b.ty(selector);
        if let Some(literals) = literals_attr(b, ty, cases.iter().map(|case| case.0.into()).collect()) {
            b.set_attr(switch, key!("literals"), literals);
        }
        switch
    }

    /// The bits of each case's literal, zero-extended.
    pub fn case_bits(self, m: &Module) -> impl Iterator<Item = u64> {
        let literals = self.literals(m).and_then(|attr| m.as_dense(attr));
        (0..m.successors(self).len() - 1).filter_map(move |index| Some(literals?.bits(index) as u64))
    }
}

pub(super) fn literals_attr(m: &mut Module, selector: Type, bits: Vec<u128>) -> Option<Attr> {
    let ty = (!bits.is_empty()).then(|| m.vector_type(&[bits.len() as i64], selector))?;
    Some(m.dense_attr(ty, bits))
}

/// Checks what selections and loops share, and returns their blocks.
fn verify_construct(m: &Module, op: Op) -> Result<Vec<Block>> {
    verify_in_function(m, op)?;
    let blocks: Vec<_> = m.blocks(m.region(op, 0)).collect();
    let Some((&last, others)) = blocks.split_last() else {
        ensure!(m, op, m.results(op).is_empty(), "has results but no body");
        return Ok(blocks);
    };
    let merge = m.first_op(last).filter(|&first| m.is::<Merge>(first));
    let merge = merge
        .ok_or_else(|| m.op_error(op, "last block must be the merge block with only one 'spirv.mlir.merge' op"))?;
    let merges_early = others.iter().any(|&block| m.last_op(block).is_some_and(|end| m.is::<Merge>(end)));
    ensure!(m, op, !merges_early, "should not have 'spirv.mlir.merge' op outside the merge block");
    ensure!(
        m,
        op,
        m.operand_types(merge) == m.result_types(op),
        "must have the result types that its 'spirv.mlir.merge' gives"
    );
    ensure!(m, op, !others.is_empty(), "must have a header block");
    ensure!(m, op, m.arguments(others[0]).is_empty(), "entry block must have no arguments");
    Ok(blocks)
}

fn verify_selection(m: &Module, op: Op) -> Result<()> {
    verify_construct(m, op).map(drop)
}

fn verify_loop(m: &Module, op: Op) -> Result<()> {
    let blocks = verify_construct(m, op)?;
    let [entry, header, .., latch, _] = blocks[..] else {
        ensure!(m, op, blocks.is_empty(), "requires an entry block, a loop header block and a loop continue block");
        return Ok(());
    };
    let only_branches = m.first_op(entry).and_then(|it| m.cast::<Branch>(it)).is_some_and(|it| it.target(m) == header);
    ensure!(m, op, only_branches, "entry block must only have one 'spirv.Branch' op to the second block");
    ensure!(
        m,
        op,
        m.block_successors(latch).contains(&header),
        "second to last block must be the loop continue block that branches to the loop header block"
    );
    ensure!(
        m,
        op,
        m.predecessors(header).all(|from| from == entry || from == latch),
        "can only have the entry and loop continue block branching to the loop header block"
    );
    Ok(())
}

fn verify_conditional(m: &Module, op: BranchConditional) -> Result<()> {
    if let Some(weights) = op.branch_weights(m) {
        ensure!(m, op, weights.len() == 2, "must have exactly two branch weights");
        ensure!(m, op, weights != [0, 0], "branch weights cannot both be zero");
    }
    verify_in_function(m, op.0)
}

fn verify_switch(m: &Module, op: Switch) -> Result<()> {
    let (cases, segments) = (m.successors(op).len() - 1, op.case_operand_segments(m));
    let literals = op.literals(m).and_then(|attr| m.as_dense(attr)).map(|dense| dense.ty);
    let same_type = literals.is_none_or(|ty| m.element_type(ty) == m.ty(op.selector(m)));
    ensure!(m, op, same_type, "'selector' type should match literals type");
    let count = literals.and_then(|ty| m.element_count(ty)).unwrap_or(0);
    ensure!(m, op, count == cases as i64, "number of literals ({count}) should match number of targets ({cases})");
    let covers =
        segments.iter().all(|&it| it >= 0) && segments.iter().sum::<i64>() == m.operand_range(op.0, 2).len() as i64;
    ensure!(
        m,
        op,
        covers && segments.len() == cases,
        "'case_operand_segments' must divide the operands among the targets"
    );
    verify_in_function(m, op.0)
}

fn verify_call(m: &Module, op: FunctionCall, symbols: &mut SymbolTables) -> Result<()> {
    let name = m.str(op.callee(m));
    let callee = symbols.lookup(m, op.0, &[op.callee(m)]).and_then(|symbol| m.cast::<Func>(symbol));
    let callee =
        callee.ok_or_else(|| m.op_error(op, format!("callee function '{name}' not found in nearest symbol table")))?;
    let signature = m.as_function(callee.function_type(m));
    let fits = signature.is_some_and(|it| it.inputs == m.operand_types(op) && it.results == m.result_types(op));
    ensure!(m, op, fits, "does not match the type of '{name}', which is {}", m.show(callee.function_type(m)));
    Ok(())
}

fn verify_return(m: &Module, op: Op) -> Result<()> {
    let Some(function) = m.cast::<Func>(enclosing_function(m, op)?) else { return Ok(()) };
    let fits = m.as_function(function.function_type(m)).is_some_and(|it| it.results == m.operand_types(op));
    ensure!(m, op, fits, "does not return what a function of type {} must", m.show(function.function_type(m)));
    Ok(())
}

fn verify_unreachable(m: &Module, op: Op) -> Result<()> {
    let in_entry_block = m.parent_block(op).is_some_and(|block| m.prev_block(block).is_none());
    ensure!(m, op, !in_entry_block, "cannot be used in reachable block");
    verify_in_function(m, op)
}
