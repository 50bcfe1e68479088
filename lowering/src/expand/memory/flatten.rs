//! The change of types from memrefs to flat buffers, and the ops that only ask about a memref.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::shapes::{self, MAX_UNRANKED_RANK, Mixed};
use spirula_dialects::{gpu, memref, rt, vector};
use spirula_ir::prelude::*;

use super::descriptor::{Descriptor, flat_type};
use super::{MemorySupport, accesses, allocations, copies, kernels, views};
use crate::expand::{Retyper, Retyping, Rewritten, Support, expand_ops, retype};

/// Replaces every memref inside `root` with its parts. The rules of this folder must have run.
pub fn flatten(m: &mut Module, root: Op, support: &Support) -> Result<()> {
    if !m.all_types().any(|ty| m.is_memref(ty)) {
        return Ok(());
    }
    kernels::refuse_attributions(m, root)?;
    let (launches, signatures) = (kernels::Launches::of(m, root), kernels::signatures(m, root));
    allocations::flatten_globals(m, root)?;
    retype(m, root, &Flatten(support.memory))?;
    if support.memory.lengths {
        launches.drop_lengths(m);
        kernels::drop_length_parameters(m, signatures);
    }
    // Elements that are vectors have become vector accesses, which the target may lack.
    let has_vector_elements = m.all_types().any(|ty| m.is_memref(ty) && m.as_vector(m.element_type(ty)).is_some());
    if has_vector_elements { expand_ops(m, root, support) } else { Ok(()) }
}

struct Flatten(MemorySupport);

impl Retyping for Flatten {
    fn part_types(&self, m: &mut Module, ty: Type) -> Option<Types> {
        m.is_memref(ty).then(|| {
            let mut types =
                Types::from_elem(Type::INDEX, shapes::kernel_parts(m, ty).len() + usize::from(self.0.lengths));
            types[0] = flat_type(m, ty, DYNAMIC).0;
            types
        })
    }

    fn rewrite(&self, cx: &mut Retyper, op: Op) -> Result<Rewritten> {
        for value in cx.operands(op).iter().copied().chain(cx.results(op)) {
            refuse_unsupported(cx, op, cx.ty(value))?;
        }
        match cx.kind(op) {
            memref::Load::KIND
            | memref::Store::KIND
            | memref::AtomicRmw::KIND
            | rt::CompareExchange::KIND
            | vector::Load::KIND
            | vector::Store::KIND
            | vector::MaskedLoad::KIND
            | vector::MaskedStore::KIND
            | vector::CompressStore::KIND
            | vector::Gather::KIND
            | vector::Scatter::KIND
            | gpu::SubgroupMmaLoadMatrix::KIND
            | gpu::SubgroupMmaStoreMatrix::KIND => return accesses::flatten_access(cx, op),
            memref::Dealloc::KIND
            | gpu::Dealloc::KIND
            | memref::ExtractAlignedPointerAsIndex::KIND
            | rt::CopyElements::KIND => return Ok(pass_buffers(cx, op)),

            memref::Alloc::KIND | memref::Alloca::KIND | gpu::Alloc::KIND => allocations::flatten_allocation(cx, op)?,
            memref::Realloc::KIND => allocations::flatten_realloc(cx, memref::Realloc(op), &self.0),
            memref::GetGlobal::KIND => allocations::flatten_get_global(cx, op),
            gpu::DynamicSharedMemory::KIND | rt::FromAddress::KIND => allocations::flatten_given_buffer(cx, op),
            memref::Copy::KIND => {
                let [source, target] = [0, 1].map(|position| cx.descriptor(cx.operand(op, position)));
                copies::copy(cx, &source, &target, &self.0);
            }
            memref::DistinctObjects::KIND => {
                for (position, result) in cx.results(op).enumerate() {
                    let parts = cx.parts(cx.operand(op, position));
                    cx.define(result, &parts);
                }
            }
            memref::Dim::KIND
            | memref::Rank::KIND
            | memref::ExtractStridedMetadata::KIND
            | rt::Locate::KIND
            | rt::IsWithinAllocation::KIND => self.answer(cx, op),
            _ => {
                let view = views::flatten_view(cx, op)?;
                cx.define_memref(cx.result(op, 0), &view);
            }
        }
        Ok(Rewritten::Replaced)
    }

