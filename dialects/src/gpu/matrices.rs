//! Matrices that the lanes of a subgroup hold and multiply together.

use spirula_ir::prelude::*;

use crate::memref::NUMBER;

/// Which operand of `c + a * b` a matrix is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum MmaOperand {
    /// The left factor.
    A,
    /// The right factor.
    B,
    /// The addend, and the result.
    C,
}

const OPERAND_NAMES: [(MmaOperand, &str); 3] = [(MmaOperand::A, "AOp"), (MmaOperand::B, "BOp"), (MmaOperand::C, "COp")];

/// `!gpu.mma_matrix<16x16xf16, "AOp">`: a matrix that is spread over the lanes of a subgroup.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct MmaMatrix {
    /// The rows and the columns.
    pub shape: [i64; 2],
    /// The type of the elements.
    pub element: Type,
    /// What it can be used as.
    pub operand: MmaOperand,
}

fn is_signed_or_unsigned_byte(m: &Module, ty: Type) -> bool {
    m.int_width(ty) == Some(8) && !m.is_signless(ty)
}

impl DialectType for MmaMatrix {
    const NAME: &'static str = "gpu.mma_matrix";

    fn parse(p: &mut Parser) -> Result<MmaMatrix> {
        let start = p.loc();
        let (shape, element, name) =
            p.within("<", ">", |p| Ok((p.dimensions()?, p.ty()?, p.expect(",").and_then(|()| p.string())?)))?;
        let invalid = |message| Diagnostic::error(start, message);
        let operand = OPERAND_NAMES.iter().find(|(_, known)| *known == p.str(name));
        let &(operand, _) = operand.ok_or_else(|| invalid("operand expected to be one of AOp, BOp or COp"))?;
        let shape = <[i64; 2]>::try_from(&shape[..]).ok().filter(|shape| !shape.contains(&DYNAMIC));
        let shape = shape.ok_or_else(|| invalid("MMAMatrixType must have exactly two dimensions"))?;
        let is_valid = matches!(element, Type::F16 | Type::F32 | Type::F64)
            || p.is_integer(element) && p.int_width(element) == Some(32);
        if !is_valid && !is_signed_or_unsigned_byte(p, element) {
            return Err(invalid("MMAMatrixType elements must be SI8, UI8, I32, F16, F32, or F64"));
        }
        Ok(MmaMatrix { shape, element, operand })
    }

    fn print(&self, p: &mut Printer) {
        p.write("<");
        p.dimensions(&self.shape);
        p.ty(self.element);
        write!(p, ", \"{}\">", OPERAND_NAMES[self.operand as usize].1);
    }
}

enum_attr! {
    /// What `gpu.subgroup_mma_elementwise` does to each element.
    pub enum MmaElementwiseOp: Bare("gpu.mma_element_wise") {
        AddF = 0 "addf", MulF = 1 "mulf", SubF = 2 "subf", MaxF = 3 "maxf", MinF = 4 "minf", DivF = 5 "divf",
        AddI = 6 "addi", MulI = 7 "muli", SubI = 8 "subi", DivS = 9 "divs", DivU = 10 "divu",
        NegateF = 11 "negatef", NegateS = 12 "negates", ExtF = 13 "extf",
    }
}

const MATRIX: TypeConstraint = TypeConstraint::new("an MMA matrix", |m, ty| m.type_as::<MmaMatrix>(ty).is_some());
const STORAGE: TypeConstraint =
    TypeConstraint::new("a memref of i8, i32, f16, f32, f64 or 1-D vectors of them", |m, ty| {
        let lane = m.as_memref(ty).map(|memref| match m.as_vector(memref.element) {
            Some(vector) if vector.shape.len() == 1 => vector.element,
            _ => memref.element,
        });
        matches!(lane, Some(Type::I8 | Type::I32 | Type::F16 | Type::F32 | Type::F64))
    });

