//! Instructions on matrices and cooperative matrices.

use super::*;

enum_attr! {
    /// How a cooperative matrix lies in memory.
    pub enum MatrixLayout: Angled("spirv.coop_matrix_layout_khr") {
        RowMajor = 0 "RowMajor", ColumnMajor = 1 "ColumnMajor",
    }
}

flags_attr! {
    /// How a product of cooperative matrices reads its integers.
    pub struct MatrixOperands: Angled("spirv.cooperative_matrix_operands_khr") separated by "|" {
        NONE = 0 "None", A_SIGNED = 1 "ASigned", B_SIGNED = 2 "BSigned", C_SIGNED = 4 "CSigned",
        RESULT_SIGNED = 8 "ResultSigned", SATURATING = 16 "AccSat",
    }
}

instructions! {
    /// The matrix with rows and columns swapped.
    [(matrix: MATRIX) -> (result: MATRIX)] { traits: PURE, syntax: ARROW, verify: verify_transpose }
    { Transpose = "spirv.Transpose" }

    /// Each element times one scalar.
    [(matrix: ANY_MATRIX, scalar: REAL) => (result: ANY_MATRIX)]
    { traits: PURE, syntax: "operands attr-dict `:` type($matrix) `,` type($scalar)",
      relations: &[Relation::Same(&["matrix", "result"]), Relation::Derived("matrix", "scalar", element_of)] }
    { MatrixTimesScalar = "spirv.MatrixTimesScalar" }

    /// The product with a column.
    [(matrix: MATRIX, vector: REAL_VECTOR) -> (result: REAL_VECTOR)]
    { traits: PURE, syntax: ARROW, verify: verify_product }
    { MatrixTimesVector = "spirv.MatrixTimesVector" }

    /// The product of a row and a matrix.
    [(vector: REAL_VECTOR, matrix: MATRIX) -> (result: REAL_VECTOR)]
    { traits: PURE, syntax: ARROW, verify: verify_product }
    { VectorTimesMatrix = "spirv.VectorTimesMatrix" }

    /// The product of two matrices.
    [(left: MATRIX, right: MATRIX) -> (result: MATRIX)] { traits: PURE, syntax: ARROW, verify: verify_product }
    { MatrixTimesMatrix = "spirv.MatrixTimesMatrix" }

    /// The product of a column and a row. MLIR 22 lacks this op.
    [(column: REAL_VECTOR, row: REAL_VECTOR) -> (result: MATRIX)]
    { traits: PURE, syntax: ARROW, verify: verify_product }
    { OuterProduct = "spirv.OuterProduct" }

    /// How many elements of a cooperative matrix each invocation holds.
    [() => (result: I32) attrs(cooperative_matrix_type: TypeAttr)]
    { traits: PURE, syntax: "attr-dict `:` $cooperative_matrix_type", verify: verify_length }
    { KhrCooperativeMatrixLength = "spirv.KHR.CooperativeMatrixLength" Core(CooperativeMatrixLengthKHR) }

    /// Reads a cooperative matrix.
    [(pointer: POINTER, stride: INT) -> (result: COOPERATIVE_MATRIX) attrs(matrix_layout: MatrixLayout)
     optional(memory_operand: EnumAttr<MemoryAccess>, alignment: Alignment)]
    { traits: READS, verify: verify_transfer,
      syntax: "$pointer `,` $stride `,` $matrix_layout (`,` $memory_operand^)? (`,` $alignment^)? attr-dict \
               `:` type(operands) `->` type($result)" }
    { KhrCooperativeMatrixLoad = "spirv.KHR.CooperativeMatrixLoad" Core(CooperativeMatrixLoadKHR) }

    /// Writes a cooperative matrix.
    [(pointer: POINTER, object: COOPERATIVE_MATRIX, stride: INT) attrs(matrix_layout: MatrixLayout)
     optional(memory_operand: EnumAttr<MemoryAccess>, alignment: Alignment)]
    { traits: WRITES, verify: verify_transfer,
      syntax: "$pointer `,` $object `,` $stride `,` $matrix_layout (`,` $memory_operand^)? (`,` $alignment^)? \
               attr-dict `:` type(operands)" }
    { KhrCooperativeMatrixStore = "spirv.KHR.CooperativeMatrixStore" Core(CooperativeMatrixStoreKHR) }

    /// `a * b + c`
    [(a: COOPERATIVE_MATRIX, b: COOPERATIVE_MATRIX, c: COOPERATIVE_MATRIX) => (result: COOPERATIVE_MATRIX)
     optional(matrix_operands: MatrixOperands)]
    { traits: PURE, relations: &[Relation::Same(&["c", "result"])], verify: verify_mul_add,
      syntax: "$a `,` $b `,` $c (`,` $matrix_operands^)? attr-dict `:` type($a) `,` type($b) `->` type($c)" }
    { KhrCooperativeMatrixMulAdd = "spirv.KHR.CooperativeMatrixMulAdd" Core(CooperativeMatrixMulAddKHR) }
}

