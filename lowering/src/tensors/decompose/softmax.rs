//! `linalg.softmax`, as two reductions and two element-wise ops.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::bufferization::{MaterializeInDestination, ToTensor};
use spirula_dialects::eval::{FloatOp, Function, Operation};
use spirula_dialects::linalg::{self, IteratorType, LinalgBuild};
use spirula_dialects::tensor::TensorBuild;
use spirula_ir::prelude::*;

/// Replaces the op, and says that it did.
pub(super) fn decompose(b: &mut Builder, op: linalg::Softmax) -> bool {
    let (input, output, dim) = (op.input(b), op.output(b), op.dimension(b) as usize);
    let (sizes, element) = (b.sizes(input), b.element_type(b.ty(input)));
    let input = match b.is_tensor(b.ty(input)) {
        true => input,
        false => {
            let shape = Ints::from_slice(spirula_dialects::shapes::shape_of(b, input));
            let ty = b.tensor_type(&shape, element);
            b.create_value(ToTensor::DEF, &[input], ty)
        }
    };
    let is_on_tensors = b.is_tensor(b.ty(output));
    let (loops, mut row_sizes) = (sizes.len(), sizes.clone());
    row_sizes.remove(dim);
    let (each, row) =
        (linalg::projection(loops, 0..loops), linalg::projection(loops, (0..loops).filter(|&it| it != dim)));
    let parallel = vec![IteratorType::Parallel; loops];
    let mut along_rows = parallel.clone();
    along_rows[dim] = IteratorType::Reduction;

    let reduce = |b: &mut Builder, source: Value, operation: FloatOp, start: f64| {
        let (start, empty) = (b.const_float(element, start), b.empty(&row_sizes, element));
        let starts = b.fill(start, empty);
        let combine = |b: &mut Builder, elements: &[Value]| Values::from_elem(b.apply(operation.into(), elements), 1);
        let generic = b.generic(&[source], &[starts], &[each.clone(), row.clone()], &along_rows, combine);
        b.result(generic, 0)
    };
    let map = |b: &mut Builder, [source, rows, dest]: [Value; 3], compute: fn(&mut Builder, Value, Value) -> Value| {
        let body = |b: &mut Builder, elements: &[Value]| Values::from_elem(compute(b, elements[0], elements[1]), 1);
        let generic = b.generic(&[source, rows], &[dest], &[each.clone(), row.clone(), each.clone()], &parallel, body);
        b.result(generic, 0)
    };
    let (peaks, empty) = (reduce(b, input, FloatOp::Maximum, f64::NEG_INFINITY), b.empty(&sizes, element));
    let weights = map(b, [input, peaks, empty], |b, value, peak| {
        let below = b.subf(value, peak);
        b.apply(Operation::Function(Function::Exp), &[below])
    });
    let sums = reduce(b, weights, FloatOp::Add, 0.0);
    let result =
        map(b, [weights, sums, if is_on_tensors { output } else { empty }], |b, weight, sum| b.divf(weight, sum));
    if is_on_tensors {
        b.replace(op, &[result]);
    } else {
        let write = b.create(MaterializeInDestination::DEF, &[result, output], &[]);
        b.set_attr(write, key!("writable"), Attr::UNIT);
        b.erase(op);
    }
    true
}