fn element_of(m: &mut Module, matrix: Type) -> Option<Type> {
    m.type_as::<MmaMatrix>(matrix).map(|matrix| matrix.element)
}

ops! {
    OPS;

    /// Reads a matrix whose rows start `lead_dimension` elements apart.
    SubgroupMmaLoadMatrix = "gpu.subgroup_mma_load_matrix" (src_memref: STORAGE, indices[*]: INDEX) -> (res: MATRIX)
        attrs(lead_dimension = "leadDimension": IndexAttr) flags(transpose)
        { traits: READS, syntax: "$src_memref `[` $indices `]` attr-dict `:` type($src_memref) `->` type($res)",
          verify: |m, op: SubgroupMmaLoadMatrix| verify_rows_are_contiguous(m, op.0, op.src_memref(m)) }

    /// Writes a matrix, with its rows `lead_dimension` elements apart.
    SubgroupMmaStoreMatrix = "gpu.subgroup_mma_store_matrix" (src: MATRIX, dst_memref: STORAGE, indices[*]: INDEX)
        attrs(lead_dimension = "leadDimension": IndexAttr) flags(transpose)
        { traits: WRITES,
          syntax: "$src `,` $dst_memref `[` $indices `]` attr-dict `:` type($src) `,` type($dst_memref)",
          verify: verify_store }

    /// `op_c + op_a * op_b`
    SubgroupMmaCompute = "gpu.subgroup_mma_compute" (op_a: MATRIX, op_b: MATRIX, op_c: MATRIX) => (res: MATRIX)
        flags(a_transpose, b_transpose)
        { traits: PURE, relations: &[Relation::Same(&["op_c", "res"])],
          syntax: "$op_a `,` $op_b `,` $op_c attr-dict `:` type($op_a) `,` type($op_b) `->` type($res)",
          verify: verify_compute }

    /// A matrix whose elements are all `value`.
    SubgroupMmaConstantMatrix = "gpu.subgroup_mma_constant_matrix" (value: SCALAR) -> (res: MATRIX)
        { traits: PURE, relations: &[Relation::Derived("res", "value", element_of)],
          syntax: "$value attr-dict `:` type($res)" }

    /// One of the elements that this lane holds.
    SubgroupMmaExtractThreadLocal = "gpu.subgroup_mma_extract_thread_local" (matrix: MATRIX, indices[*]: INDEX)
        => (res: NUMBER)
        { traits: PURE, relations: &[Relation::Derived("matrix", "res", element_of)],
          syntax: "$matrix `[` $indices `]` attr-dict `:` type($matrix) `->` type($res)" }

    /// The matrix with one of the elements that this lane holds replaced.
    SubgroupMmaInsertThreadLocal = "gpu.subgroup_mma_insert_thread_local" (value: NUMBER, matrix: MATRIX,
        indices[*]: INDEX)
        -> (res: MATRIX)
        { traits: PURE, relations: &[Relation::Derived("matrix", "value", element_of)],
          syntax: "$value `,` $matrix `[` $indices `]` attr-dict `:` type($value) `,` type($matrix) `->` type($res)" }

    /// Applies an operation to the matrices' elements at each position.
    SubgroupMmaElementwise = "gpu.subgroup_mma_elementwise" (args[*]: MATRIX) -> (res: MATRIX)
        attrs(op_type = "opType": MmaElementwiseOp)
        { traits: PURE, syntax: "` ` $op_type $args attr-dict `:` functional-type($args, $res)" }
}

/// False if a module never had a matrix. It looks at no op.
pub fn may_have_matrices(m: &Module) -> bool {
    m.may_contain(SubgroupMmaLoadMatrix::KIND) || m.may_contain(SubgroupMmaConstantMatrix::KIND)
}

/// A load or a store of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct MatrixTransfer {
    /// What it moves.
    pub value: Value,
    /// Which operand the memref is. Its indices follow it.
    pub position: usize,
    /// The elements from one line to the next.
    pub lead: i64,
    /// Whether the lines are columns, and not rows.
    pub is_transposed: bool,
}

