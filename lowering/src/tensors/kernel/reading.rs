//! From one structured op on buffers to a [`Kernel`].

use rustc_hash::FxHashMap;
use spirula_dialects::linalg::{self, IteratorType, Structured};
use spirula_dialects::memref::ExtractStridedMetadata;
use spirula_dialects::shapes::{self, Mixed, MixedList};
use spirula_dialects::tensor::TensorBuild;
use spirula_ir::prelude::*;

use super::{ASSUMED_SIZE, AffineAccess, Kernel, Linear, Loop, Source, Stage};
use crate::tensors::generic::{LinearIndex, Purity, ranges};

/// Whether an op's operands are strided buffers of numbers, its indices are linear, and its
/// parallel iterations write different elements and may run in any order.
pub(super) fn is_regular(m: &Module, form: &Structured) -> bool {
    let (loops, ranges) = (form.iterators.len(), form.static_ranges(m));
    let is_strided = |operand: Value| {
        let ty = m.ty(operand);
        !m.is_memref(ty) || shapes::strides(m, ty).is_some() && m.is_scalar(m.element_type(ty))
    };
    let is_linear = |map: &AffineMap| map.results.iter().all(|index| LinearIndex::of(index, loops).is_some());
    let separates_points = |(&output, map): (&Value, &AffineMap)| {
        let is_parallel = |dim: u32| form.iterators[dim as usize] == IteratorType::Parallel;
        // A kernel stores its results even after an empty reduction, for which no index was checked.
        let is_simple = |(index, &size): (&AffineExpr, &i64)| {
            index.as_constant().is_some_and(|at| (0..size).contains(&at)) || index.as_dim().is_some_and(is_parallel)
        };
        let is_used = |dim: u32| ranges[dim as usize] == 1 || map.results.contains(&AffineExpr::Dim(dim));
        map.results.iter().zip(shapes::shape_of(m, output)).all(is_simple)
            && (0..map.dims).all(|dim| !is_parallel(dim) || is_used(dim))
    };
    !form.outputs.is_empty()
        && form.outputs.iter().all(|&output| m.is_memref(m.ty(output)))
        && form.operands().all(is_strided)
        && form.maps.iter().all(is_linear)
        && form.outputs.iter().zip(form.output_maps()).all(separates_points)
        && Purity::inside(m, form.op) < Purity::Effectful
}

/// Reads the ops of one kernel, so that equal layouts get equal values.
#[derive(Clone, Default)]
pub(super) struct Reader {
    layouts: FxHashMap<Value, Linear>,
}

impl Reader {
    /// The offset of a buffer, and the stride of each dimension.
    fn layout(&mut self, b: &mut Builder, buffer: Value) -> &Linear {
        self.layouts.entry(buffer).or_insert_with(|| {
            if b.is_row_major(b.ty(buffer)) {
                let sizes = b.sizes(buffer);
                return Linear { offset: 0.into(), strides: shapes::mixed_strides(b, &sizes) };
            }
            let metadata = ExtractStridedMetadata::build(b, buffer);
            let slice = metadata.slice(b);
            if slice.offsets.iter().chain(&slice.strides).all(|it| matches!(it, Mixed::Static(_))) {
                b.erase(metadata);
            }
            Linear { offset: slice.offsets[0], strides: slice.strides }
        })
    }

    /// How `loops` loops reach an operand through linear indices.
    pub fn source(&mut self, b: &mut Builder, operand: Value, indices: &[AffineExpr], loops: usize) -> Source {
        if b.is_memref(b.ty(operand)) {
            Source::Element(self.access(b, operand, indices, loops))
        } else {
            Source::Scalar(operand)
        }
    }

    fn access(&mut self, b: &mut Builder, buffer: Value, indices: &[AffineExpr], loops: usize) -> AffineAccess {
        let layout = self.layout(b, buffer);
        let mut at = Linear { offset: layout.offset, strides: MixedList::from_elem(0.into(), loops) };
        for (index, &stride) in indices.iter().zip(&layout.strides) {
            let LinearIndex { offset, factors } = LinearIndex::of(index, loops).expect("the op is regular");
            for (sum, factor) in
                std::iter::once(&mut at.offset).chain(&mut at.strides).zip([offset].into_iter().chain(factors))
            {
                let term = stride.times(b, factor.into());
                *sum = sum.plus(b, term);
            }
        }
        AffineAccess { buffer, at }
    }

    /// The kernel of a [regular](is_regular) op, with the op's own loops. The builder stands before it.
    pub fn kernel(&mut self, b: &mut Builder, form: &Structured) -> Kernel {
        let describe =
            |(size, &iterator)| Loop { size, guess: ASSUMED_SIZE, is_reduction: iterator == IteratorType::Reduction };
        let sizes = ranges(b, form).into_iter().map(|size| size.folded_size(b));
        let loops: Vec<Loop> = sizes.zip(&form.iterators).map(describe).collect();
        let mut main = Stage { body: form.body, bindings: Vec::new(), stores: Vec::new() };
        let mut starts = Vec::new();
        for (position, (operand, map)) in form.operands().zip(&form.maps).enumerate() {
            let (element, is_read) = (b.arguments(form.body)[position], form.reads(b, position));
            if position >= form.inputs.len() {
                let access = self.access(b, operand, &map.results, loops.len());
                main.bindings.extend(is_read.then_some((element, Source::Result(starts.len()))));
                starts.push((is_read || !form.is_parallel()).then(|| Source::Element(access.clone())));
                main.stores.push(Some(access));
            } else if is_read {
                main.bindings.push((element, self.source(b, operand, &map.results, loops.len())));
            }
        }
        for index in b.ops(form.body).filter_map(|op| b.cast::<linalg::Index>(op)) {
            let strides = (0..loops.len() as i64).map(|each| i64::from(each == index.dim(b)).into()).collect();
            main.bindings.push((index.result(b), Source::Counter(Linear { offset: 0.into(), strides })));
        }
        Kernel { loops, starts, main, epilogue: None }
    }
}
