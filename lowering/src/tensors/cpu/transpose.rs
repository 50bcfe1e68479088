//! Transposes blocks in registers, so that an operand that lies across the lanes is still read a
//! vector at a time, and each of its cache lines once.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::rt::Parallelism;
use spirula_dialects::shapes::Mixed;
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

use super::nests::enter;

/// Rows of a buffer of one dimension.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub buffer: Value,
    pub start: Value,
    pub row_stride: Mixed,
}

impl Matrix {
    pub fn position(self, b: &mut Builder, row: Mixed, column: Mixed) -> Value {
        let distance = self.row_stride.times(b, row).plus(b, column);
        distance.plus(b, self.start.into()).value(b)
    }

    fn part_at(self, b: &mut Builder, row: Value, column: Value) -> Matrix {
        Matrix { start: self.position(b, row.into(), column.into()), ..self }
    }
}

/// The side of the square that is transposed at once, for a buffer whose elements suit that.
pub(super) fn side(m: &Module, buffer: Value) -> Option<i64> {
    match m.element_type(m.ty(buffer)) {
        Type::F32 | Type::I32 => Some(8),
        Type::F64 | Type::I64 => Some(4),
        _ => None,
    }
}

/// Writes the transpose of `source`, whose rows and columns are multiples of its [`side`].
pub(super) fn transpose(b: &mut Builder, source: Matrix, [rows, columns]: [i64; 2], target: Matrix) {
    let side = side(b, source.buffer).expect("the elements suit it");
    b.at(b.point, |b| {
        let [row, column] = [rows, columns].map(|size| {
            let square = enter(b, 0, size / side, Parallelism::SERIAL);
            b.mul_const(square, side)
        });
        let (source, target, element) =
            (source.part_at(b, row, column), target.part_at(b, column, row), b.element_type(b.ty(source.buffer)));
        let ty = b.vector_type(&[side], element);
        let load = |row: i64| {
            let position = source.position(b, row.into(), 0.into());
            b.vector_load(ty, source.buffer, &[position])
        };
        let mut vectors: Values = (0..side).map(load).collect();
        // Each round swaps the off-diagonal quarters of the squares of one size.
        for half in std::iter::successors(Some(side / 2), |&half| (half > 1).then_some(half / 2)) {
            for upper in (0..side).filter(|row| row & half == 0) {
                let pair = [upper as usize, (upper + half) as usize];
                let [first, second] = pair.map(|row| vectors[row]);
                for (row, shift) in pair.into_iter().zip([0, half]) {
                    let pick = |lane: i64| if lane & half == 0 { lane + shift } else { side + lane - half + shift };
                    vectors[row] = b.shuffle(first, second, &Ints::from_iter((0..side).map(pick)));
                }
            }
        }
        for (row, vector) in (0..).zip(vectors) {
            let position = target.position(b, Mixed::Static(row), 0.into());
            b.vector_store(vector, target.buffer, &[position]);
        }
    });
}