    fn rewrite_attribution(&self, cx: &mut Retyper, entry: Block, argument: Value) -> Result<()> {
        allocations::flatten_attribution(cx, entry, argument)
    }
}

impl Flatten {
    /// Defines the results of an op that asks about its first operand.
    fn answer(&self, cx: &mut Retyper, op: Op) {
        let memref = cx.descriptor(cx.operand(op, 0));
        let operands = Values::from_slice(&cx.operands(op)[1..]);
        let mut results = cx.results(op);
        let answers: Vec<Mixed> = match cx.kind(op) {
            memref::Dim::KIND => vec![size_at(cx, &memref, operands[0])],
            memref::Rank::KIND => vec![memref.rank],
            rt::Locate::KIND => vec![memref.position(cx, &operands).into(), memref.length],
            rt::IsWithinAllocation::KIND => vec![memref.is_within_buffer(cx, self.0.largest_size).into()],
            _ => {
                let base_buffer = results.next().expect("the metadata start with the buffer");
                cx.define_memref(base_buffer, &memref);
                [memref.offset].into_iter().chain(memref.sizes.clone()).chain(memref.strides(cx)).collect()
            }
        };
        for (result, answer) in results.zip(answers) {
            let answer = answer.value(cx);
            cx.define(result, &[answer]);
        }
    }
}

/// The parts of memrefs, as descriptors.
pub(super) trait Descriptors {
    fn descriptor(&self, memref: Value) -> Descriptor;
    fn define_memref(&mut self, memref: Value, descriptor: &Descriptor);
}

impl Descriptors for Retyper<'_, '_> {
    fn descriptor(&self, memref: Value) -> Descriptor {
        Descriptor::from_parts(self, self.ty(memref), &self.parts(memref))
    }

    fn define_memref(&mut self, memref: Value, descriptor: &Descriptor) {
        let ty = self.ty(memref);
        let (parts, wanted) = (descriptor.to_parts(self, ty), self.part_types(ty).len());
        self.define(memref, &parts[..wanted]);
    }
}

/// Keeps an op that needs nothing of its memrefs but their buffers.
fn pass_buffers(cx: &mut Retyper, op: Op) -> Rewritten {
    for position in 0..cx.operands(op).len() {
        let operand = cx.operand(op, position);
        if cx.is_memref(cx.ty(operand)) {
            let buffer = cx.descriptor(operand).buffer;
            cx.set_operand(op, position, buffer);
        }
    }
    Rewritten::Forward
}

fn size_at(b: &mut Builder, memref: &Descriptor, dimension: Value) -> Mixed {
    if let Some(&size) = b.constant_int(dimension).and_then(|dim| memref.sizes.get(dim as usize)) {
        return size;
    }
    let choose = (memref.sizes.iter().enumerate()).fold(b.const_index(0), |otherwise, (dim, size)| {
        let (is_asked, size) = (b.with_const(CmpIPredicate::Eq, dimension, dim as i64), size.value(b));
        b.select(is_asked, size, otherwise)
    });
    choose.into()
}

pub(super) fn refuse_unsupported(m: &Module, op: Op, ty: Type) -> Result<()> {
    if !m.is_memref(ty) {
        return Ok(());
    }
    let is_storable = shapes::element_scalars(m, m.element_type(ty)).is_some();
    ensure!(m, op, is_storable, "uses '{}', whose elements have no layout in memory", m.show(ty));
    let is_strided = m.as_memref(ty).is_none_or(|memref| memref.layout.is_none() || shapes::strides(m, ty).is_some());
    ensure!(
        m,
        op,
        is_strided,
        "uses '{}', but only layouts that are an offset and strides can be compiled",
        m.show(ty)
    );
    let loses_dimensions = m.as_memref(ty).is_none()
        && m.operand_types(op).iter().any(|&it| m.shape(it).is_some_and(|shape| shape.len() > MAX_UNRANKED_RANK));
    ensure!(m, op, !loses_dimensions, "exceeds the {MAX_UNRANKED_RANK} dimensions that an unranked memref may have");
    Ok(())
}
