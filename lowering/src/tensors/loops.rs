//! `convert-linalg-to-loops`: writes each structured op on buffers as the nest that defines it.
//!
//! ```text
//! linalg.matvec ins(%a, %x) outs(%y)      for i { for k { y[i] = y[i] + a[i, k] * x[k] } }
//! ```

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::linalg::{IteratorType, Structured};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_ir::prelude::*;

use super::generic::{build_index, copy_body, ranges};

/// With `in_parallel`, parallel iterators become `scf.parallel`.
pub(super) fn convert_to_loops(m: &mut Module, root: Op, in_parallel: bool) -> Result<()> {
    m.try_walk(root, |m, op| {
        let Some(form) = Structured::of(m, op).filter(|form| !form.is_on_tensors(m)) else { return Ok(()) };
        let depth = m.ancestors(op).count() + form.iterators.len();
        ensure!(m, op, depth <= MAX_NESTING, "would become loops that nest deeper than {MAX_NESTING}");
        let b = &mut Builder::before(m, op);
        let ranges: Values = ranges(b, &form).into_iter().map(|range| range.value(b)).collect();
        let (zero, one) = (b.const_index(0), b.const_index(1));
        let mut counters = Values::new();
        let shares_loop = |a: &IteratorType, b: &IteratorType| in_parallel && a == b && *a == IteratorType::Parallel;
        for group in form.iterators.chunk_by(shares_loop) {
            let (count, ranges) = (group.len(), &ranges[counters.len()..][..group.len()]);
            let body = if in_parallel && group[0] == IteratorType::Parallel {
                let parallel = scf::Parallel::build(b, &vec![zero; count], ranges, &vec![one; count], &[], &[]);
                b.fill_region(parallel.region(b), &vec![Type::INDEX; count], |b, _| {
                    b.create(scf::Reduce::DEF, &[], &[])
                });
                b.body(parallel)
            } else {
                let serial = b.for_each(zero, ranges[0], one, |_, _| {});
                b.body(serial)
            };
            counters.extend_from_slice(b.arguments(body));
            b.point = b.before_terminator(body);
        }
        build_point(b, &form, &counters);
        b.erase(op);
        Ok(())
    })
}

/// What the op does for one point of its loops.
fn build_point(b: &mut Builder, form: &Structured, counters: &[Value]) {
    let indices = |b: &mut Builder, map: &AffineMap| -> Values {
        map.results.iter().map(|index| build_index(b, index, |_, dim| counters[dim])).collect()
    };
    let mut mapping = Mapping::new();
    for (position, (operand, map)) in form.operands().zip(&form.maps).enumerate() {
        let element = b.arguments(form.body)[position];
        if !b.is_memref(b.ty(operand)) {
            mapping.insert(element, operand);
        } else if b.is_used(element) {
            let indices = indices(b, map);
            mapping.insert(element, b.load(operand, &indices));
        }
    }
    let yielded = copy_body(b, form.body, &mut mapping, |_, dim| counters[dim]);
    for ((value, &output), map) in yielded.into_iter().zip(&form.outputs).zip(form.output_maps()) {
        let indices = indices(b, map);
        b.store(value, output, &indices);
    }
}
