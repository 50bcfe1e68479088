//! Constants, and specialization constants, whose values may change before a module runs.

use super::*;

ops! {
    OPS;

    /// A scalar, vector or array. A binary has it at module level.
    Constant = "spirv.Constant" () -> (constant: VALUE) attrs(value: AnyAttr)
        { traits: PURE | CONSTANT, parse: syntax::parse_constant, print: syntax::print_constant, names: name_constant,
          verify: verify_constant }

    /// A composite with one constant in every place.
    ExtConstantCompositeReplicate = "spirv.EXT.ConstantCompositeReplicate" () -> (replicated_constant: COMPOSITE)
        attrs(value: AnyAttr)
        { traits: PURE, syntax: "` ` `[` $value `]` `:` type($replicated_constant) attr-dict",
          verify: verify_replicate }

    /// A scalar that the user of the module may set through its `spec_id` decoration.
    SpecConstant = "spirv.SpecConstant" () attrs(sym_name: SymbolNameAttr, default_value: TypedAttr)
        { traits: SYMBOL, parse: syntax::parse_spec_constant, print: syntax::print_spec_constant,
          verify: verify_spec_constant }

    /// A composite of specialization constants.
    SpecConstantComposite = "spirv.SpecConstantComposite" ()
        attrs(sym_name: SymbolNameAttr, ty = "type": TypeAttr, constituents: ArrayOf<FlatSymbolRefAttr>)
        { traits: SYMBOL | NO_ATTR_DICT, parse: syntax::parse_spec_composite, print: syntax::print_spec_composite,
          verify: verify_in_module, verify_symbols: verify_spec_composite }

    /// A composite with one specialization constant in every place.
    ExtSpecConstantCompositeReplicate = "spirv.EXT.SpecConstantCompositeReplicate" ()
        attrs(sym_name: SymbolNameAttr, ty = "type": TypeAttr, constituent: FlatSymbolRefAttr)
        { traits: SYMBOL, syntax: "$sym_name ` ` `(` $constituent `)` `:` $ty attr-dict",
          verify: verify_in_module, verify_symbols: verify_spec_replicate }

    /// A specialization constant that one instruction computes from others, and that a type can name as its length.
    /// `default_value` is what it comes to unless any is set. MLIR 22 lacks this op.
    SpecConstantExpression = "spirv.SpecConstantExpression" ()
        attrs(sym_name: SymbolNameAttr, instruction: StrAttr, arguments: ArrayOf<FlatSymbolRefAttr>,
            literals: ArrayOf<I32Attr>, default_value: TypedAttr)
        { traits: SYMBOL, syntax: "$sym_name `=` $instruction $arguments $literals `default` $default_value attr-dict",
          verify: verify_in_module, verify_symbols: verify_spec_expression }

    /// The value of a specialization constant.
    ReferenceOf = "spirv.mlir.referenceof" () -> (reference: VALUE) attrs(spec_const: FlatSymbolRefAttr)
        { traits: PURE, syntax: "$spec_const attr-dict `:` type($reference)", verify_symbols: verify_reference }

    /// The result of one op on constants, which is computed when the module is specialized.
    SpecConstantOperation = "spirv.SpecConstantOperation" () -> (result: ANY) regions(body: SINGLE_BLOCK)
        { traits: PURE, parse: syntax::parse_spec_operation, print: syntax::print_spec_operation,
          verify: verify_spec_operation }

    /// Ends a `spirv.SpecConstantOperation`.
    Yield = "spirv.mlir.yield" (operand: ANY)
        { traits: PURE | TERMINATOR, parents: &["spirv.SpecConstantOperation"],
          syntax: "attr-dict $operand `:` type($operand)" }
}

/// Whether a value is a constant, be it one that specialization may change.
pub fn is_constant(m: &Module, value: Value) -> bool {
    m.defining_op(value).is_some_and(|op| {
        matches!(
            m.kind(op),
            Constant::KIND | ReferenceOf::KIND | SpecConstantOperation::KIND | ExtConstantCompositeReplicate::KIND
        )
    })
}

/// The type of a symbol that is a specialization constant, scalar or composite.
pub fn spec_constant_type(m: &Module, symbol: Op) -> Option<Type> {
    match m.kind(symbol) {
        SpecConstant::KIND => m.attr_type(SpecConstant(symbol).default_value(m)),
        SpecConstantExpression::KIND => m.attr_type(SpecConstantExpression(symbol).default_value(m)),
        SpecConstantComposite::KIND => Some(SpecConstantComposite(symbol).ty(m)),
        ExtSpecConstantCompositeReplicate::KIND => Some(ExtSpecConstantCompositeReplicate(symbol).ty(m)),
        _ => None,
    }
}

