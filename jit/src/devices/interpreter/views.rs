//! Memrefs while the program runs, and the ops that make one from another.

use std::ops::Range;
use std::rc::Rc;

use spirula_dialects::memref::{self, Slice};
use spirula_dialects::rt::{self, Fault};
use spirula_dialects::shapes::{self, Part};
use spirula_dialects::{tensor, vector};
use spirula_ir::prelude::*;

use super::allocation::Allocation;
use super::datum::{Datum, Scalar};
use super::machine::Machine;
use super::steps::Handler;
use crate::data::{row_major, span};

/// How an element lies in memory.
#[derive(Clone, Copy)]
pub(super) struct Element {
    pub scalar_bytes: usize,
    /// The bits that a scalar has.
    pub mask: u128,
    /// How many scalars it takes, padding included.
    pub scalars: i64,
}

impl Element {
    /// That of a memref type.
    pub fn of(m: &Module, op: Op, memref: Type) -> Result<Self> {
        Self::of_type(m, op, m.element_type(memref))
    }

    pub fn of_type(m: &Module, op: Op, element: Type) -> Result<Self> {
        let described =
            shapes::element_scalars(m, element).filter(|_| !m.is_memref(element)).and_then(|(scalar, scalars)| {
                let mask = spirula_dialects::eval::Number::of(m, scalar)?.mask();
                Some(Self { scalar_bytes: shapes::element_bytes(m, scalar)? as usize, mask, scalars })
            });
        described.ok_or_else(|| m.op_error(op, format!("cannot be interpreted on {} in memory", m.show(element))))
    }

    pub fn bytes(&self) -> usize {
        self.scalars as usize * self.scalar_bytes
    }
}

/// A memref. Its offset and strides count elements; a position counts scalars from `base`.
#[derive(Clone)]
pub(super) struct View {
    pub allocation: Rc<Allocation>,
    /// Where its buffer starts in the allocation, in bytes.
    pub base: usize,
    pub element: Element,
    pub offset: i64,
    pub sizes: Ints,
    pub strides: Ints,
}

impl View {
    /// How many scalars its buffer holds.
    #[inline]
    pub fn length(&self) -> i64 {
        (self.allocation.bytes.saturating_sub(self.base) >> self.element.scalar_bytes.trailing_zeros()) as i64
    }

    /// The bytes in the allocation of the scalar at `position`, if it has one there.
    #[inline]
    pub fn bytes_of(&self, position: i64) -> Option<Range<usize>> {
        let bytes = self.element.scalar_bytes;
        (0..self.length())
            .contains(&position)
            .then(|| self.base + position as usize * bytes)
            .map(|start| start..start + bytes)
    }

    /// The position of an element, whether or not it is in bounds.
    #[inline]
    pub fn position(&self, indices: &[i64]) -> i64 {
        let step = |sum: i64, (&index, &stride): (&i64, &i64)| sum.wrapping_add(index.wrapping_mul(stride));
        indices.iter().zip(&self.strides).fold(self.offset, step).wrapping_mul(self.element.scalars)
    }

    /// The position of every scalar, padding included, in row-major order.
    pub fn positions(&self) -> impl Iterator<Item = i64> {
        let elements = vector::positions(&self.sizes).map(|indices| self.position(&indices));
        elements.flat_map(|first| (0..self.element.scalars).map(move |scalar| first.wrapping_add(scalar)))
    }

    /// One part of its descriptor, as compiled code has it.
    pub fn word(&self, part: Part) -> u64 {
        (match part {
            Part::Buffer => self.allocation.address.wrapping_add(self.base) as i64,
            Part::Offset => self.offset,
            Part::Rank => self.sizes.len() as i64,
            Part::Size(dim) => self.sizes.get(dim).copied().unwrap_or(1),
            Part::Stride(dim) => self.strides.get(dim).copied().unwrap_or(0),
            Part::Length => self.length(),
        }) as u64
    }

    pub fn is_within_allocation(&self) -> bool {
        let elements = i128::from(self.length() / self.element.scalars);
        self.sizes.iter().all(|size| (0..=shapes::MAX_SIZE).contains(size))
            && span(self.offset, &self.sizes, &self.strides)
                .is_none_or(|[least, greatest]| least >= 0 && greatest < elements)
    }

    pub fn reshaped(&self, sizes: Ints, strides: Ints) -> View {
        View { sizes, strides, ..self.clone() }
    }
}

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        memref::MemorySpaceCast::KIND | memref::AssumeAlignment::KIND | memref::DistinctObjects::KIND => {
            |machine, op| {
                machine.set_all(machine.m.results(op), machine.get_all(machine.m.operands(op)));
                Ok(())
            }
        }
        memref::Cast::KIND => cast,
        memref::SubView::KIND
        | memref::ReinterpretCast::KIND
        | memref::View::KIND
        | memref::Transpose::KIND
        | memref::ExpandShape::KIND
        | memref::CollapseShape::KIND
        | memref::Reshape::KIND
        | vector::TypeCast::KIND => |machine, op| {
            let view = derived(machine, op, &*machine.view(op, machine.m.operand(op, 0))?)?;
            if view.is_within_allocation() {
                machine.finish(op, view)
            } else {
                Err(machine.fault(op, Fault::View.describe(&[])).or_kind(spirula_ir::ErrorKind::OutOfBounds))
            }
        },
        memref::Dim::KIND
        | memref::Rank::KIND
        | tensor::Dim::KIND
        | tensor::Rank::KIND
        | memref::ExtractAlignedPointerAsIndex::KIND
        | memref::ExtractStridedMetadata::KIND
        | rt::Locate::KIND
        | rt::IsWithinAllocation::KIND => query,
        _ => return None,
    })
}

