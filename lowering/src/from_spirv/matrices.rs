//! Cooperative matrices. The lanes of a subgroup share one: element `lane + slot * lanes`, counted along the rows, is in
//! that slot. So what works on each element is raised as it is for a vector.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::{FloatOp, IntOp, Operation};
use spirula_dialects::gpu::{self, AddressSpace};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::spirv::{self, CooperativeMatrixType, MatrixLayout, MatrixOperands};
use spirula_ir::prelude::*;

use super::access::Pointer;
use super::arithmetic::{regroup, resize_float};
use super::variables::Variable;
use super::{Raised, Raiser};

/// The elements of a line of a matrix in memory, and the scalars that its pointer leads to.
struct Line {
    start: Pointer,
    element: Type,
    stored: Type,
}

impl Raiser<'_> {
    /// Raises an op if it is one that only cooperative matrices have.
    pub(super) fn matrix_op(&mut self, op: Op) -> Result<Option<Raised>> {
        Ok(Some(Raised::Scalars(match self.b.kind(op) {
            spirv::KhrCooperativeMatrixLength::KIND => {
                let ty = spirv::KhrCooperativeMatrixLength(op).cooperative_matrix_type(&self.b);
                let slots = self.scalar_types(op, ty)?.len();
                Values::from_elem(self.b.const_int(Type::I32, slots as i64), 1)
            }
            spirv::KhrCooperativeMatrixLoad::KIND => self.load_matrix(op)?,
            spirv::KhrCooperativeMatrixStore::KIND => self.store_matrix(op).map(|()| Values::new())?,
            spirv::KhrCooperativeMatrixMulAdd::KIND => self.multiply_add(op)?,
            _ => return Ok(None),
        })))
    }

    fn matrix_type(&self, value: Value) -> CooperativeMatrixType {
        *self.b.type_as(self.b.ty(value)).expect("the module is verified")
    }

    /// The row and the column of each element that a lane holds. In a small matrix, several lanes hold each.
    fn own_elements(&mut self, matrix: CooperativeMatrixType) -> Vec<[Value; 2]> {
        let (b, lanes, count) = (&mut self.b, self.subgroup.0, i64::from(matrix.rows) * i64::from(matrix.columns));
        let lane = gpu::LaneId::build(b).result(b);
        let place = |slot| {
            let mut element = b.add_const(lane, slot * lanes);
            if (slot + 1) * lanes > count {
                element = b.with_const(IntOp::RemU, element, count);
            }
            [IntOp::DivU, IntOp::RemU].map(|part| b.with_const(part, element, matrix.columns.into()))
        };
        (0..self.subgroup.slots_of(matrix)).map(place).collect()
    }

    /// For each element that a lane holds, the line of memory that it lies in and its position there.
    fn places_in_memory(&mut self, op: Op, matrix: Value) -> Result<Vec<(Line, Value)>> {
        let (ty, element) = (self.matrix_type(matrix), self.scalar_types(op, self.b.ty(matrix))?[0]);
        let (pointer, stride) = (self.pointer(op, 0)?, self.operand(op, self.b.operands(op).len() - 1)?[0]);
        let scalars = self.scalar_types(op, pointer.layout.ty)?;
        // A buffer can be read as any type, and a variable only as its own.
        let is_typed = matches!(self.variables[pointer.variable], Variable::Own { .. });
        let stored = if is_typed { scalars[0] } else { element };
        let pitch = pointer.layout.unit(&self.b, scalars[0]) * scalars.len() as i64;
        let is_by_columns =
            self.b.attr_value::<MatrixLayout>(op, key!("matrix_layout")) == Some(MatrixLayout::ColumnMajor);
        let stride = self.b.resize(stride, Type::INDEX, false);
        let elements = self.own_elements(ty);
        let place = |[row, column]: [Value; 2]| {
            let (line, position) = if is_by_columns { (column, row) } else { (row, column) };
            let (mut start, objects) = (pointer.clone(), self.b.muli(line, stride));
            start.advance(&mut self.b, objects, pitch);
            start.layout.ty = stored;
            (Line { start, element, stored }, position)
        };
        Ok(elements.into_iter().map(place).collect())
    }

    /// The scalar of a line that has this number.
    fn scalar_of(&mut self, line: &Line, number: Value) -> Pointer {
        let (mut pointer, unit) = (line.start.clone(), line.start.layout.unit(&self.b, line.stored));
        pointer.advance(&mut self.b, number, unit);
        pointer
    }

    /// The scalars that make up one element, if that is at least as wide as they are.
    fn parts_of(&mut self, line: &Line, position: Value) -> Vec<Pointer> {
        let count = width(&self.b, line.element) / width(&self.b, line.stored);
        let first = self.b.mul_const(position, count);
        let part = |part| {
            let number = self.b.add_const(first, part);
            self.scalar_of(line, number)
        };
        (0..count).map(part).collect()
    }

    fn load_matrix(&mut self, op: Op) -> Result<Values> {
        let places = self.places_in_memory(op, self.b.result(op, 0))?;
        let load = |(line, position): (Line, Value)| {
            let per_scalar = width(&self.b, line.stored) / width(&self.b, line.element);
            if per_scalar <= 1 {
                let parts = self.parts_of(&line, position);
                let parts = parts.iter().map(|part| Ok(self.load(op, part)?[0])).collect::<Result<Values>>()?;
                let is_itself = line.stored == line.element;
                return Ok(if is_itself { parts[0] } else { regroup(&mut self.b, &parts, &[line.element])[0] });
            }
            let [number, within] = [IntOp::DivU, IntOp::RemU].map(|part| self.b.with_const(part, position, per_scalar));
            let pointer = self.scalar_of(&line, number);
            let scalar = self.load(op, &pointer)?;
            let elements = regroup(&mut self.b, &scalar, &vec![line.element; per_scalar as usize]);
            Ok(super::composites::pick(&mut self.b, &elements, within))
        };
        places.into_iter().map(load).collect()
    }

    fn store_matrix(&mut self, op: Op) -> Result<()> {
        let (matrix, elements) = (self.b.operand(op, 1), self.operand(op, 1)?);
        for ((line, position), element) in self.places_in_memory(op, matrix)?.into_iter().zip(elements) {
            let pointers = self.parts_of(&line, position);
            if pointers.is_empty() {
                return Err(self.unsupported(op, "storing a matrix to a variable whose scalars are wider than its own"));
            }
            let parts = match line.stored == line.element {
                true => Values::from_elem(element, 1),
                false => regroup(&mut self.b, &[element], &vec![line.stored; pointers.len()]),
            };
            pointers.iter().zip(parts).try_for_each(|(pointer, part)| self.store(op, pointer, &[part]))?;
        }
        Ok(())
    }

    /// Puts a factor where all lanes can read it, as numbers of type `wide`. Gives that memory, and where the subgroup's part starts.
    fn share(&mut self, op: Op, position: usize, wide: Type, is_signed: bool) -> Result<(Value, Value)> {
        let (elements, lanes) = (self.operand(op, position)?, self.subgroup.0);
        let threads = self
            .entry
            .abi
            .workgroup_size
            .map_or(gpu::MAX_WORKGROUP_THREADS, |size| size.iter().map(|&it| i64::from(it)).product());
        let (b, length) = (&mut self.b, elements.len() as i64 * lanes);
        let ty = AddressSpace::Workgroup.buffer_type(b, &[(threads + lanes - 1) / lanes * length], wide);
        let loc = b.loc;
        let memory =
            *self.factors.entry((position, ty)).or_insert_with(|| self.kernel.add_workgroup_attribution(b, ty, loc));
        let (subgroup, lane) = (gpu::SubgroupId::build(b).result(b), gpu::LaneId::build(b).result(b));
        let start = b.mul_const(subgroup, length);
        let own = b.addi(start, lane);
        for (slot, element) in (0..).zip(elements) {
            let (element, index) = (resize(b, element, wide, is_signed), b.add_const(own, slot * lanes));
            b.store(element, memory, &[index]);
        }
        Ok((memory, start))
    }

    /// Sums of `f16` are kept as `f32`, and rounded once.
    fn multiply_add(&mut self, op: Op) -> Result<Values> {
        let [left, _, result] = [0, 1, 2].map(|position| self.matrix_type(self.b.operand(op, position)));
        let flags = spirv::KhrCooperativeMatrixMulAdd(op).matrix_operands(&self.b).unwrap_or(MatrixOperands::NONE);
        let (addends, element) = (self.operand(op, 2)?, self.result_types(op)?[0]);
        let is_float = self.b.is_float(element);
        if (0..2).any(|position| self.b.is_float(self.matrix_type(self.b.operand(op, position)).element) != is_float) {
            return Err(self.unsupported(op, "products that mix integers and floats"));
        }
        let (wide, [multiply, add]): (_, [Operation; 2]) = match is_float {
            true => {
                (if element == Type::F64 { element } else { Type::F32 }, [FloatOp::Mul.into(), FloatOp::Add.into()])
            }
            false => {
                let is_long = flags.contains(MatrixOperands::SATURATING) || element == Type::I64;
                (if is_long { Type::I64 } else { Type::I32 }, [IntOp::Mul.into(), IntOp::Add.into()])
            }
        };
        let (lefts, left_start) = self.share(op, 0, wide, flags.contains(MatrixOperands::A_SIGNED))?;
        let (rights, right_start) = self.share(op, 1, wide, flags.contains(MatrixOperands::B_SIGNED))?;
        self.subgroup_barrier();

        let (places, b) = (self.own_elements(result), &mut self.b);
        let starts: Values =
            addends.iter().map(|&it| resize(b, it, wide, flags.contains(MatrixOperands::C_SIGNED))).collect();
        let [zero, depth, one] = [0, left.columns.into(), 1].map(|number| b.const_index(number));
        let sums = b.for_loop(zero, depth, one, &starts, |b, term, sums| {
            let take_term = |(&[row, column], &sum): (&[Value; 2], &Value)| {
                let factors =
                    [(lefts, left_start, row, left.columns, term), (rights, right_start, term, result.columns, column)];
                let factors = factors.map(|(memory, start, row, columns, column)| {
                    let (line, within) = (b.mul_const(row, columns.into()), b.addi(start, column));
                    let index = b.addi(line, within);
                    b.load(memory, &[index])
                });
                let product = b.apply(multiply, &factors);
                b.apply(add, &[sum, product])
            };
            places.iter().zip(sums).map(take_term).collect()
        });
        let narrow = |mut sum| {
            if flags.contains(MatrixOperands::SATURATING) && element != wide {
                sum = saturate(b, sum, width(b, element), flags.contains(MatrixOperands::RESULT_SIGNED));
            }
            resize(b, sum, element, true)
        };
        let results = sums.into_iter().map(narrow).collect();
        // The next product stores its factors in the same place.
        self.subgroup_barrier();
        Ok(results)
    }
}

fn width(m: &Module, scalar: Type) -> i64 {
    m.bit_width(scalar).map_or(1, i64::from)
}

fn resize(b: &mut Builder, number: Value, ty: Type, is_signed: bool) -> Value {
    if b.is_float(ty) { resize_float(b, number, ty) } else { b.resize(number, ty, is_signed) }
}

/// The number nearest to an `i64` that fits fewer bits.
fn saturate(b: &mut Builder, number: Value, bits: i64, is_signed: bool) -> Value {
    let (least, end) = if is_signed { (-1 << (bits - 1), 1 << (bits - 1)) } else { (0, 1 << bits) };
    let raised = b.with_const(IntOp::MaxS, number, least);
    b.with_const(IntOp::MinS, raised, end - 1)
}