impl MatrixTransfer {
    /// The attribute that holds [`lead`](Self::lead).
    pub const LEAD: Key = Key::new("leadDimension");

    /// `None` for any other op.
    pub fn of(m: &Module, op: Op) -> Option<Self> {
        let (value, position) = match m.kind(op) {
            SubgroupMmaLoadMatrix::KIND => (m.result(op, 0), 0),
            SubgroupMmaStoreMatrix::KIND => (m.operand(op, 0), 1),
            _ => return None,
        };
        let lead = m.attr_value::<IndexAttr>(op, Self::LEAD)?;
        Some(Self { value, position, lead, is_transposed: m.attr(op, key!("transpose")).is_some() })
    }

    /// The type of what it moves.
    pub fn matrix(&self, m: &Module) -> MmaMatrix {
        matrix(m, self.value)
    }

    /// How many lines it moves, and the length of each.
    pub fn lines(&self, m: &Module) -> [i64; 2] {
        let [rows, columns] = self.matrix(m).shape;
        if self.is_transposed { [columns, rows] } else { [rows, columns] }
    }
}

impl SubgroupMmaElementwise {
    /// Whether it has as many operands as its operation takes, all like its result, with elements that it can compute
    /// on. MLIR verifies none of that.
    pub fn is_well_formed(self, m: &Module) -> bool {
        use MmaElementwiseOp::*;
        let (operation, result) = (self.op_type(m), matrix(m, self.res(m)));
        let is_on_floats = matches!(operation, AddF | MulF | SubF | MaxF | MinF | DivF | NegateF | ExtF);
        let is_like_result = |&operand: &Value| {
            let own = matrix(m, operand);
            (own.shape, own.operand) == (result.shape, result.operand)
                && (own.element == result.element || operation == ExtF && m.is_float(own.element))
        };
        m.operands(self).len() == if matches!(operation, NegateF | NegateS | ExtF) { 1 } else { 2 }
            && m.is_float(result.element) == is_on_floats
            && m.operands(self).iter().all(is_like_result)
    }
}

fn matrix(m: &Module, value: Value) -> MmaMatrix {
    *m.type_as(m.ty(value)).expect("the declaration asks for a matrix")
}

fn verify_rows_are_contiguous(m: &Module, op: Op, buffer: Value) -> Result<()> {
    let is_contiguous =
        crate::shapes::strides(m, m.ty(buffer)).is_some_and(|layout| layout.strides.last().is_none_or(|&it| it == 1));
    ensure!(m, op, is_contiguous, "expected the memref's most minor dim to have unit stride");
    Ok(())
}

fn verify_store(m: &Module, op: SubgroupMmaStoreMatrix) -> Result<()> {
    verify_rows_are_contiguous(m, op.0, op.dst_memref(m))?;
    ensure!(
        m,
        op,
        matrix(m, op.src(m)).operand == MmaOperand::C,
        "expected the matrix being stored to have 'COp' operand type"
    );
    Ok(())
}

fn verify_compute(m: &Module, op: SubgroupMmaCompute) -> Result<()> {
    let [a, b, c] = [op.op_a(m), op.op_b(m), op.op_c(m)].map(|value| matrix(m, value));
    let is_in_order = [a.operand, b.operand, c.operand] == OPERAND_NAMES.map(|(operand, _)| operand);
    ensure!(m, op, is_in_order, "operands must be in the order AOp, BOp, COp");
    let has_valid_elements =
        [a, b].iter().all(|factor| m.int_width(factor.element) != Some(32)) && m.int_width(c.element) != Some(8);
    ensure!(m, op, has_valid_elements, "expects factors of bytes or floats, and an addend of i32 or floats");
    let shapes_fit = a.shape[1] == b.shape[0] && c.shape == [a.shape[0], b.shape[1]];
    ensure!(m, op, shapes_fit, "operand shapes do not satisfy matmul constraints");
    Ok(())
}