pub(in crate::spirv) fn build_constant(b: &mut Builder, value: Attr, ty: Type) -> Option<Value> {
    (is_spirv_type(b, ty) && is_value_of(b, value, ty)).then(|| Constant::build(b, value, ty).constant(b))
}

fn name_constant(m: &Module, op: Constant, hints: &mut NameHints) {
    let (result, value) = (op.constant(m), op.value(m));
    let ty = m.ty(result);
    let name = match *m.attr_data(value) {
        AttrData::Integer { .. } if m.int_width(ty) == Some(1) => (m.scalar_bits(value) != Some(0)).to_string(),
        AttrData::Integer { value, .. } => format!("cst{value}_{}", m.show(ty)),
        _ if m.is_float(ty) => format!("cst_{}", m.show(ty)),
        _ if m.as_vector(ty).is_some() => format!("cst_vec_{}x{}", lanes(m, ty), m.show(m.element_type(ty))),
        _ => "cst".into(),
    };
    hints.suggest(result, name);
}

/// The scalar type and the count of scalars in arrays, however nested.
fn flattened(m: &Module, ty: Type) -> Option<(Type, i64)> {
    if m.is_scalar(ty) {
        return Some((ty, 1));
    }
    let &ArrayType { element, count, .. } = m.type_as(ty)?;
    let (scalar, each) = flattened(m, element)?;
    Some((scalar, each.checked_mul(count.into())?))
}

/// Whether an attribute is a value of a type.
pub fn is_value_of(m: &Module, value: Attr, ty: Type) -> bool {
    match m.attr_data(value) {
        AttrData::Integer { ty: own, .. } | AttrData::Float { ty: own, .. } => *own == ty,
        AttrData::Dense(DenseElements { ty: own, .. }) | AttrData::Sparse { ty: own, .. } => {
            let matrix = m.type_as::<CooperativeMatrixType>(ty).filter(|_| m.splat_bits(value).is_some());
            let is_array = m.type_as::<ArrayType>(ty).is_some();
            *own == ty
                || matrix.is_some_and(|matrix| matrix.element == m.element_type(*own))
                || is_array
                    && m.element_count(*own)
                        .is_some_and(|count| flattened(m, ty) == Some((m.element_type(*own), count)))
        }
        AttrData::Array(elements) => m.type_as::<ArrayType>(ty).is_some_and(|array| {
            elements.len() == array.count as usize
                && elements.iter().all(|&element| is_value_of(m, element, array.element))
        }),
        _ => false,
    }
}

/// One component of the value of a vector or array constant.
pub fn component_of(m: &mut Module, value: Attr, ty: Type, index: u32) -> Option<Attr> {
    let (component, index) = (component_type(m, ty, index)?, index as usize);
    let Some(dense) = m.as_dense(value).cloned() else { return m.as_array(value)?.get(index).copied() };
    match flattened(m, component)? {
        (scalar, _) if scalar == component => Some(m.scalar_attr(scalar, dense.bits(index))),
        (scalar, count) => {
            let (part, stored) = (m.tensor_type(&[count], scalar), if dense.is_splat() { 1 } else { count as usize });
            Some(m.dense_attr(part, (0..stored).map(|at| dense.bits(index * stored + at))))
        }
    }
}

fn verify_constant(m: &Module, op: Constant) -> Result<()> {
    let ty = m.ty(op.constant(m));
    ensure!(m, op, is_value_of(m, op.value(m), ty), "result type ({}) does not match the value", m.show(ty));
    Ok(())
}

fn verify_replicate(m: &Module, op: ExtConstantCompositeReplicate) -> Result<()> {
    let mut components = std::iter::successors(Some(result_type(m, op.0)), |&ty| component_type(m, ty, 0)).skip(1);
    ensure!(
        m,
        op,
        components.any(|ty| is_value_of(m, op.value(m), ty)),
        "expected a value of the type of the result's components"
    );
    Ok(())
}

fn verify_spec_constant(m: &Module, op: SpecConstant) -> Result<()> {
    let is_negative = m.attr(op, key!("spec_id")).and_then(|id| m.as_int(id)).is_some_and(|id| id < 0);
    ensure!(m, op, !is_negative, "SpecId cannot be negative");
    let fits =
        spec_constant_type(m, op.0).is_some_and(|ty| is_scalar(m, ty) && is_value_of(m, op.default_value(m), ty));
    ensure!(m, op, fits, "default value can only be a bool, or an integer or float of a width that SPIR-V has");
    verify_in_module(m, op.0)
}

