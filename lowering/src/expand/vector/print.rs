//! Printing a vector, lane by lane.

use spirula_dialects::gpu;
use spirula_dialects::vector::{self, Punctuation, VectorBuild, shape_of};
use spirula_ir::prelude::*;

use super::Support;
use super::rows::lanes_of;

/// Turns each `vector.print` into `gpu.printf`, which is all that a GPU can print with.
pub(crate) fn print_with_formats(m: &mut Module, root: Op) {
    for print in m.find_all::<vector::Print>(root) {
        print_lanes(&mut Builder::before(m, print), print);
    }
    for print in m.find_all::<vector::Print>(root) {
        let b = &mut Builder::before(m, print);
        let (values, format) = (Values::from(b.operands(print)), print.format(b));
        let format = b.name(format);
        gpu::Printf::build(b, &values, format);
        b.erase(print);
    }
}

pub(super) fn print(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    Ok(print_lanes(b, vector::Print(op)))
}

/// Says whether there was a vector to print.
fn print_lanes(b: &mut Builder, print: vector::Print) -> bool {
    let Some(source) = print.source(b).filter(|&source| b.as_vector(b.ty(source)).is_some()) else { return false };
    let (lanes, shape) = (lanes_of(b, source), shape_of(b, source));
    // The lanes in each level of parentheses. A vector of rank 0 has one level too.
    let levels: Vec<usize> = (0..shape.len().max(1)).map(|dim| shape[dim..].iter().product::<i64>() as usize).collect();
    let edges_at = |lane: usize| levels.iter().filter(move |&&level| lane.is_multiple_of(level)).count();
    for (number, &lane) in lanes.iter().enumerate() {
        (0..edges_at(number)).for_each(|_| b.print_with(None, Punctuation::Open));
        let closing = std::iter::repeat_n(Punctuation::Close, edges_at(number + 1));
        let last = if number + 1 < lanes.len() { Punctuation::Comma } else { print.punctuation(b) };
        let mut value = Some(lane);
        closing.chain([last]).for_each(|punctuation| b.print_with(value.take(), punctuation));
    }
    b.erase(print);
    true
}