fn cast(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let (view, ty) = (machine.view(op, m.operand(op, 0))?, m.ty(m.result(op, 0)));
    let require = |fault: Fault, actual: &[i64], stated: &[i64]| {
        let mismatch = actual.iter().zip(stated).position(|(&actual, &stated)| stated != DYNAMIC && actual != stated);
        mismatch.map_or(Ok(()), |at| Err(machine.fault(op, fault.describe(&[actual[at], stated[at], at as i64]))))
    };
    if let Some(shape) = m.shape(ty) {
        require(Fault::Rank, &[view.sizes.len() as i64], &[shape.len() as i64])?;
        require(Fault::Size, &view.sizes, shape)?;
        if let Some(layout) = shapes::strides(m, ty).filter(|_| !view.sizes.contains(&0)) {
            // The stride of a dimension of one element means nothing.
            let stated: Ints = layout
                .strides
                .iter()
                .zip(&view.sizes)
                .map(|(&stride, &size)| if size == 1 { DYNAMIC } else { stride })
                .collect();
            require(Fault::Offset, &[view.offset], &[layout.offset])?;
            require(Fault::Stride, &view.strides, &stated)?;
        }
    }
    machine.finish(op, Datum::MemRef(view))
}

fn derived(machine: &mut Machine, op: Op, source: &View) -> Result<View> {
    let m = machine.m;
    let ty = m.ty(m.result(op, 0));
    let dense = |sizes: Ints| source.reshaped(sizes.clone(), row_major(&sizes));
    Ok(match m.kind(op) {
        memref::SubView::KIND | memref::ReinterpretCast::KIND => {
            let Slice { offsets, sizes, strides } = Slice::of(m, op);
            let [offsets, sizes, strides] =
                [machine.numbers(op, &offsets)?, machine.numbers(op, &sizes)?, machine.numbers(op, &strides)?];
            let Some(subview) = m.cast::<memref::SubView>(op) else {
                return Ok(View { offset: offsets[0], ..source.reshaped(sizes, strides) });
            };
            let dropped = subview.dropped_dims(m);
            let kept = (0..sizes.len()).filter(|&dim| !dropped[dim]);
            let (sizes, strides) = kept.map(|dim| (sizes[dim], strides[dim].wrapping_mul(source.strides[dim]))).unzip();
            View { offset: source.position(&offsets) / source.element.scalars, ..source.reshaped(sizes, strides) }
        }
        memref::Transpose::KIND => {
            let (sizes, strides) = memref::Transpose(op)
                .source_dims(m)
                .into_iter()
                .map(|dim| (source.sizes[dim], source.strides[dim]))
                .unzip();
            source.reshaped(sizes, strides)
        }
        memref::ExpandShape::KIND => {
            let sizes = machine.numbers(op, &memref::ExpandShape(op).mixed_output_shape(m))?;
            let mut strides = Ints::from_elem(1, sizes.len());
            for (group, &stride) in memref::groups(m, op).into_iter().zip(&source.strides) {
                for (dim, within) in group.clone().zip(row_major(&sizes[group])) {
                    strides[dim] = within.wrapping_mul(stride);
                }
            }
            source.reshaped(sizes, strides)
        }
        memref::CollapseShape::KIND => {
            let collapse = |group: Range<usize>| {
                let innermost = group.clone().rfind(|&dim| source.sizes[dim] != 1).unwrap_or(group.start);
                (
                    source.sizes[group].iter().fold(1, |count: i64, &size| count.wrapping_mul(size)),
                    source.strides[innermost],
                )
            };
            let (sizes, strides) = memref::groups(m, op).into_iter().map(collapse).unzip();
            source.reshaped(sizes, strides)
        }
        memref::Reshape::KIND => {
            let list = machine.view(op, m.operand(op, 1))?;
            let size =
                |position| machine.load(op, &list, position).and_then(|size| machine.defined(op, size, "an address"));
            dense(list.positions().map(size).map(|size| Ok(size? as i64)).collect::<Result<_>>()?)
        }
        memref::View::KIND => {
            let sizes =
                machine.numbers(op, &shapes::mixed(m.shape(ty).unwrap_or_default(), &memref::View(op).sizes(m)))?;
            let base = source.base.saturating_add(machine.index(op, m.operand(op, 1))? as usize);
            View { base, element: Element::of(m, op, ty)?, ..dense(sizes) }
        }
        _ => View { element: Element::of(m, op, ty)?, ..dense(m.shape(ty).unwrap_or_default().into()) },
    })
}

fn query(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let (view, indices) = (machine.view(op, m.operand(op, 0))?, machine.indices(op, &m.operands(op)[1..])?);
    let rank = view.sizes.len() as i64;
    let mut results = m.results(op);
    let answers = match m.kind(op) {
        memref::Dim::KIND | tensor::Dim::KIND if (0..rank).contains(&indices[0]) => {
            vec![view.sizes[indices[0] as usize]]
        }
        memref::Dim::KIND | tensor::Dim::KIND => {
            return Err(machine.fault(op, Fault::Dimension.describe(&[indices[0], rank])));
        }
        memref::Rank::KIND | tensor::Rank::KIND => vec![rank],
        memref::ExtractAlignedPointerAsIndex::KIND => vec![view.word(Part::Buffer) as i64],
        rt::Locate::KIND => vec![view.position(&indices), view.length()],
        rt::IsWithinAllocation::KIND => vec![view.is_within_allocation().into()],
        _ => {
            machine.set_all(results.next(), [View { offset: 0, ..view.reshaped(Ints::new(), Ints::new()) }.into()]);
            [&[view.offset], &*view.sizes, &*view.strides].concat()
        }
    };
    machine.set_all(results, answers.into_iter().map(|answer| Scalar::index(answer).into()));
    Ok(())
}