fn verify_refers_to(m: &Module, op: Op, symbols: &mut SymbolTables, name: Name, expected: Option<Type>) -> Result<()> {
    let found = symbols.lookup(m, op, &[name]).and_then(|symbol| spec_constant_type(m, symbol));
    ensure!(
        m,
        op,
        found.is_some(),
        "expected @{} to be a spirv.SpecConstant or spirv.SpecConstantComposite",
        m.str(name)
    );
    ensure!(m, op, found == expected, "type mismatch with the specialization constant @{}", m.str(name));
    Ok(())
}

fn verify_spec_composite(m: &Module, op: SpecConstantComposite, symbols: &mut SymbolTables) -> Result<()> {
    let (ty, constituents) = (op.ty(m), op.constituents(m));
    ensure!(m, op, (COMPOSITE.accepts)(m, ty), "result type must be a composite type");
    ensure!(m, op, component_count(m, ty) == Some(constituents.len() as u32), "has incorrect number of operands");
    (0..)
        .zip(constituents)
        .try_for_each(|(index, name)| verify_refers_to(m, op.0, symbols, name, component_type(m, ty, index)))
}

fn verify_spec_replicate(m: &Module, op: ExtSpecConstantCompositeReplicate, symbols: &mut SymbolTables) -> Result<()> {
    ensure!(m, op, (COMPOSITE.accepts)(m, op.ty(m)), "result type must be a composite type");
    verify_refers_to(m, op.0, symbols, op.constituent(m), component_type(m, op.ty(m), 0))
}

impl SpecConstantExpression {
    /// The instruction, if it is one that `OpSpecConstantOp` may hold.
    pub fn opcode(self, m: &Module) -> Option<Opcode> {
        let def = crate::spirv::DIALECT.all_ops().find(|def| def.name == m.str(self.instruction(m)))?;
        match def.interface() {
            Some(&Instruction::Core(opcode)) if is_specializable(def.kind) => Some(opcode),
            _ => None,
        }
    }
}

fn verify_spec_expression(m: &Module, op: SpecConstantExpression, symbols: &mut SymbolTables) -> Result<()> {
    ensure!(m, op, op.opcode(m).is_some(), "needs an instruction that specialization can compute");
    let ty = spec_constant_type(m, op.0).filter(|&ty| (LANES.accepts)(m, ty));
    ensure!(
        m,
        op,
        ty.is_some_and(|ty| is_value_of(m, op.default_value(m), ty)),
        "needs a scalar or a vector as its default"
    );
    for name in op.arguments(m) {
        let is_constant = symbols.lookup(m, op.0, &[name]).is_some_and(|it| spec_constant_type(m, it).is_some());
        ensure!(m, op, is_constant, "expected @{} to be a specialization constant", m.str(name));
    }
    Ok(())
}

fn verify_reference(m: &Module, op: ReferenceOf, symbols: &mut SymbolTables) -> Result<()> {
    verify_refers_to(m, op.0, symbols, op.spec_const(m), Some(result_type(m, op.0)))
}

/// Whether `OpSpecConstantOp` may hold this kind of op in a shader.
pub fn is_specializable(kind: OpKind) -> bool {
    macro_rules! any_of {
        ($($op:ident)*) => { matches!(kind, $($op::KIND)|*) };
    }
    any_of!(
        IAdd ISub IMul SDiv UDiv SMod SRem UMod SNegate Not BitwiseAnd BitwiseOr BitwiseXor ShiftLeftLogical
        ShiftRightArithmetic ShiftRightLogical SConvert UConvert FConvert QuantizeToF16 CompositeExtract CompositeInsert
        VectorShuffle IEqual INotEqual SLessThan SLessThanEqual SGreaterThan SGreaterThanEqual ULessThan ULessThanEqual
        UGreaterThan UGreaterThanEqual LogicalAnd LogicalOr LogicalEqual LogicalNotEqual LogicalNot Select
    )
}

fn verify_spec_operation(m: &Module, op: SpecConstantOperation) -> Result<()> {
    let [inner, end] = m.children(op).collect::<Vec<_>>()[..] else {
        return Err(m.op_error(op, "expected exactly 2 nested ops"));
    };
    ensure!(m, op, is_specializable(m.kind(inner)), "invalid enclosed op");
    ensure!(
        m,
        op,
        m.operands(inner).iter().all(|&it| is_constant(m, it)),
        "invalid operand, must be defined by a constant operation"
    );
    let yields_it = m.cast::<Yield>(end).is_some_and(|end| end.operand(m) == m.result(inner, 0));
    ensure!(
        m,
        op,
        yields_it && result_type(m, inner) == result_type(m, op.0),
        "must yield the result of the enclosed op"
    );
    verify_in_function(m, op.0)
}