pub(super) fn element_of(m: &mut Module, matrix: Type) -> Option<Type> {
    Some(m.element_type(component_type(m, matrix, 0)?))
}

/// The element type, rows and columns of a matrix, or of a vector as one column.
pub(super) fn dimensions(m: &Module, ty: Type) -> (Type, i64, i64) {
    let MatrixType { column, columns } = m.type_as(ty).copied().unwrap_or(MatrixType { column: ty, columns: 1 });
    (m.element_type(column), lanes(m, column), columns.into())
}

fn transposed((element, rows, columns): (Type, i64, i64)) -> (Type, i64, i64) {
    (element, columns, rows)
}

fn verify_transpose(m: &Module, op: Op) -> Result<()> {
    let fits = transposed(dimensions(m, operand_type(m, op, 0))) == dimensions(m, result_type(m, op));
    ensure!(
        m,
        op,
        fits,
        "result must have the operand's element type, with its rows as columns and its columns as rows"
    );
    Ok(())
}

fn verify_product(m: &Module, op: Op) -> Result<()> {
    let [mut left, mut right, mut result] =
        [operand_type(m, op, 0), operand_type(m, op, 1), result_type(m, op)].map(|ty| dimensions(m, ty));
    match m.kind(op) {
        VectorTimesMatrix::KIND => (left, result) = (transposed(left), transposed(result)),
        OuterProduct::KIND => right = transposed(right),
        _ => {}
    }
    ensure!(m, op, left.0 == right.0 && left.0 == result.0, "needs one element type for its operands and result");
    ensure!(m, op, left.2 == right.1, "left operand has {} columns, but right operand has {} rows", left.2, right.1);
    ensure!(
        m,
        op,
        (result.1, result.2) == (left.1, right.2),
        "result must have {} rows and {} columns",
        left.1,
        right.2
    );
    Ok(())
}

fn verify_length(m: &Module, op: KhrCooperativeMatrixLength) -> Result<()> {
    ensure!(m, op, (COOPERATIVE_MATRIX.accepts)(m, op.cooperative_matrix_type(m)), "needs a cooperative matrix type");
    Ok(())
}

fn verify_transfer(m: &Module, op: Op) -> Result<()> {
    ensure!(
        m,
        op,
        (LANES.accepts)(m, pointer(m, m.operand(op, 0)).pointee),
        "pointer must point to a scalar or vector type"
    );
    let access = m.slot_value::<EnumAttr<MemoryAccess>>(op, 1);
    let unfit = if m.is::<KhrCooperativeMatrixLoad>(op) {
        MemoryAccess::MAKE_POINTER_AVAILABLE
    } else {
        MemoryAccess::MAKE_POINTER_VISIBLE
    };
    ensure!(
        m,
        op,
        !access.is_some_and(|it| it.contains(unfit)),
        "not compatible with memory operand '{}'",
        unfit.name()
    );
    verify_alignment(m, op, 1)
}

fn verify_mul_add(m: &Module, op: KhrCooperativeMatrixMulAdd) -> Result<()> {
    let matrices = m.operands(op).iter().filter_map(|&it| m.type_as::<CooperativeMatrixType>(m.ty(it)));
    let [a, b, c] = matrices.collect::<Vec<_>>()[..] else { unreachable!("the declaration asks for three") };
    let in_order = [a.usage, b.usage, c.usage] == MatrixUse::ALL;
    ensure!(m, op, in_order, "operands must be of use 'MatrixA', 'MatrixB' and 'MatrixAcc'");
    ensure!(m, op, a.scope == b.scope && b.scope == c.scope, "matrix scope mismatch");
    ensure!(m, op, (a.rows, a.columns, b.columns) == (c.rows, b.rows, c.columns), "matrix size mismatch");
    let all_integers = [a, b, c].iter().all(|it| m.is_integer(it.element));
    ensure!(
        m,
        op,
        all_integers || op.matrix_operands(m).is_none(),
        "Matrix Operands require all matrix element types to be Integer Types"
    );
    Ok(())
}
